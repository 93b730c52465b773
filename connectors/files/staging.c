#include "connectors/files/staging.h"

#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Writes that are this large, and aligned, let the kernel handle the file in few large pages. */
#define WRITE_SIZE ((size_t)512 << 10)
#define MAX_BUFFERED ((size_t)8 << 20)
/* The disk starts on each stretch this long while the batch still runs, which keeps the final fsync short. */
#define WRITE_BACK_SIZE ((int64_t)4 << 20)

struct staged_file {
    size_t number;
    struct buffer waiting;
    int64_t size, written_back;
    bool created;
};

static bool close_file(struct staging *staging, struct error *err) {
    if (!staging->open_file) return true;
    bool closed =
        staging->fd < 0 || close(staging->fd) == 0 || error_system(err, errno, "cannot write %s", staging->open_path);
    mem_free(staging->open_path);
    staging->open_file = NULL;
    return closed;
}

static bool open_file(struct staging *staging, struct staged_file *file, struct error *err) {
    if (staging->open_file == file) return true;
    if (cancel_is_set(staging->outbox->context->stopping)) return error_cancelled(err);
    if (!close_file(staging, err)) return false;
    char *path = staging->open_path = outbox_staged_path(staging->outbox, staging->marker, file->number);
    staging->open_file = file;
    if (!file->created) {
        file->created = true;
        staging->fd = outbox_create(staging->outbox, path, err);
        return staging->fd >= 0;
    }
    staging->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return staging->fd >= 0 || error_system(err, errno, "cannot open %s", path);
}

/* Only a hint, so its result does not matter: fsync reports any failure. */
static void start_write_back(const struct staging *staging, struct staged_file *file) {
    (void)sync_file_range(staging->fd, file->written_back, file->size - file->written_back, SYNC_FILE_RANGE_WRITE);
    file->written_back = file->size;
}

/* Writes what is waiting, and then `more`. */
static bool write_out(struct staging *staging, struct staged_file *file, struct str more, struct error *err) {
    if (!open_file(staging, file, err) ||
        !fs_write(staging->fd, file->waiting.data, file->waiting.length, staging->open_path, err) ||
        !fs_write(staging->fd, more.data, more.length, staging->open_path, err))
        return false;
    file->size += (int64_t)(file->waiting.length + more.length);
    file->waiting.length = 0;
    if (file->size - file->written_back >= WRITE_BACK_SIZE) start_write_back(staging, file);
    return true;
}

static void keep(struct staging *staging, struct staged_file *file, struct str bytes) {
    staging->buffered -= file->waiting.capacity;
    buffer_append(&file->waiting, bytes.data, bytes.length);
    staging->buffered += file->waiting.capacity;
}

bool staging_append(struct staging *staging, struct str folder, struct str bytes, struct error *err) {
    if (!staging->folders.arena) staging->folders.arena = arena_new();
    struct arena *arena = staging->folders.arena;
    size_t count = staging->folders.count, number = name_index_add(&staging->folders, folder);
    if (number == count) {
        ARENA_PUSH(arena, staging->files, count, ARENA_NEW(arena, struct staged_file));
        staging->files[number]->number = number;
        keep(staging, staging->files[number], staging->header);
    }
    struct staged_file *file = staging->files[number];
    size_t end = (size_t)file->size + file->waiting.length, room = WRITE_SIZE - end % WRITE_SIZE;
    if (bytes.length >= room) {
        size_t rest = (end + bytes.length) % WRITE_SIZE;
        keep(staging, file, (struct str){bytes.data, room});
        if (!write_out(staging, file, (struct str){bytes.data + room, bytes.length - room - rest}, err)) return false;
        bytes = (struct str){bytes.data + bytes.length - rest, rest};
    }
    keep(staging, file, bytes);
    if (staging->buffered <= MAX_BUFFERED) return true;
    for (size_t i = 0; i < count; i++) {
        if (staging->files[i]->waiting.length && !write_out(staging, staging->files[i], STR(""), err)) return false;
        buffer_free(&staging->files[i]->waiting);
    }
    staging->buffered = 0;
    return true;
}

bool staging_finish(struct staging *staging, const char *extension, struct buffer *receipt, struct error *err) {
    size_t count = staging->folders.count;
    if (count == 0) return true;
    buffer_append(receipt, extension, strlen(extension) + 1);
    for (size_t i = 0; i < count; i++) {
        if (!write_out(staging, staging->files[i], STR(""), err)) return false;
        start_write_back(staging, staging->files[i]);
        buffer_append(receipt, staging->folders.names[i].data, staging->folders.names[i].length + 1);
    }
    CRASH_POINT("files_written");
    return close_file(staging, err);
}

void staging_clear(struct staging *staging) {
    struct error ignored;
    close_file(staging, &ignored);
    for (size_t i = 0; i < staging->folders.count; i++) buffer_free(&staging->files[i]->waiting);
    if (staging->folders.arena) arena_free(staging->folders.arena);
    *staging = (struct staging){.outbox = staging->outbox, .header = staging->header};
}
