// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* reregister	Change a region's rights, PD and memory, and see what an RDMA write can reach. */
#include "check.h"

#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

static uint64_t first[512], second[512];

/* Whether a write to @target under @key arrives.  A failure breaks its QP. */
static bool can_write(uint64_t *target, uint32_t key)
{
	struct ibv_cq *cq = make_cq(1, NULL);
	struct ibv_qp *qp = make_qp(IBV_QPT_RC, cq, NULL, 1);
	struct ibv_sge sge = piece(memory, sizeof(*memory));
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)target, key },
	};
	enum ibv_wc_status status;

	memory[0]++;
	CHECK(!ibv_post_send(qp, &wr, &bad));
	status = poll_one(cq).status;
	/* The QP is its own responder, so its refusal flushes the request. */
	CHECK(status == (*target == memory[0] ? IBV_WC_SUCCESS : IBV_WC_WR_FLUSH_ERR));
	CHECK(!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq));
	return !status;
}

static int set_rights(struct ibv_mr *region, int access)
{
	return ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access);
}

static int move(struct ibv_mr *region, void *start)
{
	return ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, start, sizeof(second),
			    0);
}

/* With late=1, SIGUSR1 comes before the changes that keep the key. */
void reregister(void)
{
	struct ibv_mr *region = NEED(ibv_reg_mr(pd, first, sizeof(first), 0));
	struct ibv_pd *other = NEED(ibv_alloc_pd(context));
	uint32_t key;

	CHECK(!can_write(first, region->rkey));
	CHECK(!set_rights(region, WRITABLE) && can_write(first, region->rkey));
	key = region->rkey;
	if (option("late", 0))
		pause_as("writable");

	CHECK(!set_rights(region, IBV_ACCESS_REMOTE_READ) && !can_write(first, key));
	CHECK(!set_rights(region, WRITABLE) && can_write(first, key));
	CHECK(!ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_PD, other, NULL, 0, 0));
	CHECK(!can_write(first, key) && ibv_dealloc_pd(other) == EBUSY);
	CHECK(!ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0, 0));
	CHECK(can_write(first, key) && !ibv_dealloc_pd(other));

	CHECK(set_rights(region, IBV_ACCESS_REMOTE_WRITE) == IBV_REREG_MR_ERR_CMD);
	CHECK(move(region, (void *)8) == IBV_REREG_MR_ERR_CMD && errno == EFAULT);
	CHECK(region->rkey == key && can_write(first, key));

	CHECK(!move(region, second) && can_write(second, region->rkey));
	CHECK(!can_write(first, key) && !can_write(first, region->rkey));
	CHECK(!ibv_dereg_mr(region));
}
