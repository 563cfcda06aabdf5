/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The user verbs as the kernel takes them, with no library to keep them sane. */
#ifndef RAW_H
#define RAW_H

#include <err.h>
#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mthca-abi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PAGE		4096
#define MOST_OBJECTS	8

enum kind { NOTHING, PD, MR, CQ, SRQ, QP, KINDS };

/* What is wrong with a call. */
enum twist {
	PLAIN,
	SHORT_REQUEST,
	SHORT_REPLY,
	UNWRITABLE_REPLY,
	FOREIGN_PD,
	INDEX_BEYOND,
	WILD,
	TWISTS
};

struct object {
	uint32_t handle;
	uint32_t number;	/* a PD's for the card, or a region's key */
	uint8_t type;		/* of a QP, as are the rest */
	uint8_t state;
	bool member;
};

struct context {
	int fd;
	struct context *other;
	uint32_t records;
	/* These two stay, and hold all rings. */
	struct object pd, rings;
	struct object objects[KINDS][MOST_OBJECTS];
	unsigned int counts[KINDS];
};

struct call {
	struct context *context;
	enum twist twist;
	struct object *subject;
	/* The bytes of the core's parts, and of the driver's that follow them. */
	size_t core_in, own_in, core_out, own_out;
	uint64_t request[32];
	uint32_t reply[128];
};

struct verb {
	const char *name;
	unsigned int command;
	/* False if the context lacks the objects for it. */
	bool (*build)(struct call *call);
	enum kind makes, ends;
	unsigned int weight;
	/* For the two that are no command on the context's own file. */
	int (*issue)(const struct verb *verb, struct call *call);
};

extern const char *device;
extern const struct verb verbs[];

static inline uint32_t draw(uint32_t end)
{
	return (uint32_t)mrand48() % end;
}

/* call.c */
int write_command(const struct verb *verb, struct call *call, int fd);
int attempt(const struct verb *verb, struct context *context, enum twist twist);
void open_context(struct context *context);
const struct verb *find_verb(const char *name);

/* harass.c */
void rearm(struct context *context, long times);
void lend_ring(struct context *context, long access);
void linger_in_resize(struct context *context, long access);
void race(struct context *context, long count);

#endif
