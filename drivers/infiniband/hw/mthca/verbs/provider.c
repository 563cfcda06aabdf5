// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The commands that only our own provider gives.  Those that resume a queue take its handle
 * for writing, so no verb that has found the queue lost sees it come back.
 */

#define UVERBS_MODULE_NAME mthca
#include <rdma/uverbs_named_ioctl.h>
#include <rdma/uverbs_std_types.h>

#include "provider.h"
#include "verbs/device/status.h"
#include "verbs/memory/mr.h"
#include "verbs/qp/qp.h"
#include "verbs/qp/srq.h"

#define VERB "resume"

static struct mthca_ucontext *find_caller(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *ibucontext = ib_uverbs_get_ucontext(attrs);

	if (IS_ERR(ibucontext))
		return ERR_CAST(ibucontext);
	if (!mthca_has_our_provider(to_mthca_context(ibucontext)))
		return ERR_PTR(mthca_refuse(to_mthca(ibucontext->device)->log, -EOPNOTSUPP, VERB,
					    "the context was opened without these commands"));
	return to_mthca_context(ibucontext);
}

static int UVERBS_HANDLER(MTHCA_METHOD_ACCEPT_TERM)(struct uverbs_attr_bundle *attrs)
{
	struct mthca_ucontext *caller = find_caller(attrs);
	u32 term;
	int err;

	err = PTR_ERR_OR_ZERO(caller) ?: uverbs_copy_from(&term, attrs, MTHCA_ATTR_TERM);
	if (!err)
		WRITE_ONCE(caller->accepted_life,
			   mthca_status_life(mthca_context_dev(caller), term));
	return err;
}

/* Run @resume inside the gate, on a queue that the card last had in @life. */
static int resume_queue(struct uverbs_attr_bundle *attrs, u32 life,
			int (*resume)(void *queue, void *data), void *data)
{
	struct mthca_ucontext *caller = find_caller(attrs);
	unsigned int scope = MTHCA_OUTSIDE;
	struct mthca_dev *dev;
	int err;

	if (IS_ERR(caller))
		return PTR_ERR(caller);
	dev = mthca_context_dev(caller);

	err = mthca_enter_for_queue(dev, caller, VERB, &scope);
	if (!err && life == mthca_dev_cmdq(dev)->life)
		err = mthca_refuse(dev->log, -EALREADY, VERB, "the card has the queue");
	if (!err)
		err = resume(uverbs_attr_get_obj(attrs, MTHCA_ATTR_HANDLE), data);
	mthca_leave(dev, scope);
	return err;
}

struct cq_resumption {
	struct mthca_provider_ring ring;
	u32 events;
};

static int resume_cq(void *ibcq, void *data)
{
	struct cq_resumption *call = data;

	return mthca_cq_resume_user(to_mthca_cq(ibcq), &call->ring, &call->events, VERB);
}

static int UVERBS_HANDLER(MTHCA_METHOD_RESUME_CQ)(struct uverbs_attr_bundle *attrs)
{
	struct mthca_cq *cq = to_mthca_cq(uverbs_attr_get_obj(attrs, MTHCA_ATTR_HANDLE));
	struct cq_resumption call;

	return uverbs_copy_from(&call.ring, attrs, MTHCA_ATTR_RING) ?:
	       resume_queue(attrs, cq->life, resume_cq, &call) ?:
	       uverbs_copy_to(attrs, MTHCA_ATTR_EVENTS, &call.events, sizeof(call.events));
}

static int resume_srq(void *ibsrq, void *unused)
{
	return mthca_srq_resume_user(to_mthca_srq(ibsrq));
}

static int UVERBS_HANDLER(MTHCA_METHOD_RESUME_SRQ)(struct uverbs_attr_bundle *attrs)
{
	struct mthca_srq *srq = to_mthca_srq(uverbs_attr_get_obj(attrs, MTHCA_ATTR_HANDLE));

	return resume_queue(attrs, srq->life, resume_srq, NULL);
}

static int resume_qp(void *ibqp, void *failed)
{
	return mthca_qp_resume_user(to_mthca_qp(ibqp), *(u32 *)failed, VERB);
}

static int UVERBS_HANDLER(MTHCA_METHOD_RESUME_QP)(struct uverbs_attr_bundle *attrs)
{
	struct mthca_qp *qp = to_mthca_qp(uverbs_attr_get_obj(attrs, MTHCA_ATTR_HANDLE));
	u32 failed;

	return uverbs_copy_from(&failed, attrs, MTHCA_ATTR_FAILED) ?:
	       resume_queue(attrs, qp->owners_life, resume_qp, &failed);
}

/* The library has completions for a sleeper of which the card knows nothing. */
static int UVERBS_HANDLER(MTHCA_METHOD_WAKE_CQ)(struct uverbs_attr_bundle *attrs)
{
	struct ib_cq *ibcq = uverbs_attr_get_obj(attrs, MTHCA_ATTR_HANDLE);
	int err = PTR_ERR_OR_ZERO(find_caller(attrs));

	if (!err)
		ibcq->comp_handler(ibcq, ibcq->cq_context);
	return err;
}

#define HANDLE(object, access) \
	UVERBS_ATTR_IDR(MTHCA_ATTR_HANDLE, object, access, UA_MANDATORY)

DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_ACCEPT_TERM,
			    UVERBS_ATTR_PTR_IN(MTHCA_ATTR_TERM, UVERBS_ATTR_TYPE(u32),
					       UA_MANDATORY));
DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_RESUME_CQ, HANDLE(UVERBS_OBJECT_CQ, UVERBS_ACCESS_WRITE),
			    UVERBS_ATTR_PTR_IN(MTHCA_ATTR_RING,
					       UVERBS_ATTR_TYPE(struct mthca_provider_ring),
					       UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(MTHCA_ATTR_EVENTS, UVERBS_ATTR_TYPE(u32),
						UA_MANDATORY));
DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_WAKE_CQ, HANDLE(UVERBS_OBJECT_CQ, UVERBS_ACCESS_READ));
DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_RESUME_SRQ,
			    HANDLE(UVERBS_OBJECT_SRQ, UVERBS_ACCESS_WRITE));
DECLARE_UVERBS_NAMED_METHOD(MTHCA_METHOD_RESUME_QP, HANDLE(UVERBS_OBJECT_QP, UVERBS_ACCESS_WRITE),
			    UVERBS_ATTR_PTR_IN(MTHCA_ATTR_FAILED, UVERBS_ATTR_TYPE(u32),
					       UA_MANDATORY));

ADD_UVERBS_METHODS(device_methods, UVERBS_OBJECT_DEVICE, &UVERBS_METHOD(MTHCA_METHOD_ACCEPT_TERM));
ADD_UVERBS_METHODS(cq_methods, UVERBS_OBJECT_CQ, &UVERBS_METHOD(MTHCA_METHOD_RESUME_CQ),
		   &UVERBS_METHOD(MTHCA_METHOD_WAKE_CQ));
ADD_UVERBS_METHODS(srq_methods, UVERBS_OBJECT_SRQ, &UVERBS_METHOD(MTHCA_METHOD_RESUME_SRQ));
ADD_UVERBS_METHODS(qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(MTHCA_METHOD_RESUME_QP));

const struct uapi_definition mthca_provider_commands[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &device_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &cq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_SRQ, &srq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &qp_methods),
	{}
};
