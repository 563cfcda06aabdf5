// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Whole operations for a benchmark, with next to nothing done in user space.
 *
 *   operations read|write DISK BYTES DEPTH COUNT
 *   operations ping|tcp|rds ADDRESS BYTES 1 COUNT
 *
 * A disk's are direct, and lie too far apart to be merged.  "tcp" writes to the
 * sink at ADDRESS, which is started with "operations sink".  "rds" sends each
 * message between two sockets of the local ADDRESS, and has it sent back.
 */

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/ip_icmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PORT		4100
#define MAX_DEPTH	64
#define SINK_BYTES	0x100000

static const char *target;
static long bytes, depth, count;
static char *memory;

static long must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void whole(long result, const char *what)
{
	if (must(result, what) != bytes)
		errx(1, "%s: %ld bytes of %ld", what, result, bytes);
}

static void disk(int opcode)
{
	int fd = must(open(target, O_RDWR | O_DIRECT), target);
	long size = must(lseek(fd, 0, SEEK_END), "lseek");
	struct iocb blocks[MAX_DEPTH], *idle[MAX_DEPTH];
	struct io_event events[MAX_DEPTH];
	long begun = 0, ended = 0, ready, i;
	aio_context_t context = 0;

	must(syscall(SYS_io_setup, depth, &context), "io_setup");
	for (ready = 0; ready < depth; ready++) {
		blocks[ready] = (struct iocb){
			.aio_lio_opcode = opcode, .aio_fildes = fd, .aio_nbytes = bytes,
			.aio_buf = (uintptr_t)memory + ready * bytes,
		};
		idle[ready] = &blocks[ready];
	}

	while (ended < count) {
		if (ready > count - begun)
			ready = count - begun;
		for (i = 0; i < ready; i++)
			idle[i]->aio_offset = begun++ * 2 * bytes % size;
		if (must(syscall(SYS_io_submit, context, ready, idle), "io_submit") != ready)
			errx(1, "io_submit took only some");

		ready = must(syscall(SYS_io_getevents, context, 1, depth, events, NULL),
			     "io_getevents");
		for (i = 0; i < ready; i++) {
			if (events[i].res != bytes)
				errx(1, "%s: result %lld", target, events[i].res);
			idle[i] = (struct iocb *)(uintptr_t)events[i].obj;
		}
		ended += ready;
	}
}

/* @attach is bind() or connect(). */
static int socket_at(int fd, int port, typeof(connect) attach)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(port) };

	if (!inet_aton(target, &address.sin_addr))
		errx(1, "%s is no IPv4 address", target);
	must(attach(must(fd, "socket"), (struct sockaddr *)&address, sizeof(address)), target);
	return fd;
}

static void pass(int from, int to)
{
	whole(send(from, memory, bytes, 0), "send");
	whole(recv(to, memory, bytes, 0), "recv");
}

static void ping(void)
{
	int fd = socket_at(socket(AF_INET, SOCK_DGRAM, IPPROTO_ICMP), 0, connect);

	while (count--) {
		*(struct icmphdr *)memory = (struct icmphdr){ .type = ICMP_ECHO };
		pass(fd, fd);
	}
}

static void rds(void)
{
	int near = socket_at(socket(AF_RDS, SOCK_SEQPACKET, 0), PORT, bind);
	int far = socket_at(socket(AF_RDS, SOCK_SEQPACKET, 0), PORT + 1, bind);

	socket_at(near, PORT + 1, connect);
	socket_at(far, PORT, connect);
	while (count--) {
		pass(near, far);
		pass(far, near);
	}
}

static void tcp(void)
{
	int fd = socket_at(socket(AF_INET, SOCK_STREAM, 0), PORT, connect);

	while (count--)
		whole(send(fd, memory, bytes, 0), "send");
	must(shutdown(fd, SHUT_WR), "shutdown");
	must(recv(fd, memory, 1, 0), "recv");
}

/* MSG_TRUNC drops the bytes, since copying them would hide the driver's share. */
static void sink(void)
{
	int fd, listener;

	target = "0.0.0.0";
	listener = socket_at(socket(AF_INET, SOCK_STREAM, 0), PORT, bind);
	must(listen(listener, 1), "listen");
	puts("listening");
	fflush(stdout);
	for (;;) {
		fd = must(accept(listener, NULL, NULL), "accept");
		while (must(recv(fd, NULL, SINK_BYTES, MSG_TRUNC), "recv"))
			;
		close(fd);
	}
}

/* Pages that happened to be neighbours would make for fewer and cheaper requests. */
static void make_memory(long size)
{
	long page = getpagesize(), at;
	int half;

	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		err(1, "mmap");
	must(madvise(memory, size, MADV_NOHUGEPAGE), "madvise");
	for (half = 0; half < 2; half++)
		for (at = half * page; at < size; at += 2 * page)
			memory[at] = 1;
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "sink"))
		sink();
	if (argc != 6)
		errx(2, "usage: operations KIND TARGET BYTES DEPTH COUNT");

	target = argv[2];
	bytes = atol(argv[3]);
	depth = atol(argv[4]);
	count = atol(argv[5]);
	if (depth < 1 || depth > MAX_DEPTH)
		errx(2, "the depth must be from 1 to %d", MAX_DEPTH);

	make_memory(bytes * depth);
	if (!strcmp(argv[1], "read"))
		disk(IOCB_CMD_PREAD);
	else if (!strcmp(argv[1], "write"))
		disk(IOCB_CMD_PWRITE);
	else if (!strcmp(argv[1], "ping"))
		ping();
	else if (!strcmp(argv[1], "tcp"))
		tcp();
	else if (!strcmp(argv[1], "rds"))
		rds();
	else
		errx(2, "there is no operation %s", argv[1]);
	return 0;
}
