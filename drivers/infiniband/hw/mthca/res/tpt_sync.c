// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Making the card forget invalidated keys.  Whoever invalidates takes a ticket
 * and waits.  Those who arrive while one SYNC_TPT runs all share the next.
 */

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
	sync->begun += wanted;
	spin_unlock_irq(&sync->lock);
	if (!wanted)
		return;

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

void mthca_sync_init(struct mthca_sync *sync, struct mthca_cmdq *cmdq,
		     struct workqueue_struct *workqueue)
{
	*sync = (struct mthca_sync){ .cmdq = cmdq, .workqueue = workqueue };
	INIT_WORK(&sync->work, sync_work);
	mutex_init(&sync->release_lock);
	spin_lock_init(&sync->lock);
	INIT_LIST_HEAD(&sync->waiters);
}

/* Name the first command to begin after this call.  Context: any. */
u32 mthca_sync_ticket(struct mthca_sync *sync)
{
	unsigned long flags;
	u32 ticket;

	spin_lock_irqsave(&sync->lock, flags);
	ticket = sync->begun + 1;
	spin_unlock_irqrestore(&sync->lock, flags);
	return ticket;
}

/*
 * Have @waiter called when a command has finished.  That may be one before its
 * ticket, in which case it waits again.  Context: any.
 */
void mthca_sync_wait(struct mthca_sync *sync, struct mthca_sync_waiter *waiter)
{
	unsigned long flags;

	spin_lock_irqsave(&sync->lock, flags);
	if (list_empty(&waiter->link))
		list_add_tail(&waiter->link, &sync->waiters);
	spin_unlock_irqrestore(&sync->lock, flags);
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
