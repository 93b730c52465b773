/*
 * Dates and timestamps from and to text, without a pattern. Parsers read nothing outside their text.
 * A `_put` function needs TIME_TEXT_MAX bytes of room, may use all as scratch, and returns the end of its text.
 */
#pragma once

#include "core/time/time_zone.h"

#define TIME_TEXT_MAX 64

/*
 * Spark's CAST from STRING: yyyy[-m[-d[( |T)h[:m[:s[.fraction][zone]]]]]], with blanks around it. `zone` serves text
 * that names none. A time alone ("12:30", "T12:30:00") is on today's date, as in Spark.
 */
bool timestamp_parse(struct str text, const struct time_zone *zone, int64_t *utc_us);
/* The same for the data of a source, where a time alone is refused: its value would depend on when it is read. */
bool timestamp_parse_dated(struct str text, const struct time_zone *zone, int64_t *utc_us);
/* The same, but a zone such as CST is left to the caller: it goes to `*abbreviation`, and `*us` is the wall clock's. */
bool timestamp_parse_abbreviated(struct str text, const struct time_zone *zone, int64_t *us, struct str *abbreviation);
/* A zone in the text must be valid and is ignored. A time alone is refused. */
bool timestamp_ntz_parse(struct str text, int64_t *local_us);
/* yyyy[-m[-d[( |T)anything]]] */
bool date_parse(struct str text, int64_t *days);

/* 2026-03-01, -0044-03-15, +10000-01-01 */
char *date_put(char *out, int64_t days);
/* CAST to STRING: "2026-03-01 12:00:00.25". For TIMESTAMP_NTZ, `zone` is NULL. */
char *timestamp_put(char *out, int64_t utc_us, const struct time_zone *zone);

enum time_digits {
    TIME_MICROS, /* Three digits of a second, or six when they are needed: weir's JSON and CSV. */
    TIME_MILLIS, /* Three, the rest cut off, as are an offset's seconds: Spark's to_json. */
};

/* "2026-03-01T12:00:00.250Z" or "2026-03-01T13:00:00.250+01:00", without the quotes. */
char *timestamp_put_iso(char *out, int64_t utc_us, const struct time_zone *zone, enum time_digits digits);
/* "2026-03-01T12:00:00.250" */
char *timestamp_ntz_put_iso(char *out, int64_t local_us, enum time_digits digits);
