// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes one mistake on loading, to show that the debug kernel reports it. */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/slab.h>

static char *mistake = "";
module_param(mistake, charp, 0444);
MODULE_PARM_DESC(mistake, "warn, overflow, shift, lock-order, unmap or leak");

static int beyond = 32;
module_param(beyond, int, 0);
MODULE_PARM_DESC(beyond, "a number that the compiler cannot know");

static DEFINE_MUTEX(first);
static DEFINE_MUTEX(second);

static void lock_both(struct mutex *outer, struct mutex *inner)
{
	guard(mutex)(outer);
	guard(mutex)(inner);
}

static int __init misbehave_init(void)
{
	if (!strcmp(mistake, "warn")) {
		WARN_ON(beyond);
	} else if (!strcmp(mistake, "overflow")) {
		char *bytes = kzalloc(beyond - 1, GFP_KERNEL);

		if (bytes)
			READ_ONCE(bytes[beyond - 1]);
		kfree(bytes);
	} else if (!strcmp(mistake, "shift")) {
		pr_info("misbehave: %u\n", 1U << beyond);
	} else if (!strcmp(mistake, "lock-order")) {
		lock_both(&first, &second);
		lock_both(&second, &first);
	} else if (!strcmp(mistake, "unmap")) {
		struct pci_dev *pdev = pci_get_device(PCI_ANY_ID, PCI_ANY_ID, NULL);

		dma_unmap_page(&pdev->dev, SZ_16M, PAGE_SIZE, DMA_TO_DEVICE);
		pci_dev_put(pdev);
	} else if (!strcmp(mistake, "leak")) {
		/* Several, since an old pointer may hide any one of them. */
		for (int i = 0; i < beyond; i++)
			if (!kzalloc(SZ_1K, GFP_KERNEL))
				return -ENOMEM;
	} else {
		return -EINVAL;
	}
	return 0;
}

static void __exit misbehave_exit(void)
{
}

module_init(misbehave_init);
module_exit(misbehave_exit);
MODULE_DESCRIPTION("Makes mistakes for the debug kernel to find");
MODULE_LICENSE("Dual BSD/GPL");
