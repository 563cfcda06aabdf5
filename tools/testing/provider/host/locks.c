// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A queue's lock alone.  Races are too rare in traffic to show that it keeps threads apart. */

#include <unistd.h>

#include "check.h"
#undef BIT
#include "../../../../providers/mthca/kernel.h"
#include "../../../../providers/mthca/lock.h"

#define TERM		2
#define VISITS		20000

static const u32 term = TERM;
static struct mthca_lock lock;
static bool quick_inside, finished;

static void *visit(void *times)
{
	for (long i = 0; i < (long)times; i++) {
		mthca_lock(&lock);
		for (int look = 0; look < 20; look++)
			check(!READ_ONCE(quick_inside));
		mthca_unlock(&lock, TERM);
		for (u32 pause = below(200); pause; pause--)
			check(!READ_ONCE(finished));
	}
	store_release(&finished, true);
	return NULL;
}

static void start_visits(pthread_t *thread, long times)
{
	finished = false;
	check(!pthread_create(thread, NULL, visit, (void *)times));
}

static void run(bool thread_domain)
{
	pthread_t thread;

	mthca_lock_init(&lock, &term, thread_domain);
	check_equal(lock.unshared, thread_domain);
	check(!mthca_enter(&lock));
	mthca_lock(&lock);
	mthca_unlock(&lock, TERM);

	/* The slow way waits for as long as the quick one is in use. */
	check(mthca_enter(&lock));
	WRITE_ONCE(quick_inside, true);
	start_visits(&thread, 1);
	while (READ_ONCE(lock.pass))
		usleep(100);
	usleep(20000);
	WRITE_ONCE(quick_inside, false);
	mthca_leave(&lock);
	check(!pthread_join(thread, NULL));

	start_visits(&thread, VISITS);
	while (!load_acquire(&finished)) {
		if (!mthca_enter(&lock))
			continue;
		for (int look = 0; look < 20; look++)
			WRITE_ONCE(quick_inside, true);
		WRITE_ONCE(quick_inside, false);
		mthca_leave(&lock);
	}
	check(!pthread_join(thread, NULL));
}

void test_locks(void)
{
	run(false);
	run(true);
}
