/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Address handles, of which the kernel knows nothing. */
#ifndef MTHCA_AH_H
#define MTHCA_AH_H

#include "domain.h"

struct mthca_ah {
	struct ibv_ah ibah;
	union mthca_av av;			/* as in a WQE */
	struct mthca_vector_page *page;		/* Tavor mode: where the vector is ... */
	union mthca_vector *vector;		/* ... that @av points to */
};

static inline struct mthca_ah *to_mthca_ah(struct ibv_ah *ibah)
{
	return container_of(ibah, struct mthca_ah, ibah);
}

struct ibv_ah *mthca_create_ah(struct ibv_pd *ibpd, struct ibv_ah_attr *attr);
int mthca_destroy_ah(struct ibv_ah *ibah);
void mthca_free_idle_vectors(struct mthca_pd *pd);

#endif
