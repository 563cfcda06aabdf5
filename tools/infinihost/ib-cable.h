/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An InfiniBand cable, as the ports that are plugged into it see it */

#ifndef HW_INFINIHOST_IB_CABLE_H
#define HW_INFINIHOST_IB_CABLE_H

#include "qom/object.h"

#define TYPE_IB_CABLE "ib-cable"
OBJECT_DECLARE_SIMPLE_TYPE(IbCable, IB_CABLE)

typedef struct IbPlug IbPlug;

typedef struct IbPlugOps {
    /*
     * A packet arrived.  This runs inside the sender's ib_plug_send(), so an
     * answer to the sender must wait for a bottom half.
     */
    void (*receive)(IbPlug *plug, const uint8_t *wire, size_t size);
    /* The link has trained, or is lost; see IbPlug.linked. */
    void (*link_changed)(IbPlug *plug);
    /* ib_plug_congested() may have become false.  Must not send. */
    void (*resume)(IbPlug *plug);
} IbPlugOps;

/* A port's end of a cable.  All calls but the first also work uncabled. */
struct IbPlug {
    const IbPlugOps *ops;
    IbCable *cable;
    bool enabled;
    bool throttled;
    bool linked;
};

bool ib_plug_insert(IbPlug *plug, IbCable *cable, Error **errp);
void ib_plug_remove(IbPlug *plug);

/* The link trains once both of its ends are enabled. */
void ib_plug_enable(IbPlug *plug, bool enabled);

/* Makes the other end congested, for a receiver that has to queue. */
void ib_plug_throttle(IbPlug *plug, bool throttled);

/* Congestion is advice: a packet that is sent regardless still arrives. */
bool ib_plug_congested(const IbPlug *plug);
void ib_plug_send(IbPlug *plug, const uint8_t *wire, size_t size);

/* Whether any cable leads to another QEMU, whose clock is not ours */
bool ib_fabric_is_distributed(void);

#endif
