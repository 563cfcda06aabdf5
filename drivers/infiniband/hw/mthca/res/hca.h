/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A card's firmware, and the resources that verbs are built from. */
#ifndef MTHCA_HCA_H
#define MTHCA_HCA_H

#include <linux/dmapool.h>

#include "db_records.h"
#include "eq.h"
#include "hw/qp.h"
#include "tpt_sync.h"

#define MTHCA_MAX_PDS 32768

/* Where Tavor mode keeps the address vectors of kernel AHs. */
struct mthca_avs {
	struct xarray in_ddr;		/* of struct mthca_address */
	atomic_t nr_in_ddr;
	struct dma_pool *pool;
};

/* All of it outlives the card's resets, but not a reload. */
struct mthca_hca {
	const struct mthca_chip *chip;
	struct mthca_settings settings;
	struct mthca_log *log;
	struct mthca_bus bus;
	struct workqueue_struct *workqueue;

	struct mthca_firmware fw;
	struct mthca_caps caps;
	struct mthca_board board;
	struct mthca_key_format key_format;
	bool fast_reg;		/* it is wanted, and the tables can be written */

	/* Tavor mode */
	u64 ddr_start;
	/* Mem-free */
	u64 icm_size;
	bool card_memory_enabled;
	struct mthca_buf fw_area;
	struct mthca_buf aux_area;

	struct mthca_table tables[MTHCA_NR_TABLES];
	struct mthca_regions regions;
	struct mthca_sync sync;
	struct mthca_uar uar;
	struct mthca_numbers user_uars;
	struct mthca_records records;
	struct mthca_avs avs;
	struct mthca_eqs eqs;
};

static inline struct mthca_cmdq *mthca_cmdq(struct mthca_hca *hca)
{
	return &hca->bus.cmdq;
}

static inline struct device *mthca_dma_device(const struct mthca_hca *hca)
{
	return hca->bus.cmdq.dma_device;
}

static inline bool mthca_dead(struct mthca_hca *hca)
{
	return mthca_cmdq_dead(mthca_cmdq(hca));
}

static inline u32 mthca_reads_in(const struct mthca_hca *hca)
{
	return hca->tables[MTHCA_TABLE_RDB].at.entry_size / MTHCA_RDB_ENTRY_SIZE;
}

/* What is not the card that the driver knew cannot take over its objects. */
#define MTHCA_ANOTHER_CARD (-EXDEV)

/*
 * The stages of bringing a card up, in order.  A start undoes itself if it
 * fails.  A resume gives a card that has been reset what the start gave it; if
 * that fails, the card is reset again.
 */
int mthca_firmware_start(struct mthca_hca *hca);
int mthca_firmware_resume(struct mthca_hca *hca);
void mthca_firmware_stop(struct mthca_hca *hca);
int mthca_tables_start(struct mthca_hca *hca);
int mthca_tables_resume(struct mthca_hca *hca);
void mthca_tables_stop(struct mthca_hca *hca);
int mthca_engine_start(struct mthca_hca *hca);
void mthca_engine_stop(struct mthca_hca *hca);
int mthca_resources_start(struct mthca_hca *hca);
int mthca_resources_resume(struct mthca_hca *hca);
void mthca_resources_stop(struct mthca_hca *hca);
int mthca_interrupts_start(struct mthca_hca *hca);
int mthca_interrupts_resume(struct mthca_hca *hca);
void mthca_interrupts_stop(struct mthca_hca *hca);

/* What netlink can return, behind the module's name. */
#define MTHCA_MISFIT_SIZE 70

int mthca_tables_check(const struct mthca_hca *hca, const struct mthca_sizes *sizes, char *why);
void mthca_tables_trim(struct mthca_hca *hca);
void mthca_interrupts_pause(struct mthca_hca *hca);
void mthca_resources_free(struct mthca_hca *hca);

#endif
