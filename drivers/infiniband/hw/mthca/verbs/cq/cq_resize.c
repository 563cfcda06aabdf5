// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Resizing CQs.  The card only changes rings; the CQEs left in the old one are
 * moved by the driver for a kernel CQ, and by the library for a user's.
 */

#include <rdma/mthca.h>
#include <trace/events/mthca.h>

#include "cq.h"

#define VERB "resize_cq"

/* Returns -ENOSPC if the firmware says that the queued CQEs do not fit. */
int mthca_cq_command_resize(struct mthca_cq *cq, u32 depth, u32 key)
{
	struct mthca_cq_context context;

	mthca_cq_describe_ring(&context, depth, key);
	return mthca_fw_resize_cq(mthca_dev_cmdq(mthca_cq_dev(cq)), cq->hook.cqn, &context,
				  mthca_cq_is_user(cq));
}

static u32 count_kernel(struct mthca_cq *cq)
{
	unsigned long flags = mthca_cq_lock(cq);
	u32 queued = mthca_cq_queue_count(&cq->queue);

	mthca_cq_unlock(cq, flags);
	return queued;
}

/*
 * Add a ring to the chain and have the card go over to it.  Pollers see the
 * ring first, so they follow the card without waiting for the firmware.
 */
static struct mthca_cq_ring *change_ring(struct mthca_cq *cq, u32 depth)
{
	struct mthca_hca *hca = mthca_cq_dev(cq)->hca;
	struct mthca_cq_memory *memory;
	unsigned long flags;
	bool unused = false;
	int err;

	memory = mthca_cq_memory_alloc(hca, depth, VERB);
	if (IS_ERR(memory))
		return ERR_CAST(memory);

	flags = mthca_cq_lock(cq);
	mthca_cq_queue_offer(&cq->queue, &memory->ring);
	mthca_cq_unlock(cq, flags);

	err = mthca_cq_command_resize(cq, depth, memory->mem.region.key);

	/*
	 * A card that has died writes to neither ring, whichever it used last,
	 * and the next one will be given the new.
	 */
	if (mthca_dead(hca))
		err = 0;

	flags = mthca_cq_lock(cq);
	if (err)
		unused = mthca_cq_queue_withdraw(&cq->queue);
	else
		mthca_cq_queue_switch(&cq->queue);
	mthca_cq_unlock(cq, flags);

	if (unused)
		mthca_cq_memory_free(hca, &memory->ring);
	else
		WRITE_ONCE(cq->depth, depth);
	return err ? ERR_PTR(err) : &memory->ring;
}

/* Stop or go on reporting, to a card whose index is @ahead of what it was told. */
static void withhold_reports(struct mthca_cq *cq, bool withholding, u32 ahead)
{
	unsigned long flags = mthca_cq_lock(cq);

	cq->withholding = withholding;
	cq->reported += ahead;
	mthca_cq_report(cq, cq->queue.memfree);
	mthca_cq_unlock(cq, flags);
}

/*
 * Undo a shrink that more CQEs arrived for than fit, and that the firmware
 * allowed.  In Tavor mode the card may have taken the full ring for an empty
 * one, so keep its consumer index still until it has said where that is.
 */
static int grow_back(struct mthca_cq *cq, u32 depth)
{
	struct mthca_cq_context context;
	struct mthca_cq_ring *ring;
	u32 ahead = 0;

	withhold_reports(cq, !cq->queue.memfree, 0);
	ring = change_ring(cq, depth);
	if (!IS_ERR(ring) && !cq->queue.memfree && !mthca_cq_query(cq, &context))
		ahead = (be32_to_cpu(context.consumer) -
			 mthca_cq_ring_slot(ring, cq->reported)) & depth;
	withhold_reports(cq, false, ahead);
	return PTR_ERR_OR_ZERO(ring);
}

static u32 migrate_cqes(struct mthca_cq *cq)
{
	u32 moved, total = 0;

	do {
		unsigned long flags = mthca_cq_lock(cq);

		moved = mthca_cq_queue_migrate(&cq->queue, MTHCA_CQ_STEP);
		mthca_cq_unlock(cq, flags);
		total += moved;
		cond_resched();
	} while (moved == MTHCA_CQ_STEP);

	return total;
}

/* Free the rings that pollers have left behind. */
void mthca_cq_retire_rings(struct mthca_cq *cq)
{
	mthca_assert_inside(mthca_cq_dev(cq));

	for (;;) {
		unsigned long flags = mthca_cq_lock(cq);
		struct mthca_cq_ring *ring = mthca_cq_queue_retire(&cq->queue);

		mthca_cq_unlock(cq, flags);
		if (!ring)
			return;
		mthca_cq_memory_free_later(mthca_cq_dev(cq)->hca, ring);
	}
}

/* Returns -ENOSPC if the queued CQEs do not fit. */
static int resize_kernel(struct mthca_cq *cq, u32 depth, u32 *moved)
{
	u32 old_depth = cq->depth;
	int err;

	if (depth < old_depth && count_kernel(cq) > depth)
		return -ENOSPC;

	err = PTR_ERR_OR_ZERO(change_ring(cq, depth));
	if (err)
		return err;

	/* If there is no way back, the surplus is polled where it lies. */
	if (depth < old_depth && count_kernel(cq) > depth) {
		if (grow_back(cq, old_depth))
			return 0;
		err = -ENOSPC;
	}

	*moved = migrate_cqes(cq);
	mthca_cq_retire_rings(cq);
	return err;
}

/* @key is that of a user CQ's new ring. */
int mthca_cq_resize_to(struct mthca_cq *cq, u32 depth, u32 key)
{
	struct mthca_log *log = mthca_cq_dev(cq)->log;
	u32 old_depth = cq->depth;
	u32 moved = 0;
	int err;

	mthca_assert_inside(mthca_cq_dev(cq));
	lockdep_assert_held(&cq->resize_lock);

	if (READ_ONCE(cq->failed))
		err = -EIO;
	else if (mthca_cq_is_user(cq))
		err = mthca_cq_resize_user(cq, depth, key);
	else if (depth != old_depth)
		err = resize_kernel(cq, depth, &moved);
	else
		return 0;

	trace_mthca_cq_resize(log->dev, cq->hook.cqn, old_depth, depth, moved, err);
	if (err)
		return err;

	/* The core packs users into a shared CQ by the size it was born with. */
	if (!cq->ibcq.shared)
		cq->ibcq.cqe = depth;
	cq->resizes++;
	cq->migrated += moved;
	cq->last_migrated = moved;
	mthca_count(log, MTHCA_CQ_RESIZES);
	atomic64_add(moved, &log->counters[MTHCA_CQES_MIGRATED]);
	return 0;
}

static int try_resize(struct mthca_cq *cq, s64 entries, u32 least, u32 key)
{
	struct mthca_dev *dev = mthca_cq_dev(cq);
	int err;

	if (entries < least)
		return mthca_refuse(dev->log, -EINVAL, VERB, "cqe %lld is below the limit of %u",
				    entries, least);
	err = mthca_check_limit(dev->log, VERB, "cqe", entries, dev->limits.cqe);
	if (err)
		return err;

	entries = clamp_t(u64, mthca_cq_demand(cq), entries, dev->limits.cqe);
	err = mthca_cq_resize_to(cq, mthca_cq_depth_for(entries), key);
	if (err == -ENOSPC)
		return mthca_refuse(dev->log, -EINVAL, VERB,
				    "CQ %u has more CQEs queued than the %u that would fit",
				    cq->hook.cqn, min(cq->depth, mthca_cq_depth_for(entries)));
	if (err == -ENOKEY)
		return mthca_refuse(dev->log, -EINVAL, VERB,
				    "a ring of CQ %u is in no region of this context",
				    cq->hook.cqn);
	if (err)
		return mthca_refuse(dev->log, err, VERB, "CQ %u cannot be resized: %pe",
				    cq->hook.cqn, ERR_PTR(err));
	return 0;
}

static int resize_on_request(struct mthca_cq *cq, s64 entries, u32 key, bool by_owner)
{
	struct mthca_dev *dev = mthca_cq_dev(cq);
	unsigned int scope = mthca_enter_unless(dev, mthca_cq_is_lost(cq));
	int err;

	mutex_lock(&cq->resize_lock);
	err = mthca_check_alive(cq->context, cq->life, VERB) ?:
	      try_resize(cq, entries, by_owner ? 1 : mthca_cq_promised(cq), key);
	if (err)
		mthca_count(dev->log, MTHCA_CQ_RESIZES_REFUSED);
	else if (by_owner)
		cq->requested = entries;
	mutex_unlock(&cq->resize_lock);
	mthca_leave(dev, scope);
	return err;
}

int mthca_resize_cq(struct ib_cq *ibcq, mthca_cqe_count entries, struct ib_udata *udata)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	struct mthca_resize_cq request = {};
	int err = 0;

	if (udata)
		err = mthca_read_request(mthca_cq_dev(cq), udata, &request, sizeof(request), VERB);
	return err ?: resize_on_request(cq, entries, request.lkey, true);
}

/**
 * mthca_resize_kernel_cq() - resize a kernel CQ, also where ib_resize_cq() is gone
 * @ibcq: a CQ of this driver's that is not from the core's shared pool
 * @entries: the least number of completions that it is to hold
 *
 * Return: 0, -EOPNOTSUPP for any other CQ, or as ibv_resize_cq() does.
 */
int mthca_resize_kernel_cq(struct ib_cq *ibcq, int entries)
{
	if (!mthca_is_ours(ibcq->device) || ibcq->shared || ibcq->uobject)
		return -EOPNOTSUPP;
	return resize_on_request(to_mthca_cq(ibcq), entries, 0, true);
}
EXPORT_SYMBOL_GPL(mthca_resize_kernel_cq);

/* Resize a kernel CQ on behalf of someone who is not its owner. */
int mthca_cq_set_depth(struct mthca_cq *cq, u32 entries)
{
	return resize_on_request(cq, entries, 0, false);
}
