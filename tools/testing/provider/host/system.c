// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the provider gets in place of some of the C library's calls. */

#include <sys/mman.h>
#include <sys/resource.h>

#include "fake.h"

struct machine machine;

void *__wrap_calloc(size_t count, size_t size)
{
	void *start = step_fails() ? NULL : reallocarray(NULL, count, size);

	if (start)
		return memset(start, 0, count * size);
	errno = ENOMEM;
	return NULL;
}

/* Rings come from the heap, where the sanitizer watches over them. */
void *__wrap_mmap(void *hint, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	if (step_fails()) {
		errno = ENOMEM;
		return MAP_FAILED;
	}

	__atomic_add_fetch(&machine.mappings, 1, __ATOMIC_RELAXED);
	if (flags & MAP_ANONYMOUS)
		return memset(aligned_alloc(PAGE, bytes), 0, bytes);
	return offset == MTHCA_STATUS_PAGE * PAGE ? (void *)&card.status : machine.doorbells;
}

int __wrap_munmap(void *start, size_t bytes)
{
	__atomic_sub_fetch(&machine.mappings, 1, __ATOMIC_RELAXED);
	if (start != &card.status && start != machine.doorbells)
		free(start);
	return 0;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	*time = (struct timespec){ .tv_sec = machine.seconds };
	return 0;
}

int __wrap_getrlimit(int resource, struct rlimit *limit)
{
	*limit = (struct rlimit){ RLIM_INFINITY, RLIM_INFINITY };
	return 0;
}
