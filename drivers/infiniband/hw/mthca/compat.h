/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What differs between the kernels that the driver builds for; see Makefile. */
#ifndef MTHCA_COMPAT_H
#define MTHCA_COMPAT_H

#include <linux/maple_tree.h>
#include <rdma/uverbs_ioctl.h>

/* Stable kernels moved the DMA block iterator to a header of its own. */
#ifdef MTHCA_HAVE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

#ifdef MTHCA_LINUX_6_1
#define PCI_IRQ_INTX			PCI_IRQ_LEGACY
#define mthca_cq_call			ib_udata
#define mthca_cq_call_udata(call)	(call)
#define mthca_devlink_name_driver(req)	devlink_info_driver_name_put(req, KBUILD_MODNAME)

/* This kernel's mtree_alloc_range() gives the first caller the whole tree. */
static inline int mthca_mtree_alloc_range(struct maple_tree *tree, unsigned long *first,
					  void *entry, unsigned long size, unsigned long min,
					  unsigned long max, gfp_t gfp)
{
	int err;

	do {
		MA_STATE(gap, tree, 0, 0);

		mtree_lock(tree);
		err = mas_empty_area(&gap, min, max, size);
		mtree_unlock(tree);
		*first = gap.index;
		if (!err)
			err = mtree_insert_range(tree, *first, *first + size - 1, entry, gfp);
	} while (err == -EEXIST);
	return err;
}

#define mtree_alloc_range		mthca_mtree_alloc_range
#else
#define mthca_cq_call			uverbs_attr_bundle
#define mthca_cq_call_udata(call)	(&(call)->driver_udata)
#define mthca_devlink_name_driver(req)	((void)(req), 0)
#endif

/* Stable kernels gained this operation. */
static inline void mthca_set_pre_destroy_cq(struct ib_device *ibdev, int (*op)(struct ib_cq *cq))
{
#ifdef MTHCA_HAVE_PRE_DESTROY_CQ
	ibdev->ops.pre_destroy_cq = op;
#endif
}

#endif
