/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The address handles of kernel consumers.  User space makes its own. */
#ifndef MTHCA_AH_H
#define MTHCA_AH_H

#include "hw/wqe.h"
#include "verbs/device/dev.h"

/**
 * struct mthca_ah - an address handle
 * @ibah: the core's part
 * @av: what a WQE gets
 * @address: the address vector itself
 * @pooled: in Tavor mode, the card's copy if that is in host memory
 * @ddr_index: otherwise its place in the card's DDR
 */
struct mthca_ah {
	struct ib_ah ibah;
	union mthca_av av;
	struct mthca_address address;
	struct mthca_address *pooled;
	u32 ddr_index;
};

static inline struct mthca_ah *to_mthca_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct mthca_ah, ibah);
}

int mthca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		    struct ib_udata *udata);
int mthca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr);
int mthca_destroy_ah(struct ib_ah *ibah, u32 flags);

#endif
