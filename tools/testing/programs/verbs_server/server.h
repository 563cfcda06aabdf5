/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Requests and replies have the form of modules/kit_command.h. */
#ifndef SERVER_H
#define SERVER_H

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REPLY_BYTES	4096

extern char reply[REPLY_BYTES];

#define print(...) snprintf(strchr(reply, 0), REPLY_BYTES - strlen(reply), __VA_ARGS__)

/* Return the verb.  @line must outlive the request. */
const char *parse(char *line);
long arg(const char *name, long fallback);
void report(const char *name, long value);

/* Return 0 or a negative errno. */
int user_request(const char *request);

#endif
