// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Writing the WQEs of RC, UC and UD sends. */

#include "wq.h"
#include "wqe.h"

#define RC	BIT(IB_QPT_RC)
#define UC	BIT(IB_QPT_UC)
#define UD	BIT(IB_QPT_UD)

enum segments { MESSAGE, REMOTE, ATOMIC };

static const struct operation {
	u8 services;
	u8 segments;
	u8 opcode;
	u8 completion;
} operations[] = {
	[IB_WR_SEND]		= { RC | UC | UD, MESSAGE, MTHCA_OP_SEND, IB_WC_SEND },
	[IB_WR_SEND_WITH_IMM]	= { RC | UC | UD, MESSAGE, MTHCA_OP_SEND_IMM, IB_WC_SEND },
	/* The wire has no way to say it; the receiver invalidates by itself. */
	[IB_WR_SEND_WITH_INV]	= { RC, MESSAGE, MTHCA_OP_SEND, IB_WC_SEND },
	[IB_WR_RDMA_WRITE]	= { RC | UC, REMOTE, MTHCA_OP_WRITE, IB_WC_RDMA_WRITE },
	[IB_WR_RDMA_WRITE_WITH_IMM] = { RC | UC, REMOTE, MTHCA_OP_WRITE_IMM, IB_WC_RDMA_WRITE },
	[IB_WR_RDMA_READ]	= { RC, REMOTE, MTHCA_OP_READ, IB_WC_RDMA_READ },
	[IB_WR_ATOMIC_CMP_AND_SWP] = { RC, ATOMIC, MTHCA_OP_COMPARE_SWAP, IB_WC_COMP_SWAP },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { RC, ATOMIC, MTHCA_OP_FETCH_ADD, IB_WC_FETCH_ADD },
	[IB_WR_MASKED_ATOMIC_CMP_AND_SWP] = {
		RC, ATOMIC, MTHCA_OP_COMPARE_SWAP, IB_WC_MASKED_COMP_SWAP
	},
	[IB_WR_MASKED_ATOMIC_FETCH_AND_ADD] = {
		RC, ATOMIC, MTHCA_OP_FETCH_ADD, IB_WC_MASKED_FETCH_ADD
	},
};

/* As in other drivers, an inline SGE's address is a kernel virtual one. */
static noinline void *write_inline(struct mthca_inline *segment,
				   const struct mthca_send_rules *rules,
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

static __always_inline void *write_payload(void *segment, const struct mthca_send_rules *rules,
					   const struct ib_send_wr *wr, bool outgoing,
					   struct mthca_excess *excess)
{
	if (unlikely(wr->send_flags & IB_SEND_INLINE) && outgoing)
		return write_inline(segment, rules, wr, excess);
	return mthca_write_list(segment, wr->sg_list, wr->num_sge, rules->max_sge, excess);
}

/* Write what @wr sends and return its end, or NULL with @excess set. */
void *mthca_write_payload(void *segment, const struct mthca_send_rules *rules,
			  const struct ib_send_wr *wr, struct mthca_excess *excess)
{
	return write_payload(segment, rules, wr, true, excess);
}

static void *write_remote(struct mthca_remote *remote, u64 address, u32 key)
{
	*remote = (struct mthca_remote){ cpu_to_be64(address), cpu_to_be32(key) };
	return remote + 1;
}

static void *write_datagram(struct mthca_datagram *datagram, const struct ib_ud_wr *wr,
			    const union mthca_vector *vector)
{
	datagram->vector = *vector;
	datagram->qpn = cpu_to_be32(wr->remote_qpn & MTHCA_NUMBER);
	datagram->qkey = cpu_to_be32(wr->remote_qkey);
	datagram->reserved = 0;
	return datagram + 1;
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

static void *write_atomic(void *segment, const struct ib_atomic_wr *wr, u8 opcode)
{
	struct mthca_atomic *atomic = write_remote(segment, wr->remote_addr, wr->rkey);
	bool add = opcode == MTHCA_OP_FETCH_ADD;

	atomic->operand = cpu_to_be64(add ? wr->compare_add : wr->swap);
	atomic->compare = cpu_to_be64(add ? 0 : wr->compare_add);
	return atomic + 1;
}

/* Note what announcing and completing the WQE that ends at @end will need. */
void mthca_describe_send(struct mthca_slot *slot, const struct ib_send_wr *wr,
			 const void *end, u8 opcode, u8 completion)
{
	slot->gated = false;
	slot->opcode = opcode;
	slot->size = mthca_units(slot->wqe, end) |
		     (wr->send_flags & IB_SEND_FENCE ? MTHCA_WQE_FENCE : 0);
	slot->completion = completion;
}

/**
 * mthca_write_send() - write the WQE for a request
 * @slot: where; its link is not touched
 * @rules: what the QP allows
 * @wr: the request
 * @vector: a UD request's destination, else NULL
 * @bad: says why, when -EINVAL is returned
 *
 * Return: 0 or -EINVAL.
 */
int mthca_write_send(struct mthca_slot *slot, const struct mthca_send_rules *rules,
		     const struct ib_send_wr *wr, const union mthca_vector *vector,
		     struct mthca_bad_send *bad)
{
	struct mthca_wqe *wqe = slot->wqe;
	const struct operation *op;
	void *segment = wqe + 1;

	if (unlikely((u32)wr->opcode >= ARRAY_SIZE(operations) ||
		     !(operations[wr->opcode].services & BIT(rules->type))))
		return mthca_bad_send(bad, "this type of QP has no such opcode");
	op = &operations[wr->opcode];

	wqe->flags = mthca_send_flags(wr->send_flags);
	wqe->immediate = wr->ex.imm_data;

	if (vector) {
		segment = write_datagram(segment, ud_wr(wr), vector);
		if (wr->send_flags & IB_SEND_IP_CSUM)
			wqe->flags |= cpu_to_be32(MTHCA_WQE_CHECKSUMS);
	} else if (op->segments == REMOTE) {
		segment = write_remote(segment, rdma_wr(wr)->remote_addr, rdma_wr(wr)->rkey);
	} else if (unlikely(op->segments == ATOMIC)) {
		bad->problem = atomic_problem(atomic_wr(wr));
		if (bad->problem)
			return -EINVAL;
		segment = write_atomic(segment, atomic_wr(wr), op->opcode);
	}

	segment = write_payload(segment, rules, wr, op->opcode < MTHCA_OP_READ, &bad->excess);
	if (unlikely(!segment))
		return mthca_bad_send(bad, NULL);

	mthca_describe_send(slot, wr, segment, op->opcode, op->completion);
	return 0;
}

/* Stands in for work that the driver does itself, and completes in its place. */
void mthca_write_nop(struct mthca_slot *slot, const struct ib_send_wr *wr,
		     enum ib_wc_opcode completion)
{
	slot->wqe->flags = mthca_send_flags(wr->send_flags & IB_SEND_SIGNALED);
	slot->wqe->immediate = 0;
	mthca_describe_send(slot, wr, slot->wqe + 1, MTHCA_OP_NOP, completion);
}
