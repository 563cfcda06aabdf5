// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's send or receive queue. */

#include <linux/slab.h>

#include "cq_queue.h"
#include "segments.h"
#include "wq.h"

void mthca_wq_init(struct mthca_wq *wq, const struct mthca_ring_shape *shape,
		   struct ib_qp *qp, u32 qpn, bool is_send)
{
	*wq = (struct mthca_wq){
		.doorbell = qpn << MTHCA_DB_QUEUE_SHIFT,
		.shape = *shape,
		.quick_slots = shape->depth,
		.qpn = cpu_to_be32(qpn),
		.qp = qp,
		.is_send = is_send,
		.signal_all = !is_send,
		.key = mthca_wq_key(cpu_to_be32(qpn), is_send),
	};
	spin_lock_init(&wq->lock);
	INIT_LIST_HEAD(&wq->flush_link);
	INIT_LIST_HEAD(&wq->srq_link);
}

/* What never changes in a WQE: mostly the link to the following slot. */
static void preset(const struct mthca_wq *wq, struct mthca_slot *slot, bool memfree)
{
	u32 next = mthca_wq_after(wq, slot)->address;

	if (!memfree) {
		if (!wq->is_send)
			slot->wqe->next = cpu_to_be32(next | MTHCA_WQE_RECV_LINK);
		return;
	}

	slot->wqe->next = cpu_to_be32(next);
	if (!wq->is_send) {
		slot->wqe->next_size = cpu_to_be32(1 + wq->shape.max_sge);
		mthca_end_all_lists(slot->wqe, wq->shape.stride_shift, true);
	}
}

/* Make a working queue of the ring in @buf. */
int mthca_wq_alloc_slots(struct mthca_wq *wq, const struct mthca_buf *buf, bool memfree)
{
	size_t size = L1_CACHE_ALIGN(wq->shape.depth * sizeof(*wq->slots));
	u32 address = wq->shape.offset;
	struct mthca_slot *slot;

	if (!size)
		return 0;

	wq->slots = kvzalloc(size, GFP_KERNEL);
	if (!wq->slots)
		return -ENOMEM;
	wq->end = wq->slots + wq->shape.depth;

	for (slot = wq->slots; slot < wq->end; slot++) {
		slot->wqe = mthca_buf_at(buf, address);
		slot->address = address;
		slot->completion = IB_WC_RECV;
		address += 1U << wq->shape.stride_shift;
	}
	for (slot = wq->slots; slot < wq->end; slot++)
		preset(wq, slot, memfree);

	mthca_wq_rewind(wq);
	return 0;
}

void mthca_wq_free_slots(struct mthca_wq *wq)
{
	kvfree(wq->slots);
}

/*
 * Empty the queue, under its lock and the CQ's.  The count jumps to where its low
 * bits, which are all that the card sees, are 0.  That leaves every slot behind.
 */
void mthca_wq_rewind(struct mthca_wq *wq)
{
	for (; wq->held; wq->held--) {
		mthca_wq_clear_outcome(wq, wq->first_held);
		wq->first_held = mthca_wq_after(wq, wq->first_held);
	}

	wq->head = (wq->head | MTHCA_RECORD_WQE_COUNT) + 1;
	wq->tail = wq->head;
	wq->turn = wq->head;
	wq->next = wq->slots;
	wq->last = wq->slots ? wq->end[-1].wqe : NULL;
	wq->unannounced = 0;
	wq->embargoes.count = 0;
	wq->holds.count = 0;
	wq->quick_slots = wq->shape.depth;
	wq->detour &= ~MTHCA_DETOUR_WAITING;
	wq->anchor = wq->head;
	wq->anchor_index = 0;
	if (wq->record)
		WRITE_ONCE(wq->record->counter, 0);
}

/*
 * Follow @event, under the CQ's lock.  If it can start or stop the queue's
 * work, the queue's own lock is needed too.
 */
void mthca_wq_change(struct mthca_wq *wq, enum mthca_flush_event event)
{
	enum mthca_flush_state state = mthca_flush_next(wq->state, event);

	if (wq->state == MTHCA_WQ_WORKING && state != MTHCA_WQ_WORKING) {
		wq->detour |= MTHCA_DETOUR_STOPPED;
		wq->anchor = wq->head;
		wq->anchor_index = wq->next - wq->slots;
	} else if (wq->state != MTHCA_WQ_WORKING && state == MTHCA_WQ_WORKING) {
		wq->detour &= ~MTHCA_DETOUR_STOPPED;
	}
	WRITE_ONCE(wq->state, state);
}

static void reverse(struct mthca_wq *wq, struct mthca_slot *low, struct mthca_slot *end)
{
	for (; end - low > 1; low++) {
		end--;
		mthca_swap_lists(low->wqe, end->wqe, wq->shape.stride_shift);
		swap(low->wr_id, end->wr_id);
		swap(low->size, end->size);
	}
}

/*
 * Move the receives of a stopped queue to the start of its ring, where a new
 * card begins, as if they had just been posted.  No CQE may name them.  Both
 * locks are held.
 */
void mthca_wq_restart(struct mthca_wq *wq)
{
	struct mthca_slot *oldest = mthca_wq_oldest(wq);
	u32 count = wq->head - wq->tail;

	if (oldest) {
		reverse(wq, wq->slots, oldest);
		reverse(wq, oldest, wq->end);
		reverse(wq, wq->slots, wq->end);
	}
	mthca_wq_rewind(wq);
	while (count--)
		mthca_wq_push(wq, wq->next, wq->head, wq->head);
}

/* The oldest slot in use of a stopped queue, or NULL.  Only the CQ's lock is needed. */
struct mthca_slot *mthca_wq_oldest(const struct mthca_wq *wq)
{
	s32 depth = wq->shape.depth;

	/* Pairs with mthca_wq_push(). */
	if (smp_load_acquire(&wq->head) == wq->tail)
		return NULL;

	return wq->slots + ((s32)(wq->tail - wq->anchor) % depth + depth +
			    wq->anchor_index) % depth;
}

/*
 * In Tavor mode one error CQE stands for the rest of the batch of its WQE, in @slot,
 * and for a number of further batches.  Turn it into the CQE of the next WQE, if any.
 */
bool mthca_wq_expand_error(const struct mthca_wq *wq, struct mthca_slot *slot,
			   struct mthca_cqe *cqe)
{
	u32 link = be32_to_cpu(READ_ONCE(slot->wqe->next_size));
	u16 more = be16_to_cpu(cqe->more_doorbells);

	if (!(link & MTHCA_WQE_UNITS))
		return false;
	if (link & MTHCA_WQE_NEW_DOORBELL) {
		if (!more)
			return false;
		cqe->more_doorbells = cpu_to_be16(more - 1);
	}

	cqe->wqe = cpu_to_be32(mthca_wq_after(wq, slot)->address);
	cqe->syndrome = MTHCA_SYNDROME_FLUSHED;
	return true;
}

/* The driver may have dropped the request, or flushed it before the card did. */
bool mthca_wq_wants_cqe(const struct mthca_wq *wq, const struct mthca_cqe *cqe)
{
	return wq->state != MTHCA_WQ_DETACHED &&
	       (wq->state != MTHCA_WQ_FLUSHING || !mthca_cqe_failed(cqe));
}
