/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The page in which our provider reads whether the card is there. */
#ifndef MTHCA_STATUS_H
#define MTHCA_STATUS_H

#include "dev.h"

int mthca_status_alloc(struct mthca_dev *dev);
void mthca_status_free(struct mthca_dev *dev);
int mthca_status_map(struct mthca_dev *dev, struct vm_area_struct *vma);
void mthca_status_show_start(struct mthca_dev *dev);
void mthca_status_show_stop(struct mthca_dev *dev, bool eviction);
u32 mthca_status_life(struct mthca_dev *dev, u32 term);

#endif
