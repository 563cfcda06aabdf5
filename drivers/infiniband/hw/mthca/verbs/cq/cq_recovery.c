// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A kernel CQ across the card's reset.  A new card starts every ring at its
 * first slot, so the old card's CQEs are first turned into work completions and
 * saved.  After that nothing names a slot, and the work queues can start afresh
 * too.  All of this runs with the gate shut, but consumers go on polling.
 */

#include "cq.h"

/* Most of the slots that a mend looks at are empty. */
#define MEND_STEP (4 * MTHCA_CQ_STEP)

/* The card has died, perhaps with a CQE left unwritten, or an event still to raise. */
void mthca_cq_abandon(struct mthca_cq *cq)
{
	unsigned long flags = mthca_cq_lock(cq);
	struct mthca_cq_mend mend;

	mthca_assert_shut(mthca_cq_dev(cq));

	mthca_cq_queue_begin_mend(&cq->queue, &mend);
	while (mthca_cq_queue_mend(&cq->queue, &mend, MEND_STEP)) {
		mthca_cq_unlock(cq, flags);
		cond_resched();
		flags = mthca_cq_lock(cq);
	}
	if (mthca_cq_queue_peek(&cq->queue))
		mthca_cq_kick(cq);
	mthca_cq_unlock(cq, flags);

	if (mend.lost)
		mthca_complain(mthca_cq_dev(cq)->log, "CQ %u: the card has left out %u of its CQEs",
			       cq->hook.cqn, mend.lost);
}

/* Make room to save @more completions. */
static int reserve_saved(struct mthca_cq *cq, u32 more)
{
	struct mthca_cq_saved *saved = &cq->saved;
	unsigned long flags;
	struct ib_wc *wcs;
	u32 first, size;

	if (more <= saved->size - saved->end)
		return 0;

	/* Pollers only move the first one up, so the copy needs no lock. */
	first = READ_ONCE(saved->first);
	size = saved->end - first + more;
	wcs = kvmalloc_array(size, sizeof(*wcs), GFP_KERNEL);
	if (!wcs)
		return -ENOMEM;
	if (saved->wcs)
		memcpy(wcs, saved->wcs + first, (saved->end - first) * sizeof(*wcs));

	flags = mthca_cq_lock(cq);
	swap(saved->wcs, wcs);
	saved->first -= first;
	saved->end -= first;
	saved->size = size;
	mthca_cq_unlock(cq, flags);
	kvfree(wcs);
	return 0;
}

static int save_cqes(struct mthca_cq *cq)
{
	struct mthca_cq_saved *saved = &cq->saved;
	u32 left;
	int err = 0;

	/* One error CQE can stand for many completions, so the room may not last. */
	while (!err) {
		unsigned long flags = mthca_cq_lock(cq);
		struct mthca_cqe *cqe;
		unsigned int i;

		for (i = 0; i < MTHCA_CQ_STEP && saved->end < saved->size &&
		     (cqe = mthca_cq_queue_peek(&cq->queue)); i++)
			saved->end += mthca_cq_take_cqe(cq, cqe, &saved->wcs[saved->end]);
		/* Only the next CQE says whether there is more; a count can overshoot. */
		left = mthca_cq_queue_peek(&cq->queue) ? mthca_cq_queue_count(&cq->queue) : 0;
		mthca_cq_queue_seek(&cq->queue);
		mthca_cq_unlock(cq, flags);
		if (!left)
			break;

		if (saved->end == saved->size)
			err = reserve_saved(cq, max(left, saved->end));
		cond_resched();
	}
	return err;
}

/* The most that mthca_cq_resume_wq() can have to save. */
static u32 lost_sends(struct mthca_cq *cq)
{
	struct mthca_wq *wq = NULL;
	u32 count = 0;

	while ((wq = mthca_cq_next_wq(cq, wq)))
		if (READ_ONCE(wq->state) == MTHCA_WQ_LOSING)
			count += wq->shape.depth;
	return count;
}

/* Bring the one empty ring back to how it was created. */
static void rewind_ring(struct mthca_cq *cq)
{
	struct mthca_cq_queue *queue = &cq->queue;
	unsigned long flags;

	mthca_queue_mem_empty(mthca_cq_ring_mem(queue->ring));

	flags = mthca_cq_lock(cq);
	cq->earlier += queue->head;
	mthca_cq_queue_init(queue, queue->ring, queue->memfree);
	cq->reported = 0;
	cq->failed = false;
	if (queue->memfree) {
		cq->consumer_record.record->counter = 0;
		cq->arm_record.record->counter = 0;
		cq->arm_record.record->identity &=
			~cpu_to_be32(MTHCA_RECORD_ARM_SEQUENCE | MTHCA_RECORD_ARM_COMMAND);
	}
	mthca_cq_unlock(cq, flags);
}

int mthca_cq_hand_over(struct mthca_cq *cq)
{
	struct mthca_regions *regions = &mthca_cq_dev(cq)->hca->regions;
	int err;

	mthca_assert_shut(mthca_cq_dev(cq));

	err = save_cqes(cq) ?: reserve_saved(cq, lost_sends(cq));
	if (err)
		return err;

	mthca_cq_retire_rings(cq);
	rewind_ring(cq);
	return mthca_queue_mem_resume(regions, mthca_cq_ring_mem(cq->queue.ring)) ?:
	       mthca_cq_give(cq);
}

/* The card has the CQ. */
void mthca_cq_resume(struct mthca_cq *cq)
{
	/* This brings its attention up to date. */
	mthca_cq_unlock(cq, mthca_cq_lock(cq));
	mthca_cq_arm_again(cq);
}

/* Put a queue that has waited for the card back to work. */
void mthca_cq_resume_wq(struct mthca_cq *cq, struct mthca_wq *wq)
{
	struct mthca_cq_saved *saved = &cq->saved;
	unsigned long flags = mthca_cq_lock(cq);

	lockdep_assert_held(&wq->lock);

	if (wq->state == MTHCA_WQ_LOSING) {
		saved->end = mthca_cq_complete_wq(cq, wq, saved->wcs + saved->end,
						  saved->wcs + saved->size) - saved->wcs;
		mthca_wq_rewind(wq);
	} else if (!wq->is_send) {
		mthca_wq_restart(wq);
	}
	mthca_wq_change(wq, MTHCA_ON_RETURN);
	mthca_cq_unlock(cq, flags);
}
