/* The rules by which inferred types widen: the whole matrix, and its properties. */
#include "connectors/common/formats/inference/value_kind.h"
#include "connectors/common/formats/inference/widening.h"
#include "core/json/exact_cast.h"
#include "core/text/ddl.h"
#include "tests/unit/unit.h"

/*
 * What each type merges to with every type, in the order of the rows. A row's first letter stands for its own type, a
 * digit for one of `decimals`, and a dot for none.
 */
static const struct {
    const char *merged, *ddl;
} matrix[] = {
    {"vbtsilfdpqwxyazngmrku", "VOID"},
    {"bb...................", "BOOLEAN"},
    {"t.tsilddpqw..........", "TINYINT"},
    {"s.ssildd1qw..........", "SMALLINT"},
    {"i.iiildd2qw..........", "INT"},
    {"l.lllldd3qw..........", "BIGINT"},
    {"f.ddddfd.............", "FLOAT"},
    {"d.dddddd.............", "DOUBLE"},
    {"p.p123..pq...........", "DECIMAL(5,2)"},
    {"q.qqqq..qq...........", "DECIMAL(38,18)"},
    {"w.wwww....w..........", "DECIMAL(38,0)"},
    {"x..........x.........", "STRING"},
    {"y...........y........", "BINARY"},
    {"a............azn.....", "DATE"},
    {"z............zz......", "TIMESTAMP"},
    {"n............n.n.....", "TIMESTAMP_NTZ"},
    {"g...............g....", "INTERVAL DAY TO SECOND"},
    {"m................m...", "INTERVAL YEAR TO MONTH"},
    {"r.................r..", "ARRAY<INT>"},
    {"k..................k.", "MAP<STRING, INT>"},
    {"u...................u", "STRUCT<a: INT>"},
};
static const char *const decimals[] = {"DECIMAL(7,2)", "DECIMAL(12,2)", "DECIMAL(21,2)"};

static const struct type *parse(struct arena *arena, const char *ddl) {
    struct error err;
    const struct type *type = ddl_parse_type_at((struct snippet){.text = ddl}, &(size_t){0}, arena, &err);
    ck_assert_msg(type, "%s: %s", ddl, err.message);
    return type;
}

static const char *name_of(struct arena *arena, const struct type *type) {
    return type ? type_name(arena, type) : "none";
}

static const struct type *type_for_letter(struct arena *arena, char letter) {
    for (size_t i = 0; i < COUNT_OF(matrix); i++)
        if (matrix[i].merged[0] == letter) return parse(arena, matrix[i].ddl);
    return letter == '.' ? NULL : parse(arena, decimals[letter - '1']);
}

START_TEST(merges_as_the_matrix_says) {
    AUTO_ARENA struct arena *arena = arena_new();
    ck_assert_uint_eq(strlen(matrix[_i].merged), COUNT_OF(matrix));
    for (size_t j = 0; j < COUNT_OF(matrix); j++) {
        const char *got = name_of(arena, type_merge(arena, parse(arena, matrix[_i].ddl), parse(arena, matrix[j].ddl)));
        const char *want = name_of(arena, type_for_letter(arena, matrix[_i].merged[j]));
        ck_assert_msg(strcmp(got, want) == 0, "%s with %s gives %s, not %s", matrix[_i].ddl, matrix[j].ddl, got, want);
    }
}
END_TEST

/* type_holds_all is what sinks go by. It lacks a date as its midnight, and the documented BIGINT in a DOUBLE. */
static bool holds(const struct type *wide, const struct type *narrow) {
    return narrow->id == TYPE_VOID || type_holds_all(wide, narrow) ||
           (narrow->id == TYPE_DATE && type_is_datetime(wide)) ||
           (narrow->id == TYPE_BIGINT && wide->id == TYPE_DOUBLE);
}

static void check_properties(struct arena *arena, const struct type *a, const struct type *b) {
    const struct type *merged = type_merge(arena, a, b), *widened = type_widened(arena, a, b);
    const char *pair = arena_printf(arena, "%s with %s", name_of(arena, a), name_of(arena, b));
    ck_assert_msg(strcmp(name_of(arena, merged), name_of(arena, type_merge(arena, b, a))) == 0, "%s: not commutative",
                  pair);
    ck_assert_msg(type_widened(arena, widened, b) == widened && type_widened(arena, widened, a) == widened,
                  "%s: not idempotent", pair);
    ck_assert_msg(merged ? type_equal(widened, merged) : widened == a, "%s: the column differs from the merge", pair);
    ck_assert_msg(!merged || (holds(merged, a) && holds(merged, b)), "%s: narrower", pair);
}

START_TEST(is_commutative_idempotent_and_never_narrower) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct type *type = parse(arena, matrix[_i].ddl);
    ck_assert_ptr_eq(type_widened(arena, type, parse(arena, matrix[_i].ddl)), type);
    for (size_t j = 0; j < COUNT_OF(matrix); j++) check_properties(arena, type, parse(arena, matrix[j].ddl));
    for (int precision = 1; precision <= DECIMAL_MAX_PRECISION; precision++)
        for (int scale = 0; scale <= precision; scale++) {
            check_properties(arena, type, type_decimal(arena, precision, scale));
            check_properties(arena, type_decimal(arena, precision, scale), type);
        }
}
END_TEST

/* JSON and CSV go by the kinds of their values, which say more than a type does. */
START_TEST(the_first_type_of_text_keeps_every_value) {
    for (unsigned kinds = 1; kinds < KIND_NULL_WORD; kinds++) {
        if (kinds & KIND_NAMED) continue;
        const struct type *type = type_for_kinds(&(struct value_rules){0}, kinds, _i);
        for (unsigned kind = 1; kind <= kinds; kind <<= 1)
            if ((kinds & kind) && !type_keeps_kind(type, kind)) ck_abort_msg("kinds %#x lose kind %#x", kinds, kind);
    }
}
END_TEST

void add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, merges_as_the_matrix_says, matrix);
    ADD_TABLE_TEST(tests, is_commutative_idempotent_and_never_narrower, matrix);
    tcase_add_loop_test(tests, the_first_type_of_text_keeps_every_value, 0, 2);
}
