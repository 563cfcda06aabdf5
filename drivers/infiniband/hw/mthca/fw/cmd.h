/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The firmware's command queue: transport only, and the card's death. */
#ifndef MTHCA_CMD_H
#define MTHCA_CMD_H

#include <linux/completion.h>
#include <linux/mutex.h>
#include <linux/notifier.h>
#include <linux/rwsem.h>
#include <linux/sched/mm.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include "hw/cmd.h"
#include "hw/regs.h"
#include "log.h"

#define MTHCA_CMD_TIMEOUT_MS	60000
#define MTHCA_CMD_SLOTS		16
#define MTHCA_REASON_SIZE	80

/**
 * struct mthca_cmd - one command
 * @opcode: what to do
 * @variant: the opcode modifier
 * @subject: the input modifier, usually an object's number
 * @value: the immediate input, if there is no @in
 * @in: copied to the input mailbox
 * @in_size: bytes of @in
 * @out: filled from the output mailbox on success
 * @out_size: bytes of @out
 * @expected: a status that the caller handles, which is not logged
 * @quiet: likewise for every status
 * @by_process: a process can make it fail
 * @timeout_ms: a shorter time limit than the queue's, or 0
 * @doubtful_interrupt: look for the reply often, as its interrupt is being tested
 * @status: the firmware's answer
 * @result: the immediate output
 *
 * Mailboxes belong to the queue.  No command can therefore fail for want of
 * memory, and a late reply cannot land in memory that was reused.
 */
struct mthca_cmd {
	enum mthca_opcode opcode;
	u8 variant;
	u32 subject;
	u64 value;
	const void *in;
	size_t in_size;
	void *out;
	size_t out_size;
	u8 expected;
	bool quiet;
	bool by_process;
	u32 timeout_ms;
	bool doubtful_interrupt;
	u8 status;
	u64 result;
};

struct mthca_mailbox {
	void *cpu;
	dma_addr_t dma;
};

struct mthca_cmd_slot {
	struct mthca_mailbox in;
	struct mthca_mailbox out;
	struct completion done;
	u64 result;
	u16 token;
	u8 status;
	bool awaited;
	bool answered;
};

struct mthca_cmdq;

/* What the queue needs from the bus; tests put fake firmware here. */
struct mthca_cmdq_ops {
	u32 (*read)(struct mthca_cmdq *cmdq, unsigned int offset);
	/* Return false if @dwords cannot go by doorbell. */
	bool (*ring)(struct mthca_cmdq *cmdq, const u32 *dwords);
	void (*write)(struct mthca_cmdq *cmdq, const u32 *dwords);
	/* Callable in any context; no DMA may follow it. */
	void (*stop_dma)(struct mthca_cmdq *cmdq);
};

/*
 * Whether the card is there.  This is the one record of that, and it goes round in
 * this order.  A card that is stopped while it boots or loads is away again at once.
 */
enum mthca_cmdq_state {
	MTHCA_CMDQ_DEAD,	/* it does no DMA; the verbs have yet to take their objects back */
	MTHCA_CMDQ_AWAY,	/* they have, and go on without it */
	MTHCA_CMDQ_BOOTING,	/* it has been reset, and takes only what starts its firmware */
	MTHCA_CMDQ_LOADING,	/* it takes all commands, but no doorbell of the verbs' */
	MTHCA_CMDQ_RUNNING,	/* it has their objects */
};

/**
 * struct mthca_cmdq - the command queue of one card
 * @dma_device: for all memory that the card reaches
 * @log: where to report
 * @ops: access to the card
 * @timeout_ms: how long a command may take
 * @fetch_replies: NULL while commands are polled for.  Otherwise it calls
 *	mthca_cmd_reply() for the replies that no interrupt has brought.
 * @slot_freed: where commands wait for a slot
 * @free: a mask of the slots not in use
 * @nr_slots: how many slots have mailboxes
 * @state: changed under @lock.  Once there are verbs, they see it change inside
 *	@gate only to dead, and between away and booting.
 * @life: how often it has begun to load.  What the card was given in an earlier
 *	life, it has forgotten.
 * @gate: see mthca_cmdq_enter()
 * @death: notified, in any context, when a failure stops the card, with the reason
 * @slots: the commands in flight
 */
struct mthca_cmdq {
	struct device *dma_device;
	struct mthca_log *log;
	const struct mthca_cmdq_ops *ops;
	const u32 *timeout_ms;
	void (*fetch_replies)(struct mthca_cmdq *cmdq);
	/** @submit_lock: held to use the command register */
	struct mutex submit_lock;
	/** @lock: protects @free and the slots' tokens and replies */
	spinlock_t lock;
	wait_queue_head_t slot_freed;
	unsigned long free;
	unsigned int nr_slots;
	enum mthca_cmdq_state state;
	u32 life;
	struct rw_semaphore gate;
	struct atomic_notifier_head death;
	struct mthca_cmd_slot slots[MTHCA_CMD_SLOTS];
};

void mthca_cmdq_init(struct mthca_cmdq *cmdq, struct device *dma_device, struct mthca_log *log,
		     const struct mthca_cmdq_ops *ops, const u32 *timeout_ms);
int mthca_cmdq_add_slots(struct mthca_cmdq *cmdq, unsigned int total);
void mthca_cmdq_free_slots(struct mthca_cmdq *cmdq);
void mthca_cmdq_use_events(struct mthca_cmdq *cmdq,
			   void (*fetch_replies)(struct mthca_cmdq *cmdq));

int mthca_cmd_run(struct mthca_cmdq *cmdq, struct mthca_cmd *cmd);
int mthca_cmd_tell(struct mthca_cmdq *cmdq, struct mthca_cmd *cmd);
int mthca_cmd_ask(struct mthca_cmdq *cmdq, struct mthca_cmd *cmd);
void mthca_cmd_insist(struct mthca_cmdq *cmdq, struct mthca_cmd *cmd);
bool mthca_cmd_reply(struct mthca_cmdq *cmdq, u16 token, u8 status, u64 result);

bool mthca_cmdq_stop(struct mthca_cmdq *cmdq);
__printf(2, 3)
void mthca_cmdq_kill(struct mthca_cmdq *cmdq, const char *format, ...);
bool mthca_cmdq_advance(struct mthca_cmdq *cmdq, enum mthca_cmdq_state to);

static inline enum mthca_cmdq_state mthca_cmdq_state(const struct mthca_cmdq *cmdq)
{
	/* Pairs with set_state(): whoever sees the card stopped may free memory. */
	return smp_load_acquire(&cmdq->state);
}

/* The card has nothing of the verbs', and takes nothing. */
static inline bool mthca_cmdq_dead(const struct mthca_cmdq *cmdq)
{
	return mthca_cmdq_state(cmdq) < MTHCA_CMDQ_LOADING;
}

static inline bool mthca_cmdq_running(const struct mthca_cmdq *cmdq)
{
	return mthca_cmdq_state(cmdq) == MTHCA_CMDQ_RUNNING;
}

/* Whether the card still has what it was given in @life. */
static inline bool mthca_cmdq_knows(const struct mthca_cmdq *cmdq, u32 life)
{
	return !mthca_cmdq_dead(cmdq) && life == READ_ONCE(cmdq->life);
}

/**
 * mthca_cmdq_enter() - begin to change what the card has, or should have
 * @cmdq: its command queue
 *
 * Recovery shuts the gate to take the objects from a dead card, and again to
 * hand them to the new one, so it sees none half made.  Inside, the card may
 * die but does not come back.
 *
 * Recovery thus waits for whoever is inside, who must not wait for a consumer,
 * for a process's memory or for I/O: the disk may be behind this card.
 *
 * Return: what to pass to mthca_cmdq_leave().
 */
static inline unsigned int mthca_cmdq_enter(struct mthca_cmdq *cmdq)
{
	down_read(&cmdq->gate);
	return memalloc_noio_save();
}

/* False if the gate is shut, or is about to be. */
static inline bool mthca_cmdq_try_enter(struct mthca_cmdq *cmdq, unsigned int *scope)
{
	if (!down_read_trylock(&cmdq->gate))
		return false;

	*scope = memalloc_noio_save();
	return true;
}

static inline void mthca_cmdq_leave(struct mthca_cmdq *cmdq, unsigned int scope)
{
	memalloc_noio_restore(scope);
	up_read(&cmdq->gate);
}

#endif
