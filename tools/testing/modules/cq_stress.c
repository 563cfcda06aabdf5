// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Numbered traffic through one CQ, which is resized while its QPs come and go.
 *
 * Each lane is an RC QP connected to itself.  One thread posts, polls and arms,
 * and accounts for every completion.  The test's requests run beside it.
 */
#include <linux/bitfield.h>
#include <linux/kthread.h>
#include <linux/random.h>

#include "kit.h"
#include "resize.h"

#define MAX_LANES	512
#define DEPTH		16
#define MAX_BATCH	32U
#define MAX_BYTES	32
#define PATIENCE	(60 * HZ)

#define ID_NUMBER	GENMASK_ULL(31, 0)
#define ID_QUEUE	BIT_ULL(32)
#define ID_LANE		GENMASK_ULL(43, 33)
#define ID_GENERATION	GENMASK_ULL(63, 44)

enum { SEND, RECV };

enum ending { DESTROY, RESET, FLUSH, NR_ENDINGS };

struct lane {
	struct ib_qp *qp;
	u32 generation;
	u32 posted[2];
	u32 done[2];
	bool open;
	bool flushing;
};

static struct {
	struct ib_cq *cq;
	struct task_struct *thread;
	void *payload;
	dma_addr_t payload_dma;
	bool wake;
	bool lazy;		/* do not arm, unless there are waiters */
	atomic_t waiters;

	/* The rest is under lanes_lock, which no resize or QP command holds. */
	struct lane lanes[MAX_LANES];
	unsigned int nr_lanes, turn;
	long in_flight;		/* completions that are owed */
	long room;		/* the most that may be owed */
	long allowance;		/* messages that may still be posted */
	bool paused;
	u64 messages, flushed, resizes, endings;
	u64 lost, repeated, garbled, outdated, verb_errors, missed_events, cq_errors;
} s;

static DEFINE_MUTEX(lanes_lock);
static DECLARE_WAIT_QUEUE_HEAD(work_wait);
static DECLARE_WAIT_QUEUE_HEAD(progress_wait);

static char *device = "mthca0";
module_param(device, charp, 0444);

static struct kit kit;
static struct dentry *folder;

/* A failed verb is only a cause: the run goes on until it has cost something. */
static bool harmed(void)
{
	return s.lost || s.repeated || s.garbled || s.outdated || s.missed_events || s.cq_errors;
}

static void kick(void)
{
	WRITE_ONCE(s.wake, true);
	wake_up(&work_wait);
}

static void on_completion(struct ib_cq *cq, void *context)
{
	kick();
}

static void on_error(struct ib_event *event, void *context)
{
	s.cq_errors++;
	wake_up(&progress_wait);
}

static long pending(const struct lane *lane, int queue)
{
	return lane->posted[queue] - lane->done[queue];
}

static long owed(const struct lane *lane)
{
	return pending(lane, SEND) + pending(lane, RECV);
}

static u32 message_bytes(u32 number)
{
	return number % MAX_BYTES + 1;
}

static bool intact(const struct lane *lane, const struct ib_wc *wc, int queue, u32 number)
{
	if (wc->qp != lane->qp)
		return false;
	if (wc->status)
		return lane->flushing && wc->status == IB_WC_WR_FLUSH_ERR;
	if (queue == SEND)
		return wc->opcode == IB_WC_SEND;
	return wc->opcode == IB_WC_RECV && wc->byte_len == message_bytes(number) &&
	       (wc->wc_flags & IB_WC_WITH_IMM) && be32_to_cpu(wc->ex.imm_data) == number;
}

/* A completion out of order counts as one lost, and then as one repeated. */
static void account(const struct ib_wc *wc)
{
	unsigned int index = FIELD_GET(ID_LANE, wc->wr_id);
	int queue = FIELD_GET(ID_QUEUE, wc->wr_id);
	u32 number = FIELD_GET(ID_NUMBER, wc->wr_id);
	struct lane *lane = &s.lanes[index % MAX_LANES];
	s32 ahead = number - lane->done[queue];

	if (FIELD_GET(ID_GENERATION, wc->wr_id) != lane->generation) {
		s.outdated++;
	} else if (index >= MAX_LANES || (s32)(number - lane->posted[queue]) >= 0) {
		s.garbled++;
	} else if (ahead < 0) {
		s.repeated++;
	} else {
		s.lost += ahead;
		s.garbled += !intact(lane, wc, queue, number);
		s.flushed += !!wc->status;
		s.messages += queue == RECV && !wc->status;
		s.in_flight -= ahead + 1;
		lane->done[queue] = number + 1;
	}
}

static bool poll_some(u32 most)
{
	static struct ib_wc wcs[MAX_BATCH];
	int polled;

	if (s.paused)
		return false;
	polled = ib_poll_cq(s.cq, get_random_u32_inclusive(1, min(most, MAX_BATCH)), wcs);
	s.verb_errors += polled < 0;
	for (int i = 0; i < polled; i++)
		account(&wcs[i]);
	return polled;
}

static void post_batch(struct lane *lane, int count, bool send)
{
	static struct ib_sge from[DEPTH], to;
	static struct ib_send_wr sends[DEPTH];
	static struct ib_recv_wr recvs[DEPTH];
	u64 id = FIELD_PREP(ID_GENERATION, lane->generation) | FIELD_PREP(ID_LANE, lane - s.lanes);

	to = (struct ib_sge){ s.payload_dma + MAX_BYTES, MAX_BYTES, kit.pd->local_dma_lkey };
	for (int i = 0; i < count; i++) {
		u32 number = lane->posted[RECV]++;

		from[i] = (struct ib_sge){ s.payload_dma, message_bytes(number), to.lkey };
		recvs[i] = (struct ib_recv_wr){
			.next = i + 1 < count ? &recvs[i + 1] : NULL,
			.wr_id = id | ID_QUEUE | number,
			.sg_list = &to,
			.num_sge = 1,
		};
		sends[i] = (struct ib_send_wr){
			.next = i + 1 < count ? &sends[i + 1] : NULL,
			.wr_id = id | number,
			.sg_list = &from[i],
			.num_sge = 1,
			.opcode = IB_WR_SEND_WITH_IMM,
			.send_flags = IB_SEND_SIGNALED,
			.ex.imm_data = cpu_to_be32(number),
		};
	}
	s.in_flight += send ? 2 * count : count;
	s.verb_errors += !!ib_post_recv(lane->qp, recvs, NULL);
	if (!send)
		return;
	lane->posted[SEND] += count;
	s.allowance -= count;
	s.verb_errors += !!ib_post_send(lane->qp, sends, NULL);
}

/* Fill the next lane that is at least half empty, or any at all when paused. */
static bool post_some(void)
{
	long most = min((s.room - s.in_flight) / 2, s.allowance);

	for (unsigned int tried = 0; most > 0 && tried < s.nr_lanes; tried++) {
		struct lane *lane = &s.lanes[s.turn++ % s.nr_lanes];
		long vacant = DEPTH - max(pending(lane, SEND), pending(lane, RECV));

		if (lane->open && vacant >= (s.paused ? 1 : DEPTH / 2)) {
			post_batch(lane, min(vacant, most), true);
			return true;
		}
	}
	return false;
}

static bool step(void)
{
	bool busy;

	mutex_lock(&lanes_lock);
	busy = poll_some(MAX_BATCH);
	busy |= post_some();
	mutex_unlock(&lanes_lock);
	if (wq_has_sleeper(&progress_wait))
		wake_up(&progress_wait);
	return busy;
}

static void sleep_until_event(bool armed)
{
	if (wait_event_idle_timeout(work_wait, READ_ONCE(s.wake) || kthread_should_stop(),
				    PATIENCE / 2))
		return;
	guard(mutex)(&lanes_lock);
	if (armed && !READ_ONCE(s.wake) && poll_some(MAX_BATCH))
		s.missed_events++;
}

static int traffic(void *unused)
{
	while (!kthread_should_stop()) {
		bool arm;

		cond_resched();
		if (step())
			continue;
		WRITE_ONCE(s.wake, false);
		smp_mb(); /* Either this sees the reason for a kick, or the kick stays. */
		arm = !READ_ONCE(s.paused) && (!READ_ONCE(s.lazy) || atomic_read(&s.waiters));
		if (arm && ib_req_notify_cq(s.cq, IB_CQ_NEXT_COMP) < 0)
			s.verb_errors++;
		if (!step())
			sleep_until_event(arm);
	}
	return 0;
}

/* The thread's counters settle by themselves, unless something has gone wrong. */
#define await(condition) ({								\
	long left;									\
											\
	atomic_inc(&s.waiters);								\
	kick();										\
	left = wait_event_idle_timeout(progress_wait, (condition) || harmed(), PATIENCE);	\
	atomic_dec(&s.waiters);								\
	left ? 0 : -ETIMEDOUT;								\
})

static int give_up_on(long completions)
{
	guard(mutex)(&lanes_lock);
	s.lost += completions;
	return -ETIMEDOUT;
}

static int open_lane(struct lane *lane)
{
	struct ib_qp *qp = lane->qp ?: kit_create_qp(&kit, s.cq, s.cq, NULL, DEPTH);
	int err;

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	err = kit_connect(&kit, qp, &kit, qp->qp_num);
	scoped_guard(mutex, &lanes_lock) {
		lane->qp = qp;
		lane->open = !err;
	}
	kick();
	return err;
}

/* Receives that nothing is sent to make sure of a run of errors. */
static int flush_lane(struct lane *lane)
{
	int err;

	scoped_guard(mutex, &lanes_lock) {
		long spare = min(DEPTH - pending(lane, RECV), s.room - s.in_flight);

		lane->flushing = true;
		if (spare > 0)
			post_batch(lane, spare, false);
	}
	err = kit_set_state(lane->qp, IB_QPS_ERR);
	if (err)
		return err;
	return await(!owed(lane)) ? give_up_on(owed(lane)) : 0;
}

/* What a reset or destroyed QP still owed may vanish; a flushed one owes it all. */
static int end_lane(struct lane *lane, enum ending how)
{
	int err = 0;

	scoped_guard(mutex, &lanes_lock)
		lane->open = false;
	if (how == FLUSH)
		err = flush_lane(lane);
	if (how == RESET)
		err = kit_set_state(lane->qp, IB_QPS_RESET);
	else
		err = ib_destroy_qp(lane->qp) ?: err;

	scoped_guard(mutex, &lanes_lock) {
		s.in_flight -= owed(lane);
		s.endings++;
		*lane = (struct lane){
			.qp = how == RESET ? lane->qp : NULL,
			.generation = (lane->generation + 1) & FIELD_MAX(ID_GENERATION),
		};
	}
	kick();
	return err;
}

static void allow(long messages)
{
	scoped_guard(mutex, &lanes_lock)
		s.allowance = messages;
	kick();
}

/* Only the consumer can promise that completions yet to come will fit. */
static int resize(int entries)
{
	int err;

	scoped_guard(mutex, &lanes_lock)
		s.room = min(s.room, entries);
	if (READ_ONCE(s.in_flight) > entries && await(s.in_flight <= entries))
		return give_up_on(s.in_flight);
	err = resize_own_cq(s.cq, entries);
	if (err)
		return err;
	if (s.cq->cqe < entries)
		return -ERANGE;
	s.resizes++;
	guard(mutex)(&lanes_lock);
	s.room = s.cq->cqe;
	if (s.allowance)
		kick();
	return 0;
}

/*
 * The cheap way to meet a backlog: take turns with the thread rather than wake
 * it.  Each turn leaves completions for the next.
 */
static int resize_over(int entries, long messages)
{
	scoped_guard(mutex, &lanes_lock) {
		while (s.in_flight > 2 * messages && poll_some(2 * messages))
			;
		s.room = min(s.room, entries);
		s.allowance = messages;
		post_some();
		s.allowance = 0;
	}
	return resize(entries);
}

static int report(struct kit_request *req)
{
	guard(mutex)(&lanes_lock);
	kit_report(req, "messages", s.messages);
	kit_report(req, "flushed", s.flushed);
	kit_report(req, "resizes", s.resizes);
	kit_report(req, "endings", s.endings);
	kit_report(req, "in_flight", s.in_flight);
	kit_report(req, "lost", s.lost);
	kit_report(req, "repeated", s.repeated);
	kit_report(req, "garbled", s.garbled);
	kit_report(req, "outdated", s.outdated);
	kit_report(req, "verb_errors", s.verb_errors);
	kit_report(req, "missed_events", s.missed_events);
	kit_report(req, "cq_errors", s.cq_errors);
	return 0;
}

static int do_qps(struct kit_request *req)
{
	unsigned long count = kit_arg(req, "count", 0);
	int err = count > MAX_LANES ? -E2BIG : 0;

	while (!err && s.nr_lanes < count) {
		err = open_lane(&s.lanes[s.nr_lanes]);
		scoped_guard(mutex, &lanes_lock)
			s.nr_lanes++;
	}
	/* Together, or each would wait in turn for a lap of the whole backlog. */
	scoped_guard(mutex, &lanes_lock)
		for (unsigned long i = count; i < s.nr_lanes; i++)
			s.lanes[i].open = false;
	while (!err && s.nr_lanes > count) {
		struct lane *lane = &s.lanes[s.nr_lanes - 1];

		err = await(!owed(lane)) ?: end_lane(lane, DESTROY);
		scoped_guard(mutex, &lanes_lock)
			s.nr_lanes--;
	}
	kick();
	return err;
}

static int do_resize(struct kit_request *req)
{
	return resize(kit_arg(req, "entries", 0));
}

/* Leave it to the driver to make room. */
static int do_unlimit(struct kit_request *req)
{
	scoped_guard(mutex, &lanes_lock)
		s.room = INT_MAX;
	kick();
	return 0;
}

/* Paused, the thread posts all that it may and polls nothing. */
static int do_pause(struct kit_request *req)
{
	scoped_guard(mutex, &lanes_lock)
		s.paused = kit_arg(req, "on", 1);
	allow(LONG_MAX);
	return 0;
}

/* Post so many more messages, and collect all that is owed. */
static int do_pass(struct kit_request *req)
{
	u64 before;
	int err;

	allow(kit_arg(req, "messages", 0));
	do {
		before = READ_ONCE(s.messages);
		err = await(!s.allowance && !s.in_flight);
	} while (err && READ_ONCE(s.messages) != before);
	if (err)
		give_up_on(s.in_flight);
	return report(req) ?: err;
}

struct churn {
	struct work_struct work;
	int err;
};

static void replace_one_qp(struct work_struct *work)
{
	struct churn *churn = container_of(work, struct churn, work);
	struct lane *lane = &s.lanes[get_random_u32_below(s.nr_lanes)];

	if (!churn->err)
		churn->err = end_lane(lane, get_random_u32_below(NR_ENDINGS)) ?: open_lane(lane);
}

/*
 * Resize at random, to rings of 2^smallest to 2^largest slots, until both
 * "seconds" and "resizes" are reached or something has gone wrong.  A QP is
 * replaced beside every "churn"th resize.  Traffic runs freely, or else is
 * "pace" messages for each resize.
 */
static int do_shake(struct kit_request *req)
{
	unsigned long end = jiffies + kit_arg(req, "seconds", 0) * HZ;
	u64 goal = s.resizes + kit_arg(req, "resizes", 0);
	long smallest = kit_arg(req, "smallest", 3), largest = kit_arg(req, "largest", 9);
	long pace = kit_arg(req, "pace", 0), every = kit_arg(req, "churn", 1);
	struct churn churn = {};
	int err = 0;

	if (!s.nr_lanes || smallest < 2 || largest <= smallest || largest > 17)
		return -EINVAL;
	WRITE_ONCE(s.lazy, pace);
	allow(pace ? 0 : LONG_MAX);
	INIT_WORK_ONSTACK(&churn.work, replace_one_qp);
	for (long round = 0; time_before(jiffies, end) || s.resizes < goal; round++) {
		int entries;

		do
			entries = BIT(get_random_u32_inclusive(smallest, largest)) - 1;
		while (entries == s.cq->cqe);

		if (every && round % every == 0)
			queue_work(system_dfl_wq, &churn.work);
		err = pace ? resize_over(entries, pace) : resize(entries);
		if (fatal_signal_pending(current))
			err = -EINTR;
		if (err || READ_ONCE(churn.err) || harmed())
			break;
	}
	flush_work(&churn.work);
	destroy_work_on_stack(&churn.work);
	WRITE_ONCE(s.lazy, false);
	kick();
	return report(req) ?: err ?: churn.err;
}

static const struct kit_command commands[] = {
	{ "qps", do_qps },
	{ "resize", do_resize },
	{ "unlimit", do_unlimit },
	{ "pause", do_pause },
	{ "pass", do_pass },
	{ "shake", do_shake },
	{ "report", report },
	{}
};

static void release(struct kit *unused)
{
	debugfs_remove(folder);
	if (s.thread)
		kthread_stop(s.thread);
	for (int i = 0; i < MAX_LANES; i++)
		if (s.lanes[i].qp)
			ib_destroy_qp(s.lanes[i].qp);
	if (s.cq)
		ib_destroy_cq(s.cq);
	if (s.payload)
		dma_free_coherent(kit.device->dma_device, 2 * MAX_BYTES, s.payload, s.payload_dma);
}

static int entries = 511;
module_param(entries, int, 0444);

static int __init start(void)
{
	struct task_struct *thread;
	struct ib_cq *cq;

	s.payload = dma_alloc_coherent(kit.device->dma_device, 2 * MAX_BYTES, &s.payload_dma,
				       GFP_KERNEL);
	if (!s.payload)
		return -ENOMEM;
	cq = kit_create_cq(&kit, entries, on_completion, on_error, NULL);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	s.cq = cq;
	s.room = cq->cqe;
	thread = kthread_run(traffic, NULL, KBUILD_MODNAME);
	if (IS_ERR(thread))
		return PTR_ERR(thread);
	s.thread = thread;
	folder = kit_serve(commands);
	return 0;
}

static int __init cq_stress_init(void)
{
	int err;

	kit = (struct kit){ .name = device, .release = release };
	err = kit_open(&kit);
	if (err)
		return err;
	err = start();
	if (err)
		kit_close(&kit);
	return err;
}
module_init(cq_stress_init);

static void __exit cq_stress_exit(void)
{
	kit_close(&kit);
}
module_exit(cq_stress_exit);

MODULE_DESCRIPTION("Numbered traffic through a CQ that is being resized");
MODULE_LICENSE("Dual BSD/GPL");
