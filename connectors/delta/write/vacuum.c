#include "connectors/delta/write/vacuum.h"

#include "connectors/delta/protocol.h"
#include "connectors/delta/vector.h"
#include "core/base/name_index.h"
#include "core/os/fs.h"

#include <stdlib.h>

struct sweep {
    struct storage *storage;
    struct arena *arena, *scratch;
    int64_t expiry_ms;
    /* Names without their folders, so that a path that the log spells in another way still protects its file. */
    struct name_index needed;
    struct name_index inner_tables; /* Folders, with their final slash, that have a log of their own. */
    struct storage_entry *unneeded;
    size_t count;
};

static bool note_needed(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    struct sweep *sweep = context;
    if (action->kind != DELTA_ADD && (action->kind != DELTA_REMOVE || action->file.time_ms < sweep->expiry_ms))
        return true;
    arena_reset(sweep->scratch);
    name_index_add(&sweep->needed, str_of(path_name(lake_path_decode(sweep->scratch, action->file.path))));
    const char *vector = delta_vector_name(&action->file.vector, sweep->scratch);
    if (vector) name_index_add(&sweep->needed, str_of(path_name(vector)));
    return true;
}

/* Checkpoints keep removals only for the table's own retention. For a longer retention, the commits are read too. */
static bool note_older_removals(struct sweep *sweep, struct error *err) {
    struct storage *storage = sweep->storage;
    AUTO_ARENA struct arena *listed = arena_new(), *arena = arena_new();
    struct delta_listing listing;
    if (!delta_log_list(storage, 0, listed, &listing, err)) return false;
    for (const struct delta_log_file *file = listing.files; file < listing.files + listing.count; file++) {
        if (file->kind != DELTA_LOG_COMMIT || file->modified_us / US_PER_MS < sweep->expiry_ms) continue;
        struct delta_commit commit;
        bool found;
        arena_reset(arena);
        if (!delta_commit_read(storage, file->version, arena, &commit, &found, err)) return false;
        for (size_t i = 0; i < commit.count; i++) note_needed(sweep, &commit.actions[i], err);
    }
    return true;
}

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

static bool note_file(void *context, const struct storage_entry *entry, struct error *err) {
    (void)err;
    struct sweep *sweep = context;
    const char *log = strstr(entry->name, "/" DELTA_LOG_FOLDER "/");
    if (log) name_index_add(&sweep->inner_tables, (struct str){entry->name, (size_t)(log + 1 - entry->name)});
    if (entry->modified_us / US_PER_MS < sweep->expiry_ms && is_data(entry->name) &&
        !name_index_has(&sweep->needed, str_of(path_name(entry->name))))
        ARENA_PUSH(sweep->arena, sweep->unneeded, sweep->count,
                   (struct storage_entry){arena_strdup(sweep->arena, entry->name), entry->size});
    return true;
}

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
    return storage_remove(sweep->storage, sweep->unneeded[index].name, err);
}

bool delta_vacuum(const struct delta_snapshot *snapshot, struct delta_vacuum *vacuum, struct error *err) {
    struct storage *storage = snapshot->storage;
    AUTO_ARENA struct arena *arena = arena_new(), *scratch = arena_new();
    struct sweep sweep = {storage,          arena,           scratch, lake_now_ms() - vacuum->retention_ms,
                          {.arena = arena}, {.arena = arena}};
    if (!delta_check_writable(snapshot, err) ||
        !delta_replay(storage, snapshot->version, 1U << DELTA_ADD | 1U << DELTA_REMOVE, note_needed, &sweep, err) ||
        (vacuum->retention_ms > delta_retention_ms(snapshot->metadata) && !note_older_removals(&sweep, err)) ||
        !storage_list(storage, &(struct storage_listing){"", .recursive = true, note_file, &sweep}, err))
        return false;
    if (sweep.count) qsort(sweep.unneeded, sweep.count, sizeof *sweep.unneeded, compare_names);
    for (const struct storage_entry *file = sweep.unneeded; file < sweep.unneeded + sweep.count; file++) {
        if (is_in_inner_table(&sweep, file->name)) continue;
        if (vacuum->preview) vacuum->preview(file->name);
        vacuum->bytes += file->size;
        sweep.unneeded[vacuum->files++] = *file;
    }
    return vacuum->preview || storage_for(storage, (size_t)vacuum->files, remove_file, &sweep, err);
}
