// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Usage: call_costs DEVICE
 *
 * Prints the instructions of a program's verbs, with the caller's, in a guest whose TSC counts
 * them.  Each figure is the least of some rounds, since an interrupt can fall into any.
 */
#include <time.h>

#include "loop.h"

#define ROUNDS		12
#define CHAIN		16
#define DEPTH		256
#define QKEY		1

static struct figure {
	const char *name;
	uint64_t least;
} figures[32];

static struct ibv_context *context;
static struct ibv_mr *mr;
static char buffer[4096];
static uint16_t lid;

static struct ibv_sge sge;
static struct ibv_send_wr sends[CHAIN], *bad_send;
static struct ibv_recv_wr recvs[CHAIN], *bad_recv;
static struct ibv_wc wcs[CHAIN];

static void note(const char *name, uint64_t cost)
{
	struct figure *figure = figures;

	while (figure->name && strcmp(figure->name, name))
		figure++;
	if (!figure->name || cost < figure->least)
		*figure = (struct figure){ name, cost };
}

static __always_inline uint64_t instructions(void)
{
	uint32_t low = 0, high = 0;

#ifdef __x86_64__
	asm volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
#endif
	return (uint64_t)high << 32 | low;
}

/* Evaluates to the cost of @call, which must give @wanted. */
#define COST(wanted, call) ({					\
	uint64_t before = instructions(), after;		\
	long result = (call);					\
								\
	after = instructions();					\
	if (result != (wanted))					\
		errx(1, "%s gave %ld", #call, result);		\
	after - before;						\
})

static void *need(void *object)
{
	if (!object)
		err(1, "setting up");
	return object;
}

/* A poll would take what has come so far. */
static void await_card(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);
}

static void chain(int count, unsigned int flags)
{
	sge = (struct ibv_sge){ (uintptr_t)buffer, 64, mr->lkey };
	for (int i = 0; i < count; i++) {
		static struct ibv_sge room;

		room = (struct ibv_sge){ (uintptr_t)buffer, sizeof(buffer), mr->lkey };
		recvs[i] = (struct ibv_recv_wr){
			i, i + 1 < count ? &recvs[i + 1] : NULL, &room, 1
		};
		sends[i] = (struct ibv_send_wr){
			.wr_id = i,
			.next = i + 1 < count ? &sends[i + 1] : NULL,
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = IBV_WR_SEND,
			.send_flags = IBV_SEND_SIGNALED | flags,
		};
	}
}

static struct ibv_qp_init_attr_ex describe(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_type = type,
		.send_cq = need(ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0)),
		.recv_cq = need(ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0)),
		.cap = { DEPTH, DEPTH, 1, 1, 64 },
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = mr->pd,
	};
}

static struct ibv_qp *make_qp(struct ibv_qp_init_attr_ex *init)
{
	struct ibv_qp *qp = need(ibv_create_qp_ex(context, init));

	errno = init->qp_type == IBV_QPT_UD ? ready_for_datagrams(qp, QKEY) : connect_loop(qp);
	return need(errno ? NULL : qp);
}

static void take_both(struct ibv_qp *qp, int count, const char *of_sends, const char *of_recvs)
{
	await_card();
	note(of_sends, COST(count, ibv_poll_cq(qp->send_cq, count, wcs)));
	note(of_recvs, COST(count, ibv_poll_cq(qp->recv_cq, count, wcs)));
}

static __always_inline int poll_classic(struct ibv_cq *cq)
{
	if (ibv_poll_cq(cq, 1, wcs) != 1 || wcs->status || wcs->wr_id)
		errx(1, "the poll has found no completion, or a wrong one");
	return 0;
}

static void measure_connected(struct ibv_qp *qp)
{
	uint64_t cost;

	chain(1, 0);
	note("post a receive", COST(0, ibv_post_recv(qp, recvs, &bad_recv)));
	note("post a send", COST(0, ibv_post_send(qp, sends, &bad_send)));
	take_both(qp, 1, "poll one send", "poll one receive");

	cost = COST(0, ibv_post_recv(qp, recvs, &bad_recv) ?: ibv_post_send(qp, sends, &bad_send));
	await_card();
	note("a message", cost + COST(0, poll_classic(qp->send_cq) ?: poll_classic(qp->recv_cq)));
	note("poll an empty CQ", COST(0, ibv_poll_cq(qp->recv_cq, 1, wcs)));
	note("arm", COST(0, ibv_req_notify_cq(qp->send_cq, 1)));

	chain(CHAIN, 0);
	note("post 16 receives", COST(0, ibv_post_recv(qp, recvs, &bad_recv)));
	note("post 16 sends", COST(0, ibv_post_send(qp, sends, &bad_send)));
	take_both(qp, CHAIN, "poll 16 sends", "poll 16 receives");

	chain(1, IBV_SEND_INLINE);
	COST(0, ibv_post_recv(qp, recvs, &bad_recv));
	note("post 64 bytes inline", COST(0, ibv_post_send(qp, sends, &bad_send)));
	take_both(qp, 1, "unused", "unused");
}

static void measure_datagrams(struct ibv_qp *qp, struct ibv_ah *ah)
{
	chain(1, 0);
	sends->wr.ud.ah = ah;
	sends->wr.ud.remote_qpn = qp->qp_num;
	sends->wr.ud.remote_qkey = QKEY;
	note("post to an SRQ", COST(0, ibv_post_srq_recv(qp->srq, recvs, &bad_recv)));
	note("post a datagram", COST(0, ibv_post_send(qp, sends, &bad_send)));
	take_both(qp, 1, "unused", "poll a datagram of an SRQ");
}

static __always_inline int send_in_session(struct ibv_qp_ex *qp)
{
	ibv_wr_start(qp);
	qp->wr_id = 0;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, sge.lkey, sge.addr, sge.length);
	return ibv_wr_complete(qp);
}

static __always_inline int poll_in_session(struct ibv_cq_ex *cq)
{
	static struct ibv_poll_cq_attr attr;

	if (ibv_start_poll(cq, &attr) || cq->status || cq->wr_id)
		errx(1, "the session has found no completion, or a wrong one");
	ibv_end_poll(cq);
	return 0;
}

/* libmthca has no thread domains, and then this measures nothing. */
static void measure_sessions(void)
{
	struct ibv_parent_domain_init_attr domain = {
		.pd = mr->pd,
		.td = ibv_alloc_td(context, &(struct ibv_td_init_attr){}),
	};
	struct ibv_cq_init_attr_ex cq = { .cqe = 2 * DEPTH, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD };
	struct ibv_qp_init_attr_ex init = describe(IBV_QPT_RC);
	struct ibv_cq_ex *send_cq, *recv_cq;
	struct ibv_qp_ex *qp;

	if (!domain.td)
		return;

	init.pd = need(ibv_alloc_parent_domain(context, &domain));
	cq.parent_domain = init.pd;
	send_cq = need(ibv_create_cq_ex(context, &cq));
	recv_cq = need(ibv_create_cq_ex(context, &cq));
	init.send_cq = ibv_cq_ex_to_cq(send_cq);
	init.recv_cq = ibv_cq_ex_to_cq(recv_cq);
	init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	init.send_ops_flags = IBV_QP_EX_WITH_SEND;
	qp = ibv_qp_to_qp_ex(make_qp(&init));

	chain(1, 0);
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t cost = COST(0, ibv_post_recv(&qp->qp_base, recvs, &bad_recv) ?:
					send_in_session(qp));

		await_card();
		cost += COST(0, poll_in_session(send_cq) ?: poll_in_session(recv_cq));
		note("a message by sessions", cost);
	}
}

static int connection(int cqe)
{
	struct ibv_cq *cq = need(ibv_create_cq(context, cqe, NULL, NULL, 0));
	struct ibv_qp *qp = need(create_loop(mr->pd, cq, DEPTH));

	return connect_to_itself(qp, lid, (struct ibv_qp_attr){}) ?: ibv_destroy_qp(qp) ?:
	       ibv_destroy_cq(cq);
}

int main(int argc, char **argv)
{
	struct ibv_qp_init_attr_ex init;
	struct ibv_qp *connected, *datagrams;
	struct ibv_port_attr port;
	struct ibv_ah *ah;

	if (argc != 2)
		errx(2, "usage: call_costs DEVICE");
	context = open_by_name(argv[1]);
	mr = need(ibv_reg_mr(need(ibv_alloc_pd(context)), buffer, sizeof(buffer),
			     IBV_ACCESS_LOCAL_WRITE));
	COST(0, ibv_query_port(context, 1, &port));
	lid = port.lid;
	ah = need(ibv_create_ah(mr->pd, &(struct ibv_ah_attr){ .dlid = lid, .port_num = 1 }));

	init = describe(IBV_QPT_RC);
	connected = make_qp(&init);
	init = describe(IBV_QPT_UD);
	init.srq = need(ibv_create_srq(mr->pd,
				       &(struct ibv_srq_init_attr){ .attr = { 255, 1, 0 } }));
	datagrams = make_qp(&init);

	for (int round = 0; round < ROUNDS; round++) {
		note("nothing", COST(0, 0));
		measure_connected(connected);
		measure_datagrams(datagrams, ah);
		note("a connection's life", COST(0, connection(4 * DEPTH - 1)));
		note("one whose CQ must grow", COST(0, connection(15)));
	}
	measure_sessions();

	for (struct figure *figure = figures; figure->name; figure++)
		printf("%s: %lu\n", figure->name, (unsigned long)figure->least);
	return 0;
}
