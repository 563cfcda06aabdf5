// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Telling consumers of the card's events, and making up for those that were lost. */

#include <rdma/ib_cache.h>

#include "async.h"
#include "handover.h"
#include "verbs/device/port.h"
#include "verbs/qp/qp.h"
#include "verbs/qp/srq.h"

/* Once a port is of use again, so is telling consumers to connect afresh. */
static void raise_port_event(struct mthca_dev *dev, u32 port, bool active)
{
	mthca_raise_event(dev, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR, port);
	if (!active)
		return;

	WRITE_ONCE(dev->ports[port - 1].active_life, READ_ONCE(mthca_dev_cmdq(dev)->life));
	mod_delayed_work(dev->hca->workqueue, &dev->break_stranded, 0);
}

static bool port_event(struct mthca_dev *dev, const struct mthca_eqe *eqe)
{
	u32 port = be32_get_bits(eqe->detail, MTHCA_EQE_PORT);
	bool active = eqe->subtype == MTHCA_EQE_PORT_ACTIVE;

	if (!rdma_is_port_valid(&dev->ibdev, port))
		return false;

	mthca_debug(dev->log, "port %u is %s", port, active ? "active" : "down");
	raise_port_event(dev, port, active);
	return true;
}

static bool card_event(struct mthca_listener *listener, const struct mthca_eqe *eqe)
{
	struct mthca_dev *dev = container_of(listener, struct mthca_dev, listener);
	u32 number = be32_get_bits(eqe->subject, MTHCA_NUMBER);

	switch (eqe->type) {
	case MTHCA_EVENT_PORT:
		return port_event(dev, eqe);
	case MTHCA_EVENT_CQ_FAILED:
		return mthca_cq_failure(dev, number, be32_get_bits(eqe->detail, MTHCA_EQE_STATUS) ==
						     MTHCA_EQE_CQ_OVERRUN);
	case MTHCA_EVENT_SRQ_LIMIT:
		return mthca_srq_event(dev, number, IB_EVENT_SRQ_LIMIT_REACHED);
	case MTHCA_EVENT_SRQ_FAILED:
		return mthca_srq_event(dev, number, IB_EVENT_SRQ_ERR);
	case MTHCA_EVENT_ESTABLISHED:
		return mthca_qp_event(dev, number, IB_EVENT_COMM_EST);
	case MTHCA_EVENT_DRAINED:
		return mthca_qp_event(dev, number, IB_EVENT_SQ_DRAINED);
	case MTHCA_EVENT_MIGRATED:
		return mthca_qp_event(dev, number, IB_EVENT_PATH_MIG);
	case MTHCA_EVENT_MIGRATION_FAILED:
		return mthca_qp_event(dev, number, IB_EVENT_PATH_MIG_ERR);
	case MTHCA_EVENT_QP_FAILED:
		return mthca_qp_event(dev, number, IB_EVENT_QP_FATAL);
	case MTHCA_EVENT_INVALID_REQUEST:
		return mthca_qp_event(dev, number, IB_EVENT_QP_REQ_ERR);
	case MTHCA_EVENT_ACCESS_VIOLATION:
		return mthca_qp_event(dev, number, IB_EVENT_QP_ACCESS_ERR);
	case MTHCA_EVENT_LAST_WQE:
		return mthca_qp_event(dev, number, IB_EVENT_QP_LAST_WQE_REACHED);
	default:
		return false;
	}
}

static void events_lost(struct mthca_listener *listener, enum mthca_eq_role role)
{
	struct mthca_dev *dev = container_of(listener, struct mthca_dev, listener);

	queue_work(dev->hca->workqueue, role == MTHCA_EQ_ASYNC ? &dev->recheck : &dev->rewake);
}

static int rewake_cq(void *cq)
{
	mthca_cq_wake_if_waiting(cq);
	return 0;
}

static void rewake_work(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, rewake);

	mthca_visit(dev, &dev->cqs, rewake_cq);
}

static void recheck_port(struct mthca_dev *dev, u32 port)
{
	struct ib_port_attr attr = {};
	enum ib_port_state known;

	if (!READ_ONCE(dev->raising) || ib_get_cached_port_state(&dev->ibdev, port, &known) ||
	    mthca_query_port(&dev->ibdev, port, &attr))
		return;

	if (attr.state == IB_PORT_ACTIVE && known != IB_PORT_ACTIVE)
		raise_port_event(dev, port, true);
	else if (attr.state != IB_PORT_ACTIVE && known == IB_PORT_ACTIVE)
		raise_port_event(dev, port, false);
}

static int recheck_cq(void *cq)
{
	mthca_cq_recheck(cq);
	return 0;
}

static int recheck_qp(void *qp)
{
	mthca_qp_recheck(qp);
	return 0;
}

static int recheck_srq(void *srq)
{
	mthca_srq_recheck(srq);
	return 0;
}

/* Raise the events that the card's state still shows.  A card that is away shows none. */
static void recheck_work(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, recheck);
	u32 port;

	rdma_for_each_port(&dev->ibdev, port)
		recheck_port(dev, port);
	mthca_visit(dev, &dev->cqs, recheck_cq);
	mthca_visit(dev, &dev->qps, recheck_qp);
	mthca_visit(dev, &dev->srqs, recheck_srq);
}

/* This needs none of recovery's locks, so it also works while the device is being removed. */
static void abandon_work(struct work_struct *work)
{
	mthca_abandon(container_of(work, struct mthca_dev, abandon));
}

static int card_died(struct notifier_block *block, unsigned long unused, void *data)
{
	struct mthca_dev *dev = container_of(block, struct mthca_dev, death);

	queue_work(dev->hca->workqueue, &dev->abandon);
	return NOTIFY_OK;
}

void mthca_async_start(struct mthca_dev *dev)
{
	INIT_WORK(&dev->abandon, abandon_work);
	INIT_WORK(&dev->rewake, rewake_work);
	INIT_WORK(&dev->recheck, recheck_work);
	dev->death.notifier_call = card_died;
	atomic_notifier_chain_register(&mthca_dev_cmdq(dev)->death, &dev->death);

	dev->listener = (struct mthca_listener){ .event = card_event, .overflow = events_lost };
	mthca_eqs_listen(&dev->hca->eqs, &dev->listener);
}

void mthca_async_stop(struct mthca_dev *dev)
{
	mthca_eqs_listen(&dev->hca->eqs, NULL);
	atomic_notifier_chain_unregister(&mthca_dev_cmdq(dev)->death, &dev->death);
	cancel_work_sync(&dev->abandon);
	cancel_work_sync(&dev->rewake);
	cancel_work_sync(&dev->recheck);
	cancel_delayed_work_sync(&dev->break_stranded);
}
