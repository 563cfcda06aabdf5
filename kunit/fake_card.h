/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The real verbs, on a card that takes every command and completes what a test tells it to. */
#ifndef MTHCA_KUNIT_FAKE_CARD_H
#define MTHCA_KUNIT_FAKE_CARD_H

#include "fake_cq.h"
#include "verbs/qp/qp.h"

#define FAKE_QPS	4
#define FAKE_SGES	3
/* The fake card takes a ring to be as large as its memory, which is whole pages. */
#define FAKE_CQ_ENTRIES	((u32)PAGE_SIZE / FAKE_CQE_SIZE - 1)

/**
 * struct fake_card - a card with one CQ
 * @test: the running test, whose parameter is the generation
 * @hca: the driver's resources
 * @log: and its counters
 * @timeout_ms: for commands
 * @dev: the RDMA device, which is not registered
 * @pd: for all objects
 * @cq: for all queues
 * @qps: NULL where none has been made
 * @ring: the card's side of @cq
 * @doorbells: the kernel's UAR
 * @refused: the opcode of a command that fails
 * @control: the command register's last dword
 * @on_resize: acts during the next RESIZE_CQ, before the card changes rings
 */
struct fake_card {
	struct kunit *test;
	struct mthca_hca hca;
	struct mthca_log log;
	u32 timeout_ms;
	struct mthca_dev *dev;
	struct mthca_pd pd;
	struct mthca_cq cq;
	struct mthca_qp *qps[FAKE_QPS];

	struct fake_cq ring;
	__be32 doorbells[16] __aligned(8);
	u32 refused;
	u32 control;
	void (*on_resize)(struct fake_card *card);
};

#define GENERATIONS_CASE(name) KUNIT_CASE_PARAM(name, fake_generation_gen_params)

struct fake_card *mthca_fake_card(struct kunit *test);
struct mthca_qp *mthca_fake_qp(struct fake_card *card, enum ib_qp_type type, u32 depth);
void mthca_fake_destroy_qp(struct fake_card *card, struct mthca_qp *qp);
void mthca_fake_send(struct fake_card *card, struct mthca_qp *qp, u64 id, unsigned int flags);
void mthca_fake_recv(struct fake_card *card, struct mthca_qp *qp, u64 id);
struct mthca_cqe *mthca_fake_complete(struct fake_card *card, struct mthca_wq *wq, u32 index);
void mthca_fake_fail(struct fake_card *card, struct mthca_wq *wq, u32 index, u8 syndrome);
void mthca_fake_sync(struct fake_card *card);
void mthca_fake_expect(struct fake_card *card, enum ib_wc_status status, u64 first, u32 count);
void mthca_fake_expect_empty(struct fake_card *card);

static const struct fake_generation {
	const char *name;
	bool memfree;
} fake_generations[] = { { "Tavor mode", false }, { "mem-free", true } };

__maybe_unused KUNIT_ARRAY_PARAM_DESC(fake_generation, fake_generations, name);

static inline bool fake_is_memfree(const struct fake_card *card)
{
	return card->hca.chip->memfree;
}

static inline u32 fake_doorbell(const struct fake_card *card, unsigned int offset)
{
	return be32_to_cpu(card->doorbells[offset / sizeof(u32)]);
}

static inline s64 fake_card_counter(struct fake_card *card, enum mthca_counter which)
{
	return atomic64_read(&card->log.counters[which]);
}

#endif
