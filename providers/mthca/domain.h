/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Protection, thread and parent domains. */
#ifndef MTHCA_DOMAIN_H
#define MTHCA_DOMAIN_H

#include "context.h"

struct mthca_td {
	struct ibv_td ibtd;
	u32 users;
};

/**
 * struct mthca_pd - a protection domain, or a parent domain around one
 * @ibpd: the library's part
 * @real: the protection domain, which may be this one
 * @pdn: its number on the card
 * @users: the parent domains and rings that point here
 * @parent: a parent domain's attributes, less those that were not given
 * @vector_pages: in Tavor mode, the pages of address vectors that have room
 */
struct mthca_pd {
	struct ibv_pd ibpd;
	struct mthca_pd *real;
	u32 pdn;
	u32 users;
	struct ibv_parent_domain_init_attr parent;
	/** @lock: protects @vector_pages */
	pthread_mutex_t lock;
	struct list_head vector_pages;
};

static inline struct mthca_pd *to_mthca_pd(struct ibv_pd *ibpd)
{
	return container_of(ibpd, struct mthca_pd, ibpd);
}

static inline void mthca_count_user(u32 *users, int more)
{
	__atomic_add_fetch(users, more, __ATOMIC_ACQ_REL);
}

struct ibv_pd *mthca_alloc_pd(struct ibv_context *ibcontext);
struct ibv_pd *mthca_alloc_parent_domain(struct ibv_context *ibcontext,
					 struct ibv_parent_domain_init_attr *attr);
int mthca_dealloc_pd(struct ibv_pd *ibpd);
void mthca_forget_pd(struct ibv_pd *ibpd);
struct ibv_td *mthca_alloc_td(struct ibv_context *ibcontext, struct ibv_td_init_attr *attr);
int mthca_dealloc_td(struct ibv_td *ibtd);

#endif
