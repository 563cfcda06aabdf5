// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a QP may send, and ibv_post_send(). */

#include "send.h"

/* The send_ops_flags that a QP of @type can have.  Those of other types are 0. */
u64 mthca_send_ops(enum ibv_qp_type type)
{
	unsigned int opcode;
	u64 send_ops = 0;

	for (opcode = 0; opcode < MTHCA_NR_OPCODES; opcode++)
		send_ops |= mthca_operation(type, opcode).send_op;
	return send_ops;
}

void mthca_init_sends(struct mthca_qp *qp, enum ibv_qp_type type, bool signal_all)
{
	bool checksums = type == IBV_QPT_UD &&
			 (mthca_qp_context(qp)->card.flags & MTHCA_PROVIDER_CHECKSUMS);
	unsigned int i;

	for (i = 0; i < MTHCA_NR_OPCODES; i++)
		qp->operations[i] = mthca_operation(type, i);
	for (i = 0; i < ARRAY_SIZE(qp->flags); i++)
		qp->flags[i] = cpu_to_be32(MTHCA_WQE_SEND |
			(signal_all || (i & IBV_SEND_SIGNALED) ? MTHCA_WQE_SIGNAL : 0) |
			(i & IBV_SEND_SOLICITED ? MTHCA_WQE_SOLICIT : 0) |
			(checksums && (i & IBV_SEND_IP_CSUM) ? MTHCA_WQE_CHECKSUMS : 0));
}

int mthca_refuse_opcode(struct mthca_qp *qp, unsigned int opcode)
{
	static const char *const offered[] = {
		[IBV_QPT_RC] = "sends, RDMA writes and reads, and atomics",
		[IBV_QPT_UC] = "sends and RDMA writes",
		[IBV_QPT_UD] = "sends",
	};

	return mthca_refuse(mthca_qp_context(qp), EINVAL, "QP %u has no opcode %u, but only %s",
			    qp->sq.qp_num, opcode, offered[qp->verbs.qp.qp_type]);
}

int mthca_refuse_needs(struct mthca_qp *qp, unsigned int needs)
{
	return mthca_refuse(mthca_qp_context(qp), EINVAL, "%s", needs & MTHCA_NEEDS_ADDRESS ?
			    "a datagram needs an address handle" :
			    "an atomic takes exactly one SGE, of 8 bytes");
}

int mthca_refuse_inline(struct mthca_qp *qp, u64 bytes)
{
	return mthca_check_limit(mthca_qp_context(qp), "inline data", bytes, qp->max_inline);
}

/* The rest of mthca_add_gather(). */
int mthca_write_gather(struct mthca_qp *qp, struct mthca_slot *slot, u32 size,
		       const struct ibv_sge *list, size_t count)
{
	struct mthca_pointer *end, *first = mthca_payload_of(slot, size);
	struct mthca_excess excess;

	end = mthca_write_list(first, list, min_t(size_t, count, U32_MAX), qp->sq.wq.shape.max_sge,
			       &excess);
	if (!end)
		return mthca_refuse_excess(mthca_qp_context(qp), &excess);

	slot->size = size + (end - first);
	return 0;
}

/* A mem-free doorbell can announce only so many. */
void mthca_ring_many_sends(struct mthca_work *sq, u32 count)
{
	struct mthca_wq *wq = &sq->wq;

	while (count) {
		u32 batch = min_t(u32, count, MTHCA_DB_SEND_MAX);

		__mthca_ring_sends(sq, mthca_written_in(mthca_wq_before(wq, wq->next, count)),
				   wq->head - count, batch, true);
		count -= batch;
	}
}

static __always_inline int write_inline(struct mthca_qp *qp, struct mthca_slot *slot, u32 size,
					const struct ibv_send_wr *wr)
{
	struct mthca_inliner inliner = { mthca_payload_of(slot, size) };
	int i;

	if (unlikely(wr->num_sge < 0))
		return mthca_write_gather(qp, slot, size, NULL, wr->num_sge);

	for (i = 0; i < wr->num_sge; i++)
		mthca_add_inline(qp, &inliner, (void *)(uintptr_t)wr->sg_list[i].addr,
				 wr->sg_list[i].length);
	return mthca_end_inline(qp, slot, size, &inliner);
}

static __always_inline bool has_result(const struct ibv_send_wr *wr)
{
	return wr->num_sge == 1 && wr->sg_list->length == sizeof(u64);
}

/* False if @wr has not got the one SGE that an atomic needs. */
static __always_inline bool write_atomic(struct mthca_slot *slot, const struct ibv_send_wr *wr)
{
	bool add = wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;

	mthca_write_atomic(slot, wr->wr.atomic.remote_addr, wr->wr.atomic.rkey,
			   add ? wr->wr.atomic.compare_add : wr->wr.atomic.swap,
			   add ? 0 : wr->wr.atomic.compare_add);
	return has_result(wr);
}

/* Write all of @wr but its payload.  Returns the size so far, or 0 if it is to be refused. */
static __always_inline u32 write_front(struct mthca_qp *qp, struct mthca_slot *slot, u32 head,
				       const struct ibv_send_wr *wr)
{
	struct mthca_operation op;
	u32 size;

	if (unlikely(mthca_wq_full(&qp->sq.wq, head) || (u32)wr->opcode >= MTHCA_NR_OPCODES))
		return 0;

	op = qp->operations[wr->opcode];
	size = mthca_begin_send(qp, slot, op, wr->wr_id, wr->send_flags);
	slot->wqe->immediate = wr->imm_data;

	if (likely(op.units == MTHCA_MESSAGE))
		return size;
	if (op.units == MTHCA_REMOTE)
		mthca_write_remote((void *)(slot->wqe + 1), wr->wr.rdma.remote_addr,
				   wr->wr.rdma.rkey);
	else if (op.units == MTHCA_DATAGRAM && likely(wr->wr.ud.ah))
		mthca_write_destination(slot, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
					wr->wr.ud.remote_qkey);
	else if (op.units != MTHCA_ATOMIC || !write_atomic(slot, wr))
		return 0;
	return size;
}

static __cold noinline int refuse_front(struct mthca_qp *qp, const struct ibv_send_wr *wr)
{
	u32 units = (u32)wr->opcode < MTHCA_NR_OPCODES ? qp->operations[wr->opcode].units : 0;

	if (!units)
		return mthca_refuse_opcode(qp, wr->opcode);
	if (units == MTHCA_DATAGRAM && !wr->wr.ud.ah)
		return mthca_refuse_needs(qp, MTHCA_NEEDS_ADDRESS);
	if (units == MTHCA_ATOMIC && !has_result(wr))
		return mthca_refuse_needs(qp, MTHCA_NEEDS_RESULT);
	return mthca_work_refuse_full(&qp->sq);
}

static __always_inline int write_request(struct mthca_qp *qp, struct mthca_slot *slot, u32 head,
					 const struct ibv_send_wr *wr)
{
	u32 size = write_front(qp, slot, head, wr);

	if (unlikely(!size))
		return refuse_front(qp, wr);

	/* A read or an atomic has no data to send, so the flag means nothing to it. */
	if ((wr->send_flags & IBV_SEND_INLINE) && wr->opcode < IBV_WR_RDMA_READ)
		return write_inline(qp, slot, size, wr);
	return mthca_add_gather(qp, slot, size, wr->sg_list, wr->num_sge);
}

static __always_inline int post_list(struct mthca_qp *qp, struct ibv_send_wr *wr,
				     struct ibv_send_wr **bad_wr, bool memfree, bool on_card)
{
	struct mthca_wq *wq = &qp->sq.wq;
	struct mthca_slot *first = wq->next;
	u32 position = wq->head, head = position;
	int err = 0;

	for (; wr; wr = wr->next, head++) {
		struct mthca_slot *slot = wq->next;

		err = write_request(qp, slot, head, wr);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
		mthca_commit_send(wq, slot, mthca_written_in(slot), head, head == position,
				  memfree);
	}

	if (on_card)
		mthca_ring_sends(&qp->sq, first, position, head - position, memfree);
	return err;
}

static noinline int post_slowly(struct mthca_qp *qp, struct ibv_send_wr *wr,
				struct ibv_send_wr **bad_wr)
{
	struct mthca_work *sq = &qp->sq;
	int err;

	mthca_catch_up(mthca_qp_context(qp));
	mthca_lock_as_owner(&sq->lock);
	mthca_qp_resume_sends(qp);
	err = mthca_work_check_open(sq);
	if (err)
		*bad_wr = wr;
	else
		err = post_list(qp, wr, bad_wr, sq->wq.record,
				mthca_card_completes(READ_ONCE(sq->wq.state)));
	mthca_work_posted_slowly(sq);
	mthca_work_unlock(sq);
	return err;
}

/* A session of another thread may be writing to the free slots. */
static noinline int post_between_sessions(struct mthca_qp *qp, struct ibv_send_wr *wr,
					  struct ibv_send_wr **bad_wr)
{
	int err;

	mthca_spin_lock(&qp->session.held);
	err = post_slowly(qp, wr, bad_wr);
	mthca_spin_unlock(&qp->session.held);
	return err;
}

static noinline int post_shut(struct mthca_qp *qp, struct ibv_send_wr *wr,
			      struct ibv_send_wr **bad_wr)
{
	if (mthca_lock_reopens(&qp->sq.lock))
		return ibv_post_send(&qp->verbs.qp, wr, bad_wr);
	return post_slowly(qp, wr, bad_wr);
}

static noinline int post_entered(struct mthca_qp *qp, struct ibv_send_wr *wr,
				 struct ibv_send_wr **bad_wr)
{
	int err = qp->sq.wq.record ? post_list(qp, wr, bad_wr, true, true) :
				     post_list(qp, wr, bad_wr, false, true);

	mthca_leave(&qp->sq.lock);
	return err;
}

/* The commonest call, with one request of one SGE, does without the loop and its calls. */
static __always_inline int post_send(struct mthca_qp *qp, struct ibv_send_wr *wr,
				     struct ibv_send_wr **bad_wr, bool memfree)
{
	struct mthca_slot *slot;
	u32 head, size;

	if (unlikely(qp->session.shared))
		return post_between_sessions(qp, wr, bad_wr);
	if (!mthca_enter(&qp->sq.lock))
		return post_shut(qp, wr, bad_wr);
	if (unlikely(!wr || wr->next || wr->num_sge != 1 ||
		     (wr->send_flags & (IBV_SEND_INLINE | IBV_SEND_FENCE))))
		return post_entered(qp, wr, bad_wr);

	slot = qp->sq.wq.next;
	head = qp->sq.wq.head;
	size = write_front(qp, slot, head, wr);
	if (unlikely(!size || !mthca_write_one(mthca_payload_of(slot, size), wr->sg_list)))
		return post_entered(qp, wr, bad_wr);

	return mthca_post_lone(&qp->sq, slot,
			       (struct mthca_written){ slot->address, slot->opcode, size + 1 },
			       head, memfree);
}

int mthca_tavor_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	return post_send(to_mthca_qp(ibqp), wr, bad_wr, false);
}

int mthca_memfree_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
			    struct ibv_send_wr **bad_wr)
{
	return post_send(to_mthca_qp(ibqp), wr, bad_wr, true);
}
