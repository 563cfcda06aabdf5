// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kernel's verbs, one to a request, for verbs.py.  The requests are
 * those of programs/verbs_server, so that one test serves both.  They must
 * come one at a time, and not while a card is being removed.
 */
#include <linux/kfifo.h>
#include <linux/xarray.h>
#include <linux/zutil.h>

#include "kit.h"

#define BUFFER_BYTES	SZ_1M
#define MAX_SGES	64
#define MAX_RUNS	16
/* More than one doorbell can announce. */
#define CHAIN		300
#define GROUP_LID	0xc001
#define QKEY		0x1234
#define UNSET		0xa5

enum kind { CARD, PD, MR, CQ, SRQ, QP, AH, MEMBER };

struct card {
	struct kit kit;
	char name[IB_DEVICE_NAME_MAX];
	u8 *buffer;
	dma_addr_t dma;
	struct ib_event_handler handler;
};

struct object {
	enum kind kind;
	long handle;
	struct card *card;
	void *ptr;
	/* A member of a multicast group */
	union ib_gid gid;
	u16 lid;
	/* A CQ that the core polls */
	bool managed;
	int pooled_entries;
	atomic_t succeeded, flushed;
};

struct event {
	int type;
	long source;
};

static DEFINE_XARRAY(objects);
static long last_handle;
static DEFINE_KFIFO(events, struct event, 256);
static DEFINE_SPINLOCK(events_lock);
static struct ib_sge sges[CHAIN][MAX_SGES];

static void record(enum ib_event_type type, long source)
{
	struct event event = { type, source };

	kfifo_in_spinlocked(&events, &event, 1, &events_lock);
}

static void object_event(struct ib_event *event, void *context)
{
	struct object *object = context;

	record(event->event, object->handle);
}

static void port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	record(event->event, event->element.port_num);
}

static void count_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct object *object = cq->cq_context;

	if (wc->status == IB_WC_SUCCESS)
		atomic_inc(&object->succeeded);
	if (wc->status == IB_WC_WR_FLUSH_ERR)
		atomic_inc(&object->flushed);
}

static struct ib_cqe counted = { .done = count_completion };

static struct object *find(struct kit_request *req, const char *name, enum kind kind)
{
	struct object *object = xa_load(&objects, kit_arg(req, name, 0));

	return object && object->kind == kind ? object : NULL;
}

static void *find_ptr(struct kit_request *req, const char *name, enum kind kind)
{
	struct object *object = find(req, name, kind);

	return object ? object->ptr : NULL;
}

static int free_object(struct object *object)
{
	int err = 0;

	switch (object->kind) {
	case CARD:
		return -EBUSY;
	case PD:
		ib_dealloc_pd(object->ptr);
		break;
	case MR:
		err = ib_dereg_mr(object->ptr);
		break;
	case CQ:
		if (object->pooled_entries)
			ib_cq_pool_put(object->ptr, object->pooled_entries);
		else if (object->managed)
			ib_free_cq(object->ptr);
		else
			err = ib_destroy_cq_user(object->ptr, NULL);
		break;
	case SRQ:
		err = ib_destroy_srq_user(object->ptr, NULL);
		break;
	case QP:
		err = ib_destroy_qp(object->ptr);
		break;
	case AH:
		err = rdma_destroy_ah_user(object->ptr, RDMA_DESTROY_AH_SLEEPABLE, NULL);
		break;
	case MEMBER:
		err = ib_detach_mcast(object->ptr, &object->gid, object->lid);
		break;
	}
	if (!err)
		kfree(xa_erase(&objects, object->handle));
	return err;
}

static void release_card(struct kit *kit)
{
	struct card *card = container_of(kit, struct card, kit);

	for (long handle = last_handle; handle; handle--) {
		struct object *object = xa_load(&objects, handle);

		if (object && object->card == card && object->kind != CARD)
			WARN_ON(free_object(object));
	}
	ib_unregister_event_handler(&card->handler);
	if (card->buffer)
		dma_free_coherent(kit->device->dma_device, BUFFER_BYTES, card->buffer, card->dma);
}

static void *make_card(struct kit_request *req, struct object *object)
{
	struct card *card = kzalloc(sizeof(*card), GFP_KERNEL);
	struct ib_device *device;
	struct ib_pd *pd;
	int err;

	if (!card)
		return ERR_PTR(-ENOMEM);
	snprintf(card->name, sizeof(card->name), "mthca%ld", kit_arg(req, "device", 0));
	card->kit.name = card->name;
	err = kit_open(&card->kit);
	if (err) {
		kfree(card);
		return ERR_PTR(err);
	}
	device = card->kit.device;
	INIT_IB_EVENT_HANDLER(&card->handler, device, port_event);
	ib_register_event_handler(&card->handler);
	card->kit.release = release_card;
	card->buffer = dma_alloc_coherent(device->dma_device, BUFFER_BYTES, &card->dma, GFP_KERNEL);
	if (!card->buffer) {
		kit_close(&card->kit);
		kfree(card);
		return ERR_PTR(-ENOMEM);
	}

	object->card = card;
	pd = card->kit.pd;
	kit_report(req, "addr", card->dma);
	kit_report(req, "inline_addr", (long)card->buffer);
	kit_report(req, "lkey", pd->local_dma_lkey);
	return card;
}

static char alias[MODULE_NAME_LEN];
module_param_string(alias, alias, sizeof(alias), 0600);
MODULE_PARM_DESC(alias, "The module that a PD made with alias=1 seems to belong to");

static void *make_pd(struct kit_request *req, struct object *object)
{
	bool remote = kit_arg(req, "remote", 0);
	struct ib_pd *pd = __ib_alloc_pd(object->card->kit.device,
					 remote ? IB_PD_UNSAFE_GLOBAL_RKEY : 0,
					 kit_arg(req, "alias", 0) ? alias : KBUILD_MODNAME);

	if (!IS_ERR(pd) && remote) {
		kit_report(req, "lkey", pd->local_dma_lkey);
		kit_report(req, "rkey", pd->unsafe_global_rkey);
	}
	return pd;
}

static struct ib_pd *chosen_pd(struct kit_request *req, struct object *object)
{
	return find_ptr(req, "pd", PD) ?: object->card->kit.pd;
}

static void *make_fast_mr(struct kit_request *req, struct object *object)
{
	return ib_alloc_mr(chosen_pd(req, object), IB_MR_TYPE_MEM_REG, kit_arg(req, "pages", 1));
}

static void *make_cq(struct kit_request *req, struct object *object)
{
	struct ib_device *device = object->card->kit.device;
	long poll_context = kit_arg(req, "poll_context", -1);
	struct ib_cq_init_attr attr = {
		.cqe = kit_arg(req, "cqe", 0),
		.flags = kit_arg(req, "flags", 0),
	};
	struct ib_cq *cq;

	object->managed = poll_context >= 0;
	object->pooled_entries = kit_arg(req, "pool", 0) ? attr.cqe : 0;
	if (object->pooled_entries)
		cq = ib_cq_pool_get(device, attr.cqe, 0, poll_context);
	else if (object->managed)
		cq = ib_alloc_cq(device, object, attr.cqe, 0, poll_context);
	else
		cq = ib_create_cq(device, NULL, object_event, object, &attr);
	if (IS_ERR(cq))
		return cq;

	cq->cq_context = object;
	kit_report(req, "cqe", cq->cqe);
	return cq;
}

static void *make_srq(struct kit_request *req, struct object *object)
{
	struct ib_cq *tag_cq = find_ptr(req, "tag_cq", CQ);
	struct ib_srq_init_attr init = {
		.event_handler = object_event,
		.srq_context = object,
		.srq_type = tag_cq ? IB_SRQT_TM : IB_SRQT_BASIC,
		.ext.cq = tag_cq,
		.attr.max_wr = kit_arg(req, "max_wr", 0),
		.attr.max_sge = kit_arg(req, "max_sge", 0),
	};
	struct ib_srq *srq = ib_create_srq(chosen_pd(req, object), &init);

	kit_report(req, "max_wr", init.attr.max_wr);
	kit_report(req, "max_sge", init.attr.max_sge);
	return srq;
}

static void report_cap(struct kit_request *req, const struct ib_qp_cap *cap)
{
	kit_report(req, "max_send_wr", cap->max_send_wr);
	kit_report(req, "max_recv_wr", cap->max_recv_wr);
	kit_report(req, "max_send_sge", cap->max_send_sge);
	kit_report(req, "max_recv_sge", cap->max_recv_sge);
	kit_report(req, "max_inline_data", cap->max_inline_data);
}

static void *make_qp(struct kit_request *req, struct object *object)
{
	struct ib_qp_init_attr init = {
		.event_handler = object_event,
		.qp_context = object,
		.qp_type = kit_arg(req, "type", 0),
		.create_flags = kit_arg(req, "flags", 0),
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.send_cq = find_ptr(req, "send_cq", CQ),
		.recv_cq = find_ptr(req, "recv_cq", CQ),
		.srq = find_ptr(req, "srq", SRQ),
		.cap.max_send_wr = kit_arg(req, "max_send_wr", 0),
		.cap.max_recv_wr = kit_arg(req, "max_recv_wr", 0),
		.cap.max_send_sge = kit_arg(req, "max_send_sge", 0),
		.cap.max_recv_sge = kit_arg(req, "max_recv_sge", 0),
		.cap.max_inline_data = kit_arg(req, "max_inline_data", 0),
		.cap.max_rdma_ctxs = kit_arg(req, "max_rdma_ctxs", 0),
		.port_num = kit_arg(req, "max_rdma_ctxs", 0) ? 1 : 0,
	};
	struct ib_qp *qp;

	if (!init.send_cq || !init.recv_cq)
		return ERR_PTR(-EBADF);
	qp = ib_create_qp(chosen_pd(req, object), &init);
	if (!IS_ERR(qp)) {
		kit_report(req, "qpn", qp->qp_num);
		report_cap(req, &init.cap);
	}
	return qp;
}

static union ib_gid group_gid(long group)
{
	union ib_gid gid = { .raw = { 0xff, 0x12 } };

	gid.global.interface_id = cpu_to_be64((u32)group);
	return gid;
}

static struct rdma_ah_attr path(long port, long dlid)
{
	return (struct rdma_ah_attr){
		.type = RDMA_AH_ATTR_TYPE_IB,
		.port_num = port,
		.ib.dlid = dlid,
	};
}

static void *make_ah(struct kit_request *req, struct object *object)
{
	struct rdma_ah_attr attr = path(kit_arg(req, "port", 1), kit_arg(req, "dlid", GROUP_LID));
	long group = kit_arg(req, "group", 0);
	union ib_gid gid = group_gid(group);
	struct ib_ah *ah;

	if (group)
		rdma_ah_set_grh(&attr, &gid, 0, 0, 1, 0);
	ah = rdma_create_ah(chosen_pd(req, object), &attr, RDMA_CREATE_AH_SLEEPABLE);
	memset(&attr, 0, sizeof(attr));
	if (!IS_ERR(ah) && !rdma_query_ah(ah, &attr))
		kit_report(req, "dlid", rdma_ah_get_dlid(&attr));
	return ah;
}

static void *make_member(struct kit_request *req, struct object *object)
{
	struct ib_qp *qp = find_ptr(req, "qp", QP);
	int err;

	if (!qp)
		return ERR_PTR(-EBADF);
	object->gid = group_gid(kit_arg(req, "group", object->handle));
	object->lid = kit_arg(req, "lid", GROUP_LID);
	err = ib_attach_mcast(qp, &object->gid, object->lid);
	return err ? ERR_PTR(err) : qp;
}

static struct card *find_card(struct kit_request *req)
{
	struct card *card = find_ptr(req, "card", CARD);

	return card && card->kit.device ? card : NULL;
}

static int create(struct kit_request *req, enum kind kind,
		  void *(*make)(struct kit_request *, struct object *))
{
	struct card *card = find_card(req);
	struct object *object;
	int err;

	if (!card && kind != CARD)
		return -EBADF;
	object = kzalloc(sizeof(*object), GFP_KERNEL);
	if (!object)
		return -ENOMEM;
	object->kind = kind;
	object->card = card;
	object->handle = ++last_handle;
	err = xa_insert(&objects, object->handle, object, GFP_KERNEL);
	if (!err) {
		object->ptr = make(req, object);
		err = PTR_ERR_OR_ZERO(object->ptr);
	}
	if (err) {
		xa_erase(&objects, object->handle);
		kfree(object);
		return err;
	}
	kit_report(req, "handle", object->handle);
	return 0;
}

#define CREATOR(name, kind)				\
static int do_##name(struct kit_request *req)		\
{							\
	return create(req, kind, make_##name);		\
}

CREATOR(card, CARD)
CREATOR(pd, PD)
CREATOR(fast_mr, MR)
CREATOR(cq, CQ)
CREATOR(srq, SRQ)
CREATOR(qp, QP)
CREATOR(ah, AH)
CREATOR(member, MEMBER)

static int do_destroy(struct kit_request *req)
{
	struct object *object = xa_load(&objects, kit_arg(req, "handle", 0));

	return object ? free_object(object) : -EBADF;
}

static int do_close(struct kit_request *req)
{
	struct object *object;
	unsigned long handle;

	xa_for_each(&objects, handle, object) {
		kit_close(&object->card->kit);
		kfree(object->card);
		kfree(xa_erase(&objects, handle));
	}
	last_handle = 0;
	kfifo_reset(&events);
	return 0;
}

static int do_limits(struct kit_request *req)
{
	struct card *card = find_card(req);
	struct ib_device_attr *attr;

	if (!card)
		return -EBADF;
	attr = &card->kit.device->attrs;
	kit_report(req, "max_qp", attr->max_qp);
	kit_report(req, "max_qp_wr", attr->max_qp_wr);
	kit_report(req, "max_send_sge", attr->max_send_sge);
	kit_report(req, "max_recv_sge", attr->max_recv_sge);
	kit_report(req, "max_sge_rd", attr->max_sge_rd);
	kit_report(req, "max_cq", attr->max_cq);
	kit_report(req, "max_cqe", attr->max_cqe);
	kit_report(req, "max_mr", attr->max_mr);
	kit_report(req, "max_pd", attr->max_pd);
	kit_report(req, "max_qp_rd_atom", attr->max_qp_rd_atom);
	kit_report(req, "max_qp_init_rd_atom", attr->max_qp_init_rd_atom);
	kit_report(req, "max_mcast_grp", attr->max_mcast_grp);
	kit_report(req, "max_mcast_qp_attach", attr->max_mcast_qp_attach);
	kit_report(req, "max_srq", attr->max_srq);
	kit_report(req, "max_srq_wr", attr->max_srq_wr);
	kit_report(req, "max_srq_sge", attr->max_srq_sge);
	kit_report(req, "max_pkeys", attr->max_pkeys);
	kit_report(req, "device_cap_flags", attr->device_cap_flags);
	kit_report(req, "kernel_cap_flags", attr->kernel_cap_flags);
	return 0;
}

static int do_modify_device(struct kit_request *req)
{
	struct card *card = find_card(req);
	struct ib_device_modify change = {};

	return card ? ib_modify_device(card->kit.device, kit_arg(req, "mask", 0), &change) : -EBADF;
}

static int do_query_port(struct kit_request *req)
{
	struct card *card = find_card(req);
	struct ib_port_attr attr;

	return card ? ib_query_port(card->kit.device, 1, &attr) : -EBADF;
}

static int do_fill(struct kit_request *req)
{
	long offset = kit_arg(req, "offset", 0), length = kit_arg(req, "length", 0);
	long period = kit_arg(req, "period", 1);
	struct card *card = find_card(req);

	if (!card || offset + length > BUFFER_BYTES)
		return -EBADF;
	for (long i = offset; i < offset + length; i++)
		card->buffer[i] = i % period;
	return 0;
}

static int do_checksum(struct kit_request *req)
{
	long length = kit_arg(req, "length", 0);
	struct card *card = find_card(req);

	if (!card || length > BUFFER_BYTES)
		return -EBADF;
	kit_report(req, "adler32", zlib_adler32(1, card->buffer, length));
	return 0;
}

static int do_modify(struct kit_request *req)
{
	struct ib_qp *qp = find_ptr(req, "qp", QP);
	long port = kit_arg(req, "port", 1), alt_port = kit_arg(req, "alt_port", 1);
	struct ib_qp_attr attr = {
		.qp_state = kit_arg(req, "state", 0),
		.path_mtu = kit_arg(req, "mtu", 0),
		.path_mig_state = kit_arg(req, "migration", 0),
		.qkey = QKEY,
		.rq_psn = kit_arg(req, "psn", 0),
		.sq_psn = kit_arg(req, "psn", 0),
		.dest_qp_num = kit_arg(req, "dest_qpn", 0),
		.qp_access_flags = kit_arg(req, "access", 0),
		.ah_attr = path(port, kit_arg(req, "dlid", 0)),
		.alt_ah_attr = path(alt_port, kit_arg(req, "alt_dlid", 0)),
		.pkey_index = kit_arg(req, "pkey_index", 0),
		.en_sqd_async_notify = 1,
		.max_rd_atomic = kit_arg(req, "max_rd_atomic", 0),
		.max_dest_rd_atomic = kit_arg(req, "max_dest_rd_atomic", 0),
		.min_rnr_timer = kit_arg(req, "min_rnr_timer", 0),
		.port_num = port,
		.timeout = kit_arg(req, "timeout", 0),
		.retry_cnt = kit_arg(req, "retry_cnt", 0),
		.rnr_retry = kit_arg(req, "rnr_retry", 0),
		.alt_port_num = alt_port,
		.alt_timeout = kit_arg(req, "alt_timeout", 0),
	};

	return qp ? ib_modify_qp(qp, &attr, kit_arg(req, "mask", 0)) : -EBADF;
}

static int do_query(struct kit_request *req)
{
	struct ib_qp *qp = find_ptr(req, "qp", QP);
	struct ib_qp_init_attr init = {};
	struct ib_qp_attr attr;
	int err;

	memset(&attr, UNSET, sizeof(attr));
	err = qp ? ib_query_qp(qp, &attr, ~0, &init) : -EBADF;
	kit_report(req, "unset", !!memchr(&attr, UNSET, sizeof(attr)));
	kit_report(req, "psn", attr.rq_psn);
	kit_report(req, "min_rnr_timer", attr.min_rnr_timer);
	kit_report(req, "state", attr.qp_state);
	kit_report(req, "draining", attr.sq_draining);
	kit_report(req, "migration", attr.path_mig_state);
	kit_report(req, "port", attr.port_num);
	kit_report(req, "dlid", attr.ah_attr.ib.dlid);
	kit_report(req, "mtu", attr.path_mtu);
	kit_report(req, "max_rd_atomic", attr.max_rd_atomic);
	kit_report(req, "max_dest_rd_atomic", attr.max_dest_rd_atomic);
	report_cap(req, &attr.cap);
	return err;
}

static int do_modify_srq(struct kit_request *req)
{
	struct ib_srq *srq = find_ptr(req, "srq", SRQ);
	struct ib_srq_attr attr = {
		.max_wr = kit_arg(req, "max_wr", 0),
		.srq_limit = kit_arg(req, "limit", 0),
	};

	return srq ? ib_modify_srq(srq, &attr, attr.max_wr ? IB_SRQ_MAX_WR : IB_SRQ_LIMIT) : -EBADF;
}

static int do_query_srq(struct kit_request *req)
{
	struct ib_srq *srq = find_ptr(req, "srq", SRQ);
	struct ib_srq_attr attr = {};
	int err = srq ? ib_query_srq(srq, &attr) : -EBADF;

	kit_report(req, "max_wr", attr.max_wr);
	kit_report(req, "max_sge", attr.max_sge);
	kit_report(req, "limit", attr.srq_limit);
	return err;
}

/* Fill in the scatter list of request @n, as verbs.py's Layout describes. */
static int lay_out(struct kit_request *req, long n, struct ib_sge *list)
{
	long count = min(kit_arg(req, "sges", 1), MAX_SGES), gap = kit_arg(req, "gap", 0);
	long length = kit_arg(req, "length", 0) + n * kit_arg(req, "grow", 0);
	long slot = n % kit_arg(req, "slots", LONG_MAX);
	u64 addr = kit_arg(req, "addr", 0) + slot * kit_arg(req, "step", 0);
	u64 grh_addr = kit_arg(req, "grh_addr", 0);
	u32 lkey = kit_arg(req, "lkey", 0);

	for (long i = 0; i < count; i++)
		list[i] = (struct ib_sge){ addr + i * gap, length, lkey };
	if (grh_addr)
		list[0] = (struct ib_sge){ grh_addr, sizeof(struct ib_grh) + length, lkey };
	return count;
}

/* A request without an id is for a CQ that the core polls. */
static u64 wr_id(struct kit_request *req, long n)
{
	long first = kit_arg(req, "id", -1);

	return first < 0 ? (uintptr_t)&counted : first + n;
}

static union send_request {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_ud_wr ud;
} sends[CHAIN];

static int send_chain(struct kit_request *req, long first, int count, int *posted)
{
	struct ib_qp *qp = find_ptr(req, "qp", QP);
	struct ib_ah *ah = find_ptr(req, "ah", AH);
	const struct ib_send_wr *bad = NULL;
	int err;

	if (!qp)
		return -EBADF;
	for (int i = 0; i < count; i++) {
		union send_request *send = &sends[i];

		send->wr = (struct ib_send_wr){
			.next = i + 1 < count ? &send[1].wr : NULL,
			.wr_id = wr_id(req, first + i),
			.sg_list = sges[i],
			.num_sge = lay_out(req, first + i, sges[i]),
			.opcode = kit_arg(req, "opcode", 0),
			.send_flags = kit_arg(req, "flags", 0),
		};
		if (ah) {
			send->ud.ah = ah;
			send->ud.remote_qpn = kit_arg(req, "dest_qpn", 0);
			send->ud.remote_qkey = QKEY;
		} else {
			send->rdma.remote_addr = kit_arg(req, "remote_addr", 0);
			send->rdma.rkey = kit_arg(req, "rkey", 0);
		}
	}
	err = ib_post_send(qp, &sends[0].wr, &bad);
	*posted = bad ? (union send_request *)bad - sends : count;
	return err;
}

static int recv_chain(struct kit_request *req, long first, int count, int *posted)
{
	static struct ib_recv_wr wrs[CHAIN];
	struct ib_srq *srq = find_ptr(req, "srq", SRQ);
	struct ib_qp *qp = find_ptr(req, "qp", QP);
	const struct ib_recv_wr *bad = NULL;
	int err;

	if (!qp && !srq)
		return -EBADF;
	for (int i = 0; i < count; i++) {
		wrs[i] = (struct ib_recv_wr){
			.next = i + 1 < count ? &wrs[i + 1] : NULL,
			.wr_id = wr_id(req, first + i),
			.sg_list = sges[i],
			.num_sge = lay_out(req, first + i, sges[i]),
		};
	}
	err = srq ? ib_post_srq_recv(srq, wrs, &bad) : ib_post_recv(qp, wrs, &bad);
	*posted = bad ? bad - wrs : count;
	return err;
}

static int post(struct kit_request *req, int (*chain)(struct kit_request *, long, int, int *))
{
	long count = kit_arg(req, "count", 1), total = 0;
	int err = 0;

	for (long first = 0; first < count && !err; first += CHAIN) {
		int posted = 0;

		err = chain(req, first, min(count - first, CHAIN), &posted);
		total += posted;
		cond_resched();
	}
	kit_report(req, "posted", total);
	return err;
}

static int do_send(struct kit_request *req)
{
	return post(req, send_chain);
}

static int do_recv(struct kit_request *req)
{
	return post(req, recv_chain);
}

static void report_run(struct kit_request *req, int run, const struct ib_wc *first, long count)
{
	kit_print(req, "run%d: %ld %llu %d %u %u\n", run, count, first->wr_id, first->status,
		  first->byte_len, first->qp->qp_num);
}

/* Completions that differ only by a rising id are reported as one run. */
static int do_poll(struct kit_request *req)
{
	struct object *cq = find(req, "cq", CQ);
	struct ib_wc first, wc;
	int runs = 0, polled = 0;
	long count = 0;

	if (!cq || cq->managed)
		return -EBADF;
	while (runs < MAX_RUNS && (polled = ib_poll_cq(cq->ptr, 1, &wc)) > 0) {
		if (wc.status || !(wc.opcode & IB_WC_RECV))
			wc.byte_len = 0;
		if (count && (wc.wr_id != first.wr_id + count || wc.status != first.status ||
			      wc.byte_len != first.byte_len || wc.qp != first.qp)) {
			report_run(req, runs++, &first, count);
			count = 0;
		}
		if (!count++)
			first = wc;
		cond_resched();
	}
	if (count)
		report_run(req, runs, &first, count);
	return min(polled, 0);
}

static int do_tally(struct kit_request *req)
{
	struct object *cq = find(req, "cq", CQ);

	if (!cq)
		return -EBADF;
	kit_report(req, "succeeded", atomic_read(&cq->succeeded));
	kit_report(req, "flushed", atomic_read(&cq->flushed));
	return 0;
}

/* Keep the core from polling a CQ in its softirq, or let it go on. */
static int do_hold(struct kit_request *req)
{
	struct ib_cq *cq = find_ptr(req, "cq", CQ);

	if (!cq)
		return -EBADF;
	if (kit_arg(req, "on", 1)) {
		irq_poll_disable(&cq->iop);
		return 0;
	}
	local_bh_disable();
	irq_poll_enable(&cq->iop);
	irq_poll_sched(&cq->iop);
	local_bh_enable();
	return 0;
}

static int do_drain(struct kit_request *req)
{
	struct ib_qp *qp = find_ptr(req, "qp", QP);

	if (!qp)
		return -EBADF;
	ib_drain_qp(qp);
	return 0;
}

static int do_event(struct kit_request *req)
{
	struct event event;

	if (!kfifo_get(&events, &event))
		return -EAGAIN;
	kit_report(req, "type", event.type);
	kit_report(req, "source", event.source);
	return 0;
}

static const struct kit_command commands[] = {
	{ "card", do_card }, { "pd", do_pd }, { "cq", do_cq }, { "srq", do_srq },
	{ "qp", do_qp }, { "ah", do_ah }, { "member", do_member },
	{ "fast_mr", do_fast_mr },
	{ "destroy", do_destroy }, { "close", do_close },
	{ "limits", do_limits }, { "modify_device", do_modify_device },
	{ "query_port", do_query_port },
	{ "fill", do_fill }, { "checksum", do_checksum },
	{ "modify", do_modify }, { "query", do_query },
	{ "modify_srq", do_modify_srq }, { "query_srq", do_query_srq },
	{ "send", do_send }, { "recv", do_recv }, { "poll", do_poll },
	{ "tally", do_tally }, { "hold", do_hold }, { "drain", do_drain },
	{ "event", do_event },
	{}
};

static struct dentry *folder;

static int __init verbs_kernel_init(void)
{
	folder = kit_serve(commands);
	return 0;
}

static void __exit verbs_kernel_exit(void)
{
	debugfs_remove(folder);
	do_close(NULL);
}

module_init(verbs_kernel_init);
module_exit(verbs_kernel_exit);
MODULE_DESCRIPTION("Kernel verbs on request, for tests");
MODULE_LICENSE("Dual BSD/GPL");
