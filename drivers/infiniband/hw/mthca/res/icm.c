// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory behind the card's tables. */

#include <linux/slab.h>

#include "hw/setup.h"
#include "icm.h"

#define PIECE_SHIFT	18
#define MAP_BATCH	32

struct piece {
	struct mthca_buf buf;
	unsigned int users;
};

/* The largest block at @dma that is aligned to its size and fits in @size. */
static unsigned int block_shift(u64 dma, size_t size)
{
	return __ffs64(dma | rounddown_pow_of_two(size));
}

static void undo_mapping(struct mthca_cmdq *cmdq, enum mthca_opcode opcode, u64 icm_address,
			 size_t size)
{
	if (opcode == MTHCA_CMD_MAP_ICM)
		mthca_fw_unmap_icm(cmdq, icm_address, size);
	else if (opcode == MTHCA_CMD_MAP_FA)
		mthca_fw_unmap_fa(cmdq);
	else
		mthca_fw_unmap_icm_aux(cmdq);
}

/* Give the card all of @buf, or none, with MAP_FA, MAP_ICM_AUX or MAP_ICM. */
int mthca_give_memory(struct mthca_cmdq *cmdq, enum mthca_opcode opcode,
		      const struct mthca_buf *buf, u64 icm_address)
{
	struct mthca_map_entry entries[MAP_BATCH];
	unsigned int count = 0;
	size_t done = 0, mapped = 0;
	int err = 0;

	while (!err && done < buf->size) {
		size_t run = mthca_buf_run(buf, done);
		u64 dma = buf->chunks[done >> buf->chunk_shift].dma + BIT(buf->chunk_shift) - run;
		unsigned int shift = block_shift(dma, min(run, buf->size - done));

		entries[count++] = (struct mthca_map_entry){
			.icm_address = cpu_to_be64(opcode == MTHCA_CMD_MAP_ICM ?
						   icm_address + done : 0),
			.block = cpu_to_be64(dma | (shift - MTHCA_PAGE_SHIFT)),
		};
		done += BIT(shift);
		if (count == MAP_BATCH || done == buf->size) {
			err = mthca_fw_map(cmdq, opcode, entries, count);
			if (!err)
				mapped = done;
			count = 0;
		}
	}

	if (err && mapped)
		undo_mapping(cmdq, opcode, icm_address, mapped);
	return err;
}

/* Allocate @buf, and give it to the card. */
int mthca_lend_memory(struct mthca_cmdq *cmdq, enum mthca_opcode opcode,
		      struct mthca_buf *buf, size_t size, u64 icm_address)
{
	int err;

	err = mthca_buf_alloc(cmdq->dma_device, buf, size, MTHCA_LARGE_CHUNK) ?:
	      mthca_give_memory(cmdq, opcode, buf, icm_address);
	if (err)
		mthca_buf_free(cmdq->dma_device, buf);
	return err;
}

int mthca_map_icm_page(struct mthca_cmdq *cmdq, dma_addr_t page, u64 icm_address)
{
	const struct mthca_map_entry entry = {
		.icm_address = cpu_to_be64(icm_address),
		.block = cpu_to_be64(page),
	};

	return mthca_fw_map(cmdq, MTHCA_CMD_MAP_ICM, &entry, 1);
}

static u64 piece_offset(unsigned long i)
{
	return (u64)i << PIECE_SHIFT;
}

static void drop_piece(struct mthca_table *table, unsigned long i, struct piece *piece)
{
	mthca_fw_unmap_icm(table->cmdq, table->at.base + piece_offset(i), piece->buf.size);
	xa_erase(&table->pieces, i);
	mthca_buf_free(table->cmdq->dma_device, &piece->buf);
	kfree(piece);
}

static int get_piece(struct mthca_table *table, unsigned long i)
{
	size_t size = min(table->at.size, piece_offset(1));
	struct piece *piece = xa_load(&table->pieces, i);
	int err;

	lockdep_assert_held(&table->lock);

	if (piece) {
		piece->users++;
		return 0;
	}

	piece = kmalloc(sizeof(*piece), GFP_KERNEL);
	if (!piece)
		return -ENOMEM;

	piece->users = 1;
	err = mthca_lend_memory(table->cmdq, MTHCA_CMD_MAP_ICM, &piece->buf, size,
				table->at.base + piece_offset(i));
	if (err) {
		kfree(piece);
		return err;
	}

	err = xa_insert(&table->pieces, i, piece, GFP_KERNEL);
	if (err)
		drop_piece(table, i, piece);
	return err;
}

/* While the gate is shut, a piece stays for mthca_table_trim(). */
static void drop_if_unused(struct mthca_table *table, unsigned long i, struct piece *piece)
{
	lockdep_assert_held(&table->lock);

	if (piece->users || !down_read_trylock(&table->cmdq->gate))
		return;

	drop_piece(table, i, piece);
	up_read(&table->cmdq->gate);
}

static void put_pieces(struct mthca_table *table, unsigned long i, unsigned long end)
{
	for (; i < end; i++) {
		struct piece *piece = xa_load(&table->pieces, i);

		piece->users--;
		drop_if_unused(table, i, piece);
	}
}

static unsigned long first_piece(const struct mthca_table *table, u32 first)
{
	return mthca_table_offset(table, first) >> PIECE_SHIFT;
}

static unsigned long end_piece(const struct mthca_table *table, u32 end)
{
	return ((mthca_table_offset(table, end) - 1) >> PIECE_SHIFT) + 1;
}

/* Put memory behind @count entries, until mthca_table_put(). */
int mthca_table_get(struct mthca_table *table, u32 first, u32 count)
{
	unsigned long i;
	int err = 0;

	if (!table->in_icm || !count)
		return 0;

	mutex_lock(&table->lock);
	for (i = first_piece(table, first); i < end_piece(table, first + count); i++) {
		err = get_piece(table, i);
		if (err) {
			put_pieces(table, first_piece(table, first), i);
			break;
		}
	}
	mutex_unlock(&table->lock);
	return err;
}

/* This needs no gate, and does not wait for it. */
void mthca_table_put(struct mthca_table *table, u32 first, u32 count)
{
	if (!table->in_icm || !count)
		return;

	mutex_lock(&table->lock);
	put_pieces(table, first_piece(table, first), end_piece(table, first + count));
	mutex_unlock(&table->lock);
}

int mthca_table_init(struct mthca_table *table, struct mthca_cmdq *cmdq,
		     const struct mthca_extent *at, bool in_icm)
{
	*table = (struct mthca_table){ .cmdq = cmdq, .at = *at, .in_icm = in_icm };
	mutex_init(&table->lock);
	xa_init(&table->pieces);

	return mthca_table_get(table, 0, at->reserved);
}

/* Give a card that has been reset the same memory, emptied. */
int mthca_table_resume(struct mthca_table *table)
{
	struct piece *piece;
	unsigned long i;
	int err;

	lockdep_assert_held_write(&table->cmdq->gate);

	xa_for_each(&table->pieces, i, piece) {
		mthca_buf_clear(&piece->buf);
		err = mthca_give_memory(table->cmdq, MTHCA_CMD_MAP_ICM, &piece->buf,
					table->at.base + piece_offset(i));
		if (err)
			return err;
	}
	return 0;
}

/* Free the pieces whose last entries were put while the gate was shut. */
void mthca_table_trim(struct mthca_table *table)
{
	struct piece *piece;
	unsigned long i;

	mutex_lock(&table->lock);
	xa_for_each(&table->pieces, i, piece)
		drop_if_unused(table, i, piece);
	mutex_unlock(&table->lock);
}

/* The memory goes at once.  Entries that a consumer still holds can be put later. */
void mthca_table_cleanup(struct mthca_table *table)
{
	struct piece *piece;
	unsigned long i;

	xa_for_each(&table->pieces, i, piece)
		drop_piece(table, i, piece);
	table->in_icm = false;
}

/* The result holds, also across resets, for as long as the caller has the entry. */
struct mthca_spot mthca_table_spot(struct mthca_table *table, u64 offset)
{
	size_t within = offset & (piece_offset(1) - 1);
	struct piece *piece;

	if (!table->in_icm)
		return (struct mthca_spot){ offset };

	piece = xa_load(&table->pieces, offset >> PIECE_SHIFT);
	return (struct mthca_spot){ offset, mthca_buf_at(&piece->buf, within),
				    mthca_buf_run(&piece->buf, within) };
}

/**
 * mthca_table_write() - store into entries that the caller holds
 * @table: the table
 * @offset: in bytes from its start
 * @data: what to store
 * @size: 1, or a multiple of 4
 *
 * Only wmb() orders one such store before another.  A dead card gets none, as
 * it must not be touched during its reset.
 *
 * Context: inside the gate, or under a spinlock.
 */
void mthca_table_write(struct mthca_table *table, u64 offset, const void *data,
		       size_t size)
{
	if (mthca_cmdq_dead(table->cmdq))
		return;

	if (!table->in_icm) {
		mthca_write_ddr(table->window + offset, data, size);
		return;
	}

	while (size) {
		struct mthca_spot spot = mthca_table_spot(table, offset);
		size_t run = min(size, spot.run);

		memcpy(spot.cpu, data, run);
		offset += run;
		data += run;
		size -= run;
	}
}
