/* Lets threads through one at a time in ticket order, so that parallel work has the effect of sequential work. */
#pragma once

#include "core/base/base.h"

#include <stdatomic.h>

/* Zeroed, it admits ticket 0. It fills a cache line, so that neighbours in an array do not contend. */
struct turn {
    _Atomic uint32_t ticket;
    _Atomic uint32_t sleepers;
    char padding[56];
};

/* False when the turn has not come after a few milliseconds: the caller looks whether to give up, and asks again. */
bool turn_wait(struct turn *turn, uint32_t ticket);
static inline bool turn_has_come(struct turn *turn, uint32_t ticket) { return atomic_load(&turn->ticket) == ticket; }
/* Admits the next ticket. Only the holder may call it. */
void turn_pass(struct turn *turn);
/* Admits ticket 0 again. Nobody may be waiting. */
void turn_reset(struct turn *turn);
