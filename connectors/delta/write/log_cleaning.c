/*
 * It lists the log three times, and keeps no listing: to find the oldest commit within the retention, to find the
 * checkpoint at or before that commit, and to delete what comes before that checkpoint.
 */
#include "connectors/delta/write/log_cleaning.h"

#include "connectors/delta/protocol.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#define DAY_MS (US_PER_DAY / US_PER_MS)
#define DEFAULT_RETENTION_MS (30 * DAY_MS)

int64_t delta_log_retention_ms(const struct delta_metadata *metadata) {
    if (!delta_property_flag(metadata, "delta.enableExpiredLogCleanup", true)) return INT64_MAX;
    return delta_property_ms(metadata, "delta.logRetentionDuration", DEFAULT_RETENTION_MS);
}

struct cleaning {
    struct storage *storage;
    int64_t now_ms, expiry_ms;
    int64_t oldest;      /* Of the commits. */
    int64_t first_alive; /* The oldest commit that has not expired. */
    int64_t base;        /* The newest checkpoint at or before that. */
};

static bool note_commit(void *context, const struct storage_entry *entry, struct error *err) {
    struct cleaning *cleaning = context;
    int64_t modified_ms = entry->modified_us / US_PER_MS;
    struct delta_log_file file;
    /* A temporary file of a writer that died. */
    if (strncmp(path_name(entry->name), ".weir-", 6) == 0 && modified_ms < cleaning->now_ms - DAY_MS)
        return storage_remove(cleaning->storage, entry->name, err);
    if (!delta_log_file_parse(entry, &file) || file.kind != DELTA_LOG_COMMIT) return true;
    cleaning->oldest = MIN(cleaning->oldest, file.version);
    if (modified_ms >= cleaning->expiry_ms) cleaning->first_alive = MIN(cleaning->first_alive, file.version);
    return true;
}

static bool note_checkpoint(void *context, const struct storage_entry *entry, struct error *err) {
    (void)err;
    struct cleaning *cleaning = context;
    struct delta_log_file file;
    if (delta_log_file_parse(entry, &file) && file.kind == DELTA_LOG_CHECKPOINT &&
        strstr(file.name, ".checkpoint.parquet") && file.version <= cleaning->first_alive)
        cleaning->base = MAX(cleaning->base, file.version);
    return true;
}

static bool remove_if_before_base(void *context, const struct storage_entry *entry, struct error *err) {
    const struct cleaning *cleaning = context;
    struct delta_log_file file;
    return !delta_log_file_parse(entry, &file) || file.version >= cleaning->base ||
           storage_remove(cleaning->storage, entry->name, err);
}

static bool walk(struct cleaning *cleaning, bool (*visit)(void *, const struct storage_entry *, struct error *),
                 struct error *err) {
    return storage_list(cleaning->storage,
                        &(struct storage_listing){DELTA_LOG_FOLDER, .visit = visit, .context = cleaning}, err);
}

bool delta_log_clean(const struct delta_snapshot *snapshot, const struct cancel *stopping, struct error *err) {
    int64_t now_ms = lake_now_ms(), retention_ms = delta_log_retention_ms(snapshot->metadata);
    if (retention_ms == INT64_MAX) return true;
    struct cleaning cleaning = {snapshot->storage, now_ms, now_ms - retention_ms, INT64_MAX, snapshot->version, -1};
    if (!walk(&cleaning, note_commit, err)) return false;
    if (cleaning.first_alive <= cleaning.oldest) return true;
    if (!walk(&cleaning, note_checkpoint, err)) return false;
    if (cleaning.base <= cleaning.oldest) return true;
    /* Oldest first: a writer that finds its own version but not the next must be right that it has the latest. */
    for (int64_t version = cleaning.oldest; version < cleaning.base; version++) {
        if (cancel_is_set(stopping)) return error_cancelled(err);
        AUTO_FREE char *name = mem_printf(DELTA_COMMIT_NAME, version);
        if (!storage_remove(cleaning.storage, name, err)) return false;
        CRASH_POINT("delta_log_entry_removed");
    }
    return walk(&cleaning, remove_if_before_base, err);
}
