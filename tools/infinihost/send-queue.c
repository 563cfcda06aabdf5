/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: send doorbells, and fetching what they announce */

#include "qemu/osdep.h"
#include "qp.h"
#include "layout/wqe.h"

static uint32_t slot_address(const IhWorkQueue *sq, uint32_t count)
{
    return sq->addr + (count & (sq->slots - 1)) * sq->stride;
}

static bool accept_mem_free(IhQp *qp, IhBatch *batch, uint32_t first)
{
    IhCard *s = qp->card;
    IhWorkQueue *sq = &qp->sq;
    uint32_t retired = sq->taken - qp->requester.in_flight, recorded;
    unsigned before = ih_extract(first, SEND_DB_POSTED_BEFORE);

    batch->count = ih_extract(first, SEND_DB_COUNT);
    batch->addr = slot_address(sq, sq->posted);
    if (!batch->count || before != (uint16_t)sq->posted) {
        ih_bad_doorbell(s, "bad-doorbell", "QP 0x%x: %u WQEs after %u, but %u "
                        "were posted", qp->qpn, batch->count, before,
                        (uint16_t)sq->posted);
        return false;
    }
    if (sq->posted + batch->count - retired > sq->slots) {
        ih_bad_doorbell(s, "queue-overflow", "QP 0x%x has room for %u sends",
                        qp->qpn, sq->slots);
        return false;
    }
    sq->posted += batch->count;
    if (ih_record_counter(s, qp->uar, sq->record, IH_RECORD_SEND, qp->qpn,
                          &recorded) &&
        (int16_t)(recorded - sq->posted) < 0) {
        ih_breach(s, "bad-record", "QP 0x%x: the send record says %u, the "
                  "doorbell %u", qp->qpn, recorded, (uint16_t)sq->posted);
    }
    return true;
}

/*
 * Tavor mode: at its doorbell a chain is the newest, so nothing may follow it.
 * A card that does not stop for the next doorbell would run that again.  A lone
 * WQE is spared, since libmthca links it to itself in a ring of one.
 */
static void check_chain_end(IhQp *qp, uint32_t addr)
{
    for (unsigned taken = 0; taken < IH_MAX_QUEUE_WQES; taken++) {
        g_autofree IhWqe *wqe = ih_wqe_read(qp->card, qp->wqe_base, addr,
                                            IH_WQE_UNIT);

        if (!wqe || !ih_ld(wqe->raw, WQE_NEXT_UNITS)) {
            return;
        }
        if (ih_ld(wqe->raw, WQE_NEW_DOORBELL)) {
            if (taken) {
                ih_breach(qp->card, "bad-link", "QP 0x%x: the last WQE, 0x%x, "
                          "has a link", qp->qpn, addr);
            }
            return;
        }
        addr = ih_ld_address(wqe->raw, WQE_NEXT_ADDR);
    }
}

void ih_send_doorbell(IhCard *s, unsigned uar, uint32_t first, uint32_t second)
{
    IhQp *qp = ih_qp_for_doorbell(s, uar, ih_extract(second, SEND_DB_QPN));
    IhBatch batch = {
        .addr = first & ih_mask(SEND_DB_ADDR),
        .units = ih_extract(second, SEND_DB_UNITS),
        .opcode = ih_extract(first, SEND_DB_OPCODE),
        .fence = ih_extract(first, SEND_DB_FENCE),
    };

    if (!qp || (ih_mem_free(s) && !accept_mem_free(qp, &batch, first))) {
        return;
    }
    if (qp->sq.batches.length >= IH_MAX_QUEUE_WQES) {
        ih_bad_doorbell(s, "queue-overflow", "QP 0x%x has too many sends",
                        qp->qpn);
        return;
    }
    if (!ih_mem_free(s) && s->sw.links_outrun_doorbells) {
        check_chain_end(qp, batch.addr);
    }
    g_queue_push_tail(&qp->sq.batches, g_memdup2(&batch, sizeof(batch)));
    ih_qp_wake(qp);
}

/* Moves @batch on to the WQE after @wqe.  Returns false if there is none. */
static bool follow_link(IhQp *qp, IhBatch *batch, const IhWqe *wqe)
{
    bool new_doorbell = ih_ld(wqe->raw, WQE_NEW_DOORBELL);

    batch->taken++;
    batch->addr = ih_ld_address(wqe->raw, WQE_NEXT_ADDR);
    batch->opcode = ih_ld(wqe->raw, WQE_NEXT_OPCODE);
    batch->fence = ih_ld(wqe->raw, WQE_NEXT_FENCE);
    batch->units = ih_ld(wqe->raw, WQE_NEXT_UNITS);

    if (!ih_mem_free(qp->card)) {
        if (!batch->units || new_doorbell) {
            return false;
        }
        if (batch->addr == wqe->addr || batch->taken >= IH_MAX_QUEUE_WQES) {
            ih_breach(qp->card, "bad-link", "QP 0x%x: the chain through 0x%x "
                      "has no end", qp->qpn, wqe->addr);
            return false;
        }
        return true;
    }

    if (batch->taken == batch->count) {
        return false;
    }
    if (!new_doorbell || batch->addr != slot_address(&qp->sq, qp->sq.taken)) {
        ih_breach(qp->card, "bad-link", "QP 0x%x: WQE 0x%x has the link "
                  "0x%016" PRIx64, qp->qpn, wqe->addr,
                  ih_ld64(wqe->raw, WQE_LINK));
        batch->addr = slot_address(&qp->sq, qp->sq.taken);
    }
    return true;
}

static IhSyndrome malformed(IhQp *qp, const IhWqe *wqe, const char *why)
{
    ih_breach(qp->card, "bad-wqe", "QP 0x%x: WQE 0x%x, opcode 0x%x, %u units: "
              "%s", qp->qpn, wqe->addr, wqe->opcode, wqe->units, why);
    return IH_LOCAL_OPERATION;
}

/* Skips the segments before the data.  Returns false if it may not be sent. */
static bool skip_to_data(const IhQp *qp, IhWqe *wqe)
{
    switch (wqe->opcode) {
    case IH_OP_SEND:
    case IH_OP_SEND_IMM:
        wqe->data += qp->service == IH_UD ? WQE_DATAGRAM.bytes : 0;
        return true;
    case IH_OP_WRITE:
    case IH_OP_WRITE_IMM:
        wqe->data += IH_WQE_UNIT;
        return ih_qp_connected(qp) && (qp->may_send & IH_MAY_WRITE);
    case IH_OP_READ:
        wqe->data += IH_WQE_UNIT;
        return qp->service == IH_RC && (qp->may_send & IH_MAY_READ);
    case IH_OP_COMPARE_SWAP:
    case IH_OP_FETCH_ADD:
        wqe->data += 2 * IH_WQE_UNIT;
        return qp->service == IH_RC && (qp->may_send & IH_MAY_ATOMIC);
    default:
        return false;
    }
}

static IhSyndrome parse(IhQp *qp, IhWqe *wqe)
{
    IhCard *s = qp->card;
    bool atomic = wqe->opcode == IH_OP_COMPARE_SWAP ||
                  wqe->opcode == IH_OP_FETCH_ADD;

    if (wqe->opcode == IH_OP_NOP) {
        return IH_SUCCESS;
    }
    if (wqe->opcode == IH_OP_BIND) {
        return IH_BIND_FAILED;
    }
    if (!skip_to_data(qp, wqe)) {
        return IH_LOCAL_OPERATION;
    }
    if (ih_ld(wqe->raw, WQE_NOT_RAW) == (qp->service == IH_MLX)) {
        return malformed(qp, wqe, "bit 0 of its flags is wrong");
    }
    if (!ih_wqe_measure(wqe, !ih_wqe_expects_data(wqe))) {
        return malformed(qp, wqe, "its segments do not fit");
    }
    if (s->sw.empty_write_fails && wqe->opcode == IH_OP_WRITE && !wqe->length) {
        return IH_LOCAL_OPERATION;
    }
    /* A message does not start unless all of it can be reached. */
    if (wqe->length > qp->mtu && !ih_wqe_expects_data(wqe) &&
        !ih_wqe_check(s, wqe, IH_LOCAL_READ)) {
        return IH_LOCAL_PROTECTION;
    }
    if (atomic ? wqe->length != 8 :
        wqe->length > (qp->service == IH_MLX ? IB_MAX_PACKET :
                       qp->service == IH_UD ? qp->mtu : qp->max_message)) {
        return IH_LOCAL_LENGTH;
    }
    return IH_SUCCESS;
}

IhWqe *ih_sq_take(IhQp *qp)
{
    IhCard *s = qp->card;
    IhBatch *batch = g_queue_peek_head(&qp->sq.batches);
    unsigned bytes;
    bool fits;
    IhWqe *wqe;

    if (!batch) {
        return NULL;
    }
    bytes = batch->units * IH_WQE_UNIT;
    fits = bytes && bytes <= s->chip->wqe_bytes &&
           (!ih_mem_free(s) || bytes <= qp->sq.stride);
    wqe = ih_wqe_read(s, qp->wqe_base, batch->addr, fits ? bytes : IH_WQE_UNIT);
    if (!wqe) {
        ih_qp_doom(qp);
        return NULL;
    }
    wqe->units = batch->units;
    wqe->opcode = batch->opcode;
    wqe->fence = batch->fence;
    wqe->opens_batch = !batch->taken;
    wqe->syndrome = fits ? parse(qp, wqe) : malformed(qp, wqe, "bad size");

    qp->sq.taken++;
    if (!follow_link(qp, batch, wqe)) {
        g_free(g_queue_pop_head(&qp->sq.batches));
    }
    return wqe;
}

void ih_sq_flush(IhQp *qp)
{
    IhFlush flush = { qp, &qp->sq };
    IhWqe *oldest = QTAILQ_FIRST(&qp->requester.wqes), *wqe;
    IhBatch *batch;

    QTAILQ_FOREACH(wqe, &qp->requester.wqes, link) {
        ih_flush_add(&flush, wqe->addr, wqe->units, wqe->opens_batch,
                     wqe == oldest && wqe->syndrome ? wqe->syndrome
                                                    : IH_FLUSHED);
    }
    ih_requester_stop(qp);

    while ((batch = g_queue_pop_head(&qp->sq.batches))) {
        if (!ih_mem_free(qp->card)) {
            ih_flush_add(&flush, batch->addr, batch->units, !batch->taken,
                         IH_FLUSHED);
        }
        for (; batch->taken < batch->count; batch->taken++) {
            ih_flush_add(&flush, slot_address(&qp->sq, qp->sq.taken++), 0,
                         true, IH_FLUSHED);
        }
        g_free(batch);
    }
    ih_flush_end(&flush);
}
