// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A process's verbs context. */

#include <linux/mm.h>

#include "compat.h"
#include "ucontext.h"

/* Refuse @verb to a process whose card has failed since it opened @context. */
int mthca_check_fresh(const struct mthca_ucontext *context, const char *verb)
{
	if (!mthca_is_stale(context))
		return 0;
	return mthca_refuse(to_mthca(context->ibucontext.device)->log, -EIO, verb,
			    "the card has been stopped or reset; open the device again");
}

/* The ABI is old: its reserved words may hold anything, and are not checked. */
int mthca_read_request(struct mthca_dev *dev, struct ib_udata *udata, void *request,
		       size_t size, const char *verb)
{
	int err;

	if (udata->inlen < size)
		return mthca_refuse(dev->log, -EINVAL, verb,
				    "the request has %zu bytes of driver data, not %zu",
				    udata->inlen, size);

	err = _ib_copy_validate_udata_in(udata, request, size, size);
	if (err)
		return mthca_refuse(dev->log, err, verb, "the request %s", err == -EFAULT ?
				    "cannot be read" : "goes on with unknown data");
	return 0;
}

int mthca_write_reply(struct mthca_dev *dev, struct ib_udata *udata, void *reply,
		      size_t size, const char *verb)
{
	if (udata->outlen < size)
		return mthca_refuse(dev->log, -EINVAL, verb,
				    "the reply has room for %zu bytes of driver data, not %zu",
				    udata->outlen, size);
	if (_ib_respond_udata(udata, reply, size))
		return mthca_refuse(dev->log, -EFAULT, verb, "the reply cannot be written");
	return 0;
}

static struct mthca_ucontext *to_context(struct ib_ucontext *ibucontext)
{
	return container_of(ibucontext, struct mthca_ucontext, ibucontext);
}

static int open_context(struct mthca_dev *dev, struct mthca_ucontext *context)
{
	int uar, err;

	mthca_assert_inside(dev);

	if (mthca_dead(dev->hca))
		return mthca_refuse(dev->log, -EAGAIN, "open", "the card has failed");

	uar = mthca_index_alloc(&dev->hca->user_uars, false, "open");
	if (uar < 0)
		return uar;

	context->life = mthca_dev_cmdq(dev)->life;
	context->uar = uar;
	mthca_user_records_init(&context->records, mthca_dev_table(dev, MTHCA_TABLE_UAR_CONTEXT),
				uar, context->life);
	xa_init(&context->pdns);
	mutex_init(&context->lock);
	xa_init(&context->mrs);

	err = xa_insert(&dev->contexts, uar, context, GFP_KERNEL);
	if (err)
		mthca_number_free(&dev->hca->user_uars, uar);
	return err;
}

int mthca_alloc_ucontext(struct ib_ucontext *ibucontext, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	struct mthca_alloc_ucontext_resp reply = {
		.qp_tab_size = dev->qpns.size,
		.uarc_size = dev->limits.memfree ? MTHCA_UAR_CONTEXT_SIZE : 0,
	};
	unsigned int scope;
	int err;

	err = mthca_write_reply(dev, udata, &reply, sizeof(reply), "open");
	if (err)
		return err;

	scope = mthca_enter(dev);
	err = open_context(dev, to_context(ibucontext));
	mthca_leave(dev, scope);
	return err;
}

void mthca_dealloc_ucontext(struct ib_ucontext *ibucontext)
{
	struct mthca_ucontext *context = to_context(ibucontext);
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	unsigned int scope = mthca_enter(dev);

	mthca_unlist(dev, &dev->contexts, context->uar);
	mthca_leave(dev, scope);

	mthca_user_records_cleanup(&context->records);
	mthca_number_free(&dev->hca->user_uars, context->uar);
}

/* The core does the work, revoking the doorbell page, if this hook exists. */
void mthca_disassociate_ucontext(struct ib_ucontext *ibucontext)
{
}

/* There is only one thing to map, so the offset is ignored. */
int mthca_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma)
{
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	unsigned long first = PHYS_PFN(pci_resource_start(dev->hca->bus.pdev, MTHCA_BAR_UAR));
	struct mthca_ucontext *context = to_context(ibucontext);

	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_SHARED))
		return mthca_refuse(dev->log, -EINVAL, "mmap",
				    "the doorbells are one page, to be mapped shared");

	/* The file, and with it this, lasts longer than its context. */
	WRITE_ONCE(context->mapping, vma->vm_file->f_mapping);
	return mthca_check_fresh(context, "mmap") ?:
	       rdma_user_mmap_io(ibucontext, vma, first + context->uar, PAGE_SIZE,
				 pgprot_noncached(vma->vm_page_prot), NULL);
}

/*
 * The process's next doorbell faults, and the core gives it a dummy page.  Unlike
 * the core's own way this takes no lock that a process can hold up, but it covers
 * every context that was opened through the same device file, so all must be stale.
 *
 * An mmap() that is under way can escape.  It reaches only its own UAR, which has
 * no queue on the next card and goes to nobody else until the context is closed.
 */
void mthca_revoke_doorbells(struct mthca_ucontext *context)
{
	struct address_space *mapping = xchg(&context->mapping, NULL);

	if (mapping)
		unmap_mapping_range(mapping, 0, 0, true);
}
