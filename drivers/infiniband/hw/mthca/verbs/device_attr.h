/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The attributes of the device as a whole. */
#ifndef MTHCA_DEVICE_ATTR_H
#define MTHCA_DEVICE_ATTR_H

#include "verbs/device/dev.h"

int mthca_identify(struct mthca_dev *dev);
int mthca_recognize(struct mthca_dev *dev);
int mthca_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
		       struct ib_udata *udata);
int mthca_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *change);
void mthca_get_fw_string(struct ib_device *ibdev, char *text);

#endif
