/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Registered memory: the program's regions, and the provider's own. */
#ifndef MTHCA_MEMORY_H
#define MTHCA_MEMORY_H

#include "domain.h"
#include "res/buf.h"

/* What a parent domain's allocator is asked for. */
#define MTHCA_RESOURCE(kind) ((u64)RDMA_DRIVER_MTHCA << 32 | ((kind) + 1))

/* A ring, or a page of address vectors. */
struct mthca_memory {
	struct mthca_buf buf;		/* as queue/ wants it, of one chunk */
	struct mthca_chunk chunk;
	struct verbs_mr mr;
	struct mthca_pd *pd;		/* NULL until the memory is there */
	u64 resource;			/* 0 unless it is from the PD's allocator */
};

void *mthca_map_pages(size_t bytes);
void mthca_unmap_pages(void *start, size_t bytes);
size_t mthca_whole_pages(size_t bytes);

int mthca_memory_alloc(struct mthca_memory *memory, struct mthca_pd *pd, size_t bytes,
		       u64 resource);
int mthca_memory_register(struct mthca_memory *memory, struct ibv_pd *ibpd, u64 iova, int access);
void mthca_memory_free(struct mthca_memory *memory);

struct ibv_mr *mthca_reg_mr(struct ibv_pd *ibpd, void *start, size_t bytes, uint64_t iova,
			    int access);
int mthca_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *ibpd, void *start, size_t bytes,
		   int access);
int mthca_dereg_mr(struct verbs_mr *mr);

#endif
