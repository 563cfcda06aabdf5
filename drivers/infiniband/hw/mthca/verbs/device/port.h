/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Ports, whose attributes only the firmware's management agent knows. */
#ifndef MTHCA_PORT_H
#define MTHCA_PORT_H

#include <rdma/ib_smi.h>

#include "dev.h"

/* Fields of PortInfo that share a byte. */
#define MTHCA_HIGH_NIBBLE	GENMASK(7, 4)
#define MTHCA_LOW_NIBBLE	GENMASK(3, 0)

static inline bool mthca_is_smp(const struct ib_mad_hdr *header)
{
	return header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	       header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
}

/* Change a port's CapabilityMask as its consumers have asked. */
static inline __be32 mthca_port_capabilities(const struct mthca_port *port, __be32 mask)
{
	return (mask | cpu_to_be32(READ_ONCE(port->capabilities_set))) &
	       ~cpu_to_be32(READ_ONCE(port->capabilities_cleared));
}

/* attributes.c */
int mthca_read_attribute(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
			 void *data, size_t size);
int mthca_get_attribute(struct mthca_dev *dev, u32 port, __be16 id, u32 modifier,
			void *data, size_t size);
void mthca_remember_reply(struct mthca_dev *dev, u32 port, const struct ib_mad *reply);
bool mthca_recall_reply(struct mthca_dev *dev, u32 port, struct ib_mad *mad);

/* port.c */
int mthca_ports_init(struct mthca_dev *dev);
void mthca_port_changed(struct mthca_dev *dev, u32 port, const struct ib_port_info *info);
int mthca_port_open(struct mthca_dev *dev, u32 port);
void mthca_port_close(struct mthca_dev *dev, u32 port);
int mthca_port_resume(struct mthca_dev *dev, u32 port, bool open);

int mthca_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);
int mthca_modify_port(struct ib_device *ibdev, u32 port, int mask,
		      struct ib_port_modify *change);
int mthca_get_port_immutable(struct ib_device *ibdev, u32 port,
			     struct ib_port_immutable *immutable);
int mthca_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid);
int mthca_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey);

#endif
