#include "connectors/delta/stats.h"
#include "core/values/value_text.h"
#include "tests/unit/unit.h"

#define X31 "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"

/* `stated` is both the least and the greatest value of the statistics. */
static const struct {
    const char *type, *stated, *least, *greatest;
} bounds[] = {
    {"long", "-9223372036854775808", "-9223372036854775808", "-9223372036854775808"},
    {"integer", "3000000000", "null", "null"},
    {"long", "null", "null", "null"},
    {"boolean", "true", "true", "true"},
    {"double", "1.5", "null", "null"},
    {"date", "\"2026-03-01\"", "2026-03-01", "2026-03-01"},
    {"timestamp", "\"2026-03-01T13:00:00.250+01:00\"", "2026-03-01 12:00:00.25", "2026-03-01 12:00:00.250999"},
    {"timestamp", "\"1890-03-01T13:00:00.000+00:53\"", "null", "null"},
    {"timestamp_ntz", "\"2026-03-01T12:00:00\"", "2026-03-01 12:00:00", "2026-03-01 12:00:00.000999"},
    {"decimal(10,2)", "1.5e3", "1500.00", "1500.00"},
    {"decimal(20,0)", "1.2345678901234568e17", "123456789012344446", "123456789012346914"},
    {"string", "\"a\\u00e9\"", "aé", "aé"},
    {"string", "\"" X31 "é\"", X31 "é", X31 "\xff"},
    {"string", "\"" X31 "yz\"", X31 "yz", X31 "y\xff"},
    {"string", "7", "null", "null"},
};

static const char *text_of(struct arena *arena, const struct column *values, uint32_t slot) {
    struct buffer text = {.arena = arena};
    value_text_append(&text, values, slot, NULL);
    return buffer_text(&text);
}

START_TEST(bounds_allow_for_what_writers_cut_off) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error err;
    struct delta_metadata metadata = {
        .schema = arena_printf(arena, "{\"fields\":[{\"name\":\"a\",\"type\":\"%s\"}]}", bounds[_i].type)};
    const struct lake_schema *schema = delta_schema_parse(&(struct delta_protocol){1, 2}, &metadata, arena, &err);
    ck_assert_ptr_nonnull(schema);
    struct lake_file file = {
        .stats = arena_printf(arena, "{\"numRecords\":2,\"minValues\":{\"a\":%s},\"maxValues\":{\"a\":%s}}",
                              bounds[_i].stated, bounds[_i].stated)};
    struct lake_bounds got = delta_stats_bounds(schema, 0, &file, arena);
    ck_assert(got.rows == 2 && !got.all_null);
    ck_assert_str_eq(text_of(arena, got.values, 0), bounds[_i].least);
    ck_assert_str_eq(text_of(arena, got.values, 1), bounds[_i].greatest);
}
END_TEST

START_TEST(the_row_count_is_read_or_unknown) {
    ck_assert_int_eq(delta_stats_rows(&(struct lake_file){.stats = "{\"numRecords\":5}"}), 5);
    ck_assert_int_eq(delta_stats_rows(&(struct lake_file){.stats = "{"}), -1);
}
END_TEST

void add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, bounds_allow_for_what_writers_cut_off, bounds);
    tcase_add_test(tests, the_row_count_is_read_or_unknown);
}
