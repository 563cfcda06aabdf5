// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions that are made and destroyed by command. */

#include <linux/swiotlb.h>

#include "consumers.h"
#include "fast_reg.h"
#include "mr.h"
#include "pd.h"

static u32 index_of(struct mthca_dev *dev, u32 key)
{
	return mthca_region_index(&dev->hca->regions, key, false);
}

struct mthca_mr *mthca_find_user_mr(struct mthca_ucontext *context, u32 key)
{
	struct mthca_mr *mr = xa_load(&context->mrs, index_of(mthca_context_dev(context), key));

	lockdep_assert_held(&context->lock);

	return mr && mr->region.key == key ? mr : NULL;
}

static int write_pages(struct mthca_dev *dev, struct mthca_mr *mr, unsigned int page_shift)
{
	struct mthca_mtt_writer writer;
	struct ib_block_iter block;
	int err;

	err = mthca_mtt_write_begin(&writer, &dev->hca->regions.mtts, &mr->region.pages);
	if (err)
		return err;

	rdma_umem_for_each_dma_block(mr->umem, &block, BIT(page_shift))
		mthca_mtt_write_page(&writer, rdma_block_iter_dma_address(&block));
	return mthca_mtt_write_end(&writer);
}

/*
 * Enter the pages, as large as the memory allows, and set attr->page_shift.  The
 * largest that a proven driver has used are four of 64 KiB.
 */
static int map_umem(struct mthca_dev *dev, struct mthca_mr *mr,
		    struct mthca_region_attr *attr)
{
	unsigned long sizes = GENMASK(ilog2(MTHCA_LARGE_CHUNK), dev->hca->caps.min_page_shift);
	unsigned long size = ib_umem_find_best_pgsz(mr->umem, sizes, attr->start);
	struct mthca_mtts *mtts = &dev->hca->regions.mtts;
	int err;

	if (!size)
		return mthca_refuse(dev->log, -EINVAL, "reg_mr",
				    "iova %#llx and its memory lie differently within a page",
				    attr->start);
	attr->page_shift = ilog2(size);

	err = mthca_mtt_alloc(mtts, &mr->region.pages, ib_umem_num_dma_blocks(mr->umem, size),
			      MTHCA_MTT_PROCESS, "reg_mr");
	if (err)
		return err;

	err = write_pages(dev, mr, attr->page_shift);
	if (err)
		mthca_mtt_free(mtts, &mr->region.pages);
	return err;
}

static int install_mr(struct mthca_dev *dev, struct mthca_mr *mr, struct mthca_region_attr *attr)
{
	struct mthca_regions *regions = &dev->hca->regions;
	int err;

	mthca_assert_inside(dev);

	err = (mr->umem ? map_umem(dev, mr, attr) : 0) ?:
	      mthca_region_create(regions, &mr->region, attr, "reg_mr");
	if (err)
		return err;

	err = xa_insert(mr->owner ? &mr->owner->mrs : &dev->dma_mrs, index_of(dev, mr->region.key),
			mr, GFP_KERNEL);
	if (err)
		mthca_region_destroy(regions, &mr->region);
	return err;
}

/* Give a card that has been reset the regions of @context, under their old keys. */
int mthca_give_user_mrs(struct mthca_ucontext *context, u32 life, const char *verb)
{
	struct mthca_dev *dev = mthca_context_dev(context);
	unsigned long index = 0;
	struct mthca_mr *mr;
	int err;

	if (READ_ONCE(context->mrs_life) == life)
		return 0;

	/* One at a time, as the next reset must not wait for them all. */
	do {
		unsigned int scope = MTHCA_OUTSIDE;

		err = mthca_enter_for(dev, context, verb, &scope);
		mutex_lock(&context->lock);
		mr = err ? NULL : xa_find(&context->mrs, &index, ULONG_MAX, XA_PRESENT);
		if (mr && mthca_is_lost(context, mr->region.life))
			err = write_pages(dev, mr, mr->region.attr.page_shift) ?:
			      mthca_region_give(&dev->hca->regions, &mr->region);
		mutex_unlock(&context->lock);
		mthca_leave(dev, scope);
		index++;
		cond_resched();
	} while (mr && !err);

	if (!err)
		WRITE_ONCE(context->mrs_life, life);
	return err;
}

/* This takes over @umem, if there is one. */
static struct ib_mr *create_mr(struct ib_pd *pd, struct mthca_region_attr *attr,
			       struct ib_umem *umem)
{
	struct mthca_mr *mr = kzalloc(sizeof(*mr), GFP_NOIO);
	struct mthca_dev *dev = to_mthca(pd->device);
	unsigned int scope = MTHCA_OUTSIDE;
	int err = -ENOMEM;

	if (mr) {
		mr->owner = mthca_owner(pd);
		mr->umem = umem;
		attr->pdn = to_mthca_pd(pd)->pdn;
		attr->for_process = mr->owner;

		err = mthca_enter_for(dev, mr->owner, "reg_mr", &scope) ?:
		      install_mr(dev, mr, attr);
		mthca_leave(dev, scope);
	}
	if (err) {
		ib_umem_release(umem);
		kfree(mr);
		return ERR_PTR(err);
	}

	mr->ibmr.lkey = mr->region.key;
	mr->ibmr.rkey = mr->region.key;
	return &mr->ibmr;
}

static int check_access(struct ib_pd *pd, int access, const char *verb)
{
	if (!(access & ~MTHCA_HONOURED_ACCESS))
		return 0;
	return mthca_refuse(to_mthca(pd->device)->log, -EOPNOTSUPP, verb,
			    "the access flags %#x are not supported",
			    access & ~MTHCA_HONOURED_ACCESS);
}

struct ib_mr *mthca_get_dma_mr(struct ib_pd *pd, int access)
{
	struct mthca_region_attr attr = { .access = access, .length = U64_MAX };
	int err = check_access(pd, access, "get_dma_mr") ?: mthca_admit_global_key(pd, access);

	return err ? ERR_PTR(err) : create_mr(pd, &attr, NULL);
}

/* ibv_reg_mr() passes the memory's address as the iova, whatever the flags say. */
static int choose_iova(struct mthca_dev *dev, u64 start, u64 *iova, int access)
{
	if (!(access & IB_ZERO_BASED))
		return 0;

	if (*iova && *iova != start)
		return mthca_refuse(dev->log, -EINVAL, "reg_mr",
				    "a zero-based region cannot have iova %#llx", *iova);
	if (offset_in_page(start))
		return mthca_refuse(dev->log, -EINVAL, "reg_mr",
				    "a zero-based region must begin at a page boundary");
	*iova = 0;
	return 0;
}

static struct ib_mr *create_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access)
{
	struct mthca_region_attr attr = { .access = access, .start = iova, .length = length };
	struct mthca_dev *dev = to_mthca(pd->device);
	struct ib_umem *umem;
	int err;

	err = check_access(pd, access, "reg_mr") ?: choose_iova(dev, start, &attr.start, access);
	if (err)
		return ERR_PTR(err);

	if (!length || iova + length - 1 < iova || start != (unsigned long)start ||
	    length != (size_t)length)
		return ERR_PTR(mthca_refuse(dev->log, -EINVAL, "reg_mr",
					    "%llu bytes at iova %#llx are no valid range",
					    length, iova));

	/* The card would work on a copy, which nobody keeps in step with the process. */
	if (is_swiotlb_force_bounce(pd->device->dma_device) &&
	    !device_iommu_mapped(pd->device->dma_device))
		return ERR_PTR(mthca_refuse(dev->log, -EOPNOTSUPP, "reg_mr",
					    "all DMA is forced through swiotlb's bounce buffers"));

	umem = ib_umem_get_va(pd->device, start, length, access);
	if (IS_ERR(umem))
		return mthca_refuse(dev->log, ERR_CAST(umem), "reg_mr",
				    "cannot pin %llu bytes: %pe", length, umem);

	return create_mr(pd, &attr, umem);
}

/* The request's one flag concerned platforms that Linux no longer runs on. */
struct ib_mr *mthca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				int access, MTHCA_DMA_HANDLE struct ib_udata *udata)
{
	if (mthca_has_dma_handle())
		return ERR_PTR(mthca_refuse(to_mthca(pd->device)->log, -EOPNOTSUPP, "reg_mr",
					    "the card has no use for a DMA handle"));
	return create_user_mr(pd, start, length, iova, access);
}

/* Give a region another PD or other rights, under its old key. */
static int amend_mr(struct mthca_dev *dev, struct mthca_mr *mr, u32 pdn, int access)
{
	unsigned int scope = MTHCA_OUTSIDE;
	int err = mthca_enter_for(dev, mr->owner, "rereg_mr", &scope);

	if (!err) {
		mutex_lock(&mr->owner->lock);
		err = mthca_region_amend(&dev->hca->regions, &mr->region, pdn, access);
		mutex_unlock(&mr->owner->lock);
	}
	mthca_leave(dev, scope);
	return err;
}

/*
 * Other memory, other addresses, or memory that must be pinned anew for writing, take a new
 * region.  The core then destroys the old one.  After a failure the old one is as it was.
 */
struct ib_mr *mthca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				  int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct mthca_mr *mr = container_of(ibmr, struct mthca_mr, ibmr);
	struct ib_mr *other;

	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->region.attr.access;

	if (!(flags & IB_MR_REREG_TRANS)) {
		bool moves = (access ^ mr->region.attr.access) & IB_ZERO_BASED;

		if (!moves && (mr->umem->writable || !ib_access_writable(access)))
			return ERR_PTR(check_access(pd, access, "rereg_mr") ?:
				       amend_mr(to_mthca(pd->device), mr, to_mthca_pd(pd)->pdn,
						access));
		start = mr->umem->address;
		length = mr->region.attr.length;
		iova = moves ? start : mr->region.attr.start;
	}

	other = create_user_mr(pd, start, length, iova, access);
	if (!IS_ERR(other)) {
		other->iova = container_of(other, struct mthca_mr, ibmr)->region.attr.start;
		other->length = length;
	}
	return other;
}

int mthca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibmr->device);
	struct mthca_mr *mr;
	unsigned int scope;

	if (mthca_is_fast_mr(ibmr)) {
		mthca_free_fast_mr(ibmr);
		return 0;
	}

	mr = container_of(ibmr, struct mthca_mr, ibmr);
	if (mr->owner) {
		/* From here on, a region that is lost stays so. */
		mutex_lock(&mr->owner->lock);
		xa_erase(&mr->owner->mrs, index_of(dev, mr->region.key));
		mutex_unlock(&mr->owner->lock);
	}

	scope = mthca_enter_unless(dev, mthca_is_lost(mr->owner, mr->region.life));
	if (!mr->owner)
		mthca_unlist(dev, &dev->dma_mrs, index_of(dev, mr->region.key));
	mthca_region_destroy(&dev->hca->regions, &mr->region);
	mthca_leave(dev, scope);

	ib_umem_release(mr->umem);
	kfree(mr);
	return 0;
}
