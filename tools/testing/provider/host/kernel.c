// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The fake kernel, which takes the place of libibverbs' commands.  It has one context. */

#include <unistd.h>

#include "fake.h"

#define RECORD_BYTES	(4 * PAGE)
/* This is added to an index to make a key or a queue's number. */
#define TAG		0x4200

/* Evaluate @work as a command, before and after which anything may happen. */
#define COMMAND(at, work) ({		\
	int result;			\
	enum moment when = (at);	\
					\
	meddle(when);			\
	card_lock();			\
	result = (work);		\
	card_unlock();			\
	meddle(when);			\
	errno = -result;		\
})
#define CREATE(work)	COMMAND(AT_COMMAND, step_fails() ? -ENOMEM : (work) ?: count_object(1))
#define DESTROY(work)	COMMAND(AT_COMMAND, ((work), count_object(-1)))

static struct verbs_device device = { .refcount = 1 };
static const u8 *records;

static int count_object(int more)
{
	machine.objects += more;
	return 0;
}

void verbs_register_driver(const struct verbs_device_ops *ops)
{
	device.ops = ops;
}

struct ibv_context *kernel_open(void)
{
	card = (struct card){
		.memfree = card.memfree,
		.wraps = card.memfree && one_in(2),
		.status = { .term = 2, .port_speeds = { 4, 4 } },
	};
	machine.objects = 0;
	records = NULL;
	return ibv_open_device(&device.device);
}

int ibv_cmd_get_context(struct verbs_context *context, struct ibv_get_context *cmd, size_t size,
			struct ib_uverbs_get_context_resp *resp, size_t resp_size)
{
	*(struct mthca_provider_open_resp *)(resp + 1) = (struct mthca_provider_open_resp){
		.common = { 0x10000, card.memfree ? RECORD_BYTES : 0 },
		.interface = MTHCA_PROVIDER_INTERFACE,
		.flags = (card.memfree ? MTHCA_PROVIDER_MEMFREE | MTHCA_PROVIDER_CHECKSUMS : 0) |
			 (card.wraps ? MTHCA_PROVIDER_RECV_ERROR_WRAPS : 0),
		.max_wqe_bytes = card.memfree ? 496 : 1008,
		.max_qp_wr = 16384,
		.max_sge = card.memfree ? 27 : 59,
		.max_srq_wr = 16383,
		.max_srq_sge = card.memfree ? 27 : 31,
		.max_cqe = 131071,
		.ports = 2,
		.gids = GIDS,
		.rate_codes = 0xf,
		.preferred_mtu = 1024,
	};
	context->context.num_comp_vectors = 1;
	return step_fails() ? ENOMEM : 0;
}

int ibv_cmd_query_port(struct ibv_context *context, u8 port, struct ibv_port_attr *attr,
		       struct ibv_query_port *cmd, size_t size)
{
	*attr = (struct ibv_port_attr){ .max_mtu = IBV_MTU_2048, .active_mtu = IBV_MTU_2048 };
	return 0;
}

int ibv_cmd_alloc_pd(struct ibv_context *context, struct ibv_pd *pd, struct ibv_alloc_pd *cmd,
		     size_t size, struct ib_uverbs_alloc_pd_resp *resp, size_t resp_size)
{
	machine.last_pdn = below(BIT(24));
	((struct mthca_alloc_pd_resp *)(resp + 1))->pdn = machine.last_pdn;
	return CREATE(0);
}

int ibv_cmd_dealloc_pd(struct ibv_pd *pd)
{
	return DESTROY((void)0);
}

static int add_region(struct ibv_pd *pd, struct region region, struct ibv_mr *mr)
{
	u32 i = 0;

	while (card.regions[i].start)
		check(++i < ARRAY_SIZE(card.regions));
	card.regions[i] = region;
	mr->context = pd->context;
	mr->handle = i;
	mr->lkey = TAG + i;
	return 0;
}

int ibv_cmd_reg_mr(struct ibv_pd *pd, void *start, size_t bytes, uint64_t iova, int access,
		   struct verbs_mr *mr, struct ibv_reg_mr *cmd, size_t size,
		   struct ib_uverbs_reg_mr_resp *resp, size_t resp_size)
{
	return CREATE(add_region(pd, (struct region){ start, iova, bytes }, &mr->ibv_mr));
}

int ibv_cmd_dereg_mr(struct verbs_mr *mr)
{
	return DESTROY(card.regions[mr->ibv_mr.handle].start = NULL);
}

static const u8 *find_record(u64 page, u32 index)
{
	if (!card.memfree)
		return NULL;

	check(!(page % PAGE) && index < RECORD_BYTES / 8);
	records = (const u8 *)(uintptr_t)page - index * 8 / PAGE * PAGE;
	return records + index * 8;
}

int kernel_records_in_use(void)
{
	int offset, count = 0;

	for (offset = 0; records && offset < RECORD_BYTES; offset += 8)
		count += !!get32(records + offset + 4);
	return count;
}

static u32 power_of_two(u32 least)
{
	u32 power = 1;

	while (power < least)
		power *= 2;
	return power;
}

static void shape(struct fake_ring *ring, int kind, u32 key, u32 depth, u32 wqe_bytes)
{
	ring->kind = kind;
	ring->key = key;
	ring->offset = 0;
	ring->depth = card.memfree && depth ? power_of_two(depth) : depth;
	ring->stride = max(64U, power_of_two(wqe_bytes));
	ring_restart(ring);
}

static int give_cq(struct fake_cq *cq, u32 key, u32 cqe)
{
	u32 slot;

	check(cqe && !(cqe & (cqe + 1)));
	for (slot = 0; slot <= cqe; slot++)
		check(reach(key, 32 * slot, 32)[0x1f] & 0x80);
	*cq = (struct fake_cq){
		.ibcq = cq->ibcq, .live = true, .key = key, .mask = cqe, .record = cq->record,
		.arm_record = cq->arm_record, .fired_sequence = -1, .events = cq->events,
		.unread = cq->unread,
	};
	cq->ibcq->cqe = cqe;
	check(!card_queued(cq));
	return 0;
}

static int add_cq(struct ibv_cq *ibcq, int cqe, struct mthca_create_cq *in, u32 *cqn)
{
	u32 i = 0;

	while (card.cqs[i].ibcq)
		check(++i < ARRAY_SIZE(card.cqs));
	card.cqs[i].ibcq = ibcq;
	card.cqs[i].record = find_record(in->set_db_page, in->set_db_index);
	card.cqs[i].arm_record = find_record(in->arm_db_page, in->arm_db_index);
	ibcq->handle = i;
	*cqn = TAG + i;
	return give_cq(&card.cqs[i], in->lkey, cqe);
}

int ibv_cmd_create_cq(struct ibv_context *context, int cqe, struct ibv_comp_channel *channel,
		      int vector, struct ibv_cq *cq, struct ibv_create_cq *cmd, size_t size,
		      struct ib_uverbs_create_cq_resp *resp, size_t resp_size)
{
	cq->context = context;
	return CREATE(!card.accepted ? -ENETDOWN :
		      add_cq(cq, cqe, (void *)(cmd + 1), (void *)(resp + 1)));
}

static int switch_ring(struct fake_cq *cq, u32 key, u32 cqe)
{
	check(cqe && !(cqe & (cqe + 1)));
	if (!cq->live)
		return -ENETDOWN;
	if (card_queued(cq) > cqe || one_in(card.resize_refusal_odds)) {
		saw("refused resize");
		return -ENOSPC;
	}

	saw(cqe > cq->mask ? "growth" : "shrink");
	if (!card.memfree)
		cq->bias = ((cq->produced + cq->bias) & cq->mask) - cq->produced;
	cq->key = key;
	cq->mask = cqe;
	cq->ibcq->cqe = cqe;
	return 0;
}

int ibv_cmd_resize_cq(struct ibv_cq *cq, int cqe, struct ibv_resize_cq *cmd, size_t size,
		      struct ib_uverbs_resize_cq_resp *resp, size_t resp_size)
{
	u32 key = ((struct mthca_resize_cq *)(cmd + 1))->lkey;

	return COMMAND(IN_RESIZE,
		       step_fails() ? -ENOMEM : switch_ring(&card.cqs[cq->handle], key, cqe));
}

int ibv_cmd_destroy_cq(struct ibv_cq *cq)
{
	return DESTROY(memset(&card.cqs[cq->handle], 0, sizeof(*card.cqs)));
}

void kernel_raise_event(struct fake_cq *cq)
{
	struct ib_uverbs_comp_event_desc event = { (uintptr_t)cq->ibcq };
	int *pipe_ends = cq->ibcq->cq_context;

	check(write(pipe_ends[1], &event, sizeof(event)) == sizeof(event));
	cq->unread++;
}

static int add_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, struct mthca_create_srq *in,
		   u32 *srqn)
{
	struct fake_srq *srq = card.srqs;

	while (srq->used)
		check(++srq < card.srqs + ARRAY_SIZE(card.srqs));
	shape(&srq->ring, SHARED, in->lkey, attr->max_wr + 1, 16 + 16 * attr->max_sge);
	srq->ring.record = find_record(in->db_page, in->db_index);
	srq->used = true;
	srq->live = true;
	attr->max_wr = srq->ring.depth - 1;
	attr->max_sge = min(srq->ring.stride / 16 - 1, card.memfree ? 27U : 31U);
	ibsrq->handle = srq - card.srqs;
	*srqn = TAG + ibsrq->handle;
	return 0;
}

int ibv_cmd_create_srq(struct ibv_pd *pd, struct ibv_srq *srq, struct ibv_srq_init_attr *init,
		       struct ibv_create_srq *cmd, size_t size,
		       struct ib_uverbs_create_srq_resp *resp, size_t resp_size)
{
	return CREATE(!card.accepted ? -ENETDOWN :
		      add_srq(srq, &init->attr, (void *)(cmd + 1), (void *)(resp + 1)));
}

int ibv_cmd_destroy_srq(struct ibv_srq *srq)
{
	return DESTROY(memset(&card.srqs[srq->handle], 0, sizeof(*card.srqs)));
}

static bool has_parts(const struct fake_qp *qp)
{
	return qp->cqs[SEND]->live && qp->cqs[RECEIVE]->live && (!qp->srq || qp->srq->live);
}

static int add_qp(struct ibv_qp *ibqp, struct ibv_qp_init_attr_ex *init, struct mthca_create_qp *in)
{
	u32 units = max(init->cap.max_send_sge, (init->cap.max_inline_data + 4 + 15) / 16);
	struct fake_ring *sq, *rq;
	struct fake_qp *qp = card.qps;

	while (qp->qpn)
		check(++qp < card.qps + MOST_QPS);
	qp->type = init->qp_type;
	qp->cqs[SEND] = &card.cqs[init->send_cq->handle];
	qp->cqs[RECEIVE] = &card.cqs[init->recv_cq->handle];
	qp->srq = init->srq ? &card.srqs[init->srq->handle] : NULL;
	if (!has_parts(qp))
		return -ENETDOWN;

	sq = &qp->rings[SEND];
	rq = &qp->rings[RECEIVE];
	shape(rq, RECEIVE, in->lkey, init->cap.max_recv_wr, 16 + 16 * init->cap.max_recv_sge);
	shape(sq, SEND, in->lkey, init->cap.max_send_wr,
	      (qp->type == IBV_QPT_UD ? 64 : 32) + 16 * units);
	sq->offset = (rq->depth * rq->stride + sq->stride - 1) & -sq->stride;
	sq->record = find_record(in->sq_db_page, in->sq_db_index);
	rq->record = find_record(in->rq_db_page, in->rq_db_index);
	qp->live = true;
	qp->qpn = (one_in(2) ? 0xfe0000 : TAG) + (qp - card.qps);

	*ibqp = (struct ibv_qp){
		.context = init->pd->context, .pd = init->pd, .send_cq = init->send_cq,
		.recv_cq = init->recv_cq, .srq = init->srq, .handle = qp - card.qps,
		.qp_num = qp->qpn, .qp_type = qp->type,
	};
	return 0;
}

int ibv_cmd_create_qp_ex(struct ibv_context *context, struct verbs_qp *qp,
			 struct ibv_qp_init_attr_ex *init, struct ibv_create_qp *cmd, size_t size,
			 struct ib_uverbs_create_qp_resp *resp, size_t resp_size)
{
	return CREATE(add_qp(&qp->qp, init, (void *)(cmd + 1)));
}

static void give_qp(struct fake_qp *qp)
{
	qp->on_card = true;
	ring_restart(&qp->rings[SEND]);
	ring_restart(&qp->rings[RECEIVE]);
}

static int modify(struct fake_qp *qp, enum ibv_qp_state state)
{
	if (state == IBV_QPS_RESET) {
		qp->on_card = false;
		model_forget(qp);
	} else if (state != IBV_QPS_ERR && (!qp->live || state != qp->state + 1)) {
		return -ENETDOWN;
	} else if (state == IBV_QPS_INIT) {
		give_qp(qp);
	}
	qp->state = state;
	return 0;
}

int ibv_cmd_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		      struct ibv_modify_qp *cmd, size_t size)
{
	return COMMAND(AT_COMMAND, modify(&card.qps[qp->handle], attr->qp_state));
}

static void remove_qp(struct fake_qp *qp)
{
	modify(qp, IBV_QPS_RESET);
	qp->qpn = 0;
}

int ibv_cmd_destroy_qp(struct ibv_qp *qp)
{
	return DESTROY(remove_qp(&card.qps[qp->handle]));
}

static void publish(u32 term)
{
	int i;

	card.status.term = term;
	for (i = 0; i < ARRAY_SIZE(card.cqs); i++) {
		if (card.cqs[i].ibcq) {
			card.cqs[i].events++;
			kernel_raise_event(&card.cqs[i]);
		}
	}
}

void kernel_stop_card(void)
{
	struct fake_qp *qp;
	int i;

	card.accepted = false;
	for (i = 0; i < ARRAY_SIZE(card.cqs); i++)
		card.cqs[i].live = false;
	for (i = 0; i < ARRAY_SIZE(card.srqs); i++)
		card.srqs[i].live = false;
	for (qp = card.qps; qp < card.qps + MOST_QPS; qp++) {
		qp->live = false;
		qp->on_card = false;
		if (qp->type == IBV_QPT_UD)
			model_lose_datagrams(qp);
		else if (qp->state != IBV_QPS_RESET)
			qp->state = IBV_QPS_ERR;
	}
	if (!(card.status.term & 1))
		publish(card.status.term + 1);
}

void kernel_start_card(void)
{
	if (card.status.term & 1)
		publish(card.status.term + 1);
}

bool kernel_all_resumed(void)
{
	bool all = card.accepted;
	int i;

	for (i = 0; i < ARRAY_SIZE(card.cqs); i++)
		all &= !card.cqs[i].ibcq || card.cqs[i].live;
	for (i = 0; i < ARRAY_SIZE(card.srqs); i++)
		all &= !card.srqs[i].used || card.srqs[i].live;
	for (i = 0; i < MOST_QPS; i++)
		all &= !card.qps[i].qpn || card.qps[i].live;
	return all;
}

static u64 attribute(struct ibv_command_buffer *command, u16 id)
{
	struct ib_uverbs_attr *attr = command->hdr.attrs;

	while (attr->attr_id != id)
		check(++attr < command->next_attr);
	return attr->data;
}

static int resume_qp(struct fake_qp *qp, bool failed)
{
	check(!qp->live && has_parts(qp));
	check(card.deaf || failed == (qp->state == IBV_QPS_ERR));
	qp->live = true;
	qp->resumes++;
	if (failed)
		qp->state = IBV_QPS_ERR;
	else if (qp->state != IBV_QPS_RESET)
		give_qp(qp);
	return 0;
}

static int run_method(struct ibv_command_buffer *command)
{
	u32 method = command->hdr.method_id, handle;
	u64 ring;

	if (one_in(card.resume_refusal_odds)) {
		saw("refused resume");
		return one_in(4) ? -EBUSY : -ENOMEM;
	}
	if (method == MTHCA_METHOD_ACCEPT_TERM) {
		card.accepted = (u32)attribute(command, MTHCA_ATTR_TERM) == card.status.term;
		check(!card.accepted || !(card.status.term & 1));
		return 0;
	}
	if (!card.accepted) {
		saw("reset during resume");
		return -ENETDOWN;
	}

	handle = attribute(command, MTHCA_ATTR_HANDLE);
	if (method == MTHCA_METHOD_RESUME_QP)
		return resume_qp(&card.qps[handle], (u32)attribute(command, MTHCA_ATTR_FAILED));
	if (method == MTHCA_METHOD_RESUME_SRQ) {
		check(!card.srqs[handle].live);
		card.srqs[handle].live = true;
		ring_restart(&card.srqs[handle].ring);
		return 0;
	}

	check(method == MTHCA_METHOD_RESUME_CQ && !card.cqs[handle].live);
	*(u32 *)(uintptr_t)attribute(command, MTHCA_ATTR_EVENTS) = card.cqs[handle].events;
	ring = attribute(command, MTHCA_ATTR_RING);
	return give_cq(&card.cqs[handle], ring, ring >> 32);
}

int execute_ioctl(struct ibv_context *context, struct ibv_command_buffer *command)
{
	if (command->hdr.method_id != MTHCA_METHOD_WAKE_CQ)
		return COMMAND(AT_COMMAND, run_method(command));

	saw("wake");
	kernel_raise_event(&card.cqs[attribute(command, MTHCA_ATTR_HANDLE)]);
	return 0;
}
