/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The places in a send queue from which on something waits for a SYNC_TPT. */
#ifndef MTHCA_BARRIER_H
#define MTHCA_BARRIER_H

#include <linux/types.h>

/* Two are enough, since a ticket names the command in progress or the next. */
struct mthca_barriers {
	u32 count;
	struct mthca_barrier {
		u32 request;	/* the first that waits, as in &mthca_slot.count */
		u32 ticket;
	} at[2];
};

/* Whether new requests wait for @ticket, or a later one, as it is. */
static inline bool mthca_barriers_cover(const struct mthca_barriers *barriers, u32 ticket)
{
	return barriers->count && (s32)(ticket - barriers->at[barriers->count - 1].ticket) <= 0;
}

/* Have @request, which is the newest, and all later ones wait for @ticket. */
static inline void mthca_barriers_add(struct mthca_barriers *barriers, u32 request, u32 ticket)
{
	if (mthca_barriers_cover(barriers, ticket))
		return;

	if (barriers->count == 2)
		barriers->at[1].ticket = ticket;
	else
		barriers->at[barriers->count++] = (struct mthca_barrier){ request, ticket };
}

/* The commands up to the ticket @done have finished. */
static inline void mthca_barriers_lift(struct mthca_barriers *barriers, u32 done)
{
	while (barriers->count && (s32)(done - barriers->at[0].ticket) >= 0) {
		barriers->at[0] = barriers->at[1];
		barriers->count--;
	}
}

static inline bool mthca_barriers_stop(const struct mthca_barriers *barriers, u32 request)
{
	return barriers->count && (s32)(request - barriers->at[0].request) >= 0;
}

#endif
