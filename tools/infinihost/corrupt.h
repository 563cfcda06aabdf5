/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mellanox InfiniHost: a card that says what is not so */

#ifndef HW_INFINIHOST_CORRUPT_H
#define HW_INFINIHOST_CORRUPT_H

#include "infinihost.h"

/* These strike as often as the corrupt-*-ppm properties say. */
void ih_corrupt_reply(IhCard *s, IhCommand *c);
void ih_corrupt_cqe(IhCard *s, uint8_t *cqe);
/* Returns true if @eqe has become a false event, which is to go to @eqn. */
bool ih_corrupt_event(IhCard *s, uint8_t *eqe, int *eqn);

void ih_invent_events(IhCard *s, const char *text, Error **errp);

#endif
