/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: starting, describing and stopping the firmware */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "event.h"
#include "memory.h"
#include "layout/profile.h"
#include "layout/query.h"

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
    ih_st64(out, DDR_FIRST, base);
    ih_st64(out, DDR_LAST, base + IH_DDR_BYTES - 1);
    ih_st(out, DDR_HIDDEN, hidden);
    ih_st(out, DDR_PROTECTION, 3);
    ih_st(out, DDR_MODULE_HIDDEN, hidden);
    ih_st(out, DDR_MODULE_MIB, IH_DDR_BYTES / MiB);
    ih_st64(out, DDR_MODULE_START, base);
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
    ih_st(out, FW_MAJOR, s->chip->firmware[0]);
    ih_st(out, FW_MINOR, s->chip->firmware[1]);
    ih_st(out, FW_SUBMINOR, s->chip->firmware[2]);
    ih_st(out, FW_INTERFACE_REVISION, 1);
    ih_st(out, FW_LOG_COMMANDS, s->chip->log_commands);
    ih_st64(out, FW_ERROR_BUFFER, registers + IH_REG_ERROR_BUFFER);
    ih_st(out, FW_ERROR_BUFFER_DWORDS, IH_ERROR_BUFFER_DWORDS);
    if (ih_mem_free(s)) {
        ih_st(out, FW_PAGES, IH_FIRMWARE_PAGES);
        ih_st64(out, FW_CLEAR_INTERRUPT, registers + IH_REG_CLEAR_INTERRUPT);
        ih_st64(out, FW_EQ_ARM, registers + IH_REG_EQ_ARM);
        ih_st64(out, FW_EQ_CONSUMERS, registers + IH_REG_EQ_CONSUMER);
    } else {
        ih_st64(out, FW_DDR_FIRST,
                s->ddr_base + IH_DDR_BYTES - IH_DDR_FIRMWARE);
        ih_st64(out, FW_DDR_LAST, s->ddr_base + IH_DDR_BYTES - 1);
    }
    if (s->command_doorbells) {
        ih_st(out, FW_HAS_DOORBELL, 1);
        for (int dword = 0; dword <= IH_HCR_DWORDS; dword++) {
            ih_st(out, FW_DOORBELL_OFFSET(dword), 4 * dword);
        }
        ih_st64(out, FW_DOORBELL_BASE,
                ih_bar_address(s, 2) + IH_COMMAND_DOORBELL);
    }
    return IH_OK;
}

IhStatus ih_query_dev_lim(IhCard *s, IhCommand *c)
{
    const IhChip *chip = s->chip;
    const bool icm = chip->mem_free;
    const uint32_t pointers = chip->wqe_bytes / 16 - 3;
    const struct {
        IhField field;
        uint32_t value;
    } fields[] = {
        { LIM_LOG_SRQ_WQES, chip->log_wqes },
        { LIM_LOG_QP_WQES, chip->log_wqes },
        { LIM_LOG_RESERVED_QPS, LOG_RESERVED_QPS },
        { LIM_LOG_QPS, LOG_OBJECTS },
        { LIM_LOG_RESERVED_SRQS, s->srq ? LOG_RESERVED_SRQS : 0 },
        { LIM_LOG_SRQS, s->srq ? LOG_SRQS : 0 },
        { LIM_LOG_CQES, IH_MAX_RING_LOG },
        { LIM_LOG_RESERVED_CQS, LOG_RESERVED_CQS },
        { LIM_LOG_CQS, LOG_OBJECTS },
        { LIM_LOG_EQES, icm ? IH_MAX_RING_LOG : 0 },
        { LIM_LOG_MPTS, LOG_OBJECTS },
        { LIM_LOG_EQS, ctz32(IH_MAX_EQS) },
        { LIM_LOG_RESERVED_MTT, IH_LOG_RESERVED_MTT },
        { LIM_LOG_REGION_BYTES, 64 },
        { LIM_LOG_RESERVED_MPTS, LOG_RESERVED_MPTS },
        { LIM_LOG_MTT, icm ? 32 : LOG_OBJECTS },
        { LIM_LOG_ADDRESS_VECTORS, icm ? 0 : LOG_OBJECTS },
        { LIM_LOG_READS_OUT, 7 },
        { LIM_LOG_READS_IN, 7 },
        { LIM_LOG_RDB_ENTRIES, icm ? 27 : 0 },
        { LIM_ACK_DELAY, 15 },
        { LIM_MTU, ih_mtu_limit(s) },
        { LIM_WIDTHS, 3 },                          /* 1x and 4x */
        { LIM_DATA_VLS, chip->data_vls },
        { LIM_PORTS, chip->ports },
        { LIM_LOG_GIDS, ctz32(IH_GIDS) },
        { LIM_STATIC_RATES, 0xf },
        { LIM_LOG_PKEYS, ctz32(IH_PKEYS) },
        { LIM_FEATURES, FEATURES | (s->srq ? FEATURE_SRQ : 0) |
                        (s->checksum_offload ? FEATURE_CHECKSUMS : 0) },
        { LIM_RESERVED_UARS, IH_RESERVED_UARS },
        { LIM_LOG_UAR_AREA_MIB, ctz32(IH_UAR_AREA_BYTES / MiB) },
        { LIM_LOG_PAGE_BYTES, IH_PAGE_BITS },
        { LIM_SEND_POINTERS, pointers },
        { LIM_SEND_WQE_BYTES, chip->wqe_bytes },
        { LIM_RECV_POINTERS, icm ? pointers : 0 },
        { LIM_RECV_WQE_BYTES, icm ? chip->wqe_bytes : 0 },
        { LIM_LOG_GROUP_MEMBERS, 8 },
        { LIM_LOG_GROUPS, LOG_MCAST_ENTRIES },
        { LIM_RESERVED_PDS, chip->reserved_pds },
        { LIM_LOG_PDS, chip->log_pds },
        { LIM_EE_BYTES, 256 },
        { LIM_QP_BYTES, QP_CONTEXT_BYTES },
        { LIM_EXTENDED_EE_BYTES, 32 },
        { LIM_EXTENDED_QP_BYTES, chip->extended_qp_bytes },
        { LIM_EQ_BYTES, RING_CONTEXT_BYTES },
        { LIM_CQ_BYTES, RING_CONTEXT_BYTES },
        { LIM_SRQ_BYTES, SRQ_CONTEXT_BYTES },
        { LIM_UAR_SCRATCH_BYTES, UAR_SCRATCH_BYTES },
        { LIM_MTT_BYTES, icm ? IH_MTT_BYTES : 0 },
        { LIM_MPT_BYTES, icm ? IH_MPT_BYTES : 0 },
    };

    for (int i = 0; i < ARRAY_SIZE(fields); i++) {
        ih_st(c->out, fields[i].field, fields[i].value);
    }
    ih_st64(c->out, LIM_ICM_BYTES, icm ? IH_ICM_LIMIT : 0);
    return IH_OK;
}

IhStatus ih_query_adapter(IhCard *s, IhCommand *c)
{
    const char *board_id = s->chip->board_id;

    if (!ih_mem_free(s)) {
        ih_st(c->out, ADAPTER_VENDOR, IH_OUI);
        ih_st(c->out, ADAPTER_DEVICE, ih_device_id(s));
        ih_st(c->out, ADAPTER_REVISION, s->chip->node_revision);
    }
    ih_st(c->out, ADAPTER_INTERRUPT_PIN, IH_INTERRUPT_PIN);
    if (s->topspin) {
        ih_st(c->out, TOPSPIN_OPENING, TOPSPIN_SIGNATURE);
        strcpy((char *)c->out + TOPSPIN_BOARD.offset, TOPSPIN_BOARD_ID);
        ih_st(c->out, TOPSPIN_CLOSING, TOPSPIN_SIGNATURE);
        return IH_OK;
    }
    for (int i = 0; board_id[i]; i++) {
        c->out[ADAPTER_BOARD_ID.offset + (i ^ 3)] = board_id[i];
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
    unsigned log_qps = ih_ld(in, HCA_LOG_QPS);
    unsigned max_log_uars = ctz32(IH_UAR_AREA_BYTES) - s->uar_bits;
    unsigned log_uars = ih_mem_free(s) ? ih_ld(in, HCA_LOG_UARS) : max_log_uars;
    const IhTableLayout layouts[IH_TABLES] = {
        [IH_TABLE_QP] = {
            false, ih_ld_address(in, HCA_QP_BASE), log_qps, LOG_OBJECTS,
            QP_CONTEXT_BYTES, BIT(LOG_RESERVED_QPS),
        },
        [IH_TABLE_EXTENDED_QP] = {
            false, ih_ld64(in, HCA_EXTENDED_QP_BASE), log_qps, LOG_OBJECTS,
            s->chip->extended_qp_bytes, BIT(LOG_RESERVED_QPS), true,
        },
        [IH_TABLE_SRQ] = {
            !s->srq, ih_ld_address(in, HCA_SRQ_BASE), ih_ld(in, HCA_LOG_SRQS),
            LOG_SRQS, SRQ_CONTEXT_BYTES, BIT(LOG_RESERVED_SRQS),
        },
        [IH_TABLE_CQ] = {
            false, ih_ld_address(in, HCA_CQ_BASE), ih_ld(in, HCA_LOG_CQS),
            LOG_OBJECTS, RING_CONTEXT_BYTES, BIT(LOG_RESERVED_CQS),
        },
        [IH_TABLE_EQ] = {
            false, ih_ld_address(in, HCA_EQ_BASE), ih_ld(in, HCA_LOG_EQS),
            ctz32(IH_MAX_EQS), RING_CONTEXT_BYTES, 0, true,
        },
        [IH_TABLE_MCAST] = {
            false, ih_ld64(in, HCA_MCAST_BASE),
            ih_ld(in, HCA_LOG_MCAST_ENTRIES), LOG_MCAST_ENTRIES,
            BIT(ih_ld(in, HCA_LOG_MCAST_BYTES)), 0, true,
        },
        [IH_TABLE_MPT] = {
            false, ih_ld64(in, HCA_MPT_BASE), ih_ld(in, HCA_LOG_MPTS),
            LOG_OBJECTS - s->fast_keys, IH_MPT_BYTES, BIT(LOG_RESERVED_MPTS),
        },
        [IH_TABLE_UAR_SCRATCH] = {
            false, ih_ld64(in, HCA_UAR_SCRATCH_BASE), log_uars, max_log_uars,
            UAR_SCRATCH_BYTES,
        },
        [IH_TABLE_UAR_CONTEXT] = {
            !ih_mem_free(s), ih_ld64(in, HCA_UAR_CONTEXT_BASE), log_uars,
            max_log_uars, IH_PAGE_BYTES << ih_ld(in, HCA_LOG_UAR_CONTEXT),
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
    uint64_t plain = ih_ld_address(c->in, HCA_EE_BASE);
    uint64_t extended = ih_ld64(c->in, HCA_EXTENDED_EE_BASE);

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
    unsigned log_mcast_bytes = ih_ld(in, HCA_LOG_MCAST_BYTES);
    IhStatus status;

    s->fast_keys = s->chip->fast_keys && ih_ld(in, HCA_FAST_KEYS);
    s->checksums = s->checksum_offload && ih_ld(in, HCA_CHECKSUMS);
    s->big_endian_host = ih_ld(in, HCA_BIG_ENDIAN_HOST);
    s->check_av_port = ih_ld(in, HCA_CHECK_AV_PORT);
    s->rdb_base = ih_ld64(in, HCA_RDB_BASE);
    s->mcast_buckets = ih_ld(in, HCA_MCAST_BUCKETS);
    s->mtt_segment_bytes = 64 << ih_ld(in, HCA_LOG_MTT_SEGMENT);
    s->mtt_base = ih_ld64(in, HCA_MTT_BASE);
    s->uar_bits = IH_PAGE_BITS + ih_ld(in, HCA_LOG_UAR_PAGE);

    if (s->uar_bits >= ctz32(IH_UAR_AREA_BYTES) ||
        ih_ld(in, HCA_UAR_CONTEXT_EXCESS)) {
        return ih_bad_parameter(s, c, "UAR sizes 0x%08x",
                                ih_ld(in, HCA_UAR_SIZES));
    }
    if (log_mcast_bytes < 6 || log_mcast_bytes > ctz32(IH_MAILBOX_BYTES) ||
        !is_power_of_2(s->mcast_buckets) ||
        s->mcast_buckets > BIT(ih_ld(in, HCA_LOG_MCAST_ENTRIES))) {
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
    ih_st64(c->out, HCA_UAR_AREA, ih_bar_address(s, 2));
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
