/*
 * A note beside the manifests says which version they have reached. The commits after it are applied to the manifests
 * of their partitions, which gives the same result when it is done twice, or when Spark has done it already.
 */
#include "connectors/delta/write/manifest.h"

#include "connectors/common/lake/partition.h"
#include "connectors/common/lake/partition_values.h"
#include "connectors/delta/json.h"
#include "connectors/delta/protocol.h"
#include "connectors/delta/write/action_text.h"
#include "connectors/delta/write/hadoop_checksum.h"
#include "core/base/crash_point.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"
#include "core/os/fs.h"

#include <pthread.h>

#define FOLDER "_symlink_format_manifest"
#define NOTE FOLDER "/_weir_version" /* Readers skip a name that starts with an underscore. */
#define MAX_NOTE_SIZE 4096
/* Two processes that write one manifest at once can lose an edit, so all are compared with the log this often. */
#define REVIEW_INTERVAL_MS (US_PER_DAY / US_PER_MS)
/* The memory that an edit takes, beside two copies of its line. */
#define EDIT_BYTES 128

/* What is to change in one manifest. */
struct manifest {
    struct name_index keys; /* Of the lines. */
    struct edit {
        const char *line;
        int64_t version;
        bool is_live, is_listed;
    } * edits;
};

struct update {
    const struct delta_snapshot *snapshot;
    const char *root;
    int64_t version, reviewed_ms; /* As in the note. */
    struct arena *scratch;

    struct name_index names; /* Of the manifests. Its arena holds them too. */
    struct manifest *manifests;
    bool is_review;      /* The edits are all of the live files, so other lines go. */
    bool is_lost;        /* A commit cannot be applied. */
    size_t bytes;        /* Of a review's edits. */
    size_t pass, passes; /* A review takes a share of the manifests at a time. */
};

/* Editing */

/* Spark may call the same store `s3a`. */
static struct str key_of(struct str line) {
    const char *colon = memchr(line.data, ':', line.length);
    return colon ? (struct str){colon, line.length - (size_t)(colon - line.data)} : line;
}

static const char *line_of(const struct update *update, const struct lake_file *file) {
    const char *name = lake_path_decode(update->scratch, file->path);
    if (name[0] != '/' && !strstr(name, "://")) name = arena_printf(update->scratch, "%s/%s", update->root, name);
    return name[0] == '/' ? arena_printf(update->scratch, "file:%s", name) : name;
}

static struct str manifest_of(const struct update *update, const struct lake_file *file) {
    struct delta_names columns = update->snapshot->metadata->partition_columns;
    struct buffer name = {.arena = update->scratch};
    buffer_append_text(&name, FOLDER "/");
    for (size_t i = 0; i < columns.count; i++) {
        const char *value = lake_partition_find(file->partition_values, columns.items[i]);
        partition_escape(&name, str_of(columns.items[i]));
        buffer_append_char(&name, '=');
        if (value && *value)
            partition_escape(&name, str_of(value));
        else
            buffer_append_text(&name, NULL_PARTITION);
        buffer_append_char(&name, '/');
    }
    buffer_append_text(&name, "manifest");
    return buffer_str(&name);
}

static bool is_in_pass(const struct update *update, struct str name) {
    return !update->is_review || hash_bytes(name) % update->passes == update->pass;
}

static struct manifest *find_manifest(struct update *update, struct str name) {
    struct arena *arena = update->names.arena;
    size_t known = update->names.count, number = name_index_add(&update->names, name);
    if (number == known) ARENA_PUSH(arena, update->manifests, known, (struct manifest){{arena}});
    return &update->manifests[number];
}

static void add_edit(struct update *update, const struct lake_file *file, bool is_live) {
    arena_reset(update->scratch);
    struct str name = manifest_of(update, file);
    if (!is_in_pass(update, name)) return;
    struct manifest *manifest = find_manifest(update, name);
    struct arena *arena = update->names.arena;
    const char *line = line_of(update, file);
    size_t known = manifest->keys.count, number = name_index_add(&manifest->keys, key_of(str_of(line)));
    if (number == known) ARENA_PUSH(arena, manifest->edits, known, (struct edit){arena_strdup(arena, line), -1});
    struct edit *edit = &manifest->edits[number];
    /* A commit may both remove a file and add it. */
    edit->is_live = is_live || (edit->is_live && edit->version == update->version);
    edit->version = update->version;
}

static bool write_manifest(void *context, size_t index, struct error *err) {
    const struct update *update = context;
    struct manifest *manifest = &update->manifests[index];
    struct storage *storage = update->snapshot->storage;
    const char *name = update->names.names[index].data;
    AUTO_BUFFER struct buffer old = {0}, text = {0};
    bool found;
    if (!storage_get(storage, name, budget_largest_item(), &old, &found, err)) return false;
    for (struct str lines = buffer_str(&old), line; str_take_line(&lines, &line);) {
        bool is_edited = name_index_has(&manifest->keys, key_of(line));
        struct edit *edit = is_edited ? &manifest->edits[name_index_add(&manifest->keys, key_of(line))] : NULL;
        if (edit ? edit->is_live && !edit->is_listed : !update->is_review)
            buffer_printf(&text, "%.*s\n", STR_ARGS(line));
        if (edit) edit->is_listed = true;
    }
    for (const struct edit *edit = manifest->edits; edit < manifest->edits + manifest->keys.count; edit++)
        if (edit->is_live && !edit->is_listed) buffer_printf(&text, "%s\n", edit->line);
    if (!text.length && update->snapshot->schema->partition_count) return hadoop_file_remove(storage, name, err);
    if (found && str_equal(buffer_str(&old), buffer_str(&text))) return true;
    return hadoop_checksum_remove(storage, name, err) && storage_put(storage, name, buffer_str(&text), err);
}

static void forget_edits(struct update *update) {
    arena_reset(update->names.arena);
    update->names = (struct name_index){update->names.arena};
    update->manifests = NULL;
}

static size_t most_edit_bytes(void) { return budget_share(8, SIZE_MAX); }

/* The note */

/* A table that was moved, replaced or partitioned anew needs all of its manifests again. */
static int64_t identity_of(const struct update *update) {
    const struct delta_metadata *metadata = update->snapshot->metadata;
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s %s ", update->root, metadata->id);
    delta_names_append(&text, metadata->partition_columns);
    return (int64_t)(hash_bytes(buffer_str(&text)) >> 1);
}

static bool read_note(struct update *update, struct error *err) {
    struct buffer text = {.arena = update->scratch};
    struct str json = {0};
    bool found;
    if (!storage_get(update->snapshot->storage, NOTE, MAX_NOTE_SIZE, &text, &found, err)) return false;
    json_parse(update->scratch, buffer_str(&text), &json);
    update->version = json_member_count(update->scratch, json, "version");
    update->reviewed_ms = json_member_count(update->scratch, json, "reviewed");
    update->is_lost = update->version < 0 || json_member_count(update->scratch, json, "table") != identity_of(update) ||
                      lake_now_ms() - update->reviewed_ms > REVIEW_INTERVAL_MS;
    if (update->is_lost || update->snapshot->schema->partition_count) return true;
    /* Somebody may have deleted it. A partition without a manifest, however, is usually a new one. */
    struct storage_entry entry;
    if (!storage_stat(update->snapshot->storage, FOLDER "/manifest", &entry, &found, err)) return false;
    update->is_lost = !found;
    return true;
}

static bool write_note(const struct update *update, struct error *err) {
    CRASH_POINT("delta_manifests_written");
    AUTO_FREE char *text = mem_printf("{\"version\":%" PRId64 ",\"table\":%" PRId64 ",\"reviewed\":%" PRId64 "}\n",
                                      update->version, identity_of(update), update->reviewed_ms);
    return storage_put(update->snapshot->storage, NOTE, str_of(text), err);
}

/* A review of all manifests */

static bool measure_file(void *context, const struct lake_file *file, struct error *err) {
    (void)err;
    struct update *update = context;
    update->bytes += EDIT_BYTES + 2 * (strlen(update->root) + strlen(file->path));
    return true;
}

static bool note_live_file(void *update, const struct lake_file *file, struct error *err) {
    (void)err;
    add_edit(update, file, true);
    return true;
}

static bool remove_if_stale(void *context, const struct storage_entry *entry, struct error *err) {
    const struct update *update = context;
    struct str name = str_of(entry->name);
    return strcmp(path_name(entry->name), "manifest") != 0 || !is_in_pass(update, name) ||
           name_index_has(&update->names, name) || hadoop_file_remove(update->snapshot->storage, entry->name, err);
}

static bool review(struct update *update, struct error *err) {
    const struct delta_snapshot *snapshot = update->snapshot;
    struct storage *storage = snapshot->storage;
    const struct storage_listing listing = {FOLDER, .recursive = true, .visit = remove_if_stale, .context = update};
    update->is_review = true;
    update->version = snapshot->version;
    update->reviewed_ms = lake_now_ms();
    update->bytes = 0;
    /* Without the note, a review that is cut short is made again. */
    if (!storage_remove(storage, NOTE, err) || !delta_list_files(storage, snapshot->version, measure_file, update, err))
        return false;
    update->passes = snapshot->schema->partition_count ? update->bytes / most_edit_bytes() + 1 : 1;
    for (update->pass = 0; update->pass < update->passes; update->pass++) {
        forget_edits(update);
        if (!snapshot->schema->partition_count) find_manifest(update, STR(FOLDER "/manifest"));
        if (!delta_list_files(storage, snapshot->version, note_live_file, update, err) ||
            !storage_for(storage, update->names.count, write_manifest, update, err) ||
            !storage_list(storage, &listing, err))
            return false;
    }
    update->is_review = update->is_lost = false;
    return write_note(update, err);
}

/* Following the log */

static bool note_action(void *context, const struct delta_action *action, struct error *err) {
    (void)err;
    struct update *update = context;
    struct delta_names columns = update->snapshot->metadata->partition_columns;
    if (action->kind == DELTA_METADATA)
        update->is_lost |= !delta_names_equal(action->metadata.partition_columns, columns);
    if (action->kind != DELTA_ADD && action->kind != DELTA_REMOVE) return true;
    /* Older writers leave a removed file's partition out. */
    update->is_lost |=
        (columns.count && !action->file.partition_values.count) || arena_used(update->names.arena) > most_edit_bytes();
    if (!update->is_lost) add_edit(update, &action->file, action->kind == DELTA_ADD);
    return true;
}

/* Gathers the edits of the commits after `update->version`. That becomes the last of them. */
static bool read_commits(struct update *update, struct error *err) {
    forget_edits(update);
    for (bool found = true; found && !update->is_lost;) {
        update->version++;
        if (!delta_commit_visit(update->snapshot->storage, update->version, note_action, update, &found, err))
            return false;
        update->is_lost |= !found && update->version <= update->snapshot->version;
        if (!found) update->version--;
    }
    return true;
}

static bool wants_manifests(const struct delta_snapshot *snapshot) {
    return snapshot->version >= 0 && delta_property_flag(snapshot->metadata, DELTA_MANIFESTS, false);
}

/* It ends only when the log has nothing new, since it may have overwritten what a later commit's writer did. */
static bool follow_log(struct update *update, struct error *err) {
    struct storage *storage = update->snapshot->storage;
    AUTO_SNAPSHOT struct delta_snapshot *latest = NULL;
    if (!read_note(update, err)) return false;
    for (;;) {
        if (update->is_lost) {
            delta_snapshot_free(latest);
            update->snapshot = latest = delta_snapshot_load(storage, DELTA_LATEST, err);
            if (latest && !wants_manifests(latest)) return true;
            if (!latest || !review(update, err)) return false;
        }
        int64_t start = update->version;
        if (!read_commits(update, err)) return false;
        if (update->is_lost) continue;
        if (update->version == start) return true;
        if (!storage_for(storage, update->names.count, write_manifest, update, err) || !write_note(update, err))
            return false;
    }
}

bool delta_manifest_update(const struct delta_snapshot *snapshot, struct error *err) {
    if (!wants_manifests(snapshot)) return true;
    if (!delta_check_writable(snapshot, err)) return false;
    AUTO_ARENA struct arena *arena = arena_new(), *scratch = arena_new();
    AUTO_FREE char *root = storage_path(snapshot->storage, "");
    struct update update = {snapshot, root, .scratch = scratch, .names = {arena}};
    /* A sink and its compaction commit from two threads. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool done = follow_log(&update, err);
    pthread_mutex_unlock(&lock);
    return done || error_prefix(err, "the table has version %" PRId64 ", but its manifests could not follow",
                                snapshot->version);
}
