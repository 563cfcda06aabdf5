// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * While this module is loaded a network interface does not poll, so that its
 * completions pile up in its CQs.
 */
#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/rtnetlink.h>

static char *interface = "";
module_param(interface, charp, 0444);
MODULE_PARM_DESC(interface, "an interface that is up, and stays up meanwhile");

static struct net_device *netdev;

static int __init napi_hold_init(void)
{
	struct napi_struct *napi;

	rtnl_lock();
	netdev = __dev_get_by_name(&init_net, interface);
	if (!netdev || !netif_running(netdev)) {
		rtnl_unlock();
		pr_err("napi_hold: no interface \"%s\" is up\n", interface);
		return -ENODEV;
	}
	dev_hold(netdev);
	list_for_each_entry(napi, &netdev->napi_list, dev_list)
		napi_disable(napi);
	rtnl_unlock();
	return 0;
}

static void __exit napi_hold_exit(void)
{
	struct napi_struct *napi;

	rtnl_lock();
	list_for_each_entry(napi, &netdev->napi_list, dev_list) {
		napi_enable(napi);
		/* The event that would have scheduled it has come and gone. */
		local_bh_disable();
		napi_schedule(napi);
		local_bh_enable();
	}
	dev_put(netdev);
	rtnl_unlock();
}

module_init(napi_hold_init);
module_exit(napi_hold_exit);
MODULE_DESCRIPTION("Holds up an interface's polling");
MODULE_LICENSE("Dual BSD/GPL");
