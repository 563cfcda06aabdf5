/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Fast memory registration, which the driver does in the card's stead. */
#ifndef MTHCA_FAST_REG_H
#define MTHCA_FAST_REG_H

#include "queue/wq.h"
#include "verbs/device/dev.h"

/* One page of page table entries. */
#define MTHCA_FAST_REG_PAGES 512

struct mthca_fast_mr;

struct ib_mr *mthca_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
int mthca_fast_mr_give(struct mthca_dev *dev, struct mthca_fast_mr *mr);
int mthca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
		    unsigned int *offset);
void mthca_free_fast_mr(struct ib_mr *ibmr);

/* What a request that has changed a region, and all later ones, must wait for. */
struct mthca_key_wait {
	u32 ticket;		/* their completions wait for this SYNC_TPT, if it is pending */
	bool key_reused;	/* and the card must not even start them before */
};

int mthca_post_reg_mr(struct ib_qp *qp, const struct ib_reg_wr *wr, bool stopped,
		      struct mthca_key_wait *wait);
int mthca_post_local_inv(struct ib_qp *qp, u32 key, struct mthca_key_wait *wait);

static inline bool mthca_is_fast_mr(const struct ib_mr *ibmr)
{
	return ibmr->device->ops.alloc_mr && ibmr->type == IB_MR_TYPE_MEM_REG;
}

#endif
