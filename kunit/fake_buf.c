// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue memory that a test owns. */

#include "fake_buf.h"

/* Each chunk is an allocation of its own, so KASAN sees a step off its end. */
struct mthca_buf *mthca_fake_buf(struct kunit *test, size_t size, unsigned int chunk_shift)
{
	struct mthca_buf *buf = test_alloc(test, sizeof(*buf));
	unsigned int i;

	buf->size = size;
	buf->chunk_shift = chunk_shift;
	buf->nr_chunks = DIV_ROUND_UP(size, BIT(chunk_shift));
	buf->chunks = test_alloc(test, buf->nr_chunks * sizeof(*buf->chunks));
	for (i = 0; i < buf->nr_chunks; i++)
		buf->chunks[i].cpu = test_alloc(test, mthca_buf_chunk_size(buf, i));
	return buf;
}
