// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of each request, against which both the card's WQEs and the completions are held. */

#include "program.h"

static struct queue *queue_of(const struct fake_qp *qp, int kind)
{
	return &program.qps[qp - card.qps].queues[kind];
}

static struct request *oldest(struct list_head *requests)
{
	return list_top(requests, struct request, link);
}

static void drop(struct request *request)
{
	request->owner->outstanding--;
	list_del(&request->link);
	free(request);
}

void model_init(struct queue *queue, u32 depth, u32 max_sge)
{
	*queue = (struct queue){ .depth = depth, .max_sge = max_sge };
	list_head_init(&queue->waiting);
	list_head_init(&queue->done);
}

void model_clear(struct list_head *requests)
{
	while (!list_empty(requests))
		drop(oldest(requests));
}

void model_posted(struct queue *queue, const struct request *request)
{
	struct request *copy = malloc(sizeof(*copy));

	*copy = *request;
	copy->owner = queue;
	list_add_tail(&queue->waiting, &copy->link);
	queue->outstanding++;
	queue->posted++;
}

/* A reset may shuffle an SRQ's receives.  In all other cases the oldest comes first. */
static struct request *find_executed(struct fake_qp *qp, int kind, const struct message *message)
{
	struct queue *queue = kind == SHARED ? &program.srqs[qp->srq - card.srqs].queue :
					       queue_of(qp, kind);
	struct request *request;

	if (kind == SHARED && program.resets)
		list_for_each(&queue->waiting, request, link)
			if (request->message.payload == message->payload)
				return request;
	return oldest(&queue->waiting);
}

void model_executed(struct fake_qp *qp, int kind, const struct message *message,
		    const struct ibv_wc *wc, bool solicited)
{
	struct request *request = find_executed(qp, kind, message);
	struct ibv_wc asked;

	check(request);
	check_equal(message->opcode, request->message.opcode);
	check_equal(message->flags, request->message.flags);
	check_equal(message->payload, request->message.payload);
	check(!memcmp(message, &request->message, sizeof(*message)));
	list_del(&request->link);
	list_add_tail(&queue_of(qp, kind != SEND)->done, &request->link);
	if (kind != SEND && qp->resumes)
		saw(kind == SHARED ? "SRQ receive after reset" : "receive after reset");
	if (!wc)
		return;

	asked = request->wc;
	request->wc = *wc;
	request->wc.wr_id = asked.wr_id;
	if (kind == SEND)
		request->wc.opcode = asked.opcode;
	request->cqe = card.cqes;
	request->due = true;
	request->solicited = solicited;
}

void model_lose_datagrams(struct fake_qp *qp)
{
	struct queue *queue = queue_of(qp, SEND);
	struct request *request;

	while ((request = list_pop(&queue->waiting, struct request, link))) {
		request->lost = true;
		list_add_tail(&queue->done, &request->link);
	}
}

void model_forget(struct fake_qp *qp)
{
	int kind;

	for (kind = SEND; program.context && kind <= RECEIVE; kind++) {
		model_clear(&queue_of(qp, kind)->waiting);
		model_clear(&queue_of(qp, kind)->done);
	}
}

static void compare(const struct ibv_wc *wc, const struct ibv_wc *wanted, bool datagram)
{
	check_equal(wc->status, wanted->status);
	if (wc->status) {
		check_equal(wc->vendor_err, wanted->vendor_err);
		return;
	}

	check_equal(wc->opcode, wanted->opcode);
	check_equal(wc->wc_flags, wanted->wc_flags);
	if (wc->opcode != IBV_WC_SEND && wc->opcode != IBV_WC_RDMA_WRITE)
		check_equal(wc->byte_len, wanted->byte_len);
	if (wc->wc_flags & IBV_WC_WITH_IMM)
		check_equal(wc->imm_data, wanted->imm_data);
	if (datagram && (wc->opcode & IBV_WC_RECV))
		check(wc->src_qp == wanted->src_qp && wc->slid == wanted->slid &&
		      wc->sl == wanted->sl && wc->dlid_path_bits == wanted->dlid_path_bits);
}

/* Only unsignalled sends that the card is done with may be passed over. */
static struct request *find_completed(struct queue *queue, u64 id)
{
	struct request *request;

	while ((request = oldest(&queue->done)) && request->wc.wr_id != id) {
		if (request->due)
			check_equal(id, request->wc.wr_id);
		drop(request);
	}
	request = request ?: oldest(&queue->waiting);
	check(request);
	check_equal(id, request->wc.wr_id);
	return request;
}

/* The lowest bit of a wr_id is the kind of its queue. */
void model_completed(struct cq *cq, const struct ibv_wc *wc)
{
	struct fake_qp *qp = card_qp(wc->qp_num);
	struct fake_cq *fake = &card.cqs[cq - program.cqs];
	int kind = wc->wr_id & 1;
	struct request *other, *request = find_completed(queue_of(qp, kind), wc->wr_id);

	check(qp->cqs[kind] == fake);
	if (request->cqe) {
		compare(wc, &request->wc, qp->type == IBV_QPT_UD);
		check(request->cqe > cq->last_cqe);
		cq->last_cqe = request->cqe;
	} else if (wc->status == IBV_WC_SUCCESS) {
		saw("lost datagram");
		check(request->lost && request->due && wc->opcode == IBV_WC_SEND);
	} else {
		saw("flush");
		check_equal(wc->status, IBV_WC_WR_FLUSH_ERR);
		check_equal(qp->state, IBV_QPS_ERR);
		if (qp->cqs[!kind] == fake && qp->type != IBV_QPT_UD)
			list_for_each(&queue_of(qp, !kind)->done, other, link)
				check(!other->cqe);
	}

	if (cq->armed == ARMED ||
	    (cq->armed && request->solicited && request->cqe > cq->armed_at)) {
		saw("completion while armed");
		check(fake->unread);
	}
	drop(request);
}

/* How many CQEs the queues of @cq can cause before any is polled. */
static u32 demand_on(const struct fake_cq *cq)
{
	u32 demand = 0, shared[SRQS] = {};
	struct fake_qp *qp;
	int i;

	for (qp = card.qps; qp < card.qps + MOST_QPS; qp++) {
		for (i = SEND; qp->qpn && i <= RECEIVE; i++)
			demand += qp->cqs[i] == cq ? qp->rings[i].depth : 0;
		if (qp->qpn && qp->srq && qp->cqs[RECEIVE] == cq)
			shared[qp->srq - card.srqs] = qp->srq->ring.depth - 1;
	}
	for (i = 0; i < SRQS; i++)
		demand += shared[i];
	return demand;
}

/* The card is idle, and the CQs are empty. */
void model_check_settled(void)
{
	struct request *request;
	struct fake_cq *cq;
	struct fake_qp *qp;
	int kind;

	for (cq = card.cqs; cq < card.cqs + CQS; cq++) {
		check_equal(card_queued(cq), 0);
		check(card.patient || cq->mask >= demand_on(cq));
	}
	for (qp = card.qps; qp < card.qps + MOST_QPS; qp++) {
		if (!qp->qpn || qp->state < IBV_QPS_RTS)
			continue;

		for (kind = SEND; kind <= RECEIVE; kind++) {
			check(list_empty(&queue_of(qp, kind)->waiting));
			list_for_each(&queue_of(qp, kind)->done, request, link)
				check(!request->due);
		}
		if (qp->srq && qp->state == IBV_QPS_RTS)
			check(list_empty(&program.srqs[qp->srq - card.srqs].queue.waiting));
	}
}
