// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions that are made and destroyed by command. */

#include <linux/swiotlb.h>
#include <rdma/ib_umem.h>

#include "compat.h"
#include "fast_reg.h"
#include "mr.h"
#include "pd.h"

static struct ib_mr *finish(struct mthca_dev *dev, struct mthca_mr *mr,
			    const struct mthca_region_attr *attr, int err)
{
	if (!err)
		err = mthca_region_create(&dev->hca->regions, &mr->region, attr, "reg_mr");
	if (err) {
		ib_umem_release(mr->umem);
		kfree(mr);
		return ERR_PTR(err);
	}

	mr->ibmr.lkey = mr->region.key;
	mr->ibmr.rkey = mr->region.key;
	return &mr->ibmr;
}

struct ib_mr *mthca_get_dma_mr(struct ib_pd *pd, int access)
{
	const struct mthca_region_attr attr = {
		.pdn = to_mthca_pd(pd)->pdn,
		.access = access,
		.length = U64_MAX,
	};
	struct mthca_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	return mr ? finish(to_mthca(pd->device), mr, &attr, 0) : ERR_PTR(-ENOMEM);
}

/* Enter the pages, as large as the memory allows, and set attr->page_shift. */
static int map_umem(struct mthca_dev *dev, struct mthca_mr *mr,
		    struct mthca_region_attr *attr)
{
	unsigned long sizes = GENMASK(MTHCA_MAX_PAGE_SHIFT, dev->hca->caps.min_page_shift);
	unsigned long size = ib_umem_find_best_pgsz(mr->umem, sizes, attr->start);
	struct mthca_mtts *mtts = &dev->hca->regions.mtts;
	struct mthca_mtt_writer writer;
	struct ib_block_iter block;
	int err;

	if (!size)
		return mthca_refuse(dev->log, -EINVAL, "reg_mr",
				    "iova %#llx and its memory lie differently within a page",
				    attr->start);
	attr->page_shift = ilog2(size);

	err = mthca_mtt_alloc(mtts, &mr->region.pages, ib_umem_num_dma_blocks(mr->umem, size),
			      false, "reg_mr");
	if (err)
		return err;

	err = mthca_mtt_write_begin(&writer, mtts, &mr->region.pages);
	if (!err) {
		rdma_umem_for_each_dma_block(mr->umem, &block, size)
			mthca_mtt_write_page(&writer, rdma_block_iter_dma_address(&block));
		err = mthca_mtt_write_end(&writer);
	}
	if (err)
		mthca_mtt_free(mtts, &mr->region.pages);
	return err;
}

/* The request's one flag concerned platforms that Linux no longer runs on. */
struct ib_mr *mthca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				int access, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(pd->device);
	struct mthca_region_attr attr = {
		.pdn = to_mthca_pd(pd)->pdn,
		.access = access,
		.start = iova,
		.length = length,
	};
	struct ib_umem *umem;
	struct mthca_mr *mr;

	if (!length || iova + length - 1 < iova || start != (unsigned long)start ||
	    length != (size_t)length)
		return ERR_PTR(mthca_refuse(dev->log, -EINVAL, "reg_mr",
					    "%llu bytes at iova %#llx are no valid range",
					    length, iova));

	/* The card would work on a copy, which nobody keeps in step with the process. */
	if (is_swiotlb_force_bounce(dev->log->dev) && !device_iommu_mapped(dev->log->dev))
		return ERR_PTR(mthca_refuse(dev->log, -EOPNOTSUPP, "reg_mr",
					    "all DMA is forced through swiotlb's bounce buffers"));

	umem = ib_umem_get(pd->device, start, length, access);
	if (IS_ERR(umem))
		return mthca_refuse(dev->log, ERR_CAST(umem), "reg_mr",
				    "cannot pin %llu bytes: %pe", length, umem);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}

	mr->umem = umem;
	return finish(dev, mr, &attr, map_umem(dev, mr, &attr));
}

int mthca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct mthca_mr *mr;

	if (mthca_is_fast_mr(ibmr)) {
		mthca_free_fast_mr(ibmr);
		return 0;
	}

	mr = container_of(ibmr, struct mthca_mr, ibmr);
	mthca_region_destroy(&to_mthca(ibmr->device)->hca->regions, &mr->region);
	ib_umem_release(mr->umem);
	kfree(mr);
	return 0;
}
