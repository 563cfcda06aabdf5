// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Numbered messages through QPs that share a CQ.
 *
 * join		40 QPs join a CQ of 15 entries and post 64 requests each, while a thread polls
 *		it too slowly to keep up.  With linger=1, SIGUSR1 ends it.
 * shake	For seconds=N, or more if too little has happened, two threads post and poll
 *		while a third resizes, and has QPs come and go.  With domain=1 it is one thread
 *		that posts and polls.
 * quiet	Messages between two calls of getppid(), for strace to find.
 */
#include <time.h>

#include "check.h"

#define QPS		40
#define DEPTH		32
#define BATCH		16

/* A request's id has its QP, whether it is a send, and its number in its queue. */
#define ID(stream, number)	((uint64_t)(stream) << 32 | (number))

static struct ibv_qp *qps[QPS];
static struct ibv_cq *cq;
static long completions;
static bool stopping;

/* One queue.  Two threads that poll see its completions in order, but each only some. */
static struct stream {
	uint32_t posted;
	uint32_t completed;
	uint32_t last[DEPTH];	/* one more than the number that has last completed in each slot */
} streams[2 * QPS];

#define LOAD(x)	__atomic_load_n(&(x), __ATOMIC_ACQUIRE)
#define ADD(x)	__atomic_add_fetch(&(x), 1, __ATOMIC_ACQ_REL)

static bool has_room(struct stream *stream)
{
	uint32_t number = stream->posted;

	return number < DEPTH || LOAD(stream->last[number % DEPTH]) == number - DEPTH + 1;
}

/* Post one ring of requests at most, even if a poller makes room meanwhile. */
static void fill_qp(int qp)
{
	struct stream *recvs = &streams[2 * qp], *sends = recvs + 1;

	for (int i = 0; i < DEPTH && has_room(recvs) && has_room(sends); i++) {
		uint32_t number = sends->posted;

		ADD(recvs->posted);
		ADD(sends->posted);
		CHECK(!post_recv(qps[qp], ID(2 * qp, number), piece(memory, 64)));
		CHECK(!post_send(qps[qp], (struct ibv_send_wr){
			.wr_id = ID(2 * qp + 1, number),
			.send_flags = IBV_SEND_SIGNALED,
			.imm_data = number,
		}, piece(memory + 8, 1 + number % 64)));
	}
}

/* @seen has, for each stream, one more than the last number that this thread has polled. */
static int take_some(uint32_t *seen, int most)
{
	struct ibv_wc wcs[BATCH];
	int polled = poll_some(cq, most, wcs);

	if (polled < 0)
		errx(1, "the poll failed after %ld completions", completions);
	for (struct ibv_wc *wc = wcs; wc < wcs + polled; wc++) {
		uint32_t index = wc->wr_id >> 32, number = wc->wr_id;
		struct stream *stream = &streams[index];

		CHECK(!wc->status && index < 2 * QPS && wc->qp_num == qps[index / 2]->qp_num);
		CHECK(number >= seen[index] && number < LOAD(stream->posted));
		CHECK(index % 2 ? wc->opcode == IBV_WC_SEND :
		      wc->imm_data == number && wc->byte_len == 1 + number % 64);
		CHECK(__atomic_exchange_n(&stream->last[number % DEPTH], number + 1,
					  __ATOMIC_ACQ_REL) ==
		      (number < DEPTH ? 0 : number - DEPTH + 1));
		seen[index] = number + 1;
		ADD(stream->completed);
		ADD(completions);
	}
	return polled;
}

static bool all_have_completed(void)
{
	for (struct stream *stream = streams; stream < streams + 2 * QPS; stream++)
		if (LOAD(stream->completed) != LOAD(stream->posted))
			return false;
	return true;
}

static void *poll_slowly(void *unused)
{
	uint32_t seen[2 * QPS] = {};

	while (LOAD(completions) < 2 * QPS * DEPTH) {
		take_some(seen, LOAD(stopping) ? BATCH : 1);
		usleep(2000);
	}
	return NULL;
}

static void await_child(pthread_t thread)
{
	CHECK(!pthread_join(thread, NULL));
}

void join(void)
{
	pthread_t poller;

	cq = make_cq(15, NULL);
	printf("entries: %d\n", cq->cqe);
	CHECK(!pthread_create(&poller, NULL, poll_slowly, NULL));
	for (int qp = 0; qp < QPS; qp++) {
		long waiting = 2L * qp * DEPTH - LOAD(completions);
		int before = cq->cqe;

		qps[qp] = make_qp(IBV_QPT_RC, cq, NULL, DEPTH);
		if (cq->cqe != before)
			printf("grew %d -> %d with %ld outstanding\n", before, cq->cqe, waiting);
		fill_qp(qp);
	}
	__atomic_store_n(&stopping, true, __ATOMIC_RELEASE);
	await_child(poller);
	printf("received: %ld\n", completions);
	if (option("linger", 0))
		pause_as("lingering");

	CHECK(all_have_completed() && !poll_some(cq, 1, &(struct ibv_wc){}));
	for (int qp = 0; qp < QPS; qp++)
		CHECK(!ibv_destroy_qp(qps[qp]));
	printf("entries at the end: %d\n", cq->cqe);
	CHECK(!ibv_destroy_cq(cq));
}

/* Each has two QPs to post to. */
static void *keep_busy(void *first)
{
	unsigned int seed = (long)first;
	uint32_t seen[2 * QPS] = {};

	while (!LOAD(stopping)) {
		fill_qp((long)first);
		fill_qp((long)first + 1);
		if (!take_some(seen, 1 + rand_r(&seed) % BATCH) || !(rand_r(&seed) % 8))
			usleep(100);
	}
	return NULL;
}

/* The CQ grows for it, and is purged and shrinks when it goes. */
static void come_and_go(int depth)
{
	struct ibv_qp *qp = make_qp(IBV_QPT_RC, cq, NULL, depth);

	CHECK(!ibv_destroy_qp(qp));
}

void shake(void)
{
	long threads = option("domain", 0) ? 1 : 2, resizes = 0;
	time_t end = time(NULL) + option("seconds", 1);
	uint32_t seen[2 * QPS] = {};
	unsigned int seed = 1;
	pthread_t busy[2];

	cq = make_cq(15, NULL);
	for (int qp = 0; qp < 2 * threads; qp++)
		qps[qp] = make_qp(IBV_QPT_RC, cq, NULL, DEPTH);
	for (long i = 0; i < threads; i++)
		CHECK(!pthread_create(&busy[i], NULL, keep_busy, (void *)(2 * i)));

	while (time(NULL) <= end || resizes < 100 || LOAD(completions) < 1000) {
		int before = cq->cqe, cqe = 1 + rand_r(&seed) % (2 << rand_r(&seed) % 13);

		CHECK(!ibv_resize_cq(cq, cqe));
		CHECK(cq->cqe >= cqe && cq->cqe >= 4 * threads * DEPTH);
		resizes += cq->cqe != before;
		if (!(rand_r(&seed) % 8))
			come_and_go(1 << rand_r(&seed) % 11);
	}

	__atomic_store_n(&stopping, true, __ATOMIC_RELEASE);
	for (long i = 0; i < threads; i++)
		await_child(busy[i]);
	while (!all_have_completed())
		take_some(seen, BATCH);
	printf("resizes: %ld\nreceived: %ld\n", resizes, completions);
}

void quiet(void)
{
	uint32_t seen[2 * QPS] = {};

	cq = make_cq(15, NULL);
	qps[0] = make_qp(IBV_QPT_RC, cq, NULL, DEPTH);

	getppid();
	while (completions < 1000) {
		fill_qp(0);
		take_some(seen, BATCH);
		CHECK(!ibv_req_notify_cq(cq, 1));
	}
	getppid();
}
