// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue shapes, against what the user library works out for itself. */

#include <kunit/test.h>

#include "fw/caps.h"
#include "queue/geometry.h"

/* The limits are those that real cards report, but for the SRQ's. */
struct card {
	const char *name;
	struct mthca_caps caps;
	struct mthca_limits limits;
};

static const struct card cards[] = {
	{ "Tavor mode",
	  { .qp_depth = 65535, .srq_slots = 65536, .cq_slots = 131072,
	    .wqe_bytes = 1008, .pointers = 60 },
	  { false, 1008, 65535, 59, 65535, 31, 131071 } },
	{ "mem-free",
	  { .qp_depth = 16384, .srq_slots = 16384, .cq_slots = 131072,
	    .wqe_bytes = 496, .pointers = 28 },
	  { true, 496, 16384, 27, 16383, 27, 131071 } },
	{ "the least that is accepted",
	  { .qp_depth = 1, .srq_slots = 2, .cq_slots = 2, .wqe_bytes = 128, .pointers = 2 },
	  { true, 128, 1, 2, 1, 2, 1 } },
};

KUNIT_ARRAY_PARAM_DESC(card, cards, name);

static const struct mthca_limits *limits_of(struct kunit *test)
{
	return &((const struct card *)test->param_value)->limits;
}

static u32 power_from(u32 power, u32 least)
{
	while (power < least)
		power *= 2;
	return power;
}

static u32 library_depth(const struct mthca_limits *limits, u32 wqes)
{
	return limits->memfree && wqes ? power_from(1, wqes) : wqes;
}

static u32 fixed_bytes(enum ib_qp_type type)
{
	return type == IB_QPT_UD ? 64 : mthca_is_special(type) ? 48 : 32;
}

static void limits_follow_the_firmware(struct kunit *test)
{
	const struct card *card = test->param_value;
	struct mthca_limits limits;

	mthca_limits_init(&limits, &card->caps, card->limits.memfree);
	KUNIT_EXPECT_EQ(test, limits.memfree, card->limits.memfree);
	KUNIT_EXPECT_EQ(test, limits.wqe_bytes, card->limits.wqe_bytes);
	KUNIT_EXPECT_EQ(test, limits.qp_wr, card->limits.qp_wr);
	KUNIT_EXPECT_EQ(test, limits.sge, card->limits.sge);
	KUNIT_EXPECT_EQ(test, limits.srq_wr, card->limits.srq_wr);
	KUNIT_EXPECT_EQ(test, limits.srq_sge, card->limits.srq_sge);
	KUNIT_EXPECT_EQ(test, limits.cqe, card->limits.cqe);
}

static void check_recv(struct kunit *test, const struct mthca_ring_shape *shape, u32 wqes,
		       u32 sge)
{
	const struct mthca_limits *limits = limits_of(test);
	u32 stride = power_from(64, 16 + 16 * sge);

	KUNIT_ASSERT_EQ(test, shape->depth, library_depth(limits, wqes));
	KUNIT_ASSERT_EQ(test, 1U << shape->stride_shift, stride);
	KUNIT_ASSERT_EQ(test, shape->offset, 0);
	KUNIT_ASSERT_GE(test, shape->max_sge, sge);
	KUNIT_ASSERT_LE(test, shape->max_sge, limits->sge);
	KUNIT_ASSERT_LE(test, 16 + 16 * shape->max_sge, min(stride, limits->wqe_bytes));
}

static void check_qp(struct kunit *test, enum ib_qp_type type, const struct ib_qp_cap *cap)
{
	const struct mthca_limits *limits = limits_of(test);
	u32 units = max(cap->max_send_sge, (cap->max_inline_data + 4 + 15) / 16);
	u32 headers = mthca_is_special(type) ? 72 : 0;
	u32 stride = power_from(64, fixed_bytes(type) + 16 * units + headers);
	u32 room = (min(limits->wqe_bytes, stride - headers) - fixed_bytes(type)) / 16 * 16;
	struct mthca_excess excess;
	struct mthca_qp_shape shape;

	KUNIT_ASSERT_EQ(test, mthca_shape_qp(&shape, limits, type, cap, &excess), 0);
	check_recv(test, &shape.recv, cap->max_recv_wr, cap->max_recv_sge);

	KUNIT_ASSERT_EQ(test, shape.send.depth, library_depth(limits, cap->max_send_wr));
	KUNIT_ASSERT_EQ(test, 1U << shape.send.stride_shift, stride);
	KUNIT_ASSERT_EQ(test, shape.send.offset,
			roundup(shape.recv.depth << shape.recv.stride_shift, stride));
	KUNIT_ASSERT_EQ(test, mthca_ring_end(&shape.send),
			shape.send.offset + shape.send.depth * stride);
	KUNIT_ASSERT_EQ(test, shape.send.max_sge, min(room / 16, limits->sge));
	KUNIT_ASSERT_EQ(test, shape.max_inline, room - 4);
	KUNIT_ASSERT_GE(test, shape.send.max_sge, cap->max_send_sge);
	KUNIT_ASSERT_GE(test, shape.max_inline, cap->max_inline_data);
}

static const enum ib_qp_type types[] = {
	IB_QPT_RC, IB_QPT_UC, IB_QPT_UD, IB_QPT_SMI, IB_QPT_GSI
};

static void every_wqe_size(struct kunit *test)
{
	const struct mthca_limits *limits = limits_of(test);
	u32 i, sge, bytes;

	for (i = 0; i < ARRAY_SIZE(types); i++) {
		u32 most_inline = limits->wqe_bytes - fixed_bytes(types[i]) - 4;

		for (sge = 0; sge <= limits->sge; sge++)
			check_qp(test, types[i],
				 &(struct ib_qp_cap){ 1, 1, sge, limits->sge - sge });
		for (bytes = 0; bytes <= most_inline; bytes++)
			check_qp(test, types[i], &(struct ib_qp_cap){ 1, 1, 1, 1, bytes });
		check_qp(test, types[i], &(struct ib_qp_cap){
			limits->qp_wr, limits->qp_wr, limits->sge, limits->sge, most_inline
		});
	}
}

static void every_small_depth(struct kunit *test)
{
	const struct mthca_limits *limits = limits_of(test);
	u32 most = min(limits->qp_wr, 33U);
	u32 sends, receives;

	for (sends = 0; sends <= most; sends++)
		for (receives = 0; receives <= most; receives++)
			check_qp(test, IB_QPT_RC,
				 &(struct ib_qp_cap){ sends, receives, limits->sge, 1 });
}

static void expect_excess(struct kunit *test, const struct mthca_excess *excess,
			  const char *what, u32 asked, u32 limit)
{
	KUNIT_EXPECT_STREQ(test, excess->what, what);
	KUNIT_EXPECT_EQ(test, excess->asked, asked);
	KUNIT_EXPECT_EQ(test, excess->limit, limit);
}

static void qp_beyond_a_limit(struct kunit *test)
{
	const struct mthca_limits *limits = limits_of(test);
	struct mthca_qp_shape shape;
	struct mthca_excess excess;
	struct ib_qp_cap cap;
	const struct {
		const char *name;
		u32 *value;
		u32 limit;
	} rows[] = {
		{ "max_send_wr", &cap.max_send_wr, limits->qp_wr },
		{ "max_recv_wr", &cap.max_recv_wr, limits->qp_wr },
		{ "max_send_sge", &cap.max_send_sge, limits->sge },
		{ "max_recv_sge", &cap.max_recv_sge, limits->sge },
		{ "max_inline_data", &cap.max_inline_data, limits->wqe_bytes - 68 },
	};
	unsigned int i, huge;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		for (huge = 0; huge < 2; huge++) {
			cap = (struct ib_qp_cap){};
			*rows[i].value = huge ? U32_MAX : rows[i].limit + 1;
			KUNIT_ASSERT_EQ(test, -EINVAL,
					mthca_shape_qp(&shape, limits, IB_QPT_UD, &cap, &excess));
			expect_excess(test, &excess, rows[i].name, *rows[i].value, rows[i].limit);
		}
	}
}

static void srq_keeps_a_spare_slot(struct kunit *test)
{
	const struct mthca_limits *limits = limits_of(test);
	const struct card *card = test->param_value;
	struct mthca_ring_shape shape;
	struct mthca_excess excess;
	struct ib_srq_attr attr;
	u32 wqes;

	for (wqes = 0; wqes <= 18; wqes++) {
		attr.max_wr = wqes < 18 ? min(wqes, limits->srq_wr) : limits->srq_wr;
		for (attr.max_sge = 0; attr.max_sge <= limits->srq_sge; attr.max_sge++) {
			KUNIT_ASSERT_EQ(test, mthca_shape_srq(&shape, limits, &attr, &excess), 0);
			check_recv(test, &shape, attr.max_wr + 1, attr.max_sge);
			KUNIT_ASSERT_LE(test, shape.depth, card->caps.srq_slots);
			KUNIT_ASSERT_LE(test, shape.stride_shift, 9);
		}
	}

	KUNIT_ASSERT_EQ(test, mthca_shape_srq(&shape, limits, &attr, &excess), -EINVAL);
	expect_excess(test, &excess, "max_sge", limits->srq_sge + 1, limits->srq_sge);
	attr = (struct ib_srq_attr){ .max_wr = limits->srq_wr + 1 };
	KUNIT_ASSERT_EQ(test, mthca_shape_srq(&shape, limits, &attr, &excess), -EINVAL);
	expect_excess(test, &excess, "max_wr", limits->srq_wr + 1, limits->srq_wr);
}

#define MAX_CQE 131071

static void cq_depth_is_one_below_a_power_of_two(struct kunit *test)
{
	u32 entries;

	for (entries = 1; entries <= MAX_CQE; entries += 1 + entries / 1024)
		KUNIT_ASSERT_EQ(test, mthca_cq_depth_for(entries), power_from(2, entries + 1) - 1);
	KUNIT_EXPECT_EQ(test, mthca_cq_depth_for(16000), 16383);
	KUNIT_EXPECT_EQ(test, mthca_cq_depth_for(MAX_CQE), MAX_CQE);
}

static void autosize_examples(struct kunit *test)
{
	static const struct {
		u32 depth, demand, least, wanted;
	} rows[] = {
		{ 4095, 500 * 32, 3200, 16383 }, { 16383, 100 * 32, 3200, 4095 },
		{ 4095, 4095, 1, 4095 }, { 4095, 4096, 1, 8191 },
		{ 16383, 4096, 1, 16383 }, { 16383, 4095, 1, 4095 },
		{ 16383, 0, 100, 127 }, { 16383, 0, 16000, 16383 },
		{ 63, U32_MAX, 1, MAX_CQE }, { 63, 0, 1, 1 },
		/* An explicit resize went below the floor. */
		{ 63, 0, 16000, 63 }, { 63, 64, 16000, 16383 },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++)
		KUNIT_EXPECT_EQ_MSG(test, rows[i].wanted,
				    mthca_cq_autosize_depth(rows[i].depth, rows[i].demand,
							    rows[i].least, MAX_CQE),
				    "row %u", i);
}

static void autosize_holds_the_demand_and_settles(struct kunit *test)
{
	const u32 most = 255;
	u32 depth, demand, least;

	for (depth = 3; depth <= most; depth = 2 * depth + 1) {
		for (least = 1; least <= depth; least += 1 + least / 4) {
			for (demand = 0; demand <= most + 2; demand++) {
				u32 next = mthca_cq_autosize_depth(depth, demand, least, most);

				KUNIT_ASSERT_TRUE(test, is_power_of_2(next + 1));
				KUNIT_ASSERT_GE(test, next, clamp(demand, least, most));
				KUNIT_ASSERT_LE(test, next, most);
				KUNIT_ASSERT_EQ(test, next,
						mthca_cq_autosize_depth(next, demand, least, most));
			}
			/* What makes a CQ grow can come and go at no further cost. */
			KUNIT_ASSERT_EQ(test, depth,
					mthca_cq_autosize_depth(depth, depth / 2, least, most));
		}
	}
}

static struct kunit_case geometry_cases[] = {
	KUNIT_CASE_PARAM(limits_follow_the_firmware, card_gen_params),
	KUNIT_CASE_PARAM(every_wqe_size, card_gen_params),
	KUNIT_CASE_PARAM(every_small_depth, card_gen_params),
	KUNIT_CASE_PARAM(qp_beyond_a_limit, card_gen_params),
	KUNIT_CASE_PARAM(srq_keeps_a_spare_slot, card_gen_params),
	KUNIT_CASE(cq_depth_is_one_below_a_power_of_two),
	KUNIT_CASE(autosize_examples),
	KUNIT_CASE(autosize_holds_the_demand_and_settles),
	{}
};

static struct kunit_suite geometry_suite = {
	.name = "mthca_geometry",
	.test_cases = geometry_cases,
};

kunit_test_suite(geometry_suite);
