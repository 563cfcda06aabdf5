// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The plan for a card: bringing it back after a failure, and parking it for the platform. */

#include "devlink.h"
#include "params.h"
#include "verbs/handover.h"
#include "verbs/programs.h"

/* A card that has run for this long starts again with a clean record. */
#define PROBATION	(5 * 60 * HZ)
#define MAX_FAILURES	6
/* With a reset and a sweep of the subnet manager, this is still within SRP's patience. */
#define MAX_BACKOFF	8U

static bool change_plan(struct mthca_card *card, enum mthca_plan from, enum mthca_plan to)
{
	lockdep_assert_held(&card->lock);

	return cmpxchg(&card->plan, from, to) == from;
}

/* For those who do not hold card->lock. */
enum mthca_cmdq_state mthca_card_state(struct mthca_card *card)
{
	enum mthca_cmdq_state state;

	mutex_lock(&card->hca_lock);
	state = mthca_cmdq_state(mthca_cmdq(card->hca));
	mutex_unlock(&card->hca_lock);
	return state;
}

/* It should run, and does not. */
static bool is_missing(struct mthca_card *card)
{
	lockdep_assert_held(&card->lock);

	return READ_ONCE(card->plan) == MTHCA_PLAN_RUN &&
	       !mthca_cmdq_running(mthca_cmdq(card->hca));
}

/* The first reset comes at once, the next after 1 s, then 2 s, and so on. */
u32 mthca_backoff_seconds(u32 failures)
{
	return failures && failures < MAX_FAILURES ? min(1U << (failures - 1), MAX_BACKOFF) : 0;
}

/* How many resets in a row count against the card. */
u32 mthca_card_failures(const struct mthca_card *card)
{
	if (READ_ONCE(card->plan) != MTHCA_PLAN_GIVE_UP &&
	    time_after(jiffies, READ_ONCE(card->health.started) + PROBATION))
		return 0;
	return READ_ONCE(card->health.failures);
}

static void plan_recovery(struct mthca_card *card)
{
	mod_delayed_work(card->health.recovery_queue, &card->health.recover,
			 mthca_backoff_seconds(READ_ONCE(card->health.failures)) * HZ);
}

/* Nobody is going to bring the card back, so its consumers should look elsewhere. */
void mthca_card_write_off(struct mthca_card *card)
{
	lockdep_assert_held(&card->lock);

	if (card->stages && card->dev)
		mthca_write_off(card->dev);
}

static bool give_up(struct mthca_card *card)
{
	mthca_card_pause(card);
	if (!change_plan(card, MTHCA_PLAN_RUN, MTHCA_PLAN_GIVE_UP))
		return false;

	mthca_card_write_off(card);
	return true;
}

static void leave_stopped(struct mthca_card *card, const char *why)
{
	if (give_up(card))
		pci_err(card->pdev, "%s; \"devlink health recover\" tries again\n", why);
}

/* Reset a card that is missing.  If that fails, another attempt follows. */
static int bring_back(struct mthca_card *card)
{
	int err;

	mthca_card_pause(card);
	pci_info(card->pdev, "resetting the card\n");
	WRITE_ONCE(card->health.started, jiffies);
	err = card->stages ? mthca_card_resume(card) :
			     mthca_card_restart(card, &card->hca->settings);
	if (!err) {
		pci_info(card->pdev, "the card is running again\n");
	} else if (err == MTHCA_ANOTHER_CARD) {
		pci_warn(card->pdev, "the card is not the one that it was; probing it afresh\n");
		if (give_up(card))
			mthca_card_probe_again(card);
	} else if (!atomic_read(&card->health.unreported)) {
		/* A card that died on the way has already asked for the next attempt. */
		plan_recovery(card);
	}
	return err;
}

static int reset_and_count(struct mthca_card *card)
{
	mthca_count(card->hca->log, MTHCA_RESETS);
	WRITE_ONCE(card->health.resets, card->health.resets + 1);
	return bring_back(card);
}

/* Why a card that is missing is not to be reset, or NULL. */
static const char *objection(struct mthca_card *card, bool auto_recover)
{
	if (!auto_recover)
		return "not resetting the card, because devlink's auto_recover is off";
	if (READ_ONCE(mthca_params.catas_reset_disable))
		return "not resetting the card, because catas_reset_disable is set";
	if (card->health.failures >= MAX_FAILURES)
		return "giving up after " __stringify(MAX_FAILURES) " resets in a row";
	return NULL;
}

/* For all but devlink's own callbacks, which hold its lock and update it themselves. */
static void unlock_and_show(struct mthca_card *card)
{
	if (READ_ONCE(card->plan) != MTHCA_PLAN_REMOVE)
		mthca_devlink_show_health(card);
	mutex_unlock(&card->lock);
}

/* This runs when the card has died, and again when the back-off is over. */
static void recover_work(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, health.recover.work);
	struct mthca_health *health = &card->health;
	unsigned int scope = memalloc_noio_save();
	bool news = atomic_xchg(&health->unreported, false);
	bool auto_recover = !news || mthca_devlink_report(card);

	mutex_lock(&card->lock);
	if (is_missing(card)) {
		const char *why = objection(card, auto_recover);

		if (why) {
			leave_stopped(card, why);
		} else if (news) {
			mthca_card_pause(card);
			plan_recovery(card);
		} else if (!atomic_read(&health->unreported)) {
			WRITE_ONCE(health->failures, health->failures + 1);
			reset_and_count(card);
		}
	}
	unlock_and_show(card);
	memalloc_noio_restore(scope);
}

static int card_died(struct notifier_block *block, unsigned long unused, void *reason)
{
	struct mthca_card *card = container_of(block, struct mthca_card, health.death);
	struct mthca_health *health = &card->health;
	unsigned long flags;

	spin_lock_irqsave(&health->lock, flags);
	strscpy(health->last.reason, reason, sizeof(health->last.reason));
	strscpy(health->last_reason, reason, sizeof(health->last_reason));
	health->last_time = ktime_get_real_seconds();
	spin_unlock_irqrestore(&health->lock, flags);

	WRITE_ONCE(health->failures, mthca_card_failures(card));
	atomic_set(&health->unreported, true);
	mod_delayed_work(health->recovery_queue, &health->recover, 0);
	return NOTIFY_OK;
}

static void restart_work(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, health.restart);

	mutex_lock(&card->lock);
	if (is_missing(card))
		reset_and_count(card);
	unlock_and_show(card);
}

void mthca_recovery_init(struct mthca_card *card)
{
	card->plan = MTHCA_PLAN_PARK;
	card->health.death.notifier_call = card_died;
	INIT_DELAYED_WORK(&card->health.recover, recover_work);
	INIT_WORK(&card->health.restart, restart_work);
}

/* For the probe. */
int mthca_card_bring_up(struct mthca_card *card)
{
	int err;

	mutex_lock(&card->lock);
	change_plan(card, MTHCA_PLAN_PARK, MTHCA_PLAN_RUN);
	err = mthca_card_start(card);
	if (err)
		change_plan(card, MTHCA_PLAN_RUN, MTHCA_PLAN_REMOVE);
	mutex_unlock(&card->lock);
	return err;
}

/* Reset a failed card now, on the administrator's word. */
int mthca_card_revive(struct mthca_card *card)
{
	int err = 0;

	mutex_lock(&card->lock);
	WRITE_ONCE(card->health.failures, 0);
	change_plan(card, MTHCA_PLAN_GIVE_UP, MTHCA_PLAN_RUN);
	if (is_missing(card))
		err = reset_and_count(card);
	else if (READ_ONCE(card->plan) != MTHCA_PLAN_RUN)
		err = -EBUSY;
	mutex_unlock(&card->lock);
	return err;
}

/* Start the card afresh with the @wanted settings, or if that fails with those that it had. */
int mthca_card_reload(struct mthca_card *card, const struct mthca_settings *wanted)
{
	struct mthca_settings old;
	int err = -EBUSY;

	mutex_lock(&card->lock);
	change_plan(card, MTHCA_PLAN_GIVE_UP, MTHCA_PLAN_RUN);
	if (is_missing(card))
		mthca_card_pause(card);
	if (READ_ONCE(card->plan) == MTHCA_PLAN_RUN) {
		old = card->hca->settings;
		WRITE_ONCE(card->health.failures, 0);
		err = mthca_card_restart(card, wanted);
		if (err && !card->stages && !mthca_card_restart(card, &old))
			pci_warn(card->pdev, "the card cannot start with the new settings, and has its old ones\n");
		if (err && is_missing(card))
			leave_stopped(card, "the card cannot be reloaded");
	}
	mutex_unlock(&card->lock);
	return err;
}

/* Without waiting for card->lock, stop the card: because of @failure, if that is not NULL. */
static void stop_at_once(struct mthca_card *card, const char *failure)
{
	mutex_lock(&card->hca_lock);
	if (failure)
		mthca_cmdq_kill(mthca_cmdq(card->hca), "%s", failure);
	else
		mthca_cmdq_stop(mthca_cmdq(card->hca));
	mutex_unlock(&card->hca_lock);
}

/* For a card that is to be parked while processes are frozen. */
void mthca_card_flush_programs(struct mthca_card *card)
{
	mutex_lock(&card->hca_lock);
	if (card->dev)
		mthca_programs_flush(card->dev);
	mutex_unlock(&card->hca_lock);
}

/* Stop the card, and keep recovery from starting it.  If it is parked @for_good, write it off. */
void mthca_card_park(struct mthca_card *card, const char *failure, bool for_good)
{
	WRITE_ONCE(card->plan, MTHCA_PLAN_PARK);
	stop_at_once(card, failure);

	mutex_lock(&card->lock);
	mthca_card_pause(card);
	if (for_good)
		mthca_card_write_off(card);
	mutex_unlock(&card->lock);
}

/* @failed says that it was parked for a failure, and not for the host's sleep. */
int mthca_card_unpark(struct mthca_card *card, bool failed)
{
	int err = 0;

	mutex_lock(&card->lock);
	if (change_plan(card, MTHCA_PLAN_PARK, MTHCA_PLAN_RUN))
		err = failed ? reset_and_count(card) : bring_back(card);
	unlock_and_show(card);
	return err;
}

/* For a caller that has locked the configuration space, which the card's reset needs. */
void mthca_card_unpark_soon(struct mthca_card *card)
{
	mutex_lock(&card->lock);
	if (change_plan(card, MTHCA_PLAN_PARK, MTHCA_PLAN_RUN))
		queue_work(card->health.recovery_queue, &card->health.restart);
	mutex_unlock(&card->lock);
}

/* For the removal.  A card that is running is stopped in good order. */
void mthca_card_take_down(struct mthca_card *card)
{
	WRITE_ONCE(card->plan, MTHCA_PLAN_REMOVE);
	if (!pci_device_is_present(card->pdev))
		stop_at_once(card, "it has been removed");
	else if (mthca_card_state(card) != MTHCA_CMDQ_RUNNING)
		stop_at_once(card, NULL);

	mutex_lock(&card->lock);
	if (mthca_dead(card->hca))
		mthca_card_pause(card);
	mthca_card_stop(card);
	mutex_unlock(&card->lock);
	cancel_work_sync(&card->health.restart);
	cancel_delayed_work_sync(&card->health.recover);
}
