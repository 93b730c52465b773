/*
 * The `sort` step: a stable sort of a complete-mode result. It holds the rows of one micro-batch in memory, cannot
 * spill, and stores nothing in the checkpoint.
 */
#include "core/data/inferred_column.h"
#include "engine/operators/clauses.h"
#include "engine/operators/row_store.h"
#include "engine/operators/steps.h"

#include <stdlib.h>

struct sort_key {
    const struct expr *expr;
    bool descending, nulls_first;
};

struct sort {
    struct op op;
    struct sort_key *keys;
    size_t key_count;
    struct row_store rows; /* The keys, then the columns. */
    uint32_t *order;
    uint32_t rounds[EMIT_SHARDS];
};

static void sort_check(struct op *op, struct diagnostics *diagnostics) {
    if (op->mode != MODE_COMPLETE || !op->after_aggregate)
        diagnose(
            diagnostics, op->pos,
            "an endless stream cannot be sorted; `sort` and ORDER BY work only after an aggregate, for a sink with "
            "`mode: complete`");
}

static void sort_close(struct op *op) {
    struct sort *sort = (struct sort *)op;
    row_store_clear(&sort->rows);
    sort->order = NULL;
}

static size_t sort_memory(const struct op *op) { return ((const struct sort *)op)->rows.bytes; }

static bool sort_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    const struct sort *sort = (struct sort *)op;
    struct eval eval = op_eval(piece, batch);
    struct batch *keyed = batch_narrow(piece->arena, batch, batch->selection);
    keyed->columns = ARENA_ARRAY(piece->arena, struct column *, sort->key_count + op->schema->field_count);
    for (size_t i = 0; i < sort->key_count; i++)
        keyed->columns[i] = expr_eval(sort->keys[i].expr, &eval, batch->selection);
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (op->needed[i]) keyed->columns[sort->key_count + i] = batch->columns[i];
    keyed->selection = op_reject_failures(piece, &eval, batch->selection);
    op_defer(op, piece, keyed);
    return true;
}

static bool keep_rows(struct op *op, struct piece *piece, void *item) {
    struct sort *sort = (struct sort *)op;
    const struct batch *keyed = item;
    row_store_append(&sort->rows, keyed->columns, sort->key_count + op->schema->field_count, keyed->selection);
    return row_store_fits(&sort->rows, op->run->context.memory_limit) ||
           error_set(piece->err, ERR_FATAL,
                     "step '%s' has more rows to sort than fit in memory_limit, and a sort cannot spill; raise "
                     "memory_limit, or filter before the sort",
                     op->id);
}

static bool sort_drain(struct op *op, struct piece *piece, bool last) {
    return drain_in_order(op, piece, last, keep_rows);
}

static int compare_rows(const void *first, const void *second, void *context) {
    const struct sort *sort = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    for (size_t i = 0; i < sort->key_count; i++) {
        const struct column *column = sort->rows.columns[i];
        int order = column_compare(column, a, column, b);
        if (!order) continue;
        bool reversed = column->valid[a] != column->valid[b] ? !sort->keys[i].nulls_first : sort->keys[i].descending;
        return (order > 0) == reversed ? -1 : 1;
    }
    return (a > b) - (a < b);
}

static bool sort_finish(struct op *op, bool *emits, struct error *err) {
    (void)err;
    struct sort *sort = (struct sort *)op;
    uint32_t count = sort->rows.count;
    *emits = count > 0;
    if (!count) return true;
    sort->order = arena_alloc(sort->rows.arena, count * sizeof(*sort->order));
    for (uint32_t i = 0; i < count; i++) sort->order[i] = i;
    qsort_r(sort->order, count, sizeof(*sort->order), compare_rows, sort);
    memset(sort->rounds, 0, sizeof(sort->rounds));
    return true;
}

/* Emitted pieces are ordered by round and then by shard, so piece n takes the n-th range of the sorted rows. */
static bool sort_emit(struct op *op, struct piece *piece, unsigned shard, bool *more) {
    struct sort *sort = (struct sort *)op;
    size_t start = ((size_t)sort->rounds[shard]++ * EMIT_SHARDS + shard) * BATCH_ROWS;
    *more = start + (size_t)EMIT_SHARDS * BATCH_ROWS < sort->rows.count;
    if (start >= sort->rows.count) return true;
    struct batch *out = batch_new(piece->arena, op->schema, (uint32_t)MIN(BATCH_ROWS, sort->rows.count - start));
    for (size_t i = 0; i < op->schema->field_count; i++)
        if (op->needed[i])
            out->columns[i] =
                column_gather(piece->arena, sort->rows.columns[sort->key_count + i], sort->order + start, out->size);
    return op_emit(op, piece, out);
}

static const struct op_type sort_type = {
    .name = "sort",
    .check = sort_check,
    .prune = op_prune_passing,
    .close = sort_close,
    .memory = sort_memory,
    .push = sort_push,
    .drain = sort_drain,
    .finish = sort_finish,
    .emit = sort_emit,
    .emitted = sort_close,
};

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
           "optionally `NULLS FIRST` or `NULLS LAST`. It works after an aggregate in complete mode, in memory.",
    .bind = sort_bind,
};
