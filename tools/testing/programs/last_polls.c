// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * last_polls DEVICE [NAME=NUMBER...]: poll a CQ until that fails, and say what came before.
 *
 * cqe, sends, receives	the CQ's size, and the requests that are posted at the start
 * batch		the most completions to ask for at once
 * sleep=1		take one batch for each event on a completion channel
 * late=1		wait for SIGUSR1 before the first poll
 * fork=1		open the device, and leave the rest to a child that waits for SIGUSR1
 */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loop.h"

#define MOST_AT_ONCE 64

static char **arguments;
static int successes, flushes;

static int option(const char *name, int otherwise)
{
	return number_among(arguments, name, otherwise);
}

/* Each queue completes in order, and nothing succeeds after a flush. */
static void take(const struct ibv_wc *wc)
{
	static uint64_t due[2] = { 0, 1 };

	if (wc->wr_id != due[wc->wr_id % 2])
		errx(1, "request %lu completed out of turn", (unsigned long)wc->wr_id);
	due[wc->wr_id % 2] += 2;

	if (wc->status == IBV_WC_WR_FLUSH_ERR)
		flushes++;
	else if (wc->status || flushes)
		errx(1, "status %s after %d flushes", ibv_wc_status_str(wc->status), flushes);
	else
		successes++;
}

static void poll_to_the_end(struct ibv_cq *cq, int batch)
{
	struct ibv_wc wcs[MOST_AT_ONCE];
	void *unused;
	int polled;

	do {
		if (cq->channel) {
			if (ibv_get_cq_event(cq->channel, &cq, &unused))
				err(1, "waiting for an event");
			ibv_ack_cq_events(cq, 1);
			ibv_req_notify_cq(cq, 0);
		}
		polled = ibv_poll_cq(cq, batch, wcs);
		for (int i = 0; i < polled; i++)
			take(&wcs[i]);
		if (polled > 0)
			printf("polled %d\n", successes + flushes);
	} while (polled >= 0);
}

/* Only those that have come by now. */
static void print_events(struct ibv_context *context)
{
	struct ibv_async_event event;

	fcntl(context->async_fd, F_SETFL, O_NONBLOCK);
	while (!ibv_get_async_event(context, &event)) {
		printf("event: %d\n", event.event_type);
		ibv_ack_async_event(&event);
	}
}

static void leave_it_to_a_child(void)
{
	int status;

	if (!fork()) {
		pause_as("forked");
		return;
	}
	signal(SIGUSR1, SIG_IGN);
	wait(&status);
	exit(!!status);
}

int main(int argc, char **argv)
{
	struct ibv_comp_channel *channel = NULL;
	struct ibv_context *context;
	static char buffer[8];
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	struct ibv_qp *qp;

	if (argc < 2)
		errx(2, "usage: DEVICE [NAME=NUMBER...]");
	arguments = argv + 2;
	setlinebuf(stdout);

	context = open_by_name(argv[1]);
	pd = ibv_alloc_pd(context);
	if (option("fork", 0))
		leave_it_to_a_child();
	if (option("sleep", 0))
		channel = ibv_create_comp_channel(context);
	mr = pd ? ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE) : NULL;
	cq = mr ? ibv_create_cq(context, option("cqe", 255), NULL, channel, 0) : NULL;
	qp = cq ? create_loop(pd, cq, 128) : NULL;
	errno = qp ? connect_loop(qp) : errno;
	if (errno)
		err(1, "making the queues");

	ibv_req_notify_cq(cq, 0);
	for (int i = 0; i < option("receives", 0); i++)
		post_to_loop(qp, mr, 2 * i, buffer, sizeof(buffer));
	for (int i = 0; i < option("sends", 0); i++)
		post_to_loop(qp, mr, 2 * i + 1, buffer, sizeof(buffer));
	if (option("late", 0))
		pause_as("posted");
	else
		puts("posted");

	poll_to_the_end(cq, option("batch", MOST_AT_ONCE));
	print_events(context);
	printf("%d succeeded, %d flushed\n", successes, flushes);
	return 0;
}
