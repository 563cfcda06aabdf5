/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Protection domains. */
#ifndef MTHCA_PD_H
#define MTHCA_PD_H

#include "ucontext.h"

struct mthca_pd {
	struct ib_pd ibpd;
	u32 pdn;
	struct mthca_ucontext *owner;
	/* User CQs whose rings are in it, unknown to the core; under owner->pds's lock. */
	unsigned int cqs;
};

static inline struct mthca_pd *to_mthca_pd(struct ib_pd *ibpd)
{
	return container_of(ibpd, struct mthca_pd, ibpd);
}

int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
struct mthca_pd *mthca_pd_get(struct mthca_ucontext *owner, u32 pdn);
void mthca_pd_put(struct mthca_pd *pd);

#endif
