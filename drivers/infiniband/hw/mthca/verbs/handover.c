// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Taking the verbs' objects from a dead card, and handing them to the next.  To
 * kernel consumers the time between is a pulled cable.  Processes' objects
 * take no part in it; see programs.c.
 */

#include "device_attr.h"
#include "handover.h"
#include "programs.h"
#include "verbs/device/port.h"
#include "verbs/memory/fast_reg.h"
#include "verbs/memory/mr.h"
#include "verbs/qp/mcast.h"
#include "verbs/qp/qp.h"
#include "verbs/qp/srq.h"

/* Name the QPs that are to be QP0 and QP1, or have the firmware take both kinds back. */
int mthca_bind_special_qps(struct mthca_dev *dev, bool bind)
{
	u32 first = mthca_first_special_qpn(&dev->hca->caps);
	struct mthca_cmdq *cmdq = mthca_dev_cmdq(dev);
	int err = mthca_fw_conf_special_qp(cmdq, MTHCA_SPECIAL_SMI, bind ? first : 0);

	return mthca_fw_conf_special_qp(cmdq, MTHCA_SPECIAL_GSI,
					bind ? first + MTHCA_MAX_PORTS : 0) ?: err;
}

static void take_objects(struct mthca_dev *dev)
{
	struct mthca_srq *srq;
	struct mthca_cq *cq;
	struct mthca_qp *qp;
	unsigned long index;
	u32 port;

	mthca_assert_shut(dev);

	mthca_raise_event(dev, IB_EVENT_DEVICE_FATAL, 0);
	rdma_for_each_port(&dev->ibdev, port)
		mthca_raise_event(dev, IB_EVENT_PORT_ERR, port);
	mthca_programs_abandon(dev);

	mthca_for_each_of_kernel(&dev->cqs, index, cq)
		mthca_cq_abandon(cq);
	mthca_for_each_of_kernel(&dev->srqs, index, srq)
		mthca_srq_abandon(srq);
	mthca_for_each_of_kernel(&dev->qps, index, qp) {
		mthca_qp_abandon(qp);
		cond_resched();
	}
	mod_delayed_work(dev->hca->workqueue, &dev->break_stranded, 0);
}

/* If the card is dead, go on without it.  On return no verb is using it. */
void mthca_abandon(struct mthca_dev *dev)
{
	struct mthca_cmdq *cmdq = mthca_dev_cmdq(dev);

	/* While the gate is shut, the ports read as down. */
	if (!mthca_cmdq_dead(cmdq))
		return;

	down_write(&cmdq->gate);
	if (mthca_cmdq_dead(cmdq)) {
		if (mthca_cmdq_advance(cmdq, MTHCA_CMDQ_AWAY))
			take_objects(dev);
		/* Also after a hand-over that has placed only some. */
		mthca_groups_abandon(dev);
	}
	up_write(&cmdq->gate);
}

/* Returns the jiffies until the next connection's time is up, or 0 if none is left. */
static unsigned long break_those_due(struct mthca_dev *dev)
{
	unsigned int scope = mthca_enter(dev);
	unsigned long index, next = 0;
	struct mthca_qp *qp;

	mutex_lock(&dev->objects_lock);
	mthca_for_each_of_kernel(&dev->qps, index, qp) {
		next = min_not_zero(next, mthca_qp_break_if_due(qp));
		cond_resched();
	}
	mutex_unlock(&dev->objects_lock);
	mthca_leave(dev, scope);
	return next;
}

void mthca_break_stranded(struct work_struct *work)
{
	struct mthca_dev *dev = container_of(work, struct mthca_dev, break_stranded.work);
	unsigned long next = break_those_due(dev);

	if (next)
		queue_delayed_work(dev->hca->workqueue, &dev->break_stranded, next);
}

/* Break the stranded connections now, and strand no more until a hand-over. */
void mthca_write_off(struct mthca_dev *dev)
{
	WRITE_ONCE(dev->written_off, true);
	break_those_due(dev);
}

static int give_regions(struct mthca_dev *dev)
{
	struct mthca_fast_mr *fast_mr;
	struct mthca_mr *mr;
	unsigned long index;
	int err = 0;

	xa_for_each(&dev->dma_mrs, index, mr)
		err = err ?: mthca_region_give(&dev->hca->regions, &mr->region);
	xa_for_each(&dev->fast_mrs, index, fast_mr)
		err = err ?: mthca_fast_mr_give(dev, fast_mr);
	return err;
}

static int give_queues(struct mthca_dev *dev)
{
	struct mthca_srq *srq;
	struct mthca_cq *cq;
	struct mthca_qp *qp;
	unsigned long index;
	int err = 0;

	mthca_for_each_of_kernel(&dev->cqs, index, cq)
		err = err ?: mthca_cq_hand_over(cq);
	mthca_for_each_of_kernel(&dev->srqs, index, srq)
		err = err ?: mthca_srq_hand_over(srq);
	mthca_for_each_of_kernel(&dev->qps, index, qp)
		err = err ?: mthca_qp_hand_over(qp);
	return err;
}

/* Nothing can fail here, so the queues are either all at work or all waiting. */
static void resume_queues(struct mthca_dev *dev)
{
	struct mthca_srq *srq;
	struct mthca_cq *cq;
	struct mthca_qp *qp;
	unsigned long index;

	mthca_for_each_of_kernel(&dev->cqs, index, cq)
		mthca_cq_resume(cq);
	mthca_for_each_of_kernel(&dev->srqs, index, srq)
		mthca_srq_resume(srq);
	mthca_for_each_of_kernel(&dev->qps, index, qp) {
		mthca_qp_resume(qp);
		cond_resched();
	}
}

/* The links come up last, when QP0 can answer the subnet manager. */
static int resume_ports(struct mthca_dev *dev)
{
	u32 first = mthca_first_special_qpn(&dev->hca->caps);
	u32 port;
	int err;

	rdma_for_each_port(&dev->ibdev, port) {
		struct mthca_qp *qp0 = xa_load(&dev->qps, first + port - 1);

		err = mthca_port_resume(dev, port, qp0 && qp0->opened_port);
		if (err)
			return err;
		mthca_raise_event(dev, IB_EVENT_CLIENT_REREGISTER, port);
	}
	return 0;
}

/*
 * Give a card that has been reset all of the kernel's objects.  The gate is shut.
 * After a failure the caller stops the card before opening it, and abandons it.
 */
int mthca_hand_over(struct mthca_dev *dev)
{
	int err;

	mthca_assert_shut(dev);

	err = mthca_bind_special_qps(dev, true) ?:
	      mthca_recognize(dev) ?:
	      give_regions(dev) ?:
	      give_queues(dev) ?:
	      mthca_groups_hand_over(dev);
	if (err || !mthca_cmdq_advance(mthca_dev_cmdq(dev), MTHCA_CMDQ_RUNNING))
		return err ?: -EIO;

	WRITE_ONCE(dev->written_off, false);
	resume_queues(dev);
	return resume_ports(dev);
}
