// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* While this module is loaded, each CPU's spare time goes to polling and arming empty CQs. */
#include <linux/kthread.h>

#include "kit.h"

#define MAX_CQS		1024
#define MAX_THREADS	8
/* Arming writes to the card, which takes an emulator long. */
#define LAPS_PER_ARMING	1024

static char *device = "";
module_param(device, charp, 0444);
MODULE_PARM_DESC(device, "the RDMA device");

static uint nr_cqs = 1;
module_param_named(cqs, nr_cqs, uint, 0444);
MODULE_PARM_DESC(cqs, "how many CQs");

static struct kit kit;
static struct ib_cq *cqs[MAX_CQS];
static struct task_struct *threads[MAX_THREADS];
static atomic_long_t polls, completions;
static struct dentry *folder;

static int spin(void *unused)
{
	struct ib_wc wc;

	set_user_nice(current, MAX_NICE);
	for (unsigned int lap = 0; !kthread_should_stop(); lap++) {
		for (unsigned int i = 0; i < nr_cqs; i++)
			if (ib_poll_cq(cqs[i], 1, &wc))
				atomic_long_inc(&completions);
		if (!(lap % LAPS_PER_ARMING))
			ib_req_notify_cq(cqs[lap / LAPS_PER_ARMING % nr_cqs],
					 IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS);
		atomic_long_add(nr_cqs, &polls);
		cond_resched();
	}
	return 0;
}

static void release(struct kit *kit)
{
	for (unsigned int i = 0; i < MAX_THREADS; i++)
		if (!IS_ERR_OR_NULL(threads[i]))
			kthread_stop(threads[i]);
	for (unsigned int i = 0; i < MAX_CQS; i++)
		if (!IS_ERR_OR_NULL(cqs[i]))
			ib_destroy_cq(cqs[i]);
}

static int do_tally(struct kit_request *req)
{
	kit_report(req, "polls", atomic_long_read(&polls));
	kit_report(req, "completions", atomic_long_read(&completions));
	return 0;
}

static const struct kit_command commands[] = { { "tally", do_tally }, {} };

static int __init spin_poll_init(void)
{
	int err;

	kit = (struct kit){ .name = device, .release = release };
	err = nr_cqs && nr_cqs <= MAX_CQS ? kit_open(&kit) : -EINVAL;
	if (err)
		return err;

	for (unsigned int i = 0; !err && i < nr_cqs; i++) {
		cqs[i] = kit_create_cq(&kit, 1, NULL, NULL, NULL);
		err = PTR_ERR_OR_ZERO(cqs[i]);
	}
	for (unsigned int i = 0; !err && i < min(num_online_cpus(), MAX_THREADS); i++) {
		threads[i] = kthread_run_on_cpu(spin, NULL, i, KBUILD_MODNAME "/%u");
		err = PTR_ERR_OR_ZERO(threads[i]);
	}
	if (err)
		kit_close(&kit);
	else
		folder = kit_serve(commands);
	return err;
}

static void __exit spin_poll_exit(void)
{
	debugfs_remove(folder);
	kit_close(&kit);
}

module_init(spin_poll_init);
module_exit(spin_poll_exit);
MODULE_DESCRIPTION("Spins on empty completion queues");
MODULE_LICENSE("Dual BSD/GPL");
