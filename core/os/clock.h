/* The two clocks, and random numbers for names that must not collide. */
#pragma once

#include "core/base/base.h"

int64_t clock_wall_us(void);
/* Never steps back; for intervals and deadlines. */
int64_t clock_steady_us(void);
uint64_t random_u64(void);
