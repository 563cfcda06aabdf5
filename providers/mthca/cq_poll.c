// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_poll_cq().  It takes the run of successful CQEs that are due by the quick way, and leaves
 * whatever else it meets to poll_slowly().
 */

#include "completion.h"
#include "qp.h"

static int refuse_poll(struct mthca_cq *cq)
{
	if (cq->failed)
		return mthca_refuse(mthca_cq_context(cq), EIO,
				    "CQ %u has failed: it holds %u entries, and its queues %llu",
				    cq->cqn, cq->queue.ring->mask, (unsigned long long)cq->demand);
	return mthca_refuse(mthca_cq_context(cq), EIO, "the device has been taken away");
}

/* Go on with a poll for @count completions, of which @done are in @first. */
static noinline int poll_slowly(struct mthca_cq *cq, int count, struct ibv_wc *first, int done)
{
	struct ibv_wc *end = first + count, *wc = first + done;
	struct mthca_qp *failures = NULL;
	struct mthca_cqe *cqe;

	mthca_catch_up(mthca_cq_context(cq));
	mthca_lock_as_owner(&cq->lock);
	do {
		wc = mthca_cq_take_own(cq, wc, end);
		cqe = wc < end ? mthca_cq_peek(cq) : NULL;
		if (cqe)
			wc += mthca_cq_take_cqe(cq, cqe, wc, &failures);
		if (!cqe || cq->record || cq->queue.head - cq->reported >= cq->batch)
			mthca_cq_report(cq);
	} while (cqe);

	done = wc - first;
	if (!done && (cq->failed || READ_ONCE(mthca_cq_context(cq)->closed)))
		done = -refuse_poll(cq);
	mthca_cq_unlock(cq);
	mthca_qp_settle_failures(failures);
	return done;
}

/* The CQ has been entered, and has a CQE.  @count is at least 1. */
static __always_inline int poll_run(struct mthca_cq *cq, int count, struct ibv_wc *wc, bool memfree)
{
	struct mthca_cqe *cqe = cq->queue.cursor;
	__be32 kind = mthca_cqe_kind(cqe);
	int left = count;

	do {
		if (unlikely(!mthca_take_due(cq, cqe, kind, wc, false, memfree)))
			break;
		cqe = mthca_pass_cqe(cq, cqe);
		kind = mthca_cqe_kind(cqe);
		wc++;
	} while (--left && mthca_kind_is_valid(kind));

	cq->queue.cursor = cqe;
	WRITE_ONCE(cq->queue.head, cq->queue.head + count - left);
	if (unlikely(left && mthca_kind_is_valid(kind))) {
		mthca_leave(&cq->lock);
		return poll_slowly(cq, count, wc - (count - left), count - left);
	}
	__mthca_cq_report(cq, cq->queue.head, memfree);
	mthca_leave(&cq->lock);
	return count - left;
}

/* These are not inlined, so that an empty poll saves no registers. */
static noinline int tavor_poll_run(struct mthca_cq *cq, int count, struct ibv_wc *wc)
{
	return poll_run(cq, count, wc, false);
}

static noinline int memfree_poll_run(struct mthca_cq *cq, int count, struct ibv_wc *wc)
{
	return poll_run(cq, count, wc, true);
}

static noinline int poll_shut(struct mthca_cq *cq, int count, struct ibv_wc *wc)
{
	if (count < 1)
		return 0;
	if (mthca_lock_reopens(&cq->lock))
		return ibv_poll_cq(&cq->verbs.cq, count, wc);
	return poll_slowly(cq, count, wc, 0);
}

/* The CQ has been entered.  A poll's CQEs take up room until they are reported. */
static noinline int poll_in_batches(struct mthca_cq *cq, int count, struct ibv_wc *wc)
{
	int batch = cq->batch, done = 0, more;

	mthca_leave(&cq->lock);
	for (; done < count; done += more) {
		more = ibv_poll_cq(&cq->verbs.cq, min(batch, count - done), wc + done);
		if (more < batch)
			return more < 0 ? done ?: more : done + more;
	}
	return done;
}

static __always_inline int poll_cq(struct ibv_cq *ibcq, int count, struct ibv_wc *wc, bool memfree)
{
	struct mthca_cq *cq = to_mthca_cq(ibcq);

	if (!mthca_enter(&cq->lock))
		return poll_shut(cq, count, wc);
	if (!mthca_cqe_valid(cq->queue.cursor)) {
		mthca_leave(&cq->lock);
		return 0;
	}
	if (unlikely((u32)count - 1 >= cq->batch))
		return poll_in_batches(cq, count, wc);
	return memfree ? memfree_poll_run(cq, count, wc) : tavor_poll_run(cq, count, wc);
}

int mthca_tavor_poll_cq(struct ibv_cq *ibcq, int count, struct ibv_wc *wc)
{
	return poll_cq(ibcq, count, wc, false);
}

int mthca_memfree_poll_cq(struct ibv_cq *ibcq, int count, struct ibv_wc *wc)
{
	return poll_cq(ibcq, count, wc, true);
}
