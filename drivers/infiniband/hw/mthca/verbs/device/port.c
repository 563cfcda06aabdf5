// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ports. */

#include "hw/port.h"
#include "hw/wqe.h"
#include "mtu.h"
#include "port.h"

#define LMC			GENMASK(2, 0)
#define SUBNET_TIMEOUT		GENMASK(4, 0)

/* Context: inside the gate. */
static int read_port_info(struct mthca_dev *dev, u32 port, struct ib_port_info *info)
{
	return mthca_read_attribute(dev, port, IB_SMP_ATTR_PORT_INFO, port, info, sizeof(*info));
}

/* Take note of a port's new PortInfo, and tell consumers what has changed. */
void mthca_port_changed(struct mthca_dev *dev, u32 number, const struct ib_port_info *info)
{
	u8 sm_sl = FIELD_GET(MTHCA_LOW_NIBBLE, info->neighbormtu_mastersmsl);
	u8 speed = FIELD_GET(MTHCA_HIGH_NIBBLE, info->linkspeedactive_enabled);
	int lanes = ib_width_enum_to_int(info->link_width_active);
	struct mthca_port *port = &dev->ports[number - 1];
	u16 sm_lid = be16_to_cpu(info->sm_lid);
	u16 lid = be16_to_cpu(info->lid);
	bool new_lid, new_prefix, new_sm;

	mutex_lock(&port->lock);
	new_lid = lid != port->lid;
	new_prefix = info->gid_prefix != port->gid_prefix;
	new_sm = sm_lid != port->sm_lid || sm_sl != port->sm_sl;
	WRITE_ONCE(port->speed, max(lanes, 1) * speed);
	WRITE_ONCE(dev->programs.status->port_speeds[number - 1], port->speed);
	port->lid = lid;
	port->gid_prefix = info->gid_prefix;
	port->sm_lid = sm_lid;
	port->sm_sl = sm_sl;
	mutex_unlock(&port->lock);

	if (new_lid)
		mthca_raise_event(dev, IB_EVENT_LID_CHANGE, number);
	if (new_prefix)
		mthca_raise_event(dev, IB_EVENT_GID_CHANGE, number);
	if (new_sm)
		mthca_raise_event(dev, IB_EVENT_SM_CHANGE, number);
}

static void choose_mtu_cap(struct mthca_dev *dev)
{
	const struct mthca_chip *chip = dev->hca->chip;
	unsigned int limit = ib_mtu_enum_to_int(dev->hca->caps.mtu);
	unsigned int cap = mthca_mtu_cap(dev->hca->settings.mtu_cap, chip, limit);

	dev->mtu_cap = ib_mtu_int_to_enum(cap);
	if (cap < limit)
		dev_warn(dev->log->dev,
			 "MTU capped at %u: IPoIB works only if its broadcast group is lowered too (mtu=%u in opensm's partitions.conf)\n",
			 cap, dev->mtu_cap);
	else if (dev->hca->settings.mtu_cap == MTHCA_MTU_UNCAPPED && chip->preferred_mtu < cap)
		dev_info(dev->log->dev,
			 "%s prefers an MTU of %u: set enable_quirks in opensm, or load with mtu_cap=auto\n",
			 chip->name, chip->preferred_mtu);
}

int mthca_ports_init(struct mthca_dev *dev)
{
	struct ib_port_info info;
	u32 port;
	int err;

	choose_mtu_cap(dev);
	for (port = 1; port <= dev->hca->caps.ports; port++) {
		mutex_init(&dev->ports[port - 1].lock);
		err = read_port_info(dev, port, &info);
		if (err)
			return err;
		mthca_port_changed(dev, port, &info);
	}
	return 0;
}

/* Peers learn the cap from the subnet manager, so a cap that failed is unsafe. */
static int confirm_mtu_cap(struct mthca_dev *dev, u32 port)
{
	struct ib_port_info info;
	u8 shown;
	int err;

	if (dev->mtu_cap == dev->hca->caps.mtu)
		return 0;

	err = read_port_info(dev, port, &info);
	if (err)
		return mthca_dead(dev->hca) ? 0 : err;

	shown = FIELD_GET(MTHCA_LOW_NIBBLE, info.inittypereply_mtucap);
	if (shown == dev->mtu_cap)
		return 0;

	dev_err(dev->log->dev, "port %u ignores mtu_cap and shows an MTU of %d\n",
		port, ib_mtu_enum_to_int(shown));
	return -EIO;
}

int mthca_port_open(struct mthca_dev *dev, u32 port)
{
	const struct mthca_caps *caps = &dev->hca->caps;
	const struct mthca_init_ib_box box = {
		.link = cpu_to_be32(FIELD_PREP(MTHCA_INIT_IB_MTU, dev->mtu_cap) |
				    FIELD_PREP(MTHCA_INIT_IB_WIDTHS, caps->widths) |
				    FIELD_PREP(MTHCA_INIT_IB_VLS, caps->vls)),
		.gids = cpu_to_be32(caps->gids),
		.pkeys = cpu_to_be32(caps->pkeys),
	};
	int err;

	mthca_assert_inside(dev);

	err = mthca_fw_init_ib(mthca_dev_cmdq(dev), port, &box);
	if (err)
		return err;

	err = confirm_mtu_cap(dev, port);
	if (err)
		mthca_port_close(dev, port);
	return err;
}

void mthca_port_close(struct mthca_dev *dev, u32 port)
{
	mthca_fw_close_ib(mthca_dev_cmdq(dev), port);
}

int mthca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	struct ib_port_info info;
	int err;

	err = mthca_get_attribute(dev, port, IB_SMP_ATTR_PORT_INFO, port, &info, sizeof(info));
	if (err)
		return err;

	attr->state = FIELD_GET(MTHCA_LOW_NIBBLE, info.linkspeed_portstate);
	attr->phys_state = FIELD_GET(MTHCA_HIGH_NIBBLE, info.portphysstate_linkdown);
	attr->max_mtu = FIELD_GET(MTHCA_LOW_NIBBLE, info.inittypereply_mtucap);
	attr->active_mtu = FIELD_GET(MTHCA_HIGH_NIBBLE, info.neighbormtu_mastersmsl);
	attr->gid_tbl_len = dev->hca->caps.gids;
	attr->pkey_tbl_len = dev->hca->caps.pkeys;
	attr->port_cap_flags = be32_to_cpu(info.cap_mask);
	attr->max_msg_sz = MTHCA_MAX_MESSAGE;
	attr->bad_pkey_cntr = be16_to_cpu(info.pkey_violations);
	attr->qkey_viol_cntr = be16_to_cpu(info.qkey_violations);
	attr->lid = be16_to_cpu(info.lid);
	attr->lmc = FIELD_GET(LMC, info.mkeyprot_resv_lmc);
	attr->sm_lid = be16_to_cpu(info.sm_lid);
	attr->sm_sl = FIELD_GET(MTHCA_LOW_NIBBLE, info.neighbormtu_mastersmsl);
	attr->max_vl_num = FIELD_GET(MTHCA_HIGH_NIBBLE, info.vlcap_inittype);
	attr->subnet_timeout = FIELD_GET(SUBNET_TIMEOUT, info.clientrereg_resv_subnetto);
	attr->init_type_reply = FIELD_GET(MTHCA_HIGH_NIBBLE, info.inittypereply_mtucap);
	attr->active_width = FIELD_GET(MTHCA_LOW_NIBBLE, info.link_width_active);
	attr->active_speed = FIELD_GET(MTHCA_HIGH_NIBBLE, info.linkspeedactive_enabled);

	/* Consumers size their buffers by it. */
	if (attr->max_mtu < IB_MTU_256 || attr->max_mtu > dev->hca->caps.mtu)
		attr->max_mtu = dev->mtu_cap;
	return 0;
}

/* Give the card the port's CapabilityMask.  A dead card's successor will get it. */
static int set_port(struct mthca_dev *dev, u32 port, u32 flags)
{
	struct mthca_set_ib_box box = { .flags = cpu_to_be32(flags) };
	struct ib_port_info info;
	int err;

	err = read_port_info(dev, port, &info);
	if (err)
		return mthca_dead(dev->hca) ? 0 : err;

	box.capabilities = mthca_port_capabilities(&dev->ports[port - 1], info.cap_mask);
	return mthca_fw_set_ib(mthca_dev_cmdq(dev), port, &box);
}

/* Make a port of a card that has been reset what it was. */
int mthca_port_resume(struct mthca_dev *dev, u32 number, bool open)
{
	const struct mthca_port *port = &dev->ports[number - 1];
	int err;

	mthca_assert_shut(dev);

	err = open ? mthca_port_open(dev, number) : 0;
	if (!err && (port->capabilities_set || port->capabilities_cleared))
		err = set_port(dev, number, 0);
	return err;
}

static void want_capabilities(struct mthca_port *port, u32 set, u32 cleared)
{
	lockdep_assert_held(&port->lock);

	WRITE_ONCE(port->capabilities_set, set);
	WRITE_ONCE(port->capabilities_cleared, cleared);
}

int mthca_modify_port(struct ib_device *ibdev, u32 number, int mask,
		      struct ib_port_modify *change)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	struct mthca_port *port = &dev->ports[number - 1];
	unsigned int scope = mthca_enter(dev);
	u32 set, cleared;
	int err;

	mutex_lock(&port->lock);
	set = port->capabilities_set;
	cleared = port->capabilities_cleared;
	want_capabilities(port, set | change->set_port_cap_mask,
			  (cleared & ~change->set_port_cap_mask) | change->clr_port_cap_mask);
	err = set_port(dev, number,
		       mask & IB_PORT_RESET_QKEY_CNTR ? MTHCA_SET_IB_CLEAR_QKEY_COUNTER : 0);
	if (err)
		want_capabilities(port, set, cleared);
	mutex_unlock(&port->lock);
	mthca_leave(dev, scope);
	return err;
}

int mthca_get_port_immutable(struct ib_device *ibdev, u32 port,
			     struct ib_port_immutable *immutable)
{
	const struct mthca_caps *caps = &to_mthca(ibdev)->hca->caps;

	immutable->gid_tbl_len = caps->gids;
	immutable->pkey_tbl_len = caps->pkeys;
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

int mthca_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	__be64 guids[MTHCA_GUIDS_PER_BLOCK];
	int err;

	err = mthca_check_limit(dev->log, "query_gid", "index", (u32)index,
				dev->hca->caps.gids - 1) ?:
	      mthca_get_attribute(dev, port, IB_SMP_ATTR_GUID_INFO, index / ARRAY_SIZE(guids),
				  guids, sizeof(guids));
	if (err)
		return err;

	gid->global.interface_id = guids[index % ARRAY_SIZE(guids)];
	mutex_lock(&dev->ports[port - 1].lock);
	gid->global.subnet_prefix = dev->ports[port - 1].gid_prefix;
	mutex_unlock(&dev->ports[port - 1].lock);
	return 0;
}

int mthca_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	struct mthca_dev *dev = to_mthca(ibdev);
	__be16 pkeys[MTHCA_PKEYS_PER_BLOCK];
	int err;

	err = mthca_check_limit(dev->log, "query_pkey", "index", index,
				dev->hca->caps.pkeys - 1) ?:
	      mthca_get_attribute(dev, port, IB_SMP_ATTR_PKEY_TABLE, index / ARRAY_SIZE(pkeys),
				  pkeys, sizeof(pkeys));
	if (!err)
		*pkey = be16_to_cpu(pkeys[index % ARRAY_SIZE(pkeys)]);
	return err;
}
