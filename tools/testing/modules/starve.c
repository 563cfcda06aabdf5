// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Stands between the driver and each function that it gets a resource from, and
 * fails the call that a test asks for.  It also notes the calls that may start I/O to
 * get their memory.  harness/starve.py links the driver to it.
 */
#include <linux/cpuhotplug.h>
#include <linux/dmapool.h>
#include <linux/jhash.h>
#include <linux/mm.h>
#include <linux/pci.h>
#include <linux/sched/mm.h>
#include <linux/stacktrace.h>
#include <net/devlink.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_umem.h>

#include "kit_command.h"

/* No C code calls what is exported here. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wmissing-declarations"

#define MAX_CALLS	4000
#define FRAMES		6

static struct call {
	const char *function;
	unsigned long caller;
	u32 stack;
	bool starts_io;
} calls[MAX_CALLS];

static atomic_t made, mappings;
static int victim;
/* The last instance that each card has had, by its bus. */
static struct devlink *devlinks[U8_MAX + 1];
static DECLARE_COMPLETION(devlink_locked);
static DECLARE_COMPLETION(devlink_wanted);

static bool starts_io(gfp_t gfp)
{
	return current_gfp_context(gfp) & __GFP_IO;
}

static noinline bool must_fail(const char *function, unsigned long caller, gfp_t gfp)
{
	unsigned long frames[FRAMES] = {};
	int number = atomic_inc_return(&made);

	stack_trace_save(frames, FRAMES, 2);
	if (number <= MAX_CALLS)
		calls[number - 1] = (struct call){ function, caller,
						   jhash(frames, sizeof(frames), 0),
						   starts_io(gfp) };
	return number == READ_ONCE(victim);
}

/* On x86-64 one prototype passes on the arguments of all these functions. */
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h, long i

static long forward(const char *name, unsigned long caller, void *function, long failure,
		    gfp_t gfp, PARAMETERS)
{
	long (*real)(PARAMETERS) = function;
	long result = must_fail(name, caller, gfp) ? failure : real(a, b, c, d, e, f, g, h, i);

	if (result && function == pci_iomap_range)
		atomic_inc(&mappings);
	if (result && function == devlink_alloc_ns)
		devlinks[to_pci_dev((struct device *)d)->bus->number] = (void *)result;
	return result;
}

/* @gfp is the parameter that has the function's flags. */
#define STARVE_GFP(function, failure, gfp)						\
long starve_##function(PARAMETERS)							\
{											\
	return forward(#function, _RET_IP_, function, failure, (gfp_t)(gfp),		\
		       a, b, c, d, e, f, g, h, i);					\
}											\
EXPORT_SYMBOL_GPL(starve_##function)

#define STARVE(function, failure) STARVE_GFP(function, failure, GFP_KERNEL)

STARVE_GFP(__kmalloc_noprof, 0, b);
STARVE_GFP(__kmalloc_cache_noprof, 0, b);
STARVE(__kvmalloc_node_noprof, 0);
STARVE(devm_kmalloc, 0);
STARVE(dma_alloc_attrs, 0);
STARVE(dma_pool_create, 0);
STARVE_GFP(dma_pool_alloc, 0, b);
STARVE(alloc_workqueue, 0);
STARVE_GFP(__xa_insert, -ENOMEM, d);
STARVE_GFP(__xa_alloc, -ENOMEM, e);
STARVE_GFP(ida_alloc_range, -ENOMEM, d);
STARVE(__devm_add_action, -ENOMEM);
STARVE(pcim_enable_device, -ENOMEM);
STARVE(pcim_request_all_regions, -EBUSY);
STARVE(pcim_iomap, 0);
STARVE(pci_iomap_range, 0);
STARVE(pci_alloc_irq_vectors, -ENOMEM);
STARVE(request_threaded_irq, -ENOMEM);
STARVE(devlink_alloc_ns, 0);
STARVE(devlink_health_reporter_create, -ENOMEM);
STARVE(devl_params_register, -ENOMEM);
STARVE(devl_resource_register, -ENOMEM);
STARVE(_ib_alloc_device, 0);
STARVE(ib_register_device, -ENOMEM);
STARVE(ib_register_client, -ENOMEM);
STARVE(__cpuhp_state_add_instance, -ENOMEM);
STARVE(__ib_alloc_pd, -ENOMEM);
STARVE(__ib_create_cq, -ENOMEM);
STARVE(ib_alloc_mr, -ENOMEM);
STARVE(ib_create_qp_kernel, -ENOMEM);
STARVE(ib_register_mad_agent, -ENOMEM);
STARVE(ib_create_send_mad, -ENOMEM);
STARVE(rdma_create_ah, -ENOMEM);
STARVE(rdma_alloc_hw_stats_struct, 0);
STARVE(ib_umem_get, -ENOMEM);
STARVE(vmf_insert_pfn_prot, VM_FAULT_OOM);
STARVE(vm_insert_page, -ENOMEM);
STARVE_GFP(get_zeroed_page_noprof, 0, a);
STARVE(debugfs_create_dir, -ENOMEM);

void starve_pci_iounmap(struct pci_dev *pdev, void __iomem *address)
{
	atomic_dec(&mappings);
	pci_iounmap(pdev, address);
}
EXPORT_SYMBOL_GPL(starve_pci_iounmap);

/* Report on the calls so far, and count afresh.  Call @nth will fail, unless it is 0. */
static int do_restart(struct kit_request *req)
{
	int count = atomic_xchg(&made, 0);
	bool list = kit_arg(req, "list", 0);

	kit_report(req, "struck", victim && count >= victim);
	kit_report(req, "mappings", atomic_read(&mappings));
	WRITE_ONCE(victim, kit_arg(req, "nth", 0));
	for (int i = 0; list && i < min(count, MAX_CALLS); i++)
		kit_print(req, "call%d: %s %pS %x%s\n", i + 1, calls[i].function,
			  (void *)calls[i].caller, calls[i].stack,
			  calls[i].starts_io ? " I/O" : "");
	return count > MAX_CALLS && list ? -E2BIG : 0;
}

/* Keep a card's devlink lock, as a task in reclaim would, until "unlock_devlink". */
static int do_lock_devlink(struct kit_request *req)
{
	struct devlink *devlink = devlinks[(u8)kit_arg(req, "bus", 0)];
	int err;

	if (!devlink)
		return -ENODEV;

	devl_lock(devlink);
	complete(&devlink_locked);
	err = wait_for_completion_interruptible(&devlink_wanted);
	devl_unlock(devlink);
	return err;
}

static int do_await_devlink(struct kit_request *req)
{
	return wait_for_completion_interruptible(&devlink_locked);
}

static int do_unlock_devlink(struct kit_request *req)
{
	complete(&devlink_wanted);
	return 0;
}

static const struct kit_command commands[] = {
	{ "restart", do_restart }, { "lock_devlink", do_lock_devlink },
	{ "await_devlink", do_await_devlink }, { "unlock_devlink", do_unlock_devlink },
	{}
};

static struct dentry *folder;

static int __init starve_init(void)
{
	folder = kit_serve(commands);
	return 0;
}

static void __exit starve_exit(void)
{
	debugfs_remove(folder);
}

module_init(starve_init);
module_exit(starve_exit);
MODULE_DESCRIPTION("Fails the InfiniHost driver's allocations, for tests");
MODULE_LICENSE("Dual BSD/GPL");
