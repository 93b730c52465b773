/*
 * The stateful operator of the `aggregate` step. `push` evaluates keys and arguments, `apply` adds the rows to their
 * groups, and `fire` outputs the groups that the output mode calls for.
 *
 * Its state is the accumulators of every open group. In append and update mode a group is evicted once the watermark
 * passes its end; complete mode keeps all.
 */
#include "engine/operators/aggregate/aggregate.h"
#include "core/data/row_codec.h"
#include "engine/large_rows.h"

/* ---- planning ---- */

static void refuse_append(const struct aggregate_op *self, struct diagnostics *diagnostics) {
    const struct op *op = &self->op, *input = op->inputs[0];
    const char *other_modes = self->groups.sessions ? "complete" : "update or complete";
    if (self->window.kind != WINDOW_NONE) {
        diagnose(
            diagnostics, self->window.call->pos,
            "in append mode a window is emitted once the watermark passes its end, but %s has no watermark; %s, or "
            "set the sink's mode to %s",
            self->window.time_name,
            self->window.time->kind == EXPR_COLUMN ? "declare one on that column before this step"
                                                   : "make it a column with `set` and add a `watermark` step on it",
            other_modes);
        return;
    }
    const char *time = NULL;
    for (size_t i = 0; i < input->schema->field_count; i++)
        if (input->traits[i].event_time) time = input->schema->fields[i].name;
    diagnose(diagnostics, op->pos,
             "in append mode a group is emitted once it is complete, which only a key of event time can tell; %sadd a "
             "key such as window(%s, '1 minute'), or set the sink's mode to %s",
             time ? "" : "declare a watermark and ", time ? time : "ts", other_modes);
}

static void aggregate_check(struct op *op, struct diagnostics *diagnostics) {
    const struct aggregate_op *self = (void *)op;
    if (self->groups.sessions && op->mode == MODE_UPDATE) {
        diagnose(diagnostics, self->window.call->pos,
                 "session windows do not work in update mode, since two that merge cannot take back their rows; set "
                 "the sink's mode to append or complete");
    } else if (self->groups.sessions && !self->stored_key_count) {
        diagnose(diagnostics, self->window.call->pos,
                 "a session window needs another key beside it; add the column that says whose session it is to %s",
                 self->in_query ? "GROUP BY" : "`by`");
    } else if (op->mode == MODE_APPEND && self->event_key < 0) {
        refuse_append(self, diagnostics);
    } else if (self->key_count && !aggregate_closes(self)) {
        diagnose_warning(diagnostics, op->pos, "the state of '%s' is unbounded: it keeps every group, %s", op->id,
                         op->mode == MODE_COMPLETE ? "as complete mode must"
                                                   : "since no key is a window or a time with a watermark");
    }
    if (self->event_key < 0 || (op->mode == MODE_COMPLETE && !self->groups.sessions)) return;
    for (size_t i = (size_t)self->event_key + 1; i < self->key_count; i++)
        if (op->traits[i].event_time)
            diagnose(
                diagnostics, self->key_asts[i]->pos,
                "'%s' and '%s' are both event times, and only one key can say when a group is complete; remove one",
                op->schema->fields[self->event_key].name, op->schema->fields[i].name);
}

static const char *aggregate_retention(const struct op *op, struct arena *arena) {
    const struct aggregate_op *self = (const void *)op;
    if (!aggregate_closes(self)) return self->key_count ? "none: every group is kept for ever" : "one group";
    return arena_printf(arena, "a group is kept until the watermark passes %s%s",
                        op->traits[self->event_key].window ? "the end of its " : "its ",
                        op->schema->fields[self->event_key].name);
}

/* Durations are written from their values, so that an edit from '60 seconds' to '1 minute' changes no definition. */
static void spell_window(const struct time_key *key, struct buffer *out) {
    buffer_printf(out, "%s(%s, ", key->call->name, ast_canonical(key->call->args[0], out->arena));
    if (key->kind == WINDOW_FIXED) {
        buffer_append_text(out, duration_text(key->spec.size_us).text);
        if (key->spec.slide_us != key->spec.size_us)
            buffer_printf(out, " every %s", duration_text(key->spec.slide_us).text);
        if (key->spec.offset_us) buffer_printf(out, " offset by %s", duration_text(key->spec.offset_us).text);
    } else if (key->row_gap) {
        buffer_append_text(out, ast_canonical(key->call->args[1], out->arena));
    } else {
        if (key->gap.months) buffer_printf(out, "%d months and ", key->gap.months);
        buffer_append_text(out, duration_text(key->gap.days * US_PER_DAY + key->gap.us).text);
    }
    buffer_append_char(out, ')');
}

/*
 * Each stored entry has its expiry, so whether groups close is part of the definition. The choice between append and
 * update mode is not, since both store the same.
 */
static const char *spell_groups(const struct op *op, bool to_store, struct arena *arena) {
    const struct aggregate_op *self = (const void *)op;
    if (!self->key_count) return "one group of all rows";
    struct buffer text = {.arena = arena};
    for (size_t i = 0; i < self->key_count; i++) {
        buffer_append_text(&text, i ? ", " : "groups by ");
        bool is_window = self->key_asts[i] == self->window.call;
        if (is_window && to_store)
            spell_window(&self->window, &text);
        else
            buffer_append_text(&text, (to_store ? ast_canonical : ast_sql)(self->key_asts[i], arena));
        buffer_printf(&text, " of %s",
                      type_name(arena, is_window ? self->window.time->type : op->schema->fields[i].type));
        if (aggregate_closes(self) && i == (size_t)self->event_key) buffer_append_text(&text, " under a watermark");
    }
    if (self->key_zone) buffer_printf(&text, ", in time zone %s", self->key_zone);
    if (!aggregate_closes(self)) buffer_append_text(&text, ", kept for ever");
    return buffer_text(&text);
}

static const char *aggregate_definition(const struct op *op, struct arena *arena) {
    return spell_groups(op, true, arena);
}
static const char *aggregate_summary(const struct op *op, struct arena *arena) {
    return spell_groups(op, false, arena);
}

static bool aggregate_wants_no_data_batch(const struct op *op) { return op->mode != MODE_COMPLETE; }

/* ---- rows in ---- */

static bool aggregate_open(struct op *op, const struct op_context *context, struct error *err) {
    struct aggregate_op *self = (void *)op;
    op->run->arena = arena_new();
    return kv_get(context->kv, APPENDING_KEY, NULL, &self->is_appending, err) &&
           layouts_load(&self->groups, self->computed, self->computed_count, context->kv, op->run->arena,
                        &self->unsaved, err) &&
           layouts_check_types(&self->groups, context->kv, &self->unsaved, op->pos, err);
}

static void evaluate_times(const struct aggregate_op *self, struct eval *eval, struct prepared_rows *prepared) {
    struct selection rows = eval->batch->selection;
    const struct column *times = expr_eval(self->window.time, eval, rows);
    FOR_EACH_ROW (row, rows)
        if (UNLIKELY(!times->valid[row]))
            eval_fail(eval, row, "%s is null, so the row belongs to no window", self->window.time_name);
    prepared->times = times->i64;
    if (self->grouping->check_rows) self->grouping->check_rows(self, eval, rows, prepared);
}

/*
 * What one row may not exceed: its key for each entry that it goes into, and its kept values for each of its cells in
 * one entry. Numbers do not count.
 */
static uint64_t stored_bytes(const struct aggregate_op *self, uint64_t key_bytes, uint64_t value_bytes) {
    return entries_for_a_row(self) * key_bytes + MIN(windows_for_a_row(self), self->entry_windows) * value_bytes;
}

/* About what the rows cost in all their sliding windows: a key for each entry, and a copy of each kept value a cell. */
static uint64_t fanned_out_bytes(const struct aggregate_op *self, uint64_t rows, uint64_t key_bytes,
                                 uint64_t value_bytes) {
    enum { BYTES_FOR_A_KEY = 96, BYTES_FOR_A_NUMBER = 16 };
    if (self->entry_windows == 1) return 0;
    key_bytes += rows * (BYTES_FOR_A_KEY + self->stored_key_count * BYTES_FOR_A_NUMBER);
    for (size_t i = 0; i < self->groups.count; i++)
        if (self->groups.accumulators[i].kind->blob_count) value_bytes += rows * BYTES_FOR_A_NUMBER;
    /* Only a shard's cells are made between two chances to spill. */
    value_bytes += rows * (self->groups.cell_size + sizeof(struct cell)) / self->op.run->shard_count;
    return entries_for_a_row(self) * key_bytes + windows_for_a_row(self) * value_bytes;
}

/* Rows that are too large together are halved, before anything is copied, until each large one stands alone. */
static bool aggregate_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    struct aggregate_op *self = (void *)op;
    struct eval eval = op_eval_splittable(piece, batch);
    struct selection rows = batch->selection;
    struct prepared_rows *prepared = ARENA_NEW(piece->arena, struct prepared_rows);
    if (self->window.kind != WINDOW_NONE) evaluate_times(self, &eval, prepared);
    prepared->keys = ARENA_ARRAY(piece->arena, struct column *, self->stored_key_count);
    for (size_t i = 0; i < self->stored_key_count; i++)
        prepared->keys[i] = expr_eval(self->stored_keys[i], &eval, rows);
    prepared->inputs = groups_evaluate(&self->groups, &eval, rows);
    if (eval.must_split) return op_push_halves(op, piece, input, &eval);

    uint64_t key_bytes = 0, most = keyed_largest_row();
    for (size_t i = 0; i < self->stored_key_count; i++) key_bytes += variable_bytes(prepared->keys[i], rows);
    prepared->value_bytes = groups_input_bytes(&self->groups, prepared->inputs);
    uint64_t bytes = stored_bytes(self, key_bytes, prepared->value_bytes);
    if (rows.count > 1 && MAX(bytes, fanned_out_bytes(self, rows.count, key_bytes, prepared->value_bytes)) > most)
        return op_push_halves(op, piece, input, &eval);
    if (bytes > most)
        return !op_reject_failures(piece, &eval, rows).count || keyed_refuse_row(op, piece, batch, rows.rows[0], bytes);
    groups_prepare(&self->groups, &eval, rows, prepared->inputs);
    self->grouping->place_rows(self, piece, batch, op_reject_failures(piece, &eval, rows), prepared);
    return true;
}

static bool aggregate_apply(struct op *op, struct piece *piece, const struct shard_work *work) {
    const struct aggregate_op *self = (void *)op;
    struct heap heap = aggregate_heap(self, work->shard, piece->arena, piece->err);
    size_t mark = arena_used(piece->arena);
    bool ok = self->grouping->apply(self, work, &heap);
    arena_rewind(piece->arena, mark);
    return ok;
}

static const struct keyed_type aggregate_calls = {
    .apply = aggregate_apply,
    .end_input = aggregate_end_input,
    .fire = aggregate_fire,
    .state_schema = aggregate_state_schema,
    .state_rows = aggregate_state_rows,
};

const struct op_type aggregate_op_type = {
    .name = "aggregate",
    KEYED_OP(aggregate_calls),
    .aggregate = true,
    .check = aggregate_check,
    .summary = aggregate_summary,
    .retention = aggregate_retention,
    .definition = aggregate_definition,
    .wants_no_data_batch = aggregate_wants_no_data_batch,
    .open = aggregate_open,
    .close = op_free_arena,
    .push = aggregate_push,
};
