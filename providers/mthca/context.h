/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An open device.  Locks are taken in this order:
 *
 *   a QP's session, which the program holds, or a CQ's
 *   the list of contexts
 *   &mthca_context.rest
 *   a QP's mutex, then a CQ's
 *   a work queue's lock, then a CQ's, and then an SRQ's or a CQ's arming
 */
#ifndef MTHCA_CONTEXT_H
#define MTHCA_CONTEXT_H

#include <time.h>

#include <uapi/rdma/mthca-provider.h>
#include <util/mmio.h>

#include "lock.h"
#include "queue/geometry.h"
#include "records.h"

/* The kinds of queue, in the order in which a new card must get them. */
enum mthca_kind {
	MTHCA_CQS,
	MTHCA_SRQS,
	MTHCA_QPS,
	MTHCA_NR_KINDS
};

/* What the context knows of each CQ, SRQ and QP. */
struct mthca_member {
	struct list_node link;
	u32 term;		/* in which the card has the queue, or 0 while it is stopped */
};

/**
 * struct mthca_context - an open device
 * @verbs: the library's part
 * @uar: the doorbells
 * @status: the kernel's page
 * @card: what the kernel said of it at the start
 * @limits: the largest queues
 * @records: see &struct mthca_records
 * @ring_pd: the PD of the CQs' rings
 * @link: in the list of the process's contexts
 * @rest: held for reading by a verb that changes a queue, and for writing to have all at rest
 * @members: by &enum mthca_kind
 * @term: the last that all of those have been brought up to
 * @retry_at: unless it is 0, some were not, and this is when to try again, in nanoseconds
 * @closed: the kernel has closed the context
 * @released: the program has, and has left queues behind.  The device's name may be gone
 */
struct mthca_context {
	struct verbs_context verbs;
	void *uar;
	const struct mthca_provider_status *status;
	struct mthca_provider_open_resp card;
	struct mthca_limits limits;
	struct mthca_records records;
	struct ibv_pd *ring_pd;
	struct list_node link;

	pthread_rwlock_t rest;
	/** @members_lock: held with @rest for reading, to change the lists */
	pthread_mutex_t members_lock;
	struct list_head members[MTHCA_NR_KINDS];
	u32 term;
	u64 retry_at;
	bool closed;
	bool released;
};

static inline struct mthca_context *to_mthca(struct ibv_context *ibcontext)
{
	return container_of(ibcontext, struct mthca_context, verbs.context);
}

/* log.c */
const char *mthca_explain(int error);
__cold __printf(2, 3) void mthca_log(struct mthca_context *context, const char *format, ...);

/* Say why a verb fails, set errno, and evaluate to @error. */
#define mthca_refuse(context, error, ...) ({		\
	int refusal = (error);				\
							\
	mthca_log(context, __VA_ARGS__);		\
	errno = refusal;				\
})

#define mthca_refuse_excess(context, excess) ({						\
	const struct mthca_excess *found = (excess);					\
											\
	mthca_refuse(context, EINVAL, "%s %llu is above the limit of %llu", found->what,	\
		     (unsigned long long)found->asked, (unsigned long long)found->limit);	\
})

/* Evaluates to 0, or refuses because @asked is above @limit. */
#define mthca_check_limit(context, what, asked, limit) ({			\
	struct mthca_excess over;						\
										\
	mthca_exceeds(&over, what, asked, limit) ? mthca_refuse_excess(context, &over) : 0; \
})

/* Pass on the @result of a command, and if it is an error say so. */
#define mthca_command(context, result, what) ({					\
	int answer = (result);							\
										\
	answer ? mthca_refuse(context, answer, "the kernel refuses to " what ": %s",	\
			      mthca_explain(answer)) : 0;			\
})

/* For the verbs that return an object. */
static inline void *mthca_null(int error)
{
	errno = error;
	return NULL;
}

static inline int mthca_check_port(struct mthca_context *context, const char *what, u32 port)
{
	if (port && port <= context->card.ports)
		return 0;
	return mthca_refuse(context, EINVAL, "%s %u is not from 1 to %u", what, port,
			    context->card.ports);
}

static inline u32 mthca_mtu_bytes(enum ibv_mtu mtu)
{
	return 256U << (mtu - IBV_MTU_256);
}

static __always_inline u64 mthca_doorbell(u32 first, u32 second)
{
	return (u64)first << 32 | second;
}

static __always_inline void mthca_write_doorbell(void *uar, unsigned int offset, u64 doorbell)
{
	udma_to_device_barrier();
	mmio_write64_be(uar + offset, cpu_to_be64(doorbell));
#if !defined(__x86_64__) && !defined(__i386__)
	/* Only on x86 does the doorbell stay before that of the lock's next holder by itself. */
	mmio_flush_writes();
#endif
}

static __always_inline void mthca_ring(void *uar, unsigned int offset, u32 first, u32 second)
{
	mthca_write_doorbell(uar, offset, mthca_doorbell(first, second));
}

/* context.c */
struct verbs_context *mthca_alloc_context(struct ibv_device *device, int fd, void *unused);
bool mthca_any_context(bool (*act)(struct mthca_context *context));

/* recovery.c */
void mthca_catch_up(struct mthca_context *context);
void mthca_begin(struct mthca_context *context);
void mthca_end(struct mthca_context *context);
void mthca_join(struct mthca_context *context, enum mthca_kind kind, struct mthca_member *member);
int mthca_part(struct mthca_context *context, struct mthca_member *member);
void mthca_rejoin(struct mthca_context *context, enum mthca_kind kind, struct mthca_member *member);
int mthca_call(struct mthca_context *context, struct ibv_command_buffer *command);

#endif
