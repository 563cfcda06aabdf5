// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What one process can do to a card's other users, with objects that are its own. */
#include <endian.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "raw.h"

#define CQ_DOORBELL	0x20
#define ARM_ANY		2
#define ARM_RECORD	2
#define CARD_OWNS	0x80
#define HALF_PAGE_CQES	63

static struct mthca_create_cq *prepare_cq(struct call *call, struct context *context)
{
	*call = (struct call){ .context = context };
	find_verb("create_cq")->build(call);
	return (void *)((char *)call->request + call->core_in);
}

static void await_signal(const char *state)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	puts(state);
	fflush(stdout);
	sigwaitinfo(&set, NULL);
}

/* Arm a mem-free CQ as one that holds an unpolled CQE, so that each arming is an event. */
void rearm(struct context *context, long times)
{
	char *page = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, context->fd, 0);
	struct call call;
	struct mthca_create_cq *own = prepare_cq(&call, context);
	uint32_t *record = (uint32_t *)own->arm_db_page + own->arm_db_index % (PAGE / 8) * 2;
	uint64_t cqn;

	if (page == MAP_FAILED || write_command(find_verb("create_cq"), &call, context->fd))
		err(1, "making a CQ");
	cqn = call.reply[call.core_out / 4];
	record[1] = htobe32(cqn << 8 | ARM_RECORD << 5 | ARM_ANY);

	await_signal("ready");
	while (times--) {
		uint64_t command = times % 4 << 28 | ARM_ANY << 24 | cqn;

		__atomic_store_n((uint64_t *)(page + CQ_DOORBELL),
				 htobe64(command << 32 | UINT32_MAX), __ATOMIC_RELAXED);
	}
	await_signal("done");
}

struct ring {
	char *memory;
	uint32_t handle, key;
};

static void must_call(const char *verb, struct call *call)
{
	errno = write_command(find_verb(verb), call, call->context->fd);
	if (errno)
		err(1, "%s", verb);
}

/* A page, of which the ring is to be the first half. */
static struct ring make_ring(struct context *context, long access)
{
	char *memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct call call = { .context = context };
	struct ib_uverbs_reg_mr *request = (void *)call.request;

	memset(memory, CARD_OWNS, PAGE);
	find_verb("reg_mr")->build(&call);
	request->start = (uintptr_t)memory;
	request->length = PAGE;
	request->access_flags = access;
	must_call("reg_mr", &call);
	return (struct ring){ memory, call.reply[0], call.reply[1] };
}

static uint32_t make_cq_on(struct context *context, const struct ring *ring)
{
	struct call call;
	struct ib_uverbs_create_cq *request = (void *)call.request;

	prepare_cq(&call, context)->lkey = ring->key;
	request->cqe = HALF_PAGE_CQES;
	must_call("create_cq", &call);
	return call.reply[0];
}

static int bytes_changed(const struct ring *ring)
{
	int changed = 0;

	for (int i = 0; i < PAGE; i++)
		changed += __atomic_load_n(&ring->memory[i], __ATOMIC_RELAXED) != (char)CARD_OWNS;
	return changed;
}

/* Make a CQ on a region with @access, and say later how much of that the kernel has changed. */
void lend_ring(struct context *context, long access)
{
	struct ring ring = make_ring(context, access);

	make_cq_on(context, &ring);
	await_signal("ready");
	printf("changed: %d\n", bytes_changed(&ring));
}

/* Likewise, for a new ring while the old is still registered.  Then wait for the change. */
void linger_in_resize(struct context *context, long access)
{
	struct ring old = make_ring(context, access), new = make_ring(context, access);
	struct call call = { .context = context };
	struct ib_uverbs_resize_cq *request = (void *)call.request;
	struct mthca_resize_cq *own = (void *)request->driver_data;

	context->objects[CQ][context->counts[CQ]++].handle = make_cq_on(context, &old);
	find_verb("resize_cq")->build(&call);
	request->cqe = HALF_PAGE_CQES;
	own->lkey = new.key;
	must_call("resize_cq", &call);
	await_signal("ready");
	printf("changed: %d\n", bytes_changed(&old) + bytes_changed(&new));

	call = (struct call){ .context = context };
	context->objects[MR][context->counts[MR]++].handle = old.handle;
	find_verb("dereg_mr")->build(&call);
	must_call("dereg_mr", &call);
	while (!bytes_changed(&new))
		usleep(10000);
}

static uint32_t *new_pdn;
static long hits;

/* The core's part of each reply is unwritable, and the driver's is not. */
static void *allocate_in_vain(void *context)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t reply;
	} message = { { IB_USER_VERBS_CMD_ALLOC_PD, sizeof(message) / 4, 2 },
		      (uintptr_t)(new_pdn - 1) };

	while (__atomic_load_n(&hits, __ATOMIC_RELAXED) > 0)
		if (write(((struct context *)context)->fd, &message, sizeof(message)) >= 0 ||
		    errno != EFAULT)
			errx(1, "alloc_pd did not fail with EFAULT");
	return NULL;
}

/* Create @count CQs, each in a PD whose allocation is about to fail. */
void race(struct context *context, long count)
{
	char *pages = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t thread;
	struct call call;

	if (pages == MAP_FAILED || mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE))
		err(1, "mapping the reply");
	new_pdn = (uint32_t *)(pages + PAGE);
	hits = count;
	pthread_create(&thread, NULL, allocate_in_vain, context);

	while (hits) {
		struct mthca_create_cq *own = prepare_cq(&call, context);

		own->pdn = __atomic_load_n(new_pdn, __ATOMIC_RELAXED);
		if (!write_command(find_verb("create_cq"), &call, context->fd))
			__atomic_fetch_sub(&hits, 1, __ATOMIC_RELAXED);
	}
	pthread_join(thread, NULL);
	printf("cqs: %ld\n", count);
}
