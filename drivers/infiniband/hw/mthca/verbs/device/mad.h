/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Management datagrams that concern the firmware. */
#ifndef MTHCA_MAD_H
#define MTHCA_MAD_H

#include "dev.h"

int mthca_add_trap_agents(struct mthca_dev *dev);
void mthca_remove_trap_agents(struct mthca_dev *dev);

int mthca_process_mad(struct ib_device *ibdev, int flags, u32 port, const struct ib_wc *wc,
		      const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		      size_t *out_size, u16 *out_pkey_index);

#endif
