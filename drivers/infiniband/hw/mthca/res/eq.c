// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Event queues: their rings, and where their entries are delivered. */

#include <trace/events/mthca.h>

#include "eq.h"

/* The card learns of consumed entries at least this often. */
#define REPORT_INTERVAL	32
/* The most for one interrupt.  Arming a queue that has more raises another. */
#define BUDGET		512
/* Events that make no sense, at a rate that late ones cannot explain. */
#define FLOOD_EVENTS	20000
#define FLOOD_INTERVAL	(10 * HZ)

static int give_eq(struct mthca_eq *eq)
{
	struct mthca_eqs *eqs = eq->eqs;
	u32 armed = eqs->memfree ? MTHCA_EQ_MEMFREE_ARMED : MTHCA_EQ_TAVOR_ARMED;
	__be32 pdn = cpu_to_be32(eqs->regions->own_pdn);
	const struct mthca_eq_context context = {
		.flags = cpu_to_be32(MTHCA_EQ_CARD_OWNED | MTHCA_EQ_TRANSLATE |
				     FIELD_PREP(MTHCA_EQ_STATE, armed)),
		.size_and_uar = cpu_to_be32(FIELD_PREP(MTHCA_EQ_LOG_SLOTS, ilog2(eq->mask + 1)) |
					    (eqs->memfree ? 0 : eqs->uar->index)),
		.tavor_pdn = eqs->memfree ? 0 : pdn,
		.interrupt = cpu_to_be32(eq->interrupt),
		.memfree_pdn = eqs->memfree ? pdn : 0,
		.ring_key = cpu_to_be32(eq->mem.region.key),
	};

	eq->head = 0;
	eq->cursor = mthca_buf_at(&eq->mem.buf, 0);
	eq->interrupted = false;
	ratelimit_state_init(&eq->nonsense, FLOOD_INTERVAL, FLOOD_EVENTS);
	ratelimit_set_flags(&eq->nonsense, RATELIMIT_MSG_ON_RELEASE);
	return mthca_fw_sw2hw_eq(&eqs->bus->cmdq, eq->eqn, &context);
}

/* Add the next queue, armed, with room for @events. */
int mthca_eq_create(struct mthca_eqs *eqs, enum mthca_eq_role role, u8 eqn, u32 events,
		    u8 interrupt)
{
	u32 slots = min_t(u32, roundup_pow_of_two(events + 2 * REPORT_INTERVAL),
			  MTHCA_MAX_EQ_SLOTS);
	struct mthca_eq *eq = &eqs->eq[eqs->count];
	int err;

	*eq = (struct mthca_eq){
		.eqs = eqs,
		.mask = slots - 1,
		.served = BIT(eqn),
		.eqn = eqn,
		.interrupt = interrupt,
		.role = role,
	};
	spin_lock_init(&eq->lock);

	err = mthca_queue_mem_for_events(eqs->regions, &eq->mem,
					 slots * sizeof(struct mthca_eqe), "probe");
	if (err)
		return err;

	err = give_eq(eq);
	if (err)
		mthca_queue_mem_free(eqs->regions, &eq->mem);
	else
		eqs->count++;
	return err;
}

/* Wait for the queue's handler, and for a task that stands in for it. */
static void wait_for_handler(struct mthca_eq *eq)
{
	synchronize_irq(eq->irq);
	spin_lock_irq(&eq->lock);
	spin_unlock_irq(&eq->lock);
}

/* On return nothing reads the rings or touches the card, until mthca_eqs_run(). */
void mthca_eqs_pause(struct mthca_eqs *eqs)
{
	unsigned int i;

	WRITE_ONCE(eqs->running, false);
	for (i = 0; i < eqs->count; i++)
		wait_for_handler(&eqs->eq[i]);
}

/* Give a card that has been reset the same queues, emptied. */
int mthca_eqs_resume(struct mthca_eqs *eqs)
{
	struct mthca_eq *eq;
	int err = 0;

	lockdep_assert_held_write(&eqs->bus->cmdq.gate);

	for (eq = eqs->eq; !err && eq < eqs->eq + eqs->count; eq++) {
		mthca_queue_mem_empty(&eq->mem);
		err = mthca_queue_mem_resume(eqs->regions, &eq->mem) ?: give_eq(eq);
	}
	return err;
}

void mthca_eq_destroy_all(struct mthca_eqs *eqs)
{
	while (eqs->count) {
		struct mthca_eq *eq = &eqs->eq[--eqs->count];

		mthca_fw_hw2sw_eq(&eqs->bus->cmdq, eq->eqn);
		mthca_queue_mem_free(eqs->regions, &eq->mem);
	}
}

static __always_inline void ring_eq(struct mthca_eqs *eqs, enum mthca_db_command command,
				    u8 eqn, u32 argument)
{
	mthca_ring(eqs->uar, MTHCA_UAR_EQ, mthca_db_command(command, eqn), argument);
}

static __always_inline void arm_queues(struct mthca_eqs *eqs, u32 eqn_mask)
{
	if (eqs->memfree) {
		mthca_bus_write(eqs->bus, eqs->fw->eq_arm + 4, eqn_mask);
		return;
	}

	for (; eqn_mask; eqn_mask &= eqn_mask - 1)
		ring_eq(eqs, MTHCA_TAVOR_EQ_ARM, __ffs(eqn_mask), 0);
}

void mthca_eq_arm(struct mthca_eqs *eqs, u32 eqn_mask)
{
	arm_queues(eqs, eqn_mask);
}

static __always_inline void report_head(struct mthca_eq *eq)
{
	struct mthca_eqs *eqs = eq->eqs;

	if (eqs->memfree)
		mthca_bus_write(eqs->bus, eqs->fw->eq_consumers + 8 * eq->eqn, eq->head);
	else
		ring_eq(eqs, MTHCA_TAVOR_EQ_SET_CONSUMER, eq->eqn, eq->head & eq->mask);
}

static __always_inline void deliver_completion(struct mthca_eq *eq, u32 cqn)
{
	struct mthca_eqs *eqs = eq->eqs;
	struct mthca_cq_hook *hook = mthca_eqs_find(eqs, cqn);

	/* Until this, a Tavor-mode CQ cannot be armed again. */
	if (!eqs->memfree)
		ring_eq(eqs, MTHCA_TAVOR_EQ_ACK_CQ, eq->eqn, cqn);

	if (likely(hook))
		hook->notify(hook);
	else
		mthca_count(eqs->bus->cmdq.log, MTHCA_BAD_EVENTS);
}

static bool deliver_async(struct mthca_eqs *eqs, const struct mthca_eqe *eqe)
{
	struct mthca_listener *listener = READ_ONCE(eqs->listener);
	struct mthca_cmdq *cmdq = &eqs->bus->cmdq;

	lockdep_assert_held(&eqs->eq[MTHCA_EQ_ASYNC].lock);

	switch (eqe->type) {
	case MTHCA_EVENT_CARD_FAILED:
		mthca_cmdq_kill(cmdq, "it raised a fatal event");
		return true;
	case MTHCA_EVENT_DDR_CORRECTED:
		mthca_complain(cmdq->log, "the card corrected an error in its memory");
		return true;
	default:
		return !listener || listener->event(listener, eqe);
	}
}

/* The kernel's completions and the commands cannot fill their queues. */
static void make_up_for_overflow(struct mthca_eq *eq)
{
	struct mthca_listener *listener = READ_ONCE(eq->eqs->listener);
	struct mthca_cmdq *cmdq = &eq->eqs->bus->cmdq;

	if (eq->role == MTHCA_EQ_COMPLETION || eq->role == MTHCA_EQ_COMMAND) {
		mthca_cmdq_kill(cmdq, "event queue %u overflowed", eq->eqn);
		return;
	}

	mthca_report(cmdq->log, true, "event queue %u overflowed; making up for what it lost",
		     eq->eqn);
	if (listener)
		listener->overflow(listener, eq->role);
}

/* False if the event was dropped. */
static bool deliver_copy(struct mthca_eq *eq, const struct mthca_eqe *eqe)
{
	struct mthca_cmdq *cmdq = &eq->eqs->bus->cmdq;

	if (eqe->type == MTHCA_EVENT_EQ_OVERFLOW) {
		make_up_for_overflow(eq);
		return true;
	}
	if (eq == READ_ONCE(eq->eqs->replies) && eqe->type == MTHCA_EVENT_COMMAND)
		return mthca_cmd_reply(cmdq, be32_get_bits(eqe->subject, MTHCA_EQE_TOKEN),
				       be32_get_bits(eqe->detail, MTHCA_EQE_STATUS),
				       be64_to_cpu(eqe->result));
	if (eq->role == MTHCA_EQ_ASYNC && deliver_async(eq->eqs, eqe))
		return true;

	mthca_count(cmdq->log, MTHCA_BAD_EVENTS);
	mthca_debug(cmdq->log, "dropped an event of type %#x about %#x", eqe->type,
		    be32_to_cpu(eqe->subject));
	return false;
}

static noinline void deliver_other(struct mthca_eq *eq, const struct mthca_eqe *in_ring)
{
	/* A copy, so that what was checked is what is used. */
	const struct mthca_eqe eqe = *in_ring;

	barrier();
	/* A flood would keep a CPU in interrupts for as long as it lasts. */
	if (!deliver_copy(eq, &eqe) && !__ratelimit(&eq->nonsense))
		mthca_cmdq_kill(&eq->eqs->bus->cmdq, "it floods event queue %u", eq->eqn);
}

static __always_inline bool has_event(const struct mthca_eq *eq)
{
	return !(READ_ONCE(eq->cursor->owner) & MTHCA_CARD_OWNS);
}

static __always_inline unsigned int consume_events(struct mthca_eq *eq, bool completions,
						   unsigned int budget)
{
	unsigned int done = 0;

	while (has_event(eq) && done < budget) {
		struct mthca_eqe *eqe = eq->cursor;
		u32 subject;

		dma_rmb();

		subject = be32_get_bits(READ_ONCE(eqe->subject), MTHCA_NUMBER);
		trace_mthca_event(&eq->eqs->bus->pdev->dev, eq->eqn, eqe->type, subject);
		if (completions && likely(eqe->type == MTHCA_EVENT_COMPLETION))
			deliver_completion(eq, subject);
		else
			deliver_other(eq, eqe);

		WRITE_ONCE(eqe->owner, MTHCA_CARD_OWNS);
		/* Each page of the ring is contiguous. */
		if (likely(++eq->head % (PAGE_SIZE / sizeof(*eqe)) && (eq->head & eq->mask)))
			eq->cursor++;
		else
			eq->cursor = mthca_buf_at(&eq->mem.buf,
						  (eq->head & eq->mask) * sizeof(*eqe));
		if (!(++done % REPORT_INTERVAL))
			report_head(eq);
	}

	if (done % REPORT_INTERVAL)
		report_head(eq);
	return done;
}

static unsigned int consume_locked(struct mthca_eq *eq, unsigned int budget)
{
	unsigned long flags;
	unsigned int done;

	spin_lock_irqsave(&eq->lock, flags);
	done = mthca_eqs_running(eq->eqs) ? consume_events(eq, false, budget) : 0;
	spin_unlock_irqrestore(&eq->lock, flags);
	return done;
}

/* Deliver a batch of events and return their number.  This does not arm. */
unsigned int mthca_eq_drain(struct mthca_eq *eq)
{
	if (eq->role == MTHCA_EQ_ASYNC || eq->role == MTHCA_EQ_COMMAND)
		return consume_locked(eq, BUDGET);
	return mthca_eqs_running(eq->eqs) ? consume_events(eq, true, BUDGET) : 0;
}

irqreturn_t mthca_eq_completion_interrupt(int irq, void *data)
{
	struct mthca_eq *eq = data;
	struct mthca_eqs *eqs = eq->eqs;
	struct mthca_eq *second = eq->for_processes;

	if (unlikely(!mthca_eqs_running(eqs)))
		return IRQ_HANDLED;

	WRITE_ONCE(eq->interrupted, true);
	consume_events(eq, true, BUDGET);
	if (second && has_event(second))
		mthca_eq_drain(second);
	arm_queues(eqs, eq->served);
	return IRQ_HANDLED;
}

/* Let a task do the work of a completion queue's handler, which waits meanwhile. */
void mthca_eq_stand_in(struct mthca_eq *eq)
	__acquires(&eq->lock)
{
	disable_irq(eq->irq);
	local_bh_disable();
	spin_lock_irq(&eq->lock);
}

void mthca_eq_stand_down(struct mthca_eq *eq)
	__releases(&eq->lock)
{
	spin_unlock_irq(&eq->lock);
	local_bh_enable();
	enable_irq(eq->irq);
}

/* Deliver the completion events that the card has raised so far. */
void mthca_eq_catch_up(struct mthca_eq *eq)
{
	unsigned int done, batch = BUDGET;

	for (done = 0; batch == BUDGET && done <= eq->mask; done += batch) {
		mthca_eq_stand_in(eq);
		batch = mthca_eq_drain(eq);
		mthca_eq_stand_down(eq);
	}
}

/*
 * Deliver the asynchronous events that the card has raised so far.  When this
 * returns, the listener no longer uses an object that it could not find.
 */
void mthca_eqs_settle(struct mthca_eqs *eqs)
{
	struct mthca_eq *eq = &eqs->eq[MTHCA_EQ_ASYNC];
	unsigned int done;

	for (done = 0; done <= eq->mask; done += BUDGET)
		if (consume_locked(eq, BUDGET) < BUDGET)
			break;
}

/* On return the last listener is no longer called. */
void mthca_eqs_listen(struct mthca_eqs *eqs, struct mthca_listener *listener)
{
	unsigned int i;

	WRITE_ONCE(eqs->listener, listener);
	for (i = 0; i < eqs->count; i++)
		wait_for_handler(&eqs->eq[i]);
}

void mthca_eqs_hook(struct mthca_eqs *eqs, struct mthca_cq_hook *hook)
{
	/* Pairs with mthca_eqs_find(). */
	smp_store_release(&eqs->hooks[hook->cqn & eqs->hook_mask], hook);
}

/*
 * On return no handler uses @hook.  All vectors are waited for, since a faulty
 * card could name the CQ on any of them.
 */
void mthca_eqs_unhook(struct mthca_eqs *eqs, struct mthca_cq_hook *hook)
{
	unsigned int vector;

	WRITE_ONCE(eqs->hooks[hook->cqn & eqs->hook_mask], NULL);
	for (vector = 0; vector < eqs->vectors; vector++)
		wait_for_handler(mthca_eq_of_vector(eqs, vector));
	mthca_eqs_settle(eqs);
}
