/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: queue pairs and their work queues */

#ifndef HW_INFINIHOST_QP_H
#define HW_INFINIHOST_QP_H

#include "event.h"

#define IH_QP_CONTEXT_BYTES 0xc0
#define IH_PATH_BYTES       32
#define IH_WQE_UNIT         16
#define IH_WQE_ALIGN        64
#define IH_MAX_QUEUE_WQES   65536
#define IH_MAX_READS        128

typedef enum IhQpState {
    IH_QP_RESET,
    IH_QP_INIT,
    IH_QP_RTR,
    IH_QP_RTS,
    IH_QP_SEND_ERROR,
    IH_QP_DRAINED,
    IH_QP_ERROR,
    IH_QP_DRAINING,
} IhQpState;

typedef enum IhService {
    IH_RC = 0,
    IH_UC = 1,
    IH_UD = 3,
    IH_MLX = 7,
} IhService;

typedef enum IhMigration {
    IH_PATH_ARMED = 0,
    IH_PATH_REARM = 1,
    IH_PATH_MIGRATED = 3,
} IhMigration;

/* The operations that a QP may send or accept, as its context codes them */
enum { IH_MAY_ATOMIC = 1, IH_MAY_WRITE = 2, IH_MAY_READ = 4 };

typedef enum IhOpcode {
    IH_OP_NOP = 0x00,
    IH_OP_WRITE = 0x08,
    IH_OP_WRITE_IMM = 0x09,
    IH_OP_SEND = 0x0a,
    IH_OP_SEND_IMM = 0x0b,
    IH_OP_READ = 0x10,
    IH_OP_COMPARE_SWAP = 0x11,
    IH_OP_FETCH_ADD = 0x12,
    IH_OP_BIND = 0x18,
} IhOpcode;

typedef enum IhSyndrome {
    IH_SUCCESS = 0x00,
    IH_LOCAL_LENGTH = 0x01,
    IH_LOCAL_OPERATION = 0x02,
    IH_LOCAL_PROTECTION = 0x04,
    IH_FLUSHED = 0x05,
    IH_BIND_FAILED = 0x06,
    IH_BAD_RESPONSE = 0x10,
    IH_REMOTE_INVALID = 0x12,
    IH_REMOTE_ACCESS = 0x13,
    IH_REMOTE_OPERATION = 0x14,
    IH_RETRIES_EXCEEDED = 0x15,
    IH_RNR_RETRIES_EXCEEDED = 0x16,
} IhSyndrome;

/* The card's copy of a WQE that it is working on */
typedef struct IhWqe {
    uint32_t addr, pd;
    unsigned units;
    unsigned data, end;         /* where in @raw the data segments are */
    uint64_t length;
    IhSyndrome syndrome;

    IhOpcode opcode;
    bool fence, opens_batch, started, reported;
    uint32_t ends_key;          /* for send-with-invalidate, or 0 */
    int64_t psn;
    uint32_t packets;
    QTAILQ_ENTRY(IhWqe) link;

    uint8_t raw[];
} IhWqe;

/* What is left of the WQEs that one doorbell announced */
typedef struct IhBatch {
    uint32_t addr;
    unsigned units;
    IhOpcode opcode;
    bool fence;
    uint32_t count;             /* for Tavor's sends, the links tell */
    uint32_t taken;
} IhBatch;

typedef struct IhWorkQueue {
    uint32_t cqn;
    bool signal_all;
    GQueue batches;
    uint32_t posted, taken;

    /* Mem-free */
    uint32_t addr, slots, stride, record;
} IhWorkQueue;

/*
 * The requester's PSNs do not wrap; only their low bits go on the wire.
 * unacked <= next_to_send <= sent <= unassigned
 */
typedef struct IhRequester {
    QTAILQ_HEAD(, IhWqe) wqes;
    IhWqe *cursor;              /* holds next_to_send */
    unsigned in_flight, reads;
    int64_t unacked, next_to_send, sent, unassigned;
    unsigned retries, rnr_retries;
    bool awaits_rnr_timer, rewound;
    uint32_t used_key;          /* by RDMA since the last send, or 0 */
    int64_t deadline;           /* 0 for none; @timer may be earlier */
    QEMUTimer *timer;
} IhRequester;

typedef struct IhAtomicResult {
    bool valid;
    uint32_t psn;
    uint64_t original;
} IhAtomicResult;

typedef struct IhResponder {
    uint32_t psn, msn;
    bool established;

    /* The message under way: IB_IS_SEND, IB_IS_WRITE or 0 */
    unsigned message;
    uint64_t offset;
    IhPointer target;
    uint32_t target_length;
    IhWqe *wqe;

    /* What is owed: the answers to reads and atomics, then an ACK or NAK */
    GQueue answers;
    unsigned fresh_answers;
    bool owes_ack, refusing;
    uint8_t ack_syndrome;
    uint32_t ack_psn;

    IhAtomicResult *atomics;
    unsigned atomics_done;
} IhResponder;

struct IhQp {
    IhCard *card;
    uint32_t qpn;
    IhQpState state;
    IhMigration migration;
    uint8_t context[IH_QP_CONTEXT_BYTES];

    /* Decoded from @context */
    IhService service;
    IhPort *port;
    const uint8_t *path;
    unsigned uar, pkey_index, mtu;
    uint32_t pd, peer_qpn, qkey, srqn;
    bool has_srq;
    uint64_t max_message;
    IhPointer wqe_base;
    unsigned may_send, may_accept, max_reads_out, max_reads_in;
    unsigned max_in_flight, ack_every, ack_timeout;
    unsigned max_retries, max_rnr_retries, rnr_timer;

    IhWorkQueue sq, rq;
    IhRequester requester;
    IhResponder responder;

    bool wants_drained_event;
    bool doomed;                /* a fatal error waits for its turn */
    IhQpList *list;
    QTAILQ_ENTRY(IhQp) link;
    QLIST_ENTRY(IhQp) failed_link;
};

static inline bool ih_qp_connected(const IhQp *qp)
{
    return qp->service == IH_RC || qp->service == IH_UC;
}

static inline bool ih_wqe_expects_data(const IhWqe *wqe)
{
    return wqe->opcode >= IH_OP_READ && wqe->opcode <= IH_OP_FETCH_ADD;
}

/* The old value of an atomic is kept in the host's byte order. */
static inline void ih_store_atomic(IhCard *s, uint8_t *buf, uint64_t value)
{
    if (s->big_endian_host) {
        stq_be_p(buf, value);
    } else {
        stq_le_p(buf, value);
    }
}

static inline void ih_free_all(GQueue *queue)
{
    while (!g_queue_is_empty(queue)) {
        g_free(g_queue_pop_head(queue));
    }
}

/* qp.c */
IhQp *ih_qp_new(IhCard *s, uint32_t qpn);
void ih_qp_attach(IhQp *qp, int sign);
void ih_qp_free(void *qp);
IhQp *ih_qp_find(IhCard *s, uint32_t qpn);
IhQp *ih_qp_for_doorbell(IhCard *s, unsigned uar, uint32_t qpn);
void ih_qp_wake(IhQp *qp);
void ih_qp_doom(IhQp *qp);
void ih_qp_fail(IhQp *qp);
void ih_qp_address(IhQp *qp, IbPacket *p);
bool ih_qp_receive(IhQp *qp, IhPort *port, const IbPacket *p);
bool ih_qps_deliver(IhPort *port, const IbPacket *p);
void ih_qps_run(IhCard *s);
void ih_qps_resume(IhCard *s);
void ih_qps_wake_all(IhCard *s);
void ih_qps_flush_late_receives(void *card);
QObject *ih_qps_describe(IhCard *s);

/* qp-context.c */
bool ih_qp_alternate_matches(IhQp *qp, IhPort *port, const IbPacket *p);
void ih_qp_migrate(IhQp *qp);

/* wqe.c */
IhWqe *ih_wqe_read(IhCard *s, IhPointer base, uint32_t addr, unsigned bytes);
bool ih_wqe_measure(IhWqe *wqe, bool may_inline);
bool ih_wqe_check(IhCard *s, const IhWqe *wqe, IhAccess access);
bool ih_wqe_gather(IhCard *s, const IhWqe *wqe, uint64_t offset, void *buf,
                   size_t size);
bool ih_wqe_scatter(IhCard *s, const IhWqe *wqe, uint64_t offset,
                    const void *buf, size_t size);
/* @cqe arrives with the fields that depend on the message. */
void ih_wqe_complete(IhQp *qp, IhWorkQueue *wq, const IhWqe *wqe, uint8_t *cqe,
                     bool solicited);

/* Turns consecutive failed WQEs into the error CQEs of either generation. */
typedef struct IhFlush {
    IhQp *qp;
    IhWorkQueue *wq;
    bool open;
    uint32_t addr;
    unsigned more_doorbells;
    IhSyndrome syndrome;
} IhFlush;

void ih_flush_add(IhFlush *flush, uint32_t addr, unsigned units,
                  bool new_doorbell, IhSyndrome syndrome);
void ih_flush_end(IhFlush *flush);

/* send-queue.c */
IhDoorbellFn ih_send_doorbell;
IhWqe *ih_sq_take(IhQp *qp);
void ih_sq_flush(IhQp *qp);

/* recv-queue.c */
IhDoorbellFn ih_receive_doorbell;
bool ih_rq_take(IhQp *qp);
void ih_rq_complete(IhQp *qp, uint8_t *cqe, const IbPacket *last,
                    uint32_t length);
void ih_rq_complete_in_error(IhQp *qp, IhSyndrome syndrome);
void ih_rq_flush(IhQp *qp);
bool ih_srq_exists(IhCard *s, uint32_t srqn);
void ih_srq_attach(IhCard *s, uint32_t srqn, int qps);
void ih_srq_free(void *srq);

/* requester.c: a step sends a packet, and says whether to call again. */
void ih_requester_start(IhQp *qp, uint32_t psn);
void ih_requester_stop(IhQp *qp);
void ih_requester_timer(void *qp);
bool ih_requester_step(IhQp *qp);
bool ih_requester_receive(IhQp *qp, const IbPacket *p);

/* responder.c */
bool ih_responder_step(IhQp *qp);
void ih_responder_acknowledge(IhQp *qp);
void ih_responder_stop(IhQp *qp);
bool ih_responder_receive(IhQp *qp, const IbPacket *p);

/* datagram.c: these fill in a packet whose payload lies in @buf. */
IhSyndrome ih_datagram_build(IhQp *qp, const IhWqe *wqe, IbPacket *p,
                             uint8_t *buf);
IhSyndrome ih_raw_build(IhQp *qp, const IhWqe *wqe, IbPacket *p, uint8_t *buf);
bool ih_datagram_receive(IhQp *qp, const IbPacket *p);

/* checksum.c: @frame starts with IPoIB's header. */
bool ih_checksums_insert(uint8_t *frame, size_t size, bool header, bool body);
bool ih_checksums_good(const uint8_t *frame, size_t size);

#endif
