/* Tells a value that keeps growing from one that rises and falls, by its lowest value in each minute. */
#pragma once

#include "core/base/base.h"

struct trend_rule {
    int minutes;      /* Of growth without a break. */
    int64_t at_least; /* Smaller values are nobody's concern. */
};

/* Zeroed, it has seen nothing. */
struct trend {
    bool has_floor;
    int64_t minute_us, low; /* When the current minute began, or 0; and its lowest value so far. */
    int64_t floor;          /* The last minute's lowest. */
    int rises;
    int64_t from, from_us; /* Where the rise began. */
    int64_t warned_at;     /* The value at the last warning, or 0. */
};

/* True when it is time to warn: once the rule is met, and again whenever the value has doubled. */
bool trend_add(struct trend *trend, struct trend_rule rule, int64_t value, int64_t now_us);
