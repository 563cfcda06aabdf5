// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completing requests when the card will not; flush.h has the states.  A queue
 * with such requests joins its CQ's flush list, and has its turn once the CQEs
 * that were there at that moment have been polled, so that it overtakes none.
 * Completions that have waited for a SYNC_TPT come out the same way.
 */

#include "cq.h"

/* How many CQEs pollers have taken.  A purge moves the rest up, so it does not count. */
static u32 taken(const struct mthca_cq *cq)
{
	return cq->earlier + cq->queue.head - cq->purged;
}

/* Raise the completion event, if it is awaited, in the card's stead. */
void mthca_cq_kick(struct mthca_cq *cq)
{
	lockdep_assert_held(&cq->lock);

	mthca_cq_update_attention(cq);
	/* Pairs with arming: it sees the attention, or this sees it armed. */
	smp_mb();
	/* Once its last queue has gone, the CQ's owner may be freeing what its handler uses. */
	if (!READ_ONCE(cq->armed) || !cq->attached_depth)
		return;

	/* Pairs with mthca_cq_deliver_kicks(). */
	smp_store_release(&cq->kicks, cq->kicks + 1);
	queue_work(mthca_cq_dev(cq)->hca->workqueue, &cq->kick);
}

static void change_wq(struct mthca_wq *wq, enum mthca_flush_event event)
{
	/* The turn that held completions were given is too early for a flush. */
	if (!mthca_driver_completes(wq->state))
		list_del_init(&wq->flush_link);
	mthca_wq_change(wq, event);
}

static void offer_flush(struct mthca_cq *cq, struct mthca_wq *wq)
{
	lockdep_assert_held(&cq->lock);

	if (cq->failed)
		change_wq(wq, MTHCA_ON_CQ_FAILURE);
	if (!mthca_wq_own(wq))
		return;

	if (list_empty(&wq->flush_link)) {
		wq->flush_after = taken(cq) + mthca_cq_queue_count(&cq->queue);
		list_add_tail(&wq->flush_link, &cq->flush_list);
	}
	mthca_cq_kick(cq);
}

/*
 * Note that the card will carry out no more of a kernel queue, whose successful
 * CQEs have all been written.  Context: any.
 */
void mthca_cq_change_wq(struct mthca_cq *cq, struct mthca_wq *wq, enum mthca_flush_event event)
{
	unsigned long wq_flags, flags;

	spin_lock_irqsave(&wq->lock, wq_flags);
	flags = mthca_cq_lock(cq);
	change_wq(wq, event);
	offer_flush(cq, wq);
	mthca_cq_unlock(cq, flags);
	spin_unlock_irqrestore(&wq->lock, wq_flags);
}

void mthca_cq_posted_to_stopped(struct mthca_cq *cq, struct mthca_wq *wq)
{
	unsigned long flags = mthca_cq_lock(cq);

	lockdep_assert_held(&wq->lock);

	offer_flush(cq, wq);
	mthca_cq_unlock(cq, flags);
}

/* See mthca_wq_hold(). */
void mthca_cq_hold_wq(struct mthca_cq *cq, struct mthca_wq *wq, u32 ticket)
{
	unsigned long flags = mthca_cq_lock(cq);

	lockdep_assert_held(&wq->lock);

	mthca_wq_hold(wq, ticket);
	mthca_cq_unlock(cq, flags);
}

/* The SYNC_TPT commands up to the ticket @done have finished. */
void mthca_cq_release_wq(struct mthca_cq *cq, struct mthca_wq *wq, u32 done)
{
	unsigned long flags = mthca_cq_lock(cq);

	lockdep_assert_held(&wq->lock);

	mthca_wq_release(wq, done);
	offer_flush(cq, wq);
	mthca_cq_unlock(cq, flags);
}

/* The card can report nothing more here.  False if that was known. */
bool mthca_cq_mark_failed(struct mthca_cq *cq, bool overrun)
{
	unsigned long flags = mthca_cq_lock(cq);
	struct mthca_wq *wq = NULL;
	bool news = !cq->failed;

	if (news)
		cq->overran = overrun;
	cq->failed = true;
	if (news && !mthca_cq_is_user(cq))
		while ((wq = mthca_cq_next_wq(cq, wq)))
			offer_flush(cq, wq);
	mthca_cq_unlock(cq, flags);
	return news;
}

/*
 * Returns whether @wc was filled.  A lost datagram must not look flushed: the CM would take
 * that for a request that it has cancelled itself, and its users would wait for ever.
 */
static bool take_flush(struct mthca_wq *wq, struct mthca_slot *slot, struct ib_wc *wc)
{
	bool lost = wq->state == MTHCA_WQ_LOSING;

	mthca_wq_change(wq, MTHCA_ON_FIRST_FLUSH);
	mthca_wq_describe(wq, slot, lost ? IB_WC_SUCCESS : IB_WC_WR_FLUSH_ERR, wc);
	return !lost || mthca_wq_signalled(wq, slot);
}

/* Complete the requests of a queue whose turn it is, from @wc up to @end. */
struct ib_wc *mthca_cq_complete_wq(struct mthca_cq *cq, struct mthca_wq *wq, struct ib_wc *wc,
				   struct ib_wc *end)
{
	struct mthca_slot *slot;

	lockdep_assert_held(&cq->lock);

	while ((slot = mthca_wq_own(wq))) {
		if (wc == end)
			return wc;

		if (wq->held)
			mthca_wq_take_held(wq, slot, wc++);
		else
			wc += take_flush(wq, slot, wc);
		mthca_wq_retire(wq, slot);
	}
	list_del_init(&wq->flush_link);
	return wc;
}

/* Fill from @wc up to @end with what must come before the next CQE. */
struct ib_wc *mthca_cq_take_own(struct mthca_cq *cq, struct ib_wc *wc, struct ib_wc *end)
{
	struct mthca_cq_saved *saved = &cq->saved;

	lockdep_assert_held(&cq->lock);

	while (wc < end && mthca_cq_saved_seek(saved))
		*wc++ = saved->wcs[saved->first++];

	while (wc < end && !list_empty(&cq->flush_list)) {
		struct mthca_wq *wq = list_first_entry(&cq->flush_list, struct mthca_wq,
						       flush_link);

		if ((s32)(taken(cq) - wq->flush_after) < 0 && mthca_cq_queue_peek(&cq->queue))
			break;
		wc = mthca_cq_complete_wq(cq, wq, wc, end);
	}
	return wc;
}
