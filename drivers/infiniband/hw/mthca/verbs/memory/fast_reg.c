// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fast memory registration.  The cards have no such work request, so the
 * driver rewrites the protection table while the request is being posted.  The card
 * may serve a stale key until the next SYNC_TPT, but a key that it has not seen since
 * the last works at once.
 */

#include "consumers.h"
#include "fast_reg.h"
#include "mr.h"
#include "pd.h"
#include "trial.h"

/* The keys that the card may remember until the SYNC_TPT @ticket, by their tags. */
struct stale_keys {
	u32 ticket;
	DECLARE_BITMAP(tags, U8_MAX + 1);
};

/**
 * struct mthca_fast_mr - a region for fast registration
 * @ibmr: the core's part
 * @region: its entries in the protection table, with the key last registered
 * @map: where those are, and what is written there
 * @live: the entry is valid
 * @ticket: the SYNC_TPT that covers its last invalidation
 * @stale: by the low bit of their tickets, of which only two can be pending
 * @even_key: the next key that the driver chooses
 * @offset: of the first byte within its page
 * @nr_pages: how many of @pages are in use
 * @max_pages: the size of @pages
 * @pages: the next mapping, which may be made while the last is still live
 */
struct mthca_fast_mr {
	struct ib_mr ibmr;
	struct mthca_region region;
	struct mthca_remapping map;
	/** @lock: protects the entry, @map, @live, @ticket and @stale */
	spinlock_t lock;
	bool live;
	u32 ticket;
	struct stale_keys stale[2];
	u32 even_key;
	u32 offset;
	u32 nr_pages;
	u32 max_pages;
	__be64 pages[];
};

static struct mthca_fast_mr *to_fast_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct mthca_fast_mr, ibmr);
}

/* See &mthca_key_format.echoed. */
static bool is_paired(const struct mthca_dev *dev)
{
	return !dev->limits.memfree;
}

static u32 index_of(const struct mthca_dev *dev, u32 key)
{
	return mthca_region_index(&dev->hca->regions, key, is_paired(dev));
}

/* The entry has been marked invalid.  Returns the tags for the caller to add to. */
static inline unsigned long *note_invalidation(struct mthca_dev *dev, struct mthca_fast_mr *mr)
{
	struct stale_keys *stale;

	lockdep_assert_held(&mr->lock);

	mr->ticket = mthca_sync_ticket(&dev->hca->sync);
	stale = &mr->stale[mr->ticket % 2];
	if (stale->ticket != mr->ticket)
		*stale = (struct stale_keys){ .ticket = mr->ticket };
	return stale->tags;
}

static bool may_be_remembered(struct mthca_dev *dev, const struct mthca_fast_mr *mr, u32 key)
{
	u8 tag = mthca_key_tag(&dev->hca->regions.format, key);
	const struct stale_keys *stale;

	for (stale = mr->stale; stale < mr->stale + ARRAY_SIZE(mr->stale); stale++)
		if (mthca_sync_pending(&dev->hca->sync, stale->ticket) &&
		    test_bit(tag, stale->tags))
			return true;
	return false;
}

/* The card may remember the empty entry, under whichever key is used first. */
static void start_invalid(struct mthca_dev *dev, struct mthca_fast_mr *mr)
{
	spin_lock_irq(&mr->lock);
	mthca_region_invalidate(&dev->hca->regions, &mr->region, &mr->map);
	bitmap_fill(note_invalidation(dev, mr), U8_MAX + 1);
	spin_unlock_irq(&mr->lock);
}

/* A card that has been reset gets the region as it was allocated. */
int mthca_fast_mr_give(struct mthca_dev *dev, struct mthca_fast_mr *mr)
{
	int err;

	mthca_assert_shut(dev);

	/* A LOCAL_INV on a broken QP now leaves the entry alone. */
	spin_lock_irq(&mr->lock);
	mr->live = false;
	spin_unlock_irq(&mr->lock);

	err = mthca_region_give(&dev->hca->regions, &mr->region);
	if (!err)
		start_invalid(dev, mr);
	return err;
}

static void destroy_entry(struct mthca_dev *dev, struct mthca_fast_mr *mr)
{
	mthca_assert_inside(dev);

	mthca_region_invalidate(&dev->hca->regions, &mr->region, &mr->map);
	mthca_fw_sync_tpt(mthca_dev_cmdq(dev));
	mthca_region_forget(&dev->hca->regions, &mr->region);
}

/*
 * Proven drivers change neither the rights nor the page size of an entry, so it starts
 * with those that its owner is going to ask for.  With no length, it reaches nothing.
 */
static int create_entry(struct mthca_dev *dev, struct mthca_fast_mr *mr, struct ib_pd *pd)
{
	const struct mthca_region_attr empty = {
		.pdn = to_mthca_pd(pd)->pdn,
		.access = MTHCA_WRITABLE | IB_ACCESS_REMOTE_READ,
		.page_shift = mthca_consumer_page_shift(pd),
		.paired = is_paired(dev),
	};
	struct mthca_regions *regions = &dev->hca->regions;
	int err;

	err = mthca_mtt_alloc(&regions->mtts, &mr->region.pages, mr->max_pages, MTHCA_MTT_DIRECT,
			      "alloc_mr") ?:
	      mthca_region_create(regions, &mr->region, &empty, "alloc_mr");
	if (err)
		return err;

	mthca_region_locate(regions, &mr->region, &mr->map);
	start_invalid(dev, mr);
	err = xa_insert_irq(&dev->fast_mrs, index_of(dev, mr->region.key), mr, GFP_KERNEL);
	if (err)
		destroy_entry(dev, mr);
	return err;
}

struct ib_mr *mthca_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct mthca_dev *dev = to_mthca(pd->device);
	struct mthca_fast_mr *mr;
	unsigned int scope;
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(mthca_refuse(dev->log, -EINVAL, "alloc_mr",
					    "regions of type %u are not supported", type));
	err = mthca_check_limit(dev->log, "alloc_mr", "max_num_sg", max_pages,
				MTHCA_FAST_REG_PAGES) ?:
	      mthca_admit_regions(pd, "alloc_mr");
	if (err)
		return ERR_PTR(err);

	max_pages = max(max_pages, 1U);
	mr = kzalloc(struct_size(mr, pages, max_pages), GFP_NOIO);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	spin_lock_init(&mr->lock);
	mr->max_pages = max_pages;
	mr->ibmr.pd = pd;
	WRITE_ONCE(to_mthca_pd(pd)->has_fast_mrs, true);

	scope = mthca_enter(dev);
	err = create_entry(dev, mr, pd);
	mthca_leave(dev, scope);
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}

	if (is_paired(dev))
		mr->even_key = mthca_key_after(&dev->hca->regions.format, mr->region.key);
	mr->ibmr.lkey = mr->region.key;
	mr->ibmr.rkey = mr->region.key;
	return &mr->ibmr;
}

void mthca_free_fast_mr(struct ib_mr *ibmr)
{
	struct mthca_dev *dev = to_mthca(ibmr->device);
	struct mthca_fast_mr *mr = to_fast_mr(ibmr);
	unsigned int scope = mthca_enter(dev);

	xa_erase_irq(&dev->fast_mrs, index_of(dev, mr->region.key));
	destroy_entry(dev, mr);
	mthca_leave(dev, scope);
	kfree(mr);
}

/*
 * In Tavor mode the byte that consumers change is part of the index, so the
 * driver picks the key of the even entry and puts it where they look for it.
 */
static void show_key(struct mthca_fast_mr *mr, u32 key)
{
	mr->ibmr.lkey = key;
	mr->ibmr.rkey = key;
}

static int add_page(struct ib_mr *ibmr, u64 address)
{
	struct mthca_fast_mr *mr = to_fast_mr(ibmr);

	if (mr->nr_pages == mr->max_pages)
		return -ENOMEM;

	mr->pages[mr->nr_pages++] = cpu_to_be64(address | MTHCA_MTT_PRESENT);
	return 0;
}

int mthca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
		    unsigned int *offset)
{
	struct mthca_dev *dev = to_mthca(ibmr->device);
	struct mthca_fast_mr *mr = to_fast_mr(ibmr);
	int mapped;

	if (!mthca_is_fast_mr(ibmr))
		return mthca_refuse(dev->log, -EINVAL, "map_mr_sg",
				    "the region is not from ib_alloc_mr()");
	if (!is_power_of_2(ibmr->page_size) || ibmr->page_size < BIT(dev->hca->caps.min_page_shift))
		return mthca_refuse(dev->log, -EINVAL, "map_mr_sg",
				    "the card has no pages of %u bytes", ibmr->page_size);

	mr->nr_pages = 0;
	mapped = ib_sg_to_pages(ibmr, sg, nents, offset, add_page);
	mr->offset = ibmr->iova & (ibmr->page_size - 1);
	if (is_paired(dev))
		show_key(mr, mr->even_key);
	return mapped;
}

static __always_inline void end_key(struct mthca_dev *dev, struct mthca_fast_mr *mr)
{
	lockdep_assert_held(&mr->lock);

	if (!mr->live)
		return;

	mthca_region_end_key(&dev->hca->regions, &mr->region, &mr->map);
	__set_bit(mthca_key_tag(&dev->hca->regions.format, mr->region.key),
		  note_invalidation(dev, mr));
	mr->live = false;
	mthca_count(dev->log, MTHCA_INVALIDATIONS);
}

static const char *reg_problem(struct ib_qp *qp, const struct ib_reg_wr *wr)
{
	struct mthca_dev *dev = to_mthca(qp->device);
	const struct mthca_fast_mr *mr = to_fast_mr(wr->mr);
	const struct ib_mr *ibmr = wr->mr;

	if (!ibmr || !mthca_is_fast_mr(ibmr) || ibmr->pd != qp->pd)
		return "the region is not from ib_alloc_mr() in the QP's PD";
	if (!is_paired(dev) && (wr->key ^ mr->region.key) > U8_MAX)
		return "more than the key's low byte has changed";
	if (!mr->nr_pages || ibmr->length > (u64)mr->nr_pages * ibmr->page_size - mr->offset)
		return "the region is longer than what was mapped";
	if ((ibmr->iova & (ibmr->page_size - 1)) != mr->offset)
		return "the iova and the memory lie differently within a page";
	if (wr->access & ~MTHCA_HONOURED_ACCESS)
		return "access has flags that are not supported";
	if ((wr->access & IB_ZERO_BASED) && ibmr->iova)
		return "a zero-based region needs an iova of 0";
	return NULL;
}

/* For a card that has not passed all its checks. */
static const char *trust_problem(const struct mthca_fast_mr *mr, int access)
{
	enum mthca_trust trust = mthca_trust_of(mr->ibmr.pd);

	if (trust == MTHCA_TRUST_NONE)
		return "the card has not passed its check of fast registration";
	if (trust != MTHCA_TRUST_PLAIN)
		return NULL;

	if (mr->ibmr.page_size != BIT(mr->region.attr.page_shift))
		return "the card has not shown that a region's page size can change";
	if (~access & MTHCA_WRITABLE)
		return "the card has not shown that a region can be made read-only";
	return NULL;
}

/*
 * The NVMe host and the NFS client add 1 to the key after mapping, and use that.
 * RDS puts any byte there, but reads the key again after posting.
 */
static u32 next_key(struct mthca_dev *dev, struct mthca_fast_mr *mr,
		    const struct ib_reg_wr *wr)
{
	u32 key;

	if (!is_paired(dev))
		return wr->key;

	key = mr->even_key + (wr->key == mr->even_key + 1);
	show_key(mr, key);
	mr->even_key = mthca_key_after(&dev->hca->regions.format, mr->even_key);
	return key;
}

/* Called under the send queue's lock.  If the queue is @stopped, nothing changes. */
int mthca_post_reg_mr(struct ib_qp *qp, const struct ib_reg_wr *wr, bool stopped,
		      struct mthca_key_wait *wait)
{
	struct mthca_dev *dev = to_mthca(qp->device);
	struct mthca_fast_mr *mr = to_fast_mr(wr->mr);
	const char *problem = reg_problem(qp, wr);

	if (unlikely(!READ_ONCE(dev->trial.passed)) && !problem && !stopped)
		problem = trust_problem(mr, wr->access);
	if (problem)
		return mthca_refuse(dev->log, -EINVAL, "post_send", "REG_MR: %s", problem);

	if (stopped)
		return 0;

	spin_lock(&mr->lock);
	end_key(dev, mr);
	mr->map.attr.access = wr->access;
	mr->map.attr.start = mr->ibmr.iova;
	mr->map.attr.length = mr->ibmr.length;
	mr->map.attr.page_shift = ilog2(mr->ibmr.page_size);
	mthca_region_remap(&dev->hca->regions, &mr->region, &mr->map, next_key(dev, mr, wr),
			   mr->pages, mr->nr_pages);
	mr->live = true;
	*wait = (struct mthca_key_wait){ mr->ticket, may_be_remembered(dev, mr, mr->region.key) };
	spin_unlock(&mr->lock);
	return 0;
}

/* Likewise.  A region that is invalid already may be invalidated again. */
int mthca_post_local_inv(struct ib_qp *qp, u32 key, struct mthca_key_wait *wait)
{
	struct mthca_dev *dev = to_mthca(qp->device);
	struct mthca_key_format format = mthca_region_format(&dev->hca->regions, is_paired(dev));
	XA_STATE(place, &dev->fast_mrs, index_of(dev, key));
	struct mthca_fast_mr *mr;
	bool known = false;

	xa_lock(&dev->fast_mrs);
	mr = xas_load(&place);
	if (mr && mr->ibmr.pd == qp->pd) {
		spin_lock(&mr->lock);
		known = mr->live ? mr->region.key == key :
				   mthca_keys_related(&format, mr->region.key, key);
		if (known) {
			end_key(dev, mr);
			wait->ticket = mr->ticket;
		}
		spin_unlock(&mr->lock);
	}
	xa_unlock(&dev->fast_mrs);

	if (known)
		return 0;
	return mthca_refuse(dev->log, -EINVAL, "post_send",
			    "LOCAL_INV: no region in the QP's PD has key %#x", key);
}
