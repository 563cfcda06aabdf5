// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, arming and destroying shared receive queues. */

#include "srq.h"
#include "verbs/memory/mr.h"
#include "verbs/memory/pd.h"

#define VERB "create_srq"

static u32 max_wr(const struct mthca_srq *srq)
{
	return srq->queue.shape.depth - 1;
}

static bool is_lost(const struct mthca_srq *srq)
{
	return mthca_is_lost(mthca_owner(srq->ibsrq.pd), READ_ONCE(srq->life));
}

static int prepare_kernel(struct mthca_dev *dev, struct mthca_srq *srq)
{
	struct mthca_srq_queue *queue = &srq->queue;
	struct mthca_hca *hca = dev->hca;
	int err;

	err = mthca_queue_mem_for_wqes(&hca->regions, &srq->mem, mthca_ring_end(&queue->shape),
				       to_mthca_pd(srq->ibsrq.pd)->pdn, VERB) ?:
	      mthca_srq_queue_alloc_slots(queue, &srq->mem.buf, dev->limits.memfree) ?:
	      mthca_record_alloc(&hca->records, &srq->record, MTHCA_RECORD_SRQ, srq->srqn, VERB);

	queue->away = mthca_away(dev);
	queue->record = srq->record.record;
	queue->doorbell = srq->srqn << MTHCA_DB_QUEUE_SHIFT;
	srq->uar = &hca->uar;
	return err;
}

static int prepare_user(struct mthca_dev *dev, struct mthca_srq *srq, struct ib_udata *udata)
{
	struct mthca_create_srq request;
	int err;

	err = mthca_read_request(dev, udata, &request, sizeof(request), VERB) ?:
	      mthca_write_reply(dev, udata, &srq->srqn, sizeof(srq->srqn), VERB);
	if (err)
		return err;

	srq->mem.region.key = request.lkey;
	return mthca_user_record_pin(&mthca_caller(udata)->records, &dev->ibdev, &srq->record,
				     request.db_index, request.db_page, VERB);
}

/* Undo as much of prepare_kernel() as was done. */
static void unprepare_srq(struct mthca_dev *dev, struct mthca_srq *srq)
{
	mthca_record_free(&dev->hca->records, &srq->record);
	kvfree(srq->queue.slots);
	mthca_queue_mem_free(&dev->hca->regions, &srq->mem);
}

static void describe_srq(union mthca_srq_context *context, const struct mthca_srq *srq, u32 uar,
			 bool memfree)
{
	const struct mthca_ring_shape *shape = &srq->queue.shape;
	u32 log_units = shape->stride_shift - MTHCA_WQE_UNIT_SHIFT;
	__be32 pdn = cpu_to_be32(to_mthca_pd(srq->ibsrq.pd)->pdn);
	__be32 key = cpu_to_be32(srq->mem.region.key);

	memset(context, 0, sizeof(*context));
	if (memfree) {
		context->memfree.depth_and_srqn =
			be32_encode_bits(ilog2(shape->depth), MTHCA_SRQ_LOG_DEPTH) |
			cpu_to_be32(srq->srqn);
		context->memfree.wqe_key = key;
		context->memfree.record = cpu_to_be32(srq->record.index);
		context->memfree.stride_and_uar =
			cpu_to_be32(FIELD_PREP(MTHCA_SRQ_LOG_UNITS, log_units) | uar);
		context->memfree.pdn = pdn;
	} else {
		context->tavor.wqe_units = cpu_to_be32(1U << log_units);
		context->tavor.pdn = pdn;
		context->tavor.wqe_key = key;
		context->tavor.uar = cpu_to_be32(uar);
	}
}

static int give_to_card(struct mthca_dev *dev, struct mthca_srq *srq)
{
	struct mthca_ucontext *owner = mthca_owner(srq->ibsrq.pd);
	union mthca_srq_context context;

	mthca_assert_inside(dev);

	describe_srq(&context, srq, owner ? owner->uar : srq->uar->index, dev->limits.memfree);
	return mthca_fw_sw2hw_srq(mthca_dev_cmdq(dev), srq->srqn, &context, owner);
}

static void take_from_card(struct mthca_dev *dev, struct mthca_srq *srq)
{
	if (!is_lost(srq))
		mthca_fw_hw2sw_srq(mthca_dev_cmdq(dev), srq->srqn);
	mthca_unlist(dev, &dev->srqs, srq->srqn);
	/* SRQ numbers are reused at once, so no event may be left behind. */
	mthca_eqs_settle(&dev->hca->eqs);
	mthca_table_put(mthca_dev_table(dev, MTHCA_TABLE_SRQ), srq->srqn, 1);
}

static int install_srq(struct mthca_dev *dev, struct mthca_srq *srq)
{
	struct mthca_table *table = mthca_dev_table(dev, MTHCA_TABLE_SRQ);
	int err;

	err = mthca_table_get(table, srq->srqn, 1);
	if (err)
		return err;

	err = xa_insert(&dev->srqs, srq->srqn, NULL, GFP_KERNEL) ?: give_to_card(dev, srq);
	if (err) {
		xa_erase(&dev->srqs, srq->srqn);
		mthca_table_put(table, srq->srqn, 1);
		return err;
	}

	srq->life = mthca_dev_cmdq(dev)->life;
	mthca_list(&dev->srqs, srq->srqn, srq, !mthca_owner(srq->ibsrq.pd));
	return 0;
}

int mthca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
		     struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	unsigned int scope = MTHCA_OUTSIDE;
	struct mthca_excess excess;
	int srqn, err = 0;

	if (init->srq_type != IB_SRQT_BASIC)
		return mthca_refuse(dev->log, -EOPNOTSUPP, VERB,
				    "SRQs of type %u are not supported", init->srq_type);
	if (mthca_shape_srq(&srq->queue.shape, &dev->limits, &init->attr, &excess))
		return mthca_refuse_excess(dev->log, VERB, &excess);

	srqn = mthca_index_alloc(&dev->srqns, udata, VERB);
	if (srqn < 0)
		return srqn;
	srq->srqn = srqn;
	/* The library checks requests against its own number, not against this. */
	srq->max_sge = udata ? init->attr.max_sge : srq->queue.shape.max_sge;

	if (udata)
		err = prepare_user(dev, srq, udata);
	if (!err)
		err = mthca_enter_for_queue(dev, mthca_caller(udata), VERB, &scope);
	if (!err && !udata)
		err = prepare_kernel(dev, srq);
	if (!err)
		err = install_srq(dev, srq);
	if (err) {
		unprepare_srq(dev, srq);
		mthca_number_free(&dev->srqns, srqn);
	}
	mthca_leave(dev, scope);
	if (err)
		return err;

	init->attr.max_wr = max_wr(srq);
	init->attr.max_sge = srq->max_sge;
	return 0;
}

int mthca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	unsigned int scope = mthca_enter_unless(dev, is_lost(srq));

	take_from_card(dev, srq);
	unprepare_srq(dev, srq);
	mthca_number_free(&dev->srqns, srq->srqn);
	mthca_leave(dev, scope);
	return 0;
}

static int arm_limit(struct mthca_srq *srq, u32 limit)
{
	/* The event, which clears this, may come before the reply. */
	u32 old = atomic_xchg(&srq->limit, limit);
	int err = mthca_fw_arm_srq(mthca_dev_cmdq(to_mthca(srq->ibsrq.device)), srq->srqn, limit,
				   mthca_owner(srq->ibsrq.pd));

	if (err)
		atomic_cmpxchg(&srq->limit, limit, old);
	return err;
}

int mthca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		     enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	unsigned int scope;
	int err;

	if (mask & IB_SRQ_MAX_WR)
		return mthca_refuse(dev->log, -EINVAL, "modify_srq",
				    "max_wr cannot be changed, as the card cannot resize an SRQ");
	if (!(mask & IB_SRQ_LIMIT))
		return 0;

	scope = mthca_enter_unless(dev, is_lost(srq));
	err = mthca_check_alive(mthca_owner(ibsrq->pd), srq->life, "modify_srq") ?:
	      mthca_check_limit(dev->log, "modify_srq", "srq_limit", attr->srq_limit,
				max_wr(srq)) ?:
	      arm_limit(srq, attr->srq_limit);
	mthca_leave(dev, scope);
	return err;
}

/* Returns the limit that is armed, or a negative errno. */
static int query_limit(struct mthca_srq *srq)
{
	struct mthca_dev *dev = to_mthca(srq->ibsrq.device);
	union mthca_srq_context context;
	int err;

	err = mthca_fw_query_srq(mthca_dev_cmdq(dev), srq->srqn, &context);
	if (err)
		return mthca_dead(dev->hca) ? atomic_read(&srq->limit) : err;
	return be16_to_cpu(dev->limits.memfree ? context.memfree.limit : context.tavor.limit);
}

int mthca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	unsigned int scope = mthca_enter_unless(dev, is_lost(srq));
	int limit;

	limit = mthca_check_alive(mthca_owner(ibsrq->pd), srq->life, "query_srq") ?:
		query_limit(srq);
	mthca_leave(dev, scope);
	if (limit < 0)
		return limit;

	*attr = (struct ib_srq_attr){
		.max_wr = max_wr(srq),
		.max_sge = srq->max_sge,
		.srq_limit = limit,
	};
	return 0;
}

static void raise_event(struct mthca_srq *srq, enum ib_event_type type)
{
	struct ib_srq *ibsrq = &srq->ibsrq;
	struct ib_event event = { .device = ibsrq->device, .element.srq = ibsrq, .event = type };

	if (ibsrq->event_handler)
		ibsrq->event_handler(&event, ibsrq->srq_context);
}

/* Called by the listener.  False if there is no such SRQ. */
bool mthca_srq_event(struct mthca_dev *dev, u32 srqn, enum ib_event_type type)
{
	struct mthca_srq *srq = xa_load(&dev->srqs, srqn);

	if (!srq)
		return false;

	if (type == IB_EVENT_SRQ_LIMIT_REACHED)
		atomic_set(&srq->limit, 0);
	raise_event(srq, type);
	return true;
}

/* Find out whether the SRQ has reached its limit, as that event may have been lost. */
void mthca_srq_recheck(struct mthca_srq *srq)
{
	if (atomic_read(&srq->limit) && !is_lost(srq) && !query_limit(srq) &&
	    atomic_xchg(&srq->limit, 0))
		raise_event(srq, IB_EVENT_SRQ_LIMIT_REACHED);
}

/* Give the card an SRQ that our provider has lost.  Its library then announces the receives. */
int mthca_srq_resume_user(struct mthca_srq *srq)
{
	struct mthca_dev *dev = to_mthca(srq->ibsrq.device);
	u32 limit = atomic_read(&srq->limit);
	int err = give_to_card(dev, srq);

	if (err)
		return err;

	err = limit ? arm_limit(srq, limit) : 0;
	if (err)
		mthca_fw_hw2sw_srq(mthca_dev_cmdq(dev), srq->srqn);
	else
		WRITE_ONCE(srq->life, mthca_dev_cmdq(dev)->life);
	return err;
}

/* These three are for a kernel SRQ. */
void mthca_srq_abandon(struct mthca_srq *srq)
{
	mthca_assert_shut(to_mthca(srq->ibsrq.device));

	spin_lock_irq(&srq->queue.lock);
	srq->queue.away = true;
	spin_unlock_irq(&srq->queue.lock);
}

int mthca_srq_hand_over(struct mthca_srq *srq)
{
	struct mthca_dev *dev = to_mthca(srq->ibsrq.device);
	u32 limit = atomic_read(&srq->limit);

	mthca_assert_shut(dev);

	if (srq->queue.record)
		mthca_record_wqes(srq->queue.record, 0);
	return mthca_queue_mem_resume(&dev->hca->regions, &srq->mem) ?:
	       give_to_card(dev, srq) ?:
	       limit ? arm_limit(srq, limit) : 0;
}

/* The CQs have saved their CQEs. */
void mthca_srq_resume(struct mthca_srq *srq)
{
	mthca_assert_shut(to_mthca(srq->ibsrq.device));

	spin_lock_irq(&srq->queue.lock);
	mthca_srq_queue_restart(&srq->queue);
	srq->queue.away = false;
	mthca_announce_srq_receives(srq);
	spin_unlock_irq(&srq->queue.lock);
}
