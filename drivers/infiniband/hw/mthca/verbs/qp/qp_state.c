// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's state: transitions and queries. */

#include <trace/events/mthca.h>

#include "qp.h"
#include "verbs/device/port.h"
#include "verbs/memory/consumers.h"

#define VERB "modify_qp"

/* False for a QP in RESET, and for one that the card has forgotten in a reset. */
static bool is_on_card(const struct mthca_qp *qp)
{
	return READ_ONCE(qp->state) != IB_QPS_RESET &&
	       mthca_cmdq_knows(mthca_dev_cmdq(mthca_qp_dev(qp)), READ_ONCE(qp->life));
}

/* The port is open while its QP0 can receive. */
static bool opens_port(const struct mthca_qp *qp, enum ib_qp_state state)
{
	return qp->ibqp.qp_type == IB_QPT_SMI && state >= IB_QPS_RTR && state != IB_QPS_ERR;
}

/*
 * An event that is still on its way would use up the CQ's next arming.  IPoIB
 * arms after a reset, while it ignores events, and would never hear of another.
 */
static void deliver_last_events(struct mthca_qp *qp)
{
	struct mthca_eq *send_eq = mthca_cq_of(&qp->sq)->eq;
	struct mthca_eq *recv_eq = mthca_cq_of(&qp->rq)->eq;

	if (mthca_qp_is_user(qp))
		return;

	mthca_eq_catch_up(send_eq);
	if (recv_eq != send_eq)
		mthca_eq_catch_up(recv_eq);
}

/* For a QP that is not to be used again: on return it has caused its last CQE. */
void mthca_qp_take_back(struct mthca_qp *qp)
{
	mutex_lock(&qp->lock);
	mthca_qp_assert_still(qp);
	if (is_on_card(qp))
		mthca_fw_2rst_qp(mthca_dev_cmdq(mthca_qp_dev(qp)), qp->qpn);
	if (qp->state != IB_QPS_RESET)
		deliver_last_events(qp);
	WRITE_ONCE(qp->state, IB_QPS_RESET);
	mutex_unlock(&qp->lock);

	if (qp->opened_port)
		mthca_port_close(mthca_qp_dev(qp), qp->ibqp.port);
}

static enum mthca_opcode opcode_for(enum ib_qp_state from, enum ib_qp_state to)
{
	switch (to) {
	case IB_QPS_INIT:
		return from == IB_QPS_RESET ? MTHCA_CMD_RST2INIT_QP : MTHCA_CMD_INIT2INIT_QP;
	case IB_QPS_RTR:
		return MTHCA_CMD_INIT2RTR_QP;
	case IB_QPS_RTS:
		if (from == IB_QPS_RTR)
			return MTHCA_CMD_RTR2RTS_QP;
		if (from == IB_QPS_SQD)
			return MTHCA_CMD_SQD2RTS_QP;
		return from == IB_QPS_SQE ? MTHCA_CMD_SQERR2RTS_QP : MTHCA_CMD_RTS2RTS_QP;
	default:
		return from == IB_QPS_RTS ? MTHCA_CMD_RTS2SQD_QP : MTHCA_CMD_SQD2SQD_QP;
	}
}

/* Have the card make a transition. */
int mthca_qp_command(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask,
		     enum ib_qp_state from, enum ib_qp_state to)
{
	struct mthca_dev *dev = mthca_qp_dev(qp);
	struct mthca_cmdq *cmdq = mthca_dev_cmdq(dev);
	bool user = mthca_qp_is_user(qp);
	struct mthca_excess excess;
	struct mthca_qp_box box;
	u32 subject = qp->qpn;

	mthca_qp_assert_still(qp);

	if (to == IB_QPS_RESET) {
		if (is_on_card(qp))
			mthca_fw_2rst_qp(cmdq, qp->qpn);
		return 0;
	}

	if (mthca_qp_encode(&box, qp, attr, mask, from, to, &excess))
		return mthca_refuse_excess(dev->log, VERB, &excess);

	if (to == IB_QPS_ERR) {
		if (is_on_card(qp))
			mthca_fw_2err_qp(cmdq, qp->qpn, &box, user);
		return 0;
	}

	if (from == IB_QPS_RTS && to == IB_QPS_SQD && (mask & IB_QP_EN_SQD_ASYNC_NOTIFY) &&
	    attr->en_sqd_async_notify)
		subject |= MTHCA_QP_REPORT_DRAINED;
	if (from == IB_QPS_RESET)
		WRITE_ONCE(qp->life, cmdq->life);
	return mthca_fw_modify_qp(cmdq, opcode_for(from, to), subject, &box, user);
}

static void remember_attrs(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	lockdep_assert_held(&qp->lock);

	if (mask & IB_QP_ACCESS_FLAGS)
		qp->access = attr->qp_access_flags;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		qp->reads_in = attr->max_dest_rd_atomic;
	if (mask & IB_QP_PORT)
		qp->port = attr->port_num;
	if (mask & IB_QP_PKEY_INDEX)
		WRITE_ONCE(qp->pkey_index, attr->pkey_index);
	if (mask & IB_QP_QKEY)
		WRITE_ONCE(qp->qkey, attr->qkey);
	if (mask & IB_QP_TIMEOUT)
		qp->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		qp->retry_cnt = attr->retry_cnt;
	if (mask & IB_QP_SQ_PSN) {
		spin_lock_irq(&qp->sq.lock);
		qp->raw_psn = attr->sq_psn;
		spin_unlock_irq(&qp->sq.lock);
	}
}

static void reset_queue(struct mthca_qp *qp, struct mthca_wq *wq)
{
	mthca_cq_reset_wq(mthca_cq_of(wq), wq,
			  mthca_away(mthca_qp_dev(qp)) ? mthca_without_card(wq) : MTHCA_ON_RESET);
}

static void entered_reset(struct mthca_qp *qp)
{
	qp->access = 0;
	qp->reads_in = 0;
	qp->timeout = 0;
	mthca_qp_settle_events(qp);
	WRITE_ONCE(qp->raised, 0);
	if (mthca_qp_is_user(qp))
		return;

	deliver_last_events(qp);
	reset_queue(qp, &qp->sq);
	reset_queue(qp, &qp->rq);
}

static void entered_error(struct mthca_qp *qp)
{
	/* Its owner knows. */
	set_bit(IB_EVENT_QP_FATAL, &qp->raised);
	if (mthca_has_our_provider(mthca_qp_owner(qp)) && !is_on_card(qp))
		mthca_qp_raise_last_wqe(qp);
	if (mthca_qp_is_user(qp))
		return;

	if (!is_on_card(qp)) {
		mthca_qp_do_without_card(qp);
		mthca_qp_raise_last_wqe(qp);
		return;
	}

	/* A mem-free receive rings no doorbell, so a late one may go unnoticed. */
	mthca_cq_change_wq(mthca_cq_of(&qp->sq), &qp->sq, MTHCA_ON_ERROR);
	mthca_cq_change_wq(mthca_cq_of(&qp->rq), &qp->rq,
			   mthca_qp_dev(qp)->limits.memfree ? MTHCA_ON_TAKE_OVER : MTHCA_ON_ERROR);
}

static int check_mtu(struct mthca_dev *dev, enum ib_mtu mtu)
{
	if (mtu < IB_MTU_256 || mtu > IB_MTU_4096)
		return mthca_refuse(dev->log, -EINVAL, VERB, "path_mtu has no code %u", mtu);
	if (mtu > dev->mtu_cap)
		return mthca_refuse(dev->log, -EINVAL, VERB,
				    "path_mtu %d is above the limit of %d, the port's mtu_cap",
				    ib_mtu_enum_to_int(mtu), ib_mtu_enum_to_int(dev->mtu_cap));
	return 0;
}

static int check_port(struct mthca_dev *dev, const char *what, u32 port)
{
	if (rdma_is_port_valid(&dev->ibdev, port))
		return 0;
	return mthca_refuse(dev->log, -EINVAL, VERB, "%s %u is not from 1 to %u", what, port,
			    dev->ibdev.phys_port_cnt);
}

/* No card would carry on a connection from before its reset. */
static bool needs_lost_card(const struct mthca_qp *qp, enum ib_qp_state to)
{
	if (to == IB_QPS_RESET || to == IB_QPS_ERR || qp->state == IB_QPS_RESET || is_on_card(qp))
		return false;
	return qp->state == IB_QPS_ERR ||
	       (mthca_is_connected(qp->ibqp.qp_type) && to > IB_QPS_INIT);
}

static int check_transition(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask,
			    enum ib_qp_state from, enum ib_qp_state to)
{
	struct mthca_dev *dev = mthca_qp_dev(qp);

	if ((u32)from > IB_QPS_ERR || (u32)to > IB_QPS_ERR ||
	    !ib_modify_qp_is_ok(from, to, qp->ibqp.qp_type, mask))
		return mthca_refuse(dev->log, -EINVAL, VERB,
				    "a QP cannot go from state %u to %u with attr_mask %#x",
				    from, to, mask);
	if (qp->state == IB_QPS_RESET && from != IB_QPS_RESET)
		return mthca_refuse(dev->log, -EINVAL, VERB, "cur_qp_state is %u, not RESET", from);
	if (needs_lost_card(qp, to))
		return mthca_refuse(dev->log, -ENETDOWN, VERB,
				    "QP %u cannot go on, as the card has been stopped",
				    qp->ibqp.qp_num);

	return (mask & IB_QP_PORT ? check_port(dev, "port_num", attr->port_num) : 0) ?:
	       (mask & IB_QP_ALT_PATH ? check_port(dev, "alt_port_num", attr->alt_port_num) : 0) ?:
	       (mask & IB_QP_PATH_MTU ? check_mtu(dev, attr->path_mtu) : 0);
}

static int modify_locked(struct mthca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state from = mask & IB_QP_CUR_STATE ? attr->cur_qp_state : qp->state;
	enum ib_qp_state to = mask & IB_QP_STATE ? attr->qp_state : from;
	struct mthca_dev *dev = mthca_qp_dev(qp);
	int err;

	/* rdma_disconnect() tells the peer only if it can move its QP to the error state. */
	err = (to == IB_QPS_RESET || to == IB_QPS_ERR ? 0 : mthca_qp_check_alive(qp, VERB)) ?:
	      check_transition(qp, attr, mask, from, to) ?:
	      mthca_qp_command(qp, attr, mask, from, to);
	trace_mthca_qp_transition(dev->log->dev, qp->qpn, from, to, err);
	if (err)
		return err;

	WRITE_ONCE(qp->state, to);
	remember_attrs(qp, attr, mask);
	if (to == IB_QPS_RESET)
		entered_reset(qp);
	else if (to == IB_QPS_ERR)
		entered_error(qp);

	if (opens_port(qp, to) == qp->opened_port)
		return 0;

	if (qp->opened_port)
		mthca_port_close(dev, qp->ibqp.port);
	else
		err = mthca_port_open(dev, qp->ibqp.port);
	qp->opened_port = !qp->opened_port && !err;
	return err;
}

int mthca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	unsigned int scope;
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return mthca_refuse(mthca_qp_dev(qp)->log, -EOPNOTSUPP, VERB,
				    "attr_mask %#x has bits that are not supported", mask);

	/* Regions that were made while no port was active are about to be used. */
	if ((mask & IB_QP_STATE) && attr->qp_state == IB_QPS_RTR &&
	    READ_ONCE(to_mthca_pd(ibqp->pd)->has_fast_mrs)) {
		err = mthca_admit_regions(ibqp->pd, VERB);
		if (err)
			return err;
	}

	scope = mthca_enter_unless(mthca_qp_dev(qp), mthca_qp_is_lost(qp));
	mutex_lock(&qp->lock);
	err = modify_locked(qp, attr, mask);
	mutex_unlock(&qp->lock);
	mthca_leave(mthca_qp_dev(qp), scope);
	return err;
}

/* Have the card flush a process's QP, which its owner has not asked for. */
void mthca_qp_force_error(struct mthca_qp *qp)
{
	const struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	mutex_lock(&qp->lock);
	if (is_on_card(qp))
		modify_locked(qp, &attr, IB_QP_STATE);
	mutex_unlock(&qp->lock);
}

/* What the driver knows by itself, and will tell the next card. */
static void recall_attrs(const struct mthca_qp *qp, struct ib_qp_attr *attr)
{
	if (qp->state == IB_QPS_RESET)
		return;

	attr->qp_state = qp->state;
	if (mthca_qp_is_lost(qp) && (!mthca_has_our_provider(mthca_qp_owner(qp)) ||
				     mthca_is_connected(qp->ibqp.qp_type)))
		attr->qp_state = IB_QPS_ERR;
	attr->qp_access_flags = qp->access;
	attr->port_num = qp->port;
	attr->pkey_index = qp->pkey_index;
	attr->qkey = qp->qkey;
	attr->timeout = qp->timeout;
	attr->retry_cnt = qp->retry_cnt;
}

/* The card changes the state by itself after an error, so adopt what it says. */
static int query_state(struct mthca_qp *qp, struct ib_qp_attr *attr)
{
	struct mthca_dev *dev = mthca_qp_dev(qp);
	struct mthca_qp_box box;
	int err = 0;

	mthca_qp_assert_still(qp);

	if (is_on_card(qp))
		err = mthca_fw_query_qp(mthca_dev_cmdq(dev), qp->qpn, &box);
	if (!is_on_card(qp)) {
		recall_attrs(qp, attr);
		return 0;
	}
	if (err)
		return err;

	err = mthca_qp_decode(attr, qp, &box);
	if (err)
		mthca_complain(dev->log, "the card reports an impossible state %#x for QP %#x",
			       be32_to_cpu(box.mode), qp->qpn);
	else
		WRITE_ONCE(qp->state, attr->qp_state);
	return err;
}

/* Find out whether the QP has failed, as its events may have been lost. */
void mthca_qp_recheck(struct mthca_qp *qp)
{
	struct ib_qp_attr attr = {};

	mutex_lock(&qp->lock);
	if (is_on_card(qp) && !query_state(qp, &attr) && attr.qp_state == IB_QPS_ERR) {
		mthca_qp_raise_fatal(qp);
		mthca_qp_raise_last_wqe(qp);
	}
	mutex_unlock(&qp->lock);
}

int mthca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	unsigned int scope = mthca_enter_unless(mthca_qp_dev(qp), mthca_qp_is_lost(qp));
	int err;

	memset(attr, 0, sizeof(*attr));
	mutex_lock(&qp->lock);
	err = query_state(qp, attr);
	mutex_unlock(&qp->lock);
	mthca_leave(mthca_qp_dev(qp), scope);

	attr->cur_qp_state = attr->qp_state;
	attr->cap = mthca_qp_cap(qp);

	memset(init, 0, sizeof(*init));
	init->qp_context = ibqp->qp_context;
	init->send_cq = ibqp->send_cq;
	init->recv_cq = ibqp->recv_cq;
	init->srq = ibqp->srq;
	init->cap = attr->cap;
	init->sq_sig_type = qp->sq.signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR;
	init->qp_type = ibqp->qp_type;
	init->port_num = ibqp->port;
	return err;
}
