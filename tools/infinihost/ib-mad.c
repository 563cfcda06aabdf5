/* SPDX-License-Identifier: GPL-2.0-or-later */
/* InfiniBand management datagrams, as cards and switches know them */

#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "ib-mad.h"

void ib_store_port_counters(uint8_t *data, const uint64_t *counters)
{
    static const struct {
        uint8_t offset, bytes;
    } places[IH_PORT_COUNTERS] = {
        [IH_LINK_DOWNS] = { 7, 1 },
        [IH_RECEIVE_ERRORS] = { 8, 2 },
        [IH_RELAY_ERRORS] = { 12, 2 },
        [IH_SEND_DISCARDS] = { 14, 2 },
        [IH_VL15_DROPS] = { 22, 2 },
        [IH_DWORDS_OUT] = { 24, 4 },
        [IH_DWORDS_IN] = { 28, 4 },
        [IH_PACKETS_OUT] = { 32, 4 },
        [IH_PACKETS_IN] = { 36, 4 },
    };

    for (int i = 0; i < IH_PORT_COUNTERS; i++) {
        if (places[i].bytes) {
            stn_be_p(data + places[i].offset, places[i].bytes,
                     MIN(counters[i], BIT_ULL(8 * places[i].bytes) - 1));
        }
    }
}
