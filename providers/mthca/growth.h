/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The locked memory that CQs have taken by themselves, in all contexts of the process. */
#ifndef MTHCA_GROWTH_H
#define MTHCA_GROWTH_H

size_t mthca_lockable_bytes(void);
size_t mthca_growth_budget(void);
bool mthca_growth_charge(size_t bytes);
void mthca_growth_refund(size_t bytes);
void mthca_growth_is_wanted(void);
bool mthca_growth_give_back(size_t bytes);
void mthca_regrow(void);

/*
 * Evaluate @attempt, which pins @bytes for the program and gives 0 or an errno.  While it fails
 * for memory that CQs have taken, they give some back.  The caller holds no lock.
 */
#define mthca_before_growth(bytes, attempt) ({				\
	bool gave_back = false;						\
	int outcome;							\
									\
	while ((outcome = (attempt)) == ENOMEM && mthca_growth_give_back(bytes)) \
		gave_back = true;					\
	if (gave_back)							\
		mthca_regrow();						\
	outcome;							\
})

#endif
