/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: an entry of the multicast table */

#ifndef HW_INFINIHOST_LAYOUT_MCAST_H
#define HW_INFINIHOST_LAYOUT_MCAST_H

#include "field.h"

#define MGM_NEXT                IH_BITS(0x00, 31, 6)
#define MGM_GID                 IH_BYTES(0x10, 16)

/* The members fill the rest, at a dword each. */
#define MGM_MEMBERS_OFFSET      0x20
#define MEMBER_BYTES            4
#define MEMBER_VALID            IH_BIT(0x00, 31)
#define MEMBER_QPN              IH_BITS(0x00, 23, 0)

#endif
