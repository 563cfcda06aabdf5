// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* refusals	Ask for what cannot be had, and print each errno below what has been logged. */
#include "check.h"

static void show(const char *name, int result)
{
	CHECK(result == errno);
	/* The log's file may be buffered. */
	fflush(NULL);
	printf("%s: %s\n", name, strerrorname_np(result));
}

#define REFUSED(name, call)	(errno = 0, show(name, call))
#define NOT_MADE(name, call)	(errno = 0, show(name, (call) ? 0 : errno))

static void refuse_objects(struct ibv_cq *cq)
{
	struct ibv_qp_init_attr qp = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC };
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 99 } };

	NOT_MADE("huge CQ", ibv_create_cq(context, 1 << 20, NULL, NULL, 0));
	NOT_MADE("vector", ibv_create_cq(context, 1, NULL, NULL, 99));
	NOT_MADE("timestamps", ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){
		.cqe = 1,
		.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
	}));
	REFUSED("resize", ibv_resize_cq(cq, 0));
	REFUSED("busy CQ", ibv_destroy_cq(cq));

	qp.cap.max_send_wr = 1 << 20;
	NOT_MADE("deep QP", ibv_create_qp(pd, &qp));
	qp.qp_type = IBV_QPT_RAW_PACKET;
	NOT_MADE("raw QP", ibv_create_qp(pd, &qp));
	NOT_MADE("wide SRQ", ibv_create_srq(pd, &srq));
	NOT_MADE("port", ibv_create_ah(pd, &(struct ibv_ah_attr){ .port_num = 3 }));
	NOT_MADE("level", ibv_create_ah(pd, &(struct ibv_ah_attr){ .port_num = 1, .sl = 16 }));
	NOT_MADE("rights", ibv_reg_mr(pd, memory, 8, IBV_ACCESS_REMOTE_WRITE));
}

static void refuse_transitions(struct ibv_cq *cq)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1, .pkey_index = 999 };
	struct ibv_qp *qp = NEED(create_loop(pd, cq, 4));

	REFUSED("early receive", post_recv(qp, 0, piece(memory, 8)));
	REFUSED("early send", post_send(qp, (struct ibv_send_wr){}, piece(memory, 8)));
	REFUSED("mask", ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	REFUSED("partition", ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
						      IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTS;
	REFUSED("leap", ibv_modify_qp(qp, &attr, IBV_QP_STATE));
}

static void refuse_posts(struct ibv_qp *qp, struct ibv_qp *datagrams)
{
	struct ibv_sge sge = piece(memory, 999);
	struct ibv_send_wr *bad, wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_READ };

	REFUSED("opcode", ibv_post_send(datagrams, &wr, &bad));
	wr.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
	REFUSED("atomic", ibv_post_send(qp, &wr, &bad));
	wr.opcode = IBV_WR_SEND;
	REFUSED("no handle", ibv_post_send(datagrams, &wr, &bad));
	wr.send_flags = IBV_SEND_INLINE;
	REFUSED("inline", ibv_post_send(qp, &wr, &bad));
	CHECK(bad == &wr);

	for (int i = 0; i < 4; i++)
		CHECK(!post_recv(qp, i, sge));
	REFUSED("full", post_recv(qp, 4, sge));
}

static void destroy_too_late(void)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_srq *srq = NEED(ibv_create_srq(pd, &init));
	struct ibv_cq *idle = make_cq(15, NULL), *cq = make_cq(15, NULL);
	struct ibv_qp *qp = make_qp(IBV_QPT_RC, cq, NULL, 64);

	CHECK(!ibv_close_device(context));
	CHECK(ibv_destroy_qp(qp) == EBADF && ibv_destroy_cq(cq) == EBUSY);
	CHECK(ibv_destroy_cq(idle) == EBADF && ibv_destroy_srq(srq) == EBADF);
}

void refusals(void)
{
	struct ibv_cq *cq = make_cq(15, NULL);

	refuse_posts(make_qp(IBV_QPT_RC, cq, NULL, 4), make_qp(IBV_QPT_UD, cq, NULL, 4));
	refuse_objects(cq);
	refuse_transitions(cq);
	destroy_too_late();
}
