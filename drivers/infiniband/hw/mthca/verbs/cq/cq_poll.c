// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Polling kernel CQs.  A poll takes the run of successful CQEs that are due, in a
 * loop that is compiled once for Tavor mode and once for mem-free cards.  If that
 * meets anything else, the rest is taken one CQE at a time.
 */

#include "cq.h"

#define GOOD_CHECKSUM 0xffff

static enum ib_wc_status status_of(u8 syndrome)
{
	static const u8 statuses[] = {
		[0x01] = IB_WC_LOC_LEN_ERR,
		[0x02] = IB_WC_LOC_QP_OP_ERR,
		[0x04] = IB_WC_LOC_PROT_ERR,
		[MTHCA_SYNDROME_FLUSHED] = IB_WC_WR_FLUSH_ERR,
		[0x06] = IB_WC_MW_BIND_ERR,
		[0x10] = IB_WC_BAD_RESP_ERR,
		[0x11] = IB_WC_LOC_ACCESS_ERR,
		[0x12] = IB_WC_REM_INV_REQ_ERR,
		[0x13] = IB_WC_REM_ACCESS_ERR,
		[0x14] = IB_WC_REM_OP_ERR,
		[0x15] = IB_WC_RETRY_EXC_ERR,
		[0x16] = IB_WC_RNR_RETRY_EXC_ERR,
	};

	if (syndrome < ARRAY_SIZE(statuses) && statuses[syndrome])
		return statuses[syndrome];
	return IB_WC_GENERAL_ERR;
}

static __always_inline struct mthca_wq *wq_named_in(struct mthca_cq *cq,
						    const struct mthca_cqe *cqe, bool is_send)
{
	struct mthca_wq *wq = cq->recent[is_send];

	return likely(wq->qpn == cqe->qpn && wq->qp) ? wq : mthca_cq_find_wq(cq, cqe->qpn, is_send);
}

static __always_inline bool checksum_is_good(const struct mthca_cqe *cqe)
{
	return (cqe->source & cpu_to_be32(MTHCA_CQE_IP_HEADER_GOOD)) &&
	       (cqe->checksum_high << 8 | be32_get_bits(cqe->source_qpn, MTHCA_CQE_CHECKSUM_LOW)) ==
	       GOOD_CHECKSUM;
}

static __always_inline void fill_datagram(struct ib_wc *wc, const struct mthca_cqe *cqe,
					  bool memfree)
{
	u32 source = be32_to_cpu(cqe->source);
	const struct ib_qp *qp = wc->qp;

	wc->src_qp = be32_get_bits(cqe->source_qpn, MTHCA_NUMBER);
	wc->slid = FIELD_GET(MTHCA_CQE_SLID, source);
	wc->sl = FIELD_GET(MTHCA_CQE_SL, source);
	wc->dlid_path_bits = FIELD_GET(MTHCA_CQE_PATH_BITS, source);
	wc->pkey_index = 0;
	wc->port_num = qp->port;
	if (source & MTHCA_CQE_HAS_GRH)
		wc->wc_flags |= IB_WC_GRH;
	if (memfree && checksum_is_good(cqe))
		wc->wc_flags |= IB_WC_IP_CSUM_OK;

	/* QP1 has the P_Key index where others have immediate data. */
	if (unlikely(qp->qp_type == IB_QPT_GSI)) {
		wc->pkey_index = be32_get_bits(cqe->immediate, MTHCA_CQE_PKEY_INDEX);
		wc->wc_flags &= ~IB_WC_WITH_IMM;
	}
}

static __always_inline void fill_success(struct ib_wc *wc, const struct mthca_wq *wq,
					 const struct mthca_cqe *cqe, enum ib_wc_opcode opcode,
					 bool is_send, bool memfree)
{
	u32 bytes = be32_to_cpu(cqe->bytes);

	wc->status = IB_WC_SUCCESS;
	wc->opcode = opcode;
	wc->vendor_err = 0;
	wc->byte_len = bytes;
	wc->qp = wq->qp;
	wc->wc_flags = 0;
	if (is_send)
		return;

	if (unlikely(cqe->opcode & MTHCA_PACKET_WITH_IMM)) {
		wc->wc_flags = IB_WC_WITH_IMM;
		wc->ex.imm_data = cqe->immediate;
		if (cqe->opcode & MTHCA_PACKET_OF_WRITE)
			wc->opcode = IB_WC_RECV_RDMA_WITH_IMM;
	}
	if (wq->datagrams)
		fill_datagram(wc, cqe, memfree);
}

static void drop_bad_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	struct mthca_log *log = mthca_cq_dev(cq)->log;

	mthca_count(log, MTHCA_BAD_CQES);
	mthca_complain(log, "CQ %u: dropped a CQE for WQE %#x of QP %#x, which was not posted",
		       cq->hook.cqn, be32_to_cpu(cqe->wqe), be32_to_cpu(cqe->qpn));
	mthca_cq_queue_pop(&cq->queue, cqe);
}

/*
 * A later request's CQE has come.  End @lost, or its owner would wait for ever.  A MAD
 * must not fail: if it has been answered, the core would end its query a second time.
 */
static bool take_overtaken(struct mthca_cq *cq, struct mthca_wq *wq, struct mthca_slot *lost,
			   struct ib_wc *wc)
{
	mthca_count(mthca_cq_dev(cq)->log, MTHCA_BAD_CQES);
	mthca_complain(mthca_cq_dev(cq)->log, "CQ %u: no CQE came for WQE %#x of QP %#x",
		       cq->hook.cqn, lost->address, be32_to_cpu(wq->qpn));
	mthca_wq_describe(wq, lost,
			  mthca_wq_sends_datagrams(wq) ? IB_WC_SUCCESS : IB_WC_GENERAL_ERR, wc);
	return mthca_wq_conclude(wq, lost, wc);
}

static void fill_outcome(struct mthca_cq *cq, struct ib_wc *wc, const struct mthca_wq *wq,
			 const struct mthca_cqe *cqe)
{
	if (!mthca_cqe_failed(cqe)) {
		fill_success(wc, wq, cqe, wc->opcode, wq->is_send, cq->queue.memfree);
		return;
	}

	wc->status = status_of(cqe->syndrome);
	wc->vendor_err = cqe->vendor_code;
	if (wc->status == IB_WC_RNR_RETRY_EXC_ERR)
		mthca_count(mthca_cq_dev(cq)->log, MTHCA_RNR_RETRIES_EXHAUSTED);
}

static bool take_from_wq(struct mthca_cq *cq, struct mthca_wq *wq, struct mthca_cqe *cqe,
			 struct ib_wc *wc)
{
	struct mthca_slot *slot = mthca_wq_lookup(wq, mthca_cqe_address(cq, wq, cqe));
	struct mthca_slot *lost;

	if (!slot) {
		drop_bad_cqe(cq, cqe);
		return false;
	}

	lost = mthca_wq_overtaken(wq, slot);
	if (lost)
		return take_overtaken(cq, wq, lost, wc);

	mthca_wq_describe(wq, slot, IB_WC_SUCCESS, wc);
	fill_outcome(cq, wc, wq, cqe);
	if (wc->status == IB_WC_SUCCESS || cq->queue.memfree ||
	    !mthca_wq_expand_error(wq, slot, cqe))
		mthca_cq_queue_pop(&cq->queue, cqe);
	if (mthca_wq_conclude(wq, slot, wc))
		return true;

	if (mthca_wq_holds_too_many(wq))
		mthca_sync_hurry(&mthca_cq_dev(cq)->hca->sync, wq->holds.at[0].ticket);
	return false;
}

static bool take_from_srq(struct mthca_cq *cq, struct mthca_wq *wq, struct mthca_cqe *cqe,
			  struct ib_wc *wc)
{
	*wc = (struct ib_wc){ .opcode = IB_WC_RECV, .qp = wq->qp };
	if (!mthca_srq_queue_complete(wq->srq, mthca_cqe_address(cq, wq, cqe), &wc->wr_id)) {
		drop_bad_cqe(cq, cqe);
		return false;
	}

	fill_outcome(cq, wc, wq, cqe);
	mthca_cq_queue_pop(&cq->queue, cqe);
	return true;
}

/**
 * mthca_cq_take_cqe() - make one step with the oldest CQE, whatever it is
 * @cq: locked
 * @cqe: from mthca_cq_queue_peek().  It stays if it has more to tell.
 * @wc: room for one completion
 *
 * Return: whether @wc was filled.
 */
bool mthca_cq_take_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe, struct ib_wc *wc)
{
	struct mthca_wq *wq = wq_named_in(cq, cqe, mthca_cqe_of_send(cqe));

	if (mthca_cqe_is_void(cqe)) {
		cq->purged++;
	} else if (!wq) {
		drop_bad_cqe(cq, cqe);
		return false;
	} else if (wq->srq) {
		return take_from_srq(cq, wq, cqe, wc);
	} else if (mthca_wq_wants_cqe(wq, cqe)) {
		return take_from_wq(cq, wq, cqe, wc);
	}
	mthca_cq_queue_pop(&cq->queue, cqe);
	return false;
}

/* Go on with a poll for @count completions, of which @done are in @first, and unlock the CQ. */
static noinline int poll_stepwise(struct mthca_cq *cq, int count, struct ib_wc *first, int done,
				  unsigned long flags)
	__releases(&cq->lock)
{
	struct ib_wc *end = first + count, *wc = first + done;
	struct mthca_cqe *cqe;

	for (;;) {
		unsigned int idle_steps = 0;

		do {
			if (mthca_cq_has_own(cq))
				wc = mthca_cq_take_own(cq, wc, end);
			cqe = wc < end ? mthca_cq_queue_peek(&cq->queue) : NULL;
			if (cqe && mthca_cq_take_cqe(cq, cqe, wc))
				wc++;
			else
				idle_steps++;
		} while (cqe && idle_steps < MTHCA_CQ_STEP);

		mthca_cq_report(cq, cq->queue.memfree);
		mthca_cq_unlock(cq, flags);
		if (!cqe)
			return wc - first;
		flags = mthca_cq_lock(cq);
	}
}

static __always_inline bool take_due_from(struct mthca_cq *cq, const struct mthca_cqe *cqe,
					  struct ib_wc *wc, bool is_send, bool memfree)
{
	enum ib_wc_opcode opcode = IB_WC_RECV;
	struct mthca_wq *wq = cq->recent[is_send];
	struct mthca_slot *slot;

	if (unlikely(wq->qpn != cqe->qpn)) {
		wq = mthca_cq_find_wq(cq, cqe->qpn, is_send);
		if (!wq)
			return false;
	}

	/* A queue that uses an SRQ has no slots. */
	if (mthca_wq_find_due(wq, be32_to_cpu(cqe->wqe), &slot)) {
		wc->wr_id = slot->wr_id;
		if (is_send)
			opcode = slot->completion;
		mthca_wq_retire(wq, slot);
	} else if (is_send || !wq->srq ||
		   !mthca_srq_queue_complete(wq->srq, be32_to_cpu(cqe->wqe), &wc->wr_id)) {
		return false;
	}
	fill_success(wc, wq, cqe, opcode, is_send, memfree);
	return true;
}

/* Take a successful CQE whose turn it is.  False leaves all as it was. */
static __always_inline bool take_due(struct mthca_cq *cq, const struct mthca_cqe *cqe,
				     struct ib_wc *wc, bool memfree)
{
	__be32 kind = READ_ONCE(cqe->kind) & cpu_to_be32(MTHCA_CQE_KIND);

	dma_rmb();
	if (likely(kind == cpu_to_be32(MTHCA_CQE_GOOD_SEND)))
		return take_due_from(cq, cqe, wc, true, memfree);
	return kind == cpu_to_be32(MTHCA_CQE_GOOD_RECV) &&
	       take_due_from(cq, cqe, wc, false, memfree);
}

static __always_inline int poll_run(struct mthca_cq *cq, int count, struct ib_wc *wc, bool memfree)
{
	unsigned long flags = mthca_cq_lock(cq);
	struct mthca_cqe *cqe = cq->queue.cursor;
	struct mthca_cqe *limit = mthca_cq_queue_limit(&cq->queue, count);
	int done = 0;

	if (likely(!cq->attention)) {
		for (; cqe < limit && take_due(cq, cqe, wc, memfree); cqe++, wc++)
			mthca_cqe_release(cqe);
		done = mthca_cq_queue_skip_to(&cq->queue, cqe);

		if (likely(done == count || !mthca_cqe_valid(cqe))) {
			__mthca_cq_report(cq, memfree);
			__mthca_cq_unlock(cq, flags);
			return done;
		}
	}
	return poll_stepwise(cq, count, wc - done, done, flags);
}

/* These are not inlined, so that an empty poll saves no registers. */
static noinline int tavor_poll_run(struct mthca_cq *cq, int count, struct ib_wc *wc)
{
	return poll_run(cq, count, wc, false);
}

static noinline int memfree_poll_run(struct mthca_cq *cq, int count, struct ib_wc *wc)
{
	return poll_run(cq, count, wc, true);
}

static __always_inline bool is_idle(struct mthca_cq *cq)
{
	bool idle;

	preempt_disable();
	idle = __mthca_cq_is_idle(cq);
	preempt_enable();
	return idle;
}

int mthca_tavor_poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	return is_idle(cq) ? 0 : tavor_poll_run(cq, count, wc);
}

int mthca_memfree_poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	return is_idle(cq) ? 0 : memfree_poll_run(cq, count, wc);
}
