// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Protection domains, which to the card are only numbers.
 *
 * A user CQ names the PD of its ring, unknown to the core, which may therefore
 * destroy that PD first.  The number stays with the context until its last user
 * has gone.
 */

#include "pd.h"

static int own_number(struct mthca_dev *dev, struct mthca_pd *pd, struct ib_udata *udata)
{
	return mthca_write_reply(dev, udata, &pd->pdn, sizeof(pd->pdn), "alloc_pd") ?:
	       xa_insert(&pd->owner->pdns, pd->pdn, xa_mk_value(1), GFP_KERNEL);
}

int mthca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibpd->device);
	struct mthca_pd *pd = to_mthca_pd(ibpd);
	int pdn, err;

	pd->owner = mthca_caller(udata);
	pdn = mthca_index_alloc(&dev->pdns, pd->owner, "alloc_pd");
	if (pdn < 0)
		return pdn;

	pd->pdn = pdn;
	err = pd->owner ? own_number(dev, pd, udata) : 0;
	if (err)
		mthca_number_free(&dev->pdns, pdn);
	else
		refcount_inc(&dev->users);
	return err;
}

int mthca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibpd->device);
	struct mthca_pd *pd = to_mthca_pd(ibpd);

	if (pd->owner)
		mthca_pdn_put(pd->owner, pd->pdn);
	else
		mthca_number_free(&dev->pdns, pd->pdn);

	if (refcount_dec_and_test(&dev->users))
		queue_work(dev->unused_queue, dev->unused);
	return 0;
}

/* Returns the users that @pdn had.  Replacing an entry takes no memory. */
static unsigned long add_users(struct mthca_ucontext *owner, u32 pdn, long more)
{
	unsigned long users;

	xa_lock(&owner->pdns);
	users = xa_to_value(xa_load(&owner->pdns, pdn));
	if (users)
		__xa_store(&owner->pdns, pdn, users + more ? xa_mk_value(users + more) : NULL, 0);
	xa_unlock(&owner->pdns);
	return users;
}

/* Keep @pdn from passing to someone else.  False if it is not @owner's. */
bool mthca_pdn_get(struct mthca_ucontext *owner, u32 pdn)
{
	return add_users(owner, pdn, 1);
}

void mthca_pdn_put(struct mthca_ucontext *owner, u32 pdn)
{
	if (add_users(owner, pdn, -1) == 1)
		mthca_number_free(&mthca_context_dev(owner)->pdns, pdn);
}
