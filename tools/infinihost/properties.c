/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the properties that tests read and set over QMP */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qobject/qlist.h"
#include "qapi/visitor.h"
#include "command.h"
#include "corrupt.h"
#include "event.h"
#include "memory.h"
#include "qp.h"

typedef struct IhSwitch {
    const char *name;
    size_t offset;
    bool initial;
} IhSwitch;

#define SWITCH(name, field, initial) \
    { name, offsetof(IhCard, sw.field), initial }

static const IhSwitch switches[] = {
    SWITCH("resize-accepts-full", resize_accepts_full, false),
    SWITCH("resize-checks-fit", resize_checks_fit, true),
    SWITCH("resize-checks-key", resize_checks_key, false),
    SWITCH("cq-fills-spare-slot", cq_fills_spare_slot, false),
    SWITCH("arm-ignores-old-cqes", arm_ignores_old_cqes, false),
    SWITCH("arm-ignores-sequence-0", arm_ignores_sequence_0, false),
    SWITCH("flush-late-receives", flush_late_receives, true),
    SWITCH("error-cqe-per-doorbell", error_cqe_per_doorbell, false),
    SWITCH("receive-error-erratum", receive_error_erratum, false),
    SWITCH("diag-rprt", diag_rprt, true),
    SWITCH("reset-clears-config", reset_clears_config, true),
    SWITCH("nop-never-completes", nop_never_completes, false),
    SWITCH("nop-completes-early", nop_completes_early, false),
    SWITCH("remap-keeps-rights", remap_keeps_rights, false),
    SWITCH("remap-keeps-page-size", remap_keeps_page_size, false),
    SWITCH("sync-keeps-keys", sync_keeps_keys, false),
    SWITCH("send-with-invalidate", send_with_invalidate, false),
    SWITCH("tables-wait-for-init-ib", tables_wait_for_init_ib, false),
    SWITCH("links-outrun-doorbells", links_outrun_doorbells, false),
    SWITCH("bridge-needs-order", bridge_needs_order, false),
    SWITCH("rings-need-mtt", rings_need_mtt, false),
    SWITCH("events-name-index", events_name_index, false),
    SWITCH("eq0-takes-no-completions", eq0_takes_no_completions, false),
    SWITCH("diag-rprt-hangs", diag_rprt_hangs, false),
    SWITCH("diag-rprt-kills", diag_rprt_kills, false),
    SWITCH("strict-raw-sends", strict_raw_sends, false),
    SWITCH("ee-tables-take-room", ee_tables_take_room, false),
    SWITCH("small-pages-only", small_pages_only, false),
    SWITCH("mtt-needs-alignment", mtt_needs_alignment, false),
    SWITCH("empty-write-fails", empty_write_fails, false),
    SWITCH("start-refuses-msix", start_refuses_msix, false),
    SWITCH("error-outlasts-reset", error_outlasts_reset, false),
    SWITCH("firmware-hung", firmware_hung, false),
    SWITCH("limit-mtu-to-512", limit_mtu_to_512, false),
    SWITCH("ignore-mtu-cap", ignore_mtu_cap, false),
    SWITCH("reject-poison", reject_poison, false),
    SWITCH("pause-sends", pause_sends, false),
    SWITCH("spare-mads", spare_mads, false),
    SWITCH("suppress-msix", suppress_msix, false),
    SWITCH("suppress-interrupts", suppress_interrupts, false),
};

typedef struct IhView {
    const char *name;
    QObject *(*build)(IhCard *s);
} IhView;

static void append_number(void *number, void *object, void *list)
{
    qlist_append_int(list, GPOINTER_TO_UINT(number));
}

static QObject *describe_srqs(IhCard *s)
{
    QList *list = qlist_new();

    g_hash_table_foreach(s->tables[IH_TABLE_SRQ].objects, append_number, list);
    return QOBJECT(list);
}

static const IhView views[] = {
    { "held-commands", ih_commands_held },
    { "cqs", ih_cqs_describe },
    { "qps", ih_qps_describe },
    { "srqs", describe_srqs },
    { "stats", ih_report_stats },
    { "breaches", ih_report_breaches },
};

static const char *const stale_key_names[] = {
    [IH_STALE_OLD_PAGES] = "old-pages",
    [IH_STALE_NEW_PAGES] = "new-pages",
    [IH_STALE_NOTHING] = "nothing",
};

static void get_switch(Object *obj, Visitor *v, const char *name, void *field,
                       Error **errp)
{
    visit_type_bool(v, name, field, errp);
}

static void set_switch(Object *obj, Visitor *v, const char *name, void *field,
                       Error **errp)
{
    IhCard *s = INFINIHOST(obj);

    /* Whatever the switch held back may now go on. */
    if (visit_type_bool(v, name, field, errp) && DEVICE(obj)->realized) {
        ih_interrupts_update(s);
        ih_qps_wake_all(s);
        ih_work_commands(s);
    }
}

static void get_view(Object *obj, Visitor *v, const char *name, void *opaque,
                     Error **errp)
{
    const IhView *view = opaque;
    QObject *value = view->build(INFINIHOST(obj));

    visit_type_any(v, name, &value, errp);
    qobject_unref(value);
}

static char *get_card(Object *obj, Error **errp)
{
    return g_strdup(INFINIHOST(obj)->chip->name);
}

static void set_card(Object *obj, const char *value, Error **errp)
{
    if (DEVICE(obj)->realized) {
        error_setg(errp, "'card' is fixed when the device is created");
        return;
    }
    for (int i = 0; i < ARRAY_SIZE(ih_chips); i++) {
        if (!strcmp(value, ih_chips[i].name)) {
            ih_choose_chip(INFINIHOST(obj), &ih_chips[i]);
            return;
        }
    }
    error_setg(errp, "card is tavor, arbel-compat, arbel or sinai, not '%s'",
               value);
}

static char *get_stale_key(Object *obj, Error **errp)
{
    return g_strdup(stale_key_names[INFINIHOST(obj)->stale_key]);
}

static void set_stale_key(Object *obj, const char *value, Error **errp)
{
    for (int i = 0; i < ARRAY_SIZE(stale_key_names); i++) {
        if (!strcmp(value, stale_key_names[i])) {
            INFINIHOST(obj)->stale_key = i;
            return;
        }
    }
    error_setg(errp, "stale-key is old-pages, new-pages or nothing, not '%s'",
               value);
}

static char *get_command_fault(Object *obj, Error **errp)
{
    return ih_fault_describe(INFINIHOST(obj));
}

static void set_command_fault(Object *obj, const char *value, Error **errp)
{
    ih_fault_set(INFINIHOST(obj), value, errp);
}

static void set_release_commands(Object *obj, bool value, Error **errp)
{
    if (value) {
        ih_commands_release(INFINIHOST(obj));
    }
}

static bool plugged_in(Object *obj, const char *name, Error **errp)
{
    if (!DEVICE(obj)->realized) {
        error_setg(errp, "'%s' needs a card that is plugged in", name);
    }
    return DEVICE(obj)->realized;
}

static void set_catastrophic_error(Object *obj, Visitor *v, const char *name,
                                   void *opaque, Error **errp)
{
    uint8_t cause;

    if (plugged_in(obj, name, errp) &&
        visit_type_uint8(v, name, &cause, errp)) {
        ih_firmware_crash(INFINIHOST(obj), cause);
    }
}

static bool get_pulled_out(Object *obj, Error **errp)
{
    return INFINIHOST(obj)->pulled_out;
}

static void set_pulled_out(Object *obj, bool value, Error **errp)
{
    if (plugged_in(obj, "pulled-out", errp)) {
        ih_set_pulled_out(INFINIHOST(obj), value);
    }
}

static void set_invent_events(Object *obj, const char *value, Error **errp)
{
    ih_invent_events(INFINIHOST(obj), value, errp);
}

static void set_corrupt_seed(Object *obj, Visitor *v, const char *name,
                             void *opaque, Error **errp)
{
    uint32_t seed;

    if (visit_type_uint32(v, name, &seed, errp)) {
        g_rand_set_seed(INFINIHOST(obj)->corruption.random, seed);
    }
}

static void add_corruption_properties(Object *obj, IhCorruption *corruption)
{
    object_property_add_uint32_ptr(obj, "corrupt-replies-ppm",
                                   &corruption->reply_ppm,
                                   OBJ_PROP_FLAG_READWRITE);
    object_property_add_uint32_ptr(obj, "corrupt-cqes-ppm",
                                   &corruption->cqe_ppm,
                                   OBJ_PROP_FLAG_READWRITE);
    object_property_add_uint32_ptr(obj, "corrupt-events-ppm",
                                   &corruption->event_ppm,
                                   OBJ_PROP_FLAG_READWRITE);
    object_property_add_uint32_ptr(obj, "lose-cqes", &corruption->cqes_to_lose,
                                   OBJ_PROP_FLAG_READWRITE);
    object_property_add(obj, "corrupt-seed", "uint32", NULL, set_corrupt_seed,
                        NULL, NULL);
    object_property_add_str(obj, "invent-events", NULL, set_invent_events);
}

void ih_add_properties(IhCard *s)
{
    Object *obj = OBJECT(s);

    set_card(obj, "arbel", &error_abort);
    for (int i = 0; i < ARRAY_SIZE(switches); i++) {
        bool *field = (void *)s + switches[i].offset;

        *field = switches[i].initial;
        object_property_add(obj, switches[i].name, "bool", get_switch,
                            set_switch, NULL, field);
    }
    for (int i = 0; i < ARRAY_SIZE(views); i++) {
        object_property_add(obj, views[i].name, "any", get_view, NULL, NULL,
                            (void *)&views[i]);
    }
    object_property_add_str(obj, "card", get_card, set_card);
    object_property_add_str(obj, "stale-key", get_stale_key, set_stale_key);
    object_property_add_str(obj, "command-fault", get_command_fault,
                            set_command_fault);
    object_property_add_bool(obj, "release-commands", NULL,
                             set_release_commands);
    object_property_add(obj, "catastrophic-error", "uint8", NULL,
                        set_catastrophic_error, NULL, NULL);
    object_property_add_bool(obj, "pulled-out", get_pulled_out, set_pulled_out);
    object_property_add_uint32_ptr(obj, "lost-lanes", &s->lost_lanes,
                                   OBJ_PROP_FLAG_READWRITE);
    object_property_add_uint32_ptr(obj, "silent-messages", &s->silent_messages,
                                   OBJ_PROP_FLAG_READWRITE);
    add_corruption_properties(obj, &s->corruption);
}
