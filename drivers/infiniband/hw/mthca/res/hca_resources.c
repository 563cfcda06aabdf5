// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the driver takes for itself on a running card. */

#include "hca.h"

/* Firmware has the reserved UARs, and the one after them is privileged. */
static int map_own_uar(struct mthca_hca *hca)
{
	u32 index = hca->caps.reserved.uar + 1;
	void __iomem *page;

	page = pci_iomap_range(hca->bus.pdev, MTHCA_BAR_UAR, index * PAGE_SIZE, PAGE_SIZE);
	if (!page)
		return -ENOMEM;

	mthca_uar_init(&hca->uar, page, index);
	mthca_records_init(&hca->records, &hca->tables[MTHCA_TABLE_UAR_CONTEXT], index);
	mthca_numbers_init(&hca->user_uars, hca->log, index + 1, hca->caps.most.uar,
			   "doorbell pages", "close a verbs context");
	return 0;
}

static int create_av_pool(struct mthca_hca *hca)
{
	const size_t size = sizeof(struct mthca_address);

	if (hca->chip->memfree)
		return 0;

	xa_init_flags(&hca->avs.in_ddr, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_IRQ);
	hca->avs.pool = dma_pool_create("mthca_avs", mthca_dma_device(hca), size, size, 0);
	return hca->avs.pool ? 0 : -ENOMEM;
}

int mthca_resources_start(struct mthca_hca *hca)
{
	mthca_sync_init(&hca->sync, mthca_cmdq(hca), hca->workqueue);
	return mthca_query_board(mthca_cmdq(hca), &hca->board) ?:
	       mthca_regions_init(&hca->regions, &hca->tables[MTHCA_TABLE_MPT],
				  &hca->tables[MTHCA_TABLE_MTT], hca->key_format,
				  hca->caps.reserved.pd) ?:
	       create_av_pool(hca) ?:
	       map_own_uar(hca);
}

static void rewrite_avs(struct mthca_hca *hca)
{
	struct mthca_table *table = &hca->tables[MTHCA_TABLE_AV];
	struct xarray *avs = &hca->avs.in_ddr;
	const struct mthca_address *address;
	unsigned long index = 0;

	/* Address handles come and go without the gate. */
	do {
		xa_lock_irq(avs);
		address = xa_find(avs, &index, ULONG_MAX, XA_PRESENT);
		if (address)
			mthca_table_write(table, mthca_table_offset(table, index++), address,
					  sizeof(*address));
		xa_unlock_irq(avs);
		cond_resched();
	} while (address);
	/* Before any doorbell for a WQE that names one. */
	wmb();
}

int mthca_resources_resume(struct mthca_hca *hca)
{
	if (!hca->chip->memfree)
		rewrite_avs(hca);
	return mthca_records_resume(&hca->records);
}

void mthca_resources_stop(struct mthca_hca *hca)
{
	mthca_sync_cleanup(&hca->sync);
	mthca_records_cleanup(&hca->records);
	pci_iounmap(hca->bus.pdev, hca->uar.page);
}

/* Free what lasts until the last consumer has let go, if it was ever made. */
void mthca_resources_free(struct mthca_hca *hca)
{
	mthca_mtts_cleanup(&hca->regions.mtts);
	dma_pool_destroy(hca->avs.pool);
}
