// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Bringing a failed card back, and keeping it down while others need it so. */

#include "devlink.h"
#include "hca.h"
#include "params.h"

/* A card that has run for this long starts again with a clean record. */
#define PROBATION	(5 * 60 * HZ)
#define MAX_FAILURES	6

static bool is_running(struct mthca_card *card)
{
	return card->hca && !mthca_dead(card->hca);
}

static int restart(struct mthca_card *card)
{
	int err;

	pci_info(card->pdev, "resetting the card\n");
	mthca_card_stop(card);
	mthca_count(&card->log, MTHCA_RESETS);
	err = mthca_card_start(card);
	if (!err)
		pci_info(card->pdev, "the card is running again\n");
	return err;
}

/* The first reset comes at once, the next after 1 s, then 2 s, and so on. */
static void plan_recovery(struct mthca_card *card)
{
	u32 failures = min_t(u32, READ_ONCE(card->health.failures), MAX_FAILURES);
	bool wait = failures && failures < MAX_FAILURES;

	mod_delayed_work(system_long_wq, &card->health.recover, wait ? HZ << (failures - 1) : 0);
}

static void recover(struct mthca_card *card)
{
	struct mthca_health *health = &card->health;

	if (READ_ONCE(mthca_params.catas_reset_disable)) {
		pci_err(card->pdev, "not resetting the card, because catas_reset_disable is set\n");
		return;
	}
	if (health->failures >= MAX_FAILURES) {
		pci_err(card->pdev,
			"giving up after %u resets in a row; bind the driver again to retry\n",
			MAX_FAILURES);
		mthca_card_stop(card);
		return;
	}

	WRITE_ONCE(health->failures, health->failures + 1);
	/* A card that died on the way has already asked for the next attempt. */
	if (restart(card) && !atomic_read(&health->unreported))
		plan_recovery(card);
}

static void recover_work(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, health.recover.work);

	if (atomic_xchg(&card->health.unreported, false)) {
		if (mthca_devlink_report(card))
			plan_recovery(card);
		else
			pci_err(card->pdev,
				"not resetting the card, because devlink's auto_recover is off\n");
		return;
	}

	mutex_lock(&card->lock);
	if (!card->parked && !is_running(card))
		recover(card);
	if (is_running(card))
		mthca_devlink_healthy(card);
	mutex_unlock(&card->lock);
}

/* Reset a failed card now, on the administrator's word. */
int mthca_card_revive(struct mthca_card *card)
{
	int err = 0;

	mutex_lock(&card->lock);
	WRITE_ONCE(card->health.failures, 0);
	if (card->parked)
		err = -EBUSY;
	else if (!is_running(card))
		err = restart(card);
	mutex_unlock(&card->lock);
	return err;
}

static int card_died(struct notifier_block *block, unsigned long unused, void *reason)
{
	struct mthca_health *health = container_of(block, struct mthca_health, death);
	unsigned long flags;

	spin_lock_irqsave(&health->lock, flags);
	strscpy(health->last.reason, reason, sizeof(health->last.reason));
	spin_unlock_irqrestore(&health->lock, flags);

	if (time_after(jiffies, health->started + PROBATION))
		WRITE_ONCE(health->failures, 0);
	atomic_set(&health->unreported, true);
	mod_delayed_work(system_long_wq, &health->recover, 0);
	return NOTIFY_OK;
}

void mthca_recovery_init(struct mthca_card *card)
{
	card->health.death.notifier_call = card_died;
	INIT_DELAYED_WORK(&card->health.recover, recover_work);
}

/* For a card that is known to be unreachable: fail its commands at once. */
void mthca_card_give_up(struct mthca_card *card, const char *reason)
{
	mutex_lock(&card->lock);
	card->parked = true;
	if (card->hca)
		mthca_cmdq_kill(mthca_cmdq(card->hca), "%s", reason);
	mutex_unlock(&card->lock);
}

/* Stop the card, and keep recovery from starting it. */
void mthca_card_park(struct mthca_card *card)
{
	mutex_lock(&card->lock);
	card->parked = true;
	mthca_card_stop(card);
	mutex_unlock(&card->lock);
	cancel_delayed_work_sync(&card->health.recover);
}

int mthca_card_unpark(struct mthca_card *card)
{
	int err;

	mutex_lock(&card->lock);
	card->parked = false;
	atomic_set(&card->health.unreported, false);
	err = mthca_card_start(card);
	if (!err)
		mthca_devlink_healthy(card);
	mutex_unlock(&card->lock);
	return err;
}
