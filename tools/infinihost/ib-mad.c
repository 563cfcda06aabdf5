/* SPDX-License-Identifier: GPL-2.0-or-later */
/* InfiniBand management datagrams, as cards and switches know them */

#include "qemu/osdep.h"
#include "ib-mad.h"

void ib_store_trap_header(uint8_t *mad, uint64_t tid)
{
    ih_st(mad, MAD_BASE_VERSION, 1);
    ih_st(mad, MAD_CLASS, CLASS_SUBNET);
    ih_st(mad, MAD_CLASS_VERSION, 1);
    ih_st(mad, MAD_METHOD, MAD_TRAP);
    ih_st64(mad, MAD_TID, tid);
    ih_st(mad, MAD_ATTRIBUTE, ATTR_NOTICE);
}

void ib_store_notice(uint8_t *notice, unsigned type, unsigned node_type,
                     unsigned trap, uint16_t lid)
{
    ih_st(notice, NOTICE_IS_GENERIC, 1);
    ih_st(notice, NOTICE_TYPE, type);
    ih_st(notice, NOTICE_PRODUCER, node_type);
    ih_st(notice, NOTICE_TRAP, trap);
    ih_st(notice, NOTICE_ISSUER_LID, lid);
}

void ib_store_port_counters(uint8_t *data, const uint64_t *counters)
{
    static const IhField places[IH_PORT_COUNTERS] = {
        [IH_LINK_DOWNS] = PC_LINK_DOWNS,
        [IH_RECEIVE_ERRORS] = PC_RECEIVE_ERRORS,
        [IH_RELAY_ERRORS] = PC_RELAY_ERRORS,
        [IH_SEND_DISCARDS] = PC_SEND_DISCARDS,
        [IH_VL15_DROPS] = PC_VL15_DROPS,
        [IH_DWORDS_OUT] = PC_DWORDS_OUT,
        [IH_DWORDS_IN] = PC_DWORDS_IN,
        [IH_PACKETS_OUT] = PC_PACKETS_OUT,
        [IH_PACKETS_IN] = PC_PACKETS_IN,
    };

    for (int i = 0; i < IH_PORT_COUNTERS; i++) {
        if (places[i].bytes) {
            ih_st(data, places[i], MIN(counters[i], ih_mask(places[i])));
        }
    }
}
