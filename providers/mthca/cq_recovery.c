// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A CQ across the card's reset.  A new card starts at the ring's first slot, so the old card's
 * CQEs have been saved before the CQ is resumed.  The context is at rest, but pollers go on.
 */

#include "cq.h"

/* Most of the slots that a mend looks at are empty. */
#define MEND_STEP (4 * MTHCA_CQ_STEP)

static struct mthca_cq *cq_of(struct mthca_member *member)
{
	return container_of(member, struct mthca_cq, member);
}

/* The card has died, perhaps with a CQE left unwritten. */
void mthca_cq_stop(struct mthca_member *member)
{
	struct mthca_cq *cq = cq_of(member);
	struct mthca_cq_mend mend;

	mthca_lock(&cq->lock);
	if (member->term) {
		member->term = 0;
		mthca_cq_queue_begin_mend(&cq->queue, &mend);
		while (mthca_cq_queue_mend(&cq->queue, &mend, MEND_STEP))
			;
	}
	mthca_cq_unlock(cq);
}

/* Bring the ring back to how it was made.  False if the CQ has failed. */
static bool rewind_ring(struct mthca_cq *cq)
{
	struct mthca_record *arm_record = cq->arming.record;
	bool sound;

	mthca_lock(&cq->lock);
	mthca_cq_queue_seek(&cq->queue);
	mthca_cq_unlock(cq);
	mthca_cq_retire_rings(cq);

	mthca_lock(&cq->lock);
	sound = !cq->failed;
	if (sound) {
		cq->skipped -= cq->queue.head;
		mthca_ring_empty(cq->ring);
		mthca_cq_queue_init(&cq->queue, &cq->ring->link, cq->queue.memfree);
		WRITE_ONCE(cq->reported, 0);
	}
	if (sound && arm_record) {
		cq->record->counter = 0;
		arm_record->counter = 0;
		WRITE_ONCE(arm_record->identity, arm_record->identity &
			   ~cpu_to_be32(MTHCA_RECORD_ARM_SEQUENCE | MTHCA_RECORD_ARM_COMMAND));
	}
	mthca_cq_unlock(cq);
	return sound;
}

/* A CQ that has failed stays so, and is not tried again. */
int mthca_cq_resume(struct mthca_member *member, u32 term)
{
	DECLARE_COMMAND_BUFFER(command, UVERBS_OBJECT_CQ, MTHCA_METHOD_RESUME_CQ, 3);
	struct mthca_cq *cq = cq_of(member);
	struct mthca_provider_ring ring = {
		.lkey = cq->ring->memory.mr.ibv_mr.lkey,
		.cqe = mthca_ring_depth(cq->ring),
	};
	u32 events;
	int err;

	if (!rewind_ring(cq))
		return 0;

	fill_attr_in_obj(command, MTHCA_ATTR_HANDLE, cq->verbs.cq.handle);
	fill_attr_in_ptr(command, MTHCA_ATTR_RING, &ring);
	fill_attr_out_ptr(command, MTHCA_ATTR_EVENTS, &events);
	err = mthca_command(mthca_cq_context(cq), mthca_call(mthca_cq_context(cq), command),
			    "resume a CQ");

	mthca_lock(&cq->lock);
	cq->failed |= err == EOVERFLOW;
	if (!err) {
		mthca_cq_restart_arming(cq, events);
		member->term = term;
	}
	mthca_cq_unlock(cq);

	/* The reset may have kept it from growing. */
	if (!err)
		mthca_cq_autosize(cq);
	return err;
}
