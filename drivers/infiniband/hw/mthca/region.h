/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Entries of the protection table. */
#ifndef MTHCA_REGION_H
#define MTHCA_REGION_H

#include "key.h"
#include "mtt.h"
#include "numbers.h"

struct mthca_regions {
	struct mthca_table *table;
	struct mthca_mtts mtts;
	struct mthca_numbers numbers;
	struct mthca_key_format format;
	atomic_t *serial;
	/* The driver's own PD, and in it a key to every bus address. */
	u32 own_pdn;
	u32 own_key;
};

/* Without @pages it is physical: its addresses are bus addresses. */
struct mthca_region {
	u32 key;
	struct mthca_mtt_range pages;
};

struct mthca_region_attr {
	u32 pdn;
	int access;		/* IB_ACCESS_*; local reads are always allowed */
	u64 start;
	u64 length;
	unsigned int page_shift;
};

int mthca_regions_init(struct mthca_regions *regions, struct mthca_table *mpt,
		       struct mthca_table *mtt, struct mthca_key_format format,
		       atomic_t *serial, u32 own_pdn);
void mthca_regions_cleanup(struct mthca_regions *regions);

int mthca_region_create(struct mthca_regions *regions, struct mthca_region *region,
			const struct mthca_region_attr *attr, const char *verb);
void mthca_region_destroy(struct mthca_regions *regions, struct mthca_region *region);

void mthca_region_remap(struct mthca_regions *regions, struct mthca_region *region,
			u32 key, const struct mthca_region_attr *attr,
			const __be64 *pages, unsigned int nr_pages);
void mthca_region_invalidate(struct mthca_regions *regions,
			     const struct mthca_region *region);
void mthca_region_forget(struct mthca_regions *regions, struct mthca_region *region);

#endif
