// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The slots of a send or receive queue. */

#include "fake_buf.h"

#include "queue/wq.h"
#include "queue/wqe.h"

#define OFFSET		0x200
#define STRIDE_SHIFT	7
#define STRIDE		((u32)BIT(STRIDE_SHIFT))
#define MAX_SGE		5

struct fixture {
	struct mthca_wq wq;
	struct mthca_buf *buf;
};

KUNIT_DEFINE_ACTION_WRAPPER(free_slots, mthca_wq_free_slots, struct mthca_wq *);

static struct fixture *make_wq(struct kunit *test, u32 depth, bool is_send, bool memfree)
{
	const struct mthca_ring_shape shape = { depth, MAX_SGE, OFFSET, STRIDE_SHIFT };
	struct fixture *f = test_alloc(test, sizeof(*f));

	f->buf = mthca_fake_buf(test, OFFSET + depth * STRIDE, STRIDE_SHIFT + 1);
	mthca_wq_init(&f->wq, &shape, NULL, 0xabcdef, is_send);
	KUNIT_ASSERT_EQ(test, mthca_wq_alloc_slots(&f->wq, f->buf, memfree), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_slots, &f->wq), 0);
	return f;
}

static u32 address_of(const struct mthca_wq *wq, u32 request)
{
	return OFFSET + request % wq->shape.depth * STRIDE;
}

static struct mthca_slot *push(struct mthca_wq *wq, u64 wr_id, bool signalled)
{
	struct mthca_slot *slot = wq->next;

	slot->wr_id = wr_id;
	slot->wqe->flags = cpu_to_be32(signalled ? MTHCA_WQE_SIGNAL : 0);
	mthca_wq_push(wq, slot, wq->head, wq->turn);
	if (signalled)
		wq->turn = wq->head;
	return slot;
}

static bool is_full(const struct mthca_wq *wq)
{
	return mthca_wq_full(wq, wq->head);
}

/* As if the queue had been used until its counters reached @count. */
static void age(struct mthca_wq *wq, u32 count)
{
	u32 i;

	wq->head = count - wq->shape.depth;
	wq->turn = wq->head;
	for (i = 0; i < wq->shape.depth; i++)
		push(wq, 0, true);
	wq->tail = wq->head;
}

static u32 preset_dword(bool is_send, bool memfree, u32 next, u32 offset)
{
	if (!offset)
		return memfree ? next : is_send ? 0 : next | 1;
	if (!memfree || is_send)
		return 0;
	if (offset == 4)
		return 1 + MAX_SGE;
	return offset % 16 == 4 ? 0x100 : 0;
}

static void rings_are_preset(struct kunit *test)
{
	unsigned int kind, i, offset;

	for (kind = 0; kind < 4; kind++) {
		bool is_send = kind & 1, memfree = kind & 2;
		u32 depth = memfree ? 4 : 5;
		struct fixture *f = make_wq(test, depth, is_send, memfree);

		for (offset = 0; offset < OFFSET; offset += 4)
			KUNIT_ASSERT_EQ(test, fake_buf_dword(f->buf, offset), 0);

		for (i = 0; i < depth; i++) {
			u32 address = address_of(&f->wq, i), next = address_of(&f->wq, i + 1);

			KUNIT_EXPECT_PTR_EQ(test, (u8 *)f->wq.slots[i].wqe,
					    fake_buf_byte(f->buf, address));
			for (offset = 0; offset < STRIDE; offset += 4)
				KUNIT_ASSERT_EQ_MSG(test, fake_buf_dword(f->buf, address + offset),
						    preset_dword(is_send, memfree, next, offset),
						    "kind %u, slot %u + %#x", kind, i, offset);
		}
		KUNIT_EXPECT_PTR_EQ(test, f->wq.last, f->wq.slots[depth - 1].wqe);
		KUNIT_EXPECT_EQ(test, f->wq.doorbell, 0xabcdef00);
		KUNIT_EXPECT_EQ(test, be32_to_cpu(f->wq.qpn), 0xabcdef);
	}
}

/* Exactly the requests from @completed up to @posted can be found. */
static void check_window(struct kunit *test, struct mthca_wq *wq, u32 completed, u32 posted)
{
	u32 i;

	KUNIT_ASSERT_EQ(test, is_full(wq), posted - completed == wq->shape.depth);
	for (i = completed; i < completed + wq->shape.depth; i++) {
		/* In Tavor mode a CQE has the WQE's size in its low bits. */
		struct mthca_slot *slot = mthca_wq_lookup(wq, address_of(wq, i) | 0x3f);

		KUNIT_ASSERT_EQ(test, !!slot, i < posted);
		if (slot)
			KUNIT_ASSERT_EQ(test, slot->wr_id, i);
	}
}

/* A step above 1 completes unsignalled sends along with the last. */
static void run_laps(struct kunit *test, struct mthca_wq *wq, u32 step)
{
	u32 posted = 0, completed = 0, address;
	struct mthca_slot *slot;

	while (completed < 4 * wq->shape.depth) {
		check_window(test, wq, completed, posted);
		for (; !is_full(wq); posted++) {
			KUNIT_ASSERT_EQ(test, wq->next->address, address_of(wq, posted));
			push(wq, posted, posted % step == step - 1);
			check_window(test, wq, completed, posted + 1);
		}
		completed += step;
		address = address_of(wq, completed - 1);
		KUNIT_ASSERT_TRUE(test, mthca_wq_find_due(wq, address, &slot));
		mthca_wq_retire(wq, slot);
		KUNIT_ASSERT_FALSE(test, mthca_wq_find_due(wq, address, &slot));
	}
}

static void every_slot_is_usable_across_the_wrap(struct kunit *test)
{
	static const u32 ages[] = { 0, S32_MAX - 3, U32_MAX - 3 };
	u32 depth, step, i;

	for (depth = 1; depth <= 9; depth++) {
		struct mthca_wq *wq = &make_wq(test, depth, true, false)->wq;

		for (step = 1; step <= depth; step++) {
			for (i = 0; i < ARRAY_SIZE(ages); i++) {
				mthca_wq_rewind(wq);
				if (ages[i])
					age(wq, ages[i]);
				run_laps(test, wq, step);
			}
		}
	}
}

/* A CQE names the last request of a full ring.  Bit n of @signalled is request n's flag. */
static void overtake(struct kunit *test, struct mthca_wq *wq, u32 signalled)
{
	struct mthca_slot *last = NULL, *lost;
	u32 i, failed = 0, depth = wq->shape.depth;
	struct ib_wc wc = {};

	wq->turn = wq->head;
	if (wq->signal_all)
		signalled = U32_MAX;
	for (i = 0; i < depth; i++)
		last = push(wq, i, signalled & BIT(i));
	KUNIT_ASSERT_EQ(test, mthca_wq_find_due(wq, last->address, &lost),
			!(signalled % BIT(depth - 1)));

	while ((lost = mthca_wq_overtaken(wq, last))) {
		mthca_wq_describe(wq, lost, IB_WC_GENERAL_ERR, &wc);
		KUNIT_ASSERT_TRUE(test, mthca_wq_conclude(wq, lost, &wc));
		KUNIT_ASSERT_GT(test, BIT(wc.wr_id), failed);
		failed |= BIT(wc.wr_id);
	}
	KUNIT_ASSERT_EQ(test, failed, signalled % BIT(depth - 1));
	KUNIT_ASSERT_TRUE(test, mthca_wq_conclude(wq, last, &wc));
	KUNIT_ASSERT_EQ(test, wq->tail, wq->head);
}

static void no_signalled_request_is_overtaken(struct kunit *test)
{
	u32 is_send, turn, signalled;

	for (is_send = 0; is_send < 2; is_send++) {
		struct mthca_wq *wq = &make_wq(test, 5, is_send, false)->wq;

		KUNIT_EXPECT_NE(test, wq->signal_all, is_send);
		age(wq, U32_MAX - 7);
		for (turn = 0; turn < wq->shape.depth; turn++) {
			for (signalled = 0; signalled < BIT(wq->shape.depth); signalled++)
				overtake(test, wq, signalled);
			mthca_wq_retire(wq, push(wq, 0, true));
		}
	}
}

static void addresses_outside_the_ring_are_refused(struct kunit *test)
{
	static const u32 outside[] = { 0, OFFSET - 1, OFFSET + 3 * STRIDE, S32_MAX, U32_MAX };
	struct mthca_wq *wq = &make_wq(test, 3, false, false)->wq;
	unsigned int i;

	while (!is_full(wq))
		push(wq, 0, true);
	for (i = 0; i < ARRAY_SIZE(outside); i++)
		KUNIT_EXPECT_NULL_MSG(test, mthca_wq_lookup(wq, outside[i]), "%#x", outside[i]);
}

static void queue_without_slots_is_full_and_empty(struct kunit *test)
{
	struct mthca_wq *wq = &make_wq(test, 0, false, true)->wq;

	mthca_wq_rewind(wq);
	mthca_wq_change(wq, MTHCA_ON_TAKE_OVER);
	KUNIT_EXPECT_TRUE(test, is_full(wq));
	KUNIT_EXPECT_NULL(test, mthca_wq_lookup(wq, OFFSET));
	KUNIT_EXPECT_NULL(test, mthca_wq_oldest(wq));
}

static void flush(struct kunit *test, struct mthca_wq *wq, u32 done, u32 pending)
{
	u32 posted, flushed = done;

	for (posted = 0; posted < done + pending; posted++) {
		struct mthca_slot *slot = push(wq, posted, true);

		if (posted < done)
			mthca_wq_retire(wq, slot);
	}
	mthca_wq_change(wq, MTHCA_ON_TAKE_OVER);
	KUNIT_ASSERT_TRUE(test, wq->detour & MTHCA_DETOUR_STOPPED);

	/* Requests that are posted afterwards are flushed too. */
	while (flushed < done + 3 * wq->shape.depth) {
		struct mthca_slot *slot = mthca_wq_oldest(wq);

		KUNIT_ASSERT_EQ(test, !!slot, flushed < posted);
		if (!slot) {
			push(wq, posted++, true);
			continue;
		}
		KUNIT_ASSERT_EQ(test, slot->wr_id, flushed++);
		mthca_wq_retire(wq, slot);
	}
}

static void flush_goes_from_the_oldest(struct kunit *test)
{
	u32 depth, done, pending;

	for (depth = 1; depth <= 7; depth++) {
		struct mthca_wq *wq = &make_wq(test, depth, true, false)->wq;

		for (done = 0; done < 2 * depth; done++) {
			for (pending = 0; pending <= depth; pending++) {
				mthca_wq_change(wq, MTHCA_ON_DETACH);
				mthca_wq_change(wq, MTHCA_ON_RESET);
				mthca_wq_rewind(wq);
				age(wq, -depth);
				flush(test, wq, done, pending);
			}
		}
	}
}

/* The last dword of a WQE stands for its scatter list. */
static __be32 *list_of(const struct mthca_slot *slot)
{
	return (__be32 *)slot->wqe + STRIDE / sizeof(__be32) - 1;
}

static void restart(struct kunit *test, u32 depth, u32 done, u32 pending)
{
	struct mthca_wq *wq = &make_wq(test, depth, false, false)->wq;
	u32 i;

	for (i = 0; i < done + pending; i++) {
		struct mthca_slot *slot = wq->next;

		*list_of(slot) = cpu_to_be32(i);
		slot->size = i;
		push(wq, i, true);
		if (i < done)
			mthca_wq_retire(wq, slot);
	}
	mthca_wq_change(wq, MTHCA_ON_KEEP);
	mthca_wq_restart(wq);

	KUNIT_ASSERT_EQ(test, wq->head - wq->tail, pending);
	for (i = 0; i < depth; i++) {
		struct mthca_slot *slot = mthca_wq_lookup(wq, address_of(wq, i));

		KUNIT_ASSERT_EQ(test, be32_to_cpu(wq->slots[i].wqe->next),
				address_of(wq, i + 1) | 1);
		KUNIT_ASSERT_EQ(test, !!slot, i < pending);
		if (!slot)
			continue;
		KUNIT_ASSERT_EQ(test, slot->wr_id, done + i);
		KUNIT_ASSERT_EQ(test, slot->size, done + i);
		KUNIT_ASSERT_EQ(test, be32_to_cpu(*list_of(slot)), done + i);
	}
}

static void kept_receives_move_to_the_start_in_order(struct kunit *test)
{
	u32 depth, done, pending;

	for (depth = 1; depth <= 5; depth++)
		for (done = 0; done <= depth; done++)
			for (pending = 0; pending <= depth; pending++)
				restart(test, depth, done, pending);
}

static void rewind_forgets_all(struct kunit *test)
{
	struct mthca_record record = { cpu_to_be32(3), cpu_to_be32(0x1260) };
	struct mthca_wq *wq = &make_wq(test, 4, true, true)->wq;
	/* This is what the tail is going to be. */
	const struct ib_wc wc = { .byte_len = (wq->head | U16_MAX) + 1 };

	wq->record = &record;
	wq->detour = MTHCA_DETOUR_WAITING;
	wq->unannounced = 1;
	mthca_wq_hold(wq, 1);
	KUNIT_EXPECT_FALSE(test, mthca_wq_conclude(wq, push(wq, 7, true), &wc));
	push(wq, 8, true);
	mthca_wq_change(wq, MTHCA_ON_DETACH);

	mthca_wq_change(wq, MTHCA_ON_RESET);
	mthca_wq_rewind(wq);
	check_window(test, wq, 0, 0);
	KUNIT_EXPECT_PTR_EQ(test, wq->next, wq->slots);
	KUNIT_EXPECT_EQ(test, wq->head % SZ_64K, 0);
	KUNIT_EXPECT_EQ(test, wq->unannounced + wq->detour + wq->held, 0);
	KUNIT_EXPECT_EQ(test, wq->holds.count + wq->slots->outcome, 0);
	KUNIT_EXPECT_NE(test, wq->slots->turn, wq->tail);
	KUNIT_EXPECT_EQ(test, wq->state, MTHCA_WQ_WORKING);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(record.counter), 0);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(record.identity), 0x1260);
}

static struct kunit_case wq_cases[] = {
	KUNIT_CASE(rings_are_preset),
	KUNIT_CASE(every_slot_is_usable_across_the_wrap),
	KUNIT_CASE(no_signalled_request_is_overtaken),
	KUNIT_CASE(addresses_outside_the_ring_are_refused),
	KUNIT_CASE(queue_without_slots_is_full_and_empty),
	KUNIT_CASE(flush_goes_from_the_oldest),
	KUNIT_CASE(kept_receives_move_to_the_start_in_order),
	KUNIT_CASE(rewind_forgets_all),
	{}
};

static struct kunit_suite wq_suite = {
	.name = "mthca_wq",
	.test_cases = wq_cases,
};

kunit_test_suite(wq_suite);
