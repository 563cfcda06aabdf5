/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: ports and their management agents */

#ifndef HW_INFINIHOST_PORT_H
#define HW_INFINIHOST_PORT_H

#include "qemu/bswap.h"
#include "ib-cable.h"
#include "ib-packet.h"
#include "report.h"

#define IH_GIDS         32
#define IH_PKEYS        64
#define IH_MAX_MTU      4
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
    IH_SEND_DISCARDS = 6,
    IH_VL15_DROPS = 11,
    IH_DWORDS_OUT,
    IH_DWORDS_IN,
    IH_PACKETS_OUT,
    IH_PACKETS_IN,
    IH_PORT_COUNTERS
} IhPortCounter;

typedef enum IhTrapKind {
    IH_TRAP_CAPABILITIES,
    IH_TRAP_SYSTEM_GUID,
    IH_TRAP_MKEY,
    IH_TRAP_PKEY,
    IH_TRAP_QKEY,
    IH_TRAP_KINDS
} IhTrapKind;

typedef struct IhTrap {
    uint64_t tid;           /* 0 once repressed */
    int64_t due;
    uint8_t notice[IH_SMP_BYTES];
} IhTrap;

typedef struct IhPort {
    IhCard *card;
    unsigned number;
    IbCable *cable;
    IbPlug plug;

    bool open, disabled;
    IhPortState state;
    uint8_t info[IH_SMP_BYTES];     /* PortInfo, but for the two states */
    int64_t mkey_expiry;
    uint64_t guids[IH_GIDS];
    uint16_t pkeys[IH_PKEYS];
    uint8_t sl_to_vl[8];
    uint8_t arbitration[2][16];
    uint8_t led;
    uint64_t counters[IH_PORT_COUNTERS];

    IhTrap traps[IH_TRAP_KINDS];
    uint64_t last_trap_tid;
    QEMUTimer *trap_timer;
} IhPort;

static inline uint16_t ih_port_lid(const IhPort *port)
{
    return lduw_be_p(port->info + PI_LID);
}

static inline uint16_t ih_port_path_mask(const IhPort *port)
{
    return (1 << (port->info[PI_PROTECT_LMC] & 7)) - 1;
}

static inline uint16_t ih_port_source_lid(const IhPort *port, unsigned path)
{
    uint16_t mask = ih_port_path_mask(port);

    return (ih_port_lid(port) & ~mask) | (path & mask);
}

/* port.c */
bool ih_port_realize(IhCard *s, unsigned number, Error **errp);
void ih_port_unrealize(IhPort *port);
void ih_port_reset(IhPort *port);
IhPort *ih_port(IhCard *s, unsigned number);
void ih_port_retrain(IhPort *port);
void ih_port_set_state(IhPort *port, IhPortState state);
void ih_port_address(IhPort *port, const uint8_t *path, IbPacket *p);
void ih_port_send(IhPort *port, const IbPacket *p);
void ih_port_send_wire(IhPort *port, const IbPacket *p, const uint8_t *wire,
                       size_t size);

/* sma.c: returns the MAD status */
uint16_t ih_sma_handle(IhPort *port, uint8_t *mad);

/* mad.c */
void ih_trap_timer(void *opaque);
void ih_trap_change(IhPort *port, IhTrapKind kind);
void ih_trap_bad_key(IhPort *port, IhTrapKind kind, const IbPacket *p);

/* mcast.c: returns whether any QP took the packet */
bool ih_mcast_deliver(IhPort *port, const IbPacket *p);

#endif
