/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: a card that says what is not so */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "command.h"
#include "corrupt.h"
#include "event.h"
#include "qp.h"
#include "layout/cq.h"
#include "layout/eq.h"

#define MILLION         1000000
#define MAX_BLOWS       4
#define KNOWN_EVENTS    0x18

static uint32_t draw(IhCard *s, uint32_t end)
{
    return g_rand_int_range(s->corruption.random, 0, end);
}

static bool chosen(IhCard *s, uint32_t ppm)
{
    return ppm && draw(s, MILLION) < ppm;
}

/* Changes at least one of @size bytes, which are whole dwords. */
static void damage(IhCard *s, uint8_t *bytes, unsigned size)
{
    g_autofree uint8_t *before = g_memdup2(bytes, size);

    for (int blows = 1 + draw(s, MAX_BLOWS);
         blows > 0 || !memcmp(before, bytes, size); blows--) {
        unsigned at = draw(s, size);

        switch (draw(s, 5)) {
        case 0:
            bytes[at] = draw(s, 256);
            break;
        case 1:
            stl_be_p(bytes + (at & ~3), g_rand_int(s->corruption.random));
            break;
        case 2:
            stl_be_p(bytes + (at & ~3), draw(s, 2) ? UINT32_MAX : 0);
            break;
        default:
            bytes[at] ^= BIT(draw(s, 8));
        }
    }
}

void ih_corrupt_reply(IhCard *s, IhCommand *c)
{
    /* A lie about whether an object changed hands cannot be survived. */
    bool only_asks = g_str_has_prefix(c->kind->name, "QUERY_") ||
                     c->kind->handler == ih_mad_ifc ||
                     c->kind->handler == ih_diag_rprt ||
                     c->kind->handler == ih_mgid_hash;

    if (!chosen(s, s->corruption.reply_ppm)) {
        return;
    }
    ih_count(s, IH_CORRUPT_REPLIES);
    if (only_asks && !draw(s, 8)) {
        c->status = 1 + draw(s, 255);
    } else if (c->out_bytes) {
        /* Most fields come early. */
        damage(s, c->out, draw(s, 2) ? c->out_bytes : MIN(c->out_bytes, 128));
    } else {
        damage(s, (uint8_t *)&c->result, sizeof(c->result));
    }
}

void ih_corrupt_cqe(IhCard *s, uint8_t *cqe)
{
    uint8_t owner = ih_ld(cqe, CQE_OWNER);

    if (chosen(s, s->corruption.cqe_ppm)) {
        ih_count(s, IH_CORRUPT_CQES);
        damage(s, cqe, IH_ENTRY_BYTES);
        ih_st(cqe, CQE_OWNER, owner);
    }
}

static void *any_object(IhCard *s, IhTableId id, uint32_t *index)
{
    GHashTable *objects = s->tables[id].objects;
    unsigned count = g_hash_table_size(objects);
    void *key = NULL, *object = NULL;
    GHashTableIter iter;

    g_hash_table_iter_init(&iter, objects);
    for (unsigned left = count ? 1 + draw(s, count) : 0; left; left--) {
        g_hash_table_iter_next(&iter, &key, &object);
    }
    *index = GPOINTER_TO_UINT(key);
    return object;
}

/* Random numbers would seldom name anything. */
static uint32_t plausible_subject(IhCard *s)
{
    uint32_t index;
    IhQp *qp;

    if (draw(s, 4)) {
        qp = any_object(s, IH_TABLE_QP, &index);
        if (qp) {
            return draw(s, 2) ? qp->qpn : qp->sq.cqn;
        }
    }
    any_object(s, IH_TABLE_SRQ, &index);
    return index;
}

bool ih_corrupt_event(IhCard *s, uint8_t *eqe, int *eqn)
{
    uint32_t index;

    if (!chosen(s, s->corruption.event_ppm)) {
        return false;
    }
    damage(s, eqe, IH_ENTRY_BYTES);
    ih_st(eqe, EQE_OWNER, 0);
    if (draw(s, 4)) {
        ih_st(eqe, EQE_TYPE, draw(s, KNOWN_EVENTS));
        ih_st(eqe, EQE_SUBJECT, plausible_subject(s));
        any_object(s, IH_TABLE_EQ, &index);
        *eqn = draw(s, 2) ? index : s->event_routes[IH_EVENT_DEVICE_FATAL];
    }

    /* These end the card, and with it the experiment. */
    if (ih_ld(eqe, EQE_TYPE) == IH_EVENT_DEVICE_FATAL ||
        ih_ld(eqe, EQE_TYPE) == IH_EVENT_EQ_OVERFLOW) {
        return false;
    }
    ih_count(s, IH_CORRUPT_EVENTS);
    return true;
}

void ih_invent_events(IhCard *s, const char *text, Error **errp)
{
    g_auto(GStrv) words = g_strsplit(text, ",", 0);
    uint32_t type = 0, subtype = 0, subject = 0, detail = 0, count = 1;
    uint32_t eqn = IH_MAX_EQS, force = 0;
    const IhNumberOption options[] = {
        { "type=", &type, UINT8_MAX },
        { "subtype=", &subtype, UINT8_MAX },
        { "subject=", &subject, UINT32_MAX },
        { "detail=", &detail, UINT32_MAX },
        { "count=", &count, INT32_MAX },
        { "eq=", &eqn, IH_MAX_EQS - 1 },
        { "force=", &force, 1 },
        { }
    };
    IhCorruption *plan = &s->corruption;

    for (int i = 0; words[i]; i++) {
        if (!ih_parse_number_option(options, words[i], errp)) {
            return;
        }
    }
    if (!ih_alive(s)) {
        error_setg(errp, "only a running card raises events");
        return;
    }
    if (eqn == IH_MAX_EQS) {
        eqn = s->event_routes[type == IH_EVENT_COMMAND ? IH_EVENT_COMMAND
                                                       : IH_EVENT_DEVICE_FATAL];
    }

    memset(plan->invented, 0, sizeof(plan->invented));
    ih_st(plan->invented, EQE_TYPE, type);
    ih_st(plan->invented, EQE_SUBTYPE, subtype);
    ih_st(plan->invented, EQE_SUBJECT, subject);
    ih_st(plan->invented, EQE_DETAIL, detail);
    plan->invented_eqn = eqn;
    plan->inventions_left = count;
    plan->inventions_overflow = force;
    ih_events_invent(s);
}
