/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the card must show for kernel consumers, and what they are refused. */
#ifndef MTHCA_CONSUMERS_H
#define MTHCA_CONSUMERS_H

#include "verbs/device/dev.h"

int mthca_admit_global_key(struct ib_pd *pd, int access);
int mthca_admit_regions(struct ib_pd *pd, const char *verb);
int mthca_admit_qp(struct ib_pd *pd, const struct ib_qp_init_attr *init,
		   bool *invites_invalidation);
unsigned int mthca_consumer_page_shift(struct ib_pd *pd);
int mthca_refused_show(struct mthca_dev *dev, char *text);

#endif
