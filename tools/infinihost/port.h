/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: ports and their management agents */

#ifndef HW_INFINIHOST_PORT_H
#define HW_INFINIHOST_PORT_H

#include "qemu/bswap.h"
#include "ib-cable.h"
#include "ib-mad.h"
#include "ib-packet.h"
#include "report.h"

#define IH_GIDS         32
#define IH_PKEYS        64
#define IH_MAX_MTU      4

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
    return ih_ld(port->info, PI_LID);
}

static inline uint16_t ih_port_path_mask(const IhPort *port)
{
    return (1 << ih_ld(port->info, PI_LMC)) - 1;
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
unsigned ih_mtu_limit(IhCard *s);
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
