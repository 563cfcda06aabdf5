/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A card, from probe to removal and across its resets. */
#ifndef MTHCA_CARD_H
#define MTHCA_CARD_H

#include <linux/pci.h>
#include <rdma/ib_verbs.h>

#include "res/hca.h"

struct mthca_dev;
struct mthca_devlink;

/* What the driver means to do with a card.  Whether it runs, its command queue says. */
enum mthca_plan {
	MTHCA_PLAN_RUN,		/* keep it running, by resets if need be */
	MTHCA_PLAN_PARK,	/* leave it to the platform, which suspends or resets it */
	MTHCA_PLAN_GIVE_UP,	/* leave it stopped until the administrator asks */
	MTHCA_PLAN_REMOVE,
};

/* What a reset clears of a function's configuration space, and the driver puts back. */
struct mthca_config {
	u32 header[PCI_STD_HEADER_SIZEOF / sizeof(u32)];
	u16 pcie[2];
	u32 pcix[2];
	u8 pcix_at;
	u8 pcix_dwords;
};

/* Why a card was stopped.  Only a catastrophic error fills the buffer. */
struct mthca_failure {
	char reason[MTHCA_REASON_SIZE];
	u32 error_dwords;
	u32 error_buffer[MTHCA_ERROR_DWORDS];
};

/**
 * struct mthca_health - watching a card, and bringing it back
 * @poll: looks at the error buffer from time to time
 * @check: looks at it now
 * @death: hears that the card has been stopped
 * @recover: reports that, and resets it
 * @restart: resets it when the PCI core has done so
 * @recovery_queue: for those two alone, which wait for the card's other work
 * @unreported: the report is still to come
 * @started: when it was last reset, in jiffies
 * @failures: how often in a row it has failed soon after that
 * @resets: how often it has been reset after a failure, or by the PCI core
 * @watching: the stage is up, so the card keeps its HCA while @lock is held
 * @leftover: what the error buffer held before the card was started
 * @last: the failure since it came up, if any
 * @last_reason: why it last failed, even if it has come up since
 * @last_time: when that was, in seconds since 1970; 0 if it never has
 */
struct mthca_health {
	struct delayed_work poll;
	struct work_struct check;
	struct notifier_block death;
	struct delayed_work recover;
	struct work_struct restart;
	struct workqueue_struct *recovery_queue;
	atomic_t unreported;
	unsigned long started;
	u32 failures;
	u32 resets;
	/** @lock: protects all below */
	spinlock_t lock;
	bool watching;
	u32 leftover[MTHCA_ERROR_DWORDS];
	struct mthca_failure last;
	char last_reason[MTHCA_REASON_SIZE];
	time64_t last_time;
};

/**
 * struct mthca_card - a card, from its probe to its removal
 * @pdev: the PCI function
 * @chip: its row of the chip table
 * @control: its first BAR
 * @config: its configuration space, as it was at probe
 * @debugfs: its directory
 * @devlink: its devlink instance
 * @cmd_timeout_ms: how long a command may take
 * @probing: in the list of cards that have yet to be named
 * @plan: changed under @lock, but to park or remove before it is taken, so
 *	that a recovery which holds it gives way
 * @stages: how many of the stages have been started; none after a start has failed
 * @health: see &struct mthca_health
 * @hca: its firmware and resources, which a reload replaces
 * @dev: its RDMA device, or NULL if the start has not come that far
 */
struct mthca_card {
	struct pci_dev *pdev;
	const struct mthca_chip *chip;
	void __iomem *control;
	struct mthca_config config;
	struct dentry *debugfs;
	struct mthca_devlink *devlink;
	u32 cmd_timeout_ms;
	struct list_head probing;

	/** @lock: held to start and stop, and protects all below */
	struct mutex lock;
	enum mthca_plan plan;
	unsigned int stages;
	struct mthca_health health;
	/**
	 * @hca_lock: also held to change the two below, so either lock keeps them.
	 * Recovery waits for it, so its holders start no I/O.
	 */
	struct mutex hca_lock;
	struct mthca_hca *hca;
	struct mthca_dev *dev;
};

/* stages.c */
int mthca_card_start(struct mthca_card *card);
void mthca_card_pause(struct mthca_card *card);
int mthca_card_resume(struct mthca_card *card);
void mthca_card_stop(struct mthca_card *card);
int mthca_card_restart(struct mthca_card *card, const struct mthca_settings *settings);

/* health.c */
extern const struct attribute_group *mthca_health_groups[];
const char *mthca_health_state(struct mthca_card *card);
void mthca_health_init(struct mthca_card *card);
int mthca_health_watch(struct mthca_card *card);
int mthca_health_start(struct mthca_card *card);
bool mthca_health_is_good(struct mthca_card *card);
void mthca_health_pause(struct mthca_card *card);
int mthca_health_resume(struct mthca_card *card);
void mthca_health_stop(struct mthca_card *card);

/* recovery.c */
void mthca_recovery_init(struct mthca_card *card);
int mthca_card_bring_up(struct mthca_card *card);
u32 mthca_backoff_seconds(u32 failures);
u32 mthca_card_failures(const struct mthca_card *card);
enum mthca_cmdq_state mthca_card_state(struct mthca_card *card);
int mthca_card_revive(struct mthca_card *card);
int mthca_card_reload(struct mthca_card *card, const struct mthca_settings *wanted);
void mthca_card_flush_programs(struct mthca_card *card);
void mthca_card_park(struct mthca_card *card, const char *failure, bool for_good);
int mthca_card_unpark(struct mthca_card *card, bool failed);
void mthca_card_unpark_soon(struct mthca_card *card);
void mthca_card_write_off(struct mthca_card *card);
void mthca_card_take_down(struct mthca_card *card);

/* instance.c */
int mthca_release_init(void);
void mthca_release_exit(void);
struct mthca_hca *mthca_instance_alloc(struct mthca_card *card,
				       const struct mthca_settings *settings);
void mthca_instance_release(struct mthca_hca *hca, struct mthca_dev *dev);
void mthca_card_probe_again(struct mthca_card *card);

/* reset.c */
void mthca_save_config(struct pci_dev *pdev, struct mthca_config *config);
int mthca_reset(struct mthca_card *card);

/* naming.c */
void mthca_naming_enter(struct mthca_card *card);
void mthca_naming_wait(struct mthca_card *card);
void mthca_naming_leave(struct mthca_card *card);

#endif
