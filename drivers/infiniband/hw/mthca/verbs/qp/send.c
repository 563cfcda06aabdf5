// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting sends.  Each request is written to its slot and only then linked to its
 * predecessor, so a refused one leaves no trace.  The run of common requests at the head
 * of a list is posted by a loop that is compiled once for each generation, and has one
 * doorbell.  The rest, if any, is posted step by step, and has another.
 *
 * In Tavor mode the card may follow any link that it finds, so a chain that has to
 * wait is linked to its predecessor only when it is announced.
 */

#include "ah.h"
#include "qp.h"

/* A WQE that has been written, as its predecessor's link and a doorbell describe it. */
struct written {
	struct mthca_wqe *wqe;
	u32 address;
	u32 opcode;
	u32 units;
	u32 flags;	/* MTHCA_WQE_FENCE and MTHCA_WQE_NEW_DOORBELL */
};

static __always_inline struct written written_in(const struct mthca_slot *slot)
{
	return (struct written){ slot->wqe, slot->address, slot->opcode,
				 slot->size & MTHCA_WQE_UNITS, slot->size & ~MTHCA_WQE_UNITS };
}

/* The card may be reading @previous, and goes by its size alone. */
static __always_inline void link_send(struct mthca_wqe *previous, struct written new)
{
	WRITE_ONCE(previous->next, cpu_to_be32(new.address | new.opcode));
	dma_wmb();
	WRITE_ONCE(previous->next_size, cpu_to_be32(new.units | new.flags));
}

/* Announce @count linked WQEs that follow @position others. */
static __always_inline void ring_send(struct mthca_qp *qp, struct written first, u32 position,
				      u32 count, bool memfree)
{
	u32 what = first.opcode | (first.flags & MTHCA_WQE_FENCE ? MTHCA_DB_SEND_FENCE : 0);

	if (memfree) {
		mthca_record_wqes(qp->sq.record, position + count);
		what |= FIELD_PREP(MTHCA_DB_SEND_COUNT, count) |
			FIELD_PREP(MTHCA_DB_SEND_POSITION, position);
	} else {
		what |= first.address;
	}
	mthca_ring(qp->uar, MTHCA_UAR_SEND, what, qp->sq.doorbell | first.units);
}

/* Announce as much as one doorbell can, up to the first embargo.  False if none. */
static bool announce_batch(struct mthca_qp *qp, bool memfree)
{
	struct mthca_wq *sq = &qp->sq;
	struct mthca_slot *first = mthca_wq_before(sq, sq->next, sq->unannounced);
	u32 position = sq->head - sq->unannounced;
	struct mthca_slot *slot = first;
	u32 count = 0;

	while (count < sq->unannounced && !mthca_barriers_stop(&sq->embargoes, slot->count)) {
		count++;
		slot = mthca_wq_after(sq, slot);
		if (memfree ? count == MTHCA_DB_SEND_MAX : slot->size & MTHCA_WQE_NEW_DOORBELL)
			break;
	}
	if (!count)
		return false;

	/* If they fill the ring, the predecessor has made way for the newest. */
	if (!memfree && sq->unannounced < sq->shape.depth)
		link_send(mthca_wq_before(sq, first, 1)->wqe, written_in(first));
	ring_send(qp, written_in(first), position, count, memfree);
	sq->unannounced -= count;
	return true;
}

/* Announce what may be, of the @count sends just posted and those that were waiting. */
static void announce_newest(struct mthca_qp *qp, u32 count)
{
	bool memfree = mthca_qp_dev(qp)->limits.memfree;
	struct mthca_wq *sq = &qp->sq;
	bool waiting;

	lockdep_assert_held(&sq->lock);

	if (sq->detour & MTHCA_DETOUR_STOPPED)
		mthca_cq_posted_to_stopped(mthca_cq_of(sq), sq);

	sq->unannounced += count;
	if (mthca_card_completes(READ_ONCE(sq->state)))
		while (sq->unannounced && announce_batch(qp, memfree))
			;

	/* An embargo may begin with a request that has yet to be posted. */
	waiting = sq->unannounced || sq->embargoes.count;
	if (!memfree && sq->slots)
		sq->last = waiting ? &sq->nowhere : mthca_wq_before(sq, sq->next, 1)->wqe;

	if (waiting)
		sq->detour |= MTHCA_DETOUR_WAITING;
	else
		sq->detour &= ~MTHCA_DETOUR_WAITING;
}

/* A SYNC_TPT has finished. */
void mthca_release_sends(struct mthca_sync_waiter *waiter)
{
	struct mthca_qp *qp = container_of(waiter, struct mthca_qp, waiter);
	struct mthca_sync *sync = &mthca_qp_dev(qp)->hca->sync;
	u32 done = READ_ONCE(sync->done);
	struct mthca_wq *sq = &qp->sq;

	spin_lock_irq(&sq->lock);
	if (READ_ONCE(sq->state) != MTHCA_WQ_DETACHED) {
		mthca_barriers_lift(&sq->embargoes, done);
		announce_newest(qp, 0);
		mthca_cq_release_wq(mthca_cq_of(sq), sq, done);
		/* Whatever was in a hurry has said so when it was posted. */
		if (sq->embargoes.count || sq->holds.count)
			mthca_sync_wait(sync, waiter, false);
	}
	spin_unlock_irq(&sq->lock);
}

/* Count the WQE in @slot as posted, and link it to its predecessor. */
static __always_inline void commit_send(struct mthca_wq *sq, struct mthca_slot *slot, u32 head,
					struct written new, bool memfree)
{
	struct mthca_wqe *previous = sq->last;

	mthca_wq_push(sq, slot, head, sq->turn);
	if (likely(new.wqe->flags & cpu_to_be32(MTHCA_WQE_SIGNAL)))
		sq->turn = head + 1;

	/* In Tavor mode the card follows links until it finds an empty one. */
	if (!memfree) {
		new.wqe->next = 0;
		new.wqe->next_size = 0;
	}
	sq->last = new.wqe;
	link_send(previous, new);
}

/* In Tavor mode the mark is only for the request that a doorbell will name. */
static __always_inline u32 doorbell_mark(bool first, bool memfree)
{
	return first || memfree ? MTHCA_WQE_NEW_DOORBELL : 0;
}

/* Post a send, an RDMA write or a read, of any length.  False if it is anything else. */
static __always_inline bool post_common(struct mthca_qp *qp, const struct ib_send_wr *wr, u32 head,
					bool first, struct written *new, bool memfree)
{
	const struct mthca_send_rules *rules = &qp->rules;
	const struct mthca_operation *op;
	struct mthca_slot *slot = qp->sq.next;
	struct mthca_wqe *wqe;
	void *segment;
	__be32 flags;

	if (unlikely((u32)wr->opcode >= MTHCA_COMMON_OPCODES || mthca_wq_full(&qp->sq, head)))
		return false;

	flags = rules->flags[wr->send_flags & MTHCA_KNOWN_FLAGS];
	if (unlikely(!flags))
		return false;

	op = &rules->common[wr->opcode];
	wqe = slot->wqe;
	wqe->flags = flags;
	wqe->immediate = wr->ex.imm_data;
	slot->wr_id = wr->wr_id;
	slot->completion = op->completion;
	*new = (struct written){ .wqe = wqe, .opcode = op->opcode, .units = op->segments,
				 .flags = doorbell_mark(first, memfree) };

	if (likely(new->units == MTHCA_MESSAGE))
		segment = wqe + 1;
	else if (new->units == MTHCA_DATAGRAM && likely(ud_wr(wr)->ah))
		segment = mthca_write_datagram(wqe, ud_wr(wr), &to_mthca_ah(ud_wr(wr)->ah)->av,
					       memfree);
	else if (likely(new->units == MTHCA_REMOTE))
		segment = mthca_write_remote((void *)(wqe + 1), rdma_wr(wr)->remote_addr,
					     rdma_wr(wr)->rkey);
	else
		return false;

	new->units += wr->num_sge;
	if (unlikely(!mthca_write_plain_list(segment, wr->sg_list, wr->num_sge, rules->max_sge)))
		return false;

	new->address = slot->address;
	commit_send(&qp->sq, slot, head, *new, memfree);
	return true;
}

/* Post and announce the common requests that a list begins with.  Returns the rest. */
static __always_inline const struct ib_send_wr *post_run(struct mthca_qp *qp,
							 const struct ib_send_wr *wr, bool memfree)
{
	u32 position = qp->sq.head, count = 1;
	struct written first, later;

	if (unlikely(!wr || qp->sq.detour || !post_common(qp, wr, position, true, &first, memfree)))
		return wr;

	for (wr = wr->next; unlikely(wr); wr = wr->next, count++)
		if ((memfree && count == MTHCA_DB_SEND_MAX) ||
		    !post_common(qp, wr, position + count, false, &later, memfree))
			break;

	ring_send(qp, first, position, count, memfree);
	return wr;
}

static int write_any(struct mthca_qp *qp, struct mthca_slot *slot, const struct ib_send_wr *wr)
{
	if (mthca_wq_full(&qp->sq, qp->sq.head))
		return mthca_refuse_full(qp, "post_send", "max_send_wr", qp->sq.shape.depth);
	if (wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
		return mthca_post_key_change(qp, slot, wr);
	return mthca_write_any_send(qp, slot, wr);
}

/* Post and announce any list, on a queue in any state, and unlock that. */
static noinline int post_stepwise(struct mthca_qp *qp, const struct ib_send_wr *wr,
				  const struct ib_send_wr **bad_wr, unsigned long flags)
	__releases(&qp->sq.lock)
{
	struct mthca_wq *sq = &qp->sq;
	u32 count = 0;
	int err = 0;

	do {
		bool memfree = mthca_qp_dev(qp)->limits.memfree;
		struct mthca_slot *slot = sq->next;
		int result = write_any(qp, slot, wr);

		if (result == MTHCA_NO_WQE)
			continue;
		if (result) {
			err = result;
			*bad_wr = wr;
			break;
		}
		slot->wr_id = wr->wr_id;
		slot->size |= doorbell_mark(!count++ || sq->last == &sq->nowhere, memfree);
		commit_send(sq, slot, sq->head, written_in(slot), memfree);
	} while ((wr = wr->next));

	if (count)
		announce_newest(qp, count);
	spin_unlock_irqrestore(&sq->lock, flags);
	return err;
}

static __always_inline int post_send(struct mthca_wq *sq, const struct ib_send_wr *wr,
				     const struct ib_send_wr **bad_wr, bool memfree)
{
	struct mthca_qp *qp;
	unsigned long flags;

	/* One register then serves for the lock, the queue and the QP. */
	OPTIMIZER_HIDE_VAR(sq);
	qp = container_of(sq, struct mthca_qp, sq);

	spin_lock_irqsave(&sq->lock, flags);
	wr = post_run(qp, wr, memfree);
	if (unlikely(wr))
		return post_stepwise(qp, wr, bad_wr, flags);
	spin_unlock_irqrestore(&sq->lock, flags);
	return 0;
}

int mthca_tavor_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr)
{
	return post_send(&to_mthca_qp(ibqp)->sq, wr, bad_wr, false);
}

int mthca_memfree_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr)
{
	return post_send(&to_mthca_qp(ibqp)->sq, wr, bad_wr, true);
}
