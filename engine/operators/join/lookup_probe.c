/* Finds the partners of a stream's rows in a table, and emits the results in the order of the rows. */
#include "engine/operators/join/lookup_op.h"

#define MOST_PAIRED_BYTES ((size_t)16 << 20)

/* One batch on its way through the join. */
struct probe {
    struct lookup *lookup;
    struct piece *piece;
    const struct batch *batch;
    struct join_rows prepared;
    const uint32_t *first; /* For each slot, the first row in memory with its key, or NO_ROW. */
    size_t most_bytes;     /* Of the values of a batch of pairs, which a step or a sink may copy for each pair. */
    bool *failed;          /* For each slot, whether it has been rejected. */
    size_t arena_mark;
    const struct interval *intervals; /* For each slot. NULL unless the join has a range. */

    /* Where the next partner of the current row is. */
    uint32_t partner;
    struct memory_search in_range;
    struct disk_search search;
};

/* Slot i pairs rows[i] of the input with row table_rows[i] of `columns`. */
struct pairing {
    uint32_t *rows, *table_rows;
    uint32_t count;
    size_t bytes;
    const char **encoded; /* From the disk, the rows that `columns` is made of. */
    struct column **columns;
};

static uint32_t *find_first(const struct memory_table *table, struct arena *arena, const struct join_rows *prepared,
                            uint32_t size) {
    uint32_t *first = memset(arena_alloc(arena, size * sizeof(*first)), 0xff, size * sizeof(*first));
    if (!table->live_keys) return first;
    FOR_EACH_ROW (row, prepared->rows) {
        if (prepared->kinds[row] != ROW_MAY_MATCH) continue;
        const struct bucket *bucket =
            memory_table_bucket(table, prepared->keys[row], (uint32_t)hash_bytes(prepared->keys[row]));
        if (bucket->key) first[row] = bucket->first;
    }
    return first;
}

/* `columns` is NULL for a table without rows. */
static void gather_side(const struct probe *probe, enum side side, struct column *const *columns, const uint32_t *rows,
                        struct batch *pairs) {
    const struct stored_columns *carried = &probe->lookup->carried[side];
    struct column **out = pairs->columns + join_offset(probe->lookup->join, side);
    for (size_t i = 0; i < carried->count; i++) {
        size_t place = carried->places[i];
        out[place] = columns ? column_gather(probe->piece->arena, columns[place], rows, pairs->size)
                             : column_new(probe->piece->arena, carried->schema->fields[place].type, pairs->size);
    }
}

static bool fits_in_place(const struct probe *probe) {
    const struct lookup *lookup = probe->lookup;
    const struct memory_table *table = &lookup->now.memory;
    if (lookup->now.is_spilled || lookup->join->shared.count) return false;
    if (!join_gives_pairs(lookup->join)) return true;
    if (table->live_keys != table->live_rows) return false;
    if ((size_t)table->widest * probe->prepared.rows.count <= probe->most_bytes) return true;
    size_t bytes = 0;
    FOR_EACH_ROW (row, probe->prepared.rows)
        if (probe->first[row] != NO_ROW) bytes += table->links[probe->first[row]].bytes;
    return bytes <= probe->most_bytes;
}

/* The usual case: no row can have two partners, so the rows stay in their slots and only the table's are copied. */
static bool emit_in_place(const struct probe *probe) {
    struct lookup *lookup = probe->lookup;
    const struct join *join = lookup->join;
    const uint32_t *first = probe->first;
    struct arena *arena = probe->piece->arena;
    bool keep_matched = join->kind != JOIN_LEFT_ANTI, keep_unmatched = join_preserves(join, lookup->probe_side);
    struct batch *out = batch_reshape(arena, probe->batch, lookup->op.schema);
    out->selection = ROWS_WHERE(arena, row, probe->prepared.rows, first[row] == NO_ROW ? keep_unmatched : keep_matched);
    bytes_put(out->columns + join_offset(join, lookup->probe_side), probe->batch->columns,
              probe->batch->schema->field_count * sizeof(struct column *));
    if (join_gives_pairs(join)) gather_side(probe, lookup->table_side, lookup->now.memory.columns, first, out);
    return op_emit(&lookup->op, probe->piece, out);
}

static void add_pair(struct arena *arena, struct pairing *pairing, uint32_t row, uint32_t table_row) {
    pairing->rows = arena_grow(arena, pairing->rows, pairing->count, sizeof(uint32_t));
    pairing->table_rows = arena_grow(arena, pairing->table_rows, pairing->count, sizeof(uint32_t));
    pairing->rows[pairing->count] = row;
    pairing->table_rows[pairing->count++] = table_row;
}

static bool seek_partners(struct probe *probe, uint32_t row) {
    probe->partner = probe->first[row];
    if (probe->intervals && probe->partner != NO_ROW) {
        memory_search_start(&probe->in_range, probe->partner, probe->intervals[row]);
        probe->partner = probe->in_range.found;
    }
    probe->search.found = NULL;
    return !probe->lookup->now.is_spilled || probe->prepared.kinds[row] != ROW_MAY_MATCH ||
           disk_search_start(&probe->search, probe->prepared.keys[row], probe->piece->err);
}

static bool has_partner(const struct probe *probe) { return probe->partner != NO_ROW || probe->search.found; }

static bool take_partner(struct probe *probe, uint32_t row, struct pairing *pairing) {
    struct arena *arena = probe->piece->arena;
    if (probe->partner != NO_ROW) {
        const struct row_links *links = &probe->lookup->now.memory.links[probe->partner];
        add_pair(arena, pairing, row, probe->partner);
        pairing->bytes += links->bytes;
        if (probe->intervals) memory_search_next(&probe->in_range);
        probe->partner = probe->intervals ? probe->in_range.found : links->next;
        return true;
    }
    struct str encoded;
    if (!disk_search_take(&probe->search, arena, &encoded, probe->piece->err)) return false;
    pairing->encoded = arena_grow(arena, pairing->encoded, pairing->count, sizeof(*pairing->encoded));
    pairing->encoded[pairing->count] = encoded.data;
    add_pair(arena, pairing, row, pairing->count);
    pairing->bytes += encoded.length;
    return true;
}

/* Adds the row's next partners, up to a batch of them. */
static bool take_partners(struct probe *probe, uint32_t row, struct pairing *pairing) {
    const struct lookup *lookup = probe->lookup;
    size_t most_bytes = pairing->bytes + probe->most_bytes, own_bytes = 0;
    for (uint32_t taken = 0; has_partner(probe) && taken < BATCH_ROWS && pairing->bytes < most_bytes; taken++) {
        if (taken == 1) own_bytes = stored_row_size(&lookup->carried[lookup->probe_side], probe->batch->columns, row);
        pairing->bytes += own_bytes;
        if (!take_partner(probe, row, pairing)) return false;
        if (lookup->join->shared.count || join_gives_pairs(lookup->join)) continue;
        probe->partner = NO_ROW; /* One partner tells all. */
        probe->search.found = NULL;
    }
    return true;
}

static struct batch *build_pairs(const struct probe *probe, const struct pairing *pairing) {
    const struct lookup *lookup = probe->lookup;
    struct batch *pairs =
        batch_descend(probe->piece->arena, probe->batch, lookup->join->paired, pairing->rows, pairing->count);
    gather_side(probe, lookup->probe_side, probe->batch->columns, pairing->rows, pairs);
    gather_side(probe, lookup->table_side, pairing->columns, pairing->table_rows, pairs);
    return pairs;
}

/* Those from the disk that an index in memory would have found, so that the same rows are rejected either way. */
static struct selection pairs_in_range(const struct probe *probe, const struct pairing *candidates,
                                       struct selection all) {
    const struct lookup *lookup = probe->lookup;
    struct batch partners = {lookup->carried[lookup->table_side].schema, candidates->columns, candidates->count, all};
    const struct interval *intervals =
        lookup_range_intervals(lookup->range, lookup->table_side, probe->piece, &partners, all);
    return ROWS_WHERE(probe->piece->arena, pair, all,
                      intervals_meet(intervals[pair], probe->intervals[candidates->rows[pair]]));
}

/* Gives the candidates their `columns`, and returns those that meet the conditions. */
static struct selection test_pairs(const struct probe *probe, struct pairing *candidates) {
    const struct lookup *lookup = probe->lookup;
    struct arena *arena = probe->piece->arena;
    if (!candidates->count) return (struct selection){0};
    candidates->columns = lookup->now.memory.columns;
    if (lookup->now.is_spilled) {
        const struct stored_columns *stored = &lookup->carried[lookup->table_side];
        candidates->columns = ARENA_ARRAY(arena, struct column *, stored->schema->field_count);
        stored_rows_decode(stored, arena, candidates->encoded, candidates->count, candidates->columns);
    }
    if (!lookup->join->shared.count) return selection_all(arena, candidates->count);
    struct batch *tested = build_pairs(probe, candidates);
    if (probe->intervals && lookup->now.is_spilled)
        tested->selection = pairs_in_range(probe, candidates, tested->selection);
    join_test_pairs(lookup->join, probe->piece, tested, probe->batch, candidates->rows, probe->failed);
    return tested->selection;
}

static bool emit_results(const struct probe *probe, const struct pairing *results) {
    struct op *op = &probe->lookup->op;
    struct batch *out = build_pairs(probe, results);
    out->schema = op->schema;
    return op_emit(op, probe->piece, out) && op_reclaim(op, probe->piece, probe->arena_mark);
}

/* Tests the candidate pairs of `rows` and emits the results. A row without any is padded if it `has_no_others`. */
static bool emit_range(const struct probe *probe, struct selection rows, struct pairing candidates,
                       bool has_no_others) {
    const struct join *join = probe->lookup->join;
    bool pads = has_no_others && join_preserves(join, probe->lookup->probe_side);
    struct selection matches = test_pairs(probe, &candidates);
    struct pairing results = {.columns = candidates.columns};
    uint32_t match = 0;
    FOR_EACH_ROW (row, rows) {
        uint32_t found = 0;
        for (; match < matches.count && candidates.rows[matches.rows[match]] == row; match++, found++)
            if (join_gives_pairs(join) || (join->kind == JOIN_LEFT_SEMI && !found))
                add_pair(probe->piece->arena, &results, row, candidates.table_rows[matches.rows[match]]);
        if (!found && !probe->failed[row] && pads) add_pair(probe->piece->arena, &results, row, NO_ROW);
    }
    return emit_results(probe, &results);
}

static bool test_all_partners(struct probe *probe, uint32_t row, bool *matches) {
    *matches = false;
    if (!seek_partners(probe, row)) return false;
    while (has_partner(probe) && !probe->failed[row]) {
        struct pairing candidates = {0};
        if (!take_partners(probe, row, &candidates)) return false;
        *matches |= test_pairs(probe, &candidates).count > 0;
        if (!op_reclaim(&probe->lookup->op, probe->piece, probe->arena_mark)) return false;
    }
    return true;
}

/*
 * For a row with more than a batch of partners. A condition that fails on any pair rejects the row with all its pairs,
 * so they are all tested before the first is emitted.
 */
static bool emit_crowded_row(struct probe *probe, uint32_t row) {
    const struct join *join = probe->lookup->join;
    struct selection alone = {&row, 1};
    bool matches = true;
    if (join->shared.count && !test_all_partners(probe, row, &matches)) return false;
    if (probe->failed[row] || (matches && join->kind == JOIN_LEFT_ANTI)) return true;
    if (!matches) return emit_range(probe, alone, (struct pairing){0}, true);
    if (join->kind == JOIN_LEFT_SEMI) {
        struct pairing result = {0};
        add_pair(probe->piece->arena, &result, row, NO_ROW);
        return emit_results(probe, &result);
    }
    if (!seek_partners(probe, row)) return false;
    while (has_partner(probe)) {
        struct pairing candidates = {0};
        if (!take_partners(probe, row, &candidates) || !emit_range(probe, alone, candidates, false)) return false;
    }
    return true;
}

/* Emits the results of some of the first `rows`, and takes those off. */
static bool emit_next_pairs(struct probe *probe, struct selection *rows) {
    struct pairing candidates = {0};
    struct selection range = {rows->rows, 0};
    bool is_crowded = false;
    while (!is_crowded && range.count < rows->count && candidates.count < BATCH_ROWS &&
           candidates.bytes < probe->most_bytes) {
        uint32_t row = rows->rows[range.count], before = candidates.count;
        if (!seek_partners(probe, row) || !take_partners(probe, row, &candidates)) return false;
        is_crowded = has_partner(probe);
        if (is_crowded) candidates.count = before;
        range.count += !is_crowded;
    }
    *rows = (struct selection){range.rows + range.count + is_crowded, rows->count - range.count - is_crowded};
    return emit_range(probe, range, candidates, true) &&
           (!is_crowded || emit_crowded_row(probe, range.rows[range.count]));
}

bool lookup_probe(struct lookup *lookup, struct piece *piece, const struct batch *batch, struct join_rows prepared) {
    struct probe probe = {lookup,
                          piece,
                          batch,
                          prepared,
                          find_first(&lookup->now.memory, piece->arena, &prepared, batch->size),
                          budget_share(64, MOST_PAIRED_BYTES),
                          .in_range = {&lookup->now.memory, lookup->now.parts},
                          .search = {&lookup->now.disk}};
    if (fits_in_place(&probe)) return emit_in_place(&probe);
    probe.failed = ARENA_ARRAY(piece->arena, bool, batch->size);
    if (lookup->range) {
        struct selection matching = ROWS_WHERE(piece->arena, row, prepared.rows, prepared.kinds[row] == ROW_MAY_MATCH);
        probe.intervals = lookup_range_intervals(lookup->range, lookup->probe_side, piece, batch, matching);
    }
    probe.arena_mark = arena_used(piece->arena);
    bool good = true;
    for (struct selection rows = prepared.rows; good && rows.count;) good = emit_next_pairs(&probe, &rows);
    buffer_free(&probe.in_range.listed);
    disk_search_free(&probe.search);
    return good;
}
