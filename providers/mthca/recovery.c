// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Following the card through its resets.  Whichever thread first sees a new term in the status
 * stops all of the context's queues, and if the card is running gives them to it again.
 * Meanwhile the other threads wait, as their passes are out of date too.
 */

#include <sched.h>

#include "qp.h"

#define NSEC_PER_SEC	1000000000ULL
#define RETRY_NS	(NSEC_PER_SEC / 10)

static const struct {
	void (*stop)(struct mthca_member *member);
	int (*resume)(struct mthca_member *member, u32 term);
} kinds[MTHCA_NR_KINDS] = {
	[MTHCA_CQS]	= { mthca_cq_stop, mthca_cq_resume },
	[MTHCA_SRQS]	= { mthca_srq_stop, mthca_srq_resume },
	[MTHCA_QPS]	= { mthca_qp_stop, mthca_qp_resume },
};

static u64 now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

/* The kernel refuses a handle while another thread's command has it. */
int mthca_call(struct mthca_context *context, struct ibv_command_buffer *command)
{
	int err;

	while ((err = execute_ioctl(&context->verbs.context, command)) == EBUSY)
		sched_yield();
	return err;
}

static void stop_queues(struct mthca_context *context, u32 term)
{
	struct mthca_member *member;
	unsigned int kind;

	for (kind = 0; kind < MTHCA_NR_KINDS; kind++)
		list_for_each(&context->members[kind], member, link)
			if (member->term != term)
				kinds[kind].stop(member);
}

/* A queue that the card will not take holds up only those that are built on it. */
static int resume_queues(struct mthca_context *context, u32 term)
{
	DECLARE_COMMAND_BUFFER(command, UVERBS_OBJECT_DEVICE, MTHCA_METHOD_ACCEPT_TERM, 1);
	struct mthca_member *member;
	unsigned int kind;
	int err = 0;

	/* An SRQ moves its WQEs, so no CQE of any CQ may be left to name them. */
	list_for_each(&context->members[MTHCA_CQS], member, link)
		if (member->term != term)
			err = mthca_cq_save(container_of(member, struct mthca_cq, member)) ?: err;

	fill_attr_in_uint32(command, MTHCA_ATTR_TERM, term);
	err = err ?: mthca_command(context, mthca_call(context, command), "go on after a reset");
	if (err)
		return err;

	for (kind = 0; kind < MTHCA_NR_KINDS; kind++)
		list_for_each(&context->members[kind], member, link)
			if (member->term != term)
				err = kinds[kind].resume(member, term) ?: err;
	return err;
}

static bool is_behind(const struct mthca_context *context)
{
	u64 retry_at = READ_ONCE(context->retry_at);

	return READ_ONCE(context->status->term) != load_acquire(&context->term) ||
	       (retry_at && now() >= retry_at);
}

/* Until @time, unless that is 0, all polls and sleepers come by, so that one of them retries. */
static void plan_retry(struct mthca_context *context, u64 time)
{
	struct mthca_cq *cq;

	WRITE_ONCE(context->retry_at, time);
	if (time)
		list_for_each(&context->members[MTHCA_CQS], cq, member.link)
			mthca_cq_review(cq);
}

static void follow_status(struct mthca_context *context)
{
	u32 term = load_acquire(&context->status->term);
	bool running, unfinished;

	if (READ_ONCE(context->status->evictions) != context->card.evictions)
		WRITE_ONCE(context->closed, true);
	running = !(term & 1) && !context->closed;

	stop_queues(context, term);
	unfinished = running && resume_queues(context, term);
	plan_retry(context, unfinished ? now() + RETRY_NS : 0);
	store_release(&context->term, term);
}

/* The caller holds no lock but a session's. */
void mthca_catch_up(struct mthca_context *context)
{
	int error = errno;

	if (!is_behind(context))
		return;

	pthread_rwlock_wrlock(&context->rest);
	if (is_behind(context))
		follow_status(context);
	pthread_rwlock_unlock(&context->rest);
	errno = error;
}

/* Begin a verb that gives the kernel a command about a queue.  It must not wait for the program. */
void mthca_begin(struct mthca_context *context)
{
	mthca_catch_up(context);
	pthread_rwlock_rdlock(&context->rest);
}

void mthca_end(struct mthca_context *context)
{
	pthread_rwlock_unlock(&context->rest);
}

/* This comes between mthca_begin() and mthca_end(). */
void mthca_join(struct mthca_context *context, enum mthca_kind kind, struct mthca_member *member)
{
	pthread_mutex_lock(&context->members_lock);
	list_add_tail(&context->members[kind], &member->link);
	pthread_mutex_unlock(&context->members_lock);
}

/* Destroying a queue waits until the program has acknowledged its events, so it leaves first. */
int mthca_part(struct mthca_context *context, struct mthca_member *member)
{
	if (context->released) {
		errno = EBADF;
		return errno;
	}

	mthca_begin(context);
	pthread_mutex_lock(&context->members_lock);
	list_del(&member->link);
	pthread_mutex_unlock(&context->members_lock);
	mthca_end(context);
	return 0;
}

/* It has not been destroyed after all, and may have missed a reset. */
void mthca_rejoin(struct mthca_context *context, enum mthca_kind kind, struct mthca_member *member)
{
	pthread_rwlock_wrlock(&context->rest);
	mthca_join(context, kind, member);
	if (member->term != context->term)
		follow_status(context);
	pthread_rwlock_unlock(&context->rest);
}
