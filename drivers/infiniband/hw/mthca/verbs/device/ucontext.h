/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A process's verbs context, and the data that it exchanges with the driver. */
#ifndef MTHCA_UCONTEXT_H
#define MTHCA_UCONTEXT_H

#include <rdma/mthca-abi.h>
#include <rdma/uverbs_ioctl.h>

#include "dev.h"

/**
 * struct mthca_user_doorbells - a context's doorbell page, as processes have mapped it
 * @file: through which they did, or NULL.  It lasts longer than the context.
 * @life: the last in which they were let ring
 * @revoked: some mappings may lead to a dummy page
 * @restored: an address space in which none does, or NULL
 */
struct mthca_user_doorbells {
	/** @lock: protects all of it, and the mappings' page table entries */
	struct mutex lock;
	struct file *file;
	u32 life;
	bool revoked;
	struct mm_struct *restored;
};

/**
 * struct mthca_ucontext - a process's context, which outlives resets
 * @ibucontext: the core's part
 * @ours: it was opened by our provider, which resumes its queues after a reset
 * @accepted_life: the last life that the provider has said it is ready for
 * @uar: its doorbell page
 * @doorbells: see &struct mthca_user_doorbells
 * @records: its doorbell records
 * @pdns: how often each PD's number is in use; see pd.c
 * @mrs: its regions, by index
 * @mrs_life: the last life in which the card has had all of those
 */
struct mthca_ucontext {
	struct ib_ucontext ibucontext;
	bool ours;
	u32 accepted_life;
	u32 uar;
	struct mthca_user_doorbells doorbells;
	struct mthca_user_records records;
	struct xarray pdns;
	/** @lock: keeps a region in @mrs, and is held to give the card one, or @records */
	struct mutex lock;
	struct xarray mrs;
	u32 mrs_life;
};

static inline struct mthca_ucontext *to_mthca_context(struct ib_ucontext *ibucontext)
{
	return container_of(ibucontext, struct mthca_ucontext, ibucontext);
}

static inline struct mthca_dev *mthca_context_dev(const struct mthca_ucontext *context)
{
	return to_mthca(context->ibucontext.device);
}

/* Whether the card has forgotten what @owner gave it in @life.  The kernel, NULL, loses nothing. */
static inline bool mthca_is_lost(const struct mthca_ucontext *owner, u32 life)
{
	return owner && !mthca_cmdq_knows(mthca_dev_cmdq(mthca_context_dev(owner)), life);
}

static inline bool mthca_has_our_provider(const struct mthca_ucontext *owner)
{
	return owner && owner->ours;
}

static inline bool mthca_serves_programs(struct mthca_dev *dev)
{
	return !mthca_away(dev) && !READ_ONCE(dev->programs.evicted);
}

/* NULL when the caller is in the kernel. */
static inline struct mthca_ucontext *mthca_caller(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct mthca_ucontext, ibucontext);
}

int mthca_refuse_while_away(struct mthca_dev *dev, const char *verb);
int mthca_check_alive(const struct mthca_ucontext *owner, u32 life, const char *verb);
int mthca_enter_for(struct mthca_dev *dev, struct mthca_ucontext *caller, const char *verb,
		    unsigned int *scope);
int mthca_read_request(struct mthca_dev *dev, struct ib_udata *udata, void *request,
		       size_t size, const char *verb);
int mthca_write_reply(struct mthca_dev *dev, struct ib_udata *udata, void *reply,
		      size_t size, const char *verb);

int mthca_alloc_ucontext(struct ib_ucontext *ibucontext, struct ib_udata *udata);
void mthca_dealloc_ucontext(struct ib_ucontext *ibucontext);
void mthca_disassociate_ucontext(struct ib_ucontext *ibucontext);

#endif
