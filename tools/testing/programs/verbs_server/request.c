// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The arguments of the current request, and its reply. */
#include "server.h"

#define MAX_ARGS	16

static struct {
	const char *name;
	long value;
} args[MAX_ARGS];
static int nr_args;

char reply[REPLY_BYTES];

const char *parse(char *line)
{
	const char *verb = strsep(&line, " ");

	for (nr_args = 0; line; nr_args++) {
		char *value = strsep(&line, " ");
		const char *name = strsep(&value, "=");

		if (nr_args == MAX_ARGS || !value)
			errx(1, "cannot take %s", name);
		args[nr_args].name = name;
		args[nr_args].value = strtol(value, NULL, 0);
	}
	return verb;
}

long arg(const char *name, long fallback)
{
	for (int i = 0; i < nr_args; i++)
		if (args[i].name[0] == name[0] && !strcmp(args[i].name, name))
			return args[i].value;
	return fallback;
}

void report(const char *name, long value)
{
	print("%s: %ld\n", name, value);
}
