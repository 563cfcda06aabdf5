// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the verbs that verbs.py sends to a terminal, each in this process
 * or, after the word "kernel", in the module verbs_kernel.
 *
 * A line is "user|kernel TIMES REQUEST".  The request is repeated until it
 * fails; the reply is the last one, with "done" counting the successes.
 * In place of the space, "file" and "log" spare a test the cost of a shell.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <termios.h>
#include <unistd.h>

#include "server.h"

static int kernel_log;

static int kernel_request(const char *request)
{
	int fd = open("/sys/kernel/debug/verbs_kernel/command", O_RDWR);
	ssize_t length;
	char *status;

	if (fd < 0 || write(fd, request, strlen(request)) < 0)
		err(1, "verbs_kernel");
	length = read(fd, reply, sizeof(reply) - 1);
	close(fd);
	reply[length < 0 ? 0 : length] = 0;
	status = strstr(reply, "status: ");
	if (!status)
		errx(1, "no status in the reply to %s", request);
	*status = 0;
	return atoi(status + strlen("status: "));
}

/* The name and first line of the file that matches @pattern. */
static int read_file(const char *pattern)
{
	char line[256] = "";
	glob_t found;
	FILE *file;

	if (glob(pattern, 0, NULL, &found))
		return -ENOENT;
	file = fopen(found.gl_pathv[0], "r");
	if (!file || !fgets(line, sizeof(line), file))
		err(1, "%s", pattern);
	print("path: %s\nline: %s", found.gl_pathv[0], line);
	fclose(file);
	globfree(&found);
	return 0;
}

/* The last of the kernel's messages with @word since the last call, and their number. */
static int read_log(const char *word)
{
	char record[2048];
	ssize_t length;
	int count = 0;

	while ((length = read(kernel_log, record, sizeof(record) - 1)) > 0) {
		record[length] = 0;
		*strchrnul(record, '\n') = 0;
		if (strstr(record, word)) {
			reply[0] = 0;
			print("last: %s\n", record);
			count++;
		}
	}
	report("count", count);
	return errno == EAGAIN ? 0 : -errno;
}

static int run(const char *space, const char *request)
{
	reply[0] = 0;
	if (!strcmp(space, "file"))
		return read_file(request);
	if (!strcmp(space, "log"))
		return read_log(request);
	return strcmp(space, "kernel") ? user_request(request) : kernel_request(request);
}

static void serve(const char *line, int terminal)
{
	char space[8], request[512];
	long times, done = 0;
	int status = 0;

	if (sscanf(line, "%7s %ld %511[^\n]", space, &times, request) != 3)
		errx(1, "cannot take %s", line);
	while (done < times && !status) {
		status = run(space, request);
		done += !status;
	}
	dprintf(terminal, "%sdone: %ld\nstatus: %d\n", reply, done, status);
}

int main(int argc, char **argv)
{
	struct termios mode;
	char line[1024];
	FILE *terminal;

	if (argc != 2)
		errx(2, "usage: verbs_server TERMINAL");
	terminal = fdopen(open(argv[1], O_RDWR | O_NOCTTY), "r");
	if (!terminal || tcgetattr(fileno(terminal), &mode))
		err(1, "%s", argv[1]);
	cfmakeraw(&mode);
	if (tcsetattr(fileno(terminal), TCSAFLUSH, &mode))
		err(1, "%s", argv[1]);
	kernel_log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
	if (lseek(kernel_log, 0, SEEK_END) < 0)
		err(1, "/dev/kmsg");
	printf("serving as %d\n", getpid());
	fflush(stdout);

	while (fgets(line, sizeof(line), terminal))
		serve(line, fileno(terminal));
	return 0;
}
