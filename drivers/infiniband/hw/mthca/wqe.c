// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rarer parts of send WQEs. */

#include "wqe.h"

#define RC	BIT(IB_QPT_RC)
#define UC	BIT(IB_QPT_UC)
#define UD	BIT(IB_QPT_UD)

const struct mthca_operation mthca_operations[] = {
	[IB_WR_SEND]		= { RC | UC | UD, MTHCA_MESSAGE, MTHCA_OP_SEND, IB_WC_SEND },
	[IB_WR_SEND_WITH_IMM]	= { RC | UC | UD, MTHCA_MESSAGE, MTHCA_OP_SEND_IMM, IB_WC_SEND },
	/* The wire has no way to say it; the receiver invalidates by itself. */
	[IB_WR_SEND_WITH_INV]	= { RC, MTHCA_MESSAGE, MTHCA_OP_SEND, IB_WC_SEND },
	[IB_WR_RDMA_WRITE]	= { RC | UC, MTHCA_REMOTE, MTHCA_OP_WRITE, IB_WC_RDMA_WRITE },
	[IB_WR_RDMA_WRITE_WITH_IMM] = {
		RC | UC, MTHCA_REMOTE, MTHCA_OP_WRITE_IMM, IB_WC_RDMA_WRITE
	},
	[IB_WR_RDMA_READ]	= { RC, MTHCA_REMOTE, MTHCA_OP_READ, IB_WC_RDMA_READ },
	[IB_WR_ATOMIC_CMP_AND_SWP] = { RC, MTHCA_ATOMIC, MTHCA_OP_COMPARE_SWAP, IB_WC_COMP_SWAP },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { RC, MTHCA_ATOMIC, MTHCA_OP_FETCH_ADD, IB_WC_FETCH_ADD },
	[IB_WR_MASKED_ATOMIC_CMP_AND_SWP] = {
		RC, MTHCA_ATOMIC, MTHCA_OP_COMPARE_SWAP, IB_WC_MASKED_COMP_SWAP
	},
	[IB_WR_MASKED_ATOMIC_FETCH_AND_ADD] = {
		RC, MTHCA_ATOMIC, MTHCA_OP_FETCH_ADD, IB_WC_MASKED_FETCH_ADD
	},
};

/* As in other drivers, an inline SGE's address is a kernel virtual one. */
void *mthca_write_inline(struct mthca_inline *segment, const struct mthca_send_rules *rules,
			 const struct ib_send_wr *wr, struct mthca_excess *excess)
{
	u8 *data = segment->data;
	u64 total = 0;
	int i;

	if (mthca_exceeds(excess, "num_sge", (u32)wr->num_sge, rules->max_sge))
		return NULL;
	for (i = 0; i < wr->num_sge; i++)
		total += wr->sg_list[i].length;
	if (mthca_exceeds(excess, "inline data", total, rules->max_inline))
		return NULL;
	if (!total)
		return segment;

	segment->length = cpu_to_be32(MTHCA_INLINE | total);
	for (i = 0; i < wr->num_sge; i++) {
		memcpy(data, (void *)(uintptr_t)wr->sg_list[i].addr, wr->sg_list[i].length);
		data += wr->sg_list[i].length;
	}
	return (void *)segment + ALIGN(sizeof(*segment) + total, MTHCA_WQE_UNIT);
}

/* The card has only the plain atomics, which some masks amount to. */
static const char *atomic_problem(const struct ib_atomic_wr *wr)
{
	if (wr->wr.num_sge != 1 || wr->wr.sg_list->length != sizeof(u64))
		return "an atomic takes exactly one SGE, of 8 bytes";
	if (wr->wr.opcode == IB_WR_MASKED_ATOMIC_FETCH_AND_ADD && wr->compare_add_mask)
		return "the card cannot stop the carry of an atomic add";
	if (wr->wr.opcode == IB_WR_MASKED_ATOMIC_CMP_AND_SWP &&
	    (wr->compare_add_mask & wr->swap_mask) != U64_MAX)
		return "the card cannot mask a compare-and-swap";
	return NULL;
}

/* Returns the end of the segments, or NULL with @problem set. */
void *mthca_write_atomic(void *segment, const struct ib_atomic_wr *wr, u8 opcode,
			 const char **problem)
{
	bool add = opcode == MTHCA_OP_FETCH_ADD;
	struct mthca_atomic *atomic;

	*problem = atomic_problem(wr);
	if (*problem)
		return NULL;

	atomic = mthca_write_remote(segment, wr->remote_addr, wr->rkey);
	atomic->operand = cpu_to_be64(add ? wr->compare_add : wr->swap);
	atomic->compare = cpu_to_be64(add ? 0 : wr->compare_add);
	return atomic + 1;
}

/* Stands in for work that the driver does itself, and completes in its place. */
void mthca_write_nop(struct mthca_slot *slot, const struct ib_send_wr *wr,
		     enum ib_wc_opcode completion)
{
	slot->wqe->flags = mthca_send_flags(wr->send_flags & IB_SEND_SIGNALED);
	slot->wqe->immediate = 0;
	mthca_describe_send(slot, wr, slot->wqe + 1, MTHCA_OP_NOP, completion);
}
