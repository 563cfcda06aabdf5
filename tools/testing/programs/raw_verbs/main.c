// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * raw_verbs DEVICE fuzz SEED CALLS	prints "VERB: SUCCESSES FAILURES"
 * raw_verbs DEVICE TWIST VERB...	prints "VERB: ERRNO", each after a sound call
 * raw_verbs DEVICE rearm|race COUNT	see harass.c
 * raw_verbs DEVICE ring|resize ACCESS	likewise
 */
#include "raw.h"

#define CALLS_PER_CONTEXT	4000
#define MOST_VERBS		32

static const char *const twists[TWISTS] = {
	"plain", "short-request", "short-reply", "unwritable-reply", "foreign-pd", "index-beyond",
	"wild"
};

const char *device;
static struct context contexts[2] = { { .other = &contexts[1] }, { .other = &contexts[0] } };

static const struct verb *any_verb(void)
{
	const struct verb *verb;
	unsigned int total = 0;

	for (verb = verbs; verb->name; verb++)
		total += verb->weight;
	total = draw(total);
	for (verb = verbs; total >= verb->weight; verb++)
		total -= verb->weight;
	return verb;
}

static void fuzz(long seed, long calls)
{
	long outcomes[MOST_VERBS][2] = {};

	srand48(seed);
	while (calls) {
		enum twist twist = draw(3) ? draw(2) ? WILD : draw(TWISTS) : PLAIN;
		struct context *context = &contexts[draw(2)];
		const struct verb *verb = any_verb();
		int error = attempt(verb, context, twist);

		if (error < 0)
			continue;
		outcomes[verb - verbs][!!error]++;
		if (!(--calls % CALLS_PER_CONTEXT))
			open_context(context);
	}
	for (const struct verb *verb = verbs; verb->name; verb++)
		printf("%s: %ld %ld\n", verb->name, outcomes[verb - verbs][0],
		       outcomes[verb - verbs][1]);
}

static void try_each(const char *twist_name, char **names)
{
	enum twist twist = PLAIN;

	while (strcmp(twists[twist], twist_name))
		if (++twist == TWISTS)
			errx(2, "there is no twist %s", twist_name);

	for (; *names; names++) {
		errno = attempt(find_verb(*names), contexts, PLAIN);
		if (errno)
			err(1, "a sound %s", *names);
		printf("%s: %d\n", *names, attempt(find_verb(*names), contexts, twist));
	}
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(2, "usage: DEVICE fuzz SEED CALLS | rearm|race|ring|resize N | TWIST VERB...");
	device = argv[1];
	open_context(&contexts[0]);
	open_context(&contexts[1]);
	if (argc == 5 && !strcmp(argv[2], "fuzz"))
		fuzz(atol(argv[3]), atol(argv[4]));
	else if (!strcmp(argv[2], "rearm"))
		rearm(contexts, atol(argv[3]));
	else if (!strcmp(argv[2], "race"))
		race(contexts, atol(argv[3]));
	else if (!strcmp(argv[2], "ring"))
		lend_ring(contexts, atol(argv[3]));
	else if (!strcmp(argv[2], "resize"))
		linger_in_resize(contexts, atol(argv[3]));
	else
		try_each(argv[2], argv + 3);
	return 0;
}
