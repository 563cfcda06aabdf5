// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prints what a uverbs device offers below libibverbs, as "name: value" lines. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mthca-abi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE	4096
#define GUARD	0xa5

static int fd;

/* Each request that has a reply begins with the reply's address. */
static int command(unsigned int number, const void *request, size_t length, size_t reply_length)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		char body[128];
	} message = {
		.header = { number, (sizeof(message.header) + length) / 4, reply_length / 4 },
	};

	memcpy(message.body, request, length);
	return write(fd, &message, sizeof(message.header) + length) < 0 ? errno : 0;
}

/* An empty request is too short for any command that the device has. */
static void list_commands(const char *name, unsigned int flag)
{
	printf("%s:", name);
	for (unsigned int number = 0; number < 64; number++)
		if (command(number | flag, "", 0, 0) != EOPNOTSUPP)
			printf(" %u", number);
	printf("\n");
}

static void get_context(void)
{
	struct {
		struct ib_uverbs_get_context_resp core;
		struct mthca_alloc_ucontext_resp own;
	} reply;
	struct ib_uverbs_get_context request = { .response = (uintptr_t)&reply };

	if (command(IB_USER_VERBS_CMD_GET_CONTEXT, &request, sizeof(request), sizeof(reply)))
		err(1, "GET_CONTEXT");
	printf("qp_tab_size: %u\nuarc_size: %u\n", reply.own.qp_tab_size, reply.own.uarc_size);
}

static uint32_t alloc_pd(void)
{
	struct {
		struct ib_uverbs_alloc_pd_resp core;
		unsigned char own[16];
	} reply;
	struct ib_uverbs_alloc_pd request = { .response = (uintptr_t)&reply };
	size_t written = sizeof(reply.own);

	memset(&reply, GUARD, sizeof(reply));
	if (command(IB_USER_VERBS_CMD_ALLOC_PD, &request, sizeof(request),
		    sizeof(reply.core) + sizeof(struct mthca_alloc_pd_resp)))
		err(1, "ALLOC_PD");
	while (written && reply.own[written - 1] == GUARD)
		written--;
	printf("pd_reply_bytes: %zu\n", written);
	return reply.core.pd_handle;
}

static void register_without_driver_data(uint32_t pd)
{
	static char memory[64];
	struct ib_uverbs_reg_mr_resp reply;
	struct ib_uverbs_reg_mr request = {
		.response = (uintptr_t)&reply,
		.start = (uintptr_t)memory,
		.hca_va = (uintptr_t)memory,
		.length = sizeof(memory),
		.pd_handle = pd,
	};

	printf("bare_reg_mr_errno: %d\n",
	       command(IB_USER_VERBS_CMD_REG_MR, &request, sizeof(request), sizeof(reply)));
}

static void query_with_driver_data(void)
{
	struct ib_uverbs_ex_query_device_resp reply;
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_ex_cmd_hdr extended;
		struct ib_uverbs_ex_query_device core;
		uint64_t own;
	} message = {
		.header = { IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_QUERY_DEVICE,
			    sizeof(message.core) / 8, sizeof(reply) / 8 },
		.extended = { .response = (uintptr_t)&reply, .provider_in_words = 1 },
		.own = 1,
	};

	printf("query_with_data_errno: %d\n", write(fd, &message, sizeof(message)) < 0 ? errno : 0);
}

static void try_mmap(const char *name, size_t length, off_t offset)
{
	void *page = mmap(NULL, length, PROT_WRITE, MAP_SHARED, fd, offset);

	printf("%s_errno: %d\n", name, page == MAP_FAILED ? errno : 0);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: uverbs_abi /dev/infiniband/uverbsN");
	fd = open(argv[1], O_RDWR);
	if (fd < 0)
		err(1, "%s", argv[1]);

	get_context();
	list_commands("commands", 0);
	list_commands("extended_commands", IB_USER_VERBS_CMD_FLAG_EXTENDED);
	register_without_driver_data(alloc_pd());
	query_with_driver_data();
	try_mmap("mmap", PAGE, 0);
	try_mmap("mmap_offset", PAGE, 5 * PAGE);
	try_mmap("mmap_two_pages", 2 * PAGE, 0);
	return 0;
}
