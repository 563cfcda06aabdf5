# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The driver's Makefile includes this, when the folder is its "tests".

# The fake card runs millions of times, and is not what is under test.
KASAN_SANITIZE_tests/fake_cq.o := n
UBSAN_SANITIZE_tests/fake_cq.o := n

mthca-tests := $(addprefix tests/, \
	fake_buf.o fake_card.o fake_cq.o fake_firmware.o \
	address_test.o caps_test.o cmd_test.o cq_queue_test.o flush_test.o \
	geometry_test.o key_test.o mtu_test.o poll_test.o post_test.o \
	profile_test.o recovery_test.o resize_test.o srq_queue_test.o \
	sync_test.o wq_test.o wqe_test.o)

ifdef CONFIG_INFINIBAND_MTHCA_KUNIT_TEST
ib_mthca-y += $(mthca-tests)

# Outside a kernel tree the option is only make's.  These objects have to see
# it; the others are the same with and without the suites.
ifneq ($(KBUILD_EXTMOD),)
$(foreach object,queue/cq_queue.o $(mthca-tests), \
	$(eval CFLAGS_$(object) += -DCONFIG_INFINIBAND_MTHCA_KUNIT_TEST))
endif

ifdef KUNIT_SOURCE
include $(src)/tests/standalone/Makefile
endif
endif
