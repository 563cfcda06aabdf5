// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Polling, by ibv_poll_cq() and by ibv_start_poll().  Both take the successful CQEs that are
 * due by the quick way.  Whatever else they meet is left to poll_slowly().
 */

#include "completion.h"
#include "qp.h"

static int refuse_poll(struct mthca_cq *cq)
{
	if (cq->failed)
		return mthca_refuse(mthca_cq_context(cq), EIO,
				    "CQ %u has failed: it holds %u entries, and its queues %llu",
				    cq->cqn, cq->queue.ring->mask, (unsigned long long)cq->demand);
	return mthca_refuse(mthca_cq_context(cq), EIO, "the device has been taken away");
}

/* Go on with a poll for @count completions, of which @done are in @first. */
static noinline int poll_slowly(struct mthca_cq *cq, int count, struct ibv_wc *first, int done)
{
	struct ibv_wc *end = first + count, *wc = first + done;
	struct mthca_qp *failures = NULL;
	struct mthca_cqe *cqe;

	mthca_catch_up(mthca_cq_context(cq));
	mthca_lock_as_owner(&cq->lock);
	do {
		wc = mthca_cq_take_own(cq, wc, end);
		cqe = wc < end ? mthca_cq_peek(cq) : NULL;
		if (cqe)
			wc += mthca_cq_take_cqe(cq, cqe, wc, &failures);
		if (!cqe || cq->queue.head - cq->reported >= cq->batch)
			mthca_cq_report(cq);
	} while (cqe);

	done = wc - first;
	if (!done && (cq->failed || READ_ONCE(mthca_cq_context(cq)->closed)))
		done = -refuse_poll(cq);
	mthca_cq_unlock(cq);
	mthca_qp_settle_failures(failures);
	return done;
}

static __always_inline bool take_from_srq(struct mthca_srq *srq, u32 address, struct ibv_wc *wc)
{
	bool posted;
	u64 wr_id;

	if (!srq || !mthca_enter(&srq->lock))
		return false;
	posted = mthca_srq_queue_complete(&srq->queue, address, &wr_id);
	mthca_leave(&srq->lock);

	if (posted)
		wc->wr_id = wr_id;
	return posted;
}

static __always_inline bool take_due_from(struct mthca_cq *cq, const struct mthca_cqe *cqe,
					  struct ibv_wc *wc, bool is_send, bool memfree)
{
	struct mthca_work *work = cq->recent[is_send];
	enum ibv_wc_opcode opcode = IBV_WC_RECV;
	struct mthca_slot *slot;

	if (unlikely(work->wq.qpn != cqe->qpn)) {
		work = mthca_cq_find(cq, cqe->qpn, is_send);
		if (!work)
			return false;
	}

	/* A queue that uses an SRQ has no slots. */
	if (mthca_wq_find_due(&work->wq, be32_to_cpu(cqe->wqe), &slot)) {
		wc->wr_id = slot->wr_id;
		if (is_send)
			opcode = slot->completion;
		mthca_wq_retire(&work->wq, slot);
	} else if (is_send || !take_from_srq(work->srq, be32_to_cpu(cqe->wqe), wc)) {
		return false;
	}
	mthca_fill_success(wc, work, cqe, opcode, is_send, memfree);
	return true;
}

/* Take @cqe, which is valid, if it is a success and is due.  False leaves all as it was. */
static __always_inline bool take_due(struct mthca_cq *cq, const struct mthca_cqe *cqe,
				     struct ibv_wc *wc, bool memfree)
{
	__be32 kind;

	udma_from_device_barrier();
	kind = cqe->kind & cpu_to_be32(MTHCA_CQE_KIND);
	if (kind == cpu_to_be32(MTHCA_CQE_GOOD_RECV))
		return take_due_from(cq, cqe, wc, false, memfree);
	return kind == cpu_to_be32(MTHCA_CQE_GOOD_SEND) &&
	       take_due_from(cq, cqe, wc, true, memfree);
}

/* Give @cqe back to the card, and return the next.  On the quick way there is one ring. */
static __always_inline struct mthca_cqe *pass_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	mthca_cqe_release(cqe);
	if (unlikely(++cqe == cq->queue.run_end))
		cqe -= cq->queue.ring->mask + 1;
	return cqe;
}

/* The CQ has been entered, and has a CQE.  @count is at least 1. */
static __always_inline int poll_run(struct mthca_cq *cq, int count, struct ibv_wc *wc, bool memfree)
{
	struct mthca_cqe *cqe = cq->queue.cursor;
	bool plain;
	int done = 0;

	while ((plain = take_due(cq, cqe, wc, memfree))) {
		cqe = pass_cqe(cq, cqe);
		wc++;
		if (++done == count || !mthca_cqe_valid(cqe))
			break;
	}

	cq->queue.cursor = cqe;
	cq->queue.head += done;
	if (unlikely(!plain)) {
		mthca_leave(&cq->lock);
		return poll_slowly(cq, count, wc - done, done);
	}
	__mthca_cq_report(cq, cq->queue.head, memfree);
	mthca_leave(&cq->lock);
	return done;
}

/* These are not inlined, so that an empty poll saves no registers. */
static noinline int tavor_poll_run(struct mthca_cq *cq, int count, struct ibv_wc *wc)
{
	return poll_run(cq, count, wc, false);
}

static noinline int memfree_poll_run(struct mthca_cq *cq, int count, struct ibv_wc *wc)
{
	return poll_run(cq, count, wc, true);
}

static noinline int poll_shut(struct mthca_cq *cq, int count, struct ibv_wc *wc)
{
	if (count < 1)
		return 0;
	if (mthca_lock_reopens(&cq->lock))
		return ibv_poll_cq(&cq->verbs.cq, count, wc);
	return poll_slowly(cq, count, wc, 0);
}

/* The CQ has been entered.  A poll's CQEs take up room until they are reported. */
static noinline int poll_in_batches(struct mthca_cq *cq, int count, struct ibv_wc *wc)
{
	int batch = cq->batch, done = 0, more;

	mthca_leave(&cq->lock);
	for (; done < count; done += more) {
		more = ibv_poll_cq(&cq->verbs.cq, min(batch, count - done), wc + done);
		if (more < batch)
			return more < 0 ? done ?: more : done + more;
	}
	return done;
}

static __always_inline int poll_cq(struct ibv_cq *ibcq, int count, struct ibv_wc *wc, bool memfree)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	if (!mthca_enter(&cq->lock))
		return poll_shut(cq, count, wc);
	if (!mthca_cqe_valid(cq->queue.cursor)) {
		mthca_leave(&cq->lock);
		return 0;
	}
	if (unlikely((u32)count - 1 >= cq->batch))
		return poll_in_batches(cq, count, wc);
	return memfree ? memfree_poll_run(cq, count, wc) : tavor_poll_run(cq, count, wc);
}

int mthca_tavor_poll_cq(struct ibv_cq *ibcq, int count, struct ibv_wc *wc)
{
	return poll_cq(ibcq, count, wc, false);
}

int mthca_memfree_poll_cq(struct ibv_cq *ibcq, int count, struct ibv_wc *wc)
{
	return poll_cq(ibcq, count, wc, true);
}

/*
 * A session leaves the CQ after each completion, since the program may call any verb before it
 * asks for the next.  In Tavor mode it spares doorbells while there are more CQEs to come.
 */
static __always_inline struct mthca_cq *session_cq(struct ibv_cq_ex *ex)
{
	return container_of(ex, struct mthca_cq, verbs.cq_ex);
}

static __always_inline int show_current(struct mthca_cq *cq)
{
	cq->verbs.cq_ex.status = cq->current.status;
	cq->verbs.cq_ex.wr_id = cq->current.wr_id;
	return 0;
}

static noinline int next_slowly(struct mthca_cq *cq)
{
	int done = ibv_poll_cq(&cq->verbs.cq, 1, &cq->current);

	return done > 0 ? show_current(cq) : -done ?: ENOENT;
}

static __always_inline int next_poll(struct ibv_cq_ex *ex, bool memfree)
{
	struct mthca_cq *cq = session_cq(ex);
	struct mthca_cqe *cqe;
	u32 head;

	if (!mthca_enter(&cq->lock))
		return next_slowly(cq);

	cqe = cq->queue.cursor;
	if (!mthca_cqe_valid(cqe)) {
		mthca_leave(&cq->lock);
		return ENOENT;
	}
	if (unlikely(!take_due(cq, cqe, &cq->current, memfree))) {
		mthca_leave(&cq->lock);
		return next_slowly(cq);
	}

	cqe = pass_cqe(cq, cqe);
	cq->queue.cursor = cqe;
	head = cq->queue.head + 1;
	WRITE_ONCE(cq->queue.head, head);
	if (memfree || !mthca_cqe_valid(cqe) || head - cq->reported >= cq->batch)
		__mthca_cq_report(cq, head, memfree);
	mthca_leave(&cq->lock);
	return show_current(cq);
}

static int tavor_next_poll(struct ibv_cq_ex *ex)
{
	return next_poll(ex, false);
}

static int memfree_next_poll(struct ibv_cq_ex *ex)
{
	return next_poll(ex, true);
}

static __cold noinline int refuse_session(struct mthca_cq *cq, u32 comp_mask)
{
	return mthca_check_limit(mthca_cq_context(cq), "comp_mask", comp_mask, 0);
}

static int start_single(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	if (unlikely(attr->comp_mask))
		return refuse_session(session_cq(ex), attr->comp_mask);
	return ex->next_poll(ex);
}

static noinline void report_rest(struct mthca_cq *cq)
{
	if (mthca_enter(&cq->lock)) {
		mthca_cq_report(cq);
		mthca_leave(&cq->lock);
	} else {
		mthca_lock_as_owner(&cq->lock);
		mthca_cq_report(cq);
		mthca_cq_unlock(cq);
	}
}

static void end_single(struct ibv_cq_ex *ex)
{
	struct mthca_cq *cq = session_cq(ex);

	if (unlikely(READ_ONCE(cq->queue.head) != READ_ONCE(cq->reported)))
		report_rest(cq);
}

static int start_shared(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	int err;

	mthca_spin_lock(&session_cq(ex)->session);
	err = start_single(ex, attr);
	if (err)
		mthca_spin_unlock(&session_cq(ex)->session);
	return err;
}

static void end_shared(struct ibv_cq_ex *ex)
{
	end_single(ex);
	mthca_spin_unlock(&session_cq(ex)->session);
}

#define DEFINE_READER(type, reader, field)		\
static type reader(struct ibv_cq_ex *ex)		\
{							\
	return session_cq(ex)->current.field;		\
}

DEFINE_READER(enum ibv_wc_opcode, read_opcode, opcode)
DEFINE_READER(u32, read_vendor_err, vendor_err)
DEFINE_READER(u32, read_byte_len, byte_len)
DEFINE_READER(__be32, read_imm_data, imm_data)
DEFINE_READER(u32, read_qp_num, qp_num)
DEFINE_READER(u32, read_src_qp, src_qp)
DEFINE_READER(unsigned int, read_wc_flags, wc_flags)
DEFINE_READER(u32, read_slid, slid)
DEFINE_READER(u8, read_sl, sl)
DEFINE_READER(u8, read_dlid_path_bits, dlid_path_bits)

void mthca_cq_init_sessions(struct mthca_cq *cq)
{
	struct ibv_cq_ex *ex = &cq->verbs.cq_ex;

	ex->start_poll = cq->single ? start_single : start_shared;
	ex->next_poll = cq->queue.memfree ? memfree_next_poll : tavor_next_poll;
	ex->end_poll = cq->single ? end_single : end_shared;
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
