# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Builds $(O)/on_host from the provider, the real libibverbs, and a fake kernel and card.
# The variables are those of the provider's Makefile.

host := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))

CFLAGS := -O1 -g -Werror -fsanitize=address,undefined -fno-sanitize-recover=all
# The provider gets our util/mmio.h.
CPPFLAGS := -I$(host)
include $(host)../../../../providers/mthca/Makefile

ours := $(patsubst $(host)%.c,$(O)/host/%.o,$(wildcard $(host)*.c))
wrapped := calloc clock_gettime getrlimit mmap munmap

.DEFAULT_GOAL := $(O)/on_host
$(O)/on_host: $(ours) $(filter-out %/mmio.o,$(objects)) $(LIBIBVERBS)
	$(CC) $(CFLAGS) -pthread $(wrapped:%=-Wl,--wrap=%) -Wl,-rpath,$(dir $(LIBIBVERBS)) -o $@ $^

# But for locks.c, these see nothing of the driver except its interface to the provider.
$(O)/host/%.o: $(host)%.c $(headers)
	@mkdir -p $(@D)
	$(CC) $(flags) $(CFLAGS) -Wall -fvisibility=hidden -I$(here)../../include -MD -MP -c -o $@ $<

-include $(ours:.o=.d)
