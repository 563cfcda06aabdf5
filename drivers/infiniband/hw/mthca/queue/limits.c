// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The largest queues, from what the firmware reports. */

#include "fw/caps.h"
#include "geometry.h"

void mthca_limits_init(struct mthca_limits *limits, const struct mthca_caps *caps,
		       bool memfree)
{
	u32 sge = min(caps->pointers,
		      (caps->wqe_bytes - mthca_send_overhead(IB_QPT_UD)) / MTHCA_WQE_UNIT);
	/* In Tavor mode an SRQ's WQEs are as long as its stride. */
	u32 srq_bytes = memfree ? caps->wqe_bytes : rounddown_pow_of_two(caps->wqe_bytes);

	*limits = (struct mthca_limits){
		.memfree = memfree,
		.wqe_bytes = caps->wqe_bytes,
		.qp_wr = caps->qp_depth,
		.sge = sge,
		.srq_wr = caps->srq_slots - 1,
		.srq_sge = min_t(u32, sge, (srq_bytes - sizeof(struct mthca_wqe)) / MTHCA_WQE_UNIT),
		.cqe = caps->cq_slots - 1,
	};
}
