// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Peers for the sample cq_sink.  One joins in each round and all that have
 * joined send a burst; then they leave in the same way.  Messages count from 1.
 */
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_PEERS	64
#define BURST		40

static struct rdma_cm_id *ids[MAX_PEERS];
static unsigned long long sent;

static struct rdma_cm_id *join(struct rdma_addrinfo *address)
{
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = BURST, .max_recv_wr = 1, .max_send_sge = 1,
			 .max_recv_sge = 1, .max_inline_data = sizeof(sent) },
		.sq_sig_all = 1,
	};
	struct rdma_cm_id *id;

	if (rdma_create_ep(&id, address, NULL, &attr) || rdma_connect(id, NULL))
		err(1, "connect");
	return id;
}

static void burst(int peers)
{
	struct ibv_wc wc;

	for (int i = 0; i < peers * BURST; i++) {
		sent++;
		if (rdma_post_send(ids[i % peers], NULL, &sent, sizeof(sent), NULL,
				   IBV_SEND_INLINE))
			err(1, "send");
	}
	for (int i = 0; i < peers * BURST; i++)
		if (rdma_get_send_comp(ids[i % peers], &wc) != 1 || wc.status)
			errx(1, "a send failed");
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *address;
	int peers = argc == 4 ? atoi(argv[3]) : 0;

	if (peers < 1 || peers > MAX_PEERS)
		errx(2, "usage: cq_sink_peers ADDRESS PORT PEERS (at most %d)", MAX_PEERS);
	if (rdma_getaddrinfo(argv[1], argv[2], &hints, &address))
		err(1, "%s", argv[1]);
	for (int i = 0; i < peers; i++) {
		ids[i] = join(address);
		burst(i + 1);
	}
	while (peers--) {
		if (rdma_disconnect(ids[peers]))
			err(1, "disconnect");
		burst(peers);
	}
	printf("%llu\n", sent);
	return 0;
}
