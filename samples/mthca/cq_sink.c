// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Receive any number of messages through one small CQ, which grows as peers
 * connect and shrinks as they leave.  It resizes the CQ itself, as a program
 * must under libmthca.
 *
 *	cc -o cq_sink cq_sink.c -libverbs -lrdmacm
 *	./cq_sink ADDRESS PORT PEERS
 *
 * A message is a 64-bit number.  Once PEERS peers have come and gone, their
 * count and sum are printed.  A peer should set rnr_retry_count to 7, which
 * makes it wait whenever it is ahead.
 */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>

#define RECEIVES 16

struct peer {
	struct ibv_mr *mr;
	struct slot {
		unsigned long long number;
		struct rdma_cm_id *id;
	} slots[RECEIVES];
};

static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static int peers, departed;
static unsigned long long messages, sum;

static void give_receive(struct slot *slot)
{
	struct peer *peer = slot->id->context;

	if (rdma_post_recv(slot->id, slot, &slot->number, sizeof(slot->number), peer->mr))
		err(1, "rdma_post_recv");
}

/* A receive is posted again only after its completion has left the CQ. */
static void drain(void)
{
	struct ibv_wc wc;
	int polled;

	while ((polled = ibv_poll_cq(cq, 1, &wc)) > 0) {
		struct slot *slot = (struct slot *)(uintptr_t)wc.wr_id;

		if (wc.status) {
			warnx("receive: %s", ibv_wc_status_str(wc.status));
			continue;
		}
		messages++;
		sum += slot->number;
		give_receive(slot);
	}
	if (polled < 0)
		errx(1, "cannot poll the CQ");
}

/* So the CQ never holds more than the receives that are posted. */
static int fit_cq(int count)
{
	errno = ibv_resize_cq(cq, (count ?: 1) * RECEIVES);
	if (errno) {
		warn("resize the CQ for %d peers", count);
		return -1;
	}
	printf("%d peers, %d entries\n", count, cq->cqe);
	return 0;
}

static void admit(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = RECEIVES, .max_recv_sge = 1 },
	};
	struct rdma_conn_param param = { .rnr_retry_count = 7 };
	struct peer *peer;

	/* Grow first: nothing repairs a CQ that has overrun. */
	if (fit_cq(peers + 1)) {
		rdma_reject(id, NULL, 0);
		rdma_destroy_id(id);
		return;
	}
	peers++;
	peer = calloc(1, sizeof(*peer));
	if (!peer || rdma_create_qp(id, NULL, &attr))
		err(1, "create a QP");
	id->context = peer;
	peer->mr = rdma_reg_msgs(id, peer->slots, sizeof(peer->slots));
	if (!peer->mr)
		err(1, "register memory");
	for (int i = 0; i < RECEIVES; i++) {
		peer->slots[i].id = id;
		give_receive(&peer->slots[i]);
	}
	if (rdma_accept(id, &param))
		err(1, "accept");
}

static void dismiss(struct rdma_cm_id *id)
{
	struct peer *peer = id->context;

	/* Destroying a QP discards the completions that it has left in the CQ. */
	drain();
	rdma_destroy_qp(id);
	rdma_dereg_mr(peer->mr);
	rdma_destroy_id(id);
	free(peer);
	departed++;
	/* Shrink last.  If that fails, the CQ is merely larger than it need be. */
	fit_cq(--peers);
}

static void on_connection_event(struct rdma_event_channel *events)
{
	struct rdma_cm_event *next, event;

	if (rdma_get_cm_event(events, &next))
		err(1, "get a connection event");
	event = *next;
	rdma_ack_cm_event(next);
	if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		admit(event.id);
	else if (!event.id->context)
		errx(1, "listener: %s", rdma_event_str(event.event));
	else if (event.event != RDMA_CM_EVENT_ESTABLISHED)
		dismiss(event.id);
}

static void on_completion_event(void)
{
	void *context;

	if (ibv_get_cq_event(channel, &cq, &context) || ibv_req_notify_cq(cq, 0))
		errx(1, "cannot arm the CQ");
	ibv_ack_cq_events(cq, 1);
	drain();
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = { .ai_flags = RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP };
	struct rdma_event_channel *events;
	struct rdma_addrinfo *address;
	struct rdma_cm_id *listener;

	if (argc != 4 || atoi(argv[3]) < 1)
		errx(2, "usage: cq_sink ADDRESS PORT PEERS");
	setlinebuf(stdout);
	events = rdma_create_event_channel();
	if (!events || rdma_getaddrinfo(argv[1], argv[2], &hints, &address) ||
	    rdma_create_id(events, &listener, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(listener, address->ai_src_addr) || rdma_listen(listener, 64))
		err(1, "listen on %s", argv[1]);
	if (!listener->verbs)
		errx(1, "%s is not the address of an RDMA device", argv[1]);

	channel = ibv_create_comp_channel(listener->verbs);
	cq = channel ? ibv_create_cq(listener->verbs, RECEIVES, NULL, channel, 0) : NULL;
	if (!cq || ibv_req_notify_cq(cq, 0))
		err(1, "create the CQ");
	puts("listening");

	while (departed < atoi(argv[3])) {
		struct pollfd ready[] = { { events->fd, POLLIN, 0 }, { channel->fd, POLLIN, 0 } };

		if (poll(ready, 2, -1) < 0)
			err(1, "poll");
		if (ready[0].revents)
			on_connection_event(events);
		if (ready[1].revents)
			on_completion_event();
	}
	printf("%llu messages, sum %llu\n", messages, sum);
	return 0;
}
