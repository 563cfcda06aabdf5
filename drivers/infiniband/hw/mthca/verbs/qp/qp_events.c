// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's asynchronous events: the card's, and those raised in its stead. */

#include "qp.h"

#define FAILURES (BIT(IB_EVENT_QP_FATAL) | BIT(IB_EVENT_QP_REQ_ERR) | BIT(IB_EVENT_QP_ACCESS_ERR))

static void raise_event(struct mthca_qp *qp, enum ib_event_type type)
{
	struct ib_qp *ibqp = &qp->ibqp;
	struct ib_event event = { .device = ibqp->device, .element.qp = ibqp, .event = type };

	if (ibqp->event_handler)
		ibqp->event_handler(&event, ibqp->qp_context);
}

/* IPoIB would reap a connection twice. */
void mthca_qp_raise_last_wqe(struct mthca_qp *qp)
{
	if (qp->ibqp.srq && !test_and_set_bit(IB_EVENT_QP_LAST_WQE_REACHED, &qp->raised))
		raise_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
}

/* Whether its owner has been told so. */
bool mthca_qp_has_failed(const struct mthca_qp *qp)
{
	return READ_ONCE(qp->raised) & FAILURES;
}

void mthca_qp_raise_fatal(struct mthca_qp *qp)
{
	if (!mthca_qp_has_failed(qp) && !test_and_set_bit(IB_EVENT_QP_FATAL, &qp->raised))
		raise_event(qp, IB_EVENT_QP_FATAL);
}

/*
 * Kernel consumers pass this event to the connection manager, which nests locks in
 * a way that can deadlock if it is entered from an interrupt.
 */
void mthca_qp_raise_established(struct work_struct *work)
{
	raise_event(container_of(work, struct mthca_qp, established), IB_EVENT_COMM_EST);
}

/* For a QP that the card has let go of: on return its last event is over. */
void mthca_qp_settle_events(struct mthca_qp *qp)
{
	mthca_eqs_settle(&mthca_qp_dev(qp)->hca->eqs);
	cancel_work_sync(&qp->established);
}

/* Called by the listener.  False if there is no such QP. */
bool mthca_qp_event(struct mthca_dev *dev, u32 qpn, enum ib_event_type type)
{
	struct mthca_qp *qp = xa_load(&dev->qps, mthca_number_index(&dev->qpns, qpn));

	if (!qp || qp->qpn != qpn)
		return false;

	if (type == IB_EVENT_QP_REQ_ERR && qp->invites_invalidation)
		mthca_complain(dev->log,
			       "QP %u of %s got an invalid request: its peer most likely sends with invalidate, which this card cannot receive",
			       qpn, qp->ibqp.pd->res.kern_name);

	if (type == IB_EVENT_QP_LAST_WQE_REACHED) {
		mthca_qp_raise_last_wqe(qp);
	} else if (type == IB_EVENT_COMM_EST && !mthca_qp_is_user(qp)) {
		queue_work(dev->hca->workqueue, &qp->established);
	} else {
		set_bit(type, &qp->raised);
		raise_event(qp, type);
	}
	return true;
}
