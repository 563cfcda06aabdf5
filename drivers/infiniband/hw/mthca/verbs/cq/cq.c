// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying CQs, and their events. */

#include <linux/debugfs.h>

#include "cq.h"
#include "verbs/memory/mr.h"

#define VERB "create_cq"

static void notify_consumer(struct mthca_cq_hook *hook)
{
	struct mthca_cq *cq = container_of(hook, struct mthca_cq, hook);

	WRITE_ONCE(cq->arm_sequence, cq->arm_sequence + 1);
	WRITE_ONCE(cq->armed, 0);
	if (likely(cq->ibcq.comp_handler))
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

static void notify_process(struct mthca_cq_hook *hook)
{
	atomic_inc(&container_of(hook, struct mthca_cq, hook)->events);
	notify_consumer(hook);
}

/* On return, the events that have been raised in the card's stead are over. */
void mthca_cq_deliver_kicks(struct mthca_cq *cq)
{
	u32 kicks;

	/* Pairs with the store below. */
	if (smp_load_acquire(&cq->kicks_done) == READ_ONCE(cq->kicks))
		return;

	/* A CQ's handler must not run twice at once. */
	mthca_eq_stand_in(cq->eq);
	/* Pairs with mthca_cq_kick(). */
	kicks = smp_load_acquire(&cq->kicks);
	if (kicks != cq->kicks_done && READ_ONCE(cq->armed) && cq->ibcq.comp_handler) {
		WRITE_ONCE(cq->armed, 0);
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	}
	/* Pairs with the first load above. */
	smp_store_release(&cq->kicks_done, kicks);
	mthca_eq_stand_down(cq->eq);
}

static void kick_work(struct work_struct *work)
{
	mthca_cq_deliver_kicks(container_of(work, struct mthca_cq, kick));
}

/*
 * Make up for an event that a mem-free user CQ may have lost.  The library
 * counts its events as the driver does, and arms with that count, so the
 * record shows whether it has seen them all and wants another.
 */
void mthca_cq_wake_if_waiting(struct mthca_cq *cq)
{
	struct mthca_record record;

	if (!mthca_cq_is_user(cq) || mthca_cq_is_lost(cq))
		return;

	record = mthca_user_record_read(&cq->context->records, &cq->arm_record);
	if (!be32_get_bits(record.identity, MTHCA_RECORD_ARM_COMMAND) ||
	    be32_get_bits(record.identity, MTHCA_RECORD_ARM_SEQUENCE) !=
	    (READ_ONCE(cq->arm_sequence) & FIELD_MAX(MTHCA_RECORD_ARM_SEQUENCE)))
		return;

	mthca_eq_stand_in(cq->eq);
	notify_process(&cq->hook);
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

static const char *overrun_remedy(struct mthca_cq *cq)
{
	if (mthca_cq_is_user(cq))
		return "create it larger, or call ibv_resize_cq() before adding QPs";
	if (mthca_cq_autosize_is_on(&mthca_cq_dev(cq)->hca->settings))
		return "raise default_cq_depth";
	return "set cq_autosize=1, or raise default_cq_depth";
}

/* No more completions will reach @cq.  Context: any. */
void mthca_cq_fail(struct mthca_cq *cq, bool overrun)
{
	struct mthca_log *log = mthca_cq_dev(cq)->log;

	if (!mthca_cq_mark_failed(cq, overrun))
		return;

	if (overrun) {
		mthca_count(log, MTHCA_CQ_OVERRUNS);
		mthca_report(log, mthca_cq_is_user(cq),
			     "CQ %u of %s overran: it holds %u entries, and its queues %llu; %s",
			     cq->hook.cqn, cq->owner, READ_ONCE(cq->depth), cq->attached_depth,
			     overrun_remedy(cq));
	} else {
		mthca_report(log, mthca_cq_is_user(cq),
			     "CQ %u of %s failed: the card cannot write its ring", cq->hook.cqn,
			     cq->owner);
	}
	raise_error(&cq->ibcq);
	if (mthca_cq_condemn(cq))
		mthca_end_cqs_soon(mthca_cq_dev(cq));
}

/* Called by the listener.  False if there is no such CQ. */
bool mthca_cq_failure(struct mthca_dev *dev, u32 cqn, bool overrun)
{
	struct mthca_cq_hook *hook = mthca_eqs_find(&dev->hca->eqs, cqn);

	if (hook)
		mthca_cq_fail(container_of(hook, struct mthca_cq, hook), overrun);
	return hook;
}

int mthca_cq_query(struct mthca_cq *cq, struct mthca_cq_context *context)
{
	return mthca_fw_query_cq(mthca_dev_cmdq(mthca_cq_dev(cq)), cq->hook.cqn, context);
}

/* Find out whether the CQ has failed, as its event may have been lost. */
void mthca_cq_recheck(struct mthca_cq *cq)
{
	struct mthca_cq_context context;
	u32 health;

	if (mthca_cq_is_lost(cq) || READ_ONCE(cq->failed) || mthca_cq_query(cq, &context))
		return;

	health = be32_get_bits(context.flags, MTHCA_CQ_HEALTH);
	if (health)
		mthca_cq_fail(cq, health == MTHCA_CQ_OVERRUN);
}

static int prepare_kernel(struct mthca_cq *cq)
{
	struct mthca_dev *dev = mthca_cq_dev(cq);
	struct mthca_hca *hca = dev->hca;
	struct mthca_cq_memory *memory;

	strscpy(cq->owner, cq->ibcq.res.kern_name ?: "the kernel", sizeof(cq->owner));
	cq->floor = mthca_cq_floor(dev);
	cq->depth = mthca_cq_depth_for(max(cq->requested, cq->floor));

	memory = mthca_cq_memory_alloc(hca, cq->depth, VERB);
	if (IS_ERR(memory))
		return PTR_ERR(memory);
	mthca_cq_queue_init(&cq->queue, &memory->ring, dev->limits.memfree);
	mthca_cq_update_attention(cq);

	return mthca_record_alloc(&hca->records, &cq->consumer_record,
				  MTHCA_RECORD_CQ_CONSUMER, cq->hook.cqn, VERB) ?:
	       mthca_record_alloc(&hca->records, &cq->arm_record,
				  MTHCA_RECORD_CQ_ARM, cq->hook.cqn, VERB);
}

/* The card itself checks that the ring's key belongs to the PD. */
static int prepare_user(struct mthca_cq *cq, struct ib_udata *udata)
{
	struct mthca_ucontext *caller = cq->context;
	struct mthca_dev *dev = mthca_cq_dev(cq);
	struct mthca_create_cq request;
	int err;

	err = mthca_read_request(dev, udata, &request, sizeof(request), VERB) ?:
	      mthca_write_reply(dev, udata, &cq->hook.cqn, sizeof(cq->hook.cqn), VERB);
	if (err)
		return err;

	if (!mthca_pdn_get(caller, request.pdn))
		return mthca_refuse(dev->log, -EINVAL, VERB,
				    "PD %u does not belong to this context", request.pdn);

	snprintf(cq->owner, sizeof(cq->owner), "%s[%d]", current->comm, task_tgid_nr(current));
	cq->depth = mthca_cq_depth_for(cq->requested);
	cq->ring_pdn = request.pdn;
	mthca_cq_claim_ring(cq, request.lkey);

	return mthca_user_record_pin(&caller->records, &dev->ibdev, &cq->consumer_record,
				     request.set_db_index, request.set_db_page, VERB) ?:
	       mthca_user_record_pin(&caller->records, &dev->ibdev, &cq->arm_record,
				     request.arm_db_index, request.arm_db_page, VERB);
}

/* Undo as much of prepare_kernel() or prepare_user() as was done. */
static void unprepare_cq(struct mthca_cq *cq)
{
	struct mthca_hca *hca = mthca_cq_dev(cq)->hca;
	struct mthca_cq_ring *ring, *next;

	mthca_record_free(&hca->records, &cq->arm_record);
	mthca_record_free(&hca->records, &cq->consumer_record);
	for (ring = cq->queue.oldest; ring; ring = next) {
		next = ring->next;
		mthca_cq_memory_free(hca, ring);
	}
	kvfree(cq->saved.wcs);
	if (cq->ring_pdn)
		mthca_pdn_put(cq->context, cq->ring_pdn);
}

/* Describe an empty CQ to the card. */
int mthca_cq_give(struct mthca_cq *cq)
{
	struct mthca_hca *hca = mthca_cq_dev(cq)->hca;
	struct mthca_eq *eq = cq->eq;
	struct mthca_cq_context context;

	mthca_assert_inside(mthca_cq_dev(cq));

	if (mthca_cq_is_user(cq)) {
		mthca_cq_describe_ring(&context, cq->depth, cq->ring_key);
		context.size_and_uar |= cpu_to_be32(cq->context->uar);
		context.pdn = cpu_to_be32(cq->ring_pdn);
		eq = eq->for_processes ?: eq;
	} else {
		const struct mthca_queue_mem *mem = mthca_cq_ring_mem(cq->queue.ring);

		mthca_cq_describe_ring(&context, cq->depth, mem->region.key);
		context.size_and_uar |= cpu_to_be32(hca->uar.index);
		context.pdn = cpu_to_be32(hca->regions.own_pdn);
	}

	context.flags = cpu_to_be32(MTHCA_CQ_TRANSLATE);
	context.error_eqn = cpu_to_be32(hca->eqs.eq[MTHCA_EQ_ASYNC].eqn);
	context.event_eqn = cpu_to_be32(eq->eqn);
	context.cqn = cpu_to_be32(cq->hook.cqn);
	context.consumer_record = cpu_to_be32(cq->consumer_record.index);
	context.arm_record = cpu_to_be32(cq->arm_record.index);

	/* Some firmware may take sequence number 0 for one that has fired. */
	WRITE_ONCE(cq->arm_sequence, 1);
	return mthca_fw_sw2hw_cq(mthca_cmdq(hca), cq->hook.cqn, &context, mthca_cq_is_user(cq));
}

static u32 index_of(struct mthca_cq *cq)
{
	return mthca_number_index(&mthca_cq_dev(cq)->cqns, cq->hook.cqn);
}

static int install_cq(struct mthca_cq *cq)
{
	struct mthca_dev *dev = mthca_cq_dev(cq);
	struct mthca_table *table = mthca_dev_table(dev, MTHCA_TABLE_CQ);
	int err;

	err = mthca_table_get(table, index_of(cq), 1);
	if (err)
		return err;

	err = xa_insert(&dev->cqs, index_of(cq), NULL, GFP_KERNEL) ?: mthca_cq_give(cq);
	if (err) {
		xa_erase(&dev->cqs, index_of(cq));
		mthca_table_put(table, index_of(cq), 1);
		return err;
	}

	cq->ibcq.cqe = cq->depth;
	cq->life = mthca_dev_cmdq(dev)->life;
	mthca_eqs_hook(&dev->hca->eqs, &cq->hook);
	mthca_list(&dev->cqs, index_of(cq), cq, !mthca_cq_is_user(cq));
	/* Pairs with mthca_set_min_cq_depth(). */
	smp_mb();
	return 0;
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
	cq->hook = (struct mthca_cq_hook){
		.cqn = cqn,
		.notify = mthca_cq_is_user(cq) ? notify_process : notify_consumer,
	};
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
	unsigned int scope = MTHCA_OUTSIDE;
	int cqn, err;

	err = check_attr(dev, attr);
	if (err)
		return err;

	cq->context = call ? mthca_caller(mthca_cq_call_udata(call)) : NULL;
	cqn = mthca_number_alloc(&dev->cqns, cq->context, VERB);
	if (cqn < 0)
		return cqn;
	init_cq(cq, attr, cqn);

	if (cq->context)
		err = prepare_user(cq, mthca_cq_call_udata(call));
	if (!err)
		err = mthca_enter_for_queue(dev, cq->context, VERB, &scope);
	if (!err && !cq->context)
		err = prepare_kernel(cq);
	if (!err)
		err = install_cq(cq);
	/* min_cq_depth may have been written before the CQ could be found. */
	if (!err && !cq->context && cq->floor != mthca_cq_floor(dev))
		mthca_cq_follow_floor(cq);
	if (err) {
		unprepare_cq(cq);
		mthca_number_free(&dev->cqns, cqn);
	}
	mthca_leave(dev, scope);

	if (!err && !cq->context)
		mthca_cq_debugfs_add(cq);
	return err;
}

/* No handler of the CQ runs after this, so its owner can stop its own polling. */
int mthca_silence_cq(struct ib_cq *ibcq)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	if (cq->silenced)
		return 0;

	cq->silenced = true;
	mthca_eqs_unhook(&mthca_cq_dev(cq)->hca->eqs, &cq->hook);
	cancel_work_sync(&cq->kick);
	return 0;
}

int mthca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibcq->device);
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	unsigned int scope;

	/* This waits for a resize that was started through the files. */
	debugfs_remove(cq->debugfs);
	mthca_silence_cq(ibcq);

	scope = mthca_enter_unless(dev, mthca_cq_is_lost(cq));
	mthca_unlist(dev, &dev->cqs, index_of(cq));
	if (!mthca_cq_is_lost(cq))
		mthca_fw_hw2sw_cq(mthca_dev_cmdq(dev), cq->hook.cqn);
	mthca_table_put(mthca_dev_table(dev, MTHCA_TABLE_CQ), index_of(cq), 1);
	unprepare_cq(cq);
	mthca_number_free(&dev->cqns, cq->hook.cqn);
	mthca_leave(dev, scope);
	return 0;
}
