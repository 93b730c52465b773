/*
 * The `sort` step: a stable sort of a complete-mode result. It holds the rows of one micro-batch, in memory or in a
 * temporary file, and stores nothing in the checkpoint.
 */
#include "engine/operators/sort.h"

#include "core/data/inferred_column.h"
#include "engine/operators/clauses.h"
#include "engine/operators/sort_key.h"
#include "engine/operators/steps.h"
#include "engine/operators/stored_columns.h"
#include "engine/scratch/sorter.h"

#define MOST_EMITTED_BYTES ((size_t)1 << 20)

struct sort_key {
    const struct expr *expr;
    bool descending, nulls_first;
};

struct sort {
    struct op op;
    struct sort_key *keys;
    size_t key_count;
    struct stored_columns stored;
    const struct op *limit; /* A LIMIT downstream that passes `limit_rows` rows, or NULL. */
    size_t limit_rows;

    struct sorter sorter;
    struct record_stream *sorted;
    struct turn taking; /* Admits the emitting pieces to `sorted`. */
};

struct keyed_rows {
    const struct batch *batch;
    struct column **keys;
};

static void sort_check(struct op *op, struct diagnostics *diagnostics) {
    if (op->mode != MODE_COMPLETE || !op->after_aggregate)
        diagnose(
            diagnostics, op->pos,
            "an endless stream cannot be sorted; `sort` and ORDER BY work only after an aggregate, for a sink with "
            "`mode: complete`");
}

static void sort_prune(struct op *op, struct arena *arena) {
    op_prune_passing(op, arena);
    ((struct sort *)op)->stored = stored_columns_of(arena, op->schema, op->needed);
}

static void sort_close(struct op *op) { sorter_clear(&((struct sort *)op)->sorter); }

static bool sort_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    const struct sort *sort = (struct sort *)op;
    struct eval eval = op_eval_splittable(piece, batch);
    struct keyed_rows *keyed = ARENA_NEW(piece->arena, struct keyed_rows);
    keyed->keys = ARENA_ARRAY(piece->arena, struct column *, sort->key_count);
    for (size_t i = 0; i < sort->key_count; i++)
        keyed->keys[i] = expr_eval(sort->keys[i].expr, &eval, batch->selection);
    if (eval.must_split) return op_push_halves(op, piece, input, &eval);
    keyed->batch = batch_narrow(piece->arena, batch, op_reject_failures(piece, &eval, batch->selection));
    op_defer(op, piece, keyed);
    return true;
}

/* How many of the first rows are read, or 0 for all. */
static size_t rows_wanted(const struct sort *sort) {
    const struct op *op = &sort->op;
    while (op != sort->limit && op->output_count == 1 && !op->outputs[0].guard) op = op->outputs[0].op;
    return op == sort->limit ? sort->limit_rows : 0;
}

static bool fail_to_sort(const struct op *op, struct error *err) {
    return error_prefix(err, "step '%s' has more rows to sort than fit in memory_limit", op->id);
}

static bool keep_rows(struct op *op, struct piece *piece, void *item) {
    struct sort *sort = (struct sort *)op;
    const struct keyed_rows *keyed = item;
    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer room = {0};
    sort->sorter.file.place = piece_scratch_place(piece);
    sort->sorter.wanted = rows_wanted(sort);
    FOR_EACH_ROW (row, keyed->batch->selection) {
        key.length = 0;
        for (size_t i = 0; i < sort->key_count; i++)
            sort_key_append(&key, keyed->keys[i], row, sort->keys[i].descending, sort->keys[i].nulls_first);
        struct scratch_record record = {buffer_str(&key),
                                        stored_row_encode(&sort->stored, keyed->batch->columns, row, &room)};
        if (!sorter_add(&sort->sorter, record, piece->err)) return fail_to_sort(op, piece->err);
    }
    return true;
}

static bool sort_drain(struct op *op, struct piece *piece, bool last) {
    return drain_in_order(op, piece, last, keep_rows);
}

static bool sort_finish(struct op *op, bool *emits, struct error *err) {
    struct sort *sort = (struct sort *)op;
    *emits = sort->sorter.count > 0;
    if (!*emits) return true;
    turn_reset(&sort->taking);
    sort->sorted = sorter_finish(&sort->sorter, err);
    return (sort->sorted && sort->sorted->next(sort->sorted, err)) || fail_to_sort(op, err);
}

/* Each piece in turn takes the next rows. Once there are none, no later piece needs its turn. */
static bool sort_emit(struct op *op, struct piece *piece, unsigned shard, bool *more) {
    (void)shard;
    struct sort *sort = (struct sort *)op;
    struct record_stream *sorted = sort->sorted;
    if (!piece_await(piece, &sort->taking, piece->number)) return false;
    const char **rows = NULL;
    uint32_t count = 0;
    size_t bytes = 0, most_bytes = budget_share(128, MOST_EMITTED_BYTES);
    while (sorted->has_record && count < BATCH_ROWS && bytes < most_bytes) {
        struct str value = sorted->record.value;
        ARENA_PUSH(piece->arena, rows, count, arena_copy(piece->arena, value.data, value.length));
        bytes += value.length;
        if (!sorted->next(sorted, piece->err)) return fail_to_sort(op, piece->err);
    }
    *more = sorted->has_record;
    turn_pass(&sort->taking);
    struct batch *out = batch_new(piece->arena, op->schema, count);
    stored_rows_decode(&sort->stored, piece->arena, rows, count, out->columns);
    return op_emit(op, piece, out);
}

static const struct op_type sort_type = {
    .name = "sort",
    .check = sort_check,
    .prune = sort_prune,
    .close = sort_close,
    .push = sort_push,
    .drain = sort_drain,
    .finish = sort_finish,
    .emit = sort_emit,
    .emitted = sort_close,
};

/* Whether it passes every row on, as a projection that computes nothing does. */
static bool only_picks_columns(const struct op *op) {
    if (op->input_count != 1 || op->read_count || !op->type->trace) return false;
    AUTO_ARENA struct arena *arena = arena_new();
    for (size_t i = 0; i < op->schema->field_count; i++) {
        const struct expr *column = op->type->trace(op, 0, i, arena);
        if (!column || column->kind != EXPR_COLUMN) return false;
    }
    return true;
}

void sort_note_limit(const struct op *limit, int64_t most) {
    struct op *op = limit->inputs[0];
    while (only_picks_columns(op)) op = op->inputs[0];
    if (op->type != &sort_type) return;
    ((struct sort *)op)->limit = limit;
    ((struct sort *)op)->limit_rows = (size_t)MAX(most, 1);
}

static const struct expr *bind_key(const struct step_binding *step, const struct ast *ast) {
    const struct expr *expr = step_bind(step, step->input, ast);
    if (!expr) return NULL;

    /* As in ORDER BY, a bare integer is a column's position. */
    if (ast->kind == AST_LITERAL && expr->type->id == TYPE_INT) {
        size_t position = (size_t)expr->value->i64[0], count = step->input->schema->field_count;
        if (position < 1 || position > count)
            return step_fail(step, ast->pos, "a number here is a column's place, from 1 to %zu", count);
        expr = expr_of_field(step->arena, step->input->schema, position - 1);
    }
    if (type_contains(expr->type, TYPE_MAP))
        return step_fail(step, ast->pos, "a MAP has no order; sort by one of its values");
    return expr;
}

struct op *sort_rows(const struct step_binding *step, const struct ast_sort_key *keys, size_t count) {
    struct sort *sort = step_new_op(step, &sort_type, sizeof(*sort), &step->input, 1);
    sort->key_count = count;
    sort->keys = ARENA_ARRAY(step->arena, struct sort_key, count);
    bool good = true;
    for (size_t i = 0; i < count; i++) {
        const struct expr *expr = keys[i].ast ? bind_key(step, keys[i].ast) : NULL;
        sort->keys[i] = (struct sort_key){expr, keys[i].descending, keys[i].nulls_first};
        step_reads(step, &sort->op, 0, expr);
        good = good && expr;
        if (good) inferred_note_order(expr->type, keys[i].ast->pos);
    }
    return good ? &sort->op : NULL;
}

static struct op *sort_bind(const struct step_binding *step) {
    struct snippet_list list;
    if (!step_read_list(step, "sort", &list)) return NULL;
    struct ast_sort_key *keys = ARENA_ARRAY(step->arena, struct ast_sort_key, list.count);
    for (size_t i = 0; i < list.count; i++) {
        struct error err;
        if (ast_parse_sort_key(list.items[i], step->arena, &keys[i], &err)) continue;
        diagnose_error(step->diagnostics, &err);
        keys[i].ast = NULL;
    }
    return sort_rows(step, keys, list.count);
}

const struct step_type sort_step = {
    .name = "sort",
    .doc = "Takes a list of expressions, each with `ASC` (the default; nulls first) or `DESC` (nulls last), and "
           "optionally `NULLS FIRST` or `NULLS LAST`. It works after an aggregate in complete mode.",
    .bind = sort_bind,
};
