/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Protection domains. */
#ifndef MTHCA_PD_H
#define MTHCA_PD_H

#include "verbs/device/ucontext.h"

/* How far a PD's fast registrations may rely on a card that has not passed all its checks. */
enum mthca_trust {
	MTHCA_TRUST_NONE,
	MTHCA_TRUST_PLAIN,	/* they keep their entries' page size and rights to write */
	MTHCA_TRUST_FULL,	/* the checks were waived for it, or it is their own */
};

struct mthca_pd {
	struct ib_pd ibpd;
	u32 pdn;
	struct mthca_ucontext *owner;	/* NULL for the kernel */
	bool has_fast_mrs;		/* or has had */
	enum mthca_trust trust;		/* changed under the trial's lock */
};

static inline struct mthca_pd *to_mthca_pd(struct ib_pd *ibpd)
{
	return container_of(ibpd, struct mthca_pd, ibpd);
}

static inline struct mthca_ucontext *mthca_owner(struct ib_pd *ibpd)
{
	return to_mthca_pd(ibpd)->owner;
}

int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
bool mthca_pdn_get(struct mthca_ucontext *owner, u32 pdn);
void mthca_pdn_put(struct mthca_ucontext *owner, u32 pdn);

#endif
