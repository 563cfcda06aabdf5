/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An RC QP that is connected to itself, for programs that need traffic and no peer. */
#ifndef LOOP_H
#define LOOP_H

#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline struct ibv_context *open_by_name(const char *name)
{
	static struct ibv_device **list;
	struct ibv_context *context;

	list = list ?: ibv_get_device_list(NULL);
	for (int i = 0; list && list[i]; i++) {
		if (strcmp(ibv_get_device_name(list[i]), name))
			continue;
		context = ibv_open_device(list[i]);
		if (!context)
			err(1, "open %s", name);
		return context;
	}
	errx(1, "there is no device %s", name);
}

/* The value of @name among @words, which are NAME=NUMBER and end in NULL. */
static inline int number_among(char **words, const char *name, int otherwise)
{
	for (; *words; words++)
		if (!strncmp(*words, name, strlen(name)) && (*words)[strlen(name)] == '=')
			return atoi(*words + strlen(name) + 1);
	return otherwise;
}

/* Say @state, and wait for SIGUSR1. */
static inline void pause_as(const char *state)
{
	sigset_t go;
	int number;

	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	printf("%s\n", state);
	fflush(stdout);
	sigwait(&go, &number);
}

static inline struct ibv_qp *create_loop(struct ibv_pd *pd, struct ibv_cq *cq, int depth)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { depth, depth, 1, 1, 0 },
		.sq_sig_all = 1,
	};

	return ibv_create_qp(pd, &init);
}

/* @attr has the rights and the timers, and port 1 has @lid.  Returns 0 or an errno. */
static inline int connect_to_itself(struct ibv_qp *qp, uint16_t lid, struct ibv_qp_attr attr)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	int error = 0;

	attr.port_num = 1;
	attr.path_mtu = IBV_MTU_1024;
	attr.dest_qp_num = qp->qp_num;
	attr.ah_attr = (struct ibv_ah_attr){ .dlid = lid, .port_num = 1 };
	attr.retry_cnt = 7;
	attr.rnr_retry = 7;
	for (attr.qp_state = IBV_QPS_INIT; !error && attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		error = ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]);
	return error;
}

/* Returns 0 or an errno, which is ENETDOWN until the port is active. */
static inline int connect_loop(struct ibv_qp *qp)
{
	struct ibv_port_attr port;
	int error = ibv_query_port(qp->context, 1, &port);

	if (!error && port.state != IBV_PORT_ACTIVE)
		error = ENETDOWN;
	return error ?: connect_to_itself(qp, port.lid, (struct ibv_qp_attr){ .timeout = 18 });
}

/* Take a UD QP to RTS on port 1.  Returns 0 or an errno. */
static inline int ready_for_datagrams(struct ibv_qp *qp, uint32_t qkey)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN,
	};
	struct ibv_qp_attr attr = { .port_num = 1, .qkey = qkey };
	int error = 0;

	for (attr.qp_state = IBV_QPS_INIT; !error && attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		error = ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]);
	return error;
}

/* The id of a send is odd, and that of a receive even. */
static inline void post_to_loop(struct ibv_qp *qp, struct ibv_mr *mr, uint64_t id, void *at,
				uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)at, length, mr->lkey };
	struct ibv_recv_wr *bad_recv, recv = { id, NULL, &sge, 1 };
	struct ibv_send_wr *bad_send, send = {
		.wr_id = id,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
	};

	if (id % 2 ? ibv_post_send(qp, &send, &bad_send) : ibv_post_recv(qp, &recv, &bad_recv))
		errx(1, "request %lu was refused", (unsigned long)id);
}

#endif
