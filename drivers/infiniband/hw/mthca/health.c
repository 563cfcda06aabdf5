// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Noticing that a card has failed, and showing that in sysfs. */

#include "card.h"

#define POLL_INTERVAL HZ

static const char *cause_of(u32 first_dword)
{
	switch (FIELD_GET(MTHCA_FATAL_CAUSE, first_dword)) {
	case 0:
		return "internal firmware error";
	case 2:
		return "misused doorbell page";
	case 3:
		return "host bus error";
	case 4:
		return "error in the card's memory";
	case 5:
		return "internal parity error";
	case 6:
		return "event queue error";
	default:
		return "unknown cause";
	}
}

static void read_error_buffer(struct mthca_hca *hca, u32 dwords[MTHCA_ERROR_DWORDS])
{
	unsigned int i;

	for (i = 0; i < hca->fw.error_dwords; i++)
		dwords[i] = mthca_bus_read(&hca->bus, hca->fw.error_buffer + 4 * i);
}

/* The buffer is all zero while the card is well. */
static void examine_error_buffer(struct mthca_card *card)
{
	struct mthca_health *health = &card->health;
	struct mthca_hca *hca = card->hca;
	u32 dwords[MTHCA_ERROR_DWORDS] = {};
	size_t size = hca->fw.error_dwords * sizeof(u32);
	bool news;

	if (mthca_cmdq_state(mthca_cmdq(hca)) < MTHCA_CMDQ_BOOTING)
		return;

	read_error_buffer(hca, dwords);
	if (!memchr_inv(dwords, 0, size))
		return;

	if (!memchr_inv(dwords, 0xff, size)) {
		mthca_cmdq_kill(mthca_cmdq(hca), "its registers read as all ones");
		return;
	}

	spin_lock_irq(&health->lock);
	news = memcmp(dwords, health->leftover, size);
	if (news) {
		memcpy(health->last.error_buffer, dwords, size);
		health->last.error_dwords = hca->fw.error_dwords;
	}
	spin_unlock_irq(&health->lock);
	if (!news)
		return;

	mthca_cmdq_kill(mthca_cmdq(hca), "catastrophic error: %s", cause_of(dwords[0]));
	print_hex_dump(KERN_ERR, KBUILD_MODNAME ": ", DUMP_PREFIX_OFFSET, 32, sizeof(u32), dwords,
		       size, false);
}

/* Look now, rather than within a second. */
bool mthca_health_is_good(struct mthca_card *card)
{
	queue_work(card->hca->workqueue, &card->health.check);
	flush_work(&card->health.check);
	return !mthca_dead(card->hca);
}

static void check_work(struct work_struct *work)
{
	examine_error_buffer(container_of(work, struct mthca_card, health.check));
}

static void poll_work(struct work_struct *work)
{
	struct mthca_card *card = container_of(work, struct mthca_card, health.poll.work);

	queue_work(card->hca->workqueue, &card->health.check);
	queue_delayed_work(card->hca->workqueue, &card->health.poll,
			   round_jiffies_relative(POLL_INTERVAL));
}

void mthca_health_init(struct mthca_card *card)
{
	spin_lock_init(&card->health.lock);
	INIT_WORK(&card->health.check, check_work);
	INIT_DELAYED_WORK(&card->health.poll, poll_work);
}

/*
 * Watch a card that is still starting, or a command that it dies in would wait for
 * its timeout.  Proven drivers do not look so early, and the last failure may yet be
 * in the buffer, so for now only a change counts.
 */
int mthca_health_watch(struct mthca_card *card)
{
	struct mthca_health *health = &card->health;
	u32 dwords[MTHCA_ERROR_DWORDS] = {};

	read_error_buffer(card->hca, dwords);
	spin_lock_irq(&health->lock);
	memcpy(health->leftover, dwords, sizeof(dwords));
	spin_unlock_irq(&health->lock);

	queue_delayed_work(card->hca->workqueue, &health->poll, POLL_INTERVAL);
	return 0;
}

/* The card has started. */
int mthca_health_resume(struct mthca_card *card)
{
	struct mthca_health *health = &card->health;

	spin_lock_irq(&health->lock);
	memset(health->leftover, 0, sizeof(health->leftover));
	health->last = (struct mthca_failure){};
	spin_unlock_irq(&health->lock);

	WRITE_ONCE(health->started, jiffies);
	return 0;
}

/* An interrupt can queue the check until the event queues have been paused. */
void mthca_health_pause(struct mthca_card *card)
{
	cancel_delayed_work_sync(&card->health.poll);
	cancel_work_sync(&card->health.check);
}

static void set_watching(struct mthca_health *health, bool watching)
{
	spin_lock_irq(&health->lock);
	health->watching = watching;
	spin_unlock_irq(&health->lock);
}

/* health->death is the business of recovery.  It is heard while this stage is up. */
int mthca_health_start(struct mthca_card *card)
{
	atomic_notifier_chain_register(&mthca_cmdq(card->hca)->death, &card->health.death);
	set_watching(&card->health, true);
	return mthca_health_resume(card);
}

void mthca_health_stop(struct mthca_card *card)
{
	mthca_health_pause(card);
	set_watching(&card->health, false);
	atomic_notifier_chain_unregister(&mthca_cmdq(card->hca)->death, &card->health.death);
}

/* This does without hca_lock, whose holder may be waiting for hung firmware. */
static bool is_running(struct mthca_card *card)
{
	bool running;

	spin_lock_irq(&card->health.lock);
	running = card->health.watching && mthca_cmdq_running(mthca_cmdq(card->hca));
	spin_unlock_irq(&card->health.lock);
	return running;
}

const char *mthca_health_state(struct mthca_card *card)
{
	switch (READ_ONCE(card->plan)) {
	case MTHCA_PLAN_RUN:
		return is_running(card) ? "running" : "away";
	case MTHCA_PLAN_PARK:
		return "parked";
	case MTHCA_PLAN_GIVE_UP:
		return "given_up";
	default:
		return "removed";
	}
}

/* The files are for when the card is in trouble, so none of them sleeps or touches it. */
static ssize_t state_show(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n", mthca_health_state(dev_get_drvdata(dev)));
}
static DEVICE_ATTR_RO(state);

static ssize_t resets_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct mthca_card *card = dev_get_drvdata(dev);

	return sysfs_emit(text, "%u\n", READ_ONCE(card->health.resets));
}
static DEVICE_ATTR_RO(resets);

static ssize_t resets_in_a_row_show(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%u\n", mthca_card_failures(dev_get_drvdata(dev)));
}
static DEVICE_ATTR_RO(resets_in_a_row);

static ssize_t last_failure_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct mthca_card *card = dev_get_drvdata(dev);
	ssize_t size;

	spin_lock_irq(&card->health.lock);
	size = sysfs_emit(text, "%s\n", card->health.last_reason);
	spin_unlock_irq(&card->health.lock);
	return size;
}
static DEVICE_ATTR_RO(last_failure);

static ssize_t last_failure_time_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct mthca_card *card = dev_get_drvdata(dev);
	time64_t time;

	spin_lock_irq(&card->health.lock);
	time = card->health.last_time;
	spin_unlock_irq(&card->health.lock);
	return sysfs_emit(text, "%lld\n", time);
}
static DEVICE_ATTR_RO(last_failure_time);

static struct attribute *attributes[] = {
	&dev_attr_last_failure.attr,
	&dev_attr_last_failure_time.attr,
	&dev_attr_resets.attr,
	&dev_attr_resets_in_a_row.attr,
	&dev_attr_state.attr,
	NULL
};

static const struct attribute_group group = { .name = "health", .attrs = attributes };

const struct attribute_group *mthca_health_groups[] = { &group, NULL };
