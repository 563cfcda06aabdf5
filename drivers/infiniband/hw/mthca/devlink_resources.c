// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The card's tables, as devlink's resources.  All of this runs under devlink's lock. */

#include <net/devlink.h>

#include "devlink.h"
#include "verbs/device/dev.h"

static const char *const names[MTHCA_NR_TABLES] = {
	[MTHCA_TABLE_QP]	= "qp",
	[MTHCA_TABLE_SRQ]	= "srq",
	[MTHCA_TABLE_CQ]	= "cq",
	[MTHCA_TABLE_GROUP]	= "mcg",
	[MTHCA_TABLE_MPT]	= "mpt",
	[MTHCA_TABLE_MTT]	= "mtt",
	[MTHCA_TABLE_AV]	= "udav",
};

/* What the firmware keeps for itself counts as taken. */
static u32 entries_taken(const struct mthca_dev *dev, enum mthca_table_id id)
{
	const struct mthca_hca *hca = dev->hca;

	switch (id) {
	case MTHCA_TABLE_QP:
		return mthca_numbers_taken(&dev->qpns);
	case MTHCA_TABLE_SRQ:
		return mthca_numbers_taken(&dev->srqns);
	case MTHCA_TABLE_CQ:
		return mthca_numbers_taken(&dev->cqns);
	case MTHCA_TABLE_GROUP:
		return READ_ONCE(dev->groups.count);
	case MTHCA_TABLE_MPT:
		return mthca_numbers_taken(&hca->regions.numbers);
	case MTHCA_TABLE_MTT:
		/* The count is only shown, so it may be a moment old. */
		return hca->tables[id].at.reserved + data_race(hca->regions.mtts.taken);
	default:
		return atomic_read(&hca->avs.nr_in_ddr);
	}
}

static u64 get_occupancy(void *data)
{
	const struct mthca_resource *resource = data;
	struct mthca_card *card = resource->card;
	u32 taken;

	mutex_lock(&card->hca_lock);
	taken = card->dev ? entries_taken(card->dev, resource->id) : 0;
	mutex_unlock(&card->hca_lock);
	return taken;
}

static int add_resource(struct devlink *devlink, struct mthca_resource *resource, u32 size)
{
	struct devlink_resource_size_params fixed;
	u64 id = DEVLINK_RESOURCE_ID_PARENT_TOP + 1 + resource->id;
	int err;

	devlink_resource_size_params_init(&fixed, size, size, 1, DEVLINK_RESOURCE_UNIT_ENTRY);
	err = devl_resource_register(devlink, names[resource->id], size, id,
				     DEVLINK_RESOURCE_ID_PARENT_TOP, &fixed);
	if (!err)
		devl_resource_occ_get_register(devlink, id, get_occupancy, resource);
	return err;
}

/* Show the tables that the card has now.  If memory is short, some are missing. */
void mthca_devlink_resources_show(struct devlink *devlink,
				  struct mthca_resource resources[MTHCA_NR_TABLES])
{
	struct mthca_card *card = mthca_devlink_card(devlink);
	unsigned int id, scope;

	devl_resources_unregister(devlink);
	scope = memalloc_noio_save();
	mutex_lock(&card->hca_lock);
	for (id = 0; card->dev && id < MTHCA_NR_TABLES; id++) {
		u32 size = card->hca->tables[id].at.entries;

		resources[id] = (struct mthca_resource){ card, id };
		if (names[id] && size && add_resource(devlink, &resources[id], size))
			break;
	}
	mutex_unlock(&card->hca_lock);
	memalloc_noio_restore(scope);
}
