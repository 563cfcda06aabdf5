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

/* @life is 0 for a card that is stopped. */
static void begin_term(struct mthca_dev *dev, u32 life)
{
	struct mthca_provider_status *status = dev->programs.status;

	lockdep_assert_held(&dev->lock);

	dev->programs.shown_life = life;
	/* Pairs with the provider's load. */
	smp_store_release(&status->term, (status->term | 1) + (life ? 1 : 2) ?: 2);
}

/* The card takes processes' queues, unless it has died again. */
void mthca_status_show_start(struct mthca_dev *dev)
{
	spin_lock_irq(&dev->lock);
	if (!mthca_away(dev))
		begin_term(dev, READ_ONCE(mthca_dev_cmdq(dev)->life));
	spin_unlock_irq(&dev->lock);
}

/* The card has died, perhaps some time ago, or after an @eviction serves no process. */
void mthca_status_show_stop(struct mthca_dev *dev, bool eviction)
{
	struct mthca_programs *programs = &dev->programs;
	u32 life;

	spin_lock_irq(&dev->lock);
	life = programs->shown_life;
	if (!mthca_cmdq_knows(mthca_dev_cmdq(dev), life))
		life = 0;

	WRITE_ONCE(programs->status->evictions, programs->status->evictions + eviction);
	if (eviction || life != programs->shown_life)
		begin_term(dev, life);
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
