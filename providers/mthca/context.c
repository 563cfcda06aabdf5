// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opening and querying a device. */

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ah.h"
#include "qp.h"
#include "send.h"
#include "settings.h"

#ifdef MTHCA_HAVE_FD_ARR
#define ibv_cmd_get_context(context, request, size, ...) \
	ibv_cmd_get_context(context, request, size, NULL, __VA_ARGS__)
#endif

static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(contexts);

static void lock_contexts(void)
{
	pthread_mutex_lock(&contexts_lock);
}

static void unlock_contexts(void)
{
	pthread_mutex_unlock(&contexts_lock);
}

/* Call @act on each of the process's contexts, with its queues at rest, until it is true. */
bool mthca_any_context(bool (*act)(struct mthca_context *context))
{
	struct mthca_context *context;
	bool done = false;

	lock_contexts();
	list_for_each(&contexts, context, link) {
		pthread_rwlock_wrlock(&context->rest);
		done = act(context);
		pthread_rwlock_unlock(&context->rest);
		if (done)
			break;
	}
	unlock_contexts();
	return done;
}

/* The growth of its CQs is no longer this process's to pay for, or to give back. */
static void disown(struct mthca_context *context)
{
	struct mthca_cq *cq;

	list_del_init(&context->link);
	list_for_each(&context->members[MTHCA_CQS], cq, member.link)
		mthca_cq_leave_behind(cq);
}

/* A child's commands would reach its parent's CQs, whose rings it has only copies of. */
static void disown_parents_cqs(void)
{
	struct mthca_context *context, *next;

	list_for_each_safe(&contexts, context, next, link)
		if (!list_empty(&context->members[MTHCA_CQS]))
			disown(context);
	unlock_contexts();
}

static __constructor void watch_forks(void)
{
	pthread_atfork(lock_contexts, unlock_contexts, disown_parents_cqs);
}

static int query_device(struct ibv_context *ibcontext,
			const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp reply;
	size_t reply_size = sizeof(reply);
	u64 version;
	int err;

	err = mthca_command(to_mthca(ibcontext),
			    ibv_cmd_query_device_any(ibcontext, input, attr, attr_size, &reply,
						     &reply_size), "describe the device");
	if (err)
		return err;

	/* The legacy query shows what only the kernel's consumers get. */
	attr->orig_attr.device_cap_flags &= ~IBV_DEVICE_MEM_MGT_EXTENSIONS;
	version = reply.base.fw_ver;
	snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver), "%u.%u.%u",
		 (u16)(version >> 32), (u16)(version >> 16), (u16)version);
	return 0;
}

static int query_port(struct ibv_context *ibcontext, u8 port, struct ibv_port_attr *attr)
{
	struct mthca_context *context = to_mthca(ibcontext);
	u32 cap = mthca_settings()->mtu_cap;
	struct ibv_query_port request;
	int err;

	err = mthca_check_port(context, "port_num", port) ?:
	      mthca_command(context,
			    ibv_cmd_query_port(ibcontext, port, attr, &request, sizeof(request)),
			    "describe the port");
	if (err)
		return err;

	if (cap == MTHCA_MTU_AUTO)
		cap = context->card.preferred_mtu;
	while (cap && attr->active_mtu > IBV_MTU_256 && mthca_mtu_bytes(attr->active_mtu) > cap)
		attr->active_mtu--;
	return 0;
}

static void take_async_event(struct ibv_context *ibcontext, struct ibv_async_event *event)
{
	mthca_catch_up(to_mthca(ibcontext));
	if (event->event_type == IBV_EVENT_QP_FATAL || event->event_type == IBV_EVENT_QP_REQ_ERR ||
	    event->event_type == IBV_EVENT_QP_ACCESS_ERR)
		mthca_qp_recheck(to_mthca_qp(event->element.qp));
}

/* Have the kernel destroy what is left, but keep the table of operations. */
static void close_files(struct mthca_context *context)
{
	struct verbs_ex_private *operations = context->verbs.priv;

	context->verbs.priv = NULL;
	verbs_uninit_context(&context->verbs);
	context->verbs.priv = operations;
	context->verbs.context.cmd_fd = -1;
	context->verbs.context.async_fd = -1;
	context->released = true;
}

/* Undo as much of set_up() as was done. */
static void release_context(struct mthca_context *context)
{
	if (context->ring_pd)
		mthca_forget_pd(context->ring_pd);
	if (context->status)
		munmap((void *)context->status, getpagesize());
	if (context->uar)
		munmap(context->uar, getpagesize());

	/* The card uses the records until the kernel has destroyed what is left. */
	close_files(context);
	mthca_records_cleanup(&context->records);

	/* Python's collector, for one, may yet try to destroy the queues that are left. */
	if (list_empty(&context->members[MTHCA_CQS]) && list_empty(&context->members[MTHCA_SRQS])) {
		free(context->verbs.priv);
		free(context);
	}
}

static void free_context(struct ibv_context *ibcontext)
{
	struct mthca_context *context = to_mthca(ibcontext);

	lock_contexts();
	disown(context);
	unlock_contexts();
	release_context(context);
}

static const struct verbs_context_ops common_ops = {
	.query_device_ex = query_device,
	.query_port = query_port,
	.async_event = take_async_event,
	.free_context = free_context,

	.alloc_pd = mthca_alloc_pd,
	.alloc_parent_domain = mthca_alloc_parent_domain,
	.dealloc_pd = mthca_dealloc_pd,
	.alloc_td = mthca_alloc_td,
	.dealloc_td = mthca_dealloc_td,

	.reg_mr = mthca_reg_mr,
	.rereg_mr = mthca_rereg_mr,
	.dereg_mr = mthca_dereg_mr,

	.create_ah = mthca_create_ah,
	.destroy_ah = mthca_destroy_ah,

	.create_cq = mthca_create_cq,
	.create_cq_ex = mthca_create_cq_ex,
	.resize_cq = mthca_resize_cq,
	.cq_event = mthca_cq_event,
	.destroy_cq = mthca_destroy_cq,

	.create_srq = mthca_create_srq,
	.create_srq_ex = mthca_create_srq_ex,
	.modify_srq = mthca_modify_srq,
	.query_srq = mthca_query_srq,
	.destroy_srq = mthca_destroy_srq,

	.create_qp = mthca_create_qp,
	.create_qp_ex = mthca_create_qp_ex,
	.modify_qp = mthca_modify_qp,
	.query_qp = mthca_query_qp,
	.attach_mcast = mthca_attach_mcast,
	.detach_mcast = mthca_detach_mcast,
	.destroy_qp = mthca_destroy_qp,
};

static const struct verbs_context_ops tavor_ops = {
	.post_send = mthca_tavor_post_send,
	.post_recv = mthca_tavor_post_recv,
	.post_srq_recv = mthca_tavor_post_srq_recv,
	.poll_cq = mthca_tavor_poll_cq,
	.req_notify_cq = mthca_tavor_arm_cq,
};

static const struct verbs_context_ops memfree_ops = {
	.post_send = mthca_memfree_post_send,
	.post_recv = mthca_memfree_post_recv,
	.post_srq_recv = mthca_memfree_post_srq_recv,
	.poll_cq = mthca_memfree_poll_cq,
	.req_notify_cq = mthca_memfree_arm_cq,
};

static int greet_kernel(struct mthca_context *context)
{
	const struct mthca_provider_open_resp *card = &context->card;
	struct {
		struct ibv_get_context core;
		struct mthca_provider_open driver;
	} request = { .driver.interface = MTHCA_PROVIDER_INTERFACE };
	struct {
		struct ib_uverbs_get_context_resp core;
		struct mthca_provider_open_resp driver;
	} reply = {};
	int err;

	err = mthca_command(context,
			    ibv_cmd_get_context(&context->verbs, &request.core, sizeof(request),
						&reply.core, sizeof(reply)), "open the device");
	if (err)
		return err;

	context->card = reply.driver;
	if (card->interface != MTHCA_PROVIDER_INTERFACE)
		return mthca_refuse(context, EOPNOTSUPP,
				    "the module has interface %u, and this provider needs %u",
				    card->interface, MTHCA_PROVIDER_INTERFACE);

	context->limits = (struct mthca_limits){
		.memfree = card->flags & MTHCA_PROVIDER_MEMFREE,
		.wqe_bytes = card->max_wqe_bytes,
		.qp_wr = card->max_qp_wr,
		.sge = card->max_sge,
		.srq_wr = card->max_srq_wr,
		.srq_sge = card->max_srq_sge,
		.cqe = card->max_cqe,
	};
	return 0;
}

static void *map_page(struct mthca_context *context, int protection, off_t page)
{
	void *start = mmap(NULL, getpagesize(), protection, MAP_SHARED,
			   context->verbs.context.cmd_fd, page * getpagesize());

	if (start == MAP_FAILED)
		return mthca_null(mthca_command(context, errno, "map a page of the device"));
	return start;
}

static int set_up(struct mthca_context *context)
{
	unsigned int kind;
	int err;

	pthread_rwlock_init(&context->rest, NULL);
	pthread_mutex_init(&context->members_lock, NULL);
	for (kind = 0; kind < MTHCA_NR_KINDS; kind++)
		list_head_init(&context->members[kind]);

	err = greet_kernel(context) ?:
	      mthca_records_init(&context->records, context->card.common.uarc_size);
	if (err)
		return err;

	context->uar = map_page(context, PROT_WRITE, 0);
	if (context->uar)
		context->status = map_page(context, PROT_READ, MTHCA_STATUS_PAGE);
	if (context->status)
		context->ring_pd = mthca_alloc_pd(&context->verbs.context);
	return context->ring_pd ? 0 : errno;
}

struct verbs_context *mthca_alloc_context(struct ibv_device *device, int fd, void *unused)
{
	struct mthca_context *context;
	int err;

	/* A bad value is named even if no verb is going to need it. */
	mthca_settings();

	context = verbs_init_and_alloc_context(device, fd, context, verbs, RDMA_DRIVER_MTHCA);
	if (!context)
		return NULL;

	err = set_up(context);
	if (err) {
		release_context(context);
		return mthca_null(err);
	}

	verbs_set_ops(&context->verbs, &common_ops);
	verbs_set_ops(&context->verbs, context->limits.memfree ? &memfree_ops : &tavor_ops);
	lock_contexts();
	list_add_tail(&contexts, &context->link);
	unlock_contexts();
	return &context->verbs;
}
