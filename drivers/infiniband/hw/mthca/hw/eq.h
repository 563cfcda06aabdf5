/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Event queues. */
#ifndef MTHCA_HW_EQ_H
#define MTHCA_HW_EQ_H

#include "layout.h"

/* The card has 64, but 32 fit in one dword of its cause and arm registers. */
#define MTHCA_MAX_EQS			32
#define MTHCA_MAX_EQ_SLOTS		SZ_128K

struct mthca_eq_context {
	__be32 flags;
	__be32 ring_high;
	__be32 ring_low;
	__be32 size_and_uar;
	__be32 tavor_pdn;
	__be32 interrupt;
	__be32 memfree_pdn;
	__be32 ring_key;
	__be32 reserved[8];
};

#define MTHCA_EQ_CARD_OWNED		BIT(24)
#define MTHCA_EQ_TRANSLATE		BIT(18)
#define MTHCA_EQ_STATE			GENMASK(11, 8)
#define MTHCA_EQ_TAVOR_ARMED		1
#define MTHCA_EQ_MEMFREE_ARMED		9
#define MTHCA_EQ_LOG_SLOTS		GENMASK(28, 24)
#define MTHCA_EQ_MESSAGE_INTERRUPT	0x80
#define MTHCA_MAP_EQ_REMOVE		BIT(31)

MTHCA_ASSERT_AT(mthca_eq_context, ring_key, 0x1c);
MTHCA_ASSERT_SIZE(mthca_eq_context, 64);

enum mthca_event_type {
	MTHCA_EVENT_COMPLETION		= 0x00,
	MTHCA_EVENT_MIGRATED		= 0x01,
	MTHCA_EVENT_ESTABLISHED		= 0x02,
	MTHCA_EVENT_DRAINED		= 0x03,
	MTHCA_EVENT_CQ_FAILED		= 0x04,
	MTHCA_EVENT_QP_FAILED		= 0x05,
	MTHCA_EVENT_MIGRATION_FAILED	= 0x07,
	MTHCA_EVENT_CARD_FAILED		= 0x08,
	MTHCA_EVENT_PORT		= 0x09,
	MTHCA_EVENT_COMMAND		= 0x0a,
	MTHCA_EVENT_DDR_CORRECTED	= 0x0e,
	MTHCA_EVENT_EQ_OVERFLOW		= 0x0f,
	MTHCA_EVENT_INVALID_REQUEST	= 0x10,
	MTHCA_EVENT_ACCESS_VIOLATION	= 0x11,
	MTHCA_EVENT_SRQ_FAILED		= 0x12,
	MTHCA_EVENT_LAST_WQE		= 0x13,
	MTHCA_EVENT_SRQ_LIMIT		= 0x14,
};

struct mthca_eqe {
	u8 reserved0;
	u8 type;
	u8 reserved1;
	u8 subtype;
	__be32 subject;		/* a queue's number, or a command's token */
	__be32 reserved2;
	__be32 detail;
	__be64 result;
	u8 reserved3[7];
	u8 owner;
};

#define MTHCA_EQE_TOKEN			GENMASK(15, 0)
#define MTHCA_EQE_STATUS		GENMASK(7, 0)
#define MTHCA_EQE_CQ_OVERRUN		1
#define MTHCA_EQE_PORT			GENMASK(29, 28)
#define MTHCA_EQE_PORT_ACTIVE		4

MTHCA_ASSERT_AT(mthca_eqe, result, 0x10);
MTHCA_ASSERT_SIZE(mthca_eqe, 32);

#endif
