// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's state: the program's transitions, and the card's own to the error state. */

#include "qp.h"

/* The card flushes a QP that it has, but may not notice a mem-free receive: that rings nothing. */
static void flush_what_card_will_not(struct mthca_qp *qp, bool on_card)
{
	if (!on_card)
		mthca_work_change(&qp->sq, MTHCA_ON_TAKE_OVER);
	if (!on_card || qp->rq.wq.record)
		mthca_work_change(&qp->rq, MTHCA_ON_TAKE_OVER);
}

/* A poller has seen @qp fail, and holds a CQ's lock, which comes after those of the queues. */
void mthca_qp_list_failure(struct mthca_qp *qp, struct mthca_qp **failures)
{
	if (__atomic_exchange_n(&qp->failed, true, __ATOMIC_RELAXED))
		return;

	WRITE_ONCE(qp->failing, true);
	qp->next_failure = *failures;
	*failures = qp;
}

void mthca_qp_settle_failures(struct mthca_qp *qp)
{
	while (qp) {
		struct mthca_qp *next = qp->next_failure;

		flush_what_card_will_not(qp, true);
		store_release(&qp->failing, false);
		qp = next;
	}
}

/* Forget the requests of a QP that the card has let go of.  On return no poller has it listed. */
void mthca_qp_drop_requests(struct mthca_qp *qp)
{
	unsigned int rounds = 0;

	mthca_work_change(&qp->sq, MTHCA_ON_DETACH);
	mthca_work_change(&qp->rq, MTHCA_ON_DETACH);
	mthca_cq_purge(&qp->sq);
	mthca_cq_purge(&qp->rq);
	while (load_acquire(&qp->failing))
		mthca_pause(&rounds);
}

static void rewind_work(struct mthca_work *work)
{
	mthca_lock(&work->lock);
	mthca_lock(&work->cq->lock);
	mthca_wq_rewind(&work->wq);
	mthca_wq_change(&work->wq, MTHCA_ON_RESET);
	mthca_cq_unlock(work->cq);
	mthca_work_unlock(work);
}

static void set_open(struct mthca_work *work, bool open)
{
	if (work->open == open)
		return;

	mthca_lock(&work->lock);
	work->open = open;
	mthca_work_unlock(work);
}

static void enter_state(struct mthca_qp *qp, enum ibv_qp_state state)
{
	/* The kernel does not give the card a QP that goes from RESET straight to ERR. */
	bool on_card = qp->state != IBV_QPS_RESET && qp->member.term;

	qp->state = state;
	if (state == IBV_QPS_ERR) {
		WRITE_ONCE(qp->failed, true);
		flush_what_card_will_not(qp, on_card);
	}
	set_open(&qp->sq, state >= IBV_QPS_RTS);
	set_open(&qp->rq, state != IBV_QPS_RESET);

	if (state == IBV_QPS_RESET) {
		mthca_qp_drop_requests(qp);
		WRITE_ONCE(qp->failed, false);
		rewind_work(&qp->sq);
		rewind_work(&qp->rq);
	}
}

static void begin_verb(struct mthca_qp *qp)
{
	mthca_begin(mthca_qp_context(qp));
	pthread_mutex_lock(&qp->mutex);
}

static void end_verb(struct mthca_qp *qp)
{
	pthread_mutex_unlock(&qp->mutex);
	mthca_end(mthca_qp_context(qp));
}

int mthca_modify_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	struct ibv_modify_qp request = {};
	int err;

	begin_verb(qp);
	err = ibv_cmd_modify_qp(ibqp, attr, mask, &request, sizeof(request));
	if (err)
		mthca_explain_modify(qp, attr, mask, err);
	else if (mask & IBV_QP_STATE)
		enter_state(qp, attr->qp_state);
	end_verb(qp);
	return err;
}

static int query_locked(struct mthca_qp *qp, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init)
{
	struct ibv_query_qp request;
	int err;

	err = mthca_command(mthca_qp_context(qp),
			    ibv_cmd_query_qp(&qp->verbs.qp, attr, mask, init, &request,
					     sizeof(request)), "describe the QP");

	/* If the card has died meanwhile, its last CQEs are yet to be looked at. */
	if (!err && attr->qp_state == IBV_QPS_ERR && qp->state != IBV_QPS_ERR &&
	    qp->member.term == READ_ONCE(mthca_qp_context(qp)->status->term))
		enter_state(qp, IBV_QPS_ERR);
	return err;
}

int mthca_query_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		   struct ibv_qp_init_attr *init)
{
	struct mthca_qp *qp = to_mthca_qp(ibqp);
	int err;

	begin_verb(qp);
	err = query_locked(qp, attr, mask, init);
	end_verb(qp);
	return err;
}

/* An event says that the QP has failed, but the program may have reset it since. */
void mthca_qp_recheck(struct mthca_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	begin_verb(qp);
	if (!qp->leaving && !READ_ONCE(qp->failed))
		query_locked(qp, &attr, IBV_QP_STATE, &init);
	end_verb(qp);
}
