// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * churn DEVICE SEED: until SIGTERM, keep workers that open, register, map, fork, resize and
 * move data, and kill one now and then.  Each SIGUSR1 prints what they have done so far.
 * Anything that a reset does not explain ends the run with status 1.
 */
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "loop.h"

#define WORKERS		4
#define MAPPINGS	8
#define BYTES		6000
#define BURST		4
#define PATIENCE	120

enum deed {
	OPENS, REGIONS, MAPS, FORKS, RESIZES, MESSAGES, FAILED_POLLS, FLUSHES, REVIVALS, KILLS,
	DEEDS
};

static const char *const deeds[DEEDS] = {
	"opens", "regions", "maps", "forks", "resizes", "messages", "failed_polls", "flushes",
	"revivals", "kills"
};

static atomic_long *tally;
static const char *device;

/* A worker's. */
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static void *mappings[MAPPINGS];
static char (*buffers)[BURST][BYTES];
static bool steady, broken;

static void must(int error, const char *what)
{
	errno = error;
	if (error)
		err(1, "%s", what);
}

/* Whether a call has failed, as it may for a reset and for nothing else. */
static bool refused(int error, const char *what)
{
	must(error == ENETDOWN || error == EIO ? 0 : error, what);
	if (error)
		usleep(20000);
	return error;
}

static void drop_queues(void)
{
	must(qp ? ibv_destroy_qp(qp) : 0, "destroy_qp");
	must(cq ? ibv_destroy_cq(cq) : 0, "destroy_cq");
	qp = NULL;
	cq = NULL;
}

static void drop_region(void)
{
	must(mr ? ibv_dereg_mr(mr) : 0, "dereg_mr");
	mr = NULL;
}

static void reopen(void)
{
	drop_queues();
	drop_region();
	if (context)
		must(ibv_dealloc_pd(pd) ?: ibv_close_device(context), "closing");
	context = open_by_name(device);
	pd = ibv_alloc_pd(context);
	must(pd ? 0 : errno, "alloc_pd");
	tally[OPENS]++;
}

static bool equip(void)
{
	if (!mr) {
		mr = ibv_reg_mr(pd, buffers, 2 * sizeof(*buffers), IBV_ACCESS_LOCAL_WRITE);
		if (refused(mr ? 0 : errno, "reg_mr"))
			return false;
		tally[REGIONS]++;
	}
	if (qp)
		return true;

	cq = ibv_create_cq(context, 2 * BURST, NULL, NULL, 0);
	qp = cq ? create_loop(pd, cq, BURST) : NULL;
	if (refused(qp ? connect_loop(qp) : errno, "making queues"))
		drop_queues();
	return qp;
}

/* The mappings of a closed context stay, and keep it open in the kernel. */
static void map_again(void)
{
	void **mapping = &mappings[lrand48() % MAPPINGS];

	if (*mapping)
		munmap(*mapping, getpagesize());
	*mapping = mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, context->cmd_fd, 0);
	must(*mapping == MAP_FAILED ? errno : 0, "mmap");
	tally[MAPS]++;
}

static void fork_briefly(void)
{
	if (!fork())
		_exit(0);
	wait(NULL);
	tally[FORKS]++;
}

static bool complete_burst(void)
{
	time_t began = time(NULL);
	struct ibv_wc wc;

	for (uint64_t due[2] = { 0, 1 }; due[0] + due[1] < 4 * BURST + 1;) {
		int polled = ibv_poll_cq(cq, 1, &wc);

		if (polled < 0 || (polled && wc.status == IBV_WC_WR_FLUSH_ERR)) {
			tally[polled < 0 ? FAILED_POLLS : FLUSHES]++;
			return false;
		}
		if (!polled && time(NULL) > began + PATIENCE)
			errx(1, "a completion never came");
		if (!polled)
			usleep(1000);
		else if (wc.status || wc.wr_id != due[wc.wr_id % 2])
			errx(1, "request %lu: %s", (unsigned long)wc.wr_id,
			     ibv_wc_status_str(wc.status));
		else
			due[wc.wr_id % 2] += 2;
	}
	return true;
}

/*
 * A card that has just died may still answer, by the consumer index that it read at the last
 * resize.  So each burst has one, to a size that also holds the burst before.
 */
static void resize(void)
{
	int entries, error;

	do {
		entries = (8 * BURST << lrand48() % 5) - 1;
	} while (entries == cq->cqe);
	error = ibv_resize_cq(cq, entries);

	/* libmthca says ENOMEM whenever it cannot register the new ring. */
	if (!refused(error == ENOMEM ? errno : error, "resize_cq"))
		tally[RESIZES]++;
}

static void move_data(void)
{
	for (int i = 0; i < BURST; i++) {
		memset(buffers[1][i], lrand48(), BYTES);
		post_to_loop(qp, mr, 2 * i, buffers[0][i], BYTES);
		post_to_loop(qp, mr, 2 * i + 1, buffers[1][i], BYTES);
	}
	resize();

	if (!complete_burst()) {
		broken = true;
		drop_queues();
		return;
	}
	if (memcmp(buffers[0], buffers[1], sizeof(*buffers)))
		errx(1, "the data is wrong");
	tally[MESSAGES] += BURST;
	tally[REVIVALS] += steady && broken;
	broken = false;
}

/*
 * The first worker is steady: it is never killed, and keeps its context, its region and, until
 * they break, its queues.  A revival is its first data after a break.
 */
static void work(void)
{
	buffers = aligned_alloc(getpagesize(), 16 * 4096);
	for (reopen();;) {
		int dice = lrand48() % 64;

		if (dice < 1 && !steady)
			reopen();
		else if (dice < 4 && !steady)
			drop_region();
		else if (dice < 8 && !steady)
			drop_queues();
		else if (dice < 20)
			map_again();
		else if (dice < 28)
			fork_briefly();
		else if (equip())
			move_data();
	}
}

static pid_t start_worker(int number)
{
	long seed = lrand48();
	pid_t pid = fork();

	must(pid < 0 ? errno : 0, "fork");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		srand48(seed);
		steady = !number;
		work();
	}
	return pid;
}

static void check_running(pid_t first)
{
	if (waitpid(first, NULL, WNOHANG))
		errx(1, "the first worker has ended");
}

static void end_worker(pid_t pid)
{
	int status;

	kill(pid, SIGKILL);
	if (waitpid(pid, &status, 0) != pid || !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		errx(1, "a worker had ended by itself, with status %#x", status);
}

int main(int argc, char **argv)
{
	pid_t workers[WORKERS];
	int number, reports = 0;
	sigset_t signals;

	if (argc != 3)
		errx(2, "usage: DEVICE SEED");
	device = argv[1];
	srand48(atol(argv[2]));
	setlinebuf(stdout);
	tally = mmap(NULL, DEEDS * sizeof(*tally), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	/* A reset that came before the first worker had connected would leave it none to revive. */
	workers[0] = start_worker(0);
	for (; !tally[MESSAGES]; usleep(10000))
		check_running(workers[0]);
	for (int i = 1; i < WORKERS; i++)
		workers[i] = start_worker(i);
	puts("churning");

	do {
		struct timespec nap = { lrand48() % 2, lrand48() % 1000000000 };
		int victim = 1 + lrand48() % (WORKERS - 1);

		number = sigtimedwait(&signals, NULL, &nap);
		check_running(workers[0]);
		if (number == SIGUSR1) {
			printf("report %d:", ++reports);
			for (int i = 0; i < DEEDS; i++)
				printf(" %s=%ld", deeds[i], (long)tally[i]);
			puts("");
		} else {
			end_worker(workers[victim]);
			workers[victim] = start_worker(victim);
			tally[KILLS]++;
		}
	} while (number != SIGTERM);

	for (int i = 0; i < WORKERS; i++)
		end_worker(workers[i]);
	return 0;
}
