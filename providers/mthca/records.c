// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The doorbell records of a context.  The kinds that accompany a doorbell fill the area from
 * its start, and the others from its end.  A record is in use while it has a kind.  The kernel
 * pins each page when a queue first names it.
 */

#include "context.h"
#include "memory.h"

int mthca_records_init(struct mthca_records *records, size_t bytes)
{
	pthread_mutex_init(&records->lock, NULL);
	records->count = bytes / sizeof(*records->area);
	records->area = bytes ? mthca_map_pages(bytes) : NULL;
	return bytes && !records->area ? ENOMEM : 0;
}

void mthca_records_cleanup(struct mthca_records *records)
{
	if (records->area)
		mthca_unmap_pages(records->area, records->count * sizeof(*records->area));
}

static u32 from_end(const struct mthca_records *records, u32 number, bool upper)
{
	return upper ? records->count - 1 - number : number;
}

/* In Tavor mode @record stays NULL, which the functions below accept. */
int mthca_record_alloc(struct mthca_context *context, enum mthca_record_kind kind,
		       struct mthca_record **record)
{
	bool upper = kind != MTHCA_RECORD_CQ_ARM && kind != MTHCA_RECORD_SEND;
	struct mthca_records *records = &context->records;
	u32 *number = &records->lowest_free[upper];
	u32 half = records->count / 2;

	if (!half)
		return 0;

	pthread_mutex_lock(&records->lock);
	while (*number < half &&
	       READ_ONCE(records->area[from_end(records, *number, upper)].identity))
		++*number;
	if (*number < half) {
		*record = &records->area[from_end(records, *number, upper)];
		(*record)->identity = be32_encode_bits(kind, MTHCA_RECORD_KIND);
	}
	pthread_mutex_unlock(&records->lock);

	if (!*record)
		return mthca_refuse(context, ENOMEM, "a context holds at most %u queues", half);
	return 0;
}

struct mthca_record_place mthca_record_place(const struct mthca_context *context,
					     const struct mthca_record *record)
{
	return (struct mthca_record_place){
		.page = round_down((uintptr_t)record, MTHCA_PAGE_SIZE),
		.index = record ? record - context->records.area : 0,
	};
}

/* The kernel has given the record's queue its number. */
void mthca_record_name(struct mthca_record *record, u32 queue)
{
	if (record)
		WRITE_ONCE(record->identity,
			   record->identity | be32_encode_bits(queue, MTHCA_RECORD_QUEUE));
}

void mthca_record_free(struct mthca_context *context, struct mthca_record *record)
{
	struct mthca_records *records = &context->records;
	u32 index = mthca_record_place(context, record).index;
	bool upper = index >= records->count / 2;

	if (!record)
		return;

	pthread_mutex_lock(&records->lock);
	*record = (struct mthca_record){};
	records->lowest_free[upper] = min(records->lowest_free[upper],
					  from_end(records, index, upper));
	pthread_mutex_unlock(&records->lock);
}
