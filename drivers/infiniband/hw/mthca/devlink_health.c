// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A card's devlink health reporter.  Whoever holds devlink's lock may be waiting
 * for memory that a disk behind the card would free, so recovery leaves all that
 * takes that lock to a work item.
 */

#include <net/devlink.h>

#include "compat.h"
#include "devlink.h"

/* How long recovery waits to hear whether auto_recover has been changed. */
#define REPORT_PATIENCE (3 * HZ)

static int health_diagnose(struct devlink_health_reporter *reporter, struct devlink_fmsg *fmsg,
			   struct netlink_ext_ack *extack)
{
	struct mthca_devlink *link = devlink_health_reporter_priv(reporter);
	u32 failures = mthca_card_failures(link->card);

	devlink_fmsg_string_pair_put(fmsg, "state", mthca_health_state(link->card));
	devlink_fmsg_u32_pair_put(fmsg, "resets_in_a_row", failures);
	devlink_fmsg_u32_pair_put(fmsg, "backoff_seconds", mthca_backoff_seconds(failures));
	return 0;
}

/* Only a report has a @context: its failure, which the card may have got over by now. */
static int health_dump(struct devlink_health_reporter *reporter, struct devlink_fmsg *fmsg,
		       void *context, struct netlink_ext_ack *extack)
{
	struct mthca_devlink *link = devlink_health_reporter_priv(reporter);
	struct mthca_health *health = &link->card->health;
	struct mthca_failure last;
	unsigned int i;

	spin_lock_irq(&health->lock);
	last = context ? link->failure : health->last;
	spin_unlock_irq(&health->lock);

	devlink_fmsg_string_pair_put(fmsg, "reason", last.reason);
	devlink_fmsg_arr_pair_nest_start(fmsg, "error_buffer");
	for (i = 0; i < last.error_dwords; i++)
		devlink_fmsg_u32_put(fmsg, last.error_buffer[i]);
	devlink_fmsg_arr_pair_nest_end(fmsg);
	return 0;
}

/* The sender of a report resets the card itself, after backing off. */
static int health_recover(struct devlink_health_reporter *reporter, void *context,
			  struct netlink_ext_ack *extack)
{
	struct mthca_devlink *link = devlink_health_reporter_priv(reporter);
	int err;

	if (context)
		return -EINPROGRESS;

	err = mthca_card_revive(link->card);
	mthca_devlink_resources_show(priv_to_devlink(link), link->resources);
	if (err)
		NL_SET_ERR_MSG_MOD(extack, "The card cannot be started; see the kernel's log");
	else
		link->shown_failed = false;
	return err;
}

static const struct devlink_health_reporter_ops reporter_ops = {
	.name = "fw_fatal",
	.diagnose = health_diagnose,
	.dump = health_dump,
	.recover = health_recover,
};

/*
 * A card that does not run is in error, whatever stopped it: "devlink health recover"
 * does nothing otherwise.  One that has only just died is left to its report, which
 * takes a dump only of a card that was healthy.
 */
void mthca_devlink_health_update(struct mthca_devlink *link)
{
	enum mthca_cmdq_state state = mthca_card_state(link->card);
	struct mthca_card *card = link->card;

	devl_assert_locked(priv_to_devlink(link));

	if (state == MTHCA_CMDQ_DEAD && READ_ONCE(card->plan) == MTHCA_PLAN_RUN)
		return;
	if (atomic_read(&card->health.unreported) || atomic_read(&link->news))
		return;

	if (state == MTHCA_CMDQ_RUNNING && link->shown_failed) {
		link->shown_failed = false;
		devlink_health_reporter_recovery_done(link->reporter);
		devlink_health_reporter_state_update(link->reporter,
						     DEVLINK_HEALTH_REPORTER_STATE_HEALTHY);
	} else if (state != MTHCA_CMDQ_RUNNING && READ_ONCE(card->plan) != MTHCA_PLAN_PARK) {
		link->shown_failed = true;
		devlink_health_reporter_state_update(link->reporter,
						     DEVLINK_HEALTH_REPORTER_STATE_ERROR);
	}
}

static void tell_work(struct work_struct *work)
{
	struct mthca_devlink *link = container_of(work, struct mthca_devlink, tell);
	struct devlink *devlink = priv_to_devlink(link);
	unsigned int scope = memalloc_noio_save();
	bool news = atomic_xchg(&link->news, false);

	if (news) {
		/* It succeeds only if it has not tried to recover. */
		WRITE_ONCE(link->auto_recover,
			   devlink_health_report(link->reporter, "card stopped", link));
		complete(&link->told);
	}

	devl_lock(devlink);
	link->shown_failed |= news;
	mthca_devlink_health_update(link);
	devl_unlock(devlink);
	memalloc_noio_restore(scope);
}

int mthca_devlink_health_add(struct mthca_devlink *link)
{
	INIT_WORK(&link->tell, tell_work);
	init_completion(&link->told);
	link->auto_recover = true;
	link->reporter = mthca_health_reporter_create(priv_to_devlink(link), &reporter_ops, link);
	return PTR_ERR_OR_ZERO(link->reporter);
}

/* Have devlink show whether the card runs.  Context: any. */
void mthca_devlink_show_health(struct mthca_card *card)
{
	queue_work(system_long_wq, &card->devlink->tell);
}

/* Report the card's failure.  Returns false if auto_recover is off. */
bool mthca_devlink_report(struct mthca_card *card)
{
	struct mthca_devlink *link = card->devlink;

	lockdep_assert_not_held(&card->lock);

	spin_lock_irq(&card->health.lock);
	link->failure = card->health.last;
	spin_unlock_irq(&card->health.lock);

	reinit_completion(&link->told);
	atomic_set(&link->news, true);
	mthca_devlink_show_health(card);
	wait_for_completion_timeout(&link->told, REPORT_PATIENCE);
	return READ_ONCE(link->auto_recover);
}
