// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel CQ's chain of rings, between a fake card and a plain array. */

#include <linux/prandom.h>
#include <linux/sched.h>

#include "fake_cq.h"
#include "queue/cq_queue.h"

#define LOG_LARGEST	6
#define SIZES		(LOG_LARGEST + 1)
#define LARGEST		((u32)BIT(LOG_LARGEST))
#define COPIES		3
#define QPS		4
#define NO_QP		QPS
#define ALL		U32_MAX
/* Chunks of 4 CQEs, and chunks larger than any ring. */
#define SMALL_CHUNKS	7
#define ONE_CHUNK	12

struct test_ring {
	struct mthca_cq_ring ring;
	const struct mthca_buf *buf;
	bool used;
};

/**
 * struct world - a CQ, its card, and what the CQ should hold
 * @test: the running test
 * @queue: the code under test
 * @card: writes the CQEs
 * @rings: a few of each size
 * @offered: the ring of a resize that the card has not carried out yet
 * @expected: the serials of the queued CQEs, from @first up to @last
 * @first: see @expected
 * @last: see @expected
 * @serial: of the next CQE; modulo QPS it names the QP
 * @reported: the head, as the card last heard of it
 * @reset_qp: the QP being purged, which completes nothing meanwhile
 * @purge: its purge
 * @dropped: how often that has been told to drop a CQE
 * @on_look: what the card does while the driver reads the rings
 * @looks: counts those reads
 * @cues: the reads at which a scripted card acts
 * @random: for an unscripted one
 * @from: with @to, @start, @fill and @variant, names the case if it fails
 * @to: see @from
 * @start: see @from
 * @fill: see @from
 * @variant: see @from
 */
struct world {
	struct kunit *test;
	struct mthca_cq_queue queue;
	struct fake_cq card;
	struct test_ring rings[SIZES][COPIES];
	struct test_ring *offered;
	u32 expected[U8_MAX + 1];
	u8 first, last;
	u32 serial;
	u32 reported;
	u32 reset_qp;
	struct mthca_cq_purge purge;
	u32 dropped;
	void (*on_look)(struct world *w);
	u32 looks;
	u32 cues[3];
	struct rnd_state random;
	u32 from, to, start, fill, variant;
};

static struct world *watched;
static struct task_struct *watcher;

/* The card may act just before any look at an owner bit. */
void mthca_cq_queue_before_look(void)
{
	if (current == watcher && in_task() && watched)
		watched->on_look(watched);
}

static void watch(struct world *w, void (*on_look)(struct world *w))
{
	w->on_look = on_look;
	w->looks = 0;
	watched = on_look ? w : NULL;
	watcher = current;
}

static noinline void fail(struct world *w, const char *what)
{
	KUNIT_FAIL_AND_ABORT(w->test, "%s: %u to %u slots, start %#x, fill %u, variant %u",
			     what, w->from, w->to, w->start, w->fill, w->variant);
}

static __always_inline void require(struct world *w, bool condition, const char *otherwise)
{
	if (!condition)
		fail(w, otherwise);
}

static u32 queued(const struct world *w)
{
	return (u8)(w->last - w->first);
}

static struct test_ring *get_ring(struct world *w, u32 slots)
{
	struct test_ring *ring = w->rings[ilog2(slots)];
	struct test_ring *end = ring + COPIES;

	while (ring < end && ring->used)
		ring++;
	require(w, ring < end, "rings are not retired");

	ring->used = true;
	ring->ring = (struct mthca_cq_ring){ .buf = ring->buf, .mask = slots - 1 };
	mthca_fake_cq_set_owners(ring->buf, FAKE_CQE_FREE);
	return ring;
}

/* Whoever still reads the ring finds it full of rubbish, or has no buffer. */
static void put_ring(struct world *w, struct mthca_cq_ring *ring)
{
	require(w, ring->buf != w->card.ring, "the card's ring was given up");
	mthca_fake_cq_set_owners(ring->buf, 0);
	ring->buf = NULL;
	container_of(ring, struct test_ring, ring)->used = false;
}

/* An empty CQ whose next CQE has the position @start. */
static void begin(struct world *w, u32 slots, u32 start)
{
	struct test_ring *ring;
	unsigned int log, i;

	for (log = 1; log <= LOG_LARGEST; log++)
		for (i = 0; i < COPIES; i++)
			w->rings[log][i].used = false;

	ring = get_ring(w, slots);
	mthca_cq_queue_init(&w->queue, &ring->ring, w->card.memfree);
	w->queue.head = start;
	mthca_cq_queue_seek(&w->queue);

	w->card.ring = ring->buf;
	w->card.producer = w->card.memfree ? start : start % slots;
	w->card.outstanding = 0;
	w->reported = start;
	w->first = w->last;
}

static void overfill(struct world *w, u32 count)
{
	while (count--) {
		if (w->serial % QPS == w->reset_qp)
			w->serial++;
		require(w, mthca_fake_cq_write(&w->card, w->serial), "the card's slot is in use");
		w->expected[w->last++] = w->serial++;
	}
}

static void arrive(struct world *w, u32 most)
{
	overfill(w, min(most, mthca_fake_cq_room(&w->card)));
}

static void report(struct world *w)
{
	w->card.outstanding -= w->queue.head - w->reported;
	w->reported = w->queue.head;
	require(w, w->card.outstanding == queued(w), "the head does not count the consumed CQEs");
}

static void poll_some(struct world *w, u32 most)
{
	while (most--) {
		u32 certain = queued(w);
		struct mthca_cqe *cqe = mthca_cq_queue_peek(&w->queue);

		if (!cqe) {
			require(w, !certain, "a CQE was not found");
			break;
		}
		require(w, queued(w), "a CQE was invented");
		require(w, mthca_fake_cqe_is(cqe, w->expected[w->first++]),
			"a CQE is out of order or garbled");
		mthca_cq_queue_pop(&w->queue, cqe);
	}
	report(w);
}

static void check_count(struct world *w)
{
	u32 least = queued(w);
	u32 count = mthca_cq_queue_count(&w->queue);

	require(w, count >= least && count <= queued(w), "the count is wrong");
}

static bool of_reset_qp(struct mthca_cq_purge *purge, const struct mthca_cqe *cqe)
{
	struct world *w = container_of(purge, struct world, purge);
	bool drop = fake_cqe_serial(cqe) % QPS == w->reset_qp;

	w->dropped += drop;
	return drop;
}

/* Take one CQE or void, between two steps of a purge. */
static void poll_in_purge(struct world *w)
{
	struct mthca_cqe *cqe = mthca_cq_queue_peek(&w->queue);

	if (!cqe || w->queue.head == w->purge.gap_end)
		return;

	if (!mthca_cqe_is_void(cqe))
		require(w, mthca_fake_cqe_is(cqe, w->expected[w->first++]),
			"a purge has let a CQE out of order");
	mthca_cq_queue_pop(&w->queue, cqe);
}

static void purge(struct world *w, u32 qp)
{
	u8 from, to;

	w->reset_qp = qp;
	w->dropped = 0;
	w->purge.drop = of_reset_qp;
	mthca_cq_queue_begin_purge(&w->queue, &w->purge);
	while (mthca_cq_queue_purge(&w->queue, &w->purge, 2))
		if (w->fill % 2)
			poll_in_purge(w);
	w->reset_qp = NO_QP;

	for (from = w->first, to = from; from != w->last; from++)
		if (w->expected[from] % QPS != qp)
			w->expected[to++] = w->expected[from];
	require(w, w->dropped == (u8)(w->last - to), "not every CQE was judged once");
	w->last = to;
	report(w);
}

static struct test_ring *offer(struct world *w, u32 slots)
{
	struct test_ring *ring = get_ring(w, slots);

	mthca_cq_queue_offer(&w->queue, &ring->ring);
	w->offered = ring;
	return ring;
}

static void card_switches(struct world *w)
{
	if (w->offered)
		mthca_fake_cq_resize(&w->card, w->offered->buf);
	w->offered = NULL;
}

static bool card_would_refuse(const struct world *w)
{
	return w->card.outstanding > fake_cq_slots(w->offered->buf) - !w->card.fills_spare;
}

static void withdraw(struct world *w)
{
	struct test_ring *ring = w->offered;

	w->offered = NULL;
	require(w, mthca_cq_queue_withdraw(&w->queue), "an unused ring was kept");
	put_ring(w, &ring->ring);
}

static void change_ring(struct world *w, u32 slots)
{
	offer(w, slots);
	card_switches(w);
	mthca_cq_queue_switch(&w->queue);
}

static u32 migrate(struct world *w, u32 most)
{
	u32 moved = mthca_cq_queue_migrate(&w->queue, most);

	require(w, moved <= most, "a step of the migration was too long");
	return moved;
}

static void retire(struct world *w)
{
	struct mthca_cq_ring *ring;

	while ((ring = mthca_cq_queue_retire(&w->queue)))
		put_ring(w, ring);
}

static void require_one_ring(struct world *w)
{
	retire(w);
	require(w, w->queue.oldest->buf == w->card.ring && !w->queue.oldest->next,
		"an old ring is still in the chain");
}

/* The CQ must have its whole capacity, and lose nothing. */
static void finish(struct world *w)
{
	arrive(w, ALL);
	check_count(w);
	poll_some(w, ALL);
	arrive(w, 1);
	poll_some(w, ALL);
	require_one_ring(w);
}

static void forget_world(void *unused)
{
	watched = NULL;
}

struct setting {
	const char *name;
	bool memfree;
	unsigned int chunk_shift;
};

static const struct setting settings[] = {
	{ "Tavor mode", false, ONE_CHUNK },
	{ "mem-free", true, ONE_CHUNK },
	{ "Tavor mode, chunked", false, SMALL_CHUNKS },
	{ "mem-free, chunked", true, SMALL_CHUNKS },
};

KUNIT_ARRAY_PARAM_DESC(setting, settings, name);

static const struct setting generations[] = {
	{ "Tavor mode", false, SMALL_CHUNKS },
	{ "mem-free", true, SMALL_CHUNKS },
};

KUNIT_ARRAY_PARAM_DESC(generation, generations, name);

static struct world *make_world(struct kunit *test)
{
	const struct setting *setting = test->param_value;
	struct world *w = test_alloc(test, sizeof(*w));
	unsigned int log, i;

	KUNIT_ASSERT_EQ(test, kunit_add_action(test, forget_world, NULL), 0);
	w->test = test;
	w->reset_qp = NO_QP;
	w->card.memfree = setting->memfree;
	for (log = 1; log <= LOG_LARGEST; log++)
		for (i = 0; i < COPIES; i++)
			w->rings[log][i].buf = mthca_fake_buf(test, FAKE_CQE_SIZE << log,
							      setting->chunk_shift);
	return w;
}

/*
 * Run @play for every pair of sizes up to @largest, every place of the head in
 * both rings, and every fill.  The head is always about to wrap at 2^32.
 */
static void sweep(struct kunit *test, u32 largest, u32 variants, void (*play)(struct world *w))
{
	struct world *w = make_world(test);

	for (w->from = 2; w->from <= largest; w->from *= 2) {
		for (w->to = 2; w->to <= largest; w->to *= 2) {
			for (w->start = -max(w->from, w->to); w->start; w->start++) {
				for (w->fill = 0; w->fill <= w->from; w->fill++) {
					for (w->variant = 0; w->variant < variants; w->variant++) {
						begin(w, w->from, w->start);
						w->card.fills_spare = w->fill == w->from;
						arrive(w, w->fill);
						play(w);
					}
				}
				cond_resched();
			}
		}
	}
}

static void play_quietly(struct world *w)
{
	offer(w, w->to);
	if (card_would_refuse(w)) {
		withdraw(w);
	} else {
		card_switches(w);
		mthca_cq_queue_switch(&w->queue);
		require(w, migrate(w, ALL) == w->fill, "not every CQE was moved");
	}
	require_one_ring(w);
	finish(w);
}

static void every_resize_keeps_the_sequence(struct kunit *test)
{
	sweep(test, LARGEST, 1, play_quietly);
}

enum moment { OFFERED, CARD_SWITCHED, REPLIED, MIGRATING, MOMENTS };
enum deed { ARRIVE, POLL_ONE, OVERTAKE, PURGE, DEEDS };

static void at(struct world *w, enum moment moment)
{
	if (w->variant % MOMENTS != moment)
		return;

	switch (w->variant / MOMENTS) {
	case ARRIVE:
		arrive(w, ALL);
		break;
	case POLL_ONE:
		poll_some(w, 1);
		arrive(w, 1);
		break;
	case OVERTAKE:
		arrive(w, 1);
		poll_some(w, ALL);
		arrive(w, 2);
		break;
	case PURGE:
		arrive(w, 2);
		purge(w, w->start % QPS);
		break;
	}
}

static void play_busily(struct world *w)
{
	offer(w, w->to);
	at(w, OFFERED);
	if (card_would_refuse(w)) {
		withdraw(w);
	} else {
		card_switches(w);
		at(w, CARD_SWITCHED);
		mthca_cq_queue_switch(&w->queue);
		at(w, REPLIED);
		while (migrate(w, 1))
			at(w, MIGRATING);
	}
	require_one_ring(w);
	finish(w);
}

static void traffic_at_every_moment_of_a_resize(struct kunit *test)
{
	sweep(test, 8, MOMENTS * DEEDS, play_busily);
}

#define LAST_CUE 9

/* One CQE in the old ring, the switch, and one or many in the new ring. */
static void follow_cues(struct world *w)
{
	if (w->looks == w->cues[0])
		arrive(w, 1);
	if (w->looks == w->cues[1] && !card_would_refuse(w))
		card_switches(w);
	if (w->looks == w->cues[2])
		arrive(w, w->variant / 2 ? ALL : 1);
	w->looks++;
}

static void play_cues(struct world *w)
{
	u32 *cue = w->cues;

	for (cue[0] = 0; cue[0] <= LAST_CUE; cue[0]++) {
		for (cue[2] = cue[0]; cue[2] <= LAST_CUE; cue[2]++) {
			cue[1] = cue[2];
			begin(w, w->from, w->start);
			arrive(w, w->fill);
			offer(w, w->to);
			watch(w, follow_cues);
			if (w->variant % 2)
				poll_some(w, ALL);
			else
				check_count(w);
			watch(w, NULL);

			if (w->offered) {
				withdraw(w);
			} else {
				mthca_cq_queue_switch(&w->queue);
				migrate(w, ALL);
			}
			finish(w);
		}
	}
}

static void card_switches_between_any_two_looks(struct kunit *test)
{
	sweep(test, 4, 4, play_cues);
}

static void play_without_reply(struct world *w)
{
	offer(w, w->to);
	card_switches(w);
	overfill(w, 1);
	if (w->variant)
		poll_some(w, ALL);
	require(w, !mthca_cq_queue_withdraw(&w->queue), "a ring in use was withdrawn");
	check_count(w);
	poll_some(w, ALL);
	finish(w);
}

static void used_ring_cannot_be_withdrawn(struct kunit *test)
{
	sweep(test, 8, 2, play_without_reply);
}

/* Firmware that does not check accepts a shrink that the CQEs do not fit. */
static void play_surplus(struct world *w)
{
	change_ring(w, w->to);
	check_count(w);
	if (w->variant)
		require(w, migrate(w, ALL) == min(w->fill, w->to), "the new ring is not full");
	retire(w);
	check_count(w);
	while (queued(w) >= w->to)
		poll_some(w, 1);
	finish(w);
}

static void surplus_is_polled_where_it_lies(struct kunit *test)
{
	sweep(test, 16, 2, play_surplus);
}

/* Such a shrink is undone by a third ring, whatever the second got meanwhile. */
static void play_three_rings(struct world *w)
{
	u32 in_second = min(w->variant % 3, w->to - 1);

	change_ring(w, w->to);
	overfill(w, in_second);
	change_ring(w, 4 * w->from);
	arrive(w, 1);
	check_count(w);

	switch (w->variant / 3) {
	case 0:
		require(w, migrate(w, ALL) == w->fill + in_second, "not every CQE was moved");
		break;
	case 1:
		while (migrate(w, 1)) {
			poll_some(w, 1);
			retire(w);
		}
		break;
	case 2:
		migrate(w, 2);
		purge(w, w->start % QPS);
		migrate(w, ALL);
		break;
	case 3:
		poll_some(w, ALL);
		break;
	}
	require_one_ring(w);
	finish(w);
}

static void chain_of_three_rings(struct kunit *test)
{
	sweep(test, 8, 3 * 4, play_three_rings);
}

static u32 below(struct world *w, u32 limit)
{
	return (prandom_u32_state(&w->random) >> 8) % limit;
}

static void act_at_random(struct world *w)
{
	u32 choice = below(w, 16);

	if (choice < 2)
		arrive(w, 1);
	else if (choice == 2 && w->offered && !card_would_refuse(w))
		card_switches(w);
}

static void random_traffic(struct world *w)
{
	while (below(w, 3)) {
		u32 choice = below(w, 8);

		if (choice < 3)
			arrive(w, below(w, 24));
		else if (choice < 6)
			poll_some(w, below(w, 24));
		else if (choice == 6)
			purge(w, below(w, QPS));
		else
			check_count(w);
	}
}

/* Each resize starts from what the last one left, such as a Tavor-mode bias. */
static void long_random_history(struct kunit *test)
{
	static const u32 starts[] = { 0, S32_MAX - 1000, U32_MAX - 1000 };
	struct world *w = make_world(test);
	u32 moved = 0, refused = 0;
	unsigned int i;

	prandom_seed_state(&w->random, 1);
	for (i = 0; i < 2 * ARRAY_SIZE(starts); i++) {
		w->start = starts[i / 2];
		w->card.fills_spare = i % 2;
		begin(w, LARGEST, w->start);
		watch(w, act_at_random);

		for (w->variant = 0; w->variant < 300; w->variant++) {
			u32 step;

			random_traffic(w);
			w->from = fake_cq_slots(w->card.ring);
			w->to = 2 << below(w, LOG_LARGEST);
			offer(w, w->to);
			random_traffic(w);
			if (w->offered && card_would_refuse(w)) {
				withdraw(w);
				refused++;
				continue;
			}

			card_switches(w);
			random_traffic(w);
			mthca_cq_queue_switch(&w->queue);
			do {
				random_traffic(w);
				step = migrate(w, 4);
				moved += step;
			} while (step == 4);
			require_one_ring(w);
		}

		watch(w, NULL);
		finish(w);
		KUNIT_EXPECT_GT(test, w->queue.head - w->start, 1000);
		cond_resched();
	}
	KUNIT_EXPECT_GT(test, moved, 1000);
	KUNIT_EXPECT_GT(test, refused, 100);
}

static void count_looks(struct world *w)
{
	w->looks++;
}

/* All of these run with interrupts off. */
static void no_step_walks_the_backlog(struct kunit *test)
{
	struct world *w = make_world(test);

	begin(w, LARGEST, 0);
	arrive(w, ALL);
	watch(w, count_looks);
	change_ring(w, LARGEST);
	check_count(w);
	KUNIT_EXPECT_EQ(test, migrate(w, 4), 4);
	KUNIT_EXPECT_GT_MSG(test, w->looks, 0, "the sweeps see no look at the rings");
	KUNIT_EXPECT_LE(test, w->looks, 2 * (LOG_LARGEST + 1) + 4);
}

/* Where the CQEs of some known resizes belong, which also checks the fake. */
static void known_placements(struct kunit *test)
{
	static const struct placement {
		bool memfree;
		u32 from, to, consumer, fill, first_slot;
	} placements[] = {
		{ false, 8, 16, 2, 3, 2 }, { false, 8, 16, 6, 3, 14 },
		{ false, 8, 16, 5, 3, 13 }, { false, 8, 16, 6, 0, 6 },
		{ false, 8, 16, 10, 3, 2 }, { false, 16, 8, 9, 3, 1 },
		{ false, 16, 8, 6, 4, 6 }, { false, 16, 8, 14, 3, 6 },
		{ true, 8, 16, 10, 3, 10 }, { true, 8, 16, 6, 3, 6 },
		{ true, 8, 16, 14, 3, 14 }, { true, 16, 8, 30, 3, 6 },
	};
	struct world *w = make_world(test);
	const struct placement *p;
	u32 i;

	for (p = placements; p < placements + ARRAY_SIZE(placements); p++) {
		if (p->memfree != w->card.memfree)
			continue;

		begin(w, p->from, p->consumer);
		w->serial = 0;
		arrive(w, p->fill);
		change_ring(w, p->to);
		migrate(w, ALL);
		arrive(w, 1);
		for (i = 0; i <= p->fill; i++) {
			u32 slot = (p->first_slot + i) % p->to;
			u8 *cqe = fake_buf_byte(w->card.ring, slot * FAKE_CQE_SIZE);

			KUNIT_EXPECT_TRUE_MSG(test, mthca_fake_cqe_is(cqe, i),
					      "row %td, slot %u", p - placements, slot);
		}
	}
}

static void error_cqes_name_their_queue_by_opcode(struct kunit *test)
{
	static const struct {
		u8 opcode, queue;
		bool failed, of_send;
	} kinds[] = {
		{ 0x0a, 0x80, false, true }, { 0x04, 0x00, false, false },
		{ 0xff, 0x00, true, true }, { 0xfe, 0x80, true, false },
	};
	struct mthca_cqe cqe = {};
	u8 *bytes = (u8 *)&cqe;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(kinds); i++) {
		bytes[0x1c] = kinds[i].opcode;
		bytes[0x1d] = kinds[i].queue;
		KUNIT_EXPECT_EQ(test, mthca_cqe_failed(&cqe), kinds[i].failed);
		KUNIT_EXPECT_EQ(test, mthca_cqe_of_send(&cqe), kinds[i].of_send);
	}
}

#define SWEEP(name, params) \
	KUNIT_CASE_PARAM_ATTR(name, params##_gen_params, { .speed = KUNIT_SPEED_SLOW })

static struct kunit_case cq_queue_cases[] = {
	KUNIT_CASE(error_cqes_name_their_queue_by_opcode),
	KUNIT_CASE_PARAM(known_placements, setting_gen_params),
	KUNIT_CASE_PARAM(no_step_walks_the_backlog, generation_gen_params),
	SWEEP(every_resize_keeps_the_sequence, generation),
	SWEEP(traffic_at_every_moment_of_a_resize, setting),
	SWEEP(card_switches_between_any_two_looks, generation),
	SWEEP(used_ring_cannot_be_withdrawn, setting),
	SWEEP(surplus_is_polled_where_it_lies, setting),
	SWEEP(chain_of_three_rings, setting),
	SWEEP(long_random_history, setting),
	{}
};

static struct kunit_suite cq_queue_suite = {
	.name = "mthca_cq_queue",
	.test_cases = cq_queue_cases,
};

kunit_test_suite(cq_queue_suite);
