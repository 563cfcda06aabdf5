// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Taking a CQE of any kind, under the CQ's slow lock.  Nothing in it is trusted. */

#include "completion.h"
#include "qp.h"

static enum ibv_wc_status status_of(u8 syndrome)
{
	static const u8 statuses[] = {
		[0x01] = IBV_WC_LOC_LEN_ERR,	[0x02] = IBV_WC_LOC_QP_OP_ERR,
		[0x04] = IBV_WC_LOC_PROT_ERR,	[MTHCA_SYNDROME_FLUSHED] = IBV_WC_WR_FLUSH_ERR,
		[0x06] = IBV_WC_MW_BIND_ERR,	[0x10] = IBV_WC_BAD_RESP_ERR,
		[0x11] = IBV_WC_LOC_ACCESS_ERR,	[0x12] = IBV_WC_REM_INV_REQ_ERR,
		[0x13] = IBV_WC_REM_ACCESS_ERR,	[0x14] = IBV_WC_REM_OP_ERR,
		[0x15] = IBV_WC_RETRY_EXC_ERR,	[0x16] = IBV_WC_RNR_RETRY_EXC_ERR,
	};

	return (syndrome < ARRAY_SIZE(statuses) ? statuses[syndrome] : 0) ?: IBV_WC_GENERAL_ERR;
}

/* The WQE that a CQE names, allowing for an erratum of error CQEs. */
u32 mthca_cqe_address(const struct mthca_work *work, const struct mthca_cqe *cqe)
{
	u32 address = be32_to_cpu(cqe->wqe);

	if (work->wq.is_send || (s32)address >= 0 ||
	    !(mthca_cq_context(work->cq)->card.flags & MTHCA_PROVIDER_RECV_ERROR_WRAPS))
		return address;
	return address + mthca_ring_end(work->srq ? &work->srq->queue.shape : &work->wq.shape);
}

static bool drop_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe)
{
	mthca_log(mthca_cq_context(cq),
		  "CQ %u: dropped a CQE for WQE %#x of QP %#x, which was not posted", cq->cqn,
		  be32_to_cpu(cqe->wqe), be32_to_cpu(cqe->qpn));
	mthca_cq_queue_pop(&cq->queue, cqe);
	return false;
}

/* @wc has its wr_id and its opcode. */
static void fill_from_cqe(struct ibv_wc *wc, struct mthca_work *work, const struct mthca_cqe *cqe,
			  struct mthca_qp **failures)
{
	if (!mthca_cqe_failed(cqe)) {
		mthca_fill_success(wc, cqe, work->wq.is_send ? wc->opcode : work->wq.datagrams,
				   work->wq.is_send, work->cq->queue.memfree);
		return;
	}

	wc->status = status_of(cqe->syndrome);
	wc->vendor_err = cqe->vendor_code;
	/* Any other QP goes on receiving after a send has failed. */
	if (!work->wq.is_send || work->qp->verbs.qp.qp_type == IBV_QPT_RC)
		mthca_qp_list_failure(work->qp, failures);
}

/*
 * Free the unsignalled sends before @slot.  If a request is then still in its way, return that:
 * the card has left out its CQE.
 */
static struct mthca_slot *find_overtaken(struct mthca_wq *wq, struct mthca_slot *slot)
{
	struct mthca_slot *oldest = mthca_wq_before(wq, slot, slot->count - wq->tail - 1);

	while (oldest != slot && !mthca_wq_signalled(wq, oldest)) {
		mthca_wq_retire(wq, oldest);
		oldest = mthca_wq_after(wq, oldest);
	}
	return oldest != slot ? oldest : NULL;
}

static enum ibv_wc_status status_without_cqe(struct mthca_work *work, struct mthca_slot *slot)
{
	mthca_log(mthca_cq_context(work->cq), "CQ %u: no CQE came for WQE %#x of QP %#x",
		  work->cq->cqn, slot->address, work->qp_num);
	return mthca_wq_sends_datagrams(&work->wq) ? IBV_WC_SUCCESS : IBV_WC_GENERAL_ERR;
}

static bool take_from_ring(struct mthca_cq *cq, struct mthca_work *work, struct mthca_cqe *cqe,
			   struct ibv_wc *wc, struct mthca_qp **failures)
{
	struct mthca_wq *wq = &work->wq;
	struct mthca_slot *lost, *slot = mthca_wq_lookup(wq, mthca_cqe_address(work, cqe));

	if (!slot)
		return drop_cqe(cq, cqe);

	lost = find_overtaken(wq, slot);
	if (lost) {
		*wc = mthca_outcome(work, lost, status_without_cqe(work, lost));
		mthca_wq_retire(wq, lost);
		return true;
	}

	*wc = mthca_outcome(work, slot, IBV_WC_SUCCESS);
	fill_from_cqe(wc, work, cqe, failures);
	if (wc->status == IBV_WC_SUCCESS || cq->queue.memfree ||
	    !mthca_wq_expand_error(wq, slot, cqe))
		mthca_cq_queue_pop(&cq->queue, cqe);
	mthca_wq_retire(wq, slot);
	return true;
}

static bool take_from_srq(struct mthca_cq *cq, struct mthca_work *work, struct mthca_cqe *cqe,
			  struct ibv_wc *wc, struct mthca_qp **failures)
{
	u64 wr_id;

	if (!mthca_srq_complete(work->srq, mthca_cqe_address(work, cqe), &wr_id))
		return drop_cqe(cq, cqe);

	*wc = (struct ibv_wc){ .wr_id = wr_id, .opcode = IBV_WC_RECV, .qp_num = work->qp_num };
	fill_from_cqe(wc, work, cqe, failures);
	mthca_cq_queue_pop(&cq->queue, cqe);
	return true;
}

/**
 * mthca_cq_take_cqe() - make one step with the oldest CQE
 * @cq: locked
 * @cqe: from mthca_cq_peek().  It stays if it has more to tell.
 * @wc: room for one completion
 * @failures: a list for mthca_qp_settle_failures(), which follows when @cq is unlocked
 *
 * Return: whether @wc was filled.
 */
bool mthca_cq_take_cqe(struct mthca_cq *cq, struct mthca_cqe *cqe, struct ibv_wc *wc,
		       struct mthca_qp **failures)
{
	struct mthca_work *work = mthca_cq_find(cq, cqe->qpn, mthca_cqe_of_send(cqe));

	/* The kernel writes these behind the last true CQE of a CQ that has overrun. */
	if (!cqe->qpn && cqe->opcode == MTHCA_CQE_SEND_ERROR) {
		cq->failed = true;
		return false;
	}

	if (mthca_cqe_is_void(cqe))
		cq->skipped++;
	else if (!work)
		return drop_cqe(cq, cqe);
	else if (work->srq)
		return take_from_srq(cq, work, cqe, wc, failures);
	else if (mthca_wq_wants_cqe(&work->wq, cqe))
		return take_from_ring(cq, work, cqe, wc, failures);
	mthca_cq_queue_pop(&cq->queue, cqe);
	return false;
}
