/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Event queues: their rings, and where their entries are delivered. */
#ifndef MTHCA_EQ_H
#define MTHCA_EQ_H

#include <linux/interrupt.h>
#include <linux/ratelimit.h>

#include "doorbell.h"
#include "fw/bus.h"
#include "hw/eq.h"
#include "queue_mem.h"

/*
 * The first three are in the order of their MSI-X vectors.  Further completion
 * queues follow, and then those for processes.
 */
enum mthca_eq_role {
	MTHCA_EQ_COMPLETION,
	MTHCA_EQ_ASYNC,
	MTHCA_EQ_COMMAND,
	MTHCA_BASIC_EQS,
	/*
	 * On a mem-free card a process can raise completion events without
	 * end.  They get a second queue on each vector, which may overflow.
	 */
	MTHCA_EQ_PROCESSES = MTHCA_BASIC_EQS,
};

struct mthca_eqs;

struct mthca_eq {
	struct mthca_eqs *eqs;
	struct mthca_queue_mem mem;
	struct mthca_eqe *cursor;	/* the slot of @head */
	u32 head;
	u32 mask;
	u32 served;			/* a bit for each queue that its interrupt serves */
	u8 eqn;
	u8 interrupt;
	u8 message;		/* of MSI-X */
	enum mthca_eq_role role;
	struct mthca_eq *for_processes;
	/* For completions, held only by a task that stands in for their handler. */
	spinlock_t lock;
	unsigned int irq;
	int lost_cpu;		/* which had the interrupt to itself and is offline, or -1 */
	bool interrupted;
	char irq_name[48];
	struct ratelimit_state nonsense;
} ____cacheline_aligned_in_smp;

/* How a CQ hears of its completions, in interrupt context. */
struct mthca_cq_hook {
	u32 cqn;
	void (*notify)(struct mthca_cq_hook *hook);
};

/* Called with interrupts off. */
struct mthca_listener {
	/* Gets the asynchronous events.  False means "unknown". */
	bool (*event)(struct mthca_listener *listener, const struct mthca_eqe *eqe);
	/* A queue that processes can fill has lost events. */
	void (*overflow)(struct mthca_listener *listener, enum mthca_eq_role role);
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
 * @listener: see mthca_eqs_listen()
 * @replies: the queue that commands are answered on
 * @workqueue: for @check_health
 * @check_health: queued when the card may be signalling a fatal error
 * @intx_pin: the chip's pin, if there is no MSI-X
 * @running: the card has the queues, and their handlers may touch it
 * @cpus: those, online or not, that the administrator has left for interrupts
 * @hotplug: in the list of those who hear of CPUs that come and go
 * @vectors: how many completion vectors there are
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
	struct mthca_eq *replies;
	struct workqueue_struct *workqueue;
	struct work_struct *check_health;
	u8 intx_pin;
	bool running;
	struct cpumask cpus;
	struct hlist_node hotplug;
	unsigned int vectors;
	unsigned int count;
	struct mthca_eq eq[MTHCA_MAX_EQS];
};

int mthca_eq_create(struct mthca_eqs *eqs, enum mthca_eq_role role, u8 eqn, u32 events,
		    u8 interrupt);
void mthca_eqs_pause(struct mthca_eqs *eqs);
int mthca_eqs_resume(struct mthca_eqs *eqs);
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

/* affinity.c */
int mthca_affinity_register(void);
void mthca_affinity_unregister(void);
void mthca_affinity_choose_cpus(struct mthca_eqs *eqs);
void mthca_affinity_start(struct mthca_eqs *eqs);
void mthca_affinity_stop(struct mthca_eqs *eqs);

static inline bool mthca_eqs_running(const struct mthca_eqs *eqs)
{
	/* Pairs with mthca_eqs_run(). */
	return smp_load_acquire(&eqs->running);
}

static inline void mthca_eqs_run(struct mthca_eqs *eqs)
{
	/* Pairs with mthca_eqs_running(). */
	smp_store_release(&eqs->running, true);
}

static inline struct mthca_eq *mthca_eq_of_vector(struct mthca_eqs *eqs, u32 vector)
{
	return &eqs->eq[vector ? MTHCA_BASIC_EQS + vector - 1 : MTHCA_EQ_COMPLETION];
}

/*
 * Valid only in a hook or the listener.  Whether an event has the bits of a CQN
 * above its index is not known.
 */
static inline struct mthca_cq_hook *mthca_eqs_find(struct mthca_eqs *eqs, u32 cqn)
{
	/* Pairs with mthca_eqs_hook(). */
	return smp_load_acquire(&eqs->hooks[cqn & eqs->hook_mask]);
}

#endif
