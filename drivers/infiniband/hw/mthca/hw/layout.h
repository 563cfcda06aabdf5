/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What every layout needs.  The card's registers, mailboxes and queue entries
 * are big-endian, and masks apply to a field after conversion to CPU order.
 */
#ifndef MTHCA_HW_LAYOUT_H
#define MTHCA_HW_LAYOUT_H

#include <linux/bitfield.h>
#include <linux/bits.h>
#include <linux/build_bug.h>
#include <linux/sizes.h>
#include <linux/stddef.h>
#include <linux/types.h>

#define MTHCA_ASSERT_AT(type, member, offset) \
	static_assert(offsetof(struct type, member) == (offset))
#define MTHCA_ASSERT_SIZE(type, size) \
	static_assert(sizeof(struct type) == (size))

/* The card's own page, whatever the host's is. */
#define MTHCA_PAGE_SHIFT	12
#define MTHCA_PAGE_SIZE		SZ_4K

/* The number of a QP, CQ, SRQ, PD or UAR, and a PSN. */
#define MTHCA_NUMBER		GENMASK(23, 0)

/* The last dword of a CQE or EQE ends in this bit. */
#define MTHCA_CARD_OWNS		0x80

#endif
