// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turn the module's table sizes into a layout that the card can serve. */

#include <linux/cache.h>
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/sort.h>

#include "hw/eq.h"
#include "hw/port.h"
#include "hw/qp.h"
#include "hw/region.h"
#include "hw/setup.h"
#include "profile.h"

/* The user library hashes QPNs into this many buckets. */
#define MIN_QPS 256

struct request {
	struct mthca_sizes sizes;
	const struct mthca_caps *caps;
	bool memfree;
	struct mthca_space space;
};

/* One parameter of a request, and the values that the card allows it. */
struct knob {
	const char *name;
	int *value;
	u32 least;
	u32 most;
};

static struct mthca_extent extent(u64 entries, u32 entry_size, u32 reserved)
{
	if (!entries)
		return (struct mthca_extent){};

	return (struct mthca_extent){
		.size = max_t(u64, entries * entry_size, PAGE_SIZE),
		.entries = entries,
		.entry_size = entry_size,
		.reserved = reserved,
	};
}

/* Only Tavor mode has segments.  Elsewhere shorter runs waste less. */
static struct mthca_extent mtt_extent(const struct request *req)
{
	u32 log_segment = req->sizes.log_mtts_per_seg;
	u32 reserved = req->caps->reserved.mtt;
	u32 log_run = log_segment;
	u32 run_size;

	if (req->memfree)
		log_run = min_t(u32, log_segment, MTHCA_MIN_LOG_SEGMENT);
	run_size = MTHCA_MTT_ENTRY_SIZE << log_run;

	/* Firmware writes to its own entries, so keep off their cache line. */
	if (req->memfree)
		reserved = DIV_ROUND_UP(L1_CACHE_ALIGN(reserved * MTHCA_MTT_ENTRY_SIZE),
					run_size);

	return extent((u64)req->sizes.num_mtt << (log_segment - log_run),
		      run_size, reserved);
}

static void size_tables(struct mthca_extent *table, const struct request *req)
{
	const struct mthca_per_table *reserved = &req->caps->reserved;
	const struct mthca_per_table *bytes = &req->caps->bytes;
	const struct mthca_per_table *most = &req->caps->most;
	const struct mthca_sizes *sizes = &req->sizes;
	bool srq = req->caps->features & MTHCA_FEATURE_SRQ;

	table[MTHCA_TABLE_QP] = extent(sizes->num_qp, bytes->qp, reserved->qp);
	table[MTHCA_TABLE_EXT_QP] = extent(sizes->num_qp, bytes->ext_qp, reserved->qp);
	table[MTHCA_TABLE_RDB] = extent(sizes->num_qp,
					sizes->rdb_per_qp * MTHCA_RDB_ENTRY_SIZE, 0);
	table[MTHCA_TABLE_SRQ] = extent(srq ? most->srq : 0, bytes->srq, reserved->srq);
	table[MTHCA_TABLE_CQ] = extent(sizes->num_cq, bytes->cq, reserved->cq);
	table[MTHCA_TABLE_EQ] = extent(MTHCA_MAX_EQS, bytes->eq, MTHCA_MAX_EQS);
	table[MTHCA_TABLE_GROUP] = extent(sizes->num_mcg, sizeof(struct mthca_group_entry),
					  sizes->num_mcg);
	table[MTHCA_TABLE_MPT] = extent(sizes->num_mpt, bytes->mpt, reserved->mpt);
	table[MTHCA_TABLE_MTT] = mtt_extent(req);
	table[MTHCA_TABLE_AV] = extent(req->memfree ? 0 : sizes->num_udav,
				       sizeof(struct mthca_address), 0);
	table[MTHCA_TABLE_UAR_SCRATCH] = extent(most->uar, bytes->uar, 0);
	table[MTHCA_TABLE_UAR_CONTEXT] = extent(req->memfree ? most->uar : 0,
						MTHCA_UAR_CONTEXT_SIZE, 0);
	/* Never used or mapped, but proven drivers give each an address of its own. */
	table[MTHCA_TABLE_EE] = extent(req->memfree, PAGE_SIZE, 0);
	table[MTHCA_TABLE_EXT_EE] = extent(req->memfree, PAGE_SIZE, 0);
}

static int larger_first(const void *a, const void *b)
{
	const struct mthca_extent *x = *(const struct mthca_extent *const *)a;
	const struct mthca_extent *y = *(const struct mthca_extent *const *)b;

	if (x->size != y->size)
		return x->size > y->size ? -1 : 1;
	return x < y ? -1 : 1;
}

/* Each table is aligned to its size, which by falling size leaves no gaps. */
static bool lay_out(struct mthca_profile *profile, const struct request *req)
{
	struct mthca_extent *order[MTHCA_NR_TABLES];
	unsigned int i;

	size_tables(profile->table, req);
	for (i = 0; i < MTHCA_NR_TABLES; i++)
		order[i] = &profile->table[i];
	sort(order, MTHCA_NR_TABLES, sizeof(order[0]), larger_first, NULL);

	profile->end = req->space.start;
	for (i = 0; i < MTHCA_NR_TABLES && order[i]->size; i++) {
		order[i]->base = ALIGN(profile->end, order[i]->size);
		profile->end = order[i]->base + order[i]->size;
	}

	/* A QP's context has only 32 bits for its place in the RDB. */
	return profile->end <= req->space.end &&
	       profile->table[MTHCA_TABLE_RDB].size <= SZ_4G;
}

static int blame(struct mthca_misfit *misfit, const struct knob *knob, u32 limit)
{
	*misfit = (struct mthca_misfit){ knob->name, *knob->value, limit };
	return -EINVAL;
}

/* Find the parameter that, lowered alone, needs the fewest halvings. */
static int blame_for_size(struct mthca_misfit *misfit, struct mthca_profile *scratch,
			  struct request *req, const struct knob *knobs, size_t count)
{
	const struct knob *knob;
	unsigned int halvings;

	for (halvings = 1; halvings < 31; halvings++) {
		for (knob = knobs; knob < knobs + count; knob++) {
			u32 asked = *knob->value;
			u32 tried = asked >> halvings;
			bool fits;

			if (tried < knob->least)
				continue;

			*knob->value = tried;
			fits = lay_out(scratch, req);
			*knob->value = asked;
			if (fits)
				return blame(misfit, knob, tried);
		}
	}
	return -ENOSPC;
}

static u32 power_above(u32 count)
{
	return roundup_pow_of_two(count + 1);
}

static int plan_profile(struct mthca_profile *profile, struct request *req,
			struct mthca_misfit *misfit)
{
	const struct mthca_sizes usual = MTHCA_DEFAULT_SIZES;
	const struct mthca_caps *caps = req->caps;
	const struct mthca_per_table *most = &caps->most;
	struct mthca_sizes *sizes = &req->sizes;
	u32 log_segment = sizes->log_mtts_per_seg;
	u32 mtt_shift = req->memfree ? log_segment : 0;
	u32 taken_qps = mthca_first_special_qpn(caps) + MTHCA_SPECIAL_QPS;
	u32 taken_mtts = req->memfree ? L1_CACHE_ALIGN(caps->reserved.mtt) : caps->reserved.mtt;
	/*
	 * Real cards run with the defaults, and not all their maxima are
	 * known.  So those bind only a value above the default.
	 */
	const struct knob knobs[] = {
		{ "num_mtt", &sizes->num_mtt, power_above(taken_mtts >> mtt_shift),
		  clamp_t(u32, most->mtt >> mtt_shift, usual.num_mtt, BIT(31 - log_segment)) },
		{ "num_qp", &sizes->num_qp, max_t(u32, MIN_QPS, power_above(taken_qps)),
		  max_t(u32, most->qp, usual.num_qp) },
		{ "num_mpt", &sizes->num_mpt, power_above(caps->reserved.mpt),
		  max_t(u32, most->mpt, usual.num_mpt) },
		{ "num_cq", &sizes->num_cq, power_above(caps->reserved.cq),
		  max_t(u32, most->cq, usual.num_cq) },
		{ "rdb_per_qp", &sizes->rdb_per_qp, 1,
		  max_t(u32, caps->reads_in, usual.rdb_per_qp) },
		/* Half are buckets, and the hash has 16 bits. */
		{ "num_mcg", &sizes->num_mcg, 2,
		  clamp_t(u32, most->group, usual.num_mcg, SZ_128K) },
		{ "num_udav", &sizes->num_udav, 1,
		  req->memfree ? U32_MAX : max_t(u32, most->av, usual.num_udav) },
	};
	const struct knob *knob, *culprit = NULL;
	struct mthca_misfit lower;

	for (knob = knobs; knob < knobs + ARRAY_SIZE(knobs); knob++) {
		u32 allowed = clamp_t(u32, *knob->value, knob->least, knob->most);

		if (!culprit && *knob->value && allowed != *knob->value) {
			culprit = knob;
			blame(misfit, knob, allowed);
		}
		*knob->value = allowed;
	}

	if (lay_out(profile, req))
		return culprit ? -EINVAL : 0;
	if (!culprit)
		return blame_for_size(misfit, profile, req, knobs, ARRAY_SIZE(knobs));

	/* The card may allow a larger table than it has room for. */
	if (blame_for_size(&lower, profile, req, culprit, 1) == -EINVAL)
		misfit->limit = lower.limit;
	return -EINVAL;
}

/**
 * mthca_plan_profile() - lay out the card's tables
 * @profile: the result
 * @sizes: the corrected module parameters; a table of size 0 gets the least that it can have
 * @caps: the card's limits
 * @memfree: the card's generation
 * @space: the addresses to use
 * @misfit: filled in when -EINVAL is returned
 *
 * Return: 0; -EINVAL if one parameter is to blame; or -ENOSPC if the tables
 * are too large and no single parameter can cure that.
 */
int mthca_plan_profile(struct mthca_profile *profile, const struct mthca_sizes *sizes,
		       const struct mthca_caps *caps, bool memfree,
		       struct mthca_space space, struct mthca_misfit *misfit)
{
	struct request req = { *sizes, caps, memfree, space };
	const struct knob segment = { "log_mtts_per_seg", &req.sizes.log_mtts_per_seg };

	if (!memfree && sizes->log_mtts_per_seg < MTHCA_MIN_LOG_SEGMENT)
		return blame(misfit, &segment, MTHCA_MIN_LOG_SEGMENT);

	return plan_profile(profile, &req, misfit);
}
