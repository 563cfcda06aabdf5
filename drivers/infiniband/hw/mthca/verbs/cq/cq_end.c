// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Making the polls of a user CQ fail, once the card writes no more to it.  Our provider needs
 * that only after an overrun.
 *
 * The library fails a poll that meets a CQE of a QP which it does not know, and no process
 * has QP 0.  The driver cannot tell where the library reads next, so it puts such a CQE into
 * every slot that is the card's.  The library never writes to those.
 *
 * But a poll that fails also drops the true CQEs that it has taken on its way.  So the slot
 * behind a true CQE stays empty until that CQE has been polled, and the driver looks again.
 *
 * The exception is an error CQE on a CQ with a completion channel.  A sleeper such as rping
 * takes a flush with nothing behind it for a disconnection, stops listening to the CQ, and
 * waits for an event of the connection manager that would never come.
 */

#include <linux/scatterlist.h>

#include "cq.h"
#include "verbs/memory/mr.h"

/* The region with @key is the CQ's ring from now on.  No other CQ will write to it. */
void mthca_cq_claim_ring(struct mthca_cq *cq, u32 key)
{
	struct mthca_mr *mr;

	mutex_lock(&cq->context->lock);
	mr = mthca_find_user_mr(cq->context, key);
	if (mr)
		mr->ring_of = cq->hook.cqn;
	mutex_unlock(&cq->context->lock);

	cq->old_ring_key = cq->ring_key;
	cq->ring_key = key;
}

static struct mthca_mr *find_ring(struct mthca_cq *cq, u32 key)
{
	struct mthca_mr *mr = mthca_find_user_mr(cq->context, key);

	return mr && mr->ring_of == cq->hook.cqn ? mr : NULL;
}

/* The card writes no more to @cq.  False unless that is news of a user CQ.  Context: any. */
bool mthca_cq_condemn(struct mthca_cq *cq)
{
	return mthca_cq_is_user(cq) &&
	       cmpxchg(&cq->end, MTHCA_CQ_IN_USE, MTHCA_CQ_CONDEMNED) == MTHCA_CQ_IN_USE;
}

struct fill {
	bool at_once;		/* leave no slot empty */
	bool has_channel;
	bool leave_next;	/* the next slot is to stay empty */
	bool filled;
	bool unfinished;
	u32 unpolled;
};

/* Take note of @cqe, if it is a true one. */
static void pass_slot(struct fill *fill, const struct mthca_cqe *cqe)
{
	fill->leave_next = false;
	if (fill->at_once || (READ_ONCE(cqe->owner) & MTHCA_CARD_OWNS) || !READ_ONCE(cqe->qpn))
		return;

	fill->leave_next = !fill->has_channel || READ_ONCE(cqe->opcode) < MTHCA_CQE_RECV_ERROR;
	fill->unfinished = true;
	/* In Tavor mode the library moves an error CQE on from WQE to WQE. */
	fill->unpolled += be32_to_cpu(READ_ONCE(cqe->wqe)) + 1;
}

static void fill_slot(struct fill *fill, struct mthca_cqe *cqe)
{
	static const struct mthca_cqe failure = {
		.syndrome = MTHCA_SYNDROME_FLUSHED,
		.opcode = MTHCA_CQE_SEND_ERROR,
	};
	bool leave = fill->leave_next;

	pass_slot(fill, cqe);
	if (!leave && (READ_ONCE(cqe->owner) & MTHCA_CARD_OWNS)) {
		memcpy(cqe, &failure, offsetof(struct mthca_cqe, owner));
		/* Pairs with the library's barrier after it has read the owner. */
		smp_store_release(&cqe->owner, 0);
		fill->filled = true;
	}
}

/* A ring starts at its region's address 0, so no CQE lies across two pages. */
static void fill_ring(struct fill *fill, struct mthca_mr *mr, size_t bytes)
{
	struct sg_table *pages = &mr->umem->sgt_append.sgt;
	struct sg_mapping_iter page;
	struct mthca_cqe last;
	size_t at;

	if (!mr->umem->writable || mr->region.attr.start || mr->umem->length < bytes)
		return;

	ib_umem_copy_from(&last, mr->umem, bytes - sizeof(last), sizeof(last));
	pass_slot(fill, &last);

	sg_miter_start(&page, pages->sgl, pages->orig_nents, SG_MITER_TO_SG);
	sg_miter_skip(&page, ib_umem_offset(mr->umem));
	while (bytes && sg_miter_next(&page)) {
		size_t run = min(bytes, page.length);

		for (at = 0; at + sizeof(last) <= run; at += sizeof(last))
			fill_slot(fill, page.addr + at);
		bytes -= run;
	}
	sg_miter_stop(&page);
}

/* False if the ring cannot be written now. */
static bool try_to_fill(struct mthca_cq *cq, struct fill *fill)
{
	struct mthca_mr *ring;
	bool copying;

	/* The owner can hold these for long, and other CQs are waiting. */
	if (!mutex_trylock(&cq->resize_lock))
		return false;
	if (!mutex_trylock(&cq->context->lock)) {
		mutex_unlock(&cq->resize_lock);
		return false;
	}

	/*
	 * After a resize libmthca writes to the card's slots, until it drops the old ring.  Our
	 * provider may keep that, and writes only to slots that it has found empty.
	 */
	copying = !mthca_has_our_provider(cq->context) && find_ring(cq, cq->old_ring_key);
	ring = find_ring(cq, cq->ring_key);
	if (ring && !copying)
		fill_ring(fill, ring, mthca_cq_ring_bytes(cq->depth));

	mutex_unlock(&cq->context->lock);
	mutex_unlock(&cq->resize_lock);
	return !copying;
}

/**
 * mthca_cq_advance_end() - fill what can be filled of a condemned CQ, and wake its owner
 * @cq: any user CQ
 * @at_once: finish now, even if that may cost the owner true CQEs
 *
 * The owner is woken whenever it has polled something since the last call, because arming
 * a CQ that is not empty raises no event any more.
 *
 * Return: whether anything has changed.
 */
bool mthca_cq_advance_end(struct mthca_cq *cq, bool at_once)
{
	struct fill fill = { .at_once = at_once, .has_channel = cq->ibcq.cq_context };
	bool news;

	lockdep_assert_held(&mthca_cq_dev(cq)->objects_lock);

	if (!mthca_cq_is_ending(cq) || !try_to_fill(cq, &fill))
		return false;

	news = cq->end == MTHCA_CQ_CONDEMNED || fill.filled || fill.unpolled != cq->unpolled;
	cq->unpolled = fill.unpolled;
	WRITE_ONCE(cq->end, fill.unfinished ? MTHCA_CQ_DRAINING : MTHCA_CQ_ENDED);
	if (news && cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	return news;
}

/* Have the work item of programs.c look at the CQs that are to end. */
void mthca_end_cqs_soon(struct mthca_dev *dev)
{
	mod_delayed_work(system_dfl_wq, &dev->programs.end, 0);
}
