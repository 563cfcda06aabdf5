// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the kernel verbs cost, in ticks of the TSC.  Under QEMU's
 * "-icount shift=0" a tick is an instruction.  Each figure is a median, and
 * includes reading the counter and the core's ib_*() entry.
 *
 * Every QP sends to itself.  All share one CQ for sends and one for receives.
 */

#include <linux/delay.h>
#include <linux/sort.h>
#include <asm/msr.h>

#include "kit.h"

#define SAMPLES		512
#define MAX_BATCH	16
#define MAX_GATHER	4
#define MAX_SCATTER	16
#define MAX_ACTIVE	256
#define QUEUE_DEPTH	32
#define CQ_DEPTH	255
#define MESSAGE_BYTES	8
#define QKEY		0x11111111
/* Long enough for the emulated card, unless it has left the work to its other thread. */
#define SETTLE_US	3

enum service { SERVICE_RC, SERVICE_UD, SERVICE_SRQ };

/* A request yields up to this many figures. */
enum { FIRST, SECOND, THIRD, FOURTH, FIFTH, FIGURES };

static char *device = "mthca0";
module_param(device, charp, 0444);
MODULE_PARM_DESC(device, "The RDMA device to use");

static struct kit kit;
static struct dentry *folder;
static u64 samples[FIGURES][SAMPLES];

static struct rig {
	enum service service;
	unsigned int scatter;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct ib_srq *srq;
	struct ib_ah *ah;
	struct ib_pd *pd;
	void *buffer;
	dma_addr_t dma;
	struct ib_qp **qps;
	unsigned int nr_qps;
	struct ib_cq **idle_cqs;
	unsigned int nr_idle_cqs;
	struct ib_qp *active[MAX_ACTIVE];
	unsigned int nr_active;
	unsigned int turn;
	u64 event_time;
	int event_cpu;
} rig;

/* The value of @call, whose duration goes to @ticks. */
#define timed(ticks, call) ({			\
	u64 start_ = rdtsc();			\
	typeof(call) result_;			\
						\
	barrier();				\
	result_ = (call);			\
	barrier();				\
	*(ticks) = rdtsc() - start_;		\
	result_;				\
})

#define timed_alone(ticks, call) ({		\
	int alone_;				\
						\
	local_irq_disable();			\
	alone_ = timed(ticks, call);		\
	local_irq_enable();			\
	alone_;					\
})

static int compare_ticks(const void *a, const void *b)
{
	return (*(u64 *)a > *(u64 *)b) - (*(u64 *)a < *(u64 *)b);
}

static void report_median(struct kit_request *req, const char *name, unsigned int figure)
{
	sort(samples[figure], SAMPLES, sizeof(u64), compare_ticks, NULL);
	kit_report(req, name, samples[figure][SAMPLES / 2]);
}

static noinline int do_nothing(void)
{
	barrier();
	return 0;
}

static noinline int take_lock(void)
{
	static DEFINE_SPINLOCK(lock);
	unsigned long flags;

	spin_lock_irqsave(&lock, flags);
	spin_unlock_irqrestore(&lock, flags);
	return 0;
}

static noinline int do_100_more(void)
{
	asm volatile(".rept 100; nop; .endr");
	return 0;
}

static int calibrate(struct kit_request *req)
{
	static int (*calls[])(void) = { do_nothing, take_lock, do_100_more };

	for (unsigned int figure = 0; figure < ARRAY_SIZE(calls); figure++)
		for (unsigned int i = 0; i < SAMPLES; i++)
			timed_alone(&samples[figure][i], calls[figure]());
	report_median(req, "empty", FIRST);
	report_median(req, "lock", SECOND);
	report_median(req, "hundred", THIRD);
	return 0;
}

static void note_event(struct ib_cq *cq, void *context)
{
	u64 now = rdtsc();

	rig.event_cpu = smp_processor_id();
	/* Pairs with await_event(). */
	smp_store_release(&rig.event_time, now);
}

static struct ib_cq *create_cq(int entries, u32 vector)
{
	struct ib_cq_init_attr attr = { .cqe = entries, .comp_vector = vector };

	return ib_create_cq(kit.device, note_event, NULL, NULL, &attr);
}

static struct ib_qp *create_qp(void)
{
	struct ib_qp_init_attr attr = {
		.qp_type = rig.service == SERVICE_UD ? IB_QPT_UD : IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.send_cq = rig.send_cq,
		.recv_cq = rig.recv_cq,
		.srq = rig.srq,
		.cap = {
			.max_send_wr = QUEUE_DEPTH,
			.max_recv_wr = rig.srq ? 0 : QUEUE_DEPTH,
			.max_send_sge = MAX_GATHER,
			.max_recv_sge = rig.srq ? 0 : rig.scatter,
		},
	};

	return ib_create_qp(rig.pd, &attr);
}

static void dismantle(struct kit *unused)
{
	while (rig.nr_qps--)
		if (!IS_ERR(rig.qps[rig.nr_qps]))
			ib_destroy_qp(rig.qps[rig.nr_qps]);
	while (rig.nr_idle_cqs--)
		if (!IS_ERR(rig.idle_cqs[rig.nr_idle_cqs]))
			ib_destroy_cq(rig.idle_cqs[rig.nr_idle_cqs]);
	kvfree(rig.qps);
	kvfree(rig.idle_cqs);
	if (!IS_ERR_OR_NULL(rig.ah))
		rdma_destroy_ah(rig.ah, RDMA_DESTROY_AH_SLEEPABLE);
	if (!IS_ERR_OR_NULL(rig.srq))
		ib_destroy_srq(rig.srq);
	if (!IS_ERR_OR_NULL(rig.recv_cq))
		ib_destroy_cq(rig.recv_cq);
	if (!IS_ERR_OR_NULL(rig.send_cq))
		ib_destroy_cq(rig.send_cq);
	if (!IS_ERR_OR_NULL(rig.pd))
		ib_dealloc_pd(rig.pd);
	if (rig.buffer)
		dma_free_coherent(kit.device->dma_device, PAGE_SIZE, rig.buffer, rig.dma);
	memset(&rig, 0, sizeof(rig));
}

static int create_ah(void)
{
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_IB };
	struct ib_port_attr port;
	int err;

	err = ib_query_port(kit.device, kit.port, &port);
	if (err)
		return err;
	rdma_ah_set_dlid(&attr, port.lid);
	rdma_ah_set_port_num(&attr, kit.port);
	rig.ah = rdma_create_ah(rig.pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	return PTR_ERR_OR_ZERO(rig.ah);
}

static int create_shared(u32 vector)
{
	struct ib_srq_init_attr srq = { .attr = { .max_wr = QUEUE_DEPTH, .max_sge = rig.scatter } };

	rig.buffer = dma_alloc_coherent(kit.device->dma_device, PAGE_SIZE, &rig.dma, GFP_KERNEL);
	if (!rig.buffer)
		return -ENOMEM;
	rig.pd = ib_alloc_pd(kit.device, IB_PD_UNSAFE_GLOBAL_RKEY);
	if (IS_ERR(rig.pd))
		return PTR_ERR(rig.pd);
	rig.send_cq = create_cq(CQ_DEPTH, vector);
	if (IS_ERR(rig.send_cq))
		return PTR_ERR(rig.send_cq);
	rig.recv_cq = create_cq(CQ_DEPTH, vector);
	if (IS_ERR(rig.recv_cq))
		return PTR_ERR(rig.recv_cq);
	if (rig.service == SERVICE_UD)
		return create_ah();
	if (rig.service == SERVICE_SRQ)
		rig.srq = ib_create_srq(rig.pd, &srq);
	return PTR_ERR_OR_ZERO(rig.srq);
}

/* Replace all queues: @qps QPs in RESET, and @cqs CQs that nothing uses. */
static int build(struct kit_request *req)
{
	unsigned int qps = kit_arg(req, "qps", 1);
	unsigned int cqs = kit_arg(req, "cqs", 0);
	int err;

	if (!kit.device)
		return -ENODEV;
	dismantle(&kit);
	rig.service = kit_arg(req, "service", SERVICE_RC);
	rig.scatter = clamp_t(long, kit_arg(req, "scatter", 1), 1, MAX_SCATTER);
	rig.qps = kvcalloc(qps, sizeof(*rig.qps), GFP_KERNEL);
	rig.idle_cqs = kvcalloc(cqs, sizeof(*rig.idle_cqs), GFP_KERNEL);
	err = rig.qps && rig.idle_cqs ? 0 : -ENOMEM;

	while (!err && rig.nr_idle_cqs < cqs) {
		rig.idle_cqs[rig.nr_idle_cqs] = create_cq(QUEUE_DEPTH, 0);
		err = PTR_ERR_OR_ZERO(rig.idle_cqs[rig.nr_idle_cqs++]);
	}
	err = err ?: create_shared(kit_arg(req, "vector", 0));
	while (!err && rig.nr_qps < qps) {
		rig.qps[rig.nr_qps] = create_qp();
		err = PTR_ERR_OR_ZERO(rig.qps[rig.nr_qps++]);
	}
	if (err)
		dismantle(&kit);
	return err;
}

static int start_datagrams(struct ib_qp *qp)
{
	struct ib_qp_attr init = { .qp_state = IB_QPS_INIT, .port_num = kit.port, .qkey = QKEY };
	struct ib_qp_attr rts = { .qp_state = IB_QPS_RTS };

	return ib_modify_qp(qp, &init, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY) ?:
	       kit_set_state(qp, IB_QPS_RTR) ?:
	       ib_modify_qp(qp, &rts, IB_QP_STATE | IB_QP_SQ_PSN);
}

/* Make an even sample of the QPs ready to send. */
static int activate(struct kit_request *req)
{
	unsigned int count = min(rig.nr_qps, MAX_ACTIVE);

	for (rig.nr_active = 0; rig.nr_active < count; rig.nr_active++) {
		struct ib_qp *qp = rig.qps[rig.nr_active * rig.nr_qps / count];
		int err = rig.ah ? start_datagrams(qp) : kit_connect(&kit, qp, &kit, qp->qp_num);

		if (err)
			return err;
		rig.active[rig.nr_active] = qp;
	}
	return 0;
}

/* Destroy an even sample of the QPs, and make each anew. */
static int churn_qps(struct kit_request *req)
{
	if (!rig.nr_qps || rig.nr_active)
		return -EINVAL;

	for (unsigned int i = 0; i < SAMPLES; i++) {
		struct ib_qp **qp = &rig.qps[i * rig.nr_qps / SAMPLES];
		int err = timed(&samples[FIRST][i], ib_destroy_qp(*qp));

		if (!err)
			*qp = timed(&samples[SECOND][i], create_qp());
		if (err || IS_ERR(*qp))
			return err ?: PTR_ERR(*qp);
	}
	report_median(req, "destroy_qp", FIRST);
	report_median(req, "create_qp", SECOND);
	kit_report(req, "rounds", SAMPLES);
	return 0;
}

static int churn_cqs(struct kit_request *req)
{
	if (!rig.nr_idle_cqs)
		return -EINVAL;

	for (unsigned int i = 0; i < SAMPLES; i++) {
		struct ib_cq **cq = &rig.idle_cqs[i * rig.nr_idle_cqs / SAMPLES];
		int err = timed(&samples[THIRD][i], ib_destroy_cq_user(*cq, NULL));

		if (!err)
			*cq = timed(&samples[FOURTH][i], create_cq(QUEUE_DEPTH, 0));
		if (err || IS_ERR(*cq))
			return err ?: PTR_ERR(*cq);
	}
	report_median(req, "destroy_cq", THIRD);
	report_median(req, "create_cq", FOURTH);
	kit_report(req, "rounds", SAMPLES);
	return 0;
}

/* Have a datagram QP join so many groups, and leave them in the same order. */
static int churn_groups(struct kit_request *req)
{
	unsigned int count = kit_arg(req, "count", SAMPLES);
	union ib_gid gid = { .raw = { 0xff, 0x12 } };
	int err = rig.ah && rig.nr_active && count >= SAMPLES ? 0 : -EINVAL;

	for (unsigned int i = 0; !err && i < 2 * count; i++) {
		u64 *ticks = &samples[i / count][i % count * SAMPLES / count];

		gid.global.interface_id = cpu_to_be64(i % count);
		if (i < count)
			err = timed(ticks, ib_attach_mcast(rig.active[0], &gid, 0xc001));
		else
			err = timed(ticks, ib_detach_mcast(rig.active[0], &gid, 0xc001));
	}
	report_median(req, "join", FIRST);
	report_median(req, "leave", SECOND);
	return err;
}

/* Up to MAX_BATCH linked requests, for the next active QP. */
static struct chain {
	struct ib_qp *qp;
	struct ib_sge from[MAX_GATHER];
	struct ib_sge to[MAX_SCATTER];
	struct ib_recv_wr recv[MAX_BATCH];
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_ud_wr ud;
	} send[MAX_BATCH];
} chain;

/* The first @writes of the sends are RDMA writes. */
static void prepare_chain(unsigned int length, unsigned int sges, unsigned int writes)
{
	u32 lkey = rig.pd->local_dma_lkey;

	chain.qp = rig.active[rig.turn++ % rig.nr_active];
	for (unsigned int i = 0; i < sges; i++)
		chain.from[i] = (struct ib_sge){ rig.dma, MESSAGE_BYTES, lkey };
	for (unsigned int i = 0; i < rig.scatter; i++)
		chain.to[i] = (struct ib_sge){ rig.dma + PAGE_SIZE / 2, PAGE_SIZE / 2, lkey };
	for (unsigned int i = 0; i < length; i++) {
		bool last = i == length - 1, write = i < writes;

		chain.recv[i] = (struct ib_recv_wr){
			.next = last ? NULL : &chain.recv[i + 1],
			.sg_list = chain.to,
			.num_sge = rig.scatter,
		};
		chain.send[i].wr = (struct ib_send_wr){
			.next = last ? NULL : &chain.send[i + 1].wr,
			.sg_list = chain.from,
			.num_sge = sges,
			.opcode = write ? IB_WR_RDMA_WRITE : IB_WR_SEND,
			.send_flags = IB_SEND_SIGNALED,
		};
		if (write) {
			chain.send[i].rdma.remote_addr = chain.to->addr;
			chain.send[i].rdma.rkey = rig.pd->unsafe_global_rkey;
		} else {
			chain.send[i].ud.ah = rig.ah;
			chain.send[i].ud.remote_qpn = chain.qp->qp_num;
			chain.send[i].ud.remote_qkey = QKEY;
		}
	}
}

static noinline int post_receives(u64 *ticks)
{
	const struct ib_recv_wr *bad;
	struct ib_srq *srq = rig.srq;
	struct ib_qp *qp = chain.qp;

	if (srq)
		return timed_alone(ticks, ib_post_srq_recv(srq, chain.recv, &bad));
	return timed_alone(ticks, ib_post_recv(qp, chain.recv, &bad));
}

static noinline int post_sends(u64 *ticks)
{
	const struct ib_send_wr *bad;
	struct ib_qp *qp = chain.qp;

	return timed_alone(ticks, ib_post_send(qp, &chain.send[0].wr, &bad));
}

static noinline int poll_once(u64 *ticks, struct ib_cq *cq, int count, struct ib_wc *wc)
{
	return timed_alone(ticks, ib_poll_cq(cq, count, wc));
}

/* Take @count good completions.  -EAGAIN if the timed poll did not get them all. */
static int collect(u64 *ticks, struct ib_cq *cq, int count)
{
	static struct ib_wc wc[MAX_BATCH];
	int prompt = poll_once(ticks, cq, count, wc);

	if (prompt < 0)
		return prompt;
	for (int i = 0; i < count; i++) {
		int err = i < prompt ? 0 : kit_wait(cq, &wc[i]);

		if (err || wc[i].status != IB_WC_SUCCESS)
			return err ?: -EIO;
	}
	return prompt == count ? 0 : -EAGAIN;
}

static int collect_both(u64 *send_ticks, u64 *recv_ticks, int count, bool write)
{
	int sent = collect(send_ticks, rig.send_cq, count);
	int received;

	if (write || (sent && sent != -EAGAIN))
		return sent;
	received = collect(recv_ticks, rig.recv_cq, count);
	return received ?: sent;
}

/*
 * Post @posts chains of @length requests, each on the next QP, and poll once.
 * Of a chain of writes, the first @unsignalled yield no CQE.
 */
static int exchange(struct kit_request *req)
{
	unsigned int length = kit_arg(req, "length", 1);
	unsigned int posts = kit_arg(req, "posts", 1);
	unsigned int sges = kit_arg(req, "sges", 1);
	bool write = kit_arg(req, "write", false);
	unsigned int unsignalled = write ? kit_arg(req, "unsignalled", 0) : 0;
	unsigned int i = 0, rounds;
	struct ib_wc wc;

	if (!rig.nr_active || !in_range(length * posts, 1, MAX_BATCH) || sges > MAX_GATHER ||
	    unsignalled >= length)
		return -EINVAL;

	for (rounds = 0; i < SAMPLES; rounds++) {
		int err = rounds < 100 * SAMPLES ? 0 : -ETIMEDOUT;

		for (unsigned int post = 0; !err && post < posts; post++) {
			prepare_chain(length, sges, write ? length : 0);
			for (unsigned int n = 0; n < unsignalled; n++)
				chain.send[n].wr.send_flags = 0;
			err = write ? 0 : post_receives(&samples[FIRST][i]);
			err = err ?: post_sends(&samples[SECOND][i]);
		}
		udelay(SETTLE_US);
		err = err ?: collect_both(&samples[THIRD][i], &samples[FOURTH][i],
					  (length - unsignalled) * posts, write);
		if (err && err != -EAGAIN)
			return err;
		if (poll_once(&samples[FIFTH][i], rig.send_cq, 1, &wc))
			return -EIO;
		i += !err;
		cond_resched();
	}

	if (!write) {
		report_median(req, "post_recv", FIRST);
		report_median(req, "poll_recv", FOURTH);
	}
	report_median(req, "post_send", SECOND);
	report_median(req, "poll_send", THIRD);
	report_median(req, "poll_empty", FIFTH);
	kit_report(req, "messages", rounds * length * posts);
	return 0;
}

static noinline int arm(u64 *ticks, struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	return timed_alone(ticks, ib_req_notify_cq(cq, flags));
}

/* Post one message's receive and its sends, and add the cost to @total. */
static int post_message(u64 *total, unsigned int sges, bool after_write, bool signalled)
{
	u64 receiving, sending;
	int err;

	prepare_chain(1 + after_write, sges, after_write);
	chain.recv->next = NULL;
	chain.send[0].wr.send_flags = 0;
	chain.send[after_write].wr.send_flags = signalled ? IB_SEND_SIGNALED : 0;
	err = post_receives(&receiving) ?: post_sends(&sending);
	*total += err ? 0 : receiving + sending;
	return err;
}

/*
 * All that a consumer does for MAX_BATCH messages: it posts each receive and each
 * send by itself, polls each CQ once, and arms it with missed events reported.
 */
static int traffic(struct kit_request *req)
{
	const enum ib_cq_notify_flags flags = IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS;
	unsigned int signal_every = kit_arg(req, "signal_every", 1);
	bool after_write = kit_arg(req, "after_write", false);
	unsigned int sges = kit_arg(req, "sges", 1);

	if (!rig.nr_active || sges > MAX_GATHER || !signal_every || MAX_BATCH % signal_every)
		return -EINVAL;

	for (unsigned int i = 0, rounds = 0; i < SAMPLES; rounds++) {
		int err = rounds < 100 * SAMPLES ? 0 : -ETIMEDOUT, sent, received;
		u64 total = 0, ticks[4];

		for (unsigned int n = 1; !err && n <= MAX_BATCH; n++)
			err = post_message(&total, sges, after_write, !(n % signal_every));
		if (err)
			return err;

		udelay(SETTLE_US);
		sent = collect(&ticks[0], rig.send_cq, MAX_BATCH / signal_every);
		received = collect(&ticks[1], rig.recv_cq, MAX_BATCH);
		if ((sent && sent != -EAGAIN) || (received && received != -EAGAIN) ||
		    arm(&ticks[2], rig.send_cq, flags) || arm(&ticks[3], rig.recv_cq, flags))
			return -EIO;

		samples[FIRST][i] = total + ticks[0] + ticks[1] + ticks[2] + ticks[3];
		i += !sent && !received;
		cond_resched();
	}
	report_median(req, "total", FIRST);
	return 0;
}

static int await_event(void)
{
	unsigned long deadline = jiffies + 60 * HZ;

	/* Pairs with note_event(). */
	while (!smp_load_acquire(&rig.event_time)) {
		if (time_after(jiffies, deadline))
			return -ETIMEDOUT;
		usleep_range(50, 200);
	}
	return 0;
}

/* Send one message, and let its interrupt in once it is pending. */
static int interrupt_once(unsigned int i, enum ib_cq_notify_flags flags)
{
	const struct ib_send_wr *bad;
	u64 start, ignored;
	int err;

	WRITE_ONCE(rig.event_time, 0);
	prepare_chain(1, 1, 0);
	err = post_receives(&ignored) ?: arm(&samples[FIRST][i], rig.recv_cq, flags);
	if (err)
		return err;

	local_irq_disable();
	err = ib_post_send(chain.qp, &chain.send[0].wr, &bad);
	udelay(SETTLE_US);
	start = rdtsc();
	local_irq_enable();
	/* STI lets one more instruction pass. */
	nop();
	samples[THIRD][i] = rdtsc() - start;

	err = err ?: await_event();
	if (err)
		return err;
	samples[SECOND][i] = rig.event_time - start;
	err = collect_both(&ignored, &ignored, 1, false);
	return err == -EAGAIN ? 0 : err;
}

static int interrupts(struct kit_request *req)
{
	enum ib_cq_notify_flags flags = IB_CQ_NEXT_COMP;
	unsigned int count = kit_arg(req, "count", SAMPLES);

	if (kit_arg(req, "report_missed", false))
		flags |= IB_CQ_REPORT_MISSED_EVENTS;
	if (!rig.nr_active || count > SAMPLES)
		return -EINVAL;

	for (unsigned int i = 0; i < count; i++) {
		int err = interrupt_once(i, flags);

		if (err)
			return err;
		/* While the task is due to yield, enabling preemption costs more. */
		cond_resched();
	}

	if (count == SAMPLES) {
		report_median(req, "arm", FIRST);
		report_median(req, "to_handler", SECOND);
		report_median(req, "interrupt", THIRD);
	}
	kit_report(req, "messages", count);
	kit_report(req, "cpu", rig.event_cpu);
	return 0;
}

static int describe(struct kit_request *req)
{
	if (!kit.device)
		return -ENODEV;
	kit_report(req, "vectors", kit.device->num_comp_vectors);
	return 0;
}

/* One request at a time. */
static const struct kit_command commands[] = {
	{ "calibrate", calibrate },
	{ "describe", describe },
	{ "build", build },
	{ "churn_qps", churn_qps },
	{ "churn_cqs", churn_cqs },
	{ "churn_groups", churn_groups },
	{ "activate", activate },
	{ "exchange", exchange },
	{ "traffic", traffic },
	{ "interrupts", interrupts },
	{}
};

static int __init verb_costs_init(void)
{
	int err;

	kit.name = device;
	kit.release = dismantle;
	err = kit_open(&kit);
	if (!err)
		folder = kit_serve(commands);
	return err;
}

static void __exit verb_costs_exit(void)
{
	debugfs_remove(folder);
	kit_close(&kit);
}

module_init(verb_costs_init);
module_exit(verb_costs_exit);

MODULE_DESCRIPTION("Counts what the kernel verbs cost");
MODULE_LICENSE("Dual BSD/GPL");
