// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The WQEs of an SRQ. */

#include <linux/slab.h>

#include "segments.h"
#include "srq_queue.h"

/* Link all slots in their order.  The first @posted of them hold receives. */
static void link_all(struct mthca_srq_queue *queue, u32 posted)
{
	u32 i;

	queue->last_free = queue->slots;
	for (i = 1; i < queue->shape.depth; i++)
		mthca_srq_queue_append(queue, &queue->slots[i]);
	queue->last_free->wqe->next = 0;
	queue->first_free = &queue->slots[posted];
	queue->last_posted = queue->last_free;
	queue->head = posted;
}

/* The caller has set queue->shape, and later frees queue->slots. */
int mthca_srq_queue_alloc_slots(struct mthca_srq_queue *queue, const struct mthca_buf *buf,
				bool memfree)
{
	const struct mthca_ring_shape *shape = &queue->shape;
	u32 i;

	queue->slots = kvcalloc(shape->depth, sizeof(*queue->slots), GFP_KERNEL);
	if (!queue->slots)
		return -ENOMEM;

	spin_lock_init(&queue->lock);
	for (i = 0; i < shape->depth; i++) {
		struct mthca_srq_slot *slot = &queue->slots[i];

		slot->address = i << shape->stride_shift;
		slot->wqe = mthca_buf_at(buf, slot->address);
		mthca_end_all_lists(slot->wqe, shape->stride_shift, memfree);
	}
	link_all(queue, 0);
	return 0;
}

/*
 * Move the receives to the first queue->head slots, where a new card begins.
 * No CQE may name them.  The lock is held.
 */
void mthca_srq_queue_restart(struct mthca_srq_queue *queue)
{
	struct mthca_srq_slot *slot, *to = queue->slots;

	for (slot = queue->slots; slot < queue->slots + queue->shape.depth; slot++) {
		if (!slot->posted)
			continue;

		mthca_swap_lists(slot->wqe, to->wqe, queue->shape.stride_shift);
		swap(slot->ended, to->ended);
		swap(slot->posted, to->posted);
		to->wr_id = slot->wr_id;
		to++;
	}
	link_all(queue, to - queue->slots);
}
