// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying CQs. */

#include "cq.h"
#include "growth.h"
#include "settings.h"

#define ATTRS	(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)

/* The quick way serves a CQ that has one ring on the card, and nothing beside it. */
void mthca_cq_unlock(struct mthca_cq *cq)
{
	bool plain = !cq->queue.ring->next && !mthca_cq_needs_poll(cq);
	bool wake = mthca_cq_review_arming(cq);

	mthca_unlock(&cq->lock, plain ? cq->member.term : 0);
	if (wake)
		mthca_cq_wake(cq);
}

/* Bring the CQ's passes up to date, and wake its sleeper if that is due. */
void mthca_cq_review(struct mthca_cq *cq)
{
	mthca_lock(&cq->lock);
	mthca_cq_unlock(cq);
}

int mthca_check_cqe(struct mthca_context *context, long long cqe)
{
	if (cqe < 1)
		return mthca_refuse(context, EINVAL, "cqe %lld is below the limit of 1", cqe);
	return mthca_check_limit(context, "cqe", cqe, context->limits.cqe);
}

static int check_attr(struct mthca_context *context, const struct ibv_cq_init_attr_ex *attr)
{
	if (attr->comp_mask & ~ATTRS)
		return mthca_refuse(context, EINVAL, "comp_mask %#x has bits outside %#x",
				    attr->comp_mask, ATTRS);
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
	    (attr->flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return mthca_refuse(context, EOPNOTSUPP, "flags %#x have bits outside %#x",
				    attr->flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	if (attr->wc_flags & ~(u64)IBV_WC_STANDARD_FLAGS)
		return mthca_refuse(context, EOPNOTSUPP, "wc_flags %#llx have bits outside %#x",
				    (unsigned long long)attr->wc_flags, IBV_WC_STANDARD_FLAGS);
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) &&
	    (!attr->parent_domain || to_mthca(attr->parent_domain->context) != context))
		return mthca_refuse(context, EINVAL, "parent_domain must be of this context");

	return mthca_check_cqe(context, (int)attr->cqe) ?:
	       mthca_check_limit(context, "comp_vector", attr->comp_vector,
				 context->verbs.context.num_comp_vectors - 1);
}

static int command_create(struct mthca_cq *cq, const struct ibv_cq_init_attr_ex *attr)
{
	struct mthca_context *context = mthca_cq_context(cq);
	struct mthca_record_place arm = mthca_record_place(context, cq->arming.record);
	struct mthca_record_place consumer = mthca_record_place(context, cq->record);
	struct {
		struct ibv_create_cq core;
		struct mthca_create_cq driver;
	} request = {
		.driver.lkey = cq->own->memory.mr.ibv_mr.lkey,
		.driver.pdn = to_mthca_pd(context->ring_pd)->pdn,
		.driver.arm_db_page = arm.page,
		.driver.arm_db_index = arm.index,
		.driver.set_db_page = consumer.page,
		.driver.set_db_index = consumer.index,
	};
	struct {
		struct ib_uverbs_create_cq_resp core;
		struct mthca_create_cq_resp driver;
	} reply = {};
	int err;

	err = ibv_cmd_create_cq(&context->verbs.context, mthca_ring_depth(cq->own), attr->channel,
				attr->comp_vector, &cq->verbs.cq, &request.core, sizeof(request),
				&reply.core, sizeof(reply));
	cq->cqn = reply.driver.cqn;
	return mthca_command(context, err, "make a CQ");
}

static int give_to_card(struct mthca_cq *cq, const struct ibv_cq_init_attr_ex *attr, u32 depth)
{
	struct mthca_context *context = mthca_cq_context(cq);
	int err;

	cq->own = mthca_ring_alloc(cq, depth);
	if (!cq->own)
		return errno;

	mthca_begin(context);
	err = command_create(cq, attr);
	if (err) {
		mthca_ring_put(cq->own);
	} else {
		mthca_record_name(cq->record, cq->cqn);
		mthca_record_name(cq->arming.record, cq->cqn);
		mthca_cq_init_arming(cq);
		cq->consume = mthca_doorbell(FIELD_PREP(MTHCA_DB_COMMAND, MTHCA_TAVOR_CQ_CONSUME) |
					     cq->cqn, 0);
		cq->ring = cq->own;
		cq->ring->users++;
		mthca_cq_queue_init(&cq->queue, &cq->ring->link, context->limits.memfree);
		cq->member.term = context->term;
		mthca_join(context, MTHCA_CQS, &cq->member);
		mthca_cq_review(cq);
	}
	mthca_end(context);
	return err;
}

static void free_cq(struct mthca_cq *cq)
{
	mthca_record_free(mthca_cq_context(cq), cq->arming.record);
	mthca_record_free(mthca_cq_context(cq), cq->record);
	if (cq->buckets != cq->first_buckets)
		free(cq->buckets);
	free(cq->saved.wcs);
	free(cq);
}

static void init_cq(struct mthca_cq *cq, struct mthca_context *context,
		    const struct ibv_cq_init_attr_ex *attr)
{
	bool single = (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
		      (attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED);

	cq->verbs.cq.context = &context->verbs.context;
	cq->verbs.cq.channel = attr->channel;
	cq->pd = to_mthca_pd(attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD ? attr->parent_domain :
									  context->ring_pd);
	cq->uar = context->uar;
	cq->batch = INT32_MAX;
	mthca_lock_init(&cq->lock, &context->status->term, single || cq->pd->parent.td);
	pthread_mutex_init(&cq->mutex, NULL);
	mthca_cq_init_works(cq);
}

struct ibv_cq_ex *mthca_create_cq_ex(struct ibv_context *ibcontext,
				     struct ibv_cq_init_attr_ex *attr)
{
	struct mthca_context *context = to_mthca(ibcontext);
	struct mthca_cq *cq;
	u32 depth;
	int err;

	if (check_attr(context, attr))
		return NULL;
	depth = mthca_cq_depth_for(clamp(mthca_settings()->default_cq_depth, attr->cqe,
					 context->limits.cqe));

	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;
	init_cq(cq, context, attr);

	err = mthca_record_alloc(context, MTHCA_RECORD_CQ_CONSUMER, &cq->record) ?:
	      mthca_record_alloc(context, MTHCA_RECORD_CQ_ARM, &cq->arming.record) ?:
	      mthca_before_growth(mthca_ring_bytes(depth), give_to_card(cq, attr, depth));
	if (err) {
		free_cq(cq);
		return mthca_null(err);
	}

	mthca_cq_init_sessions(cq);
	return &cq->verbs.cq_ex;
}

struct ibv_cq *mthca_create_cq(struct ibv_context *ibcontext, int cqe,
			       struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = cqe,
		.channel = channel,
		.comp_vector = comp_vector,
	};

	return ibv_cq_ex_to_cq(mthca_create_cq_ex(ibcontext, &attr));
}

int mthca_destroy_cq(struct ibv_cq *ibcq)
{
	struct mthca_context *context = to_mthca(ibcq->context);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	int err;

	if (READ_ONCE(cq->attached))
		return mthca_refuse(context, EBUSY, "QPs still complete to the CQ");

	if (mthca_part(context, &cq->member))
		return errno;

	err = ibv_cmd_destroy_cq(ibcq);
	if (err) {
		mthca_rejoin(context, MTHCA_CQS, &cq->member);
		return mthca_command(context, err, "destroy the CQ");
	}

	mthca_cq_free_rings(cq);
	free_cq(cq);
	mthca_regrow();
	return 0;
}
