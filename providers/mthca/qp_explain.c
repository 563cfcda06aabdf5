// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finding out why the kernel has refused a transition, of which it says only the errno. */

#include "hw/qp.h"
#include "qp.h"

static const char *state_name(enum ibv_qp_state state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return state < ARRAY_SIZE(names) ? names[state] : "no state";
}

/* The attributes that a transition on the way to RTS cannot do without. */
static int required_mask(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to)
{
	bool reliable = type == IBV_QPT_RC, connected = type != IBV_QPT_UD;

	if (to != from + 1 || to > IBV_QPS_RTS)
		return 0;
	if (to == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
	if (to == IBV_QPS_RTR)
		return (connected ? IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN : 0) |
		       (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	return IBV_QP_SQ_PSN | (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
					   IBV_QP_MAX_QP_RD_ATOMIC : 0);
}

static int check_path(struct mthca_context *context, const struct ibv_ah_attr *path)
{
	const struct ibv_global_route *grh = &path->grh;

	return mthca_check_port(context, "the path's port_num", path->port_num) ?:
	       mthca_check_limit(context, "sl", path->sl, FIELD_MAX(MTHCA_ADDRESS_SL)) ?:
	       !path->is_global ? 0 :
	       mthca_check_limit(context, "sgid_index", grh->sgid_index, context->card.gids - 1) ?:
	       mthca_check_limit(context, "flow_label", grh->flow_label, MTHCA_ADDRESS_FLOW_LABEL);
}

static int check_numbers(struct mthca_context *context, const struct ibv_qp_attr *attr, int mask,
			 const struct ibv_device_attr *device, const struct ibv_port_attr *port)
{
	const u32 most_timeout = FIELD_MAX(MTHCA_ADDRESS_ACK_TIMEOUT);
	const struct {
		int mask;
		struct mthca_excess value;
	} *field, fields[] = {
#define FIELD(bit, name, limit) { bit, { #name, (*attr).name, limit } }
		FIELD(IBV_QP_PATH_MTU, path_mtu, port->max_mtu),
		FIELD(IBV_QP_PKEY_INDEX, pkey_index, device->max_pkeys - 1),
		FIELD(IBV_QP_ALT_PATH, alt_pkey_index, device->max_pkeys - 1),
		FIELD(IBV_QP_TIMEOUT, timeout, most_timeout),
		FIELD(IBV_QP_ALT_PATH, alt_timeout, most_timeout),
		FIELD(IBV_QP_RETRY_CNT, retry_cnt, FIELD_MAX(MTHCA_QP_RETRIES)),
		FIELD(IBV_QP_RNR_RETRY, rnr_retry, FIELD_MAX(MTHCA_ADDRESS_RNR_RETRIES)),
		FIELD(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, FIELD_MAX(MTHCA_QP_RNR_TIMER)),
		FIELD(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, device->max_qp_init_rd_atom),
		FIELD(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, device->max_qp_rd_atom),
		FIELD(IBV_QP_DEST_QPN, dest_qp_num, MTHCA_NUMBER),
#undef FIELD
	};

	for (field = fields; field < fields + ARRAY_SIZE(fields); field++)
		if ((mask & field->mask) && field->value.asked > field->value.limit)
			return mthca_refuse_excess(context, &field->value);
	return 0;
}

static int check_values(struct mthca_context *context, const struct ibv_qp_attr *attr, int mask)
{
	struct ibv_context *ibcontext = &context->verbs.context;
	struct ibv_device_attr device;
	struct ibv_port_attr port;

	if (ibv_query_device(ibcontext, &device) || ibv_query_port(ibcontext, 1, &port))
		return 0;

	return check_numbers(context, attr, mask, &device, &port) ?:
	       (mask & IBV_QP_PORT ? mthca_check_port(context, "port_num", attr->port_num) : 0) ?:
	       (mask & IBV_QP_AV ? check_path(context, &attr->ah_attr) : 0) ?:
	       (mask & IBV_QP_ALT_PATH ? check_path(context, &attr->alt_ah_attr) : 0);
}

/* Log the cause of @err, and set errno to it. */
int mthca_explain_modify(struct mthca_qp *qp, const struct ibv_qp_attr *attr, int mask, int err)
{
	enum ibv_qp_state from = READ_ONCE(qp->failed) ? IBV_QPS_ERR : qp->state;
	enum ibv_qp_state to = mask & IBV_QP_STATE ? attr->qp_state : from;
	int required = required_mask(qp->verbs.qp.qp_type, from, to);
	struct mthca_context *context = mthca_qp_context(qp);

	if (err != EINVAL)
		return mthca_command(context, err, "modify the QP");
	if (required & ~mask)
		return mthca_refuse(context, err, "attr_mask %#x must be at least %#x for %s", mask,
				    required | IBV_QP_STATE, state_name(to));
	return check_values(context, attr, mask) ?:
	       mthca_refuse(context, err, "a QP cannot go from %s to %s with attr_mask %#x",
			    state_name(from), state_name(to), mask);
}
