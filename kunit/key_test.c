// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory keys, as the card takes them apart. */

#include <kunit/test.h>

#include "res/key.h"

#define FEWEST_INDEX_BITS 2

/* Each has the largest table that it can be used with. */
static const struct kind {
	const char *name;
	struct mthca_key_format format;
} kinds[] = {
	{ "Tavor mode", { 24 } },
	{ "Tavor mode, fast registration", { MTHCA_ECHOED_INDEX_BITS, .echoed = true } },
	{ "mem-free", { 24, .rotated = true } },
	{ "Sinai", { MTHCA_MIRRORED_INDEX_BITS, .rotated = true, .mirrored = true } },
};

KUNIT_ARRAY_PARAM_DESC(kind, kinds, name);

static u32 cards_index(const struct mthca_key_format *format, u32 key)
{
	return (format->rotated ? key >> 8 : key) % (1U << format->index_bits);
}

static void check_key(struct kunit *test, const struct mthca_key_format *format, u32 index,
		      u32 serial)
{
	u32 key = mthca_key_make(format, index, serial);

	KUNIT_ASSERT_EQ(test, cards_index(format, key), index);
	KUNIT_ASSERT_EQ(test, mthca_key_index(format, key), index);
	KUNIT_ASSERT_NE(test, key, mthca_key_make(format, index, serial + 1));
	/* These end a scatter list. */
	KUNIT_ASSERT_NE(test, key, 1);
	KUNIT_ASSERT_NE(test, key, 0x100);
	if (format->mirrored)
		KUNIT_ASSERT_EQ(test, key >> 31, (key >> 11) & 1);
}

static void keys_name_their_entry(struct kunit *test)
{
	struct mthca_key_format format = ((const struct kind *)test->param_value)->format;
	u32 bit, serial;

	for (; format.index_bits >= FEWEST_INDEX_BITS; format.index_bits--) {
		for (serial = 0; serial < 260; serial++) {
			check_key(test, &format, BIT(format.index_bits) - 1, serial);
			check_key(test, &format, 2, U32_MAX - 1 - serial);
		}
		for (bit = 1; bit < format.index_bits; bit++)
			for (serial = 0; serial < 4; serial++)
				check_key(test, &format, BIT(bit), serial);
	}
}

static void stored_forms(struct kunit *test)
{
	const struct mthca_key_format tavor = { 17 }, memfree = { 17, .rotated = true };
	const struct mthca_key_format sinai = { 17, .rotated = true, .mirrored = true };

	KUNIT_EXPECT_EQ(test, mthca_key_stored(&tavor, 0x12345678), 0x12345678);
	KUNIT_EXPECT_EQ(test, mthca_key_stored(&memfree, 0x00001077), 0x77000010);
	KUNIT_EXPECT_EQ(test, mthca_key_make(&sinai, 0x18, 0) & ~0xff, 0x80001800);
}

/* In Tavor mode that byte is part of the index. */
static void new_low_byte_reaches_no_other_region(struct kunit *test)
{
	struct mthca_key_format format = { MTHCA_ECHOED_INDEX_BITS, .echoed = true };
	u32 byte, serial;

	for (; format.index_bits >= FEWEST_INDEX_BITS; format.index_bits--) {
		u32 index = 0x2aaaaa & (BIT(format.index_bits) - 1);
		u32 key = mthca_key_make(&format, index, 0);

		for (byte = 0; byte <= U8_MAX; byte++) {
			u32 changed = (key & ~0xff) | byte;
			u32 other = cards_index(&format, changed);

			for (serial = 0; serial < 4 && other != index; serial++)
				KUNIT_ASSERT_NE(test, changed,
						mthca_key_make(&format, other, serial));
		}
	}
}

/* The NFS client and the NVMe host add 1 to the key that they were given. */
static void a_key_and_the_next_are_one_regions(struct kunit *test)
{
	const struct mthca_key_format format = { 17, .echoed = true };
	u32 index;

	for (index = 2; index < 0x400; index += 2) {
		u32 key = mthca_key_make(&format, index, index / 6);

		KUNIT_ASSERT_TRUE(test, mthca_keys_related(&format, key, key + 1));
		KUNIT_ASSERT_FALSE(test, mthca_keys_related(&format, key, key + 2));
		KUNIT_ASSERT_FALSE(test, mthca_keys_related(&format, key, key - 1));
	}
}

static void stepping_gives_the_keys_of_the_serials(struct kunit *test)
{
	struct mthca_key_format format = { MTHCA_ECHOED_INDEX_BITS, .echoed = true };
	u32 serial;

	for (; format.index_bits >= FEWEST_INDEX_BITS; format.index_bits--) {
		for (serial = 0; serial < 300; serial++) {
			u32 key = mthca_key_make(&format, 2, serial);

			KUNIT_ASSERT_EQ(test, mthca_key_after(&format, key),
					mthca_key_make(&format, 2, serial + 1));
		}
	}
}

static struct kunit_case key_cases[] = {
	KUNIT_CASE_PARAM(keys_name_their_entry, kind_gen_params),
	KUNIT_CASE(stored_forms),
	KUNIT_CASE(stepping_gives_the_keys_of_the_serials),
	KUNIT_CASE(new_low_byte_reaches_no_other_region),
	KUNIT_CASE(a_key_and_the_next_are_one_regions),
	{}
};

static struct kunit_suite key_suite = {
	.name = "mthca_key",
	.test_cases = key_cases,
};

kunit_test_suite(key_suite);
