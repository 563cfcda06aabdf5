/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: receive queues, private and shared */

#include "qemu/osdep.h"
#include "qp.h"
#include "layout/cq.h"
#include "layout/srq.h"
#include "layout/wqe.h"

#define TERMINATOR_KEY          0x100
#define TAVOR_TERMINATOR_KEY    1

enum { SRQ_GOOD, SRQ_FAILED, SRQ_SOFTWARE = 0xf };

typedef struct IhSrq {
    uint32_t srqn, uar, limit;
    unsigned state;
    int qps;
    IhPointer wqe_base;
    /* Here wq.addr is the next WQE's address, as an SRQ is a list. */
    IhWorkQueue wq;
    uint8_t context[MEM_FREE_SRQ_CONTEXT];
} IhSrq;

static IhSrq *find_srq(IhCard *s, uint32_t srqn)
{
    IhSrq *srq = ih_table_find(s, IH_TABLE_SRQ, srqn);

    return srq && srq->srqn == srqn ? srq : NULL;
}

static void announce(IhCard *s, IhWorkQueue *wq, uint32_t first,
                     uint32_t second)
{
    IhBatch batch = {
        .addr = first & ih_mask(RECV_DB_ADDR),
        .units = ih_extract(first, RECV_DB_UNITS),
        .count = ih_extract(second, RECV_DB_COUNT) ?: 256,
    };

    if (wq->posted + batch.count - wq->taken > IH_MAX_QUEUE_WQES) {
        ih_bad_doorbell(s, "queue-overflow", "queue 0x%x has too many receives",
                        ih_extract(second, RECV_DB_QUEUE));
        return;
    }
    wq->posted += batch.count;
    g_queue_push_tail(&wq->batches, g_memdup2(&batch, sizeof(batch)));
}

void ih_receive_doorbell(IhCard *s, unsigned uar, uint32_t first,
                         uint32_t second)
{
    uint32_t number = ih_extract(second, RECV_DB_QUEUE);
    IhSrq *srq;
    IhQp *qp;

    if (!ih_extract(first, RECV_DB_UNITS)) {
        srq = find_srq(s, number);
        if (!srq) {
            ih_bad_doorbell(s, "stray-doorbell", "there is no SRQ 0x%x",
                            number);
        } else if (ih_doorbell_allowed(s, uar, srq->uar, "SRQ", number)) {
            announce(s, &srq->wq, first, second);
        }
        return;
    }

    qp = ih_qp_for_doorbell(s, uar, number);
    if (qp && qp->has_srq) {
        ih_bad_doorbell(s, "stray-doorbell", "QP 0x%x uses an SRQ", number);
    } else if (qp) {
        announce(s, &qp->rq, first, second);
        if (qp->state == IH_QP_ERROR) {
            ih_qp_wake(qp);
        }
    }
}

static uint32_t available(IhCard *s, IhWorkQueue *wq, unsigned uar,
                          unsigned kind, uint32_t number)
{
    uint32_t recorded;

    if (ih_mem_free(s) &&
        ih_record_counter(s, uar, wq->record, kind, number, &recorded)) {
        uint16_t count = recorded - wq->taken;

        if (count > wq->slots) {
            ih_breach(s, "queue-overflow", "queue 0x%x has room for %u "
                      "receives, not %u", number, wq->slots, count);
        } else {
            wq->posted = wq->taken + count;
        }
    }
    return wq->posted - wq->taken;
}

static uint32_t rq_available(IhQp *qp)
{
    return available(qp->card, &qp->rq, qp->uar, IH_RECORD_RECEIVE, qp->qpn);
}

static uint32_t srq_available(IhCard *s, IhSrq *srq)
{
    return available(s, &srq->wq, srq->uar, IH_RECORD_SRQ, srq->srqn);
}

static void cut_at_terminator(IhCard *s, IhWqe *wqe)
{
    for (unsigned at = wqe->data; at < wqe->end; at += IH_WQE_UNIT) {
        uint32_t length = ih_ld(wqe->raw + at, POINTER_LENGTH);
        uint32_t key = ih_ld(wqe->raw + at, POINTER_KEY);

        if (ih_mem_free(s) ? key == TERMINATOR_KEY :
            key == TAVOR_TERMINATOR_KEY || (key == TERMINATOR_KEY && !length)) {
            wqe->end = at;
            return;
        }
    }
}

/* Reads the first WQE of Tavor's oldest doorbell; @units 0 means its own. */
static IhWqe *take_announced(IhCard *s, IhWorkQueue *wq, IhPointer base,
                             unsigned units)
{
    IhBatch *batch = g_queue_peek_head(&wq->batches);
    IhWqe *wqe = ih_wqe_read(s, base, batch->addr,
                             (units ?: batch->units) * IH_WQE_UNIT);

    if (!wqe) {
        return NULL;
    }
    if (++batch->taken == batch->count) {
        g_free(g_queue_pop_head(&wq->batches));
        return wqe;
    }
    batch->addr = ih_ld_address(wqe->raw, WQE_NEXT_ADDR);
    batch->units = ih_ld(wqe->raw, WQE_NEXT_UNITS);
    if (!ih_ld(wqe->raw, WQE_NEXT) || (!units && !batch->units)) {
        ih_breach(s, "bad-link", "receive WQE 0x%x has the link 0x%016" PRIx64,
                  wqe->addr, ih_ld64(wqe->raw, WQE_LINK));
        batch->units = 1;
    }
    return wqe;
}

static IhWqe *read_stride(IhCard *s, const IhWorkQueue *wq, IhPointer base,
                          uint32_t addr)
{
    return ih_wqe_read(s, base, addr, MIN(wq->stride, s->chip->wqe_bytes));
}

static uint32_t next_slot(const IhWorkQueue *rq)
{
    return rq->addr + (rq->taken & (rq->slots - 1)) * rq->stride;
}

static IhWqe *take_private(IhQp *qp)
{
    IhCard *s = qp->card;
    IhWqe *wqe;

    if (qp->rq.posted == qp->rq.taken && !rq_available(qp)) {
        return NULL;
    }
    wqe = ih_mem_free(s) ?
          read_stride(s, &qp->rq, qp->wqe_base, next_slot(&qp->rq)) :
          take_announced(s, &qp->rq, qp->wqe_base, 0);
    if (!wqe) {
        ih_qp_doom(qp);
        return NULL;
    }
    qp->rq.taken++;
    if (ih_mem_free(s)) {
        cut_at_terminator(s, wqe);
    }
    return wqe;
}

static IhWqe *take_shared(IhQp *qp)
{
    IhCard *s = qp->card;
    IhSrq *srq = find_srq(s, qp->srqn);
    uint32_t left;
    IhWqe *wqe;

    if (!srq || srq->state != SRQ_GOOD) {
        ih_qp_doom(qp);
        return NULL;
    }
    left = srq_available(s, srq);
    if (!left) {
        return NULL;
    }
    wqe = ih_mem_free(s) ?
          read_stride(s, &srq->wq, srq->wqe_base, srq->wq.addr) :
          take_announced(s, &srq->wq, srq->wqe_base,
                         srq->wq.stride / IH_WQE_UNIT);
    if (!wqe) {
        srq->state = SRQ_FAILED;
        ih_event_queue(s, IH_EVENT_SRQ_FATAL, srq->srqn);
        ih_qp_doom(qp);
        return NULL;
    }
    srq->wq.taken++;
    srq->wq.addr = ih_ld_address(wqe->raw, WQE_NEXT_ADDR);
    cut_at_terminator(s, wqe);
    if (left - 1 < srq->limit) {
        srq->limit = 0;
        ih_event_queue(s, IH_EVENT_SRQ_LIMIT, srq->srqn);
    }
    return wqe;
}

/* Makes sure that the responder holds a WQE, if there is any. */
bool ih_rq_take(IhQp *qp)
{
    IhWqe *wqe = qp->responder.wqe;

    if (!wqe) {
        wqe = qp->has_srq ? take_shared(qp) : take_private(qp);
        if (wqe && !ih_wqe_measure(wqe, false)) {
            /* Data that reaches the segment fails to scatter. */
            wqe->length = UINT32_MAX;
        }
        qp->responder.wqe = wqe;
    }
    return wqe;
}

void ih_rq_complete(IhQp *qp, uint8_t *cqe, const IbPacket *last,
                    uint32_t length)
{
    g_autofree IhWqe *wqe = g_steal_pointer(&qp->responder.wqe);

    ih_st(cqe, CQE_IMMEDIATE, last->imm);
    ih_st(cqe, CQE_LENGTH, length);
    ih_st(cqe, CQE_OPCODE, last->opcode);
    ih_wqe_complete(qp, &qp->rq, wqe, cqe, last->solicited);
}

static void flush_one(IhFlush *flush, uint32_t addr, unsigned units,
                      IhSyndrome syndrome)
{
    const IhWorkQueue *rq = flush->wq;
    IhCard *s = flush->qp->card;

    if (s->sw.receive_error_erratum && ih_mem_free(s) && !flush->qp->has_srq &&
        addr == rq->addr + (rq->slots - 1) * rq->stride) {
        addr = rq->addr - rq->stride;
    }
    ih_flush_add(flush, addr, units, true, syndrome);
}

static void flush_held(IhFlush *flush)
{
    g_autofree IhWqe *wqe = g_steal_pointer(&flush->qp->responder.wqe);

    if (wqe) {
        flush_one(flush, wqe->addr, wqe->units, wqe->syndrome ?: IH_FLUSHED);
    }
}

/* For an error that costs an unreliable service only the one WQE */
void ih_rq_complete_in_error(IhQp *qp, IhSyndrome syndrome)
{
    IhFlush flush = { qp, &qp->rq };

    qp->responder.wqe->syndrome = syndrome;
    flush_held(&flush);
    ih_flush_end(&flush);
}

void ih_rq_flush(IhQp *qp)
{
    IhWorkQueue *rq = &qp->rq;
    IhFlush flush = { qp, rq };

    flush_held(&flush);
    for (uint32_t n = qp->has_srq ? 0 : rq_available(qp); n; n--, rq->taken++) {
        g_autofree IhWqe *wqe = NULL;

        if (ih_mem_free(qp->card)) {
            flush_one(&flush, next_slot(rq), 0, IH_FLUSHED);
            continue;
        }
        wqe = take_announced(qp->card, rq, qp->wqe_base, 0);
        if (!wqe) {
            break;
        }
        flush_one(&flush, wqe->addr, wqe->units, IH_FLUSHED);
    }
    ih_flush_end(&flush);
}

bool ih_srq_exists(IhCard *s, uint32_t srqn)
{
    return find_srq(s, srqn);
}

void ih_srq_attach(IhCard *s, uint32_t srqn, int qps)
{
    IhSrq *srq = find_srq(s, srqn);

    if (srq) {
        srq->qps += qps;
    }
}

void ih_srq_free(void *opaque)
{
    IhSrq *srq = opaque;

    ih_free_all(&srq->wq.batches);
    g_free(srq);
}

static unsigned context_bytes(IhCard *s)
{
    return ih_mem_free(s) ? MEM_FREE_SRQ_CONTEXT : TAVOR_SRQ_CONTEXT;
}

static void decode_tavor(IhSrq *srq, const uint8_t *in)
{
    srq->wqe_base.addr = (uint64_t)ih_ld(in, TAVOR_SRQ_WQE_ADDR_HIGH) << 32;
    srq->wq.stride = ih_ld(in, TAVOR_SRQ_WQE_UNITS) * IH_WQE_UNIT;
    srq->wqe_base.pd = ih_ld(in, TAVOR_SRQ_PD);
    srq->wqe_base.key = ih_ld(in, TAVOR_SRQ_WQE_KEY);
    srq->uar = ih_ld(in, TAVOR_SRQ_UAR);
    srq->limit = ih_ld(in, TAVOR_SRQ_LIMIT);
}

static void decode_mem_free(IhSrq *srq, const uint8_t *in)
{
    srq->wq.slots = BIT(ih_ld(in, MEM_FREE_SRQ_LOG_SIZE));
    srq->wqe_base.key = ih_ld(in, MEM_FREE_SRQ_WQE_KEY);
    srq->wq.record = ih_ld(in, MEM_FREE_SRQ_RECORD);
    srq->wq.stride = IH_WQE_UNIT << ih_ld(in, MEM_FREE_SRQ_LOG_STRIDE);
    srq->uar = ih_ld(in, MEM_FREE_SRQ_UAR);
    srq->wqe_base.addr = (uint64_t)ih_ld(in, MEM_FREE_SRQ_WQE_ADDR_HIGH) << 32;
    srq->wq.addr = ih_ld_address(in, MEM_FREE_SRQ_FIRST_WQE);
    srq->wqe_base.pd = ih_ld(in, MEM_FREE_SRQ_PD);
    srq->limit = ih_ld(in, MEM_FREE_SRQ_LIMIT);
}

IhStatus ih_sw2hw_srq(IhCard *s, IhCommand *c)
{
    IhStatus status = ih_table_check_free(s, c, IH_TABLE_SRQ, c->in_modifier);
    IhSrq srq = { .srqn = c->in_modifier };

    if (status != IH_OK) {
        return status;
    }
    if (!ih_command_read_input(s, c, context_bytes(s))) {
        return IH_INTERNAL_ERROR;
    }
    memcpy(srq.context, c->in, sizeof(srq.context));
    if (ih_mem_free(s)) {
        decode_mem_free(&srq, c->in);
    } else {
        decode_tavor(&srq, c->in);
    }
    if (!srq.wq.stride || !ih_uar_valid(s, srq.uar)) {
        return ih_bad_parameter(s, c, "WQEs of %u bytes on UAR %u",
                                srq.wq.stride, srq.uar);
    }
    if (srq.wq.slots > BIT(s->chip->log_wqes)) {
        ih_breach(s, "srq-too-deep", "SRQ 0x%x has %u WQEs", srq.srqn,
                  srq.wq.slots);
    }
    if (ih_mem_free(s) && !ih_record_read(s, srq.uar, srq.wq.record, NULL)) {
        return IH_BAD_PARAMETER;
    }
    ih_table_insert(s, IH_TABLE_SRQ, srq.srqn, g_memdup2(&srq, sizeof(srq)));
    return IH_OK;
}

static void write_context(IhCard *s, IhCommand *c, const IhSrq *srq)
{
    c->out_bytes = context_bytes(s);
    memcpy(c->out, srq->context, c->out_bytes);
    if (ih_mem_free(s)) {
        ih_st(c->out, MEM_FREE_SRQ_STATE, srq->state);
        ih_st(c->out, MEM_FREE_SRQ_LIMIT, srq->limit);
        ih_st(c->out, MEM_FREE_SRQ_AVAILABLE, srq->wq.posted - srq->wq.taken);
        ih_st(c->out, MEM_FREE_SRQ_COUNTER, srq->wq.taken);
    } else {
        ih_st(c->out, TAVOR_SRQ_STATE, srq->state);
        ih_st(c->out, TAVOR_SRQ_LIMIT, srq->limit);
        ih_st(c->out, TAVOR_SRQ_AVAILABLE, srq->wq.posted - srq->wq.taken);
        ih_st(c->out, TAVOR_SRQ_NEXT_WQE, srq->wq.addr / IH_WQE_ALIGN);
    }
}

IhStatus ih_query_srq(IhCard *s, IhCommand *c)
{
    IhSrq *srq = find_srq(s, c->in_modifier);

    if (!srq) {
        return ih_not_owned(s, c);
    }
    srq_available(s, srq);
    write_context(s, c, srq);
    return IH_OK;
}

IhStatus ih_hw2sw_srq(IhCard *s, IhCommand *c)
{
    IhSrq *srq = find_srq(s, c->in_modifier);

    if (!srq) {
        return ih_not_owned(s, c);
    }
    if (srq->qps > 0) {
        ih_breach(s, "queue-in-use", "HW2SW_SRQ: %d QPs use SRQ 0x%x",
                  srq->qps, srq->srqn);
    }
    srq->state = SRQ_SOFTWARE;
    write_context(s, c, srq);
    ih_table_remove(s, IH_TABLE_SRQ, srq->srqn);
    return IH_OK;
}

IhStatus ih_arm_srq(IhCard *s, IhCommand *c)
{
    IhSrq *srq = find_srq(s, c->in_modifier);

    if (!srq) {
        return ih_not_owned(s, c);
    }
    if (c->in_param > UINT16_MAX) {
        return ih_bad_parameter(s, c, "limit %" PRIu64, c->in_param);
    }
    srq->limit = c->in_param;
    return IH_OK;
}
