/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the entries of the MPT and the MTT */

#ifndef HW_INFINIHOST_LAYOUT_REGION_H
#define HW_INFINIHOST_LAYOUT_REGION_H

#include "field.h"

/* An MPT entry.  IhAccess names the single rights. */
#define MPT_FLAGS               IH_DWORD(0x00)
#define MPT_STATE               IH_BITS(0x00, 31, 28)
#define MPT_MEMORY_CYCLES       IH_BIT(0x00, 17)
#define MPT_RIGHTS              IH_BITS(0x00, 14, 10)
#define MPT_PHYSICAL            IH_BIT(0x00, 9)
#define MPT_IS_REGION           IH_BIT(0x00, 8)
#define MPT_PAGE_LOG            IH_BITS(0x04, 4, 0)         /* of 4 KiB */
#define MPT_TAG                 IH_DWORD(0x08)
#define MPT_PD                  IH_BITS(0x0c, 23, 0)
#define MPT_START               IH_QWORD(0x10)
#define MPT_LENGTH              IH_QWORD(0x18)
#define MPT_MTT                 IH_QWORD(0x2c)

/* An MTT entry is a page's address, with this in its low bits. */
#define MTT_PRESENT             IH_VALUE_BITS(0, 0)

/* The mailbox of WRITE_MTT, whose entries follow a header */
#define WRITE_MTT_HEADER_BYTES  16
#define WRITE_MTT_ADDR          IH_QWORD(0x00)

#endif
