/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The doorbell pages of processes. */
#ifndef MTHCA_DOORBELLS_H
#define MTHCA_DOORBELLS_H

#include "ucontext.h"

int mthca_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma);
int mthca_restore_doorbells(struct mthca_ucontext *context);
void mthca_revoke_doorbells(struct mthca_dev *dev);
void mthca_user_doorbells_cleanup(struct mthca_user_doorbells *doorbells);

#endif
