/* In the file, a buffer is a chain of stretches, each after a head that says where the next one is. */
#include "core/os/overflow.h"

#include "core/base/memory.h"
#include "core/os/mutex.h"
#include "core/os/temp_file.h"

struct head {
    int64_t next;
    size_t length;
};

struct overflow {
    struct room room;
    pthread_mutex_t lock;
    LIST_HEAD(, overflow_buffer) in_memory;
    size_t memory;  /* Of those buffers. */
    size_t spilled; /* Buffers that have bytes in the file. With the last of them it is closed, to free its space. */
    struct temp_file file;
};

struct overflow *overflow_new(struct room room) {
    struct overflow *overflow = mem_alloc(sizeof *overflow);
    *overflow = (struct overflow){room, PTHREAD_MUTEX_INITIALIZER};
    return overflow;
}

void overflow_free(struct overflow *overflow) {
    if (!overflow) return;
    struct overflow_buffer *buffer;
    LIST_FOREACH(buffer, &overflow->in_memory, link) buffer_free(&buffer->waiting);
    temp_file_close(&overflow->file);
    mem_free(overflow);
}

static void release(void *overflow) { overflow_free(overflow); }

struct overflow *overflow_new_in(struct arena *owner, struct room room) {
    struct overflow *overflow = overflow_new(room);
    arena_on_free(owner, release, overflow);
    return overflow;
}

/* Only a listed buffer is counted, and may be written out by another's append. */
static void list(struct overflow *overflow, struct overflow_buffer *buffer) {
    if (!buffer->waiting.data) return;
    LIST_INSERT_HEAD(&overflow->in_memory, buffer, link);
    overflow->memory += buffer->waiting.capacity + ARENA_SLACK;
}

static void unlist(struct overflow *overflow, struct overflow_buffer *buffer) {
    if (!buffer->waiting.data) return;
    LIST_REMOVE(buffer, link);
    overflow->memory -= buffer->waiting.capacity + ARENA_SLACK;
}

static bool write_stretch(struct overflow *overflow, struct overflow_buffer *buffer, struct str bytes,
                          struct error *err) {
    struct temp_file *file = &overflow->file;
    if (!temp_file_open(file, overflow->room.beside, err)) return false;
    int64_t start = file->size;
    struct head head = {.length = bytes.length};
    if (!temp_file_write(file, start, (struct str){(char *)&head, sizeof head}, bytes, err)) return false;
    if (!buffer->file_bytes) {
        buffer->first = start;
        overflow->spilled++;
    } else if (!temp_file_write(file, buffer->last, (struct str){(char *)&start, sizeof start}, STR(""), err)) {
        return false;
    }
    buffer->last = start;
    buffer->file_bytes += bytes.length;
    return true;
}

static bool write_out(struct overflow *overflow, struct error *err) {
    for (struct overflow_buffer *buffer; (buffer = LIST_FIRST(&overflow->in_memory));) {
        if (!write_stretch(overflow, buffer, buffer_str(&buffer->waiting), err)) return false;
        unlist(overflow, buffer);
        buffer_free(&buffer->waiting);
    }
    return true;
}

bool overflow_append(struct overflow *overflow, struct overflow_buffer *buffer, struct str bytes, struct error *err) {
    if (!bytes.length) return true;
    HOLD_MUTEX(&overflow->lock);
    size_t most = overflow->room.beside ? room_bytes(overflow->room, INT32_MAX / 2) : SIZE_MAX;
    if (overflow->memory + bytes.length > most && !write_out(overflow, err)) return false;
    buffer->size += bytes.length;
    if (bytes.length > most) return write_stretch(overflow, buffer, bytes, err);
    unlist(overflow, buffer);
    buffer_append(&buffer->waiting, bytes.data, bytes.length);
    list(overflow, buffer);
    return true;
}

bool overflow_has_spilled(struct overflow *overflow, const struct overflow_buffer *buffer) {
    HOLD_MUTEX(&overflow->lock);
    return buffer->file_bytes > 0;
}

void overflow_clear(struct overflow *overflow, struct overflow_buffer *buffer) {
    HOLD_MUTEX(&overflow->lock);
    unlist(overflow, buffer);
    buffer_free(&buffer->waiting);
    if (buffer->file_bytes && !--overflow->spilled) temp_file_close(&overflow->file);
    *buffer = (struct overflow_buffer){0};
}

/* Appends the stretch at `*offset` to `out`, and moves on to the next. */
static bool read_stretch(const struct overflow *overflow, int64_t *offset, struct buffer *out, struct error *err) {
    struct head head;
    if (!temp_file_read(&overflow->file, *offset, &head, sizeof head, err) ||
        !temp_file_read(&overflow->file, *offset + (int64_t)sizeof head, buffer_reserve(out, head.length), head.length,
                        err))
        return false;
    out->length += head.length;
    *offset = head.next;
    return true;
}

static void under_lock(void (*change)(struct overflow *, struct overflow_buffer *), struct overflow *overflow,
                       struct overflow_buffer *buffer) {
    HOLD_MUTEX(&overflow->lock);
    change(overflow, buffer);
}

bool overflow_read(struct overflow *overflow, struct overflow_buffer *buffer, overflow_visitor *visit, void *context,
                   struct error *err) {
    under_lock(unlist, overflow, buffer);
    AUTO_BUFFER struct buffer stretch = {0};
    bool good = true;
    int64_t offset = buffer->first;
    for (size_t done = 0; good && done < buffer->file_bytes; done += stretch.length) {
        stretch.length = 0;
        good = read_stretch(overflow, &offset, &stretch, err) && visit(context, buffer_str(&stretch), err);
    }
    good = good && (!buffer->waiting.length || visit(context, buffer_str(&buffer->waiting), err));
    under_lock(list, overflow, buffer);
    return good;
}

bool overflow_take(struct overflow *overflow, struct overflow_buffer *buffer, struct buffer *out, struct error *err) {
    under_lock(unlist, overflow, buffer);
    struct buffer waiting = buffer->waiting;
    buffer->waiting = (struct buffer){0};
    if (!buffer->file_bytes && !out->arena) {
        *out = waiting;
        *buffer = (struct overflow_buffer){0};
        return true;
    }
    buffer_reserve(out, buffer->size);
    bool good = true;
    for (int64_t offset = buffer->first; good && out->length < buffer->file_bytes;)
        good = read_stretch(overflow, &offset, out, err);
    buffer_append(out, waiting.data, waiting.length);
    buffer_free(&waiting);
    overflow_clear(overflow, buffer);
    return good;
}
