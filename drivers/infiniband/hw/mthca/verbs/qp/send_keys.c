// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * REG_MR and LOCAL_INV in a send queue.  The driver carries them out as they are posted,
 * and what follows them waits for a SYNC_TPT as far as it must.
 */

#include "qp.h"
#include "verbs/memory/fast_reg.h"

#define VERB "post_send"

/* Keep the next request, and all later ones, from the card until the SYNC_TPT @ticket. */
static void impose_embargo(struct mthca_qp *qp, u32 ticket)
{
	struct mthca_wq *sq = &qp->sq;

	mthca_barriers_add(&sq->embargoes, sq->head + 1, ticket);
	sq->detour |= MTHCA_DETOUR_WAITING;
	if (!mthca_qp_dev(qp)->limits.memfree)
		sq->last = &sq->nowhere;
}

static void await_sync(struct mthca_qp *qp, const struct mthca_key_wait *wait, bool urgent)
{
	struct mthca_sync *sync = &mthca_qp_dev(qp)->hca->sync;
	struct mthca_wq *sq = &qp->sq;

	if (!mthca_sync_pending(sync, wait->ticket) || READ_ONCE(sq->state) == MTHCA_WQ_DETACHED)
		return;

	if (unlikely(wait->key_reused)) {
		impose_embargo(qp, wait->ticket);
		urgent = true;
	}

	if (!mthca_barriers_cover(&sq->holds, wait->ticket)) {
		mthca_cq_hold_wq(mthca_cq_of(sq), sq, wait->ticket);
		mthca_sync_wait(sync, &qp->waiter, urgent);
	} else if (urgent) {
		mthca_sync_hurry(sync, wait->ticket);
	}
}

/*
 * Nobody hears of an unsignalled request on a CQ that is polled directly, as SRP's is.  Such
 * a CQ is never armed, so no sleeper waits for the SYNC_TPT.  Even a flush must not be
 * reported: SRP looks so late that it may have freed the command which that would name.
 */
static bool goes_unheard(const struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	return qp->ibqp.send_cq->poll_ctx == IB_POLL_DIRECT && !qp->sq.signal_all &&
	       !(wr->send_flags & IB_SEND_SIGNALED);
}

/**
 * mthca_post_key_change() - carry out a REG_MR or a LOCAL_INV
 * @qp: whose send queue is locked, and has room
 * @slot: the next, which gets a NOP that completes in the request's place
 * @wr: the request
 *
 * Return: 0, a negative errno, or %MTHCA_NO_WQE if no NOP is needed.
 */
int mthca_post_key_change(struct mthca_qp *qp, struct mthca_slot *slot,
			  const struct ib_send_wr *wr)
{
	struct mthca_dev *dev = mthca_qp_dev(qp);
	bool registers = wr->opcode == IB_WR_REG_MR;
	bool unheard = goes_unheard(qp, wr);
	struct mthca_wq *sq = &qp->sq;
	struct mthca_key_wait wait;
	int err;

	lockdep_assert_held(&sq->lock);

	if (!dev->hca->fast_reg || !mthca_is_connected(qp->rules.type))
		return mthca_refuse(dev->log, -EINVAL, VERB,
				    "opcode %u needs fast registration and a connected QP",
				    wr->opcode);

	/* The driver acts now, and cannot tell when unsignalled work has ended. */
	if (!registers && (wr->send_flags & IB_SEND_FENCE) && sq->head != READ_ONCE(sq->tail))
		return mthca_refuse(dev->log, -EOPNOTSUPP, VERB,
				    "LOCAL_INV cannot be fenced behind sends that have not completed");

	wait = (struct mthca_key_wait){ .ticket = READ_ONCE(dev->hca->sync.done) };
	if (registers)
		err = mthca_post_reg_mr(&qp->ibqp, reg_wr(wr), sq->detour & MTHCA_DETOUR_STOPPED,
					&wait);
	else
		err = mthca_post_local_inv(&qp->ibqp, wr->ex.invalidate_rkey, &wait);
	if (err)
		return err;

	await_sync(qp, &wait, !unheard);
	if (unheard)
		return MTHCA_NO_WQE;

	mthca_write_nop(slot, &qp->rules, wr, registers ? IB_WC_REG_MR : IB_WC_LOCAL_INV);
	return 0;
}
