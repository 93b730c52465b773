/* Takes a table's rows into its join, a version at a time, and decides which tables are in memory. */
#include "config/size_text.h"
#include "core/base/memory.h"
#include "engine/operators/join/lookup_op.h"

static void drop_version(struct table_version *version) {
    memory_table_clear(&version->memory);
    disk_table_free(&version->disk);
    *version = (struct table_version){0};
}

void lookup_close(struct op *op) {
    struct lookup *lookup = (struct lookup *)op;
    drop_version(&lookup->now);
    drop_version(&lookup->earlier);
    lookup->load = LOAD_NONE;
    lookup->group = NULL;
}

void lookup_group_add(struct lookup_group *group, struct op_edge reader, struct arena *arena) {
    struct lookup *lookup = lookup_of_table(reader);
    if (!lookup || lookup->group) return;
    lookup->group = group;
    ARENA_PUSH(arena, group->members, group->count, lookup);
}

static bool fail_to_spill(const struct lookup *lookup, struct error *err) {
    return error_prefix(err, "table '%s' of step '%s' does not fit in memory_limit",
                        lookup->join->names[lookup->table_side], lookup->op.id);
}

static bool copy_to_disk(const struct memory_table *memory, struct disk_table *disk, struct error *err) {
    AUTO_BUFFER struct buffer room = {0};
    for (uint32_t i = 0; i < memory->bucket_count; i++) {
        const struct bucket *bucket = &memory->buckets[i];
        for (uint32_t row = bucket->key ? bucket->first : NO_ROW; row != NO_ROW; row = memory->links[row].next)
            if (!disk_table_add(disk, (struct str){bucket->key, bucket->key_length}, memory->links[row].part,
                                stored_row_encode(memory->stored, memory->columns, row, &room), err))
                return false;
    }
    return true;
}

static size_t share_of(const struct lookup_group *group) {
    return budget_limit(budget_current()) / (group->has_keyed_state ? 3 : 2);
}

static void tell_of_spill(struct lookup *lookup) {
    if (lookup->has_told_of_spill) return;
    lookup->has_told_of_spill = true;
    report(lookup->op.run->context.reporter, REPORT_INFO,
           "table '%s' of step '%s' goes to a temporary file beside the checkpoint, where lookups are slower%s, since "
           "all tables together may keep %s in memory; a higher memory_limit gives them more",
           lookup->join->names[lookup->table_side], lookup->op.id,
           lookup->range ? " and read all rows of a key, not only those in the condition's range" : "",
           size_text((int64_t)share_of(lookup->group)).text);
}

static bool spill(struct lookup *lookup, struct table_version *version, struct error *err) {
    const struct lookup_group *group = lookup->group;
    version->is_spilled = true;
    version->disk = (struct disk_table){version->parts, budget_share(32, SIZE_MAX) / group->count,
                                        .sorter.file.place = group->place};
    if (!copy_to_disk(&version->memory, &version->disk, err)) return fail_to_spill(lookup, err);
    memory_table_clear(&version->memory);
    mem_trim();
    if (version == &lookup->now) tell_of_spill(lookup);
    /* The rest of a whole load comes after these rows, in the table's order, so it can join their run. */
    return (version == &lookup->now && lookup->load == LOAD_WHOLE) || disk_table_seal(&version->disk, err) ||
           fail_to_spill(lookup, err);
}

static size_t version_bytes(const struct table_version *version) {
    return memory_table_bytes(&version->memory) + disk_table_bytes(&version->disk);
}

static size_t group_bytes(const struct lookup_group *group) {
    size_t bytes = 0;
    for (size_t i = 0; i < group->count; i++)
        bytes += version_bytes(&group->members[i]->now) + version_bytes(&group->members[i]->earlier);
    return bytes;
}

/* Whether, while `loading` takes in rows, other threads may be reading this join's table, or will before its seal. */
static bool is_in_use(const struct lookup *lookup, const struct lookup *loading) {
    return loading && lookup != loading && (lookup->op.is_table || lookup->op.after_rejects);
}

/* A version that is set aside goes first, since it is about to be dropped; and then the largest. */
static bool fit(const struct lookup_group *group, const struct lookup *loading, struct error *err) {
    while (group_bytes(group) > share_of(group)) {
        struct lookup *largest = NULL, *reloading = NULL;
        size_t most = 0;
        for (size_t i = 0; i < group->count; i++) {
            struct lookup *lookup = group->members[i];
            if (lookup->earlier.memory.count) reloading = lookup;
            if (memory_table_bytes(&lookup->now.memory) <= most || is_in_use(lookup, loading)) continue;
            largest = lookup;
            most = memory_table_bytes(&lookup->now.memory);
        }
        if (!reloading && !largest) break;
        if (!(reloading ? spill(reloading, &reloading->earlier, err) : spill(largest, &largest->now, err)))
            return false;
    }
    return true;
}

bool lookup_group_fit(const struct lookup_group *group, struct error *err) { return fit(group, NULL, err); }

void lookup_defer_rows(struct lookup *lookup, struct piece *piece, const struct batch *batch,
                       struct join_rows prepared) {
    const struct table_parts *parts = lookup->now.parts;
    struct table_rows rows = {&lookup->carried[lookup->table_side], batch->columns,
                              ROWS_WHERE(piece->arena, row, prepared.rows, prepared.kinds[row] == ROW_MAY_MATCH),
                              prepared.keys, parts ? table_parts_of_piece(parts, piece->number) : 0};
    if (lookup->range)
        rows.intervals = lookup_range_intervals(lookup->range, lookup->table_side, piece, batch, rows.rows);
    op_defer(&lookup->op, piece, arena_copy(piece->arena, &rows, sizeof(rows)));
}

/* Many rows may share one long string, as those of a Parquet dictionary do, so they are measured before they are kept.
 */
static struct selection next_slice(const struct table_rows *rows, struct selection left) {
    uint32_t count = 0;
    for (size_t bytes = 0, most = budget_share(32, SIZE_MAX); count < left.count && bytes < most; count++)
        bytes += stored_row_size(rows->stored, rows->columns, left.rows[count]);
    return (struct selection){left.rows, count};
}

static bool load_rows(struct op *op, struct piece *piece, void *item) {
    struct lookup *lookup = (struct lookup *)op;
    struct table_version *now = &lookup->now;
    struct table_rows *rows = item;
    struct selection left = rows->rows;
    if (now->parts) now->parts->items[rows->part].rows += left.count;
    while (left.count && !now->is_spilled) {
        rows->rows = next_slice(rows, left);
        left = (struct selection){left.rows + rows->rows.count, left.count - rows->rows.count};
        memory_table_add(&now->memory, rows, now->parts);
        if (memory_table_is_full(&now->memory) && !spill(lookup, now, piece->err)) return false;
        if (!fit(lookup->group, lookup, piece->err)) return false;
    }
    AUTO_BUFFER struct buffer room = {0};
    FOR_EACH_ROW (row, left)
        if (!disk_table_add(&now->disk, rows->keys[row], rows->part,
                            stored_row_encode(rows->stored, rows->columns, row, &room), piece->err))
            return fail_to_spill(lookup, piece->err);
    return true;
}

bool lookup_drain(struct op *op, struct piece *piece, bool last) {
    return !piece->loads_table || drain_in_order(op, piece, last, load_rows);
}

void lookup_begin_load(struct op_edge reader, struct table_parts *parts) {
    struct lookup *lookup = lookup_of_table(reader);
    if (!lookup || lookup->load) return;
    lookup->load = parts && parts->is_update ? LOAD_UPDATE : LOAD_WHOLE;
    if (lookup->load == LOAD_UPDATE) return;
    lookup->earlier = lookup->now;
    lookup->now = (struct table_version){parts};
}

bool lookup_seal(struct op_edge reader, struct error *err) {
    struct lookup *lookup = lookup_of_table(reader);
    return !lookup || disk_table_seal(&lookup->now.disk, err) || fail_to_spill(lookup, err);
}

void lookup_end_load(struct op_edge reader, bool whole) {
    struct lookup *lookup = lookup_of_table(reader);
    if (!lookup || !lookup->load) return;
    struct table_version *now = &lookup->now;
    if (lookup->load == LOAD_UPDATE) {
        sorter_clear(&now->disk.sorter);
        for (uint32_t i = 0; i < now->parts->dropped_count; i++)
            memory_table_drop(&now->memory, now->parts->dropped[i]);
    } else if (whole) {
        drop_version(&lookup->earlier);
    } else {
        drop_version(now);
        *now = lookup->earlier;
        lookup->earlier = (struct table_version){0};
    }
    lookup->has_told_of_spill &= now->is_spilled;
    lookup->load = LOAD_NONE;
}
