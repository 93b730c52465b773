#include "connectors/files/staging.h"

#include "core/crash_point.h"
#include "core/fs.h"
#include "core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define WRITE_SIZE ((size_t)32 << 10)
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
    if (atomic_load(staging->outbox->context->stopping)) return error_cancelled(err);
    if (!close_file(staging, err)) return false;
    char *path = staging->open_path = outbox_staged_path(staging->outbox, staging->mark, file->number);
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
    staging->buffered -= file->waiting.capacity;
    buffer_free(&file->waiting);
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
    if (file->waiting.length + bytes.length >= WRITE_SIZE) return write_out(staging, file, bytes, err);
    keep(staging, file, bytes);
    if (staging->buffered <= MAX_BUFFERED) return true;
    for (size_t i = 0; i < count; i++)
        if (staging->files[i]->waiting.length && !write_out(staging, staging->files[i], STR(""), err)) return false;
    return true;
}

bool staging_finish(struct staging *staging, const char *extension, struct buffer *receipt, struct error *err) {
    const struct outbox *outbox = staging->outbox;
    size_t count = staging->folders.count;
    if (count == 0) return true;
    /* All files are on their way to the disk before the first is waited for. */
    for (size_t i = 0; i < count; i++) {
        if (!write_out(staging, staging->files[i], STR(""), err)) return false;
        start_write_back(staging, staging->files[i]);
    }
    CRASH_POINT("files_written");
    buffer_append(receipt, extension, strlen(extension) + 1);
    for (size_t i = 0; i < count; i++) {
        if (!open_file(staging, staging->files[i], err) || !fs_finish(&staging->fd, staging->open_path, err))
            return false;
        if (!outbox->disposable && !fs_exists(staging->open_path))
            return error_set(err, ERR_TRANSIENT, "%s was deleted while it was being written", staging->open_path);
        buffer_append(receipt, staging->folders.names[i].data, staging->folders.names[i].length + 1);
    }
    return fs_sync_folder(outbox->folder, err) || outbox_excuses(outbox, staging->open_path);
}

void staging_clear(struct staging *staging) {
    struct error ignored;
    close_file(staging, &ignored);
    for (size_t i = 0; i < staging->folders.count; i++) buffer_free(&staging->files[i]->waiting);
    if (staging->folders.arena) arena_free(staging->folders.arena);
    *staging = (struct staging){.outbox = staging->outbox, .header = staging->header};
}
