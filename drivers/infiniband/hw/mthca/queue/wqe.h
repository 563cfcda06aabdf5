/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Writing WQEs, in plain memory.  Links between them are the queues' business. */
#ifndef MTHCA_WQE_H
#define MTHCA_WQE_H

#include <rdma/ib_verbs.h>

#include "segments.h"
#include "wq.h"

/* What precedes a send's payload, by its size in units.  Anything else is rare. */
enum mthca_segments {
	MTHCA_RARE,
	MTHCA_MESSAGE	= sizeof(struct mthca_wqe) / MTHCA_WQE_UNIT,
	MTHCA_REMOTE	= MTHCA_MESSAGE + sizeof(struct mthca_remote) / MTHCA_WQE_UNIT,
	MTHCA_DATAGRAM	= MTHCA_MESSAGE + sizeof(struct mthca_datagram) / MTHCA_WQE_UNIT,
};

/* The values of &enum ib_wr_opcode that consumers post for every message. */
#define MTHCA_COMMON_OPCODES	(IB_WR_RDMA_READ + 1)
#define MTHCA_RARE_FLAGS	(IB_SEND_FENCE | IB_SEND_INLINE)
#define MTHCA_KNOWN_FLAGS	(MTHCA_RARE_FLAGS | IB_SEND_SIGNALED | IB_SEND_SOLICITED | \
				 IB_SEND_IP_CSUM)

/**
 * struct mthca_operation - what the card makes of an &enum ib_wr_opcode
 * @opcode: its &enum mthca_wqe_opcode
 * @completion: its &enum ib_wc_opcode
 * @segments: its &enum mthca_segments
 * @services: a bit for each &enum ib_qp_type that has it
 */
struct mthca_operation {
	u8 opcode;
	u8 completion;
	u8 segments;
	u8 services;
};

/* What one QP may send. */
struct mthca_send_rules {
	enum ib_qp_type type;
	u32 max_sge;
	u32 max_inline;
	struct mthca_operation common[MTHCA_COMMON_OPCODES];
	/* The header's flags by the request's, and 0 for the rare ones */
	__be32 flags[MTHCA_KNOWN_FLAGS + 1];
};

/* Why a send was refused: @problem, or if that is NULL, @excess. */
struct mthca_bad_send {
	struct mthca_excess excess;
	const char *problem;
};

static inline int mthca_bad_send(struct mthca_bad_send *bad, const char *problem)
{
	bad->problem = problem;
	return -EINVAL;
}

void mthca_send_rules_init(struct mthca_send_rules *rules, enum ib_qp_type type,
			   const struct mthca_qp_shape *shape, bool signal_all);
void *mthca_write_payload(void *segment, const struct mthca_send_rules *rules,
			  const struct ib_send_wr *wr, struct mthca_excess *excess);
void mthca_describe_send(struct mthca_slot *slot, const struct ib_send_wr *wr, const void *end,
			 u8 opcode, u8 completion);
int mthca_write_send(struct mthca_slot *slot, const struct mthca_send_rules *rules,
		     const struct ib_send_wr *wr, const union mthca_av *av,
		     struct mthca_bad_send *bad);
void mthca_write_nop(struct mthca_slot *slot, const struct mthca_send_rules *rules,
		     const struct ib_send_wr *wr, enum ib_wc_opcode completion);

/* The card ignores what is left in the reserved parts, and Tavor mode the vector's second half. */
static __always_inline void *mthca_write_datagram(struct mthca_wqe *wqe, const struct ib_ud_wr *wr,
						  const union mthca_av *av, bool whole)
{
	struct mthca_datagram *datagram = (void *)(wqe + 1);

	memcpy(&datagram->av, av,
	       whole ? sizeof(*av) : offsetofend(union mthca_av, address));
	datagram->qpn = cpu_to_be32(wr->remote_qpn & MTHCA_NUMBER);
	datagram->qkey = cpu_to_be32(wr->remote_qkey);
	return datagram + 1;
}

#endif
