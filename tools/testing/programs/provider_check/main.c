// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * provider_check DEVICE PART [NAME=NUMBER...]: put our provider to work on one card.
 *
 * A part ends with status 1 when something is wrong.  Each file describes its own.
 */
#include "check.h"

struct ibv_context *context;
struct ibv_pd *pd, *queue_pd;
struct ibv_mr *mr;
uint64_t memory[MEMORY_BYTES / sizeof(uint64_t)];
uint16_t lid;

static char **arguments;
static bool sessions;

int option(const char *name, int otherwise)
{
	return number_among(arguments, name, otherwise);
}

struct ibv_cq *make_cq(int cqe, struct ibv_comp_channel *channel)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = cqe,
		.channel = channel,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
		.comp_mask = queue_pd != pd ? IBV_CQ_INIT_ATTR_MASK_PD : 0,
		.parent_domain = queue_pd,
	};

	if (sessions || queue_pd != pd)
		return ibv_cq_ex_to_cq(NEED(ibv_create_cq_ex(context, &attr)));
	return NEED(ibv_create_cq(context, cqe, NULL, channel, 0));
}

/* It is in RTS, and unless it sends datagrams it is connected to itself. */
struct ibv_qp *make_qp(enum ibv_qp_type type, struct ibv_cq *cq, struct ibv_srq *srq, int depth)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_type = type,
		.send_cq = cq,
		.recv_cq = cq,
		.srq = srq,
		.cap = { depth, depth, 1, 1, 0 },
		.comp_mask = IBV_QP_INIT_ATTR_PD | (sessions ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = queue_pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND_WITH_IMM,
	};
	struct ibv_qp *qp = NEED(ibv_create_qp_ex(context, &init));
	struct ibv_qp_attr attr = {
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
		.timeout = 20,
		.min_rnr_timer = 20,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
	};

	errno = type == IBV_QPT_UD ? ready_for_datagrams(qp, QKEY) :
				     connect_to_itself(qp, lid, attr);
	CHECK(!errno);
	return qp;
}

/* Send with immediate data. */
int post_send(struct ibv_qp *qp, struct ibv_send_wr wr, struct ibv_sge sge)
{
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);
	struct ibv_send_wr *bad;

	wr.opcode = IBV_WR_SEND_WITH_IMM;
	wr.sg_list = &sge;
	wr.num_sge = 1;
	if (!sessions)
		return ibv_post_send(qp, &wr, &bad);

	ibv_wr_start(ex);
	ex->wr_id = wr.wr_id;
	ex->wr_flags = wr.send_flags;
	ibv_wr_send_imm(ex, wr.imm_data);
	if (wr.wr.ud.ah)
		ibv_wr_set_ud_addr(ex, wr.wr.ud.ah, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey);
	ibv_wr_set_sge(ex, sge.lkey, sge.addr, sge.length);
	return ibv_wr_complete(ex);
}

int post_recv(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge)
{
	struct ibv_recv_wr *bad, wr = { id, NULL, &sge, 1 };

	return qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad);
}

int poll_some(struct ibv_cq *cq, int most, struct ibv_wc *wcs)
{
	struct ibv_cq_ex *ex = (struct ibv_cq_ex *)cq;
	int count = 0, error;

	if (!sessions)
		return ibv_poll_cq(cq, most, wcs);

	error = ibv_start_poll(ex, &(struct ibv_poll_cq_attr){});
	if (error)
		return error == ENOENT ? 0 : -error;
	do {
		wcs[count++] = (struct ibv_wc){
			.wr_id = ex->wr_id,
			.status = ex->status,
			.opcode = ibv_wc_read_opcode(ex),
			.byte_len = ibv_wc_read_byte_len(ex),
			.imm_data = ibv_wc_read_imm_data(ex),
			.qp_num = ibv_wc_read_qp_num(ex),
			.src_qp = ibv_wc_read_src_qp(ex),
			.wc_flags = ibv_wc_read_wc_flags(ex),
			.slid = ibv_wc_read_slid(ex),
		};
	} while (count < most && !ibv_next_poll(ex));
	ibv_end_poll(ex);
	return count;
}

struct ibv_wc poll_one(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int polled;

	while (!(polled = poll_some(cq, 1, &wc)))
		usleep(200);
	CHECK(polled == 1);
	return wc;
}

void set_up(const char *device)
{
	struct ibv_parent_domain_init_attr parent = {};
	struct ibv_port_attr port;

	sessions = option("sessions", 0);
	context = open_by_name(device);
	pd = NEED(ibv_alloc_pd(context));
	mr = NEED(ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE));
	CHECK(!ibv_query_port(context, 1, &port));
	lid = port.lid;

	queue_pd = pd;
	if (option("domain", 0)) {
		parent.pd = pd;
		parent.td = NEED(ibv_alloc_td(context, &(struct ibv_td_init_attr){}));
		queue_pd = NEED(ibv_alloc_parent_domain(context, &parent));
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} parts[] = {
		{ "join", join }, { "shake", shake }, { "quiet", quiet }, { "memlock", memlock },
		{ "survive", survive }, { "call", call_survivor }, { "refusals", refusals },
		{ "commands", commands }, { "reregister", reregister }, { "forked", forked },
		{ "flags", access_flags },
	};

	setlinebuf(stdout);
	for (size_t i = 0; argc > 2 && i < sizeof(parts) / sizeof(*parts); i++) {
		if (strcmp(argv[2], parts[i].name))
			continue;

		arguments = argv + 3;
		set_up(argv[1]);
		parts[i].run();
		puts("done");
		return 0;
	}
	errx(2, "usage: DEVICE PART [NAME=NUMBER...]");
}
