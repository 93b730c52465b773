/* What CST or CEST means in a source's data. SQL keeps Spark's meanings, which are in time_zone.c. */
#pragma once

#include "core/time/time_zone.h"

/* The meanings that a source's `zone_abbreviations` option declares. */
struct zone_abbreviations {
    struct declared_abbreviation {
        const char *name;
        const struct time_zone *zone;
    } * items;
    size_t count;
};

/* Three to five letters in one case, but not UTC or GMT. */
bool is_zone_abbreviation(struct str name);
/* The instant of a wall-clock time that `name` follows. False unless that has one meaning. `declared` may be NULL. */
bool abbreviated_time_to_utc(const struct zone_abbreviations *declared, struct str name, int64_t local_us,
                             int64_t *utc_us);

#define MOST_ABBREVIATION_MEANINGS 4
/* For advice: the zones and offsets that `name` is known to stand for. Returns how many. */
size_t abbreviation_meanings(struct str name, const char *meanings[MOST_ABBREVIATION_MEANINGS]);
