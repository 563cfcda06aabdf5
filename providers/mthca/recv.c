// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting receives to a QP.  A mem-free card learns of them from a count in memory.  In Tavor
 * mode each is linked to its predecessor, and a doorbell announces up to 256.
 */

#include "qp.h"
#include "recv.h"

/* The rest of mthca_write_scatter(), which may have overwritten the list's old end. */
__cold int mthca_write_any_scatter(struct ibv_context *ibcontext, struct mthca_wqe *wqe, u8 *ended,
				   const struct ibv_recv_wr *wr, u32 max_sge)
{
	struct mthca_pointer *end, *first = mthca_first_pointer(wqe);
	struct mthca_excess excess;

	*ended = 0;
	end = mthca_write_list(first, wr->sg_list, wr->num_sge, max_sge, &excess);
	return end ? end - first : -mthca_refuse_excess(to_mthca(ibcontext), &excess);
}

/* Tell a new card of the receives that mthca_wq_restart() has lined up. */
void mthca_qp_announce_receives(struct mthca_qp *qp)
{
	struct mthca_wq *wq = &qp->rq.wq;
	struct mthca_batch batch = {};
	u32 i;

	if (wq->record) {
		mthca_record_wqes(wq->record, wq->head);
		return;
	}

	for (i = 0; i < wq->head - wq->tail; i++) {
		struct mthca_slot *slot = &wq->slots[i];

		mthca_wq_link_recv(wq, slot, slot->size);
		mthca_add_to_batch(qp->rq.uar, wq->doorbell, &batch, slot->address | slot->size);
	}
	mthca_ring_batch(qp->rq.uar, wq->doorbell, &batch);
}

/* Finish the WQE in @slot, which has @count pointers, and count it as posted. */
static __always_inline void commit_recv(struct mthca_wq *wq, struct mthca_slot *slot, u32 head,
					u32 count, u64 wr_id, bool memfree)
{
	slot->wr_id = wr_id;
	if (memfree)
		mthca_end_list_after(slot->wqe, &slot->size, count, wq->shape.max_sge, true);
	else
		mthca_wq_link_recv(wq, slot, 1 + count);
	mthca_wq_push(wq, slot, head, head);
}

static __always_inline int post_list(struct mthca_qp *qp, struct ibv_recv_wr *wr,
				     struct ibv_recv_wr **bad_wr, bool memfree, bool on_card)
{
	struct mthca_wq *wq = &qp->rq.wq;
	struct mthca_batch batch = {};
	u32 head = wq->head;
	int err = 0;

	for (; wr; wr = wr->next, head++) {
		struct mthca_slot *slot = wq->next;
		int count;

		count = unlikely(mthca_wq_full(wq, head)) ? -mthca_work_refuse_full(&qp->rq) :
			mthca_write_scatter(qp->verbs.qp.context, slot->wqe, &slot->size, wr,
					    wq->shape.max_sge);
		if (unlikely(count < 0)) {
			err = -count;
			*bad_wr = wr;
			break;
		}

		commit_recv(wq, slot, head, count, wr->wr_id, memfree);
		if (!memfree && on_card)
			mthca_add_to_batch(qp->rq.uar, wq->doorbell, &batch,
					   slot->address | (1 + count));
	}

	if (!memfree)
		mthca_ring_batch(qp->rq.uar, wq->doorbell, &batch);
	else if (on_card)
		mthca_record_wqes(wq->record, head);
	return err;
}

static noinline int post_slowly(struct mthca_qp *qp, struct ibv_recv_wr *wr,
				struct ibv_recv_wr **bad_wr)
{
	struct mthca_work *rq = &qp->rq;
	int err;

	if (mthca_lock_reopens(&rq->lock))
		return ibv_post_recv(&qp->verbs.qp, wr, bad_wr);

	mthca_catch_up(mthca_qp_context(qp));
	mthca_lock_as_owner(&rq->lock);
	err = mthca_work_check_open(rq);
	if (err)
		*bad_wr = wr;
	else
		err = post_list(qp, wr, bad_wr, rq->wq.record,
				mthca_card_completes(READ_ONCE(rq->wq.state)));
	mthca_work_posted_slowly(rq);
	mthca_work_unlock(rq);
	return err;
}

static noinline int post_entered(struct mthca_qp *qp, struct ibv_recv_wr *wr,
				 struct ibv_recv_wr **bad_wr)
{
	int err = qp->rq.wq.record ? post_list(qp, wr, bad_wr, true, true) :
				     post_list(qp, wr, bad_wr, false, true);

	mthca_leave(&qp->rq.lock);
	return err;
}

/* The commonest call, with one request of one SGE, gets by without saving a register. */
static __always_inline int post_recv(struct mthca_qp *qp, struct ibv_recv_wr *wr,
				     struct ibv_recv_wr **bad_wr, bool memfree)
{
	struct mthca_wq *wq = &qp->rq.wq;
	struct mthca_slot *slot;
	u32 head;

	if (!mthca_enter(&qp->rq.lock))
		return post_slowly(qp, wr, bad_wr);

	slot = wq->next;
	head = wq->head;
	if (unlikely(!wr || wr->next || wr->num_sge != 1 || mthca_wq_full(wq, head) ||
		     !mthca_write_one(mthca_first_pointer(slot->wqe), wr->sg_list)))
		return post_entered(qp, wr, bad_wr);

	commit_recv(wq, slot, head, 1, wr->wr_id, memfree);
	if (memfree)
		mthca_record_wqes(wq->record, head + 1);
	else
		mthca_ring_batch(qp->rq.uar, wq->doorbell,
				 &(struct mthca_batch){ slot->address | (1 + 1), 1 });
	mthca_leave(&qp->rq.lock);
	return 0;
}

int mthca_tavor_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return post_recv(to_mthca_qp(ibqp), wr, bad_wr, false);
}

int mthca_memfree_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
			    struct ibv_recv_wr **bad_wr)
{
	return post_recv(to_mthca_qp(ibqp), wr, bad_wr, true);
}
