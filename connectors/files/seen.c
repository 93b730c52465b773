#include "connectors/files/seen.h"

#include "core/fs.h"
#include "core/hash.h"
#include "core/memory.h"
#include "core/varint.h"

#define PREFIX "f/"

enum { FIELD_COUNT = 4 };

static struct str key_of(struct buffer *key, const char *name) {
    buffer_append_text(key, PREFIX);
    buffer_append_text(key, name);
    return buffer_str(key);
}

/* Whether `value` starts with enough whole varints. */
static bool is_record(struct str value) {
    size_t fields = 0, size = 0;
    for (size_t i = 0; i < value.length && fields < FIELD_COUNT; i++) {
        if (++size > VARINT_MAX_SIZE) return false;
        if (value.data[i] & 0x80) continue;
        fields++;
        size = 0;
    }
    return fields == FIELD_COUNT;
}

static bool decode(struct str key, struct str value, struct seen_file *file, struct error *err) {
    if (!is_record(value))
        return error_set(err, ERR_FATAL, "the checkpoint's record '%.*s' is damaged; restore a backup", STR_ARGS(key));
    uint64_t fields[FIELD_COUNT];
    const char *in = value.data;
    for (size_t i = 0; i < FIELD_COUNT; i++) in = varint_get(in, &fields[i]);
    *file = (struct seen_file){{(int64_t)fields[0], (int64_t)fields[1], fields[2]}, fields[3]};
    return true;
}

bool seen_get(struct kv kv, const char *name, struct seen_file *file, bool *found, struct error *err) {
    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer value = {0};
    if (!kv_get(kv, key_of(&key, name), &value, found, err)) return false;
    return !*found || decode(buffer_str(&key), buffer_str(&value), file, err);
}

bool seen_put(struct kv kv, const char *name, struct seen_file file, struct error *err) {
    const uint64_t fields[FIELD_COUNT] = {(uint64_t)file.stamp.size, (uint64_t)file.stamp.modified_ns, file.stamp.inode,
                                          file.head_hash};
    char value[FIELD_COUNT * VARINT_MAX_SIZE], *end = value;
    for (size_t i = 0; i < FIELD_COUNT; i++) end = varint_put(end, fields[i]);
    AUTO_BUFFER struct buffer key = {0};
    return kv_put(kv, key_of(&key, name), (struct str){value, (size_t)(end - value)}, err);
}

bool seen_forget(struct kv kv, const char *name, struct error *err) {
    AUTO_BUFFER struct buffer key = {0};
    return kv_delete(kv, key_of(&key, name), err);
}

struct summary {
    size_t count;
    int64_t newest_ns;
    struct buffer newest_key;
};

static bool summarize(void *context, struct str key, struct str value, struct error *err) {
    struct summary *summary = context;
    struct seen_file file = {0};
    if (!decode(key, value, &file, err)) return false;
    if (summary->count++ > 0 && file.stamp.modified_ns < summary->newest_ns) return true;
    summary->newest_ns = file.stamp.modified_ns;
    summary->newest_key.length = 0;
    buffer_append(&summary->newest_key, key.data, key.length);
    return true;
}

bool seen_describe(struct kv kv, struct buffer *out, struct error *err) {
    struct summary summary = {0};
    bool scanned = kv_scan(kv, STR(PREFIX), summarize, &summary, err);
    buffer_printf(out, "files seen: %zu\n", summary.count);
    if (summary.count) buffer_printf(out, "newest: %s\n", buffer_text(&summary.newest_key) + strlen(PREFIX));
    buffer_free(&summary.newest_key);
    return scanned;
}

bool seen_unchanged(struct seen_file file, int fd, struct stamp stamp, bool same_contents) {
    if (stamp.size != file.stamp.size) return false;
    same_contents |= stamp.modified_ns == file.stamp.modified_ns;
    if (file.head_hash == 0) return same_contents;
    if (stamp.size > HEAD_SIZE && !same_contents) return false;
    size_t length = (size_t)MIN(stamp.size, HEAD_SIZE);
    AUTO_FREE char *head = mem_alloc(length + 1);
    struct error ignored;
    return fs_read_at(fd, head, length, 0, "", &ignored) == (ssize_t)length &&
           hash_bytes((struct str){head, length}) == file.head_hash;
}
