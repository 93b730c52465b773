#include "connectors/common/merge/unchanged.h"

#include "core/data/row_codec.h"
#include "core/data/unavailable.h"

static bool is_data(const struct merge_shape *shape, size_t column) {
    return !merge_is_key(shape, column) && !merge_is_sequence(shape, column);
}

uint8_t **unchanged_find(struct arena *arena, const struct merge_shape *shape, const struct batch *rows) {
    const int64_t *deletes = rows->columns[rows->schema->field_count - 1]->i64;
    uint8_t **unchanged = NULL;
    for (size_t i = 0; i < shape->schema->field_count; i++) {
        const struct column *column = rows->columns[i];
        if (!type_can_be_unavailable(column->type) || !is_data(shape, i)) continue;
        FOR_EACH_ROW (row, rows->selection) {
            if (LIKELY(!value_is_unavailable(column, row)) || deletes[row]) continue;
            if (!unchanged) unchanged = ARENA_ARRAY(arena, uint8_t *, rows->size);
            if (!unchanged[row]) unchanged[row] = ARENA_ARRAY(arena, uint8_t, shape->schema->field_count);
            unchanged[row][i] = true;
        }
    }
    return unchanged;
}

static bool comes_before(const struct arrival *arrival, const struct change *change) {
    row_decode(arrival->scratch, change->bytes, arrival->other, arrival->count, 0);
    return columns_compare(arrival->sequence, arrival->row, arrival->other, 0, arrival->count) < 0;
}

/* Clears the `wanted` columns for which the change has a value, and says whether there was one. */
static bool supply(const struct change *change, uint8_t *wanted, size_t count) {
    const uint8_t *unchanged = change_unchanged(change);
    bool supplies = false;
    for (size_t i = 0; i < count; i++) {
        if (unchanged && unchanged[i]) continue;
        supplies |= wanted[i];
        wanted[i] = false;
    }
    return supplies;
}

static void prune(struct chains *chains, struct change *best, struct arena *scratch) {
    uint8_t *wanted = arena_alloc(scratch, chains->column_count);
    memset(wanted, true, chains->column_count);
    supply(best, wanted, chains->column_count);
    for (struct change **link = &best->earlier; *link;) {
        struct change *change = *link;
        if (supply(change, wanted, chains->column_count)) {
            link = &change->earlier;
            continue;
        }
        *link = change->earlier;
        change->earlier = chains->spare;
        chains->spare = change;
    }
}

void chains_add(struct chains *chains, struct change *best, const struct change_parts *parts,
                const struct arrival *arrival) {
    struct change *added = chains->spare ? chains->spare : ARENA_NEW(chains->arena, struct change);
    chains->spare = added->earlier;
    added->key = best->key;
    added->hash = best->hash;
    change_fill(chains->arena, added, parts);

    struct change *later = best;
    if (comes_before(arrival, best)) {
        while (later->earlier && comes_before(arrival, later->earlier)) later = later->earlier;
        added->earlier = later->earlier;
    } else {
        struct change former = *best;
        *best = *added;
        *added = former;
    }
    later->earlier = added;
    prune(chains, best, arrival->scratch);
}

void unchanged_resolve(struct arena *arena, const struct merge_shape *shape, struct batch *rows,
                       const uint32_t *earlier, uint8_t *const *unchanged) {
    uint32_t *sources = arena_alloc(arena, rows->size * sizeof *sources);
    for (size_t i = 0; i < shape->schema->field_count; i++) {
        if (!is_data(shape, i)) continue;
        for (uint32_t slot = 0; slot < rows->size; slot++)
            sources[slot] = unchanged[slot] && unchanged[slot][i] ? NO_ROW : slot;
        for (uint32_t slot = 0; slot < rows->size; slot++) {
            uint32_t before = earlier[slot];
            if (before == NO_ROW || sources[slot] == NO_ROW || sources[before] != NO_ROW) continue;
            sources[before] = sources[slot];
            unchanged[before][i] = false;
        }
        rows->columns[i] = column_gather(arena, rows->columns[i], sources, rows->size);
    }
}

struct merge_values merge_values_of(const struct merge_round *round, uint32_t change, struct column *const *sequence,
                                    uint32_t row) {
    struct merge_values values = {change, NO_ROW};
    for (uint32_t before; round->earlier && (before = round->earlier[values.slot]) != NO_ROW; values.slot = before) {
        if (sequence && !merge_wins(round, before, sequence, row)) break;
        if (round->deletes[before]) return (struct merge_values){values.slot, before};
    }
    return values;
}

void merge_note_insert(const struct merge_round *round, uint32_t slot) {
    for (size_t i = 0; i < round->shape.schema->field_count; i++)
        if (merge_leaves(round, slot, i)) round->had_no_value[i] = true;
}

const char *merge_no_value_text(struct arena *arena, const char *column) {
    return arena_printf(arena,
                        "a change has Debezium's placeholder for an unchanged value in column '%s', but its key has "
                        "no earlier value to keep",
                        column);
}
