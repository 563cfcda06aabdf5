// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The CQEs of a CQ, as one sequence over a chain of rings. */

#include <linux/limits.h>

#include "cq_queue.h"

static bool before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

static bool is_written(const struct mthca_cqe *cqe)
{
	mthca_cq_queue_before_look();
	return mthca_cqe_valid(cqe);
}

static struct mthca_cqe *cqe_at(const struct mthca_cq_ring *ring, u32 position)
{
	return mthca_buf_at(ring->buf,
			    mthca_cq_ring_slot(ring, position) * sizeof(struct mthca_cqe));
}

/* The ring, from @ring onwards, that holds @position. */
static struct mthca_cq_ring *ring_of(struct mthca_cq_ring *ring, u32 position)
{
	while (ring->next && ring->next->started && !before(position, ring->next->start))
		ring = ring->next;
	return ring;
}

static struct mthca_cqe *locate(const struct mthca_cq_queue *queue, u32 position)
{
	return cqe_at(ring_of(queue->ring, position), position);
}

/* Make the cursor follow the head. */
void mthca_cq_queue_seek(struct mthca_cq_queue *queue)
{
	struct mthca_cq_ring *ring = ring_of(queue->ring, queue->head);
	struct mthca_cqe *cqe = cqe_at(ring, queue->head);
	u32 slot = mthca_cq_ring_slot(ring, queue->head);
	u32 run = mthca_buf_run(ring->buf, slot * sizeof(*cqe)) / sizeof(*cqe);

	queue->ring = ring;
	queue->run_end = cqe + min(run, ring->mask + 1 - slot);
	WRITE_ONCE(queue->cursor, cqe);
}

/* This also rewinds a queue that is in use, so the cursor goes straight to its new slot. */
void mthca_cq_queue_init(struct mthca_cq_queue *queue, struct mthca_cq_ring *ring,
			 bool memfree)
{
	WRITE_ONCE(queue->head, 0);
	queue->ring = ring;
	queue->oldest = ring;
	queue->purged_to = U32_MAX;
	queue->memfree = memfree;
	ring->bias = 0;
	ring->started = true;
	mthca_cq_queue_seek(queue);
}

/* The newest ring that the card is known to have used. */
static struct mthca_cq_ring *newest(const struct mthca_cq_queue *queue)
{
	struct mthca_cq_ring *ring = queue->ring;

	while (ring->next && ring->next->started)
		ring = ring->next;
	return ring;
}

static u32 first_in(const struct mthca_cq_queue *queue, const struct mthca_cq_ring *ring)
{
	return ring == queue->ring || before(ring->start, queue->head) ? queue->head : ring->start;
}

/* The position after the newest ring's last CQE.  Its CQEs form one run. */
static u32 end_of(const struct mthca_cq_queue *queue, const struct mthca_cq_ring *ring)
{
	u32 first = first_in(queue, ring);
	u32 low = 0, high = ring->mask + 1;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (is_written(cqe_at(ring, first + middle)))
			low = middle + 1;
		else
			high = middle;
	}
	dma_rmb();
	return first + low;
}

/*
 * Suppose that the card left @old at @position.  A mem-free card goes on from
 * its count of CQEs, and one in Tavor mode from its slot in the old ring.
 */
static void assume_switch(const struct mthca_cq_queue *queue, struct mthca_cq_ring *old,
			  u32 position)
{
	old->next->start = position;
	old->next->bias = queue->memfree ? 0 : mthca_cq_ring_slot(old, position) - position;
}

/*
 * Find out, without the firmware's word, whether the card has gone over to a
 * ring on offer.  It has if there is a CQE where it would have continued, and
 * the old ring, looked at afterwards, still ends where it did.
 */
static void detect_switch(struct mthca_cq_queue *queue)
{
	struct mthca_cq_ring *old = newest(queue);
	u32 end, seen;

	if (!old->next)
		return;

	end = end_of(queue, old);
	do {
		bool continued;

		seen = end;
		assume_switch(queue, old, seen);
		continued = is_written(cqe_at(old->next, seen));
		dma_rmb();
		end = end_of(queue, old);
		old->next->started = continued && end == seen;
	} while (end != seen);
}

/* mthca_cq_queue_peek() for when the head's ring is not the only one. */
struct mthca_cqe *mthca_cq_queue_look_ahead(struct mthca_cq_queue *queue)
{
	detect_switch(queue);
	mthca_cq_queue_seek(queue);
	if (!is_written(queue->cursor))
		return NULL;

	dma_rmb();
	return queue->cursor;
}

/* How many CQEs are queued, in all rings.  It takes logarithmic time. */
u32 mthca_cq_queue_count(struct mthca_cq_queue *queue)
{
	detect_switch(queue);
	return end_of(queue, newest(queue)) - queue->head;
}

/* The caller has set purge->drop.  A queue can have only one purge at a time. */
void mthca_cq_queue_begin_purge(struct mthca_cq_queue *queue, struct mthca_cq_purge *purge)
{
	purge->gap = queue->head + mthca_cq_queue_count(queue);
	purge->gap_end = purge->gap;
	queue->purged_to = purge->gap;
}

static void make_void(struct mthca_cqe *cqe)
{
	cqe->qpn = cpu_to_be32(MTHCA_VOID_QPN);
	cqe->opcode = MTHCA_CQE_RECV_ERROR;
	WRITE_ONCE(cqe->owner, 0);
}

/* If the card has left out a CQE, its slot still has one from the last lap. */
static void judge_next(struct mthca_cq_queue *queue, struct mthca_cq_purge *purge)
{
	struct mthca_cqe *cqe = locate(queue, --purge->gap);

	if (mthca_cqe_valid(cqe) && !purge->drop(purge, cqe)) {
		if (--purge->gap_end == purge->gap)
			return;
		*locate(queue, purge->gap_end) = *cqe;
	}
	make_void(cqe);
}

/* Go on by at most @most CQEs.  False when the purge has ended. */
bool mthca_cq_queue_purge(struct mthca_cq_queue *queue, struct mthca_cq_purge *purge, u32 most)
{
	for (; most && before(queue->head, purge->gap_end); most--) {
		if (before(queue->head, purge->gap))
			judge_next(queue, purge);
		else
			mthca_cqe_release(locate(queue, queue->head++));
	}
	mthca_cq_queue_seek(queue);
	return before(queue->head, purge->gap_end);
}

void mthca_cq_queue_begin_mend(struct mthca_cq_queue *queue, struct mthca_cq_mend *mend)
{
	struct mthca_cq_ring *ring;

	detect_switch(queue);
	ring = newest(queue);
	*mend = (struct mthca_cq_mend){
		.whole = queue->head,
		.next = queue->head,
		.end = first_in(queue, ring) + ring->mask + 1,
	};
}

/* Look at no more than @most slots.  False when the mend has ended. */
bool mthca_cq_queue_mend(struct mthca_cq_queue *queue, struct mthca_cq_mend *mend, u32 most)
{
	if (before(mend->whole, queue->head)) {
		mend->whole = queue->head;
		mend->next = queue->head;
	}

	for (; most && before(mend->next, mend->end); most--, mend->next++) {
		struct mthca_cqe *cqe = locate(queue, mend->next);

		if (!mthca_cqe_valid(cqe))
			continue;

		/* A purge stopped here, so what it missed could name a newer request. */
		if (mend->whole != mend->next && mend->whole == queue->purged_to) {
			mthca_cqe_release(cqe);
			continue;
		}
		for (; mend->whole != mend->next; mend->whole++, mend->lost++)
			make_void(locate(queue, mend->whole));
		mend->whole++;
	}
	return before(mend->next, mend->end);
}

/* Add an empty ring that the card is about to be told of. */
void mthca_cq_queue_offer(struct mthca_cq_queue *queue, struct mthca_cq_ring *ring)
{
	ring->next = NULL;
	ring->started = false;
	newest(queue)->next = ring;
}

/* The firmware says that it took the offer, so the old ring has its last CQE. */
void mthca_cq_queue_switch(struct mthca_cq_queue *queue)
{
	struct mthca_cq_ring *old = newest(queue);

	if (old->next) {
		assume_switch(queue, old, end_of(queue, old));
		old->next->started = true;
	}
	mthca_cq_queue_seek(queue);
}

/* The firmware refused the offer.  False if the card uses the ring even so. */
bool mthca_cq_queue_withdraw(struct mthca_cq_queue *queue)
{
	struct mthca_cq_ring *old;

	detect_switch(queue);
	old = newest(queue);
	if (!old->next)
		return false;

	old->next = NULL;
	return true;
}

/**
 * mthca_cq_queue_migrate() - move some CQEs into the newest ring
 * @queue: a queue whose CQEs, by the card's count too, fit in that ring
 * @most: the most to move
 *
 * The newest go first, while pollers take the oldest, so that the sequence is
 * whole between calls.
 *
 * Return: how many were moved; less than @most when no more can be.
 */
u32 mthca_cq_queue_migrate(struct mthca_cq_queue *queue, u32 most)
{
	struct mthca_cq_ring *target = newest(queue);
	struct mthca_cq_ring *ring;
	u32 moved;

	for (moved = 0; moved < most && first_in(queue, target) != queue->head; moved++) {
		struct mthca_cqe *from = locate(queue, target->start - 1);
		struct mthca_cqe *to = cqe_at(target, target->start - 1);

		if (is_written(to))
			break;

		*to = *from;
		WRITE_ONCE(from->owner, MTHCA_CARD_OWNS);
		target->start--;
	}

	/* A ring in the middle of the chain may have been emptied. */
	for (ring = queue->ring; ring != target; ring = ring->next)
		if (before(target->start, ring->next->start))
			ring->next->start = target->start;

	mthca_cq_queue_seek(queue);
	return moved;
}

/* Unlink a ring that the head has left behind, or return NULL. */
struct mthca_cq_ring *mthca_cq_queue_retire(struct mthca_cq_queue *queue)
{
	struct mthca_cq_ring *ring = queue->oldest;

	if (ring == queue->ring)
		return NULL;

	queue->oldest = ring->next;
	return ring;
}
