/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An InfiniBand switch: the attributes of its subnet and performance agents */

#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "ib-switch.h"

#define CAPABILITIES        (BIT(3) | BIT(11))  /* traps, system image GUID */
#define WIDTH_4X            2
#define ALL_PORTS           0xff
#define TAKES_ALL_PORTS     BIT(8)
#define GROUPS_PER_BLOCK    (IH_SMP_BYTES / 2)

/* The fields that a Set simply stores */
static const IhField management_port_fields[] = {
    PI_MKEY, PI_PREFIX, PI_LID, PI_SM_LID, PI_MKEY_LEASE, PI_MKEY_PROTECTION,
    PI_SM_SL, PI_SUBNET_TIMEOUT, { }
};

static const IhField cabled_port_fields[] = {
    PI_NEIGHBOUR_MTU, PI_VL_HIGH_LIMIT, PI_SWITCH_TIMERS, PI_THRESHOLDS, { }
};

static const IhField switch_fields[] = {
    SI_LINEAR_TOP, SI_DEFAULT_PORTS, SI_LIFE_TIME, { }
};

void ib_switch_agent_link_trained(IbSwitchPort *port)
{
    unsigned code = ctz32(port->mtu / ib_mtu_bytes(0));

    ih_st(port->info, PI_MTU_CAP, code);
    ih_st(port->info, PI_NEIGHBOUR_MTU, code);
}

void ib_switch_agent_init(IbSwitch *sw)
{
    uint8_t *own = sw->ports[0].info;

    for (int n = 0; n <= sw->port_count; n++) {
        uint8_t *info = sw->ports[n].info;

        ih_st(info, PI_WIDTH_ENABLED, WIDTH_4X | 1);
        ih_st(info, PI_WIDTH_SUPPORTED, WIDTH_4X | 1);
        ih_st(info, PI_WIDTH_ACTIVE, WIDTH_4X);
        ih_st(info, PI_SPEED_SUPPORTED, SPEED_SDR);
        ih_st(info, PI_SPEED_ACTIVE, SPEED_SDR);
        ih_st(info, PI_SPEED_ENABLED, SPEED_SDR);
        ih_st(info, PI_LINK_DOWN_DEFAULT, PHYS_POLLING);
        ih_st(info, PI_VL_CAP, 1);
        ih_st(info, PI_OPERATIONAL_VLS, 1);
        ib_switch_agent_link_trained(&sw->ports[n]);
    }
    ih_st64(own, PI_PREFIX, IB_DEFAULT_PREFIX);
    ih_st(own, PI_CAPABILITIES, CAPABILITIES);
    ih_st(own, PI_GUID_CAP, 1);
    ih_st(own, PI_RESPONSE_TIME, 18);

    ih_st(sw->info, SI_LINEAR_CAP, sizeof(sw->routes));
    ih_st(sw->info, SI_MULTICAST_CAP, SW_GROUPS);
    ih_st(sw->pkeys, BLOCK_PKEY(0), 0xffff);
    memset(sw->routes, SW_NO_ROUTE, sizeof(sw->routes));
}

static void node_info(const IbSwitchPort *in, uint8_t *data)
{
    ih_st(data, NI_BASE_VERSION, 1);
    ih_st(data, NI_CLASS_VERSION, 1);
    ih_st(data, NI_NODE_TYPE, NODE_SWITCH);
    ih_st(data, NI_PORTS, in->sw->port_count);
    ih_st64(data, NI_SYSTEM_GUID, in->sw->guid);
    ih_st64(data, NI_NODE_GUID, in->sw->guid);
    ih_st64(data, NI_PORT_GUID, in->sw->guid);
    ih_st(data, NI_PKEYS, sizeof(in->sw->pkeys) / 2);
    ih_st(data, NI_LOCAL_PORT, in->number);
}

static uint16_t switch_info(IbSwitch *sw, const uint8_t *set, uint8_t *data)
{
    bool bad = set && ih_ld(set, SI_LINEAR_TOP) >= sizeof(sw->routes);

    if (set && !bad) {
        ih_copy_each(sw->info, set, switch_fields);
        /* Writing 1 clears the flag. */
        if (ih_ld(set, SI_PORT_STATE_CHANGED)) {
            ih_st(sw->info, SI_PORT_STATE_CHANGED, 0);
        }
    }
    memcpy(data, sw->info, IH_SMP_BYTES);
    return bad ? MAD_BAD_VALUE : 0;
}

static bool request_link(IbSwitchPort *port, const uint8_t *set)
{
    unsigned state = ih_ld(set, PI_STATE), physical = ih_ld(set, PI_PHYSICAL);
    unsigned mtu = ih_ld(set, PI_NEIGHBOUR_MTU);
    bool promotion = state == IH_PORT_ARMED || state == IH_PORT_ACTIVE;

    if (!mtu || mtu > ih_ld(port->info, PI_MTU_CAP) ||
        (promotion ? state != port->state && state != port->state + 1
                   : state > IH_PORT_DOWN) ||
        (physical && physical != PHYS_POLLING && physical != PHYS_DISABLED)) {
        return false;
    }
    if (promotion) {
        port->state = state;
    }
    if (physical) {
        port->disabled = physical == PHYS_DISABLED;
    }
    port->retrain |= physical || state == IH_PORT_DOWN;
    return true;
}

static bool set_port_info(IbSwitchPort *port, const uint8_t *set)
{
    if (port->number ? !request_link(port, set)
                     : ih_ld(set, PI_LID) >= IB_LID_MULTICAST) {
        return false;
    }
    ih_copy_each(port->info, set, port->number ? cabled_port_fields
                                               : management_port_fields);
    return true;
}

static uint16_t port_info(IbSwitchPort *in, uint32_t number,
                          const uint8_t *set, uint8_t *data)
{
    IbSwitchPort *port;
    bool bad;

    if (number > in->sw->port_count) {
        return MAD_BAD_VALUE;
    }
    port = &in->sw->ports[number];
    bad = set && !set_port_info(port, set);

    memcpy(data, port->info, IH_SMP_BYTES);
    ih_st(data, PI_LOCAL_PORT, in->number);
    ih_st(data, PI_STATE, port->retrain ? IH_PORT_DOWN : port->state);
    if (port->disabled) {
        ih_st(data, PI_PHYSICAL, PHYS_DISABLED);
    } else if (port->retrain || port->state == IH_PORT_DOWN) {
        ih_st(data, PI_PHYSICAL, PHYS_POLLING);
    } else {
        ih_st(data, PI_PHYSICAL, PHYS_LINK_UP);
    }
    return bad ? MAD_BAD_VALUE : 0;
}

static uint16_t table_block(uint8_t *table, size_t size, uint32_t block,
                            const uint8_t *set, uint8_t *data)
{
    if (block >= size / IH_SMP_BYTES) {
        return MAD_BAD_VALUE;
    }
    table += block * IH_SMP_BYTES;
    if (set) {
        memcpy(table, set, IH_SMP_BYTES);
    }
    memcpy(data, table, IH_SMP_BYTES);
    return 0;
}

/* A block holds 16 ports' worth of 32 groups. */
static uint16_t multicast_block(IbSwitch *sw, uint32_t modifier,
                                const uint8_t *set, uint8_t *data)
{
    unsigned first_port = ih_extract(modifier, MODIFIER_MCAST_PORTS) * 16;
    unsigned first_group = ih_extract(modifier, MODIFIER_MCAST_BLOCK) *
                           GROUPS_PER_BLOCK;

    if (first_port > sw->port_count || first_group >= SW_GROUPS) {
        return MAD_BAD_VALUE;
    }
    for (int i = 0; i < GROUPS_PER_BLOCK; i++) {
        uint32_t *group = &sw->groups[first_group + i];

        if (set) {
            *group = deposit32(*group, first_port, 16,
                               ih_ld(set, BLOCK_MCAST_PORTS(i))) &
                     MAKE_64BIT_MASK(0, sw->port_count + 1);
        }
        ih_st(data, BLOCK_MCAST_PORTS(i), *group >> first_port);
    }
    return 0;
}

uint16_t ib_switch_sma(IbSwitchPort *in, uint8_t *mad)
{
    uint32_t modifier = ih_ld(mad, MAD_MODIFIER);
    uint8_t request[IH_SMP_BYTES], *data = mad + MAD_DATA.offset;
    const uint8_t *set = ih_ld(mad, MAD_METHOD) == MAD_SET ? request : NULL;
    IbSwitch *sw = in->sw;

    memcpy(request, data, IH_SMP_BYTES);
    memset(data, 0, IH_SMP_BYTES);

    switch (ih_ld(mad, MAD_ATTRIBUTE)) {
    case ATTR_NODE_DESCRIPTION:
        snprintf((char *)data, IH_SMP_BYTES, "QEMU switch %s",
                 DEVICE(sw)->id ?: "");
        return set ? MAD_BAD_ATTRIBUTE : 0;
    case ATTR_NODE_INFO:
        node_info(in, data);
        return set ? MAD_BAD_ATTRIBUTE : 0;
    case ATTR_GUID_INFO:
        ih_st64(data, BLOCK_GUID(0), sw->guid);
        return modifier ? MAD_BAD_VALUE : 0;
    case ATTR_SWITCH_INFO:
        return switch_info(sw, set, data);
    case ATTR_PORT_INFO:
        return port_info(in, ih_extract(modifier, MODIFIER_PORT), set, data);
    case ATTR_PKEY_TABLE:
        return table_block(sw->pkeys, sizeof(sw->pkeys), modifier, set, data);
    case ATTR_UNICAST_TABLE:
        return table_block(sw->routes, sizeof(sw->routes), modifier, set, data);
    case ATTR_MULTICAST_TABLE:
        return multicast_block(sw, modifier, set, data);
    default:
        return MAD_BAD_ATTRIBUTE;
    }
}

static uint16_t port_counters(IbSwitch *sw, bool set, uint8_t *data)
{
    bool all = ih_ld(data, PC_PORT) == ALL_PORTS;
    unsigned first = all ? 1 : ih_ld(data, PC_PORT);
    unsigned last = all ? sw->port_count : first;
    unsigned cleared = set ? ih_ld(data, PC_COUNTER_SELECT) : 0;
    uint64_t sums[IH_PORT_COUNTERS] = { };

    if (last > sw->port_count) {
        return MAD_BAD_VALUE;
    }
    for (unsigned n = first; n <= last; n++) {
        for (int i = 0; i < IH_PORT_COUNTERS; i++) {
            if (cleared & BIT(i)) {
                sw->ports[n].counters[i] = 0;
            }
            sums[i] += sw->ports[n].counters[i];
        }
    }
    ib_store_port_counters(data, sums);
    return 0;
}

uint16_t ib_switch_pma(IbSwitch *sw, uint8_t *mad)
{
    bool set = ih_ld(mad, MAD_METHOD) == MAD_SET;
    uint8_t *data = mad + MAD_DATA.offset;

    memset(data + PC_SELECTORS.bytes, 0, MAD_DATA.bytes - PC_SELECTORS.bytes);
    switch (ih_ld(mad, MAD_ATTRIBUTE)) {
    case ATTR_CLASS_PORT_INFO:
        ih_st(data, CPI_BASE_VERSION, 1);
        ih_st(data, CPI_CLASS_VERSION, 1);
        ih_st(data, CPI_CAPABILITIES, TAKES_ALL_PORTS);
        ih_st(data, CPI_RESPONSE_TIME,
              ih_ld(sw->ports[0].info, PI_RESPONSE_TIME));
        return set ? MAD_BAD_ATTRIBUTE : 0;
    case ATTR_PORT_COUNTERS:
        return port_counters(sw, set, data);
    default:
        return MAD_BAD_ATTRIBUTE;
    }
}
