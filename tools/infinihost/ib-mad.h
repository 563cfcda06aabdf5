/* SPDX-License-Identifier: GPL-2.0-or-later */
/* InfiniBand management datagrams, as cards and switches know them */

#ifndef HW_INFINIHOST_IB_MAD_H
#define HW_INFINIHOST_IB_MAD_H

#define IH_MAD_BYTES    256
#define IH_SMP_BYTES    64

/* Byte offsets in a MAD */
enum {
    MAD_BASE_VERSION = 0,
    MAD_CLASS = 1,
    MAD_CLASS_VERSION = 2,
    MAD_METHOD = 3,
    MAD_STATUS = 4,
    MAD_TID = 8,
    MAD_ATTRIBUTE = 16,
    MAD_MODIFIER = 20,
    MAD_MKEY = 24,
    MAD_DATA = 64,
};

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

/* Byte offsets in PortInfo */
enum {
    PI_MKEY = 0,
    PI_PREFIX = 8,
    PI_LID = 16,
    PI_SM_LID = 18,
    PI_CAPABILITIES = 20,
    PI_MKEY_LEASE = 26,
    PI_LOCAL_PORT = 28,
    PI_WIDTH_ENABLED = 29,
    PI_WIDTH_SUPPORTED = 30,
    PI_WIDTH_ACTIVE = 31,
    PI_STATE = 32,
    PI_PHYSICAL = 33,
    PI_PROTECT_LMC = 34,
    PI_SPEED = 35,
    PI_MTU_SM_SL = 36,
    PI_VL_CAP = 37,
    PI_VL_HIGH_LIMIT = 38,
    PI_ARBITRATION_HIGH = 39,
    PI_ARBITRATION_LOW = 40,
    PI_MTU_CAP = 41,
    PI_OPERATIONAL_VLS = 43,
    PI_MKEY_VIOLATIONS = 44,
    PI_PKEY_VIOLATIONS = 46,
    PI_QKEY_VIOLATIONS = 48,
    PI_GUID_CAP = 50,
    PI_SUBNET_TIMEOUT = 51,
    PI_RESPONSE_TIME = 52,
    PI_THRESHOLDS = 53,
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

/* Fills in PortCounters, where each counter stops at its maximum. */
void ib_store_port_counters(uint8_t *data, const uint64_t *counters);

#endif
