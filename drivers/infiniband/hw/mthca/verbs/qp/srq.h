/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Shared receive queues. */
#ifndef MTHCA_SRQ_H
#define MTHCA_SRQ_H

#include "queue/srq_queue.h"
#include "verbs/device/dev.h"

/* Of a user's SRQ, @queue has only the shape and @mem only the key. */
struct mthca_srq {
	struct ib_srq ibsrq;
	struct mthca_srq_queue queue;
	struct mthca_uar *uar;
	struct mthca_queue_mem mem;
	struct mthca_record_ref record;
	u32 srqn;
	u32 life;		/* in which a user's was created or last resumed */
	u32 max_sge;		/* as reported */
	atomic_t limit;		/* that is armed, or 0 */
};

static inline struct mthca_srq *to_mthca_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct mthca_srq, ibsrq);
}

int mthca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
		     struct ib_udata *udata);
int mthca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		     enum ib_srq_attr_mask mask, struct ib_udata *udata);
int mthca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);
int mthca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);
bool mthca_srq_event(struct mthca_dev *dev, u32 srqn, enum ib_event_type type);
void mthca_srq_recheck(struct mthca_srq *srq);
void mthca_srq_abandon(struct mthca_srq *srq);
int mthca_srq_hand_over(struct mthca_srq *srq);
void mthca_srq_resume(struct mthca_srq *srq);
int mthca_srq_resume_user(struct mthca_srq *srq);

/* recv.c */
void mthca_announce_srq_receives(struct mthca_srq *srq);
int mthca_tavor_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad_wr);
int mthca_memfree_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad_wr);

#endif
