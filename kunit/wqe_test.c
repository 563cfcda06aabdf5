// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* WQEs, byte for byte. */

#include "fake_buf.h"

#include "queue/wqe.h"

#define SLOT_BYTES	256
#define DIRT		0xa5a5a5a5
#define MAX_SGE		4
#define MAX_INLINE	60

#define IMMEDIATE	0xcafef00d

struct unit {
	u32 dwords[4];
};

#define UNIT(...)	(&(const struct unit){ { __VA_ARGS__ } })
#define HEADER(...)	UNIT(DIRT, DIRT, __VA_ARGS__)
#define REMOTE_SEGMENT	UNIT(0x01020304, 0x05060708, 0x0a0b0c0d, 0)
#define FIRST_POINTER	UNIT(8, 0x11111111, 0x12345678, 0x9abcdef0)
#define SECOND_POINTER	UNIT(0x7fffffff, 0x22222222, 0, 0x1000)

#define EXPECT_UNITS(test, ...) do {				\
	const struct unit *units[] = { __VA_ARGS__ };		\
								\
	expect_units(test, units, ARRAY_SIZE(units));		\
} while (0)

struct fixture {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
		struct ib_ud_wr ud;
	};
	struct ib_sge sges[MAX_SGE];
	struct mthca_send_rules rules;
	struct mthca_slot slot;
	struct mthca_bad_send bad;
	union mthca_av av;
};

static struct fixture *prepare(struct kunit *test, enum ib_qp_type type,
			       enum ib_wr_opcode opcode, int num_sge)
{
	struct fixture *f = test->priv;
	struct mthca_wqe *wqe = f->slot.wqe;
	const struct mthca_qp_shape shape = { .send.max_sge = MAX_SGE, .max_inline = MAX_INLINE };
	unsigned int i;

	memset(f, 0, sizeof(*f));
	memset((u8 *)wqe, (u8)DIRT, SLOT_BYTES);
	f->slot.wqe = wqe;
	mthca_send_rules_init(&f->rules, type, &shape, false);
	f->sges[0] = (struct ib_sge){ 0x123456789abcdef0, 8, 0x11111111 };
	f->sges[1] = (struct ib_sge){ 0x1000, 0x7fffffff, 0x22222222 };
	f->wr = (struct ib_send_wr){ .opcode = opcode, .sg_list = f->sges, .num_sge = num_sge };
	f->wr.ex.imm_data = cpu_to_be32(IMMEDIATE);

	if (type == IB_QPT_UD) {
		for (i = 0; i < sizeof(f->av); i++)
			((u8 *)&f->av)[i] = i;
		f->ud.remote_qpn = 0xff123456;
		f->ud.remote_qkey = 0x80010000;
	} else if (opcode == IB_WR_RDMA_WRITE || opcode == IB_WR_RDMA_WRITE_WITH_IMM ||
		   opcode == IB_WR_RDMA_READ) {
		f->rdma.remote_addr = 0x0102030405060708;
		f->rdma.rkey = 0x0a0b0c0d;
	} else {
		f->atomic.remote_addr = 0x0102030405060708;
		f->atomic.rkey = 0x0a0b0c0d;
		f->atomic.compare_add = 0xc1c2c3c4c5c6c7c8;
		f->atomic.swap = 0x5152535455565758;
	}
	if (opcode == IB_WR_MASKED_ATOMIC_CMP_AND_SWP) {
		f->atomic.compare_add_mask = U64_MAX;
		f->atomic.swap_mask = U64_MAX;
	}
	return f;
}

static int build(struct fixture *f)
{
	return mthca_write_send(&f->slot, &f->rules, &f->wr,
				f->rules.type == IB_QPT_UD ? &f->av : NULL, &f->bad);
}

/* The rest of the slot must be as it was. */
static void expect_units(struct kunit *test, const struct unit **units, size_t count)
{
	struct fixture *f = test->priv;
	const __be32 *found = (const __be32 *)f->slot.wqe;
	size_t i;

	for (i = 0; i < SLOT_BYTES / 4; i++)
		KUNIT_ASSERT_EQ_MSG(test, be32_to_cpu(found[i]),
				    i / 4 < count ? units[i / 4]->dwords[i % 4] : DIRT,
				    "offset %#zx, opcode %d", 4 * i, f->wr.opcode);
}

static void expect_built(struct kunit *test, u8 size)
{
	struct fixture *f = test->priv;

	KUNIT_ASSERT_EQ(test, build(f), 0);
	KUNIT_EXPECT_EQ(test, f->slot.size, size);
}

/* A refused request must leave the slot's link alone: the card may read it. */
static void expect_refused(struct kunit *test)
{
	struct fixture *f = test->priv;

	f->bad.problem = "left over";
	KUNIT_ASSERT_EQ(test, build(f), -EINVAL);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(f->slot.wqe->next), DIRT);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(f->slot.wqe->next_size), DIRT);
}

static void expect_problem(struct kunit *test, const char *word)
{
	struct fixture *f = test->priv;

	expect_refused(test);
	KUNIT_ASSERT_NOT_NULL(test, f->bad.problem);
	KUNIT_EXPECT_NOT_NULL_MSG(test, strstr(f->bad.problem, word), "%s", f->bad.problem);
}

static void expect_excess(struct kunit *test, const char *what, u64 asked, u64 limit)
{
	struct fixture *f = test->priv;

	expect_refused(test);
	KUNIT_ASSERT_NULL(test, f->bad.problem);
	KUNIT_EXPECT_STREQ(test, f->bad.excess.what, what);
	KUNIT_EXPECT_EQ(test, f->bad.excess.asked, asked);
	KUNIT_EXPECT_EQ(test, f->bad.excess.limit, limit);
}

static void send(struct kunit *test)
{
	prepare(test, IB_QPT_RC, IB_WR_SEND_WITH_IMM, 2);
	expect_built(test, 3);
	EXPECT_UNITS(test, HEADER(0x01, IMMEDIATE), FIRST_POINTER, SECOND_POINTER);

	prepare(test, IB_QPT_UC, IB_WR_SEND_WITH_IMM, 0);
	expect_built(test, 1);
	EXPECT_UNITS(test, HEADER(0x01, IMMEDIATE));
}

static void send_flags(struct kunit *test)
{
	static const struct {
		enum ib_qp_type type;
		unsigned int flags;
		u32 dword;
		u8 size;
	} rows[] = {
		{ IB_QPT_RC, IB_SEND_SIGNALED, 0x09, 1 },
		{ IB_QPT_RC, IB_SEND_SOLICITED, 0x03, 1 },
		{ IB_QPT_RC, IB_SEND_FENCE, 0x01, 0x41 },
		{ IB_QPT_RC, IB_SEND_IP_CSUM, 0x01, 1 },
		{ IB_QPT_UD, IB_SEND_IP_CSUM, 0x31, 4 },
		{ IB_QPT_UD, ~0, 0x3b, 0x44 },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		struct fixture *f = prepare(test, rows[i].type, IB_WR_SEND, 0);

		f->wr.send_flags = rows[i].flags;
		expect_built(test, rows[i].size);
		KUNIT_EXPECT_EQ(test, be32_to_cpu(f->slot.wqe->flags), rows[i].dword);
	}
}

static void rdma(struct kunit *test)
{
	prepare(test, IB_QPT_UC, IB_WR_RDMA_WRITE_WITH_IMM, 1);
	expect_built(test, 3);
	EXPECT_UNITS(test, HEADER(0x01, IMMEDIATE), REMOTE_SEGMENT, FIRST_POINTER);

	/* What is read has to go somewhere, so it cannot be inline. */
	prepare(test, IB_QPT_RC, IB_WR_RDMA_READ, 2)->wr.send_flags = IB_SEND_INLINE;
	expect_built(test, 4);
	EXPECT_UNITS(test, HEADER(0x01, IMMEDIATE), REMOTE_SEGMENT, FIRST_POINTER,
		     SECOND_POINTER);
}

static void atomics(struct kunit *test)
{
	unsigned int masked;

	for (masked = 0; masked < 2; masked++) {
		prepare(test, IB_QPT_RC,
			masked ? IB_WR_MASKED_ATOMIC_CMP_AND_SWP : IB_WR_ATOMIC_CMP_AND_SWP, 1);
		expect_built(test, 4);
		EXPECT_UNITS(test, HEADER(0x01, IMMEDIATE), REMOTE_SEGMENT,
			     UNIT(0x51525354, 0x55565758, 0xc1c2c3c4, 0xc5c6c7c8), FIRST_POINTER);

		prepare(test, IB_QPT_RC,
			masked ? IB_WR_MASKED_ATOMIC_FETCH_AND_ADD : IB_WR_ATOMIC_FETCH_AND_ADD, 1);
		expect_built(test, 4);
		EXPECT_UNITS(test, HEADER(0x01, IMMEDIATE), REMOTE_SEGMENT,
			     UNIT(0xc1c2c3c4, 0xc5c6c7c8, 0, 0), FIRST_POINTER);
	}
}

static void impossible_atomics(struct kunit *test)
{
	prepare(test, IB_QPT_RC, IB_WR_ATOMIC_CMP_AND_SWP, 0);
	expect_problem(test, "one SGE");
	prepare(test, IB_QPT_RC, IB_WR_ATOMIC_FETCH_AND_ADD, 2);
	expect_problem(test, "one SGE");
	prepare(test, IB_QPT_RC, IB_WR_ATOMIC_FETCH_AND_ADD, 1)->sges[0].length = 0;
	expect_problem(test, "8 bytes");
	prepare(test, IB_QPT_RC, IB_WR_MASKED_ATOMIC_FETCH_AND_ADD, 1)->atomic.compare_add_mask = 1;
	expect_problem(test, "carry");
	prepare(test, IB_QPT_RC, IB_WR_MASKED_ATOMIC_CMP_AND_SWP, 1)->atomic.swap_mask--;
	expect_problem(test, "mask");
	prepare(test, IB_QPT_RC, IB_WR_MASKED_ATOMIC_CMP_AND_SWP, 1)->atomic.compare_add_mask--;
	expect_problem(test, "mask");
}

static void datagram(struct kunit *test)
{
	prepare(test, IB_QPT_UD, IB_WR_SEND_WITH_IMM, 1);
	expect_built(test, 5);
	EXPECT_UNITS(test, HEADER(0x01, IMMEDIATE),
		     UNIT(0x00010203, 0x04050607, 0x08090a0b, 0x0c0d0e0f),
		     UNIT(0x10111213, 0x14151617, 0x18191a1b, 0x1c1d1e1f),
		     UNIT(0x00123456, 0x80010000, DIRT, DIRT), FIRST_POINTER);
}

static void each_service_has_its_opcodes(struct kunit *test)
{
	static const enum ib_qp_type types[] = { IB_QPT_RC, IB_QPT_UC, IB_QPT_UD };
	/* Each opcode works on the first so many of those. */
	static const struct {
		u8 types, opcode, completion;
	} wanted[IB_WR_RESERVED10 + 1] = {
		[IB_WR_SEND] = { 3, 0x0a, IB_WC_SEND },
		[IB_WR_SEND_WITH_IMM] = { 3, 0x0b, IB_WC_SEND },
		[IB_WR_SEND_WITH_INV] = { 1, 0x0a, IB_WC_SEND },
		[IB_WR_RDMA_WRITE] = { 2, 0x08, IB_WC_RDMA_WRITE },
		[IB_WR_RDMA_WRITE_WITH_IMM] = { 2, 0x09, IB_WC_RDMA_WRITE },
		[IB_WR_RDMA_READ] = { 1, 0x10, IB_WC_RDMA_READ },
		[IB_WR_ATOMIC_CMP_AND_SWP] = { 1, 0x11, IB_WC_COMP_SWAP },
		[IB_WR_ATOMIC_FETCH_AND_ADD] = { 1, 0x12, IB_WC_FETCH_ADD },
		[IB_WR_MASKED_ATOMIC_CMP_AND_SWP] = { 1, 0x11, IB_WC_MASKED_COMP_SWAP },
		[IB_WR_MASKED_ATOMIC_FETCH_AND_ADD] = { 1, 0x12, IB_WC_MASKED_FETCH_ADD },
	};
	unsigned int opcode, i;

	for (opcode = 0; opcode < ARRAY_SIZE(wanted); opcode++) {
		for (i = 0; i < ARRAY_SIZE(types); i++) {
			struct fixture *f = prepare(test, types[i], opcode, 1);

			if (i >= wanted[opcode].types) {
				expect_problem(test, "opcode");
				continue;
			}
			KUNIT_ASSERT_EQ_MSG(test, build(f), 0, "opcode %u", opcode);
			KUNIT_EXPECT_EQ(test, f->slot.opcode, wanted[opcode].opcode);
			KUNIT_EXPECT_EQ(test, f->slot.completion, wanted[opcode].completion);
		}
	}
}

static void length_zero_means_2_gib(struct kunit *test)
{
	struct fixture *f = prepare(test, IB_QPT_RC, IB_WR_SEND, 4);

	f->sges[0].length = 0;
	f->sges[3] = (struct ib_sge){ 0x2000, SZ_2G, 0x33 };
	expect_built(test, 3);
	EXPECT_UNITS(test, HEADER(0x01, IMMEDIATE), SECOND_POINTER, UNIT(0, 0x33, 0, 0x2000));

	f->sges[3].length++;
	expect_excess(test, "SGE length", SZ_2G + 1ULL, SZ_2G);
}

static void too_many_sges(struct kunit *test)
{
	unsigned int flags;

	for (flags = 0; flags <= IB_SEND_INLINE; flags += IB_SEND_INLINE) {
		prepare(test, IB_QPT_RC, IB_WR_SEND, MAX_SGE + 1)->wr.send_flags = flags;
		expect_excess(test, "num_sge", MAX_SGE + 1, MAX_SGE);
		prepare(test, IB_QPT_RC, IB_WR_SEND, -1)->wr.send_flags = flags;
		expect_excess(test, "num_sge", U32_MAX, MAX_SGE);
	}
}

static struct fixture *prepare_inline(struct kunit *test, enum ib_wr_opcode opcode,
				      u32 first, u32 second)
{
	static const char text[MAX_INLINE] = "abcdefgh";
	struct fixture *f = prepare(test, IB_QPT_RC, opcode, 2);

	f->wr.send_flags = IB_SEND_INLINE;
	f->sges[0] = (struct ib_sge){ (uintptr_t)text, first };
	f->sges[1] = (struct ib_sge){ (uintptr_t)text, second };
	return f;
}

static void inline_data(struct kunit *test)
{
	u32 bytes;

	prepare_inline(test, IB_WR_RDMA_WRITE, 3, 2);
	expect_built(test, 3);
	EXPECT_UNITS(test, HEADER(0x01, IMMEDIATE), REMOTE_SEGMENT,
		     UNIT(0x80000005, 0x61626361, 0x62a5a5a5, DIRT));

	prepare_inline(test, IB_WR_SEND, 0, 0);
	expect_built(test, 1);
	for (bytes = 1; bytes <= MAX_INLINE; bytes++) {
		prepare_inline(test, IB_WR_SEND, bytes / 2, bytes - bytes / 2);
		expect_built(test, 1 + (4 + bytes + 15) / 16);
	}

	prepare_inline(test, IB_WR_SEND, MAX_INLINE, 1);
	expect_excess(test, "inline data", MAX_INLINE + 1, MAX_INLINE);
	prepare_inline(test, IB_WR_SEND, U32_MAX, 2);
	expect_excess(test, "inline data", U32_MAX + 2ULL, MAX_INLINE);
}

static void no_op(struct kunit *test)
{
	struct fixture *f = prepare(test, IB_QPT_RC, IB_WR_LOCAL_INV, 1);

	f->wr.send_flags = IB_SEND_SIGNALED | IB_SEND_SOLICITED | IB_SEND_FENCE;
	f->slot.opcode = 0x0a;
	mthca_write_nop(&f->slot, &f->rules, &f->wr, IB_WC_LOCAL_INV);
	EXPECT_UNITS(test, HEADER(0x09, 0));
	KUNIT_EXPECT_EQ(test, f->slot.opcode, 0);
	KUNIT_EXPECT_EQ(test, f->slot.size, 0x41);
	KUNIT_EXPECT_EQ(test, f->slot.completion, IB_WC_LOCAL_INV);
}

static void scatter(struct kunit *test, int num_sge, bool memfree)
{
	struct fixture *f = prepare(test, IB_QPT_RC, IB_WR_SEND, 0);
	struct mthca_pointer *end;
	u8 ended = 0;

	f->sges[2] = f->sges[0];
	end = mthca_write_list(mthca_first_pointer(f->slot.wqe), f->sges, num_sge, 3,
			       &f->bad.excess);
	KUNIT_ASSERT_NOT_NULL(test, end);
	mthca_end_list_after(f->slot.wqe, &ended, num_sge, 3, memfree);
}

static void only_a_short_scatter_list_is_terminated(struct kunit *test)
{
	scatter(test, 0, true);
	EXPECT_UNITS(test, HEADER(DIRT, DIRT), UNIT(0, 0x100, 0, 0));
	scatter(test, 2, false);
	EXPECT_UNITS(test, HEADER(DIRT, DIRT), FIRST_POINTER, SECOND_POINTER, UNIT(0, 1, 0, 0));
	scatter(test, 3, true);
	EXPECT_UNITS(test, HEADER(DIRT, DIRT), FIRST_POINTER, SECOND_POINTER, FIRST_POINTER);
}

static int wqe_init(struct kunit *test)
{
	struct fixture *f = test_alloc(test, sizeof(*f));

	f->slot.wqe = test_alloc(test, SLOT_BYTES);
	test->priv = f;
	return 0;
}

static struct kunit_case wqe_cases[] = {
	KUNIT_CASE(send),
	KUNIT_CASE(send_flags),
	KUNIT_CASE(rdma),
	KUNIT_CASE(atomics),
	KUNIT_CASE(impossible_atomics),
	KUNIT_CASE(datagram),
	KUNIT_CASE(each_service_has_its_opcodes),
	KUNIT_CASE(length_zero_means_2_gib),
	KUNIT_CASE(too_many_sges),
	KUNIT_CASE(inline_data),
	KUNIT_CASE(no_op),
	KUNIT_CASE(only_a_short_scatter_list_is_terminated),
	{}
};

static struct kunit_suite wqe_suite = {
	.name = "mthca_wqe",
	.init = wqe_init,
	.test_cases = wqe_cases,
};

kunit_test_suite(wqe_suite);
