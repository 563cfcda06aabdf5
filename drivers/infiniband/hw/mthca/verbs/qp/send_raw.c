// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends on QP0 and QP1, whose packets the driver writes whole. */

#include <rdma/ib_cache.h>
#include <rdma/ib_pack.h>

#include "ah.h"
#include "qp.h"

#define MANAGEMENT_VL	15
#define USE_QPS_QKEY	BIT(31)

static void fill_routing(struct ib_ud_header *header, struct mthca_ah *ah, bool smi)
{
	const struct mthca_address *address = &ah->address;

	header->lrh.virtual_lane = smi ? MANAGEMENT_VL : 0;
	header->lrh.service_level = be32_get_bits(address->flow, MTHCA_ADDRESS_SL);
	header->lrh.destination_lid = cpu_to_be16(be32_get_bits(address->link, MTHCA_ADDRESS_DLID));
	/* The card adds the port's LID to the path bits. */
	header->lrh.source_lid = cpu_to_be16(be32_get_bits(address->link, MTHCA_ADDRESS_PATH_BITS));
	if (header->lrh.destination_lid == IB_LID_PERMISSIVE)
		header->lrh.source_lid = IB_LID_PERMISSIVE;

	if (!header->grh_present)
		return;

	header->grh.traffic_class = be32_get_bits(address->flow, MTHCA_ADDRESS_CLASS);
	header->grh.flow_label = address->flow & cpu_to_be32(MTHCA_ADDRESS_FLOW_LABEL);
	header->grh.hop_limit = be32_get_bits(address->pacing, MTHCA_ADDRESS_HOP_LIMIT);
	header->grh.source_gid = ah->ibah.sgid_attr->gid;
	memcpy(header->grh.destination_gid.raw, address->dgid, sizeof(address->dgid));
}

static void fill_transport(struct ib_ud_header *header, struct mthca_qp *qp,
			   const struct ib_ud_wr *wr, u16 pkey)
{
	header->bth.solicited_event = !!(wr->wr.send_flags & IB_SEND_SOLICITED);
	header->bth.pkey = cpu_to_be16(pkey);
	header->bth.destination_qpn = cpu_to_be32(wr->remote_qpn & MTHCA_NUMBER);
	header->bth.psn = cpu_to_be32(qp->raw_psn++ & MTHCA_NUMBER);
	header->deth.qkey = cpu_to_be32(wr->remote_qkey & USE_QPS_QKEY ? READ_ONCE(qp->qkey) :
									 wr->remote_qkey);
	header->deth.source_qpn = cpu_to_be32(qp->ibqp.qp_num);
	header->immediate_data = wr->wr.ex.imm_data;
}

static void write_control(struct mthca_wqe *wqe, const struct ib_ud_header *header, bool signalled)
{
	wqe->flags = cpu_to_be32((header->lrh.virtual_lane ? MTHCA_RAW_VL15 : 0) |
				 (header->lrh.source_lid == IB_LID_PERMISSIVE ?
				  MTHCA_RAW_KEEP_SLID : 0) |
				 FIELD_PREP(MTHCA_RAW_SL, header->lrh.service_level) |
				 (signalled ? MTHCA_WQE_SIGNAL : 0));
	wqe->immediate = be32_encode_bits(be16_to_cpu(header->lrh.destination_lid), MTHCA_RAW_DLID);
}

/* Zeros for the padding, and for the ICRC that the card puts in their place. */
static void *write_trailer(struct mthca_inline *segment, u32 padding)
{
	memset(segment, 0, MTHCA_WQE_UNIT);
	segment->length = cpu_to_be32(MTHCA_INLINE | (padding + MTHCA_RAW_ICRC_SIZE));
	return (void *)segment + MTHCA_WQE_UNIT;
}

static u64 payload_size(const struct ib_send_wr *wr)
{
	u64 total = 0;
	int i;

	for (i = 0; i < wr->num_sge; i++)
		total += wr->sg_list[i].length;
	return total;
}

/*
 * Like mthca_write_send().  The headers lie in the slot, behind the WQE.  The card
 * is pointed at them as at any other buffer, as the stock driver does.
 */
int mthca_write_raw_send(struct mthca_qp *qp, struct mthca_slot *slot,
			 const struct ib_ud_wr *wr, struct mthca_bad_send *bad)
{
	u32 offset = (1U << qp->sq.shape.stride_shift) - MTHCA_RAW_HEADER_MAX;
	struct mthca_pointer *first = mthca_first_pointer(slot->wqe);
	struct ib_sge headers = {
		.addr = mthca_buf_dma(&qp->mem.buf, slot->address + offset),
		.lkey = qp->ibqp.pd->local_dma_lkey,
	};
	bool immediate = wr->wr.opcode == IB_WR_SEND_WITH_IMM;
	bool smi = qp->rules.type == IB_QPT_SMI;
	struct mthca_ah *ah = to_mthca_ah(wr->ah);
	struct ib_ud_header header;
	u64 payload;
	void *end;
	u16 pkey;

	if (wr->wr.opcode != IB_WR_SEND && !immediate)
		return mthca_bad_send(bad, "this type of QP has no such opcode");
	if (ib_get_cached_pkey(qp->ibqp.device, qp->ibqp.port,
			       smi ? READ_ONCE(qp->pkey_index) : wr->pkey_index, &pkey))
		return mthca_bad_send(bad, "pkey_index is outside the port's table");

	end = mthca_write_payload(first + 1, &qp->rules, &wr->wr, &bad->excess);
	if (!end)
		return mthca_bad_send(bad, NULL);
	payload = payload_size(&wr->wr);
	if (mthca_exceeds(&bad->excess, "datagram size", payload,
			  ib_mtu_enum_to_int(mthca_qp_dev(qp)->mtu_cap)))
		return mthca_bad_send(bad, NULL);

	/* This fails only for the headers of RoCE. */
	ib_ud_header_init(payload, 1, 0, 0, be32_get_bits(ah->address.link, MTHCA_ADDRESS_HAS_GRH),
			  0, 0, immediate, &header);
	fill_routing(&header, ah, smi);
	fill_transport(&header, qp, wr, pkey);

	write_control(slot->wqe, &header,
		      qp->sq.signal_all || (wr->wr.send_flags & IB_SEND_SIGNALED));
	headers.length = ib_ud_header_pack(&header, (void *)slot->wqe + offset);
	mthca_write_pointer(first, &headers, headers.length);
	end = write_trailer(end, header.bth.pad_count);
	/* Immediate data is among the headers, so to the card it is a plain send. */
	mthca_describe_send(slot, &wr->wr, end, MTHCA_OP_SEND, IB_WC_SEND);
	return 0;
}
