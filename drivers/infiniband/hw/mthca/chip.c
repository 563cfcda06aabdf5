// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The chip table.  No other code looks at a device ID. */

#include <linux/module.h>
#include <linux/pci.h>

#include "chip.h"

static const struct mthca_chip tavor = {
	.name = "MT23108",
	.ports = 2,
	.bridge_id = PCI_DEVICE_ID_MELLANOX_TAVOR_BRIDGE,
	.latest_fw = MTHCA_FW_VERSION(3, 5, 0),
	.preferred_mtu = 1024,
};

static const struct mthca_chip arbel_in_tavor_mode = {
	.name = "MT25208 (MT23108 compat mode)",
	.ports = 2,
	.latest_fw = MTHCA_FW_VERSION(4, 8, 200),
	.preferred_mtu = 2048,
};

static const struct mthca_chip arbel = {
	.name = "MT25208",
	.memfree = true,
	.ports = 2,
	.latest_fw = MTHCA_FW_VERSION(5, 3, 0),
	.quirks = MTHCA_QUIRK_RECV_ERROR_WRAPS,
	.preferred_mtu = 2048,
};

static const struct mthca_chip sinai = {
	.name = "MT25204",
	.memfree = true,
	.ports = 1,
	.latest_fw = MTHCA_FW_VERSION(1, 2, 0),
	.quirks = MTHCA_QUIRK_RECV_ERROR_WRAPS | MTHCA_QUIRK_MIRRORED_KEYS |
		  MTHCA_QUIRK_ALL_RATES,
	.preferred_mtu = 2048,
};

#define MTHCA_ID(vendor, id, chip) \
	{ PCI_VDEVICE(vendor, PCI_DEVICE_ID_MELLANOX_##id), (kernel_ulong_t)&(chip) }

const struct pci_device_id mthca_pci_ids[] = {
	MTHCA_ID(MELLANOX, TAVOR, tavor),
	MTHCA_ID(MELLANOX, ARBEL_COMPAT, arbel_in_tavor_mode),
	MTHCA_ID(MELLANOX, ARBEL, arbel),
	MTHCA_ID(MELLANOX, SINAI, sinai),
	MTHCA_ID(MELLANOX, SINAI_OLD, sinai),
	MTHCA_ID(TOPSPIN, TAVOR, tavor),
	MTHCA_ID(TOPSPIN, ARBEL_COMPAT, arbel_in_tavor_mode),
	MTHCA_ID(TOPSPIN, ARBEL, arbel),
	MTHCA_ID(TOPSPIN, SINAI, sinai),
	MTHCA_ID(TOPSPIN, SINAI_OLD, sinai),
	{ }
};
MODULE_DEVICE_TABLE(pci, mthca_pci_ids);

char *mthca_fw_text(char text[MTHCA_FW_TEXT_SIZE], u64 version)
{
	snprintf(text, MTHCA_FW_TEXT_SIZE, "%u.%u.%u", (u16)(version >> 32), (u16)(version >> 16),
		 (u16)version);
	return text;
}
