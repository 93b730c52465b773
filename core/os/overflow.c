/* In the file, a buffer is a chain of stretches, each after a head that says where the next one is. */
#include "core/os/overflow.h"

#include "core/base/memory.h"
#include "core/os/fs.h"
#include "core/os/mutex.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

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
    int fd;
    int64_t end;
    char *name; /* For messages. */
};

struct overflow *overflow_new(struct room room) {
    struct overflow *overflow = mem_alloc(sizeof *overflow);
    *overflow = (struct overflow){room, PTHREAD_MUTEX_INITIALIZER, .fd = -1};
    return overflow;
}

void overflow_free(struct overflow *overflow) {
    if (!overflow) return;
    struct overflow_buffer *buffer;
    LIST_FOREACH(buffer, &overflow->in_memory, link) buffer_free(&buffer->waiting);
    fd_close(&overflow->fd);
    mem_free(overflow->name);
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

static bool open_file(struct overflow *overflow, struct error *err) {
    AUTO_FREE char *path = mem_printf("%s.overflow-XXXXXX", overflow->room.beside);
    if (!overflow->name) overflow->name = mem_printf("a temporary file beside %s", overflow->room.beside);
    overflow->fd = mkostemp(path, O_CLOEXEC);
    overflow->end = 0;
    return overflow->fd >= 0 ? fs_remove(path, err) : error_system(err, errno, "cannot create %s", overflow->name);
}

static bool write_at(const struct overflow *overflow, int64_t offset, struct str first, struct str second,
                     struct error *err) {
    const struct iovec parts[] = {{(void *)first.data, first.length}, {(void *)second.data, second.length}};
    ssize_t written = pwritev(overflow->fd, parts, COUNT_OF(parts), offset);
    return written == (ssize_t)(first.length + second.length) ||
           error_system(err, written < 0 ? errno : ENOSPC, "cannot write %s", overflow->name);
}

static bool write_stretch(struct overflow *overflow, struct overflow_buffer *buffer, struct str bytes,
                          struct error *err) {
    if (overflow->fd < 0 && !open_file(overflow, err)) return false;
    int64_t start = overflow->end;
    struct head head = {.length = bytes.length};
    if (!write_at(overflow, start, (struct str){(char *)&head, sizeof head}, bytes, err)) return false;
    if (!buffer->file_bytes) {
        buffer->first = start;
        overflow->spilled++;
    } else if (!write_at(overflow, buffer->last, (struct str){(char *)&start, sizeof start}, STR(""), err)) {
        return false;
    }
    buffer->last = start;
    buffer->file_bytes += bytes.length;
    overflow->end += (int64_t)(sizeof head + bytes.length);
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
    if (buffer->file_bytes && !--overflow->spilled) fd_close(&overflow->fd);
    *buffer = (struct overflow_buffer){0};
}

static bool read_at(const struct overflow *overflow, void *out, size_t length, int64_t offset, struct error *err) {
    ssize_t got = fs_read_at(overflow->fd, out, length, offset, overflow->name, err);
    return got == (ssize_t)length || (got >= 0 && error_system(err, EIO, "cannot read %s", overflow->name));
}

/* Appends the stretch at `*offset` to `out`, and moves on to the next. */
static bool read_stretch(const struct overflow *overflow, int64_t *offset, struct buffer *out, struct error *err) {
    struct head head;
    if (!read_at(overflow, &head, sizeof head, *offset, err) ||
        !read_at(overflow, buffer_reserve(out, head.length), head.length, *offset + (int64_t)sizeof head, err))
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
