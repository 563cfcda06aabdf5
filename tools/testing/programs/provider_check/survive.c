// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * survive	Outlive the card's resets, printing each completion.  An RC QP has 5 true
 *		receives and 4 outstanding, another has 6 sends outstanding, and two UD QPs, one
 *		with an SRQ and in a group, answer datagrams through a handle for peer=LID.
 *		With sleep=1 it takes only one completion for each event.  With late=1 it waits
 *		for SIGUSR1 before its first poll.  A datagram with the number 0 ends it.
 * call		Send number=N to qpn=N at peer=LID, or to the group, until that is answered.
 */
#include "check.h"

#define GROUP_LID	0xc001
#define DEPTH		16
#define GRH_BYTES	40
#define TRIES		20

static const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 7 } };

static struct ibv_ah *make_ah(bool to_group)
{
	struct ibv_ah_attr attr = {
		.dlid = to_group ? GROUP_LID : option("peer", 0),
		.is_global = to_group,
		.grh = { .dgid = group, .hop_limit = 1 },
		.port_num = 1,
	};

	return NEED(ibv_create_ah(pd, &attr));
}

static void send_datagram(struct ibv_qp *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t number)
{
	CHECK(!post_send(qp, (struct ibv_send_wr){
		.wr_id = number,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = number,
		.wr.ud = { ah, qpn, QKEY },
	}, piece(memory, 8)));
}

/* Each has a buffer of its own, so that one which a reset has moved is seen to be the right one. */
static uint64_t *buffer_of(uint64_t id)
{
	return memory + 8 * (1 + id);
}

static void expect_datagram(struct ibv_qp *qp, uint64_t id)
{
	buffer_of(id)[GRH_BYTES / 8] = UINT64_MAX;
	CHECK(!post_recv(qp, id, piece(buffer_of(id), 64)));
}

static struct ibv_wc next_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	void *unused;
	int polled;

	do {
		if (cq->channel) {
			CHECK(!ibv_get_cq_event(cq->channel, &cq, &unused));
			ibv_ack_cq_events(cq, 1);
			CHECK(!ibv_req_notify_cq(cq, 0));
		} else {
			usleep(10000);
		}
		polled = poll_some(cq, 1, &wc);
	} while (!polled);

	if (polled < 0)
		errx(3, "the poll has failed");
	return wc;
}

void survive(void)
{
	struct ibv_srq_init_attr shared = { .attr = { .max_wr = DEPTH, .max_sge = 1 } };
	struct ibv_cq *cq = make_cq(1, option("sleep", 0) ?
				       NEED(ibv_create_comp_channel(context)) : NULL);
	struct ibv_qp *receiver = make_qp(IBV_QPT_RC, cq, NULL, DEPTH);
	struct ibv_qp *sender = make_qp(IBV_QPT_RC, cq, NULL, DEPTH);
	struct ibv_qp *plain = make_qp(IBV_QPT_UD, cq, NULL, DEPTH);
	struct ibv_qp *member = make_qp(IBV_QPT_UD, cq, NEED(ibv_create_srq(queue_pd, &shared)),
					DEPTH);
	struct ibv_ah *ah = make_ah(false);

	CHECK(!ibv_attach_mcast(member, &group, GROUP_LID) && !ibv_req_notify_cq(cq, 0));
	for (int id = 0; id < DEPTH; id++) {
		expect_datagram(plain, id);
		expect_datagram(member, DEPTH + id);
	}
	for (int id = 0; id < 9; id++)
		CHECK(!post_recv(receiver, id, piece(memory, 8)));
	for (int id = 0; id < 5; id++)
		CHECK(!post_send(receiver, (struct ibv_send_wr){
			.wr_id = 100 + id,
			.send_flags = id == 4 ? IBV_SEND_SIGNALED : 0,
		}, piece(memory + 1, 8)));
	for (int id = 0; id < 6; id++)
		CHECK(!post_send(sender, (struct ibv_send_wr){
			.wr_id = 200 + id,
			.send_flags = id % 2 ? IBV_SEND_SIGNALED : 0,
		}, piece(memory + 1, 8)));

	printf("qpn %u\n", plain->qp_num);
	if (option("late", 0))
		pause_as("posted");

	for (;;) {
		struct ibv_wc wc = next_completion(cq);
		struct ibv_qp *qp = wc.qp_num == plain->qp_num ? plain : member;

		if (wc.qp_num != qp->qp_num) {
			printf("rc %lu %d\n", (unsigned long)wc.wr_id, wc.status);
		} else if (wc.status) {
			printf("ud %lu %d\n", (unsigned long)wc.wr_id, wc.status);
		} else if (wc.opcode == IBV_WC_RECV) {
			CHECK(buffer_of(wc.wr_id)[GRH_BYTES / 8] == wc.imm_data);
			expect_datagram(qp, wc.wr_id);
			send_datagram(qp, ah, wc.src_qp, wc.imm_data);
		} else if (!wc.wr_id) {
			return;
		}
	}
}

void call_survivor(void)
{
	uint32_t qpn = option("qpn", 0xffffff), number = option("number", 0);
	struct ibv_cq *cq = make_cq(1, NULL);
	struct ibv_qp *qp = make_qp(IBV_QPT_UD, cq, NULL, DEPTH);
	struct ibv_ah *ah = make_ah(qpn == 0xffffff);
	struct ibv_wc wc = {};

	memory[0] = number;
	expect_datagram(qp, 0);
	for (int tries = 0; wc.opcode != IBV_WC_RECV; tries++) {
		CHECK(tries < TRIES);
		send_datagram(qp, ah, qpn, number);
		for (int i = 0; i < 100 && wc.opcode != IBV_WC_RECV; i++) {
			usleep(5000);
			CHECK(poll_some(cq, 1, &wc) >= 0 && !wc.status);
		}
	}
	CHECK(wc.imm_data == number && wc.slid == option("peer", 0));
}
