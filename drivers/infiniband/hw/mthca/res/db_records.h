/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The doorbell records of mem-free cards, the kernel's and user space's. */
#ifndef MTHCA_DB_RECORDS_H
#define MTHCA_DB_RECORDS_H

#include <linux/idr.h>

#include "icm.h"

#define MTHCA_RECORD_PAGES	(MTHCA_UAR_CONTEXT_SIZE / MTHCA_PAGE_SIZE)
#define MTHCA_RECORDS		(MTHCA_RECORD_PAGES * MTHCA_RECORDS_PER_PAGE)
/* Each queue takes a record in one half of an area, or in both. */
#define MTHCA_RECORD_QUEUES	(MTHCA_RECORDS / 2)

struct ib_device;
struct ib_umem;

/* One UAR's part of ICM.  A page that has been mapped stays to the end. */
struct mthca_record_area {
	struct mthca_cmdq *cmdq;
	u64 icm_address;
	struct mutex lock;	/* held to add a page */
};

struct mthca_records {
	struct mthca_record_area area;
	struct ida used[2];
	struct mthca_chunk pages[MTHCA_RECORD_PAGES];
};

struct mthca_user_records {
	struct mthca_record_area area;
	struct ib_umem *pages[MTHCA_RECORD_PAGES];
	u32 lives[MTHCA_RECORD_PAGES];	/* in which the card was given each, or 0 */
};

/* @record is NULL in Tavor mode and for a user's queue. */
struct mthca_record_ref {
	struct mthca_record *record;
	u32 index;
};

void mthca_records_init(struct mthca_records *records, struct mthca_table *contexts,
			u32 uar);
int mthca_records_resume(struct mthca_records *records);
void mthca_records_cleanup(struct mthca_records *records);
int mthca_record_alloc(struct mthca_records *records, struct mthca_record_ref *ref,
		       enum mthca_record_kind kind, u32 queue, const char *verb);
void mthca_record_free(struct mthca_records *records, struct mthca_record_ref *ref);

void mthca_user_records_init(struct mthca_user_records *records,
			     struct mthca_table *contexts, u32 uar);
int mthca_user_records_give(struct mthca_user_records *records);
void mthca_user_records_cleanup(struct mthca_user_records *records);
int mthca_user_record_pin(struct mthca_user_records *records, struct ib_device *ibdev,
			  struct mthca_record_ref *ref, u32 index, u64 page,
			  const char *verb);
struct mthca_record mthca_user_record_read(struct mthca_user_records *records,
					   const struct mthca_record_ref *ref);

/* Tell the card how many WQEs have been posted in all. */
static __always_inline void mthca_record_wqes(struct mthca_record *record, u32 count)
{
	dma_wmb();
	WRITE_ONCE(record->counter, cpu_to_be32(count & MTHCA_RECORD_WQE_COUNT));
}

#endif
