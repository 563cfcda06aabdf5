// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One thread posts and polls, while another resizes the CQs and has QPs come and go. */

#include <sched.h>

#include "program.h"

#define CHANGES 150

static bool finished;

static void yield(enum moment moment)
{
	if (moment == IN_RESIZE)
		sched_yield();
}

static void *change(void *seed)
{
	int i;

	seed_thread(*(u64 *)seed);
	for (i = 0; i < CHANGES; i++) {
		struct qp *qp = create_qp();

		resize_cq(&program.cqs[below(CQS)]);
		/* In RTS it would take receives from an SRQ, and the model has no lock. */
		check(!move_qp(qp, IBV_QPS_INIT));
		destroy_qp(qp);
	}
	__atomic_store_n(&finished, true, __ATOMIC_RELEASE);
	return NULL;
}

static void run(bool thread_domain)
{
	struct qp *qps[4];
	u64 seed = any();
	pthread_t thread;
	int i;

	program = (struct program){ .most_depth = 40 };
	open_all(thread_domain);
	for (i = 0; i < ARRAY_SIZE(qps); i++) {
		qps[i] = create_qp();
		/* A send queue that is full of unsignalled requests is of no more use. */
		if (qps[i]->signals_all)
			connect_qp(qps[i]);
		else
			destroy_qp(qps[i--]);
	}

	card.meddle = yield;
	finished = false;
	check(!pthread_create(&thread, NULL, change, &seed));
	do {
		post_sends(qps[below(ARRAY_SIZE(qps))], 1 + below(8));
		post_receives(qps[below(ARRAY_SIZE(qps))], 1 + below(8));
		card_run(below(24));
		if (poll_some(&program.cqs[below(CQS)], 1 + below(24)))
			saw("poll beside a thread");
	} while (!__atomic_load_n(&finished, __ATOMIC_ACQUIRE));
	check(!pthread_join(thread, NULL));
	settle();
	close_all();
}

void test_threads(void)
{
	run(false);
	run(true);
}
