/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Mailboxes for ports, management datagrams and multicast groups. */
#ifndef MTHCA_HW_PORT_H
#define MTHCA_HW_PORT_H

#include "layout.h"

struct mthca_init_ib_box {
	__be32 link;
	__be32 gids;
	__be32 pkeys;
	__be32 reserved[61];
};

#define MTHCA_INIT_IB_MTU		GENMASK(15, 12)
#define MTHCA_INIT_IB_WIDTHS		GENMASK(11, 8)
#define MTHCA_INIT_IB_VLS		GENMASK(7, 4)

struct mthca_set_ib_box {
	__be32 flags;
	__be32 capabilities;
	__be32 reserved[14];
};

#define MTHCA_SET_IB_CLEAR_QKEY_COUNTER	BIT(0)

/* The variants of CONF_SPECIAL_QP. */
#define MTHCA_SPECIAL_SMI		0
#define MTHCA_SPECIAL_GSI		1

/* MAD_IFC's input: the MAD, then how it arrived. */
struct mthca_mad_box {
	u8 mad[256];
	__be32 local_qpn;
	__be32 reserved0;
	__be32 source_qpn;
	__be32 source;		/* as in a CQE */
	__be32 pkey_index;
	__be32 reserved1[11];
	u8 grh[40];
	u8 reserved2[152];
};

#define MTHCA_MAD_SKIP_MKEY		BIT(0)
#define MTHCA_MAD_SKIP_BKEY		BIT(1)
#define MTHCA_MAD_HAS_ARRIVAL		BIT(2)
#define MTHCA_MAD_SOURCE_LID		GENMASK(31, 16)

MTHCA_ASSERT_AT(mthca_mad_box, source, 0x10c);
MTHCA_ASSERT_AT(mthca_mad_box, grh, 0x140);
MTHCA_ASSERT_SIZE(mthca_mad_box, 0x200);

/* The two management classes that the vendor's tools use. */
#define MTHCA_CLASS_VENDOR_A		0x09
#define MTHCA_CLASS_VENDOR_B		0x0a

#define MTHCA_GROUP_MEMBERS		56

struct mthca_group_entry {
	__be32 link;
	__be32 reserved[3];
	u8 mgid[16];
	__be32 member[MTHCA_GROUP_MEMBERS];
};

#define MTHCA_GROUP_NEXT		GENMASK(31, 6)
#define MTHCA_GROUP_MEMBER_VALID	BIT(31)
#define MTHCA_GROUP_HASH		GENMASK(15, 0)

MTHCA_ASSERT_SIZE(mthca_group_entry, 256);

/* DIAG_RPRT's transport report is an array of 32-bit counters. */
#define MTHCA_DIAG_TRANSPORT		2
#define MTHCA_DIAG_DWORDS		128

#endif
