// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ending the requests of a kernel work queue in turn, also those that must wait for a SYNC_TPT. */

#include "wq.h"

/**
 * mthca_wq_advance() - conclude the unsignalled sends before the slot that a CQE names
 * @wq: a queue whose CQ is locked
 * @slot: from mthca_wq_lookup()
 *
 * Return: NULL if it is now the turn of @slot.  Otherwise it is the turn of the
 * request that is returned, which should have had a CQE of its own.
 */
struct mthca_slot *mthca_wq_advance(struct mthca_wq *wq, struct mthca_slot *slot)
{
	struct mthca_slot *each = mthca_wq_before(wq, slot,
						  slot->count - (wq->tail + wq->held) - 1);

	for (; each != slot; each = mthca_wq_after(wq, each)) {
		if (mthca_wq_signalled(wq, each))
			return each;
		mthca_wq_conclude(wq, each, NULL);
	}
	return NULL;
}

/* Fill in what the driver knows of a request without its CQE. */
void mthca_wq_describe(const struct mthca_wq *wq, const struct mthca_slot *slot,
		       enum ib_wc_status status, struct ib_wc *wc)
{
	*wc = (struct ib_wc){
		.wr_id = slot->wr_id,
		.status = status,
		.opcode = slot->completion,
		.qp = wq->qp,
	};
}

/**
 * mthca_wq_conclude() - end the request whose turn it is
 * @wq: a queue whose CQ is locked
 * @slot: the request
 * @wc: its completion, or NULL if it has none
 *
 * Return: true if @wc may be reported now, and false if it has been held.
 */
bool mthca_wq_conclude(struct mthca_wq *wq, struct mthca_slot *slot, const struct ib_wc *wc)
{
	if (!wq->held && !mthca_wq_must_hold(wq)) {
		mthca_wq_retire(wq, slot);
		return true;
	}

	slot->status = wc ? wc->status : MTHCA_SILENT;
	if (wc)
		slot->detail = wc->status ? wc->vendor_err : wc->byte_len;
	if (!wq->held++) {
		wq->anchor = wq->tail;
		wq->anchor_index = slot - wq->slots;
	}
	return false;
}

/*
 * Keep the send that is being posted, and all later ones, from completing before
 * the SYNC_TPT @ticket.  Both locks are held.
 */
void mthca_wq_hold(struct mthca_wq *wq, u32 ticket)
{
	mthca_barriers_add(&wq->holds, wq->head + 1, ticket);
	wq->quick_slots = 0;
}

static void allow_quick_way(struct mthca_wq *wq)
{
	if (!wq->held && !wq->holds.count)
		wq->quick_slots = wq->shape.depth;
}

/* The commands up to the ticket @done have finished.  Both locks are held. */
void mthca_wq_release(struct mthca_wq *wq, u32 done)
{
	mthca_barriers_lift(&wq->holds, done);
	allow_quick_way(wq);
}

/* The oldest request, if it is the driver's to complete and need not wait; else NULL. */
struct mthca_slot *mthca_wq_own(const struct mthca_wq *wq)
{
	if (mthca_wq_must_hold(wq) || !(wq->held || mthca_driver_completes(wq->state)))
		return NULL;
	return mthca_wq_oldest(wq);
}

/* Give out what is held in @slot, from mthca_wq_own().  Returns whether @wc was filled. */
bool mthca_wq_take_held(struct mthca_wq *wq, struct mthca_slot *slot, struct ib_wc *wc)
{
	bool reported = slot->status != MTHCA_SILENT;

	if (reported) {
		mthca_wq_describe(wq, slot, slot->status, wc);
		if (slot->status)
			wc->vendor_err = slot->detail;
		else
			wc->byte_len = slot->detail;
	}
	slot->turn = wq->tail;
	wq->held--;
	allow_quick_way(wq);
	return reported;
}
