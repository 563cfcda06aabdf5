// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Linked last into the driver, to mark the end of its suites. */

#include "standalone.h"

struct kunit_suite *mthca_suites_end[] __section(".kunit_test_suites") = {};
EXPORT_SYMBOL_GPL(mthca_suites_end);
