// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Being chosen by libibverbs.  It tries a match by the driver's id first, and only our module
 * gives one.  Whenever this provider declines, libmthca takes the card by its PCI id.
 */

#include <dlfcn.h>

#include "context.h"

/*
 * The structures that libibverbs shares with a provider can differ between two releases that
 * load the same file.  Only the library's real name tells which release it is.
 */
static bool serves_this_release(void)
{
	static const char ending[] = "." MTHCA_RDMA_CORE;
	char *path = NULL;
	Dl_info library;
	bool same;

	if (dladdr(verbs_register_driver, &library))
		path = realpath(library.dli_fname, NULL);
	same = path && strlen(path) >= strlen(ending) &&
	       !strcmp(path + strlen(path) - strlen(ending), ending);
	free(path);
	return same;
}

static bool match_device(struct verbs_sysfs_dev *sysfs)
{
	return serves_this_release() && sysfs->match;
}

static struct verbs_device *alloc_device(struct verbs_sysfs_dev *sysfs)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void free_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent matches[] = {
	VERBS_DRIVER_ID(RDMA_DRIVER_MTHCA),
	{}
};

static const struct verbs_device_ops device_ops = {
	.name = "infinihost",
	.match_min_abi_version = MTHCA_UVERBS_ABI_VERSION,
	.match_max_abi_version = MTHCA_UVERBS_ABI_VERSION,
	.match_table = matches,
	.match_device = match_device,
	.alloc_device = alloc_device,
	.uninit_device = free_device,
	.alloc_context = mthca_alloc_context,
};

PROVIDER_DRIVER(infinihost, device_ops);
