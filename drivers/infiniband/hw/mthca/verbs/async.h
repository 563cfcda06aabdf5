/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Telling consumers of the card's events, and of its death. */
#ifndef MTHCA_ASYNC_H
#define MTHCA_ASYNC_H

#include "verbs/device/dev.h"

void mthca_async_start(struct mthca_dev *dev);
void mthca_async_stop(struct mthca_dev *dev);

#endif
