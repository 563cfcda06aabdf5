/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the commands that concern a port */

#ifndef HW_INFINIHOST_LAYOUT_PORT_H
#define HW_INFINIHOST_LAYOUT_PORT_H

#include "field.h"

/* The mailbox of INIT_IB */
#define INIT_IB_HAS_SYSTEM_GUID IH_BIT(0x00, 18)
#define INIT_IB_HAS_NODE_GUID   IH_BIT(0x00, 17)
#define INIT_IB_HAS_PORT_GUID   IH_BIT(0x00, 16)
#define INIT_IB_MTU             IH_BITS(0x00, 15, 12)
#define INIT_IB_WIDTHS          IH_BITS(0x00, 11, 8)
#define INIT_IB_DATA_VLS        IH_BITS(0x00, 7, 4)
#define INIT_IB_GIDS            IH_BITS(0x04, 15, 0)
#define INIT_IB_PKEYS           IH_BITS(0x08, 15, 0)
#define INIT_IB_PORT_GUID       IH_QWORD(0x10)
#define INIT_IB_NODE_GUID       IH_QWORD(0x18)
#define INIT_IB_SYSTEM_GUID     IH_QWORD(0x20)

/* The mailbox of SET_IB */
#define SET_IB_HAS_SYSTEM_GUID  IH_BIT(0x00, 18)
#define SET_IB_CLEAR_QKEY_COUNT IH_BIT(0x00, 0)
#define SET_IB_CAPABILITIES     IH_DWORD(0x04)
#define SET_IB_SYSTEM_GUID      IH_QWORD(0x08)

/* The input modifier of MAD_IFC */
#define MAD_IFC_SLID            IH_VALUE_BITS(31, 16)
#define MAD_IFC_PORT            IH_VALUE_BITS(7, 0)

#endif
