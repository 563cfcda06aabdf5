// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Print what a program sees of the provider's environment variables. */

#include "fake.h"

void show_settings(void)
{
	struct ibv_qp_init_attr init = { .cap = { 64, 64, 1, 1 }, .qp_type = IBV_QPT_RC };
	struct ibv_context *context = kernel_open();
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	struct ibv_port_attr port;
	struct ibv_qp *qp;
	int depth;

	check(cq && !ibv_query_port(context, 1, &port));
	depth = cq->cqe;
	init.send_cq = cq;
	init.recv_cq = cq;
	qp = ibv_create_qp(pd, &init);
	check(qp);
	printf("depth %d\nfits %d\nmtu %d\n", depth, cq->cqe >= 128, 128 << port.active_mtu);

	check(!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq) && !ibv_dealloc_pd(pd));
	check(!ibv_close_device(context));
}
