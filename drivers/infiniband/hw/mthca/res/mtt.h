/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Ranges of the card's page table. */
#ifndef MTHCA_MTT_H
#define MTHCA_MTT_H

#include "icm.h"

/* A part of the table.  The search for a range begins at the hint for its order of size. */
struct mthca_mtt_stretch {
	u32 start;
	u32 end;
	u32 hints[BITS_PER_TYPE(u32)];
};

struct mthca_mtts {
	struct mthca_table *table;
	struct mutex lock;	/* protects all below */
	unsigned long *used;	/* a bit for each entry */
	u32 taken;
	struct mthca_mtt_stretch shared;
	struct mthca_mtt_stretch slice;		/* kept for the kernel */
	struct mthca_mtt_stretch beyond_window;
};

/* Counted in the table's entries, each of which holds several pages. */
struct mthca_mtt_range {
	u32 first;
	u32 count;
};

enum mthca_mtt_use {
	MTHCA_MTT_PROCESS,
	MTHCA_MTT_KERNEL,
	MTHCA_MTT_DIRECT,	/* the kernel's, within reach of mthca_table_write() */
};

/* Collects a range's page addresses, and stores them in batches. */
struct mthca_mtt_writer {
	struct mthca_mtts *mtts;
	struct mthca_write_mtt_box *box;
	u64 offset;
	unsigned int pending;
	int err;
};

int mthca_mtts_init(struct mthca_mtts *mtts, struct mthca_table *table);
void mthca_mtts_cleanup(struct mthca_mtts *mtts);
u64 mthca_mtts_capacity(const struct mthca_mtts *mtts);

int mthca_mtt_alloc(struct mthca_mtts *mtts, struct mthca_mtt_range *range,
		    u64 pages, enum mthca_mtt_use use, const char *verb);
void mthca_mtt_free(struct mthca_mtts *mtts, struct mthca_mtt_range *range);

int mthca_mtt_write_begin(struct mthca_mtt_writer *writer, struct mthca_mtts *mtts,
			  const struct mthca_mtt_range *range);
void mthca_mtt_write_page(struct mthca_mtt_writer *writer, dma_addr_t page);
int mthca_mtt_write_end(struct mthca_mtt_writer *writer);

#endif
