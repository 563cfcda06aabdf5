// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registered memory: the program's regions, and the provider's own. */

#include <sys/mman.h>
#include <unistd.h>

#include "growth.h"
#include "memory.h"

/* No ring is as large as this chunk. */
#define CHUNK_SHIFT 31

size_t mthca_whole_pages(size_t bytes)
{
	return ALIGN(bytes, (size_t)getpagesize());
}

/* Zeroed pages, or NULL. */
void *mthca_map_pages(size_t bytes)
{
	void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	if (ibv_dontfork_range(start, bytes)) {
		munmap(start, bytes);
		return NULL;
	}
	return start;
}

void mthca_unmap_pages(void *start, size_t bytes)
{
	ibv_dofork_range(start, bytes);
	munmap(start, bytes);
}

static void *ask_allocator(struct mthca_pd *pd, size_t bytes, u64 resource)
{
	const struct ibv_parent_domain_init_attr *parent = &pd->parent;
	void *start;

	if (!parent->alloc)
		return IBV_ALLOCATOR_USE_DEFAULT;

	start = parent->alloc(&pd->ibpd, parent->pd_context, bytes, getpagesize(), resource);
	if (!start || start == IBV_ALLOCATOR_USE_DEFAULT)
		return start;
	if (!((uintptr_t)start % getpagesize()) && !ibv_dontfork_range(start, bytes))
		return start;

	parent->free(&pd->ibpd, parent->pd_context, start, resource);
	return NULL;
}

/* Get zeroed memory, from the allocator of @pd if it has one.  mthca_memory_free() follows. */
int mthca_memory_alloc(struct mthca_memory *memory, struct mthca_pd *pd, size_t bytes,
		       u64 resource)
{
	size_t offset;
	void *start;

	bytes = mthca_whole_pages(bytes ?: 1);
	start = ask_allocator(pd, bytes, resource);
	if (start == IBV_ALLOCATOR_USE_DEFAULT) {
		start = mthca_map_pages(bytes);
		resource = 0;
	}
	if (!start)
		return mthca_refuse(to_mthca(pd->ibpd.context), ENOMEM,
				    "cannot get %zu bytes that start a page", bytes);

	/* A page that has never been written could be pinned as the shared one of zeros. */
	if (resource)
		memset(start, 0, bytes);
	for (offset = 0; offset < bytes; offset += MTHCA_PAGE_SIZE)
		WRITE_ONCE(((u8 *)start)[offset], 0);

	*memory = (struct mthca_memory){
		.buf = { &memory->chunk, bytes, CHUNK_SHIFT, 1 },
		.chunk.cpu = start,
		.pd = pd,
		.resource = resource,
	};
	mthca_count_user(&pd->users, 1);
	return 0;
}

static int register_region(struct verbs_mr *mr, struct ibv_pd *ibpd, void *start, size_t bytes,
			   u64 iova, int access)
{
	struct {
		struct ibv_reg_mr core;
		struct mthca_reg_mr driver;
	} request = {};
	struct ib_uverbs_reg_mr_resp reply;

	return ibv_cmd_reg_mr(ibpd, start, bytes, iova, access, mr, &request.core, sizeof(request),
			      &reply, sizeof(reply));
}

static int refuse_region(struct ibv_context *ibcontext, int err, size_t bytes, int access)
{
	struct mthca_context *context = to_mthca(ibcontext);
	size_t room = mthca_lockable_bytes();

	if (err == ENOMEM && bytes > room)
		return mthca_refuse(context, err,
				    "cannot pin %zu bytes, as RLIMIT_MEMLOCK leaves %zu", bytes,
				    room);
	if (err == EINVAL && (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(access & IBV_ACCESS_LOCAL_WRITE))
		return mthca_refuse(context, err, "access %#x must be %#x, with local writes",
				    access, access | IBV_ACCESS_LOCAL_WRITE);
	if (err == EINVAL && (access & IBV_ACCESS_ZERO_BASED))
		return mthca_refuse(context, err,
				    "a zero-based region needs a page boundary, and no iova");
	return mthca_refuse(context, err, "cannot register %zu bytes with access %#x: %s", bytes,
			    access, mthca_explain(err));
}

int mthca_memory_register(struct mthca_memory *memory, struct ibv_pd *ibpd, u64 iova, int access)
{
	size_t bytes = memory->buf.size;
	int err = register_region(&memory->mr, ibpd, memory->chunk.cpu, bytes, iova, access);

	return err ? refuse_region(ibpd->context, err, bytes, access) : 0;
}

/* This takes memory in any state, from zeroed on.  The card keeps the pages that it can reach. */
void mthca_memory_free(struct mthca_memory *memory)
{
	struct mthca_pd *pd = memory->pd;
	void *start = memory->chunk.cpu;

	if (!pd)
		return;

	if (memory->mr.ibv_mr.context)
		ibv_cmd_dereg_mr(&memory->mr);
	if (memory->resource) {
		ibv_dofork_range(start, memory->buf.size);
		pd->parent.free(&pd->ibpd, pd->parent.pd_context, start, memory->resource);
	} else {
		mthca_unmap_pages(start, memory->buf.size);
	}
	mthca_count_user(&pd->users, -1);
	*memory = (struct mthca_memory){};
}

struct ibv_mr *mthca_reg_mr(struct ibv_pd *ibpd, void *start, size_t bytes, uint64_t iova,
			    int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;

	err = mthca_before_growth(bytes, register_region(mr, ibpd, start, bytes, iova, access));
	if (err) {
		free(mr);
		return mthca_null(refuse_region(ibpd->context, err, bytes, access));
	}
	return &mr->ibv_mr;
}

int mthca_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *ibpd, void *start, size_t bytes,
		   int access)
{
	size_t pinned = flags & IBV_REREG_MR_CHANGE_TRANSLATION ? bytes : mr->ibv_mr.length;
	struct ibv_context *ibcontext = mr->ibv_mr.context;
	struct ib_uverbs_rereg_mr_resp reply;
	struct ibv_rereg_mr request;
	int err;

	if ((flags & IBV_REREG_MR_CHANGE_PD) && (!ibpd || ibpd->context != ibcontext))
		return mthca_refuse(to_mthca(ibcontext), EINVAL, "pd must be of this context");

	err = mthca_before_growth(pinned,
				  ibv_cmd_rereg_mr(mr, flags, start, bytes, (uintptr_t)start,
						   access, ibpd, &request, sizeof(request), &reply,
						   sizeof(reply)));
	if (err)
		return refuse_region(ibcontext, err, pinned, access);

	if (flags & IBV_REREG_MR_CHANGE_ACCESS)
		mr->access = access;
	return 0;
}

int mthca_dereg_mr(struct verbs_mr *mr)
{
	int err = mthca_command(to_mthca(mr->ibv_mr.context), ibv_cmd_dereg_mr(mr),
				"destroy the region");

	if (err)
		return err;

	free(mr);
	mthca_regrow();
	return 0;
}
