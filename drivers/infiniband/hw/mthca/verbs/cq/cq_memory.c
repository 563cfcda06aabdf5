// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rings of kernel CQs. */

#include "cq.h"

static struct mthca_cq_memory *memory_of(struct mthca_cq_ring *ring)
{
	return container_of(ring, struct mthca_cq_memory, ring);
}

struct mthca_queue_mem *mthca_cq_ring_mem(struct mthca_cq_ring *ring)
{
	return &memory_of(ring)->mem;
}

struct mthca_cq_memory *mthca_cq_memory_alloc(struct mthca_hca *hca, u32 depth,
					      const char *verb)
{
	struct mthca_cq_memory *memory = kzalloc(sizeof(*memory), GFP_KERNEL);
	int err;

	if (!memory)
		return ERR_PTR(-ENOMEM);

	err = mthca_queue_mem_for_events(&hca->regions, &memory->mem,
					 mthca_cq_ring_bytes(depth), verb);
	if (err) {
		kfree(memory);
		return ERR_PTR(err);
	}

	memory->ring.buf = &memory->mem.buf;
	memory->ring.mask = depth;
	memory->dma_device = mthca_dma_device(hca);
	return memory;
}

void mthca_cq_memory_free(struct mthca_hca *hca, struct mthca_cq_ring *ring)
{
	mthca_queue_mem_free(&hca->regions, &memory_of(ring)->mem);
	kfree(memory_of(ring));
}

static void free_work(struct work_struct *work)
{
	struct mthca_cq_memory *memory =
		container_of(to_rcu_work(work), struct mthca_cq_memory, free_work);

	mthca_buf_free(memory->dma_device, &memory->mem.buf);
	kfree(memory);
}

/* For a ring that a poller without the lock may still be looking at. */
void mthca_cq_memory_free_later(struct mthca_hca *hca, struct mthca_cq_ring *ring)
{
	struct mthca_cq_memory *memory = memory_of(ring);

	mthca_queue_mem_withdraw(&hca->regions, &memory->mem);
	INIT_RCU_WORK(&memory->free_work, free_work);
	queue_rcu_work(hca->workqueue, &memory->free_work);
}

/* The part of a context that SW2HW_CQ and RESIZE_CQ share. */
void mthca_cq_describe_ring(struct mthca_cq_context *context, u32 depth, u32 key)
{
	*context = (struct mthca_cq_context){
		.size_and_uar = be32_encode_bits(ilog2(depth + 1), MTHCA_CQ_LOG_SLOTS),
		.ring_key = cpu_to_be32(key),
	};
}
