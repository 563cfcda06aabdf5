/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stretch of a cable between two QEMUs */

#ifndef HW_INFINIHOST_IB_SOCKET_H
#define HW_INFINIHOST_IB_SOCKET_H

#include "ib-cable.h"

typedef struct IbSocket IbSocket;

/* The socket plugs into @cable, and stands in for the port at its far end. */
IbSocket *ib_socket_new(IbCable *cable, const char *path, bool listen,
                        Error **errp);
void ib_socket_free(IbSocket *sock);

/* Tells the other QEMU whether this side is ready to train. */
void ib_socket_announce(IbSocket *sock, bool ready);

#endif
