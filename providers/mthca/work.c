// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a QP's two queues have in common. */

#include "qp.h"

/* The quick way serves a queue that the card is working on. */
void mthca_work_unlock(struct mthca_work *work)
{
	bool plain = work->open && READ_ONCE(work->wq.state) == MTHCA_WQ_WORKING;

	mthca_unlock(&work->lock, plain ? READ_ONCE(work->qp->member.term) : 0);
}

/* Follow @event, from any thread.  The card has written the queue's last successful CQE. */
void mthca_work_change(struct mthca_work *work, enum mthca_flush_event event)
{
	mthca_lock(&work->lock);
	mthca_lock(&work->cq->lock);
	mthca_wq_change(&work->wq, event);
	mthca_cq_offer_flush(work->cq, work);
	mthca_cq_unlock(work->cq);
	mthca_work_unlock(work);
}

/* These two come before and after a post by the slow way. */
int mthca_work_check_open(struct mthca_work *work)
{
	if (work->open || READ_ONCE(work->qp->failed))
		return 0;
	return mthca_refuse(mthca_qp_context(work->qp), EINVAL, "QP %u must first be in %s",
			    work->qp_num, work->wq.is_send ? "RTS" : "INIT");
}

void mthca_work_posted_slowly(struct mthca_work *work)
{
	if (!mthca_driver_completes(READ_ONCE(work->wq.state)))
		return;

	mthca_lock(&work->cq->lock);
	mthca_cq_offer_flush(work->cq, work);
	mthca_cq_unlock(work->cq);
}

int mthca_work_refuse_full(struct mthca_work *work)
{
	struct mthca_context *context = mthca_qp_context(work->qp);

	if (work->srq)
		return mthca_refuse(context, EINVAL, "QP %u takes its receives from an SRQ",
				    work->qp_num);
	return mthca_refuse(context, ENOMEM, "QP %u is full, with %s %u", work->qp_num,
			    work->wq.is_send ? "max_send_wr" : "max_recv_wr", work->wq.shape.depth);
}
