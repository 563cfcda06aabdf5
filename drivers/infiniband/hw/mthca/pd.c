// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains, which to the card are only numbers. */

#include "pd.h"

int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibpd->device);
	struct mthca_pd *pd = to_mthca_pd(ibpd);
	int pdn, err;

	pdn = mthca_index_alloc(&dev->pdns, "alloc_pd");
	if (pdn < 0)
		return pdn;

	pd->pdn = pdn;
	pd->owner = mthca_caller(udata);
	if (!pd->owner)
		return 0;

	err = mthca_write_reply(dev, udata, &pd->pdn, sizeof(pd->pdn), "alloc_pd") ?:
	      xa_insert(&pd->owner->pds, pdn, pd, GFP_KERNEL);
	if (err)
		mthca_number_free(&dev->pdns, pdn);
	return err;
}

static bool disown(struct mthca_pd *pd)
{
	bool unused;

	xa_lock(&pd->owner->pds);
	unused = !pd->cqs;
	if (unused)
		__xa_erase(&pd->owner->pds, pd->pdn);
	xa_unlock(&pd->owner->pds);
	return unused;
}

int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_pd *pd = to_mthca_pd(ibpd);

	/* Not logged: closing a context gets here too, and tries again later. */
	if (pd->owner && !disown(pd))
		return -EBUSY;

	mthca_number_free(&to_mthca(ibpd->device)->pdns, pd->pdn);
	return 0;
}

/* Keep @pdn from passing to someone else.  NULL if it is not @owner's. */
struct mthca_pd *mthca_pd_get(struct mthca_ucontext *owner, u32 pdn)
{
	struct mthca_pd *pd;

	xa_lock(&owner->pds);
	pd = xa_load(&owner->pds, pdn);
	if (pd)
		pd->cqs++;
	xa_unlock(&owner->pds);
	return pd;
}

void mthca_pd_put(struct mthca_pd *pd)
{
	struct xarray *pds = &pd->owner->pds;

	xa_lock(pds);
	pd->cqs--;
	xa_unlock(pds);
}
