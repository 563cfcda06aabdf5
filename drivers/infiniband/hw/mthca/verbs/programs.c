// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What becomes of processes' queues when the card or the device goes away.  Only the
 * library knows what is in their rings, so they are lost.  Their doorbells are revoked,
 * and their owners are told.  Our provider reads the status and resumes its queues by
 * itself, while libmthca's polls are made to fail.  All of that runs beside the reset and
 * outside the gate, so that the kernel's consumers do not wait for it.
 */

#include <linux/delay.h>

#include "programs.h"
#include "verbs/device/doorbells.h"
#include "verbs/device/status.h"
#include "verbs/qp/qp.h"

/* Processes can make any number of mappings, so a reset waits only so long for them. */
#define REVOCATION_PATIENCE	(2 * HZ)
/* How long an eviction leaves pollers to take their true CQEs. */
#define EVICTION_LOOKS		25
#define EVICTION_LOOK_MS	20
#define MAX_NAMED		10

/* Like mthca_visit(), but outside the gate, and for processes' objects only. */
static void visit_users(struct mthca_dev *dev, struct xarray *objects,
			void (*visit)(void *object, void *data), void *data)
{
	unsigned long index = 0;
	bool of_user;
	void *object;

	do {
		mutex_lock(&dev->objects_lock);
		/* An object gets its mark under this lock. */
		xa_lock(objects);
		object = xa_find(objects, &index, ULONG_MAX, XA_PRESENT);
		of_user = object && !xa_get_mark(objects, index, MTHCA_OF_KERNEL);
		xa_unlock(objects);
		if (of_user)
			visit(object, data);
		mutex_unlock(&dev->objects_lock);
		index++;
		cond_resched();
	} while (object);
}

/* The CQs that were made up to @life, counted by their owners. */
struct losses {
	u32 life;
	unsigned int of_others;
	struct {
		char name[sizeof_field(struct mthca_cq, owner)];
		unsigned int cqs;
	} owners[MAX_NAMED];
};

static void condemn_if_lost(void *object, void *data)
{
	struct losses *losses = data;
	struct mthca_cq *cq = object;
	unsigned int i;

	if (mthca_has_our_provider(cq->context) || (s32)(cq->life - losses->life) > 0 ||
	    !mthca_cq_condemn(cq))
		return;

	for (i = 0; i < MAX_NAMED; i++) {
		if (!losses->owners[i].cqs)
			strscpy(losses->owners[i].name, cq->owner, sizeof(cq->owner));
		if (!strcmp(losses->owners[i].name, cq->owner)) {
			losses->owners[i].cqs++;
			return;
		}
	}
	losses->of_others++;
}

static void break_if_lost(void *qp, void *unused)
{
	mthca_qp_break_if_lost(qp);
}

static void wake_if_stopped(void *cq, void *unused)
{
	mthca_cq_wake_if_stopped(cq);
}

/* IB_EVENT_DEVICE_FATAL has been raised for the end of @life, or for an @eviction. */
static void tell_programs(struct mthca_dev *dev, u32 life, bool eviction)
{
	struct losses losses = { .life = life };
	unsigned int i;

	/* The core passes the event on from there, and it must come before a poll fails. */
	flush_workqueue(ib_wq);
	mthca_status_show_stop(dev, eviction);
	visit_users(dev, &dev->cqs, condemn_if_lost, &losses);
	visit_users(dev, &dev->qps, break_if_lost, NULL);

	for (i = 0; i < MAX_NAMED && losses.owners[i].cqs; i++)
		dev_info(dev->log->dev, "%s has lost its queues, with %u CQs\n",
			 losses.owners[i].name, losses.owners[i].cqs);
	if (losses.of_others)
		dev_info(dev->log->dev, "further programs have lost their queues, with %u CQs\n",
			 losses.of_others);
}

/* One round of the CQs that are to end. */
struct look {
	bool at_once;
	bool progress;
	bool unfinished;
};

static void look_at(void *cq, void *data)
{
	struct look *look = data;

	look->progress |= mthca_cq_advance_end(cq, look->at_once);
	look->unfinished |= mthca_cq_is_ending(cq);
}

/* A program that is taking its last CQEs is looked after quickly, and an idle one rarely. */
static void end_work(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, programs.end.work);
	struct mthca_programs *programs = &dev->programs;
	/* Pairs with revoke_work(). */
	u32 life = smp_load_acquire(&programs->revoked_life);
	struct look look = {};
	u32 term;

	if (life != programs->told_life)
		tell_programs(dev, life, false);
	programs->told_life = life;

	term = READ_ONCE(programs->status->term);
	if (term != programs->woken_term)
		visit_users(dev, &dev->cqs, wake_if_stopped, NULL);
	programs->woken_term = term;

	visit_users(dev, &dev->cqs, look_at, &look);
	programs->end_delay = look.progress ? 1 : min_t(unsigned long, 2 * programs->end_delay, HZ);
	if (look.unfinished)
		queue_delayed_work(system_dfl_wq, &programs->end, programs->end_delay);
}

/* Context: any. */
static void revoke_work(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, programs.revoke);
	struct mthca_programs *programs = &dev->programs;
	/* Pairs with mthca_programs_abandon(). */
	u32 life = smp_load_acquire(&programs->lost_life);

	mthca_revoke_doorbells(dev);
	/* Pairs with end_work(). */
	smp_store_release(&programs->revoked_life, life);
	/* For mthca_programs_await_revocation(). */
	smp_mb();
	wake_up_var(&programs->revoked_life);
	mthca_end_cqs_soon(dev);
}

/* The card has died, and the event for that has been raised. */
void mthca_programs_abandon(struct mthca_dev *dev)
{
	mthca_assert_shut(dev);

	/* Pairs with revoke_work(). */
	smp_store_release(&dev->programs.lost_life, mthca_dev_cmdq(dev)->life);
	queue_work(dev->hca->workqueue, &dev->programs.revoke);
}

/* The card is back and the gate is open, so our provider can resume its queues. */
void mthca_programs_welcome(struct mthca_dev *dev)
{
	mthca_status_show_start(dev);
	mthca_end_cqs_soon(dev);
}

/* Wait until no process can ring a card that has been abandoned. */
void mthca_programs_await_revocation(struct mthca_dev *dev)
{
	struct mthca_programs *programs = &dev->programs;

	if (programs->awaited_life == programs->lost_life)
		return;

	programs->awaited_life = programs->lost_life;
	if (!wait_var_event_timeout(&programs->revoked_life,
				    READ_ONCE(programs->revoked_life) == programs->lost_life,
				    REVOCATION_PATIENCE))
		dev_info(dev->log->dev, "not waiting for all doorbell mappings to be revoked\n");
}

static int flush_qp(void *qp)
{
	if (mthca_qp_is_user(qp) && !mthca_has_our_provider(mthca_qp_owner(qp)))
		mthca_qp_force_error(qp);
	return 0;
}

/* Have a card that is about to be stopped flush all that was posted through libmthca. */
void mthca_programs_flush(struct mthca_dev *dev)
{
	if (!mthca_away(dev) && !xa_empty(&dev->programs.contexts))
		mthca_visit(dev, &dev->qps, flush_qp);
}

static int take_back_qp(void *qp)
{
	if (mthca_qp_is_user(qp))
		mthca_qp_take_back(qp);
	return 0;
}

/*
 * The core is about to close all contexts, which would leave pollers with rings that stay
 * empty.  The card may go on for the kernel's consumers, so only the processes' QPs stop.
 */
void mthca_programs_evict(struct mthca_dev *dev)
{
	struct mthca_cmdq *cmdq = mthca_dev_cmdq(dev);
	struct look look = { .unfinished = true };
	unsigned int looks;

	if (dev->programs.evicted)
		return;

	/* Verbs that are under way end first. */
	down_write(&cmdq->gate);
	WRITE_ONCE(dev->programs.evicted, true);
	up_write(&cmdq->gate);
	if (xa_empty(&dev->programs.contexts))
		return;

	mthca_programs_flush(dev);
	mthca_revoke_doorbells(dev);
	mthca_visit(dev, &dev->qps, take_back_qp);
	mthca_raise_event(dev, IB_EVENT_DEVICE_FATAL, 0);
	tell_programs(dev, READ_ONCE(cmdq->life), true);
	visit_users(dev, &dev->cqs, wake_if_stopped, NULL);

	/* The rings are not pinned for much longer. */
	for (looks = 0; look.unfinished && looks <= EVICTION_LOOKS; looks++) {
		if (looks)
			msleep(EVICTION_LOOK_MS);
		look = (struct look){ .at_once = looks == EVICTION_LOOKS };
		visit_users(dev, &dev->cqs, look_at, &look);
	}
}

/* The core offers the device to processes, perhaps anew. */
void mthca_programs_admit(struct mthca_dev *dev)
{
	WRITE_ONCE(dev->programs.evicted, false);
}

void mthca_programs_init(struct mthca_dev *dev)
{
	struct mthca_programs *programs = &dev->programs;

	mutex_init(&programs->lock);
	xa_init(&programs->contexts);
	INIT_WORK(&programs->revoke, revoke_work);
	INIT_DELAYED_WORK(&programs->end, end_work);
	programs->end_delay = 1;
}

void mthca_programs_stop(struct mthca_dev *dev)
{
	cancel_work_sync(&dev->programs.revoke);
	cancel_delayed_work_sync(&dev->programs.end);
}
