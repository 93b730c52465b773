/*
 * Joins rows with a table. It holds the table in memory under a hash index, and stores nothing in the checkpoint. The
 * table is loaded again before a micro-batch that finds it changed.
 */
#include "engine/operators/join/lookup.h"

#include "core/base/hash.h"
#include "engine/operators/join/join.h"
#include "engine/operators/row_store.h"

/* A distinct key of the table. Its rows are chained through `next`, in the table's order. */
struct bucket {
    struct str key;
    uint32_t hash;
    uint32_t first, last;
    bool used;
};

struct version {
    struct row_store table; /* Its arena holds the index too. */
    struct bucket *buckets; /* Open addressing, at most half full. */
    uint32_t bucket_count, key_count;
    uint32_t *next;
};

struct lookup {
    struct op op;
    const struct join *join;
    enum side table_side, probe_side;
    const bool *carried;

    struct version now;
    struct version earlier; /* The previous version, kept until the next has loaded completely. */
    bool is_reloading;
};

struct table_rows {
    const struct batch *batch;
    struct join_rows prepared;
};

static void lookup_prune(struct op *op, struct arena *arena) {
    struct lookup *lookup = (struct lookup *)op;
    lookup->carried = join_prune(lookup->join, op, arena);
}

static const struct expr *lookup_trace(const struct op *op, size_t input, size_t column, struct arena *arena) {
    size_t first = join_offset(((const struct lookup *)op)->join, (enum side)input);
    return column < first ? NULL : op_trace_passing(op, input, column - first, arena);
}

static void swap_versions(struct lookup *lookup) {
    struct version other = lookup->earlier;
    lookup->earlier = lookup->now;
    lookup->now = other;
}

static void drop_earlier(struct lookup *lookup) {
    row_store_clear(&lookup->earlier.table);
    lookup->earlier = (struct version){0};
    lookup->is_reloading = false;
}

static void lookup_close(struct op *op) {
    struct lookup *lookup = (struct lookup *)op;
    drop_earlier(lookup);
    swap_versions(lookup);
    drop_earlier(lookup);
}

static size_t lookup_memory(const struct op *op) { return ((const struct lookup *)op)->now.table.bytes; }

/* The key's bucket, or the free one where it belongs. */
static inline struct bucket *find_bucket(const struct lookup *lookup, struct str key, uint32_t hash) {
    for (uint32_t place = hash;; place++) {
        struct bucket *bucket = &lookup->now.buckets[place & (lookup->now.bucket_count - 1)];
        if (!bucket->used || (bucket->hash == hash && key_equal(bucket->key, key))) return bucket;
    }
}

static void grow_index(struct lookup *lookup) {
    const struct bucket *old = lookup->now.buckets;
    uint32_t old_count = lookup->now.bucket_count;
    lookup->now.bucket_count = MAX(2 * old_count, 64);
    lookup->now.buckets = ARENA_ARRAY(lookup->now.table.arena, struct bucket, lookup->now.bucket_count);
    for (uint32_t i = 0; i < old_count; i++)
        if (old[i].used) *find_bucket(lookup, old[i].key, old[i].hash) = old[i];
}

static void index_row(struct lookup *lookup, struct str key, uint32_t row) {
    struct arena *arena = lookup->now.table.arena;
    if (2 * lookup->now.key_count >= lookup->now.bucket_count) grow_index(lookup);
    lookup->now.next = arena_grow(arena, lookup->now.next, row, sizeof(*lookup->now.next));
    lookup->now.next[row] = NO_ROW;

    uint32_t hash = (uint32_t)hash_bytes(key);
    struct bucket *bucket = find_bucket(lookup, key, hash);
    if (bucket->used) {
        lookup->now.next[bucket->last] = row;
        bucket->last = row;
        return;
    }
    *bucket = (struct bucket){{arena_copy(arena, key.data, key.length), key.length}, hash, row, row, true};
    lookup->now.key_count++;
}

static bool load_rows(struct op *op, struct piece *piece, void *item) {
    struct lookup *lookup = (struct lookup *)op;
    const struct table_rows *loaded = item;
    const struct batch *batch = loaded->batch;
    struct selection rows =
        ROWS_WHERE(piece->arena, row, loaded->prepared.rows, loaded->prepared.kinds[row] == ROW_MAY_MATCH);
    uint32_t first = lookup->now.table.count;

    struct column **columns = ARENA_ARRAY(piece->arena, struct column *, batch->schema->field_count);
    for (size_t i = 0; i < batch->schema->field_count; i++)
        if (lookup->carried[join_offset(lookup->join, lookup->table_side) + i]) columns[i] = batch->columns[i];
    row_store_append(&lookup->now.table, columns, batch->schema->field_count, rows);
    FOR_EACH_ROW (row, rows) index_row(lookup, loaded->prepared.keys[row], first++);

    lookup->now.table.bytes = arena_used(lookup->now.table.arena);
    return row_store_fits(&lookup->now.table, op->run->context.memory_limit) ||
           error_set(piece->err, ERR_FATAL,
                     "table '%s' of step '%s' does not fit in memory_limit, and a table cannot spill; raise "
                     "memory_limit, or join with a stream that filters the table",
                     lookup->join->names[lookup->table_side], op->id);
}

static bool lookup_drain(struct op *op, struct piece *piece, bool last) {
    return !piece->loads_table || drain_in_order(op, piece, last, load_rows);
}

/* For each slot, the first table row with its key, or NO_ROW. */
static uint32_t *find_first(const struct lookup *lookup, struct arena *arena, const struct join_rows *prepared,
                            uint32_t size) {
    uint32_t *first = memset(arena_alloc(arena, size * sizeof(*first)), 0xff, size * sizeof(*first));
    if (!lookup->now.key_count) return first;
    FOR_EACH_ROW (row, prepared->rows) {
        if (prepared->kinds[row] != ROW_MAY_MATCH) continue;
        const struct bucket *bucket =
            find_bucket(lookup, prepared->keys[row], (uint32_t)hash_bytes(prepared->keys[row]));
        if (bucket->used) first[row] = bucket->first;
    }
    return first;
}

static void gather_table(const struct lookup *lookup, struct arena *arena, struct batch *pairs,
                         const uint32_t *table_rows) {
    size_t first = join_offset(lookup->join, lookup->table_side);
    for (size_t i = 0; i < lookup->join->inputs[lookup->table_side]->schema->field_count; i++) {
        if (!lookup->carried[first + i]) continue;
        pairs->columns[first + i] = lookup->now.table.count
                                        ? column_gather(arena, lookup->now.table.columns[i], table_rows, pairs->size)
                                        : column_new(arena, pairs->schema->fields[first + i].type, pairs->size);
    }
}

/* The usual case: no row can have two partners, so the rows stay in their slots and only the table's are copied. */
static bool emit_in_place(struct lookup *lookup, struct piece *piece, const struct batch *batch, struct selection rows,
                          const uint32_t *first) {
    const struct join *join = lookup->join;
    bool keep_matched = join->kind != JOIN_LEFT_ANTI, keep_unmatched = join_preserves(join, lookup->probe_side);
    struct batch *out = batch_reshape(piece->arena, batch, lookup->op.schema);
    out->selection = ROWS_WHERE(piece->arena, row, rows, first[row] == NO_ROW ? keep_unmatched : keep_matched);
    bytes_put(out->columns + join_offset(join, lookup->probe_side), batch->columns,
              batch->schema->field_count * sizeof(struct column *));
    if (join_gives_pairs(join)) gather_table(lookup, piece->arena, out, first);
    return op_emit(&lookup->op, piece, out);
}

/* Slot i pairs rows[i] of the input with table_rows[i]. */
struct pairing {
    uint32_t *rows, *table_rows;
    uint32_t count;
};

static void add_pair(struct arena *arena, struct pairing *pairing, uint32_t row, uint32_t table_row) {
    pairing->rows = arena_grow(arena, pairing->rows, pairing->count, sizeof(uint32_t));
    pairing->table_rows = arena_grow(arena, pairing->table_rows, pairing->count, sizeof(uint32_t));
    pairing->rows[pairing->count] = row;
    pairing->table_rows[pairing->count++] = table_row;
}

static struct batch *build_pairs(const struct lookup *lookup, struct arena *arena, const struct batch *batch,
                                 struct pairing pairing) {
    struct batch *pairs = batch_descend(arena, batch, lookup->join->paired, pairing.rows, pairing.count);
    size_t first = join_offset(lookup->join, lookup->probe_side);
    for (size_t i = 0; i < batch->schema->field_count; i++)
        if (lookup->carried[first + i])
            pairs->columns[first + i] = column_gather(arena, batch->columns[i], pairing.rows, pairing.count);
    gather_table(lookup, arena, pairs, pairing.table_rows);
    return pairs;
}

/* Tests the candidate pairs of `rows`, all of which it must have, and emits the results in the order of the rows. */
static bool emit_range(struct lookup *lookup, struct piece *piece, const struct batch *batch, struct selection rows,
                       struct pairing candidates, bool *failed) {
    const struct join *join = lookup->join;
    struct batch *tested = build_pairs(lookup, piece->arena, batch, candidates);
    join_test_pairs(join, piece, tested, batch, candidates.rows, failed);

    struct pairing results = {0};
    struct selection matches = candidates.count ? tested->selection : (struct selection){0};
    uint32_t match = 0;
    FOR_EACH_ROW (row, rows) {
        uint32_t found = 0;
        for (; match < matches.count && candidates.rows[matches.rows[match]] == row; match++, found++)
            if (join_gives_pairs(join) || (join->kind == JOIN_LEFT_SEMI && !found))
                add_pair(piece->arena, &results, row, candidates.table_rows[matches.rows[match]]);
        if (!found && !failed[row] && join_preserves(join, lookup->probe_side))
            add_pair(piece->arena, &results, row, NO_ROW);
    }
    struct batch *out = build_pairs(lookup, piece->arena, batch, results);
    out->schema = lookup->op.schema;
    return op_emit(&lookup->op, piece, out);
}

static bool emit_pairs(struct lookup *lookup, struct piece *piece, const struct batch *batch, struct selection rows,
                       const uint32_t *first) {
    bool *failed = ARENA_ARRAY(piece->arena, bool, batch->size);
    size_t mark = arena_used(piece->arena);
    for (uint32_t start = 0, end = 0; start < rows.count; start = end) {
        struct pairing candidates = {0};
        for (; end < rows.count && candidates.count < BATCH_ROWS; end++)
            for (uint32_t partner = first[rows.rows[end]]; partner != NO_ROW; partner = lookup->now.next[partner])
                add_pair(piece->arena, &candidates, rows.rows[end], partner);
        struct selection range = {rows.rows + start, end - start};
        if (!emit_range(lookup, piece, batch, range, candidates, failed) || !op_reclaim(&lookup->op, piece, mark))
            return false;
    }
    return true;
}

static bool lookup_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    struct lookup *lookup = (struct lookup *)op;
    const struct join *join = lookup->join;
    struct join_rows prepared = join_prepare(join, (enum side)input, piece, batch, batch->selection);
    if (input == lookup->table_side) {
        op_defer(op, piece, arena_copy(piece->arena, &(struct table_rows){batch, prepared}, sizeof(struct table_rows)));
        return true;
    }
    const uint32_t *first = find_first(lookup, piece->arena, &prepared, batch->size);
    bool one_each =
        !join->shared.count && (lookup->now.key_count == lookup->now.table.count || !join_gives_pairs(join));
    return (one_each ? emit_in_place : emit_pairs)(lookup, piece, batch, prepared.rows, first);
}

static const struct op_type lookup_type = {
    .name = "join",
    .prune = lookup_prune,
    .trace = lookup_trace,
    .close = lookup_close,
    .memory = lookup_memory,
    .push = lookup_push,
    .drain = lookup_drain,
};

static struct lookup *reader_of_table(struct op_edge reader) {
    struct lookup *lookup = (struct lookup *)reader.op;
    return reader.op->type == &lookup_type && reader.input == lookup->table_side ? lookup : NULL;
}

void lookup_begin_reload(struct op_edge reader) {
    struct lookup *lookup = reader_of_table(reader);
    if (!lookup || lookup->is_reloading) return;
    lookup->is_reloading = true;
    swap_versions(lookup);
}

void lookup_end_reload(struct op_edge reader, bool whole) {
    struct lookup *lookup = reader_of_table(reader);
    if (!lookup || !lookup->is_reloading) return;
    if (!whole) swap_versions(lookup);
    drop_earlier(lookup);
}

const struct expr **lookup_keys(struct op_edge reader, struct arena *arena, size_t *count) {
    const struct join *join = reader.op->type == &lookup_type ? ((struct lookup *)reader.op)->join : NULL;
    const struct expr **keys = NULL;
    *count = 0;
    for (size_t i = 0; join && i < join->key_count; i++)
        ARENA_PUSH(arena, keys, *count, join->keys[i].sides[reader.input]);
    return keys;
}

struct op *lookup_join_bind(const struct step_binding *step, const struct join *join) {
    enum side table = join->inputs[RIGHT]->is_table ? RIGHT : LEFT;
    if (join_preserves(join, table) || (table == LEFT && !join_gives_pairs(join)))
        return step_fail(
            step, join->kind_pos,
            "a %s join would have to know which rows of table '%s' never match, which an endless stream cannot "
            "tell; use %s",
            join_kind_name(join->kind), join->names[table],
            table == RIGHT ? "inner, left_outer, left_semi or left_anti" : "inner or right_outer");
    struct lookup *lookup = join_new_op(step, join, &lookup_type, sizeof(*lookup));
    lookup->join = join;
    lookup->table_side = table;
    lookup->probe_side = other_side(table);
    return &lookup->op;
}
