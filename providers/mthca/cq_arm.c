// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arming CQs.  The card raises no event for the completions that the provider makes itself, so
 * the kernel is asked for one.  A mem-free CQ is armed with the count of the card's events, and
 * must not count those.  Which event is whose does not matter: if the card's is taken for the
 * other, the other is still to come, and the program arms again.
 */

#include "cq.h"

#define USE_CARDS_POSITION U32_MAX

static void set_sequence(struct mthca_cq *cq, u32 sequence)
{
	static const u8 commands[] = { MTHCA_MEMFREE_CQ_ARM_ANY, MTHCA_MEMFREE_CQ_ARM_SOLICITED };
	struct mthca_arming *arming = &cq->arming;
	unsigned int kind;

	arming->sequence = sequence;
	for (kind = 0; arming->record && kind < ARRAY_SIZE(commands); kind++) {
		arming->doorbells[kind] =
			mthca_doorbell(FIELD_PREP(MTHCA_DB_COMMAND, commands[kind]) |
				       FIELD_PREP(MTHCA_DB_CQ_SEQUENCE, sequence) | cq->cqn, 0);
		arming->identities[kind] =
			cpu_to_be32(FIELD_PREP(MTHCA_RECORD_QUEUE, cq->cqn) | commands[kind] |
				    FIELD_PREP(MTHCA_RECORD_KIND, MTHCA_RECORD_CQ_ARM) |
				    FIELD_PREP(MTHCA_RECORD_ARM_SEQUENCE, sequence));
	}
}

/* Some firmware may take sequence number 0 for one that has fired. */
void mthca_cq_init_arming(struct mthca_cq *cq)
{
	static const u8 commands[] = { MTHCA_TAVOR_CQ_ARM_ANY, MTHCA_TAVOR_CQ_ARM_SOLICITED };
	unsigned int kind;

	for (kind = 0; kind < ARRAY_SIZE(commands); kind++)
		cq->arming.doorbells[kind] =
			mthca_doorbell(FIELD_PREP(MTHCA_DB_COMMAND, commands[kind]) | cq->cqn,
				       USE_CARDS_POSITION);
	set_sequence(cq, 1);
}

static __always_inline void ring_arm(struct mthca_cq *cq, bool solicited_only, bool memfree)
{
	struct mthca_arming *arming = &cq->arming;
	u64 doorbell = arming->doorbells[solicited_only];

	if (memfree) {
		struct mthca_record *record = arming->record;
		u32 position = READ_ONCE(cq->queue.head);

		WRITE_ONCE(record->counter, cpu_to_be32(position));
		udma_to_device_barrier();
		WRITE_ONCE(record->identity, arming->identities[solicited_only]);
		doorbell |= position;
	}
	mthca_write_doorbell(cq->uar, MTHCA_UAR_CQ, doorbell);
}

static noinline int arm_slowly(struct mthca_cq *cq)
{
	mthca_catch_up(mthca_cq_context(cq));
	mthca_cq_review(cq);
	return 0;
}

/* Either this sees the pass gone, or mthca_cq_review_arming() sees the request. */
static __always_inline bool note_request(struct mthca_cq *cq, bool solicited_only)
{
	__atomic_or_fetch(&cq->arming.wanted, 1 + solicited_only, __ATOMIC_SEQ_CST);
	return likely(__atomic_load_n(&cq->arming.pass, __ATOMIC_SEQ_CST) ==
		      READ_ONCE(*cq->lock.term));
}

static __always_inline int arm_cq(struct mthca_cq *cq, bool solicited_only, bool memfree)
{
	bool direct;

	/* In Tavor mode the doorbell is right for any card, so it needs no lock. */
	if (memfree)
		mthca_spin_lock(&cq->arming.held);
	direct = note_request(cq, solicited_only);
	if (direct)
		ring_arm(cq, solicited_only, memfree);
	if (memfree)
		mthca_spin_unlock(&cq->arming.held);
	return direct ? 0 : arm_slowly(cq);
}

int mthca_tavor_arm_cq(struct ibv_cq *ibcq, int solicited_only)
{
	return solicited_only ? arm_cq(to_mthca_cq(ibcq), true, false) :
				arm_cq(to_mthca_cq(ibcq), false, false);
}

int mthca_memfree_arm_cq(struct ibv_cq *ibcq, int solicited_only)
{
	return solicited_only ? arm_cq(to_mthca_cq(ibcq), true, true) :
				arm_cq(to_mthca_cq(ibcq), false, true);
}

/* The program has read an event from the channel. */
void mthca_cq_event(struct ibv_cq *ibcq)
{
	struct mthca_arming *arming = &to_mthca_cq(ibcq)->arming;

	mthca_spin_lock(&arming->held);
	WRITE_ONCE(arming->wanted, 0);
	if (arming->foreign) {
		arming->foreign--;
	} else {
		set_sequence(to_mthca_cq(ibcq), arming->sequence + 1);
		arming->accounted++;
	}
	mthca_spin_unlock(&arming->held);
}

/* Under the CQ's lock.  If this is true, mthca_cq_wake() must follow. */
bool mthca_cq_review_arming(struct mthca_cq *cq)
{
	struct mthca_arming *arming = &cq->arming;
	bool news = mthca_cq_needs_poll(cq);
	u32 pass = news ? 0 : cq->member.term;
	u32 wanted;
	bool wake;

	if (pass && pass == arming->pass)
		return false;
	news |= !cq->member.term && mthca_cq_peek(cq);

	mthca_spin_lock(&arming->held);
	__atomic_store_n(&arming->pass, pass, __ATOMIC_SEQ_CST);
	wanted = __atomic_load_n(&arming->wanted, __ATOMIC_SEQ_CST);
	wake = news && wanted && cq->verbs.cq.channel;
	if (wake) {
		WRITE_ONCE(arming->wanted, 0);
		arming->foreign++;
	} else if (pass && wanted) {
		ring_arm(cq, !(wanted & BIT(false)), arming->record);
	}
	mthca_spin_unlock(&arming->held);
	return wake;
}

/* This fails only once the kernel has closed the context, and with it the channel. */
void mthca_cq_wake(struct mthca_cq *cq)
{
	DECLARE_COMMAND_BUFFER(command, UVERBS_OBJECT_CQ, MTHCA_METHOD_WAKE_CQ, 1);
	int error = errno;

	fill_attr_in_obj(command, MTHCA_ATTR_HANDLE, cq->verbs.cq.handle);
	mthca_call(mthca_cq_context(cq), command);
	errno = error;
}

/* A new card has the CQ, and none of the kernel's @events so far is that card's. */
void mthca_cq_restart_arming(struct mthca_cq *cq, u32 events)
{
	struct mthca_arming *arming = &cq->arming;

	mthca_spin_lock(&arming->held);
	arming->foreign += events - arming->accounted;
	arming->accounted = events;
	set_sequence(cq, 1);
	mthca_spin_unlock(&arming->held);
}
