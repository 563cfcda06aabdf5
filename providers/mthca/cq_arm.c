// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arming CQs.  The card raises no event for the completions that the provider makes itself, so
 * the kernel is asked for one.  A mem-free CQ is armed with the count of the card's events, and
 * must not count those.  Which event is whose does not matter: if the card's is taken for the
 * other, the other is still to come, and the program arms again.
 */

#include "cq.h"

#define USE_CARDS_POSITION U32_MAX

static void ring_arm(struct mthca_cq *cq)
{
	struct mthca_arming *arming = &cq->arming;
	u32 first = FIELD_PREP(MTHCA_DB_COMMAND, arming->command) | cq->cqn;
	u32 position = USE_CARDS_POSITION;

	if (arming->record) {
		position = READ_ONCE(cq->reported);
		first |= FIELD_PREP(MTHCA_DB_CQ_SEQUENCE, arming->sequence);
		WRITE_ONCE(arming->record->counter, cpu_to_be32(position));
		udma_to_device_barrier();
		WRITE_ONCE(arming->record->identity,
			   cpu_to_be32(FIELD_PREP(MTHCA_RECORD_QUEUE, cq->cqn) |
				       FIELD_PREP(MTHCA_RECORD_KIND, MTHCA_RECORD_CQ_ARM) |
				       FIELD_PREP(MTHCA_RECORD_ARM_SEQUENCE, arming->sequence) |
				       arming->command));
	}
	mthca_ring(cq->uar, MTHCA_UAR_CQ, first, position);
}

/* A request for solicited completions does not take back one for any. */
static u32 arm_command(const struct mthca_arming *arming, bool solicited_only)
{
	u32 any = arming->record ? MTHCA_MEMFREE_CQ_ARM_ANY : MTHCA_TAVOR_CQ_ARM_ANY;

	if (!solicited_only || arming->command == any)
		return any;
	return arming->record ? MTHCA_MEMFREE_CQ_ARM_SOLICITED : MTHCA_TAVOR_CQ_ARM_SOLICITED;
}

int mthca_arm_cq(struct ibv_cq *ibcq, int solicited_only)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	struct mthca_arming *arming = &cq->arming;
	bool direct;

	mthca_spin_lock(&arming->held);
	arming->command = arm_command(arming, solicited_only);
	direct = arming->pass == READ_ONCE(*cq->lock.term);
	if (direct)
		ring_arm(cq);
	mthca_spin_unlock(&arming->held);

	if (unlikely(!direct)) {
		mthca_catch_up(mthca_cq_context(cq));
		mthca_lock(&cq->lock);
		mthca_cq_unlock(cq);
	}
	return 0;
}

/* The program has read an event from the channel. */
void mthca_cq_event(struct ibv_cq *ibcq)
{
	struct mthca_arming *arming = &to_mthca_cq(ibcq)->arming;

	mthca_spin_lock(&arming->held);
	arming->command = 0;
	if (arming->foreign) {
		arming->foreign--;
	} else {
		arming->sequence++;
		arming->accounted++;
	}
	mthca_spin_unlock(&arming->held);
}

/* Under the CQ's lock.  If this is true, mthca_cq_wake() must follow. */
bool mthca_cq_review_arming(struct mthca_cq *cq)
{
	struct mthca_arming *arming = &cq->arming;
	bool news = mthca_cq_has_own(cq) || cq->failed;
	u32 pass = news ? 0 : cq->member.term;
	bool wake;

	if (pass && pass == arming->pass)
		return false;
	news |= !cq->member.term && mthca_cq_peek(cq);

	mthca_spin_lock(&arming->held);
	arming->pass = pass;
	wake = news && arming->command && cq->verbs.cq.channel;
	if (wake) {
		arming->command = 0;
		arming->foreign++;
	} else if (pass && arming->command) {
		ring_arm(cq);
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
	arming->sequence = 1;
	mthca_spin_unlock(&arming->held);
}
