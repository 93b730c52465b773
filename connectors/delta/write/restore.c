#include "connectors/delta/write/restore.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/vector.h"
#include "connectors/delta/write/restored_definition.h"
#include "connectors/delta/write/transaction.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"

struct plan {
    const struct delta_snapshot *latest;
    struct delta_restore *restore;
    struct str root;
    struct arena *scratch;
    struct delta_actions actions;
    struct name_index keys; /* Of the earlier version's files. */
    struct wanted_file {
        int64_t base_row_id;
        bool is_live, has_other_ids;
    } * wanted;
};

static struct str key_of(const struct plan *plan, const struct lake_file *file) {
    arena_reset(plan->scratch);
    return str_of(delta_file_key(plan->root, file, plan->scratch));
}

static bool check_memory(const struct plan *plan, struct error *err) {
    return arena_used(plan->actions.arena) <= budget_largest_item() ||
           error_set(err, ERR_FATAL, "the list of its files takes more than %zu MiB; restore it with Spark",
                     budget_largest_item() >> 20);
}

static void count(struct delta_restore_tally *tally, const struct lake_file *file) {
    tally->files++;
    tally->bytes = saturating_add(tally->bytes, file->size);
}

static bool note_wanted(void *context, const struct lake_file *file, struct error *err) {
    struct plan *plan = context;
    size_t known = plan->keys.count;
    if (name_index_add(&plan->keys, key_of(plan, file)) == known)
        ARENA_PUSH(plan->keys.arena, plan->wanted, known, (struct wanted_file){file->base_row_id});
    count(&plan->restore->table, file);
    return check_memory(plan, err);
}

static bool remove_unless_wanted(void *context, const struct lake_file *file, struct error *err) {
    struct plan *plan = context;
    struct str key = key_of(plan, file);
    if (name_index_has(&plan->keys, key)) {
        struct wanted_file *wanted = &plan->wanted[name_index_add(&plan->keys, key)];
        wanted->is_live = true;
        /* Dropping row tracking takes the ids from every file. */
        wanted->has_other_ids = wanted->base_row_id >= 0 && wanted->base_row_id != file->base_row_id;
        return true;
    }
    struct lake_files one = {.items = lake_file_copy_bare(plan->scratch, file), .count = 1};
    delta_actions_remove_files(&plan->actions, &one, true);
    count(&plan->restore->removed, file);
    return check_memory(plan, err);
}

static bool add_unless_live(void *context, const struct lake_file *file, struct error *err) {
    struct plan *plan = context;
    const struct wanted_file *wanted = &plan->wanted[name_index_add(&plan->keys, key_of(plan, file))];
    if (wanted->is_live && !wanted->has_other_ids) return true;
    delta_actions_add(&plan->actions,
                      &(struct delta_action){DELTA_ADD, .file = *file, .data_change = !wanted->is_live});
    if (!wanted->is_live) count(&plan->restore->restored, file);
    return check_memory(plan, err);
}

static bool check_present(struct storage *storage, const char *what, const char *name, struct error *err) {
    struct storage_entry entry;
    bool found;
    if (!storage_stat(storage, name, &entry, &found, err)) return false;
    AUTO_FREE char *path = storage_path(storage, name);
    return found ||
           error_set(err, ERR_FATAL, "its %s %s is gone, as after a vacuum; put that back, or choose a later version",
                     what, path);
}

static bool check_file(void *context, size_t index, struct error *err) {
    const struct plan *plan = context;
    const struct delta_action *action = &plan->actions.items[index];
    if (action->kind != DELTA_ADD) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    struct storage *storage = plan->latest->storage;
    const char *vector = delta_vector_name(&action->file.vector, arena);
    return check_present(storage, "data file", lake_path_decode(arena, action->file.path), err) &&
           (!vector || check_present(storage, "deletion vector", vector, err));
}

/* No file of a version was removed before the next version was made. */
static bool check_retention(const struct plan *plan, struct error *err) {
    if (plan->restore->is_forced || !plan->restore->restored.files) return true;
    int64_t ended_us;
    if (!delta_commit_time(plan->latest->storage, plan->restore->version + 1, NULL, &ended_us, err)) return false;
    return lake_now_ms() - ended_us / US_PER_MS <= delta_retention_ms(plan->latest->metadata) ||
           error_set(
               err, ERR_FATAL,
               "it is older than the table's delta.deletedFileRetentionDuration, so a vacuum may delete its files "
               "while they are being restored. If none is running, and no pipeline with `auto_vacuum`, add --force");
}

static bool make_plan(struct plan *plan, const struct delta_snapshot *earlier, struct error *err) {
    const struct delta_snapshot *latest = plan->latest;
    struct storage *storage = latest->storage;
    if (!delta_check_writable(latest, err) || !delta_restore_definition(latest, earlier, &plan->actions, err) ||
        !delta_list_files(storage, earlier->version, note_wanted, plan, err) ||
        !delta_list_files(storage, latest->version, remove_unless_wanted, plan, err) ||
        !delta_list_files(storage, earlier->version, add_unless_live, plan, err))
        return false;
    if (plan->restore->removed.files && delta_property_flag(latest->metadata, "delta.appendOnly", false))
        return error_set(err, ERR_FATAL,
                         "that would remove files, and the table has delta.appendOnly; set it to false first");
    return storage_for(storage, plan->actions.count, check_file, plan, err) && check_retention(plan, err);
}

static bool attempt(struct delta_snapshot *latest, const struct delta_snapshot *earlier, struct delta_restore *restore,
                    bool *done, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new(), *scratch = arena_new();
    AUTO_FREE char *root = storage_path(latest->storage, "");
    struct plan plan = {latest, restore, str_of(root), scratch, {arena}, {arena}};
    restore->restored = restore->removed = restore->table = (struct delta_restore_tally){0};
    if (!make_plan(&plan, earlier, err))
        return error_prefix(err, "version %" PRId64 " cannot be restored", restore->version);
    *done = restore->is_dry_run;
    if (*done) return true;
    CRASH_POINT("delta_restore_planned");
    const struct string_pair parameters[] = {
        {"version", restore->time ? NULL : arena_printf(arena, "%" PRId64, restore->version)},
        {"timestamp", restore->time}};
    const struct delta_metric metrics[] = {{"numRestoredFiles", restore->restored.files},
                                           {"restoredFilesSize", restore->restored.bytes},
                                           {"removedFilesSize", restore->removed.bytes},
                                           {"numOfFilesAfterRestore", restore->table.files},
                                           {"tableSizeAfterRestore", restore->table.bytes}};
    const struct delta_operation operation = {
        "RESTORE", {parameters, COUNT_OF(parameters)}, metrics, COUNT_OF(metrics)};
    return delta_commit_try(latest, &operation, &plan.actions, done, err);
}

bool delta_restore(struct delta_snapshot *snapshot, struct delta_restore *restore, struct error *err) {
    AUTO_SNAPSHOT struct delta_snapshot *earlier = delta_snapshot_load(snapshot->storage, restore->version, err);
    if (!earlier) return false;
    if (!delta_check_writable(earlier, err))
        return error_prefix(err, "version %" PRId64 " cannot be restored", restore->version);
    if (!restore->is_dry_run && !storage_check_exclusive(snapshot->storage, err)) return false;
    for (struct delta_retries retries = {snapshot->storage};;) {
        bool done = false, reloaded;
        if (!attempt(snapshot, earlier, restore, &done, err)) return false;
        if (done) return true;
        if (!delta_back_off(&retries, err)) return error_prefix(err, "stop the table's writers, and restore it again");
        if (!delta_snapshot_update(snapshot, NULL, NULL, &reloaded, err)) return false;
        if (reloaded)
            return error_set(err, ERR_TRANSIENT, "the table's log was replaced or cleaned up meanwhile; try again");
    }
}
