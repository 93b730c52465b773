/*
 * Time zones. A zone never changes and lives as long as the process; any thread may call anything here.
 * Wherever a zone is taken, NULL means UTC. "Local" microseconds count from 1970 on the zone's wall clock.
 */
#pragma once

#include "core/base/error.h"
#include "core/base/str.h"

struct time_zone {
    const char *name;       /* As Java normalises it: "Europe/Paris", "+05:30", "UTC". */
    int32_t fixed_offset_s; /* East of Greenwich. It applies when there are no rules. */
    const struct zone_rules *rules;
};

const struct time_zone *time_zone_utc(void);
/*
 * What Spark accepts: "Europe/Paris", "UTC", "Z", "+05:30", "-8", "GMT+1" or a short id such as "PST"; else NULL.
 * A zone that was found before costs one hash look-up and no lock.
 */
const struct time_zone *time_zone_find(struct str name);
/* The same, with an error of `kind` that says what is accepted. The caller sets err->pos. */
const struct time_zone *time_zone_require(struct str name, enum error_kind kind, struct error *err);
/* The names that stand for one offset, without making a zone: "Z", "+0530", "UTC", "GMT-8". */
bool time_zone_parse_offset(struct str name, int32_t *offset_s);

int32_t zone_rules_offset(const struct zone_rules *rules, int64_t utc_us);
int32_t zone_rules_local_offset(const struct zone_rules *rules, int64_t local_us);

/* Seconds east of Greenwich at an instant. */
static inline int32_t time_zone_offset(const struct time_zone *zone, int64_t utc_us) {
    if (!zone) return 0;
    return zone->rules ? zone_rules_offset(zone->rules, utc_us) : zone->fixed_offset_s;
}

/* The offset of a wall-clock time. In a gap or an overlap it is the one before the change, as in Java. */
static inline int32_t time_zone_local_offset(const struct time_zone *zone, int64_t local_us) {
    if (!zone) return 0;
    return zone->rules ? zone_rules_local_offset(zone->rules, local_us) : zone->fixed_offset_s;
}

/* These three saturate at the ends of the range. */
static inline int64_t time_zone_to_local(const struct time_zone *zone, int64_t utc_us) {
    return saturating_add(utc_us, time_zone_offset(zone, utc_us) * US_PER_SECOND);
}
static inline int64_t time_zone_to_utc(const struct time_zone *zone, int64_t local_us) {
    return saturating_add(local_us, -time_zone_local_offset(zone, local_us) * US_PER_SECOND);
}
/* For arithmetic on a timestamp that had `offset_s`: in an overlap Java keeps that offset, if it is one of the two. */
int64_t time_zone_to_utc_keeping(const struct time_zone *zone, int64_t local_us, int32_t offset_s);

/* The first instant of a local day, for CAST(date AS TIMESTAMP). False when it is no TIMESTAMP. */
bool time_zone_day_start(const struct time_zone *zone, int64_t days, int64_t *utc_us);
/* What the system calls the zone's time at an instant: "CEST". NULL where it has only a number. */
const char *time_zone_abbreviation(const struct time_zone *zone, int64_t utc_us);
