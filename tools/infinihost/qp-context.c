/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the QP context, and the commands that change it */

#include "qemu/osdep.h"
#include "qp.h"

#define MAILBOX_CONTEXT     8
#define PRIMARY_PATH        0x20
#define ALTERNATE_PATH      0x40
#define RDB_ENTRY_BYTES     32
#define MAX_IN_FLIGHT_LOG   9
#define MAX_ACK_EVERY_LOG   6

#define RESET_NO_OUTPUT     BIT(0)
#define RESET_FROM_ANY      BIT(1)

/* Bits of the option mask, and above them the three mandatory sets */
enum {
    OPT_ALTERNATE_PATH = 1 << 0,
    OPT_ACCEPT_READ = 1 << 1,
    OPT_ACCEPT_ATOMIC = 1 << 2,
    OPT_ACCEPT_WRITE = 1 << 3,
    OPT_PKEY_INDEX = 1 << 4,
    OPT_QKEY = 1 << 5,
    OPT_RNR_TIMER = 1 << 6,
    OPT_PRIMARY_PATH = 1 << 7,
    OPT_READS_OUT = 1 << 8,
    OPT_READS_IN = 1 << 9,
    OPT_MIGRATION = 1 << 10,
    OPT_PORT = 1 << 11,
    OPT_RETRIES = 1 << 12,
    OPT_ALTERNATE_RNR = 1 << 13,
    OPT_ACK_TIMEOUT = 1 << 14,
    OPT_RNR_RETRIES = 1 << 15,
    OPT_SCHEDULER = 1 << 16,
    OPTIONS = (1 << 17) - 1,
    AT_INIT = 1 << 17,
    AT_RTR = 1 << 18,
    AT_RTS = 1 << 19,
};

/* Every bit of the context that is not reserved, and when it is loaded */
static const struct {
    uint8_t offset, dwords;
    uint32_t mask, when;
} fields[] = {
    { 0x00, 1, 0xf0000000, 0 },                         /* state */
    { 0x00, 1, 0x00070100, AT_INIT },                   /* service */
    { 0x00, 1, 0x00001800, AT_INIT | OPT_MIGRATION },
    { 0x04, 2, 0x0000000f, OPT_SCHEDULER },
    { 0x08, 1, 0xff000000, AT_RTR },                    /* MTU, message */
    { 0x08, 1, 0x007f7f10, AT_INIT },                   /* queue geometry */
    { 0x0c, 1, 0x00ffffff, AT_INIT },                   /* UAR */
    { 0x10, 1, 0x00ffffff, 0 },                         /* QPN */
    { 0x14, 1, 0x00ffffff, AT_RTR },                    /* peer */
    { 0x20, 1, 0x03000000, AT_INIT | OPT_PORT },
    { 0x20, 1, 0x0000007f, AT_INIT | OPT_PKEY_INDEX },
    { 0x24, 1, 0xe0000000, AT_RTS | OPT_RNR_RETRIES },
    { 0x24, 1, 0x00ffffff, AT_RTR | OPT_PRIMARY_PATH },
    { 0x28, 1, 0xf8000000, AT_RTS | OPT_ACK_TIMEOUT },
    { 0x28, 1, 0x003f07ff, AT_RTR | OPT_PRIMARY_PATH },
    { 0x2c, 5, 0xffffffff, AT_RTR | OPT_PRIMARY_PATH },
    { 0x40, 1, 0x0300007f, OPT_ALTERNATE_PATH },
    { 0x44, 1, 0xe0000000, OPT_ALTERNATE_RNR },
    { 0x44, 1, 0x00ffffff, OPT_ALTERNATE_PATH },
    { 0x48, 1, 0xf83f07ff, OPT_ALTERNATE_PATH },
    { 0x4c, 5, 0xffffffff, OPT_ALTERNATE_PATH },
    { 0x60, 2, 0x00ffffff, AT_INIT },                   /* RD domain, PD */
    { 0x68, 2, 0xffffffff, AT_INIT },                   /* WQE base, key */
    { 0x70, 1, 0xff000010, AT_RTS },                    /* flow control */
    { 0x70, 1, 0x00e0e000, AT_RTS | OPT_READS_OUT },
    { 0x70, 1, 0x00070000, AT_RTS | OPT_RETRIES },
    { 0x70, 1, 0x00000808, AT_INIT },                   /* signal all */
    { 0x70, 1, 0x000007e0, 0 },                         /* retries left */
    { 0x78, 1, 0x00ffffff, AT_RTS },                    /* send PSN */
    { 0x7c, 1, 0x00ffffff, AT_INIT },                   /* send CQ */
    { 0x80, 2, 0xffffffff, AT_INIT },                   /* send ring */
    { 0x88, 2, 0x00ffffff, 0 },                         /* acknowledged */
    { 0x90, 1, 0x00e00000, AT_RTR | OPT_READS_IN },
    { 0x90, 1, 0x00008000, AT_INIT | OPT_ACCEPT_READ },
    { 0x90, 1, 0x00004000, AT_INIT | OPT_ACCEPT_WRITE },
    { 0x90, 1, 0x00002000, AT_INIT | OPT_ACCEPT_ATOMIC },
    { 0x90, 1, 0x00000018, AT_INIT },                   /* signal all */
    { 0x94, 1, 0x1f000000, AT_RTR | OPT_RNR_TIMER },
    { 0x94, 1, 0x00ffffff, AT_RTR },                    /* receive PSN */
    { 0x98, 1, 0xffffffe0, AT_RTR },                    /* RDB */
    { 0x9c, 1, 0x00ffffff, AT_INIT },                   /* receive CQ */
    { 0xa0, 2, 0xffffffff, AT_INIT },                   /* receive ring */
    { 0xa8, 1, 0xffffffff, AT_INIT | OPT_QKEY },
    { 0xac, 1, 0x01ffffff, AT_INIT },                   /* SRQ */
    { 0xb0, 2, 0xffffffff, 0 },                         /* counters */
};

typedef struct IhTransition {
    IhQpState from, to;
    uint32_t loads;
} IhTransition;

static const IhTransition transitions[] = {
    [IH_RST2INIT] = { IH_QP_RESET, IH_QP_INIT, AT_INIT },
    [IH_INIT2INIT] = { IH_QP_INIT, IH_QP_INIT },
    [IH_INIT2RTR] = { IH_QP_INIT, IH_QP_RTR, AT_RTR },
    [IH_RTR2RTS] = { IH_QP_RTR, IH_QP_RTS, AT_RTS },
    [IH_RTS2RTS] = { IH_QP_RTS, IH_QP_RTS },
    [IH_SQERR2RTS] = { IH_QP_SEND_ERROR, IH_QP_RTS },
    [IH_RTS2SQD] = { IH_QP_RTS, IH_QP_DRAINING },
    [IH_SQD2SQD] = { IH_QP_DRAINED, IH_QP_DRAINED },
    [IH_SQD2RTS] = { IH_QP_DRAINED, IH_QP_RTS },
};

static void load_fields(IhCard *s, IhCommand *c, uint8_t *context,
                        uint32_t loads)
{
    const uint8_t *given = c->in + MAILBOX_CONTEXT;
    uint32_t defined[IH_QP_CONTEXT_BYTES / 4] = { };

    for (int i = 0; i < ARRAY_SIZE(fields); i++) {
        uint32_t mask = fields[i].when & loads ? fields[i].mask : 0;

        for (int n = 0; n < fields[i].dwords; n++) {
            unsigned at = fields[i].offset + 4 * n;

            defined[at / 4] |= fields[i].mask;
            stl_be_p(context + at, (ldl_be_p(context + at) & ~mask) |
                                   (ldl_be_p(given + at) & mask));
        }
    }
    for (unsigned at = 0; at < IH_QP_CONTEXT_BYTES; at += 4) {
        uint32_t stray = ldl_be_p(given + at) & ~defined[at / 4];

        if (stray) {
            ih_breach(s, "reserved-bits", "%s: 0x%08x at 0x%02x of the context",
                      c->kind->name, stray, at);
        }
    }
}

static void decode_queue(IhWorkQueue *wq, const uint8_t *context,
                         unsigned offset, unsigned geometry, bool signal_all)
{
    wq->cqn = ih_get(context, offset, 23, 0);
    wq->addr = ldl_be_p(context + offset + 4) & -IH_WQE_ALIGN;
    wq->record = ldl_be_p(context + offset + 8);
    wq->slots = BIT(geometry >> 3);
    wq->stride = IH_WQE_UNIT << (geometry & 7);
    wq->signal_all = signal_all;
}

static void decode(IhQp *qp)
{
    const uint8_t *context = qp->context, *path = context + PRIMARY_PATH;

    qp->service = ih_get(context, 0x00, 18, 16);
    qp->mtu = ib_mtu_bytes(ih_get(context, 0x08, 31, 29));
    qp->max_message = BIT_ULL(ih_get(context, 0x08, 28, 24));
    qp->uar = ih_get(context, 0x0c, 23, 0);
    qp->peer_qpn = ih_get(context, 0x14, 23, 0);

    qp->path = path;
    qp->port = ih_port(qp->card, ih_get(path, 0x00, 25, 24));
    qp->pkey_index = ih_get(path, 0x00, 6, 0);
    qp->max_rnr_retries = ih_get(path, 0x04, 31, 29);
    qp->ack_timeout = ih_get(path, 0x08, 31, 27);

    qp->pd = ih_get(context, 0x64, 23, 0);
    qp->wqe_base = (IhPointer) {
        .key = ldl_be_p(context + 0x6c),
        .pd = qp->pd,
        .addr = (uint64_t)ldl_be_p(context + 0x68) << 32,
    };
    qp->ack_every = BIT(MIN(ih_get(context, 0x70, 31, 28), MAX_ACK_EVERY_LOG));
    qp->max_in_flight = BIT(MIN(ih_get(context, 0x70, 27, 24),
                                MAX_IN_FLIGHT_LOG));
    qp->max_reads_out = BIT(ih_get(context, 0x70, 23, 21));
    qp->max_retries = ih_get(context, 0x70, 18, 16);
    qp->may_send = ih_get(context, 0x70, 15, 13);
    qp->max_reads_in = BIT(ih_get(context, 0x90, 23, 21));
    qp->may_accept = ih_get(context, 0x90, 15, 13);
    qp->rnr_timer = ih_get(context, 0x94, 28, 24);
    qp->qkey = ldl_be_p(context + 0xa8);
    qp->has_srq = ih_bit(context, 0xac, 24);
    qp->srqn = ih_get(context, 0xac, 23, 0);

    decode_queue(&qp->sq, context, 0x7c, ih_get(context, 0x08, 14, 8),
                 ih_bit(context, 0x70, 3));
    decode_queue(&qp->rq, context, 0x9c, ih_get(context, 0x08, 22, 16),
                 ih_bit(context, 0x90, 3));
}

static bool path_valid(IhCard *s, const uint8_t *path)
{
    return ih_port(s, ih_get(path, 0x00, 25, 24)) &&
           ih_get(path, 0x00, 6, 0) < IH_PKEYS;
}

static IhStatus check_ring(IhCard *s, IhCommand *c, const IhQp *qp,
                           const IhWorkQueue *wq)
{
    if (wq->slots > BIT(s->chip->log_wqes) ||
        (wq->slots > 1 && wq->stride < IH_WQE_ALIGN)) {
        return ih_bad_parameter(s, c, "a ring of %u WQEs of %u bytes",
                                wq->slots, wq->stride);
    }
    return ih_record_read(s, qp->uar, wq->record, NULL) ? IH_OK
                                                        : IH_BAD_PARAMETER;
}

static IhStatus check_new_qp(IhCard *s, IhCommand *c, const IhQp *qp)
{
    uint32_t pair = qp->qpn & ~1;
    bool special = pair == s->special_qpns[0] || pair == s->special_qpns[1];

    if (special ? qp->service != IH_MLX
                : !ih_qp_connected(qp) && qp->service != IH_UD) {
        return ih_bad_parameter(s, c, "QP 0x%x cannot have service %d",
                                qp->qpn, qp->service);
    }
    if (!ih_uar_valid(s, qp->uar)) {
        return ih_bad_parameter(s, c, "UAR %u", qp->uar);
    }
    if (!ih_cq_find(s, qp->sq.cqn) || !ih_cq_find(s, qp->rq.cqn)) {
        return ih_bad_parameter(s, c, "no CQ 0x%x or 0x%x", qp->sq.cqn,
                                qp->rq.cqn);
    }
    if (qp->has_srq && !ih_srq_exists(s, qp->srqn)) {
        return ih_bad_parameter(s, c, "no SRQ 0x%x", qp->srqn);
    }
    if (qp->has_srq && qp->service == IH_RC && !ih_bit(qp->context, 0x90, 4)) {
        return ih_bad_parameter(s, c, "a QP on an SRQ has no credits to give");
    }
    if (!ih_mem_free(s)) {
        return IH_OK;
    }
    return check_ring(s, c, qp, &qp->sq) ?:
           qp->has_srq ? IH_OK : check_ring(s, c, qp, &qp->rq);
}

static IhStatus check_rdb(IhCard *s, IhCommand *c, const IhQp *qp)
{
    uint64_t addr = deposit64(s->rdb_base, 0, 32, ldl_be_p(qp->context + 0x98));
    uint64_t size = qp->max_reads_in * RDB_ENTRY_BYTES;

    /* Some drivers give an offset into the table. */
    if (addr < s->rdb_base) {
        addr += (uint32_t)s->rdb_base;
    }
    if (ih_table_overlapping(s, addr, size, NULL)) {
        return ih_bad_parameter(s, c, "the RDB entries at 0x%" PRIx64
                                " lie in another table", addr);
    }
    return ih_context_present(s, addr, size, "RDB entry") ? IH_OK
                                                          : IH_BAD_PARAMETER;
}

static IhStatus check_context(IhCard *s, IhCommand *c, const IhQp *qp,
                              uint32_t loads)
{
    unsigned mtu = ih_get(qp->context, 0x08, 31, 29);

    if (!path_valid(s, qp->path) ||
        ((loads & OPT_ALTERNATE_PATH) &&
         !path_valid(s, qp->context + ALTERNATE_PATH))) {
        return ih_bad_parameter(s, c, "a path's port or P_Key index");
    }
    if (ih_get(qp->context, 0x00, 12, 11) == 2) {
        return ih_bad_parameter(s, c, "migration state 2");
    }
    if ((loads & AT_RTR) && (mtu < 1 || mtu > IH_MAX_MTU)) {
        return ih_bad_parameter(s, c, "MTU code %u", mtu);
    }
    if (loads & AT_INIT) {
        return check_new_qp(s, c, qp);
    }
    return qp->service == IH_RC && (loads & (AT_RTR | OPT_READS_IN)) ?
           check_rdb(s, c, qp) : IH_OK;
}

bool ih_qp_alternate_matches(IhQp *qp, IhPort *port, const IbPacket *p)
{
    const uint8_t *path = qp->context + ALTERNATE_PATH;

    return ih_get(path, 0x00, 25, 24) == port->number &&
           ih_get(path, 0x04, 15, 0) == p->slid;
}

void ih_qp_migrate(IhQp *qp)
{
    const uint8_t *alternate = qp->context + ALTERNATE_PATH;

    qp->migration = IH_PATH_MIGRATED;
    if (!path_valid(qp->card, alternate)) {
        ih_event_queue(qp->card, IH_EVENT_MIGRATION_FAILED, qp->qpn);
        return;
    }
    memcpy(qp->context + PRIMARY_PATH, alternate, IH_PATH_BYTES);
    decode(qp);
    ih_event_queue(qp->card, IH_EVENT_PATH_MIGRATED, qp->qpn);
}

static IhStatus find_qp(IhCard *s, IhCommand *c, IhQp **qp)
{
    uint32_t qpn = extract32(c->in_modifier, 0, 31);

    /* A QP in reset needs no memory behind it. */
    if (qpn > IH_NUMBER_MASK) {
        return ih_bad_parameter(s, c, "there are no EE contexts");
    }
    *qp = ih_table_find(s, IH_TABLE_QP, qpn);
    if (*qp && (*qp)->qpn != qpn) {
        return ih_refuse(s, c, IH_BAD_QP_STATE, "wrong-owner",
                         "QP 0x%x has the context of 0x%x", (*qp)->qpn, qpn);
    }
    return IH_OK;
}

static IhStatus wrong_state(IhCard *s, IhCommand *c, IhQpState state)
{
    /* The card enters and leaves these states without telling the driver. */
    if (state == IH_QP_ERROR || state == IH_QP_SEND_ERROR ||
        state == IH_QP_DRAINING) {
        return IH_BAD_QP_STATE;
    }
    return ih_refuse(s, c, IH_BAD_QP_STATE, "qp-state",
                     "QP 0x%x is in state %d",
                     c->in_modifier & IH_NUMBER_MASK, state);
}

static void apply(IhQp *qp, const uint8_t *context, uint32_t loads)
{
    IhMigration migration = ih_get(context, 0x00, 12, 11);

    memcpy(qp->context, context, sizeof(qp->context));
    decode(qp);
    if (loads & AT_INIT) {
        qp->migration = migration;
        ih_qp_attach(qp, 1);
    } else if (loads & OPT_MIGRATION) {
        if (migration == IH_PATH_MIGRATED && qp->migration != migration) {
            ih_qp_migrate(qp);
        }
        qp->migration = migration;
    }
    if (loads & AT_RTR) {
        qp->responder.psn = ih_get(context, 0x94, 23, 0);
    }
    if (loads & AT_RTS) {
        ih_requester_start(qp, ih_get(context, 0x78, 23, 0));
    }
}

IhStatus ih_modify_qp(IhCard *s, IhCommand *c)
{
    const IhTransition *step = &transitions[c->opcode];
    uint32_t loads = step->loads | (ldl_be_p(c->in) & OPTIONS);
    IhQp draft = { .card = s, .qpn = c->in_modifier & IH_NUMBER_MASK }, *qp;
    IhStatus status = find_qp(s, c, &qp) ?:
                      ih_table_check(s, c, IH_TABLE_QP, draft.qpn);

    if (status != IH_OK) {
        return status;
    }
    if (qp) {
        draft.state = qp->state;
        memcpy(draft.context, qp->context, sizeof(draft.context));
    } else if (!ih_context_present(s, ih_table_address(s, IH_TABLE_EXTENDED_QP,
                                                       draft.qpn),
                                   1, "extended QP context")) {
        return IH_INTERNAL_ERROR;
    }
    if (draft.state != step->from) {
        return wrong_state(s, c, draft.state);
    }
    load_fields(s, c, draft.context, loads);
    decode(&draft);
    status = check_context(s, c, &draft, loads);
    if (status != IH_OK) {
        return status;
    }

    qp = qp ?: ih_qp_new(s, draft.qpn);
    if (qp->state == IH_QP_SEND_ERROR) {
        ih_sq_flush(qp);
    }
    apply(qp, draft.context, loads);
    qp->state = step->to;
    qp->wants_drained_event = c->in_modifier >> 31;
    ih_qp_wake(qp);
    return IH_OK;
}

/* What the QP took in, its peer must hear of before it falls silent. */
static void silence(IhQp *qp)
{
    ih_responder_acknowledge(qp);
    ih_responder_stop(qp);
}

IhStatus ih_2err_qp(IhCard *s, IhCommand *c)
{
    IhQp *qp;
    IhStatus status = find_qp(s, c, &qp);

    if (status == IH_OK && qp) {
        silence(qp);
        ih_qp_fail(qp);
    }
    return status;
}

static void write_context(const IhQp *qp, uint8_t *out)
{
    const IhRequester *requester = &qp->requester;

    memcpy(out, qp->context, sizeof(qp->context));
    ih_put(out, 0x00, 31, 28, qp->state);
    ih_put(out, 0x00, 12, 11, qp->migration);
    ih_put(out, 0x10, 23, 0, qp->qpn);
    ih_put(out, 0x70, 10, 8, requester->rnr_retries);
    ih_put(out, 0x70, 7, 5, requester->retries);
    ih_put(out, 0x78, 23, 0, requester->next_to_send);
    ih_put(out, 0x88, 23, 0, requester->unacked - 1);
    ih_put(out, 0x8c, 23, 0, qp->sq.taken);
    ih_put(out, 0x94, 23, 0, qp->responder.psn);
    ih_put(out, 0xb0, 23, 0, qp->responder.msn);
    if (ih_mem_free(qp->card)) {
        ih_put(out, 0xb4, 31, 16, qp->rq.taken);
        ih_put(out, 0xb4, 15, 0, qp->sq.taken);
    }
}

IhStatus ih_query_qp(IhCard *s, IhCommand *c)
{
    IhQp *qp;
    IhStatus status = find_qp(s, c, &qp);

    if (status == IH_OK && qp) {
        write_context(qp, c->out + MAILBOX_CONTEXT);
    }
    return status;
}

IhStatus ih_2rst_qp(IhCard *s, IhCommand *c)
{
    IhQp *qp;
    IhStatus status = find_qp(s, c, &qp);

    if (status != IH_OK) {
        return status;
    }
    if (!(c->op_modifier & RESET_FROM_ANY) &&
        (!qp || qp->state != IH_QP_ERROR)) {
        return wrong_state(s, c, qp ? qp->state : IH_QP_RESET);
    }
    if (c->op_modifier & RESET_NO_OUTPUT) {
        c->out_bytes = 0;
    }
    if (qp) {
        silence(qp);
        write_context(qp, c->out + MAILBOX_CONTEXT);
        ih_table_remove(s, IH_TABLE_QP, qp->qpn);
    }
    return IH_OK;
}

IhStatus ih_conf_special_qp(IhCard *s, IhCommand *c)
{
    const IhTable *table = &s->tables[IH_TABLE_QP];
    uint32_t qpn = c->in_modifier;

    if (c->op_modifier >= ARRAY_SIZE(s->special_qpns)) {
        return ih_refuse(s, c, IH_BAD_OPCODE, "bad-parameter",
                         "this firmware has no raw QPs");
    }
    if (qpn && (qpn % 2 || qpn > IH_NUMBER_MASK ||
                (qpn & (table->entries - 1)) < table->reserved)) {
        return ih_bad_parameter(s, c, "QPN 0x%x", qpn);
    }
    s->special_qpns[c->op_modifier] = qpn;
    return IH_OK;
}
