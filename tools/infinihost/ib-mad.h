/* SPDX-License-Identifier: GPL-2.0-or-later */
/* InfiniBand management datagrams, as cards and switches know them */

#ifndef HW_INFINIHOST_IB_MAD_H
#define HW_INFINIHOST_IB_MAD_H

#include "layout/mad.h"

#define IH_MAD_BYTES    256
#define IH_SMP_BYTES    64

enum {
    MAD_GET = 1,
    MAD_SET = 2,
    MAD_TRAP = 5,
    MAD_TRAP_REPRESS = 7,
    MAD_GET_RESPONSE = 0x81,
};

enum {
    MAD_BAD_VERSION = 0x04,
    MAD_BAD_METHOD = 0x08,
    MAD_BAD_ATTRIBUTE = 0x0c,
    MAD_BAD_VALUE = 0x1c,
};

typedef enum IhPortState {
    IH_PORT_DOWN = 1,
    IH_PORT_INIT,
    IH_PORT_ARMED,
    IH_PORT_ACTIVE,
} IhPortState;

/* The counters that move, numbered by their bit in PortCounters' selector */
typedef enum IhPortCounter {
    IH_LINK_DOWNS = 2,
    IH_RECEIVE_ERRORS = 3,
    IH_RELAY_ERRORS = 5,
    IH_SEND_DISCARDS = 6,
    IH_VL15_DROPS = 11,
    IH_DWORDS_OUT,
    IH_DWORDS_IN,
    IH_PACKETS_OUT,
    IH_PACKETS_IN,
    IH_PORT_COUNTERS
} IhPortCounter;

enum { PHYS_SLEEP = 1, PHYS_POLLING, PHYS_DISABLED, PHYS_LINK_UP = 5 };
enum { SPEED_SDR = 1 };
enum { NODE_ADAPTER = 1, NODE_SWITCH };
enum { NOTICE_URGENT = 1, NOTICE_SECURITY, NOTICE_INFORMATIONAL = 4 };
enum { CLASS_SUBNET = 0x01, CLASS_PERFORMANCE = 0x04, CLASS_DIRECTED = 0x81 };

/* Attributes of the subnet classes */
enum {
    ATTR_NOTICE = 0x02,
    ATTR_NODE_DESCRIPTION = 0x10,
    ATTR_NODE_INFO = 0x11,
    ATTR_SWITCH_INFO = 0x12,
    ATTR_GUID_INFO = 0x14,
    ATTR_PORT_INFO = 0x15,
    ATTR_PKEY_TABLE = 0x16,
    ATTR_SL_TO_VL = 0x17,
    ATTR_VL_ARBITRATION = 0x18,
    ATTR_UNICAST_TABLE = 0x19,
    ATTR_MULTICAST_TABLE = 0x1b,
    ATTR_LED_INFO = 0x31,
};

/* Attributes of the performance class */
enum {
    ATTR_CLASS_PORT_INFO = 0x01,
    ATTR_PORT_COUNTERS = 0x12,
};

/* Fills in the header of a trap, in a MAD of zeros. */
void ib_store_trap_header(uint8_t *mad, uint64_t tid);
/* Fills in a generic Notice, but for its details. */
void ib_store_notice(uint8_t *notice, unsigned type, unsigned node_type,
                     unsigned trap, uint16_t lid);
/* Fills in PortCounters, where each counter stops at its maximum. */
void ib_store_port_counters(uint8_t *data, const uint64_t *counters);

#endif
