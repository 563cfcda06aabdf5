// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The attributes of the device as a whole. */

#include "compat.h"
#include "device_attr.h"
#include "hw/port.h"
#include "hw/setup.h"
#include "verbs/device/port.h"
#include "verbs/memory/fast_reg.h"
#include "verbs/qp/mcast.h"

static int read_node_info(struct mthca_dev *dev, u32 port, struct ib_node_info *info)
{
	return mthca_read_attribute(dev, port, IB_SMP_ATTR_NODE_INFO, 0, info, sizeof(*info));
}

/* Learn what the core must know before the device is registered. */
int mthca_identify(struct mthca_dev *dev)
{
	struct ib_node_info info;
	u32 port = dev->hca->caps.ports;
	int err;

	/* Each port's answer is remembered. */
	do {
		err = read_node_info(dev, port, &info);
		if (err)
			return err;
	} while (--port);

	dev->ibdev.node_guid = info.node_guid;
	dev->revision = dev->limits.memfree ? be32_to_cpu(info.revision) : dev->hca->board.revision;
	return mthca_read_attribute(dev, 1, IB_SMP_ATTR_NODE_DESC, 0, dev->ibdev.node_desc,
				    sizeof(dev->ibdev.node_desc));
}

/* Make sure that the card which is back from a reset is the one that left. */
int mthca_recognize(struct mthca_dev *dev)
{
	struct ib_node_info info;
	int err = read_node_info(dev, 1, &info);

	return !err && info.node_guid != dev->ibdev.node_guid ? MTHCA_ANOTHER_CARD : err;
}

static u64 capability_flags(const struct mthca_hca *hca)
{
	static const struct {
		u32 feature;
		u64 flag;
	} optional[] = {
		{ MTHCA_FEATURE_PKEY_COUNTER, IB_DEVICE_BAD_PKEY_CNTR },
		{ MTHCA_FEATURE_QKEY_COUNTER, IB_DEVICE_BAD_QKEY_CNTR },
		{ MTHCA_FEATURE_RAW_MULTICAST, IB_DEVICE_RAW_MULTI },
		{ MTHCA_FEATURE_MIGRATION, IB_DEVICE_AUTO_PATH_MIG },
		{ MTHCA_FEATURE_AV_PORT_CHECK, IB_DEVICE_UD_AV_PORT_ENFORCE },
		{ MTHCA_FEATURE_CHECKSUM, IB_DEVICE_UD_IP_CSUM },
	};
	u64 flags = IB_DEVICE_CHANGE_PHY_PORT | IB_DEVICE_PORT_ACTIVE_EVENT |
		    IB_DEVICE_SYS_IMAGE_GUID | IB_DEVICE_RC_RNR_NAK_GEN;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(optional); i++)
		if (hca->caps.features & optional[i].feature)
			flags |= optional[i].flag;
	return flags;
}

static void fill_limits(struct mthca_dev *dev, struct ib_device_attr *attr)
{
	const struct mthca_limits *limits = &dev->limits;
	struct mthca_hca *hca = dev->hca;

	attr->max_qp = mthca_numbers_shared(&dev->qpns);
	attr->max_qp_wr = limits->qp_wr;
	attr->max_send_sge = limits->sge;
	attr->max_recv_sge = limits->sge;
	attr->max_sge_rd = limits->sge;
	attr->max_qp_rd_atom = mthca_reads_in(hca);
	attr->max_qp_init_rd_atom = hca->caps.reads_out;
	attr->max_res_rd_atom = attr->max_qp * attr->max_qp_rd_atom;

	attr->max_cq = mthca_numbers_shared(&dev->cqns);
	attr->max_cqe = limits->cqe;
	attr->max_pd = mthca_numbers_shared(&dev->pdns);

	/* Each event queue has a region. */
	attr->max_mr = mthca_numbers_shared(&hca->regions.numbers) - hca->eqs.count;
	attr->max_mr_size = mthca_mtts_capacity(&hca->regions.mtts) * PAGE_SIZE;
	attr->page_size_cap = GENMASK_ULL(MTHCA_MAX_PAGE_SHIFT, hca->caps.min_page_shift);
	if (hca->fast_reg)
		attr->max_fast_reg_page_list_len = MTHCA_FAST_REG_PAGES;

	attr->max_mcast_grp = dev->groups.overflow.slice;
	attr->max_mcast_qp_attach = MTHCA_SHARED_MEMBERS;
	attr->max_total_mcast_qp_attach = attr->max_mcast_grp * MTHCA_SHARED_MEMBERS;

	if (hca->caps.features & MTHCA_FEATURE_SRQ) {
		attr->max_srq = mthca_numbers_shared(&dev->srqns);
		attr->max_srq_wr = limits->srq_wr;
		attr->max_srq_sge = limits->srq_sge;
	}
}

int mthca_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
		       struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	struct mthca_hca *hca = dev->hca;
	struct ib_node_info info;
	int err;

	err = ib_no_udata_io(udata);
	if (err)
		return mthca_refuse(dev->log, err, "query_device", "it takes no driver data");

	err = mthca_get_attribute(dev, 1, IB_SMP_ATTR_NODE_INFO, 0, &info, sizeof(info));
	if (err)
		return err;

	memset(attr, 0, sizeof(*attr));
	attr->fw_ver = hca->fw.version;
	attr->sys_image_guid = info.sys_guid;
	attr->vendor_id = info.vendor_id[0] << 16 | info.vendor_id[1] << 8 | info.vendor_id[2];
	attr->vendor_part_id = be16_to_cpu(info.device_id);
	attr->hw_ver = be32_to_cpu(info.revision);
	attr->device_cap_flags = capability_flags(hca);
	/* The kernel's consumers read the core's copy.  So does the legacy query of programs. */
	if (hca->fast_reg && attr == &ibdev->attrs)
		attr->device_cap_flags |= IB_DEVICE_MEM_MGT_EXTENSIONS;
	attr->atomic_cap = hca->caps.features & MTHCA_FEATURE_ATOMICS ? IB_ATOMIC_HCA :
									IB_ATOMIC_NONE;
	attr->max_pkeys = hca->caps.pkeys;
	attr->local_ca_ack_delay = hca->caps.ack_delay;
	fill_limits(dev, attr);
	return 0;
}

int mthca_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *change)
{
	struct mthca_dev *dev = to_mthca(ibdev);

	if (mask & ~IB_DEVICE_MODIFY_NODE_DESC)
		return mthca_refuse(dev->log, -EOPNOTSUPP, "modify_device",
				    "only the node description can be changed");

	if (mask) {
		spin_lock_irq(&dev->lock);
		memcpy(ibdev->node_desc, change->node_desc, sizeof(ibdev->node_desc));
		spin_unlock_irq(&dev->lock);
	}
	return 0;
}

void mthca_get_fw_string(struct ib_device *ibdev, char *text)
{
	BUILD_BUG_ON(IB_FW_VERSION_NAME_MAX < MTHCA_FW_TEXT_SIZE);
	mthca_fw_text(text, to_mthca(ibdev)->hca->fw.version);
}
