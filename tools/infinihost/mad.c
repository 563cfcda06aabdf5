/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: MAD_IFC, the M_Key, the performance agent and traps */

#include "qemu/osdep.h"
#include "qp.h"
#include "layout/port.h"

#define SKIP_MKEY_CHECK BIT(0)
#define TRAP_REPEAT_NS  (2 * NANOSECONDS_PER_SECOND)

static const struct {
    uint16_t number;
    uint8_t type;
    IhField violations;
} trap_kinds[IH_TRAP_KINDS] = {
    [IH_TRAP_CAPABILITIES] = { 144, NOTICE_INFORMATIONAL },
    [IH_TRAP_SYSTEM_GUID] = { 145, NOTICE_INFORMATIONAL },
    [IH_TRAP_MKEY] = { 256, NOTICE_SECURITY, PI_MKEY_VIOLATIONS },
    [IH_TRAP_PKEY] = { 257, NOTICE_SECURITY, PI_PKEY_VIOLATIONS },
    [IH_TRAP_QKEY] = { 258, NOTICE_SECURITY, PI_QKEY_VIOLATIONS },
};

/* The firmware hands a trap to QP0, and the driver sends it on. */
static void deliver_trap(IhPort *port, const IhTrap *trap)
{
    uint8_t mad[IH_MAD_BYTES] = { };
    IbPacket p = {
        .vl = IB_VL_MANAGEMENT,
        .dlid = ih_port_lid(port),
        .opcode = IB_UD | IB_SEND_ONLY,
        .payload = mad,
        .length = sizeof(mad),
    };

    ib_store_trap_header(mad, trap->tid);
    ih_st64(mad, MAD_MKEY, ih_ld64(port->info, PI_MKEY));
    memcpy(mad + MAD_DATA.offset, trap->notice, sizeof(trap->notice));
    ih_qps_deliver(port, &p);
}

void ih_trap_timer(void *opaque)
{
    IhPort *port = opaque;
    int64_t now = ih_now();

    for (int kind = 0; kind < IH_TRAP_KINDS && ih_alive(port->card); kind++) {
        IhTrap *trap = &port->traps[kind];

        if (trap->tid && trap->due <= now) {
            trap->due = now + TRAP_REPEAT_NS;
            deliver_trap(port, trap);
        }
        if (trap->tid) {
            timer_mod_anticipate(port->trap_timer, trap->due);
        }
    }
}

/* @notice has the details.  A violation waits until the last is repressed. */
static void raise_trap(IhPort *port, IhTrapKind kind, uint8_t *notice)
{
    IhField violations = trap_kinds[kind].violations;
    IhTrap *trap = &port->traps[kind];

    if (violations.width) {
        ih_st(port->info, violations,
              MIN(ih_ld(port->info, violations) + 1, UINT16_MAX));
    }
    if (port->state == IH_PORT_DOWN || !ih_ld(port->info, PI_SM_LID) ||
        (violations.width && trap->tid)) {
        return;
    }
    ib_store_notice(notice, trap_kinds[kind].type, NODE_ADAPTER,
                    trap_kinds[kind].number, ih_port_lid(port));
    memcpy(trap->notice, notice, sizeof(trap->notice));
    trap->tid = ++port->last_trap_tid;
    trap->due = ih_now();
    timer_mod_anticipate(port->trap_timer, trap->due);
}

void ih_trap_change(IhPort *port, IhTrapKind kind)
{
    uint8_t notice[IH_SMP_BYTES] = { };

    ih_st(notice, NOTICE_LID, ih_port_lid(port));
    if (kind == IH_TRAP_CAPABILITIES) {
        ih_st(notice, NOTICE_CAPABILITIES, ih_ld(port->info, PI_CAPABILITIES));
    } else {
        ih_st64(notice, NOTICE_SYSTEM_GUID, port->card->system_guid);
    }
    raise_trap(port, kind, notice);
}

void ih_trap_bad_key(IhPort *port, IhTrapKind kind, const IbPacket *p)
{
    uint8_t notice[IH_SMP_BYTES] = { };

    ih_st(notice, NOTICE_LID, p->slid);
    ih_st(notice, NOTICE_DLID, p->dlid);
    ih_st(notice, NOTICE_KEY, kind == IH_TRAP_PKEY ? p->pkey : p->qkey);
    ih_st(notice, NOTICE_SL, p->sl);
    ih_st(notice, NOTICE_SOURCE_QPN, p->src_qp);
    ih_st(notice, NOTICE_DEST_QPN, p->dest_qp);
    if (p->global) {
        memcpy(notice + NOTICE_GIDS.offset, p->grh + IB_GRH_SGID,
               NOTICE_GIDS.bytes);
    }
    raise_trap(port, kind, notice);
}

static void repress_trap(IhPort *port, const uint8_t *mad)
{
    /* The MAD layer of a host claims the upper half of a TID. */
    uint32_t tid = ih_ld(mad, MAD_TID_LOW);

    for (int kind = 0; kind < IH_TRAP_KINDS; kind++) {
        if (port->traps[kind].tid == tid) {
            port->traps[kind].tid = 0;
        }
    }
}

static void mkey_violated(IhPort *port, const uint8_t *mad, uint16_t slid)
{
    unsigned lease = ih_ld(port->info, PI_MKEY_LEASE);
    uint8_t notice[IH_SMP_BYTES] = { };

    if (lease && !port->mkey_expiry) {
        port->mkey_expiry = ih_now() + lease * NANOSECONDS_PER_SECOND;
    }
    ih_st(notice, NOTICE_LID, slid);
    ih_st(notice, NOTICE_METHOD, ih_ld(mad, MAD_METHOD));
    ih_st(notice, NOTICE_ATTRIBUTE, ih_ld(mad, MAD_ATTRIBUTE));
    ih_st(notice, NOTICE_MODIFIER, ih_ld(mad, MAD_MODIFIER));
    ih_st64(notice, NOTICE_MKEY, ih_ld64(mad, MAD_MKEY));
    raise_trap(port, IH_TRAP_MKEY, notice);
}

/* How far the M_Key protects the port from this MAD: 0 to 3, or -1 for not */
static int mkey_protection(IhPort *port, const uint8_t *mad)
{
    uint64_t mkey = ih_ld64(port->info, PI_MKEY);

    if (port->mkey_expiry && ih_now() >= port->mkey_expiry) {
        ih_st(port->info, PI_MKEY_PROTECTION, 0);
        port->mkey_expiry = 0;
    }
    if (!mkey || mkey == ih_ld64(mad, MAD_MKEY)) {
        port->mkey_expiry = 0;
        return -1;
    }
    return ih_ld(port->info, PI_MKEY_PROTECTION);
}

static uint16_t port_counters(IhCard *s, uint8_t *data, bool set)
{
    IhPort *port = ih_port(s, ih_ld(data, PC_PORT));

    if (!port) {
        return MAD_BAD_VALUE;
    }
    for (int i = 0; i < IH_PORT_COUNTERS; i++) {
        if (set && (ih_ld(data, PC_COUNTER_SELECT) & BIT(i))) {
            port->counters[i] = 0;
        }
    }
    ib_store_port_counters(data, port->counters);
    return 0;
}

static uint16_t pma_handle(IhCard *s, uint8_t *mad)
{
    const size_t selectors = PC_SELECTORS.bytes;
    uint8_t *data = mad + MAD_DATA.offset;
    bool set = ih_ld(mad, MAD_METHOD) == MAD_SET;
    unsigned attribute = ih_ld(mad, MAD_ATTRIBUTE);

    memset(data + selectors, 0, MAD_DATA.bytes - selectors);
    if (attribute == ATTR_PORT_COUNTERS) {
        return port_counters(s, data, set);
    }
    memset(data, 0, selectors);
    if (attribute != ATTR_CLASS_PORT_INFO || set) {
        return MAD_BAD_ATTRIBUTE;
    }
    ih_st(data, CPI_BASE_VERSION, 1);
    ih_st(data, CPI_CLASS_VERSION, 1);
    ih_st(data, CPI_RESPONSE_TIME, 18);     /* about a second */
    return 0;
}

IhStatus ih_mad_ifc(IhCard *s, IhCommand *c)
{
    unsigned number = ih_extract(c->in_modifier, MAD_IFC_PORT);
    IhPort *port = ih_port(s, number);
    uint8_t *mad = memcpy(c->out, c->in, IH_MAD_BYTES);
    unsigned class = ih_ld(mad, MAD_CLASS), method = ih_ld(mad, MAD_METHOD);
    bool smp = class == CLASS_SUBNET || class == CLASS_DIRECTED;
    int protection = -1;
    uint16_t status;

    if (!port) {
        return ih_bad_parameter(s, c, "port %u", number);
    }
    if (smp && !(c->op_modifier & SKIP_MKEY_CHECK)) {
        protection = mkey_protection(port, mad);
    }
    if (protection >= (method == MAD_GET ? 2 : 0)) {
        mkey_violated(port, mad, ih_extract(c->in_modifier, MAD_IFC_SLID));
        return IH_MAD_DROPPED;
    }
    if (smp && method == MAD_TRAP_REPRESS) {
        repress_trap(port, mad);
        return IH_OK;
    }

    if (ih_ld(mad, MAD_BASE_VERSION) != 1 ||
        ih_ld(mad, MAD_CLASS_VERSION) != 1) {
        status = MAD_BAD_VERSION;
    } else if (method != MAD_GET && method != MAD_SET) {
        status = MAD_BAD_METHOD;
    } else {
        status = smp ? ih_sma_handle(port, mad) :
                 class == CLASS_PERFORMANCE ? pma_handle(s, mad) :
                 MAD_BAD_ATTRIBUTE;
    }
    if (protection == 1 && ih_ld(mad, MAD_ATTRIBUTE) == ATTR_PORT_INFO) {
        ih_st64(mad + MAD_DATA.offset, PI_MKEY, 0);
    }
    ih_st(mad, MAD_METHOD, MAD_GET_RESPONSE);
    ih_st(mad, MAD_STATUS, status);
    return IH_OK;
}
