// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A CQ of our provider's across the card's reset.  A mem-free CQ is armed with the count of
 * the card's events, and the library cannot tell those from the driver's.  So it learns how
 * many there have been when the CQ is resumed, and from then on the driver raises none.
 */

#include "cq.h"

/* The status has changed.  A thread that sleeps on the CQ's channel must come and see. */
void mthca_cq_wake_if_stopped(struct mthca_cq *cq)
{
	if (!mthca_has_our_provider(cq->context))
		return;

	spin_lock_irq(&cq->lock);
	if (mthca_cq_is_lost(cq) || READ_ONCE(mthca_cq_dev(cq)->programs.evicted)) {
		atomic_inc(&cq->events);
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	}
	spin_unlock_irq(&cq->lock);
}

/* Give the card a lost CQ, whose @ring is empty.  The card checks its key. */
int mthca_cq_resume_user(struct mthca_cq *cq, const struct mthca_provider_ring *ring, u32 *events,
			 const char *verb)
{
	struct mthca_dev *dev = mthca_cq_dev(cq);
	int err;

	if (READ_ONCE(cq->failed))
		return mthca_refuse(dev->log, -EOVERFLOW, verb, "CQ %u failed before the reset",
				    cq->hook.cqn);
	if (!ring->cqe || ring->cqe > dev->limits.cqe || ring->cqe != mthca_cq_depth_for(ring->cqe))
		return mthca_refuse(dev->log, -EINVAL, verb, "no ring holds exactly %u CQEs",
				    ring->cqe);

	mutex_lock(&cq->resize_lock);
	WRITE_ONCE(cq->depth, ring->cqe);
	cq->ibcq.cqe = ring->cqe;
	mthca_cq_claim_ring(cq, ring->lkey);
	err = mthca_cq_give(cq);
	if (!err) {
		spin_lock_irq(&cq->lock);
		WRITE_ONCE(cq->life, mthca_dev_cmdq(dev)->life);
		*events = atomic_read(&cq->events);
		spin_unlock_irq(&cq->lock);
	}
	mutex_unlock(&cq->resize_lock);
	return err;
}
