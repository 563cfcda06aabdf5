// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection, thread and parent domains. */

#include "ah.h"
#include "domain.h"

#define PARENT_ATTRS \
	(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)

static struct mthca_td *to_mthca_td(struct ibv_td *ibtd)
{
	return container_of(ibtd, struct mthca_td, ibtd);
}

struct ibv_pd *mthca_alloc_pd(struct ibv_context *ibcontext)
{
	struct mthca_pd *pd = calloc(1, sizeof(*pd));
	struct ibv_alloc_pd request;
	struct {
		struct ib_uverbs_alloc_pd_resp core;
		struct mthca_alloc_pd_resp driver;
	} reply;
	int err;

	if (!pd)
		return NULL;

	err = mthca_command(to_mthca(ibcontext),
			    ibv_cmd_alloc_pd(ibcontext, &pd->ibpd, &request, sizeof(request),
					     &reply.core, sizeof(reply)), "make a PD");
	if (err) {
		free(pd);
		return mthca_null(err);
	}

	pd->ibpd.context = ibcontext;
	pd->real = pd;
	pd->pdn = reply.driver.pdn;
	pthread_mutex_init(&pd->lock, NULL);
	list_head_init(&pd->vector_pages);
	return &pd->ibpd;
}

static int check_parent(struct mthca_context *context,
			const struct ibv_parent_domain_init_attr *attr)
{
	struct ibv_context *ibcontext = &context->verbs.context;

	if (!attr->pd || attr->pd->context != ibcontext ||
	    (attr->td && attr->td->context != ibcontext))
		return mthca_refuse(context, EINVAL, "pd and td must be of this context");
	if (attr->comp_mask & ~PARENT_ATTRS)
		return mthca_refuse(context, EINVAL, "comp_mask %#x has bits outside %#x",
				    attr->comp_mask, PARENT_ATTRS);
	if ((attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) &&
	    (!attr->alloc || !attr->free))
		return mthca_refuse(context, EINVAL, "an allocator needs both alloc and free");
	return 0;
}

struct ibv_pd *mthca_alloc_parent_domain(struct ibv_context *ibcontext,
					 struct ibv_parent_domain_init_attr *attr)
{
	struct mthca_pd *pd;

	if (check_parent(to_mthca(ibcontext), attr))
		return NULL;

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	ibv_initialize_parent_domain(&pd->ibpd, attr->pd);
	pd->real = to_mthca_pd(attr->pd)->real;
	pd->pdn = pd->real->pdn;
	mthca_count_user(&pd->real->users, 1);

	pd->parent.td = attr->td;
	if (attr->td)
		mthca_count_user(&to_mthca_td(attr->td)->users, 1);
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) {
		pd->parent.alloc = attr->alloc;
		pd->parent.free = attr->free;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		pd->parent.pd_context = attr->pd_context;
	return &pd->ibpd;
}

/* For a PD that the kernel is about to destroy with its context. */
void mthca_forget_pd(struct ibv_pd *ibpd)
{
	free(to_mthca_pd(ibpd));
}

int mthca_dealloc_pd(struct ibv_pd *ibpd)
{
	struct mthca_context *context = to_mthca(ibpd->context);
	struct mthca_pd *pd = to_mthca_pd(ibpd);
	int err;

	if (pd->real == pd)
		mthca_free_idle_vectors(pd);
	if (load_acquire(&pd->users))
		return mthca_refuse(context, EBUSY,
				    "queues, address handles or parent domains still use the PD");

	if (pd->real == pd) {
		err = mthca_command(context, ibv_cmd_dealloc_pd(ibpd), "destroy the PD");
		if (err)
			return err;
	} else {
		mthca_count_user(&pd->real->users, -1);
		if (pd->parent.td)
			mthca_count_user(&to_mthca_td(pd->parent.td)->users, -1);
	}
	free(pd);
	return 0;
}

struct ibv_td *mthca_alloc_td(struct ibv_context *ibcontext, struct ibv_td_init_attr *attr)
{
	struct mthca_td *td;

	if (mthca_check_limit(to_mthca(ibcontext), "comp_mask", attr->comp_mask, 0))
		return NULL;

	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;

	td->ibtd.context = ibcontext;
	return &td->ibtd;
}

int mthca_dealloc_td(struct ibv_td *ibtd)
{
	if (load_acquire(&to_mthca_td(ibtd)->users))
		return mthca_refuse(to_mthca(ibtd->context), EBUSY,
				    "a parent domain still uses the thread domain");

	free(to_mthca_td(ibtd));
	return 0;
}
