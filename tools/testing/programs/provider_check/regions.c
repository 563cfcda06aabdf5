// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * reregister	Change a region's rights, PD and memory, and see what an RDMA write can reach.
 * flags	Likewise for its other access flags.  With rereg=0, libmthca can do this.
 */
#include <stdalign.h>

#include "check.h"

#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

/* A page begins here on any host. */
static alignas(65536) uint64_t first[512];
static uint64_t second[512];

/* Whether a write to @address under @key arrives at @target.  A failure breaks its QP. */
static bool can_write_at(uintptr_t address, uint64_t *target, uint32_t key)
{
	struct ibv_cq *cq = make_cq(1, NULL);
	struct ibv_qp *qp = make_qp(IBV_QPT_RC, cq, NULL, 1);
	struct ibv_sge sge = piece(memory, sizeof(*memory));
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { address, key },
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

static bool can_write(uint64_t *target, uint32_t key)
{
	return can_write_at((uintptr_t)target, target, key);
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

static bool is_zero_based(struct ibv_mr *region)
{
	bool by_offset = can_write_at(3 * sizeof(*first), first + 3, region->rkey);

	CHECK(can_write(first + 3, region->rkey) == !by_offset);
	return by_offset;
}

static int refusal_of(void *start, uint64_t iova, unsigned int access)
{
	struct ibv_mr *region = ibv_reg_mr_iova2(pd, start, 64, iova, WRITABLE | access);

	return region ? ibv_dereg_mr(region) : errno;
}

void access_flags(void)
{
	const int zero_based = WRITABLE | IBV_ACCESS_ZERO_BASED;
	struct ibv_mr *region = NEED(ibv_reg_mr(pd, first, sizeof(first), zero_based));
	struct ibv_device_attr_ex extended;
	struct ibv_device_attr legacy;

	CHECK(is_zero_based(region));
	if (option("rereg", 1)) {
		CHECK(!set_rights(region, WRITABLE) && !is_zero_based(region));
		CHECK(!set_rights(region, zero_based) && is_zero_based(region));
		CHECK(!set_rights(region, zero_based | IBV_ACCESS_REMOTE_READ));
		CHECK(is_zero_based(region));
	}
	CHECK(!ibv_dereg_mr(region));

	CHECK(!refusal_of(first, 0, IBV_ACCESS_ZERO_BASED));
	CHECK(refusal_of(first, 4096, IBV_ACCESS_ZERO_BASED) == EINVAL);
	CHECK(refusal_of(first + 1, (uintptr_t)(first + 1), IBV_ACCESS_ZERO_BASED) == EINVAL);
	for (unsigned int flag = IBV_ACCESS_REMOTE_READ; flag; flag <<= 1)
		if (!refusal_of(first, (uintptr_t)first, flag))
			printf("accepted: %#x\n", flag);

	CHECK(!ibv_query_device(context, &legacy));
	CHECK(!ibv_query_device_ex(context, NULL, &extended));
	printf("legacy: %d\n", !!(legacy.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS));
	printf("extended: %d\n",
	       !!((extended.orig_attr.device_cap_flags | extended.device_cap_flags_ex) &
		  IBV_DEVICE_MEM_MGT_EXTENSIONS));
}
