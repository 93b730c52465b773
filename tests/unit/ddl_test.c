#include "core/text/ddl.h"
#include "tests/unit/value_rig.h"

/* A schema, and how it prints or why it is refused. */
static const char *const schemas[][2] = {
    {"a byte, b Short, c integer, d long, e real", "a TINYINT, b SMALLINT, c INT, d BIGINT, e FLOAT"},
    {"a varchar(10), b CHAR(1), c timestamp_ltz, d timestamp_ntz", "a STRING, b STRING, c TIMESTAMP, d TIMESTAMP_NTZ"},
    {"a dec, b numeric(5), c decimal( 38 , 38 )", "a DECIMAL(10,0), b DECIMAL(5,0), c DECIMAL(38,38)"},
    {"`a b`: int not null comment 'it''s, \\'x', `c``d` date", "`a b` INT, `c``d` DATE"},
    {"m map<string,array<struct<a int,b:struct<>>>>", "m MAP<STRING, ARRAY<STRUCT<a: INT, b: STRUCT<>>>>"},
    {"struct<struct: interval day to second, 2nd interval year>", "struct INTERVAL DAY TO SECOND, `2nd` INTERVAL YEAR"},
    {"date date, -- the day\n/* and */ größe double", "date DATE, `größe` DOUBLE"},
    {"", "1: expected a column name, but the text ends here"},
    {"a INT,", "7: expected a column name, but the text ends here"},
    {"a, b INT", "2: expected the type of 'a', not ','"},
    {"a INT b INT", "7: expected ',' before the next column, not 'b'"},
    {"a strng", "3: unknown type 'strng'; did you mean 'STRING'?"},
    {"a datetime", "3: unknown type 'datetime'; did you mean 'TIMESTAMP'?"},
    {"id INT, ID INT", "9: the column 'ID' is declared twice (names ignore letter case)"},
    {"s STRUCT<a INT, a INT>", "17: the column 'a' is declared twice"},
    {"user-id INT", "1: a column name with '-' in it needs backquotes: `user-id`"},
    {"\"a\" INT", "1: a column name is quoted with backquotes, as in `my column`"},
    {"`a INT", "1: this backquote is never closed"},
    {"a INT COMMENT 'x\\", "15: this quote is never closed"},
    {"a DECIMAL(39,2)", "11: the precision of a DECIMAL must be from 1 to 38, not 39"},
    {"a DECIMAL(5,6)", "13: the scale of this DECIMAL must be from 0 to 5, not 6"},
    {"a ARRAY", "8: expected '<' and the type of the elements, as in ARRAY<STRING>, but the text ends here"},
    {"a MAP<INT>", "10: expected ',' and the type of the MAP's values, not '>'"},
    {"a INTERVAL HOUR TO DAY", "20: expected MINUTE or SECOND, not 'DAY'"},
};
TEST_ROWS(reads_or_explains_schema, schemas) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error err;
    const struct type *schema = ddl_parse_schema(placed(schemas[row][0], arena), arena, &err);
    const char *text =
        schema ? ddl_schema_text(arena, schema) : arena_printf(arena, "%d: %s", err.pos.column, err.message);
    expect_text(row, text, schemas[row][1]);
    if (schema) ck_assert(type_equal(ddl_parse_schema(snippet_of(text), arena, &err), schema));

    /* However the text is cut short, an error points inside it. */
    for (size_t length = 0; length < strlen(schemas[row][0]); length++) {
        AUTO_FREE char *start = mem_printf("%.*s", (int)length, schemas[row][0]);
        if (ddl_parse_schema(placed(start, arena), arena, &err)) continue;
        REQUIRE(err.pos.column >= 1 && err.pos.column <= (int)length + 1, "%s", start);
    }
}

static const char *const types_or_schemas[][2] = {
    {"array<int>", "ARRAY<INT>"},
    {"date date", "STRUCT<date: DATE>"},
    {"array<strng>", "unknown type 'strng'; did you mean 'STRING'?"},
    {"a strng", "unknown type 'strng'; did you mean 'STRING'?"},
};
TEST_ROWS(takes_a_type_or_a_schema, types_or_schemas) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error err;
    const struct type *type = ddl_parse_type_or_schema(snippet_of(types_or_schemas[row][0]), arena, &err);
    expect_text(row, type ? ddl_type_text(arena, type) : err.message, types_or_schemas[row][1]);
}

START_TEST(stops_after_a_type) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error err;
    size_t offset = 3;
    ck_assert_str_eq(ddl_type_text(arena, ddl_parse_type_at(snippet_of("x:: array<int> > y"), &offset, arena, &err)),
                     "ARRAY<INT>");
    ck_assert_uint_eq(offset, 14);
}
END_TEST

START_TEST(limits_depth) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error err;
    const char *text = "INT";
    for (int depth = 0; depth < DDL_MAX_DEPTH; depth++) text = arena_printf(arena, "ARRAY<%s>", text);
    ck_assert_ptr_nonnull(ddl_parse_type(snippet_of(text), arena, &err));
    ck_assert_ptr_null(ddl_parse_type(snippet_of(arena_printf(arena, "ARRAY<%s>", text)), arena, &err));
    ck_assert_str_eq(err.message, "types may nest at most 64 deep");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, reads_or_explains_schema);
    tcase_add_test(tests, takes_a_type_or_a_schema);
    tcase_add_test(tests, stops_after_a_type);
    tcase_add_test(tests, limits_depth);
}
