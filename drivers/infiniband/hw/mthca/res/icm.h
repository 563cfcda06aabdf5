/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The memory behind the card's tables: its own DDR, or host memory (ICM). */
#ifndef MTHCA_ICM_H
#define MTHCA_ICM_H

#include <linux/io.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include "buf.h"
#include "fw/commands.h"
#include "profile.h"

/**
 * struct mthca_table - one table of the profile
 * @cmdq: the card's command queue
 * @at: its place
 * @in_icm: the driver supplies the memory, a piece at a time
 * @pieces: the parts that are mapped
 * @window: in Tavor mode, the start of the table as seen through the DDR BAR
 * @window_size: how many bytes @window covers, which may be 0
 */
struct mthca_table {
	struct mthca_cmdq *cmdq;
	struct mthca_extent at;
	bool in_icm;
	/** @lock: held to change @pieces or their use counts */
	struct mutex lock;
	struct xarray pieces;
	void __iomem *window;
	u64 window_size;
};

/* A place that is written often.  In ICM, the @run bytes from there on are at @cpu. */
struct mthca_spot {
	u64 offset;
	void *cpu;
	size_t run;
};

int mthca_give_memory(struct mthca_cmdq *cmdq, enum mthca_opcode opcode,
		      const struct mthca_buf *buf, u64 icm_address);
int mthca_lend_memory(struct mthca_cmdq *cmdq, enum mthca_opcode opcode,
		      struct mthca_buf *buf, size_t size, u64 icm_address);
int mthca_map_icm_page(struct mthca_cmdq *cmdq, dma_addr_t page, u64 icm_address);

int mthca_table_init(struct mthca_table *table, struct mthca_cmdq *cmdq,
		     const struct mthca_extent *at, bool in_icm);
int mthca_table_resume(struct mthca_table *table);
void mthca_table_trim(struct mthca_table *table);
void mthca_table_cleanup(struct mthca_table *table);
int mthca_table_get(struct mthca_table *table, u32 first, u32 count);
void mthca_table_put(struct mthca_table *table, u32 first, u32 count);
void mthca_table_write(struct mthca_table *table, u64 offset, const void *data,
		       size_t size);
struct mthca_spot mthca_table_spot(struct mthca_table *table, u64 offset);

/* The DDR is known to take single bytes, dwords and pairs of dwords. */
static __always_inline void mthca_write_ddr(void __iomem *to, const void *data, size_t size)
{
	if (size == 1)
		__raw_writeb(*(const u8 *)data, to);
	else if (IS_ALIGNED((unsigned long)to | (unsigned long)data | size, 8))
		__iowrite64_copy(to, data, size / 8);
	else
		__iowrite32_copy(to, data, size / 4);
}

/* Do as mthca_table_write(), without searching for the memory. */
static __always_inline void mthca_table_write_at(struct mthca_table *table,
						 const struct mthca_spot *spot, const void *data,
						 size_t size)
{
	if (mthca_cmdq_dead(table->cmdq))
		return;

	if (size <= spot->run)
		memcpy(spot->cpu, data, size);
	else if (!table->in_icm)
		mthca_write_ddr(table->window + spot->offset, data, size);
	else
		mthca_table_write(table, spot->offset, data, size);
}

static inline u64 mthca_table_offset(const struct mthca_table *table, u32 index)
{
	return (u64)index * table->at.entry_size;
}

static inline u64 mthca_table_address(const struct mthca_table *table, u32 index)
{
	return table->at.base + mthca_table_offset(table, index);
}

/* Whether mthca_table_write() can reach all bytes before @end. */
static inline bool mthca_table_writable(const struct mthca_table *table, u64 end)
{
	return table->in_icm || end <= table->window_size;
}

#endif
