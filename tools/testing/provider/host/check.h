/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What all parts of the test use. */
#ifndef HOST_CHECK_H
#define HOST_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ccan/array_size.h>
#include <ccan/minmax.h>
#include <infiniband/driver.h>

#define u8	__u8
#define u16	__u16
#define u32	__u32
#define u64	__u64
#define BIT(n)	(1U << (n))
#define GIB_2	BIT(31)

#define check(truth) ((truth) ? (void)0 : fail(__FILE__, __LINE__, #truth, 0, 0))
#define check_equal(a, b) ({							\
	u64 one = (a), other = (b);						\
										\
	if (one != other)							\
		fail(__FILE__, __LINE__, #a " == " #b, one, other);		\
})

/* main.c */
void fail(const char *file, int line, const char *claim, u64 one, u64 other);
void seed_thread(u64 seed);
u64 any(void);
void saw(const char *what);

static inline u32 below(u32 limit)
{
	return any() % limit;
}

static inline bool one_in(u32 odds)
{
	return odds && !below(odds);
}

static inline u64 mix(u64 hash, u64 value)
{
	hash = (hash ^ hash >> 29 ^ value) * 0x9e3779b97f4a7c15ULL;
	return hash + 1;
}

static inline u64 mix_bytes(u64 hash, const u8 *bytes, size_t count)
{
	while (count--)
		hash = mix(hash, *bytes++);
	return hash;
}

/* The parts.  Each call is one round. */
void test_builders(void);
void test_laps(void);
void test_rings(void);
void test_resets(void);
void test_refused_resumes(void);
void test_nonsense(void);
void test_threads(void);
void test_locks(void);
void test_failures(void);
void show_settings(void);

#endif
