/*
 * Spark 2, and later versions in the rebase mode LEGACY, store times as java.util's classes count them: in the Julian
 * calendar before 1582-10-15, and with a zone's present standard offset before 1900. Rebasing keeps the date and the
 * time on the clock, and so changes the number. A file's metadata says whether it needs that.
 */
#pragma once

#include "core/time/time_zone.h"

#define SPARK_VERSION_KEY "org.apache.spark.version"
/* From this version on, nothing is legacy unless a key says so. */
#define FIRST_PROLEPTIC_SPARK "3.1.0"
#define LEGACY_ZONE_UNKNOWN                                                                                            \
    "an early time in Spark's LEGACY calendar, in a time zone that this machine lacks (install or update tzdata)"

/* Zeroed but for `zone`, which serves a file that names none, it is that of a file without keys. */
struct legacy_calendar {
    bool has_datetimes, has_int96; /* Which values are legacy. Timestamps without a zone never are. */
    bool zone_is_unknown;
    const struct time_zone *zone;
};

/* Takes each pair of a file's metadata, in any order. */
void legacy_calendar_note(struct legacy_calendar *calendar, struct str key, struct str value);

int64_t legacy_date_rebase(int64_t days);
/* False when the value needs the zone, and that is unknown. */
bool legacy_timestamp_rebase(const struct legacy_calendar *calendar, int64_t *utc_us);
