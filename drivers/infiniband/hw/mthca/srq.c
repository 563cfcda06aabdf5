// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating, arming and destroying shared receive queues. */

#include "fw.h"
#include "pd.h"
#include "srq.h"

#define VERB "create_srq"

static u32 max_wr(const struct mthca_srq *srq)
{
	return srq->queue.shape.depth - 1;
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
	return mthca_user_record_map(&mthca_caller(udata)->records, &dev->ibdev, &srq->record,
				     request.db_index, request.db_page, VERB);
}

/* Undo as much of prepare_kernel() as was done. */
static void unprepare(struct mthca_dev *dev, struct mthca_srq *srq)
{
	mthca_record_free(&dev->hca->records, &srq->record);
	kvfree(srq->queue.slots);
	mthca_queue_mem_free(&dev->hca->regions, &srq->mem);
}

static void describe(union mthca_srq_context *context, const struct mthca_srq *srq, u32 uar,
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

static int give_to_card(struct mthca_dev *dev, struct mthca_srq *srq, u32 uar)
{
	struct mthca_table *table = mthca_dev_table(dev, MTHCA_TABLE_SRQ);
	union mthca_srq_context context;
	int err;

	err = mthca_table_get(table, srq->srqn, 1);
	if (err)
		return err;

	describe(&context, srq, uar, dev->limits.memfree);
	err = mthca_fw_give(mthca_dev_cmdq(dev), MTHCA_CMD_SW2HW_SRQ, srq->srqn, &context,
			    sizeof(context));
	if (err)
		mthca_table_put(table, srq->srqn, 1);
	return err;
}

static void take_from_card(struct mthca_dev *dev, struct mthca_srq *srq)
{
	mthca_fw_take(mthca_dev_cmdq(dev), MTHCA_CMD_HW2SW_SRQ, srq->srqn);
	xa_erase(&dev->srqs, srq->srqn);
	/* SRQ numbers are reused at once, so no event may be left behind. */
	mthca_eqs_settle(&dev->hca->eqs);
	mthca_table_put(mthca_dev_table(dev, MTHCA_TABLE_SRQ), srq->srqn, 1);
}

int mthca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
		     struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	struct mthca_excess excess;
	int srqn, err;

	if (init->srq_type != IB_SRQT_BASIC)
		return mthca_refuse(dev->log, -EOPNOTSUPP, VERB,
				    "SRQs of type %u are not supported", init->srq_type);
	if (mthca_shape_srq(&srq->queue.shape, &dev->limits, &init->attr, &excess))
		return mthca_refuse_excess(dev->log, VERB, &excess);

	srqn = mthca_index_alloc(&dev->srqns, VERB);
	if (srqn < 0)
		return srqn;
	srq->srqn = srqn;
	/* The library checks requests against its own number, not against this. */
	srq->max_sge = udata ? init->attr.max_sge : srq->queue.shape.max_sge;

	err = udata ? prepare_user(dev, srq, udata) : prepare_kernel(dev, srq);
	if (!err)
		err = give_to_card(dev, srq, udata ? mthca_caller(udata)->uar : srq->uar->index);
	if (err)
		goto unprepare;

	err = xa_insert(&dev->srqs, srqn, srq, GFP_KERNEL);
	if (!err) {
		init->attr.max_wr = max_wr(srq);
		init->attr.max_sge = srq->max_sge;
		return 0;
	}

	take_from_card(dev, srq);
unprepare:
	unprepare(dev, srq);
	mthca_number_free(&dev->srqns, srqn);
	return err;
}

int mthca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);

	take_from_card(dev, srq);
	unprepare(dev, srq);
	mthca_number_free(&dev->srqns, srq->srqn);
	return 0;
}

int mthca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		     enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	struct mthca_cmd cmd = {
		.opcode = MTHCA_CMD_ARM_SRQ,
		.subject = srq->srqn,
		.value = attr->srq_limit,
	};

	if (mask & IB_SRQ_MAX_WR)
		return mthca_refuse(dev->log, -EINVAL, "modify_srq",
				    "max_wr cannot be changed, as the card cannot resize an SRQ");
	if (!(mask & IB_SRQ_LIMIT))
		return 0;

	return mthca_check_limit(dev->log, "modify_srq", "srq_limit", attr->srq_limit,
				 max_wr(srq)) ?:
	       mthca_cmd_run(mthca_dev_cmdq(dev), &cmd);
}

int mthca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct mthca_dev *dev = to_mthca(ibsrq->device);
	struct mthca_srq *srq = to_mthca_srq(ibsrq);
	union mthca_srq_context context;
	int err;

	err = mthca_fw_query(mthca_dev_cmdq(dev), MTHCA_CMD_QUERY_SRQ, srq->srqn, &context,
			     sizeof(context));
	if (err)
		return err;

	*attr = (struct ib_srq_attr){
		.max_wr = max_wr(srq),
		.max_sge = srq->max_sge,
		.srq_limit = be16_to_cpu(dev->limits.memfree ? context.memfree.limit :
							       context.tavor.limit),
	};
	return 0;
}

/* Called by the listener.  False if there is no such SRQ. */
bool mthca_srq_event(struct mthca_dev *dev, u32 srqn, enum ib_event_type type)
{
	struct ib_event event = { .device = &dev->ibdev, .event = type };
	struct mthca_srq *srq = xa_load(&dev->srqs, srqn);

	if (!srq)
		return false;

	event.element.srq = &srq->ibsrq;
	if (srq->ibsrq.event_handler)
		srq->ibsrq.event_handler(&event, srq->ibsrq.srq_context);
	return true;
}
