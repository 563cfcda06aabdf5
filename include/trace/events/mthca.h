/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tracepoints of the InfiniHost driver. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM mthca

#if !defined(_TRACE_MTHCA_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_MTHCA_H

#include <linux/device.h>
#include <linux/tracepoint.h>

#define MTHCA_TRACE_NAME	16
#define MTHCA_TRACE_REASON	128

TRACE_EVENT(mthca_command,
	    TP_PROTO(struct device *dev, const char *name, u32 subject,
		     u8 status, int err),
	    TP_ARGS(dev, name, subject, status, err),
	    TP_STRUCT__entry(__array(char, dev, MTHCA_TRACE_NAME)
			     __array(char, name, MTHCA_TRACE_NAME)
			     __field(u32, subject)
			     __field(u8, status)
			     __field(int, err)),
	    TP_fast_assign(strscpy(__entry->dev, dev_name(dev), MTHCA_TRACE_NAME);
			   strscpy(__entry->name, name, MTHCA_TRACE_NAME);
			   __entry->subject = subject;
			   __entry->status = status;
			   __entry->err = err;),
	    TP_printk("%s %s subject=%#x status=%#x err=%d", __entry->dev,
		      __entry->name, __entry->subject, __entry->status,
		      __entry->err));

TRACE_EVENT(mthca_event,
	    TP_PROTO(struct device *dev, u8 eqn, u8 type, u32 subject),
	    TP_ARGS(dev, eqn, type, subject),
	    TP_STRUCT__entry(__array(char, dev, MTHCA_TRACE_NAME)
			     __field(u8, eqn)
			     __field(u8, type)
			     __field(u32, subject)),
	    TP_fast_assign(strscpy(__entry->dev, dev_name(dev), MTHCA_TRACE_NAME);
			   __entry->eqn = eqn;
			   __entry->type = type;
			   __entry->subject = subject;),
	    TP_printk("%s eqn=%u type=%#x subject=%#x", __entry->dev,
		      __entry->eqn, __entry->type, __entry->subject));

TRACE_EVENT(mthca_cq_resize,
	    TP_PROTO(struct device *dev, u32 cqn, u32 from, u32 to,
		     u32 migrated, int err),
	    TP_ARGS(dev, cqn, from, to, migrated, err),
	    TP_STRUCT__entry(__array(char, dev, MTHCA_TRACE_NAME)
			     __field(u32, cqn)
			     __field(u32, from)
			     __field(u32, to)
			     __field(u32, migrated)
			     __field(int, err)),
	    TP_fast_assign(strscpy(__entry->dev, dev_name(dev), MTHCA_TRACE_NAME);
			   __entry->cqn = cqn;
			   __entry->from = from;
			   __entry->to = to;
			   __entry->migrated = migrated;
			   __entry->err = err;),
	    TP_printk("%s cqn=%u from=%u to=%u migrated=%u err=%d",
		      __entry->dev, __entry->cqn, __entry->from, __entry->to,
		      __entry->migrated, __entry->err));

#define mthca_show_qp_state(state)					\
	__print_symbolic(state, { 0, "RESET" }, { 1, "INIT" },		\
			 { 2, "RTR" }, { 3, "RTS" }, { 4, "SQD" },	\
			 { 5, "SQE" }, { 6, "ERR" })

TRACE_EVENT(mthca_qp_transition,
	    TP_PROTO(struct device *dev, u32 qpn, u8 from, u8 to, int err),
	    TP_ARGS(dev, qpn, from, to, err),
	    TP_STRUCT__entry(__array(char, dev, MTHCA_TRACE_NAME)
			     __field(u32, qpn)
			     __field(u8, from)
			     __field(u8, to)
			     __field(int, err)),
	    TP_fast_assign(strscpy(__entry->dev, dev_name(dev), MTHCA_TRACE_NAME);
			   __entry->qpn = qpn;
			   __entry->from = from;
			   __entry->to = to;
			   __entry->err = err;),
	    TP_printk("%s qpn=%u from=%s to=%s err=%d", __entry->dev,
		      __entry->qpn, mthca_show_qp_state(__entry->from),
		      mthca_show_qp_state(__entry->to), __entry->err));

TRACE_EVENT(mthca_refusal,
	    TP_PROTO(struct device *dev, const char *verb, const char *reason),
	    TP_ARGS(dev, verb, reason),
	    TP_STRUCT__entry(__array(char, dev, MTHCA_TRACE_NAME)
			     __array(char, verb, MTHCA_TRACE_NAME)
			     __array(char, reason, MTHCA_TRACE_REASON)),
	    TP_fast_assign(strscpy(__entry->dev, dev_name(dev), MTHCA_TRACE_NAME);
			   strscpy(__entry->verb, verb, MTHCA_TRACE_NAME);
			   strscpy(__entry->reason, reason, MTHCA_TRACE_REASON);),
	    TP_printk("%s %s: %s", __entry->dev, __entry->verb,
		      __entry->reason));

#endif

#include <trace/define_trace.h>
