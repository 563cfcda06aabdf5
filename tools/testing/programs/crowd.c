// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * crowd DEVICE CONTEXTS MAPPINGS: hold contexts, each with a CQ, and further mappings of
 * their doorbells, until SIGUSR1.
 */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "loop.h"

int main(int argc, char **argv)
{
	int contexts = argc == 4 ? atoi(argv[2]) : 0;
	struct rlimit files = { 2 * contexts + 64, 2 * contexts + 64 };

	if (contexts < 1)
		errx(2, "usage: DEVICE CONTEXTS MAPPINGS");
	if (setrlimit(RLIMIT_NOFILE, &files))
		err(1, "setrlimit");

	for (int i = 0; i < contexts; i++) {
		struct ibv_context *context = open_by_name(argv[1]);

		if (!ibv_create_cq(context, 1, NULL, NULL, 0))
			err(1, "CQ %d", i);
		for (int mapping = i; mapping < atoi(argv[3]); mapping += contexts)
			if (mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, context->cmd_fd, 0) ==
			    MAP_FAILED)
				err(1, "mapping %d", mapping);
	}
	pause_as("crowded");
	return 0;
}
