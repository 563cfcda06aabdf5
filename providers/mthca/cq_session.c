// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_start_poll() and its companions.  A session leaves the CQ after each completion, since the
 * program may call any verb before it asks for the next.  In Tavor mode it spares doorbells while
 * there are more CQEs to come.
 */

#include "completion.h"

static __always_inline struct mthca_cq *cq_of(struct ibv_cq_ex *ex)
{
	return container_of(ex, struct mthca_cq, verbs.cq_ex);
}

static noinline int next_slowly(struct ibv_cq_ex *ex)
{
	struct mthca_cq *cq = cq_of(ex);
	int done = ibv_poll_cq(&cq->verbs.cq, 1, &cq->current);

	if (done < 1)
		return -done ?: ENOENT;

	mthca_cqe_release(&cq->undecoded);
	ex->status = cq->current.status;
	ex->wr_id = cq->current.wr_id;
	return 0;
}

/* @first says that it starts the session of an unshared CQ, so that all before is reported. */
static __always_inline int next_poll(struct ibv_cq_ex *ex, bool first, bool memfree)
{
	struct mthca_cq *cq = cq_of(ex);
	struct mthca_cqe *cqe;
	__be32 kind;
	u32 head;

	if (!__mthca_enter(&cq->lock, first || cq->lock.unshared))
		return next_slowly(ex);

	cqe = cq->queue.cursor;
	kind = mthca_cqe_kind(cqe);
	if (!mthca_kind_is_valid(kind)) {
		mthca_leave(&cq->lock);
		return ENOENT;
	}
	if (unlikely(!mthca_take_due(cq, cqe, kind, NULL, true, memfree))) {
		mthca_leave(&cq->lock);
		return next_slowly(ex);
	}

	cqe = mthca_pass_cqe(cq, cqe);
	cq->queue.cursor = cqe;
	head = cq->queue.head + 1;
	WRITE_ONCE(cq->queue.head, head);
	if (first && !memfree && likely(!mthca_cqe_valid(cqe)))
		mthca_cq_consume(cq, 1);
	else if (memfree || !mthca_cqe_valid(cqe) || head - cq->reported >= cq->batch)
		__mthca_cq_report(cq, head, memfree);
	mthca_leave(&cq->lock);
	return 0;
}

static __cold noinline int refuse_session(struct ibv_cq_ex *ex, u32 comp_mask)
{
	return mthca_check_limit(mthca_cq_context(cq_of(ex)), "comp_mask", comp_mask, 0);
}

static __always_inline int start_unshared(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr,
					  bool memfree)
{
	if (unlikely(attr->comp_mask))
		return refuse_session(ex, attr->comp_mask);
	return next_poll(ex, true, memfree);
}

static int tavor_start_unshared(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	return start_unshared(ex, attr, false);
}

static int memfree_start_unshared(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	return start_unshared(ex, attr, true);
}

static int start_shared(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	int err;

	if (unlikely(attr->comp_mask))
		return refuse_session(ex, attr->comp_mask);

	mthca_spin_lock(&cq_of(ex)->session);
	err = ex->next_poll(ex);
	if (err)
		mthca_spin_unlock(&cq_of(ex)->session);
	return err;
}

static int tavor_next_poll(struct ibv_cq_ex *ex)
{
	return next_poll(ex, false, false);
}

static int memfree_next_poll(struct ibv_cq_ex *ex)
{
	return next_poll(ex, false, true);
}

static void memfree_end_poll(struct ibv_cq_ex *ex)
{
	mthca_spin_unlock(&cq_of(ex)->session);
}

static noinline void report_and_end(struct mthca_cq *cq)
{
	if (mthca_enter(&cq->lock)) {
		mthca_cq_report(cq);
		mthca_leave(&cq->lock);
	} else {
		mthca_lock_as_owner(&cq->lock);
		mthca_cq_report(cq);
		mthca_cq_unlock(cq);
	}
	mthca_spin_unlock(&cq->session);
}

/* If another thread changes either count meanwhile, that thread reports. */
static void tavor_end_poll(struct ibv_cq_ex *ex)
{
	struct mthca_cq *cq = cq_of(ex);

	if (unlikely(READ_ONCE(cq->queue.head) != cq->reported))
		report_and_end(cq);
	else
		mthca_spin_unlock(&cq->session);
}

/* A send's CQE has the opcode of its WQE. */
static enum ibv_wc_opcode completion_of(enum mthca_wqe_opcode opcode)
{
	switch (opcode) {
	case MTHCA_OP_WRITE:
	case MTHCA_OP_WRITE_IMM:
		return IBV_WC_RDMA_WRITE;
	case MTHCA_OP_READ:
		return IBV_WC_RDMA_READ;
	case MTHCA_OP_COMPARE_SWAP:
		return IBV_WC_COMP_SWAP;
	case MTHCA_OP_FETCH_ADD:
		return IBV_WC_FETCH_ADD;
	default:
		return IBV_WC_SEND;
	}
}

/* The request is gone by now, so any receive gets a datagram's fields, whatever they hold. */
static noinline const struct ibv_wc *decode_current(struct mthca_cq *cq)
{
	struct mthca_cqe *cqe = &cq->undecoded;
	bool is_send = mthca_cqe_of_send(cqe);

	mthca_fill_success(&cq->current, cqe, is_send ? completion_of(cqe->opcode) : true, is_send,
			   cq->record);
	mthca_cqe_release(cqe);
	return &cq->current;
}

static __always_inline const struct ibv_wc *current_of(struct ibv_cq_ex *ex)
{
	struct mthca_cq *cq = cq_of(ex);

	return mthca_cqe_valid(&cq->undecoded) ? decode_current(cq) : &cq->current;
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *ex)
{
	return current_of(ex)->opcode;
}

static u32 read_vendor_err(struct ibv_cq_ex *ex)
{
	return current_of(ex)->vendor_err;
}

static u32 read_byte_len(struct ibv_cq_ex *ex)
{
	return current_of(ex)->byte_len;
}

static __be32 read_imm_data(struct ibv_cq_ex *ex)
{
	return current_of(ex)->imm_data;
}

static u32 read_qp_num(struct ibv_cq_ex *ex)
{
	return current_of(ex)->qp_num;
}

static u32 read_src_qp(struct ibv_cq_ex *ex)
{
	return current_of(ex)->src_qp;
}

static unsigned int read_wc_flags(struct ibv_cq_ex *ex)
{
	return current_of(ex)->wc_flags;
}

static u32 read_slid(struct ibv_cq_ex *ex)
{
	return current_of(ex)->slid;
}

static u8 read_sl(struct ibv_cq_ex *ex)
{
	return current_of(ex)->sl;
}

static u8 read_dlid_path_bits(struct ibv_cq_ex *ex)
{
	return current_of(ex)->dlid_path_bits;
}

void mthca_cq_init_sessions(struct mthca_cq *cq)
{
	struct ibv_cq_ex *ex = &cq->verbs.cq_ex;
	bool memfree = cq->record;

	if (cq->lock.unshared)
		ex->start_poll = memfree ? memfree_start_unshared : tavor_start_unshared;
	else
		ex->start_poll = start_shared;
	ex->next_poll = memfree ? memfree_next_poll : tavor_next_poll;
	ex->end_poll = memfree ? memfree_end_poll : tavor_end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_dlid_path_bits;
}
