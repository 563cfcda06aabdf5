/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The WQEs of an SRQ.  They complete in any order, so the card follows
 * their links: first the posted ones, then the free.  The last of the free is
 * never posted, so that every posted WQE has somewhere to point.
 */
#ifndef MTHCA_SRQ_QUEUE_H
#define MTHCA_SRQ_QUEUE_H

#include <linux/spinlock.h>

#include "geometry.h"
#include "hw/regs.h"
#include "hw/wqe.h"
#include "res/buf.h"

struct mthca_srq_slot {
	struct mthca_wqe *wqe;
	struct mthca_srq_slot *next_free;
	u64 wr_id;
	u32 address;
	bool posted;
	u8 ended;		/* see mthca_end_list_after() */
};

struct mthca_srq_queue {
	spinlock_t lock;	/* protects the slots and the fields up to @head */
	struct mthca_srq_slot *first_free;
	struct mthca_srq_slot *last_free;
	struct mthca_srq_slot *last_posted;
	bool away;		/* the data path's copy: the card is not told of receives */
	u32 head;
	u32 doorbell;
	struct mthca_record *record;
	struct mthca_srq_slot *slots;
	struct mthca_ring_shape shape;
};

int mthca_srq_queue_alloc_slots(struct mthca_srq_queue *queue, const struct mthca_buf *buf,
				bool memfree);
void mthca_srq_queue_restart(struct mthca_srq_queue *queue);

static __always_inline void mthca_srq_queue_append(struct mthca_srq_queue *queue,
						   struct mthca_srq_slot *slot)
{
	struct mthca_srq_slot *last = queue->last_free;

	WRITE_ONCE(last->wqe->next, cpu_to_be32(slot->address | MTHCA_WQE_RECV_LINK));
	last->next_free = slot;
	queue->last_free = slot;
}

/* In Tavor mode, link the receive in @slot to the one that was posted before it. */
static __always_inline void mthca_srq_queue_link(struct mthca_srq_queue *queue,
						 struct mthca_srq_slot *slot)
{
	slot->wqe->next_size = 0;
	WRITE_ONCE(queue->last_posted->wqe->next_size, cpu_to_be32(MTHCA_WQE_NEW_DOORBELL));
	queue->last_posted = slot;
}

/*
 * Free the WQE that a CQE names, and give its request's ID.  False if no such
 * WQE is posted.  The caller holds a CQ's lock.
 */
static __always_inline bool mthca_srq_queue_complete(struct mthca_srq_queue *queue, u32 address,
						     u64 *wr_id)
{
	u32 index = address >> queue->shape.stride_shift;
	struct mthca_srq_slot *slot;
	bool posted;

	if (unlikely(index >= queue->shape.depth))
		return false;
	slot = &queue->slots[index];

	spin_lock(&queue->lock);
	posted = slot->posted;
	if (likely(posted)) {
		*wr_id = slot->wr_id;
		slot->posted = false;
		mthca_srq_queue_append(queue, slot);
	}
	spin_unlock(&queue->lock);
	return posted;
}

#endif
