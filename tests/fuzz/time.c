/* A pattern, a NUL, and a text that is read as every kind of time. */
#include "core/time/interval_text.h"
#include "core/time/time_pattern.h"
#include "core/time/time_text.h"
#include "core/time/time_zone.h"
#include "tests/fuzz/fuzz.h"

static void fuzz(struct str input, struct arena *scratch) {
    struct error err;
    struct snippet letters = snippet_of(take_text(&input, scratch));
    const struct time_zone *zone = time_zone_find(STR("America/New_York"));
    int64_t us = 0, again, days;
    char text[TIME_TEXT_MAX];
    if (timestamp_parse_dated(input, zone, &us)) {
        struct str written = {text, (size_t)(timestamp_put_iso(text, us, NULL, TIME_MICROS) - text)};
        ASSERT(timestamp_parse_dated(written, zone, &again) && again == us);
    }
    timestamp_ntz_parse(input, &again);
    if (date_parse(input, &days)) date_put(text, days);
    if (duration_parse(input, (struct pos){0}, &again, &err)) duration_text(again);
    interval_parse_ansi(input, UNIT_DAY, UNIT_SECOND, &again);
    interval_parse_ansi(input, UNIT_YEAR, UNIT_MONTH, &again);

    const struct time_pattern *pattern = time_pattern_compile(letters, PATTERN_PARSE, scratch, &err);
    if (pattern && time_pattern_parse(pattern, input, zone, &again)) us = again;
    if (pattern) time_pattern_parse_date(pattern, input, &days);
    pattern = time_pattern_compile(letters, PATTERN_FORMAT, scratch, &err);
    if (pattern) time_pattern_append(&(struct buffer){.arena = scratch}, pattern, us, zone);
}
