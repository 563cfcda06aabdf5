/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The numbers of one kind of object. */
#ifndef MTHCA_NUMBERS_H
#define MTHCA_NUMBERS_H

#include <linux/idr.h>

#include "log.h"

/**
 * struct mthca_numbers - a pool of table indices
 * @ida: the indices in use.  The lowest is preferred, so ICM stays dense.
 * @log: where to say that none is left
 * @kind: what they number
 * @remedy: what to do when none is left
 * @first: the lowest index
 * @size: the table's size, a power of two
 */
struct mthca_numbers {
	struct ida ida;
	struct mthca_log *log;
	const char *kind;
	const char *remedy;
	u32 first;
	u32 size;
};

/*
 * These vary the bits of a number that lie above its index.  They outlive a
 * reset, because peers still know the QPNs and keys from before it.
 */
struct mthca_serials {
	atomic_t qp;
	atomic_t cq;
	atomic_t key;
};

void mthca_numbers_init(struct mthca_numbers *numbers, struct mthca_log *log,
			u32 first, u32 size, const char *kind, const char *remedy);
int mthca_index_alloc(struct mthca_numbers *numbers, const char *verb);
int mthca_number_alloc(struct mthca_numbers *numbers, atomic_t *serial, const char *verb);

static inline u32 mthca_number_index(const struct mthca_numbers *numbers, u32 number)
{
	return number & (numbers->size - 1);
}

/* Takes an index or a number. */
static inline void mthca_number_free(struct mthca_numbers *numbers, u32 number)
{
	ida_free(&numbers->ida, mthca_number_index(numbers, number));
}

static inline u32 mthca_numbers_total(const struct mthca_numbers *numbers)
{
	return numbers->size - numbers->first;
}

#endif
