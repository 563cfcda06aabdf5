// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sharing SYNC_TPT commands among those who invalidate keys. */

#include <linux/delay.h>

#include "fake_firmware.h"

#include "res/tpt_sync.h"

#define CLIENTS 4

struct client {
	struct mthca_sync_waiter waiter;
	struct mthca_sync *sync;
	struct completion through;
	u32 ticket;
};

struct fixture {
	struct fake_firmware *fw;
	struct mthca_sync sync;
	struct client clients[CLIENTS];
};

static void release(struct mthca_sync_waiter *waiter)
{
	struct client *client = container_of(waiter, struct client, waiter);

	if (mthca_sync_pending(client->sync, client->ticket))
		mthca_sync_wait(client->sync, waiter, false);
	else
		complete(&client->through);
}

static void invalidate(struct client *client)
{
	client->ticket = mthca_sync_ticket(client->sync);
	mthca_sync_wait(client->sync, &client->waiter, true);
}

static void invalidate_patiently(struct client *client)
{
	client->ticket = mthca_sync_ticket(client->sync);
	mthca_sync_wait(client->sync, &client->waiter, false);
}

static void expect_through(struct kunit *test, struct client *client)
{
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&client->through, FAKE_PATIENCE));
}

static void expect_waiting(struct kunit *test, struct client *client)
{
	KUNIT_EXPECT_TRUE(test, mthca_sync_pending(client->sync, client->ticket));
	KUNIT_EXPECT_FALSE(test, completion_done(&client->through));
}

/* A command that has already begun may miss a latecomer's invalidation. */
static void share_commands(struct kunit *test)
{
	struct fixture *f = test->priv;
	u32 before = f->fw->received;
	unsigned int i;

	invalidate(&f->clients[0]);
	mthca_fake_await(f->fw, before + 1);
	KUNIT_EXPECT_EQ(test, fake_opcode(f->fw, before), 0x2f);
	for (i = 1; i < CLIENTS; i++)
		invalidate(&f->clients[i]);
	for (i = 0; i < CLIENTS; i++)
		expect_waiting(test, &f->clients[i]);

	mthca_fake_answer(f->fw, before);
	expect_through(test, &f->clients[0]);
	mthca_fake_await(f->fw, before + 2);
	for (i = 1; i < CLIENTS; i++)
		expect_waiting(test, &f->clients[i]);

	mthca_fake_answer(f->fw, before + 1);
	for (i = 1; i < CLIENTS; i++)
		expect_through(test, &f->clients[i]);
	drain_workqueue(f->sync.workqueue);
	KUNIT_EXPECT_FALSE(test, mthca_sync_pending(&f->sync, f->clients[0].ticket));
	KUNIT_EXPECT_EQ(test, f->fw->received, before + 2);
	KUNIT_EXPECT_EQ(test, fake_counter(f->fw, MTHCA_INVALIDATION_SYNCS), before + 2);
}

static void latecomers_share_the_next_command(struct kunit *test)
{
	static const u32 counts[] = { 0, S32_MAX, U32_MAX - 1, U32_MAX };
	struct fixture *f = test->priv;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(counts); i++) {
		f->sync.begun = counts[i];
		f->sync.done = counts[i];
		share_commands(test);
	}
}

static void waiting_twice_is_waiting_once(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct client *client = f->clients;

	invalidate(client);
	mthca_fake_await(f->fw, 1);
	mthca_sync_wait(&f->sync, &client->waiter, true);
	mthca_fake_answer(f->fw, 0);
	expect_through(test, client);
	drain_workqueue(f->sync.workqueue);
	KUNIT_EXPECT_FALSE(test, completion_done(&client->through));
	KUNIT_EXPECT_EQ(test, f->fw->received, 1);
}

static void cancelled_waiter_is_not_called(struct kunit *test)
{
	struct fixture *f = test->priv;

	mthca_sync_cancel(&f->sync, &f->clients[0].waiter);
	invalidate(&f->clients[0]);
	mthca_fake_await(f->fw, 1);
	invalidate(&f->clients[1]);
	mthca_sync_cancel(&f->sync, &f->clients[0].waiter);
	mthca_sync_cancel(&f->sync, &f->clients[1].waiter);

	mthca_fake_answer(f->fw, 0);
	drain_workqueue(f->sync.workqueue);
	KUNIT_EXPECT_FALSE(test, completion_done(&f->clients[0].through));
	KUNIT_EXPECT_EQ(test, f->fw->received, 1);
}

/* Nobody asks again, also not after a wait that was cancelled. */
static void the_patient_get_their_command(struct kunit *test)
{
	struct fixture *f = test->priv;
	unsigned int i;

	f->fw->manner = FAKE_PROMPT;
	invalidate_patiently(&f->clients[0]);
	mthca_sync_cancel(&f->sync, &f->clients[0].waiter);
	while (hrtimer_active(&f->sync.timer))
		usleep_range(100, 200);
	flush_workqueue(f->sync.workqueue);

	for (i = 1; i < CLIENTS; i++) {
		invalidate_patiently(&f->clients[i]);
		expect_through(test, &f->clients[i]);
	}
}

static void the_patient_do_not_put_each_other_off(struct kunit *test)
{
	struct fixture *f = test->priv;
	ktime_t deadline;

	f->fw->manner = FAKE_PROMPT;
	fake_silence_timer(&f->sync.timer);
	invalidate_patiently(&f->clients[0]);
	deadline = hrtimer_get_expires(&f->sync.timer);
	KUNIT_EXPECT_LE(test, ktime_us_delta(deadline, ktime_get()), 1000);

	usleep_range(100, 200);
	invalidate_patiently(&f->clients[1]);
	KUNIT_EXPECT_EQ(test, hrtimer_get_expires(&f->sync.timer), deadline);
	KUNIT_EXPECT_EQ(test, f->fw->received, 0);

	mthca_sync_hurry(&f->sync, f->clients[1].ticket);
	expect_through(test, &f->clients[0]);
	expect_through(test, &f->clients[1]);
	KUNIT_EXPECT_EQ(test, f->fw->received, 1);
}

/* The card is stopped first, and from then on no key reaches memory. */
static void a_dead_card_keeps_nobody_waiting(struct kunit *test)
{
	struct fixture *f = test->priv;

	f->fw->status = 0x01;
	f->fw->manner = FAKE_PROMPT;
	invalidate(&f->clients[0]);
	expect_through(test, &f->clients[0]);
	KUNIT_EXPECT_EQ(test, f->fw->dma_stops, 1);

	invalidate(&f->clients[1]);
	expect_through(test, &f->clients[1]);
	KUNIT_EXPECT_EQ(test, f->fw->received, 1);
}

static void end_sync(void *data)
{
	struct mthca_sync *sync = data;

	mthca_cmdq_kill(sync->cmdq, "the test is over");
	mthca_sync_cleanup(sync);
	destroy_workqueue(sync->workqueue);
}

static int sync_init(struct kunit *test)
{
	struct fixture *f = test_alloc(test, sizeof(*f));
	struct workqueue_struct *workqueue;
	struct client *client;

	f->fw = mthca_fake_firmware(test);
	mthca_fake_use_events(f->fw, 2);
	f->fw->manner = FAKE_HOLDING;

	for (client = f->clients; client < f->clients + CLIENTS; client++) {
		INIT_LIST_HEAD(&client->waiter.link);
		client->waiter.release = release;
		client->sync = &f->sync;
		init_completion(&client->through);
	}

	workqueue = alloc_workqueue("mthca_sync_test", WQ_UNBOUND, 0);
	if (!workqueue)
		return -ENOMEM;
	mthca_sync_init(&f->sync, &f->fw->cmdq, workqueue);
	test->priv = f;
	return kunit_add_action_or_reset(test, end_sync, &f->sync);
}

static struct kunit_case sync_cases[] = {
	KUNIT_CASE(latecomers_share_the_next_command),
	KUNIT_CASE(waiting_twice_is_waiting_once),
	KUNIT_CASE(cancelled_waiter_is_not_called),
	KUNIT_CASE(the_patient_get_their_command),
	KUNIT_CASE(the_patient_do_not_put_each_other_off),
	KUNIT_CASE(a_dead_card_keeps_nobody_waiting),
	{}
};

static struct kunit_suite sync_suite = {
	.name = "mthca_sync",
	.init = sync_init,
	.test_cases = sync_cases,
};

kunit_test_suite(sync_suite);
