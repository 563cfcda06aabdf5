// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One user CQ and its QPs, driven a verb at a time by harness/cq_script.py.  It
 * takes the requests of ../modules/cq_script.c, through two named pipes.
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loop.h"

#define MAX_QPS		512
#define MAX_BATCH	64

static struct ibv_context *context;
static struct ibv_comp_channel *channel;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_qp *qps[MAX_QPS];
static int events, cq_errors;

static char request[256];
static FILE *reply;

static long arg(const char *name, long fallback)
{
	char key[32];
	int length = snprintf(key, sizeof(key), " %s=", name);
	const char *found = strstr(request, key);

	return found ? atol(found + length) : fallback;
}

static struct ibv_qp **qp_slot(void)
{
	return &qps[(unsigned long)arg("qp", 0) % MAX_QPS];
}

static int do_state(void)
{
	struct ibv_async_event event;
	void *unused;

	for (; !ibv_get_cq_event(channel, &cq, &unused); events++)
		ibv_ack_cq_events(cq, 1);
	while (!ibv_get_async_event(context, &event)) {
		cq_errors += event.event_type == IBV_EVENT_CQ_ERR && event.element.cq == cq;
		ibv_ack_async_event(&event);
	}
	fprintf(reply, "cqe: %d\nevents: %d\ncq_errors: %d\n", cq->cqe, events, cq_errors);
	return 0;
}

static int do_create(void)
{
	events = 0;
	cq_errors = 0;
	cq = ibv_create_cq(context, arg("entries", 1), NULL, channel, 0);
	return cq ? do_state() : -errno;
}

static int destroy_qp(struct ibv_qp **slot)
{
	struct ibv_qp *qp = *slot;

	*slot = NULL;
	return qp ? -ibv_destroy_qp(qp) : 0;
}

static int do_destroy(void)
{
	int error = 0;

	for (int i = 0; i < MAX_QPS; i++)
		error = destroy_qp(&qps[i]) ?: error;
	if (cq)
		error = -ibv_destroy_cq(cq) ?: error;
	cq = NULL;
	return error;
}

static int connect_qp(struct ibv_qp *qp)
{
	const struct ibv_qp_attr attr = {
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.min_rnr_timer = 12,
		.timeout = 20,
	};
	struct ibv_port_attr port = {};
	int error = ibv_query_port(context, 1, &port) ?: connect_to_itself(qp, port.lid, attr);

	return -error;
}

static int do_qp(void)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { arg("depth", 64), arg("depth", 64), 1, 1, 0 },
	};
	struct ibv_qp **slot = qp_slot();

	*slot = *slot ?: ibv_create_qp(pd, &attr);
	return *slot ? connect_qp(*slot) : -errno;
}

static int do_destroy_qp(void)
{
	return destroy_qp(qp_slot());
}

static int do_recv(void)
{
	struct ibv_recv_wr wr = { .wr_id = arg("first", 0) }, *bad;

	for (long left = arg("count", 1); left; left--, wr.wr_id++)
		if (ibv_post_recv(*qp_slot(), &wr, &bad))
			return -ENOMEM;
	return 0;
}

static int post_sends(enum ibv_wr_opcode opcode, unsigned int flags)
{
	struct ibv_send_wr wr = { .wr_id = arg("first", 0), .opcode = opcode, .send_flags = flags };
	struct ibv_send_wr *bad;

	for (long left = arg("count", 1); left; left--, wr.wr_id++) {
		wr.imm_data = htobe32(wr.wr_id);
		if (ibv_post_send(*qp_slot(), &wr, &bad))
			return -ENOMEM;
	}
	return 0;
}

static int do_send(void)
{
	return post_sends(IBV_WR_SEND_WITH_IMM, arg("signal", 0) ? IBV_SEND_SIGNALED : 0);
}

static int do_write(void)
{
	return post_sends(IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED);
}

static int qp_index(uint32_t qpn)
{
	for (int i = 0; i < MAX_QPS; i++)
		if (qps[i] && qps[i]->qp_num == qpn)
			return i;
	return -1;
}

static int do_poll(void)
{
	long left = arg("count", 1), batch = arg("batch", MAX_BATCH);
	struct ibv_wc wcs[MAX_BATCH];
	int polled;

	if (batch > MAX_BATCH)
		return -EINVAL;
	fputs("completions: ", reply);
	do {
		polled = ibv_poll_cq(cq, left < batch ? left : batch, wcs);
		for (struct ibv_wc *wc = wcs; wc < wcs + polled; wc++, left--) {
			int immediate = !wc->status && (wc->opcode & IBV_WC_RECV);

			fprintf(reply, "%d/%d/%d/%u ", qp_index(wc->qp_num), (int)wc->wr_id,
				wc->status, immediate ? be32toh(wc->imm_data) : 0);
		}
	} while (polled > 0 && left);
	fputs("\n", reply);
	return polled < 0 ? -EIO : 0;
}

static int do_arm(void)
{
	return -ibv_req_notify_cq(cq, 0);
}

static int do_resize(void)
{
	return -ibv_resize_cq(cq, arg("entries", 0));
}

static int dispatch(void)
{
	static const struct {
		const char *verb;
		int (*run)(void);
	} commands[] = {
		{ "create", do_create }, { "destroy", do_destroy }, { "state", do_state },
		{ "qp", do_qp }, { "destroy_qp", do_destroy_qp }, { "recv", do_recv },
		{ "send", do_send }, { "write", do_write }, { "poll", do_poll },
		{ "arm", do_arm }, { "resize", do_resize }, {}
	};
	size_t length = strcspn(request, "\n ");

	for (int i = 0; commands[i].verb; i++)
		if (!strncmp(commands[i].verb, request, length) && !commands[i].verb[length])
			return commands[i].run();
	fprintf(reply, "usage: there is no verb %.*s\n", (int)length, request);
	return -EINVAL;
}

static void open_device(const char *name)
{
	struct ibv_device **device = ibv_get_device_list(NULL);

	while (device && *device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!device || !*device)
		errx(1, "there is no device %s", name);
	context = ibv_open_device(*device);
	pd = context ? ibv_alloc_pd(context) : NULL;
	channel = pd ? ibv_create_comp_channel(context) : NULL;
	if (!channel || fcntl(channel->fd, F_SETFL, O_NONBLOCK) ||
	    fcntl(context->async_fd, F_SETFL, O_NONBLOCK))
		err(1, "open %s", name);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: cq_script DEVICE REQUEST-PIPE REPLY-PIPE");
	open_device(argv[1]);
	puts("ready");
	fflush(stdout);
	for (;;) {
		FILE *requests = fopen(argv[2], "r");

		reply = fopen(argv[3], "w");
		if (!requests || !reply)
			err(1, "open the pipes");
		while (fgets(request, sizeof(request), requests))
			fprintf(reply, "status: %d\n", dispatch());
		fclose(requests);
		fclose(reply);
	}
}
