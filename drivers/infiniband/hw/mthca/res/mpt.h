/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Entries of the protection table. */
#ifndef MTHCA_MPT_H
#define MTHCA_MPT_H

#include "key.h"
#include "mtt.h"
#include "numbers.h"

struct mthca_region_attr {
	u32 pdn;
	int access;		/* IB_ACCESS_*; local reads are always allowed */
	u64 start;
	u64 length;
	u8 page_shift;
	bool for_process;
	bool paired;		/* see &mthca_key_format.echoed */
};

/* Without @pages it is physical: its addresses are bus addresses. */
struct mthca_region {
	u32 key;
	u32 life;		/* in which the card was given it */
	struct mthca_mtt_range pages;
	struct mthca_region_attr attr;	/* as created */
};

/**
 * struct mthca_remapping - for a region that is rewritten in place
 * @entries: where its one or two entries are
 * @pages: and its page table entries
 * @attr: the next bounds, rights and page size; the PD must be the old one
 * @image: where the next entry is put together
 */
struct mthca_remapping {
	struct mthca_spot entries[2];
	struct mthca_spot pages;
	struct mthca_region_attr attr;
	struct mthca_mpt_entry image;
};

struct mthca_regions {
	struct device *dma_device;
	struct mthca_table *table;
	struct mthca_mtts mtts;
	struct mthca_numbers numbers;
	struct mthca_key_format format;
	u32 own_pdn;		/* for the rings of CQs and EQs */
};

int mthca_regions_init(struct mthca_regions *regions, struct mthca_table *mpt,
		       struct mthca_table *mtt, struct mthca_key_format format, u32 own_pdn);

int mthca_region_create(struct mthca_regions *regions, struct mthca_region *region,
			const struct mthca_region_attr *attr, const char *verb);
int mthca_region_give(struct mthca_regions *regions, struct mthca_region *region);
int mthca_region_amend(struct mthca_regions *regions, struct mthca_region *region, u32 pdn,
		       int access);
void mthca_region_destroy(struct mthca_regions *regions, struct mthca_region *region);

void mthca_region_locate(struct mthca_regions *regions, const struct mthca_region *region,
			 struct mthca_remapping *map);
void mthca_region_remap(struct mthca_regions *regions, struct mthca_region *region,
			struct mthca_remapping *map, u32 key, const __be64 *pages,
			unsigned int nr_pages);
void mthca_region_invalidate(struct mthca_regions *regions, const struct mthca_region *region,
			     const struct mthca_remapping *map);
void mthca_region_end_key(struct mthca_regions *regions, const struct mthca_region *region,
			  const struct mthca_remapping *map);
void mthca_region_forget(struct mthca_regions *regions, struct mthca_region *region);

static inline struct mthca_key_format mthca_region_format(const struct mthca_regions *regions,
							  bool paired)
{
	struct mthca_key_format format = regions->format;

	format.echoed = paired;
	return format;
}

/* The index of the first of a region's entries, from any of its keys. */
static inline u32 mthca_region_index(const struct mthca_regions *regions, u32 key, bool paired)
{
	return mthca_key_index(&regions->format, key) & ~(u32)paired;
}

#endif
