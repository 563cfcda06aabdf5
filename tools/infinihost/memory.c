/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: DMA, the DDR, the ICM and the tables in them */

#include "qemu/osdep.h"
#include "qemu/range.h"
#include "memory.h"
#include "qp.h"
#include "layout/icm.h"

#define MAP_MAX_ENTRIES     256
#define MAP_MAX_LOG_PAGES   20

static const struct {
    const char *name;
    GDestroyNotify free;
} table_kinds[IH_TABLES] = {
    [IH_TABLE_QP] = { "QP context", ih_qp_free },
    [IH_TABLE_EXTENDED_QP] = { "extended QP context" },
    [IH_TABLE_SRQ] = { "SRQ context", ih_srq_free },
    [IH_TABLE_CQ] = { "CQ context", g_free },
    [IH_TABLE_EQ] = { "EQ context", g_free },
    [IH_TABLE_MCAST] = { "multicast entry", g_free },
    [IH_TABLE_MPT] = { "MPT entry", ih_region_free },
    [IH_TABLE_UAR_SCRATCH] = { "UAR scratch" },
    [IH_TABLE_UAR_CONTEXT] = { "UAR context" },
};

void ih_memory_init(IhCard *s)
{
    s->icm = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (int id = 0; id < IH_TABLES; id++) {
        s->tables[id].name = table_kinds[id].name;
        s->tables[id].objects = g_hash_table_new_full(NULL, NULL, NULL,
                                                      table_kinds[id].free);
    }
}

void ih_memory_finalize(IhCard *s)
{
    g_hash_table_destroy(s->icm);
    for (int id = 0; id < IH_TABLES; id++) {
        g_hash_table_destroy(s->tables[id].objects);
    }
}

static bool in_ddr(IhCard *s, uint64_t addr, uint64_t size, uint64_t limit)
{
    uint64_t offset = addr - s->ddr_base;

    return s->ddr_bytes && s->phase != IH_STOPPED && offset < limit &&
           size <= limit - offset;
}

static bool transfer(IhCard *s, uint64_t addr, void *buf, size_t size,
                     bool write)
{
    /* Keeping to RAM also keeps the card from re-entering its registers. */
    const MemTxAttrs ram_only = { .memory = true };
    PCIDevice *pci = &s->parent_obj;

    if (in_ddr(s, addr, size, IH_DDR_BYTES)) {
        uint8_t *ddr = s->ddr_bytes + (addr - s->ddr_base);

        smp_mb(); /* as QEMU's DMA does: accesses are seen in their order */
        memcpy(write ? ddr : buf, write ? buf : ddr, size);
        return true;
    }
    if (!(pci_get_word(pci->config + PCI_COMMAND) & PCI_COMMAND_MASTER)) {
        ih_count(s, IH_DMA_BLOCKED);
        return false;
    }
    if (pci_dma_rw(pci, addr, buf, size, write ? DMA_DIRECTION_FROM_DEVICE
                                               : DMA_DIRECTION_TO_DEVICE,
                   ram_only) != MEMTX_OK) {
        ih_breach(s, "dma-fault", "cannot %s %zu bytes at 0x%" PRIx64,
                  write ? "write" : "read", size, addr);
        return false;
    }
    return true;
}

/* What Linux fills uninitialised stack variables and slab objects with */
static bool poisoned(const void *buf, size_t size)
{
    return memmem(buf, size, "\xfe\xfe\xfe\xfe", 4) ||
           memmem(buf, size, "\x6b\x6b\x6b\x6b", 4);
}

bool ih_dma(IhCard *s, uint64_t addr, void *buf, size_t size, bool write)
{
    bool done = transfer(s, addr, buf, size, write);

    if (s->sw.reject_poison && done && !write && poisoned(buf, size)) {
        ih_breach(s, "poison", "in %zu bytes at 0x%" PRIx64, size, addr);
    }
    return done;
}

static void *icm_key(uint64_t addr)
{
    return GSIZE_TO_POINTER(addr >> IH_PAGE_BITS);
}

static const uint64_t *icm_page(IhCard *s, uint64_t addr, const char *what)
{
    const uint64_t *bus = addr < IH_ICM_LIMIT ?
                          g_hash_table_lookup(s->icm, icm_key(addr)) : NULL;

    if (!bus) {
        ih_breach(s, "icm-missing", "%s at 0x%" PRIx64, what, addr);
    }
    return bus;
}

bool ih_context_present(IhCard *s, uint64_t addr, uint64_t size,
                        const char *what)
{
    if (!ih_mem_free(s)) {
        if (!in_ddr(s, addr, size, IH_DDR_BYTES - IH_DDR_FIRMWARE)) {
            ih_breach(s, "outside-ddr", "%s at 0x%" PRIx64, what, addr);
            return false;
        }
        return true;
    }
    for (uint64_t done = 0; done < size;
         done += IH_PAGE_BYTES - (addr + done) % IH_PAGE_BYTES) {
        if (!icm_page(s, addr + done, what)) {
            return false;
        }
    }
    return true;
}

bool ih_context_rw(IhCard *s, uint64_t addr, void *buf, size_t size,
                   bool write, const char *what)
{
    if (!ih_mem_free(s)) {
        return ih_context_present(s, addr, size, what) &&
               ih_dma(s, addr, buf, size, write);
    }
    while (size) {
        const uint64_t *bus = icm_page(s, addr, what);
        size_t offset = addr % IH_PAGE_BYTES;
        size_t piece = MIN(size, IH_PAGE_BYTES - offset);

        if (!bus || !ih_dma(s, *bus + offset, buf, piece, write)) {
            return false;
        }
        addr += piece;
        buf += piece;
        size -= piece;
    }
    return true;
}

bool ih_record_read(IhCard *s, unsigned uar, uint32_t index, uint8_t *record)
{
    uint64_t addr = ih_table_address(s, IH_TABLE_UAR_CONTEXT, uar) +
                    (uint64_t)index * RECORD_BYTES;

    if (index >= s->tables[IH_TABLE_UAR_CONTEXT].entry_bytes / RECORD_BYTES) {
        ih_breach(s, "bad-record", "record %u is beyond UAR %u", index, uar);
        return false;
    }
    if (!record) {
        return ih_context_present(s, addr, RECORD_BYTES, "doorbell record");
    }
    return ih_context_rw(s, addr, record, RECORD_BYTES, false,
                         "doorbell record");
}

bool ih_record_is(const uint8_t *record, unsigned kind, uint32_t owner)
{
    return ih_ld(record, RECORD_OWNER) == (owner << RECORD_KIND.width | kind);
}

bool ih_record_counter(IhCard *s, unsigned uar, uint32_t index, unsigned kind,
                       uint32_t owner, uint32_t *counter)
{
    uint8_t record[RECORD_BYTES];

    if (!ih_record_read(s, uar, index, record)) {
        return false;
    }
    /* libmthca labels a record only after its queue is created. */
    if (ih_ld(record, RECORD_COUNTER) && !ih_record_is(record, kind, owner)) {
        ih_breach(s, "bad-record", "record %u of UAR %u is labelled 0x%08x, "
                  "not as kind %u of queue 0x%x", index, uar,
                  ih_ld(record, RECORD_LABEL), kind, owner);
    }
    *counter = ih_ld(record, RECORD_COUNTER);
    return true;
}

void ih_table_insert(IhCard *s, IhTableId id, uint32_t number, void *object)
{
    g_hash_table_insert(s->tables[id].objects,
                        ih_table_key(&s->tables[id], number), object);
}

void ih_table_remove(IhCard *s, IhTableId id, uint32_t number)
{
    g_hash_table_remove(s->tables[id].objects,
                        ih_table_key(&s->tables[id], number));
}

uint64_t ih_table_address(IhCard *s, IhTableId id, uint32_t number)
{
    const IhTable *table = &s->tables[id];

    return table->base +
           (uint64_t)(number & (table->entries - 1)) * table->entry_bytes;
}

const IhTable *ih_table_overlapping(IhCard *s, uint64_t addr, uint64_t size,
                                    const IhTable *except)
{
    for (const IhTable *t = s->tables; t < s->tables + IH_TABLES; t++) {
        if (t != except && t->entries && size &&
            ranges_overlap(addr, size, t->base,
                           (uint64_t)t->entries * t->entry_bytes)) {
            return t;
        }
    }
    return NULL;
}

IhStatus ih_table_check(IhCard *s, IhCommand *c, IhTableId id, uint32_t number)
{
    const IhTable *table = &s->tables[id];
    bool tagged = id == IH_TABLE_QP || id == IH_TABLE_CQ || id == IH_TABLE_SRQ;

    if (number > (tagged ? IH_NUMBER_MASK : table->entries - 1)) {
        return ih_refuse(s, c, IH_BAD_INDEX, "bad-index",
                         "%s 0x%x is beyond the table", table->name, number);
    }
    if ((number & (table->entries - 1)) < table->reserved) {
        return ih_refuse(s, c, IH_RESERVED, "bad-index",
                         "%s 0x%x is the firmware's", table->name, number);
    }
    return ih_context_present(s, ih_table_address(s, id, number),
                              table->entry_bytes, table->name) ?
           IH_OK : IH_INTERNAL_ERROR;
}

IhStatus ih_table_check_free(IhCard *s, IhCommand *c, IhTableId id,
                             uint32_t number)
{
    IhStatus status = ih_table_check(s, c, id, number);

    if (status == IH_OK && ih_table_find(s, id, number)) {
        return ih_refuse(s, c, IH_BAD_OWNER, "wrong-owner",
                         "the card already owns 0x%x", number);
    }
    return status;
}

IhStatus ih_not_owned(IhCard *s, IhCommand *c)
{
    return ih_refuse(s, c, IH_BAD_OWNER, "wrong-owner",
                     "the card does not own 0x%x", c->in_modifier);
}

bool ih_uar_valid(IhCard *s, unsigned uar)
{
    return uar >= IH_RESERVED_UARS &&
           uar < s->tables[IH_TABLE_UAR_SCRATCH].entries;
}

typedef struct IhBlock {
    uint64_t icm, bus, pages;
} IhBlock;

static IhBlock block_at(const IhCommand *c, unsigned i)
{
    const uint8_t *entry = c->in + i * MAP_ENTRY_BYTES;

    return (IhBlock) {
        .icm = ih_ld64(entry, MAP_ICM_ADDR),
        .bus = ih_ld_address(entry, MAP_BUS_ADDR),
        .pages = BIT_ULL(ih_ld(entry, MAP_LOG_PAGES)),
    };
}

/* Reads and checks a mailbox of blocks, and adds their pages to @total. */
static IhStatus read_blocks(IhCard *s, IhCommand *c, uint64_t *total)
{
    uint64_t pages = 0;

    if (c->in_modifier < 1 || c->in_modifier > MAP_MAX_ENTRIES) {
        return ih_bad_parameter(s, c, "%u entries", c->in_modifier);
    }
    if (!ih_command_read_input(s, c, c->in_modifier * MAP_ENTRY_BYTES)) {
        return IH_INTERNAL_ERROR;
    }
    for (unsigned i = 0; i < c->in_modifier; i++) {
        IhBlock block = block_at(c, i);

        if (block.pages > BIT_ULL(MAP_MAX_LOG_PAGES) ||
            block.bus % (block.pages * IH_PAGE_BYTES)) {
            return ih_bad_parameter(s, c, "0x%" PRIx64 " is not aligned to "
                                    "its %" PRIu64 " pages", block.bus,
                                    block.pages);
        }
        pages += block.pages;
    }
    *total += pages;
    return IH_OK;
}

IhStatus ih_map_fa(IhCard *s, IhCommand *c)
{
    return read_blocks(s, c, &s->firmware_pages);
}

IhStatus ih_set_icm_size(IhCard *s, IhCommand *c)
{
    if (!c->in_param || c->in_param > IH_ICM_LIMIT) {
        return ih_refuse(s, c, IH_OVER_LIMIT, "bad-parameter",
                         "0x%" PRIx64 " bytes", c->in_param);
    }
    /* The firmware keeps 8 bytes for each page. */
    s->aux_pages_needed = DIV_ROUND_UP(DIV_ROUND_UP(c->in_param, IH_PAGE_BYTES)
                                       * 8, IH_PAGE_BYTES) + 2;
    c->result = s->aux_pages_needed;
    return IH_OK;
}

IhStatus ih_map_icm_aux(IhCard *s, IhCommand *c)
{
    if (!s->aux_pages_needed) {
        return ih_refuse(s, c, IH_BAD_PHASE, "command-order",
                         "SET_ICM_SIZE comes first");
    }
    return read_blocks(s, c, &s->aux_pages);
}

IhStatus ih_unmap_icm_aux(IhCard *s, IhCommand *c)
{
    if (g_hash_table_size(s->icm)) {
        ih_breach(s, "icm-left-mapped", "%u pages at UNMAP_ICM_AUX",
                  g_hash_table_size(s->icm));
        g_hash_table_remove_all(s->icm);
    }
    s->aux_pages = 0;
    return IH_OK;
}

IhStatus ih_map_icm(IhCard *s, IhCommand *c)
{
    uint64_t pages = 0, remapped = 0;
    IhStatus status;

    if (!s->aux_pages_needed || s->aux_pages < s->aux_pages_needed) {
        return ih_refuse(s, c, IH_BAD_PHASE, "command-order",
                         "the auxiliary area is not mapped");
    }
    status = read_blocks(s, c, &pages);
    if (status != IH_OK) {
        return status;
    }
    for (unsigned i = 0; i < c->in_modifier; i++) {
        IhBlock block = block_at(c, i);

        if (block.icm % IH_PAGE_BYTES ||
            block.icm > IH_ICM_LIMIT - block.pages * IH_PAGE_BYTES) {
            return ih_bad_parameter(s, c, "ICM address 0x%" PRIx64, block.icm);
        }
    }

    for (unsigned i = 0; i < c->in_modifier; i++) {
        IhBlock block = block_at(c, i);

        for (uint64_t at = 0; at < block.pages * IH_PAGE_BYTES;
             at += IH_PAGE_BYTES) {
            uint64_t *bus = g_new(uint64_t, 1);

            *bus = block.bus + at;
            remapped += !g_hash_table_insert(s->icm, icm_key(block.icm + at),
                                             bus);
        }
    }
    if (remapped) {
        ih_breach(s, "icm-mapped-twice", "%" PRIu64 " pages from 0x%" PRIx64,
                  remapped, block_at(c, 0).icm);
    }
    return IH_OK;
}

static bool entry_in_use(IhCard *s, IhTableId id, uint32_t index)
{
    switch (id) {
    case IH_TABLE_MPT:
        return ih_region_evict(s, index) || index < s->tables[id].reserved;
    case IH_TABLE_EXTENDED_QP:
        return entry_in_use(s, IH_TABLE_QP, index);
    case IH_TABLE_MCAST:
        /* A freed entry of the overflow pool keeps its contents. */
        return index < s->mcast_buckets && ih_table_find(s, id, index);
    default:
        return index < s->tables[id].reserved || ih_table_find(s, id, index);
    }
}

static void check_page_unused(IhCard *s, uint64_t page)
{
    for (int id = 0; id < IH_TABLE_UAR_SCRATCH; id++) {
        const IhTable *table = &s->tables[id];
        uint64_t end = table->base +
                       (uint64_t)table->entries * table->entry_bytes;
        bool used = false;

        for (uint64_t at = MAX(page, table->base);
             at < MIN(page + IH_PAGE_BYTES, end); at += table->entry_bytes) {
            used |= entry_in_use(s, id,
                                 (at - table->base) / table->entry_bytes);
        }
        if (used) {
            ih_breach(s, "icm-in-use", "UNMAP_ICM takes a live %s at 0x%"
                      PRIx64, table->name, page);
        }
    }
}

IhStatus ih_unmap_icm(IhCard *s, IhCommand *c)
{
    uint64_t bytes = (uint64_t)c->in_modifier * IH_PAGE_BYTES;
    unsigned missing = 0;

    if (c->in_param % IH_PAGE_BYTES || c->in_param > IH_ICM_LIMIT ||
        bytes > IH_ICM_LIMIT - c->in_param) {
        return ih_bad_parameter(s, c, "%u pages from 0x%" PRIx64,
                                c->in_modifier, c->in_param);
    }
    for (uint64_t page = c->in_param; page < c->in_param + bytes;
         page += IH_PAGE_BYTES) {
        if (!g_hash_table_contains(s->icm, icm_key(page))) {
            missing++;
            continue;
        }
        if (s->phase == IH_OPEN) {
            check_page_unused(s, page);
        }
        g_hash_table_remove(s->icm, icm_key(page));
    }
    if (missing) {
        ih_breach(s, "icm-unmapped-twice", "%u of %u pages from 0x%" PRIx64
                  " are not mapped", missing, c->in_modifier, c->in_param);
    }
    return IH_OK;
}
