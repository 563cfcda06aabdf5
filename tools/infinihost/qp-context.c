/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the QP context, and the commands that change it */

#include "qemu/osdep.h"
#include "qp.h"
#include "layout/qp.h"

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

/* When each field is loaded.  Bits in neither table are reserved. */
static const struct {
    IhField field;
    uint32_t when;
} context_fields[] = {
    { QPC_STATE, 0 },
    { QPC_SERVICE, AT_INIT },
    { QPC_MIGRATION, AT_INIT | OPT_MIGRATION },
    { QPC_WQE_EVENTS, AT_INIT },
    { QPC_TAVOR_SCHEDULER, OPT_SCHEDULER },
    { QPC_MTU, AT_RTR },
    { QPC_LOG_MAX_MESSAGE, AT_RTR },
    { QPC_RQ_LOG_SIZE, AT_INIT },
    { QPC_RQ_LOG_STRIDE, AT_INIT },
    { QPC_SQ_LOG_SIZE, AT_INIT },
    { QPC_SQ_LOG_STRIDE, AT_INIT },
    { QPC_SPECIAL_LKEY, AT_INIT },
    { QPC_MEM_FREE_SCHEDULER, OPT_SCHEDULER },
    { QPC_UAR, AT_INIT },
    { QPC_QPN, 0 },
    { QPC_PEER_QPN, AT_RTR },
    { QPC_RD_DOMAIN, AT_INIT },
    { QPC_PD, AT_INIT },
    { QPC_WQE_ADDR_HIGH, AT_INIT },
    { QPC_WQE_KEY, AT_INIT },
    { QPC_LOG_ACK_EVERY, AT_RTS },
    { QPC_LOG_IN_FLIGHT, AT_RTS },
    { QPC_LOG_READS_OUT, AT_RTS | OPT_READS_OUT },
    { QPC_RETRIES, AT_RTS | OPT_RETRIES },
    { QPC_MAY_SEND, AT_RTS | OPT_READS_OUT },
    { QPC_FAST_REG, AT_INIT },
    { QPC_RNR_RETRIES_LEFT, 0 },
    { QPC_RETRIES_LEFT, 0 },
    { QPC_IGNORE_CREDITS, AT_RTS },
    { QPC_SQ_SIGNAL_ALL, AT_INIT },
    { QPC_SEND_PSN, AT_RTS },
    { QPC_SQ_CQN, AT_INIT },
    { QPC_SQ_ADDR, AT_INIT },
    { QPC_SQ_RECORD, AT_INIT },
    { QPC_ACKNOWLEDGED_PSN, 0 },
    { QPC_SEND_SEQUENCE, 0 },
    { QPC_LOG_READS_IN, AT_RTR | OPT_READS_IN },
    { QPC_ACCEPT_READ, AT_INIT | OPT_ACCEPT_READ },
    { QPC_ACCEPT_WRITE, AT_INIT | OPT_ACCEPT_WRITE },
    { QPC_ACCEPT_ATOMIC, AT_INIT | OPT_ACCEPT_ATOMIC },
    { QPC_NO_CREDITS, AT_INIT },
    { QPC_RQ_SIGNAL_ALL, AT_INIT },
    { QPC_RNR_TIMER, AT_RTR | OPT_RNR_TIMER },
    { QPC_RECV_PSN, AT_RTR },
    { QPC_RDB_ADDR, AT_RTR },
    { QPC_RQ_CQN, AT_INIT },
    { QPC_RQ_ADDR, AT_INIT },
    { QPC_RQ_RECORD, AT_INIT },
    { QPC_QKEY, AT_INIT | OPT_QKEY },
    { QPC_HAS_SRQ, AT_INIT },
    { QPC_SRQN, AT_INIT },
    { QPC_COUNTERS, 0 },
};

static const struct {
    IhField field;
    uint32_t when_primary, when_alternate;
} path_fields[] = {
    { PATH_PORT, AT_INIT | OPT_PORT, OPT_ALTERNATE_PATH },
    { PATH_PKEY_INDEX, AT_INIT | OPT_PKEY_INDEX, OPT_ALTERNATE_PATH },
    { PATH_RNR_RETRIES, AT_RTS | OPT_RNR_RETRIES, OPT_ALTERNATE_RNR },
    { PATH_HAS_GRH, AT_RTR | OPT_PRIMARY_PATH, OPT_ALTERNATE_PATH },
    { PATH_SOURCE_BITS, AT_RTR | OPT_PRIMARY_PATH, OPT_ALTERNATE_PATH },
    { PATH_DLID, AT_RTR | OPT_PRIMARY_PATH, OPT_ALTERNATE_PATH },
    { PATH_ACK_TIMEOUT, AT_RTS | OPT_ACK_TIMEOUT, OPT_ALTERNATE_PATH },
    { PATH_GID_INDEX, AT_RTR | OPT_PRIMARY_PATH, OPT_ALTERNATE_PATH },
    { PATH_STATIC_RATE, AT_RTR | OPT_PRIMARY_PATH, OPT_ALTERNATE_PATH },
    { PATH_HOP_LIMIT, AT_RTR | OPT_PRIMARY_PATH, OPT_ALTERNATE_PATH },
    { PATH_SL, AT_RTR | OPT_PRIMARY_PATH, OPT_ALTERNATE_PATH },
    { PATH_CLASS_AND_FLOW, AT_RTR | OPT_PRIMARY_PATH, OPT_ALTERNATE_PATH },
    { PATH_DGID, AT_RTR | OPT_PRIMARY_PATH, OPT_ALTERNATE_PATH },
};

typedef struct IhQueueFields {
    IhField cqn, addr, record, log_size, log_stride, signal_all;
} IhQueueFields;

static const IhQueueFields send_fields = {
    QPC_SQ_CQN, QPC_SQ_ADDR, QPC_SQ_RECORD, QPC_SQ_LOG_SIZE, QPC_SQ_LOG_STRIDE,
    QPC_SQ_SIGNAL_ALL,
};

static const IhQueueFields receive_fields = {
    QPC_RQ_CQN, QPC_RQ_ADDR, QPC_RQ_RECORD, QPC_RQ_LOG_SIZE, QPC_RQ_LOG_STRIDE,
    QPC_RQ_SIGNAL_ALL,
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

/* Clears a field in @given, having copied it to @context if it is @loaded. */
static void take_field(uint8_t *context, uint8_t *given, IhField field,
                       bool loaded)
{
    static const uint8_t zeros[IH_QP_CONTEXT_BYTES];

    if (loaded) {
        ih_copy(context, given, field);
    }
    ih_copy(given, zeros, field);
}

static void load_fields(IhCard *s, IhCommand *c, uint8_t *context,
                        uint32_t loads)
{
    const unsigned primary = QPC_PRIMARY_PATH.offset;
    const unsigned alternate = QPC_ALTERNATE_PATH.offset;
    uint8_t given[IH_QP_CONTEXT_BYTES];

    memcpy(given, c->in + QP_MAILBOX_CONTEXT.offset, sizeof(given));
    for (int i = 0; i < ARRAY_SIZE(context_fields); i++) {
        take_field(context, given, context_fields[i].field,
                   context_fields[i].when & loads);
    }
    for (int i = 0; i < ARRAY_SIZE(path_fields); i++) {
        take_field(context + primary, given + primary, path_fields[i].field,
                   path_fields[i].when_primary & loads);
        take_field(context + alternate, given + alternate, path_fields[i].field,
                   path_fields[i].when_alternate & loads);
    }
    for (unsigned at = 0; at < sizeof(given); at += 4) {
        uint32_t stray = ldl_be_p(given + at);

        if (stray) {
            ih_breach(s, "reserved-bits", "%s: 0x%08x at 0x%02x of the context",
                      c->kind->name, stray, at);
        }
    }
}

static void decode_queue(IhWorkQueue *wq, const uint8_t *context,
                         const IhQueueFields *fields)
{
    wq->cqn = ih_ld(context, fields->cqn);
    wq->addr = ih_ld(context, fields->addr) & -IH_WQE_ALIGN;
    wq->record = ih_ld(context, fields->record);
    wq->slots = BIT(ih_ld(context, fields->log_size));
    wq->stride = IH_WQE_UNIT << ih_ld(context, fields->log_stride);
    wq->signal_all = ih_ld(context, fields->signal_all);
}

static void decode(IhQp *qp)
{
    const uint8_t *context = qp->context;
    const uint8_t *path = context + QPC_PRIMARY_PATH.offset;

    qp->service = ih_ld(context, QPC_SERVICE);
    qp->mtu = ib_mtu_bytes(ih_ld(context, QPC_MTU));
    qp->max_message = BIT_ULL(ih_ld(context, QPC_LOG_MAX_MESSAGE));
    qp->uar = ih_ld(context, QPC_UAR);
    qp->peer_qpn = ih_ld(context, QPC_PEER_QPN);

    qp->path = path;
    qp->port = ih_port(qp->card, ih_ld(path, PATH_PORT));
    qp->pkey_index = ih_ld(path, PATH_PKEY_INDEX);
    qp->max_rnr_retries = ih_ld(path, PATH_RNR_RETRIES);
    qp->ack_timeout = ih_ld(path, PATH_ACK_TIMEOUT);

    qp->pd = ih_ld(context, QPC_PD);
    qp->wqe_base = (IhPointer) {
        .key = ih_ld(context, QPC_WQE_KEY),
        .pd = qp->pd,
        .addr = (uint64_t)ih_ld(context, QPC_WQE_ADDR_HIGH) << 32,
    };
    qp->ack_every = BIT(MIN(ih_ld(context, QPC_LOG_ACK_EVERY),
                            MAX_ACK_EVERY_LOG));
    qp->max_in_flight = BIT(MIN(ih_ld(context, QPC_LOG_IN_FLIGHT),
                                MAX_IN_FLIGHT_LOG));
    qp->max_reads_out = BIT(ih_ld(context, QPC_LOG_READS_OUT));
    qp->max_retries = ih_ld(context, QPC_RETRIES);
    qp->may_send = ih_ld(context, QPC_MAY_SEND);
    qp->max_reads_in = BIT(ih_ld(context, QPC_LOG_READS_IN));
    qp->may_accept = ih_ld(context, QPC_MAY_ACCEPT);
    qp->rnr_timer = ih_ld(context, QPC_RNR_TIMER);
    qp->qkey = ih_ld(context, QPC_QKEY);
    qp->has_srq = ih_ld(context, QPC_HAS_SRQ);
    qp->srqn = ih_ld(context, QPC_SRQN);

    decode_queue(&qp->sq, context, &send_fields);
    decode_queue(&qp->rq, context, &receive_fields);
}

static bool path_valid(IhCard *s, const uint8_t *path)
{
    return ih_port(s, ih_ld(path, PATH_PORT)) &&
           ih_ld(path, PATH_PKEY_INDEX) < IH_PKEYS;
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
    if (qp->has_srq && qp->service == IH_RC &&
        !ih_ld(qp->context, QPC_NO_CREDITS)) {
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
    uint64_t addr = deposit64(s->rdb_base, 0, 32,
                              ih_ld_address(qp->context, QPC_RDB_ADDR));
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
    unsigned mtu = ih_ld(qp->context, QPC_MTU);

    if (!path_valid(s, qp->path) ||
        ((loads & OPT_ALTERNATE_PATH) &&
         !path_valid(s, qp->context + QPC_ALTERNATE_PATH.offset))) {
        return ih_bad_parameter(s, c, "a path's port or P_Key index");
    }
    if (ih_ld(qp->context, QPC_MIGRATION) == 2) {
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
    const uint8_t *path = qp->context + QPC_ALTERNATE_PATH.offset;

    return ih_ld(path, PATH_PORT) == port->number &&
           ih_ld(path, PATH_DLID) == p->slid;
}

void ih_qp_migrate(IhQp *qp)
{
    const uint8_t *alternate = qp->context + QPC_ALTERNATE_PATH.offset;

    qp->migration = IH_PATH_MIGRATED;
    if (!path_valid(qp->card, alternate)) {
        ih_event_queue(qp->card, IH_EVENT_MIGRATION_FAILED, qp->qpn);
        return;
    }
    memcpy(qp->context + QPC_PRIMARY_PATH.offset, alternate, IH_PATH_BYTES);
    decode(qp);
    ih_event_queue(qp->card, IH_EVENT_PATH_MIGRATED, qp->qpn);
}

static IhStatus find_qp(IhCard *s, IhCommand *c, IhQp **qp)
{
    uint32_t qpn = ih_extract(c->in_modifier, QP_OR_EE_NUMBER);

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
    IhMigration migration = ih_ld(context, QPC_MIGRATION);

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
        qp->responder.psn = ih_ld(context, QPC_RECV_PSN);
    }
    if (loads & AT_RTS) {
        ih_requester_start(qp, ih_ld(context, QPC_SEND_PSN));
    }
}

IhStatus ih_modify_qp(IhCard *s, IhCommand *c)
{
    const IhTransition *step = &transitions[c->opcode];
    uint32_t loads = step->loads | (ih_ld(c->in, QP_MAILBOX_OPTIONS) & OPTIONS);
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
    qp->wants_drained_event = ih_extract(c->in_modifier,
                                         QP_WANTS_DRAINED_EVENT);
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
    ih_st(out, QPC_STATE, qp->state);
    ih_st(out, QPC_MIGRATION, qp->migration);
    ih_st(out, QPC_QPN, qp->qpn);
    ih_st(out, QPC_RNR_RETRIES_LEFT, requester->rnr_retries);
    ih_st(out, QPC_RETRIES_LEFT, requester->retries);
    ih_st(out, QPC_SEND_PSN, requester->next_to_send);
    ih_st(out, QPC_ACKNOWLEDGED_PSN, requester->unacked - 1);
    ih_st(out, QPC_SEND_SEQUENCE, qp->sq.taken);
    ih_st(out, QPC_RECV_PSN, qp->responder.psn);
    ih_st(out, QPC_MSN, qp->responder.msn);
    if (ih_mem_free(qp->card)) {
        ih_st(out, QPC_RQ_COUNTER, qp->rq.taken);
        ih_st(out, QPC_SQ_COUNTER, qp->sq.taken);
    }
}

IhStatus ih_query_qp(IhCard *s, IhCommand *c)
{
    IhQp *qp;
    IhStatus status = find_qp(s, c, &qp);

    if (status == IH_OK && qp) {
        write_context(qp, c->out + QP_MAILBOX_CONTEXT.offset);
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
        write_context(qp, c->out + QP_MAILBOX_CONTEXT.offset);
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
