/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The operations of a send queue. */
#ifndef MTHCA_OPERATIONS_H
#define MTHCA_OPERATIONS_H

#include "hw/wqe.h"

#define MTHCA_NR_OPCODES	(IBV_WR_ATOMIC_FETCH_AND_ADD + 1)

/* What precedes a send's payload, by its size in units. */
enum mthca_segments {
	MTHCA_MESSAGE	= sizeof(struct mthca_wqe) / MTHCA_WQE_UNIT,
	MTHCA_REMOTE	= MTHCA_MESSAGE + sizeof(struct mthca_remote) / MTHCA_WQE_UNIT,
	MTHCA_ATOMIC	= MTHCA_REMOTE + sizeof(struct mthca_atomic) / MTHCA_WQE_UNIT,
	MTHCA_DATAGRAM	= MTHCA_MESSAGE + sizeof(struct mthca_datagram) / MTHCA_WQE_UNIT,
};

/* What the card makes of an &enum ibv_wr_opcode. */
struct mthca_operation {
	u8 opcode;
	u8 completion;
	u8 units;		/* its &enum mthca_segments, or 0 if the QP has no such opcode */
	u8 send_op;		/* its bit among the send_ops_flags */
};

static __always_inline struct mthca_operation mthca_operation(enum ibv_qp_type type,
							      enum ibv_wr_opcode opcode)
{
	static const struct mthca_operation of_rc[MTHCA_NR_OPCODES] = {
#define OPERATION(name, opcode, completion, units) \
		[IBV_WR_##name] = { opcode, completion, units, IBV_QP_EX_WITH_##name }
		OPERATION(SEND, MTHCA_OP_SEND, IBV_WC_SEND, MTHCA_MESSAGE),
		OPERATION(SEND_WITH_IMM, MTHCA_OP_SEND_IMM, IBV_WC_SEND, MTHCA_MESSAGE),
		OPERATION(RDMA_WRITE, MTHCA_OP_WRITE, IBV_WC_RDMA_WRITE, MTHCA_REMOTE),
		OPERATION(RDMA_WRITE_WITH_IMM, MTHCA_OP_WRITE_IMM, IBV_WC_RDMA_WRITE, MTHCA_REMOTE),
		OPERATION(RDMA_READ, MTHCA_OP_READ, IBV_WC_RDMA_READ, MTHCA_REMOTE),
		OPERATION(ATOMIC_CMP_AND_SWP, MTHCA_OP_COMPARE_SWAP, IBV_WC_COMP_SWAP,
			  MTHCA_ATOMIC),
		OPERATION(ATOMIC_FETCH_AND_ADD, MTHCA_OP_FETCH_ADD, IBV_WC_FETCH_ADD, MTHCA_ATOMIC),
#undef OPERATION
	};
	struct mthca_operation op = of_rc[opcode];

	if (type == IBV_QPT_UD && op.units == MTHCA_MESSAGE)
		op.units = MTHCA_DATAGRAM;
	else if (type != IBV_QPT_RC && (type != IBV_QPT_UC || op.opcode >= MTHCA_OP_READ))
		op = (struct mthca_operation){};
	return op;
}

#endif
