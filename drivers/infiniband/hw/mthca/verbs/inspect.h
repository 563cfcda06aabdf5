/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What administrators can see of a device. */
#ifndef MTHCA_INSPECT_H
#define MTHCA_INSPECT_H

#include "verbs/device/dev.h"

/* sysfs.c */
extern const struct attribute_group mthca_sysfs_group;

/* stats.c */
extern const struct ib_device_ops mthca_stats_ops;
bool mthca_stats_try_report(struct mthca_dev *dev);

/* restrack.c */
extern const struct ib_device_ops mthca_restrack_ops;

#endif
