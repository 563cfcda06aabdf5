/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: firmware commands */

#ifndef HW_INFINIHOST_COMMAND_H
#define HW_INFINIHOST_COMMAND_H

#include "infinihost.h"

#define IH_MAILBOX_BYTES 4096

typedef enum IhStatus {
    IH_OK = 0x00,
    IH_INTERNAL_ERROR = 0x01,
    IH_BAD_OPCODE = 0x02,
    IH_BAD_PARAMETER = 0x03,
    IH_BAD_PHASE = 0x04,
    IH_RESERVED = 0x05,
    IH_OVER_LIMIT = 0x08,
    IH_BAD_OWNER = 0x09,
    IH_BAD_INDEX = 0x0a,
    IH_BAD_QP_STATE = 0x10,
    IH_NO_LOCAL_MEMORY = 0x22,
    IH_MAD_DROPPED = 0x30,
    IH_CQ_TOO_SMALL = 0x40,
} IhStatus;

typedef enum IhQpCommand {
    IH_RST2INIT = 0x19,
    IH_INIT2RTR = 0x1a,
    IH_RTR2RTS = 0x1b,
    IH_RTS2RTS = 0x1c,
    IH_SQERR2RTS = 0x1d,
    IH_RTS2SQD = 0x1f,
    IH_SQD2RTS = 0x20,
    IH_INIT2INIT = 0x2d,
    IH_SQD2SQD = 0x38,
} IhQpCommand;

typedef IhStatus IhHandler(IhCard *s, IhCommand *c);

typedef struct IhCommandKind {
    const char *name;
    uint16_t opcode;
    IhHandler *handler;
    uint16_t in_bytes, out_bytes;
    uint8_t phases;
    uint8_t needs;
} IhCommandKind;

/* Ends with an entry that has no name. */
extern const IhCommandKind ih_command_kinds[];

typedef enum IhFaultAction {
    IH_FAULT_NONE,
    IH_FAULT_HOLD_BEFORE,
    IH_FAULT_HOLD_AFTER,
    IH_FAULT_FAIL,
    IH_FAULT_DELAY,
    IH_FAULT_DROP_BEFORE,
    IH_FAULT_DROP_AFTER,
    IH_FAULT_REPEAT,
    IH_FAULT_PATCH,
    IH_FAULT_ACTIONS
} IhFaultAction;

typedef struct IhFault {
    IhFaultAction action;
    uint32_t status, ms, offset, value;
} IhFault;

struct IhCommand {
    const IhCommandKind *kind;
    uint16_t opcode, token;
    uint8_t op_modifier;
    uint32_t in_modifier;
    uint64_t in_param, out_param;
    bool by_event, by_hcr;

    IhFault fault;
    bool accepted, executed, held;
    QEMUTimer *delay;
    QTAILQ_ENTRY(IhCommand) link;

    /* The reply: an output mailbox of @out_bytes, or else @result */
    uint8_t status;
    uint64_t result;
    unsigned out_bytes;
    uint8_t out[IH_MAILBOX_BYTES];
    uint8_t in[IH_MAILBOX_BYTES];
};

/* Counts a breach, and yields the status with which to refuse the command. */
#define ih_refuse(s, c, status, rule, fmt, ...) \
    (ih_breach(s, rule, "%s: " fmt, (c)->kind->name, ## __VA_ARGS__), (status))
#define ih_bad_parameter(s, c, fmt, ...) \
    ih_refuse(s, c, IH_BAD_PARAMETER, "bad-parameter", fmt, ## __VA_ARGS__)

/* command.c */
void ih_hcr_write(IhCard *s, unsigned dword, uint32_t value);
void ih_command_doorbell(IhCard *s, unsigned dword, uint32_t value);
void ih_commands_run(IhCard *s);
void ih_commands_reset(IhCard *s);
void ih_commands_release(IhCard *s);
QObject *ih_commands_held(IhCard *s);
bool ih_command_read_input(IhCard *s, IhCommand *c, size_t bytes);

/* fault.c */
typedef struct IhNumberOption {
    const char *prefix;     /* NULL ends a table */
    uint32_t *field;
    uint32_t max;
} IhNumberOption;

bool ih_parse_number_option(const IhNumberOption *known, const char *option,
                            Error **errp);
void ih_fault_set(IhCard *s, const char *text, Error **errp);
char *ih_fault_describe(IhCard *s);
IhFault ih_fault_match(IhCard *s, const IhCommandKind *kind);

/* firmware.c */
IhHandler ih_sys_en, ih_sys_dis, ih_query_fw, ih_query_ddr, ih_query_dev_lim,
    ih_query_adapter, ih_enable_lam, ih_run_fw, ih_unmap_fa, ih_init_hca,
    ih_query_hca, ih_close_hca, ih_diag_rprt, ih_nop;
/* memory.c */
IhHandler ih_map_fa, ih_set_icm_size, ih_map_icm_aux, ih_unmap_icm_aux,
    ih_map_icm, ih_unmap_icm;
/* region.c */
IhHandler ih_sw2hw_mpt, ih_query_mpt, ih_hw2sw_mpt, ih_write_mtt, ih_sync_tpt;
/* eq.c */
IhHandler ih_map_eq, ih_sw2hw_eq, ih_query_eq, ih_hw2sw_eq;
/* cq.c */
IhHandler ih_sw2hw_cq, ih_query_cq, ih_hw2sw_cq, ih_resize_cq;
/* qp-context.c */
IhHandler ih_modify_qp, ih_2err_qp, ih_2rst_qp, ih_query_qp, ih_conf_special_qp;
/* recv-queue.c */
IhHandler ih_sw2hw_srq, ih_query_srq, ih_hw2sw_srq, ih_arm_srq;
/* port.c, mad.c, mcast.c */
IhHandler ih_init_ib, ih_close_ib, ih_set_ib, ih_mad_ifc, ih_read_mgm,
    ih_write_mgm, ih_mgid_hash;

#endif
