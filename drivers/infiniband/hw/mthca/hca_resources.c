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

static int create_vector_pool(struct mthca_hca *hca)
{
	const size_t size = sizeof(struct mthca_address);

	if (hca->chip->memfree)
		return 0;

	ida_init(&hca->vectors.in_ddr);
	hca->vectors.pool = dma_pool_create("mthca_vectors", hca->log->dev, size, size, 0);
	return hca->vectors.pool ? 0 : -ENOMEM;
}

int mthca_resources_start(struct mthca_hca *hca)
{
	int err;

	err = mthca_query_board(mthca_cmdq(hca), &hca->board);
	if (err)
		return err;

	/* Storage waits for the invalidations and flushes that run here. */
	hca->workqueue = alloc_workqueue("mthca", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	if (!hca->workqueue)
		return -ENOMEM;
	mthca_sync_init(&hca->sync, mthca_cmdq(hca), hca->workqueue);

	err = map_own_uar(hca);
	if (err)
		goto free_workqueue;

	err = create_vector_pool(hca);
	if (err)
		goto unmap_uar;

	err = mthca_regions_init(&hca->regions, &hca->tables[MTHCA_TABLE_MPT],
				 &hca->tables[MTHCA_TABLE_MTT], hca->key_format,
				 &hca->serials->key, hca->caps.reserved.pd);
	if (!err)
		return 0;

	dma_pool_destroy(hca->vectors.pool);
unmap_uar:
	pci_iounmap(hca->bus.pdev, hca->uar.page);
free_workqueue:
	destroy_workqueue(hca->workqueue);
	return err;
}

void mthca_resources_stop(struct mthca_hca *hca)
{
	destroy_workqueue(hca->workqueue);
	mthca_regions_cleanup(&hca->regions);
	dma_pool_destroy(hca->vectors.pool);
	mthca_records_cleanup(&hca->records);
	pci_iounmap(hca->bus.pdev, hca->uar.page);
}
