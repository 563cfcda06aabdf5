/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the mailbox of INIT_HCA and QUERY_HCA */

#ifndef HW_INFINIHOST_LAYOUT_PROFILE_H
#define HW_INFINIHOST_LAYOUT_PROFILE_H

#include "field.h"

#define HCA_FAST_KEYS           IH_BIT(0x0c, 0)
#define HCA_CHECKSUMS           IH_BIT(0x14, 3)
#define HCA_BIG_ENDIAN_HOST     IH_BIT(0x14, 1)
#define HCA_CHECK_AV_PORT       IH_BIT(0x14, 0)

/* Contexts.  Some bases leave their low bits to the table's size. */
#define HCA_QP_BASE             IH_QWORD_BITS(0x30, 63, 7)
#define HCA_LOG_QPS             IH_BITS(0x34, 4, 0)
#define HCA_EE_BASE             IH_QWORD_BITS(0x40, 63, 7)
#define HCA_SRQ_BASE            IH_QWORD_BITS(0x48, 63, 5)
#define HCA_LOG_SRQS            IH_BITS(0x4c, 4, 0)
#define HCA_CQ_BASE             IH_QWORD_BITS(0x50, 63, 6)
#define HCA_LOG_CQS             IH_BITS(0x54, 4, 0)
#define HCA_EXTENDED_QP_BASE    IH_QWORD(0x60)
#define HCA_EXTENDED_EE_BASE    IH_QWORD(0x70)
#define HCA_EQ_BASE             IH_QWORD_BITS(0x80, 63, 6)
#define HCA_LOG_EQS             IH_BITS(0x84, 3, 0)
#define HCA_RDB_BASE            IH_QWORD(0x90)

/* Multicast */
#define HCA_MCAST_BASE          IH_QWORD(0xc0)
#define HCA_LOG_MCAST_BYTES     IH_BITS(0xd0, 15, 0)
#define HCA_MCAST_BUCKETS       IH_BITS(0xd4, 16, 0)
#define HCA_LOG_MCAST_ENTRIES   IH_BITS(0xd8, 4, 0)

/* Translation */
#define HCA_MPT_BASE            IH_QWORD(0xf0)
#define HCA_LOG_MTT_SEGMENT     IH_BITS(0xf8, 18, 16)       /* of 64 bytes */
#define HCA_LOG_MPTS            IH_BITS(0xf8, 5, 0)
#define HCA_MTT_BASE            IH_QWORD(0x100)

/* UARs */
#define HCA_UAR_AREA            IH_QWORD(0x120)             /* output */
#define HCA_UAR_SIZES           IH_DWORD(0x128)
#define HCA_UAR_CONTEXT_EXCESS  IH_BITS(0x128, 21, 20)      /* the size's top */
#define HCA_LOG_UAR_CONTEXT     IH_BITS(0x128, 19, 16)      /* of 4 KiB */
#define HCA_LOG_UARS            IH_BITS(0x128, 11, 8)
#define HCA_LOG_UAR_PAGE        IH_BITS(0x128, 7, 0)        /* of 4 KiB */
#define HCA_UAR_SCRATCH_BASE    IH_QWORD(0x130)
#define HCA_UAR_CONTEXT_BASE    IH_QWORD(0x138)

#endif
