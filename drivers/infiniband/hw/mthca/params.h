/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Module parameters, and the settings that each card takes from them. */
#ifndef MTHCA_PARAMS_H
#define MTHCA_PARAMS_H

#include <linux/atomic.h>
#include <linux/types.h>

#define MTHCA_MAX_LOG_SEGMENT 5

/* The table sizes, all powers of two once they have been corrected. */
struct mthca_sizes {
	int num_qp;
	int rdb_per_qp;
	int num_cq;
	int num_mcg;
	int num_mpt;
	int num_mtt;
	int num_udav;
	int fmr_reserved_mtts;
	int log_mtts_per_seg;
};

#define MTHCA_DEFAULT_SIZES {			\
	.num_qp = 1 << 16,			\
	.rdb_per_qp = 4,			\
	.num_cq = 1 << 16,			\
	.num_mcg = 1 << 13,			\
	.num_mpt = 1 << 17,			\
	.num_mtt = 1 << 20,			\
	.num_udav = 1 << 15,			\
	.fmr_reserved_mtts = 1 << 18,		\
	.log_mtts_per_seg = 3,			\
}

enum mthca_fast_reg {
	MTHCA_FAST_REG_OFF,
	MTHCA_FAST_REG_ON,
	/* On, but not for consumers that break with the newer cards' peers. */
	MTHCA_FAST_REG_AUTO,
};

/* What devlink and sysfs can set for one card. */
struct mthca_settings {
	/* These take effect when the card is started. */
	struct mthca_sizes sizes;
	int mtu_cap;
	/* So does this, but it can go between ON and AUTO at any time. */
	enum mthca_fast_reg fast_reg;

	/* These can change at any time.  Until a card has its own, it follows the module. */
	bool has_cq_autosize;
	bool cq_autosize;
	bool has_min_cq_depth;
	u32 min_cq_depth;
};

struct mthca_params {
	struct mthca_settings defaults;
	int msi_x;
	int tune_pci;
	unsigned int comp_vectors;

	/* These can change at any time. */
	int debug_level;
	int fw_cmd_doorbell;
	int catas_reset_disable;
};

extern struct mthca_params mthca_params;

void mthca_params_correct(void);
void mthca_sizes_reconcile(struct mthca_sizes *sizes);
int mthca_parse_size(const char *text, u32 *value);
bool mthca_means_auto(const char *text);
int mthca_fast_reg_parse(const char *text, enum mthca_fast_reg *setting);

#define MTHCA_FAST_REG_RULE "fast_reg must be auto, 0 or 1"

/* The administrator vouches for the peers, and for what cannot be checked. */
static inline bool mthca_fast_reg_is_vouched_for(const struct mthca_settings *card)
{
	return READ_ONCE(card->fast_reg) == MTHCA_FAST_REG_ON;
}

static inline bool mthca_cq_autosize_is_on(const struct mthca_settings *card)
{
	/* Pairs with mthca_set_cq_autosize(). */
	bool own = smp_load_acquire(&card->has_cq_autosize);

	return READ_ONCE((own ? card : &mthca_params.defaults)->cq_autosize);
}

static inline u32 mthca_min_cq_depth(const struct mthca_settings *card)
{
	/* Pairs with mthca_set_min_cq_depth(). */
	bool own = smp_load_acquire(&card->has_min_cq_depth);

	return READ_ONCE((own ? card : &mthca_params.defaults)->min_cq_depth);
}

#endif
