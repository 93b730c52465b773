/* Records that are read side by side must give what each gives alone, however they are spelled or broken. */
#include "core/time/time_zone.h"
#include "tests/unit/format_rig.h"
#include "tests/unit/lockstep_rig.h"

#define RECORDS 300
#define LONG_NAME(middle) "a_name_of_more_than_" middle "_thirty_two_bytes_in_all_of_it"
#define SCHEMA                                                                                                         \
    "s STRING, n BIGINT, i INT, x DOUBLE, d DECIMAL(6,2), b BOOLEAN, ts TIMESTAMP, xs ARRAY<INT>, "                    \
    "p STRUCT<n BIGINT, s STRING, p STRUCT<b BOOLEAN>>, " LONG_NAME("1") " INT, " LONG_NAME("2") " INT"

static const char *const numbers[] = {"0", "7", "-12", "1234", "0.5", "-0", "-0.0", "1e2", "1234567890123456789"};
static const char *const strings[] = {
    "\"\"",       "\"plain\"",    "\"longer than one or two vectors of thirty-two bytes, by far\"",
    "\"a\\\"b\"", "\"é\\u00e9\"", "\"},\""};
static const char *const booleans[] = {"true", "false"};
static const char *const arrays[] = {"[]", "[1]", "[1, null,3]"};
/* Around a change of the clocks in Berlin, and at the end of the range. */
static const char *const days[] = {"2026-03-29T", "2026-03-29 ", "2026-02-29T", "1969-12-31T", "9999-12-31T"};
static const char *const zones[] = {"Z", "", "+01:00", "-18:00"};

struct style {
    uint64_t *random;
    unsigned oddness; /* In a thousand: how often a choice is not the usual one. */
    uint32_t usual;   /* Picks the usual day, zone and fraction. */
    const char *space;
};

static bool is_odd(struct style style) { return random_below(style.random, 1000) < style.oddness; }
static uint32_t choose(struct style style, size_t usual_count, size_t count) {
    return random_below(style.random, is_odd(style) ? count : usual_count);
}

static void put_time(struct style style, struct buffer *out) {
    uint32_t form = is_odd(style) ? random_below(style.random, 1000) : style.usual;
    buffer_printf(out, "\"%s%02u:%02u:%02u%.*s", days[form % 5], choose(style, 24, 30), choose(style, 60, 70),
                  choose(style, 60, 70), form % 9 > 0, ".");
    for (uint32_t digit = 1; digit < form % 9; digit++) buffer_printf(out, "%u", choose(style, 10, 10));
    buffer_printf(out, "%s\"", zones[form % 4]);
}

static void put_object(struct style style, unsigned depth, struct buffer *out) {
    static const char *const keys[] = {"s", "n", "b",  "p",  "unknown",      "i",
                                       "x", "d", "ts", "xs", LONG_NAME("1"), LONG_NAME("2")};
    static const char kinds[] = "snbppnfftann";
    size_t count = depth > 2 ? 0 : depth ? 5 : COUNT_OF(keys);
    bool is_shuffled = is_odd(style), is_first = true;
    buffer_printf(out, "{%s", count ? style.space : "");
    for (size_t i = 0; i < count; i++) {
        size_t key = is_shuffled ? random_below(style.random, count) : i;
        if (is_odd(style)) continue;
        const char *space = is_odd(style) ? " \n" : style.space;
        buffer_printf(out, "%s%s\"%s\":%s", is_first ? "" : ",", is_first ? "" : space, keys[key], space);
        is_first = false;
        switch (is_odd(style) ? "0sfbta"[choose(style, 2, 6)] : kinds[key]) {
        case 's': buffer_append_text(out, strings[choose(style, 3, COUNT_OF(strings))]); break;
        case 'n': buffer_append_text(out, numbers[choose(style, 4, COUNT_OF(numbers))]); break;
        case 'f': buffer_append_text(out, numbers[choose(style, 5, COUNT_OF(numbers))]); break;
        case 'b': buffer_append_text(out, RANDOM_OF(style.random, booleans)); break;
        case 'a': buffer_append_text(out, RANDOM_OF(style.random, arrays)); break;
        case 't': put_time(style, out); break;
        case 'p': put_object(style, depth + 1, out); break;
        default: buffer_append_text(out, "null");
        }
        buffer_append_text(out, space);
    }
    buffer_append_char(out, '}');
}

START_TEST(agrees_with_reading_alone) {
    static const unsigned oddnesses[] = {0, 3, 30, 300};
    static const char noise[] = "\"\\,:{}[] .e-0t\t\xff";
    uint64_t random = (uint64_t)_i;
    struct style style = {&random, oddnesses[_i % 4], random_below(&random, 1000), _i % 3 ? "" : " "};
    struct str records[RECORDS];
    for (size_t i = 0; i < RECORDS; i++) {
        struct buffer text = {.arena = arena};
        put_object(style, 0, &text);
        if (style.oddness && i % 3 == 0) text.data[random_below(&random, text.length)] = RANDOM_OF(&random, noise);
        if (is_odd(style)) text.length = 1 + random_below(&random, text.length);
        if (is_odd(style)) buffer_append_char(&text, RANDOM_OF(&random, noise));
        records[i] = buffer_str(&text);
    }
    size_t read = 0;
    const struct time_zone *zone = _i % 5 < 3 ? time_zone_find(STR("Europe/Berlin")) : NULL;
    const char *difference = lockstep_difference(arena, SCHEMA, zone, records, RECORDS, &read);
    ck_assert_msg(!difference, "%s", difference);
    bool has_good_times = style.usual % 5 != 2 && style.usual % 5 != 4;
    if (!style.oddness && has_good_times && json_reads_many()) ck_assert_uint_eq(read, RECORDS);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, agrees_with_reading_alone, 0, 160);
}
