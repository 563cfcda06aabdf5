// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Streams numbered messages over RC while the receiver grows and shrinks its
 * CQ with ibv_resize_cq(), and checks that each arrives once and in order.
 *
 * After each message the sender writes its count into the receiver's memory,
 * which tells the receiver how many CQEs are queued without polling them.
 */
#include <err.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WINDOW		60
#define SMALL_DEPTH	63
#define OTHER_DEPTH	511
#define ROUNDS		6
#define PER_ROUND	400
#define TOTAL		(ROUNDS * PER_ROUND)
#define IN_FLOW_EVERY	50
#define WORDS		16
#define RNR_120_US	7
#define RETRY_MOST	7
#define ACK_TIMEOUT_4_S	20
#define LONGEST_PAUSE_US 20000

struct counter_location {
	__u64 address;
	__u32 rkey;
};

static struct {
	__u32 message[WINDOW][WORDS];
	__u32 count[WINDOW];
	__u32 landed;
} memory;

static struct rdma_cm_id *id;
static struct ibv_mr *mr;
static struct ibv_cq *cq;
static unsigned int posted, polled, resizes;

static void check(int failed, const char *what)
{
	if (!failed)
		return;
	if (failed > 0)
		errno = failed;
	err(1, "%s", what);
}

static __u32 word(unsigned int number, unsigned int index)
{
	return (number * WORDS + index) * 0x9e3779b1;
}

static struct rdma_cm_id *endpoint(char *address, char *port, int flags)
{
	struct rdma_addrinfo hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_TCP };
	struct rdma_addrinfo *info;
	struct rdma_cm_id *made;

	if (rdma_getaddrinfo(address, port, &hints, &info))
		errx(1, "%s port %s is no address", address, port);
	check(rdma_create_ep(&made, info, NULL, NULL), "rdma_create_ep");
	rdma_freeaddrinfo(info);
	return made;
}

/* A provider that sizes CQs by itself may add a resize, or find one needless. */
static void count_resize(int before)
{
	resizes += cq->cqe != before;
}

static void create_queues(void)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 2 * WINDOW, .max_recv_wr = WINDOW,
			 .max_send_sge = 1, .max_recv_sge = 1 },
	};
	__u8 timeout = ACK_TIMEOUT_4_S;

	cq = ibv_create_cq(id->verbs, SMALL_DEPTH, NULL, NULL, 0);
	if (!cq)
		err(1, "ibv_create_cq");
	attr.send_cq = cq;
	attr.recv_cq = cq;
	check(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
			      &timeout, sizeof(timeout)), "rdma_set_option");
	check(rdma_create_qp(id, NULL, &attr), "rdma_create_qp");
	count_resize(SMALL_DEPTH);
	mr = rdma_reg_write(id, &memory, sizeof(memory));
	if (!mr)
		err(1, "ibv_reg_mr");
}

static struct ibv_wc next_completion(void)
{
	unsigned int pause_us = 100;
	struct ibv_wc wc;
	int found;

	while (!(found = ibv_poll_cq(cq, 1, &wc))) {
		usleep(pause_us);
		if (pause_us < LONGEST_PAUSE_US)
			pause_us += pause_us / 4;
	}
	if (found < 0)
		errx(1, "ibv_poll_cq failed at completion %u", polled);
	if (wc.status)
		errx(1, "completion %u: %s", polled, ibv_wc_status_str(wc.status));
	if (wc.wr_id != polled)
		errx(1, "completion %lu came in place of %u", wc.wr_id, polled);
	polled++;
	return wc;
}

static void send_next(const struct counter_location *counter)
{
	__u32 *message = memory.message[posted % WINDOW];
	__u32 *count = &memory.count[posted % WINDOW];

	for (int i = 0; i < WORDS; i++)
		message[i] = word(posted, i);
	*count = posted + 1;
	check(rdma_post_send(id, NULL, message, sizeof(*memory.message), mr, 0),
	      "posting a send");
	check(rdma_post_write(id, (void *)(uintptr_t)posted, count, sizeof(*count), mr,
			      IBV_SEND_SIGNALED, counter->address, counter->rkey),
	      "posting a write");
	posted++;
}

static void run_sender(char *address, char *port)
{
	struct rdma_conn_param param = { .retry_count = RETRY_MOST,
					 .rnr_retry_count = RETRY_MOST };
	struct counter_location counter;

	id = endpoint(address, port, 0);
	create_queues();
	check(rdma_connect(id, &param), "rdma_connect");
	if (id->event->param.conn.private_data_len < sizeof(counter))
		errx(1, "the peer did not say where its counter is");
	memcpy(&counter, id->event->param.conn.private_data, sizeof(counter));
	while (polled < TOTAL) {
		while (posted < TOTAL && posted - polled < WINDOW)
			send_next(&counter);
		next_completion();
	}
	printf("sent: %u\n", polled);
	check(rdma_disconnect(id), "rdma_disconnect");
}

static void post_receives(unsigned int limit)
{
	for (; posted < limit && posted - polled < WINDOW; posted++)
		check(rdma_post_recv(id, (void *)(uintptr_t)posted,
				     memory.message[posted % WINDOW],
				     sizeof(*memory.message), mr), "posting a receive");
}

static void receive_next(void)
{
	struct ibv_wc wc = next_completion();

	if (wc.opcode != IBV_WC_RECV || wc.byte_len != sizeof(*memory.message))
		errx(1, "completion %lu has opcode %d and %u bytes", wc.wr_id,
		     wc.opcode, wc.byte_len);
	for (int i = 0; i < WORDS; i++)
		if (memory.message[wc.wr_id % WINDOW][i] != word(wc.wr_id, i))
			errx(1, "message %lu is garbled", wc.wr_id);
}

static void resize(int depth)
{
	int before = cq->cqe;

	check(ibv_resize_cq(cq, depth), "ibv_resize_cq");
	if (cq->cqe < depth)
		errx(1, "asked for %d entries and got %d", depth, cq->cqe);
	count_resize(before);
}

/* One resize with a known backlog, then several that race with the sender. */
static void receive_round(unsigned int round)
{
	int depth = round % 2 ? SMALL_DEPTH : (1024 << round) - 1;
	unsigned int end = polled + PER_ROUND;
	int before = cq->cqe;

	post_receives(polled + WINDOW - 7 * round);
	while (__atomic_load_n(&memory.landed, __ATOMIC_ACQUIRE) != posted)
		usleep(10000);
	resize(depth);
	printf("resized %d -> %d with %u queued\n", before, cq->cqe, posted - polled);

	while (polled < end) {
		receive_next();
		post_receives(end);
		if (polled % IN_FLOW_EVERY == 0)
			resize(cq->cqe == OTHER_DEPTH ? depth : OTHER_DEPTH);
	}
}

static void run_receiver(char *address, char *port)
{
	struct rdma_cm_id *listener = endpoint(address, port, RAI_PASSIVE);
	struct ibv_qp_attr attr = { .min_rnr_timer = RNR_120_US };
	struct counter_location counter = { (uintptr_t)&memory.landed, 0 };
	struct rdma_conn_param param = {
		.private_data = &counter,
		.private_data_len = sizeof(counter),
		.responder_resources = 1,
		.rnr_retry_count = RETRY_MOST,
	};
	struct rdma_cm_event *event;
	struct ibv_wc wc;

	check(rdma_listen(listener, 1), "rdma_listen");
	puts("listening");
	check(rdma_get_request(listener, &id), "rdma_get_request");
	create_queues();
	counter.rkey = mr->rkey;
	post_receives(WINDOW);
	check(rdma_accept(id, &param), "rdma_accept");
	check(ibv_modify_qp(id->qp, &attr, IBV_QP_MIN_RNR_TIMER), "ibv_modify_qp");

	for (unsigned int round = 0; round < ROUNDS; round++)
		receive_round(round);

	/* The QP has to outlive the sender's wait for its last ACK. */
	check(rdma_get_cm_event(id->channel, &event), "rdma_get_cm_event");
	rdma_ack_cm_event(event);
	check(rdma_disconnect(id), "rdma_disconnect");
	if (ibv_poll_cq(cq, 1, &wc))
		errx(1, "a completion came after the last message");
	printf("resizes: %u\nreceived: %u\n", resizes, polled);
}

int main(int argc, char **argv)
{
	int linger = argc == 5 && !strcmp(argv[4], "--linger");

	setlinebuf(stdout);
	if (argc - linger == 4 && !strcmp(argv[1], "send"))
		run_sender(argv[2], argv[3]);
	else if (argc - linger == 4 && !strcmp(argv[1], "receive"))
		run_receiver(argv[2], argv[3]);
	else
		errx(2, "usage: resize_cq send|receive ADDRESS PORT [--linger]");
	/* Keeps the CQ alive, for comparison with the model's view of it. */
	if (linger)
		pause();
	return 0;
}
