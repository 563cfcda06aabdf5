// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The sends that need more than a header and a gather list, and those that are refused. */

#include "ah.h"
#include "qp.h"
#include "verbs/memory/fast_reg.h"

#define VERB "post_send"

/* Keep the request in @slot, and all later ones, from the card until the SYNC_TPT @ticket. */
static void impose_embargo(struct mthca_qp *qp, struct mthca_slot *slot, u32 ticket)
{
	struct mthca_wq *sq = &qp->sq;

	mthca_barriers_add(&sq->embargoes, sq->head + 1, ticket);
	sq->detour |= MTHCA_DETOUR_WAITING;
	slot->size |= MTHCA_WQE_NEW_DOORBELL;
	if (!mthca_qp_dev(qp)->limits.memfree)
		sq->last = &sq->nowhere;
}

/*
 * Have the request in @slot, and all later ones, wait for a SYNC_TPT.  That can be put off
 * if only their completions wait, the request asks for none, and the CQ is of the kind that
 * is never armed.  SRP's are like that.
 */
static void await_sync(struct mthca_qp *qp, struct mthca_slot *slot,
		       const struct mthca_key_wait *wait)
{
	struct mthca_sync *sync = &mthca_qp_dev(qp)->hca->sync;
	struct mthca_wq *sq = &qp->sq;
	bool urgent;

	if (!mthca_sync_pending(sync, wait->ticket) || READ_ONCE(sq->state) == MTHCA_WQ_DETACHED)
		return;

	urgent = wait->key_reused || mthca_wq_signalled(sq, slot) ||
		 qp->ibqp.send_cq->poll_ctx != IB_POLL_DIRECT;
	if (wait->key_reused)
		impose_embargo(qp, slot, wait->ticket);

	if (!mthca_barriers_cover(&sq->holds, wait->ticket)) {
		mthca_cq_hold_wq(mthca_cq_of(sq), sq, wait->ticket);
		mthca_sync_wait(sync, &qp->waiter, urgent);
	} else if (urgent) {
		mthca_sync_hurry(sync, wait->ticket);
	}
}

static int write_fast_reg(struct mthca_qp *qp, struct mthca_slot *slot,
			  const struct ib_send_wr *wr)
{
	struct mthca_dev *dev = mthca_qp_dev(qp);
	struct mthca_key_wait wait = { .ticket = READ_ONCE(dev->hca->sync.done) };
	bool registers = wr->opcode == IB_WR_REG_MR;
	struct mthca_wq *sq = &qp->sq;
	int err;

	if (!dev->hca->fast_reg || !mthca_is_connected(qp->rules.type))
		return mthca_refuse(dev->log, -EINVAL, VERB,
				    "opcode %u needs fast registration and a connected QP",
				    wr->opcode);

	/* The driver acts now, and cannot tell when unsignalled work has ended. */
	if (!registers && (wr->send_flags & IB_SEND_FENCE) && sq->head != READ_ONCE(sq->tail))
		return mthca_refuse(dev->log, -EOPNOTSUPP, VERB,
				    "LOCAL_INV cannot be fenced behind sends that have not completed");

	if (registers)
		err = mthca_post_reg_mr(&qp->ibqp, reg_wr(wr), sq->detour & MTHCA_DETOUR_STOPPED,
					&wait);
	else
		err = mthca_post_local_inv(&qp->ibqp, wr->ex.invalidate_rkey, &wait);
	if (err)
		return err;

	mthca_write_nop(slot, &qp->rules, wr, registers ? IB_WC_REG_MR : IB_WC_LOCAL_INV);
	await_sync(qp, slot, &wait);
	return 0;
}

/*
 * The driver completes an empty RDMA write by itself if the card would fail it, and
 * when the core drains a datagram QP with one.
 */
static bool needs_stand_in(struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	if (wr->opcode != IB_WR_RDMA_WRITE || wr->num_sge)
		return false;
	if (mthca_is_connected(qp->rules.type))
		return READ_ONCE(mthca_qp_dev(qp)->trial.empty_writes_fail);
	return qp->sq.detour & MTHCA_DETOUR_STOPPED;
}

static int write_for_card(struct mthca_qp *qp, struct mthca_slot *slot,
			  const struct ib_send_wr *wr, struct mthca_bad_send *bad)
{
	if (mthca_is_connected(qp->rules.type))
		return mthca_write_send(slot, &qp->rules, wr, NULL, bad);
	if (!ud_wr(wr)->ah)
		return mthca_bad_send(bad, "a datagram needs an address handle");
	if (qp->rules.type == IB_QPT_UD)
		return mthca_write_send(slot, &qp->rules, wr, &to_mthca_ah(ud_wr(wr)->ah)->av,
					bad);
	return mthca_write_raw_send(qp, slot, ud_wr(wr), bad);
}

/* Write any request to the next slot, @slot, or say why not. */
int mthca_write_any_send(struct mthca_qp *qp, struct mthca_slot *slot,
			 const struct ib_send_wr *wr)
{
	struct mthca_log *log = mthca_qp_dev(qp)->log;
	struct mthca_bad_send bad;

	lockdep_assert_held(&qp->sq.lock);

	if (mthca_wq_full(&qp->sq, qp->sq.head))
		return mthca_refuse_full(qp, VERB, "max_send_wr", qp->sq.shape.depth);
	if (wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
		return write_fast_reg(qp, slot, wr);

	if (needs_stand_in(qp, wr))
		mthca_write_nop(slot, &qp->rules, wr, IB_WC_RDMA_WRITE);
	else if (write_for_card(qp, slot, wr, &bad))
		return bad.problem ?
		       mthca_refuse(log, -EINVAL, VERB, "opcode %u: %s", wr->opcode, bad.problem) :
		       mthca_refuse_excess(log, VERB, &bad.excess);

	if (wr->opcode == IB_WR_SEND_WITH_INV)
		mthca_count(log, MTHCA_SEND_WITH_INV_AS_SEND);
	return 0;
}
