/*
 * It lists the log three times, and keeps no listing: to find the oldest commit within the retention, to find the
 * checkpoint at or before that commit, and to delete what comes before that checkpoint.
 */
#include "connectors/delta/write/log_cleaning.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/write/transaction.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/os/fs.h"
#include "core/text/number_text.h"

#define DAY_MS (US_PER_DAY / US_PER_MS)
#define DEFAULT_RETENTION_MS (30 * DAY_MS)
#define CLEAN_UP_PROPERTY "delta.enableExpiredLogCleanup"
#define VERSION_DIGITS 20

int64_t delta_log_retention_ms(const struct delta_metadata *metadata) {
    if (string_map_get(metadata->configuration, CLEAN_UP_PROPERTY) &&
        !delta_property_is_true(metadata, CLEAN_UP_PROPERTY))
        return INT64_MAX;
    return delta_property_ms(metadata, "delta.logRetentionDuration", DEFAULT_RETENTION_MS);
}

struct cleaning {
    struct storage *storage;
    int64_t now_ms, expiry_ms;
    int64_t oldest;      /* Of the commits. */
    int64_t first_alive; /* The oldest commit that has not expired. */
    int64_t base;        /* The newest checkpoint at or before that. */
};

/* What follows the version in the entry's name, or NULL. */
static const char *split_name(const struct storage_entry *entry, int64_t *version) {
    const char *name = path_name(entry->name);
    bool versioned =
        strspn(name, "0123456789") == VERSION_DIGITS && int64_parse((struct str){name, VERSION_DIGITS}, version);
    return versioned ? name + VERSION_DIGITS : NULL;
}

static bool note_commit(void *context, const struct storage_entry *entry, struct error *err) {
    struct cleaning *cleaning = context;
    int64_t version, modified_ms = entry->modified_us / US_PER_MS;
    const char *rest = split_name(entry, &version);
    /* A temporary file of a writer that died. */
    if (strncmp(path_name(entry->name), ".weir-", 6) == 0 && modified_ms < cleaning->now_ms - DAY_MS)
        return storage_remove(cleaning->storage, entry->name, err);
    if (!rest || strcmp(rest, ".json") != 0) return true;
    cleaning->oldest = MIN(cleaning->oldest, version);
    if (modified_ms >= cleaning->expiry_ms) cleaning->first_alive = MIN(cleaning->first_alive, version);
    return true;
}

static bool note_checkpoint(void *context, const struct storage_entry *entry, struct error *err) {
    (void)err;
    struct cleaning *cleaning = context;
    int64_t version;
    const char *rest = split_name(entry, &version);
    if (rest && strcmp(rest, ".checkpoint.parquet") == 0 && entry->size && version <= cleaning->first_alive)
        cleaning->base = MAX(cleaning->base, version);
    return true;
}

static bool remove_if_before_base(void *context, const struct storage_entry *entry, struct error *err) {
    const struct cleaning *cleaning = context;
    int64_t version;
    return !split_name(entry, &version) || version >= cleaning->base ||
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
