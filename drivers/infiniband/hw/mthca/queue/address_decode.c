// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Destinations, from the card's form to the verbs'. */

#include "address.h"

#define OLD_CODES (BIT(0) | BIT(MTHCA_SAFE_CODE))

enum ib_rate mthca_rate_decode(const struct mthca_link *link, u8 code)
{
	if (code >= MTHCA_RATE_CODES)
		return IB_RATE_PORT_CURRENT;
	if (code == MTHCA_SAFE_CODE && link->codes == OLD_CODES)
		return IB_RATE_2_5_GBPS;
	return mult_to_ib_rate(mthca_rate_eighths(link, code) / 8);
}

void mthca_address_decode(struct rdma_ah_attr *attr, const struct mthca_address *address,
			  const struct mthca_link *link, u32 gids)
{
	u8 rate = be32_get_bits(address->pacing, MTHCA_ADDRESS_RATE);

	memset(attr, 0, sizeof(*attr));
	attr->type = RDMA_AH_ATTR_TYPE_IB;
	rdma_ah_set_port_num(attr, be32_get_bits(address->port, MTHCA_ADDRESS_PORT));
	rdma_ah_set_dlid(attr, be32_get_bits(address->link, MTHCA_ADDRESS_DLID));
	rdma_ah_set_path_bits(attr, be32_get_bits(address->link, MTHCA_ADDRESS_PATH_BITS));
	rdma_ah_set_sl(attr, be32_get_bits(address->flow, MTHCA_ADDRESS_SL));
	rdma_ah_set_static_rate(attr, mthca_rate_decode(link, rate));
	if (!be32_get_bits(address->link, MTHCA_ADDRESS_HAS_GRH))
		return;

	rdma_ah_set_grh(attr, NULL, be32_get_bits(address->flow, MTHCA_ADDRESS_FLOW_LABEL),
			be32_get_bits(address->pacing, MTHCA_ADDRESS_GID_INDEX) % gids,
			be32_get_bits(address->pacing, MTHCA_ADDRESS_HOP_LIMIT),
			be32_get_bits(address->flow, MTHCA_ADDRESS_CLASS));
	memcpy(rdma_ah_retrieve_grh(attr)->dgid.raw, address->dgid, sizeof(address->dgid));
}
