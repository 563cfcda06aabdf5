// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Destinations, from the verbs' form to the card's. */

#include "address.h"

/* A code's speed in eighths of 2.5 Gb/s: fixed, or a part of the link's. */
unsigned int mthca_rate_eighths(const struct mthca_link *link, u8 code)
{
	static const u8 fixed[MTHCA_RATE_CODES] = { 0, 1, 4, 2 };
	static const u8 share[MTHCA_RATE_CODES] = { 8, 2, 1, 4 };

	return link->memfree || !code ? share[code] * link->speed : fixed[code] * 8;
}

/* The fastest code that is no faster than @rate, or else the slowest. */
u8 mthca_rate_encode(const struct mthca_link *link, enum ib_rate rate)
{
	int wanted = 8 * ib_rate_to_mult(rate);
	u8 code, best = link->memfree ? 2 : 1;

	if (wanted <= 0 || wanted >= mthca_rate_eighths(link, 0))
		return 0;

	for (code = 1; code < MTHCA_RATE_CODES; code++)
		if (mthca_rate_eighths(link, code) <= wanted &&
		    mthca_rate_eighths(link, code) > mthca_rate_eighths(link, best))
			best = code;
	return link->codes & BIT(best) ? best : MTHCA_SAFE_CODE;
}

/*
 * Fill in what paths and vectors share; the port is not among it.  Returns
 * -EINVAL with @excess set if a value would spill into its neighbour.
 */
int mthca_address_encode(struct mthca_address *address, const struct rdma_ah_attr *attr,
			 const struct mthca_link *link, u32 gids,
			 struct mthca_excess *excess)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);

	if (mthca_exceeds(excess, "sl", rdma_ah_get_sl(attr), FIELD_MAX(MTHCA_ADDRESS_SL)))
		return -EINVAL;

	*address = (struct mthca_address){
		.link = be32_encode_bits(rdma_ah_get_path_bits(attr), MTHCA_ADDRESS_PATH_BITS) |
			be32_encode_bits(rdma_ah_get_dlid(attr), MTHCA_ADDRESS_DLID),
		.pacing = be32_encode_bits(mthca_rate_encode(link, rdma_ah_get_static_rate(attr)),
					   MTHCA_ADDRESS_RATE),
		.flow = be32_encode_bits(rdma_ah_get_sl(attr), MTHCA_ADDRESS_SL),
	};
	if (!(rdma_ah_get_ah_flags(attr) & IB_AH_GRH))
		return 0;

	if (mthca_exceeds(excess, "sgid_index", grh->sgid_index, gids - 1) ||
	    mthca_exceeds(excess, "flow_label", grh->flow_label, MTHCA_ADDRESS_FLOW_LABEL))
		return -EINVAL;

	address->link |= cpu_to_be32(MTHCA_ADDRESS_HAS_GRH);
	address->pacing |= cpu_to_be32(FIELD_PREP(MTHCA_ADDRESS_GID_INDEX, grh->sgid_index) |
				       grh->hop_limit);
	address->flow |= cpu_to_be32(FIELD_PREP(MTHCA_ADDRESS_CLASS, grh->traffic_class) |
				     grh->flow_label);
	memcpy(address->dgid, grh->dgid.raw, sizeof(address->dgid));
	return 0;
}

/* Likewise for the vector of a datagram that leaves @port, in the PD @pdn. */
int mthca_vector_encode(struct mthca_address *address, const struct rdma_ah_attr *attr,
			const struct mthca_link *link, u32 gids, u32 port, u32 pdn,
			struct mthca_excess *excess)
{
	if (mthca_address_encode(address, attr, link, gids, excess))
		return -EINVAL;

	address->port = cpu_to_be32(FIELD_PREP(MTHCA_ADDRESS_PORT, port) | pdn);
	address->pacing |= cpu_to_be32(MTHCA_ADDRESS_2K_MESSAGES);
	/* Unlike a path, a vector counts the GIDs of both ports together. */
	if (be32_get_bits(address->link, MTHCA_ADDRESS_HAS_GRH))
		address->pacing |= be32_encode_bits((port - 1) * gids, MTHCA_ADDRESS_GID_INDEX);
	else
		address->dgid[sizeof(address->dgid) - 1] = MTHCA_ADDRESS_NO_GID;
	return 0;
}
