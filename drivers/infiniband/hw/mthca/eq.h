/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Event queues: their rings, and where their entries are delivered. */
#ifndef MTHCA_EQ_H
#define MTHCA_EQ_H

#include <linux/interrupt.h>
#include <linux/ratelimit.h>

#include "bus.h"
#include "doorbell.h"
#include "hw/eq.h"
#include "queue_mem.h"

/* In the order of their MSI-X vectors.  Further completion queues follow. */
enum mthca_eq_role {
	MTHCA_EQ_COMPLETION,
	MTHCA_EQ_ASYNC,
	MTHCA_EQ_COMMAND,
	MTHCA_BASIC_EQS
};

struct mthca_eqs;

struct mthca_eq {
	struct mthca_eqs *eqs;
	struct mthca_queue_mem mem;
	u32 head;
	u32 mask;
	u8 eqn;
	enum mthca_eq_role role;
	/* For completions, held only by a task that stands in for their handler. */
	spinlock_t lock;
	unsigned int irq;
	bool interrupted;
	char irq_name[48];
	struct ratelimit_state nonsense;
} ____cacheline_aligned_in_smp;

/* How a CQ hears of its completions, in interrupt context. */
struct mthca_cq_hook {
	u32 cqn;
	void (*notify)(struct mthca_cq_hook *hook);
};

/* Gets the asynchronous events, with interrupts off.  False means "unknown". */
struct mthca_listener {
	bool (*event)(struct mthca_listener *listener, const struct mthca_eqe *eqe);
};

/**
 * struct mthca_eqs - the event queues of one card
 * @bus: its registers
 * @uar: the kernel's doorbells
 * @fw: where the mem-free registers are
 * @regions: for the rings
 * @memfree: its generation
 * @hooks: by CQ index.  A hook is freed only after mthca_eqs_unhook().
 * @hook_mask: the size of @hooks, less one
 * @listener: changed under the asynchronous queue's lock
 * @check_health: queued when the card may be signalling a fatal error
 * @intx_pin: the chip's pin, if there is no MSI-X
 * @count: how many of @eq exist
 * @eq: the queues
 */
struct mthca_eqs {
	struct mthca_bus *bus;
	struct mthca_uar *uar;
	const struct mthca_firmware *fw;
	struct mthca_regions *regions;
	bool memfree;
	struct mthca_cq_hook **hooks;
	u32 hook_mask;
	struct mthca_listener *listener;
	struct work_struct *check_health;
	u8 intx_pin;
	unsigned int count;
	struct mthca_eq eq[MTHCA_MAX_EQS];
};

int mthca_eq_create(struct mthca_eqs *eqs, u8 eqn, u32 events, u8 interrupt);
void mthca_eq_destroy_all(struct mthca_eqs *eqs);
unsigned int mthca_eq_drain(struct mthca_eq *eq);
void mthca_eq_arm(struct mthca_eqs *eqs, u32 eqn_mask);
irqreturn_t mthca_eq_completion_interrupt(int irq, void *eq);
void mthca_eq_stand_in(struct mthca_eq *eq) __acquires(&eq->lock);
void mthca_eq_stand_down(struct mthca_eq *eq) __releases(&eq->lock);
void mthca_eq_catch_up(struct mthca_eq *eq);

void mthca_eqs_listen(struct mthca_eqs *eqs, struct mthca_listener *listener);
void mthca_eqs_settle(struct mthca_eqs *eqs);
void mthca_eqs_hook(struct mthca_eqs *eqs, struct mthca_cq_hook *hook);
void mthca_eqs_unhook(struct mthca_eqs *eqs, struct mthca_cq_hook *hook);

static inline unsigned int mthca_eqs_vectors(const struct mthca_eqs *eqs)
{
	return eqs->count - MTHCA_BASIC_EQS + 1;
}

static inline struct mthca_eq *mthca_eq_of_vector(struct mthca_eqs *eqs, u32 vector)
{
	return &eqs->eq[vector ? MTHCA_BASIC_EQS + vector - 1 : MTHCA_EQ_COMPLETION];
}

/* Valid only in a hook or the listener. */
static inline struct mthca_cq_hook *mthca_eqs_find(struct mthca_eqs *eqs, u32 cqn)
{
	/* Pairs with mthca_eqs_hook(). */
	struct mthca_cq_hook *hook = smp_load_acquire(&eqs->hooks[cqn & eqs->hook_mask]);

	return hook && hook->cqn == cqn ? hook : NULL;
}

#endif
