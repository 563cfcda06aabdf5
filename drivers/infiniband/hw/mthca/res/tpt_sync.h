/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Making the card forget invalidated keys, with one command for many. */
#ifndef MTHCA_TPT_SYNC_H
#define MTHCA_TPT_SYNC_H

#include <linux/hrtimer.h>
#include <linux/workqueue.h>

#include "fw/cmd.h"

/* How long a command is put off for waiters who are in no hurry. */
#define MTHCA_SYNC_PATIENCE_US 1000

/**
 * struct mthca_sync - the SYNC_TPT commands of one card
 * @cmdq: its command queue
 * @workqueue: runs @work even when memory is short
 * @work: issues one command and releases the waiters
 * @timer: queues @work when the waiters' patience is over
 * @scheduled: @work is queued, or @timer will see to that
 * @waiters: those to call back after the next command
 * @begun: how many commands have been started
 * @done: how many have ended
 */
struct mthca_sync {
	struct mthca_cmdq *cmdq;
	struct workqueue_struct *workqueue;
	struct work_struct work;
	struct hrtimer timer;
	/** @release_lock: held while waiters are called back */
	struct mutex release_lock;
	/** @lock: protects @scheduled, @waiters and @begun */
	spinlock_t lock;
	bool scheduled;
	struct list_head waiters;
	u32 begun;
	u32 done;
};

struct mthca_sync_waiter {
	struct list_head link;
	void (*release)(struct mthca_sync_waiter *waiter);
};

void mthca_sync_init(struct mthca_sync *sync, struct mthca_cmdq *cmdq,
		     struct workqueue_struct *workqueue);
void mthca_sync_cleanup(struct mthca_sync *sync);
void mthca_sync_wait(struct mthca_sync *sync, struct mthca_sync_waiter *waiter, bool urgent);
void mthca_sync_hurry(struct mthca_sync *sync, u32 ticket);
void mthca_sync_cancel(struct mthca_sync *sync, struct mthca_sync_waiter *waiter);

/* Name the first command to begin after the caller's change to the table.  Context: any. */
static inline u32 mthca_sync_ticket(struct mthca_sync *sync)
{
	/* Pairs with sync_for_waiters(): a command that is not seen to have begun follows it. */
	smp_mb();
	return READ_ONCE(sync->begun) + 1;
}

/* A ticket names the command in progress or the next; all others are past. */
static inline bool mthca_sync_pending(const struct mthca_sync *sync, u32 ticket)
{
	return ticket - READ_ONCE(sync->done) - 1 < 2;
}

#endif
