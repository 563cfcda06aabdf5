/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Mellanox InfiniHost: the side of a QP that sends requests
 *
 * All services share one list of WQEs under way.  RC retires them as they are
 * acknowledged and goes back to the oldest unacknowledged packet after a loss;
 * the others acknowledge their own packets.
 */

#include "qemu/osdep.h"
#include "qp.h"
#include "layout/cq.h"
#include "layout/wqe.h"

#define WINDOW_PACKETS      512
#define RNR_FOREVER         7

/*
 * The host may leave this QEMU or its peer waiting for a CPU, which no real
 * card suffers.  The wait that ends a connection is therefore never shorter.
 */
#define LAST_WAIT_NS        (250ll * SCALE_MS)
#define LAST_WAIT_REMOTE_NS (2000ll * SCALE_MS)

static void set_deadline(IhRequester *r, int64_t wait)
{
    r->deadline = ih_now() + wait;
    timer_mod_anticipate(r->timer, r->deadline);
}

static void restart_ack_timer(IhQp *qp)
{
    IhRequester *r = &qp->requester;
    int64_t wait = 4096ll << qp->ack_timeout;

    if (r->awaits_rnr_timer) {
        return;
    }
    r->deadline = 0;
    if (qp->ack_timeout && r->unacked < r->next_to_send) {
        set_deadline(r, r->retries ? wait :
                     MAX(wait, ib_fabric_is_distributed() ? LAST_WAIT_REMOTE_NS
                                                          : LAST_WAIT_NS));
    }
}

static void refill_retries(IhQp *qp)
{
    qp->requester.retries = qp->max_retries;
    qp->requester.rnr_retries = qp->max_rnr_retries;
}

void ih_requester_start(IhQp *qp, uint32_t psn)
{
    IhRequester *r = &qp->requester;

    r->unacked = r->next_to_send = r->sent = r->unassigned = psn;
    refill_retries(qp);
}

static void drop_oldest(IhRequester *r)
{
    IhWqe *wqe = QTAILQ_FIRST(&r->wqes);

    if (r->cursor == wqe) {
        r->cursor = QTAILQ_NEXT(wqe, link);
    }
    r->in_flight--;
    r->reads -= wqe->started && ih_wqe_expects_data(wqe);
    QTAILQ_REMOVE(&r->wqes, wqe, link);
    g_free(wqe);
}

void ih_requester_stop(IhQp *qp)
{
    IhRequester *r = &qp->requester;

    while (!QTAILQ_EMPTY(&r->wqes)) {
        drop_oldest(r);
    }
    r->unacked = r->next_to_send = r->unassigned = r->sent;
    r->awaits_rnr_timer = false;
    r->deadline = 0;
}

static void fail_oldest(IhQp *qp, IhSyndrome syndrome)
{
    QTAILQ_FIRST(&qp->requester.wqes)->syndrome = syndrome;
    if (qp->service == IH_RC) {
        ih_qp_fail(qp);
    } else {
        qp->state = IH_QP_SEND_ERROR;
        ih_sq_flush(qp);
    }
}

static void report_success(IhQp *qp, IhWqe *wqe)
{
    uint8_t cqe[IH_ENTRY_BYTES] = { };

    if (wqe->reported ||
        (wqe->opcode == IH_OP_NOP && qp->card->sw.nop_never_completes)) {
        return;
    }
    ih_st(cqe, CQE_OPCODE, wqe->opcode);
    if (ih_wqe_expects_data(wqe)) {
        ih_st(cqe, CQE_LENGTH, wqe->length);
    }
    wqe->reported = true;
    ih_wqe_complete(qp, &qp->sq, wqe, cqe, false);
}

static void retire(IhQp *qp)
{
    IhRequester *r = &qp->requester;
    IhWqe *wqe;

    while ((wqe = QTAILQ_FIRST(&r->wqes))) {
        if (wqe->syndrome) {
            fail_oldest(qp, wqe->syndrome);
            return;
        }
        if (!wqe->started || r->unacked < wqe->psn + wqe->packets) {
            return;
        }
        if (wqe->packets) {
            ih_count(qp->card, IH_MESSAGES_SENT);
        }
        report_success(qp, wqe);
        drop_oldest(r);
    }
}

static void rewind_to_unacked(IhQp *qp)
{
    IhRequester *r = &qp->requester;

    r->next_to_send = r->unacked;
    r->cursor = QTAILQ_FIRST(&r->wqes);
    restart_ack_timer(qp);
    ih_qp_wake(qp);
}

static void retry(IhQp *qp)
{
    IhRequester *r = &qp->requester;

    if (r->retries) {
        r->retries--;
    } else if (qp->migration == IH_PATH_ARMED) {
        ih_qp_migrate(qp);
        refill_retries(qp);
    } else {
        fail_oldest(qp, IH_RETRIES_EXCEEDED);
        return;
    }
    r->rewound = true;
    rewind_to_unacked(qp);
}

void ih_requester_timer(void *opaque)
{
    IhQp *qp = opaque;
    IhRequester *r = &qp->requester;

    if (!r->deadline || !ih_alive(qp->card)) {
        return;
    }
    if (ih_now() < r->deadline) {
        timer_mod(r->timer, r->deadline);
    } else if (r->awaits_rnr_timer) {
        r->awaits_rnr_timer = false;
        rewind_to_unacked(qp);
    } else {
        ih_count(qp->card, IH_ACK_TIMEOUTS);
        retry(qp);
    }
}

static uint8_t data_operation(const IhWqe *wqe, bool first, bool last)
{
    bool write = wqe->opcode == IH_OP_WRITE || wqe->opcode == IH_OP_WRITE_IMM;
    bool imm = wqe->opcode == IH_OP_WRITE_IMM || wqe->opcode == IH_OP_SEND_IMM;
    uint8_t operation = !last ? (first ? IB_SEND_FIRST : IB_SEND_MIDDLE) :
                        (first ? IB_SEND_ONLY : IB_SEND_LAST) + imm;

    return operation + (write ? IB_WRITE_FIRST - IB_SEND_FIRST : 0);
}

static IhSyndrome build_request(IhQp *qp, const IhWqe *wqe, IbPacket *p,
                                uint8_t *buf)
{
    uint32_t index = qp->requester.next_to_send - wqe->psn;
    uint64_t offset = (uint64_t)index * qp->mtu;
    bool last = index == wqe->packets - 1;

    ih_qp_address(qp, p);
    if (wqe->data > WQE_REMOTE_ADDR.offset) {
        p->va = ih_ld64(wqe->raw, WQE_REMOTE_ADDR) + offset;
        p->rkey = ih_ld(wqe->raw, WQE_REMOTE_KEY);
        p->dma_length = wqe->length - offset;
    }
    if (wqe->opcode == IH_OP_READ) {
        p->opcode = IB_READ_REQUEST;
        return IH_SUCCESS;
    }
    if (ih_wqe_expects_data(wqe)) {
        p->opcode = wqe->opcode == IH_OP_FETCH_ADD ? IB_FETCH_ADD
                                                   : IB_COMPARE_SWAP;
        p->swap_add = ih_ld64(wqe->raw, WQE_SWAP_ADD);
        p->compare = ih_ld64(wqe->raw, WQE_COMPARE);
        return IH_SUCCESS;
    }

    p->opcode = data_operation(wqe, !index, last) |
                (qp->service == IH_RC ? IB_RC : IB_UC);
    if (last && wqe->ends_key) {
        p->opcode = index ? IB_SEND_LAST_INV : IB_SEND_ONLY_INV;
        p->rkey = wqe->ends_key;
    }
    p->solicited = last && wqe->opcode != IH_OP_WRITE &&
                   ih_ld(wqe->raw, WQE_SOLICIT);
    p->ack_request = qp->service == IH_RC &&
                     (last || (index + 1) % qp->ack_every == 0);
    p->imm = ih_ld(wqe->raw, WQE_IMMEDIATE);
    p->payload = buf;
    p->length = MIN(qp->mtu, wqe->length - offset);
    return ih_wqe_gather(qp->card, wqe, offset, buf, p->length) ?
           IH_SUCCESS : IH_LOCAL_PROTECTION;
}

/* A storage target on a newer card ends a command's key with its reply. */
static void act_as_newer_peer(IhRequester *r, IhWqe *wqe)
{
    if (wqe->opcode == IH_OP_WRITE || wqe->opcode == IH_OP_READ) {
        r->used_key = ih_ld(wqe->raw, WQE_REMOTE_KEY);
    } else if (wqe->opcode == IH_OP_SEND) {
        wqe->ends_key = r->used_key;
        r->used_key = 0;
    }
}

static IhWqe *take_wqe(IhQp *qp)
{
    IhRequester *r = &qp->requester;
    IhWqe *wqe;

    if (qp->state != IH_QP_RTS || qp->card->sw.pause_sends ||
        r->in_flight >= qp->max_in_flight) {
        return NULL;
    }
    wqe = ih_sq_take(qp);
    if (wqe) {
        wqe->psn = r->unassigned;
        if (wqe->opcode != IH_OP_NOP && !wqe->syndrome) {
            wqe->packets = ih_qp_connected(qp) && wqe->length ?
                           DIV_ROUND_UP(wqe->length, qp->mtu) : 1;
        }
        if (qp->card->sw.send_with_invalidate && qp->service == IH_RC &&
            !wqe->syndrome) {
            act_as_newer_peer(r, wqe);
        }
        r->unassigned += wqe->packets;
        r->in_flight++;
        r->cursor = wqe;
        QTAILQ_INSERT_TAIL(&r->wqes, wqe, link);
    }
    return wqe;
}

static bool start(IhQp *qp, IhWqe *wqe)
{
    IhRequester *r = &qp->requester;
    bool read = ih_wqe_expects_data(wqe);

    if ((wqe->fence && r->reads) || (read && r->reads >= qp->max_reads_out)) {
        return false;
    }
    wqe->started = true;
    r->reads += read;
    return true;
}

static void transmit(IhQp *qp, IhWqe *wqe)
{
    IhRequester *r = &qp->requester;
    IbPacket p = { .psn = r->next_to_send & IB_PSN_MASK };
    int64_t end = wqe->psn + wqe->packets;
    size_t raw_size = wqe->length;
    uint8_t buf[IB_MAX_PACKET];

    wqe->syndrome = qp->service == IH_MLX ? ih_raw_build(qp, wqe, &p, buf) :
                    qp->service == IH_UD ? ih_datagram_build(qp, wqe, &p, buf) :
                    build_request(qp, wqe, &p, buf);
    if (wqe->syndrome) {
        return;
    }
    if (r->next_to_send < r->sent) {
        ih_count(qp->card, IH_RETRANSMISSIONS);
    }
    r->next_to_send = ih_wqe_expects_data(wqe) ? end : r->next_to_send + 1;
    r->sent = MAX(r->sent, r->next_to_send);
    if (r->next_to_send == end) {
        r->cursor = QTAILQ_NEXT(wqe, link);
    }
    if (qp->service != IH_RC) {
        r->unacked = r->sent;
    } else if (!r->deadline) {
        restart_ack_timer(qp);
    }

    /* This comes last: a packet that loops back can flush this very QP. */
    if (qp->service == IH_MLX) {
        ih_port_send_wire(qp->port, &p, buf, raw_size);
    } else {
        ih_port_send(qp->port, &p);
    }
}

bool ih_requester_step(IhQp *qp)
{
    IhRequester *r = &qp->requester;
    IhWqe *wqe;

    if (r->awaits_rnr_timer || r->next_to_send - r->unacked >= WINDOW_PACKETS) {
        return false;
    }
    wqe = r->cursor ?: take_wqe(qp);
    if (!wqe) {
        return false;
    }
    /* A failed WQE waits here for those before it to finish. */
    if (wqe->syndrome) {
        retire(qp);
        return false;
    }
    if (!wqe->started && !start(qp, wqe)) {
        return false;
    }
    if (wqe->packets) {
        transmit(qp, wqe);
    } else {
        r->cursor = QTAILQ_NEXT(wqe, link);
        if (qp->card->sw.nop_completes_early) {
            report_success(qp, wqe);
        }
    }
    retire(qp);
    return true;
}

static void make_progress(IhQp *qp, int64_t unacked)
{
    IhRequester *r = &qp->requester;

    r->unacked = unacked;
    r->rewound = false;
    refill_retries(qp);
    retire(qp);
    if (r->next_to_send < r->unacked) {
        rewind_to_unacked(qp);
    } else {
        restart_ack_timer(qp);
    }
    ih_qp_wake(qp);
}

/*
 * Takes all packets before @psn as acknowledged.  Returns false if the QP has
 * failed, or if that passes over the answer to a read, which must be lost.
 */
static bool acknowledge_before(IhQp *qp, int64_t psn)
{
    IhRequester *r = &qp->requester;

    while (qp->state != IH_QP_ERROR && r->unacked < psn) {
        IhWqe *wqe = QTAILQ_FIRST(&r->wqes);

        if (ih_wqe_expects_data(wqe)) {
            if (!r->rewound) {
                retry(qp);
            }
            return false;
        }
        make_progress(qp, MIN(psn, wqe->psn + wqe->packets));
    }
    return qp->state != IH_QP_ERROR;
}

static int64_t rnr_wait_ns(unsigned code)
{
    /* In units of 10 us: 1, 2, 3, 4, 6, 8, 12, ...; code 0 comes last. */
    unsigned step = code ?: 32;
    int64_t units = step == 1 ? 1 : (2 + step % 2) << (step / 2 - 1);

    return units * 10 * SCALE_US;
}

static void receive_nak(IhQp *qp, uint8_t syndrome)
{
    IhRequester *r = &qp->requester;

    if ((syndrome & IB_AETH_KIND_MASK) == IB_AETH_RNR) {
        ih_count(qp->card, IH_RNR_NAKS_RECEIVED);
        if (r->awaits_rnr_timer) {
            return;
        }
        if (!r->rnr_retries) {
            fail_oldest(qp, IH_RNR_RETRIES_EXCEEDED);
            return;
        }
        r->rnr_retries -= r->rnr_retries != RNR_FOREVER;
        r->retries = qp->max_retries;
        r->awaits_rnr_timer = true;
        set_deadline(r, rnr_wait_ns(syndrome & 0x1f));
    } else if (syndrome == IB_NAK_SEQUENCE) {
        ih_count_diag(qp->card, IH_DIAG_SQ_SEQUENCE);
        retry(qp);
    } else {
        fail_oldest(qp, syndrome == IB_NAK_INVALID ? IH_REMOTE_INVALID :
                        syndrome == IB_NAK_ACCESS ? IH_REMOTE_ACCESS :
                        syndrome == IB_NAK_OPERATION ? IH_REMOTE_OPERATION :
                        IH_BAD_RESPONSE);
    }
}

static IhSyndrome receive_data(IhQp *qp, const IbPacket *p)
{
    const IhWqe *wqe = QTAILQ_FIRST(&qp->requester.wqes);
    uint64_t offset = (qp->requester.unacked - wqe->psn) * qp->mtu;
    bool atomic = p->opcode == IB_ATOMIC_ACKNOWLEDGE;
    size_t length = atomic ? 8 : p->length;
    uint8_t original[8];

    if (!ih_wqe_expects_data(wqe) || atomic == (wqe->opcode == IH_OP_READ) ||
        length != MIN(qp->mtu, wqe->length - offset)) {
        return IH_BAD_RESPONSE;
    }
    ih_store_atomic(qp->card, original, p->original);
    return ih_wqe_scatter(qp->card, wqe, offset, atomic ? original : p->payload,
                          length) ? IH_SUCCESS : IH_LOCAL_PROTECTION;
}

bool ih_requester_receive(IhQp *qp, const IbPacket *p)
{
    IhRequester *r = &qp->requester;
    int64_t psn = r->unacked + ((p->psn - r->unacked) & IB_PSN_MASK);
    bool bare = p->opcode == IB_ACKNOWLEDGE;
    bool ack = bare && (p->syndrome & IB_AETH_KIND_MASK) == IB_AETH_ACK;
    IhSyndrome syndrome;

    if (psn >= r->sent || !acknowledge_before(qp, psn + ack)) {
        return false;
    }
    if (!bare) {
        syndrome = receive_data(qp, p);
        if (syndrome) {
            fail_oldest(qp, syndrome);
        } else {
            make_progress(qp, psn + 1);
        }
    } else if (!ack) {
        receive_nak(qp, p->syndrome);
    }
    return true;
}
