/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the way of a command, from register to reply */

#include "qemu/osdep.h"
#include "qobject/qlist.h"
#include "command.h"
#include "corrupt.h"
#include "event.h"
#include "memory.h"
#include "layout/command.h"

/* The dword that holds a field of a command, and the field's value */
#define DWORD(dwords, field)    ((dwords)[(field).offset / 4])
#define VALUE(dwords, field)    ih_extract(DWORD(dwords, field), field)

/* Bounds the memory that a driver can tie up by ignoring the limit. */
#define MAX_QUEUED      1024

enum { DDR = 1, ICM = 2, SRQS = 4 };

#define ANY     (IH_STOPPED | IH_STARTED | IH_OPEN)
#define RUNS    (IH_STARTED | IH_OPEN)
#define SHUT    (IH_STOPPED | IH_STARTED)

const IhCommandKind ih_command_kinds[IH_MAX_COMMAND_KINDS] = {
    { "SYS_EN",          0x001, ih_sys_en,          0,   0, IH_STOPPED, DDR },
    { "SYS_DIS",         0x002, ih_sys_dis,         0,   0, SHUT, DDR },
    { "QUERY_DEV_LIM",   0x003, ih_query_dev_lim,   0, 256, RUNS },
    { "QUERY_FW",        0x004, ih_query_fw,        0, 256, ANY },
    { "QUERY_DDR",       0x005, ih_query_ddr,       0, 256, RUNS, DDR },
    { "QUERY_ADAPTER",   0x006, ih_query_adapter,   0, 256, RUNS },
    { "INIT_HCA",        0x007, ih_init_hca,      512,   0, IH_STARTED },
    { "CLOSE_HCA",       0x008, ih_close_hca,       0,   0, IH_OPEN },
    { "INIT_IB",         0x009, ih_init_ib,        64,   0, IH_OPEN },
    { "CLOSE_IB",        0x00a, ih_close_ib,        0,   0, IH_OPEN },
    { "QUERY_HCA",       0x00b, ih_query_hca,       0, 512, IH_OPEN },
    { "SET_IB",          0x00c, ih_set_ib,         64,   0, IH_OPEN },
    { "SW2HW_MPT",       0x00d, ih_sw2hw_mpt,      64,   0, IH_OPEN },
    { "QUERY_MPT",       0x00e, ih_query_mpt,       0,  64, IH_OPEN },
    { "HW2SW_MPT",       0x00f, ih_hw2sw_mpt,       0,  64, IH_OPEN },
    { "WRITE_MTT",       0x011, ih_write_mtt,       0,   0, IH_OPEN },
    { "MAP_EQ",          0x012, ih_map_eq,          0,   0, IH_OPEN },
    { "SW2HW_EQ",        0x013, ih_sw2hw_eq,       64,   0, IH_OPEN },
    { "HW2SW_EQ",        0x014, ih_hw2sw_eq,        0,  64, IH_OPEN },
    { "QUERY_EQ",        0x015, ih_query_eq,        0,  64, IH_OPEN },
    { "SW2HW_CQ",        0x016, ih_sw2hw_cq,       64,   0, IH_OPEN },
    { "HW2SW_CQ",        0x017, ih_hw2sw_cq,        0,  64, IH_OPEN },
    { "QUERY_CQ",        0x018, ih_query_cq,        0,  64, IH_OPEN },
    { "RST2INIT_QP",     0x019, ih_modify_qp,     512,   0, IH_OPEN },
    { "INIT2RTR_QP",     0x01a, ih_modify_qp,     512,   0, IH_OPEN },
    { "RTR2RTS_QP",      0x01b, ih_modify_qp,     512,   0, IH_OPEN },
    { "RTS2RTS_QP",      0x01c, ih_modify_qp,     512,   0, IH_OPEN },
    { "SQERR2RTS_QP",    0x01d, ih_modify_qp,     512,   0, IH_OPEN },
    { "2ERR_QP",         0x01e, ih_2err_qp,         0,   0, IH_OPEN },
    { "RTS2SQD_QP",      0x01f, ih_modify_qp,       0,   0, IH_OPEN },
    { "SQD2RTS_QP",      0x020, ih_modify_qp,     512,   0, IH_OPEN },
    { "2RST_QP",         0x021, ih_2rst_qp,         0, 512, IH_OPEN },
    { "QUERY_QP",        0x022, ih_query_qp,        0, 512, IH_OPEN },
    { "CONF_SPECIAL_QP", 0x023, ih_conf_special_qp, 0,   0, IH_OPEN },
    { "MAD_IFC",         0x024, ih_mad_ifc,       256, 256, IH_OPEN },
    { "READ_MGM",        0x025, ih_read_mgm,        0,   0, IH_OPEN },
    { "WRITE_MGM",       0x026, ih_write_mgm,       0,   0, IH_OPEN },
    { "MGID_HASH",       0x027, ih_mgid_hash,      16,   0, IH_OPEN },
    { "RESIZE_CQ",       0x02c, ih_resize_cq,      64,   0, IH_OPEN },
    { "INIT2INIT_QP",    0x02d, ih_modify_qp,     512,   0, IH_OPEN },
    { "SYNC_TPT",        0x02f, ih_sync_tpt,        0,   0, IH_OPEN },
    { "DIAG_RPRT",       0x030, ih_diag_rprt,       0, 512, IH_OPEN },
    { "NOP",             0x031, ih_nop,             0,   0, ANY },
    { "SW2HW_SRQ",       0x035, ih_sw2hw_srq,       0,   0, IH_OPEN, SRQS },
    { "HW2SW_SRQ",       0x036, ih_hw2sw_srq,       0,   0, IH_OPEN, SRQS },
    { "QUERY_SRQ",       0x037, ih_query_srq,       0,   0, IH_OPEN, SRQS },
    { "SQD2SQD_QP",      0x038, ih_modify_qp,     512,   0, IH_OPEN },
    { "ARM_SRQ",         0x040, ih_arm_srq,         0,   0, IH_OPEN, SRQS },
    { "RUN_FW",          0xff6, ih_run_fw,          0,   0, IH_STOPPED, ICM },
    { "DISABLE_LAM",     0xff7, ih_nop,             0,   0, SHUT, ICM },
    { "ENABLE_LAM",      0xff8, ih_enable_lam,      0, 256, SHUT, ICM },
    { "UNMAP_ICM",       0xff9, ih_unmap_icm,       0,   0, RUNS, ICM },
    { "MAP_ICM",         0xffa, ih_map_icm,         0,   0, RUNS, ICM },
    { "UNMAP_ICM_AUX",   0xffb, ih_unmap_icm_aux,   0,   0, IH_STARTED, ICM },
    { "MAP_ICM_AUX",     0xffc, ih_map_icm_aux,     0,   0, IH_STARTED, ICM },
    { "SET_ICM_SIZE",    0xffd, ih_set_icm_size,    0,   0, IH_STARTED, ICM },
    { "UNMAP_FA",        0xffe, ih_unmap_fa,        0,   0, SHUT, ICM },
    { "MAP_FA",          0xfff, ih_map_fa,          0,   0, IH_STOPPED, ICM },
};

static const IhCommandKind *find_kind(unsigned opcode)
{
    for (const IhCommandKind *kind = ih_command_kinds; kind->name; kind++) {
        if (kind->opcode == opcode) {
            return kind;
        }
    }
    return NULL;
}

static void submit(IhCard *s, const uint32_t *dwords, bool by_hcr)
{
    IhCommand *c;

    if (s->commands_queued >= 1u << s->chip->log_commands) {
        ih_breach(s, "too-many-commands", "%u are already outstanding",
                  s->commands_queued);
        if (s->commands_queued >= MAX_QUEUED) {
            return;
        }
    }
    c = g_new0(IhCommand, 1);
    c->in_param = deposit64(VALUE(dwords, HCR_IN_PARAM_LOW), 32, 32,
                            VALUE(dwords, HCR_IN_PARAM_HIGH));
    c->in_modifier = VALUE(dwords, HCR_IN_MODIFIER);
    c->out_param = deposit64(VALUE(dwords, HCR_OUT_PARAM_LOW), 32, 32,
                             VALUE(dwords, HCR_OUT_PARAM_HIGH));
    c->token = VALUE(dwords, HCR_TOKEN);
    c->opcode = VALUE(dwords, HCR_OPCODE);
    c->op_modifier = VALUE(dwords, HCR_OP_MODIFIER);
    c->by_event = VALUE(dwords, HCR_EVENT);
    c->by_hcr = by_hcr;
    c->kind = find_kind(c->opcode);
    QTAILQ_INSERT_TAIL(&s->commands, c, link);
    s->commands_queued++;
    ih_work_commands(s);
}

static void forget(IhCard *s, IhCommand *c)
{
    QTAILQ_REMOVE(&s->commands, c, link);
    s->commands_queued--;
    timer_free(c->delay);
    g_free(c);
}

void ih_hcr_write(IhCard *s, unsigned dword, uint32_t value)
{
    if (VALUE(s->hcr, HCR_GO)) {
        ih_breach(s, "hcr-busy", "dword %u written while go is set", dword);
        return;
    }
    s->hcr[dword] = value;
    if (dword == HCR_GO.offset / 4 && ih_extract(value, HCR_GO)) {
        submit(s, s->hcr, true);
    }
}

void ih_command_doorbell(IhCard *s, unsigned dword, uint32_t value)
{
    uint32_t *dwords = s->doorbell_command;

    if (dword != s->doorbell_command_dwords) {
        ih_breach(s, "command-doorbell", "dword %u written in place of %u",
                  dword, s->doorbell_command_dwords);
        s->doorbell_command_dwords = 0;
        return;
    }
    if (dword < IH_HCR_DWORDS) {
        dwords[s->doorbell_command_dwords++] = value;
        return;
    }
    s->doorbell_command_dwords = 0;
    if (value || !VALUE(dwords, HCR_GO) || !VALUE(dwords, HCR_EVENT)) {
        ih_breach(s, "command-doorbell", "needs go, event and a last 0");
        return;
    }
    ih_count(s, IH_DOORBELL_COMMANDS);
    submit(s, dwords, false);
}

bool ih_command_read_input(IhCard *s, IhCommand *c, size_t bytes)
{
    assert(bytes <= sizeof(c->in));
    return ih_dma(s, c->in_param, c->in, bytes, false);
}

static IhStatus execute(IhCard *s, IhCommand *c)
{
    const IhCommandKind *kind = c->kind;
    unsigned has = (ih_mem_free(s) ? ICM : DDR) | (s->srq ? SRQS : 0);

    if (!kind) {
        ih_breach(s, "unknown-command", "opcode 0x%x", c->opcode);
        return IH_BAD_OPCODE;
    }
    if (kind->needs & ~has) {
        return ih_refuse(s, c, IH_BAD_OPCODE, "foreign-command",
                         "this firmware lacks it");
    }
    if (!(kind->phases & s->phase)) {
        return ih_refuse(s, c, IH_BAD_PHASE, "command-order", "%s",
                         s->phase == IH_STOPPED ? "the firmware is stopped" :
                         s->phase == IH_STARTED ? "the HCA is closed" :
                         "the HCA is open");
    }
    if (kind->in_bytes && !ih_command_read_input(s, c, kind->in_bytes)) {
        return IH_INTERNAL_ERROR;
    }
    c->out_bytes = kind->out_bytes;
    return kind->handler(s, c);
}

static void reply(IhCard *s, IhCommand *c)
{
    if (c->fault.action == IH_FAULT_PATCH) {
        stl_be_p(c->out + c->fault.offset, c->fault.value);
    }
    if (c->status == IH_OK) {
        ih_corrupt_reply(s, c);
    }
    if (c->status == IH_OK && c->out_bytes) {
        c->result = c->out_param;
        if (!ih_dma(s, c->out_param, c->out, c->out_bytes, true)) {
            c->status = IH_INTERNAL_ERROR;
        }
    }
    if (c->by_event) {
        ih_event_command(s, c->token, c->status, c->result);
        if (c->fault.action == IH_FAULT_REPEAT) {
            ih_event_command(s, c->token, IH_INTERNAL_ERROR, 0);
        }
    } else {
        DWORD(s->hcr, HCR_OUT_PARAM_HIGH) = c->result >> 32;
        DWORD(s->hcr, HCR_OUT_PARAM_LOW) = c->result;
        DWORD(s->hcr, HCR_STATUS) = ih_deposit(DWORD(s->hcr, HCR_STATUS),
                                               HCR_STATUS, c->status);
        DWORD(s->hcr, HCR_GO) &= ~ih_mask(HCR_GO);
    }
}

static void delay_over(void *opaque)
{
    ih_work_commands(opaque);
}

static void accept_command(IhCard *s, IhCommand *c)
{
    c->accepted = true;
    if (c->by_hcr && c->by_event) {
        DWORD(s->hcr, HCR_GO) &= ~ih_mask(HCR_GO);
    }
    ih_count(s, IH_COMMANDS);
    if (!c->kind) {
        return;
    }
    s->report.commands[c->kind - ih_command_kinds]++;
    c->fault = ih_fault_match(s, c->kind);

    switch (c->fault.action) {
    case IH_FAULT_HOLD_BEFORE:
        c->held = true;
        break;
    case IH_FAULT_FAIL:
    case IH_FAULT_DROP_BEFORE:
        c->status = c->fault.status;
        c->executed = true;
        break;
    case IH_FAULT_DELAY:
        c->delay = timer_new_ns(QEMU_CLOCK_VIRTUAL, delay_over, s);
        timer_mod(c->delay, ih_now() + (int64_t)c->fault.ms * SCALE_MS);
        break;
    default:
        break;
    }
}

static void advance(IhCard *s, IhCommand *c)
{
    if (!c->accepted) {
        accept_command(s, c);
    }
    if (c->held || (c->delay && timer_pending(c->delay))) {
        return;
    }
    if (!c->executed) {
        c->status = execute(s, c);
        c->executed = true;
        if (c->fault.action == IH_FAULT_HOLD_AFTER) {
            c->held = true;
            return;
        }
    }
    if (c->fault.action != IH_FAULT_DROP_BEFORE &&
        c->fault.action != IH_FAULT_DROP_AFTER) {
        reply(s, c);
    }
    forget(s, c);
}

void ih_commands_run(IhCard *s)
{
    IhCommand *c, *next;

    if (!s->sw.firmware_hung) {
        QTAILQ_FOREACH_SAFE(c, &s->commands, link, next) {
            advance(s, c);
        }
    }
}

void ih_commands_reset(IhCard *s)
{
    while (!QTAILQ_EMPTY(&s->commands)) {
        forget(s, QTAILQ_FIRST(&s->commands));
    }
    memset(s->hcr, 0, sizeof(s->hcr));
    s->doorbell_command_dwords = 0;
    s->sw.firmware_hung = false;
}

void ih_commands_release(IhCard *s)
{
    IhCommand *c;

    QTAILQ_FOREACH(c, &s->commands, link) {
        c->held = false;
    }
    ih_commands_run(s);
}

QObject *ih_commands_held(IhCard *s)
{
    QList *names = qlist_new();
    IhCommand *c;

    QTAILQ_FOREACH(c, &s->commands, link) {
        if (c->held) {
            qlist_append_str(names, c->kind->name);
        }
    }
    return QOBJECT(names);
}
