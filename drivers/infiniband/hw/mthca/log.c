// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Messages that others can cause, and so must be rate-limited. */

#include <linux/ratelimit.h>

#include "log.h"
#include "params.h"

#define CREATE_TRACE_POINTS
#include <trace/events/mthca.h>

/*
 * Any user can cause refusals.  They have an allowance of their own, so that
 * they cannot hide a complaint about the card.
 */
static DEFINE_RATELIMIT_STATE(refusal_allowance, 5 * HZ, 50);
static DEFINE_RATELIMIT_STATE(complaint_allowance, 5 * HZ, 20);

void mthca_log_refusal(struct mthca_log *log, const char *verb,
		       const char *format, ...)
{
	char reason[MTHCA_TRACE_REASON];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);

	trace_mthca_refusal(log->dev, verb, reason);
	if (__ratelimit(&refusal_allowance))
		dev_warn(log->dev, "%s: %s\n", verb, reason);
}

void mthca_complain(struct mthca_log *log, const char *format, ...)
{
	va_list args;
	struct va_format text = { .fmt = format, .va = &args };

	va_start(args, format);
	if (__ratelimit(&complaint_allowance))
		dev_err(log->dev, "%pV\n", &text);
	va_end(args);
}

/* For debug_level; dynamic debug reaches the same messages. */
void mthca_debug(struct mthca_log *log, const char *format, ...)
{
	va_list args;
	struct va_format text = { .fmt = format, .va = &args };

	va_start(args, format);
	if (READ_ONCE(mthca_params.debug_level))
		dev_info(log->dev, "%pV\n", &text);
	else
		dev_dbg(log->dev, "%pV\n", &text);
	va_end(args);
}
