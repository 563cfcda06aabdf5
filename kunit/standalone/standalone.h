/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Switches KUnit's headers on, for a kernel that was built without it. */

#ifndef MTHCA_STANDALONE_H
#define MTHCA_STANDALONE_H

/* The option would add members to struct module and struct task_struct. */
#include <linux/module.h>
#include <linux/sched.h>

#define CONFIG_KUNIT_MODULE 1
#define CONFIG_KUNIT_DEBUGFS 1
#define CONFIG_KUNIT_DEFAULT_ENABLED 1

#include <kunit/test.h>

/* The linker puts a pointer to each suite between these. */
extern struct kunit_suite *mthca_suites_start[], *mthca_suites_end[];

#endif
