/* Reads staged changes back, and keeps of each key's only the one that wins. */
#include "connectors/merge/history.h"
#include "connectors/row_spool.h"
#include "core/crash_point.h"
#include "core/hash.h"
#include "core/memory.h"
#include "core/row_codec.h"

#define FIRST_TABLE_SIZE 1024

/* The best change of one key so far. `bytes` holds its sequence, its row and its provenance. */
struct change {
    struct str key;
    uint64_t hash, number;
    char *bytes;
    size_t capacity, row_at, provenance_at, length;
};

struct change_set {
    struct arena *arena;
    struct change *changes; /* In the order in which their keys came first. */
    uint32_t count;
    uint32_t *table; /* Places in `changes`, or NO_ROW; at most half full. */
    size_t table_size;
    bool *stale; /* Set when the round is complete. */
};

struct reduction {
    struct staged_merge staged;
    struct history history;
    const struct connector_context *context;
    struct change_set set;
    struct arena *scratch;
    uint64_t rows_read;
    size_t round_bytes;
    merge_visitor *visit;
    void *visit_context;
};

static uint32_t *table_cell(const struct change_set *set, struct str key, uint64_t hash) {
    for (size_t at = hash;; at++) {
        uint32_t *cell = &set->table[at & (set->table_size - 1)];
        if (*cell == NO_ROW || (set->changes[*cell].hash == hash && str_equal(set->changes[*cell].key, key)))
            return cell;
    }
}

static void make_room(struct change_set *set) {
    if (2 * (size_t)set->count < set->table_size) return;
    set->table_size = MAX(2 * set->table_size, FIRST_TABLE_SIZE);
    set->changes = mem_resize(set->changes, set->table_size / 2 * sizeof(*set->changes));
    set->table = mem_resize(set->table, set->table_size * sizeof(*set->table));
    memset(set->table, 0xff, set->table_size * sizeof(*set->table));
    for (uint32_t i = 0; i < set->count; i++) *table_cell(set, set->changes[i].key, set->changes[i].hash) = i;
}

static void empty_set(struct change_set *set) {
    mem_free(set->changes);
    mem_free(set->table);
    arena_reset(set->arena);
    *set = (struct change_set){.arena = set->arena};
}

/* A new one has no bytes. */
static struct change *change_of(struct change_set *set, struct str key) {
    make_room(set);
    uint64_t hash = hash_bytes(key);
    uint32_t *cell = table_cell(set, key, hash);
    if (*cell == NO_ROW) {
        *cell = set->count++;
        set->changes[*cell] = (struct change){{arena_copy(set->arena, key.data, key.length), key.length}, hash};
    }
    return &set->changes[*cell];
}

static void replace(struct change_set *set, struct change *change, struct str sequence, struct str row,
                    struct str provenance) {
    change->row_at = sequence.length;
    change->provenance_at = change->row_at + row.length;
    change->length = change->provenance_at + provenance.length;
    if (!change->bytes || change->length > change->capacity) {
        change->capacity = MAX(change->length, 2 * change->capacity);
        change->bytes = arena_alloc(set->arena, change->capacity);
    }
    bytes_put(change->bytes, sequence.data, sequence.length);
    bytes_put(change->bytes + change->row_at, row.data, row.length);
    bytes_put(change->bytes + change->provenance_at, provenance.data, provenance.length);
}

static bool end_round(struct reduction *reduction, struct error *err) {
    struct change_set *set = &reduction->set;
    struct arena *arena = set->arena;
    const struct type *spooled = reduction->staged.spooled;
    struct batch *rows = batch_new(arena, spooled, set->count);
    for (size_t i = 0; i < spooled->field_count; i++)
        rows->columns[i] = column_new(arena, spooled->fields[i].type, set->count);
    struct str *keys = ARENA_ARRAY(arena, struct str, set->count);
    struct str *provenance = ARENA_ARRAY(arena, struct str, set->count);
    uint64_t *numbers = ARENA_ARRAY(arena, uint64_t, set->count);
    uint8_t *deletes = ARENA_ARRAY(arena, uint8_t, set->count);
    for (uint32_t i = 0; i < set->count; i++) {
        const struct change *change = &set->changes[i];
        row_decode(arena, change->bytes + change->row_at, rows->columns, spooled->field_count, i);
        keys[i] = change->key;
        provenance[i] = (struct str){change->bytes + change->provenance_at, change->length - change->provenance_at};
        numbers[i] = change->number;
        deletes[i] = (uint8_t)rows->columns[spooled->field_count - 1]->i64[i];
    }

    set->stale = ARENA_ARRAY(arena, bool, set->count);
    if (!history_judge(&reduction->history, rows, keys, set->stale, err) ||
        !checkpoint_flush(reduction->context->kv.checkpoint, err))
        return false;
    CRASH_POINT("merge_remembered");
    uint32_t *fresh = ARENA_ARRAY(arena, uint32_t, set->count), count = 0;
    for (uint32_t i = 0; i < set->count; i++)
        if (!set->stale[i]) fresh[count++] = i;
    rows->selection = (struct selection){fresh, count};
    rows->schema = reduction->staged.shape.schema;

    struct merge_round round = {reduction->staged.shape, rows, deletes, numbers, provenance, set};
    bool applied = !count || reduction->visit(reduction->visit_context, &round, err);
    empty_set(set);
    return applied;
}

static bool reduce_record(void *context, struct str bytes, struct error *err) {
    struct reduction *reduction = context;
    if (*reduction->context->stopping) return error_cancelled(err);
    const struct staged_merge *staged = &reduction->staged;
    struct change_set *set = &reduction->set;
    struct arena *arena = reduction->scratch;
    arena_reset(arena);

    struct row_record record = row_record_read(arena, staged->spooled, bytes);
    const struct batch *rows = record.rows;
    size_t key_count = staged->shape.key_count, count = staged->order_count;
    const struct str *keys = rows_encode(arena, columns_at(arena, rows->columns, staged->shape.key, key_count),
                                         key_count, rows->selection, rows->size, CODEC_KEY);
    struct column **ours = columns_at(arena, rows->columns, staged->order, count);
    const struct str *sequences = rows_encode(arena, ours, count, rows->selection, rows->size, CODEC_EXACT);
    struct column **best = ARENA_ARRAY(arena, struct column *, count);
    for (size_t i = 0; i < count; i++) best[i] = column_new(arena, ours[i]->type, 1);

    struct buffer provenance = {.arena = arena};
    for (uint32_t row = 0; row < rows->size; row++) {
        struct change *change = change_of(set, keys[row]);
        if (change->bytes) row_decode(arena, change->bytes, best, count, 0);
        if (change->bytes && columns_compare(ours, row, best, 0, count) < 0) continue;
        provenance.length = 0;
        provenance_append_one(&provenance, record.provenance, row);
        replace(set, change, sequences[row], record.encoded[row], buffer_str(&provenance));
        change->number = reduction->rows_read + row;
    }
    reduction->rows_read += rows->size;
    size_t held = arena_used(set->arena) + set->count * sizeof(struct change);
    return held < reduction->round_bytes || end_round(reduction, err);
}

bool merge_read(const struct spool *spool, struct mark mark, struct str receipt, size_t round_bytes,
                merge_visitor *visit, void *context, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new(), *set_arena = arena_new(), *scratch = arena_new();
    struct reduction reduction = {.context = spool->context,
                                  .set.arena = set_arena,
                                  .scratch = scratch,
                                  .round_bytes = round_bytes,
                                  .visit = visit,
                                  .visit_context = context};
    bool read = staged_merge_read(arena, receipt, &reduction.staged, err) &&
                history_open(&reduction.history, spool->context->kv, &reduction.staged, err) &&
                spool_read(spool, mark, reduction.staged.spool_receipt, reduce_record, &reduction, err) &&
                (!reduction.set.count || end_round(&reduction, err));
    empty_set(&reduction.set);
    return read;
}

uint32_t *merge_find(const struct merge_round *round, struct arena *arena, struct column *const *key,
                     struct selection rows, uint32_t size) {
    uint32_t *slots = arena_alloc(arena, size * sizeof(*slots));
    memset(slots, 0xff, size * sizeof(*slots));
    const struct str *keys = rows_encode(arena, key, round->shape.key_count, rows, size, CODEC_KEY);
    FOR_EACH_ROW (row, rows) {
        uint32_t slot = *table_cell(round->set, keys[row], hash_bytes(keys[row]));
        if (slot != NO_ROW && !round->set->stale[slot]) slots[row] = slot;
    }
    return slots;
}

bool merge_wins(const struct merge_round *round, uint32_t change, struct column *const *sequence, uint32_t row) {
    int order = 0;
    for (size_t i = 0; i < round->shape.sequence_count && !order; i++)
        order = column_compare(round->changes->columns[round->shape.sequence[i]], change, sequence[i], row);
    return order >= 0;
}
