// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The parts that are random walks of one thread. */

#include "program.h"

#define STEPS 600

static int nesting;
/* Some rounds let most chances of a reset pass, so that their rings go round. */
static u32 reset_odds;
/* The term in which all queues were on the card when this step began, or 0. */
static u32 calm_term;

static struct cq *any_cq(void)
{
	return &program.cqs[below(CQS)];
}

/* This may be NULL.  The lowest slots are filled first, and chosen most. */
static struct qp *any_qp(void)
{
	struct qp *qp = &program.qps[below(1 + below(MOST_QPS))];

	return qp->ibqp ? qp : NULL;
}

static u32 any_count(void)
{
	return 1 + below(one_in(4) ? program.most_depth + 2 : 4);
}

static void post(bool sends)
{
	struct qp *qp = any_qp();

	if (qp && !nesting && one_in(4))
		connect_qp(qp);
	if (qp && sends)
		post_sends(qp, any_count());
	else if (qp)
		post_receives(qp, any_count());
}

static void run_card(void)
{
	u32 steps = one_in(8) ? 1000 : below(12);

	if (!card.deaf)
		card_run(steps);
	for (steps %= 128; card.deaf && steps; steps--)
		card_babble();
}

static bool reset_card(void)
{
	if (!program.resets || !one_in(reset_odds))
		return false;

	kernel_stop_card();
	if (!one_in(4))
		kernel_start_card();
	return true;
}

/* Do what the card and other threads could do while the provider is in the kernel. */
static void meddle_at(enum moment moment)
{
	int rounds;

	if (nesting >= 2)
		return;

	nesting += 2;
	if (moment != AT_DOORBELL && one_in(2))
		run_card();
	/* A thread that had to follow a reset would wait for the resize to end. */
	if (moment == IN_RESIZE && nesting == 2 && calm_term == card.status.term) {
		for (rounds = below(6); rounds; rounds--) {
			if (poll_some(any_cq(), any_count()))
				saw("poll in resize");
			post(below(2));
			run_card();
		}
	}
	if (one_in(moment == AT_DOORBELL ? 200 : moment == IN_RESIZE ? 16 : 40))
		reset_card();
	nesting -= 2;
}

static void interlude(bool polling)
{
	if (nesting || !one_in(6))
		return;

	nesting++;
	if (one_in(12) && reset_card())
		saw(polling ? "reset in poll session" : "reset in send session");
	if (one_in(12))
		resize_cq(any_cq());
	if (!polling)
		poll_some(any_cq(), any_count());
	post(polling && one_in(2));
	run_card();
	nesting--;
}

/* Fill all queues and let the card empty them, which is the most that a CQ must hold. */
static void flood(void)
{
	struct qp *qp;

	for (qp = program.qps; qp < program.qps + MOST_QPS; qp++) {
		if (qp->ibqp) {
			post_sends(qp, qp->queues[SEND].depth);
			post_receives(qp, qp->queues[RECEIVE].depth ?: program.most_depth);
		}
	}
	card_run(UINT32_MAX);
}

static void change_qps(void)
{
	struct qp *qp = any_qp();

	if (!qp) {
		qp = create_qp();
		if (qp && !one_in(8))
			connect_qp(qp);
	} else if (one_in(2)) {
		connect_qp(qp);
	} else if (one_in(2)) {
		destroy_qp(qp);
	} else if (one_in(4)) {
		move_qp(qp, IBV_QPS_INIT);
	} else {
		check(!move_qp(qp, one_in(2) ? IBV_QPS_RESET : IBV_QPS_ERR));
	}
}

static void step(void)
{
	u32 choice = below(100);
	struct cq *cq = any_cq();

	calm_term = kernel_all_resumed() ? card.status.term : 0;
	if (choice < 36) {
		post(choice % 2);
	} else if (choice < 50) {
		run_card();
	} else if (choice < 66) {
		poll_some(cq, any_count());
	} else if (choice < 78) {
		change_qps();
	} else if (choice < 90) {
		do
			read_event(cq);
		while (!one_in(4));
		if (!one_in(4))
			arm(cq);
	} else if (choice < 94 && !program.exact) {
		/* Were automatic growth refused too, the CQ would be allowed to overrun. */
		card.resize_refusal_odds = calm_term ? 5 : 0;
		resize_cq(cq);
		card.resize_refusal_odds = 0;
	} else if (choice == 94 && !program.exact) {
		flood();
	} else if (choice < 98) {
		kernel_start_card();
		machine.seconds++;
	} else if (choice == 98) {
		reset_card();
	} else {
		settle();
	}
}

/* The program has been opened. */
static void walk(void)
{
	int i;

	for (i = below(12); i >= 0; i--)
		connect_qp(create_qp());
	if (!program.exact) {
		card.meddle = meddle_at;
		program.interlude = interlude;
	}
	for (i = 0; i < STEPS; i++)
		step();
	settle();
	close_all();
}

void test_builders(void)
{
	bool deep = one_in(2);

	program = (struct program){ .most_depth = deep ? 600 : 12, .flaw_odds = deep ? 5000 : 40,
				    .exact = true };
	open_all(one_in(3));
	walk();
}

/* A mem-free card counts WQEs in 16 bits. */
void test_laps(void)
{
	struct queue *receives;
	struct qp *qp;

	program = (struct program){ .most_depth = 100, .exact = true };
	open_all(false);
	for (qp = create_qp(); !qp->signals_all || qp->queues[SEND].depth < 50; qp = create_qp())
		destroy_qp(qp);
	connect_qp(qp);
	receives = qp->ibqp->srq ? &program.srqs[qp->ibqp->srq->handle].queue :
				   &qp->queues[RECEIVE];

	while (min(qp->queues[SEND].posted, receives->posted) < 66000) {
		if (qp->queues[SEND].posted < 66000)
			post_sends(qp, 1 + below(qp->queues[SEND].depth));
		post_receives(qp, 1 + below(receives->depth));
		settle();
	}
	saw("wrapped counts");
	close_all();
}

static void open_for_rings(bool resets)
{
	program = (struct program){ .most_depth = one_in(4) ? 100 : 16, .flaw_odds = 300,
				    .resets = resets };
	open_all(one_in(3));
	card.error_odds = one_in(2) ? 40 : 400;
	reset_odds = 1 << below(5);
}

void test_rings(void)
{
	open_for_rings(false);
	walk();
}

void test_resets(void)
{
	open_for_rings(true);
	walk();
}

void test_refused_resumes(void)
{
	open_for_rings(true);
	card.resume_refusal_odds = 12;
	walk();
}

void test_nonsense(void)
{
	open_for_rings(one_in(2));
	card.deaf = true;
	walk();
}
