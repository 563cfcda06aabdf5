// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Offering a running card to the RDMA core. */

#include <linux/debugfs.h>

#include "async.h"
#include "device_attr.h"
#include "handover.h"
#include "hw/setup.h"
#include "inspect.h"
#include "programs.h"
#include "provider.h"
#include "verbs.h"
#include "verbs/device/doorbells.h"
#include "verbs/device/mad.h"
#include "verbs/device/port.h"
#include "verbs/device/status.h"
#include "verbs/memory/fast_reg.h"
#include "verbs/memory/mr.h"
#include "verbs/memory/trial.h"
#include "verbs/qp/ah.h"
#include "verbs/qp/mcast.h"
#include "verbs/qp/qp.h"
#include "verbs/qp/srq.h"

#define NAME_PATTERN "mthca%d"

static void set_raising(struct mthca_dev *dev, bool raising)
{
	spin_lock_irq(&dev->lock);
	dev->raising = raising;
	dev->introduced |= raising;
	spin_unlock_irq(&dev->lock);
}

/* The core is ready for events, and has not yet told any consumer of the device. */
static int enable_driver(struct ib_device *ibdev)
{
	set_raising(to_mthca(ibdev), true);
	return 0;
}

static const struct ib_device_ops common_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_MTHCA,
	.uverbs_abi_ver = MTHCA_UVERBS_ABI_VERSION,
	.device_group = &mthca_sysfs_group,

	.enable_driver = enable_driver,
	.query_device = mthca_query_device,
	.modify_device = mthca_modify_device,
	.get_dev_fw_str = mthca_get_fw_string,

	.get_port_immutable = mthca_get_port_immutable,
	.query_port = mthca_query_port,
	.modify_port = mthca_modify_port,
	.query_gid = mthca_query_gid,
	.query_pkey = mthca_query_pkey,
	.process_mad = mthca_process_mad,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, mthca_ucontext, ibucontext),
	.alloc_ucontext = mthca_alloc_ucontext,
	.mmap = mthca_mmap,
	.disassociate_ucontext = mthca_disassociate_ucontext,
	.dealloc_ucontext = mthca_dealloc_ucontext,

	INIT_RDMA_OBJ_SIZE(ib_pd, mthca_pd, ibpd),
	.alloc_pd = mthca_alloc_pd,
	.dealloc_pd = mthca_dealloc_pd,

	.get_dma_mr = mthca_get_dma_mr,
	.reg_user_mr = mthca_reg_user_mr,
	.rereg_user_mr = mthca_rereg_user_mr,
	.dereg_mr = mthca_dereg_mr,

	INIT_RDMA_OBJ_SIZE(ib_ah, mthca_ah, ibah),
	.create_ah = mthca_create_ah,
	.query_ah = mthca_query_ah,
	.destroy_ah = mthca_destroy_ah,

	INIT_RDMA_OBJ_SIZE(ib_cq, mthca_cq, ibcq),
	.create_cq = mthca_create_cq,
	.resize_user_cq = mthca_resize_cq,
	.destroy_cq = mthca_destroy_cq,

	INIT_RDMA_OBJ_SIZE(ib_qp, mthca_qp, ibqp),
	.create_qp = mthca_create_qp,
	.modify_qp = mthca_modify_qp,
	.query_qp = mthca_query_qp,
	.attach_mcast = mthca_attach_mcast,
	.detach_mcast = mthca_detach_mcast,
	.destroy_qp = mthca_destroy_qp,
};

static const struct ib_device_ops tavor_ops = {
	.post_send = mthca_tavor_post_send,
	.post_recv = mthca_tavor_post_recv,
	.post_srq_recv = mthca_tavor_post_srq_recv,
	.poll_cq = mthca_tavor_poll_cq,
	.req_notify_cq = mthca_tavor_arm_cq,
};

static const struct ib_device_ops memfree_ops = {
	.post_send = mthca_memfree_post_send,
	.post_recv = mthca_memfree_post_recv,
	.post_srq_recv = mthca_memfree_post_srq_recv,
	.poll_cq = mthca_memfree_poll_cq,
	.req_notify_cq = mthca_memfree_arm_cq,
};

static const struct ib_device_ops srq_ops = {
	INIT_RDMA_OBJ_SIZE(ib_srq, mthca_srq, ibsrq),
	.create_srq = mthca_create_srq,
	.modify_srq = mthca_modify_srq,
	.query_srq = mthca_query_srq,
	.destroy_srq = mthca_destroy_srq,
};

static const struct ib_device_ops fast_reg_ops = {
	.alloc_mr = mthca_alloc_mr,
	.map_mr_sg = mthca_map_mr_sg,
};

static void init_ibdev(struct ib_device *ibdev, const struct mthca_hca *hca)
{
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = hca->caps.ports;
	ibdev->num_comp_vectors = hca->eqs.vectors;
	ibdev->dev.parent = mthca_dma_device(hca);
	if (IS_ENABLED(CONFIG_INFINIBAND_USER_ACCESS))
		ibdev->driver_def = mthca_provider_commands;

	ib_set_device_ops(ibdev, &common_ops);
	mthca_set_pre_destroy_cq(ibdev, mthca_silence_cq);
	ib_set_device_ops(ibdev, hca->chip->memfree ? &memfree_ops : &tavor_ops);
	ib_set_device_ops(ibdev, &mthca_stats_ops);
	ib_set_device_ops(ibdev, &mthca_restrack_ops);
	if (hca->caps.features & MTHCA_FEATURE_SRQ)
		ib_set_device_ops(ibdev, &srq_ops);
	if (hca->fast_reg)
		ib_set_device_ops(ibdev, &fast_reg_ops);
}

static void init_dev(struct mthca_dev *dev, struct mthca_hca *hca)
{
	const struct mthca_per_table *reserved = &hca->caps.reserved;
	static struct lock_class_key fast_mrs_class;

	dev->hca = hca;
	dev->log = hca->log;
	spin_lock_init(&dev->lock);
	mutex_init(&dev->floor_lock);
	mutex_init(&dev->objects_lock);
	mthca_trial_init(dev);
	INIT_DELAYED_WORK(&dev->regrow, mthca_regrow_cqs);
	INIT_DELAYED_WORK(&dev->break_stranded, mthca_break_stranded);
	refcount_set(&dev->users, 1);
	mthca_limits_init(&dev->limits, &hca->caps, hca->chip->memfree);

	mthca_numbers_init(&dev->pdns, dev->log, hca->regions.own_pdn + 1, MTHCA_MAX_PDS,
			   "protection domains", "their number is fixed");
	mthca_numbers_init(&dev->cqns, dev->log, reserved->cq,
			   hca->tables[MTHCA_TABLE_CQ].at.entries, "CQs", "raise num_cq");
	mthca_numbers_init(&dev->qpns, dev->log,
			   mthca_first_special_qpn(&hca->caps) + MTHCA_SPECIAL_QPS,
			   hca->tables[MTHCA_TABLE_QP].at.entries, "QPs", "raise num_qp");
	mthca_numbers_init(&dev->srqns, dev->log, reserved->srq,
			   hca->tables[MTHCA_TABLE_SRQ].at.entries, "SRQs",
			   "the firmware fixes their number");
	xa_init(&dev->cqs);
	xa_init(&dev->qps);
	xa_init(&dev->srqs);
	xa_init(&dev->dma_mrs);
	xa_init_flags(&dev->fast_mrs, XA_FLAGS_LOCK_IRQ);
	/* Or all arrays that one file initialises would share a class. */
	lockdep_set_class(&dev->fast_mrs.xa_lock, &fast_mrs_class);
	mthca_programs_init(dev);
	mthca_groups_init(dev);
	init_ibdev(&dev->ibdev, hca);
}

/* For a card that is running and raises events.  Returns NULL if memory is short. */
struct mthca_dev *mthca_verbs_alloc(struct mthca_hca *hca)
{
	struct mthca_dev *dev = ib_alloc_device(mthca_dev, ibdev);

	if (!dev)
		return NULL;

	if (mthca_status_alloc(dev)) {
		ib_dealloc_device(&dev->ibdev);
		return NULL;
	}
	init_dev(dev, hca);
	return dev;
}

/* Make the verbs work.  @debugfs is the card's directory. */
int mthca_verbs_start(struct mthca_dev *dev, struct dentry *debugfs)
{
	int err;

	dev->cq_debugfs = debugfs_create_dir("cq", debugfs);
	mthca_async_start(dev);
	mthca_cmdq_advance(mthca_dev_cmdq(dev), MTHCA_CMDQ_RUNNING);
	mthca_status_show_start(dev);

	err = mthca_bind_special_qps(dev, true) ?: mthca_identify(dev) ?: mthca_ports_init(dev);
	if (err)
		mthca_verbs_stop(dev);
	return err;
}

/* The core passes events on from a work item that holds no reference to the device. */
static void stop_raising(struct mthca_dev *dev)
{
	flush_work(&dev->abandon);
	set_raising(dev, false);
	flush_work(&dev->recheck);
	flush_workqueue(ib_wq);
}

int mthca_verbs_register(struct mthca_dev *dev)
{
	int err = ib_register_device(&dev->ibdev, NAME_PATTERN, mthca_dma_device(dev->hca));

	if (err) {
		stop_raising(dev);
		return err;
	}

	/*
	 * The core goes on without a client that has failed.  That the agents are missing
	 * would prove nothing, as the device may be on its way to another namespace.
	 */
	err = READ_ONCE(dev->traps_error);
	if (err)
		mthca_verbs_unregister(dev);
	return err;
}

void mthca_verbs_unregister(struct mthca_dev *dev)
{
	mthca_programs_evict(dev);
	stop_raising(dev);
	ib_unregister_device(&dev->ibdev);
}

/*
 * The core does not wait for every consumer.  A queue that one still has needs
 * the card's interrupts and memory, unlike the PDs and regions that RDS keeps.
 */
void mthca_verbs_stop(struct mthca_dev *dev)
{
	wait_var_event(&dev->cqs, xa_empty(&dev->cqs));
	wait_var_event(&dev->srqs, xa_empty(&dev->srqs));

	cancel_delayed_work_sync(&dev->regrow);
	mthca_async_stop(dev);
	mthca_programs_stop(dev);
	mthca_bind_special_qps(dev, false);
	debugfs_remove(dev->cq_debugfs);
	/* Replaced CQ rings reach the card's workqueue only after a grace period. */
	rcu_barrier();
}

/*
 * Let go of a device whose card has been removed.  True if it can be freed now.
 * Otherwise @unused is queued on @queue when the last consumer lets go too.
 */
bool mthca_verbs_put(struct mthca_dev *dev, struct workqueue_struct *queue,
		     struct work_struct *unused)
{
	dev->unused_queue = queue;
	dev->unused = unused;
	return refcount_dec_and_test(&dev->users);
}

void mthca_verbs_free(struct mthca_dev *dev)
{
	mthca_groups_cleanup(dev);
	mthca_status_free(dev);
	ib_dealloc_device(&dev->ibdev);
}

static int device_arrives(struct ib_device *ibdev)
{
	int err;

	if (!mthca_is_ours(ibdev))
		return -EOPNOTSUPP;

	mthca_programs_admit(to_mthca(ibdev));
	err = mthca_add_trap_agents(to_mthca(ibdev));
	if (!err)
		mthca_trial_watch(to_mthca(ibdev));
	return err;
}

static void device_leaves(struct ib_device *ibdev, void *unused)
{
	mthca_programs_evict(to_mthca(ibdev));
	mthca_trial_unwatch(to_mthca(ibdev));
	mthca_remove_trap_agents(to_mthca(ibdev));
}

/*
 * When the device moves to another network namespace, the core closes all contexts,
 * and destroys and makes again the management QPs on which the trap agents sit.  As a
 * client of its own device, the driver is told in the right order.
 */
static struct ib_client own_client = {
	.name = KBUILD_MODNAME,
	.add = device_arrives,
	.remove = device_leaves,
};

int mthca_verbs_module_init(void)
{
	return ib_register_client(&own_client);
}

void mthca_verbs_module_exit(void)
{
	ib_unregister_client(&own_client);
}
