/*
 * A sweep notes what the log says of each file, lists the table's folder, and then deletes. One that outgrows its share
 * of memory is given up for two, each of half the names.
 */
#include "connectors/delta/write/vacuum.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/vector.h"
#include "connectors/delta/write/batch_tag.h"
#include "connectors/delta/write/hadoop_checksum.h"
#include "core/base/budget.h"
#include "core/base/crash_point.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"
#include "core/os/fs.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Delta's default retention, which is what other writers count on for the files that they have yet to commit. */
#define IN_FLIGHT_MS (7 * US_PER_DAY / US_PER_MS)
/* A store may round the time of a file down by this much. */
#define COARSE_TIME_MS 2000
#define MOST_HALVINGS 16

struct sweep {
    const struct delta_snapshot *snapshot;
    struct delta_vacuum *job;
    int64_t expiry_ms;
    int64_t unnamed_expiry_ms; /* For a file that the log does not name. */
    uint64_t mask, part;       /* It takes the names whose hash, under the mask, is this. */
    bool is_full;

    struct arena *arena, *scratch;
    /* Names without their folders, so that a path that the log spells in another way still protects its file. */
    struct name_index needed, expired;
    struct batch_tag *published; /* Each writer's last batch. */
    size_t writer_count;
    int64_t commit_ms;              /* Of the commit that is being read. */
    struct name_index inner_tables; /* Folders, with their final slash, that have a log of their own. */
    struct storage_entry *unneeded;
    size_t count;
};

static bool keep_going(struct sweep *sweep, struct error *err) {
    sweep->is_full = arena_used(sweep->arena) > budget_share(8, SIZE_MAX) && !(sweep->mask >> MOST_HALVINGS);
    return sweep->is_full ? error_cancelled(err) : storage_keep_going(sweep->snapshot->storage, err);
}

static bool takes(const struct sweep *sweep, const char *name) {
    return !sweep->mask || (hash_bytes(str_of(path_name(name))) >> 32 & sweep->mask) == sweep->part;
}

/* As connectors/files/committer.c names them. Its sink may share the table's folder, or have one inside it. */
static bool is_of_files_sink(const char *name) {
    int digits = 0, length = 0;
    (void)sscanf(name, "part-%*20[0-9]%n-%*16[0-9a-f]%n", &digits, &length);
    return length == digits + 17 && name[length] == '.';
}

/* Reading the log */

static void note_names(struct sweep *sweep, struct name_index *names, const struct lake_file *file) {
    arena_reset(sweep->scratch);
    const char *data = lake_path_decode(sweep->scratch, file->path);
    const char *vector = delta_vector_name(&file->vector, sweep->scratch);
    if (takes(sweep, data)) name_index_add(names, str_of(path_name(data)));
    if (vector && takes(sweep, vector)) name_index_add(names, str_of(path_name(vector)));
}

static bool note_action(void *context, const struct delta_action *action, struct error *err) {
    struct sweep *sweep = context;
    if (action->kind == DELTA_TXN && text_starts_with(action->txn.app_id, "weir/"))
        ARENA_PUSH(sweep->arena, sweep->published, sweep->writer_count,
                   batch_tag_of(action->txn.app_id, action->txn.version));
    if (action->kind == DELTA_ADD) note_names(sweep, &sweep->needed, &action->file);
    if (action->kind == DELTA_REMOVE || action->kind == DELTA_CDC) {
        bool is_needed = (action->kind == DELTA_CDC ? sweep->commit_ms : action->file.time_ms) >= sweep->expiry_ms;
        if (is_needed || sweep->job->is_automatic || is_of_files_sink(path_name(action->file.path)))
            note_names(sweep, is_needed ? &sweep->needed : &sweep->expired, &action->file);
    }
    return keep_going(sweep, err);
}

static bool note_ending(void *context, const struct delta_action *action, struct error *err) {
    return (action->kind != DELTA_REMOVE && action->kind != DELTA_CDC) || note_action(context, action, err);
}

/* Checkpoints keep removals only for the table's own retention, and change files not at all. */
static bool reads_unexpired_commits(const struct sweep *sweep) {
    return sweep->job->retention_ms > delta_retention_ms(sweep->snapshot->metadata) ||
           sweep->unnamed_expiry_ms < sweep->expiry_ms;
}

/* Commits outlive the removals in checkpoints, so those that have expired since the last vacuum name what may go. */
static bool wants_commit(const struct sweep *sweep) {
    const struct delta_vacuum *job = sweep->job;
    int64_t first_ms = job->is_automatic ? MIN(job->earlier_expiry_ms, sweep->expiry_ms) : sweep->expiry_ms;
    return sweep->commit_ms >= first_ms - COARSE_TIME_MS &&
           (sweep->commit_ms <= sweep->expiry_ms || reads_unexpired_commits(sweep));
}

static bool read_commit(void *context, const struct storage_entry *entry, struct error *err) {
    struct sweep *sweep = context;
    struct delta_log_file file;
    sweep->commit_ms = entry->modified_us / US_PER_MS;
    if (!delta_log_file_parse(entry, &file) || file.kind != DELTA_LOG_COMMIT || !wants_commit(sweep)) return true;
    sweep->job->files_seen++;
    return delta_commit_visit(sweep->snapshot->storage, file.version, note_ending, sweep, &(bool){false}, err);
}

static bool read_log(struct sweep *sweep, struct error *err) {
    const struct delta_snapshot *snapshot = sweep->snapshot;
    bool reads_commits = sweep->job->is_automatic || reads_unexpired_commits(sweep);
    return delta_replay(snapshot->storage, snapshot->version, 1U << DELTA_ADD | 1U << DELTA_REMOVE | 1U << DELTA_TXN,
                        note_action, sweep, err) &&
           (!reads_commits ||
            storage_list(snapshot->storage,
                         &(struct storage_listing){DELTA_LOG_FOLDER, .visit = read_commit, .context = sweep}, err));
}

/* Listing the folder */

static bool has_ending(const char *name, const char *ending) {
    size_t length = strlen(name), tail = strlen(ending);
    return length >= tail && strcmp(name + length - tail, ending) == 0;
}

/* A table's folder may hold other things too, which are not ours to delete. */
static bool is_data(const char *name) {
    const char *at = text_starts_with(name, "_change_data/") ? strchr(name, '/') + 1 : name;
    for (size_t length; at[length = strcspn(at, "/")]; at += length + 1)
        if ((*at == '_' || *at == '.') && !memchr(at, '=', length)) return false;
    return *at != '_' && *at != '.' &&
           (has_ending(at, ".parquet") || (text_starts_with(at, "deletion_vector_") && has_ending(at, ".bin")));
}

/* Whether a sink of this table staged it for a batch that has since been published, with or without it. */
static bool is_left_by_sink(const struct sweep *sweep, const char *name) {
    struct batch_tag tag;
    if (!batch_tag_parse(name, &tag)) return false;
    for (size_t i = 0; i < sweep->writer_count; i++)
        if (sweep->published[i].writer == tag.writer) return tag.batch_id <= sweep->published[i].batch_id;
    return false;
}

static bool is_unneeded(const struct sweep *sweep, const struct storage_entry *entry) {
    const char *name = path_name(entry->name);
    int64_t modified_ms = entry->modified_us / US_PER_MS;
    if (modified_ms >= sweep->expiry_ms || !is_data(entry->name) || !takes(sweep, name) ||
        name_index_has(&sweep->needed, str_of(name)))
        return false;
    if (name_index_has(&sweep->expired, str_of(name))) return true;
    if (!sweep->job->is_automatic) return !is_of_files_sink(name);
    return modified_ms < sweep->unnamed_expiry_ms && is_left_by_sink(sweep, name);
}

static bool note_file(void *context, const struct storage_entry *entry, struct error *err) {
    struct sweep *sweep = context;
    const char *log = strstr(entry->name, "/" DELTA_LOG_FOLDER "/");
    if (log) name_index_add(&sweep->inner_tables, (struct str){entry->name, (size_t)(log + 1 - entry->name)});
    if (is_unneeded(sweep, entry))
        ARENA_PUSH(sweep->arena, sweep->unneeded, sweep->count,
                   (struct storage_entry){arena_strdup(sweep->arena, entry->name), entry->size});
    sweep->job->files_seen++;
    return keep_going(sweep, err);
}

/* Removes the partition folders that lead to `name`, from the deepest up, as far as they are empty. */
static void remove_empty_folders(const struct storage *storage, const char *name) {
    AUTO_FREE char *folder = mem_strdup(name);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        AUTO_FREE char *path = storage_path(storage, folder);
        if (!strchr(path_name(folder), '=') || rmdir(path) != 0) return;
    }
}

/* It also removes a folder that has long been empty, as after a vacuum that was killed. */
static bool enters(void *context, const char *name) {
    const struct sweep *sweep = context;
    const struct storage *storage = sweep->snapshot->storage;
    if (storage_has(storage, STORE_POSIX) && !sweep->job->preview) {
        AUTO_FREE char *inside = mem_printf("%s/", name), *path = storage_path(storage, name);
        struct stat status;
        if (stat(path, &status) == 0 && status.st_mtime < sweep->unnamed_expiry_ms / 1000)
            remove_empty_folders(storage, inside);
    }
    return strcmp(name, DELTA_LOG_FOLDER) != 0;
}

/* Deleting */

static bool is_in_inner_table(const struct sweep *sweep, const char *name) {
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/'))
        if (name_index_has(&sweep->inner_tables, (struct str){name, (size_t)(slash + 1 - name)})) return true;
    return false;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct storage_entry *)a)->name, ((const struct storage_entry *)b)->name);
}

static bool remove_file(void *context, size_t index, struct error *err) {
    const struct sweep *sweep = context;
    struct storage *storage = sweep->snapshot->storage;
    const char *name = sweep->unneeded[index].name;
    if (!storage_keep_going(storage, err) || !hadoop_checksum_remove(storage, name, err) ||
        !storage_remove(storage, name, err))
        return false;
    CRASH_POINT("delta_file_vacuumed");
    if (storage_has(storage, STORE_POSIX)) remove_empty_folders(storage, name);
    return true;
}

static bool remove_unneeded(struct sweep *sweep, struct error *err) {
    struct delta_vacuum *job = sweep->job;
    size_t count = 0;
    if (sweep->count) qsort(sweep->unneeded, sweep->count, sizeof *sweep->unneeded, compare_names);
    for (const struct storage_entry *file = sweep->unneeded; file < sweep->unneeded + sweep->count; file++) {
        if (is_in_inner_table(sweep, file->name)) continue;
        if (job->preview) job->preview(file->name);
        job->files++;
        job->bytes += file->size;
        sweep->unneeded[count++] = *file;
    }
    return job->preview || storage_for(sweep->snapshot->storage, count, remove_file, sweep, err);
}

/* `sweep` is zeroed from `is_full` on. */
static bool try_sweep(struct sweep sweep, bool *is_full, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new(), *scratch = arena_new();
    sweep.arena = sweep.needed.arena = sweep.expired.arena = sweep.inner_tables.arena = arena;
    sweep.scratch = scratch;
    struct storage_listing listing = {"", .recursive = true, note_file, &sweep, .enters = enters};
    bool swept =
        read_log(&sweep, err) && storage_list(sweep.snapshot->storage, &listing, err) && remove_unneeded(&sweep, err);
    *is_full = sweep.is_full;
    return swept;
}

static bool sweep_or_halve(struct sweep sweep, struct error *err) {
    bool is_full;
    if (try_sweep(sweep, &is_full, err)) return true;
    if (!is_full) return false;
    uint64_t bit = sweep.mask + 1;
    sweep.mask |= bit;
    if (!sweep_or_halve(sweep, err)) return false;
    sweep.part |= bit;
    return sweep_or_halve(sweep, err);
}

bool delta_vacuum(const struct delta_snapshot *snapshot, struct delta_vacuum *vacuum, struct error *err) {
    int64_t now_ms = vacuum->now_ms ? vacuum->now_ms : lake_now_ms(), expiry_ms = now_ms - vacuum->retention_ms;
    int64_t unnamed_expiry_ms = vacuum->is_automatic ? MIN(expiry_ms, now_ms - IN_FLIGHT_MS) : expiry_ms;
    return delta_check_writable(snapshot, err) &&
           sweep_or_halve((struct sweep){snapshot, vacuum, expiry_ms, unnamed_expiry_ms}, err);
}
