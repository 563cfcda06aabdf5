// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ending the requests of a kernel work queue in turn, also those that must wait for a SYNC_TPT. */

#include "wq.h"

/**
 * mthca_wq_overtaken() - look for a request that should have had a CQE before @slot
 * @wq: a queue whose CQ is locked
 * @slot: from mthca_wq_lookup()
 *
 * Return: the oldest such request, or NULL if it is the turn of @slot.
 */
struct mthca_slot *mthca_wq_overtaken(const struct mthca_wq *wq, struct mthca_slot *slot)
{
	u32 ended = wq->tail + wq->held;
	struct mthca_slot *each;

	if (slot->turn == ended)
		return NULL;

	for (each = mthca_wq_before(wq, slot, slot->count - ended - 1); each != slot;
	     each = mthca_wq_after(wq, each))
		if (mthca_wq_signalled(wq, each))
			return each;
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
 * mthca_wq_conclude() - end the request whose turn it is, and the unsignalled before it
 * @wq: a queue whose CQ is locked
 * @slot: the request
 * @wc: its completion
 *
 * Return: true if @wc may be reported now, and false if it has been held.
 */
bool mthca_wq_conclude(struct mthca_wq *wq, struct mthca_slot *slot, const struct ib_wc *wc)
{
	if (!wq->held && !mthca_wq_must_hold(wq, slot)) {
		mthca_wq_retire(wq, slot);
		return true;
	}

	slot->outcome = 1 + wc->status;
	slot->detail = wc->status ? wc->vendor_err : wc->byte_len;
	if (!wq->held)
		wq->first_held = slot;
	wq->held = slot->count - wq->tail;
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

/* The next request to complete, if that is the driver's to do and need not wait; else NULL. */
struct mthca_slot *mthca_wq_own(const struct mthca_wq *wq)
{
	struct mthca_slot *slot = NULL;

	if (wq->held && wq->state != MTHCA_WQ_DETACHED)
		slot = wq->first_held;
	else if (mthca_driver_completes(wq->state))
		slot = mthca_wq_oldest(wq);
	return slot && !mthca_wq_must_hold(wq, slot) ? slot : NULL;
}

/* Give out the completion that is held in @slot, from mthca_wq_own(). */
void mthca_wq_take_held(struct mthca_wq *wq, struct mthca_slot *slot, struct ib_wc *wc)
{
	mthca_wq_describe(wq, slot, slot->outcome - 1, wc);
	if (wc->status)
		wc->vendor_err = slot->detail;
	else
		wc->byte_len = slot->detail;
	mthca_wq_clear_outcome(wq, slot);

	wq->held -= slot->count - wq->tail;
	while (wq->held && !wq->first_held->outcome)
		wq->first_held = mthca_wq_after(wq, wq->first_held);
	allow_quick_way(wq);
}
