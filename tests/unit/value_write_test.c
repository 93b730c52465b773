/* Values as CAST's text, as JSON and as base64. */
#include "core/json/json_write.h"
#include "core/text/base64.h"
#include "core/text/ddl.h"
#include "core/text/utf8.h"
#include "core/values/value_text.h"
#include "tests/unit/value_rig.h"

#include <math.h>

static const struct type *type_from(const char *text, struct arena *arena) {
    struct error err;
    const struct type *type = ddl_parse_type_or_schema(snippet_of(text), arena, &err);
    REQUIRE(type, "%s", err.message);
    return type;
}

static const char *as_text(struct arena *arena, const struct column *column) {
    struct buffer out = {.arena = arena};
    value_text_append(&out, column, 0, time_zone_find(STR("+01:00")));
    return buffer_text(&out);
}

static const char *as_json(struct arena *arena, const struct column *column, bool like_spark) {
    struct buffer out = {.arena = arena};
    json_append_value(&out, column, 0, (struct json_style){time_zone_find(STR("+01:00")), like_spark});
    return buffer_text(&out);
}

static const struct {
    const char *type;
    double value;
    const char *text, *json;
} scalars[] = {
    {"BOOLEAN", 1, "true", "true"},
    {"TINYINT", -7, "-7", "-7"},
    {"FLOAT", 0.1F, "0.1", "0.1"},
    {"DOUBLE", 1e21, "1.0E21", "1.0E21"},
    {"DOUBLE", NAN, "NaN", "\"NaN\""},
    {"FLOAT", INFINITY, "Infinity", "\"Infinity\""},
    {"DECIMAL(20,10)", 12300, "0.0000012300", "0.0000012300"},
    {"DECIMAL(20,10)", -1200, "-0.0000001200", "-1.200E-7"},
    {"DECIMAL(20,10)", 0, "0.0000000000", "0E-10"},
    {"DATE", -1, "1969-12-31", "\"1969-12-31\""},
    {"TIMESTAMP", 10, "1970-01-01 01:00:00.00001", "\"1970-01-01T01:00:00.000010+01:00\""},
    {"TIMESTAMP_NTZ", 0, "1970-01-01 00:00:00", "\"1970-01-01T00:00:00.000\""},
    {"INTERVAL MONTH", 14, "INTERVAL '14' MONTH", "\"INTERVAL '14' MONTH\""},
};
TEST_ROWS(spells_scalar, scalars) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct column *column = column_new(arena, type_from(scalars[row].type, arena), 1);
    if (column->type->layout == LAYOUT_F64) column_set_f64(column, 0, scalars[row].value);
    if (column->type->layout == LAYOUT_I64) column_set_i64(column, 0, (int64_t)scalars[row].value);
    if (column->type->layout == LAYOUT_I128) column_set_i128(column, 0, (int128_t)scalars[row].value);
    expect_text(row, as_text(arena, column), scalars[row].text);
    expect_text(row, as_json(arena, column, false), scalars[row].json);
}

START_TEST(spells_nested_values) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct column *column =
        column_new(arena, type_from("a INT, m MAP<DATE, INT>, xs ARRAY<BINARY>, t TIMESTAMP_NTZ", arena), 1);
    struct column *fields = column->children;
    column->valid[0] = 1;
    uint32_t entry = column_extend(arena, &fields[1], 0, 1), element = column_extend(arena, &fields[2], 0, 2);
    column_set_i64(&fields[1].children[0], entry, 20454);
    column_set_str(&fields[2].children[0], element, STR("A"));
    column_set_i64(&fields[3], 0, 1999);
    ck_assert_str_eq(as_text(arena, column), "{null, {2026-01-01 -> null}, [A, null], 1970-01-01 00:00:00.001999}");
    ck_assert_str_eq(as_json(arena, column, false),
                     "{\"a\":null,\"m\":{\"20454\":null},\"xs\":[\"QQ==\",null],\"t\":\"1970-01-01T00:00:00.001999\"}");
    ck_assert_str_eq(as_json(arena, column, true),
                     "{\"m\":{\"20454\":null},\"xs\":[\"QQ==\",null],\"t\":\"1970-01-01T00:00:00.001\"}");
}
END_TEST

static const char *const strings[][2] = {
    {"", "\"\""},
    {"a\"b\\c/\x7f é😀", "\"a\\\"b\\\\c/\x7f é😀\""},
    {"\x01\x1f\b\t\n\f\r", "\"\\u0001\\u001F\\b\\t\\n\\f\\r\""},
    {"a\xe2\x82\xff\xed\xa0\x80", "\"a\uFFFD\uFFFD\uFFFD\""},
};
TEST_ROWS(escapes_as_spark, strings) {
    AUTO_BUFFER struct buffer out = {0};
    json_append_string(&out, bare(strings[row][0]));
    expect_text(row, buffer_text(&out), strings[row][1]);
}

/* Mostly letters, with now and then any byte at all. */
static struct str any_text(struct arena *arena, size_t longest) {
    size_t length = (size_t)seeded_between(0, (int64_t)longest);
    char *bytes = arena_alloc(arena, length);
    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)(seeded_bits() % 12 ? seeded_between('a', 'z') : seeded_between(0, 255));
    return (struct str){bytes, length};
}

/* One character at a time, which is too short for the SIMD loops to copy. */
static void append_by_characters(struct buffer *out, struct str text) {
    buffer_append_char(out, '"');
    for (size_t at = 0, size; at < text.length; at += size) {
        AUTO_BUFFER struct buffer one = {0};
        uint32_t ignored;
        size = (size_t)(utf8_decode(text.data + at, text.data + text.length, &ignored) - text.data) - at;
        json_append_string(&one, (struct str){text.data + at, size});
        buffer_append(out, one.data + 1, one.length - 2);
    }
    buffer_append_char(out, '"');
}

START_TEST(simd_escapes_as_the_plain_loop) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (int i = 0; i < 20000; i++) {
        AUTO_BUFFER struct buffer fast = {0}, plain = {0};
        struct str text = bare_bytes(any_text(arena, 50));
        json_append_string(&fast, text);
        append_by_characters(&plain, text);
        REQUIRE(str_equal(buffer_str(&fast), buffer_str(&plain)) && utf8_is_valid(buffer_str(&fast)), "round %d", i);
    }
}
END_TEST

START_TEST(rows_are_spelled_as_structs) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct type *schema = type_from(
        "s STRING, `a \"long\" name that takes more than one block` BIGINT, b BINARY, t TIMESTAMP, u STRING", arena);
    for (int i = 0; i < 3000; i++) {
        struct json_style style = {.like_spark = i % 2};
        struct column *row = column_new(arena, schema, 1), *columns[5];
        row->valid[0] = 1;
        for (size_t field = 0; field < COUNT_OF(columns); field++) {
            columns[field] = &row->children[field];
            if (seeded_bits() % 2) continue;
            if (columns[field]->type->layout == LAYOUT_STR)
                column_set_str(columns[field], 0, any_text(arena, i % 20 ? 30 : 3000));
            else
                column_set_i64(columns[field], 0, (int64_t)seeded_bits());
        }
        AUTO_BUFFER struct buffer prepared = {0}, general = {0};
        json_writer_append_row(json_writer_new(arena, schema, style), &prepared, columns, 0);
        json_append_value(&general, row, 0, style);
        REQUIRE(prepared.length < prepared.capacity && str_equal(buffer_str(&prepared), buffer_str(&general)),
                "round %d", i);
    }
}
END_TEST

START_TEST(lines_follow_the_selection_and_skip_pruned_columns) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct batch *batch = batch_new(arena, type_from("pruned INT, s STRING", arena), 3);
    AUTO_BUFFER struct buffer out = {0};
    batch->columns[1] = column_new(arena, type_of(TYPE_STRING), 3);
    column_set_str(batch->columns[1], 0, STR("first"));
    column_set_str(batch->columns[1], 1, STR("filtered"));
    batch->selection = (struct selection){(const uint32_t[]){0, 2}, 2};
    json_writer_append_lines(json_writer_new(arena, batch->schema, (struct json_style){0}), &out, batch);
    ck_assert_str_eq(buffer_text(&out), "{\"s\":\"first\"}\n{\"s\":null}\n");
}
END_TEST

/* The text, what it decodes to, and what Spark's unbase64 makes of it. */
static const char *const encodings[][3] = {
    {"", "", ""},
    {"QQ", "A", "A"},
    {"QQ==", "A", "A"},
    {"QU\r\nJD", "ABC", "ABC"},
    {"Pj4+Pz8/", ">>>???", ">>>???"},
    {"Q!Q", NULL, "A"},
    {"QUI==", NULL, "AB"},
    {"Q"},
    {"QQ="},
    {"QUJD="},
    {"QUI=QQ"},
};
TEST_ROWS(decodes_base64, encodings) {
    char room[16], *end = base64_decode(room, bare(encodings[row][0]));
    expect_text(row, end ? ended(room, end) : NULL, encodings[row][1]);
    end = base64_decode_lenient(room, bare(encodings[row][0]));
    expect_text(row, end ? ended(room, end) : NULL, encodings[row][2]);
}

START_TEST(base64_round_trips) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (int i = 0; i < 2000; i++) {
        struct str bytes = bare_bytes(any_text(arena, 40));
        char text[64], back[64];
        size_t length = (size_t)(base64_encode(text, bytes) - text);
        REQUIRE(length == base64_encoded_size(bytes.length), "round %d", i);
        REQUIRE(base64_decode(back, (struct str){text, length}) == back + bytes.length &&
                    str_equal((struct str){back, bytes.length}, bytes),
                "round %d", i);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, spells_scalar);
    tcase_add_test(tests, spells_nested_values);
    tcase_add_test(tests, escapes_as_spark);
    tcase_add_test(tests, simd_escapes_as_the_plain_loop);
    tcase_add_test(tests, rows_are_spelled_as_structs);
    tcase_add_test(tests, lines_follow_the_selection_and_skip_pruned_columns);
    tcase_add_test(tests, decodes_base64);
    tcase_add_test(tests, base64_round_trips);
}
