/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The lock of a queue, which has a quick way in and a slow one.
 *
 * Posting and polling enter by the quick way.  That is open only while the lock's pass equals
 * the term in the card's status, so one comparison finds a reset, a queue that needs care,
 * and somebody who has come the slow way.  In a thread domain, entering is a plain store.
 *
 * Everything else takes the slow way, in the order of arrival.  That also works from outside
 * a thread domain, where membarrier() makes up for the barrier that the domain's thread omits.
 */
#ifndef MTHCA_LOCK_H
#define MTHCA_LOCK_H

struct mthca_lock {
	const u32 *term;
	u32 pass;		/* 0 shuts the quick way */
	bool unshared;		/* only one thread at a time comes the quick way */
	bool entered;
	u32 next_turn;
	u32 turn;
};

static __always_inline void mthca_spin_lock(bool *held)
{
	while (unlikely(__atomic_exchange_n(held, true, __ATOMIC_ACQUIRE)))
		while (READ_ONCE(*held))
			;
}

static __always_inline void mthca_spin_unlock(bool *held)
{
	store_release(held, false);
}

/* The term is read plainly, which saves an instruction.  The first load keeps it fresh. */
static __always_inline bool mthca_is_open(const struct mthca_lock *lock)
{
	u32 pass = load_acquire(&lock->pass);

	return likely(pass == *lock->term);
}

static __always_inline void mthca_leave(struct mthca_lock *lock)
{
	mthca_spin_unlock(&lock->entered);
}

/* False if the quick way is shut.  A caller may know that the lock is @unshared. */
static __always_inline bool __mthca_enter(struct mthca_lock *lock, bool unshared)
{
	if (likely(unshared)) {
		WRITE_ONCE(lock->entered, true);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
	} else {
		mthca_spin_lock(&lock->entered);
	}

	if (mthca_is_open(lock))
		return true;
	mthca_leave(lock);
	return false;
}

static __always_inline bool mthca_enter(struct mthca_lock *lock)
{
	return __mthca_enter(lock, lock->unshared);
}

void mthca_lock_init(struct mthca_lock *lock, const u32 *term, bool unshared);
bool mthca_lock_reopens(struct mthca_lock *lock);
void mthca_lock_as_owner(struct mthca_lock *lock);
void mthca_lock(struct mthca_lock *lock);
void mthca_lock_yield(struct mthca_lock *lock);
void mthca_unlock(struct mthca_lock *lock, u32 pass);
void mthca_pause(unsigned int *rounds);

#endif
