/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the EQ context, the EQE and the EQ doorbell */

#ifndef HW_INFINIHOST_LAYOUT_EQ_H
#define HW_INFINIHOST_LAYOUT_EQ_H

#include "field.h"

/* The context */
#define EQC_HEALTH              IH_BITS(0x00, 31, 28)
#define EQC_OWNER               IH_BITS(0x00, 27, 24)
#define EQC_TRANSLATE           IH_BIT(0x00, 18)
#define EQC_IGNORE_OVERFLOW     IH_BIT(0x00, 17)
#define EQC_STATE               IH_BITS(0x00, 11, 8)
#define EQC_RING_ADDR           IH_QWORD(0x04)
#define EQC_LOG_SIZE            IH_BITS(0x0c, 28, 24)
#define EQC_UAR                 IH_BITS(0x0c, 23, 0)
#define EQC_TAVOR_PD            IH_BITS(0x10, 23, 0)
#define EQC_INTERRUPT           IH_BITS(0x14, 7, 0)
#define EQC_LOST                IH_DWORD(0x18)              /* Tavor */
#define EQC_MEM_FREE_PD         IH_BITS(0x18, 23, 0)
#define EQC_RING_KEY            IH_DWORD(0x1c)
#define EQC_CONSUMER            IH_DWORD(0x28)
#define EQC_PRODUCER            IH_DWORD(0x2c)

/* The value of EQC_INTERRUPT, unless it names a pin */
#define INTERRUPT_IS_MESSAGE    IH_VALUE_BITS(7, 7)
#define INTERRUPT_VECTOR        IH_VALUE_BITS(5, 0)

/* An EQE.  Its subject is the number of a CQ, a QP or an SRQ. */
#define EQE_TYPE                IH_BYTE(0x01)
#define EQE_SUBTYPE             IH_BYTE(0x03)
#define EQE_SUBJECT             IH_DWORD(0x04)
#define EQE_DETAIL              IH_DWORD(0x0c)
#define EQE_OWNER               IH_BYTE_BITS(0x1f, 7, 7)

/* What some types have in place of a subject and a detail */
#define EQE_COMMAND_TOKEN       IH_BITS(0x04, 15, 0)
#define EQE_COMMAND_STATUS      IH_BITS(0x0c, 7, 0)
#define EQE_COMMAND_RESULT      IH_QWORD(0x10)
#define EQE_PORT                IH_BITS(0x0c, 29, 28)
#define EQE_OVERFLOW_CAUSE      IH_BITS(0x0c, 7, 0)

/* Tavor's doorbell */
#define EQ_DB_COMMAND           IH_BITS(0x00, 31, 24)
#define EQ_DB_EQN               IH_BITS(0x00, 5, 0)
#define EQ_DB_CQN               IH_BITS(0x04, 23, 0)

/* The input modifier of MAP_EQ */
#define MAP_EQ_UNMAP            IH_VALUE_BITS(31, 31)
#define MAP_EQ_EQN              IH_VALUE_BITS(30, 0)

#endif
