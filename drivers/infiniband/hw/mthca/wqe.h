/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Writing WQEs, in plain memory.  Links between them are the queues' business. */
#ifndef MTHCA_WQE_H
#define MTHCA_WQE_H

#include <rdma/ib_verbs.h>

#include "hw/wqe.h"
#include "log.h"

struct mthca_slot;

/* What one QP may send. */
struct mthca_send_rules {
	enum ib_qp_type type;
	u32 max_sge;
	u32 max_inline;
};

/* Why a send was refused: @problem, or if that is NULL, @excess. */
struct mthca_bad_send {
	struct mthca_excess excess;
	const char *problem;
};

static inline int mthca_bad_send(struct mthca_bad_send *bad, const char *problem)
{
	bad->problem = problem;
	return -EINVAL;
}

int mthca_write_send(struct mthca_slot *slot, const struct mthca_send_rules *rules,
		     const struct ib_send_wr *wr, const union mthca_vector *vector,
		     struct mthca_bad_send *bad);
void *mthca_write_payload(void *segment, const struct mthca_send_rules *rules,
			  const struct ib_send_wr *wr, struct mthca_excess *excess);
void mthca_describe_send(struct mthca_slot *slot, const struct ib_send_wr *wr,
			 const void *end, u8 opcode, u8 completion);
void mthca_write_nop(struct mthca_slot *slot, const struct ib_send_wr *wr,
		     enum ib_wc_opcode completion);

static __always_inline __be32 mthca_send_flags(unsigned int flags)
{
	return cpu_to_be32(MTHCA_WQE_SEND) |
	       (flags & IB_SEND_SIGNALED ? cpu_to_be32(MTHCA_WQE_SIGNAL) : 0) |
	       (flags & IB_SEND_SOLICITED ? cpu_to_be32(MTHCA_WQE_SOLICIT) : 0);
}

/* Whether @sge's length goes into a pointer as it is. */
static __always_inline bool mthca_sge_is_plain(const struct ib_sge *sge)
{
	return (s32)sge->length > 0;
}

static __always_inline void mthca_write_pointer(struct mthca_pointer *pointer,
						const struct ib_sge *sge, u32 length)
{
	pointer->length = cpu_to_be32(length);
	pointer->key = cpu_to_be32(sge->lkey);
	pointer->address = cpu_to_be64(sge->addr);
}

/*
 * Write a gather or scatter list and return its end, or NULL with @excess set.
 * Empty entries are left out, because the card takes length 0 for 2 GiB.
 */
static __always_inline struct mthca_pointer *
mthca_write_list(struct mthca_pointer *pointer, const struct ib_sge *sge, u32 count,
		 u32 max_sge, struct mthca_excess *excess)
{
	if (unlikely(mthca_exceeds(excess, "num_sge", count, max_sge)))
		return NULL;

	for (; count; count--, sge++) {
		if (likely(mthca_sge_is_plain(sge)))
			mthca_write_pointer(pointer++, sge, sge->length);
		else if (mthca_exceeds(excess, "SGE length", sge->length, MTHCA_MAX_MESSAGE))
			return NULL;
		else if (sge->length)
			mthca_write_pointer(pointer++, sge, 0);
	}
	return pointer;
}

static __always_inline struct mthca_pointer *mthca_first_pointer(struct mthca_wqe *wqe)
{
	return (struct mthca_pointer *)(wqe + 1);
}

static __always_inline u32 mthca_units(const struct mthca_wqe *wqe, const void *end)
{
	return (size_t)(end - (const void *)wqe) / MTHCA_WQE_UNIT;
}

static __always_inline void mthca_end_list(struct mthca_pointer *pointer, bool memfree)
{
	*pointer = (struct mthca_pointer){
		.key = cpu_to_be32(memfree ? MTHCA_MEMFREE_LIST_END : MTHCA_TAVOR_LIST_END),
	};
}

/* End the list of a fixed-size WQE at @end, unless it fills the slot. */
static __always_inline void mthca_end_short_list(struct mthca_wqe *wqe,
						 struct mthca_pointer *end,
						 u8 stride_shift, bool memfree)
{
	if (!((size_t)((void *)end - (void *)wqe) >> stride_shift))
		mthca_end_list(end, memfree);
}

static inline void mthca_end_all_lists(struct mthca_wqe *wqe, u8 stride_shift, bool memfree)
{
	u32 units = 1U << (stride_shift - MTHCA_WQE_UNIT_SHIFT);

	while (--units)
		mthca_end_list(mthca_first_pointer(wqe) + units - 1, memfree);
}

#endif
