// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Entries of the protection table, made by command or rewritten in place. */

#include <rdma/ib_verbs.h>

#include "mpt.h"

static u32 entry_flags(const struct mthca_region *region, int access)
{
	return MTHCA_MPT_INVALID | MTHCA_MPT_MEMORY_CYCLES | MTHCA_MPT_REGION |
	       MTHCA_MPT_LOCAL_READ |
	       (region->pages.count ? 0 : MTHCA_MPT_PHYSICAL) |
	       (access & IB_ACCESS_LOCAL_WRITE ? MTHCA_MPT_LOCAL_WRITE : 0) |
	       (access & IB_ACCESS_REMOTE_READ ? MTHCA_MPT_REMOTE_READ : 0) |
	       (access & IB_ACCESS_REMOTE_WRITE ? MTHCA_MPT_REMOTE_WRITE : 0) |
	       (access & IB_ACCESS_REMOTE_ATOMIC ? MTHCA_MPT_REMOTE_ATOMIC : 0);
}

/* Fill in the part that can be rewritten in place. */
static __always_inline void describe_region(struct mthca_mpt_entry *entry,
					    const struct mthca_regions *regions,
					    const struct mthca_region *region, u32 key,
					    const struct mthca_region_attr *attr)
{
	entry->flags = cpu_to_be32(entry_flags(region, attr->access));
	entry->page_order = cpu_to_be32(region->pages.count ?
					attr->page_shift - MTHCA_PAGE_SHIFT : 0);
	entry->key = cpu_to_be32(mthca_key_stored(&regions->format, key));
	entry->pdn = cpu_to_be32(attr->pdn);
	entry->start = cpu_to_be64(attr->start);
	entry->length = cpu_to_be64(attr->length);
}

static void build_entry(struct mthca_mpt_entry *entry, const struct mthca_regions *regions,
			const struct mthca_region *region, u32 key)
{
	u64 mtt = region->pages.count ?
		  mthca_table_address(regions->mtts.table, region->pages.first) : 0;

	*entry = (struct mthca_mpt_entry){
		.mtt_high = cpu_to_be32(upper_32_bits(mtt)),
		.mtt_low = cpu_to_be32(lower_32_bits(mtt)),
	};
	describe_region(entry, regions, region, key, &region->attr);
}

static u32 first_index(const struct mthca_regions *regions, const struct mthca_region *region)
{
	return mthca_region_index(regions, region->key, region->attr.paired);
}

static u32 nr_entries(const struct mthca_region *region)
{
	return 1 + region->attr.paired;
}

/* Enter @region, whose pages have been written, in the card's table. */
int mthca_region_give(struct mthca_regions *regions, struct mthca_region *region)
{
	u32 i, index = first_index(regions, region);
	u32 key = region->key & ~(u32)region->attr.paired;
	struct mthca_cmdq *cmdq = regions->table->cmdq;
	struct mthca_mpt_entry entry;
	int err;

	for (i = 0; i < nr_entries(region); i++) {
		build_entry(&entry, regions, region, key + i);
		err = mthca_fw_sw2hw_mpt(cmdq, index + i, &entry);
		if (err) {
			while (i--)
				mthca_fw_hw2sw_mpt(cmdq, index + i);
			return err;
		}
	}
	region->life = cmdq->life;
	return 0;
}

/* Change an unpaired region that has never been invalidated.  A failure leaves it as it was. */
int mthca_region_amend(struct mthca_regions *regions, struct mthca_region *region, u32 pdn,
		       int access)
{
	struct mthca_cmdq *cmdq = regions->table->cmdq;
	struct mthca_region_attr old = region->attr;
	int err;

	region->attr.pdn = pdn;
	region->attr.access = access;
	if (!mthca_cmdq_knows(cmdq, region->life))
		return 0;

	mthca_fw_hw2sw_mpt(cmdq, first_index(regions, region));
	err = mthca_region_give(regions, region);
	if (err) {
		region->attr = old;
		/* If the card will not have it back either, it is as good as lost in a reset. */
		if (mthca_region_give(regions, region))
			region->life--;
	}
	return err;
}

static void free_indices(struct mthca_regions *regions, const struct mthca_region *region)
{
	u32 i;

	for (i = 0; i < nr_entries(region); i++)
		mthca_number_free(&regions->numbers, first_index(regions, region) + i);
}

/* Give @region a key.  If that fails, its pages are freed. */
int mthca_region_create(struct mthca_regions *regions, struct mthca_region *region,
			const struct mthca_region_attr *attr, const char *verb)
{
	struct mthca_key_format format = mthca_region_format(regions, attr->paired);
	struct mthca_numbers *numbers = &regions->numbers;
	int index, err;

	index = attr->paired ? mthca_index_alloc_pair(numbers, verb) :
			       mthca_index_alloc(numbers, attr->for_process, verb);
	if (index < 0) {
		err = index;
		goto free_pages;
	}
	region->key = mthca_key_make(&format, index, atomic_inc_return(&numbers->serial));
	region->attr = *attr;

	err = mthca_table_get(regions->table, index, nr_entries(region));
	if (err)
		goto free_indices;

	err = mthca_region_give(regions, region);
	if (!err)
		return 0;

	mthca_table_put(regions->table, index, nr_entries(region));
free_indices:
	free_indices(regions, region);
free_pages:
	mthca_mtt_free(&regions->mtts, &region->pages);
	return err;
}

/* Free a region that the card neither owns nor remembers. */
void mthca_region_forget(struct mthca_regions *regions, struct mthca_region *region)
{
	mthca_mtt_free(&regions->mtts, &region->pages);
	mthca_table_put(regions->table, first_index(regions, region), nr_entries(region));
	free_indices(regions, region);
}

/* For a region that has never been invalidated. */
void mthca_region_destroy(struct mthca_regions *regions, struct mthca_region *region)
{
	if (mthca_cmdq_knows(regions->table->cmdq, region->life))
		mthca_fw_hw2sw_mpt(regions->table->cmdq, first_index(regions, region));
	mthca_region_forget(regions, region);
}

/* For a region whose pages were allocated for direct writing. */
void mthca_region_locate(struct mthca_regions *regions, const struct mthca_region *region,
			 struct mthca_remapping *map)
{
	struct mthca_table *mpt = regions->table, *mtt = regions->mtts.table;
	u32 i, index = first_index(regions, region);

	for (i = 0; i < nr_entries(region); i++)
		map->entries[i] = mthca_table_spot(mpt, mthca_table_offset(mpt, index + i));
	map->attr = region->attr;
	map->pages = mthca_table_spot(mtt, mthca_table_offset(mtt, region->pages.first));
}

static __always_inline void set_state(struct mthca_regions *regions,
				      const struct mthca_spot *entry, u32 state)
{
	u8 first_byte = state >> 24;

	mthca_table_write_at(regions->table, entry, &first_byte, 1);
	/* Before whatever relies on it: the entry's rest, a doorbell, a sync. */
	wmb();
}

static const struct mthca_spot *entry_of(const struct mthca_region *region,
					 const struct mthca_remapping *map, u32 key)
{
	return &map->entries[key & region->attr.paired];
}

/*
 * The card may go on serving the key from its cache until SYNC_TPT.
 * Context: as for mthca_table_write().
 */
void mthca_region_invalidate(struct mthca_regions *regions, const struct mthca_region *region,
			     const struct mthca_remapping *map)
{
	u32 i;

	for (i = 0; i < nr_entries(region); i++)
		set_state(regions, &map->entries[i], MTHCA_MPT_INVALID);
}

/* Likewise after mthca_region_remap(), when only the entry of its key is valid. */
void mthca_region_end_key(struct mthca_regions *regions, const struct mthca_region *region,
			  const struct mthca_remapping *map)
{
	set_state(regions, entry_of(region, map, region->key), MTHCA_MPT_INVALID);
}

/**
 * mthca_region_remap() - bring an invalid region to life without a command
 * @regions: the protection table
 * @region: the region
 * @map: from mthca_region_locate(), with the new attributes
 * @key: its new key, which names one of its entries
 * @pages: page table entries, ready to store
 * @nr_pages: how many
 *
 * Context: as for mthca_table_write().
 */
void mthca_region_remap(struct mthca_regions *regions, struct mthca_region *region,
			struct mthca_remapping *map, u32 key, const __be64 *pages,
			unsigned int nr_pages)
{
	const struct mthca_spot *spot = entry_of(region, map, key);
	struct mthca_mpt_entry *entry = &map->image;

	region->key = key;
	describe_region(entry, regions, region, key, &map->attr);
	entry->region_key = entry->key;

	mthca_table_write_at(regions->mtts.table, &map->pages, pages, nr_pages * sizeof(*pages));
	mthca_table_write_at(regions->table, spot, entry,
			     offsetofend(struct mthca_mpt_entry, region_key));
	/* The entry must be whole before it is valid. */
	wmb();
	set_state(regions, spot, 0);
}

int mthca_regions_init(struct mthca_regions *regions, struct mthca_table *mpt,
		       struct mthca_table *mtt, struct mthca_key_format format, u32 own_pdn)
{
	regions->dma_device = mpt->cmdq->dma_device;
	regions->table = mpt;
	regions->format = format;
	regions->own_pdn = own_pdn;
	mthca_numbers_init(&regions->numbers, mpt->cmdq->log, mpt->at.reserved,
			   mpt->at.entries, "memory regions", "raise num_mpt");
	return mthca_mtts_init(&regions->mtts, mtt);
}
