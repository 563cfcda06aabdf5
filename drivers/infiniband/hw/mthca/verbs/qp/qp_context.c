// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP's attributes, between the verbs' form and the card's.  Which transition
 * loads which field is not documented, so what never changes is sent with all.
 */

#include "qp.h"
#include "srq.h"

#define LOG_ACK_INTERVAL	10
#define LOG_IN_FLIGHT		9
#define LOG_CONNECTED_MESSAGE	31
#define LOG_DATAGRAM		11
#define KERNEL_RC_SCHEDULER	1
#define USER_RC_SCHEDULER	2

static const u8 card_states[] = {
	[IB_QPS_RESET]	= MTHCA_QP_RESET,
	[IB_QPS_INIT]	= MTHCA_QP_INIT,
	[IB_QPS_RTR]	= MTHCA_QP_RTR,
	[IB_QPS_RTS]	= MTHCA_QP_RTS,
	[IB_QPS_SQD]	= MTHCA_QP_DRAINED,
	[IB_QPS_SQE]	= MTHCA_QP_SEND_ERROR,
	[IB_QPS_ERR]	= MTHCA_QP_ERROR,
};

static const u8 card_migrations[] = {
	[IB_MIG_MIGRATED]	= MTHCA_PATH_MIGRATED,
	[IB_MIG_REARM]		= MTHCA_PATH_REARM,
	[IB_MIG_ARMED]		= MTHCA_PATH_ARMED,
};

static enum mthca_service service_of(enum ib_qp_type type)
{
	switch (type) {
	case IB_QPT_RC:
		return MTHCA_SERVICE_RC;
	case IB_QPT_UC:
		return MTHCA_SERVICE_UC;
	case IB_QPT_UD:
		return MTHCA_SERVICE_UD;
	default:
		return MTHCA_SERVICE_RAW;
	}
}

/* Find a value that does not fit its field, or that the card cannot serve. */
static bool out_of_range(const struct mthca_dev *dev, const struct ib_qp_attr *attr, int mask,
			 struct mthca_excess *excess)
{
	const struct mthca_caps *caps = &dev->hca->caps;
	const struct {
		int mask;
		const char *name;
		u32 value;
		u32 limit;
	} fields[] = {
		{ IB_QP_PKEY_INDEX, "pkey_index", attr->pkey_index, caps->pkeys - 1 },
		{ IB_QP_ALT_PATH, "alt_pkey_index", attr->alt_pkey_index, caps->pkeys - 1 },
		{ IB_QP_TIMEOUT, "timeout", attr->timeout, FIELD_MAX(MTHCA_ADDRESS_ACK_TIMEOUT) },
		{ IB_QP_ALT_PATH, "alt_timeout", attr->alt_timeout,
		  FIELD_MAX(MTHCA_ADDRESS_ACK_TIMEOUT) },
		{ IB_QP_RETRY_CNT, "retry_cnt", attr->retry_cnt, FIELD_MAX(MTHCA_QP_RETRIES) },
		{ IB_QP_RNR_RETRY, "rnr_retry", attr->rnr_retry,
		  FIELD_MAX(MTHCA_ADDRESS_RNR_RETRIES) },
		{ IB_QP_MIN_RNR_TIMER, "min_rnr_timer", attr->min_rnr_timer,
		  FIELD_MAX(MTHCA_QP_RNR_TIMER) },
		{ IB_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", attr->max_rd_atomic, caps->reads_out },
		{ IB_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", attr->max_dest_rd_atomic,
		  mthca_reads_in(dev->hca) },
		{ IB_QP_DEST_QPN, "dest_qp_num", attr->dest_qp_num, MTHCA_NUMBER },
		{ IB_QP_PATH_MIG_STATE, "path_mig_state", attr->path_mig_state, IB_MIG_ARMED },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(fields); i++)
		if ((mask & fields[i].mask) &&
		    mthca_exceeds(excess, fields[i].name, fields[i].value, fields[i].limit))
			return true;
	return false;
}

static u32 ring_sizes(const struct mthca_qp *qp)
{
	const struct mthca_ring_shape *send = &qp->sq.shape;
	const struct mthca_ring_shape *recv = &qp->rq.shape;

	return FIELD_PREP(MTHCA_QP_RECV_LOG_DEPTH, order_base_2(recv->depth)) |
	       FIELD_PREP(MTHCA_QP_RECV_LOG_UNITS, recv->stride_shift - MTHCA_WQE_UNIT_SHIFT) |
	       FIELD_PREP(MTHCA_QP_SEND_LOG_DEPTH, order_base_2(send->depth)) |
	       FIELD_PREP(MTHCA_QP_SEND_LOG_UNITS, send->stride_shift - MTHCA_WQE_UNIT_SHIFT);
}

static void encode_fixed(struct mthca_qp_box *box, const struct mthca_qp *qp)
{
	struct mthca_dev *dev = mthca_qp_dev(qp);
	u64 rdb = mthca_table_address(mthca_dev_table(dev, MTHCA_TABLE_RDB), mthca_qp_index(qp));
	const struct ib_qp *ibqp = &qp->ibqp;

	box->mode = cpu_to_be32(FIELD_PREP(MTHCA_QP_SERVICE, service_of(ibqp->qp_type)) |
				MTHCA_QP_WQE_EVENTS);
	box->uar = cpu_to_be32(qp->uar_index);
	box->qpn = cpu_to_be32(qp->qpn);
	box->pdn = cpu_to_be32(to_mthca_pd(ibqp->pd)->pdn);
	box->wqe_key = cpu_to_be32(qp->mem.region.key);
	box->requester = cpu_to_be32(FIELD_PREP(MTHCA_QP_LOG_ACK_INTERVAL, LOG_ACK_INTERVAL) |
				     FIELD_PREP(MTHCA_QP_LOG_IN_FLIGHT, LOG_IN_FLIGHT) |
				     MTHCA_QP_WRITE |
				     (qp->sq.signal_all ? MTHCA_QP_SIGNAL_ALL : 0));
	box->responder = cpu_to_be32(MTHCA_QP_SIGNAL_ALL | (ibqp->srq ? MTHCA_QP_NO_CREDITS : 0));
	box->send_cqn = cpu_to_be32(mthca_cq_of(&qp->sq)->hook.cqn);
	box->recv_cqn = cpu_to_be32(mthca_cq_of(&qp->rq)->hook.cqn);
	box->rdb = cpu_to_be32(lower_32_bits(rdb));
	if (ibqp->srq)
		box->srq = cpu_to_be32(MTHCA_QP_HAS_SRQ | to_mthca_srq(ibqp->srq)->srqn);

	if (dev->limits.memfree) {
		box->sizes = cpu_to_be32(ring_sizes(qp));
		box->send_ring = cpu_to_be32(qp->sq.shape.offset);
		box->send_record = cpu_to_be32(qp->send_record.index);
		box->recv_record = cpu_to_be32(qp->recv_record.index);
	}
}

static int encode_path(struct mthca_address *path, struct mthca_dev *dev,
		       const struct rdma_ah_attr *attr, u32 port, struct mthca_excess *excess)
{
	struct mthca_link link = mthca_link_of(dev, port);

	return mthca_address_encode(path, attr, &link, dev->hca->caps.gids, excess);
}

static int encode_paths(struct mthca_qp_box *box, const struct mthca_qp *qp,
			const struct ib_qp_attr *attr, int mask, struct mthca_excess *excess)
{
	struct mthca_address *alternate = &box->alternate;
	struct mthca_address *primary = &box->primary;
	struct mthca_dev *dev = mthca_qp_dev(qp);
	u32 port = mask & IB_QP_PORT ? attr->port_num : qp->ibqp.port;

	if ((mask & IB_QP_AV) && encode_path(primary, dev, &attr->ah_attr, port, excess))
		return -EINVAL;
	if ((mask & IB_QP_PORT) || mthca_is_special(qp->ibqp.qp_type))
		primary->port |= be32_encode_bits(port, MTHCA_ADDRESS_PORT);
	if (mask & IB_QP_PKEY_INDEX)
		primary->port |= be32_encode_bits(attr->pkey_index, MTHCA_ADDRESS_PKEY_INDEX);
	if (mask & IB_QP_TIMEOUT)
		primary->pacing |= be32_encode_bits(attr->timeout, MTHCA_ADDRESS_ACK_TIMEOUT);

	if (mask & IB_QP_ALT_PATH) {
		if (encode_path(alternate, dev, &attr->alt_ah_attr, attr->alt_port_num, excess))
			return -EINVAL;
		alternate->port = be32_encode_bits(attr->alt_port_num, MTHCA_ADDRESS_PORT) |
				  be32_encode_bits(attr->alt_pkey_index, MTHCA_ADDRESS_PKEY_INDEX);
		alternate->pacing |= be32_encode_bits(attr->alt_timeout, MTHCA_ADDRESS_ACK_TIMEOUT);
	}

	if (mask & IB_QP_RNR_RETRY) {
		primary->link |= be32_encode_bits(attr->rnr_retry, MTHCA_ADDRESS_RNR_RETRIES);
		alternate->link |= be32_encode_bits(attr->rnr_retry, MTHCA_ADDRESS_RNR_RETRIES);
	}
	return 0;
}

/* A read depth of 0 has no code.  It takes away reads and atomics instead. */
static void encode_rights(struct mthca_qp_box *box, const struct mthca_qp *qp,
			  const struct ib_qp_attr *attr, int mask)
{
	u8 reads_in = mask & IB_QP_MAX_DEST_RD_ATOMIC ? attr->max_dest_rd_atomic : qp->reads_in;
	int access = mask & IB_QP_ACCESS_FLAGS ? attr->qp_access_flags : qp->access;

	if ((mask & IB_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic)
		box->requester |= cpu_to_be32(MTHCA_QP_READ | MTHCA_QP_ATOMIC) |
				  be32_encode_bits(order_base_2(attr->max_rd_atomic),
						   MTHCA_QP_LOG_READS);

	if (!reads_in)
		access &= IB_ACCESS_REMOTE_WRITE;
	box->responder |= cpu_to_be32(FIELD_PREP(MTHCA_QP_LOG_READS, order_base_2(reads_in)) |
				      (access & IB_ACCESS_REMOTE_READ ? MTHCA_QP_READ : 0) |
				      (access & IB_ACCESS_REMOTE_WRITE ? MTHCA_QP_WRITE : 0) |
				      (access & IB_ACCESS_REMOTE_ATOMIC ? MTHCA_QP_ATOMIC : 0));
}

/* PSNs are cut to 24 bits, since programs pass random numbers. */
static void encode_transport(struct mthca_qp_box *box, const struct mthca_qp *qp,
			     const struct ib_qp_attr *attr, int mask)
{
	u8 migration = mask & IB_QP_PATH_MIG_STATE ? attr->path_mig_state : IB_MIG_MIGRATED;

	box->mode |= be32_encode_bits(card_migrations[migration], MTHCA_QP_MIGRATION);
	if (!mthca_is_connected(qp->ibqp.qp_type))
		box->sizes |= be32_encode_bits(IB_MTU_2048, MTHCA_QP_MTU) |
			      be32_encode_bits(LOG_DATAGRAM, MTHCA_QP_LOG_MESSAGE);
	else if (mask & IB_QP_PATH_MTU)
		box->sizes |= be32_encode_bits(attr->path_mtu, MTHCA_QP_MTU) |
			      be32_encode_bits(LOG_CONNECTED_MESSAGE, MTHCA_QP_LOG_MESSAGE);

	if (mask & IB_QP_DEST_QPN)
		box->peer_qpn = cpu_to_be32(attr->dest_qp_num);
	if (mask & IB_QP_RETRY_CNT)
		box->requester |= be32_encode_bits(attr->retry_cnt, MTHCA_QP_RETRIES);
	if (mask & IB_QP_SQ_PSN)
		box->send_psn = cpu_to_be32(attr->sq_psn & MTHCA_NUMBER);
	if (mask & IB_QP_RQ_PSN)
		box->recv_psn = cpu_to_be32(attr->rq_psn & MTHCA_NUMBER);
	if (mask & IB_QP_MIN_RNR_TIMER)
		box->recv_psn |= be32_encode_bits(attr->min_rnr_timer, MTHCA_QP_RNR_TIMER);
	if (mask & IB_QP_QKEY)
		box->qkey = cpu_to_be32(attr->qkey);
}

static u32 options_of(int mask)
{
	static const struct {
		int mask;
		u32 options;
	} table[] = {
		{ IB_QP_ALT_PATH, MTHCA_OPTION_ALTERNATE },
		{ IB_QP_ACCESS_FLAGS, MTHCA_OPTION_ACCEPT },
		{ IB_QP_PKEY_INDEX, MTHCA_OPTION_PKEY_INDEX },
		{ IB_QP_QKEY, MTHCA_OPTION_QKEY },
		{ IB_QP_MIN_RNR_TIMER, MTHCA_OPTION_RNR_TIMER },
		{ IB_QP_AV, MTHCA_OPTION_PRIMARY },
		{ IB_QP_MAX_QP_RD_ATOMIC, MTHCA_OPTION_READS_OUT },
		{ IB_QP_MAX_DEST_RD_ATOMIC, MTHCA_OPTION_READS_IN | MTHCA_OPTION_ACCEPT },
		{ IB_QP_PATH_MIG_STATE, MTHCA_OPTION_MIGRATION },
		{ IB_QP_PORT, MTHCA_OPTION_PORT },
		{ IB_QP_RETRY_CNT, MTHCA_OPTION_RETRIES },
		{ IB_QP_TIMEOUT, MTHCA_OPTION_ACK_TIMEOUT },
		{ IB_QP_RNR_RETRY, MTHCA_OPTION_RNR_RETRIES | MTHCA_OPTION_ALT_RNR_RETRIES },
	};
	u32 options = 0;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(table); i++)
		if (mask & table[i].mask)
			options |= table[i].options;
	return options;
}

/* Queues of their own keep user traffic from starving the kernel's. */
static void encode_scheduler(struct mthca_qp_box *box, const struct mthca_qp *qp)
{
	u32 queue = mthca_qp_is_user(qp) ? USER_RC_SCHEDULER : KERNEL_RC_SCHEDULER;

	if (mthca_qp_dev(qp)->limits.memfree)
		box->sizes |= be32_encode_bits(queue, MTHCA_QP_MEMFREE_SCHEDULER);
	else
		box->tavor_scheduler = cpu_to_be32(queue);
	box->options |= cpu_to_be32(MTHCA_OPTION_SCHEDULER);
}

/* Fill the mailbox of a transition.  Returns -EINVAL with @excess set. */
int mthca_qp_encode(struct mthca_qp_box *box, const struct mthca_qp *qp,
		    const struct ib_qp_attr *attr, int mask, enum ib_qp_state from,
		    enum ib_qp_state to, struct mthca_excess *excess)
{
	const struct mthca_dev *dev = mthca_qp_dev(qp);

	memset(box, 0, sizeof(*box));
	if (out_of_range(dev, attr, mask, excess) || encode_paths(box, qp, attr, mask, excess))
		return -EINVAL;

	encode_fixed(box, qp);
	encode_rights(box, qp, attr, mask);
	encode_transport(box, qp, attr, mask);
	box->mode |= be32_encode_bits(card_states[to], MTHCA_QP_STATE);
	box->options = cpu_to_be32(options_of(mask));
	if (qp->ibqp.qp_type == IB_QPT_RC && from == IB_QPS_INIT && to == IB_QPS_RTR)
		encode_scheduler(box, qp);
	return 0;
}

static int find_code(const u8 *codes, size_t count, u8 code)
{
	const u8 *found = memchr(codes, code, count);

	return found ? found - codes : -EIO;
}

static void decode_path(struct rdma_ah_attr *attr, struct mthca_dev *dev,
			const struct mthca_address *path)
{
	u32 port = be32_get_bits(path->port, MTHCA_ADDRESS_PORT);
	struct mthca_link link = mthca_link_of(dev, port);

	if (rdma_is_port_valid(&dev->ibdev, port))
		mthca_address_decode(attr, path, &link, dev->hca->caps.gids);
}

/* Fill in a zeroed @attr.  Returns -EIO if the context cannot be right. */
int mthca_qp_decode(struct ib_qp_attr *attr, const struct mthca_qp *qp,
		    const struct mthca_qp_box *box)
{
	u8 code = be32_get_bits(box->mode, MTHCA_QP_STATE);
	u32 responder = be32_to_cpu(box->responder);
	int state, migration;

	attr->sq_draining = code == MTHCA_QP_DRAINING;
	state = find_code(card_states, sizeof(card_states),
			  attr->sq_draining ? MTHCA_QP_DRAINED : code);
	migration = find_code(card_migrations, sizeof(card_migrations),
			      be32_get_bits(box->mode, MTHCA_QP_MIGRATION));
	/* Only the driver resets a QP, and it does not query one that it has. */
	if (state <= IB_QPS_RESET || migration < 0)
		return -EIO;

	attr->qp_state = state;
	attr->path_mig_state = migration;
	attr->path_mtu = be32_get_bits(box->sizes, MTHCA_QP_MTU);
	attr->qkey = be32_to_cpu(box->qkey);
	attr->rq_psn = be32_get_bits(box->recv_psn, MTHCA_NUMBER);
	attr->sq_psn = be32_get_bits(box->send_psn, MTHCA_NUMBER);
	attr->dest_qp_num = be32_get_bits(box->peer_qpn, MTHCA_NUMBER);
	attr->qp_access_flags = (responder & MTHCA_QP_READ ? IB_ACCESS_REMOTE_READ : 0) |
				(responder & MTHCA_QP_WRITE ? IB_ACCESS_REMOTE_WRITE : 0) |
				(responder & MTHCA_QP_ATOMIC ? IB_ACCESS_REMOTE_ATOMIC : 0);
	attr->max_rd_atomic = 1U << be32_get_bits(box->requester, MTHCA_QP_LOG_READS);
	attr->max_dest_rd_atomic = 1U << FIELD_GET(MTHCA_QP_LOG_READS, responder);
	attr->min_rnr_timer = be32_get_bits(box->recv_psn, MTHCA_QP_RNR_TIMER);
	attr->retry_cnt = be32_get_bits(box->requester, MTHCA_QP_RETRIES);
	attr->port_num = be32_get_bits(box->primary.port, MTHCA_ADDRESS_PORT);
	attr->pkey_index = be32_get_bits(box->primary.port, MTHCA_ADDRESS_PKEY_INDEX);
	attr->timeout = be32_get_bits(box->primary.pacing, MTHCA_ADDRESS_ACK_TIMEOUT);
	attr->rnr_retry = be32_get_bits(box->primary.link, MTHCA_ADDRESS_RNR_RETRIES);
	if (!mthca_is_connected(qp->ibqp.qp_type))
		return 0;

	decode_path(&attr->ah_attr, mthca_qp_dev(qp), &box->primary);
	decode_path(&attr->alt_ah_attr, mthca_qp_dev(qp), &box->alternate);
	attr->alt_port_num = rdma_ah_get_port_num(&attr->alt_ah_attr);
	attr->alt_pkey_index = be32_get_bits(box->alternate.port, MTHCA_ADDRESS_PKEY_INDEX);
	attr->alt_timeout = be32_get_bits(box->alternate.pacing, MTHCA_ADDRESS_ACK_TIMEOUT);
	return 0;
}
