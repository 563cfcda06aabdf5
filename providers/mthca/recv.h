/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the receives of QPs and of SRQs have in common. */
#ifndef MTHCA_RECV_H
#define MTHCA_RECV_H

#include "context.h"
#include "queue/segments.h"

/* The receives that the next Tavor-mode doorbell will announce. */
struct mthca_batch {
	u32 first;		/* its address, and unless it is an SRQ's its size */
	u32 count;
};

static __always_inline void mthca_ring_batch(void *uar, u32 doorbell, struct mthca_batch *batch)
{
	if (likely(batch->count))
		mthca_ring(uar, MTHCA_UAR_RECV, batch->first,
			   doorbell | (batch->count & MTHCA_DB_RECV_COUNT));
	batch->count = 0;
}

static __always_inline void mthca_add_to_batch(void *uar, u32 doorbell, struct mthca_batch *batch,
					       u32 wqe)
{
	if (unlikely(batch->count == MTHCA_DB_RECV_MAX))
		mthca_ring_batch(uar, doorbell, batch);
	if (!batch->count++)
		batch->first = wqe;
}

int mthca_write_any_scatter(struct ibv_context *ibcontext, struct mthca_wqe *wqe, u8 *ended,
			    const struct ibv_recv_wr *wr, u32 max_sge);

/*
 * Write the list of @wr, and return how many pointers it has come to, or a negative errno.
 * @ended is as in mthca_end_list_after().
 */
static __always_inline int mthca_write_scatter(struct ibv_context *ibcontext,
					       struct mthca_wqe *wqe, u8 *ended,
					       const struct ibv_recv_wr *wr, u32 max_sge)
{
	int count = wr->num_sge;

	if (likely(count == 1) ? mthca_write_one(mthca_first_pointer(wqe), wr->sg_list) :
	    mthca_write_plain_list(mthca_first_pointer(wqe), wr->sg_list, count, max_sge))
		return count;
	return mthca_write_any_scatter(ibcontext, wqe, ended, wr, max_sge);
}

#endif
