/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The program that uses the provider, and what it expects of it. */
#ifndef HOST_PROGRAM_H
#define HOST_PROGRAM_H

#include "fake.h"

#define CQS	2
#define SRQS	2
#define HANDLES	3

struct request {
	struct list_node link;
	struct message message;
	struct ibv_wc wc;	/* all but wr_id and a send's opcode come from the card */
	u64 cqe;		/* which of the card's CQEs is its own, or 0 */
	bool due;		/* it must give a completion */
	bool lost;		/* it is a datagram that no card will send */
	bool solicited;
	struct queue *owner;	/* where it was posted */
};

struct queue {
	struct list_head waiting;	/* for the card */
	struct list_head done;		/* for a poll */
	u32 depth, max_sge;
	u32 outstanding;
	u64 posted;
};

struct cq {
	struct ibv_cq_ex *ex;
	struct ibv_comp_channel channel;
	int pipe_ends[2];
	int armed;
	u64 armed_at, last_cqe;
};

struct srq {
	struct ibv_srq *ibsrq;
	struct queue queue;
};

/* Each has the index of its part in the card. */
struct qp {
	struct ibv_qp *ibqp;
	struct queue queues[2];
	u32 max_inline;
	bool sessions, signals_all;
};

extern struct program {
	struct ibv_context *context;
	struct ibv_pd *real_pd, *pd;
	struct ibv_td *td;
	struct ibv_ah *handles[HANDLES];
	u64 vectors[HANDLES];
	struct cq cqs[CQS];
	struct srq srqs[SRQS];
	struct qp qps[MOST_QPS];
	u64 last_id;

	u32 most_depth;
	u32 flaw_odds;
	bool exact;			/* only a poll makes room in a queue */
	bool resets;
	void (*interlude)(bool polling);	/* in the middle of a session */
} program;

/* objects.c */
void open_all(bool thread_domain);
void close_all(void);
struct qp *create_qp(void);
void destroy_qp(struct qp *qp);
int move_qp(struct qp *qp, enum ibv_qp_state state);
void connect_qp(struct qp *qp);

/* posting.c */
void post_sends(struct qp *qp, u32 count);
void post_receives(struct qp *qp, u32 count);

/* polling.c */
int poll_some(struct cq *cq, int most);
void arm(struct cq *cq);
void read_event(struct cq *cq);
void resize_cq(struct cq *cq);
void settle(void);

/* model.c */
void model_init(struct queue *queue, u32 depth, u32 max_sge);
void model_posted(struct queue *queue, const struct request *request);
void model_completed(struct cq *cq, const struct ibv_wc *wc);
void model_check_settled(void);
void model_clear(struct list_head *requests);

#endif
