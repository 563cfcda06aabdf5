/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the mailboxes in which a card describes itself */

#ifndef HW_INFINIHOST_LAYOUT_QUERY_H
#define HW_INFINIHOST_LAYOUT_QUERY_H

#include "field.h"

/* QUERY_FW */
#define FW_PAGES                IH_BITS(0x00, 31, 16)       /* mem-free */
#define FW_MAJOR                IH_BITS(0x00, 15, 0)
#define FW_SUBMINOR             IH_BITS(0x04, 31, 16)
#define FW_MINOR                IH_BITS(0x04, 15, 0)
#define FW_INTERFACE_REVISION   IH_BITS(0x08, 15, 0)
#define FW_LOG_COMMANDS         IH_BITS(0x0c, 7, 0)
#define FW_HAS_DOORBELL         IH_BIT(0x10, 0)
#define FW_DDR_FIRST            IH_QWORD(0x20)              /* Tavor */
#define FW_DDR_LAST             IH_QWORD(0x28)              /* Tavor */
#define FW_CLEAR_INTERRUPT      IH_QWORD(0x20)              /* mem-free */
#define FW_ERROR_BUFFER         IH_QWORD(0x30)
#define FW_ERROR_BUFFER_DWORDS  IH_DWORD(0x38)
#define FW_EQ_ARM               IH_QWORD(0x40)              /* mem-free */
#define FW_EQ_CONSUMERS         IH_QWORD(0x48)              /* mem-free */
#define FW_DOORBELL_OFFSET(i)   IH_WORD(0x50 + 2 * (i))
#define FW_DOORBELL_BASE        IH_QWORD(0x60)

/* QUERY_DDR and ENABLE_LAM, up to the first memory module */
#define DDR_FIRST               IH_QWORD(0x00)
#define DDR_LAST                IH_QWORD(0x08)
#define DDR_HIDDEN              IH_BIT(0x10, 4)
#define DDR_PROTECTION          IH_BITS(0x10, 1, 0)
#define DDR_MODULE_HIDDEN       IH_BIT(0x40, 25)
#define DDR_MODULE_MIB          IH_BITS(0x40, 15, 0)
#define DDR_MODULE_START        IH_QWORD(0x50)

/* QUERY_DEV_LIM */
#define LIM_LOG_SRQ_WQES        IH_BITS(0x10, 31, 24)
#define LIM_LOG_QP_WQES         IH_BITS(0x10, 23, 16)
#define LIM_LOG_RESERVED_QPS    IH_BITS(0x10, 11, 8)
#define LIM_LOG_QPS             IH_BITS(0x10, 4, 0)
#define LIM_LOG_RESERVED_SRQS   IH_BITS(0x14, 31, 28)
#define LIM_LOG_SRQS            IH_BITS(0x14, 20, 16)
#define LIM_LOG_CQES            IH_BITS(0x18, 23, 16)
#define LIM_LOG_RESERVED_CQS    IH_BITS(0x18, 11, 8)
#define LIM_LOG_CQS             IH_BITS(0x18, 4, 0)
#define LIM_LOG_EQES            IH_BITS(0x1c, 31, 24)
#define LIM_LOG_MPTS            IH_BITS(0x1c, 21, 16)
#define LIM_LOG_EQS             IH_BITS(0x1c, 2, 0)
#define LIM_LOG_RESERVED_MTT    IH_BITS(0x20, 31, 28)
#define LIM_LOG_REGION_BYTES    IH_BITS(0x20, 23, 16)
#define LIM_LOG_RESERVED_MPTS   IH_BITS(0x20, 11, 8)
#define LIM_LOG_MTT             IH_BITS(0x20, 5, 0)
#define LIM_LOG_ADDRESS_VECTORS IH_BITS(0x24, 5, 0)
#define LIM_LOG_READS_OUT       IH_BITS(0x28, 21, 16)
#define LIM_LOG_READS_IN        IH_BITS(0x28, 5, 0)
#define LIM_LOG_RDB_ENTRIES     IH_BITS(0x2c, 5, 0)
#define LIM_ACK_DELAY           IH_BITS(0x34, 20, 16)
#define LIM_MTU                 IH_BITS(0x34, 15, 12)
#define LIM_WIDTHS              IH_BITS(0x34, 11, 8)
#define LIM_DATA_VLS            IH_BITS(0x34, 7, 4)
#define LIM_PORTS               IH_BITS(0x34, 3, 0)
#define LIM_LOG_GIDS            IH_BITS(0x38, 3, 0)
#define LIM_STATIC_RATES        IH_BITS(0x3c, 31, 16)
#define LIM_LOG_PKEYS           IH_BITS(0x3c, 3, 0)
#define LIM_FEATURES            IH_DWORD(0x44)
#define LIM_RESERVED_UARS       IH_BITS(0x48, 31, 28)
#define LIM_LOG_UAR_AREA_MIB    IH_BITS(0x48, 21, 16)
#define LIM_LOG_PAGE_BYTES      IH_BITS(0x48, 7, 0)
#define LIM_SEND_POINTERS       IH_BITS(0x50, 23, 16)
#define LIM_SEND_WQE_BYTES      IH_BITS(0x50, 15, 0)
#define LIM_RECV_POINTERS       IH_BITS(0x54, 23, 16)
#define LIM_RECV_WQE_BYTES      IH_BITS(0x54, 15, 0)
#define LIM_LOG_GROUP_MEMBERS   IH_BITS(0x60, 23, 16)
#define LIM_LOG_GROUPS          IH_BITS(0x60, 7, 0)
#define LIM_RESERVED_PDS        IH_BITS(0x64, 31, 28)
#define LIM_LOG_PDS             IH_BITS(0x64, 21, 16)
#define LIM_EE_BYTES            IH_BITS(0x80, 31, 16)
#define LIM_QP_BYTES            IH_BITS(0x80, 15, 0)
#define LIM_EXTENDED_EE_BYTES   IH_BITS(0x84, 31, 16)
#define LIM_EXTENDED_QP_BYTES   IH_BITS(0x84, 15, 0)
#define LIM_EQ_BYTES            IH_BITS(0x88, 31, 16)
#define LIM_CQ_BYTES            IH_BITS(0x88, 15, 0)
#define LIM_SRQ_BYTES           IH_BITS(0x8c, 31, 16)
#define LIM_UAR_SCRATCH_BYTES   IH_BITS(0x8c, 15, 0)
#define LIM_MTT_BYTES           IH_BITS(0x90, 31, 16)
#define LIM_MPT_BYTES           IH_BITS(0x90, 15, 0)
#define LIM_ICM_BYTES           IH_QWORD(0xa0)

/* QUERY_ADAPTER */
#define ADAPTER_VENDOR          IH_DWORD(0x00)              /* Tavor */
#define ADAPTER_DEVICE          IH_DWORD(0x04)              /* Tavor */
#define ADAPTER_REVISION        IH_DWORD(0x08)              /* Tavor */
#define ADAPTER_INTERRUPT_PIN   IH_BITS(0x10, 31, 24)
#define ADAPTER_BOARD_ID        IH_BYTES(0xf0, 16)          /* swapped dwords */

/* The vendor's part of QUERY_ADAPTER on a Topspin board */
#define TOPSPIN_OPENING         IH_WORD(0x20)
#define TOPSPIN_BOARD           IH_BYTES(0x40, 64)
#define TOPSPIN_CLOSING         IH_WORD(0xfe)

#endif
