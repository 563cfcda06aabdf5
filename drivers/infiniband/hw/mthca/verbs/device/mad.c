// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Management datagrams that concern the firmware.  Its agents touch no wire:
 * the driver brings them requests, and sends their answers and their traps.
 */

#include <rdma/ib_mad.h>

#include "hw/cq.h"
#include "hw/port.h"
#include "mad.h"
#include "port.h"

#define CLIENT_REREGISTER	BIT(7)

/* To the core, success alone means that other agents may have the MAD. */
#define NOT_OURS		IB_MAD_RESULT_SUCCESS
#define SWALLOWED		(IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED)
#define ANSWERED		(IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY)

static void free_trap(struct ib_mad_send_buf *trap)
{
	if (trap->ah)
		rdma_destroy_ah(trap->ah, 0);
	ib_free_send_mad(trap);
}

static void trap_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	free_trap(wc->send_buf);
}

/* A trap that is lost here is repeated by the firmware until it is repressed. */
static void send_trap(struct ib_mad_agent *agent, const struct mthca_port *port,
		      const struct ib_mad *mad)
{
	struct rdma_ah_attr sm = { .type = RDMA_AH_ATTR_TYPE_IB };
	struct ib_mad_send_buf *trap;
	struct ib_ah *ah;

	lockdep_assert_held(&port->lock);

	trap = ib_create_send_mad(agent, agent->qp->qp_num, 0, 0, IB_MGMT_MAD_HDR,
				  IB_MGMT_MAD_DATA, GFP_KERNEL, IB_MGMT_BASE_VERSION);
	if (IS_ERR(trap))
		return;
	memcpy(trap->mad, mad, sizeof(*mad));

	rdma_ah_set_dlid(&sm, port->sm_lid);
	rdma_ah_set_sl(&sm, port->sm_sl);
	rdma_ah_set_port_num(&sm, agent->port_num);
	ah = rdma_create_ah(agent->qp->pd, &sm, RDMA_CREATE_AH_SLEEPABLE);
	trap->ah = IS_ERR(ah) ? NULL : ah;
	if (!trap->ah || ib_post_send_mad(trap, NULL))
		free_trap(trap);
}

static void forward_trap(struct mthca_port *port, const struct ib_mad *mad)
{
	bool general = mad->mad_hdr.mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED;
	unsigned int scope;

	/* A directed route would lead back here, and the firmware uses none. */
	if (mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		return;

	/* Verbs take this lock inside the gate, so recovery may be waiting for it. */
	scope = memalloc_noio_save();
	mutex_lock(&port->lock);
	if (port->agent[general] && port->sm_lid)
		send_trap(port->agent[general], port, mad);
	mutex_unlock(&port->lock);
	memalloc_noio_restore(scope);
}

static struct ib_mad_agent *swap_agent(struct mthca_port *port, bool general,
				       struct ib_mad_agent *agent)
{
	mutex_lock(&port->lock);
	swap(port->agent[general], agent);
	mutex_unlock(&port->lock);
	return agent;
}

void mthca_remove_trap_agents(struct mthca_dev *dev)
{
	unsigned int i;

	for (i = 0; i < 2 * dev->ibdev.phys_port_cnt; i++) {
		struct ib_mad_agent *agent = swap_agent(&dev->ports[i / 2], i % 2, NULL);

		if (agent)
			ib_unregister_mad_agent(agent);
	}
}

int mthca_add_trap_agents(struct mthca_dev *dev)
{
	unsigned int i;

	for (i = 0; i < 2 * dev->ibdev.phys_port_cnt; i++) {
		struct ib_mad_agent *agent;
		u32 port = i / 2 + 1;

		agent = ib_register_mad_agent(&dev->ibdev, port, i % 2 ? IB_QPT_GSI : IB_QPT_SMI,
					      NULL, 0, trap_sent, NULL, NULL, 0);
		if (IS_ERR(agent)) {
			dev_err(dev->log->dev, "port %u has no management QPs: %pe\n", port, agent);
			mthca_remove_trap_agents(dev);
			WRITE_ONCE(dev->traps_error, PTR_ERR(agent));
			return PTR_ERR(agent);
		}
		swap_agent(&dev->ports[i / 2], i % 2, agent);
	}
	return 0;
}

static bool is_for_firmware(const struct ib_mad_hdr *header)
{
	bool request = header->method == IB_MGMT_METHOD_GET || header->method == IB_MGMT_METHOD_SET;

	if (mthca_is_smp(header))
		return (request || header->method == IB_MGMT_METHOD_TRAP_REPRESS) &&
		       header->attr_id != IB_SMP_ATTR_SM_INFO &&
		       (header->attr_id & IB_SMP_ATTR_VENDOR_MASK) != IB_SMP_ATTR_VENDOR_MASK;

	return request && (header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT ||
			   header->mgmt_class == MTHCA_CLASS_VENDOR_A ||
			   header->mgmt_class == MTHCA_CLASS_VENDOR_B);
}

static void describe_arrival(struct mthca_mad_box *box, const struct ib_wc *wc,
			     const struct ib_grh *grh)
{
	box->local_qpn = cpu_to_be32(wc->qp->qp_num);
	box->source_qpn = cpu_to_be32(wc->src_qp);
	box->source = cpu_to_be32(FIELD_PREP(MTHCA_CQE_SL, wc->sl) |
				  FIELD_PREP(MTHCA_CQE_PATH_BITS, wc->dlid_path_bits) |
				  FIELD_PREP(MTHCA_CQE_SLID, wc->slid));
	box->pkey_index = cpu_to_be32(wc->pkey_index);
	if (grh && (wc->wc_flags & IB_WC_GRH)) {
		box->source |= cpu_to_be32(MTHCA_CQE_HAS_GRH);
		memcpy(box->grh, grh, sizeof(box->grh));
	}
}

static int ask_firmware(struct mthca_dev *dev, int flags, u32 port, const struct ib_wc *wc,
			const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out)
{
	struct mthca_mad_box box = {};
	u8 options = 0;
	int err;

	/* A key violation's trap names the sender, so without one nothing is checked. */
	if (!wc || (flags & IB_MAD_IGNORE_MKEY))
		options |= MTHCA_MAD_SKIP_MKEY;
	if (!wc || (flags & IB_MAD_IGNORE_BKEY))
		options |= MTHCA_MAD_SKIP_BKEY;

	memcpy(box.mad, in, sizeof(box.mad));
	if (wc) {
		describe_arrival(&box, wc, grh);
		options |= MTHCA_MAD_HAS_ARRIVAL;
	}
	err = mthca_fw_mad_ifc(mthca_dev_cmdq(dev), port, wc ? wc->slid : 0, options, &box, out);
	if (!err)
		mthca_remember_reply(dev, port, out);

	/* Only what came by the wire has room for a GRH, and its sender will try again. */
	if (err == -ENETDOWN && !grh) {
		memcpy(out, box.mad, sizeof(*out));
		return mthca_recall_reply(dev, port, out) ? 0 : err;
	}
	return err;
}

/* The card reports only Active and Down; other changes are seen here. */
static void watch_set(struct mthca_dev *dev, u32 port, const struct ib_smp *request,
		      const struct ib_smp *reply)
{
	const struct ib_port_info *asked = (const void *)request->data;

	if (request->attr_id == IB_SMP_ATTR_PKEY_TABLE) {
		mthca_raise_event(dev, IB_EVENT_PKEY_CHANGE, port);
	} else if (request->attr_id == IB_SMP_ATTR_GUID_INFO) {
		mthca_raise_event(dev, IB_EVENT_GID_CHANGE, port);
	} else if (request->attr_id == IB_SMP_ATTR_PORT_INFO) {
		if (rdma_is_port_valid(&dev->ibdev, be32_to_cpu(request->attr_mod)))
			port = be32_to_cpu(request->attr_mod);
		mthca_port_changed(dev, port, (const void *)reply->data);
		if (asked->clientrereg_resv_subnetto & CLIENT_REREGISTER)
			mthca_raise_event(dev, IB_EVENT_CLIENT_REREGISTER, port);
	}
}

static void finish_smp(struct mthca_dev *dev, u32 port, const struct ib_smp *request,
		       struct ib_smp *reply)
{
	if (!reply->status && request->method == IB_MGMT_METHOD_SET)
		watch_set(dev, port, request, reply);

	/* The firmware's own description cannot be changed. */
	if (!reply->status && request->attr_id == IB_SMP_ATTR_NODE_DESC) {
		spin_lock_irq(&dev->lock);
		memcpy(reply->data, dev->ibdev.node_desc, sizeof(reply->data));
		spin_unlock_irq(&dev->lock);
	}

	if (request->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		reply->status |= IB_SMP_DIRECTION;
}

int mthca_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
		      const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		      size_t *out_size, u16 *out_pkey_index)
{
	const struct ib_mad_hdr *header = &in->mad_hdr;
	struct mthca_dev *dev = to_mthca(ibdev);
	int err;

	/* The firmware's traps come in as if from LID 0. */
	if (header->method == IB_MGMT_METHOD_TRAP && wc && !wc->slid) {
		forward_trap(&dev->ports[port - 1], in);
		return SWALLOWED;
	}
	if (!is_for_firmware(header))
		return NOT_OURS;

	err = ask_firmware(dev, flags, port, wc, grh, in, out);
	if (err)
		return err == -EBADMSG ? NOT_OURS : IB_MAD_RESULT_FAILURE;
	if (header->method == IB_MGMT_METHOD_TRAP_REPRESS)
		return SWALLOWED;

	if (mthca_is_smp(header))
		finish_smp(dev, port, (const struct ib_smp *)in, (struct ib_smp *)out);
	return ANSWERED;
}
