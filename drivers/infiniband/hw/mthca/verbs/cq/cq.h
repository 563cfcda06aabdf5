/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion queues. */
#ifndef MTHCA_CQ_H
#define MTHCA_CQ_H

#include <linux/seqlock.h>

#include "compat.h"
#include "queue/cq_queue.h"
#include "queue/srq_queue.h"
#include "queue/wq.h"
#include "verbs/memory/pd.h"

/* The most CQEs to move, save or skip with interrupts off. */
#define MTHCA_CQ_STEP	64

/* A CQ's work queues are spread over this many trees, to keep each shallow. */
#define MTHCA_CQ_TREES	64

/* Set beside the flags, since a CQ can be armed with none. */
#define MTHCA_CQ_ARMED	BIT(7)

/* One ring of a kernel CQ. */
struct mthca_cq_memory {
	struct mthca_cq_ring ring;
	struct mthca_queue_mem mem;
	struct device *dma_device;
	struct rcu_work free_work;
};

/* The parts of a CQ's doorbells that never change; those that arm are by flags. */
struct mthca_cq_doorbells {
	u64 consume;					/* Tavor mode */
	u64 arm[IB_CQ_SOLICITED_MASK + 1];
	u32 arm_identity[IB_CQ_SOLICITED_MASK + 1];	/* of the mem-free record */
};

/* Completions that were taken out of the way of a new card, and are polled first. */
struct mthca_cq_saved {
	struct ib_wc *wcs;
	u32 first;
	u32 gap;	/* a purge has emptied those from here up to @gap_end */
	u32 gap_end;
	u32 end;
	u32 size;
};

/* How far the driver has come in making the polls of a user CQ fail; see cq_end.c. */
enum mthca_cq_end {
	MTHCA_CQ_IN_USE,
	MTHCA_CQ_CONDEMNED,	/* the card writes no more, and the owner has had its event */
	MTHCA_CQ_DRAINING,	/* it has been woken, and has true CQEs left to poll */
	MTHCA_CQ_ENDED,
};

/**
 * struct mthca_cq - a completion queue
 * @ibcq: the core's part
 * @changes: counts the times that @lock was taken and dropped, so that an
 *	empty CQ can be recognised without it
 * @attention: the cursor alone does not show whether the CQ is empty, or the
 *	card must get no doorbell
 * @queue: a kernel CQ's CQEs
 * @reported: in Tavor mode, the position up to which the card knows them consumed
 * @recent: the receive and the send queue that last completed, or a dummy
 * @flush_list: those with requests for the driver to complete, in their turns
 * @saved: see &struct mthca_cq_saved
 * @earlier: the CQEs that were consumed before the card's last reset
 * @purged: those that were consumed by purging, since the CQ was created
 * @srq_users: the attached queues that use an SRQ, grouped by it
 * @attached_depth: how many CQEs the attached queues can cause
 * @withholding: consumed CQEs are not reported for now
 * @failed: the card no longer writes to it
 * @overran: and that is why
 * @wqs: the attached work queues
 * @armed: MTHCA_CQ_ARMED and the flags of the event that the consumer is waiting for, or 0
 * @arm_sequence: counts the card's events; only their handler writes it
 * @events: how many a user CQ has raised, but for those that its library has asked for
 * @hook: takes those events, and holds the CQN
 * @uar: the kernel's doorbells
 * @doorbells: what to write to them
 * @consumer_record: mem-free doorbell record
 * @arm_record: likewise
 * @eq: where its events go
 * @kick: raises the event in the card's stead
 * @kicks: how often that has been asked for, under @lock
 * @kicks_done: and how many of those are over, under the lock of @eq
 * @depth: the CQEs that it can hold
 * @requested: how many its owner asked for
 * @floor: min_cq_depth when it was created, or when that was last written
 * @ring_key: a user CQ's
 * @old_ring_key: and the one before its last resize
 * @resizes: how often the depth has changed
 * @migrated: the CQEs that were moved then
 * @last_migrated: and those of the last time
 * @stunted: cq_autosize's last attempt to grow it has failed
 * @cramped: it has been logged that cq_autosize could not make room
 * @silenced: its handler has run for the last time
 * @context: a user CQ's; NULL for a kernel CQ
 * @life: in which a user CQ was created or last resumed
 * @end: see &enum mthca_cq_end
 * @unpolled: while it is draining, a digest of the true CQEs that were last seen
 * @ring_pdn: the PD of a user CQ's ring
 * @debugfs: a kernel CQ's directory
 * @owner: the module or program that created it
 */
struct mthca_cq {
	struct ib_cq ibcq;

	/** @lock: protects all down to @wqs, and the completing side of attached queues */
	spinlock_t lock;
	seqcount_t changes;
	bool attention;
	struct mthca_cq_queue queue;
	u32 reported;
	struct mthca_wq *recent[2];
	struct list_head flush_list;
	struct mthca_cq_saved saved;
	u32 earlier;
	u32 purged;
	struct list_head srq_users;
	u64 attached_depth;
	bool withholding;
	bool failed;
	bool overran;
	struct rb_root wqs[MTHCA_CQ_TREES];
	/** @purge_lock: held to remove a queue's completions */
	struct mutex purge_lock;

	u8 armed;
	u8 arm_sequence;
	atomic_t events;
	struct mthca_cq_hook hook;
	struct mthca_uar *uar;
	struct mthca_cq_doorbells doorbells;
	struct mthca_record_ref consumer_record;
	struct mthca_record_ref arm_record;
	struct mthca_eq *eq;
	struct work_struct kick;
	u32 kicks;
	u32 kicks_done;

	/** @resize_lock: held to resize, and protects all from here to @cramped */
	struct mutex resize_lock;
	u32 depth;
	u32 requested;
	u32 floor;
	u32 ring_key;
	u32 old_ring_key;
	u64 resizes;
	u64 migrated;
	u32 last_migrated;
	bool stunted;
	bool cramped;

	bool silenced;
	struct mthca_ucontext *context;
	u32 life;
	enum mthca_cq_end end;
	u32 unpolled;
	u32 ring_pdn;
	struct dentry *debugfs;
	char owner[32];
};

static inline struct mthca_cq *to_mthca_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct mthca_cq, ibcq);
}

static inline struct mthca_dev *mthca_cq_dev(struct mthca_cq *cq)
{
	return to_mthca(cq->ibcq.device);
}

static inline bool mthca_cq_is_user(const struct mthca_cq *cq)
{
	return cq->context;
}

static inline bool mthca_cq_is_lost(const struct mthca_cq *cq)
{
	return mthca_is_lost(cq->context, READ_ONCE(cq->life));
}

static inline bool mthca_cq_is_ending(const struct mthca_cq *cq)
{
	enum mthca_cq_end end = READ_ONCE(cq->end);

	return end == MTHCA_CQ_CONDEMNED || end == MTHCA_CQ_DRAINING;
}

/* The depth that a kernel CQ's owner counts on. */
static inline u32 mthca_cq_promised(const struct mthca_cq *cq)
{
	return cq->ibcq.shared ? cq->ibcq.cqe : cq->requested;
}

static inline u32 mthca_cq_floor(const struct mthca_dev *dev)
{
	return min(mthca_min_cq_depth(&dev->hca->settings), dev->limits.cqe);
}

static inline size_t mthca_cq_ring_bytes(u32 depth)
{
	return (depth + 1) * sizeof(struct mthca_cqe);
}

static __always_inline unsigned long mthca_cq_lock(struct mthca_cq *cq)
	__acquires(&cq->lock)
{
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	raw_write_seqcount_begin(&cq->changes);
	return flags;
}

/* For the holder that has not touched the chain of rings or the flush list. */
static __always_inline void __mthca_cq_unlock(struct mthca_cq *cq, unsigned long flags)
	__releases(&cq->lock)
{
	raw_write_seqcount_end(&cq->changes);
	spin_unlock_irqrestore(&cq->lock, flags);
}

/*
 * Whether the CQ is certainly empty, decided without its lock.  The cursor may
 * be in a ring that a resize has just replaced; with preemption off, that ring
 * is not freed yet.  It is followed before the count is checked, so it must never
 * point anywhere else, not even under the lock.
 */
static __always_inline bool __mthca_cq_is_idle(struct mthca_cq *cq)
{
	unsigned int changes = raw_seqcount_begin(&cq->changes);

	return !mthca_cqe_valid(READ_ONCE(cq->queue.cursor)) && !READ_ONCE(cq->attention) &&
	       !read_seqcount_retry(&cq->changes, changes);
}

/* Whether any are left, once the first is no longer in a purge's gap. */
static inline bool mthca_cq_saved_seek(struct mthca_cq_saved *saved)
{
	if (saved->first == saved->gap) {
		saved->gap = saved->gap_end;
		saved->first = saved->gap_end;
	}
	return saved->first != saved->end;
}

/* Whether there are completions that are in no ring. */
static inline bool mthca_cq_has_own(const struct mthca_cq *cq)
{
	return cq->saved.first != cq->saved.end || !list_empty(&cq->flush_list);
}

static inline void mthca_cq_update_attention(struct mthca_cq *cq)
{
	bool chained = cq->queue.ring && cq->queue.ring->next;
	bool attention = chained || cq->withholding || mthca_cq_has_own(cq) ||
			 mthca_away(mthca_cq_dev(cq));

	/* Pairs with arming, which goes on to use the head of a ring that was rewound. */
	smp_store_release(&cq->attention, attention);
}

static inline void mthca_cq_unlock(struct mthca_cq *cq, unsigned long flags)
	__releases(&cq->lock)
{
	mthca_cq_update_attention(cq);
	__mthca_cq_unlock(cq, flags);
}

/* Tell the card of the consumed CQEs, under the lock of a CQ that needs no attention. */
static __always_inline void __mthca_cq_report(struct mthca_cq *cq, bool memfree)
{
	u32 head = cq->queue.head;
	s32 consumed = head - cq->reported;

	if (memfree) {
		dma_wmb();
		WRITE_ONCE(cq->consumer_record.record->counter, cpu_to_be32(head));
	} else if (likely(consumed > 0)) {
		cq->reported = head;
		mthca_write_doorbell(cq->uar, MTHCA_UAR_CQ,
				     cq->doorbells.consume | mthca_doorbell(0, consumed - 1));
	}
}

static __always_inline void mthca_cq_report(struct mthca_cq *cq, bool memfree)
{
	lockdep_assert_held(&cq->lock);

	if (likely(!cq->withholding && !mthca_away(mthca_cq_dev(cq))))
		__mthca_cq_report(cq, memfree);
}

static __always_inline struct mthca_wq *mthca_wq_of(const struct rb_node *node)
{
	return rb_entry(node, struct mthca_wq, node);
}

static __always_inline struct rb_root *mthca_cq_tree(struct mthca_cq *cq, __be32 qpn)
{
	return &cq->wqs[be32_to_cpu(qpn) % MTHCA_CQ_TREES];
}

/* The queue that a CQE names, or NULL. */
static __always_inline struct mthca_wq *mthca_cq_find_wq(struct mthca_cq *cq, __be32 qpn,
							 bool is_send)
{
	struct rb_node *node = mthca_cq_tree(cq, qpn)->rb_node;
	u64 key = mthca_wq_key(qpn, is_send);

	lockdep_assert_held(&cq->lock);

	while (node) {
		struct mthca_wq *wq = mthca_wq_of(node);

		if (key == wq->key) {
			cq->recent[is_send] = wq;
			return wq;
		}
		node = key < wq->key ? node->rb_left : node->rb_right;
	}
	return NULL;
}

/* The WQE that a CQE names, allowing for an erratum of error CQEs. */
static inline u32 mthca_cqe_address(struct mthca_cq *cq, const struct mthca_wq *wq,
				    const struct mthca_cqe *cqe)
{
	const struct mthca_ring_shape *shape = wq->srq ? &wq->srq->shape : &wq->shape;
	u32 address = be32_to_cpu(cqe->wqe);

	if (!wq->is_send && (s32)address < 0 &&
	    (mthca_cq_dev(cq)->hca->chip->quirks & MTHCA_QUIRK_RECV_ERROR_WRAPS))
		address += mthca_ring_end(shape);
	return address;
}

/* cq.c */
int mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		    struct mthca_cq_call *call);
int mthca_silence_cq(struct ib_cq *ibcq);
int mthca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);
void mthca_cq_deliver_kicks(struct mthca_cq *cq);
int mthca_cq_give(struct mthca_cq *cq);
void mthca_cq_fail(struct mthca_cq *cq, bool overrun);
bool mthca_cq_failure(struct mthca_dev *dev, u32 cqn, bool overrun);
int mthca_cq_query(struct mthca_cq *cq, struct mthca_cq_context *context);
void mthca_cq_recheck(struct mthca_cq *cq);
void mthca_cq_wake_if_waiting(struct mthca_cq *cq);

/* cq_debugfs.c */
void mthca_cq_debugfs_add(struct mthca_cq *cq);

/* cq_resize.c */
int mthca_resize_cq(struct ib_cq *ibcq, mthca_cqe_count entries, struct ib_udata *udata);
int mthca_cq_set_depth(struct mthca_cq *cq, u32 entries);
int mthca_cq_resize_to(struct mthca_cq *cq, u32 depth, u32 key);
int mthca_cq_command_resize(struct mthca_cq *cq, u32 depth, u32 key);
void mthca_cq_retire_rings(struct mthca_cq *cq);

/* cq_sizing.c */
u64 mthca_cq_demand(struct mthca_cq *cq);
void mthca_cq_autosize(struct mthca_cq *cq, bool grow);
void mthca_regrow_cqs(struct work_struct *work);
int mthca_cq_follow_floor(void *object);
int mthca_set_min_cq_depth(struct mthca_dev *dev, u32 entries);
void mthca_set_cq_autosize(struct mthca_dev *dev, bool on);

/* cq_resize_user.c */
int mthca_cq_resize_user(struct mthca_cq *cq, u32 depth, u32 key);

/* cq_resume_user.c */
void mthca_cq_wake_if_stopped(struct mthca_cq *cq);
int mthca_cq_resume_user(struct mthca_cq *cq, const struct mthca_provider_ring *ring, u32 *events,
			 const char *verb);

/* cq_end.c */
void mthca_cq_claim_ring(struct mthca_cq *cq, u32 key);
bool mthca_cq_condemn(struct mthca_cq *cq);
bool mthca_cq_advance_end(struct mthca_cq *cq, bool at_once);
void mthca_end_cqs_soon(struct mthca_dev *dev);

/* cq_poll.c */
int mthca_tavor_poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc);
int mthca_memfree_poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc);
bool mthca_cq_take_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe, struct ib_wc *wc);

/* cq_arm.c */
void mthca_cq_init_doorbells(struct mthca_cq_doorbells *doorbells, u32 cqn, bool memfree);
int mthca_tavor_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
int mthca_memfree_arm_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
void mthca_cq_arm_again(struct mthca_cq *cq);

/* cq_wqs.c */
void mthca_cq_init_wqs(struct mthca_cq *cq);
struct mthca_wq *mthca_cq_next_wq(struct mthca_cq *cq, struct mthca_wq *wq);
void mthca_cq_attach(struct mthca_cq *cq, struct mthca_wq *wq);
void mthca_cq_detach(struct mthca_cq *cq, struct mthca_wq *wq);
void mthca_cq_reset_wq(struct mthca_cq *cq, struct mthca_wq *wq, enum mthca_flush_event then);

/* cq_flush.c */
void mthca_cq_change_wq(struct mthca_cq *cq, struct mthca_wq *wq, enum mthca_flush_event event);
void mthca_cq_posted_to_stopped(struct mthca_cq *cq, struct mthca_wq *wq);
void mthca_cq_hold_wq(struct mthca_cq *cq, struct mthca_wq *wq, u32 ticket);
void mthca_cq_release_wq(struct mthca_cq *cq, struct mthca_wq *wq, u32 done);
bool mthca_cq_mark_failed(struct mthca_cq *cq, bool overrun);
void mthca_cq_kick(struct mthca_cq *cq);
struct ib_wc *mthca_cq_complete_wq(struct mthca_cq *cq, struct mthca_wq *wq, struct ib_wc *wc,
				   struct ib_wc *end);
struct ib_wc *mthca_cq_take_own(struct mthca_cq *cq, struct ib_wc *wc, struct ib_wc *end);

/* cq_recovery.c */
void mthca_cq_abandon(struct mthca_cq *cq);
int mthca_cq_hand_over(struct mthca_cq *cq);
void mthca_cq_resume(struct mthca_cq *cq);
void mthca_cq_resume_wq(struct mthca_cq *cq, struct mthca_wq *wq);

/* cq_memory.c */
struct mthca_cq_memory *mthca_cq_memory_alloc(struct mthca_hca *hca, u32 depth,
					      const char *verb);
struct mthca_queue_mem *mthca_cq_ring_mem(struct mthca_cq_ring *ring);
void mthca_cq_memory_free(struct mthca_hca *hca, struct mthca_cq_ring *ring);
void mthca_cq_memory_free_later(struct mthca_hca *hca, struct mthca_cq_ring *ring);
void mthca_cq_describe_ring(struct mthca_cq_context *context, u32 depth, u32 key);

#endif
