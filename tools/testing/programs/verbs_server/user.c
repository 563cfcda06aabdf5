// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* libibverbs, one call to a request; modules/verbs_kernel.c is its twin. */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "server.h"

#define BUFFER_BYTES	0x100000
#define MAX_OBJECTS	0x100000
#define MAX_SGES	64
#define MAX_RUNS	16
/* More than one doorbell can announce. */
#define CHAIN		300
#define GROUP_LID	0xc001
#define QKEY		0x1234
#define ALL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

enum kind { FREE, CARD, PD, MR, CQ, SRQ, QP, AH, MEMBER };

struct card {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	uint8_t *buffer;
};

static struct object {
	enum kind kind;
	void *ptr;
	union ibv_gid gid;
	uint16_t lid;
} objects[MAX_OBJECTS];
static long last_handle;
static struct ibv_sge sges[CHAIN][MAX_SGES];

static void *find(const char *name, enum kind kind)
{
	long handle = arg(name, 0);

	if (handle && (handle > last_handle || objects[handle].kind != kind))
		errx(1, "%s=%ld names no such object", name, handle);
	return objects[handle].ptr;
}

static struct card *card(void)
{
	return find("card", CARD);
}

/* libmthca gives a failed post as -1 and everything else as an errno. */
static int status_of(int result)
{
	return result > 0 ? -result : result;
}

static int created(enum kind kind, void *ptr)
{
	if (!ptr)
		return errno ? -errno : -1;
	if (++last_handle == MAX_OBJECTS - 1)
		errx(1, "out of handles");
	objects[last_handle].kind = kind;
	objects[last_handle].ptr = ptr;
	report("handle", last_handle);
	return 0;
}

static struct object *next_object(void)
{
	return &objects[last_handle + 1];
}

static void *map(size_t length)
{
	void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap of %zu bytes", length);
	/* Tests count on one entry of the card's page table for each 4 KiB. */
	madvise(memory, length, MADV_NOHUGEPAGE);
	return memory;
}

static struct ibv_context *open_device(long number)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	char name[32];

	snprintf(name, sizeof(name), "mthca%ld", number);
	errno = ENODEV;
	for (int i = 0; list && list[i]; i++)
		if (!strcmp(ibv_get_device_name(list[i]), name))
			context = ibv_open_device(list[i]);
	if (list)
		ibv_free_device_list(list);
	return context;
}

static int do_card(void)
{
	struct ibv_context *context = open_device(arg("device", 0));
	struct card *new;

	if (!context)
		return created(CARD, NULL);
	new = calloc(1, sizeof(*new));
	if (!new || fcntl(context->async_fd, F_SETFL, O_NONBLOCK))
		err(1, "opening a card");
	new->context = context;
	new->buffer = map(BUFFER_BYTES);
	new->pd = ibv_alloc_pd(context);
	new->mr = new->pd ? ibv_reg_mr(new->pd, new->buffer, BUFFER_BYTES, ALL_ACCESS) : NULL;
	if (!new->mr) {
		int status = created(CARD, NULL);

		ibv_close_device(context);
		munmap(new->buffer, BUFFER_BYTES);
		free(new);
		return status;
	}
	report("addr", (long)new->buffer);
	report("inline_addr", (long)new->buffer);
	report("lkey", new->mr->lkey);
	report("rkey", new->mr->rkey);
	return created(CARD, new);
}

static int do_pd(void)
{
	return created(PD, ibv_alloc_pd(card()->context));
}

/* Untouched memory, so that a region can be larger than the guest. */
static int do_mr(void)
{
	size_t length = arg("length", 1);
	void *memory = length > BUFFER_BYTES ? map(length) : card()->buffer;

	return created(MR, ibv_reg_mr(card()->pd, memory, length, 0));
}

static int do_cq(void)
{
	struct ibv_cq *cq = ibv_create_cq(card()->context, arg("cqe", 0), next_object(), NULL, 0);

	if (cq)
		report("cqe", cq->cqe);
	return created(CQ, cq);
}

static int do_srq(void)
{
	struct ibv_srq_init_attr init = {
		.srq_context = next_object(),
		.attr = { .max_wr = arg("max_wr", 0), .max_sge = arg("max_sge", 0) },
	};
	int status = created(SRQ, ibv_create_srq(card()->pd, &init));

	report("max_wr", init.attr.max_wr);
	report("max_sge", init.attr.max_sge);
	return status;
}

static void report_cap(const struct ibv_qp_cap *cap)
{
	print("max_send_wr: %u\nmax_recv_wr: %u\n", cap->max_send_wr, cap->max_recv_wr);
	print("max_send_sge: %u\nmax_recv_sge: %u\n", cap->max_send_sge, cap->max_recv_sge);
	print("max_inline_data: %u\n", cap->max_inline_data);
}

static int do_qp(void)
{
	struct ibv_qp_init_attr init = {
		.qp_context = next_object(),
		.qp_type = arg("type", 0),
		.send_cq = find("send_cq", CQ),
		.recv_cq = find("recv_cq", CQ),
		.srq = find("srq", SRQ),
		.cap.max_send_wr = arg("max_send_wr", 0),
		.cap.max_recv_wr = arg("max_recv_wr", 0),
		.cap.max_send_sge = arg("max_send_sge", 0),
		.cap.max_recv_sge = arg("max_recv_sge", 0),
		.cap.max_inline_data = arg("max_inline_data", 0),
	};
	struct ibv_qp *qp = ibv_create_qp(card()->pd, &init);

	if (qp) {
		report("qpn", qp->qp_num);
		report_cap(&init.cap);
	}
	return created(QP, qp);
}

static union ibv_gid group_gid(long group)
{
	union ibv_gid gid = { .raw = { 0xff, 0x12 } };

	gid.global.interface_id = htobe64(group);
	return gid;
}

static int do_ah(void)
{
	struct ibv_ah_attr attr = {
		.port_num = arg("port", 1),
		.dlid = arg("dlid", GROUP_LID),
		.is_global = arg("group", 0) != 0,
		.grh = { .dgid = group_gid(arg("group", 0)), .hop_limit = 1 },
	};

	return created(AH, ibv_create_ah(card()->pd, &attr));
}

static int do_member(void)
{
	struct object *member = next_object();
	struct ibv_qp *qp = find("qp", QP);

	member->gid = group_gid(arg("group", member - objects));
	member->lid = arg("lid", GROUP_LID);
	return status_of(ibv_attach_mcast(qp, &member->gid, member->lid)) ?: created(MEMBER, qp);
}

static int close_card(struct card *old)
{
	int result = ibv_dereg_mr(old->mr) ?: ibv_dealloc_pd(old->pd);

	result = ibv_close_device(old->context) ?: result;
	munmap(old->buffer, BUFFER_BYTES);
	free(old);
	return result;
}

static int free_mr(struct ibv_mr *mr)
{
	struct ibv_mr old = *mr;
	int result = ibv_dereg_mr(mr);

	if (!result && old.length > BUFFER_BYTES)
		munmap(old.addr, old.length);
	return result;
}

static int free_object(struct object *object)
{
	enum kind kind = object->kind;

	object->kind = FREE;
	switch (kind) {
	case CARD:
		return close_card(object->ptr);
	case PD:
		return ibv_dealloc_pd(object->ptr);
	case MR:
		return free_mr(object->ptr);
	case CQ:
		return ibv_destroy_cq(object->ptr);
	case SRQ:
		return ibv_destroy_srq(object->ptr);
	case QP:
		return ibv_destroy_qp(object->ptr);
	case AH:
		return ibv_destroy_ah(object->ptr);
	case MEMBER:
		return ibv_detach_mcast(object->ptr, &object->gid, object->lid);
	default:
		return 0;
	}
}

static int do_destroy(void)
{
	return status_of(free_object(&objects[arg("handle", 0)]));
}

static int do_close(void)
{
	int result = 0;

	for (; last_handle; last_handle--)
		result = free_object(&objects[last_handle]) ?: result;
	return status_of(result);
}

static int do_limits(void)
{
	struct ibv_device_attr attr = {};
	int result = ibv_query_device(card()->context, &attr);

	print("max_qp: %d\nmax_qp_wr: %d\n", attr.max_qp, attr.max_qp_wr);
	print("max_send_sge: %d\nmax_recv_sge: %d\n", attr.max_sge, attr.max_sge);
	print("max_sge_rd: %d\nmax_pkeys: %d\n", attr.max_sge_rd, attr.max_pkeys);
	print("max_cq: %d\nmax_cqe: %d\n", attr.max_cq, attr.max_cqe);
	print("max_mr: %d\nmax_mr_size: %lu\n", attr.max_mr, attr.max_mr_size);
	print("max_pd: %d\ndevice_cap_flags: %u\n", attr.max_pd, attr.device_cap_flags);
	print("max_srq: %d\nmax_srq_wr: %d\n", attr.max_srq, attr.max_srq_wr);
	report("max_srq_sge", attr.max_srq_sge);
	report("max_qp_rd_atom", attr.max_qp_rd_atom);
	report("max_qp_init_rd_atom", attr.max_qp_init_rd_atom);
	report("max_mcast_grp", attr.max_mcast_grp);
	report("max_mcast_qp_attach", attr.max_mcast_qp_attach);
	return status_of(result);
}

static int do_fill(void)
{
	long offset = arg("offset", 0), end = offset + arg("length", 0), period = arg("period", 1);
	uint8_t *buffer = card()->buffer;

	for (long i = offset; i < MIN(end, BUFFER_BYTES); i++)
		buffer[i] = i % period;
	return 0;
}

static int do_checksum(void)
{
	long length = MIN(arg("length", 0), BUFFER_BYTES), low = 1, high = 0;
	const uint8_t *buffer = card()->buffer;

	for (long i = 0; i < length; i++) {
		low += buffer[i];
		high += low;
	}
	report("adler32", high % 65521 << 16 | low % 65521);
	return 0;
}

static int do_modify(void)
{
	struct ibv_qp_attr attr = {
		.qp_state = arg("state", 0),
		.path_mtu = arg("mtu", 0),
		.path_mig_state = arg("migration", 0),
		.qkey = QKEY,
		.dest_qp_num = arg("dest_qpn", 0),
		.qp_access_flags = arg("access", 0),
		.ah_attr = { .port_num = arg("port", 1), .dlid = arg("dlid", 0) },
		.alt_ah_attr = { .port_num = arg("alt_port", 1), .dlid = arg("alt_dlid", 0) },
		.pkey_index = arg("pkey_index", 0),
		.en_sqd_async_notify = 1,
		.max_rd_atomic = arg("max_rd_atomic", 0),
		.max_dest_rd_atomic = arg("max_dest_rd_atomic", 0),
		.min_rnr_timer = arg("min_rnr_timer", 0),
		.port_num = arg("port", 1),
		.timeout = arg("timeout", 0),
		.retry_cnt = arg("retry_cnt", 0),
		.rnr_retry = arg("rnr_retry", 0),
		.alt_port_num = arg("alt_port", 1),
		.alt_timeout = arg("alt_timeout", 0),
	};

	return status_of(ibv_modify_qp(find("qp", QP), &attr, arg("mask", 0)));
}

static int do_query(void)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr = {};
	int result = ibv_query_qp(find("qp", QP), &attr, IBV_QP_STATE | IBV_QP_CAP, &init);

	print("state: %d\ndraining: %d\n", attr.qp_state, attr.sq_draining);
	print("migration: %d\nport: %d\n", attr.path_mig_state, attr.port_num);
	print("dlid: %d\nmtu: %d\n", attr.ah_attr.dlid, attr.path_mtu);
	report("max_rd_atomic", attr.max_rd_atomic);
	report("max_dest_rd_atomic", attr.max_dest_rd_atomic);
	report_cap(&attr.cap);
	return status_of(result);
}

static int do_modify_srq(void)
{
	struct ibv_srq_attr attr = { .max_wr = arg("max_wr", 0), .srq_limit = arg("limit", 0) };

	return status_of(ibv_modify_srq(find("srq", SRQ), &attr,
					attr.max_wr ? IBV_SRQ_MAX_WR : IBV_SRQ_LIMIT));
}

static int do_query_srq(void)
{
	struct ibv_srq_attr attr = {};
	int result = ibv_query_srq(find("srq", SRQ), &attr);

	print("max_wr: %u\nmax_sge: %u\nlimit: %u\n", attr.max_wr, attr.max_sge, attr.srq_limit);
	return status_of(result);
}

/* Fill in the scatter list of request @n, as verbs.py's Layout describes. */
static int lay_out(long n, struct ibv_sge *list)
{
	long count = MIN(arg("sges", 1), MAX_SGES), gap = arg("gap", 0);
	long addr = arg("addr", 0) + n % arg("slots", LONG_MAX) * arg("step", 0);
	long length = arg("length", 0) + n * arg("grow", 0), grh_addr = arg("grh_addr", 0);
	uint32_t lkey = arg("lkey", 0);

	for (long i = 0; i < count; i++)
		list[i] = (struct ibv_sge){ addr + i * gap, length, lkey };
	if (grh_addr)
		list[0] = (struct ibv_sge){ grh_addr, sizeof(struct ibv_grh) + length, lkey };
	return count;
}

static int send_chain(long first, int count, int *posted)
{
	static struct ibv_send_wr wrs[CHAIN];
	struct ibv_send_wr *bad = wrs + count;
	struct ibv_send_wr wr = {
		.wr_id = arg("id", 0) + first,
		.opcode = arg("opcode", 0),
		.send_flags = arg("flags", 0),
		.wr.rdma = { .remote_addr = arg("remote_addr", 0), .rkey = arg("rkey", 0) },
	};
	int result;

	if (find("ah", AH)) {
		wr.wr.ud.ah = find("ah", AH);
		wr.wr.ud.remote_qpn = arg("dest_qpn", 0);
		wr.wr.ud.remote_qkey = QKEY;
	}
	for (int i = 0; i < count; i++, wr.wr_id++) {
		wr.next = i + 1 < count ? &wrs[i + 1] : NULL;
		wr.sg_list = sges[i];
		wr.num_sge = lay_out(first + i, sges[i]);
		wrs[i] = wr;
	}
	result = ibv_post_send(find("qp", QP), wrs, &bad);
	*posted = bad - wrs;
	return result;
}

static int recv_chain(long first, int count, int *posted)
{
	static struct ibv_recv_wr wrs[CHAIN];
	struct ibv_recv_wr *bad = wrs + count;
	struct ibv_srq *srq = find("srq", SRQ);
	long id = arg("id", 0) + first;
	int result;

	for (int i = 0; i < count; i++) {
		wrs[i].next = i + 1 < count ? &wrs[i + 1] : NULL;
		wrs[i].wr_id = id + i;
		wrs[i].sg_list = sges[i];
		wrs[i].num_sge = lay_out(first + i, sges[i]);
	}
	result = srq ? ibv_post_srq_recv(srq, wrs, &bad) : ibv_post_recv(find("qp", QP), wrs, &bad);
	*posted = bad - wrs;
	return result;
}

static int post(int (*chain)(long, int, int *))
{
	long count = arg("count", 1), total = 0;
	int result = 0, posted;

	while (total < count && !result) {
		result = chain(total, MIN(count - total, CHAIN), &posted);
		total += posted;
	}
	report("posted", total);
	return status_of(result);
}

static int do_send(void)
{
	return post(send_chain);
}

static int do_recv(void)
{
	return post(recv_chain);
}

static void report_run(int run, const struct ibv_wc *first, long count)
{
	print("run%d: %ld %lu %d %u %u\n", run, count, first->wr_id, first->status,
	      first->byte_len, first->qp_num);
}

/* Completions that differ only by a rising id are reported as one run. */
static int do_poll(void)
{
	struct ibv_cq *cq = find("cq", CQ);
	struct ibv_wc first = {}, wc;
	int runs = 0, polled = 0;
	long count = 0;

	while (runs < MAX_RUNS && (polled = ibv_poll_cq(cq, 1, &wc)) > 0) {
		if (wc.status || !(wc.opcode & IBV_WC_RECV))
			wc.byte_len = 0;
		if (count && (wc.wr_id != first.wr_id + count || wc.status != first.status ||
			      wc.byte_len != first.byte_len || wc.qp_num != first.qp_num)) {
			report_run(runs++, &first, count);
			count = 0;
		}
		if (!count++)
			first = wc;
	}
	if (count)
		report_run(runs, &first, count);
	return MIN(polled, 0);
}

/* The handle of the object that an event is about, or else its port. */
static long event_source(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return (struct object *)event->element.cq->cq_context - objects;
	case IBV_EVENT_QP_FATAL ... IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		return (struct object *)event->element.qp->qp_context - objects;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return (struct object *)event->element.srq->srq_context - objects;
	default:
		return event->element.port_num;
	}
}

static int do_event(void)
{
	struct ibv_async_event event;

	for (long handle = 1; handle <= last_handle; handle++) {
		struct card *each = objects[handle].ptr;

		if (objects[handle].kind != CARD || ibv_get_async_event(each->context, &event))
			continue;
		report("type", event.event_type);
		report("source", event_source(&event));
		ibv_ack_async_event(&event);
		return 0;
	}
	return -EAGAIN;
}

int user_request(const char *request)
{
	static const struct {
		const char *verb;
		int (*run)(void);
	} verbs[] = {
		{ "card", do_card }, { "pd", do_pd }, { "mr", do_mr }, { "cq", do_cq },
		{ "srq", do_srq }, { "qp", do_qp }, { "ah", do_ah }, { "member", do_member },
		{ "destroy", do_destroy }, { "close", do_close }, { "limits", do_limits },
		{ "fill", do_fill }, { "checksum", do_checksum },
		{ "modify", do_modify }, { "query", do_query },
		{ "modify_srq", do_modify_srq }, { "query_srq", do_query_srq },
		{ "send", do_send }, { "recv", do_recv }, { "poll", do_poll },
		{ "event", do_event },
	};
	const char *verb = parse(strdupa(request));

	errno = 0;
	for (size_t i = 0; i < sizeof(verbs) / sizeof(*verbs); i++)
		if (!strcmp(verbs[i].verb, verb))
			return verbs[i].run();
	errx(1, "there is no verb %s", verb);
}
