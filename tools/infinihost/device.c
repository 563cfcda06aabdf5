/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the four cards as PCI functions */

#include "qemu/osdep.h"
#include "hw/pci/msi.h"
#include "hw/pci/msix.h"
#include "hw/pci/pci_bridge.h"
#include "hw/pci/pcie.h"
#include "hw/qdev-properties.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "qemu/module.h"
#include "command.h"
#include "memory.h"
#include "qp.h"

#define CLASS_INFINIBAND    0x0c06
#define TOPSPIN_VENDOR_ID   0x1867
#define OLD_SINAI_ID        0x5e8c
#define MAX_VECTORS         32
#define MSIX_TABLE          0x82000
#define MSIX_PENDING        0x82200
#define PM_OFFSET           0x40
#define EXPRESS_OFFSET      0x60
#define AER_OFFSET          0x100
#define FIRST_GUID          0x0002c90200000100ull
#define GUID_STEP           0x10

const IhChip ih_chips[4] = {
    {
        .name = "tavor",
        .description = "MT23108 InfiniHost Mellanox Technologies",
        .board_id = "MT_0030000001",
        .device_id = 0x5a44, .revision = 0xa1, .node_revision = 0xa1,
        .ports = 2, .data_vls = 8, .firmware = { 3, 5, 0 },
        .log_commands = 6, .log_wqes = 16, .wqe_bytes = 1008,
        .extended_qp_bytes = 32, .log_pds = 24,
    }, {
        .name = "arbel-compat",
        .description = "MT25208 InfiniHostEx Mellanox Technologies",
        .board_id = "MT_00B0010001",
        .device_id = 0x6278, .revision = 0xa0, .node_revision = 0xa0,
        .express = true, .needs_gid_filler = true,
        .ports = 2, .data_vls = 8, .firmware = { 4, 8, 200 },
        .log_commands = 6, .log_wqes = 16, .wqe_bytes = 1008,
        .extended_qp_bytes = 32, .log_pds = 24,
    }, {
        .name = "arbel",
        .description = "MT25218 InfiniHostEx Mellanox Technologies",
        .board_id = "MT_0150000001",
        .device_id = 0x6282, .revision = 0xa0, .node_revision = 0xa0,
        .express = true, .mem_free = true, .needs_gid_filler = true,
        .ports = 2, .data_vls = 8, .firmware = { 5, 3, 0 },
        .log_commands = 6, .log_wqes = 14, .wqe_bytes = 496,
        .extended_qp_bytes = 32, .reserved_pds = 4, .log_pds = 23,
    }, {
        .name = "sinai",
        .description = "MT25204 InfiniHostLx Mellanox Technologies",
        .board_id = "MT_03B0120001",
        .device_id = 0x6274, .revision = 0x20, .node_revision = 0xa0,
        .express = true, .mem_free = true, .fast_keys = true,
        .ports = 1, .data_vls = 4, .firmware = { 1, 2, 0 },
        .log_commands = 4, .log_wqes = 14, .wqe_bytes = 496,
        .extended_qp_bytes = 64, .reserved_pds = 4, .log_pds = 23,
    },
};

/* The PCI core sizes the configuration space before our realize runs. */
void ih_choose_chip(IhCard *s, const IhChip *chip)
{
    s->chip = chip;
    if (chip->express) {
        s->parent_obj.cap_present |= QEMU_PCI_CAP_EXPRESS;
    } else {
        s->parent_obj.cap_present &= ~QEMU_PCI_CAP_EXPRESS;
    }
}

uint64_t ih_bar_address(IhCard *s, int bar)
{
    return pci_get_quad(s->parent_obj.config + PCI_BASE_ADDRESS_0 + 4 * bar) &
           ~0xfull;
}

static void reset_core(IhCard *s)
{
    ih_work_cancel(s);
    ih_commands_reset(s);
    ih_firmware_reset(s);
}

static void card_reset(DeviceState *dev)
{
    IhCard *s = INFINIHOST(dev);
    PCIDevice *pci = PCI_DEVICE(dev);

    reset_core(s);
    if (s->chip->express) {
        pci_set_word(pci->config + EXPRESS_OFFSET + PCI_EXP_DEVCTL,
                     PCI_EXP_DEVCTL_READRQ_512B);
        pci_set_word(pci->config + EXPRESS_OFFSET + PCI_EXP_LNKCTL, 0);
        pci_set_word(pci->config + PM_OFFSET + PCI_PM_CTRL, 0);
    } else {
        ih_reset_pcix_capability(pci, false);
    }
}

static PCIDevice *own_bridge(IhCard *s)
{
    PCIDevice *bridge = pci_bridge_get_device(pci_get_bus(PCI_DEVICE(s)));

    return object_dynamic_cast(OBJECT(bridge), TYPE_INFINIHOST_BRIDGE) ? bridge
                                                                       : NULL;
}

void ih_software_reset(IhCard *s)
{
    ih_count(s, IH_RESETS);
    if (s->sw.reset_clears_config) {
        pci_device_reset(own_bridge(s) ?: PCI_DEVICE(s));
        if (own_bridge(s) && s->sw.bridge_needs_order) {
            ih_bridge_demand_order(own_bridge(s));
        }
    } else {
        reset_core(s);
    }
}

/* The BARs stay mapped meanwhile, so that reads can give all ones. */
void ih_set_pulled_out(IhCard *s, bool out)
{
    if (out) {
        reset_core(s);
    } else if (s->pulled_out) {
        pci_device_reset(PCI_DEVICE(s));
    }
    s->pulled_out = out;
}

static void add_express_capability(PCIDevice *pci)
{
    uint8_t *wmask = pci->wmask + EXPRESS_OFFSET;

    pcie_endpoint_cap_v1_init(pci, EXPRESS_OFFSET);
    pcie_cap_fill_link_ep_usp(pci, QEMU_PCI_EXP_LNK_X8, QEMU_PCI_EXP_LNK_2_5GT);
    pcie_cap_deverr_init(pci);
    pci_word_test_and_set_mask(wmask + PCI_EXP_DEVCTL,
                               PCI_EXP_DEVCTL_RELAX_EN | PCI_EXP_DEVCTL_READRQ);
    pci_word_test_and_set_mask(wmask + PCI_EXP_LNKCTL,
                               PCI_EXP_LNKCTL_CCC | PCI_EXP_LNKCTL_ES);
}

static void add_pm_capability(PCIDevice *pci)
{
    pci_add_capability(pci, PCI_CAP_ID_PM, PM_OFFSET, PCI_PM_SIZEOF,
                       &error_abort);
    pci_set_word(pci->config + PM_OFFSET + PCI_PM_PMC, 2);
    pci_set_word(pci->wmask + PM_OFFSET + PCI_PM_CTRL, PCI_PM_CTRL_STATE_MASK);
}

/* Kconfig ensures that the machine has message-signalled interrupts. */
static void add_capabilities(IhCard *s)
{
    PCIDevice *pci = PCI_DEVICE(s);
    bool express = s->chip->express;

    if (express) {
        add_express_capability(pci);
    } else {
        ih_add_pcix_capability(pci, false);
    }
    ih_vpd_add(s);
    msi_init(pci, express ? 0x90 : 0x60, MAX_VECTORS, true, false,
             &error_fatal);
    if (s->msix_vectors) {
        msix_init(pci, s->msix_vectors, &s->registers, 0, MSIX_TABLE,
                  &s->registers, 0, MSIX_PENDING, express ? 0x84 : 0x40,
                  &error_fatal);
        for (unsigned i = 0; i < s->msix_vectors; i++) {
            msix_vector_use(pci, i);
        }
    }
    if (express) {
        add_pm_capability(pci);
    }
    if (s->aer) {
        pcie_aer_init(pci, PCI_ERR_VER, AER_OFFSET, PCI_ERR_SIZEOF,
                      &error_abort);
    }
}

static void add_bars(IhCard *s)
{
    PCIDevice *pci = PCI_DEVICE(s);
    uint8_t plain = PCI_BASE_ADDRESS_MEM_TYPE_64;
    uint8_t prefetch = plain | PCI_BASE_ADDRESS_MEM_PREFETCH;

    memory_region_init_io(&s->registers, OBJECT(s), &ih_register_ops, s,
                          "infinihost-registers", s->bar0_size);
    memory_region_init_io(&s->uars, OBJECT(s), &ih_uar_ops, s,
                          "infinihost-uars", s->bar2_size);
    pci_register_bar(pci, 0, plain, &s->registers);
    if (s->bar2_size) {
        pci_register_bar(pci, 2, prefetch, &s->uars);
    }
    if (!ih_mem_free(s) && !s->hidden_ddr) {
        pci_register_bar(pci, 4, prefetch, &s->ddr);
    }
}

static bool check_properties(IhCard *s, Error **errp)
{
    const struct {
        const char *name;
        bool given, possible;
    } options[] = {
        { "port2", s->ports[1].cable, s->chip->ports > 1 },
        { "hidden-ddr", s->hidden_ddr, !ih_mem_free(s) },
        { "local-memory", s->local_memory, ih_mem_free(s) },
        { "checksum-offload", s->checksum_offload, ih_mem_free(s) },
        { "aer", s->aer, s->chip->express },
        { "old-sinai-id", s->old_sinai_id, !strcmp(s->chip->name, "sinai") },
    };

    for (int i = 0; i < ARRAY_SIZE(options); i++) {
        if (options[i].given && !options[i].possible) {
            error_setg(errp, "card=%s cannot have '%s'", s->chip->name,
                       options[i].name);
            return false;
        }
    }
    if (s->msix_vectors > MAX_VECTORS) {
        error_setg(errp, "msix-vectors is at most %d", MAX_VECTORS);
        return false;
    }
    if (!is_power_of_2(s->bar0_size) || s->bar0_size < MiB ||
        s->bar0_size > GiB) {
        error_setg(errp, "bar0-size is a power of two from 1M to 1G");
        return false;
    }
    if (s->bar2_size && (!is_power_of_2(s->bar2_size) ||
                         s->bar2_size < IH_PAGE_BYTES ||
                         s->bar2_size > IH_UAR_AREA_BYTES)) {
        error_setg(errp, "bar2-size is 0, or a power of two from 4K to 8M");
        return false;
    }
    return true;
}

static void set_identity(IhCard *s)
{
    uint16_t vendor = s->topspin ? TOPSPIN_VENDOR_ID : IH_VENDOR_ID;
    uint16_t device = s->old_sinai_id ? OLD_SINAI_ID : s->chip->device_id;
    uint8_t *config = PCI_DEVICE(s)->config;

    pci_config_set_vendor_id(config, vendor);
    pci_config_set_device_id(config, device);
    pci_config_set_revision(config, s->chip->revision);
    pci_set_word(config + PCI_SUBSYSTEM_VENDOR_ID, vendor);
    pci_set_word(config + PCI_SUBSYSTEM_ID, device);
    if (own_bridge(s)) {
        pci_config_set_vendor_id(own_bridge(s)->config, vendor);
    }
}

static void card_realize(PCIDevice *pci, Error **errp)
{
    ERRP_GUARD();
    static unsigned cards;
    IhCard *s = INFINIHOST(pci);

    if (!check_properties(s, errp)) {
        return;
    }
    if (!ih_mem_free(s)) {
        memory_region_init_ram_nomigrate(&s->ddr, OBJECT(s), "infinihost-ddr",
                                         IH_DDR_BYTES, errp);
        if (*errp) {
            return;
        }
        s->ddr_bytes = memory_region_get_ram_ptr(&s->ddr);
    }
    for (unsigned number = 1; number <= s->chip->ports; number++) {
        if (!ih_port_realize(s, number, errp)) {
            while (--number) {
                ih_port_unrealize(ih_port(s, number));
            }
            return;
        }
    }
    if (!s->guid) {
        s->guid = FIRST_GUID + GUID_STEP * cards++;
    }

    set_identity(s);
    pci_config_set_interrupt_pin(pci->config, 1);
    add_bars(s);
    add_capabilities(s);
    ih_firmware_reset(s);
}

static void card_exit(PCIDevice *pci)
{
    IhCard *s = INFINIHOST(pci);

    reset_core(s);
    for (unsigned number = 1; number <= s->chip->ports; number++) {
        ih_port_unrealize(ih_port(s, number));
    }
    if (s->aer) {
        pcie_aer_exit(pci);
    }
    msix_uninit(pci, &s->registers, &s->registers);
    msi_uninit(pci);
}

/* A link trains to the widest power of two of lanes that all work. */
static void train_link(IhCard *s)
{
    uint8_t *status = PCI_DEVICE(s)->config + EXPRESS_OFFSET + PCI_EXP_LNKSTA;
    unsigned lost = MIN(s->lost_lanes, QEMU_PCI_EXP_LNK_X8 - 1);

    pci_set_word_by_mask(status, PCI_EXP_LNKSTA_NLW,
                         pow2floor(QEMU_PCI_EXP_LNK_X8 - lost));
}

static uint32_t card_read_config(PCIDevice *pci, uint32_t address, int size)
{
    if (INFINIHOST(pci)->chip->express) {
        train_link(INFINIHOST(pci));
    }
    return INFINIHOST(pci)->pulled_out ?
           MAKE_64BIT_MASK(0, 8 * size) :
           pci_default_read_config(pci, address, size);
}

static void card_write_config(PCIDevice *pci, uint32_t address, uint32_t value,
                              int size)
{
    if (INFINIHOST(pci)->pulled_out) {
        return;
    }
    pci_default_write_config(pci, address, value, size);
    ih_vpd_write_config(INFINIHOST(pci), address, size);
    if (INFINIHOST(pci)->aer) {
        pcie_aer_write_config(pci, address, value, size);
    }
}

static void card_init(Object *obj)
{
    IhCard *s = INFINIHOST(obj);

    QTAILQ_INIT(&s->commands);
    QTAILQ_INIT(&s->runnable);
    QTAILQ_INIT(&s->congested);
    s->late_receive_timer = timer_new_ns(QEMU_CLOCK_VIRTUAL,
                                         ih_qps_flush_late_receives, s);
    s->fault_rules = g_ptr_array_new_with_free_func(g_free);
    s->corruption.random = g_rand_new_with_seed(0);
    s->report.breaches = g_hash_table_new(g_str_hash, g_str_equal);
    ih_memory_init(s);
    ih_add_properties(s);
}

static void card_finalize(Object *obj)
{
    IhCard *s = INFINIHOST(obj);

    ih_memory_finalize(s);
    g_hash_table_destroy(s->report.breaches);
    g_ptr_array_unref(s->fault_rules);
    g_rand_free(s->corruption.random);
    timer_free(s->late_receive_timer);
}

static const Property card_properties[] = {
    DEFINE_PROP_UINT64("guid", IhCard, guid, 0),
    DEFINE_PROP_LINK("port1", IhCard, ports[0].cable, TYPE_IB_CABLE, IbCable *),
    DEFINE_PROP_LINK("port2", IhCard, ports[1].cable, TYPE_IB_CABLE, IbCable *),
    DEFINE_PROP_BOOL("hidden-ddr", IhCard, hidden_ddr, false),
    DEFINE_PROP_BOOL("local-memory", IhCard, local_memory, false),
    DEFINE_PROP_BOOL("srq", IhCard, srq, true),
    DEFINE_PROP_BOOL("command-doorbells", IhCard, command_doorbells, true),
    DEFINE_PROP_BOOL("checksum-offload", IhCard, checksum_offload, false),
    DEFINE_PROP_BOOL("aer", IhCard, aer, false),
    DEFINE_PROP_BOOL("topspin", IhCard, topspin, false),
    DEFINE_PROP_BOOL("old-sinai-id", IhCard, old_sinai_id, false),
    DEFINE_PROP_UINT32("msix-vectors", IhCard, msix_vectors, MAX_VECTORS),
    DEFINE_PROP_SIZE("bar0-size", IhCard, bar0_size, MiB),
    DEFINE_PROP_SIZE("bar2-size", IhCard, bar2_size, IH_UAR_AREA_BYTES),
};

static int refuse_to_save(void *opaque)
{
    error_report("the state of an InfiniHost cannot be saved");
    return -ENOTSUP;
}

/* Not unmigratable: a guest that was saved without cards may resume with. */
static const VMStateDescription card_vmstate = {
    .name = TYPE_INFINIHOST,
    .pre_save = refuse_to_save,
    .fields = (VMStateField[]) { VMSTATE_END_OF_LIST() },
};

static void card_class_init(ObjectClass *oc, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(oc);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(oc);

    pc->realize = card_realize;
    pc->exit = card_exit;
    pc->config_read = card_read_config;
    pc->config_write = card_write_config;
    pc->vendor_id = IH_VENDOR_ID;
    pc->class_id = CLASS_INFINIBAND;
    dc->desc = "Mellanox InfiniHost InfiniBand adapter";
    device_class_set_legacy_reset(dc, card_reset);
    dc->vmsd = &card_vmstate;
    device_class_set_props(dc, card_properties);
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
}

static const TypeInfo card_types[] = {
    {
        .name = TYPE_INFINIHOST,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(IhCard),
        .instance_init = card_init,
        .instance_finalize = card_finalize,
        .class_init = card_class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_PCIE_DEVICE },
            { INTERFACE_CONVENTIONAL_PCI_DEVICE },
            { }
        },
    },
};

DEFINE_TYPES(card_types)
