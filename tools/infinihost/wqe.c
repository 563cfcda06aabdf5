/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: what send and receive WQEs share: data and CQEs */

#include "qemu/osdep.h"
#include "qp.h"
#include "layout/cq.h"
#include "layout/wqe.h"

#define CQE_SEND_ERROR      0xff
#define CQE_RECEIVE_ERROR   0xfe
#define MAX_MORE_DOORBELLS  0xffff

typedef struct IhSegment {
    const uint8_t *inline_data;
    IhPointer at;
    uint32_t length;
} IhSegment;

IhWqe *ih_wqe_read(IhCard *s, IhPointer base, uint32_t addr, unsigned bytes)
{
    g_autofree IhWqe *wqe = g_malloc(sizeof(*wqe) + bytes);

    *wqe = (IhWqe) {
        .addr = addr,
        .pd = base.pd,
        .units = bytes / IH_WQE_UNIT,
        .data = IH_WQE_UNIT,
        .end = bytes,
    };
    base.addr += addr;
    return ih_region_read(s, base, wqe->raw, bytes, IH_LOCAL_READ) ?
           g_steal_pointer(&wqe) : NULL;
}

/* Decodes the segment at @offset, and returns the offset of the next. */
static unsigned segment_at(const IhWqe *wqe, unsigned offset, IhSegment *seg)
{
    const uint8_t *raw = wqe->raw + offset;

    if (ih_ld(raw, SEGMENT_IS_INLINE)) {
        *seg = (IhSegment) {
            .inline_data = raw + INLINE_HEADER_BYTES,
            .length = ih_ld(raw, INLINE_LENGTH),
        };
        return offset +
               ROUND_UP(INLINE_HEADER_BYTES + seg->length, IH_WQE_UNIT);
    }
    *seg = (IhSegment) {
        .at = { ih_ld(raw, POINTER_KEY), wqe->pd, ih_ld64(raw, POINTER_ADDR) },
        .length = ih_ld(raw, POINTER_LENGTH) ?: 2 * GiB,
    };
    return offset + IH_WQE_UNIT;
}

/* Sets the length, and says whether the segments are well formed. */
bool ih_wqe_measure(IhWqe *wqe, bool may_inline)
{
    unsigned offset = wqe->data;
    IhSegment seg;

    while (offset < wqe->end) {
        offset = segment_at(wqe, offset, &seg);
        if (seg.inline_data && !may_inline) {
            return false;
        }
        wqe->length += seg.length;
    }
    return offset == wqe->end;
}

bool ih_wqe_check(IhCard *s, const IhWqe *wqe, IhAccess access)
{
    IhSegment seg;

    for (unsigned offset = wqe->data; offset < wqe->end;) {
        offset = segment_at(wqe, offset, &seg);
        if (!seg.inline_data &&
            !ih_region_check(s, seg.at, seg.length, access)) {
            return false;
        }
    }
    return true;
}

static bool copy(IhCard *s, const IhWqe *wqe, uint64_t skip, void *buf,
                 size_t size, bool scatter)
{
    IhSegment seg;

    for (unsigned offset = wqe->data; size && offset < wqe->end;) {
        size_t piece;

        offset = segment_at(wqe, offset, &seg);
        if (skip >= seg.length) {
            skip -= seg.length;
            continue;
        }
        piece = MIN(size, seg.length - skip);
        seg.at.addr += skip;
        if (scatter) {
            if (seg.inline_data ||
                !ih_region_write(s, seg.at, buf, piece, IH_LOCAL_WRITE)) {
                return false;
            }
        } else if (seg.inline_data) {
            memcpy(buf, seg.inline_data + skip, piece);
        } else if (!ih_region_read(s, seg.at, buf, piece, IH_LOCAL_READ)) {
            return false;
        }
        skip = 0;
        buf += piece;
        size -= piece;
    }
    return !size;
}

bool ih_wqe_gather(IhCard *s, const IhWqe *wqe, uint64_t offset, void *buf,
                   size_t size)
{
    return copy(s, wqe, offset, buf, size, false);
}

bool ih_wqe_scatter(IhCard *s, const IhWqe *wqe, uint64_t offset,
                    const void *buf, size_t size)
{
    return copy(s, wqe, offset, (void *)buf, size, true);
}

static uint32_t address_in_cqe(IhQp *qp, uint32_t addr, unsigned units)
{
    return ih_mem_free(qp->card) ? addr : addr | units;
}

static bool push_cqe(IhQp *qp, IhWorkQueue *wq, uint8_t *cqe, uint32_t addr,
                     bool solicited)
{
    ih_st(cqe, CQE_QPN, qp->qpn);
    ih_st(cqe, CQE_WQE, addr);
    if (!ih_cq_push(qp->card, wq->cqn, cqe, solicited, qp->service == IH_MLX)) {
        ih_qp_doom(qp);
        return false;
    }
    return true;
}

void ih_wqe_complete(IhQp *qp, IhWorkQueue *wq, const IhWqe *wqe, uint8_t *cqe,
                     bool solicited)
{
    if (wq->signal_all || ih_ld(wqe->raw, WQE_COMPLETE)) {
        ih_st(cqe, CQE_IS_SEND, wq == &qp->sq);
        push_cqe(qp, wq, cqe, address_in_cqe(qp, wqe->addr, wqe->units),
                 solicited);
    }
}

static void count_error(IhCard *s, bool send, IhSyndrome syndrome)
{
    static const struct {
        IhSyndrome syndrome;
        bool send;
        IhDiag counter;
    } causes[] = {
        { IH_LOCAL_LENGTH, false, IH_DIAG_RQ_LENGTH },
        { IH_LOCAL_OPERATION, false, IH_DIAG_RQ_OPERATION },
        { IH_LOCAL_PROTECTION, false, IH_DIAG_RQ_PROTECTION },
        { IH_LOCAL_LENGTH, true, IH_DIAG_SQ_LENGTH },
        { IH_LOCAL_OPERATION, true, IH_DIAG_SQ_OPERATION },
        { IH_LOCAL_PROTECTION, true, IH_DIAG_SQ_PROTECTION },
        { IH_BIND_FAILED, true, IH_DIAG_SQ_BIND },
        { IH_BAD_RESPONSE, true, IH_DIAG_SQ_BAD_RESPONSE },
        { IH_REMOTE_INVALID, true, IH_DIAG_SQ_INVALID },
        { IH_REMOTE_ACCESS, true, IH_DIAG_SQ_REMOTE_ACCESS },
        { IH_REMOTE_OPERATION, true, IH_DIAG_SQ_REMOTE_OPERATION },
        { IH_RETRIES_EXCEEDED, true, IH_DIAG_SQ_RETRIES },
        { IH_RNR_RETRIES_EXCEEDED, true, IH_DIAG_SQ_RNR_RETRIES },
    };

    ih_count(s, IH_ERROR_CQES);
    ih_count_diag(s, send ? IH_DIAG_SQ_ERROR_CQES : IH_DIAG_RQ_ERROR_CQES);
    for (int i = 0; i < ARRAY_SIZE(causes); i++) {
        if (causes[i].syndrome == syndrome && causes[i].send == send) {
            ih_count_diag(s, causes[i].counter);
        }
    }
}

void ih_flush_end(IhFlush *flush)
{
    IhQp *qp = flush->qp;
    bool send = flush->wq == &qp->sq;
    uint8_t cqe[IH_ENTRY_BYTES] = { };

    ih_st(cqe, CQE_OPCODE, send ? CQE_SEND_ERROR : CQE_RECEIVE_ERROR);
    ih_st(cqe, CQE_SYNDROME, flush->syndrome);
    ih_st(cqe, CQE_MORE_DOORBELLS, flush->more_doorbells);
    if (flush->open && push_cqe(qp, flush->wq, cqe, flush->addr, true)) {
        count_error(qp->card, send, flush->syndrome);
    }
    flush->open = false;
}

void ih_flush_add(IhFlush *flush, uint32_t addr, unsigned units,
                  bool new_doorbell, IhSyndrome syndrome)
{
    IhCard *s = flush->qp->card;

    /* In Tavor mode, software finds the rest of a run by its links. */
    if (flush->open && !ih_mem_free(s)) {
        if (!new_doorbell) {
            return;
        }
        if (!s->sw.error_cqe_per_doorbell &&
            flush->more_doorbells < MAX_MORE_DOORBELLS) {
            flush->more_doorbells++;
            return;
        }
    }
    ih_flush_end(flush);
    flush->open = true;
    flush->addr = address_in_cqe(flush->qp, addr, units);
    flush->more_doorbells = 0;
    flush->syndrome = syndrome;
}
