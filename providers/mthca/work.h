/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A QP's send or receive queue. */
#ifndef MTHCA_WORK_H
#define MTHCA_WORK_H

#include "lock.h"
#include "queue/wq.h"

/**
 * struct mthca_work - a work queue
 * @lock: held to post
 * @wq: the ring, as the kernel's queues have it.  Its tail is under the CQ's lock.
 * @uar: the doorbells
 * @open: the QP's state allows posts
 * @qp_num: for work completions
 * @qp: whose queue it is
 * @cq: where it completes
 * @srq: where a receive queue's requests really are, if not here
 * @next: in the CQ's hash table
 * @flush_link: in the CQ's list, while the provider has requests to complete
 * @srq_link: in the CQ's list of queues that use an SRQ
 */
struct mthca_work {
	struct mthca_lock lock;
	struct mthca_wq wq;
	void *uar;
	bool open;
	u32 qp_num;
	struct mthca_qp *qp;
	struct mthca_cq *cq;
	struct mthca_srq *srq;
	struct mthca_work *next;
	struct list_node flush_link;
	struct list_node srq_link;
};

#endif
