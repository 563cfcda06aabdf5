// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The address handles of kernel consumers, who may hold spinlocks. */

#include "ah.h"
#include "verbs/memory/pd.h"

/* The DDR is nearer to the card, but may be hidden or full. */
static int place_in_ddr(struct mthca_dev *dev, struct mthca_ah *ah, gfp_t gfp)
{
	struct mthca_table *table = mthca_dev_table(dev, MTHCA_TABLE_AV);
	struct xarray *avs = &dev->hca->avs.in_ddr;
	unsigned long flags;
	int err;

	if (!mthca_table_writable(table, table->at.size))
		return -ENODEV;

	xa_lock_irqsave(avs, flags);
	err = __xa_alloc(avs, &ah->ddr_index, &ah->address, XA_LIMIT(0, table->at.entries - 1),
			 gfp);
	if (!err)
		mthca_table_write(table, mthca_table_offset(table, ah->ddr_index), &ah->address,
				  sizeof(ah->address));
	xa_unlock_irqrestore(avs, flags);
	if (err)
		return err;

	atomic_inc(&dev->hca->avs.nr_in_ddr);
	/* Before any doorbell for a WQE that names it. */
	wmb();
	ah->av.address = cpu_to_be64(mthca_table_address(table, ah->ddr_index));
	return 0;
}

static int place_in_host(struct mthca_dev *dev, struct mthca_ah *ah, gfp_t gfp)
{
	dma_addr_t dma;

	ah->pooled = dma_pool_alloc(dev->hca->avs.pool, gfp, &dma);
	if (!ah->pooled)
		return -ENOMEM;

	*ah->pooled = ah->address;
	ah->av.address = cpu_to_be64(dma);
	return 0;
}

int mthca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		    struct ib_udata *udata)
{
	gfp_t gfp = init->flags & RDMA_CREATE_AH_SLEEPABLE ? GFP_NOIO : GFP_ATOMIC;
	struct mthca_dev *dev = to_mthca(ibah->device);
	u32 port = rdma_ah_get_port_num(init->ah_attr);
	struct mthca_link link = mthca_link_of(dev, port);
	struct mthca_ah *ah = to_mthca_ah(ibah);
	struct mthca_address *address = &ah->address;
	struct mthca_excess excess;

	if (mthca_vector_encode(address, init->ah_attr, &link, dev->hca->caps.gids, port,
				to_mthca_pd(ibah->pd)->pdn, &excess))
		return mthca_refuse_excess(dev->log, "create_ah", &excess);

	if (dev->limits.memfree) {
		ah->av.copy = *address;
		return 0;
	}

	ah->av.key = cpu_to_be32(ibah->pd->local_dma_lkey);
	return place_in_ddr(dev, ah, gfp) ? place_in_host(dev, ah, gfp) : 0;
}

int mthca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	const struct mthca_address *address = &to_mthca_ah(ibah)->address;
	struct mthca_dev *dev = to_mthca(ibah->device);
	struct mthca_link link;

	link = mthca_link_of(dev, be32_get_bits(address->port, MTHCA_ADDRESS_PORT));
	mthca_address_decode(attr, address, &link, dev->hca->caps.gids);
	return 0;
}

int mthca_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	struct mthca_dev *dev = to_mthca(ibah->device);
	struct mthca_avs *avs = &dev->hca->avs;
	struct mthca_ah *ah = to_mthca_ah(ibah);
	unsigned long irq_flags;

	if (ah->pooled) {
		dma_pool_free(avs->pool, ah->pooled, be64_to_cpu(ah->av.address));
	} else if (!dev->limits.memfree) {
		xa_lock_irqsave(&avs->in_ddr, irq_flags);
		__xa_erase(&avs->in_ddr, ah->ddr_index);
		xa_unlock_irqrestore(&avs->in_ddr, irq_flags);
		atomic_dec(&avs->nr_in_ddr);
	}
	return 0;
}
