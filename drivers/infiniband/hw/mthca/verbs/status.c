// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The page in which our provider reads whether the card is there.  All processes share
 * it, so a reset costs the same however many there are.  Their mappings keep it alive.
 */

#include <linux/mm.h>

#include "compat.h"
#include "status.h"

int mthca_status_alloc(struct mthca_dev *dev)
{
	static_assert(ARRAY_SIZE(dev->programs.status->port_speeds) == MTHCA_MAX_PORTS);

	dev->programs.status = (void *)get_zeroed_page(GFP_KERNEL);
	if (!dev->programs.status)
		return -ENOMEM;

	dev->programs.status->term = 1;
	return 0;
}

void mthca_status_free(struct mthca_dev *dev)
{
	free_page((unsigned long)dev->programs.status);
}

int mthca_status_map(struct mthca_dev *dev, struct vm_area_struct *vma)
{
	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return mthca_refuse(dev->log, -EPERM, "mmap", "the status can only be read");

	vm_flags_clear(vma, VM_MAYWRITE | VM_MAYEXEC);
	/* Doorbells are revoked by their UAR's number, and no process has UAR 0. */
	vma->vm_pgoff = 0;
	return vm_insert_page(vma, vma->vm_start, virt_to_page(dev->programs.status));
}

/* Show the card as it is now.  After an @eviction it does no more DMA for any process. */
void mthca_status_publish(struct mthca_dev *dev, bool eviction)
{
	struct mthca_programs *programs = &dev->programs;
	struct mthca_provider_status *status = programs->status;
	u32 life;

	spin_lock_irq(&dev->lock);
	life = READ_ONCE(mthca_dev_cmdq(dev)->life);
	if (mthca_away(dev))
		life = 0;

	if (eviction || life != programs->shown_life) {
		programs->shown_life = life;
		WRITE_ONCE(status->evictions, status->evictions + eviction);
		/* Pairs with the provider's load. */
		smp_store_release(&status->term, (status->term | 1) + (life ? 1 : 2) ?: 2);
	}
	spin_unlock_irq(&dev->lock);
}

/* The life in which the card runs, if @term is the present one.  Otherwise 0. */
u32 mthca_status_life(struct mthca_dev *dev, u32 term)
{
	u32 life;

	spin_lock_irq(&dev->lock);
	life = term == dev->programs.status->term ? dev->programs.shown_life : 0;
	spin_unlock_irq(&dev->lock);
	return life;
}
