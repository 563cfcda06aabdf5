/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the CQ context, the CQE and the CQ doorbell */

#ifndef HW_INFINIHOST_LAYOUT_CQ_H
#define HW_INFINIHOST_LAYOUT_CQ_H

#include "field.h"

/* The context.  RESIZE_CQ takes the ring's address, size and key alone. */
#define CQC_HEALTH              IH_BITS(0x00, 31, 28)
#define CQC_TRANSLATE           IH_BIT(0x00, 18)
#define CQC_IGNORE_OVERRUN      IH_BIT(0x00, 17)
#define CQC_NOTIFY_STATE        IH_BITS(0x00, 11, 8)
#define CQC_RING_ADDR           IH_QWORD(0x04)
#define CQC_LOG_SIZE            IH_BITS(0x0c, 28, 24)
#define CQC_UAR                 IH_BITS(0x0c, 23, 0)
#define CQC_ERROR_EQ            IH_BITS(0x10, 7, 0)         /* Tavor */
#define CQC_EVENT_EQ            IH_BITS(0x14, 7, 0)
#define CQC_PD                  IH_BITS(0x18, 23, 0)
#define CQC_RING_KEY            IH_DWORD(0x1c)
#define CQC_NOTIFIED_AT         IH_DWORD(0x20)
#define CQC_SOLICITED_AT        IH_DWORD(0x24)
#define CQC_CONSUMER            IH_DWORD(0x28)
#define CQC_PRODUCER            IH_DWORD(0x2c)
#define CQC_CQN                 IH_DWORD(0x30)
#define CQC_CONSUMER_RECORD     IH_DWORD(0x34)              /* mem-free */
#define CQC_ARM_RECORD          IH_DWORD(0x38)              /* mem-free */

/* A CQE */
#define CQE_QPN                 IH_DWORD(0x00)
#define CQE_IMMEDIATE           IH_DWORD(0x10)
#define CQE_LENGTH              IH_DWORD(0x14)
#define CQE_WQE                 IH_DWORD(0x18)
#define CQE_OPCODE              IH_BYTE(0x1c)
#define CQE_IS_SEND             IH_BIT(0x1c, 23)
#define CQE_OWNER               IH_BYTE_BITS(0x1f, 7, 7)

/* The CQE of a datagram that was received */
#define CQE_CHECKSUM_HIGH       IH_BYTE(0x04)               /* mem-free */
#define CQE_CHECKSUM_LOW        IH_BYTE(0x08)               /* mem-free */
#define CQE_SOURCE_QPN          IH_BITS(0x08, 23, 0)
#define CQE_SL                  IH_BITS(0x0c, 31, 28)
#define CQE_IP_GOOD             IH_BIT(0x0c, 24)            /* mem-free */
#define CQE_HAS_GRH             IH_BIT(0x0c, 23)
#define CQE_PATH_BITS           IH_BITS(0x0c, 22, 16)
#define CQE_SLID                IH_BITS(0x0c, 15, 0)

/* What QP1 finds in CQE_IMMEDIATE */
#define CQE_GSI_PKEY_INDEX      IH_VALUE_BITS(31, 16)

/* The CQE of an error */
#define CQE_SYNDROME            IH_BYTE(0x10)
#define CQE_MORE_DOORBELLS      IH_BITS(0x10, 15, 0)        /* Tavor */

/* The doorbell's first dword.  The second is the command's argument. */
#define CQ_DB_TAVOR_COMMAND     IH_VALUE_BITS(31, 24)
#define CQ_DB_SEQUENCE          IH_VALUE_BITS(29, 28)       /* mem-free */
#define CQ_DB_MEM_FREE_COMMAND  IH_VALUE_BITS(26, 24)
#define CQ_DB_CQN               IH_VALUE_BITS(23, 0)

#endif
