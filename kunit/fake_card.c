// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The real verbs, on a card that takes every command and completes what a test tells it to. */

#include "fake_card.h"
#include "fake_firmware.h"
#include "verbs/qp/ah.h"
#include "verbs/verbs.h"

#define ENTRIES		256
#define BAD_PARAMETER	3
#define UAR		1

static struct fake_card *card_of(struct mthca_cmdq *cmdq)
{
	return container_of(cmdq, struct fake_card, hca.bus.cmdq);
}

static void change_rings(struct fake_card *card)
{
	typeof(card->on_resize) act = xchg(&card->on_resize, NULL);
	struct mthca_cq_ring *ring = card->cq.queue.ring;

	if (act)
		act(card);
	while (ring->next)
		ring = ring->next;
	mthca_fake_cq_resize(&card->ring, ring->buf);
}

static void take_command(struct mthca_cmdq *cmdq, const u32 *dwords)
{
	struct fake_card *card = card_of(cmdq);
	u32 opcode = dwords[6] & 0xfff;

	card->control = opcode == card->refused ? BAD_PARAMETER << 24 : 0;
	if (card->control)
		return;

	if (opcode == MTHCA_CMD_SW2HW_CQ)
		card->ring = (struct fake_cq){ card->cq.queue.ring->buf,
					       .memfree = fake_is_memfree(card) };
	else if (opcode == MTHCA_CMD_RESIZE_CQ)
		change_rings(card);
}

static u32 read_register(struct mthca_cmdq *cmdq, unsigned int offset)
{
	return offset == MTHCA_HCR_CONTROL ? card_of(cmdq)->control : 0;
}

static void stop_dma(struct mthca_cmdq *cmdq)
{
}

static const struct mthca_cmdq_ops ops = {
	.read = read_register,
	.write = take_command,
	.stop_dma = stop_dma,
};

static void start_tables(struct fake_card *card)
{
	const struct mthca_extent at = { .size = ENTRIES * 64, .entries = ENTRIES,
					 .entry_size = 64 };
	struct mthca_hca *hca = &card->hca;
	struct mthca_table *table;

	for (table = hca->tables; table < hca->tables + MTHCA_NR_TABLES; table++) {
		mthca_table_init(table, mthca_cmdq(hca), &at, fake_is_memfree(card));
		table->window = (void __iomem __force *)test_alloc(card->test, at.size);
		table->window_size = at.size;
	}
	hca->key_format = (struct mthca_key_format){ ilog2(ENTRIES), fake_is_memfree(card) };
	KUNIT_ASSERT_EQ(card->test,
			mthca_regions_init(&hca->regions, &hca->tables[MTHCA_TABLE_MPT],
					   &hca->tables[MTHCA_TABLE_MTT], hca->key_format, 0), 0);
	mthca_records_init(&hca->records, &hca->tables[MTHCA_TABLE_UAR_CONTEXT], UAR);
}

/* No event ever comes, and the SYNC_TPT worker runs only when a test says so. */
static void start_hca(struct fake_card *card)
{
	struct mthca_hca *hca = &card->hca;
	unsigned int i;

	hca->log = &card->log;
	hca->fast_reg = true;
	hca->caps = (struct mthca_caps){
		.min_page_shift = 12, .qp_depth = 512, .cq_slots = 4096, .wqe_bytes = 496,
		.pointers = 27, .ports = 1, .pkeys = 1, .reserved.qp = 2,
	};
	mthca_cmdq_init(mthca_cmdq(hca), card->log.dev, &card->log, &ops, &card->timeout_ms);
	mthca_cmdq(hca)->state = MTHCA_CMDQ_RUNNING;
	KUNIT_ASSERT_EQ(card->test, mthca_cmdq_add_slots(mthca_cmdq(hca), 1), 0);
	start_tables(card);
	mthca_uar_init(&hca->uar, (void __iomem __force *)card->doorbells, UAR);

	hca->workqueue = alloc_workqueue("mthca_fake", WQ_UNBOUND, 0);
	KUNIT_ASSERT_NOT_NULL(card->test, hca->workqueue);
	mthca_sync_init(&hca->sync, mthca_cmdq(hca), hca->workqueue);
	disable_work(&hca->sync.work);

	hca->eqs.hooks = test_alloc(card->test, ENTRIES * sizeof(*hca->eqs.hooks));
	hca->eqs.hook_mask = ENTRIES - 1;
	hca->eqs.vectors = 1;
	for (i = 0; i < MTHCA_BASIC_EQS; i++) {
		hca->eqs.eq[i].eqs = &hca->eqs;
		hca->eqs.eq[i].irq = IRQ_NOTCONNECTED;
		spin_lock_init(&hca->eqs.eq[i].lock);
	}
}

static void remove_card(void *data)
{
	struct fake_card *card = data;
	struct mthca_hca *hca = &card->hca;
	unsigned int i;

	card->refused = 0;
	for (i = 0; i < FAKE_QPS; i++)
		if (card->qps[i])
			mthca_fake_destroy_qp(card, card->qps[i]);
	mthca_destroy_cq(&card->cq.ibcq, NULL);
	cancel_delayed_work_sync(&card->dev->break_stranded);
	rcu_barrier();
	mthca_sync_cleanup(&hca->sync);
	destroy_workqueue(hca->workqueue);

	mthca_verbs_free(card->dev);
	mthca_records_cleanup(&hca->records);
	mthca_mtts_cleanup(&hca->regions.mtts);
	for (i = 0; i < MTHCA_NR_TABLES; i++)
		mthca_table_cleanup(&hca->tables[i]);
	mthca_cmdq_free_slots(mthca_cmdq(hca));
}

struct fake_card *mthca_fake_card(struct kunit *test)
{
	static const struct mthca_chip chips[] = { { .memfree = false }, { .memfree = true } };
	const struct fake_generation *generation = test->param_value;
	const struct ib_cq_init_attr attr = { .cqe = FAKE_CQ_ENTRIES };
	struct fake_card *card = test_alloc(test, sizeof(*card));

	card->test = test;
	card->timeout_ms = MTHCA_CMD_TIMEOUT_MS;
	card->hca.chip = &chips[generation->memfree];
	mthca_fake_log_init(test, &card->log);
	start_hca(card);

	card->dev = mthca_verbs_alloc(&card->hca);
	KUNIT_ASSERT_NOT_NULL(test, card->dev);
	card->dev->cq_debugfs = ERR_PTR(-ENODEV);
	card->dev->trial.passed = true;
	card->dev->mtu_cap = IB_MTU_2048;
	card->pd.ibpd.device = &card->dev->ibdev;
	card->cq.ibcq.device = &card->dev->ibdev;
	card->cq.ibcq.poll_ctx = IB_POLL_SOFTIRQ;
	KUNIT_ASSERT_EQ(test, mthca_create_cq(&card->cq.ibcq, &attr, NULL), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, remove_card, card), 0);
	return card;
}

/* A QP that is ready to send. */
struct mthca_qp *mthca_fake_qp(struct fake_card *card, enum ib_qp_type type, u32 depth)
{
	struct mthca_qp **place = card->qps, *qp = kzalloc(sizeof(*qp), GFP_KERNEL);
	struct ib_qp_init_attr init = {
		.send_cq = &card->cq.ibcq,
		.recv_cq = &card->cq.ibcq,
		.cap = { depth, depth, FAKE_SGES, FAKE_SGES },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = type,
	};

	KUNIT_ASSERT_NOT_NULL(card->test, qp);
	qp->ibqp.device = &card->dev->ibdev;
	qp->ibqp.pd = &card->pd.ibpd;
	qp->ibqp.send_cq = init.send_cq;
	qp->ibqp.recv_cq = init.recv_cq;
	qp->ibqp.qp_type = type;
	KUNIT_ASSERT_EQ(card->test, mthca_create_qp(&qp->ibqp, &init, NULL), 0);
	qp->state = IB_QPS_RTS;
	qp->life = mthca_cmdq(&card->hca)->life;
	qp->port = 1;

	while (*place)
		place++;
	*place = qp;
	return qp;
}

void mthca_fake_destroy_qp(struct fake_card *card, struct mthca_qp *qp)
{
	struct mthca_qp **place = card->qps;

	while (*place != qp)
		place++;
	*place = NULL;
	mthca_destroy_qp(&qp->ibqp, NULL);
	kfree(qp);
}

void mthca_fake_send(struct fake_card *card, struct mthca_qp *qp, u64 id, unsigned int flags)
{
	static struct mthca_ah ah;
	struct ib_sge sge = { id, 1 };
	const struct ib_ud_wr wr = {
		.wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_SEND,
			.send_flags = flags },
		.ah = &ah.ibah,
	};

	KUNIT_ASSERT_EQ(card->test, ib_post_send(&qp->ibqp, &wr.wr, NULL), 0);
}

/* The buffer's address is @id too. */
void mthca_fake_recv(struct fake_card *card, struct mthca_qp *qp, u64 id)
{
	struct ib_sge sge = { id, 1 };
	const struct ib_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };

	KUNIT_ASSERT_EQ(card->test, ib_post_recv(&qp->ibqp, &wr, NULL), 0);
}

/* Write a successful CQE for the WQE in slot @index. */
struct mthca_cqe *mthca_fake_complete(struct fake_card *card, struct mthca_wq *wq, u32 index)
{
	struct fake_cq *ring = &card->ring;
	u32 offset = ring->producer % fake_cq_slots(ring->ring) * FAKE_CQE_SIZE;
	struct mthca_cqe *cqe;

	cqe = (struct mthca_cqe *)fake_buf_byte(ring->ring, offset);
	KUNIT_ASSERT_TRUE(card->test, mthca_fake_cq_write(ring, 0));
	*cqe = (struct mthca_cqe){
		.qpn = wq->qpn,
		.bytes = cpu_to_be32(index),
		.wqe = cpu_to_be32(wq->shape.offset + (index << wq->shape.stride_shift)),
		.opcode = wq->is_send ? 0x0a : 0x04,
		.queue = wq->is_send ? 0x80 : 0,
	};
	return cqe;
}

void mthca_fake_fail(struct fake_card *card, struct mthca_wq *wq, u32 index, u8 syndrome)
{
	struct mthca_cqe *cqe = mthca_fake_complete(card, wq, index);

	cqe->opcode = wq->is_send ? 0xff : 0xfe;
	cqe->syndrome = syndrome;
}

/* Let one SYNC_TPT run. */
void mthca_fake_sync(struct fake_card *card)
{
	card->hca.sync.work.func(&card->hca.sync.work);
}

/* The next @count completions have @status, and IDs that count up from @first. */
void mthca_fake_expect(struct fake_card *card, enum ib_wc_status status, u64 first, u32 count)
{
	struct ib_wc wc[3];

	while (count) {
		int i, batch = min_t(u32, count, ARRAY_SIZE(wc));

		KUNIT_ASSERT_EQ_MSG(card->test, ib_poll_cq(&card->cq.ibcq, batch, wc), batch,
				    "at %llu", first);
		for (i = 0; i < batch; i++) {
			KUNIT_ASSERT_EQ(card->test, wc[i].wr_id, first++);
			KUNIT_ASSERT_EQ(card->test, wc[i].status, status);
		}
		count -= batch;
	}
}

void mthca_fake_expect_empty(struct fake_card *card)
{
	struct ib_wc wc = {};

	KUNIT_ASSERT_EQ_MSG(card->test, ib_poll_cq(&card->cq.ibcq, 1, &wc), 0, "%llu came",
			    wc.wr_id);
}
