// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How the fake card finds and reads WQEs.  It reads each as late as a real one may. */

#include "fake.h"

#define NEW_DOORBELL 0x80

u8 *reach(u32 key, u64 address, u64 bytes)
{
	struct region *region = &card.regions[key % ARRAY_SIZE(card.regions)];

	check(region->start && address >= region->iova);
	check(address - region->iova + bytes <= region->bytes);
	return region->start + (address - region->iova);
}

static u64 get64(const u8 *at)
{
	return (u64)get32(at) << 32 | get32(at + 4);
}

static u32 slot_address(const struct fake_ring *ring, u32 count)
{
	check(ring->depth);
	return ring->offset + count % ring->depth * ring->stride;
}

void ring_restart(struct fake_ring *ring)
{
	ring->announced = 0;
	ring->fetched = 0;
	ring->in_batch = false;
	ring->next.address = 0;
	ring->first_batch = ring->end_batch;
}

/* Queue the doorbell with these two dwords. */
void ring_announce(struct fake_ring *ring, u32 first, u32 second)
{
	struct place batch = { .address = first & ~0x3f };

	if (ring->kind != SEND) {
		batch.units = first & 0x3f;
		batch.left = (u8)(second - 1);
	} else {
		batch.units = second & 0x3f;
		batch.opcode = first & 0x1f;
		batch.fence = first & 0x20;
	}
	if (card.memfree) {
		check(ring->kind == SEND && first >> 24);
		check_equal((u16)(first >> 8), (u16)ring->announced);
		batch.address = slot_address(ring, ring->announced);
		batch.left = (first >> 24) - 1;
		ring->announced += first >> 24;
		check((u16)(get32(ring->record) - ring->announced) <= ring->depth);
	}
	check(ring->end_batch - ring->first_batch < MOST_BATCHES);
	ring->batches[ring->end_batch++ % MOST_BATCHES] = batch;
}

static void follow_link(struct fake_ring *ring, const struct place *place)
{
	const u8 *wqe = reach(ring->key, place->address, 16);
	u32 link = get32(wqe), size = get32(wqe + 4);

	ring->next = (struct place){ link & ~0x3f, size & 0x3f, link & 0x1f, place->left - 1,
				     size & 0x40 };
	ring->in_batch = place->left;
	if (ring->kind == SEND && !card.memfree)
		ring->in_batch = (size & 0x3f) && !(size & NEW_DOORBELL);
	else if (ring->in_batch)
		check(size & NEW_DOORBELL);

	if (ring->kind == SHARED || (ring->kind == RECEIVE && !card.memfree))
		check_equal(link & 0x3f, 1);
	else if (card.memfree)
		check_equal(ring->next.address, slot_address(ring, ring->fetched));
}

/* False if there is no WQE. */
bool ring_fetch(struct fake_ring *ring, struct place *place)
{
	if (card.memfree && ring->kind != SEND) {
		u16 posted = get32(ring->record) - ring->fetched;

		check(posted <= ring->depth);
		if (!posted)
			return false;
		*place = (struct place){ ring->next.address };
	} else if (ring->in_batch) {
		*place = ring->next;
	} else if (ring->first_batch != ring->end_batch) {
		*place = ring->batches[ring->first_batch++ % MOST_BATCHES];
	} else {
		return false;
	}

	check(place->address - ring->offset < ring->depth * ring->stride);
	check(!(place->address % ring->stride));
	ring->fetched++;
	follow_link(ring, place);
	return true;
}

static u64 decode_data(const u8 *at, const u8 *end, bool terminated)
{
	u64 hash = 0;

	check(at <= end);
	while (at < end) {
		u32 length = get32(at), key = get32(at + 4);

		if (terminated && !length && key == (card.memfree ? 0x100 : 1))
			break;
		if (length & GIB_2) {
			length &= ~GIB_2;
			check(length && at + 4 + length <= end);
			hash = mix_bytes(hash, at + 4, length);
			at += (4 + length + 15) & ~15;
		} else {
			hash = mix(mix(mix(hash, length ?: GIB_2), key), get64(at + 8));
			at += 16;
		}
	}
	return hash;
}

struct message ring_decode(struct fake_ring *ring, const struct place *place, bool datagram)
{
	bool fixed = ring->kind == SHARED || (ring->kind == RECEIVE && card.memfree);
	u32 bytes = fixed ? ring->stride : 16 * place->units, opcode = place->opcode;
	const u8 *wqe = reach(ring->key, place->address, bytes), *at = wqe + 16;
	struct message message = {};

	check(bytes <= ring->stride);
	if (ring->kind == SEND) {
		check(get32(wqe + 8) & 1);
		message.opcode = opcode;
		message.flags = (get32(wqe + 8) & ~1) | (place->fence ? FENCE : 0);
		if (opcode == 0x09 || opcode == 0x0b)
			message.immediate = get32(wqe + 12);

		if (datagram) {
			message.vector = mix_bytes(0, card.memfree ? at :
						   reach(get32(at + 4), get64(at + 8), 32), 32);
			message.qpn = get32(at + 0x20);
			message.qkey = get32(at + 0x24);
			at += 48;
		} else if (opcode != 0x0a && opcode != 0x0b) {
			message.remote = get64(at);
			message.rkey = get32(at + 8);
			at += 16;
		}
		if (opcode == 0x11 || opcode == 0x12) {
			message.operand = get64(at);
			message.compare = get64(at + 8);
			at += 16;
		}
	}
	message.payload = decode_data(at, wqe + bytes, fixed);
	return message;
}
