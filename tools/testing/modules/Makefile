# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Each NAME.c, and each folder NAME/ but lib/, is the test module NAME.ko.

test-sources = $(filter-out %.mod.c,$(patsubst $(src)/%,%,$(wildcard $(src)/$1)))
test-folders := $(filter-out lib,$(patsubst %/,%,$(sort $(dir $(call test-sources,*/*.c)))))

obj-m := $(patsubst %.c,%.o,$(call test-sources,*.c)) $(test-folders:=.o)
$(foreach name,$(test-folders),\
	$(eval $(name)-y := $(patsubst %.c,%.o,$(call test-sources,$(name)/*.c))))

ccflags-y := -I$(src)
