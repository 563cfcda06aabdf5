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
static __cold noinline int write_any_list(struct ib_device *ibdev, const char *verb,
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

/* Tell the card of the @count receives before @head, which begin with @first and are a batch. */
static __always_inline void announce_batch(struct mthca_qp *qp, const struct mthca_slot *first,
					   u32 head, u32 count, bool memfree)
{
	if (memfree)
		mthca_record_wqes(qp->rq.record, head);
	else
		mthca_ring(qp->uar, MTHCA_UAR_RECV, first->address | first->size,
			   qp->rq.doorbell | (count & MTHCA_DB_RECV_COUNT));
}

static void announce_newest(struct mthca_qp *qp, u32 count, bool memfree)
{
	struct mthca_wq *rq = &qp->rq;

	while (count) {
		u32 batch = memfree ? count : min_t(u32, count, MTHCA_DB_RECV_MAX);

		announce_batch(qp, mthca_wq_before(rq, rq->next, count), rq->head, batch, memfree);
		count -= batch;
	}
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

/* False if there is no room, or the scatter list cannot go into the WQE as it is. */
static __always_inline bool post_plain(struct mthca_wq *rq, const struct ib_recv_wr *wr, u32 head,
				       bool memfree)
{
	struct mthca_slot *slot = rq->next;
	u32 pointers = wr->num_sge;

	if (unlikely(mthca_wq_full(rq, head) ||
		     !mthca_write_plain_list(mthca_first_pointer(slot->wqe), wr->sg_list, pointers,
					     rq->shape.max_sge)))
		return false;

	commit_recv(rq, slot, head, pointers, wr->wr_id, memfree);
	return true;
}

/* Post and announce the plain receives that a list begins with.  Returns the rest. */
static __always_inline const struct ib_recv_wr *post_run(struct mthca_qp *qp,
							 const struct ib_recv_wr *wr, bool memfree)
{
	struct mthca_wq *rq = &qp->rq;
	struct mthca_slot *first = rq->next;
	u32 position = rq->head, count = 1;

	if (unlikely(!wr || rq->detour || !post_plain(rq, wr, position, memfree)))
		return wr;

	for (wr = wr->next; unlikely(wr); wr = wr->next, count++)
		if ((!memfree && count == MTHCA_DB_RECV_MAX) ||
		    !post_plain(rq, wr, position + count, memfree))
			break;

	announce_batch(qp, first, position + count, count, memfree);
	return wr;
}

/* Post and announce any list, on a queue in any state, and unlock that. */
static noinline int post_stepwise(struct mthca_qp *qp, const struct ib_recv_wr *wr,
				  const struct ib_recv_wr **bad_wr, unsigned long flags)
	__releases(&qp->rq.lock)
{
	bool memfree = mthca_qp_dev(qp)->limits.memfree;
	struct mthca_wq *rq = &qp->rq;
	int pointers = 0;
	u32 count;

	for (count = 0; wr; wr = wr->next, count++) {
		struct mthca_slot *slot = rq->next;

		pointers = mthca_wq_full(rq, rq->head) ? refuse_no_room(qp) :
			   write_any_list(qp->ibqp.device, "post_recv", slot->wqe, &slot->size, wr,
					  rq->shape.max_sge);
		if (pointers < 0) {
			*bad_wr = wr;
			break;
		}
		commit_recv(rq, slot, rq->head, pointers, wr->wr_id, memfree);
	}

	if (mthca_card_completes(READ_ONCE(rq->state)))
		announce_newest(qp, count, memfree);
	if (rq->detour)
		mthca_cq_posted_to_stopped(mthca_cq_of(rq), rq);
	spin_unlock_irqrestore(&rq->lock, flags);
	return min(pointers, 0);
}

static __always_inline int post_recv(struct mthca_wq *rq, const struct ib_recv_wr *wr,
				     const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_qp *qp;
	unsigned long flags;

	/* One register then serves for the lock, the queue and the QP. */
	OPTIMIZER_HIDE_VAR(rq);
	qp = container_of(rq, struct mthca_qp, rq);

	spin_lock_irqsave(&rq->lock, flags);
	wr = post_run(qp, wr, memfree);
	if (unlikely(wr))
		return post_stepwise(qp, wr, bad_wr, flags);
	spin_unlock_irqrestore(&rq->lock, flags);
	return 0;
}

int mthca_tavor_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	return post_recv(&to_mthca_qp(ibqp)->rq, wr, bad_wr, false);
}

int mthca_memfree_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	return post_recv(&to_mthca_qp(ibqp)->rq, wr, bad_wr, true);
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
	announce_newest(qp, count, memfree);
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
		count = write_any_list(srq->ibsrq.device, "post_srq_recv", wqe, &slot->ended, wr,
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
