/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An InfiniBand switch: the attributes of its subnet and performance agents */

#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "ib-switch.h"

#define NODE_SWITCH         2
#define CAPABILITIES        (BIT(3) | BIT(11))  /* traps, system image GUID */
#define WIDTH_4X            2
#define ALL_PORTS           0xff
#define GROUPS_PER_BLOCK    (IH_SMP_BYTES / 2)

/* The bits of PortInfo that a Set simply stores */
static const uint8_t management_port_bits[IH_SMP_BYTES] = {
    [PI_MKEY ... PI_SM_LID + 1] = 0xff,
    [PI_MKEY_LEASE ... PI_MKEY_LEASE + 1] = 0xff,
    [PI_PROTECT_LMC] = 0xc0,
    [PI_MTU_SM_SL] = 0x0f,
    [PI_SUBNET_TIMEOUT] = 0x1f,
};

static const uint8_t cabled_port_bits[IH_SMP_BYTES] = {
    [PI_MTU_SM_SL] = 0xf0,
    [PI_VL_HIGH_LIMIT] = 0xff,
    [PI_MTU_CAP + 1] = 0xff,
    [PI_THRESHOLDS] = 0xff,
};

void ib_switch_agent_link_trained(IbSwitchPort *port)
{
    unsigned code = ctz32(port->mtu / ib_mtu_bytes(0));

    port->info[PI_MTU_CAP] = code;
    port->info[PI_MTU_SM_SL] = code << 4;
}

void ib_switch_agent_init(IbSwitch *sw)
{
    uint8_t *own = sw->ports[0].info;

    for (int n = 0; n <= sw->port_count; n++) {
        uint8_t *info = sw->ports[n].info;

        info[PI_WIDTH_ENABLED] = info[PI_WIDTH_SUPPORTED] = WIDTH_4X | 1;
        info[PI_WIDTH_ACTIVE] = WIDTH_4X;
        info[PI_STATE] = 0x10;          /* SDR is the one speed */
        info[PI_SPEED] = 0x11;
        info[PI_PHYSICAL] = PHYS_POLLING;
        info[PI_VL_CAP] = info[PI_OPERATIONAL_VLS] = 0x10;
        ib_switch_agent_link_trained(&sw->ports[n]);
    }
    stq_be_p(own + PI_PREFIX, IB_DEFAULT_PREFIX);
    stl_be_p(own + PI_CAPABILITIES, CAPABILITIES);
    own[PI_GUID_CAP] = 1;
    own[PI_RESPONSE_TIME] = 18;

    stw_be_p(sw->info + SI_LINEAR_CAP, sizeof(sw->routes));
    stw_be_p(sw->info + SI_MULTICAST_CAP, SW_GROUPS);
    stw_be_p(sw->pkeys, 0xffff);
    memset(sw->routes, SW_NO_ROUTE, sizeof(sw->routes));
}

static void node_info(const IbSwitchPort *in, uint8_t *data)
{
    data[0] = data[1] = 1;
    data[2] = NODE_SWITCH;
    data[3] = in->sw->port_count;
    /* The system image, the node and port 0 */
    for (int at = 4; at <= 20; at += 8) {
        stq_be_p(data + at, in->sw->guid);
    }
    stw_be_p(data + 28, sizeof(in->sw->pkeys) / 2);
    data[36] = in->number;
}

static uint16_t switch_info(IbSwitch *sw, const uint8_t *set, uint8_t *data)
{
    uint8_t *life = sw->info + SI_LIFE_AND_CHANGE;
    bool bad = set && lduw_be_p(set + SI_LINEAR_TOP) >= sizeof(sw->routes);

    if (set && !bad) {
        memcpy(sw->info + SI_LINEAR_TOP, set + SI_LINEAR_TOP, 5);
        /* Writing 1 clears the flag. */
        *life = (set[SI_LIFE_AND_CHANGE] & 0xf8) |
                (*life & ~set[SI_LIFE_AND_CHANGE] & SI_PORT_STATE_CHANGED);
    }
    memcpy(data, sw->info, IH_SMP_BYTES);
    return bad ? MAD_BAD_VALUE : 0;
}

static bool request_link(IbSwitchPort *port, const uint8_t *set)
{
    unsigned state = set[PI_STATE] & 0xf, physical = set[PI_PHYSICAL] >> 4;
    unsigned mtu = set[PI_MTU_SM_SL] >> 4;
    bool promotion = state == IH_PORT_ARMED || state == IH_PORT_ACTIVE;

    if (!mtu || mtu > port->info[PI_MTU_CAP] ||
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
    const uint8_t *bits = port->number ? cabled_port_bits
                                       : management_port_bits;

    if (port->number ? !request_link(port, set)
                     : lduw_be_p(set + PI_LID) >= IB_LID_MULTICAST) {
        return false;
    }
    for (int i = 0; i < IH_SMP_BYTES; i++) {
        port->info[i] = (port->info[i] & ~bits[i]) | (set[i] & bits[i]);
    }
    return true;
}

static uint16_t port_info(IbSwitchPort *in, uint32_t number,
                          const uint8_t *set, uint8_t *data)
{
    IbSwitchPort *port;
    bool bad;

    /* The top bit offers extended speeds, of which there are none. */
    number &= INT32_MAX;
    if (number > in->sw->port_count) {
        return MAD_BAD_VALUE;
    }
    port = &in->sw->ports[number];
    bad = set && !set_port_info(port, set);

    memcpy(data, port->info, IH_SMP_BYTES);
    data[PI_LOCAL_PORT] = in->number;
    data[PI_STATE] |= port->retrain ? IH_PORT_DOWN : port->state;
    if (port->disabled) {
        data[PI_PHYSICAL] |= PHYS_DISABLED << 4;
    } else if (port->retrain || port->state == IH_PORT_DOWN) {
        data[PI_PHYSICAL] |= PHYS_POLLING << 4;
    } else {
        data[PI_PHYSICAL] |= PHYS_LINK_UP << 4;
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
    unsigned first_port = extract32(modifier, 28, 4) * 16;
    unsigned first_group = extract32(modifier, 0, 9) * GROUPS_PER_BLOCK;

    if (first_port > sw->port_count || first_group >= SW_GROUPS) {
        return MAD_BAD_VALUE;
    }
    for (int i = 0; i < GROUPS_PER_BLOCK; i++) {
        uint32_t *group = &sw->groups[first_group + i];

        if (set) {
            *group = deposit32(*group, first_port, 16, lduw_be_p(set + 2 * i)) &
                     MAKE_64BIT_MASK(0, sw->port_count + 1);
        }
        stw_be_p(data + 2 * i, *group >> first_port);
    }
    return 0;
}

uint16_t ib_switch_sma(IbSwitchPort *in, uint8_t *mad)
{
    uint32_t modifier = ldl_be_p(mad + MAD_MODIFIER);
    uint8_t request[IH_SMP_BYTES], *data = mad + MAD_DATA;
    const uint8_t *set = mad[MAD_METHOD] == MAD_SET ? request : NULL;
    IbSwitch *sw = in->sw;

    memcpy(request, data, IH_SMP_BYTES);
    memset(data, 0, IH_SMP_BYTES);

    switch (lduw_be_p(mad + MAD_ATTRIBUTE)) {
    case ATTR_NODE_DESCRIPTION:
        snprintf((char *)data, IH_SMP_BYTES, "QEMU switch %s",
                 DEVICE(sw)->id ?: "");
        return set ? MAD_BAD_ATTRIBUTE : 0;
    case ATTR_NODE_INFO:
        node_info(in, data);
        return set ? MAD_BAD_ATTRIBUTE : 0;
    case ATTR_GUID_INFO:
        stq_be_p(data, sw->guid);
        return modifier ? MAD_BAD_VALUE : 0;
    case ATTR_SWITCH_INFO:
        return switch_info(sw, set, data);
    case ATTR_PORT_INFO:
        return port_info(in, modifier, set, data);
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
    bool all = data[1] == ALL_PORTS;
    unsigned first = all ? 1 : data[1], last = all ? sw->port_count : first;
    unsigned cleared = set ? lduw_be_p(data + 2) : 0;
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
    bool set = mad[MAD_METHOD] == MAD_SET;
    uint8_t *data = mad + MAD_DATA;

    memset(data + 4, 0, IH_MAD_BYTES - MAD_DATA - 4);
    switch (lduw_be_p(mad + MAD_ATTRIBUTE)) {
    case ATTR_CLASS_PORT_INFO:
        stl_be_p(data, 0x01010100);     /* versions; ALL_PORTS is understood */
        data[7] = sw->ports[0].info[PI_RESPONSE_TIME];
        return set ? MAD_BAD_ATTRIBUTE : 0;
    case ATTR_PORT_COUNTERS:
        return port_counters(sw, set, data);
    default:
        return MAD_BAD_ATTRIBUTE;
    }
}
