/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The RDMA device: what the verbs of one card share. */
#ifndef MTHCA_DEV_H
#define MTHCA_DEV_H

#include <rdma/ib_verbs.h>

#include "address.h"
#include "geometry.h"
#include "hca.h"

struct ib_mad_agent;

/**
 * struct mthca_port - what the driver knows of a port
 * @speed: of the link, in units of 2.5 Gb/s
 * @gid_prefix: under @lock
 * @agent: sends the firmware's traps, on QP0 and QP1
 * @lid: as the subnet manager last set it
 * @sm_lid: likewise
 * @sm_sl: likewise
 */
struct mthca_port {
	/** @lock: held to change the port, and to use @agent and the fields after it */
	struct mutex lock;
	unsigned int speed;
	__be64 gid_prefix;
	struct ib_mad_agent *agent[2];
	u16 lid;
	u16 sm_lid;
	u8 sm_sl;
};

struct mthca_groups {
	struct mutex lock;		/* protects all of it, and the card's table */
	struct xarray chains;		/* by hash */
	struct mthca_numbers overflow;
};

/**
 * struct mthca_dev - an RDMA device, which lasts until the card is reset
 * @ibdev: the core's part
 * @hca: the running card
 * @log: its log
 * @limits: the largest queues
 * @mtu_cap: the ports' MTUCap
 * @revision: as shown in hw_rev
 * @has_diagnostics: the firmware reports its transport counters
 * @pdns: the numbers of PDs
 * @cqns: the numbers of CQs
 * @qpns: the numbers of QPs, but for the special ones
 * @srqns: the numbers of SRQs
 * @qps: by index
 * @srqs: by number
 * @fast_mrs: by index
 * @groups: multicast groups
 * @ports: from port 1
 * @cq_debugfs: the directory of kernel CQs
 * @listener: takes asynchronous events
 * @death: hears that the card has been stopped
 * @abandon: then tells the consumers
 * @announcing: the core accepts events about the device and its ports
 */
struct mthca_dev {
	struct ib_device ibdev;
	struct mthca_hca *hca;
	struct mthca_log *log;
	struct mthca_limits limits;
	enum ib_mtu mtu_cap;
	u32 revision;
	bool has_diagnostics;

	struct mthca_numbers pdns;
	struct mthca_numbers cqns;
	struct mthca_numbers qpns;
	struct mthca_numbers srqns;
	struct xarray qps;
	struct xarray srqs;
	struct xarray fast_mrs;
	struct mthca_groups groups;
	struct mthca_port ports[MTHCA_MAX_PORTS];
	struct dentry *cq_debugfs;

	struct mthca_listener listener;
	struct notifier_block death;
	struct work_struct abandon;
	/** @lock: protects @announcing and ibdev.node_desc */
	spinlock_t lock;
	bool announcing;
};

static inline struct mthca_dev *to_mthca(struct ib_device *ibdev)
{
	return container_of(ibdev, struct mthca_dev, ibdev);
}

static inline struct mthca_cmdq *mthca_dev_cmdq(struct mthca_dev *dev)
{
	return mthca_cmdq(dev->hca);
}

static inline struct mthca_table *mthca_dev_table(struct mthca_dev *dev,
						  enum mthca_table_id id)
{
	return &dev->hca->tables[id];
}

static inline struct mthca_link mthca_link_of(struct mthca_dev *dev, u32 port)
{
	return (struct mthca_link){
		.memfree = dev->limits.memfree,
		.codes = dev->hca->caps.rates,
		.speed = rdma_is_port_valid(&dev->ibdev, port) ?
			 READ_ONCE(dev->ports[port - 1].speed) : 0,
	};
}

/* Raise an event about the device or, unless it is 0, @port.  Context: any. */
static inline void mthca_announce(struct mthca_dev *dev, enum ib_event_type type, u32 port)
{
	struct ib_event event = { .device = &dev->ibdev, .event = type };
	unsigned long flags;

	event.element.port_num = port;
	spin_lock_irqsave(&dev->lock, flags);
	if (dev->announcing)
		ib_dispatch_event(&event);
	spin_unlock_irqrestore(&dev->lock, flags);
}

#endif
