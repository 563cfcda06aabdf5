// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The work queues that complete to a CQ: finding them, purging their CQEs, and
 * flushing their requests when the card will not.
 */

#include "cq.h"

/* Stands for none in cq->recent[].  It has no slots, and no QP has its number. */
static struct mthca_wq no_wq = { .qpn = cpu_to_be32(U32_MAX) };

void mthca_cq_init_wqs(struct mthca_cq *cq)
{
	cq->recent[false] = &no_wq;
	cq->recent[true] = &no_wq;
	INIT_LIST_HEAD(&cq->flush_list);
	INIT_LIST_HEAD(&cq->srq_users);
}

static bool sorts_before(struct rb_node *a, const struct rb_node *b)
{
	return mthca_wq_of(a)->key < mthca_wq_of(b)->key;
}

static bool shares_srq(struct mthca_cq *cq, const struct mthca_wq *wq, struct list_head *other)
{
	return other != &cq->srq_users &&
	       list_entry(other, struct mthca_wq, srq_link)->srq == wq->srq;
}

/* The CQEs that @wq adds to the most there can be.  An SRQ counts once. */
static u32 contribution(struct mthca_cq *cq, const struct mthca_wq *wq)
{
	if (!wq->srq)
		return wq->shape.depth;
	if (shares_srq(cq, wq, wq->srq_link.prev) || shares_srq(cq, wq, wq->srq_link.next))
		return 0;
	return wq->srq->shape.depth - 1;
}

void mthca_cq_attach(struct mthca_cq *cq, struct mthca_wq *wq)
{
	unsigned long flags = mthca_cq_lock(cq);
	struct list_head *place;

	if (wq->srq) {
		list_for_each(place, &cq->srq_users)
			if (shares_srq(cq, wq, place))
				break;
		list_add_tail(&wq->srq_link, place);
	}
	cq->attached_depth += contribution(cq, wq);
	rb_add(&wq->node, &cq->wqs, sorts_before);
	mthca_cq_unlock(cq, flags);
}

static bool drop_cqe(const struct mthca_cqe *cqe, void *data)
{
	struct mthca_wq *wq = data;
	struct mthca_cq *cq = to_mthca_cq(wq->qp->recv_cq);
	u64 wr_id;

	if (cqe->qpn != wq->qpn || mthca_cqe_of_send(cqe) != wq->is_send)
		return false;

	if (wq->srq)
		mthca_srq_queue_complete(wq->srq, mthca_cqe_address(cq, wq, cqe), &wr_id);
	return true;
}

/* Forget all that @wq, which the card has let go of, has still to deliver. */
static void purge(struct mthca_cq *cq, struct mthca_wq *wq)
{
	list_del_init(&wq->flush_link);
	wq->flush = MTHCA_FLUSH_NO;
	if (mthca_cq_is_user(cq))
		return;

	mthca_cq_queue_purge(&cq->queue, drop_cqe, wq);
	mthca_cq_report(cq, cq->queue.memfree);
}

void mthca_cq_detach(struct mthca_cq *cq, struct mthca_wq *wq)
{
	unsigned long flags = mthca_cq_lock(cq);

	purge(cq, wq);
	cq->attached_depth -= contribution(cq, wq);
	list_del(&wq->srq_link);
	rb_erase(&wq->node, &cq->wqs);
	cq->recent[wq->is_send] = &no_wq;
	mthca_cq_unlock(cq, flags);
}

/* Return a kernel queue to its first state. */
void mthca_cq_reset_wq(struct mthca_cq *cq, struct mthca_wq *wq)
{
	unsigned long flags;

	spin_lock_irq(&wq->lock);
	flags = mthca_cq_lock(cq);
	purge(cq, wq);
	mthca_wq_rewind(wq);
	mthca_cq_unlock(cq, flags);
	spin_unlock_irq(&wq->lock);
}

/* Raise the completion event, if it is awaited, in the card's stead. */
void mthca_cq_kick(struct mthca_cq *cq)
{
	lockdep_assert_held(&cq->lock);

	mthca_cq_update_attention(cq);
	/* Pairs with arming: it sees the attention, or this sees it armed. */
	smp_mb();
	if (READ_ONCE(cq->armed) && !cq->silenced)
		queue_work(mthca_cq_dev(cq)->hca->workqueue, &cq->kick);
}

static void offer_flush(struct mthca_cq *cq, struct mthca_wq *wq)
{
	if (cq->failed && wq->flush == MTHCA_FLUSH_IF_NEEDED)
		WRITE_ONCE(wq->flush, MTHCA_FLUSH_ALLOWED);
	if (wq->flush < MTHCA_FLUSH_ALLOWED || !mthca_wq_oldest(wq))
		return;

	if (list_empty(&wq->flush_link))
		list_add_tail(&wq->flush_link, &cq->flush_list);
	mthca_cq_kick(cq);
}

/**
 * mthca_cq_stop_wq() - note that the card will carry out no more of a queue
 * @cq: the queue's CQ
 * @wq: a kernel queue whose successful CQEs have all been written
 * @take_over: do not count on the card to flush it
 *
 * Context: any.
 */
void mthca_cq_stop_wq(struct mthca_cq *cq, struct mthca_wq *wq, bool take_over)
{
	enum mthca_flush flush = take_over ? MTHCA_FLUSH_ALLOWED : MTHCA_FLUSH_IF_NEEDED;
	unsigned long wq_flags, flags;

	spin_lock_irqsave(&wq->lock, wq_flags);
	flags = mthca_cq_lock(cq);
	mthca_wq_mark_for_flush(wq);
	WRITE_ONCE(wq->flush, max(wq->flush, flush));
	offer_flush(cq, wq);
	mthca_cq_unlock(cq, flags);
	spin_unlock_irqrestore(&wq->lock, wq_flags);
}

/*
 * SRP polls its send CQ only when it needs room.  Once the card is dead, it may
 * reclaim its buffers and free its commands before it looks there again.
 */
static bool polled_late(const struct mthca_cq *cq, const struct mthca_wq *wq)
{
	return wq->is_send && cq->ibcq.poll_ctx == IB_POLL_DIRECT;
}

/* The card is dead, and all of @wq is the driver's to flush.  Context: any. */
void mthca_cq_abandon_wq(struct mthca_cq *cq, struct mthca_wq *wq)
{
	/* Reported as a success, a send would free its buffer a second time. */
	if (polled_late(cq, wq)) {
		unsigned long flags = mthca_cq_lock(cq);

		purge(cq, wq);
		mthca_cq_unlock(cq, flags);
	}
	mthca_cq_stop_wq(cq, wq, true);
}

void mthca_cq_posted_to_stopped(struct mthca_cq *cq, struct mthca_wq *wq)
{
	unsigned long flags = mthca_cq_lock(cq);

	offer_flush(cq, wq);
	mthca_cq_unlock(cq, flags);
}

/*
 * The card can report nothing more here.  A queue that still runs is left
 * alone until it is stopped, since the card may yet use its buffers.
 */
void mthca_cq_mark_failed(struct mthca_cq *cq)
{
	unsigned long flags = mthca_cq_lock(cq);
	struct rb_node *node;

	cq->failed = true;
	for (node = rb_first(&cq->wqs); node; node = rb_next(node))
		offer_flush(cq, mthca_wq_of(node));
	mthca_cq_unlock(cq, flags);
}

/* It took effect when it was posted, and nobody asked to hear of it. */
static bool is_silent_fast_reg(const struct mthca_wq *wq, const struct mthca_slot *slot)
{
	return (slot->completion == IB_WC_REG_MR || slot->completion == IB_WC_LOCAL_INV) &&
	       !wq->signal_all && !(slot->wqe->flags & cpu_to_be32(MTHCA_WQE_SIGNAL));
}

/* Complete requests as flushed, from @wc up to @end.  The CQ is locked and empty. */
struct ib_wc *mthca_cq_flush(struct mthca_cq *cq, struct ib_wc *wc, struct ib_wc *end)
{
	struct mthca_wq *wq, *next;
	struct mthca_slot *slot;

	list_for_each_entry_safe(wq, next, &cq->flush_list, flush_link) {
		while ((slot = mthca_wq_oldest(wq))) {
			if (wc == end)
				return wc;

			WRITE_ONCE(wq->flush, MTHCA_FLUSH_BEGUN);
			if (polled_late(cq, wq) && is_silent_fast_reg(wq, slot))
				mthca_wq_retire(wq, slot);
			else
				mthca_wq_fail(wq, slot, IB_WC_WR_FLUSH_ERR, wc++);
		}
		list_del_init(&wq->flush_link);
	}
	return wc;
}
