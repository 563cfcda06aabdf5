// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Ranges of the card's page table.  They are not rounded to powers of two.  In Tavor mode
 * each is aligned as if it were, as every proven driver does; smaller ones use the gaps.
 */

#include <linux/bitmap.h>
#include <linux/math64.h>
#include <linux/slab.h>

#include "hw/region.h"
#include "mtt.h"
#include "numbers.h"

static bool aligns(const struct mthca_mtts *mtts)
{
	return !mtts->table->in_icm;
}

/*
 * The kernel's slice is part of what it can write directly, which is less than the whole
 * table only in Tavor mode on a 32-bit kernel.  It lies last, so that ICM stays dense,
 * unless that would spoil the upper half for the largest aligned range.
 */
static void divide_table(struct mthca_mtts *mtts)
{
	const struct mthca_table *table = mtts->table;
	u32 first = table->at.reserved, end = table->at.entries, window_end = end, slice;

	if (table->window_size && table->window_size < table->at.size)
		window_end = clamp_t(u32, div_u64(table->window_size, table->at.entry_size),
				     first, end);
	slice = mthca_kernel_slice(window_end - first);

	mtts->slice.start = aligns(mtts) ? first : window_end - slice;
	mtts->slice.end = mtts->slice.start + slice;
	mtts->shared.start = aligns(mtts) ? first + slice : first;
	mtts->shared.end = aligns(mtts) ? window_end : window_end - slice;
	mtts->beyond_window.start = window_end;
	mtts->beyond_window.end = end;
}

int mthca_mtts_init(struct mthca_mtts *mtts, struct mthca_table *table)
{
	mtts->table = table;
	mutex_init(&mtts->lock);
	divide_table(mtts);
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

static u32 alignment_of(const struct mthca_mtts *mtts, u32 count)
{
	return aligns(mtts) ? roundup_pow_of_two(count) : 1;
}

static u32 largest_range(const struct mthca_mtts *mtts, const struct mthca_mtt_stretch *stretch)
{
	u32 size, start, largest = 0;

	for (size = mtts->table->at.entries; size; size /= 2) {
		start = ALIGN(stretch->start, alignment_of(mtts, size));
		if (start < stretch->end)
			largest = max(largest, min(size, stretch->end - start));
	}
	return largest;
}

/* How many pages the largest region of a process can have. */
u64 mthca_mtts_capacity(const struct mthca_mtts *mtts)
{
	return (u64)pages_per_entry(mtts) *
	       max(largest_range(mtts, &mtts->shared), largest_range(mtts, &mtts->beyond_window));
}

static bool find_room(struct mthca_mtts *mtts, struct mthca_mtt_range *range, u32 start, u32 end)
{
	unsigned long first = bitmap_find_next_zero_area(mtts->used, end, start, range->count,
							 alignment_of(mtts, range->count) - 1);

	range->first = first;
	return first + range->count <= end;
}

/* The lowest place is preferred, so that ICM stays dense and large ranges still fit. */
static bool claim_in(struct mthca_mtts *mtts, struct mthca_mtt_stretch *stretch,
		     struct mthca_mtt_range *range)
{
	u32 *hint;

	lockdep_assert_held(&mtts->lock);

	if (range->count > stretch->end - stretch->start)
		return false;

	hint = &stretch->hints[order_base_2(range->count)];
	if (!(*hint > stretch->start && find_room(mtts, range, *hint, stretch->end)) &&
	    !find_room(mtts, range, stretch->start, stretch->end))
		return false;

	bitmap_set(mtts->used, range->first, range->count);
	mtts->taken += range->count;
	*hint = range->first + range->count;
	return true;
}

static bool claim_range(struct mthca_mtts *mtts, struct mthca_mtt_range *range,
			enum mthca_mtt_use use)
{
	bool found;

	mutex_lock(&mtts->lock);
	/* A window on part of the table is kept for those who need it. */
	found = (use != MTHCA_MTT_DIRECT && claim_in(mtts, &mtts->beyond_window, range)) ||
		claim_in(mtts, &mtts->shared, range) ||
		(use != MTHCA_MTT_PROCESS && claim_in(mtts, &mtts->slice, range));
	mutex_unlock(&mtts->lock);
	return found;
}

static struct mthca_mtt_stretch *stretch_of(struct mthca_mtts *mtts, u32 entry)
{
	if (entry >= mtts->beyond_window.start)
		return &mtts->beyond_window;
	return entry >= mtts->slice.start && entry < mtts->slice.end ? &mtts->slice : &mtts->shared;
}

static void give_back(struct mthca_mtts *mtts, const struct mthca_mtt_range *range)
{
	struct mthca_mtt_stretch *stretch = stretch_of(mtts, range->first);
	unsigned int order;

	mutex_lock(&mtts->lock);
	bitmap_clear(mtts->used, range->first, range->count);
	mtts->taken -= range->count;
	/* A new range may also begin in a gap just before this one. */
	for (order = 0; order < ARRAY_SIZE(stretch->hints); order++)
		stretch->hints[order] = min(stretch->hints[order],
					    range->first - min(range->first, (1U << order) - 1));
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
