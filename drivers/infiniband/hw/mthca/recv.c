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

/* Finish the WQE in @slot, whose scatter list ends at @end, and return its size. */
static __always_inline u32 finish_wqe(struct mthca_wq *rq, struct mthca_slot *slot,
				      struct mthca_pointer *end, bool memfree)
{
	struct mthca_wqe *wqe = slot->wqe;
	u32 units = mthca_units(wqe, end);

	if (memfree) {
		mthca_end_short_list(wqe, end, rq->shape.stride_shift, true);
		return units;
	}

	wqe->next_size = cpu_to_be32(MTHCA_WQE_NEW_DOORBELL);
	dma_wmb();
	WRITE_ONCE(rq->last->wqe->next_size, cpu_to_be32(MTHCA_WQE_NEW_DOORBELL | units));
	rq->last = slot;
	return units;
}

static __cold noinline int refuse_no_room(struct mthca_qp *qp)
{
	if (qp->ibqp.srq)
		return mthca_refuse(mthca_qp_dev(qp)->log, -EINVAL, "post_recv",
				    "QP %u takes its receives from an SRQ", qp->ibqp.qp_num);
	return mthca_refuse_full(qp, "post_recv", "max_recv_wr", qp->rq.shape.depth);
}

static __always_inline int post_chain(struct mthca_qp *qp, const struct ib_recv_wr *wr,
				      const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_wq *rq = &qp->rq;
	/* The card is not told of what the driver is going to flush. */
	bool tell = likely(!rq->detour) || READ_ONCE(rq->flush) < MTHCA_FLUSH_ALLOWED;
	struct mthca_excess excess;
	struct batch batch = {};
	int err = 0;

	for (; wr; wr = wr->next) {
		struct mthca_slot *slot = rq->next;
		struct mthca_pointer *end;
		u32 units;

		if (unlikely(mthca_wq_full(rq))) {
			err = refuse_no_room(qp);
			break;
		}
		end = mthca_write_list(mthca_first_pointer(slot->wqe), wr->sg_list, wr->num_sge,
				       rq->shape.max_sge, &excess);
		if (unlikely(!end)) {
			err = mthca_refuse_excess(mthca_qp_dev(qp)->log, "post_recv", &excess);
			break;
		}

		units = finish_wqe(rq, slot, end, memfree);
		mthca_wq_push(rq, slot, wr->wr_id);
		if (!memfree && tell)
			add_to_batch(qp->uar, rq->doorbell, &batch, slot->address | units);
	}

	if (!memfree)
		ring_batch(qp->uar, rq->doorbell, &batch);
	else if (tell)
		mthca_record_wqes(rq->record, rq->head);

	if (unlikely(rq->detour))
		mthca_cq_posted_to_stopped(mthca_cq_of(rq), rq);
	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

static noinline int tavor_post_chain(struct mthca_qp *qp, const struct ib_recv_wr *wr,
				     const struct ib_recv_wr **bad_wr)
{
	return post_chain(qp, wr, bad_wr, false);
}

static noinline int memfree_post_chain(struct mthca_qp *qp, const struct ib_recv_wr *wr,
				       const struct ib_recv_wr **bad_wr)
{
	return post_chain(qp, wr, bad_wr, true);
}

/* The commonest request, a single receive of one buffer, has a path of its own. */
static __always_inline bool is_lone_recv(const struct mthca_wq *rq, const struct ib_recv_wr *wr)
{
	return wr && !wr->next && wr->num_sge == 1 && mthca_sge_is_plain(wr->sg_list) &&
	       !rq->detour && !mthca_wq_full(rq);
}

static __always_inline void post_lone_recv(struct mthca_qp *qp, const struct ib_recv_wr *wr,
					   bool memfree)
{
	struct mthca_wq *rq = &qp->rq;
	struct mthca_slot *slot = rq->next;
	struct mthca_pointer *pointer = mthca_first_pointer(slot->wqe);

	mthca_write_pointer(pointer, wr->sg_list, wr->sg_list->length);
	if (memfree) {
		/* Even the smallest slot has room for this. */
		mthca_end_list(pointer + 1, true);
		mthca_record_wqes(rq->record, mthca_wq_push(rq, slot, wr->wr_id));
	} else {
		u32 units = finish_wqe(rq, slot, pointer + 1, false);

		mthca_wq_push(rq, slot, wr->wr_id);
		mthca_ring(qp->uar, MTHCA_UAR_RECV, slot->address | units, rq->doorbell | 1);
	}
}

static __always_inline int post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
				     const struct ib_recv_wr **bad_wr, bool memfree)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->rq.lock, flags);
	if (likely(is_lone_recv(&qp->rq, wr)))
		post_lone_recv(qp, wr, memfree);
	else if (memfree)
		err = memfree_post_chain(qp, wr, bad_wr);
	else
		err = tavor_post_chain(qp, wr, bad_wr);
	spin_unlock_irqrestore(&qp->rq.lock, flags);
	return err;
}

int mthca_tavor_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	return post_recv(ibqp, wr, bad_wr, false);
}

int mthca_memfree_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	return post_recv(ibqp, wr, bad_wr, true);
}

static __always_inline int write_srq_wqe(struct mthca_srq *srq, struct mthca_srq_slot *slot,
					 const struct ib_recv_wr *wr, bool memfree)
{
	struct mthca_srq_queue *queue = &srq->queue;
	struct mthca_wqe *wqe = slot->wqe;
	struct mthca_excess excess;
	struct mthca_pointer *end;

	if (unlikely(slot == queue->last_free))
		return mthca_refuse(to_mthca(srq->ibsrq.device)->log, -ENOMEM, "post_srq_recv",
				    "SRQ %u is full, with max_wr %u", srq->srqn,
				    queue->shape.depth - 1);

	end = mthca_write_list(mthca_first_pointer(wqe), wr->sg_list, wr->num_sge,
			       queue->shape.max_sge, &excess);
	if (unlikely(!end))
		return mthca_refuse_excess(to_mthca(srq->ibsrq.device)->log, "post_srq_recv",
					   &excess);
	mthca_end_short_list(wqe, end, queue->shape.stride_shift, memfree);

	if (!memfree) {
		wqe->next_size = 0;
		WRITE_ONCE(queue->last_posted->wqe->next_size, cpu_to_be32(MTHCA_WQE_NEW_DOORBELL));
		queue->last_posted = slot;
	}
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
		else
			add_to_batch(srq->uar, queue->doorbell, &batch, slot->address);
	}

	if (memfree)
		mthca_record_wqes(queue->record, queue->head);
	else
		ring_batch(srq->uar, queue->doorbell, &batch);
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
