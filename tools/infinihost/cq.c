/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Mellanox InfiniHost: completion queues
 *
 * Both generations count CQEs from the CQ's creation here, and derive what a
 * driver sees from those counts.  They differ in what a resize does to the
 * slot of the next CQE.
 */

#include "qemu/osdep.h"
#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "corrupt.h"
#include "event.h"
#include "layout/command.h"
#include "layout/cq.h"
#include "layout/icm.h"

#define NO_SEQUENCE     (-1)
#define USE_CONSUMER    0xffffffff

enum { HEALTH_GOOD, HEALTH_OVERRUN = 9, HEALTH_WRITE_FAILED };
enum { ERROR_OVERRUN = 1, ERROR_ACCESS };
enum { RESIZE_FROM_SLOT_0, RESIZE_IN_PLACE };

enum {
    TAVOR_CONSUME = 1,
    TAVOR_ARM_ANY,
    TAVOR_ARM_SOLICITED,
    TAVOR_SET_CONSUMER,
    TAVOR_ARM_COUNT,
};
enum { MEM_FREE_ARM_SOLICITED = 1, MEM_FREE_ARM_ANY, MEM_FREE_ARM_COUNT };

typedef enum IhNotify {
    NOTIFY_IDLE,
    NOTIFY_SOLICITED,
    NOTIFY_ANY,
    NOTIFY_FIRED,
} IhNotify;

struct IhCq {
    uint32_t cqn, uar, consumer_record, arm_record;
    uint8_t event_eq, error_eq, health;
    bool ignore_overrun;
    IhRing ring;
    int queues;
    uint64_t resizes;

    int64_t produced, consumed;
    uint32_t slot_bias;         /* CQE n is in slot n + slot_bias */

    IhNotify notify;
    int64_t notify_at;          /* with NOTIFY_ANY, the count that fires */
    int64_t notified_at, solicited_at;
    int sequence, fired_sequence;
};

IhCq *ih_cq_find(IhCard *s, uint32_t cqn)
{
    IhCq *cq = ih_table_find(s, IH_TABLE_CQ, cqn);

    return cq && cq->cqn == cqn ? cq : NULL;
}

void ih_cq_attach(IhCard *s, uint32_t cqn, int queues)
{
    IhCq *cq = ih_cq_find(s, cqn);

    if (cq) {
        cq->queues += queues;
    }
}

/* A count as a driver sees it: a slot, or a free-running 32-bit counter */
static uint32_t position(IhCard *s, const IhCq *cq, int64_t count)
{
    return ih_mem_free(s) ? count
                          : (count + cq->slot_bias) & (cq->ring.slots - 1);
}

/* The latest count, not beyond the producer, that is at @slot */
static int64_t count_at_slot(const IhCq *cq, uint32_t slot)
{
    return cq->produced -
           ((cq->produced + cq->slot_bias - slot) & (cq->ring.slots - 1));
}

static int64_t count_from_counter(const IhCq *cq, uint32_t counter)
{
    return cq->produced - (int32_t)(cq->produced - counter);
}

static void consumer_ahead(IhCard *s, const IhCq *cq, int64_t count)
{
    ih_breach(s, "cq-consumer-ahead", "CQ 0x%x: %" PRId64 " CQEs reported "
              "consumed, %" PRId64 " written", cq->cqn, count, cq->produced);
}

static int64_t outstanding(IhCard *s, IhCq *cq)
{
    uint32_t counter;

    if (ih_mem_free(s) && !s->dead &&
        ih_record_counter(s, cq->uar, cq->consumer_record,
                          IH_RECORD_CQ_CONSUMER, cq->cqn, &counter)) {
        cq->consumed = count_from_counter(cq, counter);
        if (cq->consumed > cq->produced) {
            consumer_ahead(s, cq, cq->consumed);
            cq->consumed = cq->produced;
        }
    }
    return cq->produced - cq->consumed;
}

static uint32_t name_in_events(IhCard *s, const IhCq *cq)
{
    return s->sw.events_name_index ?
           cq->cqn & (s->tables[IH_TABLE_CQ].entries - 1) : cq->cqn;
}

static void fire(IhCard *s, IhCq *cq)
{
    cq->notify = NOTIFY_FIRED;
    cq->notified_at = cq->produced;
    cq->fired_sequence = cq->sequence;
    ih_event_post(s, cq->event_eq, IH_EVENT_COMPLETION, name_in_events(s, cq),
                  0);
}

static void fail(IhCard *s, IhCq *cq, uint8_t health, uint8_t cause)
{
    cq->health = health;
    ih_event_post(s, ih_mem_free(s) ? s->event_routes[IH_EVENT_CQ_ERROR]
                                    : cq->error_eq,
                  IH_EVENT_CQ_ERROR, name_in_events(s, cq), cause);
}

bool ih_cq_push(IhCard *s, uint32_t cqn, uint8_t *cqe, bool solicited,
                bool of_mad)
{
    bool spared = of_mad && s->sw.spare_mads;
    IhCq *cq = ih_cq_find(s, cqn);
    int64_t capacity;

    if (!cq || cq->health != HEALTH_GOOD || s->dead) {
        return false;
    }
    capacity = cq->ring.slots - !s->sw.cq_fills_spare_slot;
    if (!cq->ignore_overrun && cq->produced - cq->consumed >= capacity &&
        outstanding(s, cq) >= capacity) {
        ih_count(s, IH_CQ_OVERRUNS);
        ih_count_diag(s, IH_DIAG_CQ_OVERFLOWS);
        fail(s, cq, HEALTH_OVERRUN, ERROR_OVERRUN);
        return false;
    }
    if (!spared) {
        ih_corrupt_cqe(s, cqe);
    }
    if (!spared && s->corruption.cqes_to_lose) {
        s->corruption.cqes_to_lose--;
    } else if (!ih_ring_write(s, &cq->ring, position(s, cq, cq->produced),
                              cqe)) {
        fail(s, cq, HEALTH_WRITE_FAILED, ERROR_ACCESS);
        return false;
    }
    ih_count(s, IH_CQES);
    cq->produced++;
    if (solicited) {
        cq->solicited_at = cq->produced;
    }
    if ((cq->notify == NOTIFY_ANY && cq->produced >= cq->notify_at) ||
        (cq->notify == NOTIFY_SOLICITED && solicited)) {
        fire(s, cq);
    }
    return true;
}

/* Asks for an event once there are @wanted CQEs after the first @seen. */
static void arm(IhCard *s, IhCq *cq, IhNotify kind, int64_t seen,
                uint32_t wanted)
{
    if (s->sw.arm_ignores_old_cqes) {
        seen = MAX(seen, cq->notified_at);
    }
    if (kind == NOTIFY_SOLICITED && cq->notify == NOTIFY_ANY) {
        return;
    }
    cq->notify = kind;
    cq->notify_at = seen + wanted;
    if ((kind == NOTIFY_ANY ? cq->produced : cq->solicited_at) >=
        cq->notify_at) {
        fire(s, cq);
    }
}

static void tavor_consume(IhCard *s, IhCq *cq, int64_t count)
{
    cq->consumed += count;
    if (cq->consumed > cq->produced) {
        /* The card compares indices, so the ring now looks almost full. */
        consumer_ahead(s, cq, cq->consumed);
        cq->consumed = count_at_slot(cq, position(s, cq, cq->consumed));
    }
}

static void tavor_doorbell(IhCard *s, IhCq *cq, unsigned command,
                           uint32_t argument)
{
    bool counted = command == TAVOR_ARM_COUNT;

    switch (command) {
    case TAVOR_CONSUME:
        tavor_consume(s, cq, argument + 1ll);
        break;
    case TAVOR_SET_CONSUMER:
        cq->consumed = count_at_slot(cq, argument);
        break;
    case TAVOR_ARM_ANY:
    case TAVOR_ARM_SOLICITED:
    case TAVOR_ARM_COUNT:
        if (cq->notify != NOTIFY_FIRED) {
            arm(s, cq,
                command == TAVOR_ARM_SOLICITED ? NOTIFY_SOLICITED : NOTIFY_ANY,
                counted || argument == USE_CONSUMER ?
                cq->consumed : count_at_slot(cq, argument + 1),
                counted ? argument : 1);
        }
        break;
    default:
        ih_bad_doorbell(s, "bad-doorbell", "CQ command %u", command);
    }
}

static void mem_free_doorbell(IhCard *s, IhCq *cq, unsigned command,
                              int sequence, uint32_t argument)
{
    int64_t seen = count_from_counter(cq, argument);
    uint8_t record[RECORD_BYTES];

    if (command < MEM_FREE_ARM_SOLICITED || command > MEM_FREE_ARM_COUNT ||
        cq->ignore_overrun) {
        ih_bad_doorbell(s, "bad-doorbell", "CQ 0x%x cannot take command %u",
                        cq->cqn, command);
        return;
    }
    /* Two CPUs may arm at once, so the record need not repeat this request. */
    if (ih_record_read(s, cq->uar, cq->arm_record, record) &&
        (!ih_record_is(record, IH_RECORD_CQ_ARM, cq->cqn) ||
         !ih_ld(record, RECORD_ARM_COMMAND))) {
        ih_breach(s, "bad-record", "CQ 0x%x is armed while its arm record "
                  "says 0x%08x", cq->cqn, ih_ld(record, RECORD_LABEL));
    }
    if (seen > cq->produced && command != MEM_FREE_ARM_COUNT) {
        consumer_ahead(s, cq, seen);
    }
    if (sequence == cq->fired_sequence ||
        (cq->fired_sequence == NO_SEQUENCE && !sequence &&
         s->sw.arm_ignores_sequence_0)) {
        return;
    }
    cq->sequence = sequence;
    arm(s, cq, command == MEM_FREE_ARM_SOLICITED ? NOTIFY_SOLICITED
                                                 : NOTIFY_ANY, seen, 1);
}

void ih_cq_doorbell(IhCard *s, unsigned uar, uint32_t first, uint32_t second)
{
    uint32_t cqn = ih_extract(first, CQ_DB_CQN);
    IhCq *cq = ih_cq_find(s, cqn);

    if (s->dead) {
        return;
    }
    if (!cq) {
        ih_bad_doorbell(s, "stray-doorbell", "there is no CQ 0x%x", cqn);
    } else if (!ih_doorbell_allowed(s, uar, cq->uar, "CQ", cqn)) {
        return;
    } else if (ih_mem_free(s)) {
        mem_free_doorbell(s, cq, ih_extract(first, CQ_DB_MEM_FREE_COMMAND),
                          ih_extract(first, CQ_DB_SEQUENCE), second);
    } else {
        tavor_doorbell(s, cq, ih_extract(first, CQ_DB_TAVOR_COMMAND), second);
    }
}

void ih_cq_acknowledge(IhCard *s, uint32_t cqn)
{
    IhCq *cq = s->sw.events_name_index ? ih_table_find(s, IH_TABLE_CQ, cqn)
                                       : ih_cq_find(s, cqn);

    if (cq && cq->notify == NOTIFY_FIRED) {
        cq->notify = NOTIFY_IDLE;
    }
}

/* SW2HW_CQ and RESIZE_CQ describe a ring in the same way. */
static IhStatus read_ring(IhCard *s, IhCommand *c, IhRing *ring)
{
    unsigned log_slots = ih_ld(c->in, CQC_LOG_SIZE);

    ring->start.addr = ih_ld64(c->in, CQC_RING_ADDR);
    ring->start.key = ih_ld(c->in, CQC_RING_KEY);
    ring->slots = BIT(log_slots);
    if (log_slots > IH_MAX_RING_LOG || ring->start.addr % IH_ENTRY_BYTES) {
        return ih_bad_parameter(s, c, "2^%u slots at 0x%" PRIx64, log_slots,
                                ring->start.addr);
    }
    if (!ih_ring_acceptable(s, ring)) {
        return ih_bad_parameter(s, c, "the ring has no page table");
    }
    return IH_OK;
}

IhStatus ih_sw2hw_cq(IhCard *s, IhCommand *c)
{
    g_autofree IhCq *cq = g_new(IhCq, 1);
    IhStatus status;

    *cq = (IhCq) {
        .cqn = c->in_modifier,
        .uar = ih_ld(c->in, CQC_UAR),
        .error_eq = ih_ld(c->in, CQC_ERROR_EQ),
        .event_eq = ih_ld(c->in, CQC_EVENT_EQ),
        .consumer_record = ih_ld(c->in, CQC_CONSUMER_RECORD),
        .arm_record = ih_ld(c->in, CQC_ARM_RECORD),
        .ignore_overrun = ih_ld(c->in, CQC_IGNORE_OVERRUN),
        .ring.translated = ih_mem_free(s) || ih_ld(c->in, CQC_TRANSLATE),
        .ring.start.pd = ih_ld(c->in, CQC_PD),
        .slot_bias = ih_mem_free(s) ? 0 : ih_ld(c->in, CQC_CONSUMER),
        .fired_sequence = NO_SEQUENCE,
    };
    status = ih_table_check_free(s, c, IH_TABLE_CQ, cq->cqn) ?:
             read_ring(s, c, &cq->ring);
    if (status != IH_OK) {
        return status;
    }
    if (!ih_uar_valid(s, cq->uar)) {
        return ih_bad_parameter(s, c, "UAR %u", cq->uar);
    }
    if (ih_mem_free(s) &&
        (!ih_record_read(s, cq->uar, cq->consumer_record, NULL) ||
         !ih_record_read(s, cq->uar, cq->arm_record, NULL))) {
        return IH_BAD_PARAMETER;
    }
    ih_table_insert(s, IH_TABLE_CQ, c->in_modifier, g_steal_pointer(&cq));
    return IH_OK;
}

static void write_context(IhCard *s, IhCq *cq, uint8_t *out)
{
    static const uint8_t notify_codes[][2] = {
        [NOTIFY_SOLICITED] = { 4, 6 },
        [NOTIFY_ANY] = { 1, 9 },
        [NOTIFY_FIRED] = { 0xa, 0xa },
    };

    ih_st(out, CQC_HEALTH, cq->health);
    ih_st(out, CQC_TRANSLATE, cq->ring.translated);
    ih_st(out, CQC_IGNORE_OVERRUN, cq->ignore_overrun);
    ih_st(out, CQC_NOTIFY_STATE, notify_codes[cq->notify][ih_mem_free(s)]);
    ih_st64(out, CQC_RING_ADDR, cq->ring.start.addr);
    ih_st(out, CQC_LOG_SIZE, ctz32(cq->ring.slots));
    ih_st(out, CQC_UAR, cq->uar);
    ih_st(out, CQC_ERROR_EQ, cq->error_eq);
    ih_st(out, CQC_EVENT_EQ, cq->event_eq);
    ih_st(out, CQC_PD, cq->ring.start.pd);
    ih_st(out, CQC_RING_KEY, cq->ring.start.key);
    ih_st(out, CQC_NOTIFIED_AT, position(s, cq, cq->notified_at));
    ih_st(out, CQC_SOLICITED_AT, position(s, cq, cq->solicited_at));
    ih_st(out, CQC_CONSUMER, position(s, cq, cq->consumed));
    ih_st(out, CQC_PRODUCER, position(s, cq, cq->produced));
    ih_st(out, CQC_CQN, cq->cqn);
    ih_st(out, CQC_CONSUMER_RECORD, cq->consumer_record);
    ih_st(out, CQC_ARM_RECORD, cq->arm_record);
}

IhStatus ih_query_cq(IhCard *s, IhCommand *c)
{
    IhCq *cq = ih_cq_find(s, c->in_modifier);

    if (!cq) {
        return ih_not_owned(s, c);
    }
    outstanding(s, cq);
    write_context(s, cq, c->out);
    return IH_OK;
}

IhStatus ih_hw2sw_cq(IhCard *s, IhCommand *c)
{
    IhCq *cq = ih_cq_find(s, c->in_modifier);

    if (!cq) {
        return ih_not_owned(s, c);
    }
    if (cq->queues > 0) {
        ih_breach(s, "queue-in-use", "HW2SW_CQ: %d work queues complete to "
                  "CQ 0x%x", cq->queues, cq->cqn);
    }
    write_context(s, cq, c->out);
    if (ih_extract(c->op_modifier, HW2SW_NO_OUTPUT)) {
        c->out_bytes = 0;
    }
    ih_table_remove(s, IH_TABLE_CQ, cq->cqn);
    return IH_OK;
}

static IhStatus resize(IhCard *s, IhCommand *c, IhCq *cq)
{
    IhRing ring = cq->ring;
    IhStatus status = read_ring(s, c, &ring);
    uint32_t next_slot;
    int64_t queued;

    if (status != IH_OK) {
        return status;
    }
    if (cq->health != HEALTH_GOOD) {
        return IH_BAD_OWNER;
    }
    if (s->sw.resize_checks_key && ring.translated &&
        !ih_region_check(s, ring.start, ring.slots * IH_ENTRY_BYTES,
                         IH_LOCAL_WRITE)) {
        return IH_BAD_PARAMETER;
    }
    queued = outstanding(s, cq);
    if (queued > ring.slots - !s->sw.resize_accepts_full &&
        (s->sw.resize_checks_fit || !ih_mem_free(s))) {
        return IH_CQ_TOO_SMALL;
    }

    if (!ih_mem_free(s)) {
        if (c->op_modifier == RESIZE_FROM_SLOT_0) {
            next_slot = queued;
            c->result = (uint64_t)next_slot << 32;
        } else {
            next_slot = position(s, cq, cq->produced);
        }
        cq->slot_bias = next_slot - cq->produced;
    }
    cq->ring = ring;
    cq->resizes++;
    if (queued) {
        ih_count(s, IH_RESIZES_NONEMPTY);
    }
    return IH_OK;
}

IhStatus ih_resize_cq(IhCard *s, IhCommand *c)
{
    IhCq *cq = ih_cq_find(s, c->in_modifier);
    IhStatus status;

    if (c->op_modifier != RESIZE_IN_PLACE &&
        (c->op_modifier != RESIZE_FROM_SLOT_0 || ih_mem_free(s))) {
        status = ih_refuse(s, c, IH_BAD_OPCODE, "bad-parameter",
                           "op modifier %u", c->op_modifier);
    } else if (!cq) {
        status = ih_table_check(s, c, IH_TABLE_CQ, c->in_modifier) ?:
                 ih_not_owned(s, c);
    } else {
        status = resize(s, c, cq);
    }
    ih_count(s, status == IH_OK ? IH_RESIZES : IH_RESIZES_REFUSED);
    return status;
}

QObject *ih_cqs_describe(IhCard *s)
{
    QList *list = qlist_new();
    GHashTableIter iter;
    IhCq *cq;

    g_hash_table_iter_init(&iter, s->tables[IH_TABLE_CQ].objects);
    while (g_hash_table_iter_next(&iter, NULL, (void **)&cq)) {
        QDict *dict = qdict_new();

        qdict_put_int(dict, "cqn", cq->cqn);
        qdict_put_int(dict, "uar", cq->uar);
        qdict_put_int(dict, "slots", cq->ring.slots);
        qdict_put_int(dict, "written", cq->produced);
        qdict_put_int(dict, "outstanding", outstanding(s, cq));
        qdict_put_int(dict, "resizes", cq->resizes);
        qdict_put_bool(dict, "armed", cq->notify == NOTIFY_ANY ||
                                      cq->notify == NOTIFY_SOLICITED);
        qdict_put_bool(dict, "failed", cq->health != HEALTH_GOOD);
        qlist_append(list, dict);
    }
    return QOBJECT(list);
}
