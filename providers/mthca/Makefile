# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make RDMA_CORE=DIR [O=DIR] builds the provider for the rdma-core whose source is in DIR.
# That is only read.  It is configured and its libibverbs is built in O, unless CONFIGURED
# names a folder in which that has been done.  LIBIBVERBS names another library to link to,
# and RELEASE another release to serve.

here := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
driver := $(here)../../drivers/infiniband/hw/mthca

O ?= $(here)build
# The linters pass over folders whose names start with a dot.
CONFIGURED ?= $(O)/.rdma-core
LIBIBVERBS ?= $(CONFIGURED)/lib/libibverbs.so.1
CFLAGS ?= -O2 -g

config = $(CONFIGURED)/include/config.h
# Some of the headers are generated on the way to the library.
headers = $(CONFIGURED)/lib/libibverbs.so.1
setting = $(shell sed -n 's/^.define $1 "\(.*\)"/\1/p' $(config))
RELEASE ?= $(call setting,PACKAGE_VERSION)
# Newer releases take a list of capabilities when a device is opened.
features = $(shell grep -q ibv_fd_arr $(RDMA_CORE)/libibverbs/driver.h && echo -DMTHCA_HAVE_FD_ARR)

shared := address cq_queue flush geometry segments srq_queue wq
objects := $(patsubst $(here)%.c,$(O)/%.o,$(wildcard $(here)*.c)) \
	$(shared:%=$(O)/queue/%.o) $(O)/mmio.o
# What those files include of Linux, and get from kernel.h instead
empty := $(addprefix $(O)/.empty/, asm/barrier.h rdma/ib_verbs.h $(addprefix linux/, \
	bitfield.h bits.h build_bug.h log2.h minmax.h rbtree.h sizes.h slab.h spinlock.h))

# Both rdma-core and the kernel's code rely on the two -f options.
flags = -std=gnu11 -D_GNU_SOURCE -fPIC -fno-strict-aliasing -fno-strict-overflow \
	$(CPPFLAGS) -isystem $(CONFIGURED)/include
our_flags = $(flags) -Wall -Wextra -Wmissing-prototypes -Wno-unused-parameter \
	-Wno-sign-compare -Wno-missing-field-initializers -fvisibility=hidden \
	-DMTHCA_RDMA_CORE='"$(RELEASE)"' $(features) -include $(here)kernel.h \
	-I$(driver) -I$(here)../../include -I$(O)/.empty

.PHONY: all configure objects sparse
.DELETE_ON_ERROR:

# The name under which libibverbs looks for it is known only once that is configured.
all: $(O)/libinfinihost.so
	rm -f $(O)/libinfinihost-rdmav*.so
	cp $< $(O)/libinfinihost$(call setting,VERBS_PROVIDER_SUFFIX)
	@echo $(RELEASE) >$(O)/release

configure: $(headers)
objects: $(objects)

sparse: $(headers) | $(empty)
	cgcc -no-compile -Wsparse-error -D__CHECK_ENDIAN__ -O2 \
		-I$(RDMA_CORE)/buildlib/sparse-include $(our_flags) $(wildcard $(here)*.c)

$(config):
	cmake -S $(RDMA_CORE) -B $(CONFIGURED) -G 'Unix Makefiles' -Wno-dev --log-level=ERROR \
		-DNO_MAN_PAGES=1 -DNO_PYVERBS=1 -DENABLE_RESOLVE_NEIGH=0 -DENABLE_VALGRIND=0

$(headers): | $(config)
	+cmake --build $(CONFIGURED) --target ibverbs

$(empty):
	@mkdir -p $(@D) && touch $@

$(O)/libinfinihost.so: $(objects) $(LIBIBVERBS)
	$(CC) -shared -pthread -Wl,--no-undefined $(LDFLAGS) -o $@ $^ -ldl

$(O)/%.o: $(here)%.c $(headers) | $(empty)
	$(CC) $(our_flags) $(CFLAGS) -MD -MP -c -o $@ $<

$(O)/queue/%.o: $(driver)/queue/%.c $(headers) | $(empty)
	@mkdir -p $(@D)
	$(CC) $(our_flags) $(CFLAGS) -MD -MP -c -o $@ $<

# Doorbells on 32-bit processors and on s390x
$(O)/mmio.o: $(headers)
	$(CC) $(flags) $(CFLAGS) -c -o $@ $(RDMA_CORE)/util/mmio.c

-include $(objects:.o=.d)
