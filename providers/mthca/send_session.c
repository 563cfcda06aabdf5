// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ibv_wr_*() calls.  A session writes to the free slots without the queue's lock, since the
 * program may call any other verb meanwhile.  Only ibv_wr_complete() changes the queue.
 */

#include "send.h"

static __always_inline struct mthca_qp *qp_of(struct ibv_qp_ex *ex)
{
	return container_of(ex, struct mthca_qp, verbs.qp_ex);
}

static __cold noinline void fail(struct mthca_qp *qp, int error)
{
	qp->session.error = error;
	qp->session.needs = MTHCA_NEEDS_ABORT;
	qp->session.slot = NULL;
	qp->session.pointer = NULL;
}

static __always_inline void open_session(struct mthca_qp *qp)
{
	struct mthca_session *session = &qp->session;
	u32 head = READ_ONCE(qp->sq.wq.head);

	session->needs = 0;
	session->position = head;
	session->head = head;
	session->next = READ_ONCE(qp->sq.wq.next);
	session->slot = NULL;
	session->pointer = NULL;
}

static noinline void open_slowly(struct mthca_qp *qp)
{
	mthca_catch_up(mthca_qp_context(qp));
	mthca_lock_as_owner(&qp->sq.lock);
	mthca_qp_resume_sends(qp);
	open_session(qp);
	mthca_work_unlock(&qp->sq);
}

static void start_unshared(struct ibv_qp_ex *ex)
{
	struct mthca_qp *qp = qp_of(ex);

	if (mthca_is_open(&qp->sq.lock))
		open_session(qp);
	else
		open_slowly(qp);
}

static void start_shared(struct ibv_qp_ex *ex)
{
	mthca_spin_lock(&qp_of(ex)->session.held);
	start_unshared(ex);
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	mthca_spin_unlock(&qp_of(ex)->session.held);
}

static __cold noinline void refuse_request(struct mthca_qp *qp, enum ibv_wr_opcode opcode)
{
	if (qp->session.needs == MTHCA_NEEDS_ABORT)
		return;

	if (qp->session.needs)
		fail(qp, mthca_refuse_needs(qp, qp->session.needs));
	else if (!qp->operations[opcode].units)
		fail(qp, mthca_refuse_opcode(qp, opcode));
	else
		fail(qp, mthca_work_refuse_full(&qp->sq));
}

/* Start a request as a QP of @type has it.  Returns its slot, or NULL if the session has failed. */
static __always_inline struct mthca_slot *begin_as(struct ibv_qp_ex *ex, enum ibv_qp_type type,
						   enum ibv_wr_opcode opcode)
{
	struct mthca_operation op = mthca_operation(type, opcode);
	struct mthca_qp *qp = qp_of(ex);
	struct mthca_session *session = &qp->session;
	struct mthca_slot *slot = session->next;
	u32 size, head = session->head;

	/* Any QP can send. */
	if (unlikely(session->needs || mthca_wq_full(&qp->sq.wq, head) ||
		     (op.completion != IBV_WC_SEND && !qp->operations[opcode].units))) {
		refuse_request(qp, opcode);
		return NULL;
	}

	session->pointer = op.units == MTHCA_ATOMIC ? NULL : mthca_payload_of(slot, op.units);
	size = mthca_begin_send(qp, slot, op, ex->wr_id, ex->wr_flags);
	slot->size = size;
	session->size = size;
	session->slot = slot;
	session->head = head + 1;
	session->next = mthca_wq_after(&qp->sq.wq, slot);
	if (op.units >= MTHCA_ATOMIC)
		session->needs = op.units == MTHCA_ATOMIC ? MTHCA_NEEDS_RESULT :
							    MTHCA_NEEDS_ADDRESS;
	return slot;
}

static __always_inline struct mthca_slot *begin_request(struct ibv_qp_ex *ex,
							enum ibv_wr_opcode opcode)
{
	return begin_as(ex, IBV_QPT_RC, opcode);
}

static __always_inline struct mthca_slot *begin_remote(struct ibv_qp_ex *ex,
						       enum ibv_wr_opcode opcode, u32 key,
						       u64 address)
{
	struct mthca_slot *slot = begin_request(ex, opcode);

	if (slot)
		mthca_write_remote((void *)(slot->wqe + 1), address, key);
	return slot;
}

static __always_inline void set_immediate(struct mthca_slot *slot, __be32 immediate)
{
	if (slot)
		slot->wqe->immediate = immediate;
}

static void wr_send(struct ibv_qp_ex *ex)
{
	begin_request(ex, IBV_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 immediate)
{
	set_immediate(begin_request(ex, IBV_WR_SEND_WITH_IMM), immediate);
}

static void wr_send_datagram(struct ibv_qp_ex *ex)
{
	begin_as(ex, IBV_QPT_UD, IBV_WR_SEND);
}

static void wr_send_datagram_imm(struct ibv_qp_ex *ex, __be32 immediate)
{
	set_immediate(begin_as(ex, IBV_QPT_UD, IBV_WR_SEND_WITH_IMM), immediate);
}

static void wr_rdma_write(struct ibv_qp_ex *ex, u32 key, uint64_t address)
{
	begin_remote(ex, IBV_WR_RDMA_WRITE, key, address);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, u32 key, uint64_t address, __be32 immediate)
{
	set_immediate(begin_remote(ex, IBV_WR_RDMA_WRITE_WITH_IMM, key, address), immediate);
}

static void wr_rdma_read(struct ibv_qp_ex *ex, u32 key, uint64_t address)
{
	begin_remote(ex, IBV_WR_RDMA_READ, key, address);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *ex, u32 key, uint64_t address, uint64_t compare,
			      uint64_t value)
{
	struct mthca_slot *slot = begin_request(ex, IBV_WR_ATOMIC_CMP_AND_SWP);

	if (slot)
		mthca_write_atomic(slot, address, key, value, compare);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *ex, u32 key, uint64_t address, uint64_t add)
{
	struct mthca_slot *slot = begin_request(ex, IBV_WR_ATOMIC_FETCH_AND_ADD);

	if (slot)
		mthca_write_atomic(slot, address, key, add, 0);
}

static __cold noinline void refuse_setter(struct mthca_qp *qp, const char *what)
{
	if (qp->session.needs != MTHCA_NEEDS_ABORT)
		fail(qp, mthca_refuse(mthca_qp_context(qp), EINVAL,
				      "there is no request that takes %s", what));
}

static void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ibah, u32 qpn, u32 qkey)
{
	struct mthca_qp *qp = qp_of(ex);

	if (unlikely(!qp->session.slot || ex->qp_base.qp_type != IBV_QPT_UD)) {
		refuse_setter(qp, "an address handle");
	} else if (likely(ibah)) {
		mthca_write_destination(qp->session.slot, ibah, qpn, qkey);
		qp->session.needs = 0;
	}
}

static bool is_atomic(const struct mthca_slot *slot)
{
	return slot->opcode > MTHCA_OP_READ;
}

static noinline void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *list)
{
	struct mthca_qp *qp = qp_of(ex);
	struct mthca_session *session = &qp->session;
	int err;

	if (unlikely(!session->slot))
		return refuse_setter(qp, "an SGE");

	if (unlikely(is_atomic(session->slot))) {
		if (count != 1 || list->length != sizeof(u64))
			return fail(qp, mthca_refuse_needs(qp, MTHCA_NEEDS_RESULT));
		session->needs = 0;
	}
	err = mthca_add_gather(qp, session->slot, session->size, list,
			       min_t(size_t, count, U32_MAX));
	if (unlikely(err))
		fail(qp, err);
}

static noinline void set_any_sge(struct ibv_qp_ex *ex, u32 key, u64 address, u32 length)
{
	wr_set_sge_list(ex, 1, &(struct ibv_sge){ address, length, key });
}

/* Each WQE has room for one pointer. */
static void wr_set_sge(struct ibv_qp_ex *ex, u32 key, uint64_t address, u32 length)
{
	struct mthca_session *session = &qp_of(ex)->session;
	struct mthca_pointer *pointer = session->pointer;

	if (unlikely(!pointer || (s32)length <= 0))
		return set_any_sge(ex, key, address, length);

	session->slot->size = session->size + 1;
	mthca_write_pointer(pointer, &(struct ibv_sge){ address, length, key }, length);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				    const struct ibv_data_buf *list)
{
	struct mthca_qp *qp = qp_of(ex);
	struct mthca_session *session = &qp->session;
	struct mthca_inliner inliner = {};
	int err;

	if (unlikely(!session->slot || session->slot->opcode >= MTHCA_OP_READ))
		return refuse_setter(qp, "inline data");

	inliner.segment = mthca_payload_of(session->slot, session->size);
	for (; count; count--, list++)
		mthca_add_inline(qp, &inliner, list->addr, list->length);
	err = mthca_end_inline(qp, session->slot, session->size, &inliner);
	if (unlikely(err))
		fail(qp, err);
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *data, size_t bytes)
{
	wr_set_inline_data_list(ex, 1, &(struct ibv_data_buf){ data, bytes });
}

/* False if the QP has been reset during the session, which makes the count jump. */
static __always_inline bool is_in_place(const struct mthca_qp *qp)
{
	return qp->sq.wq.head == qp->session.position;
}

static __always_inline void commit_session(struct mthca_qp *qp, bool memfree, bool on_card)
{
	u32 position = qp->session.position, end = qp->session.head, head;
	struct mthca_wq *wq = &qp->sq.wq;
	struct mthca_slot *first = wq->next;

	for (head = position; head != end; head++)
		mthca_commit_send(wq, wq->next, mthca_written_in(wq->next), head, head == position,
				  memfree);
	if (on_card)
		mthca_ring_sends(&qp->sq, first, position, end - position, memfree);
}

static noinline int complete_slowly(struct mthca_qp *qp)
{
	struct mthca_work *sq = &qp->sq;
	int err;

	if (qp->session.needs == MTHCA_NEEDS_ABORT)
		return errno = qp->session.error;
	if (qp->session.needs)
		return mthca_refuse_needs(qp, qp->session.needs);

	mthca_catch_up(mthca_qp_context(qp));
	mthca_lock_as_owner(&sq->lock);
	err = mthca_work_check_open(sq);
	if (!err && !is_in_place(qp))
		err = mthca_refuse(mthca_qp_context(qp), EINVAL,
				   "QP %u has been reset since ibv_wr_start()", sq->qp_num);
	if (!err)
		commit_session(qp, sq->wq.record, mthca_card_completes(READ_ONCE(sq->wq.state)));
	mthca_work_posted_slowly(sq);
	mthca_work_unlock(sq);
	return err;
}

static noinline int complete_entered(struct mthca_qp *qp)
{
	bool sound = !qp->session.needs && is_in_place(qp);

	if (sound && qp->sq.wq.record)
		commit_session(qp, true, true);
	else if (sound)
		commit_session(qp, false, true);
	mthca_leave(&qp->sq.lock);
	return sound ? 0 : complete_slowly(qp);
}

static __always_inline int complete_session(struct mthca_qp *qp, bool unshared, bool memfree)
{
	struct mthca_slot *slot;
	u32 head;

	if (!__mthca_enter(&qp->sq.lock, unshared))
		return complete_slowly(qp);

	head = qp->sq.wq.head;
	slot = qp->sq.wq.next;
	if (unlikely(qp->session.head != head + 1 || qp->session.needs || !is_in_place(qp) ||
		     slot->size >= MTHCA_WQE_FENCE))
		return complete_entered(qp);
	return mthca_post_lone(&qp->sq, slot, mthca_written_in(slot), head, memfree);
}

static int tavor_complete(struct ibv_qp_ex *ex)
{
	return complete_session(qp_of(ex), true, false);
}

static int memfree_complete(struct ibv_qp_ex *ex)
{
	return complete_session(qp_of(ex), true, true);
}

static int complete_shared(struct ibv_qp_ex *ex)
{
	int err = complete_session(qp_of(ex), false, qp_of(ex)->sq.wq.record);

	wr_abort(ex);
	return err;
}

void mthca_init_sessions(struct mthca_qp *qp)
{
	struct ibv_qp_ex *ex = &qp->verbs.qp_ex;
	bool datagrams = qp->rq.wq.datagrams;

	qp->verbs.comp_mask |= VERBS_QP_EX;
	qp->session.shared = !qp->sq.lock.unshared;

	if (qp->session.shared) {
		ex->wr_start = start_shared;
		ex->wr_complete = complete_shared;
	} else {
		ex->wr_start = start_unshared;
		ex->wr_complete = qp->sq.wq.record ? memfree_complete : tavor_complete;
	}
	ex->wr_abort = wr_abort;
	ex->wr_send = datagrams ? wr_send_datagram : wr_send;
	ex->wr_send_imm = datagrams ? wr_send_datagram_imm : wr_send_imm;
	ex->wr_rdma_write = wr_rdma_write;
	ex->wr_rdma_write_imm = wr_rdma_write_imm;
	ex->wr_rdma_read = wr_rdma_read;
	ex->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	ex->wr_atomic_fetch_add = wr_atomic_fetch_add;
	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_inline_data = wr_set_inline_data;
	ex->wr_set_inline_data_list = wr_set_inline_data_list;
}
