// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Setting up the card's tables, and starting its engine on them. */

#include "hca.h"
#include "hw/setup.h"

/* The card keeps about 8 bytes for each page of ICM; this is far more. */
#define MAX_AUX_FRACTION 16
/* Each port has QP0, QP1 and their CQ, besides a PD. */
#define MANAGEMENT_RINGS 3

static int lay_out_tables(const struct mthca_hca *hca, const struct mthca_sizes *sizes,
			  struct mthca_profile *profile, char *why)
{
	struct mthca_space space = { hca->ddr_start, hca->fw.ddr_limit };
	struct mthca_misfit misfit;
	int err;

	if (hca->chip->memfree)
		space = (struct mthca_space){ 0, hca->caps.icm_bytes };

	err = mthca_plan_profile(profile, sizes, &hca->caps, hca->chip->memfree, space, &misfit);
	if (err == -EINVAL)
		snprintf(why, MTHCA_MISFIT_SIZE, "%s %u is %s the limit of %u for this card",
			 misfit.parameter, misfit.value,
			 misfit.value > misfit.limit ? "above" : "below", misfit.limit);
	else if (err)
		snprintf(why, MTHCA_MISFIT_SIZE,
			 "the tables exceed the card; lower num_mtt, num_qp, num_mpt and num_cq");
	return err;
}

static int plan_tables(struct mthca_hca *hca, struct mthca_profile *profile)
{
	char why[MTHCA_MISFIT_SIZE];
	int err = lay_out_tables(hca, &hca->settings.sizes, profile, why);

	if (err)
		dev_err(hca->log->dev, "%s\n", why);
	return err;
}

static int check_own_needs(const struct mthca_hca *hca, const struct mthca_extent *table,
			   const char *name, int size, char *why)
{
	u32 rings = hca->eqs.count + MANAGEMENT_RINGS * hca->caps.ports;

	if (!size || table->entries - table->reserved > rings + hca->caps.ports)
		return 0;

	snprintf(why, MTHCA_MISFIT_SIZE, "%s %d leaves no room for the driver's own %u rings", name,
		 size, rings);
	return -EINVAL;
}

/* Returns 0 if a card that has been started could have tables of @sizes, or says @why not. */
int mthca_tables_check(const struct mthca_hca *hca, const struct mthca_sizes *sizes, char *why)
{
	struct mthca_profile profile;
	const struct mthca_extent *table = profile.table;

	return lay_out_tables(hca, sizes, &profile, why) ?:
	       check_own_needs(hca, &table[MTHCA_TABLE_MPT], "num_mpt", sizes->num_mpt, why) ?:
	       check_own_needs(hca, &table[MTHCA_TABLE_MTT], "num_mtt", sizes->num_mtt, why);
}

/* Returns the size of the auxiliary area in pages, or a negative errno. */
static int set_icm_size(struct mthca_hca *hca)
{
	u64 pages, most = min_t(u64, hca->icm_size / MAX_AUX_FRACTION + SZ_16M, SZ_2G);
	int err;

	err = mthca_fw_set_icm_size(mthca_cmdq(hca), hca->icm_size, &pages);
	if (err)
		return err;

	if (pages > most / MTHCA_PAGE_SIZE) {
		dev_err(hca->log->dev, "unsupported firmware: it asks for %llu auxiliary pages\n",
			pages);
		return -ENODEV;
	}
	return pages;
}

static int map_aux_area(struct mthca_hca *hca, u64 icm_size)
{
	int pages;

	hca->icm_size = icm_size;
	pages = set_icm_size(hca);
	if (pages <= 0)
		return pages;

	return mthca_lend_memory(mthca_cmdq(hca), MTHCA_CMD_MAP_ICM_AUX, &hca->aux_area,
				 (size_t)pages * MTHCA_PAGE_SIZE, 0);
}

/* Without a BAR for the DDR, or beyond it, a table is left without a window. */
static int open_window(struct mthca_hca *hca, enum mthca_table_id id, u64 size)
{
	struct mthca_table *table = &hca->tables[id];
	u64 offset = table->at.base - hca->ddr_start;
	struct pci_dev *pdev = hca->bus.pdev;

	size = min(size, table->at.size);
	if (!size || !(pci_resource_flags(pdev, MTHCA_BAR_DDR) & IORESOURCE_MEM) ||
	    offset + size > pci_resource_len(pdev, MTHCA_BAR_DDR))
		return 0;

	table->window = pci_iomap_range(pdev, MTHCA_BAR_DDR, offset, size);
	if (!table->window)
		return -ENOMEM;

	table->window_size = size;
	return 0;
}

static int open_windows(struct mthca_hca *hca)
{
	u64 mtt_size = U64_MAX;

	/* A 32-bit kernel has too few addresses to spend on the whole table. */
	if (!IS_ENABLED(CONFIG_64BIT))
		mtt_size = mthca_table_offset(&hca->tables[MTHCA_TABLE_MTT],
					      hca->settings.sizes.fmr_reserved_mtts);

	return open_window(hca, MTHCA_TABLE_AV, U64_MAX) ?:
	       open_window(hca, MTHCA_TABLE_MTT, mtt_size) ?:
	       open_window(hca, MTHCA_TABLE_MPT,
			   hca->settings.fast_reg == MTHCA_FAST_REG_OFF ? 0 : U64_MAX);
}

static bool can_fast_reg(struct mthca_hca *hca)
{
	const struct mthca_table *mpt = &hca->tables[MTHCA_TABLE_MPT];
	struct device *dev = hca->log->dev;

	if (hca->settings.fast_reg == MTHCA_FAST_REG_OFF)
		return false;

	if (!mthca_table_writable(mpt, mpt->at.size) ||
	    !mthca_table_writable(&hca->tables[MTHCA_TABLE_MTT], 1))
		dev_warn(dev, "fast_reg stays off, because the card hides its DDR\n");
	else if (!hca->chip->memfree && mpt->at.entries > BIT(MTHCA_ECHOED_INDEX_BITS))
		dev_warn(dev, "fast_reg stays off, because num_mpt is above %lu\n",
			 BIT(MTHCA_ECHOED_INDEX_BITS));
	else
		return true;
	return false;
}

static void choose_keys(struct mthca_hca *hca)
{
	unsigned int bits = ilog2(hca->tables[MTHCA_TABLE_MPT].at.entries);

	hca->fast_reg = can_fast_reg(hca);
	hca->key_format = (struct mthca_key_format){
		.index_bits = bits,
		.rotated = hca->chip->memfree,
		.mirrored = (hca->chip->quirks & MTHCA_QUIRK_MIRRORED_KEYS) &&
			    bits <= MTHCA_MIRRORED_INDEX_BITS,
	};
}

static void release_tables(struct mthca_hca *hca, unsigned int count)
{
	while (count--) {
		struct mthca_table *table = &hca->tables[count];

		if (table->window)
			pci_iounmap(hca->bus.pdev, table->window);
		mthca_table_cleanup(table);
	}
	if (hca->aux_area.chunks) {
		mthca_fw_unmap_icm_aux(mthca_cmdq(hca));
		mthca_buf_free(mthca_dma_device(hca), &hca->aux_area);
	}
}

int mthca_tables_start(struct mthca_hca *hca)
{
	const bool memfree = hca->chip->memfree;
	struct mthca_profile profile;
	unsigned int count = 0;
	int err;

	mthca_cmdq_advance(mthca_cmdq(hca), MTHCA_CMDQ_LOADING);
	err = plan_tables(hca, &profile);
	if (!err && memfree)
		err = map_aux_area(hca, profile.end);

	while (!err && count < MTHCA_NR_TABLES) {
		err = mthca_table_init(&hca->tables[count], mthca_cmdq(hca),
				       &profile.table[count], memfree);
		count += !err;
	}

	if (!err && !memfree)
		err = open_windows(hca);
	if (err)
		release_tables(hca, count);
	else
		choose_keys(hca);
	return err;
}

int mthca_tables_resume(struct mthca_hca *hca)
{
	unsigned int i;
	int pages, err;

	mthca_cmdq_advance(mthca_cmdq(hca), MTHCA_CMDQ_LOADING);
	if (!hca->chip->memfree)
		return 0;

	pages = set_icm_size(hca);
	if (pages < 0)
		return pages;
	if (PAGE_ALIGN((size_t)pages * MTHCA_PAGE_SIZE) != hca->aux_area.size)
		return MTHCA_ANOTHER_CARD;

	mthca_buf_clear(&hca->aux_area);
	err = mthca_give_memory(mthca_cmdq(hca), MTHCA_CMD_MAP_ICM_AUX, &hca->aux_area, 0);
	for (i = 0; !err && i < MTHCA_NR_TABLES; i++)
		err = mthca_table_resume(&hca->tables[i]);
	return err;
}

/* For whoever has opened the gate again. */
void mthca_tables_trim(struct mthca_hca *hca)
{
	unsigned int i;

	for (i = 0; i < MTHCA_NR_TABLES; i++)
		mthca_table_trim(&hca->tables[i]);
}

void mthca_tables_stop(struct mthca_hca *hca)
{
	release_tables(hca, MTHCA_NR_TABLES);
}

static __be64 base_of(const struct mthca_hca *hca, enum mthca_table_id id)
{
	return cpu_to_be64(hca->tables[id].at.base);
}

static u32 log_entries(const struct mthca_hca *hca, enum mthca_table_id id)
{
	return order_base_2(hca->tables[id].at.entries);
}

static __be64 base_and_size_of(const struct mthca_hca *hca, enum mthca_table_id id)
{
	return base_of(hca, id) | cpu_to_be64(log_entries(hca, id));
}

int mthca_engine_start(struct mthca_hca *hca)
{
	const struct mthca_extent *groups = &hca->tables[MTHCA_TABLE_GROUP].at;
	struct mthca_init_hca_box box = {
		.key_mode = cpu_to_be32(hca->key_format.mirrored ? MTHCA_INIT_MIRRORED_KEYS : 0),
		.flags = cpu_to_be32(MTHCA_INIT_CHECK_AV_PORT),
		.qp = base_and_size_of(hca, MTHCA_TABLE_QP),
		.srq = base_and_size_of(hca, MTHCA_TABLE_SRQ),
		.cq = base_and_size_of(hca, MTHCA_TABLE_CQ),
		.ext_qp = base_of(hca, MTHCA_TABLE_EXT_QP),
		.ee = base_of(hca, MTHCA_TABLE_EE),
		.ext_ee = base_of(hca, MTHCA_TABLE_EXT_EE),
		.eq = base_and_size_of(hca, MTHCA_TABLE_EQ),
		.rdb = base_of(hca, MTHCA_TABLE_RDB),
		.mcast = base_of(hca, MTHCA_TABLE_GROUP),
		.log_mcast_bytes = cpu_to_be32(ilog2(groups->entry_size)),
		.mcast_buckets = cpu_to_be32(groups->entries / 2),
		.log_mcast_entries = cpu_to_be32(ilog2(groups->entries)),
		.mpt = base_of(hca, MTHCA_TABLE_MPT),
		.tpt = be32_encode_bits(log_entries(hca, MTHCA_TABLE_MPT), MTHCA_INIT_TPT_LOG_MPTS),
		.mtt = base_of(hca, MTHCA_TABLE_MTT),
		.uar = be32_encode_bits(PAGE_SHIFT - MTHCA_PAGE_SHIFT, MTHCA_INIT_UAR_PAGE),
		.uar_scratch = base_of(hca, MTHCA_TABLE_UAR_SCRATCH),
		.uar_context = base_of(hca, MTHCA_TABLE_UAR_CONTEXT),
	};

	if (IS_ENABLED(CONFIG_CPU_BIG_ENDIAN))
		box.flags |= cpu_to_be32(MTHCA_INIT_BIG_ENDIAN_HOST);
	if (hca->caps.features & MTHCA_FEATURE_CHECKSUM)
		box.flags |= cpu_to_be32(MTHCA_INIT_CHECKSUMS);

	if (hca->chip->memfree)
		box.uar |= be32_encode_bits(ilog2(MTHCA_UAR_CONTEXT_SIZE / MTHCA_PAGE_SIZE),
					    MTHCA_INIT_UAR_CONTEXT) |
			   be32_encode_bits(log_entries(hca, MTHCA_TABLE_UAR_CONTEXT),
					    MTHCA_INIT_UAR_LOG_COUNT);
	else
		box.tpt |= be32_encode_bits(hca->settings.sizes.log_mtts_per_seg -
					    MTHCA_MIN_LOG_SEGMENT, MTHCA_INIT_TPT_SEGMENT);

	return mthca_fw_init_hca(mthca_cmdq(hca), &box);
}

void mthca_engine_stop(struct mthca_hca *hca)
{
	mthca_fw_close_hca(mthca_cmdq(hca));
}
