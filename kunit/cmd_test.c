// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The command queue, against firmware that is slow, wrong or gone. */

#include <linux/workqueue.h>

#include "fake_firmware.h"

#include "fw/cmd.h"
#include "fw/cmd_names.h"

#define SHORT_TIMEOUT_MS	20
#define FEW_SLOTS		3
#define UNTOUCHED		0x5a

/* A command with both mailboxes, whose answer depends on @cmd.subject. */
struct caller {
	struct work_struct work;
	struct completion returned;
	struct fake_firmware *fw;
	struct mthca_cmd cmd;
	u8 in[16];
	u8 out[16 + 1];
	int err;
};

static void call(struct work_struct *work)
{
	struct caller *caller = container_of(work, struct caller, work);

	caller->err = mthca_cmd_run(&caller->fw->cmdq, &caller->cmd);
	complete(&caller->returned);
}

static void end_caller(void *data)
{
	struct caller *caller = data;

	mthca_cmdq_kill(&caller->fw->cmdq, "the test is over");
	cancel_work_sync(&caller->work);
}

static struct caller *start(struct kunit *test, u8 subject)
{
	struct caller *caller = test_alloc(test, sizeof(*caller));

	caller->fw = test->priv;
	caller->cmd = (struct mthca_cmd){
		.opcode = MTHCA_CMD_MAD_IFC,
		.subject = subject,
		.in = caller->in,
		.in_size = sizeof(caller->in),
		.out = caller->out,
		.out_size = sizeof(caller->in),
	};
	memset(caller->in, subject, sizeof(caller->in));
	memset(caller->out, UNTOUCHED, sizeof(caller->out));
	init_completion(&caller->returned);
	INIT_WORK(&caller->work, call);
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, end_caller, caller), 0);
	queue_work(system_long_wq, &caller->work);
	return caller;
}

static void expect_end(struct kunit *test, struct caller *caller, int err)
{
	u8 wanted = err ? UNTOUCHED : ~caller->cmd.subject;

	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&caller->returned, FAKE_PATIENCE));
	KUNIT_EXPECT_EQ(test, caller->err, err);
	KUNIT_EXPECT_NULL(test, memchr_inv(caller->out, wanted, sizeof(caller->in)));
	KUNIT_EXPECT_EQ(test, caller->out[sizeof(caller->in)], UNTOUCHED);
	if (!err)
		KUNIT_EXPECT_EQ(test, caller->cmd.result, fake_result(caller->cmd.subject));
}

static int run_nop(struct fake_firmware *fw)
{
	struct mthca_cmd cmd = { .opcode = MTHCA_CMD_NOP };

	return mthca_cmd_run(&fw->cmdq, &cmd);
}

/* The card was stopped once, for the given reason, and is left alone. */
static void expect_dead(struct fake_firmware *fw, const char *reason)
{
	u32 received = fw->received;

	KUNIT_EXPECT_TRUE(fw->test, mthca_cmdq_dead(&fw->cmdq));
	KUNIT_EXPECT_EQ(fw->test, run_nop(fw), -EIO);
	KUNIT_EXPECT_EQ(fw->test, fw->received, received);
	KUNIT_EXPECT_EQ(fw->test, fw->dma_stops, 1);
	mthca_fake_expect_message(fw, reason);
}

static const struct mode {
	const char *name;
	bool events;
	bool doorbells;
} modes[] = {
	{ "polled", false, false },
	{ "polled, with doorbells on offer", false, true },
	{ "events", true, false },
	{ "events and doorbells", true, true },
};

KUNIT_ARRAY_PARAM_DESC(mode, modes, name);

static struct fake_firmware *in_mode(struct kunit *test)
{
	const struct mode *mode = test->param_value;
	struct fake_firmware *fw = test->priv;

	fw->has_doorbells = mode->doorbells;
	if (mode->events)
		mthca_fake_use_events(fw, FEW_SLOTS);
	return fw;
}

static struct fake_firmware *holding(struct kunit *test, unsigned int slots)
{
	struct fake_firmware *fw = test->priv;

	mthca_fake_use_events(fw, slots);
	fw->manner = FAKE_HOLDING;
	return fw;
}

static void register_layout(struct kunit *test)
{
	const struct mode *mode = test->param_value;
	struct fake_firmware *fw = in_mode(test);
	const struct fake_command *seen = fake_command(fw, 0);
	struct mthca_cmd cmd = {
		.opcode = MTHCA_CMD_SET_ICM_SIZE,
		.variant = 9,
		.subject = 0x87654321,
		.value = 0x0102030405060708,
	};

	KUNIT_ASSERT_EQ(test, mthca_cmd_run(&fw->cmdq, &cmd), 0);
	KUNIT_EXPECT_EQ(test, seen->dwords[0], 0x01020304);
	KUNIT_EXPECT_EQ(test, seen->dwords[1], 0x05060708);
	KUNIT_EXPECT_EQ(test, seen->dwords[2], 0x87654321);
	KUNIT_EXPECT_EQ(test, seen->dwords[3] | seen->dwords[4] | (u16)seen->dwords[5], 0);
	KUNIT_EXPECT_EQ(test, seen->dwords[6], mode->events ? 0x00c09ffd : 0x00809ffd);
	KUNIT_EXPECT_EQ(test, seen->by_doorbell, mode->events && mode->doorbells);
	KUNIT_EXPECT_EQ(test, cmd.result, 0x789abcde87654321);
}

static void concurrent_callers_get_their_own_answers(struct kunit *test)
{
	struct caller *callers[2 * FEW_SLOTS];
	struct fake_firmware *fw = in_mode(test);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(callers); i++)
		callers[i] = start(test, i);
	for (i = 0; i < ARRAY_SIZE(callers); i++)
		expect_end(test, callers[i], 0);
	KUNIT_EXPECT_EQ(test, fw->received, ARRAY_SIZE(callers));
	KUNIT_EXPECT_EQ(test, mthca_fake_messages(fw), 0);
}

static void every_status(struct kunit *test)
{
	static const u8 errnos[U8_MAX + 1] = {
		[0x02] = EPERM, [0x03] = EINVAL, [0x04] = ENXIO, [0x05] = EBADF,
		[0x06] = EBUSY, [0x07] = ENOMEM, [0x08] = ENOMEM, [0x09] = EBADF,
		[0x0a] = EBADF, [0x0b] = EFAULT, [0x10] = EINVAL, [0x20] = EFAULT,
		[0x21] = EBUSY, [0x22] = EAGAIN, [0x30] = EBADMSG, [0x40] = EINVAL,
	};
	struct fake_firmware *fw = test->priv;
	struct mthca_cmd cmd = { .opcode = MTHCA_CMD_SW2HW_CQ, .subject = 0x80 };

	for (fw->status = 1; fw->status; fw->status++) {
		KUNIT_ASSERT_EQ(test, mthca_cmd_run(&fw->cmdq, &cmd), -(errnos[fw->status] ?: EIO));
		KUNIT_ASSERT_EQ(test, cmd.status, fw->status);
	}
	KUNIT_EXPECT_EQ(test, fake_counter(fw, MTHCA_CMD_FAILURES), U8_MAX);
	mthca_fake_expect_message(fw, "SW2HW_CQ of 0x80 failed with status 0xff");
}

static void failed_command_gives_no_output(struct kunit *test)
{
	struct fake_firmware *fw = in_mode(test);

	fw->status = 0x03;
	expect_end(test, start(test, 1), -EINVAL);
	fw->status = 0;
	expect_end(test, start(test, 2), 0);
	KUNIT_EXPECT_EQ(test, fw->dma_stops, 0);
}

static void foreseen_failures_are_not_logged(struct kunit *test)
{
	struct mthca_cmd expecting = { .opcode = MTHCA_CMD_RESIZE_CQ, .expected = 0x40 };
	struct mthca_cmd quiet = { .opcode = MTHCA_CMD_DIAG_RPRT, .quiet = true };
	struct fake_firmware *fw = test->priv;

	fw->status = 0x40;
	KUNIT_EXPECT_EQ(test, mthca_cmd_run(&fw->cmdq, &expecting), -EINVAL);
	fw->status = 0x02;
	KUNIT_EXPECT_EQ(test, mthca_cmd_run(&fw->cmdq, &quiet), -EPERM);
	KUNIT_EXPECT_EQ(test, mthca_fake_messages(fw) + fake_counter(fw, MTHCA_CMD_FAILURES), 0);
	KUNIT_EXPECT_EQ(test, mthca_cmd_run(&fw->cmdq, &expecting), -EPERM);
	KUNIT_EXPECT_EQ(test, mthca_fake_messages(fw), 1);
}

static void output_that_firmware_omits_is_zero(struct kunit *test)
{
	struct fake_firmware *fw = holding(test, 1);
	struct caller *caller = start(test, 1);

	mthca_fake_await(fw, 1);
	mthca_fake_answer(fw, 0);
	expect_end(test, caller, 0);

	caller = start(test, 2);
	mthca_fake_await(fw, 2);
	mthca_cmd_reply(&fw->cmdq, fake_token(fw, 1), 0, 0);
	flush_work(&caller->work);
	KUNIT_EXPECT_NULL(test, memchr_inv(caller->out, 0, caller->cmd.out_size));
}

static void replies_come_in_any_order(struct kunit *test)
{
	struct fake_firmware *fw = holding(test, U32_MAX);
	struct caller *callers[MTHCA_CMD_SLOTS];
	unsigned int i;

	for (i = 0; i < MTHCA_CMD_SLOTS; i++) {
		callers[i] = start(test, i);
		mthca_fake_await(fw, i + 1);
	}
	for (i = 0; i < MTHCA_CMD_SLOTS; i++) {
		unsigned int next = (7 * i + 5) % MTHCA_CMD_SLOTS;

		KUNIT_EXPECT_FALSE(test, completion_done(&callers[next]->returned));
		mthca_fake_answer(fw, next);
		expect_end(test, callers[next], 0);
	}
	KUNIT_EXPECT_EQ(test, mthca_fake_messages(fw), 0);
}

static void await_sleeper(struct kunit *test, wait_queue_head_t *queue)
{
	unsigned long end = jiffies + FAKE_PATIENCE;

	while (!wq_has_sleeper(queue)) {
		KUNIT_ASSERT_TRUE(test, time_before(jiffies, end));
		schedule_timeout_uninterruptible(1);
	}
}

static void no_more_in_flight_than_firmware_allows(struct kunit *test)
{
	struct fake_firmware *fw = holding(test, 2);
	struct caller *first, *second, *third;

	first = start(test, 1);
	mthca_fake_await(fw, 1);
	second = start(test, 2);
	mthca_fake_await(fw, 2);
	third = start(test, 3);
	await_sleeper(test, &fw->cmdq.slot_freed);
	KUNIT_EXPECT_EQ(test, fw->received, 2);

	mthca_fake_answer(fw, 1);
	expect_end(test, second, 0);
	mthca_fake_await(fw, 3);
	mthca_fake_answer(fw, 2);
	mthca_fake_answer(fw, 0);
	expect_end(test, first, 0);
	expect_end(test, third, 0);
}

static void repeated_and_invented_tokens_are_dropped(struct kunit *test)
{
	struct fake_firmware *fw = holding(test, 2);
	struct caller *caller = start(test, 1);
	unsigned int bit, dropped = 0;
	u16 token;

	/* Twice at once, then while the slot is idle, then when it is reused. */
	mthca_fake_await(fw, 1);
	token = fake_token(fw, 0);
	mthca_fake_answer(fw, 0);
	mthca_cmd_reply(&fw->cmdq, token, 0x03, 0);
	expect_end(test, caller, 0);
	mthca_cmd_reply(&fw->cmdq, token, 0x03, 0);
	caller = start(test, 2);
	mthca_fake_await(fw, 2);
	mthca_cmd_reply(&fw->cmdq, token, 0x03, 0);
	KUNIT_EXPECT_EQ(test, fake_counter(fw, MTHCA_BAD_EVENTS), 3);

	for (bit = 0; bit < 16; bit++, dropped++)
		mthca_cmd_reply(&fw->cmdq, fake_token(fw, 1) ^ BIT(bit), 0x03, 0);
	/* Slots that were never used, with the tokens that they start with. */
	for (token = 1; token < MTHCA_CMD_SLOTS; token++, dropped++)
		mthca_cmd_reply(&fw->cmdq, token, 0x03, 0);
	KUNIT_EXPECT_EQ(test, fake_counter(fw, MTHCA_BAD_EVENTS), 3 + dropped);
	mthca_fake_expect_message(fw, "token");

	mthca_fake_answer(fw, 1);
	expect_end(test, caller, 0);
}

static void tokens_wrap(struct kunit *test)
{
	struct fake_firmware *fw = test->priv;
	unsigned int i;

	mthca_fake_use_events(fw, 1);
	fw->cmdq.slots[0].token = -4 * MTHCA_CMD_SLOTS;
	for (i = 0; i < 8; i++) {
		KUNIT_ASSERT_EQ(test, run_nop(fw), 0);
		if (i)
			KUNIT_EXPECT_NE(test, fake_token(fw, i), fake_token(fw, i - 1));
	}
	KUNIT_EXPECT_EQ(test, mthca_fake_messages(fw), 0);
}

static void polling_resumes_after_events(struct kunit *test)
{
	struct fake_firmware *fw = test->priv;

	mthca_fake_use_events(fw, 4);
	expect_end(test, start(test, 1), 0);
	mthca_cmdq_use_events(&fw->cmdq, NULL);
	expect_end(test, start(test, 2), 0);
	KUNIT_EXPECT_EQ(test, fake_command(fw, 1)->dwords[6], 0x00800024);
}

static void lost_interrupt_loses_no_reply(struct kunit *test)
{
	struct fake_firmware *fw = holding(test, 1);

	fw->manner = FAKE_SILENT;
	fw->timeout_ms = SHORT_TIMEOUT_MS;
	expect_end(test, start(test, 1), 0);
	KUNIT_EXPECT_EQ(test, fw->dma_stops, 0);
}

static void timeout_stops_the_card(struct kunit *test)
{
	struct fake_firmware *fw = in_mode(test);
	struct caller *caller;

	fw->manner = FAKE_HOLDING;
	fw->timeout_ms = SHORT_TIMEOUT_MS;
	caller = start(test, 1);
	expect_end(test, caller, -ETIMEDOUT);
	expect_dead(fw, "MAD_IFC timed out after 20 ms");
	KUNIT_EXPECT_EQ(test, fake_counter(fw, MTHCA_CMD_TIMEOUTS), 1);

	/* A late reply lands in a mailbox that is still the queue's. */
	mthca_fake_answer(fw, 0);
	KUNIT_EXPECT_EQ(test, fake_counter(fw, MTHCA_BAD_EVENTS), 1);
	KUNIT_EXPECT_NULL(test, memchr_inv(caller->out, UNTOUCHED, sizeof(caller->out)));
}

static void busy_register_is_not_written(struct kunit *test)
{
	struct fake_firmware *fw = holding(test, 1);

	fw->manner = FAKE_STUCK;
	fw->timeout_ms = SHORT_TIMEOUT_MS;
	KUNIT_EXPECT_EQ(test, run_nop(fw), -ETIMEDOUT);
	KUNIT_EXPECT_EQ(test, fw->received, 0);
	expect_dead(fw, "NOP timed out");
}

static void card_gone_before_a_command(struct kunit *test)
{
	struct fake_firmware *fw = holding(test, 1);

	fw->manner = FAKE_GONE;
	KUNIT_EXPECT_EQ(test, run_nop(fw), -EIO);
	KUNIT_EXPECT_EQ(test, fw->received, 0);
	expect_dead(fw, "all ones");
}

static void card_gone_during_a_polled_command(struct kunit *test)
{
	struct fake_firmware *fw = test->priv;
	struct caller *caller;

	fw->manner = FAKE_HOLDING;
	caller = start(test, 1);
	mthca_fake_await(fw, 1);
	WRITE_ONCE(fw->manner, FAKE_GONE);
	expect_end(test, caller, -EIO);
	expect_dead(fw, "all ones");
}

struct mourner {
	struct notifier_block block;
	struct fake_firmware *fw;
	unsigned int calls;
	bool after_dma_stopped;
};

static int mourn(struct notifier_block *block, unsigned long action, void *data)
{
	struct mourner *mourner = container_of(block, struct mourner, block);

	mourner->calls++;
	mourner->after_dma_stopped = mourner->fw->dma_stops && mthca_cmdq_dead(&mourner->fw->cmdq);
	return NOTIFY_OK;
}

static void death_ends_every_wait(struct kunit *test)
{
	struct mourner *mourner = test_alloc(test, sizeof(*mourner));
	struct fake_firmware *fw = in_mode(test);
	struct caller *callers[FEW_SLOTS + 2];
	unsigned int i;

	*mourner = (struct mourner){ .block.notifier_call = mourn, .fw = fw };
	atomic_notifier_chain_register(&fw->cmdq.death, &mourner->block);
	fw->manner = FAKE_HOLDING;
	for (i = 0; i < ARRAY_SIZE(callers); i++)
		callers[i] = start(test, i);
	mthca_fake_await(fw, fw->cmdq.nr_slots);
	await_sleeper(test, &fw->cmdq.slot_freed);

	local_irq_disable();
	mthca_cmdq_kill(&fw->cmdq, "cause %d", 1);
	mthca_cmdq_kill(&fw->cmdq, "cause %d", 2);
	local_irq_enable();

	for (i = 0; i < ARRAY_SIZE(callers); i++)
		expect_end(test, callers[i], -EIO);
	expect_dead(fw, "card stopped: cause 1");
	KUNIT_EXPECT_EQ(test, mourner->calls, 1);
	KUNIT_EXPECT_TRUE(test, mourner->after_dma_stopped);
	KUNIT_EXPECT_EQ(test, fake_counter(fw, MTHCA_CMD_TIMEOUTS), 0);
}

static void failed_tear_down_stops_the_card(struct kunit *test)
{
	struct mthca_cmd cmd = { .opcode = MTHCA_CMD_HW2SW_CQ };
	struct fake_firmware *fw = test->priv;

	mthca_cmd_insist(&fw->cmdq, &cmd);
	KUNIT_EXPECT_FALSE(test, mthca_cmdq_dead(&fw->cmdq));
	fw->status = 0x09;
	mthca_cmd_insist(&fw->cmdq, &cmd);
	expect_dead(fw, "HW2SW_CQ failed");
}

static void a_card_that_boots_hears_only_of_its_firmware(struct kunit *test)
{
	struct mthca_cmd verb = { .opcode = MTHCA_CMD_SW2HW_CQ };
	struct mthca_cmd boot = { .opcode = MTHCA_CMD_RUN_FW };
	struct fake_firmware *fw = test->priv;
	u32 life = fw->cmdq.life;

	KUNIT_EXPECT_TRUE(test, mthca_cmdq_stop(&fw->cmdq));
	KUNIT_EXPECT_EQ(test, mthca_cmd_run(&fw->cmdq, &boot), -EIO);
	/* Not before the verbs have taken their objects back. */
	KUNIT_EXPECT_FALSE(test, mthca_cmdq_advance(&fw->cmdq, MTHCA_CMDQ_BOOTING));
	mthca_cmdq_advance(&fw->cmdq, MTHCA_CMDQ_AWAY);
	mthca_cmdq_advance(&fw->cmdq, MTHCA_CMDQ_BOOTING);
	KUNIT_EXPECT_EQ(test, mthca_cmd_run(&fw->cmdq, &boot), 0);
	KUNIT_EXPECT_EQ(test, mthca_cmd_tell(&fw->cmdq, &verb), 0);
	KUNIT_EXPECT_EQ(test, mthca_cmd_ask(&fw->cmdq, &verb), -ENETDOWN);
	KUNIT_EXPECT_EQ(test, fw->received, 1);

	mthca_cmdq_advance(&fw->cmdq, MTHCA_CMDQ_LOADING);
	KUNIT_EXPECT_FALSE(test, mthca_cmdq_knows(&fw->cmdq, life));
	fw->status = 0x03;
	KUNIT_EXPECT_EQ(test, mthca_cmd_tell(&fw->cmdq, &verb), -EINVAL);
}

static void a_card_that_dies_while_it_boots_stays_dead(struct kunit *test)
{
	struct fake_firmware *fw = test->priv;

	fw->cmdq.state = MTHCA_CMDQ_BOOTING;
	mthca_cmdq_kill(&fw->cmdq, "again");
	KUNIT_EXPECT_FALSE(test, mthca_cmdq_advance(&fw->cmdq, MTHCA_CMDQ_LOADING));
	KUNIT_EXPECT_EQ(test, fw->cmdq.state, MTHCA_CMDQ_AWAY);
	expect_dead(fw, "card stopped: again");
}

static int cmd_init(struct kunit *test)
{
	test->priv = mthca_fake_firmware(test);
	return 0;
}

static struct kunit_case cmd_cases[] = {
	KUNIT_CASE_PARAM(register_layout, mode_gen_params),
	KUNIT_CASE_PARAM(concurrent_callers_get_their_own_answers, mode_gen_params),
	KUNIT_CASE(every_status),
	KUNIT_CASE_PARAM(failed_command_gives_no_output, mode_gen_params),
	KUNIT_CASE(foreseen_failures_are_not_logged),
	KUNIT_CASE(output_that_firmware_omits_is_zero),
	KUNIT_CASE(replies_come_in_any_order),
	KUNIT_CASE(no_more_in_flight_than_firmware_allows),
	KUNIT_CASE(repeated_and_invented_tokens_are_dropped),
	KUNIT_CASE(tokens_wrap),
	KUNIT_CASE(polling_resumes_after_events),
	KUNIT_CASE(lost_interrupt_loses_no_reply),
	KUNIT_CASE_PARAM(timeout_stops_the_card, mode_gen_params),
	KUNIT_CASE(busy_register_is_not_written),
	KUNIT_CASE(card_gone_before_a_command),
	KUNIT_CASE(card_gone_during_a_polled_command),
	KUNIT_CASE_PARAM(death_ends_every_wait, mode_gen_params),
	KUNIT_CASE(failed_tear_down_stops_the_card),
	KUNIT_CASE(a_card_that_boots_hears_only_of_its_firmware),
	KUNIT_CASE(a_card_that_dies_while_it_boots_stays_dead),
	{}
};

static struct kunit_suite cmd_suite = {
	.name = "mthca_cmd",
	.init = cmd_init,
	.test_cases = cmd_cases,
};

kunit_test_suite(cmd_suite);
