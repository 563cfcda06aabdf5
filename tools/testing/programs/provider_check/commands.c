// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * commands	Give the provider's commands behind its back, and print each errno.  With late=1
 *		the queues are made first, and the commands wait for SIGUSR1.
 */
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "../../../../include/uapi/rdma/mthca-provider.h"
#include "check.h"

#define OBJECT(handle)		{ .attr_id = MTHCA_ATTR_HANDLE, .data = (handle) }
#define WORD(name, value)	{ .attr_id = (name), .len = 4, .data = (value) }

#define GIVE(name, object, method, ...) ({				\
	struct ib_uverbs_attr attrs[] = { __VA_ARGS__ };		\
									\
	give(name, object, method, attrs, sizeof(attrs));		\
})

static void show(const char *name, bool failed)
{
	printf("%s: %s\n", name, failed ? strerrorname_np(errno) : "OK");
}

static void give(const char *name, int object, int method, const struct ib_uverbs_attr *attrs,
		 size_t bytes)
{
	struct ib_uverbs_ioctl_hdr *header = NEED(calloc(1, sizeof(*header) + bytes));

	header->length = sizeof(*header) + bytes;
	header->object_id = object;
	header->method_id = method;
	header->num_attrs = bytes / sizeof(*attrs);
	header->driver_id = RDMA_DRIVER_MTHCA;
	memcpy(header->attrs, attrs, bytes);
	show(name, ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, header));
	free(header);
}

static void resume_cq(const char *name, uint32_t handle, uint64_t cqe)
{
	uint32_t events;

	GIVE(name, UVERBS_OBJECT_CQ, MTHCA_METHOD_RESUME_CQ, OBJECT(handle),
	     { .attr_id = MTHCA_ATTR_RING, .len = 8, .data = cqe << 32 | mr->lkey },
	     WORD(MTHCA_ATTR_EVENTS, (uintptr_t)&events));
}

static void *map_status(int protection)
{
	return mmap(NULL, getpagesize(), protection, MAP_SHARED, context->cmd_fd,
		    MTHCA_STATUS_PAGE * getpagesize());
}

void commands(void)
{
	struct ibv_cq *cq = make_cq(15, NULL);
	struct ibv_qp *qp = make_qp(IBV_QPT_UD, cq, NULL, 4);
	struct mthca_provider_status *status;
	uint32_t term = 2;

	if (option("late", 0))
		pause_as("made");

	/* For libmthca any offset means the doorbells, which cannot be read. */
	show("write the status", map_status(PROT_READ | PROT_WRITE) == MAP_FAILED);
	if (errno == EPERM) {
		status = map_status(PROT_READ);
		show("unprotect it", mprotect(status, getpagesize(), PROT_WRITE));
		term = status->term;
	}

	GIVE("wake", UVERBS_OBJECT_CQ, MTHCA_METHOD_WAKE_CQ, OBJECT(cq->handle));
	GIVE("wake a QP", UVERBS_OBJECT_CQ, MTHCA_METHOD_WAKE_CQ, OBJECT(qp->handle));
	GIVE("accept another", UVERBS_OBJECT_DEVICE, MTHCA_METHOD_ACCEPT_TERM,
	     WORD(MTHCA_ATTR_TERM, term + 2));
	resume_cq("resume too soon", cq->handle, 15);
	GIVE("accept", UVERBS_OBJECT_DEVICE, MTHCA_METHOD_ACCEPT_TERM, WORD(MTHCA_ATTR_TERM, term));
	GIVE("resume the QP first", UVERBS_OBJECT_QP, MTHCA_METHOD_RESUME_QP, OBJECT(qp->handle),
	     WORD(MTHCA_ATTR_FAILED, 0));
	resume_cq("resume an odd ring", cq->handle, 16);
	resume_cq("resume a huge ring", cq->handle, UINT32_MAX);
}
