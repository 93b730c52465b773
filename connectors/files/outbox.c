#include "connectors/files/outbox.h"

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
/* A stop lets a batch of this many files finish; the rest of a larger one is published at the next start. */
#define PUBLISH_STEPS_WHEN_STOPPING 256

static char *staged_path(const struct outbox *outbox, struct commit_marker marker, size_t number) {
    return mem_printf("%s/" BATCH_PREFIX "%zu", outbox->folder, marker.batch_id, marker.token, number);
}

/* `*is_published` says that all files of the marker's batch are in place. */
static bool read_marker(const struct outbox *outbox, struct commit_marker *found, bool *is_published,
                        struct error *err) {
    static const char *const names[] = {"publishing", "published"};
    *found = NO_COMMIT_MARKER;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = mem_printf("%s/%s", outbox->folder, names[i]);
        AUTO_BUFFER struct buffer text = {0};
        bool exists;
        if (!storage_get(outbox->storage, path, MAX_MARKER_SIZE, &text, &exists, err)) return false;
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

/* A copy of a checkpoint has the same outbox; while both run, the commit markers alone could not keep them apart. */
static bool lock(struct outbox *outbox, struct error *err) {
    outbox->lock_fd = open(outbox->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (outbox->lock_fd < 0) return error_system(err, errno, "cannot open folder %s", outbox->folder);
    if (flock(outbox->lock_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    return error_set(err, ERR_FATAL,
                     "another pipeline is writing to %s with a copy of this checkpoint; stop one of the two, and give "
                     "it a new checkpoint",
                     outbox->root);
}

bool outbox_open(struct outbox *outbox, const struct connector_context *context, const struct sink_recovery *recovery,
                 struct error *err) {
    outbox->context = context;
    outbox->storage = storage_open_local(outbox->disposable, context->stopping);
    outbox->lock_fd = -1;
    outbox->folder =
        mem_printf("%s/.weir/%s-%016" PRIx64, outbox->root, context->checkpoint_id, hash_bytes(str_of(context->id)));
    if (!outbox->disposable) {
        /* Nothing is made where a disk should have been mounted. */
        if (recovery->published.batch_id < 0 && !fs_make_folders(outbox->folder, 0777, err)) return false;
        if (fs_exists(outbox->folder) && !lock(outbox, err)) return false;
        struct commit_marker found;
        if (!read_marker(outbox, &found, &(bool){false}, err) ||
            !marker_judge(context, &(struct marker_reading){found, outbox->root, "folder", outbox->folder}, NULL, err))
            return false;
        outbox->has_marker = found.batch_id >= 0;
    }
    if (!storage_sync(outbox->storage, outbox->folder, err)) return false;
    AUTO_FREE char *pending = mem_printf(BATCH_PREFIX, recovery->pending.batch_id, recovery->pending.token);
    return remove_leftovers(outbox->folder, STAGED_PREFIX, pending, err);
}

void outbox_close(struct outbox *outbox) {
    if (!outbox->folder) return;
    fd_close(&outbox->lock_fd);
    storage_close(outbox->storage);
    mem_free(outbox->folder);
    outbox->folder = NULL;
}

/* After a failure at `path`: whether the cause is that the user deleted it, and may do so. */
static bool user_deleted(const struct outbox *outbox, const char *path) {
    return outbox->disposable && !fs_exists(path);
}

static bool stops_at(const struct outbox *outbox, size_t step) {
    return step >= PUBLISH_STEPS_WHEN_STOPPING && cancel_is_set(outbox->context->stopping);
}

bool outbox_create(struct outbox *outbox, struct commit_marker marker, size_t number, struct storage_upload **upload,
                   struct error *err) {
    if (outbox->has_marker && !fs_exists(outbox->folder)) {
        error_set(err, ERR_FATAL,
                  "%s no longer has this sink's commit marker (in %s): it was deleted, replaced or is not mounted. Put "
                  "it back",
                  outbox->root, outbox->folder);
        return sink_offer_reset(outbox->context, true, "To go on without the earlier output", err);
    }
    AUTO_FREE char *path = staged_path(outbox, marker, number);
    *upload = storage_upload_begin(outbox->storage, path, UPLOAD_STAGED);
    for (int attempt = 0; attempt < (outbox->disposable ? ATTEMPTS : 1); attempt++)
        if (storage_upload_append(*upload, STR(""), err)) return true;
    return false;
}

struct delivery {
    const char *staged, *path;
};

static struct delivery *read_receipt(const struct outbox *outbox, struct commit_marker marker, struct str receipt,
                                     struct arena *arena, size_t *count) {
    /* Two sinks of one pipeline share the batch's token, and may share the folder. */
    uint64_t unique = marker.token ^ hash_bytes(str_of(path_name(outbox->folder)));
    const char *extension = arena_strndup(arena, receipt.data, receipt.length), *end = receipt.data + receipt.length;
    struct delivery *deliveries = NULL;
    for (const char *at = receipt.data + strlen(extension) + 1; at < end;) {
        size_t length = strnlen(at, (size_t)(end - at));
        AUTO_FREE char *staged = staged_path(outbox, marker, *count);
        const char *path = arena_printf(arena, "%s%s%.*s/part-%010" PRId64 "-%016" PRIx64 "%s", outbox->root,
                                        length ? "/" : "", (int)length, at, marker.batch_id, unique, extension);
        ARENA_PUSH(arena, deliveries, *count, (struct delivery){arena_strdup(arena, staged), path});
        at += length + 1;
    }
    return deliveries;
}

bool outbox_sync(const struct outbox *outbox, struct commit_marker marker, struct str receipt, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    size_t count = 0;
    const struct delivery *deliveries = read_receipt(outbox, marker, receipt, arena, &count);
    for (size_t i = 0; i < count; i++) {
        const char *path = deliveries[i].staged;
        if (stops_at(outbox, i)) return error_cancelled(err);
        if (!storage_sync_one(outbox->storage, path, false, err)) return false;
        if (!outbox->disposable && !fs_exists(path))
            return error_set(err, ERR_TRANSIENT, "%s was deleted while it was being written", path);
    }
    return storage_sync_one(outbox->storage, outbox->folder, true, err) ||
           user_deleted(outbox, deliveries[count - 1].staged);
}

/* Before anything is visible, so that a batch is never published in part for want of a file. */
static bool check_staged(const struct outbox *outbox, struct commit_marker marker, const struct delivery *deliveries,
                         size_t count, struct error *err) {
    for (size_t i = 0; i < count; i++) {
        bool is_staged;
        if (!storage_stat(outbox->storage, deliveries[i].staged, &(struct storage_entry){0}, &is_staged, err))
            return false;
        if (is_staged) continue;
        error_set(err, ERR_FATAL, "batch %" PRId64 " is committed, but its staged file %s has vanished. Put it back",
                  marker.batch_id, deliveries[i].staged);
        return sink_offer_reset(outbox->context, true, "To go on without this batch's rows", err);
    }
    return true;
}

static bool deliver(const struct outbox *outbox, const struct delivery *delivery, struct error *err) {
    bool is_staged;
    if (!storage_stat(outbox->storage, delivery->staged, &(struct storage_entry){0}, &is_staged, err)) return false;
    if (is_staged)
        return storage_rename(outbox->storage, delivery->staged, delivery->path, err) ||
               user_deleted(outbox, delivery->staged);
    if (!outbox->disposable && !fs_exists(delivery->path))
        report(outbox->context->reporter, REPORT_WARNING,
               "sink '%s': %s is neither staged nor in its place; unless a reader has taken it away, its rows are lost",
               outbox->context->id, delivery->path);
    return true;
}

/* Syncs each folder that got a file, and those above it: an attempt that crashed may have made them without. */
static bool sync_folders(const struct outbox *outbox, const struct delivery *deliveries, size_t count,
                         struct arena *arena, struct error *err) {
    struct name_index folders = {.arena = arena};
    size_t root_length = strlen(outbox->root);
    for (size_t i = 0; i < count; i++)
        for (const char *at = deliveries[i].path + root_length; at; at = strchr(at + 1, '/'))
            name_index_add(&folders, (struct str){deliveries[i].path, (size_t)(at - deliveries[i].path)});
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = folders.names[i].data;
        if (stops_at(outbox, i)) return error_cancelled(err);
        if (storage_sync_one(outbox->storage, path, true, err) || !fs_exists(path)) continue;
        /* A disposable folder may have been deleted and made again, but a failing disk is no excuse. */
        if (!outbox->disposable || err->kind == ERR_TRANSIENT) return false;
    }
    return true;
}

static bool deliver_all(const struct outbox *outbox, const struct delivery *deliveries, size_t count,
                        struct arena *arena, struct error *err) {
    for (size_t i = 0; i < count; i++) {
        if (stops_at(outbox, i)) return error_cancelled(err);
        if (!deliver(outbox, &deliveries[i], err)) return false;
        CRASH_POINT("files_renamed");
    }
    return sync_folders(outbox, deliveries, count, arena, err);
}

bool outbox_publish(struct outbox *outbox, struct commit_marker marker, struct str receipt, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    size_t count = 0;
    const struct delivery *deliveries = read_receipt(outbox, marker, receipt, arena, &count);
    if (outbox->disposable) return deliver_all(outbox, deliveries, count, arena, err);

    struct commit_marker found;
    bool is_published = false;
    if (!read_marker(outbox, &found, &is_published, err)) return false;
    bool begun = found.batch_id == marker.batch_id && found.token == marker.token;
    if (begun && is_published) return true;
    const char *publishing = arena_printf(arena, "%s/publishing", outbox->folder);
    AUTO_FREE char *text =
        mem_printf("%" PRId64 " %016" PRIx64 " %s\n", marker.batch_id, marker.token, marker.checkpoint_id);
    if (!begun && !check_staged(outbox, marker, deliveries, count, err)) return false;
    /* Written again on a second attempt, since the first may have ended before it was durable. */
    if (!fs_replace(publishing, str_of(text), 0666, err)) return false;
    outbox->has_marker = true;
    CRASH_POINT("files_marked");
    if (!deliver_all(outbox, deliveries, count, arena, err)) return false;
    CRASH_POINT("files_synced");
    /* This needs no sync: should it be lost, `publishing` still names the same batch. */
    return fs_rename(publishing, arena_printf(arena, "%s/published", outbox->folder), err);
}
