/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: mappings of the ICM, and the doorbell records in it */

#ifndef HW_INFINIHOST_LAYOUT_ICM_H
#define HW_INFINIHOST_LAYOUT_ICM_H

#include "field.h"

/* An entry in the mailbox of MAP_FA, MAP_ICM_AUX and MAP_ICM */
#define MAP_ENTRY_BYTES         16
#define MAP_ICM_ADDR            IH_QWORD(0x00)
#define MAP_BUS_ADDR            IH_QWORD_BITS(0x08, 63, 12)
#define MAP_LOG_PAGES           IH_BITS(0x0c, 5, 0)

/* A doorbell record */
#define RECORD_BYTES            8
#define RECORD_COUNTER          IH_DWORD(0x00)
#define RECORD_LABEL            IH_DWORD(0x04)
#define RECORD_OWNER            IH_BITS(0x04, 31, 5)        /* number, kind */
#define RECORD_KIND             IH_BITS(0x04, 7, 5)
#define RECORD_ARM_COMMAND      IH_BITS(0x04, 2, 0)

#endif
