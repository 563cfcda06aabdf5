/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: how the card reaches memory */

#ifndef HW_INFINIHOST_MEMORY_H
#define HW_INFINIHOST_MEMORY_H

#include "command.h"

#define IH_FIRMWARE_PAGES   1284
#define IH_MPT_BYTES        64
#define IH_MTT_BYTES        8
#define IH_LOG_RESERVED_MTT 4

/* memory.c: bus addresses */
void ih_memory_init(IhCard *s);
void ih_memory_finalize(IhCard *s);
bool ih_dma(IhCard *s, uint64_t addr, void *buf, size_t size, bool write);

/* Context memory, which is the DDR or the ICM.  A hole is a breach. */
bool ih_context_present(IhCard *s, uint64_t addr, uint64_t size,
                        const char *what);
bool ih_context_rw(IhCard *s, uint64_t addr, void *buf, size_t size,
                   bool write, const char *what);

/* Doorbell records.  @record is NULL to ask only whether it is there. */
bool ih_record_read(IhCard *s, unsigned uar, uint32_t index, uint8_t *record);
bool ih_record_is(const uint8_t *record, unsigned kind, uint32_t owner);
bool ih_record_counter(IhCard *s, unsigned uar, uint32_t index, unsigned kind,
                       uint32_t owner, uint32_t *counter);

enum {
    IH_RECORD_CQ_CONSUMER = 1,
    IH_RECORD_CQ_ARM,
    IH_RECORD_SEND,
    IH_RECORD_RECEIVE,
    IH_RECORD_SRQ,
};

/* Tables.  Only the low bits of a QP's or CQ's number select its entry. */
static inline void *ih_table_key(const IhTable *table, uint32_t number)
{
    return GUINT_TO_POINTER(number & (table->entries - 1));
}

static inline void *ih_table_find(IhCard *s, IhTableId id, uint32_t number)
{
    return g_hash_table_lookup(s->tables[id].objects,
                               ih_table_key(&s->tables[id], number));
}

void ih_table_insert(IhCard *s, IhTableId id, uint32_t number, void *object);
void ih_table_remove(IhCard *s, IhTableId id, uint32_t number);
uint64_t ih_table_address(IhCard *s, IhTableId id, uint32_t number);
const IhTable *ih_table_overlapping(IhCard *s, uint64_t addr, uint64_t size,
                                    const IhTable *except);

/* Whether the entry exists, belongs to the driver and has memory behind it */
IhStatus ih_table_check(IhCard *s, IhCommand *c, IhTableId id, uint32_t number);
/* The same, and that the card does not own it yet */
IhStatus ih_table_check_free(IhCard *s, IhCommand *c, IhTableId id,
                             uint32_t number);
IhStatus ih_not_owned(IhCard *s, IhCommand *c);
bool ih_uar_valid(IhCard *s, unsigned uar);

/* region.c: keys.  The rights are the MPT's bits. */
typedef enum IhAccess {
    IH_LOCAL_READ = 1 << 10,
    IH_LOCAL_WRITE = 1 << 11,
    IH_REMOTE_READ = 1 << 12,
    IH_REMOTE_WRITE = 1 << 13,
    IH_REMOTE_ATOMIC = 1 << 14,
} IhAccess;

typedef struct IhPointer {
    uint32_t key, pd;
    uint64_t addr;
} IhPointer;

bool ih_region_check(IhCard *s, IhPointer at, uint64_t size, IhAccess access);
bool ih_region_read(IhCard *s, IhPointer at, void *buf, size_t size,
                    IhAccess access);
bool ih_region_write(IhCard *s, IhPointer at, const void *buf, size_t size,
                     IhAccess access);
/* Forgets an entry whose ICM goes away.  Returns whether it was valid. */
bool ih_region_evict(IhCard *s, uint32_t index);
void ih_region_free(void *region);

/* A ring of the 32-byte entries that CQs and EQs are made of */
#define IH_ENTRY_BYTES 32

typedef struct IhRing {
    IhPointer start;
    bool translated;
    uint32_t slots;
} IhRing;

bool ih_ring_acceptable(IhCard *s, const IhRing *ring);
/* Writes the owner byte last, which hands the entry to software. */
bool ih_ring_write(IhCard *s, const IhRing *ring, uint32_t position,
                   uint8_t *entry);

#endif
