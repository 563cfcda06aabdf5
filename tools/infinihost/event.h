/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: completions, events and interrupts */

#ifndef HW_INFINIHOST_EVENT_H
#define HW_INFINIHOST_EVENT_H

#include "memory.h"

typedef enum IhEventType {
    IH_EVENT_COMPLETION = 0x00,
    IH_EVENT_PATH_MIGRATED = 0x01,
    IH_EVENT_ESTABLISHED = 0x02,
    IH_EVENT_DRAINED = 0x03,
    IH_EVENT_CQ_ERROR = 0x04,
    IH_EVENT_QP_FATAL = 0x05,
    IH_EVENT_MIGRATION_FAILED = 0x07,
    IH_EVENT_DEVICE_FATAL = 0x08,
    IH_EVENT_PORT = 0x09,
    IH_EVENT_COMMAND = 0x0a,
    IH_EVENT_EQ_OVERFLOW = 0x0f,
    IH_EVENT_INVALID_REQUEST = 0x10,
    IH_EVENT_ACCESS_VIOLATION = 0x11,
    IH_EVENT_SRQ_FATAL = 0x12,
    IH_EVENT_LAST_WQE = 0x13,
    IH_EVENT_SRQ_LIMIT = 0x14,
} IhEventType;

typedef void IhDoorbellFn(IhCard *s, unsigned uar, uint32_t first,
                          uint32_t second);

#define ih_bad_doorbell(s, rule, fmt, ...) do {     \
        ih_count_diag(s, IH_DIAG_BAD_DOORBELLS);    \
        ih_breach(s, rule, fmt, ## __VA_ARGS__);    \
    } while (0)

/* Whether a doorbell came through its queue's own UAR; else it is a breach */
bool ih_doorbell_allowed(IhCard *s, unsigned uar, unsigned own_uar,
                         const char *kind, uint32_t number);

/* eq.c */
void ih_events_reset(IhCard *s);
void ih_event_post(IhCard *s, int eqn, IhEventType type, uint32_t number,
                   uint32_t detail);
void ih_event_queue(IhCard *s, IhEventType type, uint32_t number);
void ih_event_port(IhCard *s, unsigned port, bool active);
void ih_event_command(IhCard *s, uint16_t token, uint8_t status,
                      uint64_t result);
void ih_event_catastrophe(IhCard *s);
void ih_events_invent(IhCard *s);
void ih_eqs_arm(IhCard *s, uint64_t mask);
void ih_eq_set_consumer(IhCard *s, unsigned eqn, uint32_t value);
IhDoorbellFn ih_eq_doorbell;
void ih_interrupts_clear(IhCard *s, uint64_t pins);
void ih_interrupts_update(IhCard *s);

/* cq.c */
typedef struct IhCq IhCq;

IhCq *ih_cq_find(IhCard *s, uint32_t cqn);
/* Counts the work queues that complete to a CQ. */
void ih_cq_attach(IhCard *s, uint32_t cqn, int queues);
/* Returns false if the CQE is lost, as the CQ has failed. */
bool ih_cq_push(IhCard *s, uint32_t cqn, uint8_t *cqe, bool solicited,
                bool of_mad);
void ih_cq_acknowledge(IhCard *s, uint32_t cqn);
IhDoorbellFn ih_cq_doorbell;
QObject *ih_cqs_describe(IhCard *s);

#endif
