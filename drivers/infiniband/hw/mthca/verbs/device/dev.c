// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Walking through a device's objects. */

#include "dev.h"

/*
 * Look at each of @objects in turn, inside the gate but without holding up the verbs
 * for long.  Returns the first error.
 */
int mthca_visit(struct mthca_dev *dev, struct xarray *objects, int (*look)(void *object))
{
	unsigned long index = 0;
	int first_err = 0;
	void *object;

	do {
		unsigned int scope = mthca_enter(dev);
		int err;

		mutex_lock(&dev->objects_lock);
		object = xa_find(objects, &index, ULONG_MAX, XA_PRESENT);
		err = object ? look(object) : 0;
		mutex_unlock(&dev->objects_lock);
		mthca_leave(dev, scope);

		first_err = first_err ?: err;
		index++;
		cond_resched();
	} while (object);
	return first_err;
}
