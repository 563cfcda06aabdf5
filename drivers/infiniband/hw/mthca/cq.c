// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying CQs, and their events. */

#include <linux/debugfs.h>

#include "cq.h"
#include "fw.h"
#include "params.h"

#define VERB "create_cq"

static void notify(struct mthca_cq_hook *hook)
{
	struct mthca_cq *cq = container_of(hook, struct mthca_cq, hook);

	WRITE_ONCE(cq->arm_sequence, cq->arm_sequence + 1);
	WRITE_ONCE(cq->armed, false);
	if (likely(cq->ibcq.comp_handler))
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

/* A CQ's handler must not run twice at once. */
static void kick_work(struct work_struct *work)
{
	struct mthca_cq *cq = container_of(work, struct mthca_cq, kick);

	mthca_eq_stand_in(cq->eq);
	if (READ_ONCE(cq->armed) && cq->ibcq.comp_handler) {
		WRITE_ONCE(cq->armed, false);
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	}
	mthca_eq_stand_down(cq->eq);
}

static void raise_error(struct ib_cq *ibcq)
{
	struct ib_event event = {
		.device = ibcq->device,
		.element.cq = ibcq,
		.event = IB_EVENT_CQ_ERR,
	};

	if (ibcq->event_handler)
		ibcq->event_handler(&event, ibcq->cq_context);
}

static const char *remedy(const struct mthca_cq *cq)
{
	if (mthca_cq_is_user(cq))
		return "create it larger, or call ibv_resize_cq() before adding QPs";
	return "set cq_autosize=1, or raise default_cq_depth";
}

/* The card has given up on a CQ.  False if there is no such CQ. */
bool mthca_cq_failure(struct mthca_dev *dev, u32 cqn, bool overrun)
{
	struct mthca_cq_hook *hook = mthca_eqs_find(&dev->hca->eqs, cqn);
	struct mthca_cq *cq;

	if (!hook)
		return false;

	cq = container_of(hook, struct mthca_cq, hook);
	if (overrun) {
		mthca_count(dev->log, MTHCA_CQ_OVERRUNS);
		mthca_complain(dev->log,
			       "CQ %u of %s overran: it holds %u entries, and its queues %llu; %s",
			       cqn, cq->owner, READ_ONCE(cq->depth), cq->attached_depth,
			       remedy(cq));
	} else {
		mthca_complain(dev->log, "CQ %u of %s failed: the card cannot write its ring",
			       cqn, cq->owner);
	}
	mthca_cq_mark_failed(cq);
	raise_error(&cq->ibcq);
	return true;
}

static int prepare_kernel(struct mthca_cq *cq, struct mthca_cq_context *context)
{
	struct mthca_dev *dev = mthca_cq_dev(cq);
	struct mthca_hca *hca = dev->hca;
	struct mthca_cq_memory *memory;

	strscpy(cq->owner, cq->ibcq.res.kern_name ?: "the kernel", sizeof(cq->owner));
	cq->floor = min(READ_ONCE(mthca_params.default_cq_depth), dev->limits.cqe);
	cq->depth = mthca_cq_depth_for(max(cq->requested, cq->floor));

	memory = mthca_cq_memory_alloc(hca, cq->depth, VERB);
	if (IS_ERR(memory))
		return PTR_ERR(memory);
	mthca_cq_queue_init(&cq->queue, &memory->ring, dev->limits.memfree);

	mthca_cq_describe_ring(context, cq->depth, memory->mem.region.key, memory->mem.address);
	context->size_and_uar |= cpu_to_be32(hca->uar.index);
	context->pdn = cpu_to_be32(hca->regions.own_pdn);

	return mthca_record_alloc(&hca->records, &cq->consumer_record,
				  MTHCA_RECORD_CQ_CONSUMER, cq->hook.cqn, VERB) ?:
	       mthca_record_alloc(&hca->records, &cq->arm_record,
				  MTHCA_RECORD_CQ_ARM, cq->hook.cqn, VERB);
}

/* The card itself checks that the ring's key belongs to the PD. */
static int prepare_user(struct mthca_cq *cq, struct mthca_cq_context *context,
			struct ib_udata *udata)
{
	struct mthca_ucontext *caller = mthca_caller(udata);
	struct mthca_dev *dev = mthca_cq_dev(cq);
	struct mthca_create_cq request;
	int err;

	err = mthca_read_request(dev, udata, &request, sizeof(request), VERB) ?:
	      mthca_write_reply(dev, udata, &cq->hook.cqn, sizeof(cq->hook.cqn), VERB);
	if (err)
		return err;

	cq->ring_pd = mthca_pd_get(caller, request.pdn);
	if (!cq->ring_pd)
		return mthca_refuse(dev->log, -EINVAL, VERB,
				    "PD %u does not belong to this context", request.pdn);

	snprintf(cq->owner, sizeof(cq->owner), "%s[%d]", current->comm, task_tgid_nr(current));
	cq->depth = mthca_cq_depth_for(cq->requested);
	cq->ring_key = request.lkey;

	mthca_cq_describe_ring(context, cq->depth, request.lkey, 0);
	context->size_and_uar |= cpu_to_be32(caller->uar);
	context->pdn = cpu_to_be32(request.pdn);

	return mthca_user_record_map(&caller->records, &dev->ibdev, &cq->consumer_record,
				     request.set_db_index, request.set_db_page, VERB) ?:
	       mthca_user_record_map(&caller->records, &dev->ibdev, &cq->arm_record,
				     request.arm_db_index, request.arm_db_page, VERB);
}

/* Undo as much of prepare_kernel() or prepare_user() as was done. */
static void unprepare(struct mthca_cq *cq)
{
	struct mthca_hca *hca = mthca_cq_dev(cq)->hca;
	struct mthca_cq_ring *ring, *next;

	mthca_record_free(&hca->records, &cq->arm_record);
	mthca_record_free(&hca->records, &cq->consumer_record);
	for (ring = cq->queue.oldest; ring; ring = next) {
		next = ring->next;
		mthca_cq_memory_free(hca, ring);
	}
	if (cq->ring_pd)
		mthca_pd_put(cq->ring_pd);
}

static int give_to_card(struct mthca_cq *cq, struct mthca_cq_context *context)
{
	struct mthca_dev *dev = mthca_cq_dev(cq);
	struct mthca_table *table = mthca_dev_table(dev, MTHCA_TABLE_CQ);
	u32 index = mthca_number_index(&dev->cqns, cq->hook.cqn);
	int err;

	context->flags = cpu_to_be32(MTHCA_CQ_TRANSLATE);
	context->error_eqn = cpu_to_be32(dev->hca->eqs.eq[MTHCA_EQ_ASYNC].eqn);
	context->event_eqn = cpu_to_be32(cq->eq->eqn);
	context->cqn = cpu_to_be32(cq->hook.cqn);
	context->consumer_record = cpu_to_be32(cq->consumer_record.index);
	context->arm_record = cpu_to_be32(cq->arm_record.index);

	err = mthca_table_get(table, index, 1);
	if (err)
		return err;

	err = mthca_fw_give(mthca_dev_cmdq(dev), MTHCA_CMD_SW2HW_CQ, cq->hook.cqn, context,
			    sizeof(*context));
	if (err)
		mthca_table_put(table, index, 1);
	return err;
}

static int check_attr(struct mthca_dev *dev, const struct ib_cq_init_attr *attr)
{
	if (attr->flags)
		return mthca_refuse(dev->log, -EOPNOTSUPP, VERB, "flags %#x are not supported",
				    attr->flags);
	if (!attr->cqe)
		return mthca_refuse(dev->log, -EINVAL, VERB, "cqe 0 is below the limit of 1");

	return mthca_check_limit(dev->log, VERB, "cqe", attr->cqe, dev->limits.cqe) ?:
	       mthca_check_limit(dev->log, VERB, "comp_vector", attr->comp_vector,
				 dev->ibdev.num_comp_vectors - 1);
}

static void init_cq(struct mthca_cq *cq, const struct ib_cq_init_attr *attr, u32 cqn)
{
	struct mthca_hca *hca = mthca_cq_dev(cq)->hca;

	spin_lock_init(&cq->lock);
	seqcount_init(&cq->changes);
	mthca_cq_init_wqs(cq);
	INIT_WORK(&cq->kick, kick_work);
	mutex_init(&cq->resize_lock);
	/* Some firmware may take sequence number 0 for one that has fired. */
	cq->arm_sequence = 1;
	cq->hook = (struct mthca_cq_hook){ .cqn = cqn, .notify = notify };
	cq->uar = &hca->uar;
	mthca_cq_init_doorbells(&cq->doorbells, cqn, hca->chip->memfree);
	cq->eq = mthca_eq_of_vector(&hca->eqs, attr->comp_vector);
	cq->requested = attr->cqe;
}

int mthca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		    struct mthca_cq_call *call)
{
	struct mthca_dev *dev = to_mthca(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	struct mthca_cq_context context;
	int cqn, err;

	err = check_attr(dev, attr);
	if (err)
		return err;

	cqn = mthca_number_alloc(&dev->cqns, &dev->hca->serials->cq, VERB);
	if (cqn < 0)
		return cqn;
	init_cq(cq, attr, cqn);

	if (call)
		err = prepare_user(cq, &context, mthca_cq_call_udata(call));
	else
		err = prepare_kernel(cq, &context);
	if (!err)
		err = give_to_card(cq, &context);
	if (err) {
		unprepare(cq);
		mthca_number_free(&dev->cqns, cqn);
		return err;
	}

	ibcq->cqe = cq->depth;
	mthca_eqs_hook(&dev->hca->eqs, &cq->hook);
	if (!call)
		mthca_cq_debugfs_add(cq);
	return 0;
}

/* No handler of the CQ runs after this, so its owner can stop its own polling. */
int mthca_silence_cq(struct ib_cq *ibcq)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	unsigned long flags;

	if (cq->silenced)
		return 0;

	flags = mthca_cq_lock(cq);
	cq->silenced = true;
	mthca_cq_unlock(cq, flags);

	mthca_eqs_unhook(&mthca_cq_dev(cq)->hca->eqs, &cq->hook);
	cancel_work_sync(&cq->kick);
	return 0;
}

int mthca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	u32 cqn = cq->hook.cqn;

	/* This waits for a resize that was started through the files. */
	debugfs_remove(cq->debugfs);
	mthca_silence_cq(ibcq);

	mthca_fw_take(mthca_dev_cmdq(dev), MTHCA_CMD_HW2SW_CQ, cqn);
	mthca_table_put(mthca_dev_table(dev, MTHCA_TABLE_CQ),
			mthca_number_index(&dev->cqns, cqn), 1);
	unprepare(cq);
	mthca_number_free(&dev->cqns, cqn);
	return 0;
}
