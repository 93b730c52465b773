/* Spark's datetime patterns ("dd/MM/yyyy HH:mm"), in English. A compiled pattern is read-only, so threads share it. */
#pragma once

#include "core/base/buffer.h"
#include "core/text/snippet.h"
#include "core/time/time_zone.h"

struct time_pattern;

/* Some letters, such as E and Q, only format. */
enum pattern_use { PATTERN_PARSE, PATTERN_FORMAT };

/* NULL for a bad pattern, with an ERR_CONFIG that points at the letter. */
const struct time_pattern *time_pattern_compile(struct snippet text, enum pattern_use use, struct arena *arena,
                                                struct error *err);

/* The whole text must match. Missing fields are those of 1970-01-01 00:00; `zone` serves text that names none. */
bool time_pattern_parse(const struct time_pattern *pattern, struct str text, const struct time_zone *zone,
                        int64_t *utc_us);
/*
 * For a source's data, where the meaning of a zone such as CST is left to the caller, unless an offset stands beside
 * it: it goes to `*abbreviation`, and `*us` is the time on its wall clock. Else `*abbreviation` is left alone.
 */
bool time_pattern_parse_abbreviated(const struct time_pattern *pattern, struct str text, const struct time_zone *zone,
                                    int64_t *us, struct str *abbreviation);
/* These two ignore a zone in the text. */
bool time_pattern_parse_ntz(const struct time_pattern *pattern, struct str text, int64_t *local_us);
bool time_pattern_parse_date(const struct time_pattern *pattern, struct str text, int64_t *days);

/* The room that time_pattern_put needs. */
size_t time_pattern_max_size(const struct time_pattern *pattern);
/* Whether two times of one second may give different texts. */
bool time_pattern_has_fraction(const struct time_pattern *pattern);
/* Returns the end of the text. For TIMESTAMP_NTZ, and for a DATE as its midnight, `zone` is NULL. */
char *time_pattern_put(char *out, const struct time_pattern *pattern, int64_t utc_us, const struct time_zone *zone);

static inline void time_pattern_append(struct buffer *out, const struct time_pattern *pattern, int64_t utc_us,
                                       const struct time_zone *zone) {
    buffer_end_at(out, time_pattern_put(buffer_reserve(out, time_pattern_max_size(pattern)), pattern, utc_us, zone));
}
