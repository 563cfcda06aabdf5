// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fast registration asks of the card what no proven driver has.  So the card
 * shows each of those things once, between two QPs of one port, before a consumer
 * may register memory.  Empty RDMA writes, which real cards have been seen to fail,
 * are tried likewise.  A trial is itself a consumer, and uses only the verbs.
 */

#include <linux/iopoll.h>
#include <linux/scatterlist.h>
#include <rdma/ib_cache.h>

#include "trial.h"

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
#define WRITABLE	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE)

/* A check returns this, 0, or a negative errno if it could not be made. */
#define WRONG		1

struct bench {
	struct mthca_dev *dev;
	u32 port;
	u16 lid;
	u16 pkey_index;
	struct ib_pd *pd;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct ib_qp *owner;
	struct ib_qp *peer;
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
		.pkey_index = bench->pkey_index,
		.port_num = bench->port,
		.qp_access_flags = IB_ACCESS_REMOTE_WRITE,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_IB, .port_num = bench->port },
		.path_mtu = IB_MTU_256,
		.dest_qp_num = to->qp_num,
		.timeout = 16,
		.retry_cnt = 7,
	};
	int err = 0;

	rdma_ah_set_dlid(&attr.ah_attr, bench->lid);
	for (; !err && attr.qp_state <= IB_QPS_RTS; attr.qp_state++)
		err = ib_modify_qp(qp, &attr, IB_QP_STATE | masks[attr.qp_state]);
	return err;
}

/* From any state: a refused write breaks both QPs. */
static int connect_both(struct bench *bench)
{
	return connect_qp(bench, bench->owner, bench->peer) ?:
	       connect_qp(bench, bench->peer, bench->owner);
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

static struct ib_sge one_byte(const struct bench *bench, unsigned int offset)
{
	return (struct ib_sge){ bench->dma + LARGE_PAGE + offset, 1, bench->pd->local_dma_lkey };
}

/* Have the owner send to the peer, and then do @rest. */
static int send_and(struct bench *bench, struct ib_send_wr *rest)
{
	struct ib_sge from = one_byte(bench, 0), to = one_byte(bench, 1);
	struct ib_send_wr send = { rest, .sg_list = &from, .num_sge = 1, .opcode = IB_WR_SEND };
	struct ib_recv_wr recv = { .sg_list = &to, .num_sge = 1 };
	const struct ib_send_wr *wr;
	int err = 0;

	for (wr = &send; !err && wr; wr = wr->next)
		if (wr->opcode == IB_WR_SEND)
			err = ib_post_recv(bench->peer, &recv, NULL);
	return err ?: execute_list(bench, bench->owner, &send);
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
	int status = knock(bench, SKEW);

	if (status < 0)
		return status;
	if (status != IB_WC_REM_ACCESS_ERR || memchr_inv(bench->buffer, 0, LARGE_PAGE))
		return WRONG;
	return connect_both(bench);
}

/* A signalled NOP completes, between the sends before and after it. */
static int check_nop_order(struct bench *bench)
{
	struct ib_sge from = one_byte(bench, 0);
	struct ib_send_wr after = { .sg_list = &from, .num_sge = 1, .opcode = IB_WR_SEND };
	struct ib_send_wr invalidate = { .opcode = IB_WR_LOCAL_INV };
	struct ib_reg_wr nop;
	int status;

	/* This waits for the new region's SYNC_TPT, so that the chain goes at once. */
	invalidate.ex.invalidate_rkey = bench->mr->rkey;
	status = execute_list(bench, bench->owner, &invalidate) ?:
		 prepare_region(bench, &nop, PAGE_SIZE, 1, 0);
	nop.wr.next = &after;
	return status ?: send_and(bench, &nop.wr);
}

/* A right can be given in place, and taken away. */
static int check_rights(struct bench *bench)
{
	return register_pages(bench, PAGE_SIZE, 1, WRITABLE) ?:
	       write_lands(bench, SKEW, SKEW) ?:
	       register_pages(bench, PAGE_SIZE, 1, IB_ACCESS_REMOTE_READ) ?:
	       write_is_refused(bench);
}

/* With the wrong page size, each write finds the other page's entry. */
static int check_page_size(struct bench *bench)
{
	u32 small = BIT(bench->dev->hca->caps.min_page_shift);

	return register_pages(bench, small, 2, WRITABLE) ?:
	       write_lands(bench, small + SKEW, SKEW) ?:
	       register_pages(bench, LARGE_PAGE, 1, WRITABLE) ?:
	       write_lands(bench, PAGE_SIZE + SKEW, PAGE_SIZE + SKEW);
}

/* A key that the card has just used is refused once its invalidation has completed. */
static int check_invalidation(struct bench *bench)
{
	struct ib_send_wr invalidate = { .opcode = IB_WR_LOCAL_INV };
	int status;

	status = register_pages(bench, PAGE_SIZE, 1, WRITABLE) ?: write_lands(bench, SKEW, SKEW);
	invalidate.ex.invalidate_rkey = bench->mr->rkey;
	return status ?: execute_list(bench, bench->owner, &invalidate) ?: write_is_refused(bench);
}

static const struct check {
	const char *name;
	int (*run)(struct bench *bench);
} checks[] = {
	{ "nop-order", check_nop_order },
	{ "rights", check_rights },
	{ "page-size", check_page_size },
	{ "invalidation", check_invalidation },
};

static void clear_bench(struct bench *bench)
{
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
	WRITE_ONCE(bench->dev->trial.pd, NULL);
	if (!IS_ERR_OR_NULL(bench->pd))
		ib_dealloc_pd(bench->pd);
	if (bench->memory.cpu)
		dma_free_coherent(bench->dev->ibdev.dma_device, BUFFER_BYTES, bench->memory.cpu,
				  bench->memory.dma);
}

static int create_qp(struct bench *bench, struct ib_qp **qp)
{
	struct ib_qp_init_attr init = {
		.send_cq = bench->send_cq,
		.recv_cq = bench->recv_cq,
		.cap = { DEPTH, DEPTH, 1, 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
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
	       create_qp(bench, &bench->owner) ?: create_qp(bench, &bench->peer) ?:
	       connect_both(bench);
}

static int add_region(struct bench *bench)
{
	WRITE_ONCE(bench->dev->trial.pd, bench->pd);
	bench->mr = ib_alloc_mr(bench->pd, IB_MR_TYPE_MEM_REG, 2);
	return PTR_ERR_OR_ZERO(bench->mr);
}

/* Whether the port can send to itself in the ordinary way. */
static bool loop_works(struct bench *bench)
{
	return !connect_both(bench) && !send_and(bench, NULL);
}

/* A check has gone wrong.  That is the card's fault only if nothing else has. */
static bool is_to_blame(struct bench *bench, u32 life)
{
	struct mthca_dev *dev = bench->dev;

	/* Once may be chance.  Each attempt would cost every consumer a reset. */
	if (!mthca_cmdq_knows(mthca_dev_cmdq(dev), life))
		return ++dev->trial.deaths > 1;
	return loop_works(bench);
}

/* Returns 0 if the trial has come to a verdict. */
static int run_checks(struct bench *bench)
{
	u32 life = READ_ONCE(mthca_dev_cmdq(bench->dev)->life);
	struct mthca_trial *trial = &bench->dev->trial;
	const struct check *check;
	int status;

	status = set_up_bench(bench) ?: add_region(bench) ?: send_and(bench, NULL);
	if (status)
		return status < 0 ? status : -EIO;

	for (check = checks; check < checks + ARRAY_SIZE(checks); check++) {
		status = check->run(bench);
		if (!status)
			continue;
		if (status < 0 || !is_to_blame(bench, life))
			return status < 0 ? status : -EIO;

		WRITE_ONCE(trial->failure, check->name);
		dev_err(bench->dev->log->dev,
			"the card fails the check \"%s\", and is refused fast registration; fast_reg=0 lets SRP do without\n",
			check->name);
		return 0;
	}

	WRITE_ONCE(trial->trusted, true);
	return 0;
}

/*
 * Returns -ENETDOWN if no port is active, and -ENOKEY if none can talk to itself,
 * which takes the full membership of a partition.
 */
static int choose_port(struct bench *bench)
{
	struct ib_device *ibdev = &bench->dev->ibdev;
	struct ib_port_attr attr;
	int err = -ENETDOWN;
	u16 pkey;

	rdma_for_each_port(ibdev, bench->port) {
		if (ib_query_port(ibdev, bench->port, &attr) || attr.state != IB_PORT_ACTIVE)
			continue;

		bench->lid = attr.lid;
		for (bench->pkey_index = 0;
		     !ib_get_cached_pkey(ibdev, bench->port, bench->pkey_index, &pkey);
		     bench->pkey_index++)
			if (pkey > FULL_MEMBER)
				return 0;
		err = -ENOKEY;
	}
	return err;
}

static int hold_trial(struct mthca_dev *dev, const char *verb)
{
	struct bench bench = { .dev = dev };
	int err = choose_port(&bench);

	lockdep_assert_held(&dev->trial.lock);
	lockdep_assert_not_held(&mthca_dev_cmdq(dev)->gate);

	/* No key can be used before a port is active, and then the trial is due again. */
	if (err == -ENETDOWN)
		return 0;

	if (err && dev->hca->settings.fast_reg == MTHCA_FAST_REG_ON) {
		WRITE_ONCE(dev->trial.waived, true);
		WRITE_ONCE(dev->trial.trusted, true);
		return 0;
	}
	if (err)
		return mthca_refuse(dev->log, -EOPNOTSUPP, verb,
				    "fast registration cannot be checked without a full P_Key; fast_reg=1 skips that");

	err = run_checks(&bench);
	clear_bench(&bench);
	if (err)
		return mthca_refuse(dev->log, err, verb,
				    "fast registration could not be checked this time: %pe",
				    ERR_PTR(err));
	return 0;
}

/**
 * mthca_try_fast_reg() - hold the trial, unless that has been done or must wait
 * @pd: of the consumer that is about to need it
 * @verb: for the log
 *
 * Context: outside the gate.
 * Return: 0 if the consumer may go on, or a negative errno.
 */
int mthca_try_fast_reg(struct ib_pd *pd, const char *verb)
{
	struct mthca_dev *dev = to_mthca(pd->device);
	struct mthca_trial *trial = &dev->trial;
	unsigned int scope;
	int err = 0;

	if (mthca_fast_reg_trusted(pd))
		return 0;

	/* A disk that is reconnecting may be waiting for it. */
	scope = memalloc_noio_save();
	mutex_lock(&trial->lock);
	if (!trial->trusted && !trial->failure)
		err = hold_trial(dev, verb);
	if (trial->failure)
		err = mthca_refuse(dev->log, -EOPNOTSUPP, verb,
				   "the card has failed the check \"%s\" of fast registration",
				   trial->failure);
	mutex_unlock(&trial->lock);
	memalloc_noio_restore(scope);
	return err;
}

/*
 * Find out, once, whether the card can do an RDMA write without data.  If the trial
 * cannot be held, such writes go to the card as they do with the stock driver.
 * Context: outside the gate.
 */
void mthca_try_empty_write(struct mthca_dev *dev)
{
	struct ib_rdma_wr empty = { .wr.opcode = IB_WR_RDMA_WRITE };
	struct mthca_trial *trial = &dev->trial;
	unsigned int scope = memalloc_noio_save();
	struct bench bench = { .dev = dev };
	int status;

	mutex_lock(&trial->lock);
	if (!trial->empty_writes_tried && !choose_port(&bench) && !set_up_bench(&bench)) {
		status = execute_list(&bench, bench.owner, &empty.wr);
		if (status == IB_WC_LOC_QP_OP_ERR) {
			WRITE_ONCE(trial->empty_writes_fail, true);
			dev_info(dev->log->dev,
				 "the card fails empty RDMA writes; the driver completes the kernel's itself\n");
		}
		trial->empty_writes_tried = !status || trial->empty_writes_fail;
	}
	clear_bench(&bench);
	mutex_unlock(&trial->lock);
	memalloc_noio_restore(scope);
}
