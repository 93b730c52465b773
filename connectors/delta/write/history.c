#include "connectors/delta/write/history.h"

#include "core/json/json_read.h"

static struct delta_event event_of(const struct delta_log_file *file, const struct delta_commit *commit,
                                   struct arena *arena) {
    struct delta_commit_info info = delta_commit_info(commit, arena);
    /* The time by which a restore, a source and Spark find a version. A commit's own `timestamp` is a little earlier.
     */
    struct delta_event event = {file->version, info.in_commit_time_us >= 0 ? info.in_commit_time_us : file->modified_us,
                                info.operation, info.engine};
    for (size_t i = 0; i < commit->count; i++) {
        event.files_added += commit->actions[i].kind == DELTA_ADD;
        event.files_removed += commit->actions[i].kind == DELTA_REMOVE;
    }
    if (info.json) event.info = json_compact(arena, str_of(info.json));
    return event;
}

bool delta_history(struct storage *storage, int64_t limit, void (*visit)(const struct delta_event *event),
                   struct error *err) {
    AUTO_ARENA struct arena *listed = arena_new(), *arena = arena_new();
    struct delta_listing listing;
    if (!delta_log_list(storage, 0, listed, &listing, err)) return false;
    for (size_t i = listing.count; limit > 0 && i-- > 0; arena_reset(arena)) {
        if (listing.files[i].kind != DELTA_LOG_COMMIT) continue;
        struct delta_commit commit;
        bool found;
        if (!delta_commit_read(storage, listing.files[i].version, arena, &commit, &found, err)) return false;
        if (!found) break; /* It was cleaned up meanwhile, and so were the older ones. */
        struct delta_event event = event_of(&listing.files[i], &commit, arena);
        visit(&event);
        limit--;
    }
    return true;
}
