/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Mellanox InfiniHost: the state of a card
 *
 * Everything runs under the big QEMU lock.  A register write only notes what
 * is asked; commands and queues advance afterwards, in work.c.
 */

#ifndef HW_INFINIHOST_INFINIHOST_H
#define HW_INFINIHOST_INFINIHOST_H

#include "hw/pci/pci_device.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "qemu/queue.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "port.h"
#include "report.h"

#define TYPE_INFINIHOST         "infinihost"
#define TYPE_INFINIHOST_BRIDGE  "infinihost-bridge"
DECLARE_INSTANCE_CHECKER(IhCard, INFINIHOST, TYPE_INFINIHOST)

#define IH_VENDOR_ID        0x15b3
#define IH_OUI              0x0002c9
#define IH_MAX_PORTS        2
#define IH_PAGE_BITS        12
#define IH_PAGE_BYTES       (1u << IH_PAGE_BITS)
#define IH_UAR_AREA_BYTES   (8 * MiB)
#define IH_MAX_UARS         (IH_UAR_AREA_BYTES / IH_PAGE_BYTES)
#define IH_RESERVED_UARS    1
#define IH_DDR_BYTES        (128 * MiB)
#define IH_DDR_FIRMWARE     (6 * MiB)
#define IH_ICM_LIMIT        0x7fc0000000ull
#define IH_MAX_EQS          64
#define IH_MAX_RING_LOG     17
#define IH_MAX_WQE_BYTES    1008
#define IH_INTERRUPT_PIN    17
#define IH_NUMBER_MASK      0xffffff

/* Registers whose place QUERY_FW reports */
#define IH_REG_EQ_ARM           0x61748
#define IH_REG_EQ_CONSUMER      0x72000
#define IH_REG_ERROR_BUFFER     0x82a50
#define IH_REG_CLEAR_INTERRUPT  0xf00d8
#define IH_ERROR_BUFFER_DWORDS  16
#define IH_COMMAND_DOORBELL     0x100
#define IH_HCR_DWORDS           7

typedef struct IhCommand IhCommand;
typedef struct IhEq IhEq;
typedef struct IhQp IhQp;
typedef struct IhTranslation IhTranslation;
typedef QTAILQ_HEAD(IhQpList, IhQp) IhQpList;

typedef struct IhChip {
    const char *name;
    const char *description;
    const char *board_id;
    uint16_t device_id;
    uint8_t revision, node_revision;
    bool express, mem_free, fast_keys, needs_gid_filler;
    uint8_t ports, data_vls;
    uint16_t firmware[3];
    uint8_t log_commands, log_wqes;
    uint16_t wqe_bytes;
    uint8_t extended_qp_bytes;
    uint8_t reserved_pds, log_pds;
} IhChip;

typedef enum IhPhase {
    IH_STOPPED = 1,
    IH_STARTED = 2,     /* after SYS_EN or RUN_FW */
    IH_OPEN = 4,        /* after INIT_HCA */
} IhPhase;

typedef enum IhStaleKey {
    IH_STALE_OLD_PAGES,
    IH_STALE_NEW_PAGES,
    IH_STALE_NOTHING,
} IhStaleKey;

typedef enum IhTableId {
    IH_TABLE_QP,
    IH_TABLE_EXTENDED_QP,
    IH_TABLE_SRQ,
    IH_TABLE_CQ,
    IH_TABLE_EQ,
    IH_TABLE_MCAST,
    IH_TABLE_MPT,
    IH_TABLE_UAR_SCRATCH,
    IH_TABLE_UAR_CONTEXT,
    IH_TABLES
} IhTableId;

/* A table that INIT_HCA announced, and the objects that the card has in it */
typedef struct IhTable {
    const char *name;
    uint64_t base;
    uint32_t entries, entry_bytes, reserved;
    GHashTable *objects;
} IhTable;

typedef struct IhHalfDoorbell {
    uint32_t offset;        /* 0 if none waits for its second half */
    uint32_t value;
} IhHalfDoorbell;

/* Rival readings and faults that are simply on or off */
typedef struct IhSwitches {
    bool resize_accepts_full, resize_checks_fit, resize_checks_key;
    bool cq_fills_spare_slot, arm_ignores_old_cqes, arm_ignores_sequence_0;
    bool flush_late_receives, error_cqe_per_doorbell, receive_error_erratum;
    bool diag_rprt, reset_clears_config;
    bool firmware_hung, pause_sends, suppress_msix, suppress_interrupts;
    bool limit_mtu_to_512, ignore_mtu_cap, reject_poison;
    bool nop_never_completes, nop_completes_early;
    bool remap_keeps_rights, remap_keeps_page_size, sync_keeps_keys;
    bool send_with_invalidate;
    bool tables_wait_for_init_ib, links_outrun_doorbells, bridge_needs_order;
    bool rings_need_mtt, events_name_index, eq0_takes_no_completions;
    bool diag_rprt_hangs, diag_rprt_kills, strict_raw_sends, empty_write_fails;
    bool small_pages_only, mtt_needs_alignment, ee_tables_take_room;
    bool start_refuses_msix, error_outlasts_reset, spare_mads;
} IhSwitches;

typedef struct IhCorruption {
    GRand *random;
    uint32_t reply_ppm, cqe_ppm, event_ppm;
    uint32_t cqes_to_lose;
    uint8_t invented[32];
    int invented_eqn;
    uint32_t inventions_left;
    bool inventions_overflow;
} IhCorruption;

struct IhCard {
    PCIDevice parent_obj;

    const IhChip *chip;
    uint64_t guid;
    bool hidden_ddr, local_memory, srq, command_doorbells, checksum_offload;
    bool aer, topspin, old_sinai_id;
    uint32_t msix_vectors, silent_messages, lost_lanes;
    uint64_t bar0_size, bar2_size;
    IhSwitches sw;
    IhStaleKey stale_key;
    IhCorruption corruption;
    bool pulled_out;

    MemoryRegion registers, uars, ddr;
    QTAILQ_ENTRY(IhCard) busy_link;
    unsigned command_requests, queue_requests;
    IhReport report;

    /* Commands */
    uint32_t hcr[IH_HCR_DWORDS];
    uint32_t doorbell_command[IH_HCR_DWORDS];
    unsigned doorbell_command_dwords;
    QTAILQ_HEAD(, IhCommand) commands;
    unsigned commands_queued;
    GPtrArray *fault_rules;

    /* Firmware */
    IhPhase phase;
    bool dead;
    uint32_t error_buffer[IH_ERROR_BUFFER_DWORDS];
    uint8_t *ddr_bytes;
    uint64_t ddr_base;
    uint64_t firmware_pages, aux_pages, aux_pages_needed;
    GHashTable *icm;
    uint64_t node_guid, system_guid;

    /* What INIT_HCA set */
    uint8_t profile[512];
    IhTable tables[IH_TABLES];
    uint64_t mtt_base, rdb_base;
    unsigned mtt_segment_bytes, uar_bits, mcast_buckets;
    bool fast_keys, big_endian_host, check_av_port, checksums;

    QLIST_HEAD(, IhTranslation) translations;
    IhHalfDoorbell half_doorbells[IH_MAX_UARS];

    /* Events */
    int8_t event_routes[64];
    uint64_t event_cause, withheld_messages;
    bool pin_asserted;

    /* Queue pairs */
    uint32_t special_qpns[2];
    IhQpList runnable, congested;
    QLIST_HEAD(, IhQp) failed_qps;
    QEMUTimer *late_receive_timer;

    IhPort ports[IH_MAX_PORTS];
};

static inline bool ih_mem_free(const IhCard *s)
{
    return s->chip->mem_free;
}

static inline uint16_t ih_device_id(const IhCard *s)
{
    return pci_get_word(s->parent_obj.config + PCI_DEVICE_ID);
}

/* Whether queues and ports are at work */
static inline bool ih_alive(const IhCard *s)
{
    return s->phase == IH_OPEN && !s->dead;
}

static inline int64_t ih_now(void)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

/* device.c */
extern const IhChip ih_chips[4];
void ih_choose_chip(IhCard *s, const IhChip *chip);
uint64_t ih_bar_address(IhCard *s, int bar);
void ih_software_reset(IhCard *s);
void ih_set_pulled_out(IhCard *s, bool out);

/* bridge.c */
void ih_add_pcix_capability(PCIDevice *dev, bool bridge);
void ih_reset_pcix_capability(PCIDevice *dev, bool bridge);
void ih_bridge_demand_order(PCIDevice *dev);

/* vpd.c */
void ih_vpd_add(IhCard *s);
void ih_vpd_write_config(IhCard *s, uint32_t address, int size);

/* work.c */
void ih_work_commands(IhCard *s);
void ih_work_queues(IhCard *s);
void ih_work_cancel(IhCard *s);

/* registers.c */
extern const MemoryRegionOps ih_register_ops, ih_uar_ops;

/* properties.c */
void ih_add_properties(IhCard *s);

/* firmware.c */
void ih_firmware_reset(IhCard *s);
void ih_firmware_crash(IhCard *s, uint8_t cause);

#endif
