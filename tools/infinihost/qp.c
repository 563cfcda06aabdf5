/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the life of a QP, its turn to run, and its packets */

#include "qemu/osdep.h"
#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "qp.h"
#include "layout/qp.h"

/* Packets per QP and per round of work, after which others get their turn */
#define QP_QUANTUM          32
#define CARD_QUANTUM        256

#define LATE_RECEIVE_NS     (2 * SCALE_MS)

IhQp *ih_qp_new(IhCard *s, uint32_t qpn)
{
    IhQp *qp = g_new0(IhQp, 1);

    qp->card = s;
    qp->qpn = qpn;
    QTAILQ_INIT(&qp->requester.wqes);
    qp->requester.timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, ih_requester_timer,
                                       qp);
    ih_table_insert(s, IH_TABLE_QP, qpn, qp);
    return qp;
}

void ih_qp_attach(IhQp *qp, int sign)
{
    ih_cq_attach(qp->card, qp->sq.cqn, sign);
    ih_cq_attach(qp->card, qp->rq.cqn, sign);
    if (qp->has_srq) {
        ih_srq_attach(qp->card, qp->srqn, sign);
    }
}

static void enlist(IhQp *qp, IhQpList *list)
{
    if (qp->list == list) {
        return;
    }
    if (qp->list) {
        QTAILQ_REMOVE(qp->list, qp, link);
    }
    qp->list = list;
    if (list) {
        QTAILQ_INSERT_TAIL(list, qp, link);
    }
}

void ih_qp_free(void *opaque)
{
    IhQp *qp = opaque;

    ih_qp_attach(qp, -1);
    enlist(qp, NULL);
    QLIST_SAFE_REMOVE(qp, failed_link);
    ih_requester_stop(qp);
    ih_responder_stop(qp);
    ih_free_all(&qp->sq.batches);
    ih_free_all(&qp->rq.batches);
    timer_free(qp->requester.timer);
    g_free(qp->responder.wqe);
    g_free(qp->responder.atomics);
    g_free(qp);
}

IhQp *ih_qp_find(IhCard *s, uint32_t qpn)
{
    IhQp *qp = ih_table_find(s, IH_TABLE_QP, qpn);

    return qp && qp->qpn == qpn ? qp : NULL;
}

IhQp *ih_qp_for_doorbell(IhCard *s, unsigned uar, uint32_t qpn)
{
    IhQp *qp = ih_qp_find(s, qpn);

    if (!qp || s->dead) {
        ih_count(s, IH_DOORBELLS_IGNORED);
        return NULL;
    }
    return ih_doorbell_allowed(s, uar, qp->uar, "QP", qpn) ? qp : NULL;
}

void ih_qp_wake(IhQp *qp)
{
    enlist(qp, &qp->card->runnable);
    ih_work_queues(qp->card);
}

/* For an error that no CQE can report, met where the QP cannot be flushed */
void ih_qp_doom(IhQp *qp)
{
    if (qp->state != IH_QP_ERROR) {
        qp->doomed = true;
        ih_qp_wake(qp);
    }
}

static void watch_failed_qps(IhCard *s)
{
    if (!QLIST_EMPTY(&s->failed_qps) && !timer_pending(s->late_receive_timer)) {
        timer_mod(s->late_receive_timer, ih_now() + LATE_RECEIVE_NS);
    }
}

void ih_qp_fail(IhQp *qp)
{
    IhCard *s = qp->card;
    bool first_time = qp->state != IH_QP_ERROR;

    qp->state = IH_QP_ERROR;
    if (s->dead) {
        return;
    }
    if (qp->doomed) {
        qp->doomed = false;
        ih_event_queue(s, IH_EVENT_QP_FATAL, qp->qpn);
    }
    ih_sq_flush(qp);
    ih_rq_flush(qp);
    if (first_time && qp->has_srq) {
        ih_event_queue(s, IH_EVENT_LAST_WQE, qp->qpn);
    } else if (first_time && ih_mem_free(s)) {
        QLIST_INSERT_HEAD(&s->failed_qps, qp, failed_link);
        watch_failed_qps(s);
    }
}

/* No doorbell announces a mem-free receive, so these queues are polled. */
void ih_qps_flush_late_receives(void *opaque)
{
    IhCard *s = opaque;
    IhQp *qp;

    if (ih_alive(s) && s->sw.flush_late_receives) {
        QLIST_FOREACH(qp, &s->failed_qps, failed_link) {
            ih_rq_flush(qp);
        }
        watch_failed_qps(s);
    }
}

static void settle(IhQp *qp)
{
    if (qp->doomed) {
        ih_qp_fail(qp);
    } else if (qp->state == IH_QP_ERROR) {
        ih_sq_flush(qp);
        if (!ih_mem_free(qp->card)) {
            ih_rq_flush(qp);
        }
    } else if (qp->state == IH_QP_SEND_ERROR) {
        ih_sq_flush(qp);
    } else if (qp->state == IH_QP_DRAINING && !qp->requester.in_flight) {
        qp->state = IH_QP_DRAINED;
        if (qp->wants_drained_event) {
            ih_event_queue(qp->card, IH_EVENT_DRAINED, qp->qpn);
        }
    }
}

static unsigned run(IhQp *qp)
{
    unsigned steps;

    for (steps = 1; steps <= QP_QUANTUM; steps++) {
        settle(qp);
        ih_responder_acknowledge(qp);
        if (ib_plug_congested(&qp->port->plug)) {
            enlist(qp, &qp->card->congested);
            return steps;
        }
        if (!ih_responder_step(qp) && !ih_requester_step(qp)) {
            return steps;
        }
    }
    ih_qp_wake(qp);
    return steps;
}

void ih_qps_run(IhCard *s)
{
    unsigned steps = 0;

    while (ih_alive(s) && !QTAILQ_EMPTY(&s->runnable)) {
        IhQp *qp = QTAILQ_FIRST(&s->runnable);

        if (steps >= CARD_QUANTUM) {
            ih_work_queues(s);
            break;
        }
        enlist(qp, NULL);
        steps += run(qp);
    }
}

void ih_qps_resume(IhCard *s)
{
    while (!QTAILQ_EMPTY(&s->congested)) {
        ih_qp_wake(QTAILQ_FIRST(&s->congested));
    }
}

static void wake_one(void *key, void *qp, void *unused)
{
    ih_qp_wake(qp);
}

void ih_qps_wake_all(IhCard *s)
{
    g_hash_table_foreach(s->tables[IH_TABLE_QP].objects, wake_one, NULL);
    watch_failed_qps(s);
}

/* Fills in what all packets of a connection share. */
void ih_qp_address(IhQp *qp, IbPacket *p)
{
    ih_port_address(qp->port, qp->path, p);
    p->pkey = qp->port->pkeys[qp->pkey_index];
    p->dest_qp = qp->peer_qpn;
    p->migrated = qp->migration == IH_PATH_MIGRATED;
}

static bool follow_migration(IhQp *qp, IhPort *port, const IbPacket *p)
{
    if (qp->migration == IH_PATH_REARM && !p->migrated) {
        qp->migration = IH_PATH_ARMED;
    } else if (qp->migration == IH_PATH_ARMED && p->migrated) {
        if (!ih_qp_alternate_matches(qp, port, p)) {
            ih_event_queue(qp->card, IH_EVENT_MIGRATION_FAILED, qp->qpn);
            return false;
        }
        ih_qp_migrate(qp);
    }
    return true;
}

static bool receive_connected(IhQp *qp, IhPort *port, const IbPacket *p)
{
    if (!follow_migration(qp, port, p) || port != qp->port ||
        p->slid != ih_ld(qp->path, PATH_DLID)) {
        return false;
    }
    if (!ib_pkeys_match(p->pkey, port->pkeys[qp->pkey_index])) {
        ih_trap_bad_key(port, IH_TRAP_PKEY, p);
        return false;
    }
    if (ib_opcode_traits(p->opcode) & IB_IS_RESPONSE) {
        return ih_requester_receive(qp, p);
    }
    if (qp->state == IH_QP_RTR && !qp->responder.established) {
        qp->responder.established = true;
        ih_event_queue(qp->card, IH_EVENT_ESTABLISHED, qp->qpn);
    }
    return ih_responder_receive(qp, p);
}

bool ih_qp_receive(IhQp *qp, IhPort *port, const IbPacket *p)
{
    unsigned service = p->opcode & IB_SERVICE_MASK;

    if (!qp || qp->state == IH_QP_INIT || qp->state == IH_QP_ERROR ||
        qp->doomed) {
        return false;
    }
    if (!ih_qp_connected(qp)) {
        return service == IB_UD && port == qp->port &&
               ih_datagram_receive(qp, p);
    }
    return service == (qp->service == IH_RC ? IB_RC : IB_UC) &&
           !ib_lid_is_multicast(p->dlid) && receive_connected(qp, port, p);
}

bool ih_qps_deliver(IhPort *port, const IbPacket *p)
{
    IhCard *s = port->card;
    bool special = p->dest_qp < ARRAY_SIZE(s->special_qpns);
    IhQp *qp;

    if (special && !s->special_qpns[p->dest_qp]) {
        return false;
    }
    qp = ih_qp_find(s, special ? s->special_qpns[p->dest_qp] + port->number - 1
                               : p->dest_qp);
    return qp && special == (qp->service == IH_MLX) &&
           ih_qp_receive(qp, port, p);
}

static void describe_one(void *key, void *value, void *list)
{
    static const char *const services[] = {
        [IH_RC] = "rc", [IH_UC] = "uc", [IH_UD] = "ud", [IH_MLX] = "mlx",
    };
    static const char *const states[] = {
        "reset", "init", "rtr", "rts", "sqe", "sqd", "error", "draining",
    };
    QDict *dict = qdict_new();
    IhQp *qp = value;

    qdict_put_int(dict, "qpn", qp->qpn);
    qdict_put_str(dict, "service", services[qp->service]);
    qdict_put_str(dict, "state", states[qp->state]);
    qdict_put_int(dict, "send-cqn", qp->sq.cqn);
    qdict_put_int(dict, "recv-cqn", qp->rq.cqn);
    qdict_put_int(dict, "send-record", qp->sq.record);
    qdict_put_int(dict, "scheduler",
                  ih_ld(qp->context, ih_mem_free(qp->card) ?
                        QPC_MEM_FREE_SCHEDULER : QPC_TAVOR_SCHEDULER));
    qlist_append(list, dict);
}

QObject *ih_qps_describe(IhCard *s)
{
    QList *list = qlist_new();

    g_hash_table_foreach(s->tables[IH_TABLE_QP].objects, describe_one, list);
    return QOBJECT(list);
}
