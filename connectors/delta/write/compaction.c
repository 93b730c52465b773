#include "connectors/delta/write/compaction.h"

#include "connectors/common/lake/compaction.h"
#include "connectors/common/lake/file_writer.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/transaction.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"

#define MOST_PLANS 5

struct conflict_check {
    struct name_index removed; /* By their storage names. */
    bool has_conflict;
};

static bool note_conflict(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    struct conflict_check *check = context;
    check->has_conflict |=
        action->kind == DELTA_METADATA || action->kind == DELTA_PROTOCOL ||
        (action->kind == DELTA_REMOVE &&
         name_index_has(&check->removed, str_of(lake_path_decode(check->removed.arena, action->file.path))));
    return true;
}

/* It succeeds with a commit, or with a conflict. */
static bool commit(struct delta_snapshot *snapshot, const struct delta_compaction *request,
                   const struct delta_actions *actions, struct conflict_check *check, struct error *err) {
    const struct string_pair parameters[] = {{"predicate", "[]"}, {"auto", request->is_automatic ? "true" : "false"}};
    const struct delta_operation operation = {"OPTIMIZE", {parameters, COUNT_OF(parameters)}};
    for (struct delta_retries retries = {snapshot->storage, request->stopping};;) {
        bool reloaded, won;
        if (!delta_snapshot_update(snapshot, note_conflict, check, &reloaded, err)) return false;
        check->has_conflict |= reloaded;
        if (check->has_conflict) return true;
        if (!delta_commit_try(snapshot, &operation, actions, &won, err)) return false;
        if (won) return true;
        if (!delta_back_off(&retries, err)) return false;
    }
}

static bool compact_once(struct delta_snapshot *snapshot, struct delta_compaction *request, bool *has_conflict,
                         struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct lake_reading table = {snapshot->storage, snapshot->schema, NULL, request->zone, request->stopping};
    struct lake_files removed = {arena}, added = {arena};
    if (!delta_check_writable(snapshot, err) ||
        !lake_compact(&table, snapshot->version, request->is_automatic, request->pool, &removed, &added, err))
        return false;
    if (!removed.count) return true;
    CRASH_POINT("delta_compacted");
    struct delta_actions actions = {arena};
    struct conflict_check check = {{arena}};
    delta_actions_add_files(&actions, &added, false);
    delta_actions_remove_files(&actions, &removed, false);
    for (size_t i = 0; i < removed.count; i++)
        name_index_add(&check.removed, str_of(lake_path_decode(arena, removed.items[i].path)));
    if (!commit(snapshot, request, &actions, &check, err)) return false;
    *has_conflict = check.has_conflict;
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
        bool has_conflict = false;
        if (!compact_once(snapshot, compaction, &has_conflict, err)) return false;
        if (!has_conflict || compaction->is_automatic) return true;
    }
    AUTO_FREE char *root = storage_path(snapshot->storage, "");
    return error_set(err, ERR_TRANSIENT,
                     "another writer keeps changing the files of %s that were being joined; try again later", root);
}
