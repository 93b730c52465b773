#include "connectors/delta/write/compaction.h"

#include "connectors/common/lake/compaction.h"
#include "connectors/common/lake/file_writer.h"
#include "connectors/delta/clustering.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/transaction.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"

#include <ctype.h>
#include <stdlib.h>

#define MOST_PLANS 5
#define LEAST_FILE_BYTES (INT64_C(1) << 10)
#define MOST_FILE_BYTES (INT64_C(1) << 40)

/* The property is in bytes, or has one of Spark's units, which are binary: "32m", "100mb". */
static int64_t target_file_bytes(const struct delta_metadata *metadata) {
    static const char units[] = "bkmg";
    const char *text = string_map_get(metadata->configuration, "delta.targetFileSize");
    if (!text) return LAKE_FILE_BYTES;
    char *end;
    int64_t count = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : units;
    if (count <= 0 || !unit) return LAKE_FILE_BYTES;
    int shift = 10 * (int)(unit - units);
    return MAX(MIN(count, MOST_FILE_BYTES >> shift) << shift, LEAST_FILE_BYTES);
}

static bool read_zorder(const struct delta_snapshot *snapshot, const char *text, struct arena *arena,
                        struct lake_columns *columns, struct error *err) {
    if (delta_has_feature(snapshot->protocol, "clustering"))
        return error_set(err, ERR_CONFIG,
                         "the table is clustered, and optimize goes by its own columns; leave this out");
    if (!lake_columns_parse(snapshot->schema->type, text, arena, columns, err)) return false;
    for (const struct lake_column *column = columns->items; column < columns->items + columns->count; column++) {
        if (!snapshot->schema->in_files[column->places[0]])
            return error_set(err, ERR_CONFIG,
                             "'%s' is a partition column, so each file has only one value of it; leave it out",
                             column->name);
        if (!lake_column_has_stats(snapshot->schema, column))
            return error_set(err, ERR_CONFIG,
                             "the table keeps no statistics for '%s', so no file could be skipped by it; add it to the "
                             "property delta.dataSkippingStatsColumns first",
                             column->name);
    }
    return true;
}

static bool choose_columns(const struct delta_snapshot *snapshot, const char *zorder_by, struct arena *arena,
                           struct lake_compaction *compaction, struct error *err) {
    if (zorder_by)
        return read_zorder(snapshot, zorder_by, arena, &compaction->columns, err) || error_prefix(err, "--zorder-by");
    if (!delta_clustering_read(snapshot, arena, &compaction->columns, err)) return false;
    struct lake_cubes cubes = {delta_cube_of, delta_cube_mark, delta_column_names(compaction->columns, arena)};
    if (compaction->columns.count) compaction->cubes = arena_copy(arena, &cubes, sizeof cubes);
    return true;
}

static int compare_sizes(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* As Spark's history has it. */
static struct delta_operation describe(const struct lake_compaction *compaction, const struct lake_files *removed,
                                       const struct lake_files *added, struct arena *arena) {
    const char *names = delta_column_names(compaction->columns, arena);
    const struct string_pair parameters[] = {{"predicate", "[]"},
                                             {"zOrderBy", compaction->cubes ? "[]" : names},
                                             {"clusterBy", compaction->cubes ? names : "[]"},
                                             {"auto", compaction->is_automatic ? "true" : "false"},
                                             {"isFull", "false"}};
    int64_t removed_bytes = 0, vectors = 0, added_bytes = 0, *sizes = ARENA_ARRAY(arena, int64_t, added->count + 1);
    for (size_t i = 0; i < removed->count; i++) {
        removed_bytes = saturating_add(removed_bytes, removed->items[i].size);
        vectors += removed->items[i].vector.storage_type != NULL;
    }
    for (size_t i = 0; i < added->count; i++) added_bytes += sizes[i] = added->items[i].size;
    qsort(sizes, added->count, sizeof *sizes, compare_sizes);
    const struct delta_metric metrics[] = {
        {"numRemovedBytes", removed_bytes},           {"numAddedBytes", added_bytes},
        {"numDeletionVectorsRemoved", vectors},       {"minFileSize", sizes[0]},
        {"p25FileSize", sizes[added->count / 4]},     {"p50FileSize", sizes[added->count / 2]},
        {"p75FileSize", sizes[added->count * 3 / 4]}, {"maxFileSize", sizes[MAX(added->count, 1) - 1]}};
    struct string_map map = {parameters, COUNT_OF(parameters) - !compaction->cubes};
    return (struct delta_operation){"OPTIMIZE", string_map_copy(arena, map), arena_copy(arena, metrics, sizeof metrics),
                                    COUNT_OF(metrics)};
}

struct conflict_check {
    struct name_index removed; /* By their storage names. */
    bool has_conflict;
};

/* A file is added again when it gets a new deletion vector, or the ids of its rows. */
static bool note_conflict(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    struct conflict_check *check = context;
    check->has_conflict |=
        action->kind == DELTA_METADATA || action->kind == DELTA_PROTOCOL ||
        ((action->kind == DELTA_REMOVE || action->kind == DELTA_ADD) &&
         name_index_has(&check->removed, str_of(lake_path_decode(check->removed.arena, action->file.path))));
    return true;
}

/* It succeeds with a commit, or with a conflict. */
static bool commit(struct delta_snapshot *snapshot, const struct delta_compaction *request,
                   const struct delta_operation *operation, const struct delta_actions *actions,
                   struct conflict_check *check, struct error *err) {
    for (struct delta_retries retries = {snapshot->storage, request->stopping};;) {
        bool reloaded, won;
        if (!delta_snapshot_update(snapshot, note_conflict, check, &reloaded, err)) return false;
        check->has_conflict |= reloaded;
        if (check->has_conflict) return true;
        if (!delta_commit_try(snapshot, operation, actions, &won, err)) return false;
        if (won) return true;
        if (!delta_back_off(&retries, err)) return false;
    }
}

static bool compact_once(struct delta_snapshot *snapshot, struct delta_compaction *request, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct lake_reading table = {snapshot->storage, snapshot->schema, NULL, request->zone, request->stopping};
    struct lake_files removed = {arena}, added = {arena};
    struct lake_compaction compaction = {request->is_automatic, target_file_bytes(snapshot->metadata),
                                         .pool = request->pool};
    if (!delta_check_writable(snapshot, err) ||
        !choose_columns(snapshot, request->zorder_by, arena, &compaction, err) ||
        !lake_compact(&table, snapshot->version, &compaction, &removed, &added, err))
        return false;
    request->is_clustered = compaction.columns.count > 0;
    if (!removed.count) return true;
    CRASH_POINT("delta_compacted");
    struct delta_actions actions = {arena};
    struct conflict_check check = {{arena}};
    delta_actions_add_files(&actions, &added, false);
    delta_actions_remove_files(&actions, &removed, false);
    for (size_t i = 0; i < removed.count; i++)
        name_index_add(&check.removed, str_of(lake_path_decode(arena, removed.items[i].path)));
    struct delta_operation operation = describe(&compaction, &removed, &added, arena);
    if (!commit(snapshot, request, &operation, &actions, &check, err)) return false;
    request->lost_race = check.has_conflict;
    if (check.has_conflict) {
        lake_discard(snapshot->storage, &added);
    } else {
        request->files_added = (int64_t)added.count;
        request->files_removed = (int64_t)removed.count;
    }
    return true;
}

bool delta_compact(struct delta_snapshot *snapshot, struct delta_compaction *compaction, struct error *err) {
    for (int plans = 0; plans < MOST_PLANS && snapshot->version >= 0; plans++) {
        compaction->lost_race = false;
        if (!compact_once(snapshot, compaction, err)) return false;
        if (!compaction->lost_race || compaction->is_automatic) return true;
    }
    AUTO_FREE char *root = storage_path(snapshot->storage, "");
    return error_set(err, ERR_TRANSIENT,
                     "another writer keeps changing the files of %s that were being joined; try again later", root);
}
