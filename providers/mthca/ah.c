// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Address handles.  A mem-free card gets a copy of the vector with each send.  In Tavor mode it
 * reads the vector from a page that is registered in the handle's PD.
 */

#include "ah.h"
#include "growth.h"
#include "memory.h"
#include "queue/address.h"

union mthca_vector {
	struct mthca_address address;
	union mthca_vector *next_free;
};

struct mthca_vector_page {
	struct list_node link;		/* in the PD's list, while there is a free vector */
	struct mthca_memory memory;
	union mthca_vector *first_free;
	u32 used;
};

static void push_vector(struct mthca_vector_page *page, union mthca_vector *vector)
{
	vector->next_free = page->first_free;
	page->first_free = vector;
}

static void free_page(struct mthca_vector_page *page)
{
	mthca_memory_free(&page->memory);
	free(page);
}

static int add_page(struct mthca_pd *pd)
{
	struct mthca_vector_page *page = calloc(1, sizeof(*page));
	union mthca_vector *vectors;
	size_t count;
	int err;

	if (!page)
		return ENOMEM;

	err = mthca_memory_alloc(&page->memory, pd, sizeof(*vectors), 0);
	vectors = page->memory.chunk.cpu;
	err = err ?: mthca_memory_register(&page->memory, &pd->ibpd, (uintptr_t)vectors, 0);
	if (err) {
		free_page(page);
		return err;
	}

	for (count = page->memory.buf.size / sizeof(*vectors); count; count--)
		push_vector(page, &vectors[count - 1]);
	list_add(&pd->vector_pages, &page->link);
	return 0;
}

static int take_vector(struct mthca_pd *pd, struct mthca_ah *ah)
{
	struct mthca_vector_page *page;
	int err;

	pthread_mutex_lock(&pd->lock);
	err = list_empty(&pd->vector_pages) ? add_page(pd) : 0;
	if (!err) {
		page = list_top(&pd->vector_pages, struct mthca_vector_page, link);
		ah->page = page;
		ah->vector = page->first_free;
		page->first_free = ah->vector->next_free;
		page->used++;
		if (!page->first_free)
			list_del(&page->link);
	}
	pthread_mutex_unlock(&pd->lock);
	return err;
}

/* The PD keeps one empty page, so that replacing a handle needs neither kernel nor card. */
static void return_vector(struct mthca_vector_page *page, union mthca_vector *vector)
{
	struct mthca_pd *pd = page->memory.pd;

	pthread_mutex_lock(&pd->lock);
	if (page->first_free)
		list_del(&page->link);
	push_vector(page, vector);
	if (--page->used || list_empty(&pd->vector_pages))
		list_add(&pd->vector_pages, &page->link);
	else
		free_page(page);
	pthread_mutex_unlock(&pd->lock);
}

void mthca_free_idle_vectors(struct mthca_pd *pd)
{
	struct mthca_vector_page *page, *next;

	pthread_mutex_lock(&pd->lock);
	list_for_each_safe(&pd->vector_pages, page, next, link) {
		if (!page->used) {
			list_del(&page->link);
			free_page(page);
		}
	}
	pthread_mutex_unlock(&pd->lock);
}

static int encode_vector(struct mthca_address *address, struct mthca_pd *pd,
			 const struct ibv_ah_attr *attr)
{
	struct mthca_context *context = to_mthca(pd->ibpd.context);
	struct mthca_link link = { context->limits.memfree, context->card.rate_codes };
	struct mthca_excess excess;

	if (mthca_check_port(context, "port_num", attr->port_num))
		return errno;

	link.speed = READ_ONCE(context->status->port_speeds[attr->port_num - 1]);
	if (mthca_vector_encode(address, attr, &link, context->card.gids, attr->port_num, pd->pdn,
				&excess))
		return mthca_refuse_excess(context, &excess);
	return 0;
}

struct ibv_ah *mthca_create_ah(struct ibv_pd *ibpd, struct ibv_ah_attr *attr)
{
	struct mthca_pd *pd = to_mthca_pd(ibpd)->real;
	struct mthca_address address;
	struct mthca_ah *ah;
	int err;

	if (encode_vector(&address, pd, attr))
		return NULL;

	ah = calloc(1, sizeof(*ah));
	if (!ah)
		return NULL;

	if (to_mthca(ibpd->context)->limits.memfree) {
		ah->av.copy = address;
		return &ah->ibah;
	}

	err = mthca_before_growth(sizeof(address), take_vector(pd, ah));
	if (err) {
		free(ah);
		return mthca_null(err);
	}

	ah->vector->address = address;
	ah->av.key = cpu_to_be32(ah->page->memory.mr.ibv_mr.lkey);
	ah->av.address = cpu_to_be64((uintptr_t)ah->vector);
	return &ah->ibah;
}

int mthca_destroy_ah(struct ibv_ah *ibah)
{
	struct mthca_ah *ah = to_mthca_ah(ibah);

	if (ah->page)
		return_vector(ah->page, ah->vector);
	free(ah);
	return 0;
}
