/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the SRQ context of either generation */

#ifndef HW_INFINIHOST_LAYOUT_SRQ_H
#define HW_INFINIHOST_LAYOUT_SRQ_H

#include "field.h"

#define TAVOR_SRQ_CONTEXT           32
#define TAVOR_SRQ_WQE_ADDR_HIGH     IH_DWORD(0x00)
#define TAVOR_SRQ_NEXT_WQE          IH_BITS(0x04, 31, 6)
#define TAVOR_SRQ_WQE_UNITS         IH_BITS(0x04, 5, 0)
#define TAVOR_SRQ_STATE             IH_BITS(0x08, 31, 28)
#define TAVOR_SRQ_PD                IH_BITS(0x08, 23, 0)
#define TAVOR_SRQ_WQE_KEY           IH_DWORD(0x0c)
#define TAVOR_SRQ_UAR               IH_BITS(0x10, 23, 0)
#define TAVOR_SRQ_LIMIT             IH_BITS(0x14, 31, 16)
#define TAVOR_SRQ_AVAILABLE         IH_BITS(0x14, 15, 0)

#define MEM_FREE_SRQ_CONTEXT        48
#define MEM_FREE_SRQ_STATE          IH_BITS(0x00, 31, 28)
#define MEM_FREE_SRQ_LOG_SIZE       IH_BITS(0x00, 27, 24)
#define MEM_FREE_SRQ_WQE_KEY        IH_DWORD(0x04)
#define MEM_FREE_SRQ_RECORD         IH_DWORD(0x08)
#define MEM_FREE_SRQ_LOG_STRIDE     IH_BITS(0x0c, 31, 29)
#define MEM_FREE_SRQ_UAR            IH_BITS(0x0c, 23, 0)
#define MEM_FREE_SRQ_WQE_ADDR_HIGH  IH_DWORD(0x10)
#define MEM_FREE_SRQ_FIRST_WQE      IH_BITS(0x14, 31, 6)
#define MEM_FREE_SRQ_PD             IH_BITS(0x18, 23, 0)
#define MEM_FREE_SRQ_LIMIT          IH_BITS(0x1c, 31, 16)
#define MEM_FREE_SRQ_AVAILABLE      IH_BITS(0x1c, 15, 0)
#define MEM_FREE_SRQ_COUNTER        IH_BITS(0x20, 15, 0)

#endif
