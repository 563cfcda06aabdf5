/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Destinations, between the verbs' form and the card's. */
#ifndef MTHCA_ADDRESS_H
#define MTHCA_ADDRESS_H

#include <rdma/ib_verbs.h>

#include "excess.h"
#include "hw/qp.h"

#define MTHCA_RATE_CODES	4
/* Every firmware has this code and the full rate, 0. */
#define MTHCA_SAFE_CODE		1

/* What static rates depend on. */
struct mthca_link {
	bool memfree;
	u16 codes;		/* a bit for each that works */
	unsigned int speed;	/* of the port, in units of 2.5 Gb/s */
};

unsigned int mthca_rate_eighths(const struct mthca_link *link, u8 code);
u8 mthca_rate_encode(const struct mthca_link *link, enum ib_rate rate);
enum ib_rate mthca_rate_decode(const struct mthca_link *link, u8 code);

int mthca_address_encode(struct mthca_address *address, const struct rdma_ah_attr *attr,
			 const struct mthca_link *link, u32 gids,
			 struct mthca_excess *excess);
int mthca_vector_encode(struct mthca_address *address, const struct rdma_ah_attr *attr,
			const struct mthca_link *link, u32 gids, u32 port, u32 pdn,
			struct mthca_excess *excess);
void mthca_address_decode(struct rdma_ah_attr *attr, const struct mthca_address *address,
			  const struct mthca_link *link, u32 gids);

#endif
