// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each allocation and command of each verb that makes something fails in its turn. */

#include "program.h"

#define VERBS 11

static struct ibv_pd *allocating_pd;
/* Unless this is 0, the last verb ended before the step that was to fail. */
static int steps_left;

static void *allocate(struct ibv_pd *pd, void *context, size_t bytes, size_t unit, uint64_t kind)
{
	if (step_fails())
		return NULL;

	machine.mappings++;
	return aligned_alloc(unit, bytes);
}

static void release(struct ibv_pd *pd, void *context, void *start, uint64_t kind)
{
	machine.mappings--;
	free(start);
}

static struct ibv_pd *alloc_parent(void)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = program.pd, .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS,
		.alloc = allocate, .free = release,
	};

	return ibv_alloc_parent_domain(program.context, &attr);
}

/* Evaluates to 0 if @create gave an object, which is then destroyed, and else to errno. */
#define TRY(create, destroy) ({				\
	void *made = (create);				\
	int error = made ? 0 : errno ?: -1;		\
							\
	steps_left = machine.failing_step;		\
	machine.failing_step = 0;			\
	check(!made || !(destroy)(made));		\
	error;						\
})

static int try_queues(int verb, struct ibv_pd *pd)
{
	struct ibv_cq *cq = ibv_cq_ex_to_cq(program.cqs[0].ex);
	struct ibv_qp_init_attr qp = { .send_cq = cq, .recv_cq = cq, .cap = { 200, 200, 1, 1 },
				       .qp_type = IBV_QPT_RC };
	struct ibv_cq_init_attr_ex ex = { .cqe = 9, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
					  .parent_domain = pd };
	struct ibv_srq_init_attr srq = { .attr = { 9, 1 } };

	if (verb == 0)
		return TRY(ibv_create_qp(pd, &qp), ibv_destroy_qp);
	if (verb == 1)
		return TRY(ibv_create_srq(pd, &srq), ibv_destroy_srq);
	return TRY(ibv_create_cq_ex(program.context, &ex), ibv_destroy_cq);
}

static int resize_back(struct ibv_cq *cq)
{
	return ibv_resize_cq(cq, 1);
}

static int destroy_handle_and_pd(struct ibv_ah *ah)
{
	struct ibv_pd *pd = ah->pd;

	return ibv_destroy_ah(ah) ?: ibv_dealloc_pd(pd);
}

/* A new PD has no page of address vectors yet. */
static struct ibv_ah *create_pd_and_handle(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(program.context);
	struct ibv_ah *ah = pd ? ibv_create_ah(pd, &(struct ibv_ah_attr){ .port_num = 1 }) : NULL;
	int error = errno;

	check(!pd || ah || !ibv_dealloc_pd(pd));
	errno = error;
	return ah;
}

static int try_verb(int verb)
{
	struct ibv_cq *cq = ibv_cq_ex_to_cq(program.cqs[1].ex);
	static char buffer[64];

	errno = 0;
	switch (verb) {
	case 0:
		return TRY(ibv_alloc_td(program.context, &(struct ibv_td_init_attr){}),
			   ibv_dealloc_td);
	case 1:
		return TRY(alloc_parent(), ibv_dealloc_pd);
	case 2:
		return TRY(ibv_reg_mr(program.pd, buffer, sizeof(buffer), 0), ibv_dereg_mr);
	case 3:
		return TRY(create_pd_and_handle(), destroy_handle_and_pd);
	case 4:
		return TRY(ibv_resize_cq(cq, 500) ? NULL : cq, resize_back);
	default:
		/* Each kind of queue comes twice, once with the program's allocator. */
		return try_queues(verb % 3, verb < 8 ? program.pd : allocating_pd);
	}
}

static void fail_opening(void)
{
	int step = 0, err;

	do {
		machine.failing_step = ++step;
		errno = 0;
		err = TRY(kernel_open(), ibv_close_device);
		check_equal(err, steps_left ? 0 : ENOMEM);
		check_equal(machine.mappings, 0);
	} while (!steps_left);
	check(step > 1);
}

void test_failures(void)
{
	int verb;

	fail_opening();
	program = (struct program){ .most_depth = 8 };
	open_all(false);
	allocating_pd = alloc_parent();

	for (verb = 0; verb < VERBS; verb++) {
		int objects = machine.objects, mappings = machine.mappings;
		int records = kernel_records_in_use(), step = 0, refusals = 0;

		/* A QP is made even if its CQ cannot grow. */
		do {
			int err;

			machine.failing_step = ++step;
			err = try_verb(verb);
			check(!err || (err == ENOMEM && !steps_left));
			refusals += !!err;
			check_equal(machine.objects, objects);
			check_equal(machine.mappings, mappings);
			check_equal(kernel_records_in_use(), records);
		} while (!steps_left);
		check(refusals);
	}
	check(!ibv_dealloc_pd(allocating_pd));
	close_all();
}
