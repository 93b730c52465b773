#include "connectors/files/tail.h"

#include "connectors/files/fields.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/resource.h>

#define PREFIX "t/"
/* The tails of all pipelines take at most one in so many of the process's descriptors. */
#define DESCRIPTOR_SHARE 4

static atomic_size_t kept_open_count;

enum { NUMBER, INODE, BORN, SIZE, LOST, ROTATED, OFFSET, LINES, READ, EDGE, FIELD_COUNT };

enum { COMPRESSED_SIZE, COMPRESSED_TIME, COMPRESSED_FIELD_COUNT };

static size_t head_length(int64_t offset) { return (size_t)MIN(offset, TAIL_HEAD_SIZE); }

static char *key_of(const struct tail *tail) { return mem_printf(PREFIX "%012" PRId64, tail->number); }

static void encode(const struct tail *tail, struct buffer *out) {
    const uint64_t fields[FIELD_COUNT] = {
        [NUMBER] = (uint64_t)tail->number,    [INODE] = tail->inode,
        [BORN] = (uint64_t)tail->born_ns,     [SIZE] = (uint64_t)tail->size,
        [LOST] = (uint64_t)tail->lost_us,     [ROTATED] = tail->rotated,
        [OFFSET] = (uint64_t)tail->at.offset, [LINES] = (uint64_t)tail->at.lines,
        [READ] = (uint64_t)tail->at.read_us,  [EDGE] = tail->at.edge_hash,
    };
    fields_append(out, fields, FIELD_COUNT);
    buffer_append(out, tail->at.head, head_length(tail->at.offset));
    buffer_append_text(out, tail->name);
    if (strcmp(tail->file, tail->name) == 0 && !tail->compressed.size) return;
    buffer_append_char(out, '\0');
    const uint64_t compressed[] = {[COMPRESSED_SIZE] = (uint64_t)tail->compressed.size,
                                   [COMPRESSED_TIME] = (uint64_t)tail->compressed.modified_ns};
    fields_append(out, compressed, COMPRESSED_FIELD_COUNT);
    buffer_append_text(out, tail->file);
}

static struct tail *append(struct tails *tails, struct tail tail) {
    tails->items = mem_resize(tails->items, (tails->count + 1) * sizeof(struct tail *));
    tails->last_number = MAX(tails->last_number, tail.number);
    struct tail *added = tails->items[tails->count++] = mem_alloc(sizeof tail);
    *added = tail;
    added->fd = -1;
    return added;
}

static bool decode(void *context, struct str key, struct str value, struct error *err) {
    uint64_t fields[FIELD_COUNT];
    if (!fields_take(key, &value, fields, FIELD_COUNT, err)) return false;
    size_t head = MIN(MIN(fields[OFFSET], TAIL_HEAD_SIZE), value.length);
    struct str name = {value.data + head, strnlen(value.data + head, value.length - head)}, file = name;
    uint64_t compressed[COMPRESSED_FIELD_COUNT] = {0};
    if (head + name.length < value.length) {
        file = (struct str){name.data + name.length + 1, value.length - head - name.length - 1};
        if (!fields_take(key, &file, compressed, COMPRESSED_FIELD_COUNT, err)) return false;
    }
    struct tail tail = {
        .number = (int64_t)fields[NUMBER],
        .name = mem_printf("%.*s", STR_ARGS(name)),
        .file = mem_printf("%.*s", STR_ARGS(file)),
        .compressed = {(int64_t)compressed[COMPRESSED_SIZE], (int64_t)compressed[COMPRESSED_TIME], fields[INODE]},
        .inode = fields[INODE],
        .born_ns = (int64_t)fields[BORN],
        .size = (int64_t)fields[SIZE],
        .lost_us = (int64_t)fields[LOST],
        .rotated = fields[ROTATED],
        .at = {(int64_t)fields[OFFSET], (int64_t)fields[LINES], (int64_t)fields[READ], fields[EDGE]}};
    bytes_put(tail.at.head, value.data, head);
    append(context, tail);
    return true;
}

bool tails_load(struct tails *tails, struct kv kv, struct error *err) {
    return kv_scan(kv, STR(PREFIX), decode, tails, err);
}

bool tails_may_keep_open(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && kept_open_count < limit.rlim_cur / DESCRIPTOR_SHARE;
}

void tail_keep_open(struct tail *tail, int fd) {
    kept_open_count += fd >= 0;
    kept_open_count -= tail->fd >= 0;
    fd_close(&tail->fd);
    tail->fd = fd;
}

static void tail_free(struct tail *tail) {
    tail_keep_open(tail, -1);
    mem_free(tail->file);
    mem_free(tail->name);
    mem_free(tail);
}

void tails_free(struct tails *tails) {
    for (size_t i = 0; i < tails->count; i++) tail_free(tails->items[i]);
    mem_free((void *)tails->items);
    *tails = (struct tails){0};
}

struct tail *tails_add(struct tails *tails, const char *name, const char *file) {
    return append(tails,
                  (struct tail){.number = tails->last_number + 1, .name = mem_strdup(name), .file = mem_strdup(file)});
}

bool tails_forget(struct tails *tails, size_t index, struct kv kv, struct error *err) {
    AUTO_FREE char *key = key_of(tails->items[index]);
    tail_free(tails->items[index]);
    tails->items[index] = tails->items[--tails->count];
    return kv_delete(kv, str_of(key), err);
}

bool tails_store(struct tails *tails, struct kv kv, struct error *err) {
    for (size_t i = 0; i < tails->count; i++) {
        struct tail *tail = tails->items[i];
        if (!tail->dirty || !tail->at.offset) continue;
        AUTO_FREE char *key = key_of(tail);
        AUTO_BUFFER struct buffer value = {0};
        encode(tail, &value);
        if (!kv_put(kv, str_of(key), buffer_str(&value), err)) return false;
        tail->dirty = false;
    }
    return true;
}

bool tails_describe(struct kv kv, struct buffer *out, struct error *err) {
    struct tails tails = {0};
    bool loaded = tails_load(&tails, kv, err);
    size_t before = out->length;
    for (size_t i = 0; i < tails.count; i++) {
        const struct tail *tail = tails.items[i];
        if (!tail->lost_us)
            buffer_printf(out, "%s: %" PRId64 " lines, %" PRId64 " bytes\n", tail->file, tail->at.lines,
                          tail->at.offset);
    }
    if (out->length == before) buffer_append_text(out, "no log is followed yet\n");
    tails_free(&tails);
    return loaded;
}

static bool replace_text(char **text, const char *with) {
    if (strcmp(*text, with) == 0) return false;
    mem_free(*text);
    *text = mem_strdup(with);
    return true;
}

void tail_rename(struct tail *tail, const char *name, const char *file) {
    bool has_new_name = replace_text(&tail->name, name);
    if (replace_text(&tail->file, file) || has_new_name) tail->rotated = tail->dirty = true;
}

bool read_whole(int fd, void *bytes, size_t length, int64_t offset) {
    struct error ignored;
    return fs_read_at(fd, bytes, length, offset, "", &ignored) == (ssize_t)length;
}

static bool hash_edge(int fd, int64_t offset, uint64_t *hash) {
    char edge[TAIL_EDGE_SIZE];
    size_t length = (size_t)MIN(offset, TAIL_EDGE_SIZE);
    if (!read_whole(fd, edge, length, offset - (int64_t)length)) return false;
    *hash = hash_bytes((struct str){edge, length});
    return true;
}

bool position_move(struct position *position, int fd, int64_t offset) {
    position->offset = offset;
    position->read_us = clock_wall_us();
    return read_whole(fd, position->head, head_length(offset), 0) && hash_edge(fd, offset, &position->edge_hash);
}

bool position_starts_like(const struct position *position, int fd, int64_t size) {
    char head[TAIL_HEAD_SIZE];
    size_t length = head_length(MIN(size, position->offset));
    return read_whole(fd, head, length, 0) && memcmp(head, position->head, length) == 0;
}

bool positions_start_alike(const struct position *a, const struct position *b) {
    return memcmp(a->head, b->head, head_length(MIN(a->offset, b->offset))) == 0;
}

bool position_holds(const struct position *position, int fd) {
    uint64_t hash;
    return position->offset == 0 || (position_starts_like(position, fd, position->offset) &&
                                     hash_edge(fd, position->offset, &hash) && hash == position->edge_hash);
}
