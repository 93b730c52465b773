#include "connectors/delta/write/commit_watch.h"

#include "core/base/memory.h"

void commit_watch_add(struct commit_watch *watch, const struct delta_snapshot *snapshot, int64_t batch_id) {
    if (storage_has(snapshot->storage, STORE_POSIX))
        watch->commits[watch->count++ % WATCHED_COMMITS] = (struct watched_commit){true, snapshot->version, batch_id};
}

struct author {
    const char *app_id; /* Optional. */
    bool is_sink, is_spark;
};

static bool note_author(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    struct author *author = context;
    author->is_sink |= action->kind == DELTA_TXN && author->app_id && strcmp(action->txn.app_id, author->app_id) == 0;
    if (action->kind != DELTA_COMMIT_INFO) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    struct delta_action info = *action;
    const char *engine = delta_commit_info(&(struct delta_commit){.actions = &info, .count = 1}, arena).engine;
    author->is_spark = engine && strstr(engine, "Spark");
    return true;
}

static bool check_commit(struct watched_commit *commit, struct storage *storage, const char *app_id,
                         struct error *err) {
    AUTO_FREE char *name = mem_printf(DELTA_COMMIT_NAME, commit->version);
    struct storage_entry now;
    if (!storage_stat(storage, name, &now, &commit->is_watched, err)) return false;
    if (!commit->is_watched || (now.version == commit->file.version && now.modified_us == commit->file.modified_us))
        return true;
    struct author author = {app_id};
    if (!delta_commit_visit(storage, commit->version, note_author, &author, &commit->is_watched, err)) return false;
    commit->file = now;
    /* Anything else, such as another table in its place, is for the commit marker to judge. */
    if (author.is_sink || !author.is_spark) return true;
    AUTO_FREE char *path = storage_path(storage, name);
    return error_set(err, ERR_FATAL,
                     "Spark has overwritten this sink's commit %s with its own, so the table lacks batch %" PRId64
                     ". In a local folder Spark can do that to a commit that is made at the same moment: stop the "
                     "pipeline while Spark writes there. To get the rows back, move the source back with `weir reset`",
                     path, commit->batch_id);
}

bool commit_watch_check(struct commit_watch *watch, struct storage *storage, const char *app_id, struct error *err) {
    for (size_t i = 0; i < WATCHED_COMMITS; i++)
        if (watch->commits[i].is_watched && !check_commit(&watch->commits[i], storage, app_id, err)) return false;
    return true;
}

bool commit_watch_explain(const struct delta_snapshot *snapshot, struct error *err) {
    struct author author = {0};
    struct error ignored;
    bool found;
    if (snapshot->version < 0 || !storage_has(snapshot->storage, STORE_POSIX) ||
        !delta_commit_visit(snapshot->storage, snapshot->version, note_author, &author, &found, &ignored) ||
        !author.is_spark)
        return false;
    return error_prefix(err, "Spark writes to this folder too, and may have overwritten a commit that weir made at the "
                             "same moment");
}
