// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The work queues that complete to a CQ: finding them, and purging their CQEs. */

#include "cq.h"

/* Stands for none in cq->recent[].  It has no slots, and no QP has its number. */
static struct mthca_wq no_wq = { .qpn = cpu_to_be32(U32_MAX) };

void mthca_cq_init_wqs(struct mthca_cq *cq)
{
	cq->recent[false] = &no_wq;
	cq->recent[true] = &no_wq;
	INIT_LIST_HEAD(&cq->flush_list);
	INIT_LIST_HEAD(&cq->srq_users);
	mutex_init(&cq->purge_lock);
}

/* The attached queue after @wq, in no useful order; the first if @wq is NULL. */
struct mthca_wq *mthca_cq_next_wq(struct mthca_cq *cq, struct mthca_wq *wq)
{
	struct rb_root *tree = wq ? mthca_cq_tree(cq, wq->qpn) + 1 : cq->wqs;
	struct rb_node *node = wq ? rb_next(&wq->node) : NULL;

	while (!node && tree < cq->wqs + MTHCA_CQ_TREES)
		node = rb_first(tree++);
	return node ? mthca_wq_of(node) : NULL;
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
	lockdep_assert_held(&cq->lock);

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

	mthca_assert_inside(mthca_cq_dev(cq));

	if (wq->srq) {
		list_for_each(place, &cq->srq_users)
			if (shares_srq(cq, wq, place))
				break;
		list_add_tail(&wq->srq_link, place);
	}
	cq->attached_depth += contribution(cq, wq);
	rb_add(&wq->node, mthca_cq_tree(cq, wq->qpn), sorts_before);
	mthca_cq_unlock(cq, flags);
}

struct wq_purge {
	struct mthca_cq_purge cqes;
	struct mthca_cq *cq;
	struct mthca_wq *wq;
};

static bool drop_cqe(struct mthca_cq_purge *cqes, const struct mthca_cqe *cqe)
{
	struct wq_purge *purge = container_of(cqes, struct wq_purge, cqes);
	struct mthca_wq *wq = purge->wq;
	u64 wr_id;

	if (cqe->qpn != wq->qpn || mthca_cqe_of_send(cqe) != wq->is_send)
		return false;

	if (wq->srq)
		mthca_srq_queue_complete(wq->srq, mthca_cqe_address(purge->cq, wq, cqe), &wr_id);
	return true;
}

/* Each of these two goes on by a step, and returns false when it has ended. */
static bool purge_cqes(struct mthca_cq *cq, struct mthca_cq_purge *purge)
{
	u32 head = cq->queue.head;
	bool more;

	lockdep_assert_held(&cq->purge_lock);

	more = mthca_cq_queue_purge(&cq->queue, purge, MTHCA_CQ_STEP);
	cq->purged += cq->queue.head - head;
	mthca_cq_report(cq, cq->queue.memfree);
	return more;
}

static bool purge_saved(struct mthca_cq_saved *saved, const struct ib_qp *qp)
{
	unsigned int i;

	for (i = 0; i < MTHCA_CQ_STEP && saved->first < saved->gap; i++)
		if (saved->wcs[--saved->gap].qp != qp)
			saved->wcs[--saved->gap_end] = saved->wcs[saved->gap];
	mthca_cq_saved_seek(saved);
	return saved->first < saved->gap;
}

static void purge_completions(struct mthca_cq *cq, struct mthca_wq *wq)
{
	struct wq_purge purge = { .cqes.drop = drop_cqe, .cq = cq, .wq = wq };
	unsigned long flags;

	mutex_lock(&cq->purge_lock);
	flags = mthca_cq_lock(cq);
	mthca_cq_queue_begin_purge(&cq->queue, &purge.cqes);
	cq->saved.gap = cq->saved.end;
	cq->saved.gap_end = cq->saved.end;

	/* The newest go first, so a poller gets the oldest with none missing between. */
	while (purge_cqes(cq, &purge.cqes) || purge_saved(&cq->saved, wq->qp)) {
		mthca_cq_unlock(cq, flags);
		cond_resched();
		flags = mthca_cq_lock(cq);
	}
	mthca_cq_unlock(cq, flags);
	mutex_unlock(&cq->purge_lock);
}

/*
 * Forget all that @wq, which the card has let go of, has still to deliver.  What is
 * posted to it from here on goes nowhere.
 */
static void stop_and_purge(struct mthca_cq *cq, struct mthca_wq *wq)
{
	unsigned long flags;
	bool queued;

	if (!mthca_cq_is_user(cq))
		mthca_assert_inside(mthca_cq_dev(cq));

	spin_lock_irq(&wq->lock);
	flags = mthca_cq_lock(cq);
	mthca_wq_change(wq, MTHCA_ON_DETACH);
	list_del_init(&wq->flush_link);
	queued = !mthca_cq_is_user(cq) &&
		 (mthca_cq_queue_peek(&cq->queue) || mthca_cq_has_own(cq));
	cq->queue.purged_to = cq->queue.head;
	mthca_cq_unlock(cq, flags);
	spin_unlock_irq(&wq->lock);

	if (queued)
		purge_completions(cq, wq);
}

void mthca_cq_detach(struct mthca_cq *cq, struct mthca_wq *wq)
{
	unsigned long flags;

	stop_and_purge(cq, wq);

	flags = mthca_cq_lock(cq);
	cq->attached_depth -= contribution(cq, wq);
	list_del(&wq->srq_link);
	rb_erase(&wq->node, mthca_cq_tree(cq, wq->qpn));
	cq->recent[wq->is_send] = &no_wq;
	mthca_cq_unlock(cq, flags);

	mthca_cq_deliver_kicks(cq);
}

/* Empty a kernel queue.  @then follows at once, so that no post comes between. */
void mthca_cq_reset_wq(struct mthca_cq *cq, struct mthca_wq *wq, enum mthca_flush_event then)
{
	unsigned long flags;

	stop_and_purge(cq, wq);

	spin_lock_irq(&wq->lock);
	flags = mthca_cq_lock(cq);
	mthca_wq_rewind(wq);
	mthca_wq_change(wq, MTHCA_ON_RESET);
	mthca_wq_change(wq, then);
	mthca_cq_unlock(cq, flags);
	spin_unlock_irq(&wq->lock);

	/* As with the card's events, a late one would use up the CQ's next arming. */
	mthca_cq_deliver_kicks(cq);
}
