// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A CQ's rings, and going from one to another.  Pollers see the new ring before the card is
 * told of it, so they go on during the command.  queue/cq_queue.c keeps the CQEs in order.
 */

#include "cq.h"
#include "growth.h"

static struct mthca_ring *ring_of(struct mthca_cq_ring *link)
{
	return container_of(link, struct mthca_ring, link);
}

void mthca_ring_empty(struct mthca_ring *ring)
{
	struct mthca_cqe *cqes = ring->memory.chunk.cpu;
	u32 i;

	for (i = 0; i <= mthca_ring_depth(ring); i++)
		mthca_cqe_release(&cqes[i]);
}

/* The ring has one user.  NULL comes with errno. */
struct mthca_ring *mthca_ring_alloc(struct mthca_cq *cq, u32 depth)
{
	struct mthca_ring *ring = calloc(1, sizeof(*ring));
	int err;

	if (!ring)
		return NULL;
	ring->link.buf = &ring->memory.buf;
	ring->link.mask = depth;
	ring->users = 1;

	err = mthca_memory_alloc(&ring->memory, cq->pd, mthca_ring_bytes(depth),
				 MTHCA_RESOURCE(MTHCA_CQS)) ?:
	      mthca_memory_register(&ring->memory, mthca_cq_context(cq)->ring_pd, 0,
				    IBV_ACCESS_LOCAL_WRITE);
	if (err) {
		mthca_ring_put(ring);
		return mthca_null(err);
	}
	mthca_ring_empty(ring);
	return ring;
}

void mthca_ring_put(struct mthca_ring *ring)
{
	if (--ring->users)
		return;

	mthca_memory_free(&ring->memory);
	mthca_growth_refund(ring->charge);
	free(ring);
}

/* Let go of the rings that pollers have left behind. */
void mthca_cq_retire_rings(struct mthca_cq *cq)
{
	struct mthca_cq_ring *link;

	do {
		mthca_lock(&cq->lock);
		link = mthca_cq_queue_retire(&cq->queue);
		mthca_cq_unlock(cq);
		if (link)
			mthca_ring_put(ring_of(link));
	} while (link);
}

void mthca_cq_free_rings(struct mthca_cq *cq)
{
	struct mthca_cq_ring *link, *next;

	for (link = cq->queue.oldest; link; link = next) {
		next = link->next;
		mthca_ring_put(ring_of(link));
	}
	mthca_ring_put(cq->own);
}

static int command_resize(struct mthca_cq *cq, const struct mthca_ring *ring)
{
	struct {
		struct ibv_resize_cq core;
		struct mthca_resize_cq driver;
	} request = { .driver.lkey = ring->memory.mr.ibv_mr.lkey };
	struct ib_uverbs_resize_cq_resp reply;

	return ibv_cmd_resize_cq(&cq->verbs.cq, mthca_ring_depth(ring), &request.core,
				 sizeof(request), &reply, sizeof(reply));
}

/* Returns 0, or an errno if the chain cannot take @ring. */
static int offer_ring(struct mthca_cq *cq, struct mthca_ring *ring)
{
	struct mthca_context *context = mthca_cq_context(cq);
	u32 queued;
	int err = 0;

	mthca_lock(&cq->lock);
	mthca_cq_report(cq);
	queued = mthca_cq_queue_count(&cq->queue);
	if (cq->failed)
		err = mthca_refuse(context, EIO, "CQ %u has failed", cq->cqn);
	else if (cq->queue.oldest->next)
		err = mthca_refuse(context, EBUSY, "CQ %u needs a poll after its last resize",
				   cq->cqn);
	else if (queued > mthca_ring_depth(ring))
		err = mthca_refuse(context, EINVAL, "cqe must be at least the %u that are queued",
				   queued);
	else
		mthca_cq_queue_offer(&cq->queue, &ring->link);
	mthca_cq_unlock(cq);
	return err;
}

/* Move the CQEs to the ring that the card has taken, or out of its way if they do not fit. */
static void migrate_cqes(struct mthca_cq *cq)
{
	bool fit;

	mthca_lock(&cq->lock);
	mthca_cq_queue_switch(&cq->queue);
	fit = mthca_cq_queue_count(&cq->queue) <= mthca_ring_depth(cq->ring);
	if (!fit) {
		mthca_cq_unlock(cq);
		mthca_cq_save(cq);
		mthca_lock(&cq->lock);
	}

	while (mthca_cq_queue_migrate(&cq->queue, MTHCA_CQ_STEP) == MTHCA_CQ_STEP)
		mthca_lock_yield(&cq->lock);
	mthca_cq_unlock(cq);
}

/* Have the card write to the empty @ring from now on.  The CQ's mutex is held. */
int mthca_cq_change_ring(struct mthca_cq *cq, struct mthca_ring *ring)
{
	bool unused = false;
	int err;

	mthca_cq_retire_rings(cq);
	err = offer_ring(cq, ring);
	if (err)
		return err;

	err = command_resize(cq, ring);
	if (err) {
		mthca_lock(&cq->lock);
		unused = mthca_cq_queue_withdraw(&cq->queue);
		mthca_cq_unlock(cq);
	}
	if (unused)
		return mthca_command(mthca_cq_context(cq), err, "resize the CQ");

	cq->verbs.cq.cqe = mthca_ring_depth(ring);
	cq->ring = ring;
	ring->users++;
	migrate_cqes(cq);
	mthca_cq_retire_rings(cq);
	return 0;
}
