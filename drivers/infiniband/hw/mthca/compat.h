/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The driver is written for the newest kernel, and this makes older ones look
 * like it.  The Makefile finds out what the headers have.
 */
#ifndef MTHCA_COMPAT_H
#define MTHCA_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/netlink.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#ifdef MTHCA_HAVE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

#ifndef MTHCA_HAVE_PCI_IRQ_INTX
#define PCI_IRQ_INTX			PCI_IRQ_LEGACY
#endif

/* Before that function, pcim_enable_device() made the plain one managed. */
#ifndef MTHCA_HAVE_PCIM_ALL_REGIONS
#define pcim_request_all_regions	pci_request_regions
#endif

#ifndef MTHCA_HAVE_DFL_WQ
#define system_dfl_wq			system_unbound_wq
#endif

#ifndef MTHCA_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef MTHCA_HAVE_ZAP_SPECIAL
#define zap_special_vma_range		zap_vma_ptes
#endif

#ifndef MTHCA_HAVE_VM_FLAGS_CLEAR
#define vm_flags_clear(vma, flags)	((vma)->vm_flags &= ~(flags))
#endif

#ifndef MTHCA_HAVE_UMEM_GET_VA
#define ib_umem_get_va			ib_umem_get
#endif

#ifndef MTHCA_HAVE_VALIDATE_UDATA
static inline int _ib_copy_validate_udata_in(struct ib_udata *udata, void *request, size_t size,
					     size_t least)
{
	return ib_copy_from_udata(request, udata, size);
}
#endif

#ifndef MTHCA_HAVE_RESPOND_UDATA
#define _ib_respond_udata		ib_copy_to_udata
#endif

#ifndef MTHCA_HAVE_NO_UDATA_IO
static inline int ib_no_udata_io(struct ib_udata *udata)
{
	return udata && (udata->inlen || udata->outlen) ? -EINVAL : 0;
}
#endif

#ifdef MTHCA_HAVE_CQ_BUNDLE
#define mthca_cq_call			uverbs_attr_bundle
#define mthca_cq_call_udata(call)	(&(call)->driver_udata)
#else
#define mthca_cq_call			ib_udata
#define mthca_cq_call_udata(call)	(call)
#endif

/* The older operation also serves ib_resize_cq(), and then has no udata. */
#ifdef MTHCA_HAVE_RESIZE_USER_CQ
#define mthca_cqe_count			unsigned int
#else
#define mthca_cqe_count			int
#define resize_user_cq			resize_cq
#endif

/* The parameter of reg_user_mr that comes before its udata. */
#ifdef MTHCA_HAVE_DMA_HANDLE
#define MTHCA_DMA_HANDLE		struct ib_dmah *dmah,
#define mthca_has_dma_handle()		dmah
#else
#define MTHCA_DMA_HANDLE
#define mthca_has_dma_handle()		false
#endif

static inline void mthca_set_pre_destroy_cq(struct ib_device *ibdev, int (*op)(struct ib_cq *cq))
{
#ifdef MTHCA_HAVE_PRE_DESTROY_CQ
	ibdev->ops.pre_destroy_cq = op;
#endif
}

#ifdef MTHCA_HAVE_DEVLINK_DRIVER_NAME
#define mthca_devlink_name_driver(req)	devlink_info_driver_name_put(req, KBUILD_MODNAME)
#else
#define mthca_devlink_name_driver(req)	((void)(req), 0)
#endif

#ifdef MTHCA_HAVE_DEVLINK_FEATURES
#define mthca_devlink_allow_reload(devlink) devlink_set_features(devlink, DEVLINK_F_RELOAD)
#else
#define mthca_devlink_allow_reload(devlink) ((void)(devlink))
#endif

/* A driver could set its parameters' values only before it registered. */
#ifdef MTHCA_HAVE_DEVL_PARAMS
#define MTHCA_CAN_CORRECT_PARAMS	true
#else
#define MTHCA_CAN_CORRECT_PARAMS	false
#define devl_params_register		devlink_params_register
#define devl_params_unregister		devlink_params_unregister
#define devl_param_driverinit_value_get	devlink_param_driverinit_value_get
#define devl_param_driverinit_value_set	devlink_param_driverinit_value_set
#endif

/* The last parameters of a devlink parameter's get and set. */
#ifdef MTHCA_HAVE_PARAM_GET_EXTACK
#define MTHCA_GET_EXTACK(...)		__VA_ARGS__, struct netlink_ext_ack *extack
#else
#define MTHCA_GET_EXTACK(...)		__VA_ARGS__
#endif

#ifdef MTHCA_HAVE_PARAM_SET_EXTACK
#define MTHCA_SET_EXTACK(...)		__VA_ARGS__, struct netlink_ext_ack *extack
#define mthca_set_param_error(text)	NL_SET_ERR_MSG_MOD(extack, text)
#else
#define MTHCA_SET_EXTACK(...)		__VA_ARGS__
#define mthca_set_param_error(text)	pr_info(KBUILD_MODNAME ": %s\n", text)
#endif

/* Its value went to validation, and to devlink, as a copy. */
#ifdef MTHCA_HAVE_PARAM_VALUE_POINTER
#define MTHCA_PARAM_VALUE(name)		union devlink_param_value *(name)
#define mthca_param_value_in(value)	(value)
#define mthca_param_value_out(value)	(value)
#else
#define MTHCA_PARAM_VALUE(name)		union devlink_param_value name
#define mthca_param_value_in(value)	(&(value))
#define mthca_param_value_out(value)	(*(value))
#endif

/* Without room for a message in the acknowledgment, the log has it. */
#ifndef NL_SET_ERR_MSG_FMT_MOD
#define NL_SET_ERR_MSG_FMT_MOD(extack, format, ...) do {			\
	pr_info(KBUILD_MODNAME ": " format "\n", ##__VA_ARGS__);		\
	NL_SET_ERR_MSG_MOD(extack, "The value is beyond the card's limit; see the kernel's log"); \
} while (0)
#endif

#ifdef MTHCA_HAVE_GRACE_ARGUMENT
#define mthca_health_reporter_create(devlink, ops, priv) \
	devlink_health_reporter_create(devlink, ops, 0, priv)
#else
#define mthca_health_reporter_create	devlink_health_reporter_create
#endif

#endif
