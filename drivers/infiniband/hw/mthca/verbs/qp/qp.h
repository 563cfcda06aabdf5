/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Queue pairs. */
#ifndef MTHCA_QP_H
#define MTHCA_QP_H

#include "queue/wqe.h"
#include "verbs/cq/cq.h"

/**
 * struct mthca_qp - a queue pair
 * @ibqp: the core's part
 * @sq: the send queue
 * @rules: what may be sent
 * @uar: the kernel's doorbells; NULL for a user's QP
 * @waiter: releases what waits for a SYNC_TPT
 * @raw_psn: the next PSN of QP0 or QP1, under the send queue's lock
 * @rq: the receive queue
 * @qpn: the card's number, which for QP0 and QP1 is not the core's
 * @uar_index: whose doorbells apply
 * @mem: both rings; of a user's, only the key
 * @send_record: mem-free doorbell record
 * @recv_record: likewise
 * @raised: a bit for each &enum ib_event_type since the QP was last reset
 * @established: tells a kernel consumer of its first packet
 * @invites_invalidation: its owner asks peers to send with invalidate
 * @owners_life: in which a user's QP was created or last resumed
 * @state: as last set or seen
 * @life: in which the card was told that it had left RESET
 * @breaks_at: while it is stranded, when its retries would have run out, in jiffies
 * @opened_port: it is a QP0, and has started its port
 * @access: the IB_ACCESS_* rights that peers were given
 * @reads_in: the reads and atomics that peers may have outstanding
 * @port: as last set
 * @pkey_index: likewise; also for the headers of QP0 and QP1
 * @qkey: likewise
 * @timeout: as last set, or 0 if it has none
 * @retry_cnt: as last set
 */
struct mthca_qp {
	struct ib_qp ibqp;

	struct mthca_wq sq;
	struct mthca_send_rules rules;
	struct mthca_uar *uar;
	struct mthca_sync_waiter waiter;
	u32 raw_psn;

	struct mthca_wq rq ____cacheline_aligned_in_smp;

	u32 qpn;
	u32 uar_index;
	struct mthca_queue_mem mem;
	struct mthca_record_ref send_record;
	struct mthca_record_ref recv_record;
	unsigned long raised;
	struct work_struct established;
	bool invites_invalidation;

	/** @lock: held to modify or query, and protects all below */
	struct mutex lock;
	u32 owners_life;
	enum ib_qp_state state;
	u32 life;
	unsigned long breaks_at;
	bool opened_port;
	int access;
	u8 reads_in;
	u8 port;
	u16 pkey_index;
	u32 qkey;
	u8 timeout;
	u8 retry_cnt;
};

static inline struct mthca_qp *to_mthca_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct mthca_qp, ibqp);
}

static inline struct mthca_dev *mthca_qp_dev(const struct mthca_qp *qp)
{
	return to_mthca(qp->ibqp.device);
}

static inline bool mthca_qp_is_user(const struct mthca_qp *qp)
{
	return !qp->uar;
}

static inline struct mthca_ucontext *mthca_qp_owner(const struct mthca_qp *qp)
{
	return to_mthca_cq(qp->ibqp.send_cq)->context;
}

static inline bool mthca_qp_is_lost(const struct mthca_qp *qp)
{
	return mthca_is_lost(mthca_qp_owner(qp), READ_ONCE(qp->owners_life));
}

static inline int mthca_qp_check_alive(const struct mthca_qp *qp, const char *verb)
{
	return mthca_check_alive(mthca_qp_owner(qp), qp->owners_life, verb);
}

static inline u32 mthca_qp_index(const struct mthca_qp *qp)
{
	return mthca_number_index(&mthca_qp_dev(qp)->qpns, qp->qpn);
}

/* Its state is held still by its lock, inside the gate unless it is lost, or by shutting that. */
static inline void mthca_qp_assert_still(const struct mthca_qp *qp)
{
	if (!mthca_qp_is_lost(qp))
		mthca_assert_inside(mthca_qp_dev(qp));
	lockdep_assert(lockdep_is_held(&qp->lock) ||
		       lockdep_is_held_type(&mthca_dev_cmdq(mthca_qp_dev(qp))->gate, 0));
}

static inline struct mthca_cq *mthca_cq_of(const struct mthca_wq *wq)
{
	return to_mthca_cq(wq->is_send ? wq->qp->send_cq : wq->qp->recv_cq);
}

static inline struct ib_qp_cap mthca_qp_cap(const struct mthca_qp *qp)
{
	return (struct ib_qp_cap){
		.max_send_wr = qp->sq.shape.depth,
		.max_recv_wr = qp->rq.shape.depth,
		.max_send_sge = qp->sq.shape.max_sge,
		.max_recv_sge = qp->rq.shape.max_sge,
		.max_inline_data = qp->rules.max_inline,
	};
}

static inline int mthca_refuse_full(const struct mthca_qp *qp, const char *verb,
				    const char *what, u32 depth)
{
	return mthca_refuse(mthca_qp_dev(qp)->log, -ENOMEM, verb, "QP %u is full, with %s %u",
			    qp->ibqp.qp_num, what, depth);
}

/* qp.c */
int mthca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata);
int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
int mthca_qp_check_parts(struct ib_cq *send_cq, struct ib_cq *recv_cq, struct ib_srq *srq,
			 const char *verb);

/* qp_state.c */
int mthca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata);
int mthca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init);
void mthca_qp_force_error(struct mthca_qp *qp);
void mthca_qp_take_back(struct mthca_qp *qp);
int mthca_qp_command(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask,
		     enum ib_qp_state from, enum ib_qp_state to);
void mthca_qp_recheck(struct mthca_qp *qp);

/* qp_events.c */
bool mthca_qp_event(struct mthca_dev *dev, u32 qpn, enum ib_event_type type);
bool mthca_qp_has_failed(const struct mthca_qp *qp);
void mthca_qp_raise_fatal(struct mthca_qp *qp);
void mthca_qp_raise_established(struct work_struct *work);
void mthca_qp_raise_last_wqe(struct mthca_qp *qp);
void mthca_qp_settle_events(struct mthca_qp *qp);

/* qp_recovery.c */
enum mthca_flush_event mthca_without_card(const struct mthca_wq *wq);
void mthca_qp_do_without_card(struct mthca_qp *qp);
void mthca_qp_abandon(struct mthca_qp *qp);
unsigned long mthca_qp_break_if_due(struct mthca_qp *qp);
int mthca_qp_hand_over(struct mthca_qp *qp);
void mthca_qp_resume(struct mthca_qp *qp);
void mthca_qp_break_if_lost(struct mthca_qp *qp);
int mthca_qp_resume_user(struct mthca_qp *qp, bool failed, const char *verb);

/* qp_context.c */
int mthca_qp_encode(struct mthca_qp_box *box, const struct mthca_qp *qp,
		    const struct ib_qp_attr *attr, int mask, enum ib_qp_state from,
		    enum ib_qp_state to, struct mthca_excess *excess);
int mthca_qp_decode(struct ib_qp_attr *attr, const struct mthca_qp *qp,
		    const struct mthca_qp_box *box);

/* send.c */
int mthca_tavor_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr);
int mthca_memfree_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr);
void mthca_release_sends(struct mthca_sync_waiter *waiter);

/* send_keys.c */
#define MTHCA_NO_WQE 1
int mthca_post_key_change(struct mthca_qp *qp, struct mthca_slot *slot,
			  const struct ib_send_wr *wr);

/* send_rare.c */
int mthca_write_any_send(struct mthca_qp *qp, struct mthca_slot *slot,
			 const struct ib_send_wr *wr);

/* send_raw.c */
int mthca_write_raw_send(struct mthca_qp *qp, struct mthca_slot *slot,
			 const struct ib_ud_wr *wr, struct mthca_bad_send *bad);

/* recv.c */
void mthca_announce_receives(struct mthca_qp *qp);
int mthca_tavor_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr);
int mthca_memfree_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr);

#endif
