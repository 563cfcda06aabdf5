// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The slow way into a queue's lock. */

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lock.h"

#define ROUNDS_BEFORE_SLEEP	20000

static bool try_membarrier(int command)
{
	return !syscall(SYS_membarrier, command, 0, 0);
}

/* The quick way stays shut until the first mthca_unlock(). */
void mthca_lock_init(struct mthca_lock *lock, const u32 *term, bool unshared)
{
	*lock = (struct mthca_lock){
		.term = term,
		.unshared = unshared && try_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED),
	};
}

/* One round of waiting for a thread that may need this CPU, or have a lower priority. */
void mthca_pause(unsigned int *rounds)
{
	if (++*rounds > ROUNDS_BEFORE_SLEEP)
		nanosleep(&(struct timespec){ .tv_nsec = 1000 }, NULL);
}

static void await_turn(struct mthca_lock *lock)
{
	u32 turn = __atomic_fetch_add(&lock->next_turn, 1, __ATOMIC_RELAXED);
	unsigned int rounds = 0;

	while (load_acquire(&lock->turn) != turn)
		mthca_pause(&rounds);
}

static void end_turn(struct mthca_lock *lock)
{
	store_release(&lock->turn, lock->turn + 1);
}

/*
 * Wait for those who came the slow way before, and say whether they have left the quick way
 * open.  If it were not tried again, two threads would keep it shut for each other for ever.
 */
bool mthca_lock_reopens(struct mthca_lock *lock)
{
	bool open;

	await_turn(lock);
	open = mthca_is_open(lock);
	end_turn(lock);
	return open;
}

static void shut_quick_way(struct mthca_lock *lock, bool by_owner)
{
	unsigned int rounds = 0;

	if (!lock->pass)
		return;
	WRITE_ONCE(lock->pass, 0);

	if (!lock->unshared) {
		while (__atomic_exchange_n(&lock->entered, true, __ATOMIC_ACQUIRE))
			mthca_pause(&rounds);
		mthca_leave(lock);
	} else if (!by_owner) {
		try_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
		while (load_acquire(&lock->entered))
			mthca_pause(&rounds);
	}
}

/* For the thread that would be allowed to come the quick way. */
void mthca_lock_as_owner(struct mthca_lock *lock)
{
	await_turn(lock);
	shut_quick_way(lock, true);
}

void mthca_lock(struct mthca_lock *lock)
{
	await_turn(lock);
	shut_quick_way(lock, false);
}

/* Let those who are waiting have their turns, between two steps of a long job. */
void mthca_lock_yield(struct mthca_lock *lock)
{
	if (READ_ONCE(lock->next_turn) == lock->turn + 1)
		return;

	end_turn(lock);
	mthca_lock(lock);
}

/* The quick way is then open for as long as the term is @pass. */
void mthca_unlock(struct mthca_lock *lock, u32 pass)
{
	store_release(&lock->pass, pass);
	end_turn(lock);
}
