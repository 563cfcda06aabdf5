/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The card's side of a CQ.  It shares no layout or arithmetic with the driver. */
#ifndef MTHCA_KUNIT_FAKE_CQ_H
#define MTHCA_KUNIT_FAKE_CQ_H

#include "fake_buf.h"

#define FAKE_CQE_SIZE	32
#define FAKE_CQE_OWNER	0x1f
#define FAKE_CQE_FREE	0x80

/**
 * struct fake_cq - what the card knows of a CQ
 * @ring: where it writes
 * @producer: mem-free, the count of CQEs written; in Tavor mode, the next slot
 * @outstanding: the CQEs not yet reported as consumed
 * @memfree: the generation
 * @fills_spare: it overruns only when every slot is taken
 */
struct fake_cq {
	const struct mthca_buf *ring;
	u32 producer;
	u32 outstanding;
	bool memfree;
	bool fills_spare;
};

u32 mthca_fake_cq_room(const struct fake_cq *card);
bool mthca_fake_cq_write(struct fake_cq *card, u32 serial);
void mthca_fake_cq_resize(struct fake_cq *card, const struct mthca_buf *ring);
void mthca_fake_cq_set_owners(const struct mthca_buf *ring, u8 owner);
bool mthca_fake_cqe_is(const void *cqe, u32 serial);

static inline u32 fake_cq_slots(const struct mthca_buf *ring)
{
	return ring->size / FAKE_CQE_SIZE;
}

static inline u32 fake_cqe_serial(const void *cqe)
{
	return *(const u32 *)cqe;
}

#endif
