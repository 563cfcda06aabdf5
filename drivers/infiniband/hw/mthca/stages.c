// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Starting and stopping a card.  Probe, removal, recovery, PCI errors, suspend
 * and shutdown all go through this one list.
 */

#include "card.h"
#include "hca.h"
#include "verbs.h"

static int bus_start(struct mthca_card *card)
{
	struct mthca_hca *hca = kvzalloc(sizeof(*hca), GFP_KERNEL);
	int err;

	if (!hca)
		return -ENOMEM;

	err = mthca_reset(card);
	if (err) {
		kvfree(hca);
		return err;
	}

	hca->chip = card->chip;
	hca->log = &card->log;
	hca->serials = &card->serials;
	hca->eqs.check_health = &card->health.check;
	mthca_bus_init(&hca->bus, card->pdev, card->control, &card->log, &card->cmd_timeout_ms);
	pci_set_master(card->pdev);
	card->hca = hca;
	return 0;
}

static void bus_stop(struct mthca_card *card)
{
	/* An interrupt may have queued it until the event queues were gone. */
	cancel_work_sync(&card->health.check);
	pci_clear_master(card->pdev);
	kvfree(card->hca);
	card->hca = NULL;
}

static int device_start(struct mthca_card *card)
{
	struct mthca_dev *dev;

	mthca_naming_wait(card);
	dev = mthca_verbs_start(card->hca, card->name, card->debugfs);
	if (IS_ERR(dev))
		return PTR_ERR(dev);

	card->dev = dev;
	return 0;
}

static void device_stop(struct mthca_card *card)
{
	mthca_verbs_stop(card->dev, card->name);
	card->dev = NULL;
}

/* A stage works either on the card or, below this layer, on its HCA. */
#define CARD_STAGE(what, prefix) { what, .start = prefix##_start, .stop = prefix##_stop }
#define HCA_STAGE(what, prefix) { what, .start_hca = prefix##_start, .stop_hca = prefix##_stop }

static const struct stage {
	const char *what;
	int (*start)(struct mthca_card *card);
	void (*stop)(struct mthca_card *card);
	int (*start_hca)(struct mthca_hca *hca);
	void (*stop_hca)(struct mthca_hca *hca);
} stages[] = {
	CARD_STAGE("reset the card", bus),
	HCA_STAGE("start the firmware", mthca_firmware),
	HCA_STAGE("set up the tables", mthca_tables),
	HCA_STAGE("start the card", mthca_engine),
	HCA_STAGE("take the driver's resources", mthca_resources),
	HCA_STAGE("set up interrupts", mthca_events),
	CARD_STAGE("watch the card", mthca_health),
	CARD_STAGE("register the device", device),
};

void mthca_card_stop(struct mthca_card *card)
{
	lockdep_assert_held(&card->lock);

	while (card->stages) {
		const struct stage *stage = &stages[--card->stages];

		if (stage->stop)
			stage->stop(card);
		else
			stage->stop_hca(card->hca);
	}
}

/* On failure the card is left stopped. */
int mthca_card_start(struct mthca_card *card)
{
	lockdep_assert_held(&card->lock);

	for (; card->stages < ARRAY_SIZE(stages); card->stages++) {
		const struct stage *stage = &stages[card->stages];
		int err = stage->start ? stage->start(card) : stage->start_hca(card->hca);

		if (err) {
			pci_err(card->pdev, "cannot %s: %pe\n", stage->what, ERR_PTR(err));
			mthca_card_stop(card);
			return err;
		}
	}
	return 0;
}
