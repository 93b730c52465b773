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
#include "engine/sharding.h"

#define LONGEST_ENTRY_BYTES ((int64_t)500 << 20)
#define ALWAYS_FITS_BYTES ((int64_t)64 << 10)
#define INLINE_ROW_BYTES 256
#define ENTRIES_PER_ROUND 2048

/* The rows of one batch that go into the state. The arrays have a place for each slot. */
struct arrivals {
    struct sharded_keys keys;
    enum side side;
    const struct batch *batch;
    const struct str *cells;
    const enum row_kind *kinds;
    bool *failed;
};

/* A new row and a stored one of the same entry, by their offsets. */
struct candidate {
    struct state_entry *entry;
    uint32_t row, new_offset, stored_offset;
};

struct candidates {
    struct candidate *items;
    uint32_t count;
};

static void join_check(struct op *op, struct diagnostics *diagnostics) {
    const struct stream_join *join = (struct stream_join *)op;
    if (op->mode != MODE_APPEND)
        diagnose(diagnostics, op->pos,
                 "a join of two streams works only in append mode; set the sink's `mode: append`");
    for (enum side side = LEFT; side <= RIGHT; side++)
        if (!join_evicts(&join->bounds, side))
            diagnose_warning(diagnostics, op->pos,
                             "this join keeps every row of '%s' for ever, so its state grows without bound; give both "
                             "sides a watermark, and bound the distance between their times in both directions",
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
    struct stream_join *join = (struct stream_join *)op;
    op->run->arena = arena_new();
    join->entry_limit = MIN(MAX(context->memory_limit, ALWAYS_FITS_BYTES), LONGEST_ENTRY_BYTES);
    for (enum side side = LEFT; side <= RIGHT; side++)
        if (!row_layout_open(&join->layouts[side], op, join->join, side, join->carried, err)) return false;
    return true;
}

/* The times by which this side's rows are evicted, or NULL when they never are. */
static const struct column *eviction_times(const struct join_bounds *bounds, enum side side, const struct batch *batch,
                                           const struct join_rows *prepared) {
    if (bounds->time_key >= 0) return event_times(prepared->key_columns[bounds->time_key]);
    return bounds->ranged[side] ? batch->columns[bounds->time_columns[side]] : NULL;
}

static bool join_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    const struct stream_join *join = (struct stream_join *)op;
    struct arena *arena = piece->arena;
    enum side side = (enum side)input;
    bool preserved = join_preserves(join->join, side);
    struct selection on_time = op_reject_late_rows(op, piece, batch, join->bounds.time_columns[side]);
    struct join_rows prepared = join_prepare(join->join, side, piece, batch, on_time);
    const struct column *times = eviction_times(&join->bounds, side, batch, &prepared);

    struct state_key *keys = arena_alloc(arena, on_time.count * sizeof(*keys));
    uint32_t *stored = arena_alloc(arena, on_time.count * sizeof(*stored));
    uint32_t *padded = arena_alloc(arena, on_time.count * sizeof(*padded));
    uint32_t stored_count = 0, padded_count = 0;
    FOR_EACH_ROW (row, prepared.rows) {
        enum row_kind kind = prepared.kinds[row];
        bool has_null_time = kind != ROW_EXCLUDED && times && !times->valid[row];
        if (preserved && (kind == ROW_EXCLUDED || has_null_time)) {
            padded[padded_count++] = row;
        } else if (preserved || (kind == ROW_MAY_MATCH && !has_null_time)) {
            int64_t expiry_us = times ? saturating_add(times->i64[row], -join->bounds.offset_us[side]) : EXPIRES_NEVER;
            keys[stored_count] = (struct state_key){.bytes = prepared.keys[row], .expiry_us = expiry_us};
            stored[stored_count++] = row;
        }
    }

    struct arrivals *arrivals = ARENA_NEW(arena, struct arrivals);
    *arrivals = (struct arrivals){
        .side = side,
        .batch = batch,
        .cells = cells_encode(&join->layouts[side], arena, batch, (struct selection){stored, stored_count}),
        .kinds = prepared.kinds,
        .failed = ARENA_ARRAY(arena, bool, batch->size),
    };
    sharded_keys_split(&arrivals->keys, arena, keys, stored, stored_count);
    op_defer(op, piece, arrivals);

    if (!padded_count) return true;
    struct batch *out = join_pad(join->join, op, arena, side, batch, (struct selection){padded, padded_count});
    out->origin = NULL;
    return op_emit(op, piece, out);
}

/* The cells are copied, because the entry changes again before the rows have reached the sinks. */
static struct batch *build_pairs(const struct stream_join *join, struct arena *arena, const struct arrivals *arrivals,
                                 struct candidates candidates, const uint32_t *rows) {
    enum side stored_side = other_side(arrivals->side);
    struct batch *pairs = batch_new(arena, join->join->paired, candidates.count);
    size_t first = join_offset(join->join, arrivals->side);
    for (size_t i = 0; i < arrivals->batch->schema->field_count; i++)
        if (join->carried[first + i])
            pairs->columns[first + i] = column_gather(arena, arrivals->batch->columns[i], rows, candidates.count);

    struct column **columns = pairs->columns + join_offset(join->join, stored_side);
    cells_new_columns(&join->layouts[stored_side], arena, join->op.inputs[stored_side]->schema, columns, pairs->size);
    for (uint32_t i = 0; i < candidates.count; i++)
        decode_row(join, arena, stored_row_at(candidates.items[i].entry, candidates.items[i].stored_offset), columns,
                   i);
    return pairs;
}

/* Tests the candidates, marks the rows that match, and emits what is new. */
static bool emit_matches(struct stream_join *join, struct piece *piece, const struct arrivals *arrivals,
                         struct candidates candidates) {
    if (!candidates.count) return true;
    uint32_t *rows = arena_alloc(piece->arena, candidates.count * sizeof(*rows));
    for (uint32_t i = 0; i < candidates.count; i++) rows[i] = candidates.items[i].row;
    struct batch *pairs = build_pairs(join, piece->arena, arrivals, candidates, rows);
    join_test_pairs(join->join, piece, pairs, arrivals->batch, rows, arrivals->failed);

    uint32_t *emitted = arena_alloc(piece->arena, pairs->selection.count * sizeof(*emitted));
    uint32_t count = 0;
    FOR_EACH_ROW (pair, pairs->selection) {
        const struct candidate *candidate = &candidates.items[pair];
        struct stored_row *both[2];
        both[arrivals->side] = stored_row_at(candidate->entry, candidate->new_offset);
        both[other_side(arrivals->side)] = stored_row_at(candidate->entry, candidate->stored_offset);
        if (join_gives_pairs(join->join) || !both[LEFT]->matched) emitted[count++] = pair;
        both[LEFT]->matched = both[RIGHT]->matched = true;
    }
    for (uint32_t i = 0; i < candidates.count; i++)
        if (arrivals->failed[rows[i]])
            stored_row_at(candidates.items[i].entry, candidates.items[i].new_offset)->rejected = true;

    pairs->schema = join->op.schema;
    pairs->selection = (struct selection){emitted, count};
    return op_emit(&join->op, piece, pairs);
}

static void find_candidates(const struct stream_join *join, struct arena *arena, struct candidate new_row,
                            enum side side, struct candidates *candidates) {
    bool once = !join_gives_pairs(join->join) && side == RIGHT;
    for (uint32_t offset = key_rows_of(new_row.entry)->newest[other_side(side)]; offset;) {
        const struct stored_row *row = stored_row_at(new_row.entry, offset);
        new_row.stored_offset = offset;
        if (!row->rejected && !(once && row->matched)) ARENA_PUSH(arena, candidates->items, candidates->count, new_row);
        offset = row->older;
    }
}

static bool store_and_match(struct op *op, struct piece *piece, const struct shard_work *work) {
    struct stream_join *join = (struct stream_join *)op;
    const struct arrivals *arrivals = (struct arrivals *)work->item;
    struct state_entry **entries = arena_alloc(piece->arena, work->count * sizeof(struct state_entry *));
    bool *created = arena_alloc(piece->arena, work->count * sizeof(*created));
    /* Most keys only ever have one row, and rows are much alike. Room for it in the entry saves an allocation. */
    size_t room = sizeof(struct key_rows) + stored_row_size(arrivals->cells[work->tags[0]].length);
    if (room > INLINE_ROW_BYTES) room = 0;
    if (!state_upsert(work->shard, work->keys, work->count, (uint32_t)room, entries, created, piece->err)) return false;
    for (uint32_t i = 0; i < work->count; i++)
        if (created[i]) state_resize(work->shard, entries[i], 0);

    size_t mark = arena_used(piece->arena);
    struct candidates candidates = {0};
    for (uint32_t i = 0; i < work->count; i++) {
        uint32_t row = work->tags[i];
        if ((int64_t)(entries[i]->value_length + arrivals->cells[row].length) > join->entry_limit)
            return error_set(piece->err, ERR_FATAL,
                             "step '%s' holds more rows for one key than fit in memory_limit (or 500 MiB), and one "
                             "key's rows cannot spill; filter out that key, narrow the time range, or raise "
                             "memory_limit. The row that did not fit: %s",
                             op->id, row_place(piece->arena, arrivals->batch, row));
        uint32_t offset =
            key_rows_append(work->shard, entries[i], arrivals->side, work->keys[i].expiry_us, arrivals->cells[row]);
        if (arrivals->kinds[row] == ROW_MAY_MATCH)
            find_candidates(join, piece->arena, (struct candidate){entries[i], row, offset}, arrivals->side,
                            &candidates);
        if (candidates.count < BATCH_ROWS) continue;
        if (!emit_matches(join, piece, arrivals, candidates) || !op_reclaim(op, piece, mark)) return false;
        candidates = (struct candidates){0};
    }
    return emit_matches(join, piece, arrivals, candidates);
}

static bool join_drain(struct op *op, struct piece *piece, bool last) {
    return drain_shards(op, piece, last, &(struct shard_calls){.apply = store_and_match});
}

static bool join_finish(struct op *op, bool *emits, struct error *err) {
    struct row_layout *layouts = ((struct stream_join *)op)->layouts;
    if (!row_layout_save(&layouts[LEFT], op, err) || !row_layout_save(&layouts[RIGHT], op, err)) return false;
    *emits = op->run->evict_us != NO_WATERMARK && join_wants_no_data_batch(op);
    if (*emits) keyed_state_scan(op->run->state, SCAN_DUE, op->run->evict_us);
    return true;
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

static bool join_emit(struct op *op, struct piece *piece, unsigned shard_index, bool *more) {
    struct stream_join *join = (struct stream_join *)op;
    struct state_shard *shard = keyed_state_shard(op->run->state, shard_index);
    size_t count = ENTRIES_PER_ROUND;
    int64_t evict_us = op->run->evict_us;
    struct state_entry **entries = arena_alloc(piece->arena, count * sizeof(struct state_entry *));
    if (!state_scan_next(shard, entries, &count, piece->err)) return false;
    *more = count == ENTRIES_PER_ROUND;

    for (enum side side = LEFT; side <= RIGHT && count; side++)
        if (join_preserves(join->join, side) && !emit_unmatched(join, piece, side, entries, count)) return false;
    for (size_t i = 0; i < count; i++) key_rows_evict(shard, entries[i], evict_us);
    return true;
}

static const struct op_type stream_join_type = {
    .name = "join",
    .stateful = true,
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
    .drain = join_drain,
    .finish = join_finish,
    .emit = join_emit,
    .state_schema = join_state_schema,
    .state_rows = join_state_rows,
};

struct op *stream_join_bind(const struct step_binding *step, const struct join *join) {
    struct stream_join *op = join_new_op(step, join, &stream_join_type, sizeof(*op));
    op->join = join;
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
