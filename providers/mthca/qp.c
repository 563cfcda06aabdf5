// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying queue pairs. */

#include "growth.h"
#include "send.h"

#define ATTRS	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | \
		 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

static int check_init(struct mthca_context *context, const struct ibv_qp_init_attr_ex *init)
{
	struct ibv_context *ibcontext = &context->verbs.context;
	u64 offered = mthca_send_ops(init->qp_type);

	if (!offered)
		return mthca_refuse(context, EOPNOTSUPP, "qp_type %u is not RC, UC or UD",
				    init->qp_type);
	if (init->comp_mask & ~ATTRS)
		return mthca_refuse(context, EOPNOTSUPP, "comp_mask %#x has bits outside %#x",
				    init->comp_mask, ATTRS);
	if ((init->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && init->create_flags)
		return mthca_refuse(context, EOPNOTSUPP, "create_flags %#x must be 0",
				    init->create_flags);
	if ((init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
	    (init->send_ops_flags & ~offered))
		return mthca_refuse(context, EOPNOTSUPP,
				    "send_ops_flags %#llx have bits outside %#llx",
				    (unsigned long long)init->send_ops_flags,
				    (unsigned long long)offered);
	if (!(init->comp_mask & IBV_QP_INIT_ATTR_PD) || !init->pd || !init->send_cq ||
	    !init->recv_cq)
		return mthca_refuse(context, EINVAL, "a QP needs a PD, and a CQ for each queue");
	if (init->pd->context != ibcontext || init->send_cq->context != ibcontext ||
	    init->recv_cq->context != ibcontext || (init->srq && init->srq->context != ibcontext))
		return mthca_refuse(context, EINVAL, "the PD, CQs and SRQ must be of one context");
	return 0;
}

static int init_work(struct mthca_qp *qp, struct mthca_work *work,
		     const struct mthca_ring_shape *shape, struct ibv_cq *ibcq)
{
	struct mthca_context *context = mthca_qp_context(qp);
	bool is_send = work == &qp->sq;

	mthca_lock_init(&work->lock, &context->status->term, qp->memory.pd->parent.td);
	mthca_wq_init(&work->wq, shape, &qp->verbs.qp, 0, is_send);
	work->uar = context->uar;
	work->qp = qp;
	work->cq = to_mthca_cq(ibcq);
	list_node_init(&work->flush_link);

	return -mthca_wq_alloc_slots(&work->wq, &qp->memory.buf, context->limits.memfree) ?:
	       mthca_record_alloc(context, is_send ? MTHCA_RECORD_SEND : MTHCA_RECORD_RECV,
				  &work->wq.record);
}

static void attach_work(struct mthca_work *work, u32 qpn)
{
	work->qp_num = qpn;
	work->wq.qpn = cpu_to_be32(qpn);
	work->wq.doorbell = qpn << MTHCA_DB_QUEUE_SHIFT;
	mthca_record_name(work->wq.record, qpn);
	mthca_cq_attach(work);
}

static void autosize_cqs(struct mthca_qp *qp)
{
	mthca_cq_autosize(qp->sq.cq);
	if (qp->rq.cq != qp->sq.cq)
		mthca_cq_autosize(qp->rq.cq);
}

static int command_create(struct mthca_qp *qp, struct ibv_qp_init_attr_ex init)
{
	struct mthca_context *context = mthca_qp_context(qp);
	struct mthca_record_place send = mthca_record_place(context, qp->sq.wq.record);
	struct mthca_record_place recv = mthca_record_place(context, qp->rq.wq.record);
	struct {
		struct ibv_create_qp core;
		struct mthca_create_qp driver;
	} request = {
		.driver.lkey = qp->memory.mr.ibv_mr.lkey,
		.driver.sq_db_page = send.page,
		.driver.sq_db_index = send.index,
		.driver.rq_db_page = recv.page,
		.driver.rq_db_index = recv.index,
	};
	struct ib_uverbs_create_qp_resp reply;

	init.comp_mask = IBV_QP_INIT_ATTR_PD;
	return mthca_command(context,
			     ibv_cmd_create_qp_ex(&context->verbs.context, &qp->verbs, &init,
						  &request.core, sizeof(request), &reply,
						  sizeof(reply)), "make a QP");
}

static int give_to_card(struct mthca_qp *qp, const struct ibv_qp_init_attr_ex *init)
{
	struct mthca_context *context = mthca_qp_context(qp);
	int err;

	mthca_begin(context);
	err = mthca_memory_register(&qp->memory, init->pd, 0, 0) ?: command_create(qp, *init);
	if (!err) {
		attach_work(&qp->sq, qp->verbs.qp.qp_num);
		attach_work(&qp->rq, qp->verbs.qp.qp_num);
		qp->member.term = context->term;
		mthca_join(context, MTHCA_QPS, &qp->member);
		autosize_cqs(qp);
	}
	mthca_end(context);
	return err;
}

static void free_qp(struct mthca_qp *qp)
{
	mthca_record_free(mthca_qp_context(qp), qp->rq.wq.record);
	mthca_record_free(mthca_qp_context(qp), qp->sq.wq.record);
	mthca_wq_free_slots(&qp->rq.wq);
	mthca_wq_free_slots(&qp->sq.wq);
	mthca_memory_free(&qp->memory);
	free(qp);
}

static int init_qp(struct mthca_qp *qp, const struct ibv_qp_init_attr_ex *init,
		   const struct mthca_qp_shape *shape)
{
	int err;

	err = mthca_memory_alloc(&qp->memory, to_mthca_pd(init->pd), mthca_ring_end(&shape->send),
				 MTHCA_RESOURCE(MTHCA_QPS)) ?:
	      init_work(qp, &qp->sq, &shape->send, init->send_cq) ?:
	      init_work(qp, &qp->rq, &shape->recv, init->recv_cq);
	if (err)
		return err;

	pthread_mutex_init(&qp->mutex, NULL);
	qp->max_inline = shape->max_inline;
	qp->rq.wq.datagrams = init->qp_type == IBV_QPT_UD;
	qp->sq.wq.datagrams = qp->rq.wq.datagrams;
	qp->rq.srq = init->srq ? to_mthca_srq(init->srq) : NULL;
	mthca_init_sends(qp, init->qp_type, init->sq_sig_all);
	return 0;
}

struct ibv_qp *mthca_create_qp_ex(struct ibv_context *ibcontext, struct ibv_qp_init_attr_ex *asked)
{
	struct mthca_context *context = to_mthca(ibcontext);
	struct ibv_qp_init_attr_ex init = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = asked->pd };
	struct mthca_qp_shape shape;
	struct mthca_excess excess;
	struct mthca_qp *qp;
	int err;

	if (check_init(context, asked))
		return NULL;

	/* An older program's structure is shorter than ours. */
	memcpy(&init, asked, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	if (init.srq) {
		init.cap.max_recv_wr = 0;
		init.cap.max_recv_sge = 0;
	}
	/* The only WQE of a ring would be linked to itself, and Tavor mode follows links. */
	if (init.cap.max_send_wr == 1 && !context->limits.memfree)
		init.cap.max_send_wr++;
	if (mthca_shape_qp(&shape, &context->limits, init.qp_type, &init.cap, &excess))
		return mthca_null(mthca_refuse_excess(context, &excess));

	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;
	qp->verbs.qp.context = ibcontext;

	err = init_qp(qp, &init, &shape) ?:
	      mthca_before_growth(qp->memory.buf.size, give_to_card(qp, &init));
	if (err) {
		free_qp(qp);
		return mthca_null(err);
	}

	if (init.srq)
		mthca_count_user(&qp->rq.srq->users, 1);
	if (asked->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		mthca_init_sessions(qp);
	asked->cap = (struct ibv_qp_cap){
		.max_send_wr = shape.send.depth,
		.max_recv_wr = shape.recv.depth,
		.max_send_sge = shape.send.max_sge,
		.max_recv_sge = shape.recv.max_sge,
		.max_inline_data = shape.max_inline,
	};
	return &qp->verbs.qp;
}

struct ibv_qp *mthca_create_qp(struct ibv_pd *ibpd, struct ibv_qp_init_attr *init)
{
	struct ibv_qp_init_attr_ex extended = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = ibpd };
	struct ibv_qp *ibqp;

	memcpy(&extended, init, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	ibqp = mthca_create_qp_ex(ibpd->context, &extended);
	init->cap = extended.cap;
	return ibqp;
}

static void set_leaving(struct mthca_qp *qp, bool leaving)
{
	pthread_mutex_lock(&qp->mutex);
	qp->leaving = leaving;
	pthread_mutex_unlock(&qp->mutex);
}

int mthca_destroy_qp(struct ibv_qp *ibqp)
{
	struct mthca_context *context = to_mthca(ibqp->context);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	int err;

	set_leaving(qp, true);
	if (mthca_part(context, &qp->member))
		return errno;

	err = ibv_cmd_destroy_qp(ibqp);
	if (err) {
		mthca_rejoin(context, MTHCA_QPS, &qp->member);
		set_leaving(qp, false);
		if (err == EBUSY)
			return mthca_refuse(context, err, "the QP is still in a multicast group");
		return mthca_command(context, err, "destroy the QP");
	}

	/* Until here, pollers have delivered the QP's completions as usual. */
	mthca_begin(context);
	mthca_qp_drop_requests(qp);
	mthca_cq_detach(&qp->sq);
	mthca_cq_detach(&qp->rq);
	autosize_cqs(qp);
	mthca_end(context);

	if (qp->rq.srq)
		mthca_count_user(&qp->rq.srq->users, -1);
	free_qp(qp);
	mthca_regrow();
	return 0;
}

int mthca_attach_mcast(struct ibv_qp *ibqp, const union ibv_gid *gid, u16 lid)
{
	struct mthca_context *context = to_mthca(ibqp->context);
	int err;

	mthca_begin(context);
	err = ibv_cmd_attach_mcast(ibqp, gid, lid);
	mthca_end(context);
	if (err == EINVAL)
		return mthca_refuse(context, err,
				    "it takes a UD QP, a GID that begins with 0xff, and a LID from 0xc000 to 0xfffe");
	return mthca_command(context, err, "attach the QP to the group");
}

int mthca_detach_mcast(struct ibv_qp *ibqp, const union ibv_gid *gid, u16 lid)
{
	struct mthca_context *context = to_mthca(ibqp->context);
	int err;

	mthca_begin(context);
	err = ibv_cmd_detach_mcast(ibqp, gid, lid);
	mthca_end(context);
	return mthca_command(context, err, "detach the QP from the group");
}
