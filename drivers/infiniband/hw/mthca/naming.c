// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Cards are probed in parallel, since each spends a second in reset, but they
 * take their names in bus order.
 */

#include <linux/wait.h>

#include "card.h"

static LIST_HEAD(unnamed);
static DEFINE_SPINLOCK(unnamed_lock);
static DECLARE_WAIT_QUEUE_HEAD(card_named);

/* As the bus is scanned: depth first, so by the address of the topmost bridge. */
static u64 bus_position(const struct mthca_card *card)
{
	struct pci_dev *top = card->pdev;

	while (pci_upstream_bridge(top))
		top = pci_upstream_bridge(top);
	return (u64)pci_domain_nr(top->bus) << 32 | (u32)pci_dev_id(top) << 16 |
	       pci_dev_id(card->pdev);
}

static bool is_first(const struct mthca_card *card)
{
	const struct mthca_card *other;

	lockdep_assert_held(&unnamed_lock);

	list_for_each_entry(other, &unnamed, probing)
		if (bus_position(other) < bus_position(card))
			return false;
	return true;
}

void mthca_naming_enter(struct mthca_card *card)
{
	spin_lock_irq(&unnamed_lock);
	list_add(&card->probing, &unnamed);
	spin_unlock_irq(&unnamed_lock);
}

/* Wait for the earlier cards. */
void mthca_naming_wait(struct mthca_card *card)
{
	spin_lock_irq(&unnamed_lock);
	wait_event_lock_irq(card_named, is_first(card), unnamed_lock);
	spin_unlock_irq(&unnamed_lock);
}

void mthca_naming_leave(struct mthca_card *card)
{
	spin_lock_irq(&unnamed_lock);
	list_del(&card->probing);
	spin_unlock_irq(&unnamed_lock);
	wake_up_all(&card_named);
}
