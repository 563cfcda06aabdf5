// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting random chains, some with a flaw, and judging what the provider answers. */

#include "program.h"

#define MOST_SGES 62

struct draft {
	struct ibv_send_wr send;
	struct ibv_recv_wr receive;
	struct ibv_sge sges[MOST_SGES];
	struct request request;
	bool flawed;
};

static const struct {
	u8 opcode, completion;
} operations[] = {
	[IBV_WR_RDMA_WRITE]		= { 0x08, IBV_WC_RDMA_WRITE },
	[IBV_WR_RDMA_WRITE_WITH_IMM]	= { 0x09, IBV_WC_RDMA_WRITE },
	[IBV_WR_SEND]			= { 0x0a, IBV_WC_SEND },
	[IBV_WR_SEND_WITH_IMM]		= { 0x0b, IBV_WC_SEND },
	[IBV_WR_RDMA_READ]		= { 0x10, IBV_WC_RDMA_READ },
	[IBV_WR_ATOMIC_CMP_AND_SWP]	= { 0x11, IBV_WC_COMP_SWAP },
	[IBV_WR_ATOMIC_FETCH_AND_ADD]	= { 0x12, IBV_WC_FETCH_ADD },
};

static u8 inline_data[2048];

static bool flaw(struct draft *draft, const char *what)
{
	if (draft->flawed || !one_in(program.flaw_odds))
		return false;

	saw(what);
	draft->flawed = true;
	return true;
}

static void add_pointer(struct draft *draft, int i, u32 length)
{
	struct ibv_sge *sge = &draft->sges[i];
	u64 *hash = &draft->request.message.payload;

	*sge = (struct ibv_sge){ any(), length, any() | 0x1000 };
	if (length)
		*hash = mix(mix(mix(*hash, length), sge->lkey), sge->addr);
}

/* Returns the number of SGEs.  A list that is @unique is not empty. */
static int draft_list(struct draft *draft, u32 most, bool unique)
{
	int i, count = one_in(8) ? most : below(min(most, 3U) + 1) ?: unique;

	if (flaw(draft, "too many SGEs"))
		count = most + 1;
	for (i = 0; i < count; i++)
		add_pointer(draft, i, one_in(8) && (i || !unique) ? 0 :
				      one_in(16) ? GIB_2 : 1 + below(GIB_2 - 1));
	if (count && flaw(draft, "long SGE"))
		draft->sges[below(count)].length = GIB_2 + 1 + below(2) * (GIB_2 - 2);
	return count;
}

static int draft_inline(struct draft *draft, u32 most)
{
	u32 left = flaw(draft, "long inline") ? most + 1 :
		   one_in(4) ? most : below(30) % (most + 1);
	u64 *hash = &draft->request.message.payload;
	int i, count = left ? 1 + below(3) : below(2);

	if (!inline_data[0])
		for (i = 0; i < sizeof(inline_data); i++)
			inline_data[i] = mix(i, 1) >> 32 | !i;
	for (i = 0; i < count; i++) {
		u32 length = i == count - 1 ? left : below(left + 1);
		u8 *start = inline_data + below(1024);

		draft->sges[i] = (struct ibv_sge){ (uintptr_t)start, length };
		*hash = mix_bytes(*hash, start, length);
		left -= length;
	}
	return count;
}

static void draft_target(struct draft *draft, bool datagram)
{
	struct message *message = &draft->request.message;
	struct ibv_send_wr *wr = &draft->send;
	u32 handle = below(HANDLES);

	if (datagram) {
		message->vector = program.vectors[handle];
		message->qpn = below(BIT(24));
		message->qkey = (u32)any();
		wr->wr.ud.ah = flaw(draft, "no handle") ? NULL : program.handles[handle];
		wr->wr.ud.remote_qpn = message->qpn;
		wr->wr.ud.remote_qkey = message->qkey;
	} else if (wr->opcode >= IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr->wr.atomic = (typeof(wr->wr.atomic)){ any(), any(), any(), any() };
		message->remote = wr->wr.atomic.remote_addr;
		message->rkey = wr->wr.atomic.rkey;
		message->operand = wr->wr.atomic.compare_add;
		if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
			message->operand = wr->wr.atomic.swap;
			message->compare = wr->wr.atomic.compare_add;
		}
	} else if (wr->opcode != IBV_WR_SEND && wr->opcode != IBV_WR_SEND_WITH_IMM) {
		wr->wr.rdma = (typeof(wr->wr.rdma)){ any(), any() };
		message->remote = wr->wr.rdma.remote_addr;
		message->rkey = wr->wr.rdma.rkey;
	}
}

static void draft_send(struct draft *draft, struct qp *qp, bool session)
{
	enum ibv_qp_type type = qp->ibqp->qp_type;
	struct message *message = &draft->request.message;
	struct ibv_send_wr *wr = &draft->send;
	bool datagram = type == IBV_QPT_UD;
	u32 flags = below(datagram && card.memfree ? 32 : 16);

	wr->opcode = datagram ? IBV_WR_SEND + below(2) : below(type == IBV_QPT_RC ? 7 : 4);
	if (type != IBV_QPT_RC && flaw(draft, "opcode of another service"))
		wr->opcode = datagram && one_in(2) ? below(2) : IBV_WR_RDMA_READ + below(3);
	if (wr->opcode >= IBV_WR_RDMA_READ)
		flags &= ~IBV_SEND_INLINE;
	wr->wr_id = ++program.last_id << 1 | SEND;
	wr->send_flags = flags;
	wr->imm_data = any();
	wr->sg_list = draft->sges;

	draft->request.wc.wr_id = wr->wr_id;
	draft->request.wc.opcode = operations[wr->opcode].completion;
	draft->request.due = qp->signals_all || (flags & IBV_SEND_SIGNALED);
	message->opcode = operations[wr->opcode].opcode;
	message->flags = (draft->request.due ? COMPLETE : 0) |
			 (flags & IBV_SEND_FENCE ? FENCE : 0) |
			 (flags & IBV_SEND_SOLICITED ? SOLICIT : 0) |
			 (flags & IBV_SEND_IP_CSUM ? CHECKSUMS : 0);
	if (wr->opcode == IBV_WR_SEND_WITH_IMM || wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		message->immediate = be32toh(wr->imm_data);
	draft_target(draft, datagram);

	if (wr->opcode >= IBV_WR_ATOMIC_CMP_AND_SWP) {
		add_pointer(draft, 0, flaw(draft, "atomic's length") ? 4 : 8);
		add_pointer(draft, 1, 0);
		wr->num_sge = flaw(draft, "atomic's SGEs") ? 2 * below(2) : 1;
	} else if (flags & IBV_SEND_INLINE) {
		wr->num_sge = draft_inline(draft, qp->max_inline);
	} else {
		wr->num_sge = draft_list(draft, qp->queues[SEND].max_sge, false);
	}
	if (!session && flaw(draft, "unknown opcode"))
		wr->opcode = one_in(2) ? IBV_WR_LOCAL_INV : -1;
	if (!session && flaw(draft, "negative num_sge"))
		wr->num_sge = -1;
}

/* Say with the ibv_wr_*() calls what @wr says. */
static void build(struct ibv_qp_ex *ex, const struct ibv_send_wr *wr)
{
	const struct ibv_sge *sges = wr->sg_list;
	struct ibv_data_buf pieces[3];
	int i;

	ex->wr_id = wr->wr_id;
	ex->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
	if (wr->opcode == IBV_WR_SEND)
		ibv_wr_send(ex);
	else if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		ibv_wr_send_imm(ex, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(ex, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		ibv_wr_rdma_write_imm(ex, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(ex, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		ibv_wr_atomic_cmp_swp(ex, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
				      wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	else
		ibv_wr_atomic_fetch_add(ex, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					wr->wr.atomic.compare_add);

	if (program.interlude)
		program.interlude(false);
	if (ex->qp_base.qp_type == IBV_QPT_UD && wr->wr.ud.ah)
		ibv_wr_set_ud_addr(ex, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);

	if (wr->send_flags & IBV_SEND_INLINE) {
		for (i = 0; i < wr->num_sge; i++)
			pieces[i] = (struct ibv_data_buf){ (void *)sges[i].addr, sges[i].length };
		if (wr->num_sge == 1)
			ibv_wr_set_inline_data(ex, pieces->addr, pieces->length);
		else
			ibv_wr_set_inline_data_list(ex, wr->num_sge, pieces);
	} else if (wr->num_sge == 1 && !one_in(4)) {
		ibv_wr_set_sge(ex, sges->lkey, sges->addr, sges->length);
	} else {
		ibv_wr_set_sge_list(ex, wr->num_sge, sges);
	}
}

/* What is known before a chain is posted. */
struct outlook {
	struct queue *queue;
	u32 count, sound;	/* the requests, and those before the first flaw */
	u32 room;		/* there may be more, unless the program is exact */
	bool closed;		/* the QP's state allows no post */
};

static struct outlook look_ahead(struct queue *queue, struct draft *drafts, u32 count, bool closed)
{
	struct outlook outlook = { queue, count, 0,
				   queue->depth - min(queue->outstanding, queue->depth), closed };

	while (outlook.sound < count && !drafts[outlook.sound].flawed)
		outlook.sound++;
	return outlook;
}

/* The first @taken requests have been posted.  A @session posts all or none. */
static void judge(const struct outlook *outlook, struct draft *drafts, int err, u32 taken,
		  bool session)
{
	u32 i;

	if (card.deaf)
		return;

	check(taken <= outlook->sound && (!program.exact || taken <= outlook->room));
	if (!err) {
		check_equal(taken, outlook->count);
	} else if (err == ENOMEM) {
		saw("full queue");
		check(outlook->room <= (session ? min(outlook->sound, outlook->count - 1) : taken));
	} else {
		check_equal(err, EINVAL);
		check(outlook->closed ? !taken :
		      session ? outlook->sound < outlook->count : taken == outlook->sound);
	}
	for (i = 0; i < taken; i++)
		model_posted(outlook->queue, &drafts[i].request);
}

void post_sends(struct qp *qp, u32 count)
{
	struct draft *draft, *drafts = calloc(count, sizeof(*drafts));
	struct fake_qp *fake = &card.qps[qp->ibqp->handle];
	bool session = qp->sessions && one_in(2), aborted = session && one_in(10);
	struct ibv_send_wr *bad = NULL;
	struct outlook outlook;
	u32 taken = 0, resumes;
	int err = 0;

	for (draft = drafts; draft < drafts + count; draft++) {
		draft_send(draft, qp, session);
		draft->send.next = draft + 1 < drafts + count ? &draft[1].send : NULL;
	}
	outlook = look_ahead(&qp->queues[SEND], drafts, count, fake->state < IBV_QPS_RTS);

	if (session) {
		struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp->ibqp);

		ibv_wr_start(ex);
		resumes = fake->resumes;
		for (draft = drafts; draft < drafts + count; draft++)
			build(ex, &draft->send);
		if (aborted)
			ibv_wr_abort(ex);
		else
			err = ibv_wr_complete(ex);
		taken = aborted || err ? 0 : count;
	} else {
		err = ibv_post_send(qp->ibqp, &drafts->send, &bad);
		check(!err || bad);
		taken = err ? container_of(bad, struct draft, send) - drafts : count;
		resumes = fake->resumes;
	}

	if (!aborted)
		judge(&outlook, drafts, err, taken, session);
	check(card.deaf || !taken || fake->state >= IBV_QPS_RTS);
	if (taken > 255)
		saw(session ? "long session" : "long send chain");
	if (taken && fake->type == IBV_QPT_UD && (!fake->live || fake->resumes != resumes))
		model_lose_datagrams(fake);
	free(drafts);
}

/* They go to the QP's SRQ if it has one. */
void post_receives(struct qp *qp, u32 count)
{
	struct draft *draft, *drafts = calloc(count, sizeof(*drafts));
	struct ibv_srq *srq = qp->ibqp->srq;
	struct queue *queue = srq ? &program.srqs[srq->handle].queue : &qp->queues[RECEIVE];
	bool closed = !srq && card.qps[qp->ibqp->handle].state == IBV_QPS_RESET;
	struct ibv_recv_wr *bad = NULL;
	struct outlook outlook;
	u32 taken;
	int err;

	for (draft = drafts; draft < drafts + count; draft++) {
		draft->receive = (struct ibv_recv_wr){
			++program.last_id << 1 | RECEIVE,
			draft + 1 < drafts + count ? &draft[1].receive : NULL, draft->sges,
			draft_list(draft, queue->max_sge, srq && program.resets),
		};
		draft->request.wc.wr_id = draft->receive.wr_id;
	}
	outlook = look_ahead(queue, drafts, count, closed);

	err = srq ? ibv_post_srq_recv(srq, &drafts->receive, &bad) :
		    ibv_post_recv(qp->ibqp, &drafts->receive, &bad);
	check(!err || bad);
	taken = err ? container_of(bad, struct draft, receive) - drafts : count;
	check(!closed || !taken);
	judge(&outlook, drafts, err, taken, false);
	if (taken > 256)
		saw(srq ? "long SRQ chain" : "long receive chain");
	free(drafts);
}
