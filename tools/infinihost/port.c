/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: a port's link, and the packets that cross it */

#include "qemu/osdep.h"
#include "ib-capture.h"
#include "qp.h"
#include "layout/port.h"
#include "layout/qp.h"

#define CAPABILITIES    0x02500a68
#define WIDTHS_1X_4X    3

IhPort *ih_port(IhCard *s, unsigned number)
{
    return number >= 1 && number <= s->chip->ports ? &s->ports[number - 1]
                                                   : NULL;
}

unsigned ih_mtu_limit(IhCard *s)
{
    return s->sw.limit_mtu_to_512 ? 2 : IH_MAX_MTU;
}

void ih_port_set_state(IhPort *port, IhPortState state)
{
    if (state == port->state) {
        return;
    }
    port->state = state;
    if (state == IH_PORT_DOWN) {
        port->counters[IH_LINK_DOWNS]++;
        memset(port->traps, 0, sizeof(port->traps));
    }
    if (state == IH_PORT_DOWN || state == IH_PORT_ACTIVE) {
        ih_event_port(port->card, port->number, state == IH_PORT_ACTIVE);
    }
}

void ih_port_retrain(IhPort *port)
{
    ib_plug_enable(&port->plug, false);
    ib_plug_enable(&port->plug, port->open && !port->disabled);
}

static void set_caps(IhPort *port, unsigned mtu, unsigned widths, unsigned vls)
{
    uint8_t *info = port->info;

    ih_st(info, PI_WIDTH_ENABLED, widths);
    ih_st(info, PI_WIDTH_SUPPORTED, widths);
    ih_st(info, PI_WIDTH_ACTIVE, pow2floor(widths));
    ih_st(info, PI_INIT_TYPE_REPLY, 0);
    ih_st(info, PI_MTU_CAP, mtu);
    ih_st(info, PI_NEIGHBOUR_MTU, MIN(mtu, 2));
    ih_st(info, PI_VL_CAP, ctz32(vls) + 1);
    ih_st(info, PI_OPERATIONAL_VLS, ctz32(vls) + 1);
}

void ih_port_reset(IhPort *port)
{
    IhCard *s = port->card;
    uint8_t *info = port->info;

    port->open = port->disabled = false;
    ih_port_retrain(port);
    port->state = IH_PORT_DOWN;

    memset(port->info, 0, sizeof(port->info));
    ih_st64(info, PI_PREFIX, IB_DEFAULT_PREFIX);
    ih_st(info, PI_CAPABILITIES, CAPABILITIES);
    set_caps(port, ih_mtu_limit(s), WIDTHS_1X_4X, s->chip->data_vls);
    ih_st(info, PI_SPEED_SUPPORTED, SPEED_SDR);
    ih_st(info, PI_SPEED_ACTIVE, SPEED_SDR);
    ih_st(info, PI_SPEED_ENABLED, SPEED_SDR);
    ih_st(info, PI_LINK_DOWN_DEFAULT, PHYS_POLLING);
    ih_st(info, PI_ARBITRATION_HIGH, sizeof(port->arbitration[0]) / 2);
    ih_st(info, PI_ARBITRATION_LOW, sizeof(port->arbitration[0]) / 2);
    ih_st(info, PI_GUID_CAP, IH_GIDS);
    ih_st(info, PI_RESPONSE_TIME, 16);

    memset(port->guids, 0, sizeof(port->guids));
    port->guids[0] = s->guid + port->number;
    memset(port->pkeys, 0, sizeof(port->pkeys));
    port->pkeys[0] = 0xffff;
    memset(port->sl_to_vl, 0, sizeof(port->sl_to_vl));
    memset(port->arbitration, 0, sizeof(port->arbitration));
    memset(port->counters, 0, sizeof(port->counters));
    memset(port->traps, 0, sizeof(port->traps));
    port->led = 0;
    port->mkey_expiry = 0;
}

static bool owns_lid(const IhPort *port, uint16_t lid)
{
    return ih_port_lid(port) &&
           !((lid ^ ih_port_lid(port)) & ~ih_port_path_mask(port));
}

static bool owns_gid(const IhPort *port, const uint8_t *gid)
{
    uint64_t prefix = ldq_be_p(gid), guid = ldq_be_p(gid + 8);

    if (prefix != IB_DEFAULT_PREFIX &&
        prefix != ih_ld64(port->info, PI_PREFIX)) {
        return false;
    }
    for (int i = 0; i < IH_GIDS; i++) {
        if (guid && port->guids[i] == guid) {
            return true;
        }
    }
    return false;
}

/*
 * A driver takes a trap with source LID 0 for one of its own firmware's.  Other
 * SMPs do come so, from a port that has no LID yet.
 */
static bool source_acceptable(const IbPacket *p, bool management)
{
    return p->slid || (management && p->length > MAD_METHOD.offset &&
                       ih_ld(p->payload, MAD_METHOD) != MAD_TRAP);
}

static bool dispatch(IhPort *port, const IbPacket *p)
{
    bool management = p->vl == IB_VL_MANAGEMENT;

    if (!source_acceptable(p, management) || management != (p->dest_qp == 0)) {
        return false;
    }
    if (ib_lid_is_multicast(p->dlid)) {
        return ih_mcast_deliver(port, p);
    }
    if (!owns_lid(port, p->dlid) &&
        !(management && p->dlid == IB_LID_PERMISSIVE)) {
        return false;
    }
    return (!p->global || owns_gid(port, p->grh + IB_GRH_DGID)) &&
           ih_qps_deliver(port, p);
}

static void take_in(IhPort *port, const IbPacket *p)
{
    ih_count(port->card, IH_PACKETS_RECEIVED);
    if (!dispatch(port, p)) {
        ih_count(port->card, IH_PACKETS_DROPPED);
        port->counters[IH_VL15_DROPS] += p->vl == IB_VL_MANAGEMENT;
    }
}

static void plug_receive(IbPlug *plug, const uint8_t *wire, size_t size)
{
    IhPort *port = container_of(plug, IhPort, plug);
    IbPacket p;

    if (!ih_alive(port->card)) {
        return;
    }
    port->counters[IH_PACKETS_IN]++;
    port->counters[IH_DWORDS_IN] += size / 4;
    if (!ib_packet_parse(&p, wire, size) ||
        p.length > ib_mtu_bytes(ih_ld(port->info, PI_MTU_CAP))) {
        port->counters[IH_RECEIVE_ERRORS]++;
        ih_count(port->card, IH_PACKETS_DROPPED);
    } else if (p.vl != IB_VL_MANAGEMENT && port->state < IH_PORT_ARMED) {
        ih_count(port->card, IH_PACKETS_DROPPED);
    } else {
        take_in(port, &p);
    }
}

void ih_port_send_wire(IhPort *port, const IbPacket *p, const uint8_t *wire,
                       size_t size)
{
    IhCard *s = port->card;
    bool management = p->vl == IB_VL_MANAGEMENT;

    if (!ih_alive(s)) {
        return;
    }
    ih_count(s, IH_PACKETS_SENT);
    if (owns_lid(port, p->dlid)) {
        take_in(port, p);
        return;
    }
    if (ib_lid_is_multicast(p->dlid) && ih_mcast_deliver(port, p)) {
        ih_count(s, IH_PACKETS_RECEIVED);
    }
    if (port->state < (management ? IH_PORT_INIT : IH_PORT_ACTIVE) ||
        p->length > ib_mtu_bytes(ih_ld(port->info, PI_NEIGHBOUR_MTU))) {
        port->counters[IH_SEND_DISCARDS]++;
        ih_count(s, IH_PACKETS_DROPPED);
        return;
    }
    port->counters[IH_PACKETS_OUT]++;
    port->counters[IH_DWORDS_OUT] += size / 4;
    ib_capture(wire, size);
    ib_plug_send(&port->plug, wire, size);
}

void ih_port_send(IhPort *port, const IbPacket *p)
{
    uint8_t wire[IB_MAX_PACKET];
    IbPacket built;
    size_t size;

    /* An SL that is mapped to VL15 is one that must not leave the port. */
    if (p->vl == IB_VL_MANAGEMENT) {
        port->counters[IH_SEND_DISCARDS]++;
        ih_count(port->card, IH_PACKETS_DROPPED);
        return;
    }
    /* A port that loops a packet back sees just what the wire would carry. */
    size = ib_packet_build(p, wire);
    ib_packet_parse(&built, wire, size);
    ih_port_send_wire(port, &built, wire, size);
}

/* A QP's path and an address vector agree on the fields that are read here. */
void ih_port_address(IhPort *port, const uint8_t *path, IbPacket *p)
{
    p->dlid = ih_ld(path, PATH_DLID);
    p->slid = ih_port_source_lid(port, ih_ld(path, PATH_SOURCE_BITS));
    p->sl = ih_ld(path, PATH_SL);
    p->vl = extract64(ldq_be_p(port->sl_to_vl), 60 - 4 * p->sl, 4);
    p->global = ih_ld(path, PATH_HAS_GRH);
    if (p->global) {
        stl_be_p(p->grh, 6 << 28 | ih_ld(path, PATH_CLASS_AND_FLOW));
        p->grh[7] = ih_ld(path, PATH_HOP_LIMIT);
        memcpy(p->grh + IB_GRH_SGID, port->info + PI_PREFIX.offset,
               PI_PREFIX.bytes);
        stq_be_p(p->grh + IB_GRH_SGID + 8,
                 port->guids[ih_ld(path, PATH_GID_INDEX) % IH_GIDS]);
        memcpy(p->grh + IB_GRH_DGID, path + PATH_DGID.offset, IB_GID_BYTES);
    }
}

static void plug_resume(IbPlug *plug)
{
    ih_qps_resume(container_of(plug, IhPort, plug)->card);
}

static void plug_link_changed(IbPlug *plug)
{
    ih_port_set_state(container_of(plug, IhPort, plug),
                      plug->linked ? IH_PORT_INIT : IH_PORT_DOWN);
    plug_resume(plug);
}

static const IbPlugOps port_plug_ops = {
    .receive = plug_receive,
    .link_changed = plug_link_changed,
    .resume = plug_resume,
};

bool ih_port_realize(IhCard *s, unsigned number, Error **errp)
{
    IhPort *port = ih_port(s, number);

    port->card = s;
    port->number = number;
    port->plug.ops = &port_plug_ops;
    if (port->cable && !ib_plug_insert(&port->plug, port->cable, errp)) {
        return false;
    }
    port->trap_timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, ih_trap_timer, port);
    return true;
}

void ih_port_unrealize(IhPort *port)
{
    ib_plug_remove(&port->plug);
    timer_free(port->trap_timer);
}

IhStatus ih_init_ib(IhCard *s, IhCommand *c)
{
    IhPort *port = ih_port(s, c->in_modifier);
    unsigned mtu = ih_ld(c->in, INIT_IB_MTU);
    unsigned widths = ih_ld(c->in, INIT_IB_WIDTHS);
    unsigned vls = ih_ld(c->in, INIT_IB_DATA_VLS);
    unsigned gids = ih_ld(c->in, INIT_IB_GIDS);
    unsigned pkeys = ih_ld(c->in, INIT_IB_PKEYS);

    if (!port) {
        return ih_bad_parameter(s, c, "port %u", c->in_modifier);
    }
    if (mtu < 1 || mtu > ih_mtu_limit(s) || (widths | 2) != WIDTHS_1X_4X ||
        !is_power_of_2(vls) || vls > s->chip->data_vls ||
        gids < 1 || gids > IH_GIDS || pkeys < 1 || pkeys > IH_PKEYS) {
        return ih_bad_parameter(s, c, "MTU code %u, widths %u, %u VLs, "
                                "%u GIDs, %u P_Keys", mtu, widths, vls, gids,
                                pkeys);
    }
    set_caps(port, s->sw.ignore_mtu_cap ? ih_mtu_limit(s) : mtu, widths, vls);
    ih_st(port->info, PI_GUID_CAP, gids);
    if (ih_ld(c->in, INIT_IB_HAS_PORT_GUID)) {
        port->guids[0] = ih_ld64(c->in, INIT_IB_PORT_GUID);
    }
    if (ih_ld(c->in, INIT_IB_HAS_NODE_GUID)) {
        s->node_guid = ih_ld64(c->in, INIT_IB_NODE_GUID);
    }
    if (ih_ld(c->in, INIT_IB_HAS_SYSTEM_GUID)) {
        s->system_guid = ih_ld64(c->in, INIT_IB_SYSTEM_GUID);
    }
    port->open = true;
    port->disabled = false;
    ih_port_retrain(port);
    return IH_OK;
}

IhStatus ih_close_ib(IhCard *s, IhCommand *c)
{
    IhPort *port = ih_port(s, c->in_modifier);

    if (!port) {
        return ih_bad_parameter(s, c, "port %u", c->in_modifier);
    }
    port->open = false;
    ih_port_retrain(port);
    return IH_OK;
}

IhStatus ih_set_ib(IhCard *s, IhCommand *c)
{
    IhPort *port = ih_port(s, c->in_modifier);

    if (!port) {
        return ih_bad_parameter(s, c, "port %u", c->in_modifier);
    }
    if (ih_ld(c->in, SET_IB_CLEAR_QKEY_COUNT)) {
        ih_st(port->info, PI_QKEY_VIOLATIONS, 0);
    }
    if (ih_ld(port->info, PI_CAPABILITIES) !=
        ih_ld(c->in, SET_IB_CAPABILITIES)) {
        ih_st(port->info, PI_CAPABILITIES, ih_ld(c->in, SET_IB_CAPABILITIES));
        ih_trap_change(port, IH_TRAP_CAPABILITIES);
    }
    if (ih_ld(c->in, SET_IB_HAS_SYSTEM_GUID) &&
        s->system_guid != ih_ld64(c->in, SET_IB_SYSTEM_GUID)) {
        s->system_guid = ih_ld64(c->in, SET_IB_SYSTEM_GUID);
        ih_trap_change(port, IH_TRAP_SYSTEM_GUID);
    }
    return IH_OK;
}
