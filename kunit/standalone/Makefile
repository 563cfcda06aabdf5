# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# For a kernel that was built without KUnit.  KUNIT_SOURCE is lib/kunit of that
# kernel's source.  Load kunit.ko, ib_mthca.ko and run_suites.ko, in that order.

obj-m += $(addprefix tests/standalone/, kunit.o run_suites.o)
ib_mthca-y := tests/standalone/first.o $(ib_mthca-y) tests/standalone/last.o

CFLAGS_tests/standalone/kunit.o := -iquote $(KUNIT_SOURCE)
$(foreach object,$(mthca-tests), \
	$(eval CFLAGS_$(object) += -include $(src)/tests/standalone/standalone.h))
