// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A process's memory after a reset.  Only its own queues can reach its regions, records and
 * doorbells, so a reset does not give those to the new card.  The process does, when it
 * next makes or resumes a queue, and so bears the cost itself.
 */

#include "mr.h"
#include "verbs/device/doorbells.h"

/* Do as mthca_enter_for(), once the card has all that a new queue of @caller's may use. */
int mthca_enter_for_queue(struct mthca_dev *dev, struct mthca_ucontext *caller, const char *verb,
			  unsigned int *scope)
{
	u32 life = READ_ONCE(mthca_dev_cmdq(dev)->life);
	int err;

	if (!caller)
		return mthca_enter_for(dev, caller, verb, scope);
	if (caller->ours && READ_ONCE(caller->accepted_life) != life)
		return mthca_refuse_while_away(dev, verb);

	err = mthca_give_user_mrs(caller, life, verb);
	if (err)
		return err;

	err = mthca_restore_doorbells(caller);
	if (err)
		return err == -ENETDOWN ? mthca_refuse_while_away(dev, verb) : err;

	err = mthca_enter_for(dev, caller, verb, scope);
	if (err)
		return err;
	if (mthca_is_lost(caller, life))
		return mthca_refuse_while_away(dev, verb);

	mutex_lock(&caller->lock);
	err = mthca_user_records_give(&caller->records);
	mutex_unlock(&caller->lock);
	return err;
}
