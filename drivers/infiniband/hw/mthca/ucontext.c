// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A process's verbs context. */

#include "ucontext.h"

/* The ABI is old: its reserved words may hold anything, and are not checked. */
int mthca_read_request(struct mthca_dev *dev, struct ib_udata *udata, void *request,
		       size_t size, const char *verb)
{
	if (udata->inlen < size)
		return mthca_refuse(dev->log, -EINVAL, verb,
				    "the request has %zu bytes of driver data, not %zu",
				    udata->inlen, size);
	if (ib_copy_from_udata(request, udata, size))
		return mthca_refuse(dev->log, -EFAULT, verb, "the request cannot be read");
	return 0;
}

int mthca_write_reply(struct mthca_dev *dev, struct ib_udata *udata, void *reply,
		      size_t size, const char *verb)
{
	if (udata->outlen < size)
		return mthca_refuse(dev->log, -EINVAL, verb,
				    "the reply has room for %zu bytes of driver data, not %zu",
				    udata->outlen, size);
	if (ib_copy_to_udata(udata, reply, size))
		return mthca_refuse(dev->log, -EFAULT, verb, "the reply cannot be written");
	return 0;
}

static struct mthca_ucontext *to_context(struct ib_ucontext *ibucontext)
{
	return container_of(ibucontext, struct mthca_ucontext, ibucontext);
}

int mthca_alloc_ucontext(struct ib_ucontext *ibucontext, struct ib_udata *udata)
{
	struct mthca_ucontext *context = to_context(ibucontext);
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	struct mthca_alloc_ucontext_resp reply = {
		.qp_tab_size = dev->qpns.size,
		.uarc_size = dev->limits.memfree ? MTHCA_UAR_CONTEXT_SIZE : 0,
	};
	int uar, err;

	if (mthca_dead(dev->hca))
		return mthca_refuse(dev->log, -EAGAIN, "open", "the card has failed");

	err = mthca_write_reply(dev, udata, &reply, sizeof(reply), "open");
	if (err)
		return err;

	uar = mthca_index_alloc(&dev->hca->user_uars, "open");
	if (uar < 0)
		return uar;

	context->uar = uar;
	mthca_user_records_init(&context->records,
				mthca_dev_table(dev, MTHCA_TABLE_UAR_CONTEXT), uar);
	xa_init(&context->pds);
	return 0;
}

void mthca_dealloc_ucontext(struct ib_ucontext *ibucontext)
{
	struct mthca_ucontext *context = to_context(ibucontext);

	mthca_user_records_cleanup(&context->records);
	mthca_number_free(&to_mthca(ibucontext->device)->hca->user_uars, context->uar);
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

	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_SHARED))
		return mthca_refuse(dev->log, -EINVAL, "mmap",
				    "the doorbells are one page, to be mapped shared");

	return rdma_user_mmap_io(ibucontext, vma, first + to_context(ibucontext)->uar,
				 PAGE_SIZE, pgprot_noncached(vma->vm_page_prot), NULL);
}
