// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A card's devlink instance: its versions, and reloading it. */

#include <net/devlink.h>

#include "compat.h"
#include "devlink.h"

/*
 * Registering and freeing each assert that the instance is not registered.  That
 * check takes no lock, and can mistake a second instance's mark for the first's.
 */
static DEFINE_MUTEX(instances_lock);

struct mthca_card *mthca_devlink_card(struct devlink *devlink)
{
	return ((struct mthca_devlink *)devlink_priv(devlink))->card;
}

static int put_versions(struct devlink_info_req *req, const struct mthca_hca *hca)
{
	char version[MTHCA_FW_TEXT_SIZE];

	mthca_fw_text(version, hca->fw.version);
	return devlink_info_version_fixed_put(req, DEVLINK_INFO_VERSION_GENERIC_BOARD_ID,
					      hca->board.id) ?:
	       devlink_info_version_running_put(req, DEVLINK_INFO_VERSION_GENERIC_FW, version);
}

static int info_get(struct devlink *devlink, struct devlink_info_req *req,
		    struct netlink_ext_ack *extack)
{
	struct mthca_card *card = mthca_devlink_card(devlink);
	int err;

	/* The versions are known once there is a device. */
	mutex_lock(&card->hca_lock);
	err = mthca_devlink_name_driver(req) ?: card->dev ? put_versions(req, card->hca) : 0;
	mutex_unlock(&card->hca_lock);
	return err;
}

struct mthca_settings mthca_devlink_settings(struct devlink *devlink)
{
	struct mthca_card *card = mthca_devlink_card(devlink);
	struct mthca_settings settings;

	mutex_lock(&card->hca_lock);
	settings = card->hca->settings;
	mutex_unlock(&card->hca_lock);
	return settings;
}

/* Show the settings that the card has now. */
static void show_settings(struct mthca_devlink *link)
{
	struct mthca_settings settings = mthca_devlink_settings(priv_to_devlink(link));

	devl_assert_locked(priv_to_devlink(link));

	mthca_devlink_params_show(priv_to_devlink(link), &settings);
}

/* The card goes down only in reload_up(), when the new settings are known and have been checked. */
static int reload_down(struct devlink *devlink, bool netns_change,
		       enum devlink_reload_action action, enum devlink_reload_limit limit,
		       struct netlink_ext_ack *extack)
{
	if (!netns_change)
		return 0;

	NL_SET_ERR_MSG_MOD(extack, "Move the RDMA device instead, with \"rdma dev set\"");
	return -EOPNOTSUPP;
}

static int restart_card(struct mthca_card *card, const struct mthca_settings *wanted,
			struct netlink_ext_ack *extack)
{
	int err = mthca_card_reload(card, wanted);

	if (err)
		NL_SET_ERR_MSG_MOD(extack,
				   "The card cannot start with these settings and keeps its old ones; see the kernel's log");
	return err;
}

static int reload_up(struct devlink *devlink, enum devlink_reload_action action,
		     enum devlink_reload_limit limit, u32 *actions_performed,
		     struct netlink_ext_ack *extack)
{
	struct mthca_devlink *link = devlink_priv(devlink);
	struct mthca_settings wanted = mthca_devlink_settings(devlink);
	int err;

	err = mthca_devlink_params_read(devlink, &wanted, extack) ?:
	      restart_card(link->card, &wanted, extack);
	if (MTHCA_CAN_CORRECT_PARAMS)
		show_settings(link);
	mthca_devlink_resources_show(devlink, link->resources);
	mthca_devlink_health_update(link);

	*actions_performed = BIT(action);
	return err;
}

static const struct devlink_ops devlink_ops = {
	.info_get = info_get,
	.reload_actions = BIT(DEVLINK_RELOAD_ACTION_DRIVER_REINIT),
	.reload_down = reload_down,
	.reload_up = reload_up,
};

static int add_params(struct mthca_devlink *link)
{
	struct devlink *devlink = priv_to_devlink(link);
	int err;

	devl_lock(devlink);
	err = mthca_devlink_params_add(devlink);
	if (!err)
		show_settings(link);
	devl_unlock(devlink);
	return err;
}

static int add_instance(struct mthca_card *card)
{
	struct mthca_devlink *link;
	struct devlink *devlink;
	int err;

	devlink = devlink_alloc(&devlink_ops, sizeof(*link), &card->pdev->dev);
	if (!devlink)
		return -ENOMEM;

	link = devlink_priv(devlink);
	link->card = card;
	err = mthca_devlink_health_add(link);
	if (err)
		goto free;
	err = add_params(link);
	if (err)
		goto remove_health;

	card->devlink = link;
	mthca_devlink_allow_reload(devlink);
	devlink_register(devlink);
	return 0;

remove_health:
	devlink_health_reporter_destroy(link->reporter);
free:
	devlink_free(devlink);
	return err;
}

int mthca_devlink_add(struct mthca_card *card)
{
	int err;

	mutex_lock(&instances_lock);
	err = add_instance(card);
	mutex_unlock(&instances_lock);
	return err;
}

/* The probe has started the card. */
void mthca_devlink_started(struct mthca_card *card)
{
	struct devlink *devlink = priv_to_devlink(card->devlink);

	devl_lock(devlink);
	mthca_devlink_resources_show(devlink, card->devlink->resources);
	devl_unlock(devlink);
}

void mthca_devlink_remove(struct mthca_card *card)
{
	struct devlink *devlink = priv_to_devlink(card->devlink);

	flush_work(&card->devlink->tell);
	devlink_unregister(devlink);
	devlink_health_reporter_destroy(card->devlink->reporter);

	mutex_lock(&instances_lock);
	devl_lock(devlink);
	devl_resources_unregister(devlink);
	mthca_devlink_params_remove(devlink);
	devl_unlock(devlink);
	devlink_free(devlink);
	mutex_unlock(&instances_lock);
}
