/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What devlink shows of a card, in a kernel that has devlink. */
#ifndef MTHCA_DEVLINK_H
#define MTHCA_DEVLINK_H

#include "card.h"

#ifdef CONFIG_NET_DEVLINK
struct devlink;

/* Names a table to devlink's callback. */
struct mthca_resource {
	struct mthca_card *card;
	enum mthca_table_id id;
};

/**
 * struct mthca_devlink - a card's devlink instance
 * @card: the card
 * @resources: its tables
 * @reporter: its health
 * @tell: brings that up to date, so that recovery never waits for devlink's lock
 * @news: @tell has yet to report @failure
 * @failure: under the lock of the card's health
 * @told: completed when it has
 * @auto_recover: that setting, as the last report showed it
 * @shown_failed: the reporter has been put in the error state, under devlink's lock
 */
struct mthca_devlink {
	struct mthca_card *card;
	struct mthca_resource resources[MTHCA_NR_TABLES];
	struct devlink_health_reporter *reporter;
	struct work_struct tell;
	atomic_t news;
	struct mthca_failure failure;
	struct completion told;
	bool auto_recover;
	bool shown_failed;
};

/* devlink.c */
int mthca_devlink_add(struct mthca_card *card);
void mthca_devlink_started(struct mthca_card *card);
void mthca_devlink_remove(struct mthca_card *card);
struct mthca_card *mthca_devlink_card(struct devlink *devlink);
struct mthca_settings mthca_devlink_settings(struct devlink *devlink);

/* devlink_health.c */
int mthca_devlink_health_add(struct mthca_devlink *link);
void mthca_devlink_health_update(struct mthca_devlink *link);
bool mthca_devlink_report(struct mthca_card *card);
void mthca_devlink_show_health(struct mthca_card *card);

/* devlink_params.c */
int mthca_devlink_params_add(struct devlink *devlink);
void mthca_devlink_params_remove(struct devlink *devlink);
void mthca_devlink_params_show(struct devlink *devlink, struct mthca_settings *settings);
int mthca_devlink_params_read(struct devlink *devlink, struct mthca_settings *settings,
			      struct netlink_ext_ack *extack);

/* devlink_resources.c */
void mthca_devlink_resources_show(struct devlink *devlink,
				  struct mthca_resource resources[MTHCA_NR_TABLES]);
#else
static inline int mthca_devlink_add(struct mthca_card *card) { return 0; }
static inline void mthca_devlink_started(struct mthca_card *card) {}
static inline void mthca_devlink_remove(struct mthca_card *card) {}
static inline bool mthca_devlink_report(struct mthca_card *card) { return true; }
static inline void mthca_devlink_show_health(struct mthca_card *card) {}
#endif

#endif
