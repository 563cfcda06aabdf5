// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The card's side of a CQ. */

#include "fake_cq.h"

/* Every byte but the owner's depends on the serial, so a partial copy shows. */
static void make_cqe(u64 *cqe, u32 serial)
{
	u64 mixed = (serial + 1ULL) * 0x9e3779b97f4a7c15ULL;

	cqe[0] = (u64)serial << 32 | serial;
	cqe[1] = mixed;
	cqe[2] = ~mixed;
	cqe[3] = (__force u64)cpu_to_be64(mixed << 8);
}

bool mthca_fake_cqe_is(const void *cqe, u32 serial)
{
	const u64 *found = cqe;
	u64 wanted[4];

	make_cqe(wanted, serial);
	return found[0] == wanted[0] && found[1] == wanted[1] &&
	       found[2] == wanted[2] && found[3] == wanted[3];
}

void mthca_fake_cq_set_owners(const struct mthca_buf *ring, u8 owner)
{
	unsigned int i;

	for (i = 0; i < ring->nr_chunks; i++) {
		u8 *cqe = ring->chunks[i].cpu;
		u8 *end = cqe + mthca_buf_chunk_size(ring, i);

		for (; cqe < end; cqe += FAKE_CQE_SIZE)
			cqe[FAKE_CQE_OWNER] = owner;
	}
}

/* How many CQEs it can write before it overruns. */
u32 mthca_fake_cq_room(const struct fake_cq *card)
{
	u32 capacity = fake_cq_slots(card->ring) - !card->fills_spare;

	return capacity - min(capacity, card->outstanding);
}

/* Returns false if software had not handed the slot back. */
bool mthca_fake_cq_write(struct fake_cq *card, u32 serial)
{
	u32 slots = fake_cq_slots(card->ring);
	u8 *cqe = fake_buf_byte(card->ring, card->producer % slots * FAKE_CQE_SIZE);
	bool was_free = cqe[FAKE_CQE_OWNER] == FAKE_CQE_FREE;

	make_cqe((u64 *)cqe, serial);
	card->outstanding++;
	card->producer++;
	if (!card->memfree)
		card->producer %= slots;
	return was_free;
}

/* The instant within RESIZE_CQ at which the card changes rings. */
void mthca_fake_cq_resize(struct fake_cq *card, const struct mthca_buf *ring)
{
	card->ring = ring;
	if (!card->memfree)
		card->producer %= fake_cq_slots(ring);
}
