// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fast registration, a step at a time.  One card owns regions over a few pages
 * of memory; a second card is the peer that uses their keys.  Mapping and
 * posting are done with interrupts off, as consumers may.
 */

#include "kit.h"

#define PAGES		512
#define BYTES		(PAGES * PAGE_SIZE)
#define LINKS		8
#define REGIONS		LINKS
#define DEPTH		32
#define IDS		256
#define PATIENCE	(120 * HZ)
#define ANY_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | \
			 IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

struct side {
	struct kit kit;
	u8 *memory;
	dma_addr_t dma;
};

/* A QP, and in @log the completions that no one has taken yet. */
struct end {
	struct ib_cq *cq;
	struct ib_qp *qp;
	wait_queue_head_t wait;
	struct ib_wc log[IDS];
	unsigned int logged;
	u32 key_to_end;		/* by the next completion's handler */
};

struct link {
	struct end owner, peer;
	struct work_struct work;
	long rounds;
	int status;
};

union request {
	struct ib_send_wr wr;
	struct ib_reg_wr reg;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
};

static struct side owner, peer;
static struct link links[LINKS];
/* The peer's own way in, which a refusal breaks and the next use repairs. */
static struct link door;
static struct ib_mr *regions[REGIONS];
static struct ib_mr *peer_region;
static struct ib_cqe ids[IDS];
static union request chain[DEPTH + 1];
static struct ib_sge chain_sges[DEPTH + 1];
static unsigned int chained;
static struct dentry *folder;
static char *owner_name, *peer_name;

module_param_named(device, owner_name, charp, 0);
MODULE_PARM_DESC(device, "The RDMA device that owns the regions");
module_param_named(peer, peer_name, charp, 0);
MODULE_PARM_DESC(peer, "The one at the other end of its cable");

static void log_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct end *end = cq->cq_context;
	struct ib_send_wr invalidate = {
		.wr_cqe = ids,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = xchg(&end->key_to_end, 0),
	};
	unsigned long flags;

	if (invalidate.ex.invalidate_rkey)
		WARN_ON(ib_post_send(wc->qp, &invalidate, NULL));

	spin_lock_irqsave(&end->wait.lock, flags);
	if (!WARN_ON(end->logged == IDS))
		end->log[end->logged++] = *wc;
	wake_up_locked(&end->wait);
	spin_unlock_irqrestore(&end->wait.lock, flags);
}

/* Nobody else polls a direct CQ. */
static bool await_completions(struct end *end, unsigned int count)
{
	unsigned long deadline = jiffies + PATIENCE;

	if (!end->cq || end->cq->poll_ctx != IB_POLL_DIRECT)
		return wait_event_timeout(end->wait, READ_ONCE(end->logged) >= count, PATIENCE);

	do {
		ib_process_cq_direct(end->cq, -1);
		cond_resched();
	} while (end->logged < count && time_before(jiffies, deadline));
	return end->logged >= count;
}

/* Wait for @count completions and take all there are.  Return how many. */
static int take(struct end *end, unsigned int count, struct ib_wc *wc, unsigned int room)
{
	unsigned int taken;

	if (!await_completions(end, count))
		return -ETIMEDOUT;

	spin_lock_irq(&end->wait.lock);
	taken = end->logged;
	memcpy(wc, end->log, min(taken, room) * sizeof(*wc));
	end->logged = 0;
	spin_unlock_irq(&end->wait.lock);
	return taken > room ? -EOVERFLOW : taken;
}

static int post(struct end *end, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	unsigned long flags;
	int err;

	local_irq_save(flags);
	err = ib_post_send(end->qp, wr, bad);
	local_irq_restore(flags);
	return err;
}

/* Signal the chain's last request and return its &enum ib_wc_status, or an errno. */
static int execute(struct end *end, struct ib_send_wr *first)
{
	struct ib_send_wr *wr;
	struct ib_wc wc;
	int err;

	for (wr = first; wr; wr = wr->next) {
		wr->wr_cqe = ids;
		wr->send_flags = wr->next ? 0 : IB_SEND_SIGNALED;
	}
	err = post(end, first, NULL) ?: take(end, 1, &wc, 1);
	return err < 0 ? err : wc.status;
}

static int open_end(struct side *side, struct end *end, enum ib_poll_context context)
{
	struct ib_cq *cq;
	struct ib_qp *qp;

	init_waitqueue_head(&end->wait);
	end->logged = 0;
	cq = ib_alloc_cq(side->kit.device, end, IDS, 0, context);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	end->cq = cq;

	qp = kit_create_qp(&side->kit, cq, cq, NULL, DEPTH);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	end->qp = qp;
	return 0;
}

static void close_end(struct end *end)
{
	if (end->qp)
		ib_destroy_qp(end->qp);
	if (end->cq)
		ib_free_cq(end->cq);
	end->qp = NULL;
	end->cq = NULL;
}

static void close_link(struct link *link)
{
	close_end(&link->owner);
	close_end(&link->peer);
}

static int connect_link(struct link *link)
{
	struct ib_qp *near = link->owner.qp, *far = link->peer.qp;

	return kit_set_state(near, IB_QPS_RESET) ?: kit_set_state(far, IB_QPS_RESET) ?:
	       kit_connect(&owner.kit, near, &peer.kit, far->qp_num) ?:
	       kit_connect(&peer.kit, far, &owner.kit, near->qp_num);
}

static int open_link(struct link *link, enum ib_poll_context context)
{
	return open_end(&owner, &link->owner, context) ?:
	       open_end(&peer, &link->peer, IB_POLL_SOFTIRQ) ?: connect_link(link);
}

/* Map @count pages from page @first downwards, so that no two merge. */
static int map(struct ib_mr *mr, u32 first, u32 count, u32 offset, u32 page_size)
{
	struct scatterlist *list = kcalloc(count, sizeof(*list), GFP_KERNEL);
	unsigned long flags;
	int mapped;

	if (!list)
		return -ENOMEM;

	sg_init_table(list, count);
	for (u32 i = 0; i < count; i++) {
		sg_dma_address(&list[i]) = owner.dma + (first - i) * page_size;
		sg_dma_len(&list[i]) = page_size;
	}
	local_irq_save(flags);
	mapped = ib_map_mr_sg(mr, list, count, &offset, page_size);
	local_irq_restore(flags);
	kfree(list);
	return mapped;
}

/* The peer reads or writes.  Return as execute() does. */
static int knock(enum ib_wr_opcode opcode, u32 key, u64 address, u32 length)
{
	struct ib_sge sge = { peer.dma, length, peer.kit.pd->local_dma_lkey };
	struct ib_rdma_wr wr = {
		.wr = { .opcode = opcode, .sg_list = &sge, .num_sge = 1 },
		.remote_addr = address,
		.rkey = key,
	};
	int status = execute(&door.peer, &wr.wr);

	return status > 0 ? connect_link(&door) ?: status : status;
}

static struct link *link_arg(struct kit_request *req)
{
	return &links[(ulong)kit_arg(req, "link", 0) % LINKS];
}

static struct ib_mr **region_arg(struct kit_request *req)
{
	return &regions[(ulong)kit_arg(req, "region", 0) % REGIONS];
}

static struct side *side_arg(struct kit_request *req)
{
	return kit_arg(req, "peer", 0) ? &peer : &owner;
}

static int do_open(struct kit_request *req)
{
	return open_link(link_arg(req),
			 kit_arg(req, "direct", 0) ? IB_POLL_DIRECT : IB_POLL_SOFTIRQ);
}

static int do_connect(struct kit_request *req)
{
	return connect_link(link_arg(req));
}

static int do_state(struct kit_request *req)
{
	return kit_set_state(link_arg(req)->owner.qp, kit_arg(req, "to", IB_QPS_ERR));
}

static int do_drain(struct kit_request *req)
{
	ib_drain_qp(link_arg(req)->owner.qp);
	return 0;
}

static int do_close(struct kit_request *req)
{
	close_link(link_arg(req));
	return 0;
}

static int do_alloc(struct kit_request *req)
{
	struct ib_mr *mr = ib_alloc_mr(owner.kit.pd, kit_arg(req, "type", IB_MR_TYPE_MEM_REG),
				       kit_arg(req, "pages", PAGES));

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	*region_arg(req) = mr;
	return 0;
}

static void free_region(struct ib_mr **mr)
{
	if (*mr)
		ib_dereg_mr(*mr);
	*mr = NULL;
}

static int do_free(struct kit_request *req)
{
	free_region(region_arg(req));
	return 0;
}

static int do_map(struct kit_request *req)
{
	u32 page_size = kit_arg(req, "page_size", PAGE_SIZE);
	u32 first = kit_arg(req, "first", 0);
	u32 count = kit_arg(req, "pages", 1);
	int mapped;

	if (!count || count > first + 1 || (first + 1ULL) * page_size > BYTES)
		return -ERANGE;

	mapped = map(*region_arg(req), first, count, kit_arg(req, "offset", 0), page_size);
	kit_report(req, "mapped", mapped);
	return min(mapped, 0);
}

/* Change what a consumer may change in a region, and report it. */
static int do_region(struct kit_request *req)
{
	struct ib_mr *mr = *region_arg(req);

	ib_update_fast_reg_key(mr, mr->rkey + kit_arg(req, "advance", 0));
	mr->iova = kit_arg(req, "iova", mr->iova);
	mr->length = kit_arg(req, "length", mr->length);
	kit_report(req, "key", mr->rkey);
	kit_report(req, "iova", mr->iova);
	kit_report(req, "length", mr->length);
	return 0;
}

/* Lengthen the chain.  Data moves between the starts of the two memories. */
static int do_add(struct kit_request *req)
{
	enum ib_wr_opcode opcode = kit_arg(req, "opcode", IB_WR_RDMA_WRITE);
	struct ib_sge *sge = &chain_sges[chained];
	union request *new = &chain[chained];

	if (chained == ARRAY_SIZE(chain))
		return -ENOSPC;

	memset(new, 0, sizeof(*new));
	*sge = (struct ib_sge){
		.addr = kit_arg(req, "address", owner.dma),
		.length = kit_arg(req, "length", 0),
		.lkey = kit_arg(req, "lkey", owner.kit.pd->local_dma_lkey),
	};
	new->wr = (struct ib_send_wr){
		.wr_cqe = &ids[(ulong)kit_arg(req, "id", 0) % IDS],
		.opcode = opcode,
		.send_flags = kit_arg(req, "flags", IB_SEND_SIGNALED),
		.sg_list = sge,
		.num_sge = !!sge->length,
	};

	switch (opcode) {
	case IB_WR_REG_MR:
		new->reg.mr = *region_arg(req);
		new->reg.key = kit_arg(req, "key", new->reg.mr ? new->reg.mr->rkey : 0);
		new->reg.access = kit_arg(req, "access", ANY_ACCESS);
		break;
	case IB_WR_LOCAL_INV:
	case IB_WR_SEND_WITH_INV:
		new->wr.ex.invalidate_rkey = kit_arg(req, "key", 0);
		break;
	case IB_WR_RDMA_WRITE:
		new->rdma.remote_addr = peer.dma;
		new->rdma.rkey = kit_arg(req, "key", peer_region->rkey);
		break;
	case IB_WR_MASKED_ATOMIC_CMP_AND_SWP:
	case IB_WR_MASKED_ATOMIC_FETCH_AND_ADD:
		new->atomic.remote_addr = peer.dma;
		new->atomic.rkey = peer_region->rkey;
		new->atomic.compare_add = kit_arg(req, "operand", 0);
		new->atomic.compare_add_mask = kit_arg(req, "mask", 0);
		new->atomic.swap = kit_arg(req, "swap", 0);
		new->atomic.swap_mask = kit_arg(req, "swap_mask", 0);
		break;
	default:
		break;
	}

	if (chained++)
		new[-1].wr.next = &new->wr;
	return 0;
}

static int do_post(struct kit_request *req)
{
	const struct ib_send_wr *bad = NULL;
	int err = post(&link_arg(req)->owner, &chain[0].wr, &bad);

	chained = 0;
	if (bad)
		kit_report(req, "refused", bad->wr_cqe - ids);
	return err;
}

static int do_end_on_completion(struct kit_request *req)
{
	WRITE_ONCE(link_arg(req)->owner.key_to_end, kit_arg(req, "key", 0));
	return 0;
}

static int do_receive(struct kit_request *req)
{
	struct ib_sge sge = { peer.dma, BYTES, peer.kit.pd->local_dma_lkey };
	struct ib_recv_wr wr = { .wr_cqe = ids, .sg_list = &sge, .num_sge = 1 };

	return ib_post_recv(link_arg(req)->peer.qp, &wr, NULL);
}

static int do_take(struct kit_request *req)
{
	struct ib_wc *wc = kcalloc(IDS, sizeof(*wc), GFP_KERNEL);
	struct link *link = link_arg(req);
	struct end *end = side_arg(req) == &peer ? &link->peer : &link->owner;
	int taken;

	if (!wc)
		return -ENOMEM;

	taken = take(end, kit_arg(req, "count", 0), wc, IDS);
	kit_print(req, "completions: ");
	for (int i = 0; i < taken; i++)
		kit_print(req, "%td,%d,%d,%d ", wc[i].wr_cqe - ids, wc[i].status, wc[i].opcode,
			  wc[i].wc_flags);
	kit_print(req, "\n");
	kfree(wc);
	return min(taken, 0);
}

static int do_knock(struct kit_request *req)
{
	int status = knock(kit_arg(req, "opcode", IB_WR_RDMA_WRITE), kit_arg(req, "key", 0),
			   kit_arg(req, "address", 0), kit_arg(req, "length", 1));

	kit_report(req, "outcome", status);
	return min(status, 0);
}

static int do_fill(struct kit_request *req)
{
	memset(side_arg(req)->memory, kit_arg(req, "byte", 0), BYTES);
	return 0;
}

/* Print "start,length,byte" for each run of a byte other than 0. */
static int do_runs(struct kit_request *req)
{
	const u8 *memory = side_arg(req)->memory;
	const u8 *end = memory + BYTES;
	const u8 *next;

	kit_print(req, "runs: ");
	for (const u8 *run = memory; run < end; run = next) {
		next = memchr_inv(run, *run, end - run) ?: end;
		if (*run)
			kit_print(req, "%td,%td,%u ", run - memory, next - run, *run);
	}
	kit_print(req, "\n");
	return 0;
}

static int register_page(struct link *link, struct ib_mr *mr, u32 page)
{
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR, .mr = mr, .access = ANY_ACCESS };

	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	if (map(mr, page, 1, 0, PAGE_SIZE) != 1)
		return -EIO;
	wr.key = mr->rkey;
	return execute(&link->owner, &wr.wr);
}

/* With @implied, only the completion of a later request vouches for it. */
static int invalidate(struct link *link, struct ib_mr *mr, bool implied)
{
	struct ib_rdma_wr later = { .wr.opcode = IB_WR_RDMA_WRITE };
	struct ib_send_wr wr = {
		.next = implied ? &later.wr : NULL,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = mr->rkey,
	};

	return execute(&link->owner, &wr);
}

/* The peer uses a key, and again as soon as its invalidation has completed. */
static int do_revoke(struct kit_request *req)
{
	long rounds = kit_arg(req, "rounds", 1), refused = 0, overwritten = 0;
	struct ib_mr *mr = *region_arg(req);
	struct link *link = link_arg(req);
	int status;

	*peer.memory = 1;
	for (long round = 0; round < rounds; round++) {
		u32 page = round % PAGES;
		u8 *target = owner.memory + page * PAGE_SIZE;

		*target = 0;
		status = register_page(link, mr, page) ?:
			 knock(IB_WR_RDMA_WRITE, mr->rkey, mr->iova, 1) ?:
			 invalidate(link, mr, round & 1);
		if (status || !*target)
			return status ?: -ENODATA;

		*target = 0;
		status = knock(IB_WR_RDMA_WRITE, mr->rkey, mr->iova, 1);
		if (status && status != IB_WC_REM_ACCESS_ERR)
			return status;
		refused += !!status;
		overwritten += *target;
	}
	kit_report(req, "refused", refused);
	kit_report(req, "overwritten", overwritten);
	return 0;
}

static void churn(struct work_struct *work)
{
	struct link *link = container_of(work, struct link, work);
	struct ib_mr *mr = regions[link - links];

	link->status = 0;
	while (link->rounds-- && !link->status)
		link->status = register_page(link, mr, 0) ?: invalidate(link, mr, false);
}

/* A thread for each link registers and invalidates, and waits for each step. */
static int do_churn(struct kit_request *req)
{
	u32 count = min_t(ulong, kit_arg(req, "links", 1), LINKS);
	int status = 0;

	for (u32 i = 0; i < count; i++) {
		links[i].rounds = kit_arg(req, "rounds", 1);
		INIT_WORK(&links[i].work, churn);
		queue_work(system_dfl_wq, &links[i].work);
	}
	for (u32 i = 0; i < count; i++) {
		flush_work(&links[i].work);
		status = status ?: links[i].status;
	}
	return status;
}

static void clear(void)
{
	for (u32 i = 0; i < LINKS; i++)
		close_link(&links[i]);
	for (u32 i = 0; i < REGIONS; i++)
		free_region(&regions[i]);
}

static int do_clear(struct kit_request *req)
{
	clear();
	chained = 0;
	memset(owner.memory, 0, BYTES);
	memset(peer.memory, 0, BYTES);
	return 0;
}

static const struct kit_command commands[] = {
	{ "open", do_open },
	{ "connect", do_connect },
	{ "state", do_state },
	{ "drain", do_drain },
	{ "close", do_close },
	{ "alloc", do_alloc },
	{ "free", do_free },
	{ "map", do_map },
	{ "region", do_region },
	{ "add", do_add },
	{ "post", do_post },
	{ "end_on_completion", do_end_on_completion },
	{ "receive", do_receive },
	{ "take", do_take },
	{ "knock", do_knock },
	{ "fill", do_fill },
	{ "runs", do_runs },
	{ "revoke", do_revoke },
	{ "churn", do_churn },
	{ "clear", do_clear },
	{}
};

/* Nothing is of use without both cards. */
static void release(struct kit *kit)
{
	struct side *side = container_of(kit, struct side, kit);

	debugfs_remove(xchg(&folder, NULL));
	clear();
	close_link(&door);
	free_region(&peer_region);
	if (side->memory)
		dma_free_coherent(kit->device->dma_device, BYTES, side->memory, side->dma);
}

static int open_side(struct side *side, const char *name)
{
	int err;

	side->kit.name = name;
	side->kit.release = release;
	err = name ? kit_open(&side->kit) : -EINVAL;
	if (err)
		return err;

	side->memory = dma_alloc_coherent(side->kit.device->dma_device, BYTES, &side->dma,
					  GFP_KERNEL);
	if (side->memory)
		return 0;
	kit_close(&side->kit);
	return -ENOMEM;
}

static int expose_peer(void)
{
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR, .access = ANY_ACCESS };
	struct scatterlist all;

	wr.mr = ib_alloc_mr(peer.kit.pd, IB_MR_TYPE_MEM_REG, PAGES);
	if (IS_ERR(wr.mr))
		return PTR_ERR(wr.mr);
	peer_region = wr.mr;

	sg_init_table(&all, 1);
	sg_dma_address(&all) = peer.dma;
	sg_dma_len(&all) = BYTES;
	if (ib_map_mr_sg(wr.mr, &all, 1, NULL, PAGE_SIZE) != 1)
		return -EIO;
	wr.key = wr.mr->rkey;
	return execute(&door.peer, &wr.wr) ? -EIO : 0;
}

static int __init fast_reg_init(void)
{
	int err;

	for (u32 i = 0; i < IDS; i++)
		ids[i].done = log_completion;

	err = open_side(&owner, owner_name);
	if (err)
		return err;
	err = open_side(&peer, peer_name);
	if (err)
		goto close_owner;
	err = open_link(&door, IB_POLL_SOFTIRQ) ?: expose_peer();
	if (err)
		goto close_peer;

	folder = kit_serve(commands);
	return 0;

close_peer:
	kit_close(&peer.kit);
close_owner:
	kit_close(&owner.kit);
	return err;
}

static void __exit fast_reg_exit(void)
{
	kit_close(&peer.kit);
	kit_close(&owner.kit);
}

module_init(fast_reg_init);
module_exit(fast_reg_exit);
MODULE_DESCRIPTION("Drives fast memory registration for tests");
MODULE_LICENSE("Dual BSD/GPL");
