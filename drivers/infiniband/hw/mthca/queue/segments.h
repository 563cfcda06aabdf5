/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The segments of WQEs that are written alike from the kernel's requests and from a process's. */
#ifndef MTHCA_SEGMENTS_H
#define MTHCA_SEGMENTS_H

#include <rdma/ib_verbs.h>

#include "excess.h"
#include "hw/wqe.h"

struct mthca_pointer *mthca_write_list(struct mthca_pointer *pointer, const struct ib_sge *sge,
				       u32 count, u32 max_sge, struct mthca_excess *excess);

static __always_inline void mthca_write_pointer(struct mthca_pointer *pointer,
						const struct ib_sge *sge, u32 length)
{
	pointer->length = cpu_to_be32(length);
	pointer->key = cpu_to_be32(sge->lkey);
	pointer->address = cpu_to_be64(sge->addr);
}

/*
 * Write a gather or scatter list that goes into the WQE as it is.  False if it is
 * empty or too long, or has a length that mthca_write_list() must deal with.
 */
static __always_inline bool mthca_write_plain_list(struct mthca_pointer *pointer,
						   const struct ib_sge *sge, u32 count, u32 max_sge)
{
	long offset = (size_t)(count - 1) * sizeof(*sge);

	static_assert(sizeof(*pointer) == sizeof(*sge) &&
		      offsetof(struct ib_sge, lkey) == offsetofend(struct ib_sge, length));
	if (unlikely(count - 1 >= max_sge))
		return false;

	do {
		const struct ib_sge *from = (const void *)sge + offset;
		__be64 *to = (void *)pointer + offset;
		/* The length and the key are neighbours on both sides, and go as one. */
		u64 pair = *(const u64 *)&from->length;

		if (IS_ENABLED(CONFIG_CPU_BIG_ENDIAN))
			pair = ror64(pair, 32);
		if (unlikely((s32)pair <= 0))
			return false;
		to[0] = cpu_to_be64(ror64(pair, 32));
		to[1] = cpu_to_be64(from->addr);
	} while ((offset -= sizeof(*sge)) >= 0);
	return true;
}

/* Likewise for a list of one, for which every WQE has room. */
static __always_inline bool mthca_write_one(struct mthca_pointer *pointer, const struct ib_sge *sge)
{
	return mthca_write_plain_list(pointer, sge, 1, 1);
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

/*
 * End the list of a fixed-size WQE after @count pointers.  @ended is where it is known
 * to end already, or 0.  After @max_sge it has ended since the ring was made.
 */
static __always_inline void mthca_end_list_after(struct mthca_wqe *wqe, u8 *ended, u32 count,
						 u32 max_sge, bool memfree)
{
	if (likely(*ended == (u8)(1 + count)))
		return;

	*ended = 1 + count;
	if (count < max_sge)
		mthca_end_list(mthca_first_pointer(wqe) + count, memfree);
}

static inline void mthca_end_all_lists(struct mthca_wqe *wqe, u8 stride_shift, bool memfree)
{
	u32 units = 1U << (stride_shift - MTHCA_WQE_UNIT_SHIFT);

	while (--units)
		mthca_end_list(mthca_first_pointer(wqe) + units - 1, memfree);
}

/* Exchange the scatter lists of two receives, which keep their links. */
static inline void mthca_swap_lists(struct mthca_wqe *a, struct mthca_wqe *b, u8 stride_shift)
{
	u32 i, pointers = (1U << (stride_shift - MTHCA_WQE_UNIT_SHIFT)) - 1;

	for (i = 0; i < pointers; i++)
		swap(mthca_first_pointer(a)[i], mthca_first_pointer(b)[i]);
}

static __always_inline void *mthca_write_remote(struct mthca_remote *remote, u64 address, u32 key)
{
	*remote = (struct mthca_remote){ cpu_to_be64(address), cpu_to_be32(key) };
	return remote + 1;
}

#endif
