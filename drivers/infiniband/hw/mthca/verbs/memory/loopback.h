/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The checks of a trial, between QPs of one port. */
#ifndef MTHCA_LOOPBACK_H
#define MTHCA_LOOPBACK_H

#include "verbs/device/dev.h"

/* The way from a port to itself. */
struct mthca_loop {
	u32 port;
	u16 lid;
	u16 pkey_index;
	bool limited;		/* it has no full P_Key, so nothing arrives */
};

struct mthca_check {
	const char *name;
	bool vital;		/* even MTHCA_TRUST_PLAIN relies on it */
};

int mthca_loop_choose(struct mthca_dev *dev, struct mthca_loop *loop);
const struct mthca_check *mthca_check_fast_reg(struct mthca_dev *dev,
					       const struct mthca_loop *loop);
int mthca_check_empty_write(struct mthca_dev *dev, const struct mthca_loop *loop);

#endif
