// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Saying what is wrong, if VERBS_LOG_LEVEL asks for that. */

#include <stdarg.h>
#include <stdio.h>

#include "context.h"
#include "settings.h"

/* As distributions build it, libibverbs logs nothing unless it is also given a file. */
void mthca_log(struct mthca_context *context, const char *format, ...)
{
	const struct mthca_settings *settings = mthca_settings();
	int error = errno;
	va_list arguments;
	char line[256];

	if (!settings->logs || context->released)
		return;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	if (settings->has_log_file)
		verbs_err(&context->verbs, "%s\n", line);
	else
		fprintf(stderr, "%s: %s\n", context->verbs.context.device->name, line);
	errno = error;
}

const char *mthca_explain(int error)
{
	switch (error) {
	case ENETDOWN:
		return "the card is stopped or being reset; try again when it is back";
	case ENOMEM:
		return "RLIMIT_MEMLOCK, or one of the device's max_* attributes, has been reached";
	default:
		return strerror(error);
	}
}
