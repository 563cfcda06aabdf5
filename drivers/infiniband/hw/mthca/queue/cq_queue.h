/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The CQEs of a CQ, as one sequence over a chain of rings.  This works
 * on plain memory and takes no lock.
 *
 * Every CQE has a position, which counts up for ever and wraps at 2^32.  A
 * resize adds a ring to the chain, and from some position on the card writes
 * to that one.  CQEs keep their positions when they migrate to it.
 */
#ifndef MTHCA_CQ_QUEUE_H
#define MTHCA_CQ_QUEUE_H

#include <asm/barrier.h>

#include "hw/cq.h"
#include "res/buf.h"

/**
 * struct mthca_cq_ring - one ring of the chain
 * @buf: its memory, in which the card owns each slot that holds no CQE
 * @next: the newer ring, if any
 * @mask: its number of slots, less one
 * @bias: position p is in slot (p + @bias) & @mask
 * @start: its first position, meaningful until the head reaches it
 * @started: @bias and @start are known.  Only the newest ring can lack them.
 */
struct mthca_cq_ring {
	const struct mthca_buf *buf;
	struct mthca_cq_ring *next;
	u32 mask;
	u32 bias;
	u32 start;
	bool started;
};

/**
 * struct mthca_cq_queue - the chain
 * @cursor: the slot of @head in @ring.  It is also followed without a lock.
 * @run_end: where the contiguous slots after @cursor end
 * @head: the position of the oldest CQE
 * @ring: the ring that holds @head, or the one before it
 * @oldest: the first ring not yet retired
 * @purged_to: where the CQEs ended when a work queue last had its own removed
 * @memfree: which rule the card follows when it changes rings
 */
struct mthca_cq_queue {
	struct mthca_cqe *cursor;
	struct mthca_cqe *run_end;
	u32 head;
	struct mthca_cq_ring *ring;
	struct mthca_cq_ring *oldest;
	u32 purged_to;
	bool memfree;
};

/*
 * A purge goes from the newest CQE to the oldest, while pollers go on.  It moves
 * those that stay towards the card's end, so that a gap travels to the head.
 */
struct mthca_cq_purge {
	bool (*drop)(struct mthca_cq_purge *purge, const struct mthca_cqe *cqe);
	u32 gap;		/* its first position; the CQEs before it are still to be judged */
	u32 gap_end;
};

/*
 * A mend looks through the rings of a card that has died, while pollers go on.  They
 * stop at a CQE that was never written, so it is made void if there are any behind it.
 */
struct mthca_cq_mend {
	u32 whole;		/* no CQE is missing before this position */
	u32 next;		/* the slots from there up to here are empty */
	u32 end;
	u32 lost;		/* how many CQEs have been made void */
};

/* What fills a gap looks like an error of a QP that cannot exist. */
#define MTHCA_VOID_QPN 0xf0000000

void mthca_cq_queue_init(struct mthca_cq_queue *queue, struct mthca_cq_ring *ring,
			 bool memfree);
void mthca_cq_queue_seek(struct mthca_cq_queue *queue);
struct mthca_cqe *mthca_cq_queue_look_ahead(struct mthca_cq_queue *queue);
u32 mthca_cq_queue_count(struct mthca_cq_queue *queue);
void mthca_cq_queue_begin_purge(struct mthca_cq_queue *queue, struct mthca_cq_purge *purge);
bool mthca_cq_queue_purge(struct mthca_cq_queue *queue, struct mthca_cq_purge *purge, u32 most);
void mthca_cq_queue_begin_mend(struct mthca_cq_queue *queue, struct mthca_cq_mend *mend);
bool mthca_cq_queue_mend(struct mthca_cq_queue *queue, struct mthca_cq_mend *mend, u32 most);

/* A resize: offer, then switch or withdraw, then migrate and retire. */
void mthca_cq_queue_offer(struct mthca_cq_queue *queue, struct mthca_cq_ring *ring);
void mthca_cq_queue_switch(struct mthca_cq_queue *queue);
bool mthca_cq_queue_withdraw(struct mthca_cq_queue *queue);
u32 mthca_cq_queue_migrate(struct mthca_cq_queue *queue, u32 most);
struct mthca_cq_ring *mthca_cq_queue_retire(struct mthca_cq_queue *queue);

/* KUnit has its card act at the worst moments. */
#if IS_ENABLED(CONFIG_INFINIBAND_MTHCA_KUNIT_TEST)
void mthca_cq_queue_before_look(void);
#else
static inline void mthca_cq_queue_before_look(void) {}
#endif

static __always_inline bool mthca_cqe_valid(const struct mthca_cqe *cqe)
{
	return !(READ_ONCE(cqe->owner) & MTHCA_CARD_OWNS);
}

static __always_inline void mthca_cqe_release(struct mthca_cqe *cqe)
{
	WRITE_ONCE(cqe->owner, MTHCA_CARD_OWNS);
}

static __always_inline bool mthca_cqe_failed(const struct mthca_cqe *cqe)
{
	return cqe->opcode >= MTHCA_CQE_RECV_ERROR;
}

static inline bool mthca_cqe_is_void(const struct mthca_cqe *cqe)
{
	return cqe->qpn == cpu_to_be32(MTHCA_VOID_QPN) && mthca_cqe_failed(cqe);
}

static inline bool mthca_cqe_of_send(const struct mthca_cqe *cqe)
{
	if (mthca_cqe_failed(cqe))
		return cqe->opcode == MTHCA_CQE_SEND_ERROR;
	return cqe->queue & MTHCA_CQE_SEND_QUEUE;
}

static inline u32 mthca_cq_ring_slot(const struct mthca_cq_ring *ring, u32 position)
{
	return (position + ring->bias) & ring->mask;
}

/* The oldest CQE, or NULL. */
static __always_inline struct mthca_cqe *mthca_cq_queue_peek(struct mthca_cq_queue *queue)
{
	struct mthca_cqe *cqe = queue->cursor;

	if (!mthca_cqe_valid(cqe))
		return unlikely(queue->ring->next) ? mthca_cq_queue_look_ahead(queue) : NULL;

	dma_rmb();
	return cqe;
}

/* Consume the CQE that mthca_cq_queue_peek() has just returned. */
static __always_inline void mthca_cq_queue_pop(struct mthca_cq_queue *queue,
					       struct mthca_cqe *cqe)
{
	mthca_cqe_release(cqe);
	queue->head++;
	if (unlikely(++cqe == queue->run_end))
		mthca_cq_queue_seek(queue);
	else
		WRITE_ONCE(queue->cursor, cqe);
}

/*
 * To consume up to @most CQEs at less cost, go from the cursor towards this
 * limit while they are valid, release each, and call mthca_cq_queue_skip_to().
 * The last slot of a run is left to mthca_cq_queue_pop().
 */
static __always_inline struct mthca_cqe *mthca_cq_queue_limit(const struct mthca_cq_queue *queue,
							      int most)
{
	return min(queue->cursor + most, queue->run_end - 1);
}

/* Returns how many CQEs that passes. */
static __always_inline int mthca_cq_queue_skip_to(struct mthca_cq_queue *queue,
						  struct mthca_cqe *cqe)
{
	int count = cqe - queue->cursor;

	queue->head += count;
	WRITE_ONCE(queue->cursor, cqe);
	return count;
}

#endif
