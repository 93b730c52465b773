#include "engine/run/table_keys.h"

#include "engine/operators/join/lookup.h"

/* In a part's `seen`, bit i says that key i has a value, and the last bit that there are rows. */
#define MOST_KEYS 63
#define SEEN_ROWS ((uint64_t)1 << MOST_KEYS)

/* The keys of all joins that read the rows of `op`, over its columns. */
static const struct expr **trace_keys(const struct op *op, struct arena *arena, size_t *count) {
    struct op_edge reader = op->outputs[0];
    const struct expr **keys = lookup_keys(reader, arena, count);
    if (!reader.op->is_table || !reader.op->type->trace) return keys;
    const struct expr **columns = ARENA_ARRAY(arena, const struct expr *, reader.op->schema->field_count);
    for (size_t i = 0; i < reader.op->schema->field_count; i++)
        columns[i] = reader.op->type->trace(reader.op, reader.input, i, arena);
    size_t later_count;
    const struct expr **later = trace_keys(reader.op, arena, &later_count);
    for (size_t i = 0; i < later_count; i++) {
        const struct expr *key = expr_substitute(arena, later[i], columns);
        if (key) ARENA_PUSH(arena, keys, *count, key);
    }
    return keys;
}

static bool is_path(const struct expr *expr) {
    return expr->kind == EXPR_COLUMN ||
           (expr->kind == EXPR_CALL && strcmp(expr->name, ".") == 0 && is_path(expr->args[0]));
}

/*
 * The column or field from which `key` is computed, such as k in coalesce(trim(k), ''). It is `key` itself if there are
 * several, and NULL if there is none.
 */
static const struct expr *core_of(const struct expr *key) {
    if (is_path(key)) return key;
    const struct expr *core = NULL;
    for (size_t i = 0; i < key->arg_count; i++) {
        const struct expr *inner = core_of(key->args[i]);
        if (inner && core) return key;
        if (inner) core = inner;
    }
    return core;
}

struct table_keys *table_keys_find(struct scan *scan, struct arena *arena) {
    struct table_keys *keys = ARENA_NEW(arena, struct table_keys);
    bool *is_key = ARENA_ARRAY(arena, bool, scan->op.schema->field_count);
    size_t count;
    const struct expr **traced = trace_keys(&scan->op, arena, &count);
    for (size_t i = 0; i < count; i++) {
        const struct expr *core = core_of(traced[i]);
        if (core && keys->count < MOST_KEYS) ARENA_PUSH(arena, keys->exprs, keys->count, core);
        if (core && is_path(core)) expr_mark_columns(core, is_key);
    }
    keys->scan = scan;
    scan->source->is_key = is_key;
    return keys;
}

void table_keys_note(struct table_keys *keys, const struct piece *piece, const struct batch *batch) {
    if (!batch->selection.count) return;
    struct table_part *part = &keys->parts->items[table_parts_of_piece(keys->parts, piece->number)];
    part->seen |= SEEN_ROWS;
    for (size_t i = 0; i < keys->count; i++) {
        if (part->seen >> i & 1) continue;
        struct eval eval = op_eval_splittable(piece, batch);
        const struct column *values = expr_eval(keys->exprs[i], &eval, batch->selection);
        bool found = eval.must_split; /* Keys that are too large to hold together are not all null. */
        FOR_EACH_ROW (row, batch->selection) found = found || values->valid[row];
        if (found) part->seen |= (uint64_t)1 << i;
    }
}

bool table_keys_check(const struct table_keys *keys, struct error *err) {
    uint64_t seen = 0;
    for (uint32_t i = 0; i < keys->parts->count; i++)
        if (keys->parts->items[i].state == PART_LIVE) seen |= keys->parts->items[i].seen;
    for (size_t i = 0; seen && i < keys->count; i++) {
        if (seen >> i & 1) continue;
        AUTO_ARENA struct arena *arena = arena_new();
        const struct expr *key = keys->exprs[i];
        const char *name = key->kind == EXPR_COLUMN ? keys->scan->op.schema->fields[key->column].name
                           : key->ast               ? ast_text(key->ast, arena)
                                                    : key->name;
        return error_set(err, ERR_DATA,
                         "its join key '%s' is null in every row; write it with that key, or correct the table's "
                         "`schema` and the join",
                         name);
    }
    return true;
}
