#include "state/wal.h"

#include "core/os/fs.h"
#include "core/os/thread.h"
#include "state/placement.h"

#include <fcntl.h>
#include <sys/stat.h>

#define LONG_WAL_PAGES ((4 << 20) / PAGE_BYTES)
#define WRITE_BACK_BYTES ((size_t)2 << 20)
#define WRITE_BACK_PAUSE_US 500
#define IDLE_WAL_BYTES (1 << 20)

static int note_length(void *context, sqlite3 *db, const char *name, int pages) {
    (void)db, (void)name;
    ((struct checkpoint *)context)->wal.is_long = pages >= LONG_WAL_PAGES;
    return SQLITE_OK;
}

void wal_watch(struct checkpoint *checkpoint) { (void)sqlite3_wal_hook(checkpoint->db, note_length, checkpoint); }

struct write_back {
    const char *path;
    struct cancel stop;
};

/* Only a hint, so failures do not matter. SQLite holds no lock on the WAL, so closing this descriptor drops none. */
static void *write_back(void *context) {
    struct write_back *job = context;
    AUTO_CLOSE int fd = open(job->path, O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE) == 0 &&
           wait_sleep(&job->stop, WRITE_BACK_PAUSE_US))
        continue;
    return NULL;
}

bool wal_commit(struct checkpoint *checkpoint, struct error *err) {
    struct write_back job = {wal_path(checkpoint)};
    pthread_t thread;
    bool is_helped = checkpoint->wal.new_bytes >= WRITE_BACK_BYTES &&
                     thread_start(&thread, "weir-writeback", write_back, &job, &(struct error){0});
    checkpoint->wal.new_bytes = 0;
    bool committed = database_commit(checkpoint, err);
    cancel_set(&job.stop);
    if (is_helped) pthread_join(thread, NULL);
    return committed;
}

/* Copies the WAL's pages into the file. A reader may prevent that; a later commit or checkpoint_shrink tries again. */
static bool checkpoint_wal(struct checkpoint *checkpoint, int mode, struct error *err) {
    checkpoint->wal.is_long = checkpoint->wal.checkpoint_is_deferred = false;
    if (!placement_check(checkpoint, err)) return false;
    (void)sqlite3_busy_timeout(checkpoint->db, 0);
    int result = sqlite3_wal_checkpoint_v2(checkpoint->db, "main", mode, NULL, NULL);
    placement_note_write(checkpoint);
    bool succeeded = result == SQLITE_OK || result == SQLITE_BUSY || database_failed(checkpoint, err);
    (void)sqlite3_busy_timeout(checkpoint->db, BUSY_TIMEOUT_MS);
    return succeeded;
}

bool wal_note_commit(struct checkpoint *checkpoint, bool ends_batch, struct error *err) {
    if (!checkpoint->wal.is_long) return true;
    if (ends_batch) checkpoint->wal.checkpoint_is_deferred ^= true; /* Deferred for one batch, and no longer. */
    return checkpoint->wal.checkpoint_is_deferred || checkpoint_wal(checkpoint, SQLITE_CHECKPOINT_PASSIVE, err);
}

/* If the WAL checkpoint fails, `checkpoint->failure` keeps the error, and the next use of the connection reports it. */
static void *run_background(void *context) {
    struct checkpoint *checkpoint = context;
    LOCK_DATABASE(checkpoint);
    sem_post(&checkpoint->background.has_lock);
    if (checkpoint->background.job) checkpoint->background.job(checkpoint->background.context);
    struct error kept;
    if (checkpoint->wal.checkpoint_is_deferred && !checkpoint->has_pending_writes && database_commit(checkpoint, &kept))
        checkpoint_wal(checkpoint, SQLITE_CHECKPOINT_PASSIVE, &kept);
    checkpoint->background.is_running = false;
    return NULL;
}

bool checkpoint_start_background(struct checkpoint *checkpoint, void (*job)(void *context), void *context) {
    checkpoint_join_background(checkpoint);
    checkpoint->background.job = job;
    checkpoint->background.context = context;
    checkpoint->background.is_running = true;
    sem_init(&checkpoint->background.has_lock, 0, 0);
    checkpoint->background.has_thread =
        thread_start(&checkpoint->background.thread, "weir-commit", run_background, checkpoint, &(struct error){0});
    if (!checkpoint->background.has_thread) checkpoint->background.is_running = false;
    while (checkpoint->background.has_thread && sem_wait(&checkpoint->background.has_lock) != 0) continue;
    return checkpoint->background.has_thread;
}

bool checkpoint_background_is_done(const struct checkpoint *checkpoint) { return !checkpoint->background.is_running; }

void checkpoint_join_background(struct checkpoint *checkpoint) {
    if (checkpoint->background.has_thread) pthread_join(checkpoint->background.thread, NULL);
    checkpoint->background.has_thread = false;
}

void checkpoint_wal_in_background(struct checkpoint *checkpoint) {
    checkpoint_join_background(checkpoint);
    if (checkpoint->wal.checkpoint_is_deferred) checkpoint_start_background(checkpoint, NULL, NULL);
}

bool wal_truncate(struct checkpoint *checkpoint, bool has_shrunk, struct error *err) {
    struct stat wal;
    if (stat(wal_path(checkpoint), &wal) != 0 || (!has_shrunk && wal.st_size <= IDLE_WAL_BYTES)) return true;
    return checkpoint_wal(checkpoint, SQLITE_CHECKPOINT_TRUNCATE, err);
}
