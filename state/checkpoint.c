/* The life of a checkpoint file: locking, creating and opening it. */
#include "core/base/crash_point.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "state/blobs.h"
#include "state/kv.h"
#include "state/placement.h"
#include "state/schema.h"
#include "state/sqlite_disk.h"
#include "state/wal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static struct kv identity_space(struct checkpoint *checkpoint) { return (struct kv){checkpoint, "weir/identity"}; }

static bool report_holder(int lock_fd, const char *path, struct error *err) {
    char text[24] = {0};
    long pid = pread(lock_fd, text, sizeof text - 1, 0) > 0 ? strtol(text, NULL, 10) : 0;
    AUTO_FREE char *holder = pid > 0 ? mem_printf("process %ld", pid) : mem_strdup("another process");
    return error_set(err, ERR_FATAL,
                     "checkpoint %s is in use by %s; stop that process, or pause the pipeline there. Only a "
                     "different pipeline needs a checkpoint of its own",
                     path, holder);
}

static char *lock_path_of(const char *path) {
    char real_path[PATH_MAX]; /* A link to a checkpoint shares its lock. */
    return mem_printf("%s.lock", realpath(path, real_path) ? real_path : path);
}

bool checkpoint_is_locked(const char *path) {
    AUTO_FREE char *lock_path = lock_path_of(path);
    AUTO_CLOSE int fd = open(lock_path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/* The lock file is never deleted: two processes could then each lock a file of that name. */
static bool take_lock(const char *path, int *lock_fd, struct error *err) {
    AUTO_FREE char *lock_path = lock_path_of(path);
    *lock_fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*lock_fd < 0) return error_system(err, errno, "cannot open the checkpoint's lock file %s", lock_path);
    if (flock(*lock_fd, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? report_holder(*lock_fd, path, err)
                                    : error_system(err, errno, "cannot lock %s", lock_path);
    /* The pid only improves a message, so a full disk is no reason to stop here. */
    if (ftruncate(*lock_fd, 0) == 0) (void)dprintf(*lock_fd, "%ld\n", (long)getpid());
    return true;
}

static bool remove_side_files(const char *path, struct error *err) {
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *side_path = mem_printf("%s%s", path, suffixes[i]);
        if (!fs_remove(side_path, err)) return false;
    }
    return true;
}

/* A NULL path makes a database in memory. */
static bool connect_to(struct checkpoint *checkpoint, const char *path, struct error *err) {
    /* "./" keeps SQLite from reading a name such as "file:x" or ":memory:" as anything but a file. */
    AUTO_FREE char *plain_path = path ? mem_printf("%s%s", path[0] == '/' ? "" : "./", path) : mem_strdup(":memory:");
    int mode = checkpoint->access == CHECKPOINT_WRITE ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
    int result = sqlite3_open_v2(plain_path, &checkpoint->db, mode | SQLITE_OPEN_FULLMUTEX, NULL);
    if (!checkpoint->db) mem_exhausted();
    if (result != SQLITE_OK) return database_failed(checkpoint, err);
    (void)sqlite3_busy_timeout(checkpoint->db, BUSY_TIMEOUT_MS);
    return true;
}

static void disconnect(struct checkpoint *checkpoint) {
    database_close_blob(checkpoint);
    for (size_t i = 0; i < SQL_COUNT; i++) {
        statement_finalize(&checkpoint->statements[i]);
        checkpoint->statements[i] = NULL;
    }
    (void)sqlite3_close(checkpoint->db);
    checkpoint->db = NULL;
}

static bool write_identity(struct checkpoint *checkpoint, const char *pipeline, struct error *err) {
    AUTO_FREE char *id = mem_printf("%016" PRIx64 "%016" PRIx64, random_u64(), random_u64());
    return kv_put(identity_space(checkpoint), STR("id"), str_of(id), err) &&
           kv_put(identity_space(checkpoint), STR("pipeline"), str_of(pipeline), err);
}

/* The file gets its name only when it is whole, so that a short or empty one always means damage. */
static bool create_file(struct checkpoint *checkpoint, const char *pipeline, struct error *err) {
    AUTO_FREE char *draft = mem_printf("%s.new", checkpoint->path);
    AUTO_FREE char *folder = path_folder(checkpoint->path);
    if (!fs_remove(draft, err) || !remove_side_files(draft, err)) return false;
    AUTO_CLOSE int fd = fs_create(draft, 0600, err);
    bool written = fd >= 0 && connect_to(checkpoint, draft, err) &&
                   database_run(checkpoint, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF", err) &&
                   schema_create(checkpoint, err) && write_identity(checkpoint, pipeline, err) &&
                   database_commit(checkpoint, err) && database_run(checkpoint, "PRAGMA journal_mode = WAL", err);
    disconnect(checkpoint);
    if (!written || !fs_finish(&fd, draft, err)) return false;
    CRASH_POINT("checkpoint_drafted");
    /* SQLite would replay the WAL of a deleted checkpoint into the new one. */
    return remove_side_files(checkpoint->path, err) && fs_sync_folder(folder, err) &&
           fs_rename(draft, checkpoint->path, err) && fs_sync_folder(folder, err);
}

static bool prepare_file(struct checkpoint *checkpoint, const char *pipeline, struct error *err) {
    const char *path = checkpoint->path;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, ERR_FATAL, "checkpoint %s is %s; give the pipeline another checkpoint path", path,
                         S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
    if (checkpoint->access == CHECKPOINT_READ) return true;
    AUTO_FREE char *folder = path_folder(path);
    if (!fs_make_folders(folder, 0700, err) || !take_lock(path, &checkpoint->lock_fd, err)) return false;
    if (lstat(path, &status) == 0) return true;
    return errno == ENOENT ? create_file(checkpoint, pipeline, err)
                           : error_system(err, errno, "cannot open checkpoint %s", path);
}

static bool read_identity(struct checkpoint *checkpoint, const char *pipeline, struct error *err) {
    AUTO_BUFFER struct buffer id = {0}, name = {0};
    bool has_id, has_name;
    if (!kv_get(identity_space(checkpoint), STR("id"), &id, &has_id, err) ||
        !kv_get(identity_space(checkpoint), STR("pipeline"), &name, &has_name, err))
        return false;
    if (!has_id || !has_name || id.length != CHECKPOINT_ID_LENGTH)
        return database_damaged(checkpoint, "its identity is missing", err);
    memcpy(checkpoint->id, id.data, CHECKPOINT_ID_LENGTH);
    checkpoint->pipeline = mem_strdup(buffer_text(&name));
    if (!pipeline || strcmp(pipeline, checkpoint->pipeline) == 0) return true;
    return error_set(err, ERR_CONFIG,
                     "checkpoint %s belongs to pipeline '%s', not '%s'; give this pipeline a checkpoint of its own, "
                     "or restore its name",
                     checkpoint->path, checkpoint->pipeline, pipeline);
}

static bool configure(struct checkpoint *checkpoint, struct error *err) {
    /* With the -wal and -shm files left in place, a reader needs no right to write to the folder. */
    int persist = 1;
    (void)sqlite3_file_control(checkpoint->db, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    wal_watch(checkpoint);
    return database_run(checkpoint,
                        "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cache_size = -2048;"
                        "PRAGMA journal_size_limit = 67108864; PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON",
                        err);
}

/* Sets WAL mode again: a copy made by VACUUM INTO has lost it. Some filesystems do not support it. */
static bool require_wal(struct checkpoint *checkpoint, struct error *err) {
    AUTO_FINALIZE sqlite3_stmt *mode = database_prepare(checkpoint, "PRAGMA journal_mode = WAL", err);
    if (!mode || !database_step(checkpoint, mode, NULL, err)) return false;
    return str_equal(statement_bytes(mode, 0), STR("wal")) ||
           error_set(err, ERR_FATAL, "checkpoint %s cannot have a write-ahead log; put it on a local filesystem",
                     checkpoint->path);
}

/* SQLite runs a WAL checkpoint on closing, which must not change a file that we refuse. */
static void keep_file_on_close(struct checkpoint *checkpoint, bool keep) {
    (void)sqlite3_db_config(checkpoint->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)keep, NULL);
}

static bool open_file(struct checkpoint *checkpoint, const char *pipeline, struct error *err) {
    if (!prepare_file(checkpoint, pipeline, err) || !connect_to(checkpoint, checkpoint->path, err)) return false;
    keep_file_on_close(checkpoint, true);
    size_t count = 1;
    if (!schema_check_header(checkpoint, err) || !configure(checkpoint, err) ||
        !schema_check_and_migrate(checkpoint, err) || !read_identity(checkpoint, pipeline, err) ||
        !checkpoint_recent_batches(checkpoint, &checkpoint->last_batch, &count, err))
        return false;
    if (checkpoint->access == CHECKPOINT_READ) return true;
    if (!blobs_delete_loose(checkpoint, err) || !database_commit(checkpoint, err) || !require_wal(checkpoint, err))
        return false;
    /* Output will be published because of what was just read, so that has to be durable first. */
    AUTO_FREE char *folder = path_folder(checkpoint->path);
    if (sqlite_checkpoint_wal(checkpoint->db) != SQLITE_OK) return database_failed(checkpoint, err);
    if (!fs_sync_ancestry(folder, "", err)) return false;
    keep_file_on_close(checkpoint, false);
    placement_watch(checkpoint);
    (void)sqlite3_db_release_memory(checkpoint->db);
    return true;
}

static struct checkpoint *checkpoint_new(const char *path, enum checkpoint_access access) {
    struct checkpoint *checkpoint = mem_alloc(sizeof *checkpoint);
    *checkpoint = (struct checkpoint){
        .path = mem_strdup(path), .access = access, .lock_fd = -1, .last_batch = {.id = -1, .watermark_us = INT64_MIN}};
    return checkpoint;
}

struct checkpoint *checkpoint_open(const char *path, const char *pipeline, enum checkpoint_access access,
                                   struct error *err) {
    ASSERT(pipeline || access == CHECKPOINT_READ);
    struct checkpoint *checkpoint = checkpoint_new(path, access);
    if (open_file(checkpoint, pipeline, err)) return checkpoint;
    checkpoint_close(checkpoint);
    return NULL;
}

struct checkpoint *checkpoint_open_scratch(struct error *err) {
    struct checkpoint *checkpoint = checkpoint_new(":memory:", CHECKPOINT_WRITE);
    if (connect_to(checkpoint, NULL, err) && schema_create(checkpoint, err)) return checkpoint;
    checkpoint_close(checkpoint);
    return NULL;
}

void checkpoint_close(struct checkpoint *checkpoint) {
    if (!checkpoint) return;
    checkpoint_join_background(checkpoint);
    placement_leave(checkpoint);
    if (checkpoint->db && checkpoint->has_failed && checkpoint->failure.kind == ERR_FATAL)
        keep_file_on_close(checkpoint, true);
    disconnect(checkpoint);
    fd_close(&checkpoint->lock_fd);
    mem_free(checkpoint->path);
    mem_free(checkpoint->pipeline);
    mem_free(checkpoint);
}

void checkpoint_watch_stop(struct checkpoint *checkpoint, const struct cancel *stopping) {
    checkpoint->stopping = stopping;
}

bool checkpoint_set_cache(struct checkpoint *checkpoint, size_t bytes, struct error *err) {
    LOCK_DATABASE(checkpoint);
    AUTO_FREE char *sql = mem_printf("PRAGMA cache_size = %zu", bytes / PAGE_BYTES);
    return database_run(checkpoint, sql, err);
}

struct migration checkpoint_migration(const struct checkpoint *checkpoint) {
    return checkpoint->migration;
}
const char *checkpoint_id(const struct checkpoint *checkpoint) { return checkpoint->id; }
const char *checkpoint_pipeline(const struct checkpoint *checkpoint) { return checkpoint->pipeline; }
