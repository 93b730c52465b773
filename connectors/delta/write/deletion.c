#include "connectors/delta/write/deletion.h"

#include "connectors/common/lake/deletion.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/action_text.h"
#include "connectors/delta/write/transaction.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"
#include "core/os/clock.h"

#define MOST_PLANS 10

/* What others have committed since the deletion last looked. */
struct rivals {
    struct arena *arena;
    const char *root;
    struct name_index ours; /* The storage names of the files that the deletion removes. */
    bool has_conflict;
    struct name_index keys;         /* Of the files that they have added or removed, and for each */
    const struct lake_file **files; /* its entry, or NULL when it is gone. */
};

static bool note_rival(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    struct rivals *rivals = context;
    rivals->has_conflict |= action->kind == DELTA_METADATA || action->kind == DELTA_PROTOCOL;
    if (action->kind != DELTA_ADD && action->kind != DELTA_REMOVE) return true;
    struct arena *arena = rivals->arena;
    rivals->has_conflict |= name_index_has(&rivals->ours, str_of(lake_path_decode(arena, action->file.path)));
    size_t known = rivals->keys.count;
    size_t number = name_index_add(&rivals->keys, str_of(delta_file_key(str_of(rivals->root), &action->file, arena)));
    if (number == known) ARENA_PUSH(arena, rivals->files, known, NULL);
    rivals->files[number] = action->kind == DELTA_ADD ? &delta_action_copy(arena, action)->file : NULL;
    return true;
}

/* Files that others have added cost only their own search, so that a sink that appends does not hold a delete off. */
static bool catch_up(struct delta_snapshot *snapshot, struct lake_deletion *deletion, bool *has_conflict,
                     struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_FREE char *root = storage_path(snapshot->storage, "");
    struct rivals rivals = {arena, root, {arena}, .keys = {arena}};
    const struct lake_files *removed = &deletion->edit.removed;
    for (size_t i = 0; i < removed->count; i++)
        name_index_add(&rivals.ours, str_of(lake_path_decode(arena, removed->items[i].path)));
    bool reloaded;
    if (!delta_snapshot_update(snapshot, note_rival, &rivals, &reloaded, err)) return false;
    *has_conflict = reloaded || rivals.has_conflict;
    struct lake_files gained = {arena};
    for (size_t i = 0; i < rivals.keys.count; i++)
        if (rivals.files[i]) ARENA_PUSH(arena, gained.items, gained.count, *rivals.files[i]);
    return *has_conflict || lake_delete_in_later(deletion, snapshot->version, &gained, err);
}

static bool commit(struct delta_snapshot *snapshot, const struct lake_deletion *deletion,
                   struct delta_deletion *request, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer predicate = {.arena = arena};
    delta_names_append(&predicate, (struct delta_names){&request->condition, 1});
    const struct string_pair parameter = {"predicate", buffer_text(&predicate)};
    const struct delta_metric metric = {"numDeletedRows", request->rows_deleted = deletion->rows};
    struct delta_actions actions = {arena};
    delta_actions_remove_files(&actions, &deletion->edit.removed, true);
    delta_actions_add_files(&actions, &deletion->edit.added, true);
    return delta_commit_try(snapshot, &(struct delta_operation){"DELETE", {&parameter, 1}, &metric, 1}, &actions,
                            &request->has_committed, err);
}

static bool plan(const struct delta_snapshot *snapshot, const struct delta_deletion *request, struct arena *arena,
                 struct lake_deletion *deletion, struct error *err) {
    if (snapshot->version < 0) return error_set(err, ERR_FATAL, "the table is gone");
    if (!delta_check_writable(snapshot, err)) return false;
    if (delta_property_flag(snapshot->metadata, "delta.appendOnly", false))
        return error_set(err, ERR_FATAL,
                         "the table has the property delta.appendOnly, so no row can be deleted from it");
    /* The snapshot's own schema does not last through a change of the table's. */
    struct lake_reading table = {snapshot->storage,
                                 delta_schema_parse(snapshot->protocol, snapshot->metadata, arena, err),
                                 .zone = request->zone};
    const struct expr *expr =
        table.schema ? lake_condition_bind(table.schema, request->condition, request->zone, arena, err) : NULL;
    bool has_feed = delta_property_flag(snapshot->metadata, DELTA_CHANGE_FEED, false);
    return expr && lake_delete(deletion, &table, snapshot->version, has_feed,
                               (struct lake_condition){expr, clock_wall_us()}, request->pool, arena, err);
}

static bool delete_once(struct delta_snapshot *snapshot, struct delta_deletion *request, bool *has_conflict,
                        struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct lake_deletion deletion = {.only_counts = request->is_dry_run};
    bool good = plan(snapshot, request, arena, &deletion, err);
    if (request->is_dry_run) {
        request->rows_deleted = deletion.rows;
        return good;
    }
    CRASH_POINT("delta_prepared");
    for (struct delta_retries retries = {snapshot->storage}; good; good = delta_back_off(&retries, err)) {
        good = catch_up(snapshot, &deletion, has_conflict, err);
        if (!good || *has_conflict || !deletion.edit.removed.count) break;
        /* After a failure here the commit may be there, so its files stay. */
        if (!commit(snapshot, &deletion, request, err)) return false;
        if (request->has_committed) return true;
    }
    lake_edit_discard(&deletion.edit);
    return good;
}

bool delta_delete(struct delta_snapshot *snapshot, struct delta_deletion *request, struct error *err) {
    for (int plans = 0; plans < MOST_PLANS; plans++) {
        bool has_conflict = false;
        if (!delete_once(snapshot, request, &has_conflict, err)) return false;
        if (!has_conflict) return true;
    }
    AUTO_FREE char *root = storage_path(snapshot->storage, "");
    return error_set(err, ERR_TRANSIENT,
                     "nothing was deleted: another writer keeps changing the files of %s that hold those rows; stop it "
                     "for a moment, or delete fewer rows at a time",
                     root);
}
