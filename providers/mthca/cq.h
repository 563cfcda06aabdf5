/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion queues. */
#ifndef MTHCA_CQ_H
#define MTHCA_CQ_H

#include "memory.h"
#include "queue/cq_queue.h"
#include "work.h"

/* The most CQEs to move or skip while a poller waits. */
#define MTHCA_CQ_STEP		64
#define MTHCA_CQ_FIRST_BUCKETS	8

/* One ring.  It lasts while it is in the CQ's chain, or is the program's own. */
struct mthca_ring {
	struct mthca_cq_ring link;
	struct mthca_memory memory;
	size_t charge;		/* against the budget for growth */
	u32 users;
};

/* Completions that were taken out of the card's way, and are polled first. */
struct mthca_saved {
	struct ibv_wc *wcs;
	u32 first;
	u32 end;
	u32 size;
};

/**
 * struct mthca_arming - a CQ's request for an event, which any thread may make
 * @held: locks all but @wanted
 * @pass: the term in which the card's event is all that a sleeper needs, or 0
 * @wanted: a bit for each kind of request since the last event, by solicited_only
 * @doorbells: each kind's, without a mem-free card's position
 * @identities: each kind's in the record
 * @sequence: one more than the card's events since it was given the CQ
 * @foreign: how many of the events that the program has yet to read are not among those
 * @accounted: how many of the kernel's count of events have gone into either of these two
 * @record: mem-free
 */
struct mthca_arming {
	bool held;
	u32 pass;
	u32 wanted;
	u64 doorbells[2];
	__be32 identities[2];
	u32 sequence;
	u32 foreign;
	u32 accounted;
	struct mthca_record *record;
};

/**
 * struct mthca_cq - a completion queue
 * @verbs: the library's part
 * @lock: protects all down to @demand, and the completing side of the attached queues
 * @queue: the CQEs
 * @reported: in Tavor mode, the position up to which the card knows them consumed
 * @batch: the most that may be consumed before that is reported
 * @recent: the receive and the send queue that last completed, or a dummy
 * @record: mem-free, for those reports
 * @uar: the doorbells
 * @consume: in Tavor mode, the doorbell for those reports, without their count
 * @cqn: its number on the card
 * @member: its term is under @lock
 * @failed: the card writes to it no more, as after an overrun
 * @saved: see &struct mthca_saved
 * @flushing: the queues with requests for the provider to complete, in their turns
 * @skipped: what to subtract from the head to count the CQEs that pollers have taken
 * @buckets: the attached queues, by the low bits of their numbers
 * @bucket_mask: those bits
 * @attached: how many they are
 * @srq_users: those that use an SRQ
 * @demand: how many CQEs they can cause
 * @first_buckets: @buckets, while they are few
 * @session: held from ibv_start_poll() to ibv_end_poll(), unless @lock is unshared
 * @current: the completion that the session has come to, unless ...
 * @undecoded: ... this is a valid CQE, which is looked into only if the program asks
 * @arming: see &struct mthca_arming
 * @pd: whose allocator gives the rings
 * @own: the ring of the size that the program has asked for
 * @ring: the one that the card has, which is a larger one if the CQ has grown
 * @cramped: it has been logged that the CQ cannot grow enough
 */
struct mthca_cq {
	struct verbs_cq verbs;

	struct mthca_lock lock;
	struct mthca_cq_queue queue;
	u32 reported;
	u32 batch;
	struct mthca_work *recent[2];
	struct mthca_record *record;
	void *uar;
	u64 consume;
	u32 cqn;
	struct mthca_member member;
	bool failed;
	struct mthca_saved saved;
	struct list_head flushing;
	u32 skipped;
	struct mthca_work **buckets;
	u32 bucket_mask;
	u32 attached;
	struct list_head srq_users;
	u64 demand;
	struct mthca_work *first_buckets[MTHCA_CQ_FIRST_BUCKETS];

	bool session;
	struct ibv_wc current;
	struct mthca_cqe undecoded;
	struct mthca_arming arming;

	/** @mutex: held to resize or purge, and protects all below */
	pthread_mutex_t mutex;
	struct mthca_pd *pd;
	struct mthca_ring *own;
	struct mthca_ring *ring;
	bool cramped;
};

static inline struct mthca_cq *to_mthca_cq(struct ibv_cq *ibcq)
{
	return container_of(ibcq, struct mthca_cq, verbs.cq);
}

static inline struct mthca_context *mthca_cq_context(const struct mthca_cq *cq)
{
	return to_mthca(cq->verbs.cq.context);
}

static inline u32 mthca_ring_depth(const struct mthca_ring *ring)
{
	return ring->link.mask;
}

static inline size_t mthca_ring_bytes(u32 depth)
{
	return mthca_whole_pages((depth + 1) * sizeof(struct mthca_cqe));
}

/* Whether there are completions that are in no ring. */
static inline bool mthca_cq_has_own(const struct mthca_cq *cq)
{
	return cq->saved.first != cq->saved.end || !list_empty(&cq->flushing);
}

/* Whether a poll must come the slow way, and a sleeper be woken, whatever the card does. */
static inline bool mthca_cq_needs_poll(const struct mthca_cq *cq)
{
	return cq->failed || mthca_cq_has_own(cq) || READ_ONCE(mthca_cq_context(cq)->retry_at);
}

/* The oldest CQE, or NULL. */
static inline struct mthca_cqe *mthca_cq_peek(struct mthca_cq *cq)
{
	return cq->failed ? NULL : mthca_cq_queue_peek(&cq->queue);
}

static __always_inline void mthca_cq_consume(struct mthca_cq *cq, u32 count)
{
	mthca_write_doorbell(cq->uar, MTHCA_UAR_CQ, cq->consume | (count - 1));
	WRITE_ONCE(cq->reported, cq->reported + count);
}

/* Tell the card, which has the CQ, of the CQEs that have been consumed.  There are some. */
static __always_inline void __mthca_cq_report(struct mthca_cq *cq, u32 head, bool memfree)
{
	if (memfree) {
		udma_to_device_barrier();
		WRITE_ONCE(cq->record->counter, cpu_to_be32(head));
	} else {
		mthca_cq_consume(cq, head - cq->reported);
	}
}

static inline void mthca_cq_report(struct mthca_cq *cq)
{
	if (cq->member.term && (cq->record || cq->queue.head != cq->reported))
		__mthca_cq_report(cq, cq->queue.head, cq->record);
}

static __always_inline struct mthca_work **mthca_cq_bucket(struct mthca_cq *cq, __be32 qpn)
{
	return &cq->buckets[be32_to_cpu(qpn) & cq->bucket_mask];
}

/* The queue that a CQE names, or NULL. */
static __always_inline struct mthca_work *mthca_cq_find(struct mthca_cq *cq, __be32 qpn,
							bool is_send)
{
	struct mthca_work *work;

	for (work = *mthca_cq_bucket(cq, qpn); work; work = work->next) {
		if (work->wq.qpn == qpn && work->wq.is_send == is_send) {
			cq->recent[is_send] = work;
			break;
		}
	}
	return work;
}

/* cq.c */
struct ibv_cq *mthca_create_cq(struct ibv_context *ibcontext, int cqe,
			       struct ibv_comp_channel *channel, int comp_vector);
struct ibv_cq_ex *mthca_create_cq_ex(struct ibv_context *ibcontext,
				     struct ibv_cq_init_attr_ex *attr);
int mthca_destroy_cq(struct ibv_cq *ibcq);
int mthca_check_cqe(struct mthca_context *context, long long cqe);
void mthca_cq_unlock(struct mthca_cq *cq);
void mthca_cq_review(struct mthca_cq *cq);

/* cq_arm.c */
void mthca_cq_init_arming(struct mthca_cq *cq);
int mthca_tavor_arm_cq(struct ibv_cq *ibcq, int solicited_only);
int mthca_memfree_arm_cq(struct ibv_cq *ibcq, int solicited_only);
void mthca_cq_event(struct ibv_cq *ibcq);
bool mthca_cq_review_arming(struct mthca_cq *cq);
void mthca_cq_wake(struct mthca_cq *cq);
void mthca_cq_restart_arming(struct mthca_cq *cq, u32 events);

/* cq_flush.c */
void mthca_cq_offer_flush(struct mthca_cq *cq, struct mthca_work *work);
struct ibv_wc *mthca_cq_take_own(struct mthca_cq *cq, struct ibv_wc *wc, struct ibv_wc *end);
int mthca_cq_save(struct mthca_cq *cq);
int mthca_cq_save_lost(struct mthca_cq *cq, struct mthca_work *work);

/* cq_poll.c */
int mthca_tavor_poll_cq(struct ibv_cq *ibcq, int count, struct ibv_wc *wc);
int mthca_memfree_poll_cq(struct ibv_cq *ibcq, int count, struct ibv_wc *wc);

/* cq_recovery.c */
void mthca_cq_stop(struct mthca_member *member);
int mthca_cq_resume(struct mthca_member *member, u32 term);

/* cq_resize.c */
struct mthca_ring *mthca_ring_alloc(struct mthca_cq *cq, u32 depth);
void mthca_ring_empty(struct mthca_ring *ring);
void mthca_ring_put(struct mthca_ring *ring);
void mthca_cq_retire_rings(struct mthca_cq *cq);
void mthca_cq_free_rings(struct mthca_cq *cq);
int mthca_cq_change_ring(struct mthca_cq *cq, struct mthca_ring *ring);

/* cq_session.c */
void mthca_cq_init_sessions(struct mthca_cq *cq);

/* cq_sizing.c */
int mthca_resize_cq(struct ibv_cq *ibcq, int cqe);
void mthca_cq_autosize(struct mthca_cq *cq);
bool mthca_cq_give_back(struct mthca_cq *cq);
void mthca_cq_leave_behind(struct mthca_cq *cq);

/* cq_step.c */
bool mthca_cq_take_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe, struct ibv_wc *wc,
		       struct mthca_qp **failures);
u32 mthca_cqe_address(const struct mthca_work *work, const struct mthca_cqe *cqe);

/* cq_works.c */
void mthca_cq_init_works(struct mthca_cq *cq);
void mthca_cq_attach(struct mthca_work *work);
void mthca_cq_purge(struct mthca_work *work);
void mthca_cq_detach(struct mthca_work *work);

#endif
