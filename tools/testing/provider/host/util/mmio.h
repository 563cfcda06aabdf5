/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* This stands in for rdma-core's header, so that the fake card hears each doorbell. */
#ifndef HOST_MMIO_H
#define HOST_MMIO_H

#include <linux/types.h>

void mmio_write64_be(void *address, __be64 value);

#endif
