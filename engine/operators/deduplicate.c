/*
 * The `deduplicate` step: passes the first row of each key, and drops the rest. Its state is an entry without a value
 * for each key that it has seen. An entry expires by the watermark if the event time is a key or `within_watermark` is
 * set, and otherwise never.
 */
#include "core/data/row_codec.h"
#include "engine/keyed_op.h"
#include "engine/large_rows.h"
#include "engine/operators/steps.h"

struct deduplicate_options {
    struct snippet_list by;
    bool within_watermark;
};

static const struct option_def deduplicate_option_defs[] = {
    {.name = "by",
     .type = OPT_LIST,
     .offset = offsetof(struct deduplicate_options, by),
     .doc = "The columns that make two rows the same. By default, all."},
    {.name = "within_watermark",
     .type = OPT_BOOL,
     .offset = offsetof(struct deduplicate_options, within_watermark),
     .fallback = "false",
     .doc = "Forgets a key once the watermark passes its first row's time plus the delay. Otherwise keys are kept for "
            "ever, unless the event time is among `by`."},
    {0},
};

struct deduplicate {
    struct op op;
    size_t *keys;
    size_t key_count;
    int time_column; /* Or -1. */
    bool within_watermark, time_in_key;
};

struct candidates {
    struct keyed_rows keys;
    const struct batch *batch;
    bool *first; /* For each slot, whether its key is new. */
};

static void deduplicate_check(struct op *op, struct diagnostics *diagnostics) {
    const struct deduplicate *dedup = (struct deduplicate *)op;
    if (!dedup->within_watermark && !dedup->time_in_key)
        diagnose_warning(diagnostics, op->pos,
                         "this step keeps every key for ever, so its state grows without bound; %sset "
                         "`within_watermark: true`, or add the event time to `by`",
                         dedup->time_column < 0 ? "add a watermark and " : "");
}

static const char *deduplicate_retention(const struct op *op, struct arena *arena) {
    const struct deduplicate *dedup = (const struct deduplicate *)op;
    if (!dedup->within_watermark && !dedup->time_in_key) return "none: every key is kept for ever";
    return arena_printf(arena, "a key is kept until the watermark passes its %s%s",
                        op->schema->fields[dedup->time_column].name, dedup->within_watermark ? " plus the delay" : "");
}

static const char *deduplicate_definition(const struct op *op, struct arena *arena) {
    const struct deduplicate *dedup = (const struct deduplicate *)op;
    struct buffer text = {.arena = arena};
    buffer_append_text(&text, dedup->within_watermark ? "deduplicate within the watermark by " : "deduplicate by ");
    for (size_t i = 0; i < dedup->key_count; i++) {
        const struct field *field = &op->schema->fields[dedup->keys[i]];
        buffer_printf(&text, "%s%s %s", i ? ", " : "", ast_canonical_name(field->name, arena),
                      type_name(arena, field->type));
    }
    return buffer_text(&text);
}

/* Spark runs a no-data batch even where nothing can be evicted, and weir numbers its batches as Spark does. */
static bool deduplicate_wants_no_data_batch(const struct op *op) {
    (void)op;
    return true;
}

static int64_t expiry_of(const struct deduplicate *dedup, const struct column *times, uint32_t row) {
    if (dedup->within_watermark) return saturating_add(times->i64[row], dedup->op.traits[dedup->time_column].delay_us);
    return dedup->time_in_key && times->valid[row] ? times->i64[row] : EXPIRES_NEVER;
}

static bool deduplicate_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    const struct deduplicate *dedup = (struct deduplicate *)op;
    struct arena *arena = piece->arena;
    struct selection rows = op_reject_late_rows(op, piece, batch, dedup->time_column);

    struct column **columns = ARENA_ARRAY(arena, struct column *, dedup->key_count);
    for (size_t i = 0; i < dedup->key_count; i++) columns[i] = batch->columns[dedup->keys[i]];
    if (!keyed_refuse_large(op, piece, batch, &rows, columns, dedup->key_count)) return false;
    const struct str *encoded = rows_encode(arena, columns, dedup->key_count, rows, batch->size, CODEC_KEY);
    const struct column *times = dedup->time_column < 0 ? NULL : event_times(batch->columns[dedup->time_column]);
    struct state_key *keys = arena_alloc(arena, rows.count * sizeof(*keys));
    for (uint32_t i = 0; i < rows.count; i++)
        keys[i] = (struct state_key){.bytes = encoded[rows.rows[i]],
                                     .expiry_us = times ? expiry_of(dedup, times, rows.rows[i]) : EXPIRES_NEVER};

    struct candidates *candidates = ARENA_NEW(arena, struct candidates);
    candidates->batch = batch;
    candidates->first = ARENA_ARRAY(arena, bool, batch->size);
    keyed_defer(op, piece, &candidates->keys, keys, rows.rows, rows.count);
    return true;
}

static bool mark_first(struct op *op, struct piece *piece, const struct shard_work *work) {
    (void)op, (void)piece;
    struct candidates *candidates = (struct candidates *)work->rows;
    for (uint32_t i = 0; i < work->count; i++) candidates->first[work->tags[i]] = work->created[i];
    return true;
}

static bool emit_first(struct op *op, struct piece *piece, struct keyed_rows *rows) {
    const struct candidates *candidates = (struct candidates *)rows;
    const struct batch *batch = candidates->batch;
    struct batch *out =
        batch_narrow(piece->arena, batch, ROWS_WHERE(piece->arena, row, batch->selection, candidates->first[row]));
    out->origin = NULL;
    return op_emit(op, piece, out);
}

static const struct type *deduplicate_state_schema(const struct op *op, struct arena *arena) {
    const struct deduplicate *dedup = (const struct deduplicate *)op;
    struct field *fields = ARENA_ARRAY(arena, struct field, dedup->key_count + 1);
    for (size_t i = 0; i < dedup->key_count; i++) fields[i] = op->schema->fields[dedup->keys[i]];
    fields[dedup->key_count] = (struct field){"_expires", type_of(TYPE_TIMESTAMP)};
    return type_struct(arena, fields, dedup->key_count + 1);
}

static struct batch *deduplicate_state_rows(const struct op *op, const struct due_entries *found, struct arena *arena,
                                            struct error *err) {
    (void)err;
    struct state_entry *const *entries = found->entries;
    size_t count = found->count;
    size_t key_count = ((const struct deduplicate *)op)->key_count;
    struct batch *batch = batch_new(arena, deduplicate_state_schema(op, arena), (uint32_t)count);
    for (size_t i = 0; i <= key_count; i++)
        batch->columns[i] = column_new(arena, batch->schema->fields[i].type, batch->size);
    for (uint32_t i = 0; i < count; i++) {
        row_decode(arena, state_entry_key(entries[i]).data, batch->columns, key_count, i);
        if (entries[i]->expiry_us != EXPIRES_NEVER) column_set_i64(batch->columns[key_count], i, entries[i]->expiry_us);
    }
    return batch;
}

static const struct keyed_type deduplicate_calls = {
    .apply = mark_first,
    .applied = emit_first,
    .state_schema = deduplicate_state_schema,
    .state_rows = deduplicate_state_rows,
};

static const struct op_type deduplicate_type = {
    .name = "deduplicate",
    KEYED_OP(deduplicate_calls),
    .check = deduplicate_check,
    .prune = op_prune_passing,
    .retention = deduplicate_retention,
    .definition = deduplicate_definition,
    .wants_no_data_batch = deduplicate_wants_no_data_batch,
    .push = deduplicate_push,
};

static bool add_key(const struct step_binding *step, struct deduplicate *dedup, int column, struct pos pos) {
    if (column < 0) return false;
    const struct field *field = &step->input->schema->fields[column];
    if (type_contains(field->type, TYPE_MAP))
        return diagnose(step->diagnostics, pos,
                        "column '%s' holds a MAP, and maps cannot be compared; list the "
                        "other columns in `by`",
                        field->name);
    ARENA_PUSH(step->arena, dedup->keys, dedup->key_count, (size_t)column);
    step_reads_key(step, &dedup->op, 0, expr_of_field(step->arena, step->input->schema, (size_t)column));
    dedup->time_in_key |= column == dedup->time_column;
    return true;
}

static struct op *deduplicate_bind(const struct step_binding *step) {
    const struct deduplicate_options *options = step->options;
    const struct op *input = step->input;
    struct deduplicate *dedup = step_new_op(step, &deduplicate_type, sizeof(*dedup), &step->input, 1);
    bool good = step_event_time_column(step, input, &dedup->time_column);
    for (size_t i = 0; i < options->by.count; i++) {
        struct snippet name = options->by.items[i];
        good &= add_key(step, dedup, step_column(step, input, name), snippet_pos(name, 0));
    }
    for (size_t i = 0; i < input->schema->field_count && !options->by.count; i++)
        if (!input->traits[i].hidden) good &= add_key(step, dedup, (int)i, step->pos);

    if (dedup->time_column >= 0)
        step_reads(step, &dedup->op, 0, expr_of_field(step->arena, input->schema, (size_t)dedup->time_column));
    dedup->within_watermark = options->within_watermark;
    if (dedup->within_watermark && dedup->time_column < 0)
        good = diagnose(step->diagnostics, node_pos(step->node, "within_watermark"),
                        "within_watermark needs a watermark, and its column, in this step's input; add "
                        "`watermark: {column: ..., delay: ...}` to the source");
    dedup->op.follows_any_mode = !dedup->within_watermark && !dedup->time_in_key;
    return good ? &dedup->op : NULL;
}

const struct step_type deduplicate_step = {
    .name = "deduplicate",
    .doc = "Keeps the first row of each key, in source order, like Spark's `dropDuplicates` and "
           "`dropDuplicatesWithinWatermark`. With a watermark, late rows go to `rejects`.",
    .options = deduplicate_option_defs,
    .options_size = sizeof(struct deduplicate_options),
    .takes_id = true,
    .bind = deduplicate_bind,
};
