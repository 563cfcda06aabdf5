// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP across the card's reset.  A datagram QP has no state that its peers
 * share, so it loses its sends as a pulled cable would, and keeps its receives,
 * which the core and IPoIB would never post again.
 *
 * A connection cannot be carried on.  But consumers give themselves only so long to
 * make a new one, and that takes an active port.  So a reliable connection is first
 * stranded: it keeps its state and its requests, and is silent, as with the cable
 * out.  It breaks when its port is active again, or its retries would have run out.
 *
 * Our provider does the same for its queues, but its connections break at once.
 */

#include "mcast.h"
#include "qp.h"

/* An ack timeout is this, times 2 to the power of its code. */
#define TIMEOUT_UNIT_NS 4096ULL

/* What becomes of a queue that is not in error while the card is away. */
enum mthca_flush_event mthca_without_card(const struct mthca_wq *wq)
{
	return mthca_wq_sends_datagrams(wq) ? MTHCA_ON_LOSE : MTHCA_ON_KEEP;
}

static void change_queue(struct mthca_qp *qp, struct mthca_wq *wq)
{
	mthca_cq_change_wq(mthca_cq_of(wq), wq,
			   qp->state == IB_QPS_ERR ? MTHCA_ON_TAKE_OVER : mthca_without_card(wq));
}

/* Do for the QP's queues what a card that does not know them cannot. */
void mthca_qp_do_without_card(struct mthca_qp *qp)
{
	change_queue(qp, &qp->sq);
	change_queue(qp, &qp->rq);
}

static void break_connection(struct mthca_qp *qp)
{
	/*
	 * A card does nothing with a QP in INIT, so it never says by itself that such
	 * a QP has taken its last receive.  IPoIB would free it twice.
	 */
	bool was_receiving = qp->state >= IB_QPS_RTR;

	mthca_qp_assert_still(qp);

	WRITE_ONCE(qp->state, IB_QPS_ERR);
	mthca_qp_raise_fatal(qp);
	if (!mthca_qp_is_user(qp))
		mthca_qp_do_without_card(qp);
	if (was_receiving)
		mthca_qp_raise_last_wqe(qp);
}

static bool is_established(const struct mthca_qp *qp)
{
	enum ib_qp_state state = READ_ONCE(qp->state);

	return qp->ibqp.qp_type == IB_QPT_RC && (state == IB_QPS_RTS || state == IB_QPS_SQD);
}

/* Whether @qp had left RESET on the card that has died last. */
static bool was_on_last_card(const struct mthca_qp *qp)
{
	return qp->state != IB_QPS_RESET && qp->life == mthca_dev_cmdq(mthca_qp_dev(qp))->life;
}

static bool has_retries_left(const struct mthca_qp *qp)
{
	return is_established(qp) && qp->timeout && !mthca_qp_has_failed(qp) &&
	       !READ_ONCE(mthca_qp_dev(qp)->written_off);
}

/* The card has died. */
void mthca_qp_abandon(struct mthca_qp *qp)
{
	u64 retries_ns = (qp->retry_cnt + 1) * (TIMEOUT_UNIT_NS << qp->timeout);

	mthca_assert_shut(mthca_qp_dev(qp));

	if (was_on_last_card(qp)) {
		if (has_retries_left(qp))
			/* The present jiffy is partly over, and the conversion rounds down. */
			qp->breaks_at = jiffies + nsecs_to_jiffies(retries_ns) + 2;
		else if (mthca_is_connected(qp->ibqp.qp_type) || qp->state == IB_QPS_ERR)
			break_connection(qp);
	}
	mthca_qp_do_without_card(qp);
}

/* A card that has only just died has stranded nothing yet. */
static bool is_stranded(const struct mthca_qp *qp)
{
	const struct mthca_cmdq *cmdq = mthca_dev_cmdq(mthca_qp_dev(qp));
	enum mthca_cmdq_state card = mthca_cmdq_state(cmdq);

	return is_established(qp) &&
	       (READ_ONCE(qp->life) != cmdq->life || card == MTHCA_CMDQ_AWAY ||
		card == MTHCA_CMDQ_BOOTING);
}

static unsigned long time_left(const struct mthca_qp *qp)
{
	struct mthca_dev *dev = mthca_qp_dev(qp);
	u32 active_life = READ_ONCE(dev->ports[qp->port - 1].active_life);
	long left = qp->breaks_at - jiffies;

	if (left <= 0 || (s32)(active_life - qp->life) > 0 || READ_ONCE(dev->written_off))
		return 0;
	return left;
}

/* Returns the jiffies for which @qp may still stay stranded, or 0 if it is not. */
unsigned long mthca_qp_break_if_due(struct mthca_qp *qp)
{
	unsigned long left = 0;

	lockdep_assert_held(&mthca_qp_dev(qp)->objects_lock);

	/* The lock of any other QP may be held for as long as a command takes. */
	if (!is_stranded(qp))
		return 0;

	mutex_lock(&qp->lock);
	if (is_stranded(qp)) {
		left = time_left(qp);
		if (!left)
			break_connection(qp);
	}
	mutex_unlock(&qp->lock);
	return left;
}

/* The others stay with the driver until their owners reset them. */
static bool goes_to_next_card(const struct mthca_qp *qp)
{
	return qp->state != IB_QPS_ERR && !is_established(qp);
}

/* Take the QP on the new card to the state that it has. */
static int replay_transitions(struct mthca_qp *qp)
{
	const enum ib_qp_type type = qp->ibqp.qp_type;
	const int masks[IB_QPS_ERR] = {
		[IB_QPS_INIT] = IB_QP_PKEY_INDEX | (mthca_is_special(type) ? 0 : IB_QP_PORT) |
				(mthca_is_connected(type) ? IB_QP_ACCESS_FLAGS : IB_QP_QKEY),
		[IB_QPS_RTS] = IB_QP_SQ_PSN,
	};
	const struct ib_qp_attr attr = {
		.port_num = qp->port,
		.pkey_index = qp->pkey_index,
		.qkey = qp->qkey,
		.qp_access_flags = qp->access,
		.sq_psn = READ_ONCE(qp->raw_psn),
	};
	enum ib_qp_state state;
	int err = 0;

	if (qp->state == IB_QPS_SQE)
		WRITE_ONCE(qp->state, IB_QPS_RTS);
	for (state = IB_QPS_INIT; !err && state <= qp->state; state++)
		err = mthca_qp_command(qp, &attr, IB_QP_STATE | masks[state], state - 1, state);
	return err;
}

int mthca_qp_hand_over(struct mthca_qp *qp)
{
	int err;

	mthca_assert_shut(mthca_qp_dev(qp));

	err = mthca_queue_mem_resume(&mthca_qp_dev(qp)->hca->regions, &qp->mem);
	if (err || !goes_to_next_card(qp))
		return err;

	if (qp->sq.record) {
		mthca_record_wqes(qp->sq.record, 0);
		mthca_record_wqes(qp->rq.record, 0);
	}
	return replay_transitions(qp);
}

/* The card has the QP and all that it uses, and the CQs have saved their CQEs. */
void mthca_qp_resume(struct mthca_qp *qp)
{
	mthca_assert_shut(mthca_qp_dev(qp));

	if (!goes_to_next_card(qp))
		return;

	spin_lock_irq(&qp->sq.lock);
	mthca_cq_resume_wq(mthca_cq_of(&qp->sq), &qp->sq);
	spin_unlock_irq(&qp->sq.lock);

	spin_lock_irq(&qp->rq.lock);
	mthca_cq_resume_wq(mthca_cq_of(&qp->rq), &qp->rq);
	mthca_announce_receives(qp);
	spin_unlock_irq(&qp->rq.lock);
}

/* @qp is our provider's and is lost.  Its library may know that it had @failed. */
static void break_lost(struct mthca_qp *qp, bool failed)
{
	lockdep_assert_held(&qp->lock);

	if (qp->state != IB_QPS_RESET &&
	    (failed || mthca_is_connected(qp->ibqp.qp_type) || qp->state == IB_QPS_ERR))
		break_connection(qp);
}

/* Raise the events of a process's QP that the card's death has broken. */
void mthca_qp_break_if_lost(struct mthca_qp *qp)
{
	/* The lock of any other QP may be held for as long as a command takes. */
	if (!mthca_has_our_provider(mthca_qp_owner(qp)) || !mthca_qp_is_lost(qp))
		return;

	mutex_lock(&qp->lock);
	if (mthca_qp_is_lost(qp))
		break_lost(qp, false);
	mutex_unlock(&qp->lock);
}

/* Let our provider use a lost QP again.  Only one that sends datagrams goes on as it was. */
int mthca_qp_resume_user(struct mthca_qp *qp, bool failed, const char *verb)
{
	struct ib_qp *ibqp = &qp->ibqp;
	int err;

	err = mthca_qp_check_parts(ibqp->send_cq, ibqp->recv_cq, ibqp->srq, verb) ?:
	      mthca_groups_resume_member(ibqp);
	if (err)
		return err;

	mutex_lock(&qp->lock);
	break_lost(qp, failed);
	if (goes_to_next_card(qp))
		err = replay_transitions(qp);
	if (err) {
		mthca_qp_command(qp, NULL, 0, qp->state, IB_QPS_RESET);
		WRITE_ONCE(qp->life, qp->owners_life);
	} else {
		WRITE_ONCE(qp->owners_life, mthca_dev_cmdq(mthca_qp_dev(qp))->life);
	}
	mutex_unlock(&qp->lock);
	return err;
}
