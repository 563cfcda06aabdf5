// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The stages of bringing a card up.  The probe starts each, which makes what the
 * driver keeps and gives the card its part.  After a reset each is resumed, which
 * only does the giving again.  The removal stops them, from the last to the first.
 */

#include "card.h"
#include "verbs/handover.h"
#include "verbs/inspect.h"
#include "verbs/programs.h"
#include "verbs/verbs.h"

static int bus_resume(struct mthca_card *card)
{
	int err = mthca_reset(card);

	if (err)
		return err;

	pci_set_master(card->pdev);
	mthca_cmdq_advance(mthca_cmdq(card->hca), MTHCA_CMDQ_BOOTING);
	/* Whoever changes the plan stops the card afterwards, or is seen here. */
	if (READ_ONCE(card->plan) == MTHCA_PLAN_RUN)
		return 0;

	mthca_cmdq_stop(mthca_cmdq(card->hca));
	return -ECANCELED;
}

static int bus_start(struct mthca_card *card)
{
	return bus_resume(card);
}

static void bus_stop(struct mthca_card *card)
{
	mthca_cmdq_stop(mthca_cmdq(card->hca));
	mthca_health_pause(card);
}

static int verbs_start(struct mthca_card *card)
{
	struct mthca_dev *dev = mthca_verbs_alloc(card->hca);

	mutex_lock(&card->hca_lock);
	card->dev = dev;
	mutex_unlock(&card->hca_lock);
	return card->dev ? mthca_verbs_start(card->dev, card->debugfs) : -ENOMEM;
}

static int verbs_resume(struct mthca_card *card)
{
	return mthca_hand_over(card->dev);
}

static void verbs_stop(struct mthca_card *card)
{
	mthca_verbs_stop(card->dev);
}

/* Find out whether the firmware has counters, at the price of a reset if that kills it. */
static int counters_start(struct mthca_card *card)
{
	bool answered = mthca_stats_try_report(card->dev);

	if (mthca_health_is_good(card)) {
		card->dev->has_diagnostics = answered;
		return 0;
	}

	pci_warn(card->pdev, "the firmware does not survive DIAG_RPRT; doing without its counters\n");
	mthca_card_pause(card);
	return mthca_card_resume(card);
}

static int device_start(struct mthca_card *card)
{
	mthca_naming_wait(card);
	return mthca_verbs_register(card->dev);
}

static void device_stop(struct mthca_card *card)
{
	mthca_verbs_unregister(card->dev);
}

enum {
	BUS, FIRMWARE, WATCH, TABLES, ENGINE, RESOURCES, INTERRUPTS, HEALTH, VERBS,
	/* These have nothing to give a card that has been reset. */
	COUNTERS, DEVICE, NR_STAGES
};

/* A stage works either on the card or, below this layer, on its HCA. */
static const struct stage {
	const char *what;
	struct {
		int (*start)(struct mthca_card *card);
		int (*resume)(struct mthca_card *card);
		void (*stop)(struct mthca_card *card);
	} card;
	struct {
		int (*start)(struct mthca_hca *hca);
		int (*resume)(struct mthca_hca *hca);
		void (*stop)(struct mthca_hca *hca);
	} hca;
} stages[NR_STAGES] = {
	[BUS] = {
		.what = "reset the card",
		.card.start = bus_start,
		.card.resume = bus_resume,
		.card.stop = bus_stop,
	},
	[FIRMWARE] = {
		.what = "start the firmware",
		.hca.start = mthca_firmware_start,
		.hca.resume = mthca_firmware_resume,
		.hca.stop = mthca_firmware_stop,
	},
	[WATCH] = {
		.what = "watch the card start",
		.card.start = mthca_health_watch,
		.card.resume = mthca_health_watch,
	},
	[TABLES] = {
		.what = "set up the tables",
		.hca.start = mthca_tables_start,
		.hca.resume = mthca_tables_resume,
		.hca.stop = mthca_tables_stop,
	},
	[ENGINE] = {
		.what = "start the card",
		.hca.start = mthca_engine_start,
		.hca.resume = mthca_engine_start,
		.hca.stop = mthca_engine_stop,
	},
	[RESOURCES] = {
		.what = "take the driver's resources",
		.hca.start = mthca_resources_start,
		.hca.resume = mthca_resources_resume,
		.hca.stop = mthca_resources_stop,
	},
	[INTERRUPTS] = {
		.what = "set up interrupts",
		.hca.start = mthca_interrupts_start,
		.hca.resume = mthca_interrupts_resume,
		.hca.stop = mthca_interrupts_stop,
	},
	[HEALTH] = {
		.what = "watch the card",
		.card.start = mthca_health_start,
		.card.resume = mthca_health_resume,
		.card.stop = mthca_health_stop,
	},
	[VERBS] = {
		.what = "set up the verbs",
		.card.start = verbs_start,
		.card.resume = verbs_resume,
		.card.stop = verbs_stop,
	},
	[COUNTERS] = {
		.what = "try the firmware's counters",
		.card.start = counters_start,
	},
	[DEVICE] = {
		.what = "register the device",
		.card.start = device_start,
		.card.stop = device_stop,
	},
};

static int run_stage(struct mthca_card *card, unsigned int number, bool resume)
{
	const struct stage *stage = &stages[number];
	int err;

	lockdep_assert_held(&card->lock);

	/* What a dead card is given seems to succeed. */
	if (number > TABLES && mthca_dead(card->hca))
		err = -EIO;
	else if (stage->card.start)
		err = resume ? stage->card.resume(card) : stage->card.start(card);
	else
		err = resume ? stage->hca.resume(card->hca) : stage->hca.start(card->hca);

	if (err && err != -ECANCELED && err != MTHCA_ANOTHER_CARD)
		pci_err(card->pdev, "cannot %s: %pe\n", stage->what, ERR_PTR(err));
	return err;
}

static void stop_down_to(struct mthca_card *card, unsigned int first)
{
	while (card->stages > first) {
		const struct stage *stage = &stages[--card->stages];

		if (stage->card.stop)
			stage->card.stop(card);
		else if (stage->hca.stop)
			stage->hca.stop(card->hca);
	}
}

void mthca_card_stop(struct mthca_card *card)
{
	struct mthca_cmdq *cmdq = mthca_cmdq(card->hca);

	lockdep_assert_held(&card->lock);

	mthca_card_write_off(card);
	stop_down_to(card, HEALTH);
	if (!card->stages)
		return;

	/* A SYNC_TPT may still run, and a consumer may be letting go of a region. */
	down_write(&cmdq->gate);
	stop_down_to(card, BUS);
	up_write(&cmdq->gate);
}

/* On failure the card is left stopped. */
int mthca_card_start(struct mthca_card *card)
{
	lockdep_assert_held(&card->lock);

	for (; card->stages < NR_STAGES; card->stages++) {
		int err = run_stage(card, card->stages, false);

		if (err) {
			mthca_card_stop(card);
			return err;
		}
	}
	return 0;
}

/*
 * Remove the card's device, and start it afresh with other @settings, as far as they
 * take effect at a start.  On failure it has no device, unless memory was short.
 */
int mthca_card_restart(struct mthca_card *card, const struct mthca_settings *settings)
{
	struct mthca_hca *hca = mthca_instance_alloc(card, settings);
	struct mthca_dev *dev = NULL;

	if (!hca)
		return -ENOMEM;

	mthca_card_stop(card);
	mutex_lock(&card->hca_lock);
	/* min_cq_depth can be written for as long as there is a device. */
	hca->settings.has_min_cq_depth = card->hca->settings.has_min_cq_depth;
	hca->settings.min_cq_depth = card->hca->settings.min_cq_depth;
	swap(card->hca, hca);
	swap(card->dev, dev);
	mutex_unlock(&card->hca_lock);

	mthca_instance_release(hca, dev);
	return mthca_card_start(card);
}

/* Stop the card's DMA, and leave the card alone.  This waits for no consumer. */
void mthca_card_pause(struct mthca_card *card)
{
	lockdep_assert_held(&card->lock);

	if (!card->stages)
		return;

	mthca_cmdq_stop(mthca_cmdq(card->hca));
	mthca_abandon(card->dev);
	mthca_interrupts_pause(card->hca);
	mthca_health_pause(card);
	mthca_programs_await_revocation(card->dev);
	/* For those who arm CQs and write to the DDR without the gate. */
	synchronize_rcu();
}

/* Reset a card that has been paused, and give it all back.  On failure it is paused again. */
int mthca_card_resume(struct mthca_card *card)
{
	struct mthca_cmdq *cmdq = mthca_cmdq(card->hca);
	unsigned int scope = memalloc_noio_save();
	unsigned int number;
	int err;

	lockdep_assert_held(&card->lock);

	/* Unlike at the probe, the error buffer's place is known before the firmware says. */
	err = run_stage(card, BUS, true) ?: run_stage(card, WATCH, true) ?:
	      run_stage(card, FIRMWARE, true);
	if (!err) {
		down_write(&cmdq->gate);
		for (number = TABLES; !err && number <= VERBS; number++)
			err = run_stage(card, number, true);
		/* No verb may meet a card that has only some of the objects. */
		if (err)
			mthca_cmdq_stop(cmdq);
		up_write(&cmdq->gate);
		mthca_tables_trim(card->hca);
	}
	if (err)
		mthca_card_pause(card);
	else
		mthca_programs_welcome(card->dev);

	memalloc_noio_restore(scope);
	return err;
}
