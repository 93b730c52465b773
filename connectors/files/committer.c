#include "connectors/files/committer.h"

#include "connectors/common/staging/leftovers.h"
#include "core/base/crash_point.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"
#include "core/os/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>

#define STAGED_PREFIX "staged-"
/* How the names of one batch's staged files start. It takes the batch's id and token. */
#define BATCH_PREFIX STAGED_PREFIX "%" PRId64 "-%016" PRIx64 "-"
#define MAX_MARKER_SIZE 4096
/* How often a step is repeated when the user deletes a disposable folder in the middle of it. */
#define ATTEMPTS 5
/* A stop lets a batch of up to this many files finish. The rest of a larger one is published at the next start. */
#define PUBLISH_STEPS_WHEN_STOPPING 256

static char *staged_path(const struct committer *committer, struct commit_marker marker, size_t number) {
    return mem_printf("%s/" BATCH_PREFIX "%zu", committer->folder, marker.batch_id, marker.token, number);
}

/* `*is_published` says that all files of the marker's batch are in place. */
static bool read_marker(const struct committer *committer, struct commit_marker *found, bool *is_published,
                        struct error *err) {
    static const char *const names[] = {MARKER_PUBLISHING, MARKER_PUBLISHED};
    *found = NO_COMMIT_MARKER;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = mem_printf("%s/%s", committer->folder, names[i]);
        AUTO_BUFFER struct buffer text = {0};
        bool exists;
        if (!storage_get(committer->storage, path, MAX_MARKER_SIZE, &text, &exists, err)) return false;
        if (!exists) continue;
        char *end;
        if (text.length) {
            found->batch_id = strtoll(buffer_text(&text), &end, 10);
            found->token = strtoull(end, NULL, 16);
        }
        *is_published = i == 1;
        break;
    }
    return true;
}

/*
 * A copy of a checkpoint has the same staging folder; while both run, the commit markers alone could not keep them
 * apart.
 */
static bool lock(struct committer *committer, struct error *err) {
    committer->lock_fd = open(committer->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (committer->lock_fd < 0) return error_system(err, errno, "cannot open folder %s", committer->folder);
    if (flock(committer->lock_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    return error_set(err, ERR_FATAL,
                     "another pipeline is writing to %s with a copy of this checkpoint; stop one of the two, and give "
                     "it a new checkpoint",
                     committer->root);
}

bool committer_open(struct committer *committer, const struct connector_context *context,
                    const struct sink_recovery *recovery, struct error *err) {
    committer->context = context;
    committer->storage = storage_open_local(committer->disposable, context->stopping);
    committer->lock_fd = -1;
    committer->folder = mem_printf("%s/" COMMITTER_FOLDER "/%s-%016" PRIx64, committer->root, context->checkpoint_id,
                                   hash_bytes(str_of(context->id)));
    if (!committer->disposable) {
        /* Nothing is made where a disk should have been mounted. */
        if (recovery->published.batch_id < 0 && !fs_make_folders(committer->folder, 0777, err)) return false;
        if (fs_exists(committer->folder) && !lock(committer, err)) return false;
        struct commit_marker found;
        if (!read_marker(committer, &found, &(bool){false}, err) ||
            !marker_judge(context, &(struct marker_reading){found, committer->root, "folder", committer->folder}, NULL,
                          err))
            return false;
        committer->has_marker = found.batch_id >= 0;
    }
    if (!storage_sync(committer->storage, committer->folder, err)) return false;
    AUTO_FREE char *pending = mem_printf(BATCH_PREFIX, recovery->pending.batch_id, recovery->pending.token);
    return remove_leftovers(committer->folder, STAGED_PREFIX, pending, err);
}

void committer_close(struct committer *committer) {
    if (!committer->folder) return;
    fd_close(&committer->lock_fd);
    storage_close(committer->storage);
    mem_free(committer->folder);
    committer->folder = NULL;
}

/* After a failure at `path`: whether the cause is that the user deleted it, and may do so. */
static bool user_deleted(const struct committer *committer, const char *path) {
    return committer->disposable && !fs_exists(path);
}

static bool stops_at(const struct committer *committer, size_t step) {
    return step >= PUBLISH_STEPS_WHEN_STOPPING && cancel_is_set(committer->context->stopping);
}

bool committer_create(struct committer *committer, struct commit_marker marker, size_t number,
                      struct storage_upload **upload, struct error *err) {
    if (committer->has_marker && !fs_exists(committer->folder)) {
        error_set(err, ERR_FATAL,
                  "%s no longer has this sink's commit marker (in %s): it was deleted, replaced or is not mounted. Put "
                  "it back",
                  committer->root, committer->folder);
        return sink_offer_reset(committer->context, true, "To go on without the earlier output", err);
    }
    AUTO_FREE char *path = staged_path(committer, marker, number);
    *upload = storage_upload_begin(committer->storage, path, UPLOAD_STAGED);
    for (int attempt = 0; attempt < (committer->disposable ? ATTEMPTS : 1); attempt++)
        if (storage_upload_append(*upload, STR(""), err)) return true;
    return false;
}

struct file_move {
    const char *staged, *path;
};

static struct file_move *read_receipt(const struct committer *committer, struct commit_marker marker,
                                      struct str receipt, struct arena *arena, size_t *count) {
    /* Two sinks of one pipeline share the batch's token, and may share the folder. */
    uint64_t unique = marker.token ^ hash_bytes(str_of(path_name(committer->folder)));
    const char *extension = arena_strndup(arena, receipt.data, receipt.length), *end = receipt.data + receipt.length;
    struct file_move *moves = NULL;
    for (const char *at = receipt.data + strlen(extension) + 1; at < end;) {
        size_t length = strnlen(at, (size_t)(end - at));
        AUTO_FREE char *staged = staged_path(committer, marker, *count);
        const char *path = arena_printf(arena, "%s%s%.*s/part-%010" PRId64 "-%016" PRIx64 "%s", committer->root,
                                        length ? "/" : "", (int)length, at, marker.batch_id, unique, extension);
        ARENA_PUSH(arena, moves, *count, (struct file_move){arena_strdup(arena, staged), path});
        at += length + 1;
    }
    return moves;
}

bool committer_sync(const struct committer *committer, struct commit_marker marker, struct str receipt,
                    struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    size_t count = 0;
    const struct file_move *moves = read_receipt(committer, marker, receipt, arena, &count);
    for (size_t i = 0; i < count; i++) {
        const char *path = moves[i].staged;
        if (stops_at(committer, i)) return error_cancelled(err);
        if (!storage_sync_one(committer->storage, path, false, err)) return false;
        if (!committer->disposable && !fs_exists(path))
            return error_set(err, ERR_TRANSIENT, "%s was deleted while it was being written", path);
    }
    return storage_sync_one(committer->storage, committer->folder, true, err) ||
           user_deleted(committer, moves[count - 1].staged);
}

/* Runs before any file is visible, so that a missing staged file never leaves a batch published in part. */
static bool check_staged(const struct committer *committer, struct commit_marker marker, const struct file_move *moves,
                         size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++) {
        bool is_staged;
        if (!storage_stat(committer->storage, moves[i].staged, &(struct storage_entry){0}, &is_staged, err))
            return false;
        if (is_staged) continue;
        error_set(err, ERR_FATAL, "batch %" PRId64 " is committed, but its staged file %s has vanished. Put it back",
                  marker.batch_id, moves[i].staged);
        return sink_offer_reset(committer->context, true, "To go on without this batch's rows", err);
    }
    return true;
}

static bool move_file(const struct committer *committer, const struct file_move *move, struct error *err) {
    bool is_staged;
    if (!storage_stat(committer->storage, move->staged, &(struct storage_entry){0}, &is_staged, err)) return false;
    if (is_staged)
        return storage_rename(committer->storage, move->staged, move->path, err) ||
               user_deleted(committer, move->staged);
    if (!committer->disposable && !fs_exists(move->path))
        report(committer->context->reporter, REPORT_WARNING,
               "sink '%s': %s is neither staged nor in its place; unless a reader has removed it, its rows are lost",
               committer->context->id, move->path);
    return true;
}

/* Syncs each folder that got a file, and those above it: an attempt that crashed may have made them without. */
static bool sync_folders(const struct committer *committer, const struct file_move *moves, size_t count,
                         struct arena *arena, struct error *err) {
    struct name_index folders = {.arena = arena};
    size_t root_length = strlen(committer->root);
    for (size_t i = 0; i < count; i++)
        for (const char *at = moves[i].path + root_length; at; at = strchr(at + 1, '/'))
            name_index_add(&folders, (struct str){moves[i].path, (size_t)(at - moves[i].path)});
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = folders.names[i].data;
        if (stops_at(committer, i)) return error_cancelled(err);
        if (storage_sync_one(committer->storage, path, true, err) || !fs_exists(path)) continue;
        /* A disposable folder may have been deleted and made again, but a failing disk is no excuse. */
        if (!committer->disposable || err->kind == ERR_TRANSIENT) return false;
    }
    return true;
}

static bool move_all(const struct committer *committer, const struct file_move *moves, size_t count,
                     struct arena *arena, struct error *err) {
    for (size_t i = 0; i < count; i++) {
        if (stops_at(committer, i)) return error_cancelled(err);
        if (!move_file(committer, &moves[i], err)) return false;
        CRASH_POINT("files_renamed");
    }
    return sync_folders(committer, moves, count, arena, err);
}

bool committer_publish(struct committer *committer, struct commit_marker marker, struct str receipt, int64_t *files,
                       struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    size_t count = 0;
    const struct file_move *moves = read_receipt(committer, marker, receipt, arena, &count);
    *files = (int64_t)count;
    if (committer->disposable) return move_all(committer, moves, count, arena, err);

    struct commit_marker found;
    bool is_published = false;
    if (!read_marker(committer, &found, &is_published, err)) return false;
    bool begun = found.batch_id == marker.batch_id && found.token == marker.token;
    if (begun && is_published) return true;
    const char *publishing = arena_printf(arena, "%s/" MARKER_PUBLISHING, committer->folder);
    AUTO_FREE char *text =
        mem_printf("%" PRId64 " %016" PRIx64 " %s\n", marker.batch_id, marker.token, marker.checkpoint_id);
    if (!begun && !check_staged(committer, marker, moves, count, err)) return false;
    /* Written again on a second attempt, since the first may have ended before it was durable. */
    if (!fs_replace(publishing, str_of(text), 0666, err)) return false;
    committer->has_marker = true;
    CRASH_POINT("files_marked");
    if (!move_all(committer, moves, count, arena, err)) return false;
    CRASH_POINT("files_synced");
    /* This needs no sync: should it be lost, `publishing` still names the same batch. */
    return fs_rename(publishing, arena_printf(arena, "%s/" MARKER_PUBLISHED, committer->folder), err);
}
