// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the program does with its CQs. */

#include "program.h"

static void take(struct cq *cq, const struct ibv_wc *wc)
{
	if (!card.deaf) {
		model_completed(cq, wc);
		return;
	}

	/* Even from nonsense, a completion is of a QP that exists and a request that was made. */
	saw("completion from nonsense");
	check(card_qp(wc->qp_num) && wc->status <= IBV_WC_GENERAL_ERR);
	check(wc->wr_id && wc->wr_id >> 1 <= program.last_id);
}

static int poll_session(struct cq *cq, int most)
{
	struct ibv_cq_ex *ex = cq->ex;
	int done = 0, err = ibv_start_poll(ex, &(struct ibv_poll_cq_attr){});

	while (!err) {
		take(cq, &(struct ibv_wc){
			.wr_id = ex->wr_id, .status = ex->status, .opcode = ibv_wc_read_opcode(ex),
			.vendor_err = ibv_wc_read_vendor_err(ex),
			.byte_len = ibv_wc_read_byte_len(ex), .imm_data = ibv_wc_read_imm_data(ex),
			.qp_num = ibv_wc_read_qp_num(ex), .src_qp = ibv_wc_read_src_qp(ex),
			.wc_flags = ibv_wc_read_wc_flags(ex), .slid = ibv_wc_read_slid(ex),
			.sl = ibv_wc_read_sl(ex), .dlid_path_bits = ibv_wc_read_dlid_path_bits(ex),
		});
		if (program.interlude)
			program.interlude(true);
		err = ++done < most ? ibv_next_poll(ex) : ENOENT;
	}
	if (done)
		ibv_end_poll(ex);
	check(err == ENOENT || card.deaf);
	return done;
}

int poll_some(struct cq *cq, int most)
{
	struct ibv_wc *wcs;
	int i, done;

	if (one_in(2))
		return poll_session(cq, most);

	wcs = malloc(most * sizeof(*wcs));
	done = ibv_poll_cq(ibv_cq_ex_to_cq(cq->ex), most, wcs);
	check(done <= most && (done >= 0 || card.deaf));
	for (i = 0; i < done; i++)
		take(cq, &wcs[i]);
	free(wcs);
	return done;
}

void arm(struct cq *cq)
{
	bool solicited_only = one_in(3);

	check(!ibv_req_notify_cq(ibv_cq_ex_to_cq(cq->ex), solicited_only));
	if (!cq->armed)
		cq->armed_at = card.cqes;
	if (cq->armed != ARMED)
		cq->armed = solicited_only ? ARMED_SOLICITED : ARMED;
}

void read_event(struct cq *cq)
{
	struct fake_cq *fake = &card.cqs[cq - program.cqs];
	struct ibv_cq *ibcq;
	void *context;

	if (!fake->unread)
		return;

	check(!ibv_get_cq_event(&cq->channel, &ibcq, &context));
	ibv_ack_cq_events(ibcq, 1);
	fake->unread--;
	cq->armed = IDLE;
}

void resize_cq(struct cq *cq)
{
	struct fake_cq *fake = &card.cqs[cq - program.cqs];
	struct ibv_cq *ibcq = ibv_cq_ex_to_cq(cq->ex);
	int cqe = 1 + below(2 << below(10)), err;

	err = ibv_resize_cq(ibcq, cqe);
	check(!err || err == ENOSPC || err == EINVAL || (err == ENETDOWN && program.resets) ||
	      card.deaf);
	check(err || ibcq->cqe >= cqe);
	check_equal(ibcq->cqe, fake->mask);
}

/* With no more trouble, and nothing but polls, all that was posted must come to its end. */
void settle(void)
{
	typeof(program.interlude) interlude = program.interlude;
	typeof(card.meddle) meddler = card.meddle;
	u32 odds = card.resume_refusal_odds;
	bool busy;
	int i;

	program.interlude = NULL;
	card.meddle = NULL;
	card.resume_refusal_odds = 0;
	kernel_start_card();
	machine.seconds++;

	do {
		busy = false;
		for (i = 0; i < CQS; i++)
			while (poll_some(&program.cqs[i], 1 + below(100)) > 0)
				busy = true;
	} while (card_run(UINT32_MAX) || busy);

	if (!card.deaf) {
		check(kernel_all_resumed());
		model_check_settled();
	}
	program.interlude = interlude;
	card.meddle = meddler;
	card.resume_refusal_odds = odds;
}
