// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Writing any WQE that the verbs allow, or finding why they do not. */

#include "wqe.h"

#define RC	BIT(IB_QPT_RC)
#define UC	BIT(IB_QPT_UC)
#define UD	BIT(IB_QPT_UD)

static const struct mthca_operation operations[] = {
	[IB_WR_SEND]		= { MTHCA_OP_SEND, IB_WC_SEND, MTHCA_MESSAGE, RC | UC | UD },
	[IB_WR_SEND_WITH_IMM]	= { MTHCA_OP_SEND_IMM, IB_WC_SEND, MTHCA_MESSAGE, RC | UC | UD },
	/* The wire has no way to say it; the receiver invalidates by itself. */
	[IB_WR_SEND_WITH_INV]	= { MTHCA_OP_SEND, IB_WC_SEND, MTHCA_MESSAGE, RC },
	[IB_WR_RDMA_WRITE]	= { MTHCA_OP_WRITE, IB_WC_RDMA_WRITE, MTHCA_REMOTE, RC | UC },
	[IB_WR_RDMA_WRITE_WITH_IMM] = {
		MTHCA_OP_WRITE_IMM, IB_WC_RDMA_WRITE, MTHCA_REMOTE, RC | UC
	},
	[IB_WR_RDMA_READ]	= { MTHCA_OP_READ, IB_WC_RDMA_READ, MTHCA_REMOTE, RC },
	[IB_WR_ATOMIC_CMP_AND_SWP] = { MTHCA_OP_COMPARE_SWAP, IB_WC_COMP_SWAP, MTHCA_RARE, RC },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { MTHCA_OP_FETCH_ADD, IB_WC_FETCH_ADD, MTHCA_RARE, RC },
	[IB_WR_MASKED_ATOMIC_CMP_AND_SWP] = {
		MTHCA_OP_COMPARE_SWAP, IB_WC_MASKED_COMP_SWAP, MTHCA_RARE, RC
	},
	[IB_WR_MASKED_ATOMIC_FETCH_AND_ADD] = {
		MTHCA_OP_FETCH_ADD, IB_WC_MASKED_FETCH_ADD, MTHCA_RARE, RC
	},
};

static bool has_operation(enum ib_qp_type type, u32 opcode)
{
	return opcode < ARRAY_SIZE(operations) && (operations[opcode].services & BIT(type));
}

static __be32 header_flags(enum ib_qp_type type, unsigned int flags)
{
	if (flags & MTHCA_RARE_FLAGS)
		return 0;

	return cpu_to_be32(MTHCA_WQE_SEND |
			   (flags & IB_SEND_SIGNALED ? MTHCA_WQE_SIGNAL : 0) |
			   (flags & IB_SEND_SOLICITED ? MTHCA_WQE_SOLICIT : 0) |
			   (flags & IB_SEND_IP_CSUM && type == IB_QPT_UD ?
			    MTHCA_WQE_CHECKSUMS : 0));
}

void mthca_send_rules_init(struct mthca_send_rules *rules, enum ib_qp_type type,
			   const struct mthca_qp_shape *shape, bool signal_all)
{
	u32 i;

	*rules = (struct mthca_send_rules){ type, shape->send.max_sge, shape->max_inline };

	for (i = 0; i < ARRAY_SIZE(rules->common); i++) {
		if (!has_operation(type, i))
			continue;
		rules->common[i] = operations[i];
		if (type == IB_QPT_UD)
			rules->common[i].segments = MTHCA_DATAGRAM;
	}
	for (i = 0; i < ARRAY_SIZE(rules->flags); i++)
		rules->flags[i] = header_flags(type, signal_all ? i | IB_SEND_SIGNALED : i);
}

/* As in other drivers, an inline SGE's address is a kernel virtual one. */
static void *write_inline(struct mthca_inline *segment, const struct mthca_send_rules *rules,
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
static void *write_atomic(void *segment, const struct ib_atomic_wr *wr, u8 opcode,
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

/* Write what @wr sends and return its end, or NULL with @excess set. */
void *mthca_write_payload(void *segment, const struct mthca_send_rules *rules,
			  const struct ib_send_wr *wr, struct mthca_excess *excess)
{
	if ((wr->send_flags & IB_SEND_INLINE) && operations[wr->opcode].opcode < MTHCA_OP_READ)
		return write_inline(segment, rules, wr, excess);
	return mthca_write_list(segment, wr->sg_list, wr->num_sge, rules->max_sge, excess);
}

/* Note what announcing and completing the WQE that ends at @end will need. */
void mthca_describe_send(struct mthca_slot *slot, const struct ib_send_wr *wr, const void *end,
			 u8 opcode, u8 completion)
{
	slot->size = mthca_units(slot->wqe, end) |
		     (wr->send_flags & IB_SEND_FENCE ? MTHCA_WQE_FENCE : 0);
	slot->opcode = opcode;
	slot->completion = completion;
}

/**
 * mthca_write_send() - write the WQE for a request
 * @slot: where; its link is not touched
 * @rules: what the QP allows
 * @wr: the request
 * @av: a UD request's destination, else NULL
 * @bad: says why, when -EINVAL is returned
 *
 * Return: 0 or -EINVAL.
 */
int mthca_write_send(struct mthca_slot *slot, const struct mthca_send_rules *rules,
		     const struct ib_send_wr *wr, const union mthca_av *av,
		     struct mthca_bad_send *bad)
{
	struct mthca_wqe *wqe = slot->wqe;
	const struct mthca_operation *op;
	void *segment = wqe + 1;

	if (!has_operation(rules->type, wr->opcode))
		return mthca_bad_send(bad, "this type of QP has no such opcode");
	op = &operations[wr->opcode];

	wqe->flags = rules->flags[wr->send_flags & MTHCA_KNOWN_FLAGS & ~MTHCA_RARE_FLAGS];
	wqe->immediate = wr->ex.imm_data;
	if (av)
		segment = mthca_write_datagram(wqe, ud_wr(wr), av, true);
	else if (op->segments == MTHCA_REMOTE)
		segment = mthca_write_remote(segment, rdma_wr(wr)->remote_addr, rdma_wr(wr)->rkey);
	else if (op->segments == MTHCA_RARE)
		segment = write_atomic(segment, atomic_wr(wr), op->opcode, &bad->problem);
	if (!segment)
		return -EINVAL;

	segment = mthca_write_payload(segment, rules, wr, &bad->excess);
	if (!segment)
		return mthca_bad_send(bad, NULL);

	mthca_describe_send(slot, wr, segment, op->opcode, op->completion);
	return 0;
}

/* Stands in for work that the driver does itself, and completes in its place. */
void mthca_write_nop(struct mthca_slot *slot, const struct mthca_send_rules *rules,
		     const struct ib_send_wr *wr, enum ib_wc_opcode completion)
{
	slot->wqe->flags = rules->flags[wr->send_flags & IB_SEND_SIGNALED];
	slot->wqe->immediate = 0;
	mthca_describe_send(slot, wr, slot->wqe + 1, MTHCA_OP_NOP, completion);
}
