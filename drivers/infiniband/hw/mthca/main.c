// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The PCI driver for Mellanox InfiniHost adapters. */

#include <linux/debugfs.h>
#include <linux/module.h>

#include "compat.h"
#include "devlink.h"
#include "params.h"
#include "verbs/verbs.h"

static struct dentry *debugfs_root;

static int check_bars(struct pci_dev *pdev)
{
	if (!(pci_resource_flags(pdev, MTHCA_BAR_CONTROL) & IORESOURCE_MEM) ||
	    pci_resource_len(pdev, MTHCA_BAR_CONTROL) != MTHCA_CONTROL_SIZE) {
		pci_err(pdev, "BAR 0 is not 1 MiB of memory: %pR\n",
			&pdev->resource[MTHCA_BAR_CONTROL]);
		return -ENODEV;
	}
	if (!(pci_resource_flags(pdev, MTHCA_BAR_UAR) & IORESOURCE_MEM)) {
		pci_err(pdev, "BAR 2, which has the doorbells, is missing\n");
		return -ENODEV;
	}
	return 0;
}

/*
 * Cards are probed in parallel, and the PCI core takes a bridge for enabled as
 * soon as another card's probe has begun to enable it.
 */
static int enable_function(struct pci_dev *pdev)
{
	static DEFINE_MUTEX(bridges_lock);
	int err;

	mutex_lock(&bridges_lock);
	err = pcim_enable_device(pdev);
	mutex_unlock(&bridges_lock);
	return err;
}

static int claim_function(struct mthca_card *card)
{
	struct pci_dev *pdev = card->pdev;
	int err;

	err = check_bars(pdev) ?: enable_function(pdev) ?:
	      pcim_request_all_regions(pdev, KBUILD_MODNAME);
	if (err)
		return err;

	dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	dma_set_max_seg_size(&pdev->dev, SZ_2G);

	/*
	 * Boot firmware, or the kernel before a kexec, may have left it running.
	 * This is also how each reset leaves it.
	 */
	pci_clear_master(pdev);
	pci_intx(pdev, false);
	mthca_save_config(pdev, &card->config);

	card->control = pcim_iomap(pdev, MTHCA_BAR_CONTROL, 0);
	return card->control ? 0 : -ENOMEM;
}

static void add_debugfs(struct mthca_card *card)
{
	card->debugfs = debugfs_create_dir(pci_name(card->pdev), debugfs_root);
	debugfs_create_u32("cmd_timeout_ms", 0600, card->debugfs, &card->cmd_timeout_ms);
	debugfs_create_u32("reset_backoff", 0600, card->debugfs, &card->health.failures);
}

static void destroy_queue(void *queue)
{
	destroy_workqueue(queue);
}

static struct mthca_card *alloc_card(struct pci_dev *pdev, const struct mthca_chip *chip)
{
	struct mthca_card *card = devm_kzalloc(&pdev->dev, sizeof(*card), GFP_KERNEL);
	struct workqueue_struct *queue;

	if (!card)
		return NULL;

	/* Storage waits for the resets that run on this. */
	queue = alloc_workqueue("mthca_reset", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	if (!queue || devm_add_action_or_reset(&pdev->dev, destroy_queue, queue))
		return NULL;

	card->pdev = pdev;
	card->chip = chip;
	card->cmd_timeout_ms = MTHCA_CMD_TIMEOUT_MS;
	card->health.recovery_queue = queue;
	mutex_init(&card->lock);
	mutex_init(&card->hca_lock);
	mthca_health_init(card);
	mthca_recovery_init(card);
	return card;
}

static void mthca_remove(struct pci_dev *pdev)
{
	struct mthca_card *card = pci_get_drvdata(pdev);

	mthca_card_take_down(card);
	mthca_devlink_remove(card);
	debugfs_remove(card->debugfs);
	mthca_instance_release(card->hca, card->dev);
}

static int mthca_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct mthca_card *card;
	int err;

	/* The driver is of no use for an ID that was added through new_id. */
	id = pci_match_id(mthca_pci_ids, pdev);
	if (!id)
		return -ENODEV;

	card = alloc_card(pdev, mthca_chip_of(id));
	if (!card)
		return -ENOMEM;
	pci_set_drvdata(pdev, card);

	err = claim_function(card);
	if (err)
		return err;

	card->hca = mthca_instance_alloc(card, &mthca_params.defaults);
	if (!card->hca)
		return -ENOMEM;

	err = mthca_devlink_add(card);
	if (err) {
		mthca_instance_release(card->hca, NULL);
		return err;
	}
	add_debugfs(card);

	mthca_naming_enter(card);
	err = mthca_card_bring_up(card);
	mthca_naming_leave(card);
	if (err)
		mthca_remove(pdev);
	else
		mthca_devlink_started(card);
	return err;
}

static void mthca_shutdown(struct pci_dev *pdev)
{
	mthca_card_park(pci_get_drvdata(pdev), NULL, true);
}

static int mthca_suspend(struct device *dev)
{
	mthca_card_flush_programs(dev_get_drvdata(dev));
	mthca_card_park(dev_get_drvdata(dev), NULL, false);
	return 0;
}

static int mthca_resume(struct device *dev)
{
	return mthca_card_unpark(dev_get_drvdata(dev), false);
}

static DEFINE_SIMPLE_DEV_PM_OPS(mthca_pm_ops, mthca_suspend, mthca_resume);

static pci_ers_result_t mthca_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	bool for_good = state == pci_channel_io_perm_failure;

	mthca_card_park(pci_get_drvdata(pdev), "PCI error", for_good);
	return for_good ? PCI_ERS_RESULT_DISCONNECT : PCI_ERS_RESULT_NEED_RESET;
}

static pci_ers_result_t mthca_slot_reset(struct pci_dev *pdev)
{
	return mthca_card_unpark(pci_get_drvdata(pdev), true) ? PCI_ERS_RESULT_DISCONNECT :
								PCI_ERS_RESULT_RECOVERED;
}

static void mthca_reset_prepare(struct pci_dev *pdev)
{
	pci_info(pdev, "stopping the card for a reset by the PCI core\n");
	mthca_card_park(pci_get_drvdata(pdev), NULL, false);
}

static void mthca_reset_done(struct pci_dev *pdev)
{
	mthca_card_unpark_soon(pci_get_drvdata(pdev));
}

static const struct pci_error_handlers mthca_error_handlers = {
	.error_detected = mthca_error_detected,
	.slot_reset = mthca_slot_reset,
	.reset_prepare = mthca_reset_prepare,
	.reset_done = mthca_reset_done,
};

static struct pci_driver mthca_driver = {
	.name = KBUILD_MODNAME,
	.id_table = mthca_pci_ids,
	.probe = mthca_probe,
	.remove = mthca_remove,
	.shutdown = mthca_shutdown,
	.dev_groups = mthca_health_groups,
	.err_handler = &mthca_error_handlers,
	.driver.pm = pm_sleep_ptr(&mthca_pm_ops),
	.driver.probe_type = PROBE_PREFER_ASYNCHRONOUS,
};

static int __init mthca_init(void)
{
	int err;

	mthca_params_correct();
	err = mthca_release_init();
	if (err)
		return err;
	err = mthca_affinity_register();
	if (err)
		goto exit_release;
	err = mthca_verbs_module_init();
	if (err)
		goto unregister_affinity;

	debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	err = pci_register_driver(&mthca_driver);
	if (!err)
		return 0;

	debugfs_remove(debugfs_root);
	mthca_verbs_module_exit();
unregister_affinity:
	mthca_affinity_unregister();
exit_release:
	mthca_release_exit();
	return err;
}

static void __exit mthca_exit(void)
{
	pci_unregister_driver(&mthca_driver);
	debugfs_remove(debugfs_root);
	mthca_verbs_module_exit();
	mthca_affinity_unregister();
	mthca_release_exit();
}

module_init(mthca_init);
module_exit(mthca_exit);

MODULE_DESCRIPTION("Driver for Mellanox InfiniHost InfiniBand adapters");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_VERSION("2.6.0");
