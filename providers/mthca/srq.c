// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, arming and destroying shared receive queues, and taking them across a reset. */

#include "growth.h"
#include "srq.h"

#define ATTRS (IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD)

static struct mthca_context *context_of(struct mthca_srq *srq)
{
	return to_mthca(srq->verbs.srq.context);
}

static int command_create(struct mthca_srq *srq, struct ibv_pd *ibpd,
			  struct ibv_srq_init_attr *init)
{
	struct mthca_record_place record = mthca_record_place(context_of(srq), srq->queue.record);
	struct {
		struct ibv_create_srq core;
		struct mthca_create_srq driver;
	} request = {
		.driver.lkey = srq->memory.mr.ibv_mr.lkey,
		.driver.db_page = record.page,
		.driver.db_index = record.index,
	};
	struct {
		struct ib_uverbs_create_srq_resp core;
		struct mthca_create_srq_resp driver;
	} reply = {};
	int err;

	err = ibv_cmd_create_srq(ibpd, &srq->verbs.srq, init, &request.core, sizeof(request),
				 &reply.core, sizeof(reply));
	srq->verbs.srq_num = reply.driver.srqn;
	return mthca_command(context_of(srq), err, "make an SRQ");
}

static int give_to_card(struct mthca_srq *srq, struct ibv_pd *ibpd, struct ibv_srq_init_attr *init)
{
	struct mthca_context *context = context_of(srq);
	int err;

	mthca_begin(context);
	err = mthca_memory_register(&srq->memory, ibpd, 0, 0) ?: command_create(srq, ibpd, init);
	if (!err) {
		mthca_record_name(srq->queue.record, srq->verbs.srq_num);
		srq->queue.doorbell = srq->verbs.srq_num << MTHCA_DB_QUEUE_SHIFT;
		srq->member.term = context->term;
		mthca_join(context, MTHCA_SRQS, &srq->member);
		mthca_lock(&srq->lock);
		mthca_srq_unlock(srq);
	}
	mthca_end(context);
	return err;
}

static void free_srq(struct mthca_srq *srq)
{
	mthca_record_free(context_of(srq), srq->queue.record);
	mthca_memory_free(&srq->memory);
	free(srq->queue.slots);
	free(srq);
}

struct ibv_srq *mthca_create_srq(struct ibv_pd *ibpd, struct ibv_srq_init_attr *init)
{
	struct mthca_context *context = to_mthca(ibpd->context);
	struct mthca_pd *pd = to_mthca_pd(ibpd);
	struct mthca_ring_shape shape;
	struct mthca_excess excess;
	struct mthca_srq *srq;
	int err;

	if (mthca_shape_srq(&shape, &context->limits, &init->attr, &excess))
		return mthca_null(mthca_refuse_excess(context, &excess));

	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return NULL;
	srq->verbs.srq.context = ibpd->context;
	srq->queue.shape = shape;
	srq->uar = context->uar;
	mthca_lock_init(&srq->lock, &context->status->term, pd->parent.td);

	err = mthca_memory_alloc(&srq->memory, pd, mthca_ring_end(&shape),
				 MTHCA_RESOURCE(MTHCA_SRQS)) ?:
	      -mthca_srq_queue_alloc_slots(&srq->queue, &srq->memory.buf,
					   context->limits.memfree) ?:
	      mthca_record_alloc(context, MTHCA_RECORD_SRQ, &srq->queue.record) ?:
	      mthca_before_growth(srq->memory.buf.size, give_to_card(srq, ibpd, init));
	if (err) {
		free_srq(srq);
		return mthca_null(err);
	}
	return &srq->verbs.srq;
}

/* libibverbs turns a request for a basic SRQ into the older call. */
struct ibv_srq *mthca_create_srq_ex(struct ibv_context *ibcontext,
				    struct ibv_srq_init_attr_ex *init)
{
	return mthca_null(mthca_refuse(to_mthca(ibcontext), EOPNOTSUPP,
				       "an SRQ must be IBV_SRQT_BASIC, with a PD and comp_mask %#x",
				       ATTRS));
}

int mthca_modify_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask)
{
	struct mthca_context *context = to_mthca(ibsrq->context);
	u32 max_wr = to_mthca_srq(ibsrq)->queue.shape.depth - 1;
	struct ibv_modify_srq request;
	int err;

	if (mask & IBV_SRQ_MAX_WR)
		return mthca_refuse(context, EINVAL, "max_wr stays %u, as no SRQ can be resized",
				    max_wr);
	if ((mask & IBV_SRQ_LIMIT) &&
	    mthca_check_limit(context, "srq_limit", attr->srq_limit, max_wr))
		return errno;

	mthca_begin(context);
	err = ibv_cmd_modify_srq(ibsrq, attr, mask, &request, sizeof(request));
	mthca_end(context);
	return mthca_command(context, err, "arm the SRQ");
}

int mthca_query_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr)
{
	struct mthca_context *context = to_mthca(ibsrq->context);
	struct ibv_query_srq request;
	int err;

	mthca_begin(context);
	err = ibv_cmd_query_srq(ibsrq, attr, &request, sizeof(request));
	mthca_end(context);
	return mthca_command(context, err, "describe the SRQ");
}

int mthca_destroy_srq(struct ibv_srq *ibsrq)
{
	struct mthca_context *context = to_mthca(ibsrq->context);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	int err;

	if (load_acquire(&srq->users))
		return mthca_refuse(context, EBUSY, "QPs still receive from the SRQ");

	if (mthca_part(context, &srq->member))
		return errno;

	err = ibv_cmd_destroy_srq(ibsrq);
	if (err) {
		mthca_rejoin(context, MTHCA_SRQS, &srq->member);
		return mthca_command(context, err, "destroy the SRQ");
	}

	free_srq(srq);
	mthca_regrow();
	return 0;
}

/* mthca_srq_queue_complete() from any thread. */
bool mthca_srq_complete(struct mthca_srq *srq, u32 address, u64 *wr_id)
{
	bool posted;

	mthca_lock(&srq->lock);
	posted = mthca_srq_queue_complete(&srq->queue, address, wr_id);
	mthca_srq_unlock(srq);
	return posted;
}

void mthca_srq_stop(struct mthca_member *member)
{
	struct mthca_srq *srq = container_of(member, struct mthca_srq, member);

	mthca_lock(&srq->lock);
	member->term = 0;
	mthca_srq_unlock(srq);
}

/* The CQs have saved their CQEs. */
int mthca_srq_resume(struct mthca_member *member, u32 term)
{
	DECLARE_COMMAND_BUFFER(command, UVERBS_OBJECT_SRQ, MTHCA_METHOD_RESUME_SRQ, 1);
	struct mthca_srq *srq = container_of(member, struct mthca_srq, member);
	int err;

	if (srq->queue.record)
		mthca_record_wqes(srq->queue.record, 0);

	fill_attr_in_obj(command, MTHCA_ATTR_HANDLE, srq->verbs.srq.handle);
	err = mthca_command(context_of(srq), mthca_call(context_of(srq), command), "resume an SRQ");
	if (err)
		return err;

	mthca_lock(&srq->lock);
	member->term = term;
	mthca_srq_queue_restart(&srq->queue);
	mthca_srq_announce_all(srq);
	mthca_srq_unlock(srq);
	return 0;
}
