/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An InfiniBand switch: what its data path and its agents share */

#ifndef HW_INFINIHOST_IB_SWITCH_H
#define HW_INFINIHOST_IB_SWITCH_H

#include "qemu/bswap.h"
#include "hw/qdev-core.h"
#include "ib-cable.h"
#include "ib-mad.h"
#include "ib-packet.h"

#define TYPE_IB_SWITCH "ib-switch"
OBJECT_DECLARE_SIMPLE_TYPE(IbSwitch, IB_SWITCH)

#define SW_MAX_PORTS    24
#define SW_GROUPS       1024
#define SW_NO_ROUTE     0xff

/* Port 0 has no cable: it is where the switch's own agents live. */
typedef struct IbSwitchPort {
    IbSwitch *sw;
    unsigned number;
    IbCable *cable;
    IbPlug plug;
    uint32_t mtu;                   /* bytes; in force from the next training */

    bool disabled, retrain;
    IhPortState state;
    uint8_t info[IH_SMP_BYTES];     /* PortInfo, but for the two states */
    uint64_t counters[IH_PORT_COUNTERS];

    /* Arrivals.  Management packets must not wait behind blocked data. */
    GQueue management, data;
} IbSwitchPort;

struct IbSwitch {
    DeviceState parent_obj;

    uint64_t guid;
    uint8_t port_count;
    IbSwitchPort ports[SW_MAX_PORTS + 1];
    QEMUBH *pump;

    uint8_t info[IH_SMP_BYTES];     /* SwitchInfo */
    uint8_t pkeys[IH_SMP_BYTES];
    uint8_t routes[IB_LID_MULTICAST];
    uint32_t groups[SW_GROUPS];     /* a bit for each member port */

    uint64_t trap_tid;
    QEMUTimer *trap_timer;
};

static inline uint16_t ib_switch_lid(const IbSwitch *sw)
{
    return ih_ld(sw->ports[0].info, PI_LID);
}

/* ib-switch.c: returns SW_NO_ROUTE or a port that exists */
unsigned ib_switch_route(const IbSwitch *sw, uint16_t dlid);

/* ib-switch.c: sends a packet of the switch's own making through a port */
void ib_switch_originate(IbSwitch *sw, unsigned port, const IbPacket *p);

/* ib-switch-mad.c */
void ib_switch_receive_mad(IbSwitchPort *in, const IbPacket *p);
void ib_switch_trap_link_change(IbSwitch *sw);
void ib_switch_trap_timer(void *opaque);

/* ib-switch-agent.c: the last two return the MAD status */
void ib_switch_agent_init(IbSwitch *sw);
void ib_switch_agent_link_trained(IbSwitchPort *port);
uint16_t ib_switch_sma(IbSwitchPort *in, uint8_t *mad);
uint16_t ib_switch_pma(IbSwitch *sw, uint8_t *mad);

#endif
