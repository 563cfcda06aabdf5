// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the card must show for kernel consumers, and what they are refused. */

#include "consumers.h"
#include "trial.h"

#define REMOTE_ACCESS (IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* Attempts that follow each other within this time are one consumer's retries. */
#define RETRY_PERIOD (10 * HZ)

/* It asks its peer to send with invalidate, but copes with a plain send... */
#define INVITES		BIT(0)
/* ...except at the server's end, which asks for RDMA contexts... */
#define UNLESS_SERVER	BIT(1)
/* ...or if it was told to use a key to all memory. */
#define UNLESS_GLOBAL	BIT(2)
/* One of its ends takes a key for invalid without looking how the message came. */
#define NEEDS		BIT(3)
/* Without fast registration it falls back, unasked, to a key to all memory. */
#define FALLS_BACK	BIT(4)
/* It drops a connection on which its empty RDMA write has failed. */
#define EMPTY_WRITES	BIT(5)
/* It registers pages of 4 KiB, whatever the host's are. */
#define SMALL_PAGES	BIT(6)

/*
 * No capability flag stands for any of that, so consumers are known by their PDs' owners.
 * The others of Linux 6.1 to 7.3 need nothing: 9pnet_rdma, ib_core, ib_ipoib, ib_isert,
 * nvmet_rdma, rds_rdma, and smc, which uses only Ethernet ports.
 */
static const struct consumer {
	const char *module;
	const char *name;
	unsigned int habits;
} consumers[] = {
	{ "ib_srp", "the SRP initiator", FALLS_BACK | SMALL_PAGES },
	{ "ib_srpt", "the SRP target", EMPTY_WRITES },
	{ "nvme_rdma", "the NVMe host", INVITES | SMALL_PAGES },
	{ "rpcrdma", "the NFS client", INVITES | UNLESS_SERVER },
	{ "ib_iser", "the iSER initiator", INVITES | UNLESS_GLOBAL | SMALL_PAGES },
	{ "rtrs_core", "RTRS", NEEDS },
	{ "cifs", "the SMB Direct client", NEEDS },
	{ "ksmbd", "the SMB Direct server", NEEDS },
	{ "smbdirect", "SMB Direct", NEEDS },
	{ /* all others */ }
};

static const struct consumer *consumer_of(struct ib_pd *pd)
{
	const char *module = mthca_owner(pd) ? NULL : pd->res.kern_name;
	const struct consumer *consumer = consumers;

	while (consumer->module && (!module || strcmp(module, consumer->module)))
		consumer++;
	return consumer;
}

unsigned int mthca_consumer_page_shift(struct ib_pd *pd)
{
	return consumer_of(pd)->habits & SMALL_PAGES ?
	       to_mthca(pd->device)->hca->caps.min_page_shift : PAGE_SHIFT;
}

static void note_refusal(struct mthca_dev *dev, const struct consumer *consumer, bool refused)
{
	static_assert(ARRAY_SIZE(consumers) <= BITS_PER_LONG);

	assign_bit(consumer - consumers, &dev->refused, refused);
}

/* Why a consumer that has been refused still would be, or NULL. */
static const char *obstacle(struct mthca_dev *dev, const struct consumer *consumer)
{
	if (consumer->habits & NEEDS)
		return "needs_invalidation";
	if (consumer->habits & FALLS_BACK)
		return "global_key";
	return mthca_fast_reg_is_vouched_for(&dev->hca->settings) ? NULL : "invites_invalidation";
}

int mthca_refused_show(struct mthca_dev *dev, char *text)
{
	unsigned long refused = READ_ONCE(dev->refused);
	unsigned int i;
	int length = 0;

	for_each_set_bit(i, &refused, ARRAY_SIZE(consumers)) {
		const char *reason = obstacle(dev, &consumers[i]);

		if (reason)
			length += sysfs_emit_at(text, length, "%s %s\n", consumers[i].module,
						reason);
	}
	return length;
}

int mthca_admit_global_key(struct ib_pd *pd, int access)
{
	const struct consumer *consumer = consumer_of(pd);
	struct mthca_dev *dev = to_mthca(pd->device);

	if (!(access & REMOTE_ACCESS) ||
	    READ_ONCE(dev->hca->settings.fast_reg) == MTHCA_FAST_REG_OFF ||
	    (dev->hca->fast_reg && !READ_ONCE(dev->trial.failure)))
		return 0;

	if (consumer->habits & FALLS_BACK)
		note_refusal(dev, consumer, true);
	mthca_complain(dev->log,
		       "%s is refused a key to all memory, which it wants because the card has no fast registration; fast_reg=0 allows it",
		       pd->res.kern_name);
	return -EPERM;
}

/* For a consumer that is about to need fast registration.  Context: outside the gate. */
int mthca_admit_regions(struct ib_pd *pd, const char *verb)
{
	const struct consumer *consumer = consumer_of(pd);
	struct mthca_dev *dev = to_mthca(pd->device);
	int err = mthca_try_fast_reg(pd, verb);

	if (consumer->habits & FALLS_BACK)
		note_refusal(dev, consumer, err && READ_ONCE(dev->trial.failure));
	return err;
}

static bool invites(const struct consumer *consumer, struct ib_pd *pd,
		    const struct ib_qp_init_attr *init)
{
	if ((consumer->habits & UNLESS_SERVER) && init->cap.max_rdma_ctxs)
		return false;
	if ((consumer->habits & UNLESS_GLOBAL) && (pd->flags & IB_PD_UNSAFE_GLOBAL_RKEY))
		return false;
	return (consumer->habits & INVITES) && to_mthca(pd->device)->hca->fast_reg;
}

/* False if the log has had too many. */
static bool explain_refusal(struct mthca_dev *dev, const struct consumer *consumer)
{
	if (consumer->habits & NEEDS)
		return mthca_complain(dev->log,
				      "%s is refused: it counts on send with invalidate, which this card does not have; use TCP",
				      consumer->name);
	return mthca_complain(dev->log,
			      "%s is refused: it asks its peer to send with invalidate, which this card cannot receive; if the peer runs this driver too, set fast_reg=1",
			      consumer->name);
}

static int turn_away(struct mthca_dev *dev, const struct consumer *consumer)
{
	unsigned long last = xchg(&dev->turned_away_at, jiffies);

	note_refusal(dev, consumer, true);
	if (READ_ONCE(dev->last_turned_away) == consumer->name &&
	    time_in_range(jiffies, last, last + RETRY_PERIOD))
		return -EOPNOTSUPP;

	WRITE_ONCE(dev->last_turned_away, explain_refusal(dev, consumer) ? consumer->name : NULL);
	return -EOPNOTSUPP;
}

/*
 * A QP is the last thing whose failure all consumers cope with: the NFS client
 * goes on without its regions.  Context: outside the gate.
 */
int mthca_admit_qp(struct ib_pd *pd, const struct ib_qp_init_attr *init,
		   bool *invites_invalidation)
{
	const struct consumer *consumer = consumer_of(pd);
	struct mthca_dev *dev = to_mthca(pd->device);

	if (consumer->habits & NEEDS)
		return turn_away(dev, consumer);
	if (consumer->habits & EMPTY_WRITES)
		mthca_try_empty_write(dev);

	*invites_invalidation = invites(consumer, pd, init);
	if (*invites_invalidation && !mthca_fast_reg_is_vouched_for(&dev->hca->settings))
		return turn_away(dev, consumer);

	/* That a server is admitted says nothing of the client. */
	if ((consumer->habits & INVITES) && !init->cap.max_rdma_ctxs)
		note_refusal(dev, consumer, false);
	return *invites_invalidation ? mthca_try_fast_reg(pd, "create_qp") : 0;
}
