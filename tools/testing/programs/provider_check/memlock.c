// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * memlock	As a user who may lock 2 MiB: what a CQ's growth takes of that, and that the
 *		program can still have all of the rest, to the last page.
 * forked	A child that opens the device has a budget of its own, and leaves its parent's
 *		CQs alone.
 */
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "check.h"

#define LIMIT		(2 << 20)
#define NOBODY		65534

static long pinned(void)
{
	FILE *status = NEED(fopen("/proc/self/status", "r"));
	char line[128];
	long kib = -1;

	while (fgets(line, sizeof(line), status) && sscanf(line, "VmPin: %ld", &kib) != 1)
		;
	fclose(status);
	return kib << 10;
}

static struct ibv_mr *region(long bytes)
{
	void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return ibv_reg_mr(pd, start, bytes, IBV_ACCESS_LOCAL_WRITE);
}

/* More completions than the program's own ring would hold. */
static void queue_completions(struct ibv_qp *qp, int messages)
{
	for (int i = 0; i < messages; i++) {
		CHECK(!post_recv(qp, i, piece(memory, 8)));
		CHECK(!post_send(qp, (struct ibv_send_wr){ .imm_data = i }, piece(memory + 1, 8)));
	}
	usleep(500000);
}

void memlock(void)
{
	struct ibv_cq *cq = make_cq(15, NULL), *large;
	struct ibv_qp *qp, *deep;
	struct ibv_mr *rest;
	long grown, room;

	CHECK(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ LIMIT, LIMIT }) && !setuid(NOBODY));
	qp = make_qp(IBV_QPT_RC, cq, NULL, 1024);
	CHECK(cq->cqe == 4095);

	/* A ring of 8,191 would be all of the budget, without the one that it replaces. */
	deep = make_qp(IBV_QPT_RC, cq, NULL, 2048);
	CHECK(!ibv_destroy_qp(make_qp(IBV_QPT_RC, cq, NULL, 1)));
	CHECK(cq->cqe == 4095 && !ibv_destroy_qp(deep));

	grown = (cq->cqe + 1) * 32;
	room = LIMIT - (pinned() - grown);
	queue_completions(qp, 100);

	/* Nothing is given back for a region that is too large anyway. */
	CHECK(!region(room + getpagesize()) && errno == ENOMEM && cq->cqe == 4095);
	rest = NEED(region(room));
	CHECK(cq->cqe == 15 && pinned() == LIMIT);
	for (unsigned int i = 0; i < 100; i++)
		CHECK(poll_one(cq).imm_data == i);

	CHECK(!ibv_dereg_mr(rest) && cq->cqe == 4095);

	/* Likewise for a queue, and what that leaves goes back to the CQ. */
	rest = NEED(region(room - grown - getpagesize()));
	large = make_cq(2047, NULL);
	CHECK(cq->cqe == 2047);
	CHECK(!ibv_destroy_cq(large) && cq->cqe >= 2047);
	CHECK(!ibv_dereg_mr(rest) && cq->cqe == 4095);
}

static void use_up_the_limit(void)
{
	struct ibv_cq *cq;

	set_up(ibv_get_device_name(context->device));
	CHECK(!setuid(NOBODY));
	cq = make_cq(15, NULL);
	make_qp(IBV_QPT_RC, cq, NULL, 512);
	make_qp(IBV_QPT_RC, cq, NULL, 512);
	CHECK(cq->cqe == 4095);
	CHECK(region(LIMIT - pinned() + (cq->cqe + 1) * 32) && cq->cqe == 15);
}

void forked(void)
{
	struct ibv_cq *cq = make_cq(15, NULL);
	struct ibv_qp *qp;
	int status;

	CHECK(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ LIMIT, LIMIT }));
	qp = make_qp(IBV_QPT_RC, cq, NULL, 1024);
	if (!fork()) {
		use_up_the_limit();
		_exit(0);
	}
	CHECK(wait(&status) > 0 && !status);

	queue_completions(qp, 100);
	for (unsigned int i = 0; i < 100; i++)
		CHECK(poll_one(cq).imm_data == i);
}
