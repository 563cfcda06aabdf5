// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Resizing CQs.  The card only changes rings; the CQEs left in the old one are
 * moved by the driver for a kernel CQ, and by the library for a user's.
 */

#include <trace/events/mthca.h>

#include "cq.h"
#include "fw.h"
#include "params.h"

#define VERB "resize_cq"

/* The most CQEs to move with interrupts off. */
#define MIGRATION_STEP	64
/* Added to cq->reported, this makes every CQE look reported already. */
#define WITHHELD	BIT(30)

static int command_resize(struct mthca_cq *cq, u32 depth, u32 key, u64 address)
{
	struct mthca_cq_context context;
	struct mthca_cmd cmd = {
		.opcode = MTHCA_CMD_RESIZE_CQ,
		.variant = MTHCA_RESIZE_KEEP_PRODUCER,
		.subject = cq->hook.cqn,
		.in = &context,
		.in_size = sizeof(context),
		.expected = MTHCA_STATUS_CQES_DO_NOT_FIT,
	};
	int err;

	mthca_cq_describe_ring(&context, depth, key, address);
	err = mthca_cmd_run(mthca_dev_cmdq(mthca_cq_dev(cq)), &cmd);
	return cmd.status == cmd.expected ? -ENOSPC : err;
}

static int query(struct mthca_cq *cq, struct mthca_cq_context *context)
{
	return mthca_fw_query(mthca_dev_cmdq(mthca_cq_dev(cq)), MTHCA_CMD_QUERY_CQ,
			      cq->hook.cqn, context, sizeof(*context));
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

	err = command_resize(cq, depth, memory->mem.region.key, memory->mem.address);

	/*
	 * Even without a reply the rings tell what happened: a card that does
	 * not answer has been stopped, so they no longer change.
	 */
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

static void shift_reported(struct mthca_cq *cq, u32 by)
{
	unsigned long flags = mthca_cq_lock(cq);

	cq->reported += by;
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

	shift_reported(cq, WITHHELD);
	ring = change_ring(cq, depth);
	if (!IS_ERR(ring) && !cq->queue.memfree && !query(cq, &context))
		ahead = (be32_to_cpu(context.consumer) -
			 mthca_cq_ring_slot(ring, cq->reported)) & depth;
	shift_reported(cq, ahead - WITHHELD);
	return PTR_ERR_OR_ZERO(ring);
}

static u32 migrate(struct mthca_cq *cq)
{
	u32 moved, total = 0;

	do {
		unsigned long flags = mthca_cq_lock(cq);

		moved = mthca_cq_queue_migrate(&cq->queue, MIGRATION_STEP);
		mthca_cq_unlock(cq, flags);
		total += moved;
		cond_resched();
	} while (moved == MIGRATION_STEP);

	return total;
}

static void retire_rings(struct mthca_cq *cq)
{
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

	*moved = migrate(cq);
	retire_rings(cq);
	return err;
}

/* The library holds its poll lock, so only the card's count can change. */
static int count_user(struct mthca_cq *cq, u32 *queued)
{
	struct mthca_cq_context context;
	int err;

	err = query(cq, &context);
	if (err)
		return err;

	*queued = be32_to_cpu(context.producer);
	if (mthca_cq_dev(cq)->limits.memfree)
		*queued -= mthca_user_record_read(&cq->ring_pd->owner->records,
						  &cq->consumer_record);
	else
		*queued = (*queued - be32_to_cpu(context.consumer)) & cq->depth;
	return 0;
}

/*
 * After a failure the library keeps the old ring; after success it copies the
 * CQEs without checking that they fit.  Returns -ENOSPC if they would not.
 */
static int resize_user(struct mthca_cq *cq, u32 depth, u32 key)
{
	bool shrink = depth < cq->depth;
	u32 queued = 0;
	int err;

	err = shrink ? count_user(cq, &queued) : 0;
	if (err)
		return err;
	if (queued > depth)
		return -ENOSPC;

	err = command_resize(cq, depth, key, 0);
	if (err)
		return err;

	/*
	 * Mem-free firmware may not have checked.  With more CQEs than slots it
	 * cannot have written to the new ring, so it can go on in the old one.
	 */
	if (shrink && mthca_cq_dev(cq)->limits.memfree && !count_user(cq, &queued) &&
	    queued > depth + 1)
		return command_resize(cq, cq->depth, cq->ring_key, 0) ?: -ENOSPC;

	WRITE_ONCE(cq->depth, depth);
	cq->ring_key = key;
	return 0;
}

/* @key is that of a user CQ's new ring. */
static int resize(struct mthca_cq *cq, u32 depth, u32 key)
{
	struct mthca_log *log = mthca_cq_dev(cq)->log;
	u32 old_depth = cq->depth;
	u32 moved = 0;
	int err;

	lockdep_assert_held(&cq->resize_lock);

	if (mthca_dead(mthca_cq_dev(cq)->hca) || READ_ONCE(cq->failed))
		err = -EIO;
	else if (mthca_cq_is_user(cq))
		err = resize_user(cq, depth, key);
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

	err = resize(cq, mthca_cq_depth_for(entries), key);
	if (err == -ENOSPC)
		return mthca_refuse(dev->log, -EINVAL, VERB,
				    "CQ %u has more CQEs queued than the %u that would fit",
				    cq->hook.cqn, mthca_cq_depth_for(entries));
	if (err)
		return mthca_refuse(dev->log, err, VERB, "CQ %u cannot be resized: %pe",
				    cq->hook.cqn, ERR_PTR(err));
	return 0;
}

static int resize_on_request(struct mthca_cq *cq, s64 entries, u32 least, u32 key)
{
	int err = try_resize(cq, entries, least, key);

	if (err)
		mthca_count(mthca_cq_dev(cq)->log, MTHCA_CQ_RESIZES_REFUSED);
	return err;
}

int mthca_resize_cq(struct ib_cq *ibcq, int entries, struct ib_udata *udata)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	struct mthca_resize_cq request = {};
	int err;

	if (udata) {
		err = mthca_read_request(mthca_cq_dev(cq), udata, &request, sizeof(request), VERB);
		if (err)
			return err;
	}

	mutex_lock(&cq->resize_lock);
	err = resize_on_request(cq, entries, 1, request.lkey);
	if (!err)
		cq->requested = entries;
	mutex_unlock(&cq->resize_lock);
	return err;
}

/* The depth that a kernel CQ's owner counts on. */
static u32 promised(const struct mthca_cq *cq)
{
	return cq->ibcq.shared ? cq->ibcq.cqe : cq->requested;
}

/* Resize a kernel CQ on behalf of someone who is not its owner. */
int mthca_cq_set_depth(struct mthca_cq *cq, u32 entries)
{
	int err;

	mutex_lock(&cq->resize_lock);
	err = resize_on_request(cq, entries, promised(cq), 0);
	mutex_unlock(&cq->resize_lock);
	return err;
}

/* Follow the attached queues, upwards only or downwards only, if that works. */
void mthca_cq_autosize(struct mthca_cq *cq, bool grow)
{
	struct mthca_dev *dev = mthca_cq_dev(cq);
	unsigned long flags;
	u32 demand, depth;

	if (!READ_ONCE(mthca_params.cq_autosize) || mthca_cq_is_user(cq))
		return;

	mutex_lock(&cq->resize_lock);
	flags = mthca_cq_lock(cq);
	demand = min_t(u64, cq->attached_depth, dev->limits.cqe);
	mthca_cq_unlock(cq, flags);

	depth = mthca_cq_autosize_depth(cq->depth, demand, max(promised(cq), cq->floor),
					dev->limits.cqe);
	if ((grow ? depth > cq->depth : depth < cq->depth) && !resize(cq, depth, 0))
		mthca_count(dev->log, MTHCA_CQ_AUTO_RESIZES);
	mutex_unlock(&cq->resize_lock);
}
