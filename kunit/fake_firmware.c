// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Firmware behind a command queue. */

#include <kunit/device.h>
#include <linux/dma-mapping.h>

#include "fake_firmware.h"

#define GO		0x00800000
#define BY_EVENT	0x00400000
/* A driver that does not wait for the go bit reads the wrong answer. */
#define BUSY_READS	2

static struct fake_firmware *to_fake(struct mthca_cmdq *cmdq)
{
	return container_of(cmdq, struct fake_firmware, cmdq);
}

/* How many lines the kernel has logged about the card. */
u32 mthca_fake_messages(struct fake_firmware *fw)
{
	char line[sizeof(fw->message)];
	size_t length;

	while (kmsg_dump_get_line(&fw->reader, false, line, sizeof(line) - 1, &length)) {
		line[length] = 0;
		if (strstr(line, dev_name(fw->log.dev))) {
			strscpy(fw->message, line);
			fw->messages++;
		}
	}
	return fw->messages;
}

void mthca_fake_expect_message(struct fake_firmware *fw, const char *part)
{
	mthca_fake_messages(fw);
	KUNIT_EXPECT_NOT_NULL_MSG(fw->test, strstr(fw->message, part),
				  "'%s' does not say '%s'", fw->message, part);
}

static u8 *find_mailbox(struct fake_firmware *fw, const u32 *dwords)
{
	u64 address = (u64)dwords[0] << 32 | dwords[1];
	const struct mthca_cmd_slot *slot = fw->cmdq.slots;

	for (; slot < fw->cmdq.slots + fw->cmdq.nr_slots; slot++) {
		if (slot->in.dma == address)
			return slot->in.cpu;
		if (slot->out.dma == address)
			return slot->out.cpu;
	}
	return NULL;
}

static u64 execute(struct fake_firmware *fw, struct fake_command *command)
{
	const u8 *in = find_mailbox(fw, &command->dwords[0]);
	u8 *out = find_mailbox(fw, &command->dwords[3]);
	unsigned int i;

	command->answered = true;
	if (out && in)
		for (i = 0; i < FAKE_BOX_SIZE; i++)
			out[i] = ~in[i];
	else if (out)
		memcpy(out, fw->box, FAKE_BOX_SIZE);
	return fake_result(command->dwords[2]);
}

/* Finish the command with this @number, counted from 0, and send its event. */
void mthca_fake_answer(struct fake_firmware *fw, u32 number)
{
	u64 result = execute(fw, fake_command(fw, number));

	mthca_cmd_reply(&fw->cmdq, fake_token(fw, number), fw->status, result);
}

void mthca_fake_await(struct fake_firmware *fw, u32 commands)
{
	/* Pairs with receive(). */
	wait_event_timeout(fw->arrival, smp_load_acquire(&fw->received) >= commands,
			   FAKE_PATIENCE);
	KUNIT_ASSERT_EQ(fw->test, fw->received, commands);
}

static void receive(struct fake_firmware *fw, const u32 *dwords, bool by_doorbell)
{
	struct fake_command *command = fake_command(fw, fw->received);
	bool prompt = READ_ONCE(fw->manner) == FAKE_PROMPT;
	u32 number = fw->received;

	KUNIT_EXPECT_TRUE(fw->test, dwords[6] & GO);
	*command = (struct fake_command){ .by_doorbell = by_doorbell };
	memcpy(command->dwords, dwords, sizeof(command->dwords));
	/* Pairs with mthca_fake_await(). */
	smp_store_release(&fw->received, number + 1);
	wake_up(&fw->arrival);

	if (prompt && (dwords[6] & BY_EVENT))
		mthca_fake_answer(fw, number);
}

static u32 read_control(struct fake_firmware *fw)
{
	bool polled = !(fw->control & BY_EVENT);

	if (fw->manner == FAKE_STUCK)
		return GO;
	if (!(fw->control & GO) || (polled && fw->manner == FAKE_HOLDING))
		return fw->control;
	if (fw->busy_reads) {
		fw->busy_reads--;
		return fw->control;
	}

	fw->control &= ~GO;
	if (polled) {
		fw->result = execute(fw, fake_command(fw, fw->received - 1));
		fw->control |= (u32)fw->status << 24;
	}
	return fw->control;
}

static u32 fake_read(struct mthca_cmdq *cmdq, unsigned int offset)
{
	struct fake_firmware *fw = to_fake(cmdq);

	if (fw->manner == FAKE_GONE)
		return U32_MAX;

	switch (offset) {
	case 0x0c:
		return upper_32_bits(fw->result);
	case 0x10:
		return lower_32_bits(fw->result);
	case 0x18:
		return read_control(fw);
	}
	KUNIT_FAIL(fw->test, "read of the command register at %#x", offset);
	return 0;
}

static void fake_write(struct mthca_cmdq *cmdq, const u32 *dwords)
{
	struct fake_firmware *fw = to_fake(cmdq);

	KUNIT_EXPECT_FALSE_MSG(fw->test, fw->control & GO, "the command register was busy");
	fw->control = dwords[6];
	fw->busy_reads = BUSY_READS;
	receive(fw, dwords, false);
}

static bool fake_ring(struct mthca_cmdq *cmdq, const u32 *dwords)
{
	struct fake_firmware *fw = to_fake(cmdq);

	if (!fw->has_doorbells)
		return false;

	KUNIT_EXPECT_TRUE_MSG(fw->test, dwords[6] & BY_EVENT, "a doorbell cannot be polled");
	receive(fw, dwords, true);
	return true;
}

static void fake_stop_dma(struct mthca_cmdq *cmdq)
{
	to_fake(cmdq)->dma_stops++;
}

static const struct mthca_cmdq_ops fake_ops = {
	.read = fake_read,
	.ring = fake_ring,
	.write = fake_write,
	.stop_dma = fake_stop_dma,
};

static void fetch_replies(struct mthca_cmdq *cmdq)
{
	struct fake_firmware *fw = to_fake(cmdq);

	if (fw->manner == FAKE_SILENT && !fake_command(fw, fw->received - 1)->answered)
		mthca_fake_answer(fw, fw->received - 1);
}

void mthca_fake_use_events(struct fake_firmware *fw, unsigned int slots)
{
	KUNIT_ASSERT_EQ(fw->test, mthca_cmdq_add_slots(&fw->cmdq, slots), 0);
	mthca_cmdq_use_events(&fw->cmdq, fetch_replies);
}

KUNIT_DEFINE_ACTION_WRAPPER(free_slots, mthca_cmdq_free_slots, struct mthca_cmdq *);

/* A log without rate limits, for a device that can do DMA.  A test can have one. */
void mthca_fake_log_init(struct kunit *test, struct mthca_log *log)
{
	struct device *dev = kunit_device_register(test, "mthca_fake");

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dev);
	KUNIT_ASSERT_EQ(test, dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(64)), 0);
	mthca_log_init(log, dev);
	ratelimit_state_init(&log->complaints, 0, 1);
	ratelimit_state_init(&log->notes, 0, 1);
}

/* Firmware that is polled for and answers promptly. */
struct fake_firmware *mthca_fake_firmware(struct kunit *test)
{
	struct fake_firmware *fw = test_alloc(test, sizeof(*fw));

	fw->test = test;
	mthca_fake_log_init(test, &fw->log);
	kmsg_dump_rewind(&fw->reader);
	fw->reader.cur_seq = fw->reader.next_seq;
	fw->timeout_ms = jiffies_to_msecs(FAKE_PATIENCE);
	init_waitqueue_head(&fw->arrival);

	mthca_cmdq_init(&fw->cmdq, fw->log.dev, &fw->log, &fake_ops, &fw->timeout_ms);
	fw->cmdq.state = MTHCA_CMDQ_RUNNING;
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, free_slots, &fw->cmdq), 0);
	KUNIT_ASSERT_EQ(test, mthca_cmdq_add_slots(&fw->cmdq, 1), 0);
	return fw;
}
