/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Trying things on the card, before a consumer relies on them. */
#ifndef MTHCA_TRIAL_H
#define MTHCA_TRIAL_H

#include "pd.h"

void mthca_trial_init(struct mthca_dev *dev);
void mthca_trial_watch(struct mthca_dev *dev);
void mthca_trial_unwatch(struct mthca_dev *dev);
int mthca_trial_show(struct mthca_dev *dev, char *text);

enum mthca_trust mthca_trust_of(struct ib_pd *pd);
int mthca_try_fast_reg(struct ib_pd *pd, const char *verb);
void mthca_try_empty_write(struct mthca_dev *dev);

#endif
