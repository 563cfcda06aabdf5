# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# Built on its own, the driver is a module whatever the kernel's configuration.
ifneq ($(KBUILD_EXTMOD),)
ifneq ($(shell expr $(VERSION) \* 1000 + $(PATCHLEVEL) \< 6001),0)
$(error ib_mthca needs Linux 6.1 or later, and these headers are of $(KERNELVERSION))
endif
CONFIG_INFINIBAND_MTHCA := m
ccflags-y += -I$(src)/../../../../include -DCONFIG_INFINIBAND_MTHCA_DEBUG=1
endif

# For compat.h: define MTHCA_HAVE_$1 if the kernel's header $2 matches $3.
# Vendors backport, so no version number would tell.
mthca-have = $(if $(shell grep -Plzs '$(strip $3)' $(srctree)/include/$(strip $2)),-DMTHCA_HAVE_$1)
mthca-features := \
	$(call mthca-have,CQ_BUNDLE, rdma/ib_verbs.h, \*create_cq\W[^;]*uverbs_attr_bundle) \
	$(call mthca-have,DEVL_PARAMS, net/devlink.h, devl_param_driverinit_value_set) \
	$(call mthca-have,DEVLINK_DRIVER_NAME, net/devlink.h, devlink_info_driver_name_put) \
	$(call mthca-have,DEVLINK_FEATURES, net/devlink.h, devlink_set_features) \
	$(call mthca-have,DFL_WQ, linux/workqueue.h, system_dfl_wq) \
	$(call mthca-have,DMA_HANDLE, rdma/ib_verbs.h, \*reg_user_mr\W[^;]*ib_dmah) \
	$(call mthca-have,GRACE_ARGUMENT, net/devlink.h, devlink_health_reporter_create[^;]*graceful) \
	$(call mthca-have,HRTIMER_SETUP, linux/hrtimer.h, void hrtimer_setup\W) \
	$(call mthca-have,NO_UDATA_IO, rdma/uverbs_ioctl.h, int ib_no_udata_io) \
	$(call mthca-have,PARAM_GET_EXTACK, net/devlink.h, \*get\W[^;]*gset_ctx[^;]*extack) \
	$(call mthca-have,PARAM_SET_EXTACK, net/devlink.h, \*set\W[^;]*gset_ctx[^;]*extack) \
	$(call mthca-have,PARAM_VALUE_POINTER, net/devlink.h, \*validate\W[^;]*param_value \*) \
	$(call mthca-have,PCI_IRQ_INTX, linux/pci.h, define PCI_IRQ_INTX) \
	$(call mthca-have,PCIM_ALL_REGIONS, linux/pci.h, pcim_request_all_regions) \
	$(call mthca-have,PRE_DESTROY_CQ, rdma/ib_verbs.h, pre_destroy_cq) \
	$(call mthca-have,RDMA_ITER_H, rdma/iter.h, ib_block_iter) \
	$(call mthca-have,RESIZE_USER_CQ, rdma/ib_verbs.h, resize_user_cq) \
	$(call mthca-have,RESPOND_UDATA, rdma/uverbs_ioctl.h, _ib_respond_udata) \
	$(call mthca-have,UMEM_GET_VA, rdma/ib_umem.h, ib_umem_get_va) \
	$(call mthca-have,VALIDATE_UDATA, rdma/uverbs_ioctl.h, _ib_copy_validate_udata_in) \
	$(call mthca-have,VM_FLAGS_CLEAR, linux/mm.h, vm_flags_clear) \
	$(call mthca-have,ZAP_SPECIAL, linux/mm.h, zap_special_vma_range)
ccflags-y += $(mthca-features) -I$(src)

obj-$(CONFIG_INFINIBAND_MTHCA) += ib_mthca.o

# From the bottom up; each layer calls only those before it.
ib_mthca-y := chip.o log.o mtu.o params.o
ib_mthca-y += $(addprefix fw/, \
	bus.o caps.o cmd.o cmd_names.o commands.o)
ib_mthca-y += $(addprefix res/, \
	affinity.o buf.o db_records.o eq.o hca_firmware.o hca_resources.o \
	hca_tables.o icm.o interrupts.o mpt.o mtt.o numbers.o profile.o \
	queue_mem.o tpt_sync.o)
ib_mthca-y += $(addprefix queue/, \
	address.o address_decode.o cq_queue.o flush.o geometry.o limits.o \
	segments.o srq_queue.o wq.o wq_outcomes.o wqe.o)
ib_mthca-y += $(addprefix verbs/device/, \
	attributes.o dev.o doorbells.o mad.o port.o status.o ucontext.o)
ib_mthca-y += $(addprefix verbs/memory/, \
	consumers.o context_memory.o fast_reg.o loopback.o mr.o pd.o trial.o)
ib_mthca-y += $(addprefix verbs/cq/, \
	cq.o cq_arm.o cq_debugfs.o cq_end.o cq_flush.o cq_memory.o cq_poll.o \
	cq_recovery.o cq_resize.o cq_resize_user.o cq_resume_user.o \
	cq_sizing.o cq_wqs.o)
ib_mthca-y += $(addprefix verbs/qp/, \
	ah.o mcast.o qp.o qp_context.o qp_events.o qp_recovery.o qp_state.o \
	recv.o send.o send_keys.o send_rare.o send_raw.o srq.o)
ib_mthca-y += $(addprefix verbs/, \
	async.o device_attr.o handover.o programs.o restrack.o stats.o \
	sysfs.o verbs.o)
ib_mthca-$(CONFIG_INFINIBAND_USER_ACCESS) += verbs/provider.o
ib_mthca-y += health.o instance.o main.o naming.o recovery.o reset.o stages.o
ib_mthca-$(CONFIG_NET_DEVLINK) += devlink.o devlink_health.o devlink_params.o \
	devlink_resources.o

-include $(src)/tests/Makefile
