// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Gather and scatter lists with any lengths. */

#include "segments.h"

/*
 * Write a gather or scatter list and return its end, or NULL with @excess set.
 * Empty entries are left out, because the card takes length 0 for 2 GiB.
 */
struct mthca_pointer *mthca_write_list(struct mthca_pointer *pointer, const struct ib_sge *sge,
				       u32 count, u32 max_sge, struct mthca_excess *excess)
{
	if (mthca_exceeds(excess, "num_sge", count, max_sge))
		return NULL;

	for (; count; count--, sge++) {
		if (mthca_exceeds(excess, "SGE length", sge->length, MTHCA_MAX_MESSAGE))
			return NULL;
		if (sge->length)
			mthca_write_pointer(pointer++, sge, sge->length % MTHCA_MAX_MESSAGE);
	}
	return pointer;
}
