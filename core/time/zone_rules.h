/* When a zone's offset changes, read from a TZif file (RFC 8536). time_zone.h is the interface for the rest of weir. */
#pragma once

#include "core/base/arena.h"
#include "core/base/str.h"

/* A stretch of time with one offset. */
struct zone_period {
    int64_t start_s;       /* INT64_MIN for the first. */
    int64_t local_start_s; /* The first wall-clock time that gets this offset: the end of the gap or overlap. */
    int32_t offset_s;
    char abbreviation[12];
};

struct zone_rules {
    struct zone_period *periods;
    size_t count;
    /* The calendar repeats after 400 years, so later times are looked up in the cycle from here. Else INT64_MAX. */
    int64_t cycle_start_s;
};

/* NULL for bytes that are no valid TZif file of version 2 or later. */
const struct zone_rules *zone_rules_read(struct str file, struct arena *arena);

const struct zone_period *zone_rules_period(const struct zone_rules *rules, int64_t utc_s);
const struct zone_period *zone_rules_local_period(const struct zone_rules *rules, int64_t local_s);
