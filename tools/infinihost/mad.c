/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: MAD_IFC, the M_Key, the performance agent and traps */

#include "qemu/osdep.h"
#include "qp.h"

enum { NOTICE_SECURITY = 2, NOTICE_INFORMATIONAL = 4 };

#define SKIP_MKEY_CHECK BIT(0)
#define TRAP_REPEAT_NS  (2 * NANOSECONDS_PER_SECOND)

static const struct {
    uint16_t number;
    uint8_t type, violations;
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
    uint8_t mad[IH_MAD_BYTES] = {
        [MAD_BASE_VERSION] = 1,
        [MAD_CLASS] = CLASS_SUBNET,
        [MAD_CLASS_VERSION] = 1,
        [MAD_METHOD] = MAD_TRAP,
    };
    IbPacket p = {
        .vl = IB_VL_MANAGEMENT,
        .dlid = ih_port_lid(port),
        .opcode = IB_UD | IB_SEND_ONLY,
        .payload = mad,
        .length = sizeof(mad),
    };

    stq_be_p(mad + MAD_TID, trap->tid);
    stw_be_p(mad + MAD_ATTRIBUTE, ATTR_NOTICE);
    memcpy(mad + MAD_MKEY, port->info + PI_MKEY, 8);
    memcpy(mad + MAD_DATA, trap->notice, sizeof(trap->notice));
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
    unsigned violations = trap_kinds[kind].violations;
    IhTrap *trap = &port->traps[kind];

    if (violations) {
        stw_be_p(port->info + violations,
                 MIN(lduw_be_p(port->info + violations) + 1, UINT16_MAX));
    }
    if (port->state == IH_PORT_DOWN || !lduw_be_p(port->info + PI_SM_LID) ||
        (violations && trap->tid)) {
        return;
    }
    stl_be_p(notice, (0x80u | trap_kinds[kind].type) << 24 | 1);
    stw_be_p(notice + 4, trap_kinds[kind].number);
    stw_be_p(notice + 6, ih_port_lid(port));
    memcpy(trap->notice, notice, sizeof(trap->notice));
    trap->tid = ++port->last_trap_tid;
    trap->due = ih_now();
    timer_mod_anticipate(port->trap_timer, trap->due);
}

void ih_trap_change(IhPort *port, IhTrapKind kind)
{
    uint8_t notice[IH_SMP_BYTES] = { };

    stw_be_p(notice + 12, ih_port_lid(port));
    if (kind == IH_TRAP_CAPABILITIES) {
        memcpy(notice + 16, port->info + PI_CAPABILITIES, 4);
    } else {
        stq_be_p(notice + 16, port->card->system_guid);
    }
    raise_trap(port, kind, notice);
}

void ih_trap_bad_key(IhPort *port, IhTrapKind kind, const IbPacket *p)
{
    uint8_t notice[IH_SMP_BYTES] = { };

    stw_be_p(notice + 12, p->slid);
    stw_be_p(notice + 14, p->dlid);
    stl_be_p(notice + 16, kind == IH_TRAP_PKEY ? p->pkey : p->qkey);
    stl_be_p(notice + 20, (uint32_t)p->sl << 28 | p->src_qp);
    stl_be_p(notice + 24, p->dest_qp);
    if (p->global) {
        memcpy(notice + 28, p->grh + IB_GRH_SGID, 2 * IB_GID_BYTES);
    }
    raise_trap(port, kind, notice);
}

static void repress_trap(IhPort *port, const uint8_t *mad)
{
    /* The MAD layer of a host claims the upper half of a TID. */
    uint32_t tid = ldl_be_p(mad + MAD_TID + 4);

    for (int kind = 0; kind < IH_TRAP_KINDS; kind++) {
        if (port->traps[kind].tid == tid) {
            port->traps[kind].tid = 0;
        }
    }
}

static void mkey_violated(IhPort *port, const uint8_t *mad, uint16_t slid)
{
    unsigned lease = lduw_be_p(port->info + PI_MKEY_LEASE);
    uint8_t notice[IH_SMP_BYTES] = { [16] = mad[MAD_METHOD] };

    if (lease && !port->mkey_expiry) {
        port->mkey_expiry = ih_now() + lease * NANOSECONDS_PER_SECOND;
    }
    stw_be_p(notice + 12, slid);
    memcpy(notice + 18, mad + MAD_ATTRIBUTE, 2);
    memcpy(notice + 20, mad + MAD_MODIFIER, 4);
    memcpy(notice + 24, mad + MAD_MKEY, 8);
    raise_trap(port, IH_TRAP_MKEY, notice);
}

/* How far the M_Key protects the port from this MAD: 0 to 3, or -1 for not */
static int mkey_protection(IhPort *port, const uint8_t *mad)
{
    uint64_t mkey = ldq_be_p(port->info + PI_MKEY);

    if (port->mkey_expiry && ih_now() >= port->mkey_expiry) {
        port->info[PI_PROTECT_LMC] &= 0x3f;
        port->mkey_expiry = 0;
    }
    if (!mkey || mkey == ldq_be_p(mad + MAD_MKEY)) {
        port->mkey_expiry = 0;
        return -1;
    }
    return port->info[PI_PROTECT_LMC] >> 6;
}

static uint16_t port_counters(IhCard *s, uint8_t *data, bool set)
{
    IhPort *port = ih_port(s, data[1]);

    if (!port) {
        return MAD_BAD_VALUE;
    }
    for (int i = 0; i < IH_PORT_COUNTERS; i++) {
        if (set && (lduw_be_p(data + 2) & BIT(i))) {
            port->counters[i] = 0;
        }
    }
    ib_store_port_counters(data, port->counters);
    return 0;
}

static uint16_t pma_handle(IhCard *s, uint8_t *mad)
{
    const size_t selectors = 4;
    uint8_t *data = mad + MAD_DATA;
    bool set = mad[MAD_METHOD] == MAD_SET;
    unsigned attribute = lduw_be_p(mad + MAD_ATTRIBUTE);

    memset(data + selectors, 0, IH_MAD_BYTES - MAD_DATA - selectors);
    if (attribute == ATTR_PORT_COUNTERS) {
        return port_counters(s, data, set);
    }
    memset(data, 0, selectors);
    if (attribute != ATTR_CLASS_PORT_INFO || set) {
        return MAD_BAD_ATTRIBUTE;
    }
    data[0] = data[1] = 1;
    data[7] = 18;               /* response time: about a second */
    return 0;
}

IhStatus ih_mad_ifc(IhCard *s, IhCommand *c)
{
    IhPort *port = ih_port(s, c->in_modifier & 0xff);
    uint8_t *mad = memcpy(c->out, c->in, IH_MAD_BYTES);
    unsigned class = mad[MAD_CLASS], method = mad[MAD_METHOD];
    bool smp = class == CLASS_SUBNET || class == CLASS_DIRECTED;
    int protection = -1;
    uint16_t status;

    if (!port) {
        return ih_bad_parameter(s, c, "port %u", c->in_modifier & 0xff);
    }
    if (smp && !(c->op_modifier & SKIP_MKEY_CHECK)) {
        protection = mkey_protection(port, mad);
    }
    if (protection >= (method == MAD_GET ? 2 : 0)) {
        mkey_violated(port, mad, c->in_modifier >> 16);
        return IH_MAD_DROPPED;
    }
    if (smp && method == MAD_TRAP_REPRESS) {
        repress_trap(port, mad);
        return IH_OK;
    }

    if (mad[MAD_BASE_VERSION] != 1 || mad[MAD_CLASS_VERSION] != 1) {
        status = MAD_BAD_VERSION;
    } else if (method != MAD_GET && method != MAD_SET) {
        status = MAD_BAD_METHOD;
    } else {
        status = smp ? ih_sma_handle(port, mad) :
                 class == CLASS_PERFORMANCE ? pma_handle(s, mad) :
                 MAD_BAD_ATTRIBUTE;
    }
    if (protection == 1 && lduw_be_p(mad + MAD_ATTRIBUTE) == ATTR_PORT_INFO) {
        stq_be_p(mad + MAD_DATA + PI_MKEY, 0);
    }
    mad[MAD_METHOD] = MAD_GET_RESPONSE;
    stw_be_p(mad + MAD_STATUS, status);
    return IH_OK;
}
