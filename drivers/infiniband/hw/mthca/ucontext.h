/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A process's verbs context, and the data that it exchanges with the driver. */
#ifndef MTHCA_UCONTEXT_H
#define MTHCA_UCONTEXT_H

#include <rdma/mthca-abi.h>
#include <rdma/uverbs_ioctl.h>

#include "dev.h"

struct mthca_ucontext {
	struct ib_ucontext ibucontext;
	u32 uar;
	struct mthca_user_records records;
	struct xarray pds;
};

/* NULL when the caller is in the kernel. */
static inline struct mthca_ucontext *mthca_caller(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct mthca_ucontext, ibucontext);
}

int mthca_read_request(struct mthca_dev *dev, struct ib_udata *udata, void *request,
		       size_t size, const char *verb);
int mthca_write_reply(struct mthca_dev *dev, struct ib_udata *udata, void *reply,
		      size_t size, const char *verb);

int mthca_alloc_ucontext(struct ib_ucontext *ibucontext, struct ib_udata *udata);
void mthca_dealloc_ucontext(struct ib_ucontext *ibucontext);
void mthca_disassociate_ucontext(struct ib_ucontext *ibucontext);
int mthca_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma);

#endif
