// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The software reset.  It also clears the configuration space of the card, and
 * of the PCI-X bridge that is part of some chips.
 */

#include <linux/delay.h>
#include <linux/iopoll.h>

#include "card.h"
#include "params.h"

/* An access during this time can end in a master abort. */
#define QUIET_US		USEC_PER_SEC
#define WAKE_POLL_US		(10 * USEC_PER_MSEC)
#define WAKE_TIMEOUT_US		(10 * USEC_PER_SEC)
#define MAX_READ_REQUEST	4096

/* A bridge's two split transaction controls. */
#define PCI_X_BRIDGE_SPLIT	8

static const int pcie_controls[] = { PCI_EXP_DEVCTL, PCI_EXP_LNKCTL };

void mthca_save_config(struct pci_dev *pdev, struct mthca_config *config)
{
	int pcix = pci_find_capability(pdev, PCI_CAP_ID_PCIX);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(config->header); i++)
		pci_read_config_dword(pdev, i * sizeof(u32), &config->header[i]);
	for (i = 0; i < ARRAY_SIZE(config->pcie); i++)
		pcie_capability_read_word(pdev, pcie_controls[i], &config->pcie[i]);

	config->pcix_at = pcix && pci_is_bridge(pdev) ? pcix + PCI_X_BRIDGE_SPLIT : pcix;
	config->pcix_dwords = pcix ? 1 + pci_is_bridge(pdev) : 0;
	for (i = 0; i < config->pcix_dwords; i++)
		pci_read_config_dword(pdev, config->pcix_at + i * sizeof(u32), &config->pcix[i]);
}

/*
 * Capabilities come first, then the header upwards, and the command register last.  That
 * order has run on real cards.  pci_restore_state() goes downwards, and turns MSI-X on.
 */
static void restore_config(struct pci_dev *pdev, const struct mthca_config *config)
{
	unsigned int i;

	for (i = 0; i < config->pcix_dwords; i++)
		pci_write_config_dword(pdev, config->pcix_at + i * sizeof(u32), config->pcix[i]);
	for (i = 0; i < ARRAY_SIZE(config->pcie); i++)
		pcie_capability_write_word(pdev, pcie_controls[i], config->pcie[i]);
	for (i = PCI_CACHE_LINE_SIZE / sizeof(u32); i < ARRAY_SIZE(config->header); i++)
		pci_write_config_dword(pdev, i * sizeof(u32), config->header[i]);
	pci_write_config_dword(pdev, PCI_COMMAND, config->header[PCI_COMMAND / sizeof(u32)]);
}

/* The vectors stay allocated, and pci_restore_msi_state() turns them on again. */
static void turn_msix_off(struct pci_dev *pdev)
{
	if (pdev->msix_enabled)
		pci_write_config_word(pdev, pdev->msix_cap + PCI_MSIX_FLAGS, 0);
}

/* The bridge that is part of the chip, NULL, or an error pointer. */
static struct pci_dev *own_bridge(struct mthca_card *card)
{
	struct pci_dev *above = pci_upstream_bridge(card->pdev);

	if (!card->chip->bridge_id || !above || above->vendor != card->pdev->vendor ||
	    above->device != card->chip->bridge_id)
		return NULL;
	if (pci_find_capability(above, PCI_CAP_ID_PCIX))
		return above;

	pci_err(card->pdev, "its bridge %s has no PCI-X capability\n", pci_name(above));
	return ERR_PTR(-ENODEV);
}

/* The PCI core holds this lock while it parks the card, and waits for whoever resets it. */
static int lock_config(struct mthca_card *card)
{
	while (!pci_cfg_access_trylock(card->pdev)) {
		if (READ_ONCE(card->plan) != MTHCA_PLAN_RUN)
			return -ECANCELED;
		fsleep(WAKE_POLL_US);
	}
	return 0;
}

static bool answers(struct pci_dev *pdev)
{
	u32 id;

	pci_read_config_dword(pdev, PCI_VENDOR_ID, &id);
	return !PCI_POSSIBLE_ERROR(id);
}

static int tune_read_requests(struct pci_dev *pdev)
{
	int err = 0;

	if (pci_is_pcie(pdev))
		err = pcie_set_readrq(pdev, MAX_READ_REQUEST);
	else if (pci_find_capability(pdev, PCI_CAP_ID_PCIX))
		err = pcix_set_mmrbc(pdev, pcix_get_max_mmrbc(pdev));
	if (err)
		pci_err(pdev, "tune_pci cannot enlarge read requests: %pe\n", ERR_PTR(err));
	return err;
}

/* Leaves the card idle and configured, but not yet a bus master, and without MSI-X. */
int mthca_reset(struct mthca_card *card)
{
	struct pci_dev *bridge = own_bridge(card);
	struct pci_dev *pdev = card->pdev;
	struct mthca_config bridge_config;
	bool awake;
	int err;

	err = PTR_ERR_OR_ZERO(bridge) ?: lock_config(card);
	if (err)
		return err;

	if (bridge)
		mthca_save_config(bridge, &bridge_config);
	/* After a fault the registers may not even be decoded. */
	restore_config(pdev, &card->config);
	turn_msix_off(pdev);

	writel(swab32(1), card->control + MTHCA_REG_RESET);
	/* msleep() would add the timer wheel's slack, of up to an eighth. */
	usleep_range(QUIET_US, QUIET_US + USEC_PER_MSEC);
	err = read_poll_timeout(answers, awake, awake, WAKE_POLL_US, WAKE_TIMEOUT_US, false,
				bridge ?: pdev);
	if (bridge)
		restore_config(bridge, &bridge_config);
	restore_config(pdev, &card->config);
	pci_cfg_access_unlock(pdev);

	if (err) {
		pci_err(pdev, "the card does not come back from its reset\n");
		return -ENODEV;
	}
	return mthca_params.tune_pci ? tune_read_requests(pdev) : 0;
}
