// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Offering a running card to the RDMA core. */

#include <linux/debugfs.h>

#include "ah.h"
#include "async.h"
#include "device_attr.h"
#include "fast_reg.h"
#include "hw/port.h"
#include "hw/setup.h"
#include "inspect.h"
#include "mad.h"
#include "mcast.h"
#include "mr.h"
#include "port.h"
#include "qp.h"
#include "srq.h"
#include "verbs.h"

#define NAME_PATTERN "mthca%d"

static void set_announcing(struct mthca_dev *dev, bool announcing)
{
	spin_lock_irq(&dev->lock);
	dev->announcing = announcing;
	spin_unlock_irq(&dev->lock);
}

/* The core is ready for events, and has not yet told any consumer of the device. */
static int enable_driver(struct ib_device *ibdev)
{
	set_announcing(to_mthca(ibdev), true);
	return 0;
}

static const struct ib_device_ops common_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_MTHCA,
	.uverbs_abi_ver = MTHCA_UVERBS_ABI_VERSION,
	.uverbs_no_driver_id_binding = 1,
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
	.dereg_mr = mthca_dereg_mr,

	INIT_RDMA_OBJ_SIZE(ib_ah, mthca_ah, ibah),
	.create_ah = mthca_create_ah,
	.query_ah = mthca_query_ah,
	.destroy_ah = mthca_destroy_ah,

	INIT_RDMA_OBJ_SIZE(ib_cq, mthca_cq, ibcq),
	.create_cq = mthca_create_cq,
	.resize_cq = mthca_resize_cq,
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
	ibdev->num_comp_vectors = mthca_eqs_vectors(&hca->eqs);
	ibdev->dev.parent = hca->log->dev;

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
	static struct lock_class_key qps_class, fast_mrs_class;

	dev->hca = hca;
	dev->log = hca->log;
	spin_lock_init(&dev->lock);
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
	xa_init_flags(&dev->qps, XA_FLAGS_LOCK_IRQ);
	xa_init(&dev->srqs);
	xa_init_flags(&dev->fast_mrs, XA_FLAGS_LOCK_IRQ);
	/* Or all arrays that one file initialises would share a class. */
	lockdep_set_class(&dev->qps.xa_lock, &qps_class);
	lockdep_set_class(&dev->fast_mrs.xa_lock, &fast_mrs_class);
	mthca_groups_init(dev);
	init_ibdev(&dev->ibdev, hca);
}

/* Name the QPs that are to be QP0 or QP1.  With QPN 0, firmware takes them back. */
static int bind_special_qps(struct mthca_dev *dev, u8 kind, u32 first_qpn)
{
	struct mthca_cmd cmd = {
		.opcode = MTHCA_CMD_CONF_SPECIAL_QP,
		.variant = kind,
		.subject = first_qpn,
	};

	return mthca_cmd_run(mthca_dev_cmdq(dev), &cmd);
}

/* The core passes events on from a work item that holds no reference to the device. */
static void stop_announcing(struct mthca_dev *dev)
{
	flush_work(&dev->abandon);
	set_announcing(dev, false);
	flush_workqueue(ib_wq);
}

static void withdraw(struct mthca_dev *dev)
{
	stop_announcing(dev);
	mthca_trap_agents_stop(dev);
	ib_unregister_device(&dev->ibdev);
}

static int offer(struct mthca_dev *dev, const char *name)
{
	struct ib_device *taken = *name ? ib_device_get_by_name(name, RDMA_DRIVER_UNKNOWN) : NULL;
	int err;

	if (taken)
		ib_device_put(taken);

	err = ib_register_device(&dev->ibdev, *name && !taken ? name : NAME_PATTERN, dev->log->dev);
	if (err) {
		stop_announcing(dev);
		return err;
	}

	err = mthca_trap_agents_start(dev);
	if (err)
		withdraw(dev);
	return err;
}

static void free_dev(struct mthca_dev *dev)
{
	mthca_async_stop(dev);
	bind_special_qps(dev, MTHCA_SPECIAL_GSI, 0);
	bind_special_qps(dev, MTHCA_SPECIAL_SMI, 0);
	debugfs_remove(dev->cq_debugfs);
	mthca_groups_cleanup(dev);
	/* Replaced CQ rings reach the card's workqueue only after a grace period. */
	rcu_barrier();
	ib_dealloc_device(&dev->ibdev);
}

/**
 * mthca_verbs_start() - register an RDMA device
 * @hca: a card that is running and raises events
 * @name: the name that the device had before, or an empty string
 * @debugfs: the card's directory
 *
 * Return: the device, or an error pointer.
 */
struct mthca_dev *mthca_verbs_start(struct mthca_hca *hca, const char *name,
				    struct dentry *debugfs)
{
	struct mthca_dev *dev = ib_alloc_device(mthca_dev, ibdev);
	u32 special = mthca_first_special_qpn(&hca->caps);
	int err;

	if (!dev)
		return ERR_PTR(-ENOMEM);

	init_dev(dev, hca);
	dev->cq_debugfs = debugfs_create_dir("cq", debugfs);
	mthca_async_start(dev);
	mthca_stats_init(dev);

	err = bind_special_qps(dev, MTHCA_SPECIAL_SMI, special) ?:
	      bind_special_qps(dev, MTHCA_SPECIAL_GSI, special + MTHCA_MAX_PORTS) ?:
	      mthca_identify(dev) ?:
	      mthca_ports_init(dev) ?:
	      offer(dev, name);
	if (!err)
		return dev;

	free_dev(dev);
	return ERR_PTR(err);
}

/* Undo mthca_verbs_start(), and leave the device's last name in @name. */
void mthca_verbs_stop(struct mthca_dev *dev, char name[IB_DEVICE_NAME_MAX])
{
	withdraw(dev);
	strscpy(name, dev_name(&dev->ibdev.dev), IB_DEVICE_NAME_MAX);
	free_dev(dev);
}
