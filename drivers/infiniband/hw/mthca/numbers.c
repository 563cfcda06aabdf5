// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The numbers of one kind of object. */

#include "hw/layout.h"
#include "numbers.h"

/* A pool whose numbers have all been freed holds no memory. */
void mthca_numbers_init(struct mthca_numbers *numbers, struct mthca_log *log,
			u32 first, u32 size, const char *kind, const char *remedy)
{
	*numbers = (struct mthca_numbers){
		.log = log,
		.kind = kind,
		.remedy = remedy,
		.first = first,
		.size = size,
	};
	ida_init(&numbers->ida);
}

int mthca_index_alloc(struct mthca_numbers *numbers, const char *verb)
{
	int index = ida_alloc_range(&numbers->ida, numbers->first,
				    numbers->size - 1, GFP_KERNEL);

	if (index == -ENOSPC)
		return mthca_refuse(numbers->log, -ENOMEM, verb, "all %u %s are in use; %s",
				    mthca_numbers_total(numbers), numbers->kind,
				    numbers->remedy);
	return index;
}

/*
 * A 24-bit number whose upper bits keep changing, so that a late packet or
 * event does not reach the next user of the index.
 */
int mthca_number_alloc(struct mthca_numbers *numbers, atomic_t *serial, const char *verb)
{
	int index = mthca_index_alloc(numbers, verb);
	u32 number;

	if (index < 0)
		return index;

	number = (atomic_inc_return(serial) * numbers->size + index) & MTHCA_NUMBER;
	/* All ones is the multicast QPN. */
	return number == MTHCA_NUMBER ? index : number;
}
