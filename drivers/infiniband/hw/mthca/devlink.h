/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What devlink shows of a card, in a kernel that has devlink. */
#ifndef MTHCA_DEVLINK_H
#define MTHCA_DEVLINK_H

#include "card.h"

#ifdef CONFIG_NET_DEVLINK
int mthca_devlink_add(struct mthca_card *card, int (*revive)(struct mthca_card *card));
void mthca_devlink_remove(struct mthca_card *card);
bool mthca_devlink_report(struct mthca_card *card);
void mthca_devlink_healthy(struct mthca_card *card);
#else
static inline int mthca_devlink_add(struct mthca_card *card, int (*revive)(struct mthca_card *card))
{
	return 0;
}

static inline void mthca_devlink_remove(struct mthca_card *card) {}
static inline bool mthca_devlink_report(struct mthca_card *card) { return true; }
static inline void mthca_devlink_healthy(struct mthca_card *card) {}
#endif

#endif
