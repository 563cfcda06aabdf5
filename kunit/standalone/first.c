// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Linked first into the driver, to mark the start of its suites. */

#include "standalone.h"

struct kunit_suite *mthca_suites_start[] __section(".kunit_test_suites") = {};
EXPORT_SYMBOL_GPL(mthca_suites_start);
