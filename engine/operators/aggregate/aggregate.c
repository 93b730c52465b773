/*
 * The stateful operator of the `aggregate` step. `push` evaluates keys and arguments, `apply` adds the rows to their
 * groups, and `fire` outputs the groups that the output mode calls for.
 *
 * Its state is the accumulators of every open group. In append and update mode a group is evicted once the watermark
 * passes its end; complete mode keeps all.
 */
#include "engine/operators/aggregate/aggregate.h"
#include "core/data/row_codec.h"

/* In the step's key-value space, and so part of the checkpoint's format. */
#define APPENDING_KEY STR("withholds")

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

static bool aggregate_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    struct aggregate_op *self = (void *)op;
    struct eval eval = op_eval(piece, batch);
    struct prepared_rows *prepared = ARENA_NEW(piece->arena, struct prepared_rows);
    if (self->window.kind != WINDOW_NONE) evaluate_times(self, &eval, prepared);
    prepared->keys = ARENA_ARRAY(piece->arena, struct column *, self->stored_key_count);
    for (size_t i = 0; i < self->stored_key_count; i++)
        prepared->keys[i] = expr_eval(self->stored_keys[i], &eval, batch->selection);
    prepared->inputs = groups_prepare(&self->groups, &eval, batch->selection);
    self->grouping->place_rows(self, piece, batch, op_reject_failures(piece, &eval, batch->selection), prepared);
    return true;
}

static bool aggregate_apply(struct op *op, struct piece *piece, const struct shard_work *work) {
    const struct aggregate_op *self = (void *)op;
    struct heap heap = aggregate_heap(work->shard, piece->arena);
    size_t mark = arena_used(piece->arena);
    bool ok = self->grouping->apply(self, work, &heap, piece->err);
    arena_rewind(piece->arena, mark);
    return ok;
}

/* ---- rows out ---- */

/*
 * Append mode has emitted no open group. After an edit to update mode, one that gets no further row would close without
 * ever being emitted. So the checkpoint records append mode, and the first batch after it emits every group.
 */
static bool record_mode(struct aggregate_op *self, struct error *err) {
    bool is_appending = self->op.mode == MODE_APPEND;
    self->emits_all = self->is_appending && !is_appending;
    if (self->is_appending == is_appending) return true;
    self->is_appending = is_appending;
    struct kv kv = self->op.run->context.kv;
    return is_appending ? kv_put(kv, APPENDING_KEY, STR(""), err) : kv_delete(kv, APPENDING_KEY, err);
}

static enum group_choice groups_to_emit(const struct aggregate_op *self) {
    if (self->op.mode == MODE_APPEND) return GROUPS_CLOSED;
    return self->op.mode == MODE_UPDATE && !self->emits_all ? GROUPS_TOUCHED : GROUPS_ALL;
}

static bool aggregate_end_input(struct op *op, enum scan_kind *kind, struct error *err) {
    struct aggregate_op *self = (void *)op;
    if (!layouts_save(&self->groups, self->op.run->context.kv, self->op.run->context.reporter, &self->unsaved, err))
        return false;
    if (!self->key_count && !touch_global_group(self, err)) return false;
    if (!record_mode(self, err)) return false;
    enum group_choice choice = groups_to_emit(self);
    bool closing = aggregate_closes(self) && op->run->evict_us != NO_WATERMARK;
    if (choice == GROUPS_TOUCHED && closing && self->entry_windows > 1 && !evict_untouched_windows(self, err))
        return false;
    *kind = choice == GROUPS_CLOSED ? SCAN_DUE : choice == GROUPS_TOUCHED ? SCAN_CHANGED : SCAN_ALL;
    return true;
}

/* Decodes each entry's key once, and repeats it for that entry's groups. */
static void set_key_columns(const struct aggregate_op *self, struct state_entry *const *entries, size_t count,
                            const uint32_t *entry_of, struct batch *batch, struct arena *arena) {
    struct column **keys = ARENA_ARRAY(arena, struct column *, self->stored_key_count);
    for (size_t i = 0; i < self->stored_key_count; i++)
        keys[i] = column_new(arena, self->stored_keys[i]->type, (uint32_t)count);
    for (uint32_t i = 0; i < count; i++)
        row_decode(arena, state_entry_key(entries[i]).data, keys, self->stored_key_count, i);
    for (size_t i = 0; i < self->key_count; i++)
        if (self->key_asts[i] != self->window.call)
            batch->columns[i] = column_gather(arena, *keys++, entry_of, batch->size);
}

/* Sets eval->batch to the chosen groups of the entries. `needed` may be NULL for every column. */
static struct batch *group_rows(const struct aggregate_op *self, struct state_entry *const *entries, size_t count,
                                enum group_choice choice, const bool *needed, struct eval *eval) {
    struct arena *arena = eval->arena;
    size_t room = 0;
    for (size_t i = 0; i < count; i++) room += group_header(entries[i])->room;
    struct group_list list = {arena_alloc(arena, room * sizeof(*list.cells)),
                              arena_alloc(arena, room * sizeof(*list.windows)), 0};
    uint32_t *entry_of = arena_alloc(arena, room * sizeof(*entry_of));
    for (uint32_t i = 0, row = 0; i < count; i++) {
        self->grouping->list(self, entries[i], groups_view(&self->groups, entries[i], arena), choice, &list);
        while (row < list.count) entry_of[row++] = i;
    }

    struct batch *batch = batch_new(arena, self->op.schema, list.count);
    eval->batch = batch;
    set_key_columns(self, entries, count, entry_of, batch, arena);
    if (self->window.kind != WINDOW_NONE) {
        struct column *windows = column_new(arena, batch->schema->fields[self->window.column].type, list.count);
        for (uint32_t i = 0; i < list.count; i++)
            window_set(windows, i, list.windows[i].start_us, list.windows[i].end_us);
        batch->columns[self->window.column] = windows;
    }
    for (size_t i = 0; i < self->groups.count; i++)
        if (!needed || needed[self->key_count + i])
            batch->columns[self->key_count + i] = groups_results(&self->groups, i, list.cells, list.count, eval);
    return batch;
}

static bool emit_groups(struct op *op, struct piece *piece, struct state_entry *const *entries, size_t count,
                        const struct heap *heap) {
    const struct aggregate_op *self = (void *)op;
    struct eval eval = op_eval(piece, NULL);
    const struct batch *batch = group_rows(self, entries, count, groups_to_emit(self), op->needed, &eval);
    for (size_t i = 0; op->mode != MODE_COMPLETE && i < count; i++)
        if (!self->grouping->evict(self, entries[i], heap, piece->err)) return false;
    return op_emit(op, piece, batch_narrow(piece->arena, batch, op_reject_failures(piece, &eval, batch->selection)));
}

static bool aggregate_fire(struct op *op, struct piece *piece, const struct due_entries *due) {
    struct heap heap = aggregate_heap(due->shard, piece->arena);
    size_t mark = arena_used(piece->arena);
    for (size_t first = 0, end = 0; first < due->count; first = end) {
        for (size_t cells = 0; end < due->count && cells < BATCH_ROWS;)
            cells += group_header(due->entries[end++])->room;
        if (!emit_groups(op, piece, due->entries + first, end - first, &heap) || !op_reclaim(op, piece, mark))
            return false;
    }
    return true;
}

static const struct type *aggregate_state_schema(const struct op *op, struct arena *arena) {
    (void)arena;
    return op->schema;
}

static struct batch *aggregate_state_rows(const struct op *op, const struct due_entries *found, struct arena *arena,
                                          struct error *err) {
    (void)err;
    return group_rows((const void *)op, found->entries, found->count, GROUPS_ALL, NULL, &(struct eval){.arena = arena});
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
