// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The shapes of queues. */

#include "geometry.h"

#define HEADER		((u32)sizeof(struct mthca_wqe))
#define INLINE_HEADER	((u32)sizeof(struct mthca_inline))
/* A CQ shrinks when its queues could fill no more than this part of it. */
#define SHRINK_RATIO	4

static u32 ring_depth(const struct mthca_limits *limits, u32 wqes)
{
	return limits->memfree && wqes ? roundup_pow_of_two(wqes) : wqes;
}

static u8 stride_shift(u32 bytes)
{
	return order_base_2(max_t(u32, bytes, MTHCA_WQE_MIN_STRIDE));
}

static struct mthca_ring_shape recv_shape(const struct mthca_limits *limits, u32 wqes,
					  u32 sge, u32 most_sge)
{
	u8 shift = stride_shift(HEADER + sge * MTHCA_WQE_UNIT);

	return (struct mthca_ring_shape){
		.depth = ring_depth(limits, wqes),
		.max_sge = min(most_sge, ((1U << shift) - HEADER) / MTHCA_WQE_UNIT),
		.stride_shift = shift,
	};
}

/* The receive ring comes first.  Returns -EINVAL with @excess filled in. */
int mthca_shape_qp(struct mthca_qp_shape *shape, const struct mthca_limits *limits,
		   enum ib_qp_type type, const struct ib_qp_cap *cap,
		   struct mthca_excess *excess)
{
	/* QP0 and QP1 keep a packet's headers behind its WQE. */
	u32 tail = mthca_is_special(type) ? MTHCA_RAW_HEADER_MAX : 0;
	u32 overhead = mthca_send_overhead(type);
	u32 units, room;
	u8 shift;

	if (mthca_exceeds(excess, "max_send_wr", cap->max_send_wr, limits->qp_wr) ||
	    mthca_exceeds(excess, "max_recv_wr", cap->max_recv_wr, limits->qp_wr) ||
	    mthca_exceeds(excess, "max_send_sge", cap->max_send_sge, limits->sge) ||
	    mthca_exceeds(excess, "max_recv_sge", cap->max_recv_sge, limits->sge) ||
	    mthca_exceeds(excess, "max_inline_data", cap->max_inline_data,
			  limits->wqe_bytes - overhead - INLINE_HEADER))
		return -EINVAL;

	units = max(cap->max_send_sge,
		    DIV_ROUND_UP(cap->max_inline_data + INLINE_HEADER, MTHCA_WQE_UNIT));
	shift = stride_shift(overhead + units * MTHCA_WQE_UNIT + tail);
	room = round_down(min(limits->wqe_bytes, (1U << shift) - tail) - overhead,
			  MTHCA_WQE_UNIT);

	shape->recv = recv_shape(limits, cap->max_recv_wr, cap->max_recv_sge, limits->sge);
	shape->send = (struct mthca_ring_shape){
		.depth = ring_depth(limits, cap->max_send_wr),
		.max_sge = min(limits->sge, room / MTHCA_WQE_UNIT),
		.offset = ALIGN(mthca_ring_end(&shape->recv), 1U << shift),
		.stride_shift = shift,
	};
	shape->max_inline = room - INLINE_HEADER;
	return 0;
}

/* The depth includes a spare slot.  Returns -EINVAL with @excess filled in. */
int mthca_shape_srq(struct mthca_ring_shape *shape, const struct mthca_limits *limits,
		    const struct ib_srq_attr *attr, struct mthca_excess *excess)
{
	if (mthca_exceeds(excess, "max_wr", attr->max_wr, limits->srq_wr) ||
	    mthca_exceeds(excess, "max_sge", attr->max_sge, limits->srq_sge))
		return -EINVAL;

	*shape = recv_shape(limits, attr->max_wr + 1, attr->max_sge, limits->srq_sge);
	return 0;
}

/**
 * mthca_cq_autosize_depth() - the depth that cq_autosize wants
 * @depth: the present one
 * @demand: all that the attached queues can complete
 * @least: the owner's and the administrator's floor
 * @most: the card's limit
 *
 * Return: @depth itself unless the CQ is too small, or far too large.
 */
u32 mthca_cq_autosize_depth(u32 depth, u32 demand, u32 least, u32 most)
{
	u32 fit = mthca_cq_depth_for(min(max(demand, least), most));

	if (demand > depth)
		return fit;
	return demand <= depth / SHRINK_RATIO ? min(fit, depth) : depth;
}
