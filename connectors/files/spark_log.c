#include "connectors/files/spark_log.h"

#include "connectors/common/lake/table.h"
#include "connectors/files/stamp.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"
#include "core/json/json_read.h"
#include "core/os/clock.h"
#include "core/text/number_text.h"

#include <inttypes.h>
#include <stdlib.h>

/* A compacted batch may have gigabytes. This also bounds a line. */
#define STEP (INT64_C(1) << 20)
/* Spark renames a batch's file into place, but a copy of the folder may be under way. */
#define COPY_PATIENCE_US (10 * US_PER_SECOND)

struct spark_log {
    struct arena *arena;
    const char *prefix;
    /* Hashes: of data files' names, and of the versions of the batches that were read. */
    struct name_index added, deleted, batches;
};

struct batches {
    struct arena *arena;
    struct batch_file {
        struct storage_entry entry;
        int64_t id;
    } * items;
    size_t count;
    int64_t compacted_id; /* The latest. */
};

struct spark_log *spark_log_new(const char *prefix) {
    struct arena *arena = arena_new();
    struct spark_log *log = ARENA_NEW(arena, struct spark_log);
    *log = (struct spark_log){arena, arena_strdup(arena, prefix), {arena}, {arena}, {arena}};
    return log;
}

void spark_log_free(struct spark_log *log) {
    if (log) arena_free(log->arena);
}

static struct str key_of(const uint64_t *hash) { return (struct str){(const char *)hash, sizeof *hash}; }

bool spark_log_has(const struct spark_log *log, const char *name) {
    uint64_t hash = hash_bytes(str_of(name));
    return name_index_has(&log->added, key_of(&hash)) && !name_index_has(&log->deleted, key_of(&hash));
}

/*
 * An entry has the whole URL at which Spark wrote, and the folder may since have been copied or mounted elsewhere.
 * Below it, Spark makes only `key=value` folders. The sink's own folder may be named so too, so every name that the URL
 * could stand for is kept.
 */
static void add_path(struct name_index *names, const char *path) {
    const char *end = path + strlen(path);
    for (bool is_file = true; end >= path; is_file = false) {
        const char *start = end;
        while (start > path && start[-1] != '/') start--;
        if (!is_file && !memchr(start, '=', (size_t)(end - start))) break;
        uint64_t hash = hash_bytes(str_of(start));
        name_index_add(names, key_of(&hash));
        if (start == path) break;
        end = start - 1;
    }
}

/* `entry` is a STRUCT of `path` and `action`, with one slot. */
static bool take_line(struct spark_log *log, struct str line, struct json_reader *reader, struct column *entry,
                      struct arena *arena) {
    if (!line.length) return true;
    column_set_null(entry, 0);
    if (json_read(reader, line, entry, 0) != JSON_READ || !entry->children[0].valid[0]) return false;
    struct str path = entry->children[0].str[0];
    add_path(str_equal(entry->children[1].str[0], STR("delete")) ? &log->deleted : &log->added,
             lake_path_decode(arena, arena_strndup(arena, path.data, path.length)));
    return true;
}

/* `*bad_line` is the number of the first line that is not what Spark writes, or 0. */
static bool take_lines(struct spark_log *log, struct storage_file *file, int64_t size, int64_t *bad_line,
                       struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct field fields[] = {{"path", type_of(TYPE_STRING)}, {"action", type_of(TYPE_STRING)}};
    *bad_line = !size;
    for (int64_t offset = 0, number = 1; offset < size && !*bad_line; arena_reset(arena)) {
        size_t length = (size_t)MIN(STEP, size - offset);
        char *bytes = arena_alloc(arena, length);
        if (!storage_read_at(file, bytes, length, offset, err)) return false;
        const char *last = offset + STEP < size ? memrchr(bytes, '\n', length) : NULL;
        struct str rest = {bytes, last ? (size_t)(last + 1 - bytes) : length};
        offset += (int64_t)rest.length;
        struct column *entry = column_new(arena, type_struct(arena, fields, COUNT_OF(fields)), 1);
        struct json_reader *reader = json_reader_new(arena, entry->type, &(struct json_read_options){0});
        for (struct str line; !*bad_line && str_take_line(&rest, &line); number++)
            if (number == 1 ? !str_equal(line, STR("v1")) : !take_line(log, line, reader, entry, arena))
                *bad_line = number;
    }
    return true;
}

static bool read_batch(struct spark_log *log, struct storage *storage, const struct storage_entry *entry,
                       struct error *err) {
    uint64_t version = stamp_hash(str_of(entry->name), stamp_of_entry(entry));
    if (name_index_has(&log->batches, key_of(&version))) return true;
    int64_t bad_line = 0;
    struct storage_file *file = storage_file_open_entry(storage, entry, err);
    bool read = file && take_lines(log, file, entry->size, &bad_line, err);
    storage_file_close(file);
    /* It was deleted after a newer compaction. */
    if (!read && err->kind == ERR_DATA) err->kind = ERR_TRANSIENT;
    if (!read) return false;
    if (!bad_line) {
        name_index_add(&log->batches, key_of(&version));
        return true;
    }
    AUTO_FREE char *path = storage_path(storage, entry->name);
    bool is_recent = llabs(clock_wall_us() - entry->modified_us) < COPY_PATIENCE_US;
    return error_set(err, is_recent ? ERR_TRANSIENT : ERR_FATAL,
                     "line %" PRId64 " of %s is not what Spark's file sink writes, so it is not known which files are "
                     "committed; restore that file, or remove " SPARK_LOG_NAME " to read every file",
                     bad_line, path);
}

static bool note_batch(void *context, const struct storage_entry *entry, struct error *err) {
    (void)err;
    struct batches *batches = context;
    const char *base = strrchr(entry->name, '/') + 1;
    struct str digits = {base, strspn(base, "0123456789")};
    bool is_compacted = strcmp(base + digits.length, ".compact") == 0;
    struct batch_file batch = {*entry};
    if ((base[digits.length] && !is_compacted) || !int64_parse(digits, &batch.id)) return true;
    batch.entry.name = arena_strdup(batches->arena, entry->name);
    if (is_compacted) batches->compacted_id = MAX(batches->compacted_id, batch.id);
    ARENA_PUSH(batches->arena, batches->items, batches->count, batch);
    return true;
}

bool spark_log_read(struct spark_log *log, struct storage *storage, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct batches batches = {arena};
    struct storage_listing listing = {arena_printf(arena, "%s" SPARK_LOG_NAME, log->prefix), .visit = note_batch,
                                      .context = &batches};
    if (!storage_list(storage, &listing, err)) return false;
    for (size_t i = 0; i < batches.count; i++)
        if (batches.items[i].id >= batches.compacted_id && !read_batch(log, storage, &batches.items[i].entry, err))
            return false;
    return true;
}
