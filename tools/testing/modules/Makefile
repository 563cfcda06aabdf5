# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Each C file here is a test module of its own.
obj-m := $(patsubst %.c,%.o,$(filter-out %.mod.c,$(notdir $(wildcard $(src)/*.c))))
