// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polling: which completions come, in what order, and which must wait. */

#include <linux/scatterlist.h>

#include "fake_card.h"
#include "fake_firmware.h"
#include "verbs/memory/fast_reg.h"
#include "verbs/memory/mr.h"

#define SEND_DOORBELL	0x10
#define REMOTE_ACCESS	0x13

static void unsignalled_sends_end_with_the_next_completion(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 4);
	u32 round, i;

	/* Often enough to go round the CQ's ring too. */
	for (round = 0; round < 3 * FAKE_CQ_ENTRIES; round++) {
		for (i = 0; i < 3; i++)
			mthca_fake_send(card, qp, round, i == 2 ? IB_SEND_SIGNALED : 0);
		mthca_fake_complete(card, &qp->sq, (3 * round + 2) % 4);
		mthca_fake_expect(card, IB_WC_SUCCESS, round, 1);
		mthca_fake_expect_empty(card);
	}
	KUNIT_EXPECT_EQ(test, fake_card_counter(card, MTHCA_BAD_CQES), 0);
}

static void a_lost_cqe_fails_its_request_and_a_repeated_one_is_dropped(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);

	mthca_fake_send(card, qp, 1, IB_SEND_SIGNALED);
	mthca_fake_send(card, qp, 9, 0);
	mthca_fake_send(card, qp, 2, IB_SEND_SIGNALED);
	mthca_fake_complete(card, &qp->sq, 2);
	mthca_fake_complete(card, &qp->sq, 2);
	mthca_fake_complete(card, &qp->sq, 3);
	mthca_fake_complete(card, &qp->rq, 0);

	mthca_fake_expect(card, IB_WC_GENERAL_ERR, 1, 1);
	mthca_fake_expect(card, IB_WC_SUCCESS, 2, 1);
	mthca_fake_expect_empty(card);
	KUNIT_EXPECT_EQ(test, fake_card_counter(card, MTHCA_BAD_CQES), 4);
}

static void destroying_a_qp_leaves_the_others_completions_in_order(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *going = mthca_fake_qp(card, IB_QPT_RC, 128);
	struct mthca_qp *staying = mthca_fake_qp(card, IB_QPT_RC, 128);
	u32 i;

	for (i = 0; i < 128; i++) {
		mthca_fake_recv(card, going, 1000);
		mthca_fake_recv(card, staying, i);
		mthca_fake_complete(card, &going->rq, i);
		mthca_fake_complete(card, &staying->rq, i);
	}
	mthca_fake_destroy_qp(card, going);
	KUNIT_EXPECT_EQ(test, mthca_cq_queue_count(&card->cq.queue), 128);
	mthca_fake_expect(card, IB_WC_SUCCESS, 0, 128);
	mthca_fake_expect_empty(card);
}

static void free_region(void *mr)
{
	mthca_dereg_mr(mr, NULL);
}

/* A region whose first SYNC_TPT is over. */
static struct ib_mr *make_region(struct fake_card *card)
{
	struct ib_mr *mr = mthca_alloc_mr(&card->pd.ibpd, IB_MR_TYPE_MEM_REG, 1);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(card->test, mr);
	mr->device = &card->dev->ibdev;
	KUNIT_ASSERT_EQ(card->test, kunit_add_action_or_reset(card->test, free_region, mr), 0);
	card->hca.sync.done = ++card->hca.sync.begun;
	return mr;
}

static void register_page(struct fake_card *card, struct mthca_qp *qp, struct ib_mr *mr)
{
	struct ib_reg_wr wr = { { .opcode = IB_WR_REG_MR }, mr };
	struct scatterlist page;

	sg_init_table(&page, 1);
	sg_dma_len(&page) = PAGE_SIZE;
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	KUNIT_ASSERT_EQ(card->test, ib_map_mr_sg(mr, &page, 1, NULL, PAGE_SIZE), 1);
	wr.key = mr->rkey;
	KUNIT_ASSERT_EQ(card->test, ib_post_send(&qp->ibqp, &wr.wr, NULL), 0);
}

/* Three requests, as SRP posts them for a command.  Only the send is signalled. */
static void use_region(struct fake_card *card, struct mthca_qp *qp, struct ib_mr *mr, u64 id)
{
	struct ib_send_wr invalidate = { .opcode = IB_WR_LOCAL_INV };

	register_page(card, qp, mr);
	invalidate.ex.invalidate_rkey = mr->rkey;
	KUNIT_ASSERT_EQ(card->test, ib_post_send(&qp->ibqp, &invalidate, NULL), 0);
	mthca_fake_send(card, qp, id, IB_SEND_SIGNALED);
}

static void an_invalidation_holds_only_its_own_queues_completions(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);
	struct mthca_qp *other = mthca_fake_qp(card, IB_QPT_RC, 8);
	struct ib_wc wc;

	mthca_fake_send(card, qp, 1, IB_SEND_SIGNALED);
	use_region(card, qp, make_region(card), 4);
	KUNIT_EXPECT_EQ(test, fake_doorbell(card, SEND_DOORBELL) & 0x1f, 0x0a);
	mthca_fake_recv(card, qp, 2);
	mthca_fake_send(card, other, 3, IB_SEND_SIGNALED);

	mthca_fake_complete(card, &qp->sq, 0);
	mthca_fake_complete(card, &qp->sq, 3);
	mthca_fake_complete(card, &qp->rq, 0);
	mthca_fake_complete(card, &other->sq, 0);
	mthca_fake_expect(card, IB_WC_SUCCESS, 1, 3);
	mthca_fake_expect_empty(card);

	mthca_fake_sync(card);
	KUNIT_ASSERT_EQ(test, ib_poll_cq(&card->cq.ibcq, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, wc.wr_id, 4);
	KUNIT_EXPECT_EQ(test, wc.byte_len, 3);
	KUNIT_EXPECT_EQ(test, qp->sq.tail, qp->sq.head);
}

static void each_completion_waits_for_its_own_sync(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);
	struct ib_mr *mr = make_region(card);

	/* The second invalidation comes while the first's command is running. */
	use_region(card, qp, mr, 1);
	card->hca.sync.begun++;
	use_region(card, qp, mr, 2);
	card->hca.sync.begun--;
	mthca_fake_send(card, qp, 3, 0);
	mthca_fake_complete(card, &qp->sq, 2);
	mthca_fake_complete(card, &qp->sq, 5);
	mthca_fake_fail(card, &qp->sq, 6, REMOTE_ACCESS);
	mthca_fake_expect_empty(card);

	mthca_fake_sync(card);
	mthca_fake_expect(card, IB_WC_SUCCESS, 1, 1);
	mthca_fake_expect_empty(card);
	mthca_fake_sync(card);
	mthca_fake_expect(card, IB_WC_SUCCESS, 2, 1);
	mthca_fake_expect(card, IB_WC_REM_ACCESS_ERR, 3, 1);
	mthca_fake_expect_empty(card);
}

static void a_flush_follows_the_completions_that_wait(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);

	use_region(card, qp, make_region(card), 1);
	mthca_fake_send(card, qp, 2, IB_SEND_SIGNALED);
	mthca_fake_send(card, qp, 3, 0);
	mthca_fake_complete(card, &qp->sq, 2);
	mthca_fake_expect_empty(card);
	mthca_fake_complete(card, &qp->sq, 3);
	mthca_cq_change_wq(&card->cq, &qp->sq, MTHCA_ON_TAKE_OVER);

	mthca_fake_sync(card);
	mthca_fake_expect(card, IB_WC_SUCCESS, 1, 2);
	mthca_fake_expect(card, IB_WC_WR_FLUSH_ERR, 3, 1);
	mthca_fake_expect_empty(card);
}

/* The held completion has been given its turn when the later CQE and the flush come. */
static void a_flush_does_not_take_the_turn_of_a_held_completion(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);

	use_region(card, qp, make_region(card), 1);
	mthca_fake_send(card, qp, 2, IB_SEND_SIGNALED);
	mthca_fake_send(card, qp, 3, IB_SEND_SIGNALED);
	mthca_fake_complete(card, &qp->sq, 2);
	mthca_fake_expect_empty(card);
	mthca_fake_sync(card);
	mthca_fake_complete(card, &qp->sq, 3);
	mthca_cq_change_wq(&card->cq, &qp->sq, MTHCA_ON_TAKE_OVER);

	mthca_fake_expect(card, IB_WC_SUCCESS, 1, 2);
	mthca_fake_expect(card, IB_WC_WR_FLUSH_ERR, 3, 1);
	mthca_fake_expect_empty(card);
}

/* A handler may post while its QP is being destroyed. */
static void a_queue_that_is_going_gives_out_nothing_that_it_held(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);

	use_region(card, qp, make_region(card), 1);
	mthca_fake_complete(card, &qp->sq, 2);
	mthca_fake_expect_empty(card);
	mthca_fake_sync(card);

	mthca_cq_change_wq(&card->cq, &qp->sq, MTHCA_ON_DETACH);
	mthca_fake_send(card, qp, 2, IB_SEND_SIGNALED);
	mthca_fake_expect_empty(card);
}

static atomic_t syncs_asked;

static void note_sync(struct work_struct *work)
{
	atomic_inc(&syncs_asked);
}

/* From here on, time never runs out, and no command begins. */
static void watch_syncs(struct fake_card *card)
{
	fake_silence_timer(&card->hca.sync.timer);
	INIT_WORK(&card->hca.sync.work, note_sync);
	atomic_set(&syncs_asked, 0);
}

static bool sync_was_asked(struct fake_card *card)
{
	flush_work(&card->hca.sync.work);
	return atomic_xchg(&syncs_asked, 0);
}

static void only_a_direct_cqs_unsignalled_invalidation_can_wait(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 16);
	struct ib_send_wr signalled = { .opcode = IB_WR_LOCAL_INV, .send_flags = IB_SEND_SIGNALED };
	struct ib_mr *mr = make_region(card);

	watch_syncs(card);
	card->cq.ibcq.poll_ctx = IB_POLL_DIRECT;
	use_region(card, qp, mr, 1);
	KUNIT_EXPECT_FALSE(test, sync_was_asked(card));

	signalled.ex.invalidate_rkey = mr->rkey;
	KUNIT_ASSERT_EQ(test, ib_post_send(&qp->ibqp, &signalled, NULL), 0);
	KUNIT_EXPECT_TRUE(test, sync_was_asked(card));

	card->cq.ibcq.poll_ctx = IB_POLL_SOFTIRQ;
	use_region(card, qp, mr, 2);
	KUNIT_EXPECT_TRUE(test, sync_was_asked(card));
}

static void count_until_hurried(struct fake_card *card, u32 depth, u32 expected)
{
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, depth);
	struct ib_mr *mr = make_region(card);
	u32 commands = 0;

	do {
		use_region(card, qp, mr, commands);
		mthca_fake_complete(card, &qp->sq, commands++);
		mthca_fake_expect_empty(card);
	} while (!sync_was_asked(card));
	KUNIT_EXPECT_EQ(card->test, commands, expected);
}

static void held_completions_hurry_the_sync_before_the_queue_is_full(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);

	watch_syncs(card);
	card->cq.ibcq.poll_ctx = IB_POLL_DIRECT;
	count_until_hurried(card, 64, 5);
	count_until_hurried(card, 512, 28);
}

/* The registration that it begins with has no WQE to carry it. */
static void an_embargo_awaits_the_next_request(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);
	struct ib_mr *mr = make_region(card);
	struct mthca_slot *slots = qp->sq.slots;
	u32 i, doorbell;

	card->cq.ibcq.poll_ctx = IB_POLL_DIRECT;
	mthca_fake_send(card, qp, 1, 0);
	doorbell = fake_doorbell(card, SEND_DOORBELL);
	for (i = 0; i <= U8_MAX + 1; i++)
		register_page(card, qp, mr);
	KUNIT_EXPECT_PTR_EQ(test, qp->sq.next, slots + 1);

	/* So does the end of an earlier command. */
	qp->waiter.release(&qp->waiter);
	mthca_fake_send(card, qp, 2, 0);
	KUNIT_EXPECT_EQ(test, fake_doorbell(card, SEND_DOORBELL), doorbell);
	if (!fake_is_memfree(card))
		KUNIT_EXPECT_EQ(test, slots->wqe->next_size, 0);

	mthca_fake_sync(card);
	KUNIT_EXPECT_NE(test, fake_doorbell(card, SEND_DOORBELL), doorbell);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(slots->wqe->next_size), 0x80 | 2);
}

/* The card remembers a key until a sync, so one that comes round before must wait. */
static void a_key_that_comes_round_is_kept_from_the_card(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 512);
	struct ib_mr *mr = make_region(card);
	struct mthca_slot *waiting;
	u32 i, doorbell;

	for (i = 0; i <= U8_MAX + 1 && !qp->sq.unannounced; i++)
		register_page(card, qp, mr);
	KUNIT_EXPECT_GT(test, i, U8_MAX);
	KUNIT_ASSERT_EQ(test, qp->sq.unannounced, 1);

	doorbell = fake_doorbell(card, SEND_DOORBELL);
	waiting = qp->sq.next - 1;
	mthca_fake_send(card, qp, 0, 0);
	KUNIT_EXPECT_EQ(test, fake_doorbell(card, SEND_DOORBELL), doorbell);
	/* In Tavor mode a link is as good as a doorbell. */
	if (!fake_is_memfree(card))
		KUNIT_EXPECT_EQ(test, waiting[-1].wqe->next_size | waiting->wqe->next_size, 0);

	mthca_fake_sync(card);
	mthca_fake_send(card, qp, 1, 0);
	for (i = 0; i < 3; i++, waiting++)
		KUNIT_EXPECT_EQ(test, be32_to_cpu(waiting[-1].wqe->next),
				waiting->address | (i ? 0x0a : 0));
	KUNIT_EXPECT_NE(test, fake_doorbell(card, SEND_DOORBELL), doorbell);
	KUNIT_EXPECT_EQ(test, qp->sq.unannounced + qp->sq.detour, 0);
}

static struct kunit_case poll_cases[] = {
	GENERATIONS_CASE(unsignalled_sends_end_with_the_next_completion),
	GENERATIONS_CASE(a_lost_cqe_fails_its_request_and_a_repeated_one_is_dropped),
	GENERATIONS_CASE(destroying_a_qp_leaves_the_others_completions_in_order),
	GENERATIONS_CASE(an_invalidation_holds_only_its_own_queues_completions),
	GENERATIONS_CASE(each_completion_waits_for_its_own_sync),
	GENERATIONS_CASE(a_flush_follows_the_completions_that_wait),
	GENERATIONS_CASE(a_flush_does_not_take_the_turn_of_a_held_completion),
	GENERATIONS_CASE(a_queue_that_is_going_gives_out_nothing_that_it_held),
	GENERATIONS_CASE(only_a_direct_cqs_unsignalled_invalidation_can_wait),
	GENERATIONS_CASE(held_completions_hurry_the_sync_before_the_queue_is_full),
	GENERATIONS_CASE(an_embargo_awaits_the_next_request),
	GENERATIONS_CASE(a_key_that_comes_round_is_kept_from_the_card),
	{}
};

static struct kunit_suite poll_suite = {
	.name = "mthca_poll",
	.test_cases = poll_cases,
};

kunit_test_suite(poll_suite);
