/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A value that is too large, and the largest that would have worked. */
#ifndef MTHCA_EXCESS_H
#define MTHCA_EXCESS_H

#include <linux/types.h>

struct mthca_excess {
	const char *what;
	u64 asked;
	u64 limit;
};

static inline bool mthca_exceeds(struct mthca_excess *excess, const char *what,
				 u64 asked, u64 limit)
{
	if (asked <= limit)
		return false;

	*excess = (struct mthca_excess){ what, asked, limit };
	return true;
}

#endif
