/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* From a successful CQE to a work completion. */
#ifndef MTHCA_COMPLETION_H
#define MTHCA_COMPLETION_H

#include "cq.h"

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

/* Fill in all but wr_id. */
static __always_inline void mthca_fill_success(struct ibv_wc *wc, const struct mthca_work *work,
					       const struct mthca_cqe *cqe,
					       enum ibv_wc_opcode opcode, bool is_send,
					       bool memfree)
{
	wc->status = IBV_WC_SUCCESS;
	wc->opcode = opcode;
	wc->vendor_err = 0;
	wc->byte_len = be32_to_cpu(cqe->bytes);
	wc->qp_num = work->qp_num;
	memset(&wc->src_qp, 0, sizeof(*wc) - offsetof(struct ibv_wc, src_qp));
	if (is_send)
		return;

	if (unlikely(cqe->opcode & MTHCA_PACKET_WITH_IMM)) {
		wc->wc_flags = IBV_WC_WITH_IMM;
		wc->imm_data = cqe->immediate;
		if (cqe->opcode & MTHCA_PACKET_OF_WRITE)
			wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
	}
	if (unlikely(work->wq.datagrams))
		mthca_fill_datagram(wc, cqe, memfree);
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
