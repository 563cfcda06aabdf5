/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: WQEs, and the doorbells that announce them */

#ifndef HW_INFINIHOST_LAYOUT_WQE_H
#define HW_INFINIHOST_LAYOUT_WQE_H

#include "field.h"

/* The header.  Its link describes the next WQE. */
#define WQE_LINK                IH_QWORD(0x00)
#define WQE_NEXT                IH_DWORD(0x00)
#define WQE_NEXT_ADDR           IH_BITS(0x00, 31, 6)
#define WQE_NEXT_OPCODE         IH_BITS(0x00, 4, 0)
#define WQE_NEW_DOORBELL        IH_BIT(0x04, 7)
#define WQE_NEXT_FENCE          IH_BIT(0x04, 6)
#define WQE_NEXT_UNITS          IH_BITS(0x04, 5, 0)
#define WQE_L4_CHECKSUM         IH_BIT(0x08, 5)             /* mem-free */
#define WQE_IP_CHECKSUM         IH_BIT(0x08, 4)             /* mem-free */
#define WQE_COMPLETE            IH_BIT(0x08, 3)
#define WQE_SOLICIT             IH_BIT(0x08, 1)
#define WQE_NOT_RAW             IH_BIT(0x08, 0)
#define WQE_IMMEDIATE           IH_DWORD(0x0c)

/* What the header of a raw send has instead */
#define MLX_VL15                IH_BIT(0x08, 17)
#define MLX_KEEP_SLID           IH_BIT(0x08, 16)
#define MLX_STATIC_RATE         IH_BITS(0x08, 14, 12)
#define MLX_ICRC                IH_BITS(0x08, 5, 4)
#define MLX_DLID                IH_BITS(0x0c, 31, 16)

/* After the header of an RDMA operation or an atomic */
#define WQE_REMOTE_ADDR         IH_QWORD(0x10)
#define WQE_REMOTE_KEY          IH_DWORD(0x18)
#define WQE_SWAP_ADD            IH_QWORD(0x20)
#define WQE_COMPARE             IH_QWORD(0x28)

/* After the header of a datagram */
#define WQE_DATAGRAM            IH_BYTES(0x10, 48)
#define DATAGRAM_AV             IH_BYTES(0x00, 32)          /* mem-free */
#define DATAGRAM_AV_KEY         IH_DWORD(0x04)              /* Tavor */
#define DATAGRAM_AV_ADDR        IH_QWORD(0x08)              /* Tavor */
#define DATAGRAM_QPN            IH_BITS(0x20, 23, 0)
#define DATAGRAM_QKEY           IH_DWORD(0x24)
#define DATAGRAM_USE_OWN_QKEY   IH_BIT(0x24, 31)

/* A data segment, which is a pointer or holds its data after a header */
#define SEGMENT_IS_INLINE       IH_BIT(0x00, 31)
#define POINTER_LENGTH          IH_DWORD(0x00)
#define POINTER_KEY             IH_DWORD(0x04)
#define POINTER_ADDR            IH_QWORD(0x08)
#define INLINE_LENGTH           IH_BITS(0x00, 9, 0)
#define INLINE_HEADER_BYTES     4

/* The send doorbell */
#define SEND_DB_ADDR            IH_BITS(0x00, 31, 6)        /* Tavor */
#define SEND_DB_COUNT           IH_BITS(0x00, 31, 24)       /* mem-free */
#define SEND_DB_POSTED_BEFORE   IH_BITS(0x00, 23, 8)        /* mem-free */
#define SEND_DB_FENCE           IH_BIT(0x00, 5)
#define SEND_DB_OPCODE          IH_BITS(0x00, 4, 0)
#define SEND_DB_QPN             IH_BITS(0x04, 31, 8)
#define SEND_DB_UNITS           IH_BITS(0x04, 5, 0)

/* Tavor's receive doorbell */
#define RECV_DB_ADDR            IH_BITS(0x00, 31, 6)
#define RECV_DB_UNITS           IH_BITS(0x00, 5, 0)         /* 0 for an SRQ */
#define RECV_DB_QUEUE           IH_BITS(0x04, 31, 8)
#define RECV_DB_COUNT           IH_BITS(0x04, 7, 0)         /* 0 for 256 */

#endif
