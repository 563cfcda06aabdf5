/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Queue pairs. */
#ifndef MTHCA_QP_H
#define MTHCA_QP_H

#include "cq.h"
#include "operations.h"
#include "srq.h"

#define MTHCA_SEND_FLAGS	(IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | \
				 IBV_SEND_INLINE | IBV_SEND_IP_CSUM)

/**
 * struct mthca_session - the requests between ibv_wr_start() and ibv_wr_complete()
 * @held: locks it, and keeps ibv_post_send() out, if the QP is @shared
 * @shared: the QP has sessions, and its send queue's lock is not unshared
 * @size: the newest request's size before its payload, as in a slot
 * @needs: what that request still lacks, as a mask of &enum mthca_need
 * @error: the first, if @needs has MTHCA_NEEDS_ABORT
 * @position: the send queue's head at the start
 * @head: what that will be
 * @slot: that of the newest request, or NULL
 * @pointer: where that request takes any one SGE, or NULL
 * @next: and of the next
 */
struct mthca_session {
	bool held;
	bool shared;
	u8 size;
	u8 needs;
	int error;
	u32 position;
	u32 head;
	struct mthca_slot *slot;
	struct mthca_pointer *pointer;
	struct mthca_slot *next;
};

/**
 * struct mthca_qp - a queue pair
 * @verbs: the library's part
 * @sq: the send queue
 * @session: see &struct mthca_session
 * @operations: by &enum ibv_wr_opcode
 * @flags: a WQE's flags, by its request's
 * @max_inline: in bytes
 * @rq: the receive queue
 * @member: its term changes while the context is at rest
 * @memory: both rings
 * @failed: it is known to be in the error state
 * @failing: a poller has it in a list of failures ...
 * @next_failure: ... that goes on here
 * @state: as last set
 * @leaving: it is being destroyed
 */
struct mthca_qp {
	struct verbs_qp verbs;
	struct mthca_work sq;
	struct mthca_session session;
	struct mthca_operation operations[MTHCA_NR_OPCODES];
	__be32 flags[MTHCA_SEND_FLAGS + 1];
	u32 max_inline;

	struct mthca_work rq;
	struct mthca_member member;
	struct mthca_memory memory;
	bool failed;
	u32 failing;
	struct mthca_qp *next_failure;

	/** @mutex: held to modify or query, and protects all below */
	pthread_mutex_t mutex;
	enum ibv_qp_state state;
	bool leaving;
};

static inline struct mthca_qp *to_mthca_qp(struct ibv_qp *ibqp)
{
	return container_of(ibqp, struct mthca_qp, verbs.qp);
}

static inline struct mthca_context *mthca_qp_context(const struct mthca_qp *qp)
{
	return to_mthca(qp->verbs.qp.context);
}

/* qp.c */
struct ibv_qp *mthca_create_qp(struct ibv_pd *ibpd, struct ibv_qp_init_attr *init);
struct ibv_qp *mthca_create_qp_ex(struct ibv_context *ibcontext, struct ibv_qp_init_attr_ex *init);
int mthca_destroy_qp(struct ibv_qp *ibqp);
int mthca_attach_mcast(struct ibv_qp *ibqp, const union ibv_gid *gid, u16 lid);
int mthca_detach_mcast(struct ibv_qp *ibqp, const union ibv_gid *gid, u16 lid);

/* qp_explain.c */
int mthca_explain_modify(struct mthca_qp *qp, const struct ibv_qp_attr *attr, int mask, int err);

/* qp_state.c */
int mthca_modify_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask);
int mthca_query_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		   struct ibv_qp_init_attr *init);
void mthca_qp_recheck(struct mthca_qp *qp);
void mthca_qp_list_failure(struct mthca_qp *qp, struct mthca_qp **failures);
void mthca_qp_settle_failures(struct mthca_qp *failures);
void mthca_qp_drop_requests(struct mthca_qp *qp);

/* qp_recovery.c */
void mthca_qp_stop(struct mthca_member *member);
int mthca_qp_resume(struct mthca_member *member, u32 term);
void mthca_qp_resume_sends(struct mthca_qp *qp);

/* recv.c */
void mthca_qp_announce_receives(struct mthca_qp *qp);
int mthca_tavor_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int mthca_memfree_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
			    struct ibv_recv_wr **bad_wr);

/* work.c */
void mthca_work_unlock(struct mthca_work *work);
void mthca_work_change(struct mthca_work *work, enum mthca_flush_event event);
int mthca_work_check_open(struct mthca_work *work);
void mthca_work_posted_slowly(struct mthca_work *work);
__cold int mthca_work_refuse_full(struct mthca_work *work);

#endif
