/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the table of multicast groups */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "qemu/xxhash.h"
#include "qp.h"
#include "layout/mcast.h"

static uint32_t hash(IhCard *s, const uint8_t *mgid)
{
    return qemu_xxhash4(ldq_be_p(mgid), ldq_be_p(mgid + 8)) &
           (s->mcast_buckets - 1);
}

static uint32_t next_index(const uint8_t *entry)
{
    return ih_ld(entry, MGM_NEXT);
}

static const uint8_t *find_group(IhCard *s, const uint8_t *mgid)
{
    GHashTable *written = s->tables[IH_TABLE_MCAST].objects;
    const uint8_t *entry = ih_table_find(s, IH_TABLE_MCAST, hash(s, mgid));

    for (unsigned left = g_hash_table_size(written); entry; left--) {
        if (!memcmp(entry + MGM_GID.offset, mgid, IB_GID_BYTES)) {
            return entry;
        }
        if (!left) {
            ih_breach(s, "bad-multicast-entry", "chain %u has no end",
                      hash(s, mgid));
            break;
        }
        entry = next_index(entry) ?
                ih_table_find(s, IH_TABLE_MCAST, next_index(entry)) : NULL;
    }
    return NULL;
}

bool ih_mcast_deliver(IhPort *port, const IbPacket *p)
{
    IhCard *s = port->card;
    const uint8_t *group;
    bool taken = false;

    if (!p->global || p->dest_qp != IB_QPN_MULTICAST ||
        p->grh[IB_GRH_DGID] != 0xff) {
        ih_count_diag(s, IH_DIAG_BAD_MULTICAST);
        return false;
    }
    group = find_group(s, p->grh + IB_GRH_DGID);
    for (unsigned at = MGM_MEMBERS_OFFSET;
         group && at < s->tables[IH_TABLE_MCAST].entry_bytes &&
         ih_ld(group + at, MEMBER_VALID); at += MEMBER_BYTES) {
        IhQp *qp = ih_qp_find(s, ih_ld(group + at, MEMBER_QPN));

        taken |= qp && qp->service == IH_UD && ih_qp_receive(qp, port, p);
    }
    return taken;
}

IhStatus ih_mgid_hash(IhCard *s, IhCommand *c)
{
    c->result = hash(s, c->in);
    return IH_OK;
}

IhStatus ih_read_mgm(IhCard *s, IhCommand *c)
{
    const uint8_t *entry = ih_table_find(s, IH_TABLE_MCAST, c->in_modifier);

    c->out_bytes = s->tables[IH_TABLE_MCAST].entry_bytes;
    if (entry) {
        memcpy(c->out, entry, c->out_bytes);
    }
    return ih_table_check(s, c, IH_TABLE_MCAST, c->in_modifier);
}

IhStatus ih_write_mgm(IhCard *s, IhCommand *c)
{
    const IhTable *table = &s->tables[IH_TABLE_MCAST];
    IhStatus status = ih_table_check(s, c, IH_TABLE_MCAST, c->in_modifier);
    uint32_t next;

    if (status != IH_OK) {
        return status;
    }
    if (!ih_command_read_input(s, c, table->entry_bytes)) {
        return IH_INTERNAL_ERROR;
    }
    next = next_index(c->in);
    if (next && (next < s->mcast_buckets || next >= table->entries)) {
        return ih_refuse(s, c, IH_BAD_PARAMETER, "bad-multicast-entry",
                         "entry %u links to %u", c->in_modifier, next);
    }
    for (unsigned at = MGM_MEMBERS_OFFSET + MEMBER_BYTES;
         at < table->entry_bytes; at += MEMBER_BYTES) {
        if (ih_ld(c->in + at, MEMBER_VALID) &&
            !ih_ld(c->in + at - MEMBER_BYTES, MEMBER_VALID)) {
            return ih_refuse(s, c, IH_BAD_PARAMETER, "bad-multicast-entry",
                             "entry %u has a gap among its members",
                             c->in_modifier);
        }
    }
    /* An unused entry is not kept, so that its ICM may be taken away. */
    if (!next && buffer_is_zero(c->in + MGM_GID.offset,
                                table->entry_bytes - MGM_GID.offset)) {
        ih_table_remove(s, IH_TABLE_MCAST, c->in_modifier);
    } else {
        ih_table_insert(s, IH_TABLE_MCAST, c->in_modifier,
                        g_memdup2(c->in, table->entry_bytes));
    }
    return IH_OK;
}
