#include "connectors/files/staging.h"

#include "core/base/crash_point.h"
#include "engine/sink_memory.h"

/* Writes that are this large, and aligned, let the kernel handle the file in few large pages. */
#define WRITE_SIZE ((size_t)512 << 10)
#define MAX_BUFFERED ((size_t)8 << 20)

struct staged_file {
    size_t number;
    struct storage_upload *upload; /* NULL until the first write. */
    struct buffer waiting;
    size_t size;
};

/* Writes what is waiting, and then `more`. */
static bool write_out(struct staging *staging, struct staged_file *file, struct str more, struct error *err) {
    if (!file->upload && !committer_create(staging->committer, staging->marker, file->number, &file->upload, err))
        return false;
    if (!storage_upload_append(file->upload, buffer_str(&file->waiting), err) ||
        !storage_upload_append(file->upload, more, err))
        return false;
    file->size += file->waiting.length + more.length;
    file->waiting.length = 0;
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
        if (!sink_check_file_list(count, count * SINK_FILE_BYTES, err)) return false;
    }
    struct staged_file *file = staging->files[number];
    size_t end = file->size + file->waiting.length, room = WRITE_SIZE - end % WRITE_SIZE;
    if (bytes.length >= room) {
        size_t rest = (end + bytes.length) % WRITE_SIZE;
        keep(staging, file, (struct str){bytes.data, room});
        if (!write_out(staging, file, (struct str){bytes.data + room, bytes.length - room - rest}, err)) return false;
        bytes = (struct str){bytes.data + bytes.length - rest, rest};
    }
    keep(staging, file, bytes);
    if (staging->buffered <= room_bytes(room_part(staging->committer->context->room, 2), MAX_BUFFERED)) return true;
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
        struct staged_file *file = staging->files[i];
        if (!write_out(staging, file, STR(""), err) || !storage_upload_finish(&file->upload, 1, err)) return false;
        buffer_free(&file->waiting);
        buffer_append(receipt, staging->folders.names[i].data, staging->folders.names[i].length + 1);
    }
    CRASH_POINT("files_written");
    return true;
}

void staging_clear(struct staging *staging) {
    for (size_t i = 0; i < staging->folders.count; i++) {
        storage_upload_free(staging->files[i]->upload);
        buffer_free(&staging->files[i]->waiting);
    }
    arena_free(staging->folders.arena);
    *staging = (struct staging){.committer = staging->committer, .header = staging->header};
}
