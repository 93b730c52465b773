/*
 * Joins two streams. Each new row is matched with the stored rows of the other side and is stored itself, so a pair is
 * found by whichever of its rows comes second.
 *
 * Its state is the rows of both sides by join key (stored.h), until the watermark shows that a row can match nothing
 * more. An outer join then emits the row with nulls, unless it is marked as having matched.
 */
#include "engine/operators/join/streams.h"
#include "core/data/row_codec.h"
#include "core/time/interval_text.h"
#include "engine/large_rows.h"
#include "engine/operators/join/paged.h"

#define INLINE_ROW_BYTES 256

static void join_check(struct op *op, struct diagnostics *diagnostics) {
    const struct stream_join *join = (struct stream_join *)op;
    if (op->mode != MODE_APPEND)
        diagnose(diagnostics, op->pos,
                 "a join of two streams works only in append mode; set the sink's `mode: append`");
    for (enum side side = LEFT; side <= RIGHT; side++)
        if (!join_evicts(&join->bounds, side))
            diagnose_warning(diagnostics, op->pos,
                             "this join keeps every row of '%s' for ever, so its state grows without bound; give both "
                             "sides a watermark, and in the join's own condition bound the distance between their "
                             "times in both directions, as in `b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 HOUR`, with + "
                             "or - and no function",
                             join->join->names[side]);
}

static const char *join_retention(const struct op *op, struct arena *arena) {
    const struct stream_join *join = (const struct stream_join *)op;
    struct buffer text = {.arena = arena};
    for (enum side side = LEFT; side <= RIGHT; side++) {
        buffer_printf(&text, "%sa row of %s is kept ", side == LEFT ? "" : "; ", join->join->names[side]);
        buffer_append_text(&text,
                           join_evicts(&join->bounds, side) ? "until the watermark passes its time" : "for ever");
        /* An inclusive bound is a millisecond further out, which is not worth showing. */
        int64_t offset_us = join->bounds.time_key < 0 && join->bounds.ranged[side] ? join->bounds.offset_us[side] : 0;
        if (offset_us % US_PER_SECOND && (offset_us + US_PER_MS) % US_PER_SECOND == 0) offset_us += US_PER_MS;
        if (offset_us)
            buffer_printf(&text, " %s %s", offset_us < 0 ? "plus" : "less",
                          duration_text(MAX(offset_us, -offset_us)).text);
    }
    return buffer_text(&text);
}

static void join_mark_needs(struct op *op, struct arena *arena) {
    struct stream_join *join = (struct stream_join *)op;
    join->carried = join_prune(join->join, op, arena);
    for (enum side side = LEFT; side <= RIGHT; side++)
        if (join->bounds.time_columns[side] >= 0) op->inputs[side]->needed[join->bounds.time_columns[side]] = true;

    /* A pair that a filter would drop need not be made, unless it keeps a row from being emitted as unmatched. */
    struct join narrowed = *join->join;
    narrowed.shared = narrowed.kind == JOIN_INNER ? join_later_filters(op, arena) : (struct conditions){0};
    for (size_t i = 0; i < join->join->shared.count; i++)
        ARENA_PUSH(arena, narrowed.shared.items, narrowed.shared.count, join->join->shared.items[i]);
    join->range = join_find_range(&narrowed, join->range.zone);
}

static const char *join_definition(const struct op *op, struct arena *arena) {
    const struct join *join = ((const struct stream_join *)op)->join;
    struct buffer text = {.arena = arena};
    buffer_printf(&text, "%s join on %s", join_kind_name(join->kind), join->text);
    for (size_t i = 0; i < join->key_count; i++)
        buffer_printf(&text, "%s%s", i ? ", " : " with keys of ", type_name(arena, join->keys[i].sides[LEFT]->type));
    return buffer_text(&text);
}

static const char *join_summary(const struct op *op, struct arena *arena) {
    return arena_printf(arena, "%s join: the rows of both sides",
                        join_kind_name(((const struct stream_join *)op)->join->kind));
}

static bool join_wants_no_data_batch(const struct op *op) {
    const struct join_bounds *bounds = &((const struct stream_join *)op)->bounds;
    return join_evicts(bounds, LEFT) || join_evicts(bounds, RIGHT);
}

/* A stored row may still be emitted, so the next step's watermark is held back by the time range. */
static int64_t join_output_watermark(const struct op *op, int64_t watermark_us) {
    const struct join_bounds *bounds = &((const struct stream_join *)op)->bounds;
    return saturating_add(watermark_us, MIN(0, MIN(bounds->offset_us[LEFT], bounds->offset_us[RIGHT])));
}

static bool join_open(struct op *op, const struct op_context *context, struct error *err) {
    (void)context;
    struct stream_join *join = (struct stream_join *)op;
    op->run->arena = arena_new();
    for (enum side side = LEFT; side <= RIGHT; side++) {
        const struct row_layout *layout = &join->layouts[side];
        if (!row_layout_open(&join->layouts[side], op, join->join, side, join->carried, err)) return false;
        join->order_cells[side] = -1;
        for (int cell = 0; cell < (int)layout->count && join->range.columns[side] >= 0; cell++)
            if (layout->columns[cell] == join->range.columns[side]) join->order_cells[side] = cell;
    }
    return true;
}

/* The times by which this side's rows are evicted, or NULL when they never are. */
static const struct column *eviction_times(const struct join_bounds *bounds, enum side side, const struct batch *batch,
                                           const struct join_rows *prepared) {
    if (bounds->time_key >= 0) return event_times(prepared->key_columns[bounds->time_key]);
    return bounds->ranged[side] ? batch->columns[bounds->time_columns[side]] : NULL;
}

static bool refuse_large(const struct stream_join *join, enum side side, struct piece *piece,
                         const struct join_rows *prepared, const struct batch *batch, struct selection *rows) {
    const struct row_layout *layout = &join->layouts[side];
    size_t count = join->join->key_count;
    struct column **columns = ARENA_ARRAY(piece->arena, struct column *, count + layout->count);
    bytes_put(columns, prepared->key_columns, count * sizeof(*columns));
    for (size_t i = 0; i < layout->count; i++)
        if (layout->columns[i] >= 0) columns[count++] = batch->columns[layout->columns[i]];
    return keyed_refuse_large(&join->op, piece, batch, rows, columns, count);
}

static bool join_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    const struct stream_join *join = (struct stream_join *)op;
    struct arena *arena = piece->arena;
    enum side side = (enum side)input;
    bool preserved = join_preserves(join->join, side);
    struct selection on_time = op_reject_late_rows(op, piece, batch, join->bounds.time_columns[side]);
    struct join_rows prepared = join_evaluate(join->join, side, piece, batch, on_time);
    if (prepared.eval.must_split) return op_push_halves(op, piece, input, &prepared.eval);
    const struct column *times = eviction_times(&join->bounds, side, batch, &prepared);

    uint32_t *stored = arena_alloc(arena, on_time.count * sizeof(*stored));
    uint32_t *padded = arena_alloc(arena, on_time.count * sizeof(*padded));
    uint32_t stored_count = 0, padded_count = 0;
    FOR_EACH_ROW (row, prepared.rows) {
        enum row_kind kind = prepared.kinds[row];
        bool has_null_time = kind != ROW_EXCLUDED && times && !times->valid[row];
        if (preserved && (kind == ROW_EXCLUDED || has_null_time)) {
            padded[padded_count++] = row;
        } else if (preserved || (kind == ROW_MAY_MATCH && !has_null_time)) {
            stored[stored_count++] = row;
        }
    }
    struct selection kept = {stored, stored_count};
    if (!refuse_large(join, side, piece, &prepared, batch, &kept)) return false;
    const struct str *encoded =
        rows_encode(arena, prepared.key_columns, join->join->key_count, kept, batch->size, CODEC_KEY);
    const struct str *cells = cells_encode(&join->layouts[side], arena, batch, kept);
    struct state_key *keys = arena_alloc(arena, kept.count * sizeof(*keys)), *key = keys;
    FOR_EACH_ROW (row, kept) {
        int64_t expiry_us = times ? saturating_add(times->i64[row], -join->bounds.offset_us[side]) : EXPIRES_NEVER;
        *key++ = (struct state_key){.bytes = encoded[row], .expiry_us = expiry_us};
    }

    struct arrivals *arrivals = ARENA_NEW(arena, struct arrivals);
    *arrivals = (struct arrivals){
        .side = side,
        .batch = batch,
        .cells = cells,
        .kinds = prepared.kinds,
        .failed = ARENA_ARRAY(arena, bool, batch->size),
    };
    /* Most keys only ever have one row, and rows are much alike. Room for it in the entry saves an allocation. */
    size_t room = kept.count ? sizeof(struct key_rows) + stored_row_size(cells[kept.rows[0]].length) : 0;
    arrivals->keys.new_length = room > INLINE_ROW_BYTES ? 0 : (uint32_t)room;
    keyed_defer(op, piece, &arrivals->keys, keys, kept.rows, kept.count);

    if (!padded_count) return true;
    struct batch *out = join_pad(join->join, op, arena, side, batch, (struct selection){padded, padded_count});
    out->origin = NULL;
    return op_emit(op, piece, out);
}

static bool join_end_input(struct op *op, enum scan_kind *kind, struct error *err) {
    (void)kind;
    struct row_layout *layouts = ((struct stream_join *)op)->layouts;
    return row_layout_save(&layouts[LEFT], op, err) && row_layout_save(&layouts[RIGHT], op, err);
}

static bool emit_unmatched(struct stream_join *join, struct piece *piece, enum side side,
                           struct state_entry *const *entries, size_t count) {
    const struct stored_row **rows = NULL;
    uint32_t row_count = 0;
    int64_t evict_us = join->op.run->evict_us;
    for (size_t i = 0; i < count; i++) {
        FOR_EACH_STORED_ROW (row, entries[i])
            if (row->side == side && row->expiry_us <= evict_us && !row->matched && !row->rejected)
                ARENA_PUSH(piece->arena, rows, row_count, row);
    }
    struct batch *batch = batch_new(piece->arena, join->op.inputs[side]->schema, row_count);
    cells_new_columns(&join->layouts[side], piece->arena, batch->schema, batch->columns, row_count);
    for (uint32_t i = 0; i < row_count; i++) decode_row(join, piece->arena, rows[i], batch->columns, i);
    return op_emit(&join->op, piece, join_pad(join->join, &join->op, piece->arena, side, batch, batch->selection));
}

static bool join_fire(struct op *op, struct piece *piece, const struct due_entries *due) {
    struct stream_join *join = (struct stream_join *)op;
    for (enum side side = LEFT; side <= RIGHT; side++)
        if (join_preserves(join->join, side) && !emit_unmatched(join, piece, side, due->entries, due->count))
            return false;
    for (size_t i = 0; i < due->count; i++) {
        /* The commit drops a key's own entry that has no row left. */
        if (key_rows_evict(due->shard, due->entries[i], op->run->evict_us) ||
            state_family_of(due->shard) == FAMILY_KEYS)
            continue;
        if (!page_retire(due->shard, due->entries[i], KEY_PAGE_LISTS, piece->arena, piece->err)) return false;
    }
    return true;
}

static const struct keyed_type stream_join_calls = {
    .apply = join_apply,
    .end_input = join_end_input,
    .fire = join_fire,
    .state_schema = join_state_schema,
    .state_rows = join_state_rows,
};

static const struct op_type stream_join_type = {
    .name = "join",
    KEYED_OP(stream_join_calls),
    .check = join_check,
    .prune = join_mark_needs,
    .summary = join_summary,
    .retention = join_retention,
    .definition = join_definition,
    .wants_no_data_batch = join_wants_no_data_batch,
    .output_watermark = join_output_watermark,
    .open = join_open,
    .close = op_free_arena,
    .push = join_push,
};

struct op *stream_join_bind(const struct step_binding *step, const struct join *join) {
    struct stream_join *op = join_new_op(step, join, &stream_join_type, sizeof(*op));
    op->join = join;
    op->range.zone = step->zone;
    if (join->kind == JOIN_LEFT_ANTI)
        return step_fail(
            step, join->kind_pos,
            "a left_anti join cannot have a stream on the right; use left_outer with a time range, then keep the "
            "rows in which a column of '%s' IS NULL",
            join->names[RIGHT]);
    if (!join->key_count)
        return step_fail(
            step, join->condition_pos,
            "a join of two streams needs at least one equality between their columns, such as `%s.id = %s.id`",
            join->names[LEFT], join->names[RIGHT]);
    return join_find_bounds(step, join, &op->bounds) ? &op->op : NULL;
}
