/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Multicast groups. */
#ifndef MTHCA_MCAST_H
#define MTHCA_MCAST_H

#include "hw/port.h"
#include "verbs/device/dev.h"

/* A process cannot join a group that has this many QPs. */
#define MTHCA_SHARED_MEMBERS (MTHCA_GROUP_MEMBERS - mthca_kernel_slice(MTHCA_GROUP_MEMBERS))

void mthca_groups_init(struct mthca_dev *dev);
void mthca_groups_cleanup(struct mthca_dev *dev);
void mthca_groups_abandon(struct mthca_dev *dev);
int mthca_groups_resume_member(struct ib_qp *ibqp);
int mthca_groups_hand_over(struct mthca_dev *dev);
int mthca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int mthca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);

#endif
