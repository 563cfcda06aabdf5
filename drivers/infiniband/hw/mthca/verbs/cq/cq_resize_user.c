// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Resizing a user CQ.  Our provider polls meanwhile, and looks after its CQEs itself.
 *
 * libmthca does not poll.  After a failure it keeps the old ring.  After a success it
 * copies CQEs until it meets a free slot, without checking that they fit, and so for
 * ever if there is none.
 *
 * The card's indices cannot tell a full ring from an empty one in Tavor mode,
 * nor which ring a CQE went to, so the driver counts in the rings themselves.
 */

#include <linux/highmem.h>

#include "cq.h"
#include "verbs/memory/mr.h"

static u32 count_in_region(struct ib_umem *umem, size_t bytes)
{
	size_t first = ib_umem_offset(umem), end = first + bytes, base = 0;
	size_t owner = first + offsetof(struct mthca_cqe, owner);
	struct sg_page_iter pages;
	u32 count = 0;

	for_each_sgtable_page(&umem->sgt_append.sgt, &pages, 0) {
		const u8 *page = kmap_local_page(sg_page_iter_page(&pages));

		for (; owner < min(end, base + PAGE_SIZE); owner += sizeof(struct mthca_cqe))
			count += !(READ_ONCE(page[owner - base]) & MTHCA_CARD_OWNS);
		kunmap_local(page);

		base += PAGE_SIZE;
		if (base >= end)
			break;
	}
	return count;
}

/* Returns how many CQEs a ring holds, or -ENOKEY if it is not in the CQ's context. */
static int count_cqes(struct mthca_cq *cq, u32 key, u32 depth)
{
	size_t bytes = mthca_cq_ring_bytes(depth);
	struct mthca_mr *mr;
	int count = -ENOKEY;

	mutex_lock(&cq->context->lock);
	mr = mthca_find_user_mr(cq->context, key);
	if (mr && mr->umem->length >= bytes)
		count = count_in_region(mr->umem, bytes);
	mutex_unlock(&cq->context->lock);
	return count;
}

/*
 * Return to the old ring, which late CQEs have left too full to be copied.  In
 * Tavor mode a shrink has forgotten where in it the card was.
 */
static bool go_back(struct mthca_cq *cq, u32 depth, u32 key)
{
	return (mthca_cq_dev(cq)->limits.memfree || depth >= cq->depth) &&
	       !mthca_cq_command_resize(cq, cq->depth, cq->ring_key) &&
	       !count_cqes(cq, key, depth);
}

/* Returns -ENOSPC if libmthca could not copy the queued CQEs. */
static int resize_for_libmthca(struct mthca_cq *cq, u32 depth, u32 key)
{
	int most = min(depth, cq->depth);
	int queued, err;

	queued = count_cqes(cq, key, depth);
	if (queued >= 0)
		queued = count_cqes(cq, cq->ring_key, cq->depth);
	if (queued < 0)
		return queued;
	if (queued > most)
		return -ENOSPC;

	err = mthca_cq_command_resize(cq, depth, key);
	if (err)
		return err;

	/* The firmware may have let more through than the driver would have. */
	if (count_cqes(cq, cq->ring_key, cq->depth) > most) {
		if (go_back(cq, depth, key))
			return -ENOSPC;

		/* What is in the old ring can be polled, and the owner hears of the rest. */
		mthca_cq_fail(cq, true);
		return -EOVERFLOW;
	}
	return 0;
}

int mthca_cq_resize_user(struct mthca_cq *cq, u32 depth, u32 key)
{
	int err = mthca_has_our_provider(cq->context) ? mthca_cq_command_resize(cq, depth, key) :
							resize_for_libmthca(cq, depth, key);

	if (err)
		return err;

	WRITE_ONCE(cq->depth, depth);
	mthca_cq_claim_ring(cq, key);
	return 0;
}
