/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the attributes of the subnet management agent */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "infinihost.h"

#define GUIDS_PER_BLOCK 8
#define PKEYS_PER_BLOCK 32
#define ALL_WIDTHS      0xff
#define ALL_SPEEDS      0xf

/* The fields of PortInfo that a Set simply stores */
static const IhField port_info_writable[] = {
    PI_MKEY, PI_PREFIX, PI_LID, PI_SM_LID, PI_MKEY_LEASE, PI_MKEY_PROTECTION,
    PI_LMC, PI_NEIGHBOUR_MTU, PI_SM_SL, PI_VL_HIGH_LIMIT, PI_INIT_TYPE_REPLY,
    PI_MKEY_VIOLATIONS, PI_PKEY_VIOLATIONS, PI_QKEY_VIOLATIONS,
    PI_SUBNET_TIMEOUT, PI_THRESHOLDS, { }
};

static void node_info(IhPort *port, uint8_t *data)
{
    IhCard *s = port->card;

    ih_st(data, NI_BASE_VERSION, 1);
    ih_st(data, NI_CLASS_VERSION, 1);
    ih_st(data, NI_NODE_TYPE, NODE_ADAPTER);
    ih_st(data, NI_PORTS, s->chip->ports);
    ih_st64(data, NI_SYSTEM_GUID, s->system_guid);
    ih_st64(data, NI_NODE_GUID, s->node_guid);
    ih_st64(data, NI_PORT_GUID, port->guids[0]);
    ih_st(data, NI_PKEYS, IH_PKEYS);
    ih_st(data, NI_DEVICE, ih_device_id(s));
    ih_st(data, NI_REVISION, s->chip->node_revision);
    ih_st(data, NI_LOCAL_PORT, port->number);
    ih_st(data, NI_VENDOR, IH_OUI);
}

static bool port_info_acceptable(const IhPort *port, const uint8_t *want)
{
    const uint8_t *info = port->info;
    unsigned state = ih_ld(want, PI_STATE);
    unsigned width = ih_ld(want, PI_WIDTH_ENABLED);
    unsigned speed = ih_ld(want, PI_SPEED_ENABLED);
    unsigned mtu = ih_ld(want, PI_NEIGHBOUR_MTU);

    return (state <= IH_PORT_DOWN ||
            (state >= IH_PORT_ARMED && state <= IH_PORT_ACTIVE &&
             state == port->state + 1)) &&
           ih_ld(want, PI_PHYSICAL) <= PHYS_DISABLED &&
           ih_ld(want, PI_LINK_DOWN_DEFAULT) <= PHYS_POLLING &&
           (width == ALL_WIDTHS ||
            !(width & ~ih_ld(info, PI_WIDTH_SUPPORTED))) &&
           (speed == ALL_SPEEDS || speed <= SPEED_SDR) &&
           mtu >= 1 && mtu <= ih_ld(info, PI_MTU_CAP) &&
           ih_ld(want, PI_OPERATIONAL_VLS) <= ih_ld(info, PI_VL_CAP) &&
           ih_ld(want, PI_LID) < IB_LID_MULTICAST &&
           ih_ld(want, PI_SM_LID) < IB_LID_MULTICAST;
}

/* Stores a field in which 0 means no change. */
static void update_field(uint8_t *info, const uint8_t *want, IhField field)
{
    if (ih_ld(want, field)) {
        ih_copy(info, want, field);
    }
}

static void set_port_info(IhPort *port, const uint8_t *want)
{
    unsigned state = ih_ld(want, PI_STATE), physical = ih_ld(want, PI_PHYSICAL);
    uint8_t *info = port->info;
    unsigned widths = ih_ld(want, PI_WIDTH_ENABLED) &
                      ih_ld(info, PI_WIDTH_SUPPORTED);

    ih_copy_each(info, want, port_info_writable);
    update_field(info, want, PI_LINK_DOWN_DEFAULT);
    update_field(info, want, PI_OPERATIONAL_VLS);
    if (widths) {
        ih_st(info, PI_WIDTH_ENABLED, widths);
    }

    if (physical) {
        port->disabled = physical == PHYS_DISABLED;
    }
    if (physical || state == IH_PORT_DOWN) {
        ih_port_retrain(port);
    } else if (state) {
        ih_port_set_state(port, state);
    }
}

static uint16_t port_info(IhPort *arrival, uint32_t number, const uint8_t *want,
                          uint8_t *data)
{
    IhPort *port = number ? ih_port(arrival->card, number) : arrival;
    bool acceptable;

    if (!port) {
        return MAD_BAD_VALUE;
    }
    acceptable = !want || port_info_acceptable(port, want);
    if (want && acceptable) {
        set_port_info(port, want);
    }
    memcpy(data, port->info, IH_SMP_BYTES);
    ih_st(data, PI_LOCAL_PORT, arrival->number);
    ih_st(data, PI_STATE, port->state);
    ih_st(data, PI_PHYSICAL, port->plug.linked ? PHYS_LINK_UP :
                             port->disabled ? PHYS_DISABLED : PHYS_POLLING);
    if (want) {
        ih_copy(data, want, PI_REREGISTER);
    }
    return acceptable ? 0 : MAD_BAD_VALUE;
}

/* Whether a table has only its first block so far, and refuses even that */
static bool unsized(const IhPort *port)
{
    return port->card->sw.tables_wait_for_init_ib && !port->open;
}

static uint16_t guid_info(IhPort *port, uint32_t block, const uint8_t *want,
                          uint8_t *data)
{
    if (block >= (unsized(port) ? 1 : IH_GIDS / GUIDS_PER_BLOCK)) {
        return MAD_BAD_VALUE;
    }
    for (int i = 0; i < GUIDS_PER_BLOCK; i++) {
        uint64_t *guid = &port->guids[block * GUIDS_PER_BLOCK + i];

        if (want && guid != port->guids) {
            *guid = ih_ld64(want, BLOCK_GUID(i));
        }
        ih_st64(data, BLOCK_GUID(i), *guid);
    }
    return unsized(port) ? MAD_BAD_VALUE : 0;
}

static uint16_t pkey_table(IhPort *port, uint16_t block, const uint8_t *want,
                           uint8_t *data)
{
    if (block >= (unsized(port) ? 1 : IH_PKEYS / PKEYS_PER_BLOCK)) {
        return MAD_BAD_VALUE;
    }
    for (int i = 0; i < PKEYS_PER_BLOCK; i++) {
        uint16_t *pkey = &port->pkeys[block * PKEYS_PER_BLOCK + i];

        if (want) {
            *pkey = ih_ld(want, BLOCK_PKEY(i));
        }
        ih_st(data, BLOCK_PKEY(i), *pkey);
    }
    return unsized(port) ? MAD_BAD_VALUE : 0;
}

static uint16_t plain_bytes(uint8_t *store, size_t size, const uint8_t *want,
                            uint8_t *data)
{
    if (want) {
        memcpy(store, want, size);
    }
    memcpy(data, store, size);
    return 0;
}

uint16_t ih_sma_handle(IhPort *port, uint8_t *mad)
{
    uint32_t modifier = ih_ld(mad, MAD_MODIFIER);
    uint32_t table = ih_extract(modifier, MODIFIER_ARBITRATION);
    uint8_t *data = mad + MAD_DATA.offset, request[IH_SMP_BYTES];
    const uint8_t *want = ih_ld(mad, MAD_METHOD) == MAD_SET ? request : NULL;

    memcpy(request, data, IH_SMP_BYTES);
    memset(data, 0, IH_SMP_BYTES);

    switch (ih_ld(mad, MAD_ATTRIBUTE)) {
    case ATTR_NODE_DESCRIPTION:
        pstrcpy((char *)data, IH_SMP_BYTES, port->card->chip->description);
        return want ? MAD_BAD_ATTRIBUTE : 0;
    case ATTR_NODE_INFO:
        node_info(port, data);
        return want ? MAD_BAD_ATTRIBUTE : 0;
    case ATTR_GUID_INFO:
        return guid_info(port, modifier, want, data);
    case ATTR_PORT_INFO:
        return port_info(port, ih_extract(modifier, MODIFIER_PORT), want, data);
    case ATTR_PKEY_TABLE:
        return pkey_table(port, modifier, want, data);
    case ATTR_SL_TO_VL:
        return plain_bytes(port->sl_to_vl, sizeof(port->sl_to_vl), want, data);
    case ATTR_VL_ARBITRATION:
        return table != 1 && table != 3 ? MAD_BAD_VALUE :
               plain_bytes(port->arbitration[table / 2],
                           sizeof(port->arbitration[0]), want, data);
    case ATTR_LED_INFO:
        return plain_bytes(&port->led, sizeof(port->led), want, data);
    default:
        return MAD_BAD_ATTRIBUTE;
    }
}
