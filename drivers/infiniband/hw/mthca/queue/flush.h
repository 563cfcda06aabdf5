/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Who completes the requests of a work queue: the card, or the driver. */
#ifndef MTHCA_FLUSH_H
#define MTHCA_FLUSH_H

#include <linux/types.h>

/* The order matters to the two functions below. */
enum mthca_flush_state {
	MTHCA_WQ_WORKING,	/* the card carries them out */
	MTHCA_WQ_CARD_FLUSHES,	/* the QP is in error, and the card flushes them */
	MTHCA_WQ_KEEPING,	/* the card is away, and they wait for it */
	MTHCA_WQ_DETACHED,	/* the QP is being reset or destroyed, and they are dropped */
	MTHCA_WQ_LOSING,	/* the card is away, and they succeed like lost datagrams */
	MTHCA_WQ_TAKING_OVER,	/* the driver flushes them, behind the CQEs so far */
	MTHCA_WQ_FLUSHING,	/* it has begun to, and drops the card's flush CQEs */
	MTHCA_WQ_NR_STATES
};

enum mthca_flush_event {
	MTHCA_ON_ERROR,		/* the QP has entered the error state */
	MTHCA_ON_CQ_FAILURE,	/* the card can write no more CQEs to the CQ */
	MTHCA_ON_TAKE_OVER,	/* the QP is in error, and the card may not flush it */
	MTHCA_ON_FIRST_FLUSH,	/* the driver flushes a request */
	MTHCA_ON_KEEP,		/* the card is away, and the queue can wait */
	MTHCA_ON_LOSE,		/* the card is away, and the queue sends datagrams */
	MTHCA_ON_RETURN,	/* the card is back */
	MTHCA_ON_DETACH,	/* the card has let go of the QP */
	MTHCA_ON_RESET,		/* the queue has been emptied, for use from the start */
	MTHCA_NR_FLUSH_EVENTS
};

enum mthca_flush_state mthca_flush_next(enum mthca_flush_state state,
					enum mthca_flush_event event);

/* Whether the card is told of new requests. */
static inline bool mthca_card_completes(enum mthca_flush_state state)
{
	return state <= MTHCA_WQ_CARD_FLUSHES;
}

static inline bool mthca_driver_completes(enum mthca_flush_state state)
{
	return state >= MTHCA_WQ_LOSING;
}

#endif
