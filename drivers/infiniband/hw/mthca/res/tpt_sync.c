// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Making the card forget invalidated keys.  Whoever invalidates takes a ticket
 * and waits.  Those who arrive while one SYNC_TPT runs all share the next, and so
 * do those who are in no hurry and arrive within MTHCA_SYNC_PATIENCE_US.
 */

#include "compat.h"
#include "fw/commands.h"
#include "tpt_sync.h"

static void release_waiters(struct mthca_sync *sync)
{
	struct mthca_sync_waiter *waiter;
	LIST_HEAD(batch);

	mutex_lock(&sync->release_lock);
	spin_lock_irq(&sync->lock);
	list_splice_init(&sync->waiters, &batch);
	while (!list_empty(&batch)) {
		waiter = list_first_entry(&batch, struct mthca_sync_waiter, link);
		list_del_init(&waiter->link);
		spin_unlock_irq(&sync->lock);
		waiter->release(waiter);
		spin_lock_irq(&sync->lock);
	}
	spin_unlock_irq(&sync->lock);
	mutex_unlock(&sync->release_lock);
}

/* A dead card reaches no memory by any key, and its reset makes it forget them all. */
static void sync_for_waiters(struct mthca_sync *sync)
{
	bool wanted;

	lockdep_assert_held(&sync->cmdq->gate);

	spin_lock_irq(&sync->lock);
	wanted = !list_empty(&sync->waiters);
	WRITE_ONCE(sync->begun, sync->begun + wanted);
	WRITE_ONCE(sync->scheduled, false);
	spin_unlock_irq(&sync->lock);
	if (!wanted)
		return;

	/* Pairs with mthca_sync_ticket(). */
	smp_mb();
	if (!mthca_cmdq_dead(sync->cmdq)) {
		mthca_count(sync->cmdq->log, MTHCA_INVALIDATION_SYNCS);
		mthca_fw_sync_tpt(sync->cmdq);
	}
	WRITE_ONCE(sync->done, sync->begun);
	release_waiters(sync);
}

static void sync_work(struct work_struct *work)
{
	struct mthca_sync *sync = container_of(work, struct mthca_sync, work);
	unsigned int scope = mthca_cmdq_enter(sync->cmdq);

	sync_for_waiters(sync);
	mthca_cmdq_leave(sync->cmdq, scope);
}

/* The timer is left running when the command begins early, since the next wait restarts it. */
static enum hrtimer_restart patience_over(struct hrtimer *timer)
{
	struct mthca_sync *sync = container_of(timer, struct mthca_sync, timer);

	if (READ_ONCE(sync->scheduled))
		queue_work(sync->workqueue, &sync->work);
	return HRTIMER_NORESTART;
}

void mthca_sync_init(struct mthca_sync *sync, struct mthca_cmdq *cmdq,
		     struct workqueue_struct *workqueue)
{
	*sync = (struct mthca_sync){ .cmdq = cmdq, .workqueue = workqueue };
	INIT_WORK(&sync->work, sync_work);
	hrtimer_setup(&sync->timer, patience_over, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	mutex_init(&sync->release_lock);
	spin_lock_init(&sync->lock);
	INIT_LIST_HEAD(&sync->waiters);
}

/* Nobody waits any more. */
void mthca_sync_cleanup(struct mthca_sync *sync)
{
	hrtimer_cancel(&sync->timer);
}

/*
 * Have @waiter called when a command has finished.  That may be one before its ticket, in
 * which case it waits again.  The next begins at once if it is @urgent.  Context: any.
 */
void mthca_sync_wait(struct mthca_sync *sync, struct mthca_sync_waiter *waiter, bool urgent)
{
	unsigned long flags;
	bool scheduled;

	spin_lock_irqsave(&sync->lock, flags);
	if (list_empty(&waiter->link))
		list_add_tail(&waiter->link, &sync->waiters);
	scheduled = sync->scheduled;
	WRITE_ONCE(sync->scheduled, true);
	if (!scheduled && !urgent)
		hrtimer_start(&sync->timer, MTHCA_SYNC_PATIENCE_US * NSEC_PER_USEC,
			      HRTIMER_MODE_REL);
	spin_unlock_irqrestore(&sync->lock, flags);

	if (urgent)
		queue_work(sync->workqueue, &sync->work);
}

/* Somebody who already waits for @ticket is now in a hurry.  Context: any. */
void mthca_sync_hurry(struct mthca_sync *sync, u32 ticket)
{
	if (ticket == READ_ONCE(sync->begun) + 1)
		queue_work(sync->workqueue, &sync->work);
}

/* On return @waiter is neither queued nor running. */
void mthca_sync_cancel(struct mthca_sync *sync, struct mthca_sync_waiter *waiter)
{
	mutex_lock(&sync->release_lock);
	spin_lock_irq(&sync->lock);
	list_del_init(&waiter->link);
	spin_unlock_irq(&sync->lock);
	mutex_unlock(&sync->release_lock);
}
