// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Twisting a request, making it, judging the reply, and keeping the books. */
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <unistd.h>

#include "raw.h"

#define GUARD		0xa5
/* What the debug kernel's stacks, and its poisoned slabs, are filled with. */
#define STACK_POISON	0xfefefefe
#define SLAB_POISON	0x6b6b6b6b

int write_command(const struct verb *verb, struct call *call, int fd)
{
	uint64_t reply = call->twist == UNWRITABLE_REPLY ? PAGE : (uintptr_t)call->reply;
	size_t in = call->core_in + call->own_in, out = call->core_out + call->own_out;
	struct {
		struct ib_uverbs_cmd_hdr header;
		char body[sizeof(struct ib_uverbs_ex_cmd_hdr) + sizeof(call->request)];
	} message = { .header = { verb->command, (sizeof(message.header) + in) / 4, out / 4 } };
	char *body = message.body;

	if (verb->command & IB_USER_VERBS_CMD_FLAG_EXTENDED) {
		struct ib_uverbs_ex_cmd_hdr more = { .response = reply,
						     .provider_in_words = call->own_in / 8 };

		message.header.in_words = call->core_in / 8;
		message.header.out_words = call->core_out / 8;
		body = mempcpy(body, &more, sizeof(more));
	} else if (call->core_out) {
		call->request[0] = reply;
	}
	body = mempcpy(body, call->request, in);
	memset(call->reply, GUARD, sizeof(call->reply));
	return write(fd, &message, body - (char *)&message) < 0 ? errno : 0;
}

static uint32_t wild_word(uint32_t was)
{
	switch (draw(5)) {
	case 0:
		return was ^ 1U << draw(32);
	case 1:
		return (1U << draw(32)) - draw(2);
	case 2:
		return -draw(3);
	case 3:
		return was ^ draw(256) << 8 * draw(4);
	default:
		return mrand48();
	}
}

static void twist_call(struct call *call)
{
	unsigned int words = (call->core_in + call->own_in) / 4;
	uint32_t *word = (uint32_t *)call->request;

	if (call->twist == SHORT_REQUEST && call->own_in)
		call->own_in = 4 * draw(call->own_in / 4);
	else if (call->twist == SHORT_REPLY && call->own_out)
		call->own_out = 4 * draw(call->own_out / 4);
	else if (call->twist == WILD && words)
		for (int blows = 1 + draw(3); blows; blows--) {
			unsigned int at = draw(words);

			word[at] = wild_word(word[at]);
		}
}

static void judge_reply(const struct verb *verb, const struct call *call)
{
	size_t words = (call->core_out + call->own_out) / 4;

	for (size_t i = 0; i < sizeof(call->reply) / 4; i++) {
		if (i >= words && call->reply[i] != GUARD * 0x01010101U)
			errx(1, "%s wrote past its reply, at word %zu", verb->name, i);
		if (call->reply[i] == STACK_POISON || call->reply[i] == SLAB_POISON)
			errx(1, "%s gave away an uninitialised word, at %zu", verb->name, i);
	}
}

/* A wild handle may have named another object than was meant. */
static struct object *named(struct context *context, enum kind kind, uint32_t handle)
{
	for (unsigned int i = 0; i < context->counts[kind]; i++)
		if (context->objects[kind][i].handle == handle)
			return &context->objects[kind][i];
	return NULL;
}

static void note_success(const struct verb *verb, const struct call *call)
{
	const struct ib_uverbs_attach_mcast *attach = (const void *)call->request;
	const struct ib_uverbs_create_qp *create = (const void *)call->request;
	const struct ib_uverbs_modify_qp *modify = (const void *)call->request;
	struct context *context = call->context;
	struct object *object;

	if (verb->makes) {
		context->objects[verb->makes][context->counts[verb->makes]++] =
			(struct object){ call->reply[0], call->reply[1], create->qp_type, 0, 0 };
	} else if (verb->ends) {
		object = named(context, verb->ends, call->request[!!call->core_out]);
		if (object)
			*object = context->objects[verb->ends][--context->counts[verb->ends]];
	} else if (verb->command == IB_USER_VERBS_CMD_MODIFY_QP) {
		object = named(context, QP, modify->qp_handle);
		if (object && (modify->attr_mask & IBV_QP_STATE))
			object->state = modify->qp_state;
	} else if (verb->command == IB_USER_VERBS_CMD_ATTACH_MCAST ||
		   verb->command == IB_USER_VERBS_CMD_DETACH_MCAST) {
		object = named(context, QP, attach->qp_handle);
		if (object)
			object->member = verb->command == IB_USER_VERBS_CMD_ATTACH_MCAST;
	}
}

/* Return the errno, or -1 if the context has too few objects for it, or too many. */
int attempt(const struct verb *verb, struct context *context, enum twist twist)
{
	struct call call = { .context = context, .twist = twist };
	int error;

	if (context->counts[verb->makes] == MOST_OBJECTS || !verb->build(&call))
		return -1;

	twist_call(&call);
	memset(call.reply, GUARD, sizeof(call.reply));
	error = verb->issue ? verb->issue(verb, &call) : write_command(verb, &call, context->fd);
	judge_reply(verb, &call);
	if (!error)
		note_success(verb, &call);
	return error;
}

const struct verb *find_verb(const char *name)
{
	for (const struct verb *verb = verbs; verb->name; verb++)
		if (!strcmp(verb->name, name))
			return verb;
	errx(2, "there is no verb %s", name);
}

static struct object make_for_good(struct context *context, const char *name)
{
	const struct verb *verb = find_verb(name);

	errno = attempt(verb, context, PLAIN);
	if (errno)
		err(1, "%s", name);
	return context->objects[verb->makes][--context->counts[verb->makes]];
}

/* If it was open, all that it holds is left to the kernel to destroy. */
void open_context(struct context *context)
{
	const struct verb *verb = find_verb("get_context");
	struct call call = { .context = context };

	if (context->fd)
		close(context->fd);
	*context = (struct context){ .fd = open(device, O_RDWR), .other = context->other };
	verb->build(&call);
	if (context->fd < 0 || write_command(verb, &call, context->fd))
		err(1, "%s", device);
	close(call.reply[0]);
	context->records = call.reply[3] / 8;
	context->pd = make_for_good(context, "alloc_pd");
	context->rings = make_for_good(context, "reg_mr");
}
