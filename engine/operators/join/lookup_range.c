#include "engine/operators/join/lookup_range.h"

#include "engine/operators/join/bounds.h"
#include "engine/operators/join/range.h"

#include <endian.h>
#include <math.h>

#define EVERYTHING ((struct interval){INT64_MIN, INT64_MAX})

/* One end of a row's interval, from expressions over its own input. */
struct range_end {
    const struct expr *value;   /* NULL for an open end. */
    const struct expr *is_open; /* Optional: the other branch of an OR, as in `t < valid_to OR valid_to IS NULL`. */
    bool null_is_open;
};

/* A conjunct that says that the `first` of side `lesser` is at most the `last` of the other side. */
struct comparison {
    enum side lesser;
    struct range_end ends[2]; /* By side. */
};

struct lookup_range {
    struct comparison by_lesser[2];
    /* For sums of both sides' columns, as in `abs(a.t - b.t) < 5`: the stream's interval lies around its column. */
    const struct join_range *around;
    enum side table_side;
};

struct reading {
    struct arena *arena;
    const struct join *join;
    enum side table_side;
    const struct expr **columns[2]; /* For each column of `paired`, that of the side's input, or NULL. */
};

/* `expr` over the side's own input. NULL if it reads the other side, or may give another value when it is tested. */
static const struct expr *own_expr(const struct reading *reading, enum side side, const struct expr *expr) {
    if (expr->random || (expr->reads_clock && side == reading->table_side)) return NULL;
    return expr_substitute(reading->arena, expr, reading->columns[side]);
}

static struct range_end read_end(const struct reading *reading, enum side side, const struct expr *expr) {
    const struct expr *value = own_expr(reading, side, expr);
    if (value || expr->kind != EXPR_CALL) return (struct range_end){value};
    /* As in coalesce(valid_to, current_timestamp()). */
    bool has_fallback = !strcmp(expr->name, "coalesce") || !strcmp(expr->name, "nvl") || !strcmp(expr->name, "ifnull");
    return (struct range_end){has_fallback ? own_expr(reading, side, expr->args[0]) : NULL, .null_is_open = true};
}

static bool open_where(const struct reading *reading, const struct expr *condition, struct comparison *comparison) {
    for (enum side side = LEFT; side <= RIGHT; side++) {
        const struct expr *own = own_expr(reading, side, condition);
        if (!own || comparison->ends[side].is_open) continue;
        comparison->ends[side].is_open = own;
        return true;
    }
    return false;
}

static bool read_conjunct(const struct reading *reading, const struct expr *conjunct, struct comparison *comparison) {
    if (conjunct->kind == EXPR_CALL && strcmp(conjunct->name, "or") == 0) {
        for (size_t i = 0; i < 2; i++)
            if (read_conjunct(reading, conjunct->args[i], comparison))
                return open_where(reading, conjunct->args[1 - i], comparison);
        return false;
    }
    const struct expr *greater, *lesser;
    bool is_inclusive;
    if (!read_comparison(conjunct, &greater, &lesser, &is_inclusive)) return false;
    if (lesser->type->layout == LAYOUT_SPAN || lesser->type->layout == LAYOUT_STRUCT) return false;
    for (enum side side = LEFT; side <= RIGHT; side++) {
        comparison->lesser = side;
        comparison->ends[side] = read_end(reading, side, lesser);
        comparison->ends[other_side(side)] = read_end(reading, other_side(side), greater);
        if (comparison->ends[LEFT].value && comparison->ends[RIGHT].value) return true;
    }
    return false;
}

static bool read_same_columns(const struct reading *reading, enum side side, const struct comparison *a,
                              const struct comparison *b) {
    size_t count = reading->join->inputs[side]->schema->field_count;
    bool *read = ARENA_ARRAY(reading->arena, bool, 2 * count);
    expr_mark_columns(a->ends[side].value, read);
    expr_mark_columns(b->ends[side].value, read + count);
    return memcmp(read, read + count, count) == 0;
}

/* Takes two comparisons that face each other, best of the same columns, or else one. Returns how many. */
static int choose_comparisons(const struct reading *reading, struct lookup_range *range) {
    struct comparison *all = NULL;
    size_t count = 0;
    for (size_t i = 0; i < reading->join->shared.count; i++) {
        struct comparison comparison;
        if (read_conjunct(reading, reading->join->shared.items[i], &comparison))
            ARENA_PUSH(reading->arena, all, count, comparison);
    }
    if (!count) return 0;
    range->by_lesser[all->lesser] = *all;
    int best_merit = -1;
    for (const struct comparison *a = all; a != all + count; a++) {
        for (const struct comparison *b = a + 1; b != all + count; b++) {
            int merit = read_same_columns(reading, LEFT, a, b) + read_same_columns(reading, RIGHT, a, b);
            if (a->lesser == b->lesser || merit <= best_merit) continue;
            best_merit = merit;
            range->by_lesser[a->lesser] = *a;
            range->by_lesser[b->lesser] = *b;
        }
    }
    return best_merit < 0 ? 1 : 2;
}

const struct lookup_range *lookup_range_find(const struct step_binding *step, const struct join *join,
                                             enum side table_side) {
    struct reading reading = {step->arena, join, table_side};
    for (enum side side = LEFT; side <= RIGHT; side++) {
        const struct type *schema = join->inputs[side]->schema;
        reading.columns[side] = ARENA_ARRAY(step->arena, const struct expr *, join->paired->field_count);
        for (size_t i = 0; i < schema->field_count; i++)
            reading.columns[side][join_offset(join, side) + i] = expr_of_field(step->arena, schema, i);
    }
    struct lookup_range *range = ARENA_NEW(step->arena, struct lookup_range);
    range->table_side = table_side;
    int bounds = choose_comparisons(&reading, range);
    struct join_range around = join_find_range(join, step->zone);
    if (bounds >= (around.lowest != INT64_MIN) + (around.highest != INT64_MAX)) return bounds ? range : NULL;

    range->around = arena_copy(step->arena, &around, sizeof(around));
    for (enum side side = LEFT; side <= RIGHT; side++) {
        struct range_end end = {reading.columns[side][join_offset(join, side) + (size_t)around.columns[side]]};
        range->by_lesser[LEFT].ends[side] = range->by_lesser[RIGHT].ends[side] = end;
    }
    return range;
}

static int64_t rank_of_double(double number) {
    if (isnan(number)) return INT64_MAX;
    int64_t bits;
    memcpy(&bits, &number, sizeof(bits));
    return bits < 0 ? -(bits & INT64_MAX) : bits;
}

/* A greater value never has a lesser rank, but values that are close may share one. */
static int64_t rank_of(const struct column *column, uint32_t row) {
    if (column->type->layout == LAYOUT_I64) return column->i64[row];
    if (column->type->layout == LAYOUT_F64) return rank_of_double(column->f64[row]);
    if (column->type->layout == LAYOUT_I128) return rank_of_double((double)column->i128[row]);
    uint64_t prefix = 0;
    bytes_put(&prefix, column->str[row].data, MIN(column->str[row].length, sizeof(prefix)));
    return (int64_t)(be64toh(prefix) ^ UINT64_C(1) << 63);
}

/* For each slot. `open` is the rank of an open end, and the opposite extreme that of a null, which matches nothing. */
static const int64_t *ranks_of(const struct range_end *end, struct eval *eval, struct selection rows, int64_t open) {
    int64_t *ranks = arena_alloc(eval->arena, eval->batch->size * sizeof(*ranks));
    const struct column *values = end->value ? expr_eval(end->value, eval, rows) : NULL;
    FOR_EACH_ROW (row, rows)
        ranks[row] = values && values->valid[row] ? rank_of(values, row) : !values || end->null_is_open ? open : ~open;
    struct selection opened = end->is_open ? expr_select(end->is_open, eval, rows) : (struct selection){0};
    FOR_EACH_ROW (row, opened) ranks[row] = open;
    return ranks;
}

struct interval *lookup_range_intervals(const struct lookup_range *range, enum side side, struct piece *piece,
                                        const struct batch *batch, struct selection rows) {
    struct eval eval = op_eval(piece, batch);
    const int64_t *firsts = ranks_of(&range->by_lesser[side].ends[side], &eval, rows, INT64_MIN);
    const int64_t *lasts = ranks_of(&range->by_lesser[other_side(side)].ends[side], &eval, rows, INT64_MAX);
    struct interval *intervals = arena_alloc(piece->arena, batch->size * sizeof(*intervals));
    FOR_EACH_ROW (row, rows) {
        intervals[row] = eval.failures && eval.failures[row] ? EVERYTHING : (struct interval){firsts[row], lasts[row]};
        if (!range->around || side == range->table_side || firsts[row] != lasts[row]) continue;
        struct span_of_times span = join_range_around(range->around, side, firsts[row]);
        intervals[row] = (struct interval){span.first, span.last};
    }
    return intervals;
}
