// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The sends that need more than a header and a gather list, and those that are refused. */

#include "ah.h"
#include "qp.h"

#define VERB "post_send"

/*
 * The driver completes an empty RDMA write by itself if the card would fail it, and
 * when the core drains a datagram QP with one.
 */
static bool needs_stand_in(struct mthca_qp *qp, const struct ib_send_wr *wr)
{
	if (wr->opcode != IB_WR_RDMA_WRITE || wr->num_sge)
		return false;
	if (mthca_is_connected(qp->rules.type))
		return READ_ONCE(mthca_qp_dev(qp)->trial.empty_writes_fail);
	return qp->sq.detour & MTHCA_DETOUR_STOPPED;
}

static int write_for_card(struct mthca_qp *qp, struct mthca_slot *slot,
			  const struct ib_send_wr *wr, struct mthca_bad_send *bad)
{
	if (mthca_is_connected(qp->rules.type))
		return mthca_write_send(slot, &qp->rules, wr, NULL, bad);
	if (!ud_wr(wr)->ah)
		return mthca_bad_send(bad, "a datagram needs an address handle");
	if (qp->rules.type == IB_QPT_UD)
		return mthca_write_send(slot, &qp->rules, wr, &to_mthca_ah(ud_wr(wr)->ah)->av,
					bad);
	return mthca_write_raw_send(qp, slot, ud_wr(wr), bad);
}

/* Write any request but REG_MR and LOCAL_INV to the next slot, @slot, or say why not. */
int mthca_write_any_send(struct mthca_qp *qp, struct mthca_slot *slot,
			 const struct ib_send_wr *wr)
{
	struct mthca_log *log = mthca_qp_dev(qp)->log;
	struct mthca_bad_send bad;

	lockdep_assert_held(&qp->sq.lock);

	if (needs_stand_in(qp, wr))
		mthca_write_nop(slot, &qp->rules, wr, IB_WC_RDMA_WRITE);
	else if (write_for_card(qp, slot, wr, &bad))
		return bad.problem ?
		       mthca_refuse(log, -EINVAL, VERB, "opcode %u: %s", wr->opcode, bad.problem) :
		       mthca_refuse_excess(log, VERB, &bad.excess);

	if (wr->opcode == IB_WR_SEND_WITH_INV)
		mthca_count(log, MTHCA_SEND_WITH_INV_AS_SEND);
	return 0;
}
