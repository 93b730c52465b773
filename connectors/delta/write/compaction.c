#include "connectors/delta/write/compaction.h"

#include "connectors/common/lake/file_writer.h"
#include "connectors/delta/clustering.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/compaction_goal.h"
#include "connectors/delta/write/transaction.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"

#include <stdlib.h>

#define MOST_PLANS 5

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
        (action->kind == DELTA_REMOVE || action->kind == DELTA_ADD) &&
        name_index_has(&check->removed, str_of(lake_path_decode(check->removed.arena, action->file.path)));
    return true;
}

/* It succeeds with a commit, or with a conflict. */
static bool commit(struct delta_snapshot *snapshot, const struct delta_compaction *request,
                   const struct delta_operation *operation, const struct delta_actions *actions,
                   struct conflict_check *check, struct error *err) {
    for (struct delta_retries retries = {snapshot->storage, request->stopping};;) {
        bool reloaded, won;
        int64_t read_version = snapshot->version;
        if (!delta_snapshot_update(snapshot, note_conflict, check, &reloaded, err)) return false;
        check->has_conflict |= reloaded || snapshot->defined_since > read_version;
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
    struct lake_compaction compaction = {request->is_automatic, .pool = request->pool};
    if (!delta_check_writable(snapshot, err) ||
        !delta_compaction_goal(snapshot, request->zorder_by, arena, &compaction, err) ||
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
