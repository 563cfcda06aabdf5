// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The attributes that only the firmware's management agents know.  Their last
 * answers are kept, so that a card that is away reads like one without a cable.
 */

#include <rdma/ib_pma.h>

#include "hw/port.h"
#include "port.h"

static_assert(offsetof(struct ib_smp, data) == offsetof(struct ib_pma_mad, data));
static_assert(MTHCA_ATTRIBUTE_SIZE == IB_SMP_DATA_SIZE);

static struct mthca_port *port_at(struct mthca_dev *dev, u32 number)
{
	return number && number <= dev->hca->caps.ports ? &dev->ports[number - 1] : NULL;
}

/* The port that @mad, which has arrived at @arrival, is about; or NULL. */
static struct mthca_port *subject_of(struct mthca_dev *dev, u32 arrival, const struct ib_mad *mad)
{
	const struct ib_pma_portcounters *counters = (void *)((struct ib_pma_mad *)mad)->data;

	if (mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_PERF_MGMT)
		return port_at(dev, counters->port_select);
	if (mad->mad_hdr.attr_id == IB_SMP_ATTR_PORT_INFO)
		return port_at(dev, be32_to_cpu(mad->mad_hdr.attr_mod) ?: arrival);
	return port_at(dev, arrival);
}

/* Where the attribute of @mad is kept, or NULL. */
static u8 *place_of(struct mthca_port *port, const struct ib_mad_hdr *header)
{
	u32 block = be32_to_cpu(header->attr_mod);
	struct mthca_port_memory *memory;

	if (!port)
		return NULL;
	memory = &port->memory;

	if (header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT)
		return header->attr_id == IB_PMA_PORT_COUNTERS ? memory->counters : NULL;
	if (!mthca_is_smp(header))
		return NULL;

	if (header->attr_id == IB_SMP_ATTR_NODE_INFO)
		return memory->node_info;
	if (header->attr_id == IB_SMP_ATTR_PORT_INFO)
		return memory->port_info;
	if (header->attr_id == IB_SMP_ATTR_GUID_INFO && block < ARRAY_SIZE(memory->guids))
		return memory->guids[block];
	if (header->attr_id == IB_SMP_ATTR_PKEY_TABLE && block < ARRAY_SIZE(memory->pkeys))
		return memory->pkeys[block];
	return NULL;
}

void mthca_remember_reply(struct mthca_dev *dev, u32 port, const struct ib_mad *reply)
{
	const struct ib_mad_hdr *header = &reply->mad_hdr;
	u8 *place = place_of(subject_of(dev, port, reply), header);

	if (!place || header->status || header->method != IB_MGMT_METHOD_GET_RESP)
		return;

	spin_lock_irq(&dev->lock);
	memcpy(place, ((const struct ib_smp *)reply)->data, MTHCA_ATTRIBUTE_SIZE);
	spin_unlock_irq(&dev->lock);
}

static void show_as_unplugged(const struct mthca_port *port, struct ib_port_info *info)
{
	u8p_replace_bits(&info->linkspeed_portstate, IB_PORT_DOWN, MTHCA_LOW_NIBBLE);
	u8p_replace_bits(&info->portphysstate_linkdown, IB_PORT_PHYS_STATE_POLLING,
			 MTHCA_HIGH_NIBBLE);
	info->cap_mask = mthca_port_capabilities(port, info->cap_mask);
	/* No firmware is there to check who asks. */
	info->mkey = 0;
}

/* Turn a request into its reply, from memory.  False if that cannot be done. */
bool mthca_recall_reply(struct mthca_dev *dev, u32 arrival, struct ib_mad *mad)
{
	struct mthca_port *port = subject_of(dev, arrival, mad);
	const u8 *place = place_of(port, &mad->mad_hdr);
	u8 *data = ((struct ib_smp *)mad)->data;

	if (!place || mad->mad_hdr.method != IB_MGMT_METHOD_GET || !READ_ONCE(dev->introduced))
		return false;

	spin_lock_irq(&dev->lock);
	memcpy(data, place, MTHCA_ATTRIBUTE_SIZE);
	spin_unlock_irq(&dev->lock);

	if (place == port->memory.port_info)
		show_as_unplugged(port, (struct ib_port_info *)data);
	mad->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	mad->mad_hdr.status = 0;
	return true;
}

/*
 * The core reads these tables before INIT_IB has sized them.  The drivers that ran
 * on real cards take whatever is in the reply, so its status is not known.
 */
static bool has_no_known_status(__be16 id)
{
	return id == IB_SMP_ATTR_GUID_INFO || id == IB_SMP_ATTR_PKEY_TABLE;
}

static int query_attribute(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier, void *data,
			   size_t size, bool in_gate)
{
	struct ib_smp smp = { .attr_id = id, .attr_mod = cpu_to_be32(modifier) };
	int err;

	ib_init_query_mad(&smp);
	err = mthca_fw_mad_get(mthca_dev_cmdq(dev), port, &smp, in_gate);
	if (has_no_known_status(id))
		smp.status = 0;
	if (!err)
		mthca_remember_reply(dev, port, (struct ib_mad *)&smp);
	else if (err != -ENETDOWN || !mthca_recall_reply(dev, port, (struct ib_mad *)&smp))
		return err;

	if (smp.status) {
		mthca_complain(dev->log, "the firmware refuses attribute %#x with MAD status %#x",
			       be16_to_cpu(id), be16_to_cpu(smp.status));
		return -EIO;
	}
	memcpy(data, smp.data, size);
	return 0;
}

/* Read the start of a subnet management attribute from the card.  Context: inside the gate. */
int mthca_read_attribute(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
			 void *data, size_t size)
{
	return query_attribute(dev, port, id, modifier, data, size, true);
}

/* The same from outside the gate, and from memory if the card is away. */
int mthca_get_attribute(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
			void *data, size_t size)
{
	return query_attribute(dev, port, id, modifier, data, size, false);
}
