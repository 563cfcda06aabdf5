// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The files in /sys/class/infiniband/mthca<n>. */

#include "inspect.h"
#include "verbs/cq/cq.h"
#include "verbs/memory/consumers.h"
#include "verbs/memory/trial.h"

static struct mthca_dev *dev_of(struct device *device)
{
	return rdma_device_to_drv_device(device, struct mthca_dev, ibdev);
}

static ssize_t hw_rev_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%x\n", dev_of(device)->revision);
}
static DEVICE_ATTR_RO(hw_rev);

static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n", dev_of(device)->hca->chip->name);
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t board_id_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n", dev_of(device)->hca->board.id);
}
static DEVICE_ATTR_RO(board_id);

static ssize_t preferred_mtu_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%u\n", dev_of(device)->hca->chip->preferred_mtu);
}
static DEVICE_ATTR_RO(preferred_mtu);

static ssize_t mtu_cap_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%d\n", ib_mtu_enum_to_int(dev_of(device)->mtu_cap));
}
static DEVICE_ATTR_RO(mtu_cap);

static ssize_t fast_reg_show(struct device *device, struct device_attribute *attr, char *text)
{
	return mthca_trial_show(dev_of(device), text);
}
static DEVICE_ATTR_RO(fast_reg);

static ssize_t refused_show(struct device *device, struct device_attribute *attr, char *text)
{
	return mthca_refused_show(dev_of(device), text);
}
static DEVICE_ATTR_RO(refused);

static ssize_t min_cq_depth_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%u\n", mthca_cq_floor(dev_of(device)));
}

static ssize_t min_cq_depth_store(struct device *device, struct device_attribute *attr,
				  const char *text, size_t size)
{
	struct mthca_dev *dev = dev_of(device);
	u32 entries;
	int err;

	err = mthca_parse_size(text, &entries);
	if (err)
		return mthca_refuse(dev->log, err, "min_cq_depth",
				    "it takes a number of entries, such as 4096 or 16K");

	return mthca_check_limit(dev->log, "min_cq_depth", "the depth", entries, dev->limits.cqe) ?:
	       mthca_set_min_cq_depth(dev, entries) ?: size;
}
static DEVICE_ATTR_RW(min_cq_depth);

static struct attribute *attributes[] = {
	&dev_attr_board_id.attr,
	&dev_attr_fast_reg.attr,
	&dev_attr_hca_type.attr,
	&dev_attr_hw_rev.attr,
	&dev_attr_min_cq_depth.attr,
	&dev_attr_mtu_cap.attr,
	&dev_attr_preferred_mtu.attr,
	&dev_attr_refused.attr,
	NULL
};

const struct attribute_group mthca_sysfs_group = { .attrs = attributes };
