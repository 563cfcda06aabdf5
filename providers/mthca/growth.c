// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The locked memory that CQs have taken by themselves.  A CQ that has grown keeps the ring that
 * its program asked for, so giving the other back needs no memory.
 */

#include <stdio.h>
#include <sys/resource.h>

#include "cq.h"
#include "growth.h"

#define BUDGET_SHARE	8
/* A queue may pin two pages of doorbell records, and a region a page more than its size. */
#define EXTRA_PAGES	2

static size_t charged;
static bool wanted;

static size_t memlock_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	return min_t(u64, limit.rlim_cur, SIZE_MAX);
}

/* What the kernel counts against that limit, or 0 if it does not say. */
static size_t pinned_bytes(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	size_t kib = 0;
	char line[128];

	while (status && fgets(line, sizeof(line), status) && sscanf(line, "VmPin: %zu", &kib) != 1)
		;
	if (status)
		fclose(status);
	return kib << 10;
}

size_t mthca_lockable_bytes(void)
{
	size_t limit = memlock_limit();

	return limit - min(limit, pinned_bytes());
}

size_t mthca_growth_budget(void)
{
	return memlock_limit() / BUDGET_SHARE;
}

/* False if @bytes more would be over the budget. */
bool mthca_growth_charge(size_t bytes)
{
	size_t budget = mthca_growth_budget(), old = READ_ONCE(charged);

	do {
		if (old + bytes > budget)
			return false;
	} while (!__atomic_compare_exchange_n(&charged, &old, old + bytes, false, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	return true;
}

void mthca_growth_refund(size_t bytes)
{
	__atomic_sub_fetch(&charged, bytes, __ATOMIC_RELAXED);
}

/* A CQ is too small because the program has the memory that it would need. */
void mthca_growth_is_wanted(void)
{
	WRITE_ONCE(wanted, true);
}

static bool shrink_one(struct mthca_context *context)
{
	struct mthca_cq *cq;

	list_for_each(&context->members[MTHCA_CQS], cq, member.link)
		if (mthca_cq_give_back(cq))
			return true;
	return false;
}

/* Shrink one CQ, if the limit is why @bytes cannot be pinned and shrinking all would do. */
bool mthca_growth_give_back(size_t bytes)
{
	size_t growth = READ_ONCE(charged), limit = memlock_limit(), pinned;

	if (!growth || bytes > limit)
		return false;

	pinned = pinned_bytes();
	if (pinned && pinned + bytes + EXTRA_PAGES * mthca_whole_pages(1) <= limit)
		return false;
	if (pinned > growth && pinned - growth > limit - bytes)
		return false;
	return mthca_any_context(shrink_one);
}

static bool grow_all(struct mthca_context *context)
{
	struct mthca_cq *cq;

	list_for_each(&context->members[MTHCA_CQS], cq, member.link)
		mthca_cq_autosize(cq);
	return false;
}

/* Memory may have come free.  The caller holds no lock. */
void mthca_regrow(void)
{
	if (READ_ONCE(wanted) && __atomic_exchange_n(&wanted, false, __ATOMIC_RELAXED))
		mthca_any_context(grow_all);
}
