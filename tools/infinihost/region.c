/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Mellanox InfiniHost: memory regions
 *
 * The MPT and the MTT live in context memory, where a driver may write them
 * directly.  The card does not see that: a key that was once used keeps its
 * translation until SYNC_TPT or HW2SW_MPT.
 */

#include "qemu/osdep.h"
#include "memory.h"
#include "layout/command.h"
#include "layout/region.h"

#define STATE_SOFTWARE      0xf
#define MAX_PAGE_LOG        19
#define MAX_SMALL_PAGE_LOG  6
#define MAX_WRITE_MTT       510

/* MTT entries are cached in blocks, each read when it is first needed. */
#define BLOCK_ENTRIES       512
#define MAX_KEYS_PER_ENTRY  256

/* An MPT entry that SW2HW_MPT installed */
typedef struct IhRegion {
    QTAILQ_HEAD(, IhTranslation) cached;
    unsigned keys;
    /* As they were when a key was first used */
    uint32_t first_flags;
    unsigned first_page_bits;
} IhRegion;

struct IhTranslation {
    IhRegion *region;
    uint32_t key, flags, pd;
    unsigned page_bits;
    uint64_t start, length, mtt;
    GHashTable *blocks;
    QTAILQ_ENTRY(IhTranslation) of_region;
    QLIST_ENTRY(IhTranslation) of_card;
};

static uint32_t stored_form(IhCard *s, uint32_t key)
{
    return ih_mem_free(s) ? ror32(key, 8) : key;
}

static bool entry_rw(IhCard *s, uint32_t index, uint8_t *entry, bool write)
{
    return ih_context_rw(s, ih_table_address(s, IH_TABLE_MPT, index), entry,
                         IH_MPT_BYTES, write, "MPT entry");
}

static bool card_owns(IhCard *s, uint32_t index, const uint8_t *entry)
{
    return ih_table_find(s, IH_TABLE_MPT, index) &&
           ih_ld(entry, MPT_STATE) != STATE_SOFTWARE;
}

/* Reads an entry, and says whether the card owns it. */
static bool read_valid_entry(IhCard *s, uint32_t index, uint8_t *entry)
{
    return ih_table_find(s, IH_TABLE_MPT, index) &&
           entry_rw(s, index, entry, false) && card_owns(s, index, entry);
}

static uint64_t mtt_address(IhCard *s, uint64_t value)
{
    return ih_mem_free(s) && value < s->mtt_base ? s->mtt_base + value : value;
}

static void decode(IhCard *s, const uint8_t *entry, IhTranslation *t)
{
    t->flags = ih_ld(entry, MPT_FLAGS);
    t->page_bits = IH_PAGE_BITS + ih_ld(entry, MPT_PAGE_LOG);
    t->pd = ih_ld(entry, MPT_PD);
    t->start = ih_ld64(entry, MPT_START);
    t->length = ih_ld64(entry, MPT_LENGTH);
    t->mtt = mtt_address(s, ih_ld64(entry, MPT_MTT));
}

static uint64_t page_number(const IhTranslation *t, uint64_t addr)
{
    return (addr >> t->page_bits) - (t->start >> t->page_bits);
}

static uint64_t page_count(const IhTranslation *t)
{
    return t->length ? page_number(t, t->start + t->length - 1) + 1 : 0;
}

static void check_tag(IhCard *s, uint32_t tag)
{
    if (s->fast_keys && extract32(tag, 23, 1) != extract32(tag, 3, 1)) {
        ih_breach(s, "sinai-key", "bits 23 and 3 of 0x%08x differ", tag);
    }
}

static void drop_translation(IhTranslation *t)
{
    QTAILQ_REMOVE(&t->region->cached, t, of_region);
    QLIST_REMOVE(t, of_card);
    t->region->keys--;
    if (t->blocks) {
        g_hash_table_destroy(t->blocks);
    }
    g_free(t);
}

void ih_region_free(void *opaque)
{
    IhRegion *region = opaque;

    while (!QTAILQ_EMPTY(&region->cached)) {
        drop_translation(QTAILQ_FIRST(&region->cached));
    }
    g_free(region);
}

/* A card might never read some fields of an entry a second time. */
static void keep_first_values(IhCard *s, IhRegion *region, IhTranslation *t)
{
    if (!region->first_page_bits) {
        region->first_flags = t->flags;
        region->first_page_bits = t->page_bits;
    }
    if (s->sw.remap_keeps_rights) {
        t->flags ^= (t->flags ^ region->first_flags) & ih_mask(MPT_RIGHTS);
    }
    if (s->sw.remap_keeps_page_size) {
        t->page_bits = region->first_page_bits;
    }
}

static IhTranslation *translation(IhCard *s, uint32_t key)
{
    uint32_t tag = stored_form(s, key);
    IhRegion *region = ih_table_find(s, IH_TABLE_MPT, tag);
    uint8_t entry[IH_MPT_BYTES];
    IhTranslation *t;

    if (!region) {
        return NULL;
    }
    QTAILQ_FOREACH(t, &region->cached, of_region) {
        if (t->key == key) {
            if (s->stale_key != IH_STALE_NOTHING) {
                return t;
            }
            drop_translation(t);
            break;
        }
    }

    if (!read_valid_entry(s, tag, entry) || ih_ld(entry, MPT_TAG) != tag) {
        return NULL;
    }
    check_tag(s, tag);
    if (region->keys == MAX_KEYS_PER_ENTRY) {
        drop_translation(QTAILQ_LAST(&region->cached));
    }
    t = g_new0(IhTranslation, 1);
    t->region = region;
    t->key = key;
    decode(s, entry, t);
    keep_first_values(s, region, t);
    QTAILQ_INSERT_HEAD(&region->cached, t, of_region);
    QLIST_INSERT_HEAD(&s->translations, t, of_card);
    region->keys++;
    return t;
}

static IhTranslation *authorize(IhCard *s, IhPointer at, uint64_t size,
                                IhAccess access)
{
    IhTranslation *t = translation(s, at.key);

    if (t && t->pd == at.pd && (t->flags & access) &&
        ih_extract(t->flags, MPT_IS_REGION) && at.addr >= t->start &&
        size <= t->length && at.addr - t->start <= t->length - size) {
        return t;
    }
    ih_count(s, IH_BAD_KEYS);
    return NULL;
}

static bool read_mtt(IhCard *s, IhTranslation *t, uint64_t first,
                     uint64_t *entries, size_t count)
{
    return ih_context_rw(s, t->mtt + first * IH_MTT_BYTES, entries,
                         count * IH_MTT_BYTES, false, "MTT entry");
}

static bool cached_mtt(IhCard *s, IhTranslation *t, uint64_t page,
                       uint64_t *entry)
{
    uint64_t first = QEMU_ALIGN_DOWN(page, BLOCK_ENTRIES);
    uint64_t *block;

    if (!t->blocks) {
        t->blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    }
    block = g_hash_table_lookup(t->blocks, GSIZE_TO_POINTER(first));
    if (!block) {
        size_t count = MIN(BLOCK_ENTRIES, page_count(t) - first);

        block = g_new(uint64_t, count);
        if (!read_mtt(s, t, first, block, count)) {
            g_free(block);
            return false;
        }
        g_hash_table_insert(t->blocks, GSIZE_TO_POINTER(first), block);
    }
    *entry = block[page - first];
    return true;
}

static bool page_address(IhCard *s, IhTranslation *t, uint64_t addr,
                         uint64_t *bus)
{
    uint64_t page = page_number(t, addr), entry;

    if (page >= page_count(t) ||
        !(s->stale_key == IH_STALE_OLD_PAGES ? cached_mtt(s, t, page, &entry) :
          read_mtt(s, t, page, &entry, 1))) {
        return false;
    }
    entry = be64_to_cpu(entry);
    *bus = entry & -(uint64_t)IH_PAGE_BYTES;
    if (!ih_extract(entry, MTT_PRESENT) || extract64(*bus, 0, t->page_bits)) {
        ih_breach(s, "bad-mtt", "page %" PRIu64 " of key 0x%08x is 0x%" PRIx64,
                  page, t->key, entry);
        return false;
    }
    return true;
}

static bool region_rw(IhCard *s, IhPointer at, void *buf, size_t size,
                      IhAccess access, bool write)
{
    IhTranslation *t = authorize(s, at, size, access);

    if (!t) {
        return false;
    }
    if (ih_extract(t->flags, MPT_PHYSICAL)) {
        return ih_dma(s, at.addr, buf, size, write);
    }
    while (size) {
        uint64_t offset = extract64(at.addr, 0, t->page_bits), bus;
        size_t piece = MIN(size, BIT_ULL(t->page_bits) - offset);

        if (!page_address(s, t, at.addr, &bus) ||
            !ih_dma(s, bus + offset, buf, piece, write)) {
            return false;
        }
        at.addr += piece;
        buf += piece;
        size -= piece;
    }
    return true;
}

bool ih_region_check(IhCard *s, IhPointer at, uint64_t size, IhAccess access)
{
    return authorize(s, at, size, access);
}

bool ih_region_read(IhCard *s, IhPointer at, void *buf, size_t size,
                    IhAccess access)
{
    return region_rw(s, at, buf, size, access, false);
}

bool ih_region_write(IhCard *s, IhPointer at, const void *buf, size_t size,
                     IhAccess access)
{
    return region_rw(s, at, (void *)buf, size, access, true);
}

static bool ring_store(IhCard *s, const IhRing *ring, uint64_t offset,
                       uint8_t *bytes, size_t size)
{
    IhPointer at = ring->start;

    at.addr += offset;
    return ring->translated ?
           ih_region_write(s, at, bytes, size, IH_LOCAL_WRITE) :
           ih_dma(s, at.addr, bytes, size, true);
}

bool ih_ring_write(IhCard *s, const IhRing *ring, uint32_t position,
                   uint8_t *entry)
{
    const size_t owner = IH_ENTRY_BYTES - 1;
    uint64_t offset = (position & (ring->slots - 1)) * IH_ENTRY_BYTES;

    return ring_store(s, ring, offset, entry, owner) &&
           ring_store(s, ring, offset + owner, entry + owner, 1);
}

bool ih_region_evict(IhCard *s, uint32_t index)
{
    uint8_t entry[IH_MPT_BYTES];
    bool valid = read_valid_entry(s, index, entry);

    ih_table_remove(s, IH_TABLE_MPT, index);
    return valid;
}

static IhStatus check_mtt_range(IhCard *s, IhCommand *c, uint64_t addr,
                                uint64_t entries)
{
    uint64_t reserved = (ih_mem_free(s) ? IH_MTT_BYTES : s->mtt_segment_bytes)
                        << IH_LOG_RESERVED_MTT;
    uint64_t size = entries * IH_MTT_BYTES;

    if (addr % IH_MTT_BYTES || addr < s->mtt_base + reserved ||
        ih_table_overlapping(s, addr, size, NULL)) {
        return ih_refuse(s, c, IH_BAD_PARAMETER, "bad-mtt", "%" PRIu64
                         " entries at 0x%" PRIx64 " are not the driver's",
                         entries, addr);
    }
    return ih_context_present(s, addr, size, "MTT entry") ? IH_OK
                                                          : IH_INTERNAL_ERROR;
}

static IhStatus check_entry(IhCard *s, IhCommand *c)
{
    uint32_t tag = ih_ld(c->in, MPT_TAG);
    IhTranslation t;

    decode(s, c->in, &t);
    if ((tag & (s->tables[IH_TABLE_MPT].entries - 1)) != c->in_modifier) {
        return ih_bad_parameter(s, c, "tag 0x%08x in entry 0x%x", tag,
                                c->in_modifier);
    }
    check_tag(s, tag);
    if (!ih_extract(t.flags, MPT_IS_REGION)) {
        return IH_OK;
    }
    if (!ih_mem_free(s) && !ih_extract(t.flags, MPT_MEMORY_CYCLES)) {
        return ih_bad_parameter(s, c, "the region asks for I/O cycles");
    }
    if (ih_extract(t.flags, MPT_PHYSICAL)) {
        return IH_OK;
    }
    if (t.page_bits > IH_PAGE_BITS + (s->sw.small_pages_only ?
                                      MAX_SMALL_PAGE_LOG : MAX_PAGE_LOG) ||
        (t.length && t.length - 1 > ~t.start)) {
        return ih_bad_parameter(s, c, "0x%" PRIx64 " bytes at 0x%" PRIx64
                                " in pages of 2^%u", t.length, t.start,
                                t.page_bits);
    }
    if (!ih_mem_free(s) && t.mtt % s->mtt_segment_bytes) {
        return ih_bad_parameter(s, c, "0x%" PRIx64 " starts no MTT segment",
                                t.mtt);
    }
    if (!ih_mem_free(s) && s->sw.mtt_needs_alignment &&
        (t.mtt - s->mtt_base) % pow2ceil(page_count(&t) * IH_MTT_BYTES)) {
        return ih_bad_parameter(s, c, "%" PRIu64 " MTT entries at 0x%" PRIx64,
                                page_count(&t), t.mtt);
    }
    return t.length ? check_mtt_range(s, c, t.mtt, page_count(&t)) : IH_OK;
}

/* Whether the ring of a CQ or EQ may lie where it does. */
bool ih_ring_acceptable(IhCard *s, const IhRing *ring)
{
    uint32_t index = stored_form(s, ring->start.key) &
                     (s->tables[IH_TABLE_MPT].entries - 1);
    uint8_t entry[IH_MPT_BYTES];

    return !s->sw.rings_need_mtt ||
           (ring->translated && read_valid_entry(s, index, entry) &&
            !ih_ld(entry, MPT_PHYSICAL));
}

IhStatus ih_sw2hw_mpt(IhCard *s, IhCommand *c)
{
    uint32_t index = c->in_modifier;
    IhStatus status = ih_table_check(s, c, IH_TABLE_MPT, index) ?:
                      check_entry(s, c);
    uint8_t old[IH_MPT_BYTES];

    if (status != IH_OK) {
        return status;
    }
    if (read_valid_entry(s, index, old)) {
        return ih_refuse(s, c, IH_BAD_OWNER, "wrong-owner",
                         "the card already owns 0x%x", index);
    }
    ih_st(c->in, MPT_STATE, 0);
    if (!entry_rw(s, index, c->in, true)) {
        return IH_INTERNAL_ERROR;
    }
    /* An entry that was given up by a direct write keeps its stale keys. */
    if (!ih_table_find(s, IH_TABLE_MPT, index)) {
        IhRegion *region = g_new0(IhRegion, 1);

        QTAILQ_INIT(&region->cached);
        ih_table_insert(s, IH_TABLE_MPT, index, region);
    }
    return IH_OK;
}

IhStatus ih_query_mpt(IhCard *s, IhCommand *c)
{
    IhStatus status = ih_table_check(s, c, IH_TABLE_MPT, c->in_modifier);

    if (status != IH_OK) {
        return status;
    }
    /* A card that cannot read its ICM does not know who owns the entry. */
    if (!entry_rw(s, c->in_modifier, c->out, false)) {
        return IH_INTERNAL_ERROR;
    }
    return card_owns(s, c->in_modifier, c->out) ? IH_OK : ih_not_owned(s, c);
}

IhStatus ih_hw2sw_mpt(IhCard *s, IhCommand *c)
{
    IhStatus status = ih_query_mpt(s, c);

    if (status != IH_OK) {
        return status;
    }
    if (ih_extract(c->op_modifier, HW2SW_NO_OUTPUT)) {
        c->out_bytes = 0;
    }
    ih_table_remove(s, IH_TABLE_MPT, c->in_modifier);
    ih_st(c->out, MPT_STATE, STATE_SOFTWARE);
    return entry_rw(s, c->in_modifier, c->out, true) ? IH_OK
                                                     : IH_INTERNAL_ERROR;
}

IhStatus ih_write_mtt(IhCard *s, IhCommand *c)
{
    const size_t header = WRITE_MTT_HEADER_BYTES;
    size_t size = (size_t)c->in_modifier * IH_MTT_BYTES;
    IhStatus status;
    uint64_t addr;

    if (!c->in_modifier || c->in_modifier > MAX_WRITE_MTT) {
        return ih_bad_parameter(s, c, "%u entries", c->in_modifier);
    }
    if (!ih_command_read_input(s, c, header + size)) {
        return IH_INTERNAL_ERROR;
    }
    addr = mtt_address(s, ih_ld64(c->in, WRITE_MTT_ADDR));
    status = check_mtt_range(s, c, addr, c->in_modifier);
    if (status == IH_OK &&
        !ih_context_rw(s, addr, c->in + header, size, true, "MTT entry")) {
        return IH_INTERNAL_ERROR;
    }
    return status;
}

IhStatus ih_sync_tpt(IhCard *s, IhCommand *c)
{
    while (!s->sw.sync_keeps_keys && !QLIST_EMPTY(&s->translations)) {
        drop_translation(QLIST_FIRST(&s->translations));
    }
    return IH_OK;
}
