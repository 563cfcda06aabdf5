// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A process's verbs context: opening and closing it, and what all its calls share. */

#include "compat.h"
#include "doorbells.h"

int mthca_refuse_while_away(struct mthca_dev *dev, const char *verb)
{
	return mthca_refuse(dev->log, -ENETDOWN, verb,
			    "the card is stopped or being reset; try again when it is back");
}

/* Refuse @verb on a queue that @owner made in @life, if that is over. */
int mthca_check_alive(const struct mthca_ucontext *owner, u32 life, const char *verb)
{
	struct mthca_dev *dev = owner ? mthca_context_dev(owner) : NULL;

	if (!owner || (!mthca_is_lost(owner, life) && mthca_serves_programs(dev)))
		return 0;
	if (owner->ours && !READ_ONCE(dev->programs.evicted))
		return mthca_refuse_while_away(dev, verb);
	return mthca_refuse(dev->log, -EIO, verb,
			    "the queue was lost when the card was stopped; make a new one");
}

/**
 * mthca_enter_for() - enter the gate to give the card something new
 * @dev: the device
 * @caller: a process, which is refused while the card is away, or NULL for the kernel
 * @verb: for the log
 * @scope: must hold MTHCA_OUTSIDE, and goes to mthca_leave() whatever the result
 *
 * Return: 0 or -ENETDOWN.
 */
int mthca_enter_for(struct mthca_dev *dev, struct mthca_ucontext *caller, const char *verb,
		    unsigned int *scope)
{
	if (!caller)
		*scope = mthca_enter(dev);
	else if (!mthca_cmdq_try_enter(mthca_dev_cmdq(dev), scope) || !mthca_serves_programs(dev))
		return mthca_refuse_while_away(dev, verb);
	return 0;
}

/* The ABI is old: its reserved words may hold anything, and are not checked. */
int mthca_read_request(struct mthca_dev *dev, struct ib_udata *udata, void *request,
		       size_t size, const char *verb)
{
	int err;

	if (udata->inlen < size)
		return mthca_refuse(dev->log, -EINVAL, verb,
				    "the request has %zu bytes of driver data, not %zu",
				    udata->inlen, size);

	err = _ib_copy_validate_udata_in(udata, request, size, size);
	if (err)
		return mthca_refuse(dev->log, err, verb, "the request %s", err == -EFAULT ?
				    "cannot be read" : "goes on with unknown data");
	return 0;
}

int mthca_write_reply(struct mthca_dev *dev, struct ib_udata *udata, void *reply,
		      size_t size, const char *verb)
{
	if (udata->outlen < size)
		return mthca_refuse(dev->log, -EINVAL, verb,
				    "the reply has room for %zu bytes of driver data, not %zu",
				    udata->outlen, size);
	if (_ib_respond_udata(udata, reply, size))
		return mthca_refuse(dev->log, -EFAULT, verb, "the reply cannot be written");
	return 0;
}

static u32 provider_flags(const struct mthca_hca *hca)
{
	return (hca->chip->memfree ? MTHCA_PROVIDER_MEMFREE : 0) |
	       (hca->caps.features & MTHCA_FEATURE_CHECKSUM ? MTHCA_PROVIDER_CHECKSUMS : 0) |
	       (hca->chip->quirks & MTHCA_QUIRK_RECV_ERROR_WRAPS ?
		MTHCA_PROVIDER_RECV_ERROR_WRAPS : 0);
}

/* libmthca sends nothing, and gets only the first part of the reply. */
static int greet_library(struct mthca_ucontext *context, struct ib_udata *udata)
{
	struct mthca_dev *dev = mthca_context_dev(context);
	const struct mthca_limits *limits = &dev->limits;
	struct mthca_provider_open request = {};
	struct mthca_provider_open_resp reply = {
		.common.qp_tab_size = dev->qpns.size,
		.common.uarc_size = limits->memfree ? MTHCA_UAR_CONTEXT_SIZE : 0,
		.interface = MTHCA_PROVIDER_INTERFACE,
		.flags = provider_flags(dev->hca),
		.max_wqe_bytes = limits->wqe_bytes,
		.max_qp_wr = limits->qp_wr,
		.max_sge = limits->sge,
		.max_srq_wr = limits->srq_wr,
		.max_srq_sge = limits->srq_sge,
		.max_cqe = limits->cqe,
		.ports = dev->ibdev.phys_port_cnt,
		.gids = dev->hca->caps.gids,
		.rate_codes = dev->hca->caps.rates,
		.preferred_mtu = dev->hca->chip->preferred_mtu,
		.evictions = READ_ONCE(dev->programs.status->evictions),
	};
	int err = 0;

	if (udata->inlen >= sizeof(request))
		err = mthca_read_request(dev, udata, &request, sizeof(request), "open");
	if (err)
		return err;
	if (request.interface > MTHCA_PROVIDER_INTERFACE)
		return mthca_refuse(dev->log, -EOPNOTSUPP, "open",
				    "the library wants interface %u, and this module has %u",
				    request.interface, MTHCA_PROVIDER_INTERFACE);

	context->ours = request.interface;
	return mthca_write_reply(dev, udata, &reply,
				 context->ours ? sizeof(reply) : sizeof(reply.common), "open");
}

/* This needs no card. */
int mthca_alloc_ucontext(struct ib_ucontext *ibucontext, struct ib_udata *udata)
{
	struct mthca_ucontext *context = to_mthca_context(ibucontext);
	struct mthca_dev *dev = to_mthca(ibucontext->device);
	int uar, err;

	err = greet_library(context, udata);
	if (err)
		return err;

	uar = mthca_index_alloc(&dev->hca->user_uars, false, "open");
	if (uar < 0)
		return uar;

	context->uar = uar;
	mutex_init(&context->doorbells.lock);
	mthca_user_records_init(&context->records, mthca_dev_table(dev, MTHCA_TABLE_UAR_CONTEXT),
				uar);
	xa_init(&context->pdns);
	mutex_init(&context->lock);
	xa_init(&context->mrs);

	err = xa_insert(&dev->programs.contexts, uar, context, GFP_KERNEL);
	if (err)
		mthca_number_free(&dev->hca->user_uars, uar);
	return err;
}

void mthca_dealloc_ucontext(struct ib_ucontext *ibucontext)
{
	struct mthca_ucontext *context = to_mthca_context(ibucontext);
	struct mthca_dev *dev = to_mthca(ibucontext->device);

	mutex_lock(&dev->programs.lock);
	xa_erase(&dev->programs.contexts, context->uar);
	mutex_unlock(&dev->programs.lock);

	mthca_user_doorbells_cleanup(&context->doorbells);
	mthca_user_records_cleanup(&context->records);
	mthca_number_free(&dev->hca->user_uars, context->uar);
}

/* The core does the work, revoking the doorbell page, if this hook exists. */
void mthca_disassociate_ucontext(struct ib_ucontext *ibucontext)
{
}
