// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The files in /sys/class/infiniband/mthca<n>. */

#include "inspect.h"

static struct mthca_dev *dev_of(struct device *device)
{
	return rdma_device_to_drv_device(device, struct mthca_dev, ibdev);
}

#define MTHCA_ATTR(name, format, member)					\
static ssize_t name##_show(struct device *device,				\
			   struct device_attribute *attr, char *text)		\
{										\
	return sysfs_emit(text, format "\n", dev_of(device)->member);		\
}										\
static DEVICE_ATTR_RO(name)

MTHCA_ATTR(hw_rev, "%x", revision);
MTHCA_ATTR(hca_type, "%s", hca->chip->name);
MTHCA_ATTR(board_id, "%s", hca->board.id);
MTHCA_ATTR(preferred_mtu, "%u", hca->chip->preferred_mtu);

static ssize_t mtu_cap_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%d\n", ib_mtu_enum_to_int(dev_of(device)->mtu_cap));
}
static DEVICE_ATTR_RO(mtu_cap);

static struct attribute *attributes[] = {
	&dev_attr_board_id.attr,
	&dev_attr_hca_type.attr,
	&dev_attr_hw_rev.attr,
	&dev_attr_mtu_cap.attr,
	&dev_attr_preferred_mtu.attr,
	NULL
};

const struct attribute_group mthca_sysfs_group = { .attrs = attributes };
