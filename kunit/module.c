// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module that holds all suites. */

#include <linux/module.h>

MODULE_DESCRIPTION("KUnit tests for the InfiniHost driver");
MODULE_LICENSE("Dual BSD/GPL");
