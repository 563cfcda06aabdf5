// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The doorbell records of mem-free cards.  In Tavor mode nothing happens. */

#include <linux/dma-mapping.h>
#include <linux/nospec.h>
#include <rdma/ib_umem.h>

#include "compat.h"
#include "db_records.h"

/*
 * The kinds that accompany a doorbell fill the area's lower half upwards, and
 * the others its upper half downwards.
 */
#define HALF		MTHCA_RECORD_QUEUES

static void init_area(struct mthca_record_area *area, struct mthca_table *contexts,
		      u32 uar)
{
	area->cmdq = contexts->in_icm ? contexts->cmdq : NULL;
	area->icm_address = mthca_table_address(contexts, uar);
}

static u64 page_address_in_icm(const struct mthca_record_area *area, unsigned int page)
{
	return area->icm_address + page * MTHCA_PAGE_SIZE;
}

static void unmap_page(struct mthca_record_area *area, unsigned int page)
{
	mthca_fw_unmap_icm(area->cmdq, page_address_in_icm(area, page), MTHCA_PAGE_SIZE);
}

void mthca_records_init(struct mthca_records *records, struct mthca_table *contexts,
			u32 uar)
{
	init_area(&records->area, contexts, uar);
	mutex_init(&records->area.lock);
	ida_init(&records->used[0]);
	ida_init(&records->used[1]);
}

/* Give a card that has been reset the same pages.  The gate is shut. */
int mthca_records_resume(struct mthca_records *records)
{
	struct mthca_record_area *area = &records->area;
	unsigned int i;
	int err = 0;

	for (i = 0; !err && i < MTHCA_RECORD_PAGES; i++)
		if (records->pages[i].cpu)
			err = mthca_map_icm_page(area->cmdq, records->pages[i].dma,
						 page_address_in_icm(area, i));
	return err;
}

void mthca_records_cleanup(struct mthca_records *records)
{
	unsigned int i;

	for (i = 0; i < MTHCA_RECORD_PAGES; i++) {
		if (!records->pages[i].cpu)
			continue;

		unmap_page(&records->area, i);
		dma_free_coherent(records->area.cmdq->dma_device, MTHCA_PAGE_SIZE,
				  records->pages[i].cpu, records->pages[i].dma);
	}
}

static int add_kernel_page(struct mthca_records *records, unsigned int i)
{
	struct mthca_record_area *area = &records->area;
	struct device *dev = area->cmdq->dma_device;
	struct mthca_chunk page;
	int err;

	lockdep_assert_held(&area->lock);

	page.cpu = dma_alloc_coherent(dev, MTHCA_PAGE_SIZE, &page.dma, GFP_KERNEL);
	if (!page.cpu)
		return -ENOMEM;

	err = mthca_map_icm_page(area->cmdq, page.dma, page_address_in_icm(area, i));
	if (err)
		dma_free_coherent(dev, MTHCA_PAGE_SIZE, page.cpu, page.dma);
	else
		records->pages[i] = page;
	return err;
}

/* From an ID to its index, or back.  The firmware may scan them, so they are not spread. */
static u32 mirror(u32 number, bool upper)
{
	return upper ? MTHCA_RECORDS - 1 - number : number;
}

int mthca_record_alloc(struct mthca_records *records, struct mthca_record_ref *ref,
		       enum mthca_record_kind kind, u32 queue, const char *verb)
{
	bool upper = kind != MTHCA_RECORD_CQ_ARM && kind != MTHCA_RECORD_SEND;
	unsigned int page;
	int id, err = 0;
	u32 index;

	if (!records->area.cmdq)
		return 0;

	id = ida_alloc_max(&records->used[upper], HALF - 1, GFP_KERNEL);
	if (id == -ENOSPC)
		return mthca_refuse(records->area.cmdq->log, -ENOMEM, verb,
				    "all %u doorbell records for kernel queues are in use", HALF);
	if (id < 0)
		return id;

	index = mirror(id, upper);
	page = index / MTHCA_RECORDS_PER_PAGE;

	mutex_lock(&records->area.lock);
	if (!records->pages[page].cpu)
		err = add_kernel_page(records, page);
	mutex_unlock(&records->area.lock);
	if (err) {
		ida_free(&records->used[upper], id);
		return err;
	}

	ref->record = records->pages[page].cpu;
	ref->record += index % MTHCA_RECORDS_PER_PAGE;
	ref->index = index;
	ref->record->identity = cpu_to_be32(FIELD_PREP(MTHCA_RECORD_QUEUE, queue) |
					    FIELD_PREP(MTHCA_RECORD_KIND, kind));
	return 0;
}

void mthca_record_free(struct mthca_records *records, struct mthca_record_ref *ref)
{
	bool upper = ref->index >= HALF;

	if (!ref->record)
		return;

	*ref->record = (struct mthca_record){};
	ref->record = NULL;
	ida_free(&records->used[upper], mirror(ref->index, upper));
}

void mthca_user_records_init(struct mthca_user_records *records,
			     struct mthca_table *contexts, u32 uar)
{
	init_area(&records->area, contexts, uar);
	mutex_init(&records->area.lock);
}

/* Give the card the pages that it lacks.  Context: inside the gate, and one call at a time. */
int mthca_user_records_give(struct mthca_user_records *records)
{
	struct mthca_record_area *area = &records->area;
	unsigned int i;
	int err;

	for (i = 0; i < MTHCA_RECORD_PAGES; i++) {
		/* Pairs with pin_user_page(). */
		struct ib_umem *umem = smp_load_acquire(&records->pages[i]);
		dma_addr_t dma;

		if (!umem || mthca_cmdq_knows(area->cmdq, records->lives[i]))
			continue;

		dma = sg_dma_address(umem->sgt_append.sgt.sgl) + ib_umem_offset(umem);
		err = mthca_map_icm_page(area->cmdq, dma, page_address_in_icm(area, i));
		if (err)
			return err;
		records->lives[i] = area->cmdq->life;
	}
	return 0;
}

/* Context: outside the gate. */
void mthca_user_records_cleanup(struct mthca_user_records *records)
{
	struct mthca_cmdq *cmdq = records->area.cmdq;
	unsigned int i, scope;

	for (i = 0; i < MTHCA_RECORD_PAGES; i++) {
		if (records->pages[i] && mthca_cmdq_knows(cmdq, records->lives[i])) {
			scope = mthca_cmdq_enter(cmdq);
			if (mthca_cmdq_knows(cmdq, records->lives[i]))
				unmap_page(&records->area, i);
			mthca_cmdq_leave(cmdq, scope);
		}
		ib_umem_release(records->pages[i]);
	}
}

static int pin_user_page(struct mthca_user_records *records, struct ib_device *ibdev,
			 unsigned int i, u64 address, const char *verb)
{
	struct mthca_record_area *area = &records->area;
	struct ib_umem *umem;

	lockdep_assert_held(&area->lock);
	lockdep_assert_not_held(&area->cmdq->gate);

	umem = ib_umem_get_va(ibdev, address, MTHCA_PAGE_SIZE, IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(umem))
		return mthca_refuse(area->cmdq->log, PTR_ERR(umem), verb,
				    "cannot pin the doorbell page at %#llx: %pe", address, umem);

	/* Pairs with mthca_user_records_give(). */
	smp_store_release(&records->pages[i], umem);
	return 0;
}

/* Get hold of record @index, which user space keeps in its page @page. */
int mthca_user_record_pin(struct mthca_user_records *records, struct ib_device *ibdev,
			  struct mthca_record_ref *ref, u32 index, u64 page,
			  const char *verb)
{
	unsigned int i = index / MTHCA_RECORDS_PER_PAGE;
	struct mthca_log *log;
	int err;

	if (!records->area.cmdq)
		return 0;

	log = records->area.cmdq->log;
	err = mthca_check_limit(log, verb, "doorbell index", index, MTHCA_RECORDS - 1);
	if (err)
		return err;
	if (!IS_ALIGNED(page, MTHCA_PAGE_SIZE) || page != (unsigned long)page)
		return mthca_refuse(log, -EINVAL, verb, "%#llx cannot be a doorbell page", page);

	i = array_index_nospec(i, MTHCA_RECORD_PAGES);
	mutex_lock(&records->area.lock);
	if (!records->pages[i])
		err = pin_user_page(records, ibdev, i, page, verb);
	else if (records->pages[i]->address != page)
		err = mthca_refuse(log, -EINVAL, verb,
				   "doorbell page %u is already at another address", i);
	mutex_unlock(&records->area.lock);

	ref->index = index;
	return err;
}

/* What user space has stored, which may be anything. */
struct mthca_record mthca_user_record_read(struct mthca_user_records *records,
					   const struct mthca_record_ref *ref)
{
	struct mthca_record record = {};

	ib_umem_copy_from(&record, records->pages[ref->index / MTHCA_RECORDS_PER_PAGE],
			  ref->index % MTHCA_RECORDS_PER_PAGE * sizeof(record),
			  sizeof(record));
	return record;
}
