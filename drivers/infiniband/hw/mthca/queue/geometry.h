/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The shapes of queues.  The user library works out the same strides and
 * offsets on its own, so for user queues these rules are ABI.
 */
#ifndef MTHCA_GEOMETRY_H
#define MTHCA_GEOMETRY_H

#include <linux/log2.h>
#include <rdma/ib_verbs.h>

#include "excess.h"
#include "hw/wqe.h"

struct mthca_caps;

/* The advertised maxima, all of which can be had at once. */
struct mthca_limits {
	bool memfree;
	u32 wqe_bytes;
	u32 qp_wr;
	u32 sge;
	u32 srq_wr;
	u32 srq_sge;
	u32 cqe;
};

struct mthca_ring_shape {
	u32 depth;
	u32 max_sge;
	u32 offset;		/* in the queue's buffer */
	u8 stride_shift;
};

struct mthca_qp_shape {
	struct mthca_ring_shape send;
	struct mthca_ring_shape recv;
	u32 max_inline;
};

void mthca_limits_init(struct mthca_limits *limits, const struct mthca_caps *caps,
		       bool memfree);
int mthca_shape_qp(struct mthca_qp_shape *shape, const struct mthca_limits *limits,
		   enum ib_qp_type type, const struct ib_qp_cap *cap,
		   struct mthca_excess *excess);
int mthca_shape_srq(struct mthca_ring_shape *shape, const struct mthca_limits *limits,
		    const struct ib_srq_attr *attr, struct mthca_excess *excess);
u32 mthca_cq_autosize_depth(u32 depth, u32 demand, u32 least, u32 most);

static inline size_t mthca_ring_end(const struct mthca_ring_shape *shape)
{
	return shape->offset + ((size_t)shape->depth << shape->stride_shift);
}

/* A CQ's ring is a power of two, and one of its slots is spare. */
static inline u32 mthca_cq_depth_for(u32 entries)
{
	return roundup_pow_of_two(entries + 1) - 1;
}

static inline bool mthca_is_special(enum ib_qp_type type)
{
	return type == IB_QPT_SMI || type == IB_QPT_GSI;
}

static inline bool mthca_is_connected(enum ib_qp_type type)
{
	return type == IB_QPT_RC || type == IB_QPT_UC;
}

/* The bytes of a send WQE that cannot hold the message's own segments. */
static inline u32 mthca_send_overhead(enum ib_qp_type type)
{
	if (mthca_is_connected(type))
		return sizeof(struct mthca_wqe) + sizeof(struct mthca_remote);
	if (type == IB_QPT_UD)
		return sizeof(struct mthca_wqe) + sizeof(struct mthca_datagram);
	/* A pointer to the packet's headers, and room for its ICRC. */
	return sizeof(struct mthca_wqe) + 2 * MTHCA_WQE_UNIT;
}

#endif
