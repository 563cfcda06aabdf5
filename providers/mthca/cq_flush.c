// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The completions that are in no ring.  Those that were saved from one come first.  A queue
 * whose requests the card will not complete has its turn when the CQEs that were there at that
 * moment have been polled; queue/flush.h has its states.
 */

#include "completion.h"
#include "qp.h"

/* How many CQEs pollers have taken.  A purge moves the rest up, so it does not count. */
static u32 taken(const struct mthca_cq *cq)
{
	return cq->queue.head - cq->skipped;
}

/* See to it that the provider completes what it has to of @work.  Both are locked. */
void mthca_cq_offer_flush(struct mthca_cq *cq, struct mthca_work *work)
{
	bool listed = work->flush_link.next != &work->flush_link;

	if (listed || !mthca_driver_completes(work->wq.state) || !mthca_wq_oldest(&work->wq))
		return;

	work->wq.flush_after = taken(cq) + mthca_cq_queue_count(&cq->queue);
	list_add_tail(&cq->flushing, &work->flush_link);
}

/* A lost datagram succeeds, as it would on a cable that leads nowhere. */
static struct ibv_wc *complete_requests(struct mthca_work *work, struct ibv_wc *wc,
					struct ibv_wc *end)
{
	struct mthca_wq *wq = &work->wq;
	struct mthca_slot *slot;

	while ((slot = mthca_wq_oldest(wq)) && wc < end) {
		mthca_wq_change(wq, MTHCA_ON_FIRST_FLUSH);
		if (wq->state != MTHCA_WQ_LOSING)
			*wc++ = mthca_outcome(work, slot, IBV_WC_WR_FLUSH_ERR);
		else if (mthca_wq_signalled(wq, slot))
			*wc++ = mthca_outcome(work, slot, IBV_WC_SUCCESS);
		mthca_wq_retire(wq, slot);
	}
	if (!slot)
		list_del_init(&work->flush_link);
	return wc;
}

/* Fill from @wc up to @end with what must come before the next CQE. */
struct ibv_wc *mthca_cq_take_own(struct mthca_cq *cq, struct ibv_wc *wc, struct ibv_wc *end)
{
	struct mthca_saved *saved = &cq->saved;
	struct mthca_work *work;

	while (wc < end && saved->first < saved->end)
		*wc++ = saved->wcs[saved->first++];

	while (wc < end && (work = list_top(&cq->flushing, struct mthca_work, flush_link)) &&
	       ((s32)(taken(cq) - work->wq.flush_after) >= 0 || !mthca_cq_peek(cq)))
		wc = complete_requests(work, wc, end);
	return wc;
}

static int reserve_saved(struct mthca_cq *cq, u32 more)
{
	struct mthca_saved *saved = &cq->saved;
	struct ibv_wc *wcs;
	u32 size;

	if (saved->first == saved->end) {
		saved->first = 0;
		saved->end = 0;
	}
	if (more <= saved->size - saved->end)
		return 0;

	size = saved->end + max(more, saved->end);
	wcs = reallocarray(saved->wcs, size, sizeof(*wcs));
	if (!wcs)
		return mthca_refuse(mthca_cq_context(cq), ENOMEM,
				    "CQ %u has no memory for %u completions", cq->cqn, size);
	saved->wcs = wcs;
	saved->size = size;
	return 0;
}

/* Turn the CQEs that are there now into work completions, so that the rings are empty. */
int mthca_cq_save(struct mthca_cq *cq)
{
	struct mthca_saved *saved = &cq->saved;
	struct mthca_qp *failures = NULL;
	struct mthca_cqe *cqe;
	u32 end, steps = 0;
	int err = 0;

	mthca_lock(&cq->lock);
	end = cq->queue.head + mthca_cq_queue_count(&cq->queue);
	while ((s32)(end - cq->queue.head) > 0 && (cqe = mthca_cq_peek(cq))) {
		err = reserve_saved(cq, 1);
		if (err)
			break;

		saved->end += mthca_cq_take_cqe(cq, cqe, &saved->wcs[saved->end], &failures);
		mthca_cq_report(cq);
		if (!(++steps % MTHCA_CQ_STEP))
			mthca_lock_yield(&cq->lock);
	}
	mthca_cq_unlock(cq);
	mthca_qp_settle_failures(failures);
	return err;
}

/* Likewise for the datagrams that a send queue has lost.  Both are locked. */
int mthca_cq_save_lost(struct mthca_cq *cq, struct mthca_work *work)
{
	struct mthca_saved *saved = &cq->saved;
	u32 count = work->wq.head - work->wq.tail;
	int err = reserve_saved(cq, count);

	if (err)
		return err;

	if (count)
		saved->end = complete_requests(work, saved->wcs + saved->end,
					       saved->wcs + saved->size) - saved->wcs;
	list_del_init(&work->flush_link);
	return 0;
}
