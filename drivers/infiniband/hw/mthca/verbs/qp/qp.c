// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying queue pairs.  The card first hears of one at INIT. */

#include "qp.h"
#include "srq.h"
#include "verbs/memory/consumers.h"
#include "verbs/memory/mr.h"

#define VERB "create_qp"

/* The tables in which a QP has an entry. */
static const enum mthca_table_id qp_tables[] = {
	MTHCA_TABLE_QP, MTHCA_TABLE_EXT_QP, MTHCA_TABLE_RDB,
};

static void put_entries(struct mthca_qp *qp, unsigned int count)
{
	while (count--)
		mthca_table_put(mthca_dev_table(mthca_qp_dev(qp), qp_tables[count]),
				mthca_qp_index(qp), 1);
}

static int get_entries(struct mthca_qp *qp)
{
	unsigned int i;
	int err;

	for (i = 0; i < ARRAY_SIZE(qp_tables); i++) {
		err = mthca_table_get(mthca_dev_table(mthca_qp_dev(qp), qp_tables[i]),
				      mthca_qp_index(qp), 1);
		if (err) {
			put_entries(qp, i);
			return err;
		}
	}
	return 0;
}

/* Choose the QPN, and reserve its place in the table that events use. */
static int take_number(struct mthca_dev *dev, struct mthca_qp *qp,
		       const struct ib_qp_init_attr *init)
{
	bool special = mthca_is_special(init->qp_type);
	bool gsi = init->qp_type == IB_QPT_GSI;
	int qpn, err;

	if (special)
		qpn = mthca_first_special_qpn(&dev->hca->caps) + gsi * MTHCA_MAX_PORTS +
		      init->port_num - 1;
	else
		qpn = mthca_number_alloc(&dev->qpns, mthca_owner(qp->ibqp.pd), VERB);
	if (qpn < 0)
		return qpn;

	qp->qpn = qpn;
	qp->ibqp.qp_num = special ? gsi : qpn;
	err = xa_insert(&dev->qps, mthca_qp_index(qp), NULL, GFP_NOIO);
	if (err == -EBUSY)
		return mthca_refuse(dev->log, err, VERB, "port %u already has its QP%u",
				    init->port_num, gsi);
	if (err && !special)
		mthca_number_free(&dev->qpns, qpn);
	return err;
}

/* After this, neither an event nor the card's death reaches the QP. */
static void unpublish_qp(struct mthca_dev *dev, struct mthca_qp *qp)
{
	mthca_unlist(dev, &dev->qps, mthca_qp_index(qp));
	mthca_qp_settle_events(qp);
}

static void free_number(struct mthca_dev *dev, struct mthca_qp *qp)
{
	if (!mthca_is_special(qp->ibqp.qp_type))
		mthca_number_free(&dev->qpns, qp->qpn);
}

static int prepare_kernel(struct mthca_dev *dev, struct mthca_qp *qp)
{
	const bool memfree = dev->limits.memfree;
	struct mthca_hca *hca = dev->hca;
	int err;

	qp->uar = &hca->uar;
	qp->uar_index = hca->uar.index;

	err = mthca_queue_mem_for_wqes(&hca->regions, &qp->mem, mthca_ring_end(&qp->sq.shape),
				       to_mthca_pd(qp->ibqp.pd)->pdn, VERB) ?:
	      mthca_wq_alloc_slots(&qp->sq, &qp->mem.buf, memfree) ?:
	      mthca_wq_alloc_slots(&qp->rq, &qp->mem.buf, memfree) ?:
	      mthca_record_alloc(&hca->records, &qp->send_record, MTHCA_RECORD_SEND,
				 qp->qpn, VERB) ?:
	      mthca_record_alloc(&hca->records, &qp->recv_record, MTHCA_RECORD_RECV,
				 qp->qpn, VERB);

	qp->sq.record = qp->send_record.record;
	qp->rq.record = qp->recv_record.record;
	return err;
}

static int prepare_user(struct mthca_dev *dev, struct mthca_qp *qp, struct ib_udata *udata)
{
	struct mthca_ucontext *caller = mthca_caller(udata);
	struct mthca_create_qp request;
	int err;

	err = mthca_read_request(dev, udata, &request, sizeof(request), VERB);
	if (err)
		return err;

	qp->uar_index = caller->uar;
	qp->mem.region.key = request.lkey;
	return mthca_user_record_pin(&caller->records, &dev->ibdev, &qp->send_record,
				     request.sq_db_index, request.sq_db_page, VERB) ?:
	       mthca_user_record_pin(&caller->records, &dev->ibdev, &qp->recv_record,
				     request.rq_db_index, request.rq_db_page, VERB);
}

/* Undo as much of prepare_kernel() as was done. */
static void unprepare_qp(struct mthca_dev *dev, struct mthca_qp *qp)
{
	mthca_record_free(&dev->hca->records, &qp->recv_record);
	mthca_record_free(&dev->hca->records, &qp->send_record);
	mthca_wq_free_slots(&qp->rq);
	mthca_wq_free_slots(&qp->sq);
	mthca_queue_mem_free(&dev->hca->regions, &qp->mem);
}

static int check_kind(struct mthca_dev *dev, const struct ib_qp_init_attr *init, bool user)
{
	bool special = mthca_is_special(init->qp_type);

	if (init->create_flags)
		return mthca_refuse(dev->log, -EOPNOTSUPP, VERB,
				    "create_flags %#x are not supported", init->create_flags);
	if (special ? user : !mthca_is_connected(init->qp_type) && init->qp_type != IB_QPT_UD)
		return mthca_refuse(dev->log, -EOPNOTSUPP, VERB,
				    "QPs of type %u are not supported", init->qp_type);
	if (special && !rdma_is_port_valid(&dev->ibdev, init->port_num))
		return mthca_refuse(dev->log, -EINVAL, VERB, "there is no port %u", init->port_num);
	if (!init->send_cq || !init->recv_cq)
		return mthca_refuse(dev->log, -EINVAL, VERB, "both queues need a CQ");
	return 0;
}

/* A process cannot build on the queues that it has lost. */
int mthca_qp_check_parts(struct ib_cq *send_cq, struct ib_cq *recv_cq, struct ib_srq *srq,
			 const char *verb)
{
	struct mthca_ucontext *owner = to_mthca_cq(send_cq)->context;

	return mthca_check_alive(owner, to_mthca_cq(send_cq)->life, verb) ?:
	       mthca_check_alive(owner, to_mthca_cq(recv_cq)->life, verb) ?:
	       srq ? mthca_check_alive(owner, to_mthca_srq(srq)->life, verb) : 0;
}

static int check_parts(const struct ib_qp_init_attr *init)
{
	return mthca_qp_check_parts(init->send_cq, init->recv_cq, init->srq, VERB);
}

static void init_qp(struct mthca_qp *qp, const struct ib_qp_init_attr *init,
		    const struct mthca_qp_shape *shape)
{
	mthca_wq_init(&qp->sq, &shape->send, &qp->ibqp, qp->qpn, true);
	mthca_wq_init(&qp->rq, &shape->recv, &qp->ibqp, qp->qpn, false);
	qp->rq.datagrams = !mthca_is_connected(init->qp_type);
	qp->sq.datagrams = qp->rq.datagrams;
	if (init->srq)
		qp->rq.srq = &to_mthca_srq(init->srq)->queue;

	mthca_send_rules_init(&qp->rules, init->qp_type, shape,
			      init->sq_sig_type == IB_SIGNAL_ALL_WR);
	INIT_LIST_HEAD(&qp->waiter.link);
	qp->waiter.release = mthca_release_sends;
	qp->sq.signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	mutex_init(&qp->lock);
	INIT_WORK(&qp->established, mthca_qp_raise_established);
	qp->state = IB_QPS_RESET;
}

static void autosize_cqs(struct mthca_qp *qp, bool grow)
{
	mthca_cq_autosize(mthca_cq_of(&qp->sq), grow);
	if (qp->ibqp.recv_cq != qp->ibqp.send_cq)
		mthca_cq_autosize(mthca_cq_of(&qp->rq), grow);
}

static void publish_qp(struct mthca_dev *dev, struct mthca_qp *qp)
{
	qp->owners_life = mthca_dev_cmdq(dev)->life;
	mthca_cq_attach(mthca_cq_of(&qp->sq), &qp->sq);
	mthca_cq_attach(mthca_cq_of(&qp->rq), &qp->rq);
	autosize_cqs(qp, true);
	if (mthca_away(dev) && !mthca_qp_is_user(qp))
		mthca_qp_do_without_card(qp);
	mthca_list(&dev->qps, mthca_qp_index(qp), qp, !mthca_qp_is_user(qp));
}

int mthca_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct mthca_ucontext *caller = mthca_caller(udata);
	unsigned int scope = MTHCA_OUTSIDE;
	struct ib_qp_cap cap = init->cap;
	struct mthca_excess excess;
	struct mthca_qp_shape shape;
	int err;

	err = check_kind(dev, init, udata) ?: check_parts(init) ?:
	      mthca_admit_qp(ibqp->pd, init, &qp->invites_invalidation);
	if (err)
		return err;

	/* The library leaves room for a receive ring even if it is not used. */
	if (init->srq && !udata) {
		cap.max_recv_wr = 0;
		cap.max_recv_sge = 0;
	}
	/* The only WQE of a ring would be linked to itself, and Tavor mode follows links. */
	if (cap.max_send_wr == 1 && !udata && !dev->limits.memfree)
		cap.max_send_wr++;
	if (mthca_shape_qp(&shape, &dev->limits, init->qp_type, &cap, &excess))
		return mthca_refuse_excess(dev->log, VERB, &excess);

	err = take_number(dev, qp, init);
	if (err)
		return err;
	init_qp(qp, init, &shape);

	if (udata)
		err = prepare_user(dev, qp, udata);
	if (!err)
		err = mthca_enter_for_queue(dev, caller, VERB, &scope);
	if (!err)
		err = udata ? check_parts(init) : prepare_kernel(dev, qp);
	if (!err)
		err = get_entries(qp);
	if (err) {
		unpublish_qp(dev, qp);
		unprepare_qp(dev, qp);
		free_number(dev, qp);
	} else {
		publish_qp(dev, qp);
		init->cap = mthca_qp_cap(qp);
	}
	mthca_leave(dev, scope);
	return err;
}

int mthca_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibqp->device);
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	unsigned int scope = mthca_enter_unless(dev, mthca_qp_is_lost(qp));

	mthca_qp_take_back(qp);
	unpublish_qp(dev, qp);

	/* Until here, pollers have delivered the QP's completions as usual. */
	mthca_cq_detach(mthca_cq_of(&qp->sq), &qp->sq);
	mthca_cq_detach(mthca_cq_of(&qp->rq), &qp->rq);
	/* Their handlers may have posted, which no longer makes the QP wait. */
	mthca_sync_cancel(&dev->hca->sync, &qp->waiter);
	autosize_cqs(qp, false);

	put_entries(qp, ARRAY_SIZE(qp_tables));
	unprepare_qp(dev, qp);
	free_number(dev, qp);
	mthca_leave(dev, scope);
	return 0;
}
