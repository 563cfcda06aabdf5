// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Making and destroying the program's objects, in random shapes. */

#include <unistd.h>

#include "program.h"

struct program program;

static void create_handle(int i)
{
	struct ibv_ah_attr attr = {
		.grh = { .flow_label = below(BIT(20)), .sgid_index = below(GIDS),
			 .hop_limit = any(), .traffic_class = any(),
			 .dgid.global = { any(), any() } },
		.dlid = any(), .sl = below(16), .src_path_bits = below(128),
		.is_global = below(2), .port_num = 1 + below(2),
	};
	u32 dwords[8] = { attr.port_num << 24 | machine.last_pdn,
			  attr.src_path_bits << 16 | attr.dlid, 0x3000,
			  (u32)attr.sl << 28, [7] = 2 };
	int dword;

	if (attr.is_global) {
		dwords[1] |= BIT(23);
		dwords[2] |= ((attr.port_num - 1) * GIDS + attr.grh.sgid_index) << 16 |
			     attr.grh.hop_limit;
		dwords[3] |= attr.grh.traffic_class << 20 | attr.grh.flow_label;
	}
	for (dword = 0; dword < 8; dword++)
		dwords[dword] = htobe32(dwords[dword]);
	if (attr.is_global)
		memcpy(&dwords[4], &attr.grh.dgid, 16);

	program.vectors[i] = mix_bytes(0, (u8 *)dwords, sizeof(dwords));
	program.handles[i] = ibv_create_ah(program.pd, &attr);
	check(program.handles[i]);
}

static void create_cq(struct cq *cq)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 1 + below(20), .cq_context = cq->pipe_ends, .channel = &cq->channel,
		.wc_flags = IBV_WC_STANDARD_FLAGS, .parent_domain = program.pd,
		.comp_mask = program.td ? IBV_CQ_INIT_ATTR_MASK_PD : 0,
	};

	check(!pipe(cq->pipe_ends));
	cq->channel = (struct ibv_comp_channel){ program.context, cq->pipe_ends[0] };
	cq->ex = ibv_create_cq_ex(program.context, &attr);
	check(cq->ex);
}

static u32 any_depth(void)
{
	return one_in(3) ? program.most_depth : 1 + below(one_in(2) ? 4 : program.most_depth);
}

static u32 any_sge_count(void)
{
	return one_in(8) ? 27 : 1 + below(8);
}

static void create_srq(struct srq *srq)
{
	struct ibv_srq_init_attr init = { .attr = { any_depth(), any_sge_count() } };

	srq->ibsrq = ibv_create_srq(program.pd, &init);
	check(srq->ibsrq);
	model_init(&srq->queue, init.attr.max_wr, init.attr.max_sge);
}

/* The caller has set up the rest of the program. */
void open_all(bool thread_domain)
{
	int i;

	program.context = kernel_open();
	check(program.context);
	card.patient = getenv("MTHCA_CQ_AUTOSIZE");
	program.real_pd = ibv_alloc_pd(program.context);
	program.pd = program.real_pd;
	if (thread_domain) {
		struct ibv_parent_domain_init_attr attr = { program.real_pd };

		program.td = ibv_alloc_td(program.context, &(struct ibv_td_init_attr){});
		attr.td = program.td;
		program.pd = ibv_alloc_parent_domain(program.context, &attr);
		check(program.td);
	}
	check(program.pd);

	for (i = 0; i < HANDLES; i++)
		create_handle(i);
	for (i = 0; i < CQS; i++)
		create_cq(&program.cqs[i]);
	for (i = 0; i < SRQS; i++)
		create_srq(&program.srqs[i]);
	for (i = 0; i < 2 * MOST_QPS; i++)
		model_init(&program.qps[i / 2].queues[i % 2], 0, 0);
}

void close_all(void)
{
	int i;

	card.meddle = NULL;
	for (i = 0; i < MOST_QPS; i++)
		if (program.qps[i].ibqp)
			destroy_qp(&program.qps[i]);
	for (i = 0; i < SRQS; i++) {
		model_clear(&program.srqs[i].queue.waiting);
		check(!ibv_destroy_srq(program.srqs[i].ibsrq));
	}
	for (i = 0; i < CQS; i++) {
		check(!ibv_destroy_cq(ibv_cq_ex_to_cq(program.cqs[i].ex)));
		close(program.cqs[i].pipe_ends[0]);
		close(program.cqs[i].pipe_ends[1]);
	}
	for (i = 0; i < HANDLES; i++)
		check(!ibv_destroy_ah(program.handles[i]));
	if (program.td)
		check(!ibv_dealloc_pd(program.pd) && !ibv_dealloc_td(program.td));
	check(!ibv_dealloc_pd(program.real_pd));

	/* The PD of the CQs' rings goes with the context. */
	check_equal(machine.objects, 1);
	check_equal(kernel_records_in_use(), 0);
	check(!ibv_close_device(program.context));
	check_equal(machine.mappings, 0);
	memset(&program, 0, sizeof(program));
}

/* NULL if the card is away. */
struct qp *create_qp(void)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = ibv_cq_ex_to_cq(program.cqs[below(CQS)].ex),
		.recv_cq = ibv_cq_ex_to_cq(program.cqs[below(CQS)].ex),
		.srq = one_in(3) ? program.srqs[below(SRQS)].ibsrq : NULL,
		.cap = { any_depth(), any_depth(), any_sge_count(), any_sge_count(),
			 one_in(2) ? 0 : below(429) },
		.qp_type = IBV_QPT_RC + below(3),
		.sq_sig_all = one_in(4),
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (one_in(3) ? 0 : IBV_QP_INIT_ATTR_SEND_OPS_FLAGS),
		.pd = program.pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	};
	struct ibv_qp_cap asked = init.cap, *cap = &init.cap;
	struct ibv_qp *ibqp;
	struct qp *qp;

	if (init.qp_type != IBV_QPT_UD)
		init.send_ops_flags |= IBV_QP_EX_WITH_RDMA_WRITE |
				       IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	if (init.qp_type == IBV_QPT_RC)
		init.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ |
				       IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
				       IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	ibqp = ibv_create_qp_ex(program.context, &init);
	if (!ibqp) {
		check(errno == ENETDOWN && !kernel_all_resumed());
		return NULL;
	}

	check(cap->max_send_wr >= asked.max_send_wr && cap->max_send_sge >= asked.max_send_sge &&
	      cap->max_inline_data >= asked.max_inline_data);
	check(init.srq ||
	      (cap->max_recv_wr >= asked.max_recv_wr && cap->max_recv_sge >= asked.max_recv_sge));
	qp = &program.qps[ibqp->handle];
	qp->ibqp = ibqp;
	qp->max_inline = cap->max_inline_data;
	qp->sessions = init.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	qp->signals_all = init.sq_sig_all;
	model_init(&qp->queues[SEND], cap->max_send_wr, cap->max_send_sge);
	model_init(&qp->queues[RECEIVE], cap->max_recv_wr, cap->max_recv_sge);
	return qp;
}

void destroy_qp(struct qp *qp)
{
	struct ibv_qp *ibqp = qp->ibqp;

	qp->ibqp = NULL;
	check(!ibv_destroy_qp(ibqp));
}

int move_qp(struct qp *qp, enum ibv_qp_state state)
{
	return ibv_modify_qp(qp->ibqp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE);
}

/* Bring it as near to RTS as the card allows. */
void connect_qp(struct qp *qp)
{
	struct fake_qp *fake = &card.qps[qp->ibqp->handle];

	if (fake->state == IBV_QPS_ERR)
		check(!move_qp(qp, IBV_QPS_RESET));
	while (fake->state < IBV_QPS_RTS && !move_qp(qp, fake->state + 1))
		;
}
