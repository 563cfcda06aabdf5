// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ranges of the card's page table.  They are not rounded to powers of two. */

#include <linux/bitmap.h>
#include <linux/math64.h>
#include <linux/slab.h>

#include "hw/region.h"
#include "mtt.h"
#include "numbers.h"

/* A table is nearly empty while less than this fraction is taken. */
#define NEARLY_EMPTY 64

int mthca_mtts_init(struct mthca_mtts *mtts, struct mthca_table *table)
{
	mtts->table = table;
	mutex_init(&mtts->lock);
	mtts->full_to = table->at.reserved;
	mtts->used = kvcalloc(BITS_TO_LONGS(table->at.entries), sizeof(long), GFP_KERNEL);
	return mtts->used ? 0 : -ENOMEM;
}

void mthca_mtts_cleanup(struct mthca_mtts *mtts)
{
	kvfree(mtts->used);
}

static u32 pages_per_entry(const struct mthca_mtts *mtts)
{
	return mtts->table->at.entry_size / MTHCA_MTT_ENTRY_SIZE;
}

/*
 * The table's stretches, in order.  The kernel's slice is the end of what it
 * can write directly, which is less than the whole table only in Tavor mode on
 * a 32-bit kernel.
 */
enum stretch { SHARED, SLICE, BEYOND_WINDOW, END };

static u32 start_of(const struct mthca_mtts *mtts, enum stretch stretch)
{
	const struct mthca_table *table = mtts->table;
	u32 first = table->at.reserved, window_end = table->at.entries;

	if (table->window_size && table->window_size < table->at.size)
		window_end = clamp_t(u32, div_u64(table->window_size, table->at.entry_size),
				     first, window_end);

	switch (stretch) {
	case SHARED:
		return first;
	case SLICE:
		return window_end - mthca_kernel_slice(window_end - first);
	case BEYOND_WINDOW:
		return window_end;
	default:
		return table->at.entries;
	}
}

/* How many pages the largest region of a process can have. */
u64 mthca_mtts_capacity(const struct mthca_mtts *mtts)
{
	return (u64)pages_per_entry(mtts) *
	       max(start_of(mtts, SLICE) - start_of(mtts, SHARED),
		   start_of(mtts, END) - start_of(mtts, BEYOND_WINDOW));
}

static bool find_room(struct mthca_mtts *mtts, struct mthca_mtt_range *range, u32 align,
		      u32 start, u32 end)
{
	unsigned long first;

	lockdep_assert_held(&mtts->lock);

	first = bitmap_find_next_zero_area(mtts->used, end, max(start, mtts->full_to), range->count,
					   align - 1);
	range->first = first;
	return first + range->count <= end;
}

/*
 * The stock driver aligns each range to its size, rounded up, and Tavor mode may
 * count on that.  It can waste half of the table, so processes get it only while
 * the table is nearly empty.
 */
static bool wants_alignment(struct mthca_mtts *mtts, enum mthca_mtt_use use)
{
	return !mtts->table->in_icm &&
	       (use != MTHCA_MTT_PROCESS || mtts->taken < mtts->table->at.entries / NEARLY_EMPTY);
}

static bool find_between(struct mthca_mtts *mtts, struct mthca_mtt_range *range,
			 enum mthca_mtt_use use, enum stretch from, enum stretch to)
{
	u32 start = start_of(mtts, from), end = start_of(mtts, to);

	if (range->count > end - start)
		return false;

	return (wants_alignment(mtts, use) &&
		find_room(mtts, range, roundup_pow_of_two(range->count), start, end)) ||
	       find_room(mtts, range, 1, start, end);
}

/* The lowest place is preferred, so that ICM stays dense. */
static bool claim_range(struct mthca_mtts *mtts, struct mthca_mtt_range *range,
			enum mthca_mtt_use use)
{
	bool found;

	mutex_lock(&mtts->lock);
	/* A window on part of the table is kept for those who need it. */
	found = (use != MTHCA_MTT_DIRECT && find_between(mtts, range, use, BEYOND_WINDOW, END)) ||
		find_between(mtts, range, use, SHARED,
			     use == MTHCA_MTT_PROCESS ? SLICE : BEYOND_WINDOW);
	if (found) {
		bitmap_set(mtts->used, range->first, range->count);
		mtts->taken += range->count;
		if (range->first == mtts->full_to)
			mtts->full_to += range->count;
	}
	mutex_unlock(&mtts->lock);
	return found;
}

static void give_back(struct mthca_mtts *mtts, const struct mthca_mtt_range *range)
{
	mutex_lock(&mtts->lock);
	bitmap_clear(mtts->used, range->first, range->count);
	mtts->taken -= range->count;
	mtts->full_to = min(mtts->full_to, range->first);
	mutex_unlock(&mtts->lock);
}

/**
 * mthca_mtt_alloc() - find room for a region's pages
 * @mtts: the page table
 * @range: the result
 * @pages: how many, at least one
 * @use: who wants it
 * @verb: for the log
 *
 * Return: 0 or a negative errno.
 */
int mthca_mtt_alloc(struct mthca_mtts *mtts, struct mthca_mtt_range *range,
		    u64 pages, enum mthca_mtt_use use, const char *verb)
{
	struct mthca_table *table = mtts->table;
	u64 count = DIV_ROUND_UP_ULL(pages, pages_per_entry(mtts));
	bool confined = use == MTHCA_MTT_DIRECT && !mthca_table_writable(table, table->at.size);
	struct mthca_mtt_range found = { .count = min_t(u64, count, U32_MAX) };
	int err;

	if (!claim_range(mtts, &found, use))
		return mthca_refuse(table->cmdq->log, -ENOMEM, verb,
				    "the page table has no room for %llu pages; raise %s", pages,
				    confined ? "fmr_reserved_mtts" : "num_mtt");

	err = mthca_table_get(table, found.first, found.count);
	if (err)
		give_back(mtts, &found);
	else
		*range = found;
	return err;
}

void mthca_mtt_free(struct mthca_mtts *mtts, struct mthca_mtt_range *range)
{
	if (!range->count)
		return;

	mthca_table_put(mtts->table, range->first, range->count);
	give_back(mtts, range);
	range->count = 0;
}

/* No region may refer to @range yet. */
int mthca_mtt_write_begin(struct mthca_mtt_writer *writer, struct mthca_mtts *mtts,
			  const struct mthca_mtt_range *range)
{
	u64 most = min_t(u64, (u64)range->count * pages_per_entry(mtts), MTHCA_WRITE_MTT_MAX);

	*writer = (struct mthca_mtt_writer){
		.mtts = mtts,
		.box = kmalloc(struct_size(writer->box, entry, most), GFP_KERNEL),
		.offset = mthca_table_offset(mtts->table, range->first),
	};
	return writer->box ? 0 : -ENOMEM;
}

static int write_by_command(struct mthca_mtt_writer *writer)
{
	struct mthca_table *table = writer->mtts->table;
	struct mthca_write_mtt_box *box = writer->box;
	unsigned int count = writer->pending;

	/* Firmware is known to take even counts.  Ranges are even too. */
	if (count % 2)
		box->entry[count++] = 0;
	box->address = cpu_to_be64(table->at.base + writer->offset);
	box->reserved = 0;

	return mthca_fw_write_mtt(table->cmdq, box, count);
}

static void flush_pages(struct mthca_mtt_writer *writer)
{
	struct mthca_table *table = writer->mtts->table;
	size_t size = writer->pending * MTHCA_MTT_ENTRY_SIZE;

	if (mthca_table_writable(table, writer->offset + size))
		mthca_table_write(table, writer->offset, writer->box->entry, size);
	else if (!writer->err)
		writer->err = write_by_command(writer);

	writer->offset += size;
	writer->pending = 0;
}

void mthca_mtt_write_page(struct mthca_mtt_writer *writer, dma_addr_t page)
{
	writer->box->entry[writer->pending++] = cpu_to_be64(page | MTHCA_MTT_PRESENT);
	if (writer->pending == MTHCA_WRITE_MTT_MAX) {
		flush_pages(writer);
		cond_resched();
	}
}

int mthca_mtt_write_end(struct mthca_mtt_writer *writer)
{
	if (writer->pending)
		flush_pages(writer);
	kfree(writer->box);
	/* The entries must precede the command that makes a region of them. */
	wmb();
	return writer->err;
}
