/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: UD packets, and the raw ones of QP0 and QP1 */

#include "qemu/osdep.h"
#include "qp.h"
#include "layout/cq.h"
#include "layout/qp.h"
#include "layout/wqe.h"

#define GSI_QKEY            0x80010000
#define GID_FILLER          2
#define MLX_OWN_ICRC        3

static IhSyndrome read_vector(IhQp *qp, const uint8_t *segment, uint8_t *av)
{
    IhCard *s = qp->card;
    IhPointer at = {
        .key = ih_ld(segment, DATAGRAM_AV_KEY),
        .pd = qp->pd,
        .addr = ih_ld64(segment, DATAGRAM_AV_ADDR),
    };
    uint32_t filler;

    if (ih_mem_free(s)) {
        memcpy(av, segment + DATAGRAM_AV.offset, IH_PATH_BYTES);
    } else if (at.addr % IH_PATH_BYTES) {
        ih_breach(s, "bad-address-vector", "0x%" PRIx64 " is misaligned",
                  at.addr);
        return IH_LOCAL_OPERATION;
    } else if (!ih_region_read(s, at, av, IH_PATH_BYTES, IH_LOCAL_READ)) {
        return IH_LOCAL_PROTECTION;
    }
    if (ih_ld(av, AV_PD) != qp->pd ||
        (s->check_av_port && ih_ld(av, PATH_PORT) != qp->port->number)) {
        return IH_LOCAL_OPERATION;
    }
    filler = ih_ld(av, AV_GID_FILLER);
    if (s->chip->needs_gid_filler && !ih_ld(av, PATH_HAS_GRH) &&
        filler != GID_FILLER && filler != bswap32(GID_FILLER)) {
        ih_breach(s, "bad-address-vector", "without a GRH, its last dword "
                  "must be %d", GID_FILLER);
    }
    return IH_SUCCESS;
}

IhSyndrome ih_datagram_build(IhQp *qp, const IhWqe *wqe, IbPacket *p,
                             uint8_t *buf)
{
    IhCard *s = qp->card;
    const uint8_t *segment = wqe->raw + WQE_DATAGRAM.offset;
    uint8_t av[IH_PATH_BYTES];
    IhSyndrome syndrome = read_vector(qp, segment, av);

    if (syndrome) {
        return syndrome;
    }
    if (!ih_wqe_gather(s, wqe, 0, buf, wqe->length)) {
        return IH_LOCAL_PROTECTION;
    }
    if (s->checksums &&
        ih_checksums_insert(buf, wqe->length,
                            ih_ld(wqe->raw, WQE_IP_CHECKSUM),
                            ih_ld(wqe->raw, WQE_L4_CHECKSUM))) {
        ih_count(s, IH_CHECKSUMS_INSERTED);
    }

    ih_port_address(qp->port, av, p);
    p->opcode = IB_UD | (wqe->opcode == IH_OP_SEND_IMM ? IB_SEND_ONLY_IMM
                                                       : IB_SEND_ONLY);
    p->solicited = ih_ld(wqe->raw, WQE_SOLICIT);
    p->migrated = true;
    p->pkey = qp->port->pkeys[qp->pkey_index];
    p->dest_qp = ih_ld(segment, DATAGRAM_QPN);
    p->qkey = ih_ld(segment, DATAGRAM_USE_OWN_QKEY) ?
              qp->qkey : ih_ld(segment, DATAGRAM_QKEY);
    p->src_qp = qp->qpn;
    p->imm = ih_ld(wqe->raw, WQE_IMMEDIATE);
    p->payload = buf;
    p->length = wqe->length;
    return IH_SUCCESS;
}

/* A static rate, or headers that are gathered from the ring of WQEs */
static bool is_unproven_raw_send(IhQp *qp, const IhWqe *wqe)
{
    const uint8_t *first = wqe->raw + wqe->data;

    return ih_ld(wqe->raw, MLX_STATIC_RATE) ||
           (wqe->data < wqe->end && !ih_ld(first, SEGMENT_IS_INLINE) &&
            ih_ld(first, POINTER_KEY) == qp->wqe_base.key);
}

IhSyndrome ih_raw_build(IhQp *qp, const IhWqe *wqe, IbPacket *p, uint8_t *buf)
{
    IhCard *s = qp->card;

    if (s->sw.strict_raw_sends && is_unproven_raw_send(qp, wqe)) {
        return IH_LOCAL_OPERATION;
    }
    if (!ih_wqe_gather(s, wqe, 0, buf, wqe->length)) {
        return IH_LOCAL_PROTECTION;
    }
    if (!ib_packet_parse(p, buf, wqe->length) ||
        p->dlid != ih_ld(wqe->raw, MLX_DLID)) {
        ih_breach(s, "bad-raw-packet", "QP 0x%x: its headers disagree with "
                  "its WQE of %" PRIu64 " bytes", qp->qpn, wqe->length);
        return IH_LOCAL_OPERATION;
    }
    if (ih_ld(wqe->raw, MLX_VL15)) {
        p->vl = IB_VL_MANAGEMENT;
        buf[0] |= IB_VL_MANAGEMENT << 4;
    }
    if (!ih_ld(wqe->raw, MLX_KEEP_SLID)) {
        p->slid = ih_port_source_lid(qp->port, p->slid);
        stw_be_p(buf + 6, p->slid);
    }
    if (ih_ld(wqe->raw, MLX_ICRC) != MLX_OWN_ICRC) {
        ib_packet_seal(buf, wqe->length);
    }
    return IH_SUCCESS;
}

/* QP1 belongs to every partition of its port. */
static int find_pkey(const IhPort *port, uint16_t pkey)
{
    int found = -1;

    for (int i = 0; i < IH_PKEYS; i++) {
        if (ib_pkeys_match(pkey, port->pkeys[i]) &&
            (found < 0 || port->pkeys[i] > port->pkeys[found])) {
            found = i;
        }
    }
    return found;
}

/* Also leaves in @p what the CQE is to say of it. */
static bool keys_match(IhQp *qp, IbPacket *p)
{
    IhPort *port = qp->port;
    bool gsi = qp->service == IH_MLX && p->dest_qp;
    int index;

    if (qp->service == IH_MLX && !gsi) {
        return true;
    }
    index = gsi ? find_pkey(port, p->pkey) : qp->pkey_index;
    if (index < 0 || !ib_pkeys_match(p->pkey, port->pkeys[index])) {
        ih_trap_bad_key(port, IH_TRAP_PKEY, p);
        return false;
    }
    if (p->qkey != (gsi ? GSI_QKEY : qp->qkey)) {
        ih_trap_bad_key(port, IH_TRAP_QKEY, p);
        return false;
    }
    if (gsi) {
        p->opcode = IB_UD | IB_SEND_ONLY_IMM;
        p->imm = ih_deposit(0, CQE_GSI_PKEY_INDEX, index);
    }
    return true;
}

bool ih_datagram_receive(IhQp *qp, const IbPacket *packet)
{
    IhCard *s = qp->card;
    IbPacket p = *packet;
    uint8_t cqe[IH_ENTRY_BYTES] = { };
    IhWqe *wqe;

    if (!keys_match(qp, &p)) {
        return false;
    }
    if (!ih_rq_take(qp)) {
        ih_count_diag(s, IH_DIAG_UD_NO_WQE);
        return false;
    }
    wqe = qp->responder.wqe;
    if (IB_GRH_BYTES + p.length > wqe->length) {
        ih_rq_complete_in_error(qp, IH_LOCAL_LENGTH);
        return false;
    }
    if ((p.global && !ih_wqe_scatter(s, wqe, 0, p.grh, IB_GRH_BYTES)) ||
        !ih_wqe_scatter(s, wqe, IB_GRH_BYTES, p.payload, p.length)) {
        wqe->syndrome = IH_LOCAL_PROTECTION;
        ih_qp_fail(qp);
        return false;
    }

    ih_st(cqe, CQE_SOURCE_QPN, p.src_qp);
    ih_st(cqe, CQE_SL, p.sl);
    ih_st(cqe, CQE_HAS_GRH, p.global);
    if (p.dlid < IB_LID_MULTICAST) {
        ih_st(cqe, CQE_PATH_BITS, p.dlid & ih_port_path_mask(qp->port));
    }
    ih_st(cqe, CQE_SLID, p.slid);
    if (s->checksums && qp->service == IH_UD &&
        ih_checksums_good(p.payload, p.length)) {
        ih_st(cqe, CQE_CHECKSUM_HIGH, 0xff);
        ih_st(cqe, CQE_CHECKSUM_LOW, 0xff);
        ih_st(cqe, CQE_IP_GOOD, 1);
        ih_count(s, IH_CHECKSUMS_VERIFIED);
    }
    ih_count(s, IH_MESSAGES_RECEIVED);
    ih_rq_complete(qp, cqe, &p, IB_GRH_BYTES + p.length);
    return true;
}
