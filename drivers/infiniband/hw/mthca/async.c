// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Telling consumers of the card's events, and of its death. */

#include "async.h"
#include "qp.h"
#include "srq.h"

static bool port_event(struct mthca_dev *dev, const struct mthca_eqe *eqe)
{
	u32 port = be32_get_bits(eqe->detail, MTHCA_EQE_PORT);
	bool active = eqe->subtype == MTHCA_EQE_PORT_ACTIVE;

	if (!rdma_is_port_valid(&dev->ibdev, port))
		return false;

	mthca_debug(dev->log, "port %u is %s", port, active ? "active" : "down");
	mthca_announce(dev, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR, port);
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

/*
 * This takes no lock that a consumer can hold while it waits for a drain, so
 * it also works while the device is being removed.
 */
static void abandon_work(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, abandon);
	unsigned long index = 0;
	struct mthca_qp *qp;

	mthca_announce(dev, IB_EVENT_DEVICE_FATAL, 0);
	do {
		xa_lock_irq(&dev->qps);
		qp = xa_find(&dev->qps, &index, ULONG_MAX, XA_PRESENT);
		if (qp)
			mthca_qp_abandon(qp);
		xa_unlock_irq(&dev->qps);
		index++;
		cond_resched();
	} while (qp);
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
	/* Before recovery hears of it, which waits for the work. */
	dev->death = (struct notifier_block){ .notifier_call = card_died, .priority = 1 };
	atomic_notifier_chain_register(&mthca_dev_cmdq(dev)->death, &dev->death);

	dev->listener.event = card_event;
	mthca_eqs_listen(&dev->hca->eqs, &dev->listener);
}

void mthca_async_stop(struct mthca_dev *dev)
{
	mthca_eqs_listen(&dev->hca->eqs, NULL);
	atomic_notifier_chain_unregister(&mthca_dev_cmdq(dev)->death, &dev->death);
	cancel_work_sync(&dev->abandon);
}
