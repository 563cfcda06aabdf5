/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Messages and counters that every layer shares. */
#ifndef MTHCA_LOG_H
#define MTHCA_LOG_H

#include <linux/atomic.h>
#include <linux/device.h>
#include <linux/ratelimit.h>

#include "excess.h"

enum mthca_counter {
	MTHCA_CQ_RESIZES,
	MTHCA_CQ_RESIZES_REFUSED,
	MTHCA_CQES_MIGRATED,
	MTHCA_CQ_AUTO_RESIZES,
	MTHCA_CQ_OVERRUNS,
	MTHCA_CMD_FAILURES,
	MTHCA_CMD_TIMEOUTS,
	MTHCA_RESETS,
	MTHCA_INVALIDATIONS,
	MTHCA_INVALIDATION_SYNCS,
	MTHCA_SEND_WITH_INV_AS_SEND,
	MTHCA_RNR_RETRIES_EXHAUSTED,
	MTHCA_BAD_CQES,
	MTHCA_BAD_EVENTS,
	MTHCA_NR_COUNTERS
};

/**
 * struct mthca_log - where one card reports to
 * @dev: its PCI function
 * @counters: by &enum mthca_counter
 * @complaints: the allowance for what the card or the kernel gets wrong
 * @notes: that for what any process can cause, and which must not hide those
 */
struct mthca_log {
	struct device *dev;
	atomic64_t counters[MTHCA_NR_COUNTERS];
	struct ratelimit_state complaints;
	struct ratelimit_state notes;
};

static inline void mthca_count(struct mthca_log *log, enum mthca_counter which)
{
	atomic64_inc(&log->counters[which]);
}

void mthca_log_init(struct mthca_log *log, struct device *dev);
__printf(3, 4) __cold
bool mthca_report(struct mthca_log *log, bool by_process, const char *format, ...);
#define mthca_complain(log, ...) mthca_report(log, false, __VA_ARGS__)
__printf(2, 3) __cold
void mthca_debug(struct mthca_log *log, const char *format, ...);
__printf(3, 4) __cold
void mthca_log_refusal(struct mthca_log *log, const char *verb,
		       const char *format, ...);

/* Say why @verb fails, and evaluate to @err. */
#define mthca_refuse(log, err, verb, ...) \
	({ mthca_log_refusal(log, verb, __VA_ARGS__); (err); })

static inline int mthca_refuse_excess(struct mthca_log *log, const char *verb,
				      const struct mthca_excess *excess)
{
	return mthca_refuse(log, -EINVAL, verb,
			    "%s %llu is above the limit of %llu", excess->what,
			    excess->asked, excess->limit);
}

/* Return 0, or refuse @verb because @asked is above @limit. */
static inline int mthca_check_limit(struct mthca_log *log, const char *verb,
				    const char *what, u64 asked, u64 limit)
{
	struct mthca_excess excess;

	if (!mthca_exceeds(&excess, what, asked, limit))
		return 0;

	return mthca_refuse_excess(log, verb, &excess);
}

#endif
