/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The fake card and kernel.  They know the hardware's formats as plain offsets. */
#ifndef HOST_FAKE_H
#define HOST_FAKE_H

#include <uapi/rdma/mthca-provider.h>

#include "check.h"

#define PAGE		4096
#define GIDS		32
#define MOST_QPS	16
#define MOST_BATCHES	1024

/* What a WQE asks for.  The bits of @flags are those of the WQE, and FENCE. */
struct message {
	u64 opcode, flags, immediate, remote, rkey, operand, compare;
	u64 vector, qpn, qkey;
	u64 payload;		/* like @vector, a hash */
};

enum { SOLICIT = 0x02, COMPLETE = 0x08, CHECKSUMS = 0x30, FENCE = 0x100 };

/* What a doorbell or a link says of a WQE.  @left counts those after it in its batch. */
struct place {
	u32 address, units, opcode, left;
	bool fence;
};

struct region {
	u8 *start;
	u64 iova, bytes;
};

struct fake_cq {
	struct ibv_cq *ibcq;
	bool live;		/* the card has had it since its last start */
	u32 key, mask;
	u32 produced, consumed;	/* these count on in Tavor mode too */
	u32 bias;		/* from such a count to the slot */
	const u8 *record, *arm_record;
	enum { IDLE, ARMED_SOLICITED, ARMED } armed;
	int sequence, fired_sequence;
	u32 events, unread;
};

struct fake_ring {
	enum { SEND, RECEIVE, SHARED } kind;
	u32 key, offset, stride, depth;
	const u8 *record;
	u32 announced, fetched;
	bool in_batch;
	struct place next;
	struct place batches[MOST_BATCHES];
	u32 first_batch, end_batch;
};

struct fake_srq {
	bool used, live;
	struct fake_ring ring;
};

struct fake_qp {
	u32 qpn;		/* 0 if it is unused */
	enum ibv_qp_type type;
	enum ibv_qp_state state;
	bool live, on_card;
	u32 resumes;
	struct fake_ring rings[2];
	struct fake_cq *cqs[2];
	struct fake_srq *srq;
};

enum moment { AT_DOORBELL, AT_COMMAND, IN_RESIZE };

extern struct card {
	bool memfree;
	bool patient;		/* it waits for room in a CQ, and so never overruns one */
	bool deaf;		/* it takes no notice of WQEs */
	bool wraps;		/* it has the erratum of a ring's last receive */
	bool accepted;		/* the provider has accepted the present term */
	u32 error_odds, resize_refusal_odds, resume_refusal_odds;
	u64 cqes;		/* all that it has written */
	void (*meddle)(enum moment moment);
	struct mthca_provider_status status;
	struct region regions[64];
	struct fake_cq cqs[4];
	struct fake_srq srqs[4];
	struct fake_qp qps[MOST_QPS];
} card;

extern struct machine {
	int objects, mappings;
	u32 last_pdn;
	int failing_step;	/* counts down to an allocation or command that fails */
	long seconds;
	u8 doorbells[PAGE];
} machine;

static inline u32 get32(const u8 *at)
{
	return be32toh(__atomic_load_n((const u32 *)at, __ATOMIC_ACQUIRE));
}

static inline void put32(u8 *at, u32 value)
{
	__atomic_store_n((u32 *)at, htobe32(value), __ATOMIC_RELEASE);
}

static inline bool step_fails(void)
{
	return machine.failing_step && !--machine.failing_step;
}

static inline void meddle(enum moment moment)
{
	if (card.meddle)
		card.meddle(moment);
}

/* card_wqes.c */
u8 *reach(u32 key, u64 address, u64 bytes);
void ring_restart(struct fake_ring *ring);
void ring_announce(struct fake_ring *ring, u32 first, u32 second);
bool ring_fetch(struct fake_ring *ring, struct place *place);
struct message ring_decode(struct fake_ring *ring, const struct place *place, bool datagram);

/* card.c */
void card_lock(void);
void card_unlock(void);
struct fake_qp *card_qp(u32 qpn);
u32 card_queued(struct fake_cq *cq);
bool card_run(u32 steps);
void card_babble(void);

/* kernel.c */
struct ibv_context *kernel_open(void);
void kernel_raise_event(struct fake_cq *cq);
void kernel_stop_card(void);
void kernel_start_card(void);
bool kernel_all_resumed(void);
int kernel_records_in_use(void);

/* The card tells model.c what it does.  @wc is NULL if it writes no CQE. */
void model_executed(struct fake_qp *qp, int kind, const struct message *message,
		    const struct ibv_wc *wc, bool solicited);
void model_lose_datagrams(struct fake_qp *qp);
void model_forget(struct fake_qp *qp);

#endif
