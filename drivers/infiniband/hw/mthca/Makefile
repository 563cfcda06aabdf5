# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

# Built on its own, the driver is a module whatever the kernel's configuration.
ifneq ($(KBUILD_EXTMOD),)
ifeq ($(filter 6.1 6.12,$(VERSION).$(PATCHLEVEL)),)
$(error ib_mthca builds for Linux 6.1 and 6.12, and these headers are of $(KERNELVERSION))
endif
CONFIG_INFINIBAND_MTHCA := m
ccflags-y += -I$(src)/../../../../include -DCONFIG_INFINIBAND_MTHCA_DEBUG=1
endif

# For compat.h
ccflags-y += $(if $(filter 6.1,$(VERSION).$(PATCHLEVEL)),-DMTHCA_LINUX_6_1)
ccflags-y += $(if $(wildcard $(srctree)/include/rdma/iter.h),-DMTHCA_HAVE_RDMA_ITER_H)
ccflags-y += $(shell grep -qs pre_destroy_cq $(srctree)/include/rdma/ib_verbs.h && \
		     echo -DMTHCA_HAVE_PRE_DESTROY_CQ)

obj-$(CONFIG_INFINIBAND_MTHCA) += ib_mthca.o

# From the bottom up; each layer calls only those before it.
ib_mthca-y := chip.o log.o mtu.o params.o

# Firmware
ib_mthca-y += bus.o caps.o cmd.o cmd_names.o

# Resources
ib_mthca-y += buf.o eq.o mtt.o numbers.o profile.o queue_mem.o records.o \
	      region.o sync.o table.o
ib_mthca-y += hca_events.o hca_firmware.o hca_resources.o hca_tables.o

# Queues, on plain memory
ib_mthca-y += address.o cq_queue.o geometry.o srq_queue.o wq.o wqe.o

# Verbs
ib_mthca-y += ah.o fast_reg.o mad.o mcast.o mr.o pd.o port.o srq.o ucontext.o
ib_mthca-y += cq.o cq_debugfs.o cq_memory.o cq_poll.o cq_resize.o cq_wqs.o
ib_mthca-y += qp.o qp_context.o qp_state.o recv.o send.o send_raw.o
ib_mthca-y += async.o device_attr.o restrack.o stats.o sysfs.o verbs.o

# Lifecycle
ib_mthca-$(CONFIG_NET_DEVLINK) += devlink.o
ib_mthca-y += health.o main.o naming.o recovery.o reset.o stages.o
