/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the parts of provider_check share. */
#ifndef CHECK_H
#define CHECK_H

#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

#include "loop.h"

#define QKEY		0x1234
#define MEMORY_BYTES	8192

#define CHECK(condition) do {								\
	if (!(condition))								\
		err(1, "%s:%d: %s does not hold; errno says", __FILE__, __LINE__, #condition); \
} while (0)

#define NEED(object) ({ __auto_type needed = (object); CHECK(needed); needed; })

/* With domain=1, @queue_pd is a parent domain around @pd that has a thread domain. */
extern struct ibv_context *context;
extern struct ibv_pd *pd, *queue_pd;
extern struct ibv_mr *mr;
extern uint64_t memory[MEMORY_BYTES / sizeof(uint64_t)];
extern uint16_t lid;

int option(const char *name, int otherwise);
void set_up(const char *device);

/* With sessions=1, these use extended CQs and ibv_wr_*(). */
struct ibv_cq *make_cq(int cqe, struct ibv_comp_channel *channel);
struct ibv_qp *make_qp(enum ibv_qp_type type, struct ibv_cq *cq, struct ibv_srq *srq, int depth);
int post_send(struct ibv_qp *qp, struct ibv_send_wr wr, struct ibv_sge sge);
int poll_some(struct ibv_cq *cq, int most, struct ibv_wc *wcs);

int post_recv(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge);
struct ibv_wc poll_one(struct ibv_cq *cq);

static inline struct ibv_sge piece(void *start, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)start, length, mr->lkey };
}

void join(void);
void shake(void);
void quiet(void);
void memlock(void);
void forked(void);
void survive(void);
void call_survivor(void);
void refusals(void);
void commands(void);
void reregister(void);
void access_flags(void);

#endif
