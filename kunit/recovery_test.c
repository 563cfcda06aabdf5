// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A card's reset: what becomes of each request, and when the next reset is due. */

#include "card.h"
#include "fake_card.h"
#include "verbs/handover.h"

static void card_dies(struct fake_card *card)
{
	mthca_cmdq_stop(mthca_cmdq(&card->hca));
	mthca_abandon(card->dev);
}

static int card_returns(struct fake_card *card)
{
	struct mthca_cmdq *cmdq = mthca_cmdq(&card->hca);
	int err;

	mthca_cmdq_advance(cmdq, MTHCA_CMDQ_BOOTING);
	down_write(&cmdq->gate);
	mthca_cmdq_advance(cmdq, MTHCA_CMDQ_LOADING);
	err = mthca_hand_over(card->dev);
	up_write(&cmdq->gate);
	return err;
}

static void a_connection_keeps_its_completions_and_flushes_the_rest(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);
	u32 i;

	for (i = 0; i < 5; i++)
		mthca_fake_send(card, qp, i, IB_SEND_SIGNALED);
	for (i = 0; i < 3; i++)
		mthca_fake_complete(card, &qp->sq, i);
	card_dies(card);
	KUNIT_EXPECT_EQ(test, qp->state, IB_QPS_ERR);
	mthca_fake_expect(card, IB_WC_SUCCESS, 0, 1);

	KUNIT_ASSERT_EQ(test, card_returns(card), 0);
	mthca_fake_send(card, qp, 5, 0);
	mthca_fake_expect(card, IB_WC_SUCCESS, 1, 2);
	mthca_fake_expect(card, IB_WC_WR_FLUSH_ERR, 3, 3);
	mthca_fake_expect_empty(card);
}

static void datagrams_are_lost_and_receives_wait_for_the_next_card(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_UD, 4);

	mthca_fake_recv(card, qp, 1);
	mthca_fake_recv(card, qp, 4);
	mthca_fake_complete(card, &qp->rq, 0);
	mthca_fake_send(card, qp, 2, IB_SEND_SIGNALED);
	card_dies(card);
	mthca_fake_send(card, qp, 3, IB_SEND_SIGNALED);
	mthca_fake_recv(card, qp, 5);

	/* The first attempt fails halfway. */
	card->refused = MTHCA_CMD_RTR2RTS_QP;
	KUNIT_ASSERT_LT(test, card_returns(card), 0);
	card_dies(card);
	card->refused = 0;
	KUNIT_ASSERT_EQ(test, card_returns(card), 0);

	KUNIT_EXPECT_EQ(test, be64_to_cpu(mthca_first_pointer(qp->rq.slots->wqe)->address), 4);
	mthca_fake_complete(card, &qp->rq, 0);
	mthca_fake_complete(card, &qp->rq, 1);
	mthca_fake_send(card, qp, 6, IB_SEND_SIGNALED);
	mthca_fake_complete(card, &qp->sq, 0);
	mthca_fake_expect(card, IB_WC_SUCCESS, 1, 6);
	mthca_fake_expect_empty(card);
}

static void destroying_a_qp_takes_its_saved_completions(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *going = mthca_fake_qp(card, IB_QPT_RC, 128);
	struct mthca_qp *staying = mthca_fake_qp(card, IB_QPT_RC, 128);
	u32 i;

	for (i = 0; i < 100; i++) {
		mthca_fake_recv(card, staying, i);
		mthca_fake_recv(card, going, 1000);
		mthca_fake_complete(card, &staying->rq, i);
		mthca_fake_complete(card, &going->rq, i);
	}
	card_dies(card);
	KUNIT_ASSERT_EQ(test, card_returns(card), 0);
	mthca_fake_destroy_qp(card, going);
	mthca_fake_expect(card, IB_WC_SUCCESS, 0, 100);
	mthca_fake_expect_empty(card);
}

static void a_cqe_that_was_never_written_hides_no_others(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);
	struct mthca_cqe *cqes[5];
	u32 i;

	for (i = 0; i < 6; i++)
		mthca_fake_recv(card, qp, i);
	for (i = 0; i < 5; i++)
		cqes[i] = mthca_fake_complete(card, &qp->rq, i);
	mthca_cqe_release(cqes[1]);
	card_dies(card);

	KUNIT_ASSERT_EQ(test, card_returns(card), 0);
	mthca_fake_expect(card, IB_WC_SUCCESS, 0, 1);
	mthca_fake_expect(card, IB_WC_GENERAL_ERR, 1, 1);
	mthca_fake_expect(card, IB_WC_SUCCESS, 2, 3);
	mthca_fake_expect(card, IB_WC_WR_FLUSH_ERR, 5, 1);
	mthca_fake_expect_empty(card);
}

static void set_state(struct fake_card *card, struct mthca_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	KUNIT_ASSERT_EQ(card->test, mthca_modify_qp(&qp->ibqp, &attr, IB_QP_STATE, NULL), 0);
}

static void what_a_purge_could_not_see_completes_no_later_request(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);
	u32 i;

	for (i = 0; i < 2; i++)
		mthca_fake_recv(card, qp, 100);
	mthca_cqe_release(mthca_fake_complete(card, &qp->rq, 0));
	mthca_fake_complete(card, &qp->rq, 1);
	set_state(card, qp, IB_QPS_RESET);

	qp->state = IB_QPS_RTS;
	for (i = 0; i < 2; i++)
		mthca_fake_recv(card, qp, i);
	card_dies(card);
	mthca_fake_expect(card, IB_WC_WR_FLUSH_ERR, 0, 2);
	mthca_fake_expect_empty(card);
}

static void count_event(struct ib_cq *cq, void *events)
{
	++*(u32 *)events;
}

/* A flush of @qp is due to raise an event, but the work queues are too slow. */
static u32 *delay_an_event(struct fake_card *card, struct mthca_qp *qp)
{
	u32 *events = test_alloc(card->test, sizeof(*events));

	card->cq.ibcq.comp_handler = count_event;
	card->cq.ibcq.cq_context = events;
	disable_work(&card->cq.kick);
	mthca_fake_recv(card, qp, 1);
	ib_req_notify_cq(&card->cq.ibcq, IB_CQ_NEXT_COMP);
	card_dies(card);
	KUNIT_ASSERT_EQ(card->test, *events, 0);
	return events;
}

static void expect_no_late_event(struct fake_card *card, u32 *events)
{
	KUNIT_EXPECT_EQ(card->test, *events, 1);
	ib_req_notify_cq(&card->cq.ibcq, IB_CQ_NEXT_COMP);
	card->cq.kick.func(&card->cq.kick);
	KUNIT_EXPECT_EQ(card->test, *events, 1);
}

static void a_qps_reset_outlasts_the_drivers_events(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);
	u32 *events = delay_an_event(card, qp);

	set_state(card, qp, IB_QPS_RESET);
	expect_no_late_event(card, events);
}

/* Linux 6.1 goes on to stop the CQ's polling before the driver hears of that. */
static void so_does_its_destruction(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);
	u32 *events = delay_an_event(card, qp);

	mthca_fake_destroy_qp(card, qp);
	expect_no_late_event(card, events);
}

static void stop_card(struct fake_card *card)
{
	mthca_cmdq_stop(mthca_cmdq(&card->hca));
}

static void a_resize_that_the_card_dies_in_ends_on_the_next(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_UD, 4);

	mthca_fake_recv(card, qp, 1);
	mthca_fake_recv(card, qp, 2);
	mthca_fake_complete(card, &qp->rq, 0);
	card->on_resize = stop_card;
	KUNIT_EXPECT_EQ(test, mthca_cq_set_depth(&card->cq, 1000), 0);
	card_dies(card);

	KUNIT_ASSERT_EQ(test, card_returns(card), 0);
	KUNIT_EXPECT_EQ(test, fake_cq_slots(card->ring.ring), 1024);
	mthca_fake_complete(card, &qp->rq, 0);
	mthca_fake_expect(card, IB_WC_SUCCESS, 1, 2);
}

static void resets_back_off_and_then_stop(struct kunit *test)
{
	static const u32 seconds[] = { 0, 1, 2, 4, 8, 8 };
	u32 failures;

	for (failures = 0; failures < ARRAY_SIZE(seconds); failures++)
		KUNIT_EXPECT_EQ(test, mthca_backoff_seconds(failures), seconds[failures]);
	/* A card that is given up is told so at once. */
	KUNIT_EXPECT_EQ(test, mthca_backoff_seconds(failures), 0);
	KUNIT_EXPECT_EQ(test, mthca_backoff_seconds(U32_MAX), 0);
}

static struct kunit_case recovery_cases[] = {
	GENERATIONS_CASE(a_connection_keeps_its_completions_and_flushes_the_rest),
	GENERATIONS_CASE(datagrams_are_lost_and_receives_wait_for_the_next_card),
	GENERATIONS_CASE(destroying_a_qp_takes_its_saved_completions),
	GENERATIONS_CASE(a_resize_that_the_card_dies_in_ends_on_the_next),
	GENERATIONS_CASE(a_cqe_that_was_never_written_hides_no_others),
	GENERATIONS_CASE(what_a_purge_could_not_see_completes_no_later_request),
	GENERATIONS_CASE(a_qps_reset_outlasts_the_drivers_events),
	GENERATIONS_CASE(so_does_its_destruction),
	KUNIT_CASE(resets_back_off_and_then_stop),
	{}
};

static struct kunit_suite recovery_suite = {
	.name = "mthca_recovery",
	.test_cases = recovery_cases,
};

kunit_test_suite(recovery_suite);
