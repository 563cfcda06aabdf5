/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the QP context, its paths and address vectors */

#ifndef HW_INFINIHOST_LAYOUT_QP_H
#define HW_INFINIHOST_LAYOUT_QP_H

#include "field.h"

/* The input modifier of a QP's commands */
#define QP_WANTS_DRAINED_EVENT  IH_VALUE_BITS(31, 31)
#define QP_OR_EE_NUMBER         IH_VALUE_BITS(30, 0)

/* Their mailbox */
#define QP_MAILBOX_OPTIONS      IH_DWORD(0x00)
#define QP_MAILBOX_CONTEXT      IH_BYTES(0x08, 0xc0)

/* The context */
#define QPC_STATE               IH_BITS(0x00, 31, 28)
#define QPC_SERVICE             IH_BITS(0x00, 18, 16)
#define QPC_MIGRATION           IH_BITS(0x00, 12, 11)
#define QPC_WQE_EVENTS          IH_BIT(0x00, 8)
#define QPC_TAVOR_SCHEDULER     IH_BITS(0x04, 3, 0)
#define QPC_MTU                 IH_BITS(0x08, 31, 29)
#define QPC_LOG_MAX_MESSAGE     IH_BITS(0x08, 28, 24)
#define QPC_RQ_LOG_SIZE         IH_BITS(0x08, 22, 19)       /* mem-free */
#define QPC_RQ_LOG_STRIDE       IH_BITS(0x08, 18, 16)       /* mem-free */
#define QPC_SQ_LOG_SIZE         IH_BITS(0x08, 14, 11)       /* mem-free */
#define QPC_SQ_LOG_STRIDE       IH_BITS(0x08, 10, 8)        /* mem-free */
#define QPC_SPECIAL_LKEY        IH_BIT(0x08, 4)             /* mem-free */
#define QPC_MEM_FREE_SCHEDULER  IH_BITS(0x08, 3, 0)
#define QPC_UAR                 IH_BITS(0x0c, 23, 0)
#define QPC_QPN                 IH_BITS(0x10, 23, 0)
#define QPC_PEER_QPN            IH_BITS(0x14, 23, 0)
#define QPC_PRIMARY_PATH        IH_BYTES(0x20, 32)
#define QPC_ALTERNATE_PATH      IH_BYTES(0x40, 32)
#define QPC_RD_DOMAIN           IH_BITS(0x60, 23, 0)
#define QPC_PD                  IH_BITS(0x64, 23, 0)
#define QPC_WQE_ADDR_HIGH       IH_DWORD(0x68)
#define QPC_WQE_KEY             IH_DWORD(0x6c)
#define QPC_LOG_ACK_EVERY       IH_BITS(0x70, 31, 28)
#define QPC_LOG_IN_FLIGHT       IH_BITS(0x70, 27, 24)
#define QPC_LOG_READS_OUT       IH_BITS(0x70, 23, 21)
#define QPC_RETRIES             IH_BITS(0x70, 18, 16)
#define QPC_MAY_SEND            IH_BITS(0x70, 15, 13)
#define QPC_FAST_REG            IH_BIT(0x70, 11)            /* mem-free */
#define QPC_RNR_RETRIES_LEFT    IH_BITS(0x70, 10, 8)
#define QPC_RETRIES_LEFT        IH_BITS(0x70, 7, 5)
#define QPC_IGNORE_CREDITS      IH_BIT(0x70, 4)
#define QPC_SQ_SIGNAL_ALL       IH_BIT(0x70, 3)
#define QPC_SEND_PSN            IH_BITS(0x78, 23, 0)
#define QPC_SQ_CQN              IH_BITS(0x7c, 23, 0)
#define QPC_SQ_ADDR             IH_DWORD(0x80)              /* mem-free */
#define QPC_SQ_RECORD           IH_DWORD(0x84)              /* mem-free */
#define QPC_ACKNOWLEDGED_PSN    IH_BITS(0x88, 23, 0)
#define QPC_SEND_SEQUENCE       IH_BITS(0x8c, 23, 0)
#define QPC_LOG_READS_IN        IH_BITS(0x90, 23, 21)
#define QPC_MAY_ACCEPT          IH_BITS(0x90, 15, 13)
#define QPC_ACCEPT_READ         IH_BIT(0x90, 15)
#define QPC_ACCEPT_WRITE        IH_BIT(0x90, 14)
#define QPC_ACCEPT_ATOMIC       IH_BIT(0x90, 13)
#define QPC_NO_CREDITS          IH_BIT(0x90, 4)
#define QPC_RQ_SIGNAL_ALL       IH_BIT(0x90, 3)
#define QPC_RNR_TIMER           IH_BITS(0x94, 28, 24)
#define QPC_RECV_PSN            IH_BITS(0x94, 23, 0)
#define QPC_RDB_ADDR            IH_BITS(0x98, 31, 5)
#define QPC_RQ_CQN              IH_BITS(0x9c, 23, 0)
#define QPC_RQ_ADDR             IH_DWORD(0xa0)              /* mem-free */
#define QPC_RQ_RECORD           IH_DWORD(0xa4)              /* mem-free */
#define QPC_QKEY                IH_DWORD(0xa8)
#define QPC_HAS_SRQ             IH_BIT(0xac, 24)
#define QPC_SRQN                IH_BITS(0xac, 23, 0)
#define QPC_COUNTERS            IH_BYTES(0xb0, 8)
#define QPC_MSN                 IH_BITS(0xb0, 23, 0)
#define QPC_RQ_COUNTER          IH_BITS(0xb4, 31, 16)       /* mem-free */
#define QPC_SQ_COUNTER          IH_BITS(0xb4, 15, 0)        /* mem-free */

/* What a path and an address vector share */
#define PATH_PORT               IH_BITS(0x00, 25, 24)
#define PATH_HAS_GRH            IH_BIT(0x04, 23)
#define PATH_SOURCE_BITS        IH_BITS(0x04, 22, 16)
#define PATH_DLID               IH_BITS(0x04, 15, 0)
#define PATH_GID_INDEX          IH_BITS(0x08, 21, 16)
#define PATH_STATIC_RATE        IH_BITS(0x08, 10, 8)
#define PATH_HOP_LIMIT          IH_BITS(0x08, 7, 0)
#define PATH_SL                 IH_BITS(0x0c, 31, 28)
#define PATH_CLASS_AND_FLOW     IH_BITS(0x0c, 27, 0)
#define PATH_DGID               IH_BYTES(0x10, 16)

/* A path alone */
#define PATH_PKEY_INDEX         IH_BITS(0x00, 6, 0)
#define PATH_RNR_RETRIES        IH_BITS(0x04, 31, 29)
#define PATH_ACK_TIMEOUT        IH_BITS(0x08, 31, 27)

/* An address vector alone */
#define AV_PD                   IH_BITS(0x00, 23, 0)
#define AV_GID_FILLER           IH_DWORD(0x1c)              /* without a GRH */

#endif
