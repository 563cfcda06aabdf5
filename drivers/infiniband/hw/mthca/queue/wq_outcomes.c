// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ending the requests of a kernel work queue in turn, also those that must wait for a SYNC_TPT. */

#include "wq.h"

/* Added to a slot's count, this gives a turn that never comes. */
#define OUT_OF_TURN BIT(31)

/* What a held send will complete with.  It lies in its WQE, which the card is done with. */
struct outcome {
	u32 byte_len;
	u8 status;
	u8 vendor_err;
	bool silent;
};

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

static struct outcome *outcome_of(const struct mthca_slot *slot)
{
	return (struct outcome *)(slot->wqe + 1);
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

	*outcome_of(slot) = wc ? (struct outcome){ wc->byte_len, wc->status, wc->vendor_err } :
				 (struct outcome){ .silent = true };
	slot->turn = slot->count + OUT_OF_TURN;
	if (!wq->held++)
		wq->first_held = slot;
	return false;
}

/*
 * Keep the send that is being posted, and all later ones, from completing before
 * the SYNC_TPT @ticket.  The next CQE will be out of turn, so that polling need not
 * look for holds otherwise.  Both locks are held.
 */
void mthca_wq_hold(struct mthca_wq *wq, u32 ticket)
{
	mthca_barriers_add(&wq->holds, wq->head + 1, ticket);
	wq->turn = wq->head + OUT_OF_TURN;
}

/* Fill from @wc up to @end with the held completions that may now be reported. */
struct ib_wc *mthca_wq_take_held(struct mthca_wq *wq, struct ib_wc *wc, struct ib_wc *end)
{
	for (; wc < end && wq->held && !mthca_wq_must_hold(wq); wq->held--) {
		struct mthca_slot *slot = wq->first_held;
		const struct outcome *outcome = outcome_of(slot);

		if (!outcome->silent) {
			mthca_wq_describe(wq, slot, outcome->status, wc);
			wc->byte_len = outcome->byte_len;
			wc->vendor_err = outcome->vendor_err;
			wc++;
		}
		wq->first_held = mthca_wq_after(wq, slot);
		mthca_wq_retire(wq, slot);
	}
	return wc;
}
