/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: event queues and interrupts */

#include "qemu/osdep.h"
#include "hw/pci/msi.h"
#include "hw/pci/msix.h"
#include "corrupt.h"
#include "event.h"
#include "layout/command.h"
#include "layout/eq.h"

#define NO_ROUTE            (-1)
#define MEM_FREE_STATE_BIAS 8

enum { EQ_ARMED = 1, EQ_FIRED, EQ_ALWAYS_ARMED };
enum { HEALTH_OVERFLOW = 9, HEALTH_WRITE_FAILED };
enum {
    DOORBELL_INCREMENT = 1,
    DOORBELL_ARM,
    DOORBELL_ACKNOWLEDGE_CQ,
    DOORBELL_SET_CONSUMER,
    DOORBELL_ALWAYS_ARM,
};

struct IhEq {
    unsigned eqn, uar, state, health, interrupt;
    bool ignore_overflow;
    IhRing ring;
    uint32_t produced, consumed, lost;
    uint8_t context[64];
};

static IhEq *find_eq(IhCard *s, int eqn)
{
    return eqn >= 0 && eqn < s->tables[IH_TABLE_EQ].entries ?
           ih_table_find(s, IH_TABLE_EQ, eqn) : NULL;
}

void ih_interrupts_update(IhCard *s)
{
    PCIDevice *pci = &s->parent_obj;

    pci_set_irq(pci, s->pin_asserted && !s->sw.suppress_interrupts);
    while (s->withheld_messages && !s->sw.suppress_interrupts &&
           !s->sw.suppress_msix) {
        unsigned vector = ctz64(s->withheld_messages);

        s->withheld_messages &= s->withheld_messages - 1;
        if (msix_enabled(pci) && vector < s->msix_vectors) {
            msix_notify(pci, vector);
        } else if (msi_enabled(pci) && vector < msi_nr_vectors_allocated(pci)) {
            msi_notify(pci, vector);
        }
    }
}

void ih_interrupts_clear(IhCard *s, uint64_t pins)
{
    if (pins & BIT_ULL(IH_INTERRUPT_PIN)) {
        s->pin_asserted = false;
        ih_interrupts_update(s);
    }
}

void ih_events_reset(IhCard *s)
{
    memset(s->event_routes, NO_ROUTE, sizeof(s->event_routes));
    s->event_cause = s->withheld_messages = 0;
    s->corruption.inventions_left = 0;
    ih_interrupts_clear(s, UINT64_MAX);
}

static void fire(IhCard *s, IhEq *eq)
{
    if (eq->state == EQ_FIRED) {
        return;
    }
    if (eq->state == EQ_ARMED) {
        eq->state = EQ_FIRED;
    }
    s->event_cause |= BIT_ULL(eq->eqn);
    if (ih_extract(eq->interrupt, INTERRUPT_IS_MESSAGE)) {
        unsigned vector = ih_extract(eq->interrupt, INTERRUPT_VECTOR);

        s->withheld_messages |= BIT_ULL(vector) & ~(uint64_t)s->silent_messages;
    } else if (eq->interrupt == IH_INTERRUPT_PIN) {
        s->pin_asserted = true;
    } else {
        return;
    }
    ih_count(s, IH_INTERRUPTS);
    ih_interrupts_update(s);
}

static void write_entry(IhCard *s, int eqn, uint8_t *eqe)
{
    IhEq *eq = find_eq(s, eqn);
    uint32_t used;

    if (!eq || eq->health == HEALTH_WRITE_FAILED) {
        return;
    }
    used = eq->produced - eq->consumed;
    if (used >= eq->ring.slots - 1 && !eq->ignore_overflow) {
        ih_count(s, IH_EQ_OVERFLOWS);
        ih_count_diag(s, IH_DIAG_EQ_OVERFLOWS);
        eq->health = HEALTH_OVERFLOW;
        eq->lost++;
        if (used >= eq->ring.slots) {
            return;
        }
        memset(eqe, 0, IH_ENTRY_BYTES);
        ih_st(eqe, EQE_TYPE, IH_EVENT_EQ_OVERFLOW);
        ih_st(eqe, EQE_OVERFLOW_CAUSE, 1);
    }
    if (!ih_ring_write(s, &eq->ring, eq->produced, eqe)) {
        eq->health = HEALTH_WRITE_FAILED;
        return;
    }
    eq->produced++;
    ih_count(s, IH_EQES);
    fire(s, eq);
}

static void push(IhCard *s, int eqn, uint8_t *eqe)
{
    write_entry(s, eqn, eqe);
    if (ih_corrupt_event(s, eqe, &eqn)) {
        write_entry(s, eqn, eqe);
    }
}

/* Goes on whenever the driver makes room, so as not to overflow the EQ. */
void ih_events_invent(IhCard *s)
{
    IhCorruption *plan = &s->corruption;
    IhEq *eq = plan->inventions_left ? find_eq(s, plan->invented_eqn) : NULL;

    while (eq && eq->health != HEALTH_WRITE_FAILED && plan->inventions_left &&
           (plan->inventions_overflow ||
            eq->produced - eq->consumed < eq->ring.slots / 2)) {
        plan->inventions_left--;
        ih_count(s, IH_INVENTED_EVENTS);
        write_entry(s, eq->eqn, plan->invented);
    }
}

void ih_event_post(IhCard *s, int eqn, IhEventType type, uint32_t number,
                   uint32_t detail)
{
    uint8_t eqe[IH_ENTRY_BYTES] = { };

    ih_st(eqe, EQE_TYPE, type);
    ih_st(eqe, EQE_SUBJECT, number);
    ih_st(eqe, EQE_DETAIL, detail);
    if (ih_alive(s) && (eqn || type != IH_EVENT_COMPLETION ||
                        !s->sw.eq0_takes_no_completions)) {
        push(s, eqn, eqe);
    }
}

void ih_event_queue(IhCard *s, IhEventType type, uint32_t number)
{
    ih_event_post(s, s->event_routes[type], type, number, 0);
}

void ih_event_port(IhCard *s, unsigned port, bool active)
{
    uint8_t eqe[IH_ENTRY_BYTES] = { };

    ih_st(eqe, EQE_TYPE, IH_EVENT_PORT);
    ih_st(eqe, EQE_SUBTYPE, active ? IH_PORT_ACTIVE : IH_PORT_DOWN);
    ih_st(eqe, EQE_PORT, port);
    if (ih_alive(s)) {
        push(s, s->event_routes[IH_EVENT_PORT], eqe);
    }
}

void ih_event_command(IhCard *s, uint16_t token, uint8_t status,
                      uint64_t result)
{
    uint8_t eqe[IH_ENTRY_BYTES] = { };
    int eqn = s->event_routes[IH_EVENT_COMMAND];

    if (!find_eq(s, eqn)) {
        ih_breach(s, "unrouted-reply", "no EQ takes token 0x%x", token);
    }
    ih_st(eqe, EQE_TYPE, IH_EVENT_COMMAND);
    ih_st(eqe, EQE_COMMAND_TOKEN, token);
    ih_st(eqe, EQE_COMMAND_STATUS, status);
    ih_st64(eqe, EQE_COMMAND_RESULT, result);
    push(s, eqn, eqe);
}

void ih_event_catastrophe(IhCard *s)
{
    IhEq *eq = find_eq(s, s->event_routes[IH_EVENT_DEVICE_FATAL]);

    if (eq) {
        fire(s, eq);
    }
}

static void arm(IhCard *s, IhEq *eq, unsigned state)
{
    if (eq->state == EQ_FIRED || state == EQ_ALWAYS_ARMED) {
        eq->state = state;
        if (eq->produced != eq->consumed) {
            fire(s, eq);
        }
    }
}

static void consume(IhCard *s, IhEq *eq, uint32_t count)
{
    if (count > eq->produced - eq->consumed) {
        ih_breach(s, "eq-consumer-ahead", "EQ %u holds %u entries, not %u",
                  eq->eqn, eq->produced - eq->consumed, count);
        return;
    }
    eq->consumed += count;
    ih_events_invent(s);
}

static IhEq *rung_eq(IhCard *s, unsigned eqn)
{
    IhEq *eq = find_eq(s, eqn);

    /* An interrupt handler may still be running when the card is reset. */
    if (!eq && s->phase == IH_OPEN) {
        ih_bad_doorbell(s, "stray-doorbell", "there is no EQ %u", eqn);
    }
    return eq;
}

void ih_eqs_arm(IhCard *s, uint64_t mask)
{
    for (; mask; mask &= mask - 1) {
        IhEq *eq = rung_eq(s, ctz64(mask));

        if (eq) {
            arm(s, eq, EQ_ARMED);
        }
    }
}

void ih_eq_set_consumer(IhCard *s, unsigned eqn, uint32_t value)
{
    IhEq *eq = rung_eq(s, eqn);

    if (eq) {
        consume(s, eq, value - eq->consumed);
    }
}

static void set_index(IhCard *s, IhEq *eq, uint32_t index)
{
    uint32_t left = (eq->produced - index) & (eq->ring.slots - 1);

    if (index >= eq->ring.slots) {
        ih_bad_doorbell(s, "bad-doorbell", "EQ %u has no slot %u", eq->eqn,
                        index);
        return;
    }
    consume(s, eq, eq->produced - left - eq->consumed);
}

void ih_eq_doorbell(IhCard *s, unsigned uar, uint32_t first, uint32_t second)
{
    IhEq *eq = rung_eq(s, ih_extract(first, EQ_DB_EQN));

    /* The first page after the firmware's is privileged. */
    if (!eq || (uar != IH_RESERVED_UARS &&
                !ih_doorbell_allowed(s, uar, eq->uar, "EQ", eq->eqn))) {
        return;
    }
    switch (ih_extract(first, EQ_DB_COMMAND)) {
    case DOORBELL_INCREMENT:
        consume(s, eq, 1);
        break;
    case DOORBELL_ARM:
        arm(s, eq, EQ_ARMED);
        break;
    case DOORBELL_ACKNOWLEDGE_CQ:
        ih_cq_acknowledge(s, ih_extract(second, EQ_DB_CQN));
        break;
    case DOORBELL_SET_CONSUMER:
        set_index(s, eq, second);
        break;
    case DOORBELL_ALWAYS_ARM:
        arm(s, eq, EQ_ALWAYS_ARMED);
        break;
    default:
        ih_bad_doorbell(s, "bad-doorbell", "EQ command %u",
                        ih_extract(first, EQ_DB_COMMAND));
    }
}

IhStatus ih_map_eq(IhCard *s, IhCommand *c)
{
    bool unmap = ih_extract(c->in_modifier, MAP_EQ_UNMAP);
    int eqn = ih_extract(c->in_modifier, MAP_EQ_EQN);

    if (!unmap && !find_eq(s, eqn)) {
        return ih_not_owned(s, c);
    }
    for (int type = 0; type < ARRAY_SIZE(s->event_routes); type++) {
        if (c->in_param & BIT_ULL(type)) {
            s->event_routes[type] = unmap ? NO_ROUTE : eqn;
        }
    }
    return IH_OK;
}

static unsigned state_bias(IhCard *s)
{
    return ih_mem_free(s) ? MEM_FREE_STATE_BIAS : 0;
}

IhStatus ih_sw2hw_eq(IhCard *s, IhCommand *c)
{
    IhStatus status = ih_table_check_free(s, c, IH_TABLE_EQ, c->in_modifier);
    unsigned log_slots = ih_ld(c->in, EQC_LOG_SIZE);
    g_autofree IhEq *eq = g_new(IhEq, 1);

    *eq = (IhEq) {
        .eqn = c->in_modifier,
        .uar = ih_ld(c->in, EQC_UAR),
        .state = ih_ld(c->in, EQC_STATE) - state_bias(s),
        .interrupt = ih_ld(c->in, EQC_INTERRUPT),
        .ignore_overflow = ih_ld(c->in, EQC_IGNORE_OVERFLOW),
        .ring.start.key = ih_ld(c->in, EQC_RING_KEY),
        .ring.start.pd = ih_ld(c->in, ih_mem_free(s) ? EQC_MEM_FREE_PD
                                                     : EQC_TAVOR_PD),
        .ring.start.addr = ih_ld64(c->in, EQC_RING_ADDR),
        .ring.translated = ih_ld(c->in, EQC_TRANSLATE),
        .ring.slots = BIT(log_slots),
    };
    if (status != IH_OK) {
        return status;
    }
    if (eq->state < EQ_ARMED || eq->state > EQ_ALWAYS_ARMED || log_slots < 2 ||
        (ih_mem_free(s) && log_slots > IH_MAX_RING_LOG) ||
        eq->ring.start.addr % IH_ENTRY_BYTES) {
        return ih_bad_parameter(s, c, "state %u, 2^%u slots at 0x%" PRIx64,
                                ih_ld(c->in, EQC_STATE), log_slots,
                                eq->ring.start.addr);
    }
    if (eq->ring.translated &&
        !ih_region_check(s, eq->ring.start,
                         (uint64_t)eq->ring.slots * IH_ENTRY_BYTES,
                         IH_LOCAL_WRITE)) {
        return ih_bad_parameter(s, c, "key 0x%08x does not open the ring",
                                eq->ring.start.key);
    }
    if (!ih_ring_acceptable(s, &eq->ring)) {
        return ih_bad_parameter(s, c, "the ring has no page table");
    }
    memcpy(eq->context, c->in, sizeof(eq->context));
    ih_table_insert(s, IH_TABLE_EQ, c->in_modifier, g_steal_pointer(&eq));
    return IH_OK;
}

IhStatus ih_query_eq(IhCard *s, IhCommand *c)
{
    IhEq *eq = find_eq(s, c->in_modifier);
    uint32_t mask;

    if (!eq) {
        return ih_not_owned(s, c);
    }
    mask = ih_mem_free(s) ? UINT32_MAX : eq->ring.slots - 1;
    memcpy(c->out, eq->context, sizeof(eq->context));
    ih_st(c->out, EQC_HEALTH, eq->health);
    ih_st(c->out, EQC_OWNER, 1);
    ih_st(c->out, EQC_STATE, eq->state + state_bias(s));
    if (!ih_mem_free(s)) {
        ih_st(c->out, EQC_LOST, eq->lost);
    }
    ih_st(c->out, EQC_CONSUMER, eq->consumed & mask);
    ih_st(c->out, EQC_PRODUCER, eq->produced & mask);
    return IH_OK;
}

IhStatus ih_hw2sw_eq(IhCard *s, IhCommand *c)
{
    IhStatus status = ih_query_eq(s, c);

    if (status == IH_OK) {
        ih_st(c->out, EQC_OWNER, 0);
        ih_table_remove(s, IH_TABLE_EQ, c->in_modifier);
    }
    if (ih_extract(c->op_modifier, HW2SW_NO_OUTPUT)) {
        c->out_bytes = 0;
    }
    return status;
}
