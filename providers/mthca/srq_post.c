// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting receives to an SRQ. */

#include "recv.h"
#include "srq.h"

static __always_inline void link_wqe(struct mthca_srq *srq, struct mthca_srq_slot *slot,
				     struct mthca_batch *batch)
{
	mthca_srq_queue_link(&srq->queue, slot);
	mthca_add_to_batch(srq->uar, srq->queue.doorbell, batch, slot->address);
}

/* Tell a new card of the receives that mthca_srq_queue_restart() has lined up. */
void mthca_srq_announce_all(struct mthca_srq *srq)
{
	struct mthca_srq_queue *queue = &srq->queue;
	struct mthca_batch batch = {};
	u32 i;

	if (queue->record) {
		mthca_record_wqes(queue->record, queue->head);
		return;
	}

	for (i = 0; i < queue->head; i++)
		link_wqe(srq, &queue->slots[i], &batch);
	mthca_ring_batch(srq->uar, queue->doorbell, &batch);
}

static __cold noinline int refuse_full(struct mthca_srq *srq)
{
	return mthca_refuse(to_mthca(srq->verbs.srq.context), ENOMEM,
			    "SRQ %u is full, with max_wr %u", srq->verbs.srq_num,
			    srq->queue.shape.depth - 1);
}

static __always_inline int post_list(struct mthca_srq *srq, struct ibv_recv_wr *wr,
				     struct ibv_recv_wr **bad_wr, bool memfree, bool on_card)
{
	struct mthca_srq_queue *queue = &srq->queue;
	struct mthca_batch batch = {};
	int err = 0;

	for (; wr; wr = wr->next) {
		struct mthca_srq_slot *slot = queue->first_free;
		int count;

		count = unlikely(slot == queue->last_free) ? -refuse_full(srq) :
			mthca_write_scatter(srq->verbs.srq.context, slot->wqe, &slot->ended, wr,
					    queue->shape.max_sge);
		if (unlikely(count < 0)) {
			err = -count;
			*bad_wr = wr;
			break;
		}

		mthca_end_list_after(slot->wqe, &slot->ended, count, queue->shape.max_sge, memfree);
		slot->wr_id = wr->wr_id;
		slot->posted = true;
		queue->first_free = slot->next_free;
		if (memfree)
			queue->head++;
		else if (on_card)
			link_wqe(srq, slot, &batch);
	}

	if (!memfree)
		mthca_ring_batch(srq->uar, queue->doorbell, &batch);
	else if (on_card)
		mthca_record_wqes(queue->record, queue->head);
	return err;
}

static noinline int post_slowly(struct mthca_srq *srq, struct ibv_recv_wr *wr,
				struct ibv_recv_wr **bad_wr)
{
	int err;

	if (mthca_lock_reopens(&srq->lock))
		return ibv_post_srq_recv(&srq->verbs.srq, wr, bad_wr);

	mthca_catch_up(to_mthca(srq->verbs.srq.context));
	mthca_lock_as_owner(&srq->lock);
	err = post_list(srq, wr, bad_wr, srq->queue.record, srq->member.term);
	mthca_srq_unlock(srq);
	return err;
}

static __always_inline int post_srq_recv(struct mthca_srq *srq, struct ibv_recv_wr *wr,
					 struct ibv_recv_wr **bad_wr, bool memfree)
{
	int err;

	if (!mthca_enter(&srq->lock))
		return post_slowly(srq, wr, bad_wr);

	err = post_list(srq, wr, bad_wr, memfree, true);
	mthca_leave(&srq->lock);
	return err;
}

int mthca_tavor_post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
			      struct ibv_recv_wr **bad_wr)
{
	return post_srq_recv(to_mthca_srq(ibsrq), wr, bad_wr, false);
}

int mthca_memfree_post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
				struct ibv_recv_wr **bad_wr)
{
	return post_srq_recv(to_mthca_srq(ibsrq), wr, bad_wr, true);
}
