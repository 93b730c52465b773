/*
 * Reads staged changes back, and keeps only the winning change of each key. If the target refuses some of a round, its
 * records are read a second time, for all changes of those keys.
 */
#include "connectors/common/merge/change_set.h"
#include "connectors/common/merge/fallback.h"
#include "connectors/common/merge/history.h"
#include "connectors/common/merge/split.h"
#include "connectors/common/staging/row_spool.h"
#include "core/base/crash_point.h"
#include "core/data/row_codec.h"
#include "engine/sink_memory.h"

#include <inttypes.h>

/* What a change takes, beside its bytes and its columns, in the set and while a target applies it. */
#define CHANGE_BYTES 256
/* The changes that are made of a longer record share one copy of it. */
#define SHARED_RECORD_BYTES 1024

struct reduction {
    struct staged_merge staged; /* As the filter leaves it. */
    const struct type *spooled; /* As the spool has it. */
    const struct merge_filter *filter;
    atomic_bool *had_no_value; /* For each column. */
    struct history *history;
    const struct merge_reading *reading;
    const struct connector_context *context;
    struct change_set set;
    struct arena *scratch;
    uint64_t rows_read, records_read;
    uint64_t first_row, first_record; /* Of this round. */
    size_t bucket;                    /* Likewise, with a split. */
    merge_visitor *visit;
    void *visit_context;
};

/* The second reading of a round. */
struct retry {
    const struct reduction *round;
    struct reduction reduction; /* Its set has the one change of each key that is being tried. */
    struct arena *arena;
    struct change *changes;
    size_t count;
};

/* Hands the set to the target, and then remembers the sequences of the changes that it has not refused. */
static bool apply_set(struct reduction *reduction, struct error *err) {
    struct change_set *set = &reduction->set;
    struct arena *arena = set->arena;
    const struct type *spooled = reduction->staged.spooled;
    uint32_t size, *earlier;
    const struct change **changes = change_set_list(set, &size, &earlier);
    struct batch *rows = batch_new(arena, spooled, size);
    rows->selection.count = set->count;
    for (size_t i = 0; i < spooled->field_count; i++)
        rows->columns[i] = column_new(arena, spooled->fields[i].type, size);
    struct str *keys = ARENA_ARRAY(arena, struct str, size), *provenance = ARENA_ARRAY(arena, struct str, size);
    uint64_t *numbers = ARENA_ARRAY(arena, uint64_t, size);
    uint8_t *deletes = ARENA_ARRAY(arena, uint8_t, size);
    uint8_t **unchanged = earlier ? ARENA_ARRAY(arena, uint8_t *, size) : NULL;
    for (uint32_t i = 0; i < size; i++) {
        const struct change *change = changes[i];
        row_decode(arena, change->bytes + change->row_at, rows->columns, spooled->field_count, i);
        keys[i] = change->key;
        provenance[i] = change->provenance;
        numbers[i] = change->number;
        deletes[i] = (uint8_t)rows->columns[spooled->field_count - 1]->i64[i];
        if (unchanged) unchanged[i] = change_unchanged(change);
    }

    set->stale = ARENA_ARRAY(arena, bool, set->count);
    set->outcomes = ARENA_ARRAY(arena, enum outcome, set->count);
    struct str *entries = ARENA_ARRAY(arena, struct str, set->count);
    if (!history_find_stale(reduction->history, arena, rows, keys, earlier, set->stale, entries, err)) return false;
    uint32_t *fresh = ARENA_ARRAY(arena, uint32_t, set->count), count = 0;
    /* Without a sequence in the table, the history has those of all keys, and not only of deleted ones. */
    bool passes_stale = reduction->reading->may_undelete && reduction->staged.shape.sequence_count;
    for (uint32_t i = 0; i < set->count; i++)
        if (passes_stale || !set->stale[i]) fresh[count++] = i;
    rows->selection = (struct selection){fresh, count};
    rows->schema = reduction->staged.shape.schema;
    if (earlier) unchanged_resolve(arena, &reduction->staged.shape, rows, earlier, unchanged);

    struct merge_round round = {reduction->staged.shape,
                                rows,
                                deletes,
                                numbers,
                                provenance,
                                set,
                                unchanged,
                                earlier,
                                reduction->had_no_value,
                                passes_stale ? set->stale : NULL,
                                reduction->bucket};
    if (count && !reduction->visit(reduction->visit_context, &round, err)) return false;
    for (uint32_t i = 0; i < set->count; i++)
        if (entries[i].length && set->outcomes[i] == NOT_REFUSED &&
            !history_keep(reduction->history, keys[i], entries[i], deletes[i], err))
            return false;
    return true;
}

bool merge_refuse(const struct connector_context *context, const struct merge_round *round, uint32_t change,
                  const char *message, struct error *err) {
    bool is_alone = !round->earlier || round->earlier[change] == NO_ROW;
    round->set->outcomes[change] = is_alone ? REFUSED_ALONE : REFUSED_IN_CHAIN;
    struct refusal refusal = {round->numbers[change], round->provenance[change], .message = message};
    return !is_alone || refusals_add_row(context, round->changes, change, refusal, err);
}

/* An empty change for the row to fill, or NULL if it needs no second try. */
static struct change *retry_add(struct retry *retry, struct str key, uint64_t number) {
    const struct change_set *set = &retry->round->set;
    uint32_t slot = change_set_find(set, key);
    const struct change *winner = &set->changes[slot];
    if (set->outcomes[slot] == NOT_REFUSED || (set->outcomes[slot] == REFUSED_ALONE && number == winner->number))
        return NULL;
    ARENA_PUSH(retry->arena, retry->changes, retry->count, (struct change){winner->key, winner->hash});
    return &retry->changes[retry->count - 1];
}

/* The provenance of the last row that was taken. */
struct trace {
    struct buffer bytes;
    const char *record; /* Set when the bytes are shared. */
    struct str shared;
};

static void trace_row(struct trace *trace, struct str provenance, uint32_t row, struct arena *lasting,
                      struct change_parts *parts) {
    struct str record = provenance_record(trace->bytes.arena, provenance, row);
    parts->shares_provenance = record.length >= SHARED_RECORD_BYTES;
    if (!parts->shares_provenance || record.data != trace->record) {
        trace->bytes.length = 0;
        provenance_append_one(&trace->bytes, provenance, row);
    }
    if (parts->shares_provenance && record.data != trace->record) {
        trace->record = record.data;
        trace->shared = (struct str){arena_copy(lasting, trace->bytes.data, trace->bytes.length), trace->bytes.length};
    }
    parts->provenance = parts->shares_provenance ? trace->shared : buffer_str(&trace->bytes);
}

/*
 * The rows go to `retry` if there is one, and otherwise compete in the set. `numbers` is NULL when they follow those
 * that have been read.
 */
static void take_rows(struct reduction *reduction, const struct row_record *record, const uint64_t *numbers,
                      struct retry *retry) {
    const struct staged_merge *staged = &reduction->staged;
    struct change_set *set = &reduction->set;
    struct arena *arena = reduction->scratch;
    const struct batch *rows = record->rows;
    size_t key_count = staged->shape.key_count, count = staged->order_count;
    const struct str *keys = rows_encode(arena, columns_at(arena, rows->columns, staged->shape.key, key_count),
                                         key_count, rows->selection, rows->size, CODEC_KEY);
    struct column **ours = columns_at(arena, rows->columns, staged->order, count);
    const struct str *sequences = rows_encode(arena, ours, count, rows->selection, rows->size, CODEC_EXACT);
    struct column **best = ARENA_ARRAY(arena, struct column *, count);
    for (size_t i = 0; i < count; i++) best[i] = column_new(arena, ours[i]->type, 1);
    uint8_t *const *unchanged = unchanged_find(arena, &staged->shape, rows);
    set->has_partial |= unchanged != NULL;

    const uint64_t *hashes = change_set_hash(set, arena, keys, rows->selection, rows->size);
    struct trace trace = {.bytes.arena = arena};
    struct arena *lasting = retry ? retry->arena : set->arena;
    FOR_EACH_ROW (row, rows->selection) {
        uint64_t number = numbers ? numbers[row] : reduction->rows_read + row;
        struct change *change =
            retry ? retry_add(retry, keys[row], number) : change_set_claim(set, keys[row], hashes[row]);
        if (!change) continue;
        if (change->bytes) row_decode(arena, change->bytes, best, count, 0);
        if (change->bytes && !change->is_partial && columns_compare(ours, row, best, 0, count) < 0) continue;
        struct change_parts parts = {number, sequences[row], record->encoded[row]};
        if (record->provenance.length) trace_row(&trace, record->provenance, row, lasting, &parts);
        if (unchanged && unchanged[row])
            parts.unchanged = (struct str){(char *)unchanged[row], set->chains.column_count};
        if (change->bytes && (change->is_partial || parts.unchanged.length))
            chains_add(&set->chains, change, &parts, &(struct arrival){ours, row, best, count, arena});
        else
            change_fill(lasting, change, &parts);
    }
}

static bool take_record(struct reduction *reduction, struct str bytes, struct retry *retry, struct error *err) {
    if (cancel_is_set(reduction->context->stopping)) return error_cancelled(err);
    struct arena *arena = reduction->scratch;
    arena_reset(arena);
    struct row_record record = row_record_read(arena, reduction->spooled, bytes);
    const struct merge_filter *filter = reduction->filter;
    if (filter) {
        const struct type *spooled = reduction->staged.spooled;
        if (!filter->admit(filter->context, arena, &record, spooled, reduction->rows_read, err)) return false;
        const struct batch *rows = record.rows;
        record.encoded =
            rows_encode(arena, rows->columns, spooled->field_count, rows->selection, rows->size, CODEC_EXACT);
    }
    take_rows(reduction, &record, NULL, retry);
    reduction->rows_read += record.rows->size;
    return true;
}

struct bucket_reading {
    struct reduction *reduction;
    struct retry *retry;
};

static bool take_from_bucket(void *context, struct row_record *record, const uint64_t *numbers, struct arena *arena,
                             struct error *err) {
    (void)arena;
    (void)err;
    const struct bucket_reading *reading = context;
    arena_reset(reading->reduction->scratch);
    take_rows(reading->reduction, record, numbers, reading->retry);
    return true;
}

static bool take_bucket(struct reduction *reduction, struct retry *retry, struct error *err) {
    return row_buckets_read(&reduction->reading->split->changes, reduction->bucket, reduction->context->stopping,
                            take_from_bucket, &(struct bucket_reading){reduction, retry}, err);
}

double merge_round_share(const struct merge_reading *reading, size_t column_count, size_t count, size_t bytes) {
    bytes += count * sizeof(struct change);
    size_t applied = bytes + count * (CHANGE_BYTES + COLUMN_SLOT_BYTES * MAX(column_count, reading->table_columns));
    return MAX((double)bytes / (double)reading->round_bytes, (double)applied / (double)budget_share(4, SIZE_MAX));
}

static bool is_full(const struct reduction *reduction, size_t count, const struct arena *arena) {
    return merge_round_share(reduction->reading, reduction->staged.spooled->field_count, count, arena_used(arena)) >= 1;
}

/* Applies the next change of every key, again and again until none is left. */
static bool apply_fallbacks(struct retry *retry, struct error *err) {
    struct change_set *set = &retry->reduction.set;
    size_t count;
    struct fallback *keys = fallbacks_of(retry->arena, &retry->reduction.staged, retry->changes, retry->count, &count);
    for (; count; count = set->count) {
        change_set_clear(set);
        for (size_t i = 0; i < count; i++) {
            const struct change *change = fallback_next(&keys[i]);
            if (!change) continue;
            keys[set->count] = keys[i];
            *change_set_claim(set, change->key, change->hash) = *change;
            set->has_partial |= change->is_partial;
        }
        if (set->count && !apply_set(&retry->reduction, err)) return false;
        for (uint32_t i = 0; i < set->count; i++) keys[i].has_base |= set->outcomes[i] == NOT_REFUSED;
    }
    arena_reset(retry->arena);
    retry->changes = NULL;
    retry->count = 0;
    return true;
}

static bool retry_record(void *context, struct str bytes, struct error *err) {
    struct retry *retry = context;
    uint64_t index = retry->reduction.records_read++;
    if (index < retry->round->first_record || index >= retry->round->records_read) return true;
    return take_record(&retry->reduction, bytes, retry, err) &&
           (retry->round->reading->is_too_large || !is_full(retry->round, retry->count, retry->arena) ||
            apply_fallbacks(retry, err));
}

static bool retry_round(const struct reduction *round, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new(), *set_arena = arena_new();
    struct retry retry = {round, *round, arena};
    retry.reduction.set = (struct change_set){set_arena, .chains = {set_arena, round->set.chains.column_count}};
    retry.reduction.rows_read = round->first_row;
    retry.reduction.records_read = 0;
    const struct merge_reading *reading = round->reading;
    bool applied = (reading->split ? take_bucket(&retry.reduction, &retry, err)
                                   : spool_read(reading->spool, reading->marker, round->staged.spool_receipt,
                                                retry_record, &retry, err)) &&
                   apply_fallbacks(&retry, err);
    change_set_clear(&retry.reduction.set);
    return applied;
}

static bool end_round(struct reduction *reduction, struct error *err) {
    struct change_set *set = &reduction->set;
    if (!apply_set(reduction, err)) return false;
    bool has_refusal = false;
    for (uint32_t i = 0; i < set->count; i++) has_refusal |= set->outcomes[i] != NOT_REFUSED;
    if ((has_refusal && !retry_round(reduction, err)) || !kv_sync(reduction->context->kv, err)) return false;
    CRASH_POINT("merge_remembered");
    change_set_clear(set);
    reduction->first_row = reduction->rows_read;
    reduction->first_record = reduction->records_read;
    return true;
}

static bool reduce_record(void *context, struct str bytes, struct error *err) {
    struct reduction *reduction = context;
    if (!take_record(reduction, bytes, NULL, err)) return false;
    reduction->records_read++;
    if (!is_full(reduction, reduction->set.count, reduction->set.arena)) return true;
    if (!reduction->reading->is_too_large) return end_round(reduction, err);
    *reduction->reading->is_too_large = true;
    return false;
}

static bool read_rounds(struct reduction *reduction, struct error *err) {
    const struct merge_reading *reading = reduction->reading;
    for (; reading->split && reduction->bucket < reading->split->count; reduction->bucket++)
        if (!take_bucket(reduction, NULL, err) || (reduction->set.count && !end_round(reduction, err))) return false;
    if (reading->split) return true;
    if (!spool_read(reading->spool, reading->marker, reduction->staged.spool_receipt, reduce_record, reduction, err))
        return reading->is_too_large && *reading->is_too_large;
    return !reduction->set.count || end_round(reduction, err);
}

static void warn_of_nulls(const struct reduction *reduction, struct commit_marker marker) {
    const struct type *schema = reduction->staged.shape.schema;
    for (size_t i = 0; i < schema->field_count; i++)
        if (reduction->had_no_value[i])
            report(reduction->context->reporter, REPORT_WARNING,
                   "sink '%s', batch %" PRId64 ": %s, so the column is null in that row until it changes. To fill it "
                   "in, have Debezium take a snapshot of the table; with REPLICA IDENTITY FULL it sends no placeholder",
                   reduction->context->id, marker.batch_id,
                   merge_no_value_text(reduction->scratch, schema->fields[i].name));
}

bool merge_read(const struct merge_reading *reading, merge_visitor *visit, void *context, struct error *err) {
    const struct merge_filter *filter = reading->filter;
    AUTO_ARENA struct arena *arena = arena_new(), *set_arena = arena_new(), *scratch = arena_new();
    struct staged_merge staged;
    if (!staged_merge_read(arena, reading->receipt, &staged, err)) return false;
    size_t column_count = (filter ? filter->held : staged.shape.schema)->field_count;
    struct reduction reduction = {.staged = filter ? staged_merge_as(arena, &staged, filter->held) : staged,
                                  .spooled = staged.spooled,
                                  .filter = filter,
                                  .had_no_value = ARENA_ARRAY(arena, atomic_bool, column_count),
                                  .context = reading->spool->context,
                                  .set = {.arena = set_arena, .chains = {set_arena, column_count}},
                                  .scratch = scratch,
                                  .history = ARENA_NEW(arena, struct history),
                                  .reading = reading,
                                  .visit = visit,
                                  .visit_context = context};
    bool read = (!filter || history_note_types(reduction.context->kv, &staged, err)) &&
                history_open(reduction.history, arena, &reduction.staged, reading, err) && read_rounds(&reduction, err);
    change_set_clear(&reduction.set);
    if (read) warn_of_nulls(&reduction, reading->marker);
    return read;
}

bool merge_wins(const struct merge_round *round, uint32_t change, struct column *const *sequence, uint32_t row) {
    int order = 0;
    for (size_t i = 0; i < round->shape.sequence_count && !order; i++)
        order = column_compare(round->changes->columns[round->shape.sequence[i]], change, sequence[i], row);
    return order >= 0;
}
