/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: the rules of the command-fault property */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "command.h"

typedef struct IhFaultRule {
    const IhCommandKind *kind;      /* NULL for any command */
    IhFault fault;
    uint32_t skip, count;
} IhFaultRule;

static const char *const action_names[IH_FAULT_ACTIONS] = {
    [IH_FAULT_HOLD_BEFORE] = "hold-before",
    [IH_FAULT_HOLD_AFTER] = "hold-after",
    [IH_FAULT_FAIL] = "fail",
    [IH_FAULT_DELAY] = "delay",
    [IH_FAULT_DROP_BEFORE] = "drop-before",
    [IH_FAULT_DROP_AFTER] = "drop-after",
    [IH_FAULT_REPEAT] = "repeat",
    [IH_FAULT_PATCH] = "patch",
};

static IhFaultRule *find_rule(IhCard *s, const IhCommandKind *kind)
{
    for (unsigned i = 0; i < s->fault_rules->len; i++) {
        IhFaultRule *rule = g_ptr_array_index(s->fault_rules, i);

        if (rule->kind == kind) {
            return rule;
        }
    }
    return NULL;
}

static bool parse_command(IhFaultRule *rule, const char *name, Error **errp)
{
    for (const IhCommandKind *kind = ih_command_kinds; kind->name; kind++) {
        if (!strcmp(kind->name, name)) {
            rule->kind = kind;
            return true;
        }
    }
    if (strcmp(name, "any")) {
        error_setg(errp, "no command is called '%s'", name);
        return false;
    }
    return true;
}

bool ih_parse_number_option(const IhNumberOption *known, const char *option,
                            Error **errp)
{
    const char *value;

    for (; known->prefix; known++) {
        if (strstart(option, known->prefix, &value)) {
            if (qemu_strtoui(value, NULL, 0, known->field) ||
                *known->field > known->max) {
                error_setg(errp, "'%s' needs a number from 0 to %u", option,
                           known->max);
                return false;
            }
            return true;
        }
    }
    error_setg(errp, "unknown option '%s'", option);
    return false;
}

static bool parse_option(IhFaultRule *rule, const char *option, Error **errp)
{
    const IhNumberOption numbers[] = {
        { "skip=", &rule->skip, INT32_MAX },
        { "count=", &rule->count, INT32_MAX },
        { "status=", &rule->fault.status, UINT8_MAX },
        { "ms=", &rule->fault.ms, INT32_MAX },
        { "offset=", &rule->fault.offset, IH_MAILBOX_BYTES - 4 },
        { "value=", &rule->fault.value, UINT32_MAX },
        { }
    };
    const char *value;

    if (strstart(option, "action=", &value)) {
        for (int i = IH_FAULT_NONE + 1; i < IH_FAULT_ACTIONS; i++) {
            if (!strcmp(value, action_names[i])) {
                rule->fault.action = i;
                return true;
            }
        }
        error_setg(errp, "no action is called '%s'", value);
        return false;
    }
    return ih_parse_number_option(numbers, option, errp);
}

void ih_fault_set(IhCard *s, const char *text, Error **errp)
{
    g_auto(GStrv) words = g_strsplit(text, ",", 0);
    g_autofree IhFaultRule *rule = g_new(IhFaultRule, 1);

    if (!words[0]) {
        g_ptr_array_set_size(s->fault_rules, 0);
        return;
    }
    *rule = (IhFaultRule) {
        .fault = { .status = IH_INTERNAL_ERROR, .ms = 100 },
        .count = 1,
    };
    if (!parse_command(rule, words[0], errp)) {
        return;
    }
    for (int i = 1; words[i]; i++) {
        if (!parse_option(rule, words[i], errp)) {
            return;
        }
    }
    if (rule->fault.action == IH_FAULT_NONE) {
        error_setg(errp, "'%s' names no action", text);
        return;
    }
    g_ptr_array_remove(s->fault_rules, find_rule(s, rule->kind));
    g_ptr_array_add(s->fault_rules, g_steal_pointer(&rule));
}

char *ih_fault_describe(IhCard *s)
{
    GString *text = g_string_new("");

    for (unsigned i = 0; i < s->fault_rules->len; i++) {
        IhFaultRule *rule = g_ptr_array_index(s->fault_rules, i);

        g_string_append_printf(text, "%s%s,action=%s,skip=%u,count=%u",
                               i ? ";" : "",
                               rule->kind ? rule->kind->name : "any",
                               action_names[rule->fault.action], rule->skip,
                               rule->count);
        if (rule->fault.action == IH_FAULT_FAIL) {
            g_string_append_printf(text, ",status=%u", rule->fault.status);
        } else if (rule->fault.action == IH_FAULT_DELAY) {
            g_string_append_printf(text, ",ms=%u", rule->fault.ms);
        } else if (rule->fault.action == IH_FAULT_PATCH) {
            g_string_append_printf(text, ",offset=%u,value=%u",
                                   rule->fault.offset, rule->fault.value);
        }
    }
    return g_string_free(text, false);
}

IhFault ih_fault_match(IhCard *s, const IhCommandKind *kind)
{
    IhFaultRule *rule = find_rule(s, kind) ?: find_rule(s, NULL);
    IhFault fault = { IH_FAULT_NONE };

    if (rule && rule->skip) {
        rule->skip--;
    } else if (rule) {
        fault = rule->fault;
        ih_count(s, IH_FAULTS_INJECTED);
        if (rule->count && !--rule->count) {
            g_ptr_array_remove(s->fault_rules, rule);
        }
    }
    return fault;
}
