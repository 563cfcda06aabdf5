// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A guest's process 1: runs the shell commands that the host sends over a
 * virtio port, and sends back their output and exit status.  It also writes
 * and reads files by itself, since starting a process is slow under emulation.
 * The other end is tools/lab/agent.py.
 */
#define _GNU_SOURCE
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_JOBS	256
#define MAX_PAYLOAD	(120 * 1024)
#define STATUS_NOT_RUN	126

enum frame_type { HELLO, STDOUT, STDERR, EXIT, RUN, SIGNAL, EXCHANGE };

struct frame {
	unsigned int job;
	unsigned int type;
	unsigned int value;	/* exit status or signal number */
	unsigned int length;
	char payload[MAX_PAYLOAD + 1];
};

#define HEADER_SIZE	(4 * sizeof(unsigned int))

/* A slot is free once its shell is reaped and both of its pipes are closed. */
struct job {
	unsigned int id;
	pid_t pid;
	struct pollfd *pipes;
};

static struct pollfd fds[2 + 2 * MAX_JOBS];
static struct job jobs[MAX_JOBS];
static struct frame in, out;
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
static int port, slots_used;

static void send_frame(struct frame *frame, unsigned int job,
		       enum frame_type type, unsigned int value, size_t length)
{
	size_t done = 0;

	frame->job = htole32(job);
	frame->type = htole32(type);
	frame->value = htole32(value);
	frame->length = htole32(length);
	pthread_mutex_lock(&sending);
	while (done < HEADER_SIZE + length) {
		ssize_t n = write(port, (char *)frame + done,
				  HEADER_SIZE + length - done);

		if (n < 0)
			err(1, "writing to the host");
		done += n;
	}
	pthread_mutex_unlock(&sending);
}

static void receive(void *buf, size_t length)
{
	while (length) {
		ssize_t n = read(port, buf, length);

		if (n < 0)
			err(1, "reading from the host");
		/* The port reads as empty while it reconnects after a resume. */
		if (!n)
			usleep(10000);
		buf += n;
		length -= n;
	}
}

static ssize_t forward(struct job *job, int stream)
{
	struct pollfd *pipe = &job->pipes[stream];
	ssize_t n = read(pipe->fd, out.payload, MAX_PAYLOAD);

	if (n > 0) {
		send_frame(&out, job->id, STDOUT + stream, 0, n);
	} else if (!n) {
		close(pipe->fd);
		pipe->fd = -1;
	}
	return n;
}

static struct job *free_slot(void)
{
	for (struct job *job = jobs; job < jobs + MAX_JOBS; job++)
		if (!job->pid && job->pipes[0].fd < 0 && job->pipes[1].fd < 0)
			return job;
	return NULL;
}

static pid_t start_shell(const char *command, int output, int errors)
{
	sigset_t none;
	pid_t pid;

	sigemptyset(&none);
	pid = vfork();
	if (pid < 0)
		err(1, "vfork");
	if (pid)
		return pid;
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	dup2(output, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	execl("/bin/sh", "sh", "-c", command, NULL);
	_exit(STATUS_NOT_RUN);
}

static void start_job(unsigned int id, const char *command)
{
	struct job *job = free_slot();
	int pipes[2][2];

	if (!job) {
		warnx("more than %d commands at once", MAX_JOBS);
		send_frame(&out, id, EXIT, STATUS_NOT_RUN, 0);
		return;
	}
	if (pipe2(pipes[0], O_CLOEXEC) || pipe2(pipes[1], O_CLOEXEC))
		err(1, "pipe");

	if (job == jobs + slots_used)
		slots_used++;
	job->id = id;
	job->pid = start_shell(command, pipes[0][1], pipes[1][1]);
	for (int i = 0; i < 2; i++) {
		close(pipes[i][1]);
		fcntl(pipes[i][0], F_SETFL, O_NONBLOCK);
		job->pipes[i].fd = pipes[i][0];
	}
}

struct exchange {
	unsigned int id;
	struct frame reply;
	char request[];		/* the target, the text and the sources, as strings */
};

static bool complain(struct exchange *ex, const char *path)
{
	int length = snprintf(ex->reply.payload, MAX_PAYLOAD, "%.4096s: %m\n", path);

	send_frame(&ex->reply, ex->id, STDERR, 0, length);
	return false;
}

static bool copy_to_host(struct exchange *ex, int fd, const char *path)
{
	ssize_t n;

	while ((n = read(fd, ex->reply.payload, MAX_PAYLOAD)) > 0)
		send_frame(&ex->reply, ex->id, STDOUT, 0, n);
	return !n || complain(ex, path);
}

static bool write_target(struct exchange *ex, const char *path, const char *text,
			 bool read_back)
{
	int fd = open(path, (read_back ? O_RDWR : O_WRONLY) | O_CLOEXEC);
	ssize_t length = strlen(text);
	bool good;

	if (fd < 0)
		return complain(ex, path);
	good = write(fd, text, length) == length || complain(ex, path);
	if (good && read_back)
		good = copy_to_host(ex, fd, path);
	close(fd);
	return good;
}

static bool read_source(struct exchange *ex, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool good;

	if (fd < 0)
		return complain(ex, path);
	good = copy_to_host(ex, fd, path);
	close(fd);
	return good;
}

static bool read_sources(struct exchange *ex, const char *pattern)
{
	bool good = true;
	glob_t found;

	if (glob(pattern, GLOB_NOCHECK, NULL, &found))
		return complain(ex, pattern);
	for (size_t i = 0; i < found.gl_pathc; i++)
		good &= read_source(ex, found.gl_pathv[i]);
	globfree(&found);
	return good;
}

static void *run_exchange(void *argument)
{
	struct exchange *ex = argument;
	const char *target = ex->request;
	const char *text = target + strlen(target) + 1;
	const char *sources = text + strlen(text) + 1;
	bool read_back = !strcmp(target, sources);
	bool good = !*target || write_target(ex, target, text, read_back);

	if (good && *sources && !read_back)
		good = read_sources(ex, sources);
	send_frame(&ex->reply, ex->id, EXIT, !good, 0);
	free(ex);
	return NULL;
}

/* It has a thread of its own, as a file may keep it waiting for a card. */
static void start_exchange(const struct frame *request)
{
	struct exchange *ex = malloc(sizeof(*ex) + request->length + 1);
	pthread_t thread;

	if (!ex)
		err(1, "malloc");
	ex->id = request->job;
	memcpy(ex->request, request->payload, request->length + 1);
	if (pthread_create(&thread, NULL, run_exchange, ex))
		errx(1, "cannot start a thread");
	pthread_detach(thread);
}

static void signal_job(unsigned int id, int number)
{
	for (struct job *job = jobs; job < jobs + MAX_JOBS; job++)
		if (job->pid && job->id == id)
			kill(-job->pid, number);
}

static void finish_job(struct job *job, int status)
{
	/* One read empties a pipe, so all that the shell wrote precedes EXIT. */
	for (int i = 0; i < 2; i++)
		if (job->pipes[i].fd >= 0)
			forward(job, i);
	job->pid = 0;
	send_frame(&out, job->id, EXIT, WIFEXITED(status) ? WEXITSTATUS(status) :
		   128 + WTERMSIG(status), 0);
}

static void reap(int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(signals, &info, sizeof(info)) < 0)
		err(1, "reading a signal");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for (struct job *job = jobs; job < jobs + MAX_JOBS; job++)
			if (job->pid == pid)
				finish_job(job, status);
}

static void serve_request(void)
{
	receive(&in, HEADER_SIZE);
	in.job = le32toh(in.job);
	in.type = le32toh(in.type);
	in.value = le32toh(in.value);
	in.length = le32toh(in.length);
	if (in.length > MAX_PAYLOAD)
		errx(1, "a request of %u bytes is too long", in.length);
	receive(in.payload, in.length);
	in.payload[in.length] = '\0';
	if (in.type == RUN)
		start_job(in.job, in.payload);
	else if (in.type == EXCHANGE)
		start_exchange(&in);
	else
		signal_job(in.job, in.value);
}

int main(int argc, char **argv)
{
	sigset_t child;

	if (argc != 2)
		errx(1, "usage: agent PORT");
	port = open(argv[1], O_RDWR | O_CLOEXEC);
	if (port < 0)
		err(1, "%s", argv[1]);

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	for (int i = 0; i < 2 + 2 * MAX_JOBS; i++)
		fds[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	for (int i = 0; i < MAX_JOBS; i++)
		jobs[i].pipes = &fds[2 + 2 * i];
	fds[0].fd = port;
	fds[1].fd = signalfd(-1, &child, SFD_CLOEXEC);

	send_frame(&out, 0, HELLO, 0, 0);
	for (;;) {
		if (poll(fds, 2 + 2 * slots_used, -1) < 0)
			continue;
		for (int i = 0; i < 2 * slots_used; i++)
			if (fds[2 + i].revents)
				forward(&jobs[i / 2], i % 2);
		if (fds[1].revents)
			reap(fds[1].fd);
		if (fds[0].revents)
			serve_request();
	}
}
