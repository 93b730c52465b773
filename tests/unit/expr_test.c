/* Parsing, binding and the words of failures. Values are checked against Spark by the conformance cases. */
#include "tests/unit/unit.h"

#include "core/json/json_read.h"
#include "core/text/ddl.h"
#include "core/values/value_text.h"
#include "engine/expr/function.h"
#include "engine/expr/parser.h"

static const char schema_text[] = "i INT, j INT, s STRING, price DECIMAL(8,2), ts TIMESTAMP, xs ARRAY<INT>, "
                                  "p STRUCT<a: INT, city: STRING>, id INT, Id2 INT";
static const char *const documents[] = {
    "{\"i\":6,\"j\":2,\"s\":\"purchase\",\"price\":1.5,\"xs\":[1,2],\"p\":{\"a\":1},\"id\":10,\"Id2\":20}",
    "{\"i\":2147483647,\"j\":0,\"s\":\"purchasE\",\"xs\":[0]}",
    "{}",
};

static struct arena *arena;
static struct scope scope;
static struct eval eval;
static struct error err;

/* The last two columns are l.id and r.id. */
static void set_up(void) {
    static const char *const qualifiers[] = {"l", "l", "l", "l", "l", "l", "l", "l", "r"};
    arena = arena_new();
    const struct type *schema = ddl_parse_schema(snippet_of(schema_text), arena, &err);
    struct json_reader *reader = json_reader_new(arena, schema, &(struct json_read_options){0});
    struct column *rows = column_new(arena, schema, COUNT_OF(documents));
    for (uint32_t i = 0; i < COUNT_OF(documents); i++)
        ck_assert_int_eq(json_read(reader, str_of(documents[i]), rows, i), JSON_READ);
    struct field *fields = arena_copy(arena, schema->fields, schema->field_count * sizeof(*fields));
    fields[schema->field_count - 1].name = "id";
    schema = type_struct(arena, fields, schema->field_count);
    struct batch *batch = batch_new(arena, schema, COUNT_OF(documents));
    for (size_t i = 0; i < schema->field_count; i++) batch->columns[i] = &rows->children[i];
    scope = (struct scope){arena, schema, qualifiers};
    eval = (struct eval){arena, batch, .clock_us = US_PER_DAY + US_PER_SECOND};
}

static void tear_down(void) { arena_free(arena); }

static struct snippet placed(const char *text) {
    struct pos *where = ARENA_ARRAY(arena, struct pos, strlen(text) + 1);
    for (size_t i = 0; i <= strlen(text); i++) where[i] = (struct pos){"t.yaml", 1, (int)i + 1};
    return (struct snippet){text, where};
}

static const struct expr *try_bind(const char *text) {
    const struct ast *ast = ast_parse(placed(text), arena, &err);
    return ast ? expr_bind(&scope, ast, &err) : NULL;
}

static const struct expr *bound(const char *text) {
    const struct expr *expr = try_bind(text);
    ck_assert_msg(expr, "%s: %s", text, err.message);
    return expr;
}

/* Each row's value, or "!" for one that failed. */
static const char *values_of(const struct expr *expr) {
    const struct column *column = expr_eval(expr, &eval, eval.batch->selection);
    struct buffer text = {.arena = arena};
    FOR_EACH_ROW (row, eval.batch->selection) {
        bool failed = eval.failures && eval.failures[row];
        if (row) buffer_append_text(&text, " | ");
        if (failed) ck_assert(!column->valid[row]);
        if (failed)
            buffer_append_char(&text, '!');
        else
            value_text_append(&text, column, row, NULL);
    }
    return buffer_text(&text);
}

struct pair {
    const char *text, *want;
};

static const struct pair refusals[] = {
    {"i +", "4: expected a value, but the expression ends"},
    {"i j", "3: expected an operator or the end of the expression, found 'j'"},
    {"s = 'a", "5: this ' has no closing '"},
    {"upper(s", "8: expected ',' or ')', but the expression ends"},
    {"s = $x", "5: unexpected '$'; text goes in 'quotes', and an unusual name in `backquotes`"},
    {"CASE WHEN i > 0 THEN 1", "23: expected 'END', but the expression ends"},
    {"300Y", "1: 300 does not fit TINYINT"},
    {"ts + INTERVAL 5", "16: expected a unit such as DAYS, HOURS, MINUTES or SECONDS, but the expression ends"},
    {"DATE '2026-02-30'", "1: '2026-02-30' is not a valid date; write it as '2026-03-01'"},
    {"i IN (SELECT 1)",
     "7: a subquery is not supported in an expression; use a join, of type left_semi for IN or EXISTS"},
    {"sum(i) OVER ()", "8: OVER is not supported on a stream; aggregate by window(...) or session_window(...), or use "
                       "deduplicate to keep the first row of each key"},
    {"1 + prize", "5: unknown column 'prize'; did you mean 'price'?"},
    {"r.quantity", "3: unknown column 'r.quantity'; the columns are id"},
    {"id", "1: column 'id' is ambiguous; write l.id or r.id"},
    {"p.citty", "3: unknown field 'citty' in struct<a:int,city:string>; did you mean 'city'?"},
    {"s.a", "3: `s` is string, which has no field 'a'; from_json reads JSON text"},
    {"uper(s)", "1: unknown function 'uper'; did you mean 'upper'?"},
    {"1 + count(*)", "5: count is an aggregate function: it is allowed only in `compute` of an `aggregate` step, or in "
                     "a query's SELECT or HAVING, and not inside another one"},
    {"abs(explode(xs))",
     "5: explode makes rows: it is allowed only as a whole entry of `select`, such as `explode(items) AS item`"},
    {"window(ts, '1 hour').start",
     "1: window is allowed only as a whole entry of an `aggregate` step's `by`, of GROUP BY, or of `select`"},
    {"upper(s, 1)", "1: upper does not take 2 arguments; write upper(text STRING)"},
    {"repeat(s, ts)", "11: times of repeat cannot be `ts`, which is timestamp; write repeat(text STRING, times INT)"},
    {"i AND true", "1: expected BOOLEAN, but `i` is int in `i AND true`"},
    {"s + s", "3: + cannot take string and string in `s + s`; cast them to numbers, or join texts with ||"},
    {"ts + 1", "4: int needs a unit beside timestamp in `ts + 1`; write an interval such as INTERVAL 1 DAY"},
    {"ts > 1", "4: cannot compare timestamp with int in `ts > 1`; cast one of them"},
    {"CAST(xs AS INT)", "1: cannot cast array<int> to int"},
    {"s RLIKE '(a'", "1: the regular expression is not valid in `s RLIKE '(a'`; missing closing parenthesis"},
    {"from_csv(s, 'a INT', map('x', 'y'))",
     "1: unknown option 'x' in `from_csv(s, 'a INT', map('x', 'y'))`; the options are mode, sep, delimiter, quote, "
     "escape, nullValue, timestampFormat, dateFormat, timeZone"},
};
START_TEST(refuses_with_a_place_and_a_reason) {
    ck_assert_ptr_null(try_bind(refusals[_i].text));
    ck_assert_str_eq(arena_printf(arena, "%d: %s", err.pos.column, err.message), refusals[_i].want);
}
END_TEST

/* The second row fails in each. */
static const struct pair failures[] = {
    {"i / j", "division by zero in `i / j` (DIVIDE_BY_ZERO); try_divide gives null instead"},
    {"1 + (i + 1) / j", "the result for 2147483647 and 1 does not fit int in `i + 1` (ARITHMETIC_OVERFLOW); cast to a "
                        "wider type, or use try_add for null"},
    {"s = 1", "'purchasE' is not a valid bigint in `s = 1` (CAST_INVALID_INPUT); try_cast gives null instead"},
    {"i::tinyint", "2147483647 does not fit tinyint in `i::tinyint` (CAST_OVERFLOW); try_cast gives null instead"},
    {"xs[1]",
     "index 1 is outside an array of 1 in `xs[1]` (INVALID_ARRAY_INDEX); get(array, index) gives null instead"},
    {"transform(xs, x -> 1 % x)", "division by zero in `1 % x` (REMAINDER_BY_ZERO); try_mod gives null instead"},
    {"to_date(s, 'yyyy')", "'purchasE' does not match the pattern 'yyyy' in `to_date(s, 'yyyy')` "
                           "(CANNOT_PARSE_TIMESTAMP); try_to_date gives null instead"},
    {"map(nvl(j, 1), 1, 0, 2)", "the key 0 comes twice in `map(nvl(j, 1), 1, 0, 2)` (DUPLICATED_MAP_KEY)"},
    {"repeat(s, i)", "`repeat(s, i)` needs more than the 512 MiB that memory_limit (1 GiB) allows one row "
                     "(COLLECTION_SIZE_LIMIT_EXCEEDED); build a smaller value, or raise memory_limit"},
    {"rpad(s, 40 - j * 19, 'e') RLIKE '(\\\\w+\\\\w?)+\\\\d'",
     "matching 'purchasEeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee' takes too much work in `rpad(s, 40 - j * 19, 'e') RLIKE "
     "'(\\\\w+\\\\w?)+\\\\d'` (REGEX_LIMIT_EXCEEDED); avoid a repeat inside a repeat, such as (a+)+"},
};
START_TEST(says_why_a_row_failed) {
    values_of(bound(failures[_i].text));
    ck_assert_ptr_nonnull(eval.failures);
    ck_assert_str_eq(eval.failures[1], failures[_i].want);
    ck_assert_ptr_null(eval.failures[2]);
}
END_TEST

static const struct pair results[] = {
    {"l.id + r.ID", "30 | null | null"},
    {"l.p.a", "1 | null | null"},
    {"size(array(r.*))", "1 | 1 | 1"},
    {"coalesce(i / j, -1)", "3.0 | ! | -1.0"},
    {"if(j = 0, 1 / 0, 1)", "1.0 | ! | 1.0"},
    {"transform(xs, l -> l + r.id)", "[21, 22] | [null] | null"},
    {"now()", "1970-01-02 00:00:01 | 1970-01-02 00:00:01 | 1970-01-02 00:00:01"},
    {"transform(array(1), x -> current_date + x)", "[1970-01-03] | [1970-01-03] | [1970-01-03]"},
    {"window_time(named_struct('start', ts, 'end', timestamp_seconds(j)))",
     "1970-01-01 00:00:01.999999 | 1969-12-31 23:59:59.999999 | null"},
    {"uuid() RLIKE '^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$' AND uuid() <> uuid()",
     "true | true | true"},
};
START_TEST(evaluates) { ck_assert_str_eq(values_of(bound(results[_i].text)), results[_i].want); }
END_TEST

static const struct pair filters[] = {
    {"s = 'purchase'", "0"},     {"'purchasE' = s", "1"},      {"s = 'purchas'", ""}, {"j <> 0 AND i / j > 1", "0"},
    {"i / j > 1 OR j = 0", "0"}, {"i IS NULL OR j < 1", "12"}, {"true", "012"},       {"NOT (i > 6)", "0"},
};
START_TEST(selects_rows_that_are_true_and_did_not_fail) {
    struct selection kept = expr_select(bound(filters[_i].text), &eval, eval.batch->selection);
    struct buffer rows = {.arena = arena};
    FOR_EACH_ROW (row, kept) buffer_printf(&rows, "%u", row);
    ck_assert_str_eq(buffer_text(&rows), filters[_i].want);
}
END_TEST

static const struct pair column_names[] = {
    {"p.City", "City"},
    {"count(*)", "count(1)"},
    {"SUM(p.a)", "sum(p.a)"},
    {"i+1", "(i + 1)"},
    {"-i", "(- i)"},
    {"i <> 1", "(NOT (i = 1))"},
    {"CAST(i AS STRING)", "i"},
    {"CAST(-i AS STRING)", "CAST((- i) AS STRING)"},
    {"s || 'x'", "concat(s, x)"},
    {"i IN (1,NULL)", "(i IN (1, NULL))"},
    {"xs[0]", "xs[0]"},
    {"case when i is null then 1 else 2 end", "CASE WHEN (i IS NULL) THEN 1 ELSE 2 END"},
};
START_TEST(names_columns_as_spark_does) {
    ck_assert_str_eq(ast_column_name(ast_parse(snippet_of(column_names[_i].text), arena, &err), arena),
                     column_names[_i].want);
}
END_TEST

/* Checkpoints hold these. */
static const struct pair spellings[] = {
    {"SUM( (Price) ) FILTER (WHERE `I`!=1L)", "sum(price) filter not(=(i, bigint '1'))"},
    {"count(DISTINCT `a b`.c)", "count(distinct `a b`.c)"},
    {"first(s IGNORE NULLS)", "first(s) ignore nulls"},
    {"first(s) ignore nulls", "first(s) ignore nulls"},
    {"i::Decimal(4, 1)", "cast(i as decimal(4,1))"},
    {"concat(\"it's\", NULL, 1.50)", "concat(string 'it''s', void 'null', decimal(3,2) '1.50')"},
    {"filter(xs, X -> x > 0)", "filter(xs, ->(x, >(x, int '0')))"},
};
START_TEST(keeps_its_canonical_spelling) {
    ck_assert_str_eq(ast_canonical(ast_parse(snippet_of(spellings[_i].text), arena, &err), arena), spellings[_i].want);
}
END_TEST

START_TEST(reads_aliases_and_sort_orders) {
    struct ast_item item;
    ck_assert(ast_parse_item(snippet_of("explode(m) AS (k, `v w`)"), arena, &item, &err));
    ck_assert_uint_eq(item.alias_count, 2);
    ck_assert_str_eq(item.aliases[1], "v w");
    ck_assert(ast_parse_item(snippet_of("INTERVAL 1 DAY span"), arena, &item, &err));
    ck_assert_str_eq(item.aliases[0], "span");
    struct ast_sort_key key;
    ck_assert(ast_parse_sort_key(snippet_of("i desc"), arena, &key, &err) && key.descending && !key.nulls_first);
    ck_assert(ast_parse_sort_key(snippet_of("i NULLS LAST"), arena, &key, &err) && !key.descending && !key.nulls_first);
}
END_TEST

static const char *nest(const char *before, const char *after, int levels) {
    struct buffer text = {.arena = arena};
    for (int i = 0; i < levels; i++) buffer_append_text(&text, before);
    buffer_append_text(&text, "(j = 0)");
    for (int i = 0; i < levels; i++) buffer_append_text(&text, after);
    return buffer_text(&text);
}

static const struct pair nestings[] = {
    {"(", ")"}, {"NOT ", ""}, {"", " OR j = 1"}, {"nvl(NULL, ", ")"}, {"true IN (", ")"}};
START_TEST(bounds_depth) {
    ck_assert_str_eq(values_of(bound(nest(nestings[_i].text, nestings[_i].want, AST_MAX_DEPTH - 10))),
                     "false | true | null");
    ck_assert_ptr_null(try_bind(nest(nestings[_i].text, nestings[_i].want, 10000)));
    ck_assert_ptr_nonnull(strstr(err.message, "nested more than 500 levels deep"));
}
END_TEST

START_TEST(bounds_work_that_doubles) {
    ck_assert_ptr_null(try_bind(nest("(", " BETWEEN true AND true)", 40)));
    ck_assert_str_eq(err.message, "this expression is too large; split it into steps");
}
END_TEST

START_TEST(shows_the_planner_its_parts) {
    size_t count;
    const struct expr **parts =
        expr_conjuncts(arena, bound("i BETWEEN 1 + 1 AND j AND exists(xs, x -> x > r.id * rand())"), &count);
    ck_assert_uint_eq(count, 3);
    ck_assert_str_eq(parts[0]->name, ">=");
    ck_assert_int_eq(parts[0]->args[1]->value->i64[0], 2);
    ck_assert(expr_is_deterministic(parts[1]) && !expr_is_deterministic(parts[2]));
    bool used[9] = {0};
    expr_mark_columns(parts[2], used);
    ck_assert_mem_eq(used, ((bool[9]){[5] = true, [8] = true}), sizeof used);
    const struct expr *replacements[9] = {bound("j"), bound("l.id")};
    ck_assert_str_eq(values_of(expr_substitute(arena, parts[1], replacements)), "true | null | null");
    ck_assert_ptr_null(expr_substitute(arena, parts[2], replacements));
}
END_TEST

/* Any call is refused or evaluated; the sanitizers and the assertion on signatures judge the rest. */
START_TEST(every_function_takes_any_arguments) {
    static const char *const samples[] = {"j", "s",         "NULL", "xs", "ts",     "price",
                                          "p", "map(s, j)", "'a'",  "-1", "x -> x", "(x, y) -> x"};
    uint32_t seed = 1;
    for (const struct function_family *const *family = function_families; *family; family++) {
        for (const struct function *function = (*family)->functions; function->names; function++) {
            for (int attempt = 0; attempt < 24; attempt++) {
                struct buffer text = {.arena = arena};
                buffer_printf(&text, "`%.*s`(", (int)strcspn(function->names, " "), function->names);
                for (int i = 0; i < (attempt + 7) / 8; i++) {
                    seed = seed * 1103515245 + 12345;
                    buffer_printf(&text, "%s%s", i ? ", " : "", samples[(seed >> 16) % COUNT_OF(samples)]);
                }
                buffer_append_char(&text, ')');
                const struct expr *expr = try_bind(buffer_text(&text));
                eval.failures = NULL;
                if (expr)
                    ck_assert_msg(type_equal(expr_eval(expr, &eval, eval.batch->selection)->type, expr->type), "%s",
                                  text.data);
                else
                    ck_assert_msg(err.pos.column > 0, "%s: %s", text.data, err.message);
            }
        }
    }
}
END_TEST

START_TEST(lists_functions_with_their_other_names) {
    struct buffer text = {.arena = arena};
    expr_append_reference(&text);
    ck_assert_ptr_nonnull(
        strstr(buffer_text(&text), "\n- `upper(text STRING) -> STRING`: In upper case. Also `ucase`.\n"));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, refuses_with_a_place_and_a_reason, refusals);
    ADD_TABLE_TEST(tests, says_why_a_row_failed, failures);
    ADD_TABLE_TEST(tests, evaluates, results);
    ADD_TABLE_TEST(tests, selects_rows_that_are_true_and_did_not_fail, filters);
    ADD_TABLE_TEST(tests, names_columns_as_spark_does, column_names);
    ADD_TABLE_TEST(tests, keeps_its_canonical_spelling, spellings);
    ADD_TABLE_TEST(tests, bounds_depth, nestings);
    tcase_add_test(tests, reads_aliases_and_sort_orders);
    tcase_add_test(tests, bounds_work_that_doubles);
    tcase_add_test(tests, shows_the_planner_its_parts);
    tcase_add_test(tests, every_function_takes_any_arguments);
    tcase_add_test(tests, lists_functions_with_their_other_names);
}
