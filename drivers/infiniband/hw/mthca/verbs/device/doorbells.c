// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The doorbell pages of processes, which must not reach a card during its reset.
 *
 * The mappings are the core's, since they can outlast this module.  A mapping that has
 * been revoked gets a dummy page from the core at its next use.  The real page is put
 * back when the process makes a queue, as it has nothing to ring for until then.
 */

#include <linux/mm.h>
#include <linux/sched/mm.h>

#include "compat.h"
#include "doorbells.h"
#include "status.h"

/* Revoking waits for this lock, and the disk may be behind the card. */
static unsigned int lock_doorbells(struct mthca_user_doorbells *doorbells)
{
	mutex_lock(&doorbells->lock);
	return memalloc_noio_save();
}

static void unlock_doorbells(struct mthca_user_doorbells *doorbells, unsigned int scope)
{
	memalloc_noio_restore(scope);
	mutex_unlock(&doorbells->lock);
}

static void remember_restored(struct mthca_user_doorbells *doorbells, struct mm_struct *mm)
{
	if (mm)
		mmgrab(mm);
	if (doorbells->restored)
		mmdrop(doorbells->restored);
	doorbells->restored = mm;
}

static void note_revoked(struct mthca_user_doorbells *doorbells)
{
	doorbells->revoked = true;
	remember_restored(doorbells, NULL);
}

/* If this is true, a revocation comes before the card's next reset. */
static bool may_ring(struct mthca_ucontext *context)
{
	struct mthca_dev *dev = mthca_context_dev(context);
	u32 life = READ_ONCE(mthca_dev_cmdq(dev)->life);

	lockdep_assert_held(&context->doorbells.lock);

	if (!mthca_serves_programs(dev) || mthca_is_lost(context, life))
		return false;
	/* Until it has accepted a life, our provider may be ringing for its old queues. */
	if (context->ours && context->doorbells.revoked &&
	    READ_ONCE(context->accepted_life) != life)
		return false;

	context->doorbells.life = life;
	return true;
}

static int insert_page(struct mthca_ucontext *context, struct vm_area_struct *vma)
{
	struct pci_dev *pdev = mthca_context_dev(context)->hca->bus.pdev;
	unsigned long pfn = PHYS_PFN(pci_resource_start(pdev, MTHCA_BAR_UAR)) + context->uar;
	pgprot_t prot = pgprot_decrypted(pgprot_noncached(vma->vm_page_prot));

	/* No fault can put a dummy page in the way. */
	mmap_assert_write_locked(vma->vm_mm);

	return vm_fault_to_errno(vmf_insert_pfn_prot(vma, vma->vm_start, pfn, prot), 0);
}

/*
 * Have the core track @vma, and leave it empty.  The core insists on mapping a page, so
 * it gets a harmless one.  Removing that also ends x86's tracking of the mapping's memory
 * type, which is not safe against a revocation during a fork or an unmapping.
 */
static int track_mapping(struct mthca_ucontext *context, struct vm_area_struct *vma)
{
	pgprot_t prot = vma->vm_page_prot;
	int err;

	err = rdma_user_mmap_io(&context->ibucontext, vma, page_to_pfn(ZERO_PAGE(0)), PAGE_SIZE,
				vm_get_page_prot(VM_READ | VM_SHARED), NULL);
	if (err)
		return err;

	zap_special_vma_range(vma, vma->vm_start, PAGE_SIZE);
	vma->vm_page_prot = pgprot_noncached(prot);
	/* All contexts share the device's file, and this tells their mappings apart. */
	vma->vm_pgoff = context->uar;
	context->doorbells.file = vma->vm_file;
	return 0;
}

/* Only our provider has a second thing to map.  Any other offset means the doorbells. */
int mthca_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma)
{
	struct mthca_ucontext *context = to_mthca_context(ibucontext);
	struct mthca_user_doorbells *doorbells = &context->doorbells;
	unsigned int scope;
	int err;

	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_SHARED))
		return mthca_refuse(mthca_context_dev(context)->log, -EINVAL, "mmap",
				    "the doorbells are one page, to be mapped shared");
	if (context->ours && vma->vm_pgoff == MTHCA_STATUS_PAGE)
		return mthca_status_map(mthca_context_dev(context), vma);

	scope = lock_doorbells(doorbells);
	err = track_mapping(context, vma);
	/* Once the core tracks the mapping this must not fail, so the next queue makes up. */
	if (!err && (!may_ring(context) || insert_page(context, vma)))
		note_revoked(doorbells);
	unlock_doorbells(doorbells, scope);
	return err;
}

static bool is_restored(const struct mthca_user_doorbells *doorbells)
{
	return !doorbells->revoked || doorbells->restored == current->mm;
}

static int restore_mappings(struct mthca_ucontext *context)
{
	VMA_ITERATOR(all, current->mm, 0);
	struct vm_area_struct *vma;
	int err;

	for_each_vma(all, vma) {
		/* The status has no private data, nor has a copy that the core failed to track. */
		if (vma->vm_file != context->doorbells.file || !vma->vm_private_data)
			continue;

		zap_special_vma_range(vma, vma->vm_start, PAGE_SIZE);
		err = insert_page(context, vma);
		if (err)
			return err;
	}
	remember_restored(&context->doorbells, current->mm);
	return 0;
}

/* Let the calling process ring the card.  Returns 0, -ENETDOWN or -ENOMEM. */
int mthca_restore_doorbells(struct mthca_ucontext *context)
{
	struct mthca_user_doorbells *doorbells = &context->doorbells;
	unsigned int scope = lock_doorbells(doorbells);
	int err = may_ring(context) ? 0 : -ENETDOWN;
	bool done = err || is_restored(doorbells);

	unlock_doorbells(doorbells, scope);
	if (done)
		return err;

	mmap_write_lock(current->mm);
	scope = lock_doorbells(doorbells);
	err = may_ring(context) ? restore_mappings(context) : -ENETDOWN;
	unlock_doorbells(doorbells, scope);
	mmap_write_unlock(current->mm);
	return err;
}

/*
 * Unlike the core's own way, this takes no lock that a process can hold up.  An mmap()
 * that is under way can escape it, and then reaches its own UAR only.
 */
static void revoke_context(struct mthca_ucontext *context)
{
	struct mthca_user_doorbells *doorbells = &context->doorbells;
	bool evicted = READ_ONCE(mthca_context_dev(context)->programs.evicted);

	mutex_lock(&doorbells->lock);
	/* If the reset has not waited for this, the process may have new queues by now. */
	if (doorbells->file && (evicted || mthca_is_lost(context, doorbells->life))) {
		unmap_mapping_range(doorbells->file->f_mapping, (loff_t)context->uar << PAGE_SHIFT,
				    PAGE_SIZE, true);
		note_revoked(doorbells);
	}
	mutex_unlock(&doorbells->lock);
}

void mthca_revoke_doorbells(struct mthca_dev *dev)
{
	struct mthca_programs *programs = &dev->programs;
	struct mthca_ucontext *context;
	unsigned long uar = 0;

	do {
		mutex_lock(&programs->lock);
		context = xa_find(&programs->contexts, &uar, ULONG_MAX, XA_PRESENT);
		if (context)
			revoke_context(context);
		mutex_unlock(&programs->lock);
		uar++;
		cond_resched();
	} while (context);
}

void mthca_user_doorbells_cleanup(struct mthca_user_doorbells *doorbells)
{
	remember_restored(doorbells, NULL);
}
