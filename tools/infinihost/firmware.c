/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: starting, describing and stopping the firmware */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "event.h"
#include "memory.h"

/* Where card memory is that has no BAR: above any guest's RAM */
#define HIDDEN_MEMORY_BASE  0xfce0000000ull

#define LOG_RESERVED_QPS    10
#define LOG_RESERVED_SRQS   6
#define LOG_RESERVED_CQS    7
#define LOG_RESERVED_MPTS   4
#define LOG_SRQS            10
#define LOG_OBJECTS         24
#define LOG_MCAST_ENTRIES   16
#define QP_CONTEXT_BYTES    256
#define SRQ_CONTEXT_BYTES   32
#define RING_CONTEXT_BYTES  64
#define UAR_SCRATCH_BYTES   32

#define FEATURES            0x00370307
#define FEATURE_SRQ         BIT(6)
#define FEATURE_CHECKSUMS   BIT(7)

#define TOPSPIN_SIGNATURE   0x05ad
#define TOPSPIN_BOARD_ID    "HCA.Emulated.Topspin.A0"

#define DIAG_TRANSPORT      2

static void close_hca(IhCard *s)
{
    s->phase = IH_STARTED;
    s->node_guid = s->guid;
    s->system_guid = s->guid + 3;
    /* QPs come first in the order of tables, as they refer to the others. */
    for (int id = 0; id < IH_TABLES; id++) {
        g_hash_table_remove_all(s->tables[id].objects);
        s->tables[id].entries = 0;
    }
    ih_events_reset(s);
    for (unsigned number = 1; number <= s->chip->ports; number++) {
        ih_port_reset(ih_port(s, number));
    }
    memset(s->special_qpns, 0, sizeof(s->special_qpns));
    memset(s->half_doorbells, 0, sizeof(s->half_doorbells));
}

static void stop_firmware(IhCard *s)
{
    s->phase = IH_STOPPED;
    s->firmware_pages = s->aux_pages = s->aux_pages_needed = 0;
    g_hash_table_remove_all(s->icm);
}

void ih_firmware_reset(IhCard *s)
{
    close_hca(s);
    stop_firmware(s);
    s->dead = false;
    if (!s->sw.error_outlasts_reset) {
        memset(s->error_buffer, 0, sizeof(s->error_buffer));
    }
    memset(s->report.diag, 0, sizeof(s->report.diag));
}

void ih_firmware_crash(IhCard *s, uint8_t cause)
{
    s->dead = true;
    /* The low bit keeps the buffer from looking healthy with cause 0. */
    s->error_buffer[0] = (uint32_t)cause << 24 | 1;
    ih_event_catastrophe(s);
}

IhStatus ih_nop(IhCard *s, IhCommand *c)
{
    return IH_OK;
}

static IhStatus start_firmware(IhCard *s)
{
    if (s->sw.start_refuses_msix && msix_enabled(PCI_DEVICE(s))) {
        return IH_INTERNAL_ERROR;
    }
    if (!s->dead) {
        memset(s->error_buffer, 0, sizeof(s->error_buffer));
    }
    s->phase = IH_STARTED;
    return IH_OK;
}

IhStatus ih_sys_en(IhCard *s, IhCommand *c)
{
    s->ddr_base = s->hidden_ddr ? HIDDEN_MEMORY_BASE : ih_bar_address(s, 4);
    return start_firmware(s);
}

IhStatus ih_sys_dis(IhCard *s, IhCommand *c)
{
    stop_firmware(s);
    return IH_OK;
}

IhStatus ih_run_fw(IhCard *s, IhCommand *c)
{
    if (s->firmware_pages < IH_FIRMWARE_PAGES) {
        return ih_refuse(s, c, IH_BAD_PHASE, "command-order",
                         "%" PRIu64 " of the firmware's %d pages are mapped",
                         s->firmware_pages, IH_FIRMWARE_PAGES);
    }
    return start_firmware(s);
}

IhStatus ih_unmap_fa(IhCard *s, IhCommand *c)
{
    if (s->aux_pages) {
        ih_breach(s, "icm-left-mapped", "the auxiliary area, at UNMAP_FA");
    }
    stop_firmware(s);
    return IH_OK;
}

static void describe_memory(uint8_t *out, uint64_t base, bool hidden)
{
    stq_be_p(out + 0x00, base);
    stq_be_p(out + 0x08, base + IH_DDR_BYTES - 1);
    ih_put(out, 0x10, 4, 4, hidden);
    ih_put(out, 0x10, 1, 0, 3);
    ih_put(out, 0x40, 25, 25, hidden);
    ih_put(out, 0x40, 15, 0, IH_DDR_BYTES / MiB);
    stq_be_p(out + 0x50, base);
}

IhStatus ih_query_ddr(IhCard *s, IhCommand *c)
{
    describe_memory(c->out, s->ddr_base, s->hidden_ddr);
    return IH_OK;
}

IhStatus ih_enable_lam(IhCard *s, IhCommand *c)
{
    if (!s->local_memory) {
        return IH_NO_LOCAL_MEMORY;
    }
    describe_memory(c->out, HIDDEN_MEMORY_BASE, true);
    return IH_OK;
}

IhStatus ih_query_fw(IhCard *s, IhCommand *c)
{
    uint64_t registers = ih_bar_address(s, 0);
    uint8_t *out = c->out;

    if (!ih_mem_free(s) && s->phase == IH_STOPPED) {
        return ih_refuse(s, c, IH_BAD_PHASE, "command-order",
                         "SYS_EN comes first");
    }
    ih_put(out, 0x00, 15, 0, s->chip->firmware[0]);
    ih_put(out, 0x04, 15, 0, s->chip->firmware[1]);
    ih_put(out, 0x04, 31, 16, s->chip->firmware[2]);
    ih_put(out, 0x08, 15, 0, 1);
    ih_put(out, 0x0c, 7, 0, s->chip->log_commands);
    stq_be_p(out + 0x30, registers + IH_REG_ERROR_BUFFER);
    stl_be_p(out + 0x38, IH_ERROR_BUFFER_DWORDS);
    if (ih_mem_free(s)) {
        ih_put(out, 0x00, 31, 16, IH_FIRMWARE_PAGES);
        stq_be_p(out + 0x20, registers + IH_REG_CLEAR_INTERRUPT);
        stq_be_p(out + 0x40, registers + IH_REG_EQ_ARM);
        stq_be_p(out + 0x48, registers + IH_REG_EQ_CONSUMER);
    } else {
        stq_be_p(out + 0x20, s->ddr_base + IH_DDR_BYTES - IH_DDR_FIRMWARE);
        stq_be_p(out + 0x28, s->ddr_base + IH_DDR_BYTES - 1);
    }
    if (s->command_doorbells) {
        ih_put(out, 0x10, 0, 0, 1);
        for (int dword = 0; dword <= IH_HCR_DWORDS; dword++) {
            stw_be_p(out + 0x50 + 2 * dword, 4 * dword);
        }
        stq_be_p(out + 0x60, ih_bar_address(s, 2) + IH_COMMAND_DOORBELL);
    }
    return IH_OK;
}

IhStatus ih_query_dev_lim(IhCard *s, IhCommand *c)
{
    const IhChip *chip = s->chip;
    const bool icm = chip->mem_free;
    const uint32_t pointers = chip->wqe_bytes / 16 - 3;
    const struct {
        uint8_t offset, high, low;
        uint32_t value;
    } fields[] = {
        { 0x10, 31, 24, chip->log_wqes },           /* per SRQ */
        { 0x10, 23, 16, chip->log_wqes },           /* per work queue */
        { 0x10, 11, 8, LOG_RESERVED_QPS },
        { 0x10, 4, 0, LOG_OBJECTS },
        { 0x14, 31, 28, s->srq ? LOG_RESERVED_SRQS : 0 },
        { 0x14, 20, 16, s->srq ? LOG_SRQS : 0 },
        { 0x18, 23, 16, IH_MAX_RING_LOG },
        { 0x18, 11, 8, LOG_RESERVED_CQS },
        { 0x18, 4, 0, LOG_OBJECTS },
        { 0x1c, 31, 24, icm ? IH_MAX_RING_LOG : 0 },
        { 0x1c, 21, 16, LOG_OBJECTS },              /* MPT entries */
        { 0x1c, 2, 0, ctz32(IH_MAX_EQS) },
        { 0x20, 31, 28, IH_LOG_RESERVED_MTT },
        { 0x20, 23, 16, 64 },                       /* log largest region */
        { 0x20, 11, 8, LOG_RESERVED_MPTS },
        { 0x20, 5, 0, icm ? 32 : LOG_OBJECTS },     /* log MTT size */
        { 0x24, 5, 0, icm ? 0 : LOG_OBJECTS },      /* log address vectors */
        { 0x28, 21, 16, 7 },                        /* log reads out */
        { 0x28, 5, 0, 7 },                          /* log reads in */
        { 0x2c, 5, 0, icm ? 27 : 0 },               /* log RDB entries */
        { 0x34, 20, 16, 15 },                       /* ACK delay */
        { 0x34, 15, 12, ih_mtu_limit(s) },
        { 0x34, 11, 8, 3 },                         /* 1x and 4x */
        { 0x34, 7, 4, chip->data_vls },
        { 0x34, 3, 0, chip->ports },
        { 0x38, 3, 0, ctz32(IH_GIDS) },
        { 0x3c, 31, 16, 0xf },                      /* static rates */
        { 0x3c, 3, 0, ctz32(IH_PKEYS) },
        { 0x44, 31, 0, FEATURES | (s->srq ? FEATURE_SRQ : 0) |
                       (s->checksum_offload ? FEATURE_CHECKSUMS : 0) },
        { 0x48, 31, 28, IH_RESERVED_UARS },
        { 0x48, 21, 16, ctz32(IH_UAR_AREA_BYTES / MiB) },
        { 0x48, 7, 0, IH_PAGE_BITS },
        { 0x50, 23, 16, pointers },
        { 0x50, 15, 0, chip->wqe_bytes },
        { 0x54, 23, 16, icm ? pointers : 0 },
        { 0x54, 15, 0, icm ? chip->wqe_bytes : 0 },
        { 0x60, 23, 16, 8 },                        /* log QPs per group */
        { 0x60, 7, 0, LOG_MCAST_ENTRIES },
        { 0x64, 31, 28, chip->reserved_pds },
        { 0x64, 21, 16, chip->log_pds },
        { 0x80, 31, 16, 256 },                      /* EE context bytes */
        { 0x80, 15, 0, QP_CONTEXT_BYTES },
        { 0x84, 31, 16, 32 },                       /* extended EE bytes */
        { 0x84, 15, 0, chip->extended_qp_bytes },
        { 0x88, 31, 16, RING_CONTEXT_BYTES },
        { 0x88, 15, 0, RING_CONTEXT_BYTES },
        { 0x8c, 31, 16, SRQ_CONTEXT_BYTES },
        { 0x8c, 15, 0, UAR_SCRATCH_BYTES },
        { 0x90, 31, 16, icm ? IH_MTT_BYTES : 0 },
        { 0x90, 15, 0, icm ? IH_MPT_BYTES : 0 },
    };

    for (int i = 0; i < ARRAY_SIZE(fields); i++) {
        ih_put(c->out, fields[i].offset, fields[i].high, fields[i].low,
               fields[i].value);
    }
    stq_be_p(c->out + 0xa0, icm ? IH_ICM_LIMIT : 0);
    return IH_OK;
}

IhStatus ih_query_adapter(IhCard *s, IhCommand *c)
{
    const char *board_id = s->chip->board_id;

    if (!ih_mem_free(s)) {
        stl_be_p(c->out + 0x00, IH_OUI);
        stl_be_p(c->out + 0x04, ih_device_id(s));
        stl_be_p(c->out + 0x08, s->chip->node_revision);
    }
    ih_put(c->out, 0x10, 31, 24, IH_INTERRUPT_PIN);
    if (s->topspin) {
        stw_be_p(c->out + 0x20, TOPSPIN_SIGNATURE);
        strcpy((char *)c->out + 0x40, TOPSPIN_BOARD_ID);
        stw_be_p(c->out + 0xfe, TOPSPIN_SIGNATURE);
        return IH_OK;
    }
    for (int i = 0; board_id[i]; i++) {
        c->out[0xf0 + (i ^ 3)] = board_id[i];
    }
    return IH_OK;
}

typedef struct IhTableLayout {
    bool absent;
    uint64_t base;
    unsigned log, max_log;
    uint32_t entry_bytes, reserved;
    bool aligned_to_entry;
} IhTableLayout;

static IhStatus add_table(IhCard *s, IhCommand *c, IhTableId id,
                          const IhTableLayout *layout)
{
    IhTable *table = &s->tables[id];
    const IhTable *other;
    uint64_t size;

    if (layout->log > layout->max_log || BIT(layout->log) < layout->reserved) {
        return ih_refuse(s, c, IH_OVER_LIMIT, "bad-layout",
                         "%s table of 2^%u entries", table->name, layout->log);
    }
    size = (uint64_t)layout->entry_bytes << layout->log;
    if (layout->base % (layout->aligned_to_entry ? layout->entry_bytes
                                                 : size)) {
        return ih_refuse(s, c, IH_BAD_PARAMETER, "bad-layout",
                         "%s table at 0x%" PRIx64 " is misaligned",
                         table->name, layout->base);
    }
    other = ih_table_overlapping(s, layout->base, size, table);
    if (other) {
        return ih_refuse(s, c, IH_BAD_PARAMETER, "bad-layout",
                         "the %s and %s tables overlap", table->name,
                         other->name);
    }
    /* In the ICM, only the firmware's own entries must be there already. */
    if (ih_mem_free(s) && id != IH_TABLE_EQ) {
        size = (uint64_t)layout->reserved * layout->entry_bytes;
    }
    if (!ih_context_present(s, layout->base, size, table->name)) {
        return IH_BAD_PARAMETER;
    }
    table->base = layout->base;
    table->entries = BIT(layout->log);
    table->entry_bytes = layout->entry_bytes;
    table->reserved = layout->reserved;
    return IH_OK;
}

static IhStatus add_tables(IhCard *s, IhCommand *c)
{
    const uint8_t *in = c->in;
    unsigned log_qps = ih_get(in, 0x34, 4, 0);
    unsigned max_log_uars = ctz32(IH_UAR_AREA_BYTES) - s->uar_bits;
    unsigned log_uars = ih_mem_free(s) ? ih_get(in, 0x128, 11, 8)
                                       : max_log_uars;
    const IhTableLayout layouts[IH_TABLES] = {
        [IH_TABLE_QP] = {
            false, ldq_be_p(in + 0x30) & ~0x7full, log_qps, LOG_OBJECTS,
            QP_CONTEXT_BYTES, BIT(LOG_RESERVED_QPS),
        },
        [IH_TABLE_EXTENDED_QP] = {
            false, ldq_be_p(in + 0x60), log_qps, LOG_OBJECTS,
            s->chip->extended_qp_bytes, BIT(LOG_RESERVED_QPS), true,
        },
        [IH_TABLE_SRQ] = {
            !s->srq, ldq_be_p(in + 0x48) & ~0x1full, ih_get(in, 0x4c, 4, 0),
            LOG_SRQS, SRQ_CONTEXT_BYTES, BIT(LOG_RESERVED_SRQS),
        },
        [IH_TABLE_CQ] = {
            false, ldq_be_p(in + 0x50) & ~0x3full, ih_get(in, 0x54, 4, 0),
            LOG_OBJECTS, RING_CONTEXT_BYTES, BIT(LOG_RESERVED_CQS),
        },
        [IH_TABLE_EQ] = {
            false, ldq_be_p(in + 0x80) & ~0x3full, ih_get(in, 0x84, 3, 0),
            ctz32(IH_MAX_EQS), RING_CONTEXT_BYTES, 0, true,
        },
        [IH_TABLE_MCAST] = {
            false, ldq_be_p(in + 0xc0), ih_get(in, 0xd8, 4, 0),
            LOG_MCAST_ENTRIES, BIT(ih_get(in, 0xd0, 15, 0)), 0, true,
        },
        [IH_TABLE_MPT] = {
            false, ldq_be_p(in + 0xf0), ih_get(in, 0xf8, 5, 0),
            LOG_OBJECTS - s->fast_keys, IH_MPT_BYTES, BIT(LOG_RESERVED_MPTS),
        },
        [IH_TABLE_UAR_SCRATCH] = {
            false, ldq_be_p(in + 0x130), log_uars, max_log_uars,
            UAR_SCRATCH_BYTES,
        },
        [IH_TABLE_UAR_CONTEXT] = {
            !ih_mem_free(s), ldq_be_p(in + 0x138), log_uars, max_log_uars,
            IH_PAGE_BYTES << ih_get(in, 0x128, 19, 16),
        },
    };
    IhStatus status = IH_OK;

    for (int id = 0; id < IH_TABLES && status == IH_OK; id++) {
        if (!layouts[id].absent) {
            status = add_table(s, c, id, &layouts[id]);
        }
    }
    return status;
}

/* Even a table of no EE contexts may have its first entry written. */
static IhStatus check_ee_tables(IhCard *s, IhCommand *c)
{
    uint64_t plain = ldq_be_p(c->in + 0x40) & ~0x7full;
    uint64_t extended = ldq_be_p(c->in + 0x70);

    if (ih_mem_free(s) && s->sw.ee_tables_take_room &&
        (plain == extended || ih_table_overlapping(s, plain, 1, NULL) ||
         ih_table_overlapping(s, extended, 1, NULL))) {
        return ih_refuse(s, c, IH_BAD_PARAMETER, "bad-layout",
                         "an EE table overlaps another table");
    }
    return IH_OK;
}

static IhStatus load_profile(IhCard *s, IhCommand *c)
{
    const uint8_t *in = c->in;
    unsigned log_mcast_bytes = ih_get(in, 0xd0, 15, 0);
    IhStatus status;

    s->fast_keys = s->chip->fast_keys && ih_bit(in, 0x0c, 0);
    s->checksums = s->checksum_offload && ih_bit(in, 0x14, 3);
    s->big_endian_host = ih_bit(in, 0x14, 1);
    s->check_av_port = ih_bit(in, 0x14, 0);
    s->rdb_base = ldq_be_p(in + 0x90);
    s->mcast_buckets = ih_get(in, 0xd4, 16, 0);
    s->mtt_segment_bytes = 64 << ih_get(in, 0xf8, 18, 16);
    s->mtt_base = ldq_be_p(in + 0x100);
    s->uar_bits = IH_PAGE_BITS + ih_get(in, 0x128, 7, 0);

    if (s->uar_bits >= ctz32(IH_UAR_AREA_BYTES) || ih_get(in, 0x128, 21, 20)) {
        return ih_bad_parameter(s, c, "UAR sizes 0x%08x", ldl_be_p(in + 0x128));
    }
    if (log_mcast_bytes < 6 || log_mcast_bytes > ctz32(IH_MAILBOX_BYTES) ||
        !is_power_of_2(s->mcast_buckets) ||
        s->mcast_buckets > BIT(ih_get(in, 0xd8, 4, 0))) {
        return ih_bad_parameter(s, c, "%u multicast buckets of 2^%u bytes",
                                s->mcast_buckets, log_mcast_bytes);
    }
    status = add_tables(s, c) ?: check_ee_tables(s, c);
    if (status == IH_OK &&
        !ih_context_present(s, s->mtt_base, IH_MTT_BYTES << IH_LOG_RESERVED_MTT,
                            "MTT entry")) {
        return IH_BAD_PARAMETER;
    }
    return status;
}

IhStatus ih_init_hca(IhCard *s, IhCommand *c)
{
    IhStatus status = load_profile(s, c);

    if (status != IH_OK) {
        close_hca(s);
        return status;
    }
    memcpy(s->profile, c->in, sizeof(s->profile));
    s->phase = IH_OPEN;
    return IH_OK;
}

IhStatus ih_query_hca(IhCard *s, IhCommand *c)
{
    memcpy(c->out, s->profile, sizeof(s->profile));
    stq_be_p(c->out + 0x120, ih_bar_address(s, 2));
    return IH_OK;
}

IhStatus ih_close_hca(IhCard *s, IhCommand *c)
{
    close_hca(s);
    return IH_OK;
}

IhStatus ih_diag_rprt(IhCard *s, IhCommand *c)
{
    if (s->sw.diag_rprt_hangs) {
        s->sw.firmware_hung = true;
        c->fault.action = IH_FAULT_DROP_AFTER;
    }
    if (s->sw.diag_rprt_kills) {
        ih_firmware_crash(s, 0);
    }
    if (!s->sw.diag_rprt || c->op_modifier != DIAG_TRANSPORT) {
        return IH_BAD_OPCODE;
    }
    for (int i = 0; i < ARRAY_SIZE(s->report.diag); i++) {
        stl_be_p(c->out + 4 * i, s->report.diag[i]);
    }
    return IH_OK;
}
