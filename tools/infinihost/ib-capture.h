/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Recording InfiniBand packets */

#ifndef HW_INFINIHOST_IB_CAPTURE_H
#define HW_INFINIHOST_IB_CAPTURE_H

/* For whoever makes a packet to call, so that each is recorded once. */
void ib_capture(const uint8_t *wire, size_t size);

#endif
