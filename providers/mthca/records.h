/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The doorbell records of a context on a mem-free card. */
#ifndef MTHCA_RECORDS_H
#define MTHCA_RECORDS_H

#include "hw/regs.h"

struct mthca_context;

struct mthca_records {
	pthread_mutex_t lock;	/* protects the records' identities, and @lowest_free */
	struct mthca_record *area;
	u32 count;		/* 0 in Tavor mode */
	u32 lowest_free[2];	/* counted from each end of the area */
};

/* How a command names a record.  Both are 0 in Tavor mode. */
struct mthca_record_place {
	u64 page;
	u32 index;
};

int mthca_records_init(struct mthca_records *records, size_t bytes);
void mthca_records_cleanup(struct mthca_records *records);
int mthca_record_alloc(struct mthca_context *context, enum mthca_record_kind kind,
		       struct mthca_record **record);
struct mthca_record_place mthca_record_place(const struct mthca_context *context,
					     const struct mthca_record *record);
void mthca_record_name(struct mthca_record *record, u32 queue);
void mthca_record_free(struct mthca_context *context, struct mthca_record *record);

/* Tell the card how many WQEs have been posted in all. */
static __always_inline void mthca_record_wqes(struct mthca_record *record, u32 count)
{
	udma_to_device_barrier();
	WRITE_ONCE(record->counter, cpu_to_be32((u16)count));
}

#endif
