/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How a memory key is made from an index into the protection table. */
#ifndef MTHCA_KEY_H
#define MTHCA_KEY_H

#include <linux/bitops.h>

#include "hw/region.h"

/**
 * struct mthca_key_format - the keys of one card
 * @index_bits: log2 of the table's size
 * @rotated: mem-free; the table stores a key rotated right by a byte
 * @mirrored: the card was promised that two bits of every key are equal
 * @echoed: the keys of fast registration in Tavor mode.  There a consumer that
 *	replaces a key's low byte changes the index.  A region has an even entry
 *	and the next, for those who add 1, and the top byte repeats the even
 *	one's low byte, so that any other change matches no such region.
 */
struct mthca_key_format {
	u8 index_bits;
	bool rotated;
	bool mirrored;
	bool echoed;
};

#define MTHCA_KEY_TOP_BYTE		24
#define MTHCA_MIRRORED_INDEX_BITS	23
#define MTHCA_ECHOED_INDEX_BITS		22

static inline u32 mthca_key_stored(const struct mthca_key_format *format, u32 key)
{
	return format->rotated ? ror32(key, 8) : key;
}

static inline u32 mthca_key_index(const struct mthca_key_format *format, u32 key)
{
	return mthca_key_stored(format, key) & (BIT(format->index_bits) - 1);
}

/* Whether @a and @b are keys of the same region, at any time. */
static inline bool mthca_keys_related(const struct mthca_key_format *format, u32 a, u32 b)
{
	if (!format->echoed)
		return mthca_key_index(format, a ^ b) == 0;
	return mthca_key_index(format, a ^ b) <= 1 && !((a ^ b) >> MTHCA_KEY_TOP_BYTE);
}

/* Tells a fast region's keys apart.  Consecutive ones have different tags. */
static inline u8 mthca_key_tag(const struct mthca_key_format *format, u32 key)
{
	return format->rotated ? key : key >> format->index_bits;
}

/*
 * Consecutive serials give different keys.  The varying bits are never all 0,
 * which keeps a key apart from the values that end a scatter list.
 */
static inline u32 mthca_key_make(const struct mthca_key_format *format, u32 index,
				 u32 serial)
{
	unsigned int low = format->mirrored ? MTHCA_KEY_TOP_BYTE : format->index_bits;
	unsigned int high = format->echoed ? MTHCA_KEY_TOP_BYTE : 32;
	u32 stored = index | (serial % (u32)GENMASK(high - low - 1, 0) + 1) << low;

	if (format->mirrored && (index & MTHCA_KEY_MIRROR_FROM))
		stored |= MTHCA_KEY_MIRROR_TO;
	if (format->echoed)
		stored |= index << MTHCA_KEY_TOP_BYTE;
	return format->rotated ? rol32(stored, 8) : stored;
}

/* For an echoed @key, the one that mthca_key_make() gives for the next serial. */
static inline u32 mthca_key_after(const struct mthca_key_format *format, u32 key)
{
	u32 step = 1U << format->index_bits, varying = (1U << MTHCA_KEY_TOP_BYTE) - step;

	return (key & varying) == varying ? key - varying + step : key + step;
}

#endif
