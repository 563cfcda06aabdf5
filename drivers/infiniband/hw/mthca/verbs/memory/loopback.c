// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The checks of a trial, between QPs of one port.  They are a consumer like any
 * other, and use only the verbs.
 *
 * A port that is only a limited member of its partitions does not hear itself.  There,
 * messages go to a QP that is left in RESET, which counts no bad P_Key, and only what
 * the sender sees can be checked.
 */

#include <linux/iopoll.h>
#include <linux/scatterlist.h>
#include <rdma/ib_cache.h>

#include "loopback.h"
#include "mr.h"
#include "pd.h"

/*
 * Regions cover the first two pages.  The data that is sent lies in the third.  The
 * fourth allows for a bus address that is not aligned to a large page.
 */
#define LARGE_PAGE	(2 * PAGE_SIZE)
#define BUFFER_BYTES	(2 * LARGE_PAGE)
#define MARK		0xa5
#define SKEW		8
#define DEPTH		8
#define PATIENCE	(10 * HZ)
#define LANDING_US	(100 * USEC_PER_MSEC)
#define FULL_MEMBER	BIT(15)
#define RC_ONLY		(IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER | IB_QP_TIMEOUT | \
			 IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC)

/* A check returns this, 0, or a negative errno if it could not be made. */
#define WRONG		1

struct bench {
	struct mthca_dev *dev;
	struct mthca_loop loop;
	struct ib_pd *pd;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct ib_qp *owner;
	struct ib_qp *peer;	/* UC on a limited port, so that its sends end without a reply */
	struct ib_qp *deaf;	/* only there */
	struct ib_mr *mr;
	struct mthca_chunk memory;
	u8 *buffer;
	dma_addr_t dma;
};

static int connect_qp(const struct bench *bench, struct ib_qp *qp, const struct ib_qp *to)
{
	static const int masks[] = {
		[IB_QPS_INIT] = IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
		[IB_QPS_RTR] = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			       IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
		[IB_QPS_RTS] = IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			       IB_QP_MAX_QP_RD_ATOMIC,
	};
	struct ib_qp_attr attr = {
		.pkey_index = bench->loop.pkey_index,
		.port_num = bench->loop.port,
		.qp_access_flags = IB_ACCESS_REMOTE_WRITE,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = bench->loop.port },
		.path_mtu = IB_MTU_256,
		.dest_qp_num = to->qp_num,
		.timeout = bench->loop.limited ? 14 : 16,
		.retry_cnt = bench->loop.limited ? 1 : 7,
	};
	int unused = qp->qp_type == IB_QPT_RC ? 0 : RC_ONLY;
	int err = 0;

	rdma_ah_set_dlid(&attr.ah_attr, bench->loop.lid);
	for (; !err && attr.qp_state <= IB_QPS_RTS; attr.qp_state++)
		err = ib_modify_qp(qp, &attr, IB_QP_STATE | (masks[attr.qp_state] & ~unused));
	return err;
}

/* From any state: a refused write breaks both QPs. */
static int connect_both(struct bench *bench)
{
	return connect_qp(bench, bench->owner, bench->deaf ?: bench->peer) ?:
	       connect_qp(bench, bench->peer, bench->deaf ?: bench->owner);
}

/* Returns the status of the next send completion, which must be that of @wr. */
static enum ib_wc_status await_completion(struct bench *bench, const struct ib_send_wr *wr)
{
	const struct mthca_sync *sync = &bench->dev->hca->sync;
	unsigned long deadline = jiffies + PATIENCE;
	struct ib_wc wc;

	while (ib_poll_cq(bench->send_cq, 1, &wc) != 1) {
		/* A slow SYNC_TPT is not wrong, and has a time limit of its own. */
		if (READ_ONCE(sync->begun) != READ_ONCE(sync->done) && !mthca_dead(bench->dev->hca))
			deadline = jiffies + PATIENCE;
		if (time_after(jiffies, deadline))
			return IB_WC_RESP_TIMEOUT_ERR;
		usleep_range(100, 500);
	}
	return wc.wr_id == wr->wr_id ? wc.status : IB_WC_GENERAL_ERR;
}

/* Returns the first status of a chain that is no success, or a negative errno. */
static int execute_list(struct bench *bench, struct ib_qp *qp, struct ib_send_wr *first)
{
	struct ib_send_wr *wr;
	int status;
	u64 id = 0;

	for (wr = first; wr; wr = wr->next) {
		wr->wr_id = id++;
		wr->send_flags = IB_SEND_SIGNALED;
	}
	status = ib_post_send(qp, first, NULL);
	for (wr = first; wr && !status; wr = wr->next)
		status = await_completion(bench, wr);
	return status;
}

/* For a request that must fail in a certain way. */
static int expect_status(int status, enum ib_wc_status expected)
{
	if (status < 0)
		return status;
	return status == expected ? 0 : WRONG;
}

static struct ib_sge one_byte(const struct bench *bench, unsigned int offset)
{
	return (struct ib_sge){ bench->dma + LARGE_PAGE + offset, 1, bench->pd->local_dma_lkey };
}

/* Have @qp send the byte @from, and then do @rest.  No receive is posted for it. */
static int send_byte(struct bench *bench, struct ib_qp *qp, struct ib_sge from,
		     struct ib_send_wr *rest)
{
	struct ib_send_wr send = { rest, .sg_list = &from, .num_sge = 1, .opcode = IB_WR_SEND };

	return execute_list(bench, qp, &send);
}

/* Have the owner send to the peer, and then do @rest. */
static int send_and(struct bench *bench, struct ib_send_wr *rest)
{
	struct ib_sge to = one_byte(bench, 1);
	struct ib_recv_wr recv = { .sg_list = &to, .num_sge = 1 };
	int err = ib_post_recv(bench->peer, &recv, NULL);
	const struct ib_send_wr *wr;

	for (wr = rest; !err && wr; wr = wr->next)
		if (wr->opcode == IB_WR_SEND)
			err = ib_post_recv(bench->peer, &recv, NULL);
	return err ?: send_byte(bench, bench->owner, one_byte(bench, 0), rest);
}

/* Send in the ordinary way. */
static int send_plainly(struct bench *bench)
{
	return bench->loop.limited ? send_byte(bench, bench->peer, one_byte(bench, 0), NULL) :
				     send_and(bench, NULL);
}

static int invalidate(struct bench *bench, struct ib_qp *qp)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = bench->mr->rkey };

	return execute_list(bench, qp, &wr);
}

/* Map @count pages of @page_size at address 0, the last one first. */
static int prepare_region(struct bench *bench, struct ib_reg_wr *wr, u32 page_size, u32 count,
			  int access)
{
	struct ib_mr *mr = bench->mr;
	struct scatterlist pages[2];
	u32 i;

	sg_init_table(pages, count);
	for (i = 0; i < count; i++) {
		sg_dma_address(&pages[i]) = bench->dma + (count - 1 - i) * page_size;
		sg_dma_len(&pages[i]) = page_size;
	}
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	if (ib_map_mr_sg_zbva(mr, pages, count, NULL, page_size) != count)
		return -EINVAL;

	*wr = (struct ib_reg_wr){ { .opcode = IB_WR_REG_MR }, mr, mr->rkey, access };
	return 0;
}

static int register_pages(struct bench *bench, u32 page_size, u32 count, int access)
{
	struct ib_reg_wr wr;

	return prepare_region(bench, &wr, page_size, count, access) ?:
	       execute_list(bench, bench->owner, &wr.wr);
}

/* Have the peer write one byte at @address of the region. */
static int knock(struct bench *bench, u64 address)
{
	struct ib_sge from = one_byte(bench, 0);
	struct ib_rdma_wr wr = {
		.wr = { .sg_list = &from, .num_sge = 1, .opcode = IB_WR_RDMA_WRITE },
		.remote_addr = address,
		.rkey = bench->mr->rkey,
	};

	memset(bench->buffer, 0, LARGE_PAGE);
	return execute_list(bench, bench->peer, &wr.wr);
}

static int write_lands(struct bench *bench, u64 address, size_t offset)
{
	int status = knock(bench, address);
	u8 byte;

	/* The card may acknowledge a write that is still on its way to memory. */
	return status ?: read_poll_timeout(READ_ONCE, byte, byte == MARK, 100, LANDING_US, false,
					   bench->buffer[offset]) ? WRONG : 0;
}

static int write_is_refused(struct bench *bench)
{
	int status = expect_status(knock(bench, SKEW), IB_WC_REM_ACCESS_ERR);

	if (status)
		return status;
	return memchr_inv(bench->buffer, 0, LARGE_PAGE) ? WRONG : connect_both(bench);
}

/* A signalled NOP completes, between the sends before and after it. */
static int check_nop_order(struct bench *bench)
{
	struct ib_sge from = one_byte(bench, 0);
	struct ib_send_wr after = { .sg_list = &from, .num_sge = 1, .opcode = IB_WR_SEND };
	struct ib_reg_wr nop;
	int status;

	/* This waits for the new region's SYNC_TPT, so that the chain goes at once. */
	status = invalidate(bench, bench->owner) ?: prepare_region(bench, &nop, PAGE_SIZE, 1, 0);
	nop.wr.next = &after;
	return status ?: send_and(bench, &nop.wr);
}

/* Without replies: a NOP completes, but not ahead of a send that is still waiting for one. */
static int check_nop_waits(struct bench *bench)
{
	struct ib_reg_wr nop;

	return invalidate(bench, bench->owner) ?: prepare_region(bench, &nop, PAGE_SIZE, 1, 0) ?:
	       expect_status(send_byte(bench, bench->owner, one_byte(bench, 0), &nop.wr),
			     IB_WC_RETRY_EXC_ERR) ?:
	       connect_both(bench);
}

/* A right can be taken away in place, and given back. */
static int check_rights(struct bench *bench)
{
	return register_pages(bench, PAGE_SIZE, 1, MTHCA_WRITABLE) ?:
	       write_lands(bench, SKEW, SKEW) ?:
	       register_pages(bench, PAGE_SIZE, 1, IB_ACCESS_REMOTE_READ) ?:
	       write_is_refused(bench) ?:
	       register_pages(bench, PAGE_SIZE, 1, MTHCA_WRITABLE) ?:
	       write_lands(bench, SKEW, SKEW);
}

/* With the wrong page size, each write finds the other page's entry. */
static int check_page_size(struct bench *bench)
{
	u32 small = BIT(bench->dev->hca->caps.min_page_shift);

	return register_pages(bench, small, 2, MTHCA_WRITABLE) ?:
	       write_lands(bench, small + SKEW, SKEW) ?:
	       register_pages(bench, LARGE_PAGE, 1, MTHCA_WRITABLE) ?:
	       write_lands(bench, PAGE_SIZE + SKEW, PAGE_SIZE + SKEW);
}

/* A key that the card has just used is refused once its invalidation has completed. */
static int check_invalidation(struct bench *bench)
{
	return register_pages(bench, PAGE_SIZE, 1, MTHCA_WRITABLE) ?:
	       write_lands(bench, SKEW, SKEW) ?:
	       invalidate(bench, bench->owner) ?: write_is_refused(bench);
}

/* Without replies: the same, for a key from which the card has just sent. */
static int check_local_invalidation(struct bench *bench)
{
	int status = register_pages(bench, PAGE_SIZE, 1, MTHCA_WRITABLE);
	struct ib_sge from = { SKEW, 1, bench->mr->lkey };

	return status ?: send_byte(bench, bench->peer, from, NULL) ?:
	       invalidate(bench, bench->peer) ?:
	       expect_status(send_byte(bench, bench->peer, from, NULL), IB_WC_LOC_PROT_ERR);
}

/* The vital ones come first, so that the failure of another says that they were passed. */
static const struct check {
	struct mthca_check about;
	int (*run)(struct bench *bench);
	int (*run_limited)(struct bench *bench);
} checks[] = {
	{ .about = { "nop-order", true }, .run = check_nop_order, .run_limited = check_nop_waits },
	{ .about = { "invalidation", true }, .run = check_invalidation,
	  .run_limited = check_local_invalidation },
	{ .about = { "rights" }, .run = check_rights },
	{ .about = { "page-size" }, .run = check_page_size },
};

static void clear_bench(struct bench *bench)
{
	if (!IS_ERR_OR_NULL(bench->deaf))
		ib_destroy_qp(bench->deaf);
	if (!IS_ERR_OR_NULL(bench->peer))
		ib_destroy_qp(bench->peer);
	if (!IS_ERR_OR_NULL(bench->owner))
		ib_destroy_qp(bench->owner);
	if (!IS_ERR_OR_NULL(bench->mr))
		ib_dereg_mr(bench->mr);
	if (!IS_ERR_OR_NULL(bench->recv_cq))
		ib_destroy_cq(bench->recv_cq);
	if (!IS_ERR_OR_NULL(bench->send_cq))
		ib_destroy_cq(bench->send_cq);
	if (!IS_ERR_OR_NULL(bench->pd))
		ib_dealloc_pd(bench->pd);
	if (bench->memory.cpu)
		dma_free_coherent(bench->dev->ibdev.dma_device, BUFFER_BYTES, bench->memory.cpu,
				  bench->memory.dma);
}

static int create_qp(struct bench *bench, struct ib_qp **qp, enum ib_qp_type type)
{
	struct ib_qp_init_attr init = {
		.send_cq = bench->send_cq,
		.recv_cq = bench->recv_cq,
		.cap = { DEPTH, DEPTH, 1, 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = type,
	};

	*qp = ib_create_qp(bench->pd, &init);
	return PTR_ERR_OR_ZERO(*qp);
}

static int create_cq(struct bench *bench, struct ib_cq **cq)
{
	const struct ib_cq_init_attr attr = { .cqe = 2 * DEPTH };

	*cq = ib_create_cq(&bench->dev->ibdev, NULL, NULL, NULL, &attr);
	return PTR_ERR_OR_ZERO(*cq);
}

static int set_up_bench(struct bench *bench)
{
	struct mthca_chunk *memory = &bench->memory;
	struct mthca_dev *dev = bench->dev;

	memory->cpu = dma_alloc_coherent(dev->ibdev.dma_device, BUFFER_BYTES, &memory->dma,
					 GFP_KERNEL);
	if (!memory->cpu)
		return -ENOMEM;
	bench->dma = ALIGN(memory->dma, LARGE_PAGE);
	bench->buffer = memory->cpu + (bench->dma - memory->dma);
	bench->buffer[LARGE_PAGE] = MARK;

	bench->pd = ib_alloc_pd(&dev->ibdev, 0);
	if (IS_ERR(bench->pd))
		return PTR_ERR(bench->pd);

	return create_cq(bench, &bench->send_cq) ?: create_cq(bench, &bench->recv_cq) ?:
	       create_qp(bench, &bench->owner, IB_QPT_RC) ?:
	       create_qp(bench, &bench->peer, bench->loop.limited ? IB_QPT_UC : IB_QPT_RC) ?:
	       (bench->loop.limited ? create_qp(bench, &bench->deaf, IB_QPT_RC) : 0) ?:
	       connect_both(bench);
}

static int add_region(struct bench *bench)
{
	to_mthca_pd(bench->pd)->trust = MTHCA_TRUST_FULL;
	bench->mr = ib_alloc_mr(bench->pd, IB_MR_TYPE_MEM_REG, 2);
	return PTR_ERR_OR_ZERO(bench->mr);
}

/* A check has gone wrong.  That is the card's fault only if nothing else has. */
static bool is_to_blame(struct bench *bench, u32 life)
{
	struct mthca_dev *dev = bench->dev;

	/* Once may be chance.  Each attempt would cost every consumer a reset. */
	if (!mthca_cmdq_knows(mthca_dev_cmdq(dev), life))
		return ++dev->trial.deaths > 1;
	return !connect_both(bench) && !send_plainly(bench);
}

static const struct mthca_check *run_checks(struct bench *bench)
{
	u32 life = READ_ONCE(mthca_dev_cmdq(bench->dev)->life);
	const struct check *check;
	int status;

	status = set_up_bench(bench) ?: add_region(bench) ?: send_plainly(bench);
	for (check = checks; !status && check < checks + ARRAY_SIZE(checks); check++) {
		if (!bench->loop.limited)
			status = check->run(bench);
		else if (check->run_limited)
			status = check->run_limited(bench);
		if (status > 0 && is_to_blame(bench, life))
			return &check->about;
	}
	return status ? ERR_PTR(status < 0 ? status : -EIO) : NULL;
}

/* Returns -ENETDOWN if no port is active.  One that hears itself is preferred. */
int mthca_loop_choose(struct mthca_dev *dev, struct mthca_loop *loop)
{
	struct ib_device *ibdev = &dev->ibdev;
	struct ib_port_attr attr;
	int err = -ENETDOWN;
	u16 index, pkey;
	u32 port;

	rdma_for_each_port(ibdev, port) {
		if (ib_query_port(ibdev, port, &attr) || attr.state != IB_PORT_ACTIVE)
			continue;

		for (index = 0; !ib_get_cached_pkey(ibdev, port, index, &pkey); index++) {
			if (pkey > FULL_MEMBER) {
				*loop = (struct mthca_loop){ port, attr.lid, index };
				return 0;
			}
		}
		*loop = (struct mthca_loop){ port, attr.lid, .limited = true };
		err = 0;
	}
	return err;
}

/**
 * mthca_check_fast_reg() - run those checks that @loop allows
 * @dev: the card
 * @loop: where
 *
 * Context: outside the gate.
 * Return: NULL, the first check that the card has failed, or an ERR_PTR() without a verdict.
 */
const struct mthca_check *mthca_check_fast_reg(struct mthca_dev *dev,
					       const struct mthca_loop *loop)
{
	struct bench bench = { .dev = dev, .loop = *loop };
	const struct mthca_check *failure = run_checks(&bench);

	clear_bench(&bench);
	return failure;
}

/* Returns the status of an RDMA write without data, or a negative errno.  Context: likewise. */
int mthca_check_empty_write(struct mthca_dev *dev, const struct mthca_loop *loop)
{
	struct ib_rdma_wr empty = { .wr.opcode = IB_WR_RDMA_WRITE };
	struct bench bench = { .dev = dev, .loop = *loop };
	int status = set_up_bench(&bench) ?: execute_list(&bench, bench.owner, &empty.wr);

	clear_bench(&bench);
	return status;
}
