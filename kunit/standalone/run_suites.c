// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the driver's suites, which this kernel's module loader does not see. */

#include "standalone.h"

static int __init run_suites_init(void)
{
	return __kunit_test_suites_init(mthca_suites_start, mthca_suites_end - mthca_suites_start);
}
module_init(run_suites_init);

static void __exit run_suites_exit(void)
{
	__kunit_test_suites_exit(mthca_suites_start, mthca_suites_end - mthca_suites_start);
}
module_exit(run_suites_exit);

MODULE_DESCRIPTION("Runs the KUnit suites of ib_mthca");
MODULE_LICENSE("Dual BSD/GPL");
