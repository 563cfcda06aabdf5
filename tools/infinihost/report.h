/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: counters, and breaches of the programming rules */

#ifndef HW_INFINIHOST_REPORT_H
#define HW_INFINIHOST_REPORT_H

typedef struct IhCard IhCard;

typedef enum IhStat {
    IH_CQES,
    IH_ERROR_CQES,
    IH_CQ_OVERRUNS,
    IH_RESIZES,
    IH_RESIZES_NONEMPTY,
    IH_RESIZES_REFUSED,
    IH_EQES,
    IH_EQ_OVERFLOWS,
    IH_INTERRUPTS,
    IH_DOORBELLS_IGNORED,
    IH_MESSAGES_SENT,
    IH_MESSAGES_RECEIVED,
    IH_PACKETS_SENT,
    IH_PACKETS_RECEIVED,
    IH_PACKETS_DROPPED,
    IH_RNR_NAKS_SENT,
    IH_RNR_NAKS_RECEIVED,
    IH_RETRANSMISSIONS,
    IH_ACK_TIMEOUTS,
    IH_CHECKSUMS_INSERTED,
    IH_CHECKSUMS_VERIFIED,
    IH_BAD_KEYS,
    IH_DMA_BLOCKED,
    IH_ICM_PAGES,
    IH_MMIO_READS,
    IH_MMIO_WRITES,
    IH_RESETS,
    IH_COMMANDS,
    IH_DOORBELL_COMMANDS,
    IH_FAULTS_INJECTED,
    IH_CORRUPT_REPLIES,
    IH_CORRUPT_CQES,
    IH_CORRUPT_EVENTS,
    IH_INVENTED_EVENTS,
    IH_STATS
} IhStat;

/* Byte offsets in DIAG_RPRT's transport report */
typedef enum IhDiag {
    IH_DIAG_RQ_LENGTH = 0x00,
    IH_DIAG_SQ_LENGTH = 0x04,
    IH_DIAG_RQ_OPERATION = 0x08,
    IH_DIAG_SQ_OPERATION = 0x0c,
    IH_DIAG_RQ_PROTECTION = 0x18,
    IH_DIAG_SQ_PROTECTION = 0x1c,
    IH_DIAG_RQ_ERROR_CQES = 0x20,
    IH_DIAG_SQ_ERROR_CQES = 0x24,
    IH_DIAG_SQ_BIND = 0x2c,
    IH_DIAG_SQ_BAD_RESPONSE = 0x34,
    IH_DIAG_SQ_INVALID = 0x44,
    IH_DIAG_RQ_INVALID = 0x48,
    IH_DIAG_SQ_REMOTE_ACCESS = 0x4c,
    IH_DIAG_RQ_REMOTE_ACCESS = 0x50,
    IH_DIAG_SQ_REMOTE_OPERATION = 0x54,
    IH_DIAG_RQ_REMOTE_OPERATION = 0x58,
    IH_DIAG_SQ_RETRIES = 0x5c,
    IH_DIAG_SQ_RNR_RETRIES = 0x64,
    IH_DIAG_RQ_SEQUENCE = 0x100,
    IH_DIAG_SQ_SEQUENCE = 0x104,
    IH_DIAG_BAD_MULTICAST = 0x108,
    IH_DIAG_UD_NO_WQE = 0x118,
    IH_DIAG_UC_NO_WQE = 0x120,
    IH_DIAG_CQ_OVERFLOWS = 0x1a0,
    IH_DIAG_EQ_OVERFLOWS = 0x1a4,
    IH_DIAG_BAD_DOORBELLS = 0x1a8,
    IH_DIAG_BYTES = 0x200,
} IhDiag;

#define IH_MAX_COMMAND_KINDS 64

typedef struct IhReport {
    uint64_t stats[IH_STATS];
    uint64_t commands[IH_MAX_COMMAND_KINDS];
    uint32_t diag[IH_DIAG_BYTES / 4];
    GHashTable *breaches;
} IhReport;

#define ih_count(s, stat)       ((s)->report.stats[stat]++)
#define ih_count_diag(s, what)  ((s)->report.diag[(what) / 4]++)

/* @rule is a string literal, and is explained in the manual. */
void ih_breach(IhCard *s, const char *rule, const char *fmt, ...)
    G_GNUC_PRINTF(3, 4);

QObject *ih_report_stats(IhCard *s);
QObject *ih_report_breaches(IhCard *s);

#endif
