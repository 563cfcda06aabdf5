// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The environment, which has the counterparts of three module parameters. */

#include <ctype.h>
#include <stdio.h>

#include "settings.h"

#define SPACE " \t\n"

static struct mthca_settings settings = { .cq_autosize = true };

/* Whether @text is one of the @words, which end in NULL, but for its case and spaces. */
static bool is_among(const char *text, const char *const *words)
{
	size_t length;

	text += strspn(text, SPACE);
	length = strcspn(text, SPACE);
	if (text[length + strspn(text + length, SPACE)])
		return false;

	for (; *words; words++)
		if (strlen(*words) == length && !strncasecmp(text, *words, length))
			return true;
	return false;
}

#define IS_AMONG(text, ...) is_among(text, (const char *const[]){ __VA_ARGS__, NULL })

static bool parse_size(const char *text, u32 *size)
{
	static const char units[] = "KMG";
	unsigned long long number;
	unsigned int shift = 0;
	const char *unit;
	char *end;

	text += strspn(text, SPACE);
	if (!isdigit((unsigned char)text[*text == '+']))
		return false;

	number = strtoull(text, &end, 0);
	unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	if (unit) {
		shift = 10 * (unit - units + 1);
		end++;
	}
	if (!IS_AMONG(end, "") || number > U32_MAX >> shift)
		return false;

	*size = number << shift;
	return true;
}

static bool set_default_cq_depth(const char *text)
{
	return parse_size(text, &settings.default_cq_depth);
}

static bool set_cq_autosize(const char *text)
{
	bool off = IS_AMONG(text, "0", "n", "no", "f", "false", "off", "disable", "disabled");

	settings.cq_autosize = !off;
	return off || IS_AMONG(text, "1", "y", "yes", "t", "true", "on", "enable", "enabled");
}

static bool set_mtu_cap(const char *text)
{
	u32 bytes;

	if (IS_AMONG(text, "auto"))
		bytes = MTHCA_MTU_AUTO;
	else if (!parse_size(text, &bytes) || (bytes && bytes < 256) || bytes > 4096 ||
		 (bytes & (bytes - 1)))
		return false;

	settings.mtu_cap = bytes;
	return true;
}

static void read_variable(const char *name, bool (*set)(const char *text), const char *rule)
{
	const char *text = secure_getenv(name);

	if (text && *text && !set(text))
		fprintf(stderr, "ib_mthca: ignoring %s=%s, which must be %s\n", name, text, rule);
}

static void read_environment(void)
{
	settings.logs = strtol(getenv("VERBS_LOG_LEVEL") ?: "", NULL, 0) >= VERBS_LOG_ERR;
	settings.has_log_file = getenv("VERBS_LOG_FILE");

	read_variable("MTHCA_DEFAULT_CQ_DEPTH", set_default_cq_depth,
		      "a number of entries, such as 4096 or 16K");
	read_variable("MTHCA_CQ_AUTOSIZE", set_cq_autosize, "1 or 0");
	read_variable("MTHCA_MTU_CAP", set_mtu_cap, "0, auto, 256, 512, 1024, 2048 or 4096");
}

/* The environment is read when the process first opens a card. */
const struct mthca_settings *mthca_settings(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_environment);
	return &settings;
}
