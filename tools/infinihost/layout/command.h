/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the command register */

#ifndef HW_INFINIHOST_LAYOUT_COMMAND_H
#define HW_INFINIHOST_LAYOUT_COMMAND_H

#include "field.h"

/* A command's dwords, in the register or at the command doorbell */
#define HCR_IN_PARAM_HIGH       IH_DWORD(0x00)
#define HCR_IN_PARAM_LOW        IH_DWORD(0x04)
#define HCR_IN_MODIFIER         IH_DWORD(0x08)
#define HCR_OUT_PARAM_HIGH      IH_DWORD(0x0c)
#define HCR_OUT_PARAM_LOW       IH_DWORD(0x10)
#define HCR_TOKEN               IH_BITS(0x14, 31, 16)
#define HCR_STATUS              IH_BITS(0x18, 31, 24)
#define HCR_GO                  IH_BIT(0x18, 23)
#define HCR_EVENT               IH_BIT(0x18, 22)
#define HCR_OP_MODIFIER         IH_BITS(0x18, 15, 12)
#define HCR_OPCODE              IH_BITS(0x18, 11, 0)

/* The op modifier of HW2SW_MPT, HW2SW_EQ and HW2SW_CQ */
#define HW2SW_NO_OUTPUT         IH_VALUE_BITS(0, 0)

#endif
