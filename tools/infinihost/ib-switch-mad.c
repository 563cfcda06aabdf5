/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An InfiniBand switch: directed routes, replies and traps */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "ib-switch.h"

#define QP1_QKEY            0x80010000
#define MAX_HOPS            63
#define TRAP_LINK_CHANGED   128
#define TRAP_REPEAT_MS      1000

static IbPacket smp_packet(uint16_t slid, uint16_t dlid, const uint8_t *mad)
{
    return (IbPacket) {
        .vl = IB_VL_MANAGEMENT,
        .slid = slid,
        .dlid = dlid,
        .opcode = IB_UD | IB_SEND_ONLY,
        .pkey = 0xffff,
        .payload = mad,
        .length = IH_MAD_BYTES,
    };
}

static void smp_to_lid(IbSwitch *sw, uint16_t dlid, const uint8_t *mad)
{
    IbPacket p = smp_packet(ib_switch_lid(sw), dlid, mad);

    ib_switch_originate(sw, ib_switch_route(sw, dlid), &p);
}

static void smp_to_neighbour(IbSwitch *sw, unsigned port, const uint8_t *mad)
{
    IbPacket p = smp_packet(IB_LID_PERMISSIVE, IB_LID_PERMISSIVE, mad);

    ib_switch_originate(sw, port, &p);
}

/* Turns a request into its response.  Returns false if there is none. */
static bool answer(IbSwitchPort *in, uint8_t *mad, bool subnet)
{
    uint16_t status;

    if (subnet && ih_ld(mad, MAD_METHOD) == MAD_TRAP_REPRESS &&
        ih_ld64(mad, MAD_TID) == in->sw->trap_tid) {
        timer_del(in->sw->trap_timer);
    }
    if (ih_ld(mad, MAD_METHOD) != MAD_GET &&
        ih_ld(mad, MAD_METHOD) != MAD_SET) {
        return false;
    }

    if (!subnet && ih_ld(mad, MAD_CLASS) != CLASS_PERFORMANCE) {
        status = MAD_BAD_ATTRIBUTE;
    } else if (ih_ld(mad, MAD_BASE_VERSION) != 1 ||
               ih_ld(mad, MAD_CLASS_VERSION) != 1) {
        status = MAD_BAD_VERSION;
    } else {
        status = subnet ? ib_switch_sma(in, mad) : ib_switch_pma(in->sw, mad);
    }
    ih_st(mad, MAD_METHOD, MAD_GET_RESPONSE);
    ih_st(mad, MAD_STATUS, status);
    return true;
}

/*
 * A directed route may begin and end with a stretch that is routed by LID.
 * The hop pointer is 0 on the first such stretch and count + 1 on the last.
 */
static void step_back(IbSwitch *sw, uint8_t *mad)
{
    unsigned hop = ih_ld(mad, DR_POINTER);

    if (!hop) {
        return;
    }
    ih_st(mad, DR_POINTER, --hop);
    if (hop) {
        smp_to_neighbour(sw, ih_ld(mad, DR_PATH_BACK(hop)), mad);
    } else {
        smp_to_lid(sw, ih_ld(mad, DR_SLID), mad);
    }
}

static void step_out(IbSwitchPort *in, uint16_t slid, uint8_t *mad)
{
    unsigned hop = ih_ld(mad, DR_POINTER), count = ih_ld(mad, DR_COUNT);
    uint16_t dlid = ih_ld(mad, DR_DLID);

    if (hop <= count) {
        if (hop) {
            ih_st(mad, DR_PATH_BACK(hop), in->number);
        }
        ih_st(mad, DR_POINTER, hop + 1);
    }

    if (hop < count) {
        smp_to_neighbour(in->sw, ih_ld(mad, DR_PATH_OUT(hop + 1)), mad);
    } else if (dlid != IB_LID_PERMISSIVE && dlid != ib_switch_lid(in->sw)) {
        smp_to_lid(in->sw, dlid, mad);
    } else if (answer(in, mad, true)) {
        ih_st(mad, DR_RETURNING, 1);
        if (hop > count) {
            smp_to_lid(in->sw, slid, mad);
        } else {
            step_back(in->sw, mad);
        }
    }
}

static void receive_smp(IbSwitchPort *in, uint16_t slid, uint8_t *mad)
{
    if (ih_ld(mad, MAD_CLASS) == CLASS_SUBNET) {
        if (answer(in, mad, true)) {
            smp_to_lid(in->sw, slid, mad);
        }
    } else if (ih_ld(mad, MAD_CLASS) != CLASS_DIRECTED ||
               ih_ld(mad, DR_COUNT) > MAX_HOPS ||
               ih_ld(mad, DR_POINTER) > ih_ld(mad, DR_COUNT) + 1) {
        in->counters[IH_VL15_DROPS]++;
    } else if (ih_ld(mad, DR_RETURNING)) {
        step_back(in->sw, mad);
    } else {
        step_out(in, slid, mad);
    }
}

static void receive_gmp(IbSwitchPort *in, const IbPacket *request, uint8_t *mad)
{
    IbPacket reply = {
        .sl = request->sl,
        .slid = ib_switch_lid(in->sw),
        .dlid = request->slid,
        .opcode = IB_UD | IB_SEND_ONLY,
        .pkey = request->pkey | 0x8000,
        .dest_qp = request->src_qp,
        .qkey = QP1_QKEY,
        .src_qp = 1,
        .payload = mad,
        .length = IH_MAD_BYTES,
    };

    if (answer(in, mad, false)) {
        ib_switch_originate(in->sw, ib_switch_route(in->sw, reply.dlid),
                            &reply);
    }
}

void ib_switch_receive_mad(IbSwitchPort *in, const IbPacket *p)
{
    uint8_t mad[IH_MAD_BYTES];

    if (p->opcode != (IB_UD | IB_SEND_ONLY) || p->length != sizeof(mad)) {
        return;
    }
    memcpy(mad, p->payload, sizeof(mad));
    if (p->vl == IB_VL_MANAGEMENT) {
        if (p->dest_qp == 0) {
            receive_smp(in, p->slid, mad);
        }
    } else if (p->dest_qp == 1 && p->qkey == QP1_QKEY) {
        receive_gmp(in, p, mad);
    }
}

/* A new transaction, so that the repression of an older one cannot end it. */
void ib_switch_trap_link_change(IbSwitch *sw)
{
    if (ih_ld(sw->ports[0].info, PI_SM_LID)) {
        sw->trap_tid++;
        timer_mod(sw->trap_timer, qemu_clock_get_ms(QEMU_CLOCK_VIRTUAL));
    }
}

void ib_switch_trap_timer(void *opaque)
{
    IbSwitch *sw = opaque;
    uint8_t mad[IH_MAD_BYTES] = { };
    uint8_t *notice = mad + MAD_DATA.offset;

    ib_store_trap_header(mad, sw->trap_tid);
    ib_store_notice(notice, NOTICE_URGENT, NODE_SWITCH, TRAP_LINK_CHANGED,
                    ib_switch_lid(sw));
    ih_st(notice, NOTICE_SWITCH_LID, ib_switch_lid(sw));
    smp_to_lid(sw, ih_ld(sw->ports[0].info, PI_SM_LID), mad);
    timer_mod(sw->trap_timer,
              qemu_clock_get_ms(QEMU_CLOCK_VIRTUAL) + TRAP_REPEAT_MS);
}
