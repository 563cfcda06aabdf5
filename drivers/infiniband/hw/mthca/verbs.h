/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Offering a running card to the RDMA core. */
#ifndef MTHCA_VERBS_H
#define MTHCA_VERBS_H

#include <rdma/ib_verbs.h>

struct mthca_dev;
struct mthca_hca;

struct mthca_dev *mthca_verbs_start(struct mthca_hca *hca, const char *name,
				    struct dentry *debugfs);
void mthca_verbs_stop(struct mthca_dev *dev, char name[IB_DEVICE_NAME_MAX]);

#endif
