// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP across the card's reset.  A connection breaks, and the provider flushes it.  A datagram
 * QP loses its sends as a pulled cable would, and keeps its receives for the next card.
 */

#include "qp.h"

static struct mthca_qp *qp_of(struct mthca_member *member)
{
	return container_of(member, struct mthca_qp, member);
}

static bool has_card(const struct mthca_qp *qp, u32 term)
{
	return qp->sq.cq->member.term == term && qp->rq.cq->member.term == term &&
	       (!qp->rq.srq || qp->rq.srq->member.term == term);
}

/* The CQs have been stopped.  A QP in RESET has nothing to lose. */
void mthca_qp_stop(struct mthca_member *member)
{
	struct mthca_qp *qp = qp_of(member);
	bool breaks;

	WRITE_ONCE(member->term, 0);
	if (qp->state == IBV_QPS_RESET)
		return;

	breaks = qp->verbs.qp.qp_type != IBV_QPT_UD || READ_ONCE(qp->failed) ||
		 mthca_qp_context(qp)->closed;
	if (breaks) {
		WRITE_ONCE(qp->failed, true);
		qp->state = IBV_QPS_ERR;
	}
	mthca_work_change(&qp->sq, breaks ? MTHCA_ON_TAKE_OVER : MTHCA_ON_LOSE);
	mthca_work_change(&qp->rq, breaks ? MTHCA_ON_TAKE_OVER : MTHCA_ON_KEEP);
}

static void resume_receives(struct mthca_qp *qp)
{
	struct mthca_work *rq = &qp->rq;

	mthca_lock(&rq->lock);
	if (rq->wq.state == MTHCA_WQ_KEEPING) {
		mthca_lock(&rq->cq->lock);
		mthca_wq_restart(&rq->wq);
		mthca_wq_change(&rq->wq, MTHCA_ON_RETURN);
		mthca_cq_unlock(rq->cq);
		mthca_qp_announce_receives(qp);
	}
	mthca_work_unlock(rq);
}

/* The CQs have saved their CQEs, among which one may have shown that the QP had failed. */
int mthca_qp_resume(struct mthca_member *member, u32 term)
{
	DECLARE_COMMAND_BUFFER(command, UVERBS_OBJECT_QP, MTHCA_METHOD_RESUME_QP, 2);
	struct mthca_qp *qp = qp_of(member);
	struct mthca_context *context = mthca_qp_context(qp);
	int err;

	mthca_qp_stop(member);
	if (!has_card(qp, term))
		return 0;

	if (context->limits.memfree) {
		mthca_record_wqes(qp->sq.wq.record, 0);
		mthca_record_wqes(qp->rq.wq.record, 0);
	}
	fill_attr_in_obj(command, MTHCA_ATTR_HANDLE, qp->verbs.qp.handle);
	fill_attr_in_uint32(command, MTHCA_ATTR_FAILED, qp->state == IBV_QPS_ERR);
	err = mthca_command(context, mthca_call(context, command), "resume a QP");
	if (err)
		return err;

	store_release(&member->term, term);
	resume_receives(qp);
	return 0;
}

/*
 * Put a datagram QP's send queue back to work, if it has a card again.  That rewinds the ring,
 * in which a session may be writing, so it is left to the next poster.  The queue is locked.
 */
void mthca_qp_resume_sends(struct mthca_qp *qp)
{
	struct mthca_work *sq = &qp->sq;

	if (READ_ONCE(sq->wq.state) != MTHCA_WQ_LOSING || !load_acquire(&qp->member.term))
		return;

	mthca_lock(&sq->cq->lock);
	if (!mthca_cq_save_lost(sq->cq, sq)) {
		mthca_wq_rewind(&sq->wq);
		mthca_wq_change(&sq->wq, MTHCA_ON_RETURN);
	}
	mthca_cq_unlock(sq->cq);
}
