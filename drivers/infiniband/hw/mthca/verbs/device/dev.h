/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The RDMA device: what the verbs of one card share. */
#ifndef MTHCA_DEV_H
#define MTHCA_DEV_H

#include <linux/wait_bit.h>
#include <rdma/ib_verbs.h>
#include <uapi/rdma/mthca-provider.h>

#include "queue/address.h"
#include "queue/geometry.h"
#include "res/hca.h"

struct ib_mad_agent;
struct mthca_check;

#define MTHCA_ATTRIBUTE_SIZE	64
#define MTHCA_GUIDS_PER_BLOCK	8
#define MTHCA_PKEYS_PER_BLOCK	32

/* The last that the firmware's agents said of a port, for when the card is away. */
struct mthca_port_memory {
	u8 node_info[MTHCA_ATTRIBUTE_SIZE];
	u8 port_info[MTHCA_ATTRIBUTE_SIZE];
	u8 guids[MTHCA_MAX_GIDS / MTHCA_GUIDS_PER_BLOCK][MTHCA_ATTRIBUTE_SIZE];
	u8 pkeys[MTHCA_MAX_PKEYS / MTHCA_PKEYS_PER_BLOCK][MTHCA_ATTRIBUTE_SIZE];
	u8 counters[MTHCA_ATTRIBUTE_SIZE];
};

/**
 * struct mthca_port - what the driver knows of a port
 * @speed: of the link, in units of 2.5 Gb/s
 * @active_life: the card's life in which the port last became active
 * @memory: under the device's lock
 * @capabilities_set: the bits of CapabilityMask that consumers have set
 * @capabilities_cleared: and those that they have cleared
 * @gid_prefix: as the subnet manager last set it
 * @agent: sends the firmware's traps, on QP0 and QP1
 * @lid: like @gid_prefix
 * @sm_lid: likewise
 * @sm_sl: likewise
 */
struct mthca_port {
	unsigned int speed;
	u32 active_life;
	struct mthca_port_memory memory;
	/** @lock: held to change the port, and protects all below */
	struct mutex lock;
	u32 capabilities_set;
	u32 capabilities_cleared;
	__be64 gid_prefix;
	struct ib_mad_agent *agent[2];
	u16 lid;
	u16 sm_lid;
	u8 sm_sl;
};

struct mthca_groups {
	struct mutex lock;		/* protects all of it, and the card's table */
	struct rb_root all;		/* by GID */
	u32 count;			/* of those */
	struct xarray chains;		/* of those that the card has, by hash */
	struct mthca_numbers overflow;
};

/**
 * struct mthca_trial - what the card has shown in loopback
 * @passed: all checks of fast registration
 * @halfway: those that a limited member of its partitions can make
 * @failure: the check that the card has failed, if any
 * @waived: some PD is trusted on the administrator's word alone
 * @deaths: how often the card has died during a check
 * @empty_writes_tried: the next is known
 * @empty_writes_fail: an RDMA write without data breaks its QP
 * @watcher: hears of the ports' changes
 * @finish: then makes the checks that are left, if it can
 */
struct mthca_trial {
	/** @lock: held for the trial, outside the gate */
	struct mutex lock;
	bool passed;
	bool halfway;
	const struct mthca_check *failure;
	bool waived;
	unsigned int deaths;
	bool empty_writes_tried;
	bool empty_writes_fail;
	struct ib_event_handler watcher;
	struct delayed_work finish;
};

/**
 * struct mthca_programs - the processes that have the device open
 * @contexts: by UAR
 * @evicted: the core is about to close them all, so they may start nothing
 * @lost_life: the last of the card's lives that has ended
 * @revoke: then takes the doorbells from the processes
 * @revoked_life: the last life for which it has done so
 * @awaited_life: and the last for which recovery has waited for that
 * @end: then tells them, and makes their polls fail
 * @told_life: the last life for which it has told them
 * @status: what our provider sees of the card, under the device's lock
 * @shown_life: the life that it shows running, or 0
 * @woken_term: the last of its terms for which @end has woken the provider's sleepers
 * @end_delay: the jiffies after which it looks again at CQs that are not yet empty
 */
struct mthca_programs {
	/** @lock: keeps a context in @contexts */
	struct mutex lock;
	struct xarray contexts;
	bool evicted;
	u32 lost_life;
	struct work_struct revoke;
	u32 revoked_life;
	u32 awaited_life;
	struct delayed_work end;
	u32 told_life;
	struct mthca_provider_status *status;
	u32 shown_life;
	u32 woken_term;
	unsigned long end_delay;
};

/**
 * struct mthca_dev - an RDMA device, which outlives its card's resets
 * @ibdev: the core's part
 * @hca: the card
 * @log: its log
 * @limits: the largest queues
 * @mtu_cap: the ports' MTUCap
 * @revision: as shown in hw_rev
 * @has_diagnostics: the firmware reports its transport counters
 * @pdns: the numbers of PDs
 * @cqns: the numbers of CQs
 * @qpns: the numbers of QPs, but for the special ones
 * @srqns: the numbers of SRQs
 * @cqs: by index
 * @qps: likewise
 * @srqs: likewise
 * @dma_mrs: likewise
 * @fast_mrs: likewise
 * @programs: see &struct mthca_programs
 * @written_off: nobody is going to bring the card back, so no connection waits for it
 * @traps_error: why a port could not get the agents that send its traps, or 0
 * @trial: see &struct mthca_trial
 * @refused: a bit for each of the known consumers whose last attempt was refused
 * @last_turned_away: the kind of consumer that was last refused a QP
 * @turned_away_at: and when, in jiffies
 * @groups: multicast groups
 * @ports: from port 1
 * @cq_debugfs: the directory of kernel CQs
 * @listener: takes asynchronous events
 * @death: hears that the card has been stopped
 * @abandon: then takes the objects from it
 * @break_stranded: breaks the connections that have waited long enough for it
 * @rewake: makes up for completion events that processes have lost
 * @recheck: and for asynchronous events
 * @regrow: tries again for the CQs that could not grow
 * @regrow_delay: the jiffies that it last waited
 * @users: one for each PD, and one until the card is removed
 * @unused: queued on @unused_queue when a PD was the last of @users
 * @unused_queue: see @unused
 * @introduced: the core has asked all that it needs to know of the ports
 * @raising: the core accepts events about the device and its ports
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
	/** @floor_lock: held to change min_cq_depth */
	struct mutex floor_lock;
	/** @objects_lock: keeps a CQ, QP, SRQ or DMA MR in its array */
	struct mutex objects_lock;
	struct xarray cqs;
	struct xarray qps;
	struct xarray srqs;
	struct xarray dma_mrs;
	struct xarray fast_mrs;
	struct mthca_programs programs;
	bool written_off;
	int traps_error;
	struct mthca_trial trial;
	unsigned long refused;
	const char *last_turned_away;
	unsigned long turned_away_at;
	struct mthca_groups groups;
	struct mthca_port ports[MTHCA_MAX_PORTS];
	struct dentry *cq_debugfs;

	struct mthca_listener listener;
	struct notifier_block death;
	struct work_struct abandon;
	struct delayed_work break_stranded;
	struct work_struct rewake;
	struct work_struct recheck;
	struct delayed_work regrow;
	unsigned long regrow_delay;
	refcount_t users;
	struct work_struct *unused;
	struct workqueue_struct *unused_queue;
	/** @lock: protects the two flags below and ibdev.node_desc */
	spinlock_t lock;
	bool introduced;
	bool raising;
};

static inline struct mthca_dev *to_mthca(struct ib_device *ibdev)
{
	return container_of(ibdev, struct mthca_dev, ibdev);
}

static inline struct mthca_cmdq *mthca_dev_cmdq(struct mthca_dev *dev)
{
	return mthca_cmdq(dev->hca);
}

static inline bool mthca_is_ours(const struct ib_device *ibdev)
{
	return ibdev->ops.driver_id == RDMA_DRIVER_MTHCA;
}

/* The verbs must do without the card, and ring no doorbell. */
static inline bool mthca_away(struct mthca_dev *dev)
{
	return !mthca_cmdq_running(mthca_dev_cmdq(dev));
}

/* Whoever has shut the gate is inside too. */
static inline void mthca_assert_inside(struct mthca_dev *dev)
{
	lockdep_assert_held(&mthca_dev_cmdq(dev)->gate);
}

static inline void mthca_assert_shut(struct mthca_dev *dev)
{
	lockdep_assert_held_write(&mthca_dev_cmdq(dev)->gate);
}

/* See mthca_cmdq_enter(). */
static inline unsigned int mthca_enter(struct mthca_dev *dev)
{
	return mthca_cmdq_enter(mthca_dev_cmdq(dev));
}

/* The scope of a caller that has not entered. */
#define MTHCA_OUTSIDE UINT_MAX

/*
 * Recovery has no use for an object that a process has @lost, so the process can
 * deal with it outside the gate, and need not wait for the reset.
 */
static inline unsigned int mthca_enter_unless(struct mthca_dev *dev, bool lost)
{
	return lost ? MTHCA_OUTSIDE : mthca_enter(dev);
}

static inline void mthca_leave(struct mthca_dev *dev, unsigned int scope)
{
	if (scope != MTHCA_OUTSIDE)
		mthca_cmdq_leave(mthca_dev_cmdq(dev), scope);
}

/* Marks the kernel's objects in the arrays.  Only those stay put while the gate is shut. */
#define MTHCA_OF_KERNEL XA_MARK_1

#define mthca_for_each_of_kernel(objects, index, object) \
	xa_for_each_marked(objects, index, object, MTHCA_OF_KERNEL)

/* Put an object in the place that was reserved for it, which cannot fail. */
static inline void mthca_list(struct xarray *objects, u32 index, void *object, bool of_kernel)
{
	xa_lock(objects);
	__xa_store(objects, index, object, GFP_KERNEL);
	if (of_kernel)
		__xa_set_mark(objects, index, MTHCA_OF_KERNEL);
	xa_unlock(objects);
}

static inline void mthca_unlist(struct mthca_dev *dev, struct xarray *objects, u32 index)
{
	if (xa_get_mark(objects, index, MTHCA_OF_KERNEL))
		mthca_assert_inside(dev);

	mutex_lock(&dev->objects_lock);
	xa_erase(objects, index);
	mutex_unlock(&dev->objects_lock);
	/* For mthca_verbs_stop(). */
	smp_mb();
	wake_up_var(objects);
}

int mthca_visit(struct mthca_dev *dev, struct xarray *objects, int (*look)(void *object));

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
static inline void mthca_raise_event(struct mthca_dev *dev, enum ib_event_type type, u32 port)
{
	struct ib_event event = { .device = &dev->ibdev, .event = type };
	unsigned long flags;

	event.element.port_num = port;
	spin_lock_irqsave(&dev->lock, flags);
	if (dev->raising)
		ib_dispatch_event(&event);
	spin_unlock_irqrestore(&dev->lock, flags);
}

#endif
