// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting receives, to QPs and to SRQs.  A mem-free card learns of them from a
 * count in memory.  In Tavor mode each is linked to its predecessor, and a
 * doorbell announces up to 256.
 */

#include "qp.h"
#include "srq.h"

/* The receives that the next Tavor-mode doorbell will announce. */
struct batch {
	u32 first;		/* its address, and unless it is an SRQ's its size */
	u32 count;
};

static __always_inline void ring_batch(struct mthca_uar *uar, u32 doorbell, struct batch *batch)
{
	if (batch->count)
		mthca_ring(uar, MTHCA_UAR_RECV, batch->first,
			   doorbell | (batch->count & MTHCA_DB_RECV_COUNT));
	batch->count = 0;
}

static __always_inline void add_to_batch(struct mthca_uar *uar, u32 doorbell,
					 struct batch *batch, u32 wqe)
{
	if (!batch->count)
		batch->first = wqe;
	if (unlikely(++batch->count == MTHCA_DB_RECV_MAX))
		ring_batch(uar, doorbell, batch);
}

/* Returns how many pointers the list has come to, or a negative errno. */
static __cold noinline int write_odd_list(struct ib_device *ibdev, const char *verb,
					  struct mthca_wqe *wqe, u8 *ended,
					  const struct ib_recv_wr *wr, u32 max_sge)
{
	struct mthca_pointer *end, *first = mthca_first_pointer(wqe);
	struct mthca_excess excess;

	*ended = 0;
	end = mthca_write_list(first, wr->sg_list, wr->num_sge, max_sge, &excess);
	return end ? end - first : mthca_refuse_excess(to_mthca(ibdev)->log, verb, &excess);
}

static __cold noinline int refuse_no_room(struct mthca_qp *qp)
{
	if (qp->ibqp.srq)
		return mthca_refuse(mthca_qp_dev(qp)->log, -EINVAL, "post_recv",
				    "QP %u takes its receives from an SRQ", qp->ibqp.qp_num);
	return mthca_refuse_full(qp, "post_recv", "max_recv_wr", qp->rq.shape.depth);
}

/* Tell the card of the @count receives before @head, which begin with @first. */
static __always_inline void announce_receives(struct mthca_qp *qp, struct mthca_slot *first,
					      u32 head, u32 count, bool memfree)
{
	struct mthca_wq *rq = &qp->rq;

	if (memfree) {
		mthca_record_wqes(rq->record, head);
		return;
	}

	while (count) {
		u32 batch = min_t(u32, count, MTHCA_DB_RECV_MAX);

		mthca_ring(qp->uar, MTHCA_UAR_RECV, first->address | first->size,
			   rq->doorbell | (batch & MTHCA_DB_RECV_COUNT));
		count -= batch;
		if (unlikely(count))
			first = mthca_wq_before(rq, rq->next, count);
	}
}

static __always_inline bool write_common(struct mthca_wq *rq, struct mthca_slot *slot, u32 head,
					 const struct ib_recv_wr *wr, u32 count)
{
	if (unlikely(mthca_wq_full(rq, head)))
		return false;
	if (likely(mthca_write_plain_list(mthca_first_pointer(slot->wqe), wr->sg_list, count,
					  rq->shape.max_sge)))
		return true;

	/* The list's old end may have been overwritten. */
	slot->size = 0;
	return false;
}

/* Finish the WQE in @slot, which has @count pointers, and count it as posted. */
static __always_inline void commit_recv(struct mthca_wq *rq, struct mthca_slot *slot, u32 head,
					u32 count, u64 wr_id, bool memfree)
{
	if (memfree)
		mthca_end_list_after(slot->wqe, &slot->size, count, rq->shape.max_sge, true);
	else
		mthca_wq_link_recv(rq, slot, 1 + count);
	slot->wr_id = wr_id;
	mthca_wq_push(rq, slot, head, head);
}

static __always_inline int post_list(struct mthca_wq *rq, const struct ib_recv_wr *wr,
				     const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_qp *qp = container_of(rq, struct mthca_qp, rq);
	struct mthca_slot *first;
	unsigned long flags;
	u32 head, position;
	int err = 0;

	spin_lock_irqsave(&rq->lock, flags);
	first = rq->next;
	head = rq->head;
	position = head;

	for (; wr; wr = wr->next) {
		struct mthca_slot *slot = rq->next;
		int count = wr->num_sge;

		if (!write_common(rq, slot, head, wr, count)) {
			count = mthca_wq_full(rq, head) ? refuse_no_room(qp) :
				write_odd_list(qp->ibqp.device, "post_recv", slot->wqe, &slot->size,
					       wr, rq->shape.max_sge);
			if (count < 0) {
				err = count;
				*bad_wr = wr;
				break;
			}
		}
		commit_recv(rq, slot, head++, count, wr->wr_id, memfree);
	}

	if (likely(!rq->detour) || mthca_card_completes(READ_ONCE(rq->state)))
		announce_receives(qp, first, head, head - position, memfree);
	if (unlikely(rq->detour))
		mthca_cq_posted_to_stopped(mthca_cq_of(rq), rq);
	spin_unlock_irqrestore(&rq->lock, flags);
	return err;
}

static noinline int tavor_post_list(struct mthca_wq *rq, const struct ib_recv_wr *wr,
				    const struct ib_recv_wr **bad_wr)
{
	return post_list(rq, wr, bad_wr, false);
}

static noinline int memfree_post_list(struct mthca_wq *rq, const struct ib_recv_wr *wr,
				      const struct ib_recv_wr **bad_wr)
{
	return post_list(rq, wr, bad_wr, true);
}

/* A list of one takes the same three steps, without the loop's bookkeeping. */
static __always_inline int post_one(struct mthca_wq *rq, const struct ib_recv_wr *wr,
				    const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_slot *slot;
	unsigned long flags;
	u32 head, count;

	spin_lock_irqsave(&rq->lock, flags);
	slot = rq->next;
	head = rq->head;
	count = wr->num_sge;
	if (unlikely(rq->detour || !write_common(rq, slot, head, wr, count))) {
		spin_unlock_irqrestore(&rq->lock, flags);
		return memfree ? memfree_post_list(rq, wr, bad_wr) :
				 tavor_post_list(rq, wr, bad_wr);
	}

	commit_recv(rq, slot, head, count, wr->wr_id, memfree);
	announce_receives(container_of(rq, struct mthca_qp, rq), slot, head + 1, 1, memfree);
	spin_unlock_irqrestore(&rq->lock, flags);
	return 0;
}

static noinline int tavor_post_one(struct mthca_wq *rq, const struct ib_recv_wr *wr,
				   const struct ib_recv_wr **bad_wr)
{
	return post_one(rq, wr, bad_wr, false);
}

static noinline int memfree_post_one(struct mthca_wq *rq, const struct ib_recv_wr *wr,
				     const struct ib_recv_wr **bad_wr)
{
	return post_one(rq, wr, bad_wr, true);
}

int mthca_tavor_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	struct mthca_wq *rq = &to_mthca_qp(ibqp)->rq;

	if (likely(wr && !wr->next))
		return tavor_post_one(rq, wr, bad_wr);
	return tavor_post_list(rq, wr, bad_wr);
}

int mthca_memfree_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	struct mthca_wq *rq = &to_mthca_qp(ibqp)->rq;

	if (likely(wr && !wr->next))
		return memfree_post_one(rq, wr, bad_wr);
	return memfree_post_list(rq, wr, bad_wr);
}

/* Tell the card of all receives after mthca_wq_restart(). */
void mthca_announce_receives(struct mthca_qp *qp)
{
	bool memfree = mthca_qp_dev(qp)->limits.memfree;
	struct mthca_wq *rq = &qp->rq;
	u32 i, count = rq->head - rq->tail;

	lockdep_assert_held(&rq->lock);

	for (i = 0; !memfree && i < count; i++)
		mthca_wq_link_recv(rq, &rq->slots[i], rq->slots[i].size);
	announce_receives(qp, rq->slots, rq->head, count, memfree);
}

/* Likewise after mthca_srq_queue_restart(). */
void mthca_announce_srq_receives(struct mthca_srq *srq)
{
	struct mthca_srq_queue *queue = &srq->queue;
	struct mthca_srq_slot *slot;
	struct batch batch = {};

	lockdep_assert_held(&queue->lock);

	if (queue->record) {
		mthca_record_wqes(queue->record, queue->head);
		return;
	}

	for (slot = queue->slots; slot < queue->first_free; slot++) {
		mthca_srq_queue_link(queue, slot);
		add_to_batch(srq->uar, queue->doorbell, &batch, slot->address);
	}
	ring_batch(srq->uar, queue->doorbell, &batch);
}

static __always_inline int write_srq_wqe(struct mthca_srq *srq, struct mthca_srq_slot *slot,
					 const struct ib_recv_wr *wr, bool memfree)
{
	struct mthca_srq_queue *queue = &srq->queue;
	struct mthca_wqe *wqe = slot->wqe;
	u32 max_sge = queue->shape.max_sge;
	int count = wr->num_sge;

	if (unlikely(slot == queue->last_free))
		return mthca_refuse(to_mthca(srq->ibsrq.device)->log, -ENOMEM, "post_srq_recv",
				    "SRQ %u is full, with max_wr %u", srq->srqn,
				    queue->shape.depth - 1);

	if (unlikely(!mthca_write_plain_list(mthca_first_pointer(wqe), wr->sg_list, count,
					     max_sge))) {
		count = write_odd_list(srq->ibsrq.device, "post_srq_recv", wqe, &slot->ended, wr,
				       max_sge);
		if (count < 0)
			return count;
	}
	mthca_end_list_after(wqe, &slot->ended, count, max_sge, memfree);

	if (!memfree)
		mthca_srq_queue_link(queue, slot);
	return 0;
}

static __always_inline int post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
					 const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	struct mthca_srq_queue *queue = &srq->queue;
	struct batch batch = {};
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&queue->lock, flags);
	for (; wr; wr = wr->next) {
		struct mthca_srq_slot *slot = queue->first_free;

		err = write_srq_wqe(srq, slot, wr, memfree);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}

		slot->wr_id = wr->wr_id;
		slot->posted = true;
		queue->first_free = slot->next_free;
		if (memfree)
			queue->head++;
		else if (likely(!queue->away))
			add_to_batch(srq->uar, queue->doorbell, &batch, slot->address);
	}

	if (!memfree)
		ring_batch(srq->uar, queue->doorbell, &batch);
	else if (likely(!queue->away))
		mthca_record_wqes(queue->record, queue->head);
	spin_unlock_irqrestore(&queue->lock, flags);
	return err;
}

int mthca_tavor_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad_wr)
{
	return post_srq_recv(ibsrq, wr, bad_wr, false);
}

int mthca_memfree_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad_wr)
{
	return post_srq_recv(ibsrq, wr, bad_wr, true);
}
