/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* From a successful CQE to a work completion, for both interfaces and both generations. */
#ifndef MTHCA_COMPLETION_H
#define MTHCA_COMPLETION_H

#include "cq.h"
#include "srq.h"

#define MTHCA_GOOD_CHECKSUM 0xffff

static __always_inline void mthca_fill_datagram(struct ibv_wc *wc, const struct mthca_cqe *cqe,
						bool memfree)
{
	u32 source = be32_to_cpu(cqe->source), source_qpn = be32_to_cpu(cqe->source_qpn);

	wc->src_qp = FIELD_GET(MTHCA_NUMBER, source_qpn);
	wc->slid = FIELD_GET(MTHCA_CQE_SLID, source);
	wc->sl = FIELD_GET(MTHCA_CQE_SL, source);
	wc->dlid_path_bits = FIELD_GET(MTHCA_CQE_PATH_BITS, source);
	if (source & MTHCA_CQE_HAS_GRH)
		wc->wc_flags |= IBV_WC_GRH;
	if (memfree && (source & MTHCA_CQE_IP_HEADER_GOOD) &&
	    (cqe->checksum_high << 8 | FIELD_GET(MTHCA_CQE_CHECKSUM_LOW, source_qpn)) ==
	    MTHCA_GOOD_CHECKSUM)
		wc->wc_flags |= IBV_WC_IP_CSUM_OK;
}

/* Fill in all but wr_id.  @detail is a send's opcode, or whether a receive is a datagram. */
static __always_inline void mthca_fill_success(struct ibv_wc *wc, const struct mthca_cqe *cqe,
					       u8 detail, bool is_send, bool memfree)
{
	wc->status = IBV_WC_SUCCESS;
	wc->opcode = is_send ? detail : IBV_WC_RECV;
	wc->vendor_err = 0;
	wc->byte_len = be32_to_cpu(cqe->bytes);
	wc->qp_num = be32_to_cpu(cqe->qpn);
	memset(&wc->src_qp, 0, sizeof(*wc) - offsetof(struct ibv_wc, src_qp));
	if (is_send)
		return;

	if (unlikely(cqe->opcode & MTHCA_PACKET_WITH_IMM)) {
		wc->wc_flags = IBV_WC_WITH_IMM;
		wc->imm_data = cqe->immediate;
		if (cqe->opcode & MTHCA_PACKET_OF_WRITE)
			wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
	}
	if (unlikely(detail))
		mthca_fill_datagram(wc, cqe, memfree);
}

static __always_inline bool mthca_take_from_srq(struct mthca_srq *srq, u32 address, u64 *wr_id)
{
	bool posted;

	if (!srq || !mthca_enter(&srq->lock))
		return false;
	posted = mthca_srq_queue_complete(&srq->queue, address, wr_id);
	mthca_leave(&srq->lock);
	return posted;
}

static __always_inline bool mthca_take_due_from(struct mthca_cq *cq, const struct mthca_cqe *cqe,
						struct ibv_wc *wc, bool is_send, bool session,
						bool memfree)
{
	struct mthca_work *work = cq->recent[is_send];
	struct mthca_slot *slot;
	u64 wr_id;
	u8 detail;

	if (unlikely(work->wq.qpn != cqe->qpn)) {
		work = mthca_cq_find(cq, cqe->qpn, is_send);
		if (!work)
			return false;
	}

	/* A queue that uses an SRQ has no slots. */
	if (mthca_wq_find_due(&work->wq, be32_to_cpu(cqe->wqe), &slot)) {
		wr_id = slot->wr_id;
		detail = is_send ? slot->completion : work->wq.datagrams;
		mthca_wq_retire(&work->wq, slot);
	} else if (!is_send && mthca_take_from_srq(work->srq, be32_to_cpu(cqe->wqe), &wr_id)) {
		detail = work->wq.datagrams;
	} else {
		return false;
	}

	if (!session) {
		wc->wr_id = wr_id;
		mthca_fill_success(wc, cqe, detail, is_send, memfree);
	} else {
		cq->verbs.cq_ex.wr_id = wr_id;
		cq->verbs.cq_ex.status = IBV_WC_SUCCESS;
		cq->undecoded = *cqe;
	}
	return true;
}

/* The dword of a CQE that has its owner, its queue, and whether it is an error. */
static __always_inline __be32 mthca_cqe_kind(const struct mthca_cqe *cqe)
{
	return READ_ONCE(cqe->kind);
}

static __always_inline bool mthca_kind_is_valid(__be32 kind)
{
	return !(kind & cpu_to_be32(MTHCA_CARD_OWNS));
}

/*
 * Take @cqe, which is valid, into @wc or for the @session, if it is a success and is due.
 * False leaves all as it was.
 */
static __always_inline bool mthca_take_due(struct mthca_cq *cq, const struct mthca_cqe *cqe,
					   __be32 kind, struct ibv_wc *wc, bool session,
					   bool memfree)
{
	udma_from_device_barrier();
	kind &= cpu_to_be32(MTHCA_CQE_KIND);
	if (likely(kind == cpu_to_be32(MTHCA_CQE_GOOD_RECV)))
		return mthca_take_due_from(cq, cqe, wc, false, session, memfree);
	return kind == cpu_to_be32(MTHCA_CQE_GOOD_SEND) &&
	       mthca_take_due_from(cq, cqe, wc, true, session, memfree);
}

/* Give @cqe back to the card, and return the next.  On the quick way there is one ring. */
static __always_inline struct mthca_cqe *mthca_pass_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	mthca_cqe_release(cqe);
	if (unlikely(++cqe == cq->queue.run_end))
		cqe -= cq->queue.ring->mask + 1;
	return cqe;
}

/* The completion of a request that has no successful CQE. */
static inline struct ibv_wc mthca_outcome(const struct mthca_work *work,
					  const struct mthca_slot *slot, enum ibv_wc_status status)
{
	return (struct ibv_wc){
		.wr_id = slot->wr_id,
		.status = status,
		.opcode = slot->completion,
		.qp_num = work->qp_num,
	};
}

#endif
