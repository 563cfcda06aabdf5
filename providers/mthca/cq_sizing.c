// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which ring a CQ should have: the program's own, or a larger one that fits its queues. */

#include "cq.h"
#include "growth.h"
#include "settings.h"

/* A request can be posted again while its last CQE is still unreported. */
#define LEAST_BATCH	16
/* More CQEs can arrive between emptying a ring and leaving it. */
#define SHRINK_TRIES	8

static u64 read_demand(struct mthca_cq *cq)
{
	u64 demand;

	mthca_lock(&cq->lock);
	demand = cq->demand;
	mthca_cq_unlock(cq);
	return demand;
}

/* The entries that the CQ's queues should have, or 0 if it does not size itself. */
static u32 wanted_entries(struct mthca_cq *cq)
{
	u64 demand = mthca_settings()->cq_autosize ? read_demand(cq) : 0;

	return demand ? min_t(u64, demand + LEAST_BATCH, mthca_cq_context(cq)->limits.cqe) : 0;
}

/* Keep the polls short enough for a ring of @depth not to overrun. */
static void fit_batch(struct mthca_cq *cq, u32 depth)
{
	mthca_lock(&cq->lock);
	cq->batch = mthca_settings()->cq_autosize && depth > cq->demand ? depth - cq->demand :
									  INT32_MAX;
	mthca_cq_unlock(cq);
}

static int move_to(struct mthca_cq *cq, struct mthca_ring *ring)
{
	int err;

	if (ring == cq->ring)
		return 0;

	fit_batch(cq, min(mthca_ring_depth(ring), mthca_ring_depth(cq->ring)));
	err = mthca_cq_change_ring(cq, ring);
	fit_batch(cq, mthca_ring_depth(cq->ring));
	return err;
}

/* Move to a ring of @depth that is paid for from the budget.  EDQUOT says that it cannot be. */
static int borrow_ring(struct mthca_cq *cq, u32 depth)
{
	size_t bytes = mthca_ring_bytes(depth);
	struct mthca_ring *ring;
	int err;

	if (!mthca_growth_charge(bytes))
		return EDQUOT;

	ring = mthca_ring_alloc(cq, depth);
	if (!ring) {
		err = errno;
		mthca_growth_refund(bytes);
		return err;
	}

	ring->charge = bytes;
	err = move_to(cq, ring);
	mthca_ring_put(ring);
	return err;
}

static void note_cramped(struct mthca_cq *cq, int err)
{
	struct mthca_context *context = mthca_cq_context(cq);
	unsigned long long demand = read_demand(cq);
	u32 depth = mthca_ring_depth(cq->ring);

	if (err && err != EDQUOT)
		mthca_growth_is_wanted();
	if (demand <= depth || cq->cramped)
		return;

	cq->cramped = true;
	mthca_log(context, "CQ %u may overrun: it holds %u entries, and its queues %llu; %s",
		  cq->cqn, depth, demand,
		  !err ? "that is the card's max_cqe" :
		  err == EDQUOT ? "growth may take an eighth of RLIMIT_MEMLOCK" :
		  mthca_explain(err));
}

/* Settle for the largest ring that can be had. */
static void grow_to(struct mthca_cq *cq, u32 depth)
{
	int err, first_err = 0;

	for (; depth > mthca_ring_depth(cq->ring); depth /= 2) {
		err = borrow_ring(cq, depth);
		if (!first_err || err == ENOMEM)
			first_err = err;
		if (err != ENOMEM && err != EDQUOT)
			break;
	}
	note_cramped(cq, first_err);
}

static void follow_demand(struct mthca_cq *cq)
{
	u32 own = mthca_ring_depth(cq->own), now = mthca_ring_depth(cq->ring);
	u32 depth = mthca_cq_autosize_depth(now, wanted_entries(cq), own,
					    mthca_cq_context(cq)->limits.cqe);

	if (depth >= now)
		grow_to(cq, depth);
	else if (depth == own)
		move_to(cq, cq->own);
	else
		borrow_ring(cq, depth);
	fit_batch(cq, mthca_ring_depth(cq->ring));
}

/* The attached queues have changed.  This comes between mthca_begin() and mthca_end(). */
void mthca_cq_autosize(struct mthca_cq *cq)
{
	int error = errno;

	if (!mthca_settings()->cq_autosize)
		return;

	pthread_mutex_lock(&cq->mutex);
	follow_demand(cq);
	pthread_mutex_unlock(&cq->mutex);
	errno = error;
}

/* Go back to the program's own ring.  False if that frees nothing.  The context is at rest. */
bool mthca_cq_give_back(struct mthca_cq *cq)
{
	unsigned int tries;
	int err = EINVAL;

	if (cq->ring == cq->own)
		return false;

	for (tries = 0; tries < SHRINK_TRIES && err == EINVAL; tries++)
		err = mthca_cq_save(cq) ?: move_to(cq, cq->own);
	if (!err)
		mthca_growth_is_wanted();
	return !err;
}

/* The process leaves the CQ behind, without having destroyed it. */
void mthca_cq_leave_behind(struct mthca_cq *cq)
{
	mthca_growth_refund(cq->ring->charge);
	cq->ring->charge = 0;
}

/* The program's own ring is to have @depth.  What its queues need of the present one stays. */
static int replace_own(struct mthca_cq *cq, u32 depth)
{
	u32 needed = min(mthca_cq_depth_for(wanted_entries(cq)), mthca_ring_depth(cq->ring));
	struct mthca_ring *own = cq->own;
	int err = 0;

	if (depth == mthca_ring_depth(own))
		own->users++;
	else
		own = mthca_ring_alloc(cq, depth);
	if (!own)
		return errno;

	if (depth >= needed)
		err = move_to(cq, own);
	else if (cq->ring == cq->own || needed < mthca_ring_depth(cq->ring))
		borrow_ring(cq, needed);

	/* If no ring could be borrowed, the program keeps one that is larger than it wants. */
	if (!err && (cq->ring == own || cq->ring != cq->own))
		swap(cq->own, own);
	mthca_ring_put(own);
	return err;
}

static int try_resize(struct mthca_cq *cq, u32 depth)
{
	int err;

	mthca_begin(mthca_cq_context(cq));
	pthread_mutex_lock(&cq->mutex);
	err = replace_own(cq, depth);
	pthread_mutex_unlock(&cq->mutex);
	mthca_end(mthca_cq_context(cq));
	return err;
}

int mthca_resize_cq(struct ibv_cq *ibcq, int cqe)
{
	int err = mthca_check_cqe(to_mthca(ibcq->context), cqe);
	u32 depth;

	if (err)
		return err;

	depth = mthca_cq_depth_for(cqe);
	err = mthca_before_growth(mthca_ring_bytes(depth), try_resize(to_mthca_cq(ibcq), depth));
	if (err)
		errno = err;
	return err;
}
