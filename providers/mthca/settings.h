/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the environment sets for a process. */
#ifndef MTHCA_SETTINGS_H
#define MTHCA_SETTINGS_H

#define MTHCA_MTU_AUTO U32_MAX

struct mthca_settings {
	u32 default_cq_depth;
	bool cq_autosize;
	u32 mtu_cap;		/* in bytes, or 0 for none, or MTHCA_MTU_AUTO */
	bool logs;		/* these two are rdma-core's */
	bool has_log_file;
};

const struct mthca_settings *mthca_settings(void);

#endif
