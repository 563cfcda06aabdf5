/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Shared receive queues. */
#ifndef MTHCA_SRQ_H
#define MTHCA_SRQ_H

#include "memory.h"
#include "queue/srq_queue.h"

struct mthca_srq {
	struct verbs_srq verbs;
	struct mthca_lock lock;		/* protects @queue, and the term of @member */
	struct mthca_srq_queue queue;
	void *uar;
	struct mthca_member member;
	struct mthca_memory memory;
	u32 users;
};

static inline struct mthca_srq *to_mthca_srq(struct ibv_srq *ibsrq)
{
	return container_of(ibsrq, struct mthca_srq, verbs.srq);
}

static inline void mthca_srq_unlock(struct mthca_srq *srq)
{
	mthca_unlock(&srq->lock, srq->member.term);
}

/* srq.c */
struct ibv_srq *mthca_create_srq(struct ibv_pd *ibpd, struct ibv_srq_init_attr *init);
struct ibv_srq *mthca_create_srq_ex(struct ibv_context *ibcontext,
				    struct ibv_srq_init_attr_ex *init);
int mthca_modify_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask);
int mthca_query_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr);
int mthca_destroy_srq(struct ibv_srq *ibsrq);
bool mthca_srq_complete(struct mthca_srq *srq, u32 address, u64 *wr_id);
void mthca_srq_stop(struct mthca_member *member);
int mthca_srq_resume(struct mthca_member *member, u32 term);

/* srq_post.c */
void mthca_srq_announce_all(struct mthca_srq *srq);
int mthca_tavor_post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
			      struct ibv_recv_wr **bad_wr);
int mthca_memfree_post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
				struct ibv_recv_wr **bad_wr);

#endif
