/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* All that differs from one InfiniHost to the next. */
#ifndef MTHCA_CHIP_H
#define MTHCA_CHIP_H

#include <linux/bits.h>
#include <linux/mod_devicetable.h>
#include <linux/types.h>

#define MTHCA_MAX_PORTS 2

#define MTHCA_FW_VERSION(major, minor, patch) \
	((u64)(major) << 32 | (u64)(minor) << 16 | (patch))
#define MTHCA_FW_TEXT_SIZE sizeof("65535.65535.65535")

enum mthca_quirk {
	/* Keys are looked up faster if two of their bits are kept equal. */
	MTHCA_QUIRK_MIRRORED_KEYS	= BIT(0),
	/* An error CQE may put a ring's last receive just below the ring. */
	MTHCA_QUIRK_RECV_ERROR_WRAPS	= BIT(1),
	/* All four static rates work, even if the firmware lists none. */
	MTHCA_QUIRK_ALL_RATES		= BIT(2),
};

/**
 * struct mthca_chip - one row of the chip table
 * @name: as shown in hca_type
 * @memfree: contexts live in host memory, as opposed to Tavor mode
 * @ports: the most that firmware may report
 * @bridge_id: PCI device ID of the bridge that is part of the chip, or 0
 * @latest_fw: the newest firmware known
 * @quirks: a mask of &enum mthca_quirk
 * @preferred_mtu: in bytes, at which RC is reported to be fastest
 */
struct mthca_chip {
	const char *name;
	bool memfree;
	u8 ports;
	u16 bridge_id;
	u64 latest_fw;
	unsigned int quirks;
	unsigned int preferred_mtu;
};

extern const struct pci_device_id mthca_pci_ids[];

char *mthca_fw_text(char text[MTHCA_FW_TEXT_SIZE], u64 version);

static inline const struct mthca_chip *
mthca_chip_of(const struct pci_device_id *id)
{
	return (const struct mthca_chip *)id->driver_data;
}

#endif
