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
		.slice = size - mthca_kernel_slice(size - first),
		.size = size,
	};
	ida_init(&numbers->ida);
}

static int take_lowest(struct mthca_numbers *numbers, u32 from, u32 end)
{
	int index = from < end ? ida_alloc_range(&numbers->ida, from, end - 1, GFP_NOIO) :
				 -ENOSPC;

	if (index >= 0)
		atomic_inc(&numbers->used);
	return index;
}

static int explain(struct mthca_numbers *numbers, int index, u32 end, const char *verb)
{
	if (index != -ENOSPC)
		return index;
	return mthca_refuse(numbers->log, -ENOMEM, verb, "all %u %s are in use; %s",
			    end - numbers->first, numbers->kind, numbers->remedy);
}

int mthca_index_alloc(struct mthca_numbers *numbers, bool for_process, const char *verb)
{
	u32 end = for_process ? numbers->slice : numbers->size;

	return explain(numbers, take_lowest(numbers, numbers->first, end), end, verb);
}

/* Take an even index and the next, for the kernel. */
int mthca_index_alloc_pair(struct mthca_numbers *numbers, const char *verb)
{
	u32 from = ALIGN(numbers->first, 2);
	int even, odd;

	while ((even = take_lowest(numbers, from, numbers->size)) >= 0) {
		odd = even % 2 ? -ENOSPC : take_lowest(numbers, even + 1, even + 2);
		if (odd >= 0)
			break;

		mthca_number_free(numbers, even);
		if (odd != -ENOSPC)
			return odd;
		from = ALIGN(even + 1, 2);
		cond_resched();
	}
	return explain(numbers, even, numbers->size, verb);
}

/*
 * A 24-bit number whose upper bits keep changing, so that a late packet or
 * event does not reach the next user of the index.
 */
int mthca_number_alloc(struct mthca_numbers *numbers, bool for_process, const char *verb)
{
	int index = mthca_index_alloc(numbers, for_process, verb);
	u32 number;

	if (index < 0)
		return index;

	number = (atomic_inc_return(&numbers->serial) * numbers->size + index) & MTHCA_NUMBER;
	/* All ones is the multicast QPN. */
	return number == MTHCA_NUMBER ? index : number;
}
