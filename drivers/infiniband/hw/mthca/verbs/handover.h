/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Taking the verbs' objects from a dead card, and handing them to the next. */
#ifndef MTHCA_HANDOVER_H
#define MTHCA_HANDOVER_H

#include <linux/types.h>

struct mthca_dev;
struct work_struct;

int mthca_bind_special_qps(struct mthca_dev *dev, bool bind);
void mthca_abandon(struct mthca_dev *dev);
void mthca_break_stranded(struct work_struct *work);
void mthca_write_off(struct mthca_dev *dev);
int mthca_hand_over(struct mthca_dev *dev);

#endif
