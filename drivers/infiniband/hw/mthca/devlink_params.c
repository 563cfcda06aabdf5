// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The settings of one card, as devlink's parameters.  All of this runs under devlink's lock. */

#include <net/devlink.h>

#include "compat.h"
#include "devlink.h"
#include "mtu.h"
#include "verbs/cq/cq.h"

/* The ID of a table's size follows from its place in &struct mthca_sizes. */
enum {
	MTU_CAP = DEVLINK_PARAM_GENERIC_ID_MAX + 1,
	FAST_REG,
	CQ_AUTOSIZE,
	FIRST_SIZE,
};

#define SIZE_ID(name) (FIRST_SIZE + offsetof(struct mthca_sizes, name) / sizeof(int))

static int *size_of(struct mthca_settings *settings, u32 id)
{
	return (int *)&settings->sizes + (id - FIRST_SIZE);
}

static int parse_setting(struct mthca_settings *settings, u32 id,
			 const union devlink_param_value *value)
{
	if (id == MTU_CAP)
		return mthca_mtu_parse(value->vstr, &settings->mtu_cap);
	if (id == FAST_REG)
		return mthca_fast_reg_parse(value->vstr, &settings->fast_reg);

	*size_of(settings, id) = min_t(u32, value->vu32, INT_MAX);
	return 0;
}

static void format_setting(struct mthca_settings *settings, u32 id,
			   union devlink_param_value *value)
{
	int number = id == MTU_CAP ? settings->mtu_cap : settings->fast_reg == MTHCA_FAST_REG_ON;
	bool automatic = id == MTU_CAP ? settings->mtu_cap == MTHCA_MTU_AUTO :
					 settings->fast_reg == MTHCA_FAST_REG_AUTO;

	if (id >= FIRST_SIZE)
		value->vu32 = *size_of(settings, id);
	else if (automatic)
		strscpy(value->vstr, "auto", sizeof(value->vstr));
	else
		snprintf(value->vstr, sizeof(value->vstr), "%d", number);
}

static void show_setting(struct devlink *devlink, struct mthca_settings *settings, u32 id)
{
	union devlink_param_value value;

	format_setting(settings, id, &value);
	devl_param_driverinit_value_set(devlink, id, mthca_param_value_out(&value));
}

static int check_tables(struct mthca_card *card, const struct mthca_sizes *sizes, char *why)
{
	lockdep_assert_held(&card->hca_lock);

	/* The card's limits are known once it has a device. */
	return card->dev ? mthca_tables_check(card->hca, sizes, why) : 0;
}

/* The others may be changed before the reload, so a size is refused only if none would help. */
static int check_alone(struct mthca_card *card, struct mthca_settings *settings, u32 id, char *why)
{
	struct mthca_settings alone = {};
	int *segment = &alone.sizes.log_mtts_per_seg;
	char ignored[MTHCA_MISFIT_SIZE];
	int err;

	*segment = settings->sizes.log_mtts_per_seg;
	*size_of(&alone, id) = *size_of(settings, id);
	err = check_tables(card, &alone.sizes, why);
	if (!err || id != SIZE_ID(num_mtt))
		return err;

	for (*segment = 1; *segment <= MTHCA_MAX_LOG_SEGMENT; ++*segment)
		if (!check_tables(card, &alone.sizes, ignored))
			return 0;
	return err;
}

static int check_size(struct mthca_card *card, struct mthca_settings *settings, u32 id,
		      struct netlink_ext_ack *extack)
{
	int size = *size_of(settings, id), err;
	char why[MTHCA_MISFIT_SIZE];

	if (id == SIZE_ID(log_mtts_per_seg) && (size < 1 || size > MTHCA_MAX_LOG_SEGMENT)) {
		NL_SET_ERR_MSG_MOD(extack, "log_mtts_per_seg must be from 1 to 5");
		return -EINVAL;
	}
	if (id != SIZE_ID(log_mtts_per_seg) && !is_power_of_2(size)) {
		NL_SET_ERR_MSG_MOD(extack, "A table's size must be a power of two below 2^31");
		return -EINVAL;
	}

	err = check_alone(card, settings, id, why);
	if (err)
		NL_SET_ERR_MSG_FMT_MOD(extack, "%s", why);
	return err;
}

static int validate_setting(struct devlink *devlink, u32 id, MTHCA_PARAM_VALUE(value),
			    struct netlink_ext_ack *extack)
{
	struct mthca_card *card = mthca_devlink_card(devlink);
	struct mthca_settings settings;
	int err;

	mutex_lock(&card->hca_lock);
	settings = card->hca->settings;
	err = parse_setting(&settings, id, mthca_param_value_in(value));
	if (!err && id >= FIRST_SIZE)
		err = check_size(card, &settings, id, extack);
	else if (err && id == MTU_CAP)
		NL_SET_ERR_MSG_MOD(extack, MTHCA_MTU_RULE);
	else if (err)
		NL_SET_ERR_MSG_MOD(extack, MTHCA_FAST_REG_RULE);
	mutex_unlock(&card->hca_lock);
	return err;
}

static int get_cq_autosize(struct devlink *devlink, u32 id,
			   MTHCA_GET_EXTACK(struct devlink_param_gset_ctx *context))
{
	struct mthca_card *card = mthca_devlink_card(devlink);

	mutex_lock(&card->hca_lock);
	context->val.vbool = mthca_cq_autosize_is_on(&card->hca->settings);
	mutex_unlock(&card->hca_lock);
	return 0;
}

static int set_cq_autosize(struct devlink *devlink, u32 id,
			   MTHCA_SET_EXTACK(struct devlink_param_gset_ctx *context))
{
	struct mthca_card *card = mthca_devlink_card(devlink);
	bool started;

	mutex_lock(&card->lock);
	started = card->stages;
	if (started)
		mthca_set_cq_autosize(card->dev, context->val.vbool);
	mutex_unlock(&card->lock);
	return started ? 0 : -ENODEV;
}

static int get_fast_reg(struct devlink *devlink, u32 id,
			MTHCA_GET_EXTACK(struct devlink_param_gset_ctx *context))
{
	struct mthca_settings settings = mthca_devlink_settings(devlink);

	format_setting(&settings, id, &context->val);
	return 0;
}

/* Consumers learn whether there is fast registration at all when the device arrives. */
static int change_fast_reg(struct mthca_card *card, const char *text)
{
	enum mthca_fast_reg *setting, wanted;
	int err = mthca_fast_reg_parse(text, &wanted);

	if (err)
		return err;

	mutex_lock(&card->lock);
	setting = &card->hca->settings.fast_reg;
	if (wanted != MTHCA_FAST_REG_OFF && *setting != MTHCA_FAST_REG_OFF)
		WRITE_ONCE(*setting, wanted);
	else if (wanted != *setting)
		err = -EOPNOTSUPP;
	mutex_unlock(&card->lock);
	return err;
}

static int set_fast_reg(struct devlink *devlink, u32 id,
			MTHCA_SET_EXTACK(struct devlink_param_gset_ctx *context))
{
	int err = change_fast_reg(mthca_devlink_card(devlink), context->val.vstr);
	struct mthca_settings settings;

	if (err) {
		mthca_set_param_error("fast_reg goes to or from 0 only by cmode driverinit");
		return err;
	}

	/* So that a reload for some other reason does not undo it. */
	settings = mthca_devlink_settings(devlink);
	if (MTHCA_CAN_CORRECT_PARAMS)
		show_setting(devlink, &settings, id);
	return 0;
}

#define AT_RELOAD(id, name, type) \
	DEVLINK_PARAM_DRIVER(id, name, DEVLINK_PARAM_TYPE_##type,	\
			     BIT(DEVLINK_PARAM_CMODE_DRIVERINIT), NULL, NULL, validate_setting)
#define SIZE(name) AT_RELOAD(SIZE_ID(name), #name, U32)

static const struct devlink_param params[] = {
	DEVLINK_PARAM_DRIVER(CQ_AUTOSIZE, "cq_autosize", DEVLINK_PARAM_TYPE_BOOL,
			     BIT(DEVLINK_PARAM_CMODE_RUNTIME), get_cq_autosize, set_cq_autosize,
			     NULL),
	AT_RELOAD(MTU_CAP, "mtu_cap", STRING),
	DEVLINK_PARAM_DRIVER(FAST_REG, "fast_reg", DEVLINK_PARAM_TYPE_STRING,
			     BIT(DEVLINK_PARAM_CMODE_RUNTIME) | BIT(DEVLINK_PARAM_CMODE_DRIVERINIT),
			     get_fast_reg, set_fast_reg, validate_setting),
	SIZE(num_qp), SIZE(rdb_per_qp), SIZE(num_cq), SIZE(num_mcg), SIZE(num_mpt), SIZE(num_mtt),
	SIZE(num_udav), SIZE(fmr_reserved_mtts), SIZE(log_mtts_per_seg),
};

static bool applies_at_reload(const struct devlink_param *param)
{
	return param->supported_cmodes & BIT(DEVLINK_PARAM_CMODE_DRIVERINIT);
}

int mthca_devlink_params_add(struct devlink *devlink)
{
	return devl_params_register(devlink, params, ARRAY_SIZE(params));
}

void mthca_devlink_params_remove(struct devlink *devlink)
{
	devl_params_unregister(devlink, params, ARRAY_SIZE(params));
}

/* Have devlink show @settings as those of the next reload. */
void mthca_devlink_params_show(struct devlink *devlink, struct mthca_settings *settings)
{
	const struct devlink_param *param;

	for (param = params; param < params + ARRAY_SIZE(params); param++)
		if (applies_at_reload(param))
			show_setting(devlink, settings, param->id);
}

/* Change @settings to what the administrator has asked for.  Fails if the card has no room. */
int mthca_devlink_params_read(struct devlink *devlink, struct mthca_settings *settings,
			      struct netlink_ext_ack *extack)
{
	struct mthca_card *card = mthca_devlink_card(devlink);
	const struct devlink_param *param;
	union devlink_param_value value;
	char why[MTHCA_MISFIT_SIZE];
	int err;

	for (param = params; param < params + ARRAY_SIZE(params); param++)
		if (applies_at_reload(param) &&
		    !devl_param_driverinit_value_get(devlink, param->id, &value))
			parse_setting(settings, param->id, &value);
	mthca_sizes_reconcile(&settings->sizes);

	mutex_lock(&card->hca_lock);
	err = check_tables(card, &settings->sizes, why);
	mutex_unlock(&card->hca_lock);
	if (err)
		NL_SET_ERR_MSG_FMT_MOD(extack, "%s", why);
	return err;
}
