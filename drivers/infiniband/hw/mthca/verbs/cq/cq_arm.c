// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arming kernel CQs. */

#include "cq.h"

#define USE_CARDS_POSITION U32_MAX

static enum mthca_db_command arm_command(enum ib_cq_notify_flags flags, bool memfree)
{
	if (flags == IB_CQ_SOLICITED)
		return memfree ? MTHCA_MEMFREE_CQ_ARM_SOLICITED : MTHCA_TAVOR_CQ_ARM_SOLICITED;
	return memfree ? MTHCA_MEMFREE_CQ_ARM_ANY : MTHCA_TAVOR_CQ_ARM_ANY;
}

void mthca_cq_init_doorbells(struct mthca_cq_doorbells *doorbells, u32 cqn, bool memfree)
{
	unsigned int flags;

	doorbells->consume = mthca_doorbell(mthca_db_command(MTHCA_TAVOR_CQ_CONSUME, cqn), 0);
	for (flags = 0; flags < ARRAY_SIZE(doorbells->arm); flags++) {
		enum mthca_db_command command = arm_command(flags, memfree);

		doorbells->arm[flags] = mthca_doorbell(mthca_db_command(command, cqn),
						       memfree ? 0 : USE_CARDS_POSITION);
		doorbells->arm_identity[flags] = FIELD_PREP(MTHCA_RECORD_QUEUE, cqn) | command |
						 FIELD_PREP(MTHCA_RECORD_KIND, MTHCA_RECORD_CQ_ARM);
	}
}

static __always_inline void ring_arm(struct mthca_cq *cq, unsigned int kind, bool memfree)
{
	u64 doorbell = cq->doorbells.arm[kind];

	if (memfree) {
		struct mthca_record *record = cq->arm_record.record;
		u32 sequence = READ_ONCE(cq->arm_sequence);
		u32 head = READ_ONCE(cq->queue.head);

		WRITE_ONCE(record->counter, cpu_to_be32(head));
		dma_wmb();
		WRITE_ONCE(record->identity,
			   cpu_to_be32(cq->doorbells.arm_identity[kind] |
				       FIELD_PREP(MTHCA_RECORD_ARM_SEQUENCE, sequence)));
		doorbell |= mthca_doorbell(FIELD_PREP(MTHCA_DB_CQ_SEQUENCE, sequence), head);
	}
	mthca_write_doorbell(cq->uar, MTHCA_UAR_CQ, doorbell);
}

/* Arm a CQ that is busy or needs attention.  Under its lock, the card is not reset. */
static noinline int arm_locked(struct mthca_cq *cq, enum ib_cq_notify_flags flags, bool ring)
{
	unsigned long irq_flags = mthca_cq_lock(cq);
	bool away = mthca_away(mthca_cq_dev(cq));
	bool own = mthca_cq_has_own(cq);
	bool missed;

	if (ring && !away)
		ring_arm(cq, flags & IB_CQ_SOLICITED_MASK, cq->queue.memfree);
	missed = own || mthca_cq_queue_peek(&cq->queue);

	/* The card will raise no event for these. */
	if (own || (missed && away))
		mthca_cq_kick(cq);
	mthca_cq_unlock(cq, irq_flags);
	return missed && (flags & IB_CQ_REPORT_MISSED_EVENTS);
}

/* It is not known whether arming fires for CQEs older than the last event. */
static __always_inline int arm_cq(struct mthca_cq *cq, enum ib_cq_notify_flags flags, bool memfree)
{
	bool missed;

	/* Pairs with mthca_cq_kick() and mthca_cq_arm_again(). */
	smp_store_mb(cq->armed, flags | MTHCA_CQ_ARMED);

	/* The card's reset waits for a grace period. */
	preempt_disable();
	/* Pairs with mthca_cq_update_attention(). */
	if (unlikely(smp_load_acquire(&cq->attention))) {
		preempt_enable();
		return arm_locked(cq, flags, true);
	}

	ring_arm(cq, flags & IB_CQ_SOLICITED_MASK, memfree);
	missed = (flags & IB_CQ_REPORT_MISSED_EVENTS) && !__mthca_cq_is_idle(cq);
	preempt_enable();
	return missed ? arm_locked(cq, flags, false) : 0;
}

int mthca_tavor_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	return arm_cq(to_mthca_cq(ibcq), flags, false);
}

int mthca_memfree_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	return arm_cq(to_mthca_cq(ibcq), flags, true);
}

/* Tell a card that is back of the event that the consumer is waiting for. */
void mthca_cq_arm_again(struct mthca_cq *cq)
{
	unsigned int armed;

	mthca_assert_shut(mthca_cq_dev(cq));

	/* Pairs with arm_cq(): it sees the card back, or this sees the CQ armed. */
	smp_mb();
	armed = READ_ONCE(cq->armed);
	if (armed)
		ring_arm(cq, armed & IB_CQ_SOLICITED_MASK, cq->queue.memfree);
}
