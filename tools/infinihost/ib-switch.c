/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An InfiniBand switch: links, queues and forwarding
 *
 * Packets wait at the port where they arrived until every port that they leave
 * by has room.  A long queue throttles its cable, so load loses nothing.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/host-utils.h"
#include "qemu/main-loop.h"
#include "qemu/module.h"
#include "qemu/timer.h"
#include "hw/qdev-properties.h"
#include "ib-capture.h"
#include "ib-switch.h"

#define QUEUE_PACKETS   64
#define HEADER_ROOM     (IB_MAX_PACKET - IB_MAX_PAYLOAD)
#define FIRST_GUID      0x0200000000000001ull

typedef struct Arrival {
    IbPacket packet;
    size_t size;
    uint8_t wire[];
} Arrival;

unsigned ib_switch_route(const IbSwitch *sw, uint16_t dlid)
{
    if (!dlid || dlid > ih_ld(sw->info, SI_LINEAR_TOP) ||
        sw->routes[dlid] > sw->port_count) {
        return SW_NO_ROUTE;
    }
    return sw->routes[dlid];
}

/* A link knows no transport, so it limits the packet and not the payload. */
static bool fits(size_t size, unsigned mtu_code)
{
    return size < ib_mtu_bytes(mtu_code) + HEADER_ROOM;
}

static void transmit(IbSwitchPort *out, const uint8_t *wire, size_t size)
{
    bool management = wire[0] >> 4 == IB_VL_MANAGEMENT;

    if (out->state < (management ? IH_PORT_INIT : IH_PORT_ACTIVE) ||
        !fits(size, ih_ld(out->info, PI_NEIGHBOUR_MTU))) {
        out->counters[IH_SEND_DISCARDS]++;
        return;
    }
    out->counters[IH_PACKETS_OUT]++;
    out->counters[IH_DWORDS_OUT] += size / 4;
    ib_plug_send(&out->plug, wire, size);
}

void ib_switch_originate(IbSwitch *sw, unsigned port, const IbPacket *p)
{
    uint8_t wire[IB_MAX_PACKET];
    size_t size;

    if (!port || port > sw->port_count) {
        sw->ports[0].counters[IH_SEND_DISCARDS]++;
        return;
    }
    size = ib_packet_build(p, wire);
    ib_capture(wire, size);
    transmit(&sw->ports[port], wire, size);
}

/* Returns a bit for each port that the packet leaves by. */
static uint32_t exits(const IbSwitchPort *in, const IbPacket *p)
{
    const IbSwitch *sw = in->sw;
    unsigned port;

    if (p->dlid == IB_LID_PERMISSIVE) {
        return p->vl == IB_VL_MANAGEMENT ? BIT(0) : 0;
    }
    if (ib_lid_is_multicast(p->dlid)) {
        unsigned group = p->dlid - IB_LID_MULTICAST;

        return group < SW_GROUPS ?
               sw->groups[group] & ~(BIT(0) | BIT(in->number)) : 0;
    }
    port = p->dlid == ib_switch_lid(sw) ? 0 : ib_switch_route(sw, p->dlid);
    return port == SW_NO_ROUTE || port == in->number ? 0 : BIT(port);
}

static bool any_congested(const IbSwitch *sw, uint32_t ports)
{
    for (; ports; ports &= ports - 1) {
        if (ib_plug_congested(&sw->ports[ctz32(ports)].plug)) {
            return true;
        }
    }
    return false;
}

/* Returns false if the queue is empty or its head has to wait. */
static bool forward_head(IbSwitchPort *in, GQueue *queue)
{
    Arrival *head = g_queue_peek_head(queue);
    uint32_t ports;

    if (!head) {
        return false;
    }
    ports = exits(in, &head->packet);
    if (queue == &in->data && any_congested(in->sw, ports)) {
        return false;
    }

    g_queue_pop_head(queue);
    if (!ports && !ib_lid_is_multicast(head->packet.dlid)) {
        in->counters[IH_RELAY_ERRORS]++;
    }
    if (ports & BIT(0)) {
        ib_switch_receive_mad(in, &head->packet);
    }
    for (ports &= ~BIT(0); ports; ports &= ports - 1) {
        transmit(&in->sw->ports[ctz32(ports)], head->wire, head->size);
    }
    g_free(head);
    return true;
}

static void apply_link_request(IbSwitchPort *port)
{
    if (port->retrain) {
        port->retrain = false;
        ib_plug_enable(&port->plug, false);
        ib_plug_enable(&port->plug, !port->disabled);
    }
}

static void pump(void *opaque)
{
    IbSwitch *sw = opaque;
    bool moved = true;

    /* Bounded, for a routing loop must not hold up the main loop. */
    for (int round = 0; moved && round < QUEUE_PACKETS; round++) {
        moved = false;
        for (int n = 1; n <= sw->port_count; n++) {
            moved |= forward_head(&sw->ports[n], &sw->ports[n].management);
            moved |= forward_head(&sw->ports[n], &sw->ports[n].data);
        }
    }
    if (moved) {
        qemu_bh_schedule(sw->pump);
    }

    for (int n = 1; n <= sw->port_count; n++) {
        IbSwitchPort *port = &sw->ports[n];

        /* Only now, as the reply to the request may have needed the link. */
        apply_link_request(port);
        ib_plug_throttle(&port->plug, port->data.length >= QUEUE_PACKETS);
    }
}

static void plug_receive(IbPlug *plug, const uint8_t *wire, size_t size)
{
    IbSwitchPort *in = container_of(plug, IbSwitchPort, plug);
    g_autofree Arrival *arrival = g_malloc(sizeof(*arrival) + size);

    arrival->size = size;
    memcpy(arrival->wire, wire, size);
    if (!ib_packet_parse(&arrival->packet, arrival->wire, size) ||
        !fits(size, ih_ld(in->info, PI_MTU_CAP))) {
        in->counters[IH_RECEIVE_ERRORS]++;
        return;
    }
    in->counters[IH_PACKETS_IN]++;
    in->counters[IH_DWORDS_IN] += size / 4;

    if (arrival->packet.vl == IB_VL_MANAGEMENT) {
        if (in->management.length >= 16 * QUEUE_PACKETS) {
            in->counters[IH_VL15_DROPS]++;
            return;
        }
        g_queue_push_tail(&in->management, g_steal_pointer(&arrival));
    } else if (in->state >= IH_PORT_ARMED) {
        /* There is one data lane.  The ICRC does not cover its number. */
        arrival->wire[0] &= 0x0f;
        g_queue_push_tail(&in->data, g_steal_pointer(&arrival));
        ib_plug_throttle(plug, in->data.length >= QUEUE_PACKETS);
    }
    qemu_bh_schedule(in->sw->pump);
}

static void plug_link_changed(IbPlug *plug)
{
    IbSwitchPort *port = container_of(plug, IbSwitchPort, plug);

    if (plug->linked) {
        port->state = IH_PORT_INIT;
        ib_switch_agent_link_trained(port);
    } else {
        port->state = IH_PORT_DOWN;
        port->counters[IH_LINK_DOWNS]++;
    }
    ih_st(port->sw->info, SI_PORT_STATE_CHANGED, 1);
    ib_switch_trap_link_change(port->sw);
    qemu_bh_schedule(port->sw->pump);
}

static void plug_resume(IbPlug *plug)
{
    qemu_bh_schedule(container_of(plug, IbSwitchPort, plug)->sw->pump);
}

static const IbPlugOps switch_plug_ops = {
    .receive = plug_receive,
    .link_changed = plug_link_changed,
    .resume = plug_resume,
};

static bool insert_cables(IbSwitch *sw, Error **errp)
{
    for (int n = 1; n <= SW_MAX_PORTS; n++) {
        IbSwitchPort *port = &sw->ports[n];

        if (port->cable && n > sw->port_count) {
            error_setg(errp, "port%d has a cable, but 'ports' is %u", n,
                       sw->port_count);
            return false;
        }
        if (port->cable && !ib_plug_insert(&port->plug, port->cable, errp)) {
            return false;
        }
    }
    return true;
}

static void switch_realize(DeviceState *dev, Error **errp)
{
    static uint64_t next_guid = FIRST_GUID;
    IbSwitch *sw = IB_SWITCH(dev);

    if (!sw->port_count || sw->port_count > SW_MAX_PORTS) {
        error_setg(errp, "'ports' must be 1 to %d, not %u", SW_MAX_PORTS,
                   sw->port_count);
        return;
    }
    if (!insert_cables(sw, errp)) {
        for (int n = 1; n <= sw->port_count; n++) {
            ib_plug_remove(&sw->ports[n].plug);
        }
        return;
    }

    sw->guid = sw->guid ?: next_guid++;
    sw->pump = qemu_bh_new(pump, sw);
    sw->trap_timer = timer_new_ms(QEMU_CLOCK_VIRTUAL, ib_switch_trap_timer, sw);
    ib_switch_agent_init(sw);
    for (int n = 1; n <= sw->port_count; n++) {
        ib_plug_enable(&sw->ports[n].plug, true);
    }
}

static void get_mtu(Object *obj, Visitor *v, const char *name, void *port,
                    Error **errp)
{
    visit_type_uint32(v, name, &((IbSwitchPort *)port)->mtu, errp);
}

static void set_mtu(Object *obj, Visitor *v, const char *name, void *port,
                    Error **errp)
{
    uint32_t mtu;

    if (!visit_type_uint32(v, name, &mtu, errp)) {
        return;
    }
    if (!is_power_of_2(mtu) || mtu < ib_mtu_bytes(1) || mtu > IB_MAX_PAYLOAD) {
        error_setg(errp, "'%s' must be 256, 512, 1024 or 2048, not %u", name,
                   mtu);
        return;
    }
    ((IbSwitchPort *)port)->mtu = mtu;
}

static void add_port_properties(Object *obj, IbSwitchPort *port)
{
    g_autofree char *cable = g_strdup_printf("port%u", port->number);
    g_autofree char *mtu = g_strdup_printf("mtu%u", port->number);

    object_property_add_link(obj, cable, TYPE_IB_CABLE, (Object **)&port->cable,
                             qdev_prop_allow_set_link_before_realize,
                             OBJ_PROP_LINK_STRONG);
    object_property_add(obj, mtu, "uint32", get_mtu, set_mtu, NULL, port);
}

static void switch_init(Object *obj)
{
    IbSwitch *sw = IB_SWITCH(obj);

    for (int n = 0; n <= SW_MAX_PORTS; n++) {
        sw->ports[n] = (IbSwitchPort) {
            .sw = sw,
            .number = n,
            .plug.ops = &switch_plug_ops,
            .mtu = IB_MAX_PAYLOAD,
            .state = n ? IH_PORT_DOWN : IH_PORT_ACTIVE,
        };
        if (n) {
            add_port_properties(obj, &sw->ports[n]);
        }
    }
}

static const Property switch_properties[] = {
    DEFINE_PROP_UINT64("guid", IbSwitch, guid, 0),
    DEFINE_PROP_UINT8("ports", IbSwitch, port_count, 8),
};

static void switch_class_init(ObjectClass *oc, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(oc);

    dc->desc = "InfiniBand switch";
    dc->realize = switch_realize;
    dc->hotpluggable = false;
    device_class_set_props(dc, switch_properties);
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
}

/* On no bus, so that it keeps its tables when the machine is reset. */
static const TypeInfo switch_types[] = {
    {
        .name = TYPE_IB_SWITCH,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(IbSwitch),
        .instance_init = switch_init,
        .class_init = switch_class_init,
    },
};

DEFINE_TYPES(switch_types)
