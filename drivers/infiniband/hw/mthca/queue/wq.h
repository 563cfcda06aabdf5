/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A QP's send or receive queue: its ring of WQEs, and what is known of each. */
#ifndef MTHCA_WQ_H
#define MTHCA_WQ_H

#include <linux/rbtree.h>
#include <linux/spinlock.h>

#include "barrier.h"
#include "flush.h"
#include "geometry.h"
#include "hw/regs.h"
#include "hw/wqe.h"
#include "res/buf.h"

struct mthca_cqe;
struct mthca_srq_queue;

/**
 * struct mthca_slot - one place in the ring
 * @wqe: its memory
 * @wr_id: of the request that it holds
 * @count: the queue's head once that request was posted.  The slot is in use
 *	while this is after the tail.
 * @turn: the tail at which its CQE is the next one due, which for a send is the
 *	@count of the last signalled one before it
 * @detail: of a held completion: its byte count, or the vendor's code for its error
 * @address: of @wqe, for the card
 * @opcode: a send's &enum mthca_wqe_opcode
 * @completion: its &enum ib_wc_opcode
 * @size: as in the link to it, or for a mem-free receive as in mthca_end_list_after()
 * @outcome: 1 plus the &enum ib_wc_status of the completion that it holds, or 0
 */
struct mthca_slot {
	struct mthca_wqe *wqe;
	u64 wr_id;
	u32 count;
	union {
		u32 turn;
		u32 detail;
	};
	u32 address;
	u8 opcode;
	u8 completion;
	u8 size;
	u8 outcome;
};

/* Reasons why a post cannot simply ring the doorbell. */
enum mthca_detour {
	MTHCA_DETOUR_STOPPED	= BIT(0),	/* the queue is not MTHCA_WQ_WORKING */
	MTHCA_DETOUR_WAITING	= BIT(1),	/* it has an embargo, or unannounced sends */
};

/**
 * struct mthca_wq - a work queue
 * @detour: a mask of &enum mthca_detour, under @lock
 * @head: how many requests have been posted
 * @turn: for the next send; see &struct mthca_slot
 * @next: the slot for the next request
 * @last: the WQE before that slot's, or @nowhere
 * @unannounced: how many of the newest sends the card has not been told of
 * @embargoes: the sends that it must not be told of yet
 * @record: the mem-free doorbell record
 * @doorbell: the QPN, placed for a doorbell
 * @slots: NULL for a user's queue, or an empty one
 * @end: after the last of @slots
 * @shape: the ring's geometry
 * @tail: how many requests have completed.  This and all below are under the
 *	CQ's lock.
 * @quick_slots: for mthca_wq_find_due(): the depth, or 0 while there are @holds or @held
 * @qpn: as in a CQE
 * @qp: for work completions
 * @srq: where a receive queue's requests really are, if not here
 * @is_send: which of its QP's queues this is
 * @datagrams: its QP is not connected
 * @signal_all: every request gets a CQE, whatever its flags
 * @holds: the sends that must not complete yet; changed under both locks
 * @held: how many sends after the tail have ended, with their completions still in their slots
 * @first_held: the oldest of those slots that has a completion
 * @state: who completes requests; see mthca_wq_change()
 * @flush_after: while in the CQ's flush list, how many CQEs the CQ must have given out
 *	before the driver's completions for this queue may follow
 * @anchor: for mthca_wq_oldest(), a recent value of @head, and ...
 * @anchor_index: ... the index that @next had at the time
 * @key: for the CQ's tree; see mthca_wq_key()
 * @node: in that tree
 * @flush_link: in the CQ's list while the driver has requests to complete
 * @nowhere: in Tavor mode, takes the link to a chain of sends that has to wait
 * @srq_link: in the CQ's list of queues that use an SRQ
 */
struct mthca_wq {
	/** @lock: held to post */
	spinlock_t lock;
	u8 detour;
	u32 head;
	u32 turn;
	struct mthca_slot *next;
	struct mthca_wqe *last;
	u32 unannounced;
	struct mthca_barriers embargoes;
	struct mthca_record *record;
	u32 doorbell;
	struct mthca_slot *slots;
	struct mthca_slot *end;
	struct mthca_ring_shape shape;

	u32 tail;
	u32 quick_slots;
	__be32 qpn;
	struct ib_qp *qp;
	struct mthca_srq_queue *srq;
	bool is_send;
	bool datagrams;
	bool signal_all;
	struct mthca_barriers holds;
	u32 held;
	struct mthca_slot *first_held;
	enum mthca_flush_state state;
	u32 flush_after;
	u32 anchor;
	u32 anchor_index;
	u64 key;
	struct rb_node node;
	struct list_head flush_link;
	struct mthca_wqe nowhere;
	struct list_head srq_link;
};

void mthca_wq_init(struct mthca_wq *wq, const struct mthca_ring_shape *shape,
		   struct ib_qp *qp, u32 qpn, bool is_send);
int mthca_wq_alloc_slots(struct mthca_wq *wq, const struct mthca_buf *buf, bool memfree);
void mthca_wq_free_slots(struct mthca_wq *wq);
void mthca_wq_rewind(struct mthca_wq *wq);
void mthca_wq_change(struct mthca_wq *wq, enum mthca_flush_event event);
void mthca_wq_restart(struct mthca_wq *wq);
struct mthca_slot *mthca_wq_oldest(const struct mthca_wq *wq);
bool mthca_wq_expand_error(const struct mthca_wq *wq, struct mthca_slot *slot,
			   struct mthca_cqe *cqe);
bool mthca_wq_wants_cqe(const struct mthca_wq *wq, const struct mthca_cqe *cqe);

/* wq_outcomes.c */
struct mthca_slot *mthca_wq_overtaken(const struct mthca_wq *wq, struct mthca_slot *slot);
void mthca_wq_describe(const struct mthca_wq *wq, const struct mthca_slot *slot,
		       enum ib_wc_status status, struct ib_wc *wc);
bool mthca_wq_conclude(struct mthca_wq *wq, struct mthca_slot *slot, const struct ib_wc *wc);
void mthca_wq_hold(struct mthca_wq *wq, u32 ticket);
void mthca_wq_release(struct mthca_wq *wq, u32 done);
struct mthca_slot *mthca_wq_own(const struct mthca_wq *wq);
void mthca_wq_take_held(struct mthca_wq *wq, struct mthca_slot *slot, struct ib_wc *wc);

/* Whether the request in @slot must not complete yet.  The CQ is locked. */
static inline bool mthca_wq_must_hold(const struct mthca_wq *wq, const struct mthca_slot *slot)
{
	return mthca_barriers_stop(&wq->holds, slot->count);
}

/* The detail must not pass for a turn that is still to come. */
static inline void mthca_wq_clear_outcome(const struct mthca_wq *wq, struct mthca_slot *slot)
{
	slot->outcome = 0;
	slot->turn = wq->tail;
}

#define MTHCA_MOST_HELD 28U

/*
 * Whether so many wait that their owner may soon run out of buffers.  SRP has 62 by default,
 * and asks for a queue that is at least five times as deep.
 */
static inline bool mthca_wq_holds_too_many(const struct mthca_wq *wq)
{
	return wq->held >= min(wq->shape.depth / 11, MTHCA_MOST_HELD) &&
	       mthca_wq_must_hold(wq, wq->first_held);
}

static inline bool mthca_wq_signalled(const struct mthca_wq *wq, const struct mthca_slot *slot)
{
	return wq->signal_all || (slot->wqe->flags & cpu_to_be32(MTHCA_WQE_SIGNAL));
}

/* A datagram may be lost on its way, so a send whose fate is not known can succeed. */
static inline bool mthca_wq_sends_datagrams(const struct mthca_wq *wq)
{
	return wq->is_send && wq->datagrams;
}

static __always_inline u64 mthca_wq_key(__be32 qpn, bool is_send)
{
	return (u64)(__force u32)qpn << 1 | is_send;
}

static __always_inline struct mthca_slot *mthca_wq_after(const struct mthca_wq *wq,
							 struct mthca_slot *slot)
{
	return unlikely(++slot == wq->end) ? wq->slots : slot;
}

/* The slot @count before @slot, going round the ring at most once. */
static inline struct mthca_slot *mthca_wq_before(const struct mthca_wq *wq,
						 struct mthca_slot *slot, u32 count)
{
	return slot - wq->slots >= count ? slot - count : slot + (wq->shape.depth - count);
}

/* Posters pass @head, which is wq->head, so that it is read only once. */
static __always_inline bool mthca_wq_full(const struct mthca_wq *wq, u32 head)
{
	/* Pairs with mthca_wq_retire(): the poller is done with the slot. */
	return smp_load_acquire(&wq->tail) + wq->shape.depth == head;
}

/* Account for the request that has been written to @slot, which is wq->next. */
static __always_inline void mthca_wq_push(struct mthca_wq *wq, struct mthca_slot *slot, u32 head,
					  u32 turn)
{
	WRITE_ONCE(slot->turn, turn);
	slot->count = head + 1;
	wq->next = mthca_wq_after(wq, slot);
	/* Pairs with mthca_wq_oldest(). */
	smp_store_release(&wq->head, head + 1);
}

/* In Tavor mode, link the receive of @units in @slot to its predecessor. */
static __always_inline void mthca_wq_link_recv(struct mthca_wq *rq, struct mthca_slot *slot,
					       u32 units)
{
	struct mthca_wqe *wqe = slot->wqe;

	wqe->next_size = cpu_to_be32(MTHCA_WQE_NEW_DOORBELL);
	dma_wmb();
	WRITE_ONCE(rq->last->next_size, cpu_to_be32(MTHCA_WQE_NEW_DOORBELL | units));
	rq->last = wqe;
	slot->size = units;
}

static __always_inline u32 mthca_wq_index(const struct mthca_wq *wq, u32 address)
{
	return (address - wq->shape.offset) >> wq->shape.stride_shift;
}

/* Find the slot that a CQE names.  False unless it is that slot's turn. */
static __always_inline bool mthca_wq_find_due(const struct mthca_wq *wq, u32 address,
					      struct mthca_slot **slot)
{
	u32 index = mthca_wq_index(wq, address);

	if (unlikely(index >= wq->quick_slots))
		return false;

	*slot = wq->slots + index;
	return likely((*slot)->turn == wq->tail);
}

/* The slot that a CQE names, or NULL if no CQE is awaited for it. */
static inline struct mthca_slot *mthca_wq_lookup(const struct mthca_wq *wq, u32 address)
{
	u32 index = mthca_wq_index(wq, address);

	if (index >= wq->shape.depth ||
	    wq->slots[index].count - (wq->tail + wq->held) - 1 >= wq->shape.depth)
		return NULL;
	return &wq->slots[index];
}

/* Free @slot, and with it the unsignalled ones before it. */
static __always_inline void mthca_wq_retire(struct mthca_wq *wq,
					    const struct mthca_slot *slot)
{
	u32 count = slot->count;

	/* Pairs with mthca_wq_full(). */
	smp_store_release(&wq->tail, count);
}

#endif
