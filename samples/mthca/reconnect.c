// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Connect again whenever the connection breaks, as it does when a card is
 * reset.  Only the id and its queues are made anew.  The context, the PD and the
 * region last for as long as the program runs.
 *
 *	cc reconnect.c -libverbs -lrdmacm -o reconnect
 *
 *	./reconnect listen ADDRESS PORT
 *	./reconnect connect ADDRESS PORT
 *
 * The client writes numbers into the server's memory, and reads them back.
 */
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NUMBERS	2048
#define ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

static struct {
	__u64 written[NUMBERS], read[NUMBERS];
} memory;

/* Where the server's memory is. */
struct place {
	__u64 address;
	__u32 key;
};

static struct ibv_pd *pd;
static struct ibv_mr *mr;

/* This fails while the card is away.  The id gets new CQs together with its QP. */
static int make_queues(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 2, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};

	if (!pd)
		pd = ibv_alloc_pd(id->verbs);
	if (pd && !mr)
		mr = ibv_reg_mr(pd, &memory, sizeof(memory), ACCESS);
	return mr ? rdma_create_qp(id, pd, &attr) : -1;
}

/* After a reset the request is flushed, or under libmthca the poll fails. */
static int round_trip(struct rdma_cm_id *id, const struct place *place)
{
	static __u64 next;
	struct ibv_wc wc;

	for (int i = 0; i < NUMBERS; i++)
		memory.written[i] = next++;
	if (rdma_post_write(id, NULL, memory.written, sizeof(memory.written), mr, 0,
			    place->address, place->key) ||
	    rdma_post_read(id, NULL, memory.read, sizeof(memory.read), mr, IBV_SEND_SIGNALED,
			   place->address, place->key) ||
	    rdma_get_send_comp(id, &wc) < 0 || wc.status)
		return -1;

	if (memcmp(memory.written, memory.read, sizeof(memory.read)))
		errx(1, "the numbers have changed on their way");
	return 0;
}

/* Returns when the connection has broken. */
static void talk(struct rdma_cm_id *id)
{
	static int connections;
	struct place place;

	memcpy(&place, id->event->param.conn.private_data, sizeof(place));
	if (round_trip(id, &place))
		return;

	printf("connection %d works, with the keys %#x and %#x\n", ++connections, mr->lkey,
	       place.key);
	while (!round_trip(id, &place))
		usleep(10000);
	puts("it has broken");
}

static void run_client(struct rdma_addrinfo *address)
{
	struct rdma_cm_id *id;

	for (;; sleep(1)) {
		if (rdma_create_ep(&id, address, NULL, NULL))
			continue;
		if (!make_queues(id) && !rdma_connect(id, NULL))
			talk(id);
		rdma_destroy_ep(id);
	}
}

/* The listener outlives resets too.  Each connection replaces the one before. */
static void run_server(struct rdma_addrinfo *address)
{
	struct rdma_cm_id *listener, *id;
	struct place place = { .address = (uintptr_t)&memory };
	struct rdma_conn_param param = {
		.private_data = &place,
		.private_data_len = sizeof(place),
		.responder_resources = 1,
	};

	if (rdma_create_ep(&listener, address, NULL, NULL) || rdma_listen(listener, 1))
		err(1, "listen");
	puts("listening");

	for (struct rdma_cm_id *old = NULL; !rdma_get_request(listener, &id); old = id) {
		if (old)
			rdma_destroy_ep(old);
		if (make_queues(id)) {
			rdma_reject(id, NULL, 0);
			continue;
		}
		place.key = mr->rkey;
		if (rdma_accept(id, &param))
			warn("accept");
	}
	err(1, "get a request");
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo *address, hints = { .ai_port_space = RDMA_PS_TCP };

	if (argc != 4 || (strcmp(argv[1], "listen") && strcmp(argv[1], "connect")))
		errx(2, "usage: reconnect listen|connect ADDRESS PORT");
	setlinebuf(stdout);

	/* A route that was looked up now could be out of date after a reset. */
	hints.ai_flags = RAI_NOROUTE | (strcmp(argv[1], "listen") ? 0 : RAI_PASSIVE);
	if (rdma_getaddrinfo(argv[2], argv[3], &hints, &address))
		errx(1, "%s is no address, or %s no port", argv[2], argv[3]);
	if (hints.ai_flags & RAI_PASSIVE)
		run_server(address);
	run_client(address);
}
