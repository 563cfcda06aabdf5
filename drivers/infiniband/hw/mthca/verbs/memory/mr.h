/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Memory regions. */
#ifndef MTHCA_MR_H
#define MTHCA_MR_H

#include <rdma/ib_umem.h>

#include "compat.h"
#include "verbs/device/ucontext.h"

#define MTHCA_WRITABLE (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)

/*
 * No window can be made, so none is ever bound; and huge pages are used wherever they are
 * found.  Only the optional flags are ignored.
 */
#define MTHCA_HONOURED_ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ |		\
			       IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC |	\
			       IB_ZERO_BASED | IB_ACCESS_MW_BIND | IB_ACCESS_HUGETLB |	\
			       IB_ACCESS_OPTIONAL)

struct mthca_mr {
	struct ib_mr ibmr;
	struct mthca_region region;
	struct mthca_ucontext *owner;	/* NULL for the kernel's, which have no @umem */
	struct ib_umem *umem;
	u32 ring_of;			/* the CQN that last took it for a ring, or 0 */
};

struct ib_mr *mthca_get_dma_mr(struct ib_pd *pd, int access);
struct ib_mr *mthca_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				int access, MTHCA_DMA_HANDLE struct ib_udata *udata);
struct ib_mr *mthca_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				  int access, struct ib_pd *pd, struct ib_udata *udata);
int mthca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);
int mthca_give_user_mrs(struct mthca_ucontext *context, u32 life, const char *verb);
struct mthca_mr *mthca_find_user_mr(struct mthca_ucontext *context, u32 key);

/* context_memory.c */
int mthca_enter_for_queue(struct mthca_dev *dev, struct mthca_ucontext *caller, const char *verb,
			  unsigned int *scope);

#endif
