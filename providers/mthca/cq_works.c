// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The work queues that complete to a CQ: finding them, and purging their completions. */

#include "qp.h"

/* Stands for none in cq->recent[].  It has no slots, and no QP has its number. */
static struct mthca_work no_work = { .wq.qpn = (__force __be32)U32_MAX };

void mthca_cq_init_works(struct mthca_cq *cq)
{
	cq->recent[false] = &no_work;
	cq->recent[true] = &no_work;
	cq->buckets = cq->first_buckets;
	cq->bucket_mask = MTHCA_CQ_FIRST_BUCKETS - 1;
	list_head_init(&cq->flushing);
	list_head_init(&cq->srq_users);
}

static void hash_work(struct mthca_cq *cq, struct mthca_work *work)
{
	struct mthca_work **bucket = mthca_cq_bucket(cq, work->wq.qpn);

	work->next = *bucket;
	*bucket = work;
}

/* Without the memory, the chains just get longer. */
static void double_buckets(struct mthca_cq *cq)
{
	struct mthca_work **old = cq->buckets, **buckets, *work;
	u32 i, count = cq->bucket_mask + 1;

	buckets = calloc(2 * count, sizeof(*buckets));
	if (!buckets)
		return;

	cq->buckets = buckets;
	cq->bucket_mask = 2 * count - 1;
	for (i = 0; i < count; i++) {
		while ((work = old[i])) {
			old[i] = work->next;
			hash_work(cq, work);
		}
	}
	if (old != cq->first_buckets)
		free(old);
}

/* The CQEs that @work, which is not in the CQ's list, adds to the most there can be. */
static u32 contribution(struct mthca_cq *cq, const struct mthca_work *work)
{
	const struct mthca_work *other;

	if (!work->srq)
		return work->wq.shape.depth;

	list_for_each(&cq->srq_users, other, srq_link)
		if (other->srq == work->srq)
			return 0;
	return work->srq->queue.shape.depth - 1;
}

void mthca_cq_attach(struct mthca_work *work)
{
	struct mthca_cq *cq = work->cq;

	mthca_lock(&cq->lock);
	if (cq->attached > 2 * cq->bucket_mask)
		double_buckets(cq);
	hash_work(cq, work);
	WRITE_ONCE(cq->attached, cq->attached + 1);
	cq->demand += contribution(cq, work);
	if (work->srq)
		list_add(&cq->srq_users, &work->srq_link);
	mthca_cq_unlock(cq);
}

struct purge {
	struct mthca_cq_purge cqes;
	struct mthca_work *work;
};

static bool is_purged(struct mthca_cq_purge *cqes, const struct mthca_cqe *cqe)
{
	struct mthca_work *work = container_of(cqes, struct purge, cqes)->work;
	bool ours = cqe->qpn == work->wq.qpn && mthca_cqe_of_send(cqe) == work->wq.is_send;
	u64 wr_id;

	if (ours && work->srq)
		mthca_srq_complete(work->srq, mthca_cqe_address(work, cqe), &wr_id);
	return ours;
}

static void purge_saved(struct mthca_saved *saved, u32 qp_num)
{
	u32 i, kept = saved->first;

	for (i = saved->first; i < saved->end; i++)
		if (saved->wcs[i].qp_num != qp_num)
			saved->wcs[kept++] = saved->wcs[i];
	saved->end = kept;
}

/* Forget all that @work, which is detached from the card, has still to deliver. */
void mthca_cq_purge(struct mthca_work *work)
{
	struct purge purge = { .cqes.drop = is_purged, .work = work };
	struct mthca_cq *cq = work->cq;
	bool more = true;

	pthread_mutex_lock(&cq->mutex);
	mthca_lock(&cq->lock);
	list_del_init(&work->flush_link);

	/* The newest go first, so a poller gets the oldest with none missing between. */
	mthca_cq_queue_begin_purge(&cq->queue, &purge.cqes);
	while (more && !cq->failed) {
		u32 head = cq->queue.head;

		more = mthca_cq_queue_purge(&cq->queue, &purge.cqes, MTHCA_CQ_STEP);
		cq->skipped += cq->queue.head - head;
		mthca_cq_report(cq);
		mthca_lock_yield(&cq->lock);
	}
	purge_saved(&cq->saved, work->qp_num);
	mthca_cq_unlock(cq);
	pthread_mutex_unlock(&cq->mutex);
}

/* It has been purged. */
void mthca_cq_detach(struct mthca_work *work)
{
	struct mthca_cq *cq = work->cq;
	struct mthca_work **link;

	mthca_lock(&cq->lock);
	for (link = mthca_cq_bucket(cq, work->wq.qpn); *link != work; link = &(*link)->next)
		;
	*link = work->next;
	cq->recent[work->wq.is_send] = &no_work;
	if (work->srq)
		list_del(&work->srq_link);
	cq->demand -= contribution(cq, work);
	WRITE_ONCE(cq->attached, cq->attached - 1);
	mthca_cq_unlock(cq);
}
