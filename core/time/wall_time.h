/* A time on a wall clock, split so that the instants at both ends of TIMESTAMP's range have one in every zone. */
#pragma once

#include "core/time/time_zone.h"

#define SECONDS_PER_DAY 86400

struct wall_time {
    int64_t days;    /* Since 1970. */
    uint32_t second; /* Of the day. */
    uint32_t micros;
};

static inline struct wall_time wall_time_at(int64_t utc_us, int32_t offset_s) {
    int64_t seconds = floor_div(utc_us, US_PER_SECOND) + offset_s;
    return (struct wall_time){floor_div(seconds, SECONDS_PER_DAY), (uint32_t)floor_mod(seconds, SECONDS_PER_DAY),
                              (uint32_t)floor_mod(utc_us, US_PER_SECOND)};
}

/* False when the instant is outside TIMESTAMP's range. */
static inline bool wall_time_instant(struct wall_time time, const struct time_zone *zone, int64_t *utc_us) {
    int128_t local_us = (int128_t)(time.days * SECONDS_PER_DAY + time.second) * US_PER_SECOND + time.micros;
    int32_t offset_s = time_zone_local_offset(zone, (int64_t)MIN(MAX(local_us, INT64_MIN), INT64_MAX));
    return !__builtin_sub_overflow(local_us, offset_s * US_PER_SECOND, utc_us);
}
