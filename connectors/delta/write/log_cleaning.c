/*
 * It lists the log three times, and keeps no listing: to find the newest commit that has expired, to find the
 * checkpoint at or before that commit, and to delete what comes before that checkpoint.
 */
#include "connectors/delta/write/log_cleaning.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/write/hadoop_checksum.h"
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"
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
    int64_t oldest;             /* Of the commits. */
    int64_t cutoff;             /* The version that the table had when the retention began. */
    int64_t base;               /* The newest checkpoint at or before that. */
    bool frees_sidecars;        /* A checkpoint that may have had some was deleted. */
    struct name_index sidecars; /* Those that the remaining checkpoints need, by the last part of their names. */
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
    if (modified_ms >= cleaning->expiry_ms) cleaning->cutoff = MIN(cleaning->cutoff, file.version - 1);
    return true;
}

/* One that is a single file, which is complete if it is there. */
static bool parse_checkpoint(const struct storage_entry *entry, struct delta_log_file *file) {
    return delta_log_file_parse(entry, file) && file->kind == DELTA_LOG_CHECKPOINT && file->parts == 1;
}

static bool note_checkpoint(void *context, const struct storage_entry *entry, struct error *err) {
    (void)err;
    struct cleaning *cleaning = context;
    struct delta_log_file file;
    if (parse_checkpoint(entry, &file) && file.version <= cleaning->cutoff)
        cleaning->base = MAX(cleaning->base, file.version);
    return true;
}

static bool remove_if_before_base(void *context, const struct storage_entry *entry, struct error *err) {
    struct cleaning *cleaning = context;
    struct delta_log_file file;
    if (!delta_log_file_parse(entry, &file)) return true;
    bool is_compacted = strstr(file.name, ".compacted.json") != NULL; /* Its version is the first that it covers. */
    if (file.version - is_compacted >= cleaning->base) return true;
    cleaning->frees_sidecars |= file.kind == DELTA_LOG_CHECKPOINT && !strstr(file.name, ".checkpoint.parquet");
    return hadoop_file_remove(cleaning->storage, entry->name, err);
}

static bool walk(struct cleaning *cleaning, bool (*visit)(void *, const struct storage_entry *, struct error *),
                 struct error *err) {
    return storage_list(cleaning->storage,
                        &(struct storage_listing){DELTA_LOG_FOLDER, .visit = visit, .context = cleaning}, err);
}

static bool note_sidecar(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    struct name_index *sidecars = context;
    name_index_add(sidecars, str_of(path_name(lake_path_decode(sidecars->arena, action->file.path))));
    return true;
}

static bool note_sidecars(void *context, const struct storage_entry *entry, struct error *err) {
    struct cleaning *cleaning = context;
    struct delta_log_file file;
    return !parse_checkpoint(entry, &file) ||
           delta_checkpoint_read(cleaning->storage, &file, 1U << DELTA_SIDECAR, note_sidecar, &cleaning->sidecars, err);
}

/* A young one may belong to a checkpoint that is being written. The protocol spares them for a day before midnight. */
static bool remove_if_unneeded(void *context, const struct storage_entry *entry, struct error *err) {
    const struct cleaning *cleaning = context;
    const char *name = path_name(entry->name);
    return name[0] == '.' || entry->modified_us / US_PER_MS >= (cleaning->now_ms / DAY_MS - 1) * DAY_MS ||
           name_index_has(&cleaning->sidecars, str_of(name)) || hadoop_file_remove(cleaning->storage, entry->name, err);
}

static bool clean_sidecars(struct cleaning *cleaning, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    cleaning->sidecars = (struct name_index){arena};
    const struct storage_listing listing = {DELTA_SIDECAR_FOLDER, .visit = remove_if_unneeded, .context = cleaning};
    return walk(cleaning, note_sidecars, err) && storage_list(cleaning->storage, &listing, err);
}

/* The history before this version has features that were dropped since. It may only go all at once. */
static int64_t protected_before(const struct delta_snapshot *snapshot) {
    if (!delta_has_feature(snapshot->protocol, "checkpointProtection")) return 0;
    return delta_property_number(snapshot->metadata, DELTA_PROTECTED_BEFORE, 0);
}

bool delta_log_clean(const struct delta_snapshot *snapshot, const struct cancel *stopping, struct error *err) {
    int64_t now_ms = lake_now_ms(), retention_ms = delta_log_retention_ms(snapshot->metadata);
    if (retention_ms == INT64_MAX) return true;
    struct cleaning cleaning = {snapshot->storage, now_ms, now_ms - retention_ms, INT64_MAX, snapshot->version, -1};
    if (!walk(&cleaning, note_commit, err)) return false;
    if (cleaning.cutoff <= cleaning.oldest) return true;
    if (!walk(&cleaning, note_checkpoint, err)) return false;
    if (cleaning.base <= cleaning.oldest || cleaning.base < protected_before(snapshot)) return true;
    /* Oldest first: a writer that finds its own version but not the next must be right that it has the latest. */
    for (int64_t version = cleaning.oldest; version < cleaning.base; version++) {
        if (cancel_is_set(stopping)) return error_cancelled(err);
        AUTO_FREE char *name = mem_printf(DELTA_COMMIT_NAME, version);
        if (!hadoop_file_remove(cleaning.storage, name, err)) return false;
        CRASH_POINT("delta_log_entry_removed");
    }
    return walk(&cleaning, remove_if_before_base, err) && (!cleaning.frees_sidecars || clean_sidecars(&cleaning, err));
}
