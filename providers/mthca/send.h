/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Writing and announcing sends, for both interfaces and both generations.  A request is written
 * to a free slot, and only then linked to its predecessor, so a refused one leaves no trace.
 */
#ifndef MTHCA_SEND_H
#define MTHCA_SEND_H

#include "ah.h"
#include "qp.h"
#include "queue/segments.h"

/* What a request must be given before it can be posted. */
enum mthca_need {
	MTHCA_NEEDS_ADDRESS	= BIT(0),	/* a datagram's destination */
	MTHCA_NEEDS_RESULT	= BIT(1),	/* the one SGE of an atomic */
	MTHCA_NEEDS_ABORT	= BIT(2),	/* nothing can mend it */
};

/* Start a request in @slot.  Returns its size so far, with the fence, as a slot has it. */
static __always_inline u32 mthca_begin_send(struct mthca_qp *qp, struct mthca_slot *slot,
					    struct mthca_operation op, u64 wr_id,
					    unsigned int flags)
{
	slot->wqe->flags = qp->flags[flags & MTHCA_SEND_FLAGS];
	slot->wr_id = wr_id;
	slot->opcode = op.opcode;
	slot->completion = op.completion;
	return op.units + (flags & IBV_SEND_FENCE) * (u32)MTHCA_WQE_FENCE;
}

static __always_inline void *mthca_payload_of(const struct mthca_slot *slot, u32 size)
{
	return (void *)slot->wqe + (size & MTHCA_WQE_UNITS) * MTHCA_WQE_UNIT;
}

static __always_inline void mthca_write_atomic(struct mthca_slot *slot, u64 address, u32 key,
					       u64 operand, u64 compare)
{
	struct mthca_atomic *atomic = mthca_write_remote((void *)(slot->wqe + 1), address, key);

	*atomic = (struct mthca_atomic){ cpu_to_be64(operand), cpu_to_be64(compare) };
}

static __always_inline void mthca_write_destination(struct mthca_slot *slot, struct ibv_ah *ibah,
						    u32 qpn, u32 qkey)
{
	struct mthca_datagram *datagram = (void *)(slot->wqe + 1);

	datagram->av = to_mthca_ah(ibah)->av;
	datagram->qpn = cpu_to_be32(qpn & MTHCA_NUMBER);
	datagram->qkey = cpu_to_be32(qkey);
}

int mthca_write_gather(struct mthca_qp *qp, struct mthca_slot *slot, u32 size,
		       const struct ibv_sge *list, size_t count);

/* Write a list of any kind behind the @size so far, and set the slot's.  Returns 0 or EINVAL. */
static __always_inline int mthca_add_gather(struct mthca_qp *qp, struct mthca_slot *slot, u32 size,
					    const struct ibv_sge *list, u32 count)
{
	slot->size = size + count;
	if (likely(count == 1) ? mthca_write_one(mthca_payload_of(slot, size), list) :
	    mthca_write_plain_list(mthca_payload_of(slot, size), list, count,
				   qp->sq.wq.shape.max_sge))
		return 0;
	return mthca_write_gather(qp, slot, size, list, count);
}

/* Inline data is added piece by piece. */
struct mthca_inliner {
	struct mthca_inline *segment;
	u64 bytes;
};

static __always_inline void mthca_add_inline(struct mthca_qp *qp, struct mthca_inliner *inliner,
					     const void *piece, size_t bytes)
{
	u64 before = inliner->bytes;

	inliner->bytes += min_t(u64, bytes, U32_MAX);
	if (likely(bytes && inliner->bytes <= qp->max_inline))
		memcpy(inliner->segment->data + before, piece, bytes);
}

__cold int mthca_refuse_inline(struct mthca_qp *qp, u64 bytes);

/* An empty message has no segment. */
static __always_inline int mthca_end_inline(struct mthca_qp *qp, struct mthca_slot *slot, u32 size,
					    const struct mthca_inliner *inliner)
{
	u32 bytes = inliner->bytes;

	if (unlikely(inliner->bytes > qp->max_inline))
		return mthca_refuse_inline(qp, inliner->bytes);

	inliner->segment->length = cpu_to_be32(MTHCA_INLINE | bytes);
	slot->size = size + (bytes ? DIV_ROUND_UP(sizeof(struct mthca_inline) + bytes,
						  MTHCA_WQE_UNIT) : 0);
	return 0;
}

/* What the link to a WQE, and the doorbell for it, say of it. */
struct mthca_written {
	u32 address;
	u32 opcode;
	u32 size;
};

static __always_inline struct mthca_written mthca_written_in(const struct mthca_slot *slot)
{
	return (struct mthca_written){ slot->address, slot->opcode, slot->size };
}

/*
 * Count the request in @slot, which is the queue's next, as posted, and link it to the one before.
 * The card may be reading that link, and goes by its size.  In Tavor mode it follows links until
 * it finds an empty one, or one that waits for a doorbell of its own.
 */
static __always_inline void mthca_commit_send(struct mthca_wq *wq, struct mthca_slot *slot,
					      struct mthca_written new, u32 head, bool opens_batch,
					      bool memfree)
{
	struct mthca_wqe *previous = wq->last, *wqe = slot->wqe;

	if (!memfree) {
		wqe->next = 0;
		wqe->next_size = 0;
	}
	WRITE_ONCE(previous->next, cpu_to_be32(new.address | new.opcode));
	udma_to_device_barrier();
	WRITE_ONCE(previous->next_size,
		   cpu_to_be32(new.size + (memfree || opens_batch ? MTHCA_WQE_NEW_DOORBELL : 0)));
	wq->last = wqe;

	mthca_wq_push(wq, slot, head, wq->turn);
	if (wqe->flags & cpu_to_be32(MTHCA_WQE_SIGNAL))
		wq->turn = head + 1;
}

static __always_inline void __mthca_ring_sends(struct mthca_work *sq, struct mthca_written first,
					       u32 position, u32 count, bool memfree)
{
	bool fence = first.size >= MTHCA_WQE_FENCE;
	u32 what = first.opcode | (fence ? MTHCA_DB_SEND_FENCE : 0);

	if (memfree) {
		mthca_record_wqes(sq->wq.record, position + count);
		what |= FIELD_PREP(MTHCA_DB_SEND_COUNT, count) |
			FIELD_PREP(MTHCA_DB_SEND_POSITION, position);
	} else {
		what |= first.address;
	}
	mthca_ring(sq->uar, MTHCA_UAR_SEND, what,
		   sq->wq.doorbell | (first.size - (fence ? MTHCA_WQE_FENCE : 0)));
}

/* Post the one request that has been written, which has no fence, and leave the queue. */
static __always_inline int mthca_post_lone(struct mthca_work *sq, struct mthca_slot *slot,
					   struct mthca_written new, u32 head, bool memfree)
{
	if (new.size > MTHCA_WQE_UNITS)
		__builtin_unreachable();

	mthca_commit_send(&sq->wq, slot, new, head, true, memfree);
	__mthca_ring_sends(sq, new, head, 1, memfree);
	mthca_leave(&sq->lock);
	return 0;
}

void mthca_ring_many_sends(struct mthca_work *sq, u32 count);

/* Announce the newest @count sends, which begin with @first and follow @position others. */
static __always_inline void mthca_ring_sends(struct mthca_work *sq, const struct mthca_slot *first,
					     u32 position, u32 count, bool memfree)
{
	if (likely(memfree ? count - 1 < MTHCA_DB_SEND_MAX : count))
		__mthca_ring_sends(sq, mthca_written_in(first), position, count, memfree);
	else if (memfree)
		mthca_ring_many_sends(sq, count);
}

/* send.c */
u64 mthca_send_ops(enum ibv_qp_type type);
void mthca_init_sends(struct mthca_qp *qp, enum ibv_qp_type type, bool signal_all);
__cold int mthca_refuse_opcode(struct mthca_qp *qp, unsigned int opcode);
__cold int mthca_refuse_needs(struct mthca_qp *qp, unsigned int needs);
int mthca_tavor_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int mthca_memfree_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
			    struct ibv_send_wr **bad_wr);

/* send_session.c */
void mthca_init_sessions(struct mthca_qp *qp);

#endif
