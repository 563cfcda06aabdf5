/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Ports, whose attributes only the firmware's management agent knows. */
#ifndef MTHCA_PORT_H
#define MTHCA_PORT_H

#include <rdma/ib_smi.h>

#include "dev.h"

/* Fields of PortInfo that share a byte. */
#define MTHCA_HIGH_NIBBLE	GENMASK(7, 4)
#define MTHCA_LOW_NIBBLE	GENMASK(3, 0)

int mthca_get_attribute(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
			void *data, size_t size);

int mthca_ports_init(struct mthca_dev *dev);
void mthca_port_changed(struct mthca_dev *dev, u32 port, const struct ib_port_info *info);
int mthca_port_open(struct mthca_dev *dev, u32 port);
void mthca_port_close(struct mthca_dev *dev, u32 port);

int mthca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);
int mthca_modify_port(struct ib_device *ibdev, u32 port, int mask,
		      struct ib_port_modify *change);
int mthca_get_port_immutable(struct ib_device *ibdev, u32 port,
			     struct ib_port_immutable *immutable);
int mthca_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid);
int mthca_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey);

#endif
