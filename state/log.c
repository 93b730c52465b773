#include "state/log.h"

#include "core/os/fs.h"
#include "state/placement.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLD_PAGES ((4 << 20) / PAGE_BYTES)
#define WRITE_BACK_BYTES ((size_t)2 << 20)
#define WRITE_BACK_PAUSE_US 500
#define IDLE_LOG_BYTES (1 << 20)

static const char *log_path(const struct checkpoint *checkpoint) {
    return sqlite3_filename_wal(sqlite3_db_filename(checkpoint->db, "main"));
}

static int note_length(void *context, sqlite3 *db, const char *name, int pages) {
    (void)db, (void)name;
    ((struct checkpoint *)context)->log.is_long = pages >= FOLD_PAGES;
    return SQLITE_OK;
}

void log_watch(struct checkpoint *checkpoint) { (void)sqlite3_wal_hook(checkpoint->db, note_length, checkpoint); }

struct write_back {
    const char *path;
    atomic_bool is_over;
};

/* Only a hint, so failures do not matter. SQLite has no locks on the log, so closing it again drops none. */
static void *write_back(void *context) {
    struct write_back *job = context;
    AUTO_CLOSE int fd = open(job->path, O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && !job->is_over) {
        (void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        (void)usleep(WRITE_BACK_PAUSE_US);
    }
    return NULL;
}

bool log_commit(struct checkpoint *checkpoint, struct error *err) {
    struct write_back job = {log_path(checkpoint)};
    pthread_t thread;
    bool is_helped = checkpoint->log.new_bytes >= WRITE_BACK_BYTES && !pthread_create(&thread, NULL, write_back, &job);
    checkpoint->log.new_bytes = 0;
    bool committed = database_commit(checkpoint, err);
    job.is_over = true;
    if (is_helped) pthread_join(thread, NULL);
    return committed;
}

/* A reader may prevent it; a later commit or rest tries again. */
static bool fold(struct checkpoint *checkpoint, int mode, struct error *err) {
    checkpoint->log.is_long = checkpoint->log.fold_is_put_off = false;
    if (!placement_check(checkpoint, err)) return false;
    (void)sqlite3_busy_timeout(checkpoint->db, 0);
    int result = sqlite3_wal_checkpoint_v2(checkpoint->db, "main", mode, NULL, NULL);
    placement_note_write(checkpoint);
    bool folded = result == SQLITE_OK || result == SQLITE_BUSY || database_failed(checkpoint, err);
    (void)sqlite3_busy_timeout(checkpoint->db, BUSY_TIMEOUT_MS);
    return folded;
}

bool log_note_commit(struct checkpoint *checkpoint, bool ends_batch, struct error *err) {
    if (!checkpoint->log.is_long) return true;
    if (ends_batch) checkpoint->log.fold_is_put_off ^= true; /* A fold is put off for one batch, and no longer. */
    return checkpoint->log.fold_is_put_off || fold(checkpoint, SQLITE_CHECKPOINT_PASSIVE, err);
}

/* A failure of the fold stays with the checkpoint, whose next use reports it. */
static void *borrow(void *context) {
    struct checkpoint *checkpoint = context;
    LOCK_DATABASE(checkpoint);
    sem_post(&checkpoint->loan.has_lock);
    if (checkpoint->loan.job) checkpoint->loan.job(checkpoint->loan.context);
    struct error kept;
    if (checkpoint->log.fold_is_put_off && !checkpoint->has_pending_writes && database_commit(checkpoint, &kept))
        fold(checkpoint, SQLITE_CHECKPOINT_PASSIVE, &kept);
    checkpoint->loan.is_over = true;
    return NULL;
}

bool checkpoint_lend(struct checkpoint *checkpoint, void (*job)(void *context), void *context) {
    checkpoint_take_back(checkpoint);
    checkpoint->loan.job = job;
    checkpoint->loan.context = context;
    checkpoint->loan.is_over = false;
    sem_init(&checkpoint->loan.has_lock, 0, 0);
    checkpoint->loan.has_thread = pthread_create(&checkpoint->loan.thread, NULL, borrow, checkpoint) == 0;
    while (checkpoint->loan.has_thread && sem_wait(&checkpoint->loan.has_lock) != 0) continue;
    return checkpoint->loan.has_thread;
}

bool checkpoint_is_back(const struct checkpoint *checkpoint) { return checkpoint->loan.is_over; }

void checkpoint_take_back(struct checkpoint *checkpoint) {
    if (checkpoint->loan.has_thread) pthread_join(checkpoint->loan.thread, NULL);
    checkpoint->loan.has_thread = false;
}

void checkpoint_wal_in_background(struct checkpoint *checkpoint) {
    checkpoint_take_back(checkpoint);
    if (checkpoint->log.fold_is_put_off) checkpoint_lend(checkpoint, NULL, NULL);
}

bool log_truncate(struct checkpoint *checkpoint, bool has_shrunk, struct error *err) {
    struct stat log;
    if (stat(log_path(checkpoint), &log) != 0 || (!has_shrunk && log.st_size <= IDLE_LOG_BYTES)) return true;
    return fold(checkpoint, SQLITE_CHECKPOINT_TRUNCATE, err);
}
