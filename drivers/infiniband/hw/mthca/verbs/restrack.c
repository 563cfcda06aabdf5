// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The driver's details in "rdma -dd resource show". */

#include <net/netlink.h>
#include <rdma/rdma_netlink.h>

#include "inspect.h"
#include "verbs/qp/qp.h"

struct detail {
	const char *name;
	u64 value;
	const char *text;	/* in place of @value */
};

static int put_detail(struct sk_buff *message, const struct detail *detail)
{
	return detail->text ? rdma_nl_put_driver_string(message, detail->name, detail->text) :
			      rdma_nl_put_driver_u64(message, detail->name, detail->value);
}

static int put_details(struct sk_buff *message, const struct detail *detail, size_t count)
{
	struct nlattr *table = nla_nest_start(message, RDMA_NLDEV_ATTR_DRIVER);

	if (!table)
		return -EMSGSIZE;

	for (; count--; detail++) {
		if (put_detail(message, detail)) {
			nla_nest_cancel(message, table);
			return -EMSGSIZE;
		}
	}
	nla_nest_end(message, table);
	return 0;
}

static const char *health_of(struct mthca_cq *cq)
{
	u32 depth = READ_ONCE(cq->depth);

	if (READ_ONCE(cq->failed))
		return READ_ONCE(cq->overran) ? "overrun" : "failed";
	if (mthca_cq_demand(cq) <= depth)
		return "good";
	if (depth == mthca_cq_dev(cq)->limits.cqe)
		return "too_many_queues";
	return READ_ONCE(cq->stunted) ? "short_of_memory" : "good";
}

static int fill_cq(struct sk_buff *message, struct ib_cq *ibcq)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);
	const struct detail details[] = {
		{ "hw_cqn", cq->hook.cqn },
		{ "ring_bytes", mthca_cq_ring_bytes(READ_ONCE(cq->depth)) },
		{ "resizes", READ_ONCE(cq->resizes) },
		{ "attached_depth", READ_ONCE(cq->attached_depth) },
		{ "health", .text = health_of(cq) },
	};

	return put_details(message, details, ARRAY_SIZE(details));
}

static int fill_qp(struct sk_buff *message, struct ib_qp *ibqp)
{
	const struct mthca_qp *qp = to_mthca_qp(ibqp);
	const struct detail details[] = {
		{ "sq_depth", qp->sq.shape.depth },
		{ "sq_sge", qp->sq.shape.max_sge },
		{ "sq_inline", qp->rules.max_inline },
		{ "sq_stride", BIT(qp->sq.shape.stride_shift) },
		{ "rq_depth", qp->rq.shape.depth },
		{ "rq_sge", qp->rq.shape.max_sge },
		{ "rq_stride", BIT(qp->rq.shape.stride_shift) },
		{ "ring_bytes", mthca_ring_end(&qp->sq.shape) },
	};

	return put_details(message, details, ARRAY_SIZE(details));
}

const struct ib_device_ops mthca_restrack_ops = {
	.fill_res_cq_entry = fill_cq,
	.fill_res_qp_entry = fill_qp,
};
