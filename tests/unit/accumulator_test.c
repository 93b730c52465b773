/* Accumulators on a real store: merging, growth, limits, and the stated errors of the sketches. */
#include "core/base/hash.h"
#include "engine/aggregates/functions.h"
#include "engine/aggregates/layouts.h"
#include "tests/unit/state_fixture.h"

#include <math.h>

enum { CELLS = 64 };

static struct arena *arena;
static struct checkpoint *checkpoint;
static struct keyed_state *state;
static const struct type *schema;

static void set_up(void) {
    enter_scratch_folder();
    arena = arena_new();
    checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    state = keyed_state_open(checkpoint, "step", NULL, &err);
    REQUIRE(state);
    schema = type_struct(arena, &(struct field){"n", type_of(TYPE_BIGINT)}, 1);
}

static void tear_down(void) {
    keyed_state_close(state);
    checkpoint_close(checkpoint);
    arena_free(arena);
    remove_scratch_folder();
}

/* One aggregate of the column n, and one entry whose cells are all in use. */
struct rig {
    struct groups groups;
    struct heap heap;
    struct state_entry *entry;
};

static bool bind(const char *call, struct accumulator *accumulator) {
    const struct ast *ast = ast_parse(snippet_of(call), arena, &err);
    return ast && accumulator_bind(&(struct scope){.arena = arena, .schema = schema}, ast, NULL, accumulator, &err);
}

static const char *name_group(const void *owner, const struct state_entry *entry, uint32_t offset, struct arena *text) {
    (void)owner, (void)entry;
    return arena_printf(text, "the group at %u", offset);
}

static struct rig new_rig(const char *call) {
    static int entries_made;
    struct rig rig = {.groups = {"step", ARENA_NEW(arena, struct accumulator), 1, .sessions = true}};
    REQUIRE(bind(call, rig.groups.accumulators));
    REQUIRE(
        layouts_load(&rig.groups, NULL, 0, (struct kv){checkpoint, "step"}, arena, &(struct unsaved_layout){0}, &err));
    struct str name = str_of(arena_printf(arena, "%d", entries_made++));
    struct state_key key = {name, hash_bytes(name), EXPIRES_NEVER};
    rig.heap = (struct heap){keyed_state_shard(state, state_shard_of(key.hash, keyed_state_shard_count(state))), arena,
                             INT64_MAX, &err, .group_text = name_group};
    bool created;
    REQUIRE(state_upsert(rig.heap.shard, &key, 1, groups_cell_offset(&rig.groups, CELLS), &rig.entry, &created, &err));
    REQUIRE(groups_open(&rig.groups, rig.entry, created, CELLS, &rig.heap));
    group_header(rig.entry)->count = CELLS;
    return rig;
}

static struct cell cell_of(const struct rig *rig, uint32_t index, uint32_t row) {
    return (struct cell){rig->entry, groups_cell_offset(&rig->groups, index), row};
}

/* Value i goes into cell first + i % spread. */
static bool add(const struct rig *rig, const int64_t *values, uint32_t count, uint32_t first, uint32_t spread) {
    AUTO_ARENA struct arena *scratch = arena_new();
    struct batch *batch = batch_new(scratch, schema, count);
    batch->columns[0] = column_new(scratch, schema->fields[0].type, count);
    struct cell *cells = ARENA_ARRAY(scratch, struct cell, count);
    for (uint32_t i = 0; i < count; i++) {
        column_set_i64(batch->columns[0], i, values[i]);
        cells[i] = cell_of(rig, first + i % spread, i);
    }
    struct eval eval = {.arena = scratch, .batch = batch};
    struct accumulator_input *inputs = groups_evaluate(&rig->groups, &eval, batch->selection);
    groups_prepare(&rig->groups, &eval, batch->selection, inputs);
    REQUIRE(!eval.failures);
    return groups_update(&rig->groups, inputs, cells, count, &rig->heap);
}

static void merge(const struct rig *rig, uint32_t into, uint32_t from) {
    REQUIRE(groups_merge(&rig->groups, cell_of(rig, into, 0), cell_of(rig, from, 0), &rig->heap));
    groups_clear(&rig->groups, rig->entry, from);
    groups_tidy(&rig->groups, rig->entry, &rig->heap);
}

static void merge_in_pairs(const struct rig *rig) {
    for (uint32_t step = 1; step < CELLS; step *= 2)
        for (uint32_t i = 0; i < CELLS; i += 2 * step) merge(rig, i, i + step);
}

static const char *failure;

static struct column *result(const struct rig *rig, uint32_t index) {
    struct eval eval = {.arena = arena, .batch = batch_new(arena, schema, 1)};
    struct cell cell = cell_of(rig, index, 0);
    struct column *column = groups_results(&rig->groups, 0, &cell, 1, &eval, &rig->heap);
    REQUIRE(column);
    failure = eval.failures ? eval.failures[0] : NULL;
    return column;
}

static int64_t *random_values(uint32_t count, int64_t range, unsigned seed) {
    int64_t *values = ARENA_ARRAY(arena, int64_t, count);
    for (uint32_t i = 0; i < count; i++) values[i] = rand_r(&seed) % range - range / 4;
    return values;
}

static const char *const mergeable[] = {
    "count(*)",
    "count(nullif(n % 3, 0))",
    "count_if(n > 10)",
    "sum(n)",
    "sum(n / 4) FILTER (WHERE n > 70)",
    "sum(CAST(n AS DECIMAL(30,3)))",
    "avg(n)",
    "avg(CAST(n AS DECIMAL(9,2)))",
    "try_sum(n)",
    "try_avg(n)",
    "skewness(n)",
    "kurtosis(n)",
    "covar_samp(n, n % 7)",
    "covar_pop(n, n % 7)",
    "corr(n, n % 7)",
    "bit_and(n | 64)",
    "bit_or(n & 85)",
    "bit_xor(n)",
    "mode(n % 5)",
    "min(n)",
    "max(n / 8)",
    "max(repeat('x', CAST(n AS INT)))",
    "min(array(n % 2, n))",
    "min_by(CAST(n AS STRING), n % 7)",
    "max_by(n, struct(n % 3, CAST(n % 5 AS STRING)))",
    "stddev_samp(n)",
    "stddev_pop(n)",
    "var_samp(n)",
    "var_pop(n)",
    "bool_and(n > -20)",
    "bool_or(n > 70)",
    "first(nullif(n % 2, 0))",
    "first(IF(n > 60, CAST(n AS STRING), NULL), true)",
    "last(IF(n > 60, n, NULL)) IGNORE NULLS",
    "collect_list(CAST(n AS STRING))",
    "collect_set(n)",
    "percentile(n, array(0.1, 0.5, 1), abs(n))",
    "median(n)",
    "approx_count_distinct(n)",
    "approx_percentile(n, array(0.1, 0.5, 0.99))",
};

START_TEST(merging_parts_equals_adding_all) {
    for (unsigned seed = 1; seed <= 5; seed++) {
        const int64_t *values = random_values(CELLS * 16, 100, seed);
        struct rig whole = new_rig(mergeable[_i]), parts = new_rig(mergeable[_i]);
        uint32_t used = 0;
        unsigned sizes = seed;
        for (uint32_t cell = 0; cell < CELLS; cell++) {
            uint32_t count = (uint32_t)rand_r(&sizes) % (3 * seed); /* Some parts are empty. */
            REQUIRE(add(&parts, values + used, count, cell, 1));
            used += count;
        }
        REQUIRE(add(&whole, values, used, 0, 1));
        merge_in_pairs(&parts);
        const struct column *want = result(&whole, 0), *got = result(&parts, 0);
        if (want->type->layout == LAYOUT_F64)
            ck_assert_double_eq_tol(got->f64[0], want->f64[0], 1e-9);
        else
            ck_assert_msg(column_compare(got, 0, want, 0) == 0, "%s differs with seed %u", mergeable[_i], seed);
    }
}
END_TEST

START_TEST(every_function_is_documented_hinted_at_and_merged_above) {
    for (const struct aggregate_function *function = aggregate_functions; function->name; function++) {
        const struct aggregate_function *meant = aggregate_function_find(function->name);
        ck_assert(meant && meant->bind && meant->doc);
        const char *start = arena_printf(arena, "%s(", meant->name);
        ck_assert(strncmp(meant->signature, start, strlen(start)) == 0);
        bool merged = false;
        for (size_t i = 0; i < COUNT_OF(mergeable); i++) merged |= strncmp(mergeable[i], start, strlen(start)) == 0;
        struct scope scope = {.arena = arena, .schema = schema};
        const char *misplaced = arena_printf(arena, "%s(n)", function->name);
        ck_assert(!expr_bind(&scope, ast_parse(snippet_of(misplaced), arena, &err), &err));
        assert_error(ERR_CONFIG, "it is allowed only in `compute`");
        ck_assert_msg(merged, "%s is missing from `mergeable`", meant->name);
    }
}
END_TEST

/* Checkpoints hold these. */
static const struct {
    const char *call, *definition;
    uint32_t size;
} stored_forms[] = {
    {"COUNT(1)", "count(*)", 8},
    {"count(N)", "count(n)", 8},
    {"sum(n)", "sum(n) of bigint", 24},
    {"mean(n)", "avg(n) of double", 16},
    {"stddev(n)", "stddev_samp(n) of double", 24},
    {"max(n)", "max(n) of bigint", 16},
    {"min(double(n))", "min(double(n)) of double", 8},
    {"min_by(n, n)", "min_by(n, n) of bigint, bigint", 32},
    {"any_value(n, true)", "first(n) ignore nulls of bigint", 16},
    {"first(n) IGNORE NULLS", "first(n) ignore nulls of bigint", 16},
    {"last(n, false)", "last(n) of bigint", 16},
    {"array_agg(n)", "collect_list(n) of bigint", 32},
    {"approx_count_distinct(n)", "approx_count_distinct(n) of bigint", 16},
};

START_TEST(stored_forms_stay_as_they_are) {
    struct accumulator accumulator;
    REQUIRE(bind(stored_forms[_i].call, &accumulator));
    ck_assert_str_eq(accumulator.definition, stored_forms[_i].definition);
    ck_assert_uint_eq(accumulator.kind->size, stored_forms[_i].size);
}
END_TEST

#define HUGE_DECIMAL "CAST(n AS DECIMAL(1,0)) * 10000000000000000000000000000000000000BD"

static const struct {
    const char *call;
    int64_t values[8];
    const char *overflows; /* After the first four values. All eight add up to 1. */
} overflows[] = {
    {"sum(n)", {INT64_MAX, INT64_MAX, 1, 1, INT64_MIN, INT64_MIN, 1, 0}, "sum(n) overflows bigint for this group"},
    {"sum(n)", {INT64_MIN, -1, 0, 0, INT64_MAX, 3, 0, 0}, "cast its argument to DECIMAL(38,0) or DOUBLE"},
    {"sum(" HUGE_DECIMAL ")", {9, 1, 0, 0, -9, 0, 0, 0}, "overflows decimal(38,0)"},
    {"sum(" HUGE_DECIMAL ")", {9, 9, 9, 9, -9, -9, -9, -8}, "overflows decimal(38,0)"}, /* Wraps to a small value. */
};

START_TEST(a_total_overflows_only_while_it_does_not_fit) {
    struct rig rig = new_rig(overflows[_i].call);
    REQUIRE(add(&rig, overflows[_i].values, 4, 0, 1));
    ck_assert(!result(&rig, 0)->valid[0]);
    ck_assert_msg(failure && strstr(failure, overflows[_i].overflows), "%s", failure ? failure : "no failure");
    REQUIRE(add(&rig, overflows[_i].values + 4, 4, 1, 1) && add(&rig, (int64_t[]){1}, 1, 2, 1));
    merge(&rig, 0, 1);
    ck_assert(column_compare(result(&rig, 2), 0, result(&rig, 0), 0) == 0 && !failure);
}
END_TEST

START_TEST(sets_that_share_a_value_grow_in_proportion) {
    enum { DISTINCT = 1000, COUNT = CELLS * DISTINCT };
    struct rig rig = new_rig("collect_set(n)");
    int64_t *values = ARENA_ARRAY(arena, int64_t, COUNT);
    for (int64_t i = 0; i < COUNT; i++) values[i] = i;
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t at = 0; at < COUNT; at += CELLS * 10) REQUIRE(add(&rig, values + at, CELLS * 10, 0, CELLS));
    for (uint32_t cell = 0; cell < CELLS; cell++) {
        const struct column *set = result(&rig, cell);
        REQUIRE(set->spans[0].count == DISTINCT);
        for (int64_t i = 0; i < DISTINCT; i++) REQUIRE(set->children->i64[i] == i * CELLS + cell);
    }
    ck_assert_uint_lt(rig.entry->value_length, COUNT * 40); /* An item is 10 bytes, and its share of the index 8. */
    for (uint32_t cell = 0; cell < CELLS; cell++) groups_clear(&rig.groups, rig.entry, cell);
    groups_tidy(&rig.groups, rig.entry, &rig.heap);
    ck_assert_uint_eq(rig.entry->value_length, groups_cell_offset(&rig.groups, CELLS));
}
END_TEST

/* Format 1 kept a set of any size in its entry: the items, their count, and a hash table that numbers no longer use. */
START_TEST(a_set_of_format_1_is_read_and_goes_on) {
    const uint32_t count = _i ? 5000 : 100;
    struct rig rig = new_rig("collect_set(n)");
    const struct accumulator *set = rig.groups.accumulators;
    struct cell cell = cell_of(&rig, 0, 0);
    for (int64_t i = 0; i < count; i++)
        memcpy(bytes_put(blob_extend(&rig.heap, accumulator_blob(set, cell, 0), 10), "\x09\x01", 2), &i, sizeof(i));
    memcpy((char *)accumulator_state(set, cell) + sizeof(struct blob), &count, sizeof(count));
    REQUIRE(blob_resize(&rig.heap, accumulator_blob(set, cell, 1), _i ? 65536 : 1024));
    ck_assert_uint_eq(result(&rig, 0)->spans[0].count, count);

    REQUIRE(add(&rig, (int64_t[]){0, count - 1, count, count}, 4, 0, 1));
    const struct column *after = result(&rig, 0);
    ck_assert_uint_eq(after->spans[0].count, count + 1);
    for (int64_t i = 0; i <= count; i++) REQUIRE(after->children->i64[i] == i);
    ck_assert_uint_lt(rig.entry->value_length, groups_cell_offset(&rig.groups, CELLS) + 5000);
}
END_TEST

/* So many in each set that some share a fingerprint. */
START_TEST(small_sets_of_numbers_are_exact) {
    enum { DISTINCT = 200, COUNT = CELLS * DISTINCT };
    struct rig rig = new_rig("collect_set(n)");
    int64_t *values = random_values(COUNT, 1 << 30, 1);
    for (int64_t i = 0; i < COUNT; i++) values[i] = values[i] * COUNT + i;
    for (int pass = 0; pass < 2; pass++) REQUIRE(add(&rig, values, COUNT, 0, CELLS));
    for (uint32_t cell = 0; cell < CELLS; cell++) ck_assert_uint_eq(result(&rig, cell)->spans[0].count, DISTINCT);
}
END_TEST

START_TEST(a_list_outgrows_the_limit_but_is_then_not_output) {
    struct rig rig = new_rig("collect_list(n)");
    rig.heap.limit = 15000;
    struct cell cell = cell_of(&rig, 0, 0);
    REQUIRE(add(&rig, random_values(1000, 100, 1), 1000, 0, 1));
    ck_assert_uint_eq(groups_at_once(&rig.groups, &(bool){true}, &cell, 1, &rig.heap), 1);
    REQUIRE(add(&rig, random_values(1000, 100, 1), 1000, 0, 1));
    ck_assert_uint_eq(groups_at_once(&rig.groups, &(bool){false}, &cell, 1, &rig.heap), 1);
    ck_assert_uint_eq(groups_at_once(&rig.groups, &(bool){true}, &cell, 1, &rig.heap), 0);
    assert_error(ERR_FATAL, "step 'step': for the group at 16, the array of collect_list(n) would take");
}
END_TEST

/* From few values a register to many, so that each of the three estimators is used. */
static const struct {
    double error;
    uint32_t distinct;
} cardinalities[] = {{0.05, 20}, {0.05, 600}, {0.05, 1400}, {0.05, 2200}, {0.05, 6000}, {0.2, 3000}, {0.02, 11000}};

START_TEST(distinct_estimates_have_the_stated_error) {
    double error = cardinalities[_i].error, bias = 0, squares = 0;
    uint32_t distinct = cardinalities[_i].distinct;
    struct rig rig = new_rig(arena_printf(arena, "approx_count_distinct(n, %g)", error));
    int64_t *values = ARENA_ARRAY(arena, int64_t, distinct);
    for (uint32_t cell = 0; cell < CELLS; cell++) {
        for (uint32_t i = 0; i < distinct; i++) values[i] = (int64_t)cell * distinct + i;
        REQUIRE(add(&rig, values, distinct, cell, 1));
        double miss = (double)result(&rig, cell)->i64[0] / distinct - 1;
        bias += miss / CELLS;
        squares += miss * miss / CELLS;
    }
    /* The margins are three standard errors of what 64 trials can measure, and the rounding to a whole number. */
    ck_assert_double_le(sqrt(squares), error * (1 + 3 / sqrt(2 * CELLS)));
    ck_assert_double_le(fabs(bias), 3 * error / sqrt(CELLS) + 0.5 / distinct);
    merge_in_pairs(&rig);
    ck_assert_double_eq_tol((double)result(&rig, 0)->i64[0] / distinct / CELLS, 1, 3 * error);
}
END_TEST

/* The values are i * stride modulo their count: each of 0 to count - 1 once, so a value is its own rank. */
static const struct {
    int64_t stride, repeats;
    uint32_t spread;
} orders[] = {{1, 1, 1},     {40008, 1, 1},    {7919, 1, 1},    {7919, 700, 1},
              {1, 1, CELLS}, {7919, 1, CELLS}, {313, 50, CELLS}};

START_TEST(percentiles_are_within_the_stated_rank) {
    enum { COUNT = 40009, ACCURACY = 200, STEPS = 100 };
    struct buffer call = {.arena = arena};
    buffer_append_text(&call, "approx_percentile(n, array(0");
    for (int i = 1; i <= STEPS; i++) buffer_printf(&call, ", %g", (double)i / STEPS);
    buffer_printf(&call, "), %d)", ACCURACY);
    struct rig rig = new_rig(buffer_text(&call));
    int64_t *values = ARENA_ARRAY(arena, int64_t, COUNT), repeats = orders[_i].repeats;
    for (int64_t i = 0; i < COUNT; i++) values[i] = i * orders[_i].stride % COUNT / repeats;
    REQUIRE(add(&rig, values, COUNT, 0, orders[_i].spread));
    if (orders[_i].spread > 1) merge_in_pairs(&rig);

    const int64_t *found = result(&rig, 0)->children->i64;
    for (int i = 0; i <= STEPS; i++) {
        int64_t rank = MAX((int64_t)ceil((double)i / STEPS * COUNT), 1);
        ck_assert_int_ge(rank, found[i] * repeats + 1 - COUNT / ACCURACY);
        ck_assert_int_le(rank, (found[i] + 1) * repeats + COUNT / ACCURACY);
    }
    ck_assert_uint_lt(rig.entry->value_length, COUNT * sizeof(int64_t) / 2);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, merging_parts_equals_adding_all, mergeable);
    tcase_add_test(tests, every_function_is_documented_hinted_at_and_merged_above);
    ADD_TABLE_TEST(tests, stored_forms_stay_as_they_are, stored_forms);
    ADD_TABLE_TEST(tests, a_total_overflows_only_while_it_does_not_fit, overflows);
    tcase_add_test(tests, sets_that_share_a_value_grow_in_proportion);
    tcase_add_loop_test(tests, a_set_of_format_1_is_read_and_goes_on, 0, 2);
    tcase_add_test(tests, small_sets_of_numbers_are_exact);
    tcase_add_test(tests, a_list_outgrows_the_limit_but_is_then_not_output);
    ADD_TABLE_TEST(tests, distinct_estimates_have_the_stated_error, cardinalities);
    ADD_TABLE_TEST(tests, percentiles_are_within_the_stated_rank, orders);
}
