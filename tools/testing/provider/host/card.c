// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The fake card's doorbells and CQEs. */

#include <util/mmio.h>

#include "fake.h"

#define FLUSHED 0x05

struct card card;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void card_lock(void)
{
	pthread_mutex_lock(&lock);
}

void card_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

/* The high bits of a QP's number vary. */
struct fake_qp *card_qp(u32 qpn)
{
	struct fake_qp *qp = &card.qps[qpn % MOST_QPS];

	check(qpn && qp->qpn == qpn);
	return qp;
}

/* The CQEs that have not been reported as consumed. */
u32 card_queued(struct fake_cq *cq)
{
	u32 consumed = card.memfree ? get32(cq->record) : cq->consumed;

	check((int)(consumed - cq->consumed) >= 0);
	check((int)(cq->produced - consumed) >= 0);
	cq->consumed = consumed;
	return cq->produced - consumed;
}

static void fire(struct fake_cq *cq)
{
	cq->armed = IDLE;
	cq->fired_sequence = cq->sequence;
	cq->events++;
	kernel_raise_event(cq);
}

static void ring_cq(u32 first, u32 second)
{
	u32 command = first >> 24 & 0xf, sequence = first >> 28, cqn = first & 0xffffff;
	struct fake_cq *cq = &card.cqs[cqn % ARRAY_SIZE(card.cqs)];

	check(cq->live);
	if (!card.memfree && command == 1) {
		cq->consumed += second + 1;
		card_queued(cq);
		return;
	}

	if (card.memfree) {
		check(command == 1 || command == 2);
		check_equal(get32(cq->arm_record), second);
		check_equal(get32(cq->arm_record + 4), cqn << 8 | 0x40 | sequence << 3 | command);
		check((int)(cq->produced - second) >= 0);
		if (sequence == cq->fired_sequence)
			return;
		cq->sequence = sequence;
	} else {
		check((command == 2 || command == 3) && second == UINT32_MAX);
		second = cq->consumed;
	}

	if (cq->armed != ARMED)
		cq->armed = command == 2 ? ARMED : ARMED_SOLICITED;
	if (cq->armed == ARMED && second != cq->produced)
		fire(cq);
}

static void ring_work(u32 offset, u32 first, u32 second)
{
	struct fake_srq *srq = &card.srqs[(second >> 8) % ARRAY_SIZE(card.srqs)];

	check(offset == 0x10 || offset == 0x18);
	if (offset == 0x18 && !(first & 0x3f)) {
		check(srq->live);
		ring_announce(&srq->ring, first, second);
	} else {
		check(card_qp(second >> 8)->on_card);
		ring_announce(&card_qp(second >> 8)->rings[offset == 0x18], first, second);
	}
}

void mmio_write64_be(void *address, __be64 value)
{
	u32 offset = (u8 *)address - machine.doorbells;
	u64 dwords = be64toh(value);

	meddle(AT_DOORBELL);
	card_lock();
	if (card.accepted && offset == 0x20)
		ring_cq(dwords >> 32, dwords);
	else if (card.accepted && !card.deaf)
		ring_work(offset, dwords >> 32, dwords);
	card_unlock();
}

static void write_cqe(struct fake_cq *cq, const u32 *dwords, bool solicited)
{
	u8 *cqe = reach(cq->key, 32 * ((cq->produced + cq->bias) & cq->mask), 32);
	bool overrun = card_queued(cq) >= cq->mask;
	int i;

	check(!overrun);
	check(cqe[0x1f] & 0x80);
	for (i = 0; i < 8; i++)
		put32(cqe + 4 * i, dwords[i]);
	cq->produced++;
	card.cqes++;
	if (cq->armed == ARMED || (cq->armed && solicited))
		fire(cq);
}

/* In Tavor mode the CQE stands for the rest of its batch, and for some more batches. */
static void write_error(struct fake_qp *qp, struct fake_ring *ring, const struct place *place,
			u32 syndrome, u32 vendor_code)
{
	u32 address = place->address, more = 0, cqe[8] = { qp->qpn };
	struct place covered;

	while (!card.memfree && ring->kind != SHARED) {
		if (ring->kind == SEND && ring->in_batch) {
			ring_fetch(ring, &covered);
			continue;
		}
		if (one_in(4) || !ring_fetch(ring, &covered))
			break;
		more++;
		saw("compressed error");
	}
	if (card.wraps && ring->kind != SEND && address == (ring->depth - 1) * ring->stride)
		address = -ring->stride;

	cqe[4] = syndrome << 24 | vendor_code << 16 | more;
	cqe[6] = address | (card.memfree ? 0 : place->units);
	cqe[7] = ring->kind == SEND ? 0xff000000 : 0xfe000000;
	write_cqe(qp->cqs[ring->kind != SEND], cqe, true);
}

/* Make up a packet, both as a CQE has it and as the program should see it. */
static void receive(struct fake_qp *qp, u32 *cqe, struct ibv_wc *wc)
{
	static const u8 packets[] = { 0x02, 0x04, 0x03, 0x05, 0x09, 0x0b };
	u32 packet = below(qp->type == IBV_QPT_UD ? 4 : 6);
	u32 service = qp->type == IBV_QPT_UD ? 0x60 : qp->type == IBV_QPT_UC ? 0x20 : 0;

	cqe[7] = (service | packets[packet]) << 24;
	wc->opcode = packet < 4 ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM;
	if (packet >= 2) {
		cqe[4] = any();
		wc->imm_data = htobe32(cqe[4]);
		wc->wc_flags = IBV_WC_WITH_IMM;
	}
	if (qp->type != IBV_QPT_UD)
		return;

	wc->src_qp = below(BIT(24));
	wc->sl = below(16);
	wc->dlid_path_bits = below(128);
	wc->slid = any();
	cqe[2] = wc->src_qp;
	cqe[3] = (u32)wc->sl << 28 | wc->dlid_path_bits << 16 | wc->slid;
	if (one_in(2)) {
		cqe[3] |= BIT(23);
		wc->wc_flags |= IBV_WC_GRH;
	}
	if (card.memfree) {
		u32 sum = one_in(2) ? 0xffff : below(0xffff), header_good = below(2);

		cqe[1] = sum >> 8 << 24;
		cqe[2] |= sum << 24;
		cqe[3] |= header_good << 24;
		wc->wc_flags |= header_good && sum == 0xffff ? IBV_WC_IP_CSUM_OK : 0;
	}
}

static void execute(struct fake_qp *qp, struct fake_ring *ring, const struct place *place)
{
	struct message message = ring_decode(ring, place, qp->type == IBV_QPT_UD);
	struct ibv_wc wc = { .qp_num = qp->qpn, .byte_len = below(GIB_2) };
	u32 cqe[8] = { qp->qpn, [5] = wc.byte_len,
		       place->address | (card.memfree ? 0 : place->units),
		       place->opcode << 24 | BIT(23) };
	bool send = ring->kind == SEND, solicited = !send && one_in(4);

	if ((!send || qp->type == IBV_QPT_RC) && one_in(card.error_odds)) {
		wc.status = send ? IBV_WC_RETRY_EXC_ERR : IBV_WC_LOC_LEN_ERR;
		wc.vendor_err = below(256);
		qp->state = IBV_QPS_ERR;
		write_error(qp, ring, place, send ? 0x15 : 0x01, wc.vendor_err);
		model_executed(qp, ring->kind, &message, &wc, true);
	} else if (send && !(message.flags & COMPLETE)) {
		model_executed(qp, SEND, &message, NULL, false);
	} else {
		if (!send)
			receive(qp, cqe, &wc);
		write_cqe(qp->cqs[!send], cqe, solicited);
		model_executed(qp, ring->kind, &message, &wc, solicited);
	}
}

static bool step(struct fake_qp *qp, int kind)
{
	struct fake_ring *ring = kind == RECEIVE && qp->srq ? &qp->srq->ring : &qp->rings[kind];
	bool flushes = qp->state == IBV_QPS_ERR && ring->kind != SHARED;
	struct place place;

	if (!qp->on_card || (qp->state != IBV_QPS_RTS && !flushes))
		return false;
	if (card.patient && card_queued(qp->cqs[kind]) == qp->cqs[kind]->mask) {
		saw("full CQ");
		return false;
	}
	if (!ring_fetch(ring, &place))
		return false;

	if (flushes)
		write_error(qp, ring, &place, FLUSHED, 0);
	else
		execute(qp, ring, &place);
	return true;
}

/* Take up to @steps WQEs, from the queues in any order.  False if there was none. */
bool card_run(u32 steps)
{
	u32 idle = 0, done = 0, queue = below(2 * MOST_QPS);

	card_lock();
	while (!card.deaf && done < steps && idle < 2 * MOST_QPS) {
		bool busy = step(&card.qps[queue / 2 % MOST_QPS], queue % 2);

		done += busy;
		idle = busy ? 0 : idle + 1;
		queue += !busy || one_in(3);
	}
	card_unlock();
	return done;
}

/* Write a CQE that is random, but often near enough to the truth to be looked into. */
void card_babble(void)
{
	static const u32 odd_qpns[] = { 0, 0xf0000000, UINT32_MAX };
	struct fake_qp *qp = &card.qps[below(MOST_QPS)];
	u32 kind = below(2), cqe[8], i;
	struct fake_ring *ring = kind && qp->srq ? &qp->srq->ring : &qp->rings[kind];
	struct fake_cq *cq = qp->cqs[kind];

	if (!qp->qpn || !cq->live || card_queued(cq) == cq->mask)
		return;

	for (i = 0; i < 8; i++)
		cqe[i] = any();
	if (!one_in(8))
		cqe[0] = one_in(16) ? odd_qpns[below(3)] : qp->qpn;
	if (!one_in(8))
		cqe[6] = ring->offset + (below(ring->depth + 2) - 1) * ring->stride;
	if (!one_in(8))
		cqe[7] = one_in(4) ? (0xff - kind) << 24 : below(32) << 24 | !kind << 23;
	cqe[7] &= ~0x80;
	write_cqe(cq, cqe, false);
}
