#include "connectors/files/seen.h"

#include "core/fs.h"
#include "core/hash.h"
#include "core/memory.h"
#include "core/varint.h"

enum { FIELD_COUNT = 4 };

static struct str key_of(struct buffer *key, const char *name) {
    buffer_append_text(key, "f/");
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

bool seen_get(struct kv kv, const char *name, struct seen_file *file, bool *found, struct error *err) {
    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer value = {0};
    if (!kv_get(kv, key_of(&key, name), &value, found, err)) return false;
    if (!*found) return true;
    if (!is_record(buffer_str(&value)))
        return error_set(err, ERR_FATAL, "the checkpoint's record of the file %s is damaged; restore a backup", name);
    uint64_t fields[FIELD_COUNT];
    const char *in = value.data;
    for (size_t i = 0; i < FIELD_COUNT; i++) in = varint_get(in, &fields[i]);
    *file = (struct seen_file){{(int64_t)fields[0], (int64_t)fields[1], fields[2]}, fields[3]};
    return true;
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
