// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which depth a kernel CQ should have, by cq_autosize and min_cq_depth. */

#include "cq.h"

/* A CQ that could not grow is tried again after the first, and then ever more rarely. */
#define FIRST_REGROW_DELAY	(HZ / 4)
#define LAST_REGROW_DELAY	(4 * HZ)

static bool is_autosized(struct mthca_cq *cq)
{
	return !mthca_cq_is_user(cq) && mthca_cq_autosize_is_on(&mthca_cq_dev(cq)->hca->settings);
}

/* The entries that cq_autosize wants the CQ to have: 0 if that does not apply. */
u64 mthca_cq_demand(struct mthca_cq *cq)
{
	unsigned long flags;
	u64 demand;

	if (!is_autosized(cq))
		return 0;

	flags = mthca_cq_lock(cq);
	demand = cq->attached_depth;
	mthca_cq_unlock(cq, flags);
	return demand;
}

static void warn_if_cramped(struct mthca_cq *cq, u64 demand, int err)
{
	struct mthca_log *log = mthca_cq_dev(cq)->log;

	lockdep_assert_held(&cq->resize_lock);

	if (demand <= cq->depth || cq->cramped)
		return;

	if (err)
		cq->cramped = mthca_complain(log,
					     "CQ %u of %s may overrun: it cannot grow from %u to %llu entries: %pe",
					     cq->hook.cqn, cq->owner, cq->depth, demand,
					     ERR_PTR(err));
	else
		cq->cramped = mthca_complain(log,
					     "CQ %u of %s may overrun: its queues need %llu entries, and max_cqe is %u",
					     cq->hook.cqn, cq->owner, demand, cq->depth);
}

static void note_growth(struct mthca_cq *cq, int err)
{
	struct mthca_dev *dev = mthca_cq_dev(cq);
	bool before = cq->stunted;

	lockdep_assert_held(&cq->resize_lock);

	WRITE_ONCE(cq->stunted, err);
	if (!err || before)
		return;

	WRITE_ONCE(dev->regrow_delay, FIRST_REGROW_DELAY);
	mod_delayed_work(dev->hca->workqueue, &dev->regrow, FIRST_REGROW_DELAY);
}

/* Follow the attached queues, upwards only or downwards only.  Context: inside the gate. */
void mthca_cq_autosize(struct mthca_cq *cq, bool grow)
{
	struct mthca_dev *dev = mthca_cq_dev(cq);
	int err = 0;
	u64 demand;
	u32 depth;

	if (!is_autosized(cq))
		return;

	mutex_lock(&cq->resize_lock);
	demand = mthca_cq_demand(cq);
	depth = mthca_cq_autosize_depth(cq->depth, min_t(u64, demand, dev->limits.cqe),
					max(mthca_cq_promised(cq), cq->floor), dev->limits.cqe);
	if (grow ? depth > cq->depth : depth < cq->depth) {
		err = mthca_cq_resize_to(cq, depth, 0);
		if (!err)
			mthca_count(dev->log, MTHCA_CQ_AUTO_RESIZES);
	}
	if (grow) {
		warn_if_cramped(cq, demand, err);
		note_growth(cq, err);
	}
	mutex_unlock(&cq->resize_lock);
}

static int regrow_cq(void *object)
{
	struct mthca_cq *cq = object;

	if (!READ_ONCE(cq->stunted) || !is_autosized(cq))
		return 0;

	mthca_cq_autosize(cq, true);
	return READ_ONCE(cq->stunted) ? -EAGAIN : 0;
}

void mthca_regrow_cqs(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, regrow.work);
	unsigned long delay = min_t(unsigned long, 2 * READ_ONCE(dev->regrow_delay),
				    LAST_REGROW_DELAY);

	WRITE_ONCE(dev->regrow_delay, delay);
	if (mthca_visit(dev, &dev->cqs, regrow_cq))
		queue_delayed_work(dev->hca->workqueue, &dev->regrow, delay);
}

static int grow_to_fit(void *cq)
{
	mthca_cq_autosize(cq, true);
	return 0;
}

void mthca_set_cq_autosize(struct mthca_dev *dev, bool on)
{
	struct mthca_settings *settings = &dev->hca->settings;

	WRITE_ONCE(settings->cq_autosize, on);
	/* Pairs with mthca_cq_autosize_is_on(). */
	smp_store_release(&settings->has_cq_autosize, true);
	mthca_visit(dev, &dev->cqs, grow_to_fit);
}

/* Give a CQ the least depth that its floor, owner and queues allow.  Context: inside the gate. */
int mthca_cq_follow_floor(void *object)
{
	struct mthca_cq *cq = object;
	struct mthca_dev *dev = mthca_cq_dev(cq);
	u32 depth;
	int err;

	if (mthca_cq_is_user(cq))
		return 0;

	mutex_lock(&cq->resize_lock);
	cq->floor = mthca_cq_floor(dev);
	depth = mthca_cq_depth_for(clamp_t(u64, mthca_cq_demand(cq),
					   max(mthca_cq_promised(cq), cq->floor), dev->limits.cqe));
	err = depth == cq->depth ? 0 : mthca_cq_resize_to(cq, depth, 0);
	if (err) {
		mthca_count(dev->log, MTHCA_CQ_RESIZES_REFUSED);
		/* Only the administrator can cause this, and needs to hear of each. */
		dev_err(dev->log->dev, "min_cq_depth: CQ %u of %s cannot go from %u to %u entries: %pe\n",
			cq->hook.cqn, cq->owner, cq->depth, depth, ERR_PTR(err));
	}
	mutex_unlock(&cq->resize_lock);
	return err;
}

/* The floor stays even if some CQs cannot follow it.  Returns the first one's error. */
int mthca_set_min_cq_depth(struct mthca_dev *dev, u32 entries)
{
	struct mthca_settings *settings = &dev->hca->settings;
	int err;

	mutex_lock(&dev->floor_lock);
	WRITE_ONCE(settings->min_cq_depth, entries);
	/* Pairs with mthca_min_cq_depth(). */
	smp_store_release(&settings->has_min_cq_depth, true);
	/* Pairs with creating a CQ: it sees the floor, or this sees the CQ. */
	smp_mb();
	err = mthca_visit(dev, &dev->cqs, mthca_cq_follow_floor);
	mutex_unlock(&dev->floor_lock);
	return err;
}
