// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * on_host PART tavor|memfree ROUNDS runs a part of the test, with the seed in MTHCA_SEED.
 * It ends by listing the cases that it has come across.
 */

#include <unistd.h>

#include "fake.h"

#define SECONDS_TO_HANG 120

static const struct {
	const char *name;
	void (*run)(void);
} parts[] = {
	{ "builders", test_builders },
	{ "laps", test_laps },
	{ "rings", test_rings },
	{ "resets", test_resets },
	{ "refused_resumes", test_refused_resumes },
	{ "nonsense", test_nonsense },
	{ "threads", test_threads },
	{ "locks", test_locks },
	{ "failures", test_failures },
	{ "settings", show_settings },
};

static unsigned long long seed = 1;
static int this_round;
static __thread u64 state;
static __thread const char *seen[64];

void fail(const char *file, int line, const char *claim, u64 one, u64 other)
{
	fprintf(stderr, "MTHCA_SEED=%llu, round %d: %s:%d: not so: %s\n", seed, this_round,
		basename(file), line, claim);
	if (one != other)
		fprintf(stderr, "They are %#llx and %#llx.\n", one, other);
	_exit(1);
}

void seed_thread(u64 value)
{
	state = value;
}

u64 any(void)
{
	u64 value = mix(mix(mix(++state, 1), 2), 3);

	return value ^ value >> 32;
}

void saw(const char *what)
{
	const char **entry = seen;

	while (*entry && *entry != what)
		entry++;
	*entry = what;
}

int main(int argc, char **argv)
{
	const char **entry;
	int part = 0;

	check(argc == 4);
	while (strcmp(parts[part].name, argv[1]))
		check(++part < ARRAY_SIZE(parts));
	card.memfree = !strcmp(argv[2], "memfree");
	if (getenv("MTHCA_SEED"))
		seed = strtoull(getenv("MTHCA_SEED"), NULL, 0);
	alarm(SECONDS_TO_HANG);

	for (; this_round < atoi(argv[3]); this_round++) {
		seed_thread(mix(mix(0, seed), this_round));
		parts[part].run();
	}
	for (entry = seen; *entry; entry++)
		puts(*entry);
	return 0;
}
