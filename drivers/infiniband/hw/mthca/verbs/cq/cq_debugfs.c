// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A directory for each kernel CQ.  Removing it waits for those who use it. */

#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "cq.h"

static int depth_get(void *data, u64 *depth)
{
	struct mthca_cq *cq = data;

	*depth = READ_ONCE(cq->depth);
	return 0;
}

static int depth_set(void *data, u64 entries)
{
	return mthca_cq_set_depth(data, min_t(u64, entries, U32_MAX));
}

DEFINE_DEBUGFS_ATTRIBUTE(depth_fops, depth_get, depth_set, "%llu\n");

/* Without the resize lock, so that it also answers while a resize is stuck. */
static int stats_show(struct seq_file *file, void *unused)
{
	struct mthca_cq *cq = file->private;
	u32 depth = READ_ONCE(cq->depth);
	unsigned long flags = mthca_cq_lock(cq);
	u32 queued = mthca_cq_queue_count(&cq->queue) + cq->saved.end - cq->saved.first;
	u64 attached = cq->attached_depth;
	u32 consumed = cq->earlier + cq->queue.head;

	mthca_cq_unlock(cq, flags);

	seq_printf(file, "owner: %s\n", cq->owner);
	seq_printf(file, "requested: %u\n", READ_ONCE(cq->requested));
	seq_printf(file, "depth: %u\n", depth);
	seq_printf(file, "ring_bytes: %zu\n", mthca_cq_ring_bytes(depth));
	seq_printf(file, "queued: %u\n", queued);
	seq_printf(file, "attached_depth: %llu\n", attached);
	seq_printf(file, "consumed: %u\n", consumed);
	seq_printf(file, "resizes: %llu\n", READ_ONCE(cq->resizes));
	seq_printf(file, "migrated: %llu\n", READ_ONCE(cq->migrated));
	seq_printf(file, "last_migrated: %u\n", READ_ONCE(cq->last_migrated));
	return 0;
}

DEFINE_SHOW_ATTRIBUTE(stats);

void mthca_cq_debugfs_add(struct mthca_cq *cq)
{
	/* A disk that is reconnecting may be waiting for the CQ. */
	unsigned int scope = memalloc_noio_save();
	char name[sizeof("4294967295")];

	snprintf(name, sizeof(name), "%u", cq->hook.cqn);
	cq->debugfs = debugfs_create_dir(name, mthca_cq_dev(cq)->cq_debugfs);
	debugfs_create_file_unsafe("depth", 0600, cq->debugfs, cq, &depth_fops);
	debugfs_create_file("stats", 0400, cq->debugfs, cq, &stats_fops);
	memalloc_noio_restore(scope);
}
