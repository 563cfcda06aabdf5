// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Linux's own KUnit, as a module for a kernel that has no room for its state. */

#include <linux/debugfs.h>
#include <linux/dma-mapping.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/sched/debug.h>
#include <linux/sched/task.h>

#include "standalone.h"

/* Cases run one at a time, so all tasks can share the pointer to the case. */
static struct {
	struct kunit *kunit_test;
} any_task;

#undef current
#define current (&any_task)

/* This leaves out the search for suites in struct module. */
#undef CONFIG_MODULES

#include "assert.c"
#include "attributes.c"
#include "debugfs.c"
#include "device.c"
#include "hooks.c"
#include "resource.c"
#include "static_stub.c"
#include "string-stream.c"
#include "test.c"
#include "try-catch.c"

/* There are none, since nothing is built in. */
void kunit_free_boot_suites(void)
{
}
