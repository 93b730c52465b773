/* JSON into columns. What converts and what does not was recorded from Spark 4.1. */
#include "core/json/json_read.h"
#include "core/text/ddl.h"
#include "core/values/value_read.h"
#include "core/values/value_text.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static struct arena *arena;

static void set_up(void) { arena = arena_new(); }
static void tear_down(void) { arena_free(arena); }

/* The value as CAST to STRING spells it, or "!" and the problem. It is read twice, as keys are guessed the second time.
 */
static const char *read_as(const char *ddl, const char *document, struct json_read_options options) {
    struct error err;
    const struct type *type = ddl_parse_type_or_schema(snippet_of(ddl), arena, &err);
    ck_assert_msg(type, "%s", err.message);
    struct json_reader *reader = json_reader_new(arena, type, &options);
    struct column *column = column_new(arena, type, 2);
    const char *results[2];
    for (uint32_t row = 0; row < 2; row++) {
        struct buffer out = {.arena = arena};
        enum json_outcome outcome = json_read(reader, str_of(document), column, row);
        ck_assert_int_eq(column->valid[row], outcome == JSON_READ);
        if (outcome == JSON_READ)
            value_text_append(&out, column, row, NULL);
        else
            buffer_printf(&out, "!%s", json_reader_problem(reader));
        results[row] = buffer_text(&out);
    }
    ck_assert_str_eq(results[0], results[1]);
    return results[0];
}

/* A NULL `want` is a value that does not fit. */
static const struct {
    const char *type, *value, *want, *format;
} values[] = {
    {"STRING", "\"a\\\"\\\\\\/\\n\\u00e9\\ud83d\\ude00 é\"", "a\"\\/\né😀 é"},
    {"STRING", "\"\\ud800x\\udc00\\ud800\\u0041\"", "?x??A"},
    {"STRING", "1.50", "1.50"},
    {"STRING", "{\"x\": 1.50, \"y\" : [true]}", "{\"x\": 1.50, \"y\" : [true]}"},
    {"STRING", "  null", "null"},
    {"BIGINT", "9007199254740993", "9007199254740993"},
    {"BIGINT", "-9223372036854775808", "-9223372036854775808"},
    {"BIGINT", "9223372036854775808"},
    {"INT", "-0", "0"},
    {"INT", "1.0"},
    {"INT", "1e2"},
    {"INT", "\"1\""},
    {"INT", "\"\""},
    {"INT", "true"},
    {"INT", "2147483648"},
    {"SMALLINT", "-32769"},
    {"TINYINT", "-128", "-128"},
    {"TINYINT", "300"},
    {"DOUBLE", "1e2", "100.0"},
    {"DOUBLE", "-0", "0.0"},
    {"DOUBLE", "-0.0", "-0.0"},
    {"DOUBLE", "12345678901234567890", "1.2345678901234567E19"},
    {"DOUBLE", "1e400", "Infinity"},
    {"DOUBLE", "NaN", "NaN"},
    {"DOUBLE", "-Infinity", "-Infinity"},
    {"DOUBLE", "\"+INF\"", "Infinity"},
    {"DOUBLE", "\"1.5\""},
    {"FLOAT", "1700000000.5", "1.7E9"},
    {"DECIMAL(5,2)", "1.005", "1.01"},
    {"DECIMAL(5,2)", "-999.9", "-999.90"},
    {"DECIMAL(5,2)", "1e2", "100.00"},
    {"DECIMAL(5,2)", "\"1.5\"", "1.50"},
    {"DECIMAL(5,2)", "999.995"},
    {"DECIMAL(5,2)", "1000"},
    {"DECIMAL(5,2)", "NaN"},
    {"DECIMAL(2,2)", "0", "0.00"},
    {"DECIMAL(2,2)", "1"},
    {"DECIMAL(38,20)", "123456789012345678.5", "123456789012345678.50000000000000000000"},
    {"BOOLEAN", "false", "false"},
    {"BOOLEAN", "\"true\""},
    {"BOOLEAN", "1"},
    {"BINARY", "\"aGk=\"", "hi"},
    {"BINARY", "\"a.\""},
    {"DATE", "\"2020-01-02 03:04:05\"", "2020-01-02"},
    {"DATE", "20200102"},
    {"DATE", "20200102", "2020-01-02", "yyyyMMdd"},
    {"DATE", "-1", "1969-12-31", "epoch_seconds"},
    {"TIMESTAMP", "\"2020-01-02T03:04:05.1234567+01:00\"", "2020-01-02 02:04:05.123456"},
    {"TIMESTAMP", "\"1969-12-31T23:59:59.999999Z\"", "1969-12-31 23:59:59.999999"},
    {"TIMESTAMP", "\"9999-12-31T23:59:59Z\"", "9999-12-31 23:59:59"},
    {"TIMESTAMP", "\"+10000-01-01\""},
    {"TIMESTAMP", "\"12:30\""},
    {"TIMESTAMP", "1700000000", "2023-11-14 22:13:20"},
    {"TIMESTAMP", "-0.25", "1969-12-31 23:59:59.75"},
    {"TIMESTAMP", "1700000000000"},
    {"TIMESTAMP", "1700000000123", "2023-11-14 22:13:20.123", "epoch_millis"},
    {"TIMESTAMP", "\"-1\"", "1969-12-31 23:59:59.999999", "epoch_micros"},
    {"TIMESTAMP", "\"02\\/01\\/2020 03:04\"", "2020-01-02 03:04:00", "dd/MM/yyyy HH:mm"},
    {"TIMESTAMP_NTZ", "\"2020-01-02 03:04:05\"", "2020-01-02 03:04:05"},
    {"ARRAY<INT>", "[ 1 , null,3 ]", "[1, null, 3]"},
    {"ARRAY<INT>", "[]", "[]"},
    {"ARRAY<INT>", "1"},
    {"ARRAY<ARRAY<STRUCT<x: INT>>>", "[[{\"x\":1},{}],[],null]", "[[{1}, {null}], [], null]"},
    {"MAP<STRING, INT>", "{\"x\":1,\"x\":2}", "{x -> 1, x -> 2}"},
    {"MAP<INT, STRING>", "{\"1\":\"a\"}", "{1 -> a}"},
    {"STRUCT<x: INT, y: INT>", "{\"x\":1,\"x\":2}", "{2, null}"},
    {"STRUCT<x: INT, y: INT>", "{\"x\":1,\"x\":null,\"\\u0079\":3}", "{null, 3}"},
    {"STRUCT<x: INT, y: INT>", "{\"X\":1}", "{null, null}"},
    {"STRUCT<x: ARRAY<INT>>", "{\"x\":[1,2],\"x\":[3]}", "{[3]}"},
    {"STRUCT<x: INT>", "[{\"x\":1}]"},
};

START_TEST(converts_values) {
    struct value_rules rules = {0};
    struct json_read_options options = {.rules = &rules};
    struct error err;
    if (values[_i].format)
        rules.timestamp = rules.date = time_spelling_parse(snippet_of(values[_i].format), arena, &err);
    const char *got = read_as(arena_printf(arena, "a %s, b INT", values[_i].type),
                              arena_printf(arena, "{\"a\":%s,\"b\":7}", values[_i].value), options);
    if (values[_i].want)
        ck_assert_str_eq(got, arena_printf(arena, "{%s, 7}", values[_i].want));
    else
        ck_assert_msg(strncmp(got, "!column 'a' wants", 17) == 0, "%s", got);
}
END_TEST

static const struct {
    const char *document, *want;
} problems[] = {
    {" ", "the record is empty"},
    {"{\"n\":1", "invalid JSON: the record ends where ',' or '}' should be"},
    {"{\"n\":\"x\",\"other\":\"ab", "invalid JSON: the record ends where a closing quote should be"},
    {"{\"n\":1,}", "invalid JSON at byte 8: expected a key in double quotes, found }"},
    {"{\"n\":1}{}", "invalid JSON at byte 8: expected the end of the record, found {}"},
    {"{\"n\":007}", "invalid JSON at byte 6: expected a number without leading zeros, found 007}"},
    {"{\"n\":1.}", "invalid JSON at byte 8: expected a digit, found }"},
    {"{\"other\":[1,tru]}", "invalid JSON at byte 13: expected a value, found tru]}"},
    {"{\"other\":'a'}", "invalid JSON at byte 10: expected a string in double quotes, found 'a'}"},
    {"{\"other\":\"\\q\"}", "invalid JSON at byte 11: expected an escape such as \\\\, \\n or \\u00e9, found \\q\"}"},
    {"{\"other\":\"\t\"}", "invalid JSON at byte 11: expected an escape for a control character, found \\x09\"}"},
    {"{\"other\":\"é\xe9\"}", "invalid UTF-8 at byte 13 (\\xe9\"}); save the data as UTF-8"},
    {"{\"\xff\":1}", "invalid UTF-8 at byte 3 (\\xff\":1}); save the data as UTF-8"},
    {"[{\"n\":1}]", "a record must be one JSON object, not [{\"n\":1}]"},
    {"null", "a record must be one JSON object, not null"},
    {"{\"n\":\"x\"}", "column 'n' wants INT, but has \"x\""},
    {"{\"n\":\"1\"}", "column 'n' wants INT, but has \"1\"; a value in quotes is a string, so make the column STRING "
                      "in the schema and cast it"},
    {"{\"n\":3000000000}",
     "column 'n' wants INT, but has 3000000000; it is too large, so make the column BIGINT in the schema"},
    {"{\"d\":\"B9A=\"}", "column 'd' wants DECIMAL(9,2), but has \"B9A=\"; if that is Debezium's base64 for a decimal, "
                         "set `envelope: debezium`"},
    {"{\"s\":{\"l\":[1,{}]}}", "column 's.l.element' wants INT, but has {}"},
    {"{\"ts\":1700000000000}",
     "column 'ts' wants TIMESTAMP, but has 1700000000000; if it means 2023-11-14 22:13:20, set "
     "timestamp_format to epoch_millis"},
};

START_TEST(explains_problems) {
    const char *got = read_as("n INT, d DECIMAL(9,2), ts TIMESTAMP, s STRUCT<l: ARRAY<INT>>", problems[_i].document,
                              (struct json_read_options){0});
    ck_assert_str_eq(got + 1, problems[_i].want);
}
END_TEST

static const struct {
    const char *type, *document, *want;
} lenient[] = {
    {"a INT, b INT", "{\"a\":\"x\",\"b\":2}", "{null, 2}"},
    {"a INT, b INT", "{'a':1} trailing", "{1, null}"},
    {"a ARRAY<INT>, b INT", "{\"a\":[1,\"z\"],\"b\":7}", "{null, 7}"},
    {"a STRUCT<x: INT, y: INT>", "{\"a\":{\"x\":\"z\",\"y\":2}}", "{{null, 2}}"},
    {"a STRING", "{\"a\":{\"x\": 1.50, \"y\" : [\"\\u00e9\\/\", -0, 1e2, NaN]}}",
     "{{\"x\":1.5,\"y\":[\"é/\",0,100.0,\"NaN\"]}}"},
    {"a TIMESTAMP", "{\"a\":1.5}", "{null}"},
    {"ARRAY<STRUCT<a: INT>>", "{\"a\":1}", "[{1}]"},
    {"MAP<STRING, INT>", "{\"a\":\"x\"}", "!column 'value' wants INT, but has \"x\""},
    {"a INT, b INT", "{\"a\":1,\"b\":", "!invalid JSON: the record ends where a value should be"},
};

START_TEST(reads_as_from_json) {
    ck_assert_str_eq(read_as(lenient[_i].type, lenient[_i].document, (struct json_read_options){.lenient = true}),
                     lenient[_i].want);
}
END_TEST

static const char *nested(int depth) {
    struct buffer out = {.arena = arena};
    buffer_append_text(&out, "{\"other\":");
    for (int i = 0; i < 2 * (depth - 1); i++) buffer_append_char(&out, i < depth - 1 ? '[' : ']');
    buffer_append_text(&out, ",\"a\":1}");
    return buffer_text(&out);
}

START_TEST(bounds_nesting) {
    ck_assert_str_eq(read_as("a INT", nested(JSON_MAX_DEPTH), (struct json_read_options){0}), "{1}");
    ck_assert_str_eq(read_as("a INT", nested(1000000), (struct json_read_options){0}),
                     "!the JSON nests more than 200 deep at byte 209");
}
END_TEST

/* Keys in any order and spelling, among ever new ones, reach their own columns; short numbers equal strtod's. */
START_TEST(guesses_never_mislead) {
    static const char *const names[] = {"a", "ab", "abcdefgh_1_stuvwxyz", "abcdefgh_2_stuvwxyz",
                                        "a_name_that_is_too_long_to_be_guessed"};
    static const char *const spaces[] = {"", "", "", " ", "\n  "};
    enum { ROWS = 3000, FIELDS = COUNT_OF(names) };
    struct field fields[FIELDS];
    for (int i = 0; i < FIELDS; i++) fields[i] = (struct field){names[i], type_of(TYPE_DOUBLE)};
    const struct type *type = type_struct(arena, fields, FIELDS);
    struct json_reader *reader = json_reader_new(arena, type, &(struct json_read_options){0});
    struct column *column = column_new(arena, type, ROWS);
    unsigned seed = 1;
    for (uint32_t row = 0; row < ROWS; row++) {
        double want[FIELDS] = {0};
        struct buffer out = {.arena = arena};
        buffer_printf(&out, "{\"k%u\":0", row);
        for (int count = rand_r(&seed) % 7; count; count--) {
            int field = rand_r(&seed) % FIELDS, whole = rand_r(&seed) >> row % 31, fraction = rand_r(&seed) >> row % 29;
            const char *space = spaces[(size_t)rand_r(&seed) % COUNT_OF(spaces)];
            const char *number = arena_printf(arena, "%s%d.%d", row % 2 ? "-" : "", whole, fraction);
            buffer_printf(&out, ",%s\"%s\":%s%s%s", space, names[field], space, number, space);
            want[field] = strtod(number, NULL);
        }
        buffer_append_char(&out, '}');
        bool right = json_read(reader, buffer_str(&out), column, row) == JSON_READ;
        for (int i = 0; i < FIELDS; i++) right &= column->children[i].f64[row] == want[i];
        ck_assert_msg(right, "%s", buffer_text(&out));
    }
}
END_TEST

START_TEST(walks_without_a_schema) {
    struct str rest, key, value, element;
    ck_assert(!json_parse(arena, STR("{\"a\":NaN}"), &rest));
    ck_assert(!json_parse(arena, STR(""), &rest));
    ck_assert(json_parse(arena, STR(" { 'a\\n' : [ 1.50 , [ ] ] , \"b\":\"x\ty\\u00e9\" } more"), &rest));
    ck_assert(json_next(arena, &rest, &key, &value) && str_equal(key, STR("a\n")) && json_kind_of(value) == JSON_ARRAY);
    ck_assert(str_equal(json_compact(arena, value), STR("[1.5,[]]")));
    ck_assert(json_next(arena, &value, &key, &element) && str_equal(element, STR("1.50")));
    ck_assert(json_next(arena, &value, &key, &element) && !json_next(arena, &element, &key, &element));
    ck_assert(!json_next(arena, &value, &key, &element));
    ck_assert(json_next(arena, &rest, &key, &value) && str_equal(json_string_text(arena, value), STR("x\tyé")));
    ck_assert(!json_next(arena, &rest, &key, &value));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, converts_values, values);
    ADD_TABLE_TEST(tests, explains_problems, problems);
    ADD_TABLE_TEST(tests, reads_as_from_json, lenient);
    tcase_add_test(tests, bounds_nesting);
    tcase_add_test(tests, guesses_never_mislead);
    tcase_add_test(tests, walks_without_a_schema);
}
