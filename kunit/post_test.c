// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting: what the card is told, and when. */

#include "fake_card.h"
#include "verbs/qp/ah.h"

#define SEND_DOORBELL	0x10
#define RECV_DOORBELL	0x18
#define NEW_DOORBELL	0x80
#define LONG_LIST	300

static struct ib_sge sges[FAKE_SGES + 1] = {
	{ 0x0102030405060708, 0x11, 0xa1a2a3a4 }, { 0x1000, 0x7fffffff, 0xb1 }, { 0x2000, 1, 0xc1 },
};

static void compare_writers(struct fake_card *card, struct mthca_qp *qp, struct ib_send_wr *wr,
			    const union mthca_av *av)
{
	struct mthca_slot *posted = qp->sq.next;
	struct mthca_bad_send bad;
	u64 room[32] = {};
	struct mthca_slot written = { (struct mthca_wqe *)room };
	int err = mthca_write_send(&written, &qp->rules, wr, av, &bad);
	size_t size = written.size * MTHCA_WQE_UNIT;

	memset(&posted->wqe->flags, 0, BIT(qp->sq.shape.stride_shift) - 8);
	KUNIT_ASSERT_EQ(card->test, ib_post_send(&qp->ibqp, wr, NULL), err);
	if (err)
		return;

	KUNIT_ASSERT_MEMEQ(card->test, &posted->wqe->flags, room + 1, size - 8);
	KUNIT_ASSERT_EQ(card->test, posted->completion, written.completion);
	KUNIT_ASSERT_EQ(card->test, fake_doorbell(card, SEND_DOORBELL) & 0x3f, written.opcode);
	KUNIT_ASSERT_EQ(card->test, fake_doorbell(card, SEND_DOORBELL + 4),
			qp->qpn << 8 | written.size);
}

/* The suite mthca_wqe checks the writer of rare requests, byte for byte. */
static void common_requests_are_written_like_rare_ones(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *connected = mthca_fake_qp(card, IB_QPT_RC, 64);
	struct mthca_qp *datagrams = mthca_fake_qp(card, IB_QPT_UD, 64);
	struct mthca_ah *ah = test_alloc(test, sizeof(*ah));
	struct ib_send_wr wr = { .sg_list = sges, .ex.imm_data = cpu_to_be32(0xcafe) };

	ah->av.key = cpu_to_be32(0x1234);
	for (wr.opcode = 0; wr.opcode <= IB_WR_RDMA_READ; wr.opcode++) {
		for (wr.num_sge = 0; wr.num_sge <= FAKE_SGES; wr.num_sge++) {
			struct ib_rdma_wr rdma = { wr, 0x1122334455667788, 0x99aabbcc };
			struct ib_ud_wr ud = { wr, &ah->ibah, .remote_qpn = 7, .remote_qkey = 9 };

			rdma.wr.send_flags = wr.num_sge * IB_SEND_SIGNALED;
			ud.wr.send_flags = rdma.wr.send_flags | IB_SEND_IP_CSUM;
			compare_writers(card, connected, &rdma.wr, NULL);
			compare_writers(card, datagrams, &ud.wr, &ah->av);
		}
	}
}

static struct ib_send_wr *make_list(struct kunit *test, u32 length)
{
	struct ib_send_wr *list = test_alloc(test, length * sizeof(*list));
	u32 i;

	for (i = 0; i < length; i++)
		list[i] = (struct ib_send_wr){ i + 1 < length ? &list[i + 1] : NULL,
					       .sg_list = sges, .num_sge = 1,
					       .opcode = IB_WR_SEND };
	return list;
}

static void a_refusal_ends_the_list_and_leaves_no_link(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);
	struct ib_send_wr *list = make_list(test, 4);
	struct mthca_slot *slots = qp->sq.slots;
	const struct ib_send_wr *bad = NULL;

	list[0].send_flags = IB_SEND_FENCE;
	list[2].num_sge = 60;
	KUNIT_EXPECT_EQ(test, ib_post_send(&qp->ibqp, list, &bad), -EINVAL);
	KUNIT_EXPECT_PTR_EQ(test, bad, &list[2]);

	KUNIT_EXPECT_EQ(test, be32_to_cpu(slots[7].wqe->next_size), NEW_DOORBELL | 0x40 | 2);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(slots[0].wqe->next), slots[1].address | 0x0a);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(slots[0].wqe->next_size),
			fake_is_memfree(card) ? NEW_DOORBELL | 2 : 2);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(slots[1].wqe->next_size), 0);
	KUNIT_EXPECT_EQ(test, fake_doorbell(card, SEND_DOORBELL),
			(fake_is_memfree(card) ? 2 << 24 : slots[0].address) | 0x20 | 0x0a);
}

static void a_long_list_takes_a_second_doorbell_if_mem_free(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, LONG_LIST);
	u32 last = fake_is_memfree(card) ? (LONG_LIST - 255) << 24 | 255 << 8 :
					   qp->sq.slots->address;

	KUNIT_EXPECT_EQ(test, ib_post_send(&qp->ibqp, make_list(test, LONG_LIST), NULL), 0);
	KUNIT_EXPECT_EQ(test, fake_doorbell(card, SEND_DOORBELL), last | 0x0a);
	/* In Tavor mode the list fills the ring, and must not become a circle. */
	KUNIT_EXPECT_EQ(test, be32_to_cpu(qp->sq.slots[LONG_LIST - 1].wqe->next_size), 0);
}

static void a_rare_request_and_those_behind_it_take_a_doorbell_of_their_own(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 8);
	struct ib_send_wr *list = make_list(test, 5);
	struct mthca_slot *slots = qp->sq.slots;
	u32 i;

	list[2].send_flags = IB_SEND_FENCE;
	KUNIT_EXPECT_EQ(test, ib_post_send(&qp->ibqp, list, NULL), 0);
	for (i = 1; i < 5; i++)
		KUNIT_EXPECT_EQ(test, be32_to_cpu(slots[i - 1].wqe->next_size),
				(i == 2 ? 0x40 : 0) | 2 |
				(i == 2 || fake_is_memfree(card) ? NEW_DOORBELL : 0));
	KUNIT_EXPECT_EQ(test, fake_doorbell(card, SEND_DOORBELL),
			(fake_is_memfree(card) ? 3 << 24 | 2 << 8 : slots[2].address) | 0x2a);
}

static void a_full_queue_refuses_until_a_completion_is_polled(struct kunit *test)
{
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 2);

	mthca_fake_send(card, qp, 0, 0);
	mthca_fake_send(card, qp, 1, IB_SEND_SIGNALED);
	mthca_fake_complete(card, &qp->sq, 1);
	KUNIT_EXPECT_EQ(test, ib_post_send(&qp->ibqp, make_list(test, 1), NULL), -ENOMEM);
	mthca_fake_expect(card, IB_WC_SUCCESS, 1, 1);
	KUNIT_EXPECT_EQ(test, ib_post_send(&qp->ibqp, make_list(test, 2), NULL), 0);
}

/* Where a list ends is remembered, and a longer one that is refused writes over that. */
static void a_receive_ends_where_its_list_does(struct kunit *test)
{
	struct ib_sge too_long[] = { { 1, U32_MAX }, { 2, 2 }, { 3, 3 } };
	const struct ib_recv_wr refused = { .sg_list = too_long, .num_sge = 3 };
	struct fake_card *card = mthca_fake_card(test);
	struct mthca_qp *qp = mthca_fake_qp(card, IB_QPT_RC, 1);
	struct mthca_pointer *pointers = mthca_first_pointer(qp->rq.slots->wqe);

	mthca_fake_recv(card, qp, 1);
	mthca_fake_complete(card, &qp->rq, 0);
	mthca_fake_expect(card, IB_WC_SUCCESS, 1, 1);
	KUNIT_EXPECT_EQ(test, ib_post_recv(&qp->ibqp, &refused, NULL), -EINVAL);
	mthca_fake_recv(card, qp, 2);

	KUNIT_EXPECT_EQ(test, be64_to_cpu(pointers[0].address), 2);
	if (fake_is_memfree(card)) {
		KUNIT_EXPECT_EQ(test, be32_to_cpu(pointers[1].key), 0x100);
		KUNIT_EXPECT_EQ(test, be32_to_cpu(pointers[1].length), 0);
		KUNIT_EXPECT_EQ(test, be32_to_cpu(qp->rq.record->counter), 2);
	} else {
		KUNIT_EXPECT_EQ(test, fake_doorbell(card, RECV_DOORBELL), 2);
	}
}

static struct kunit_case post_cases[] = {
	GENERATIONS_CASE(common_requests_are_written_like_rare_ones),
	GENERATIONS_CASE(a_refusal_ends_the_list_and_leaves_no_link),
	GENERATIONS_CASE(a_long_list_takes_a_second_doorbell_if_mem_free),
	GENERATIONS_CASE(a_rare_request_and_those_behind_it_take_a_doorbell_of_their_own),
	GENERATIONS_CASE(a_full_queue_refuses_until_a_completion_is_polled),
	GENERATIONS_CASE(a_receive_ends_where_its_list_does),
	{}
};

static struct kunit_suite post_suite = {
	.name = "mthca_post",
	.test_cases = post_cases,
};

kunit_test_suite(post_suite);
