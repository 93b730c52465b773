#include "connectors/files/seen.h"

#include "connectors/files/fields.h"
#include "connectors/files/tail.h"
#include "core/base/hash.h"
#include "core/base/memory.h"

#include <endian.h>
#include <stdlib.h>

#define PREFIX "f/"
#define RETIRED_PREFIX "g/"
#define INODE_PREFIX "i/"
#define RECORDS_PER_STEP 512

enum { FIELD_COUNT = 4, OPTIONAL_COUNT = 3 };

static struct str key_of(struct buffer *key, const char *prefix, const char *name) {
    buffer_append_text(key, prefix);
    buffer_append_text(key, name);
    return buffer_str(key);
}

static bool decode(struct str key, struct str value, struct seen_file *file, struct error *err) {
    uint64_t fields[FIELD_COUNT + OPTIONAL_COUNT] = {0};
    if (!fields_take(key, &value, fields, FIELD_COUNT, err)) return false;
    for (size_t i = FIELD_COUNT; i < COUNT_OF(fields) && value.length; i++)
        if (!fields_take(key, &value, &fields[i], 1, err)) return false;
    *file = (struct seen_file){
        {(int64_t)fields[0], (int64_t)fields[1], fields[2]}, fields[3], (int64_t)fields[4], fields[5], fields[6]};
    return true;
}

static bool get_record(struct kv kv, const char *prefix, const char *name, struct seen_file *file, bool *found,
                       struct error *err) {
    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer value = {0};
    if (!kv_get(kv, key_of(&key, prefix, name), &value, found, err)) return false;
    return !*found || decode(buffer_str(&key), buffer_str(&value), file, err);
}

static bool put_record(struct kv kv, const char *prefix, const char *name, struct seen_file file, struct error *err) {
    const uint64_t fields[] = {(uint64_t)file.stamp.size,
                               (uint64_t)file.stamp.modified_ns,
                               file.stamp.inode,
                               file.head_hash,
                               (uint64_t)file.gone_us,
                               file.is_unread,
                               file.is_damaged};
    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer value = {0};
    fields_append(&value, fields, FIELD_COUNT + (file.is_damaged ? 3 : file.is_unread ? 2 : file.gone_us != 0));
    return kv_put(kv, key_of(&key, prefix, name), buffer_str(&value), err);
}

bool seen_get(struct kv kv, const char *name, struct seen_file *file, bool *found, struct error *err) {
    return get_record(kv, PREFIX, name, file, found, err);
}

bool seen_get_retired(struct kv kv, const char *name, struct seen_file *file, bool *found, struct error *err) {
    return get_record(kv, RETIRED_PREFIX, name, file, found, err);
}

static struct str inode_key_of(struct buffer *key, uint64_t inode) {
    uint64_t ordered = htobe64(inode);
    buffer_append_text(key, INODE_PREFIX);
    buffer_append(key, &ordered, sizeof ordered);
    return buffer_str(key);
}

bool seen_find_inode(struct kv kv, uint64_t inode, struct buffer *name, struct seen_file *file, bool *found,
                     struct error *err) {
    AUTO_BUFFER struct buffer key = {0};
    if (!kv_get(kv, inode_key_of(&key, inode), name, found, err)) return false;
    return !*found || seen_get(kv, buffer_text(name), file, found, err);
}

static bool index_inode(struct kv kv, const char *name, uint64_t inode, struct error *err) {
    AUTO_BUFFER struct buffer key = {0};
    return kv_put(kv, inode_key_of(&key, inode), str_of(name), err);
}

/* Takes the record `name` out of the index, unless a later file has its inode by now. */
static bool unindex(struct kv kv, const char *name, struct error *err) {
    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer indexed = {0};
    struct seen_file file = {0};
    bool found;
    if (!seen_get(kv, name, &file, &found, err)) return false;
    if (found && !kv_get(kv, inode_key_of(&key, file.stamp.inode), &indexed, &found, err)) return false;
    return !found || !str_equal(buffer_str(&indexed), str_of(name)) || kv_delete(kv, buffer_str(&key), err);
}

bool seen_put(struct kv kv, const char *name, struct seen_file file, struct error *err) {
    /*
     * A file that is gone must not take its inode back from the one that has it now. The entry of a file that this one
     * replaces stays, since looking for it would cost every new file a search.
     */
    if (!file.gone_us && !index_inode(kv, name, file.stamp.inode, err)) return false;
    return put_record(kv, PREFIX, name, file, err);
}

bool seen_forget(struct kv kv, const char *name, struct error *err) {
    AUTO_BUFFER struct buffer key = {0};
    return unindex(kv, name, err) && kv_delete(kv, key_of(&key, PREFIX, name), err);
}

bool seen_retire(struct kv kv, const char *name, struct seen_file file, struct error *err) {
    file.gone_us = 0;
    return seen_forget(kv, name, err) && put_record(kv, RETIRED_PREFIX, name, file, err);
}

void seen_list_add(struct seen_list *list, struct str name, struct seen_file file) {
    if (!list->arena) list->arena = arena_new();
    ARENA_PUSH(list->arena, list->items, list->count,
               (struct named_file){arena_strndup(list->arena, name.data, name.length), file});
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct named_file *)a)->name, ((const struct named_file *)b)->name);
}

bool seen_list_put(struct kv kv, struct seen_list *list, struct error *err) {
    if (list->count) qsort(list->items, list->count, sizeof *list->items, by_name);
    bool good = true;
    for (size_t i = 0; good && i < list->count; i++) good = seen_put(kv, list->items[i].name, list->items[i].file, err);
    seen_list_free(list);
    return good;
}

void seen_list_free(struct seen_list *list) {
    arena_free(list->arena);
    *list = (struct seen_list){0};
}

struct seen_scan {
    seen_visitor *visit;
    void *context;
};

static bool visit_record(void *context, struct str key, struct str value, struct error *err) {
    const struct seen_scan *scan = context;
    struct seen_file file = {0};
    if (!decode(key, value, &file, err)) return false;
    scan->visit(scan->context, (struct str){key.data + strlen(PREFIX), key.length - strlen(PREFIX)}, file);
    return true;
}

bool seen_scan(struct kv kv, struct buffer *cursor, size_t limit, seen_visitor *visit, void *context, bool *done,
               struct error *err) {
    if (!kv_scan_step(kv, STR(PREFIX), cursor, limit, visit_record, &(struct seen_scan){visit, context}, err))
        return false;
    *done = cursor->length == 0;
    return true;
}

static bool note_key(void *found, struct str key, struct str value, struct error *err) {
    (void)key, (void)value, (void)err;
    return *(bool *)found = true;
}

static void add_to_list(void *list, struct str name, struct seen_file file) { seen_list_add(list, name, file); }

/* Of the records that have had one inode, only the newest can be of a file that is still there. */
static bool index_if_newest(struct kv kv, const struct named_file *record, struct error *err) {
    AUTO_BUFFER struct buffer name = {0};
    struct stamp stamp = record->file.stamp;
    struct seen_file other = {0};
    bool found;
    if (!seen_find_inode(kv, stamp.inode, &name, &other, &found, err)) return false;
    return (found && other.stamp.modified_ns > stamp.modified_ns) || index_inode(kv, record->name, stamp.inode, err);
}

bool seen_migrate(struct kv kv, struct error *err) {
    AUTO_BUFFER struct buffer cursor = {0};
    bool done = false;
    if (!kv_scan_step(kv, STR(INODE_PREFIX), &cursor, 1, note_key, &done, err)) return false;
    while (!done) {
        CLEANUP(seen_list_free) struct seen_list list = {0};
        if (!seen_scan(kv, &cursor, RECORDS_PER_STEP, add_to_list, &list, &done, err)) return false;
        for (size_t i = 0; i < list.count; i++)
            if (!index_if_newest(kv, &list.items[i], err)) return false;
    }
    return true;
}

struct summary {
    size_t count;
    int64_t newest_ns;
    struct buffer newest_name;
};

static void summarize(void *context, struct str name, struct seen_file file) {
    struct summary *summary = context;
    if (summary->count++ > 0 && file.stamp.modified_ns < summary->newest_ns) return;
    summary->newest_ns = file.stamp.modified_ns;
    summary->newest_name.length = 0;
    buffer_append(&summary->newest_name, name.data, name.length);
}

bool seen_describe(struct kv kv, struct buffer *out, struct error *err) {
    struct summary summary = {0};
    bool scanned = kv_scan(kv, STR(PREFIX), visit_record, &(struct seen_scan){summarize, &summary}, err);
    buffer_printf(out, "files seen: %zu\n", summary.count);
    if (summary.count) buffer_printf(out, "newest: %s\n", buffer_text(&summary.newest_name));
    buffer_free(&summary.newest_name);
    return scanned;
}

static bool has_same_head(struct seen_file file, int fd) {
    size_t length = (size_t)MIN(file.stamp.size, HEAD_SIZE);
    AUTO_FREE char *head = mem_alloc(length + 1);
    return read_whole(fd, head, length, 0) && hash_bytes((struct str){head, length}) == file.head_hash;
}

bool seen_unchanged(struct seen_file file, int fd, struct stamp stamp, bool same_contents) {
    if (stamp.size != file.stamp.size) return false;
    same_contents |= stamp.modified_ns == file.stamp.modified_ns;
    if (file.head_hash == 0) return same_contents;
    return (stamp.size <= HEAD_SIZE || same_contents) && has_same_head(file, fd);
}

bool seen_is_replaced(struct seen_file file, int fd) {
    return file.is_unread || (file.head_hash && !has_same_head(file, fd));
}
