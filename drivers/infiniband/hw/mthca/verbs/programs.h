/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What becomes of processes' queues when the card or the device goes away. */
#ifndef MTHCA_PROGRAMS_H
#define MTHCA_PROGRAMS_H

#include "verbs/device/dev.h"

void mthca_programs_init(struct mthca_dev *dev);
void mthca_programs_stop(struct mthca_dev *dev);

void mthca_programs_flush(struct mthca_dev *dev);
void mthca_programs_abandon(struct mthca_dev *dev);
void mthca_programs_welcome(struct mthca_dev *dev);
void mthca_programs_await_revocation(struct mthca_dev *dev);
void mthca_programs_evict(struct mthca_dev *dev);
void mthca_programs_admit(struct mthca_dev *dev);

#endif
