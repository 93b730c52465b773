/*
 * A pipeline's SQLite file. Writes of every kind gather in one transaction, which only checkpoint_commit or
 * checkpoint_flush makes visible; closing discards it. After any failure, close and open again to see what was
 * committed.
 *
 * Several threads write, one at a time under the connection's lock. The pipeline's driver thread opens and closes the
 * checkpoint. Pool workers read and write keyed state. When a batch's commit overlaps with the next batch, a background
 * thread makes that commit (checkpoint_start_background) and holds the lock throughout, so the next batch computes
 * until it first needs the checkpoint, and then waits.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/os/wait.h"

struct checkpoint;

enum checkpoint_access {
    CHECKPOINT_WRITE, /* Creates the file if need be, and locks it against every other writer. */
    CHECKPOINT_READ,  /* One consistent snapshot, beside a running daemon. It changes nothing. */
};

/*
 * Refuses a file that is damaged, newer than this build or locked (ERR_FATAL), or another pipeline's (ERR_CONFIG),
 * and leaves it untouched. A reader may pass NULL for `pipeline` to accept any.
 */
struct checkpoint *checkpoint_open(const char *path, const char *pipeline, enum checkpoint_access access,
                                   struct error *err);
/* An empty checkpoint in memory, for connectors that are opened only to look at their input. */
struct checkpoint *checkpoint_open_scratch(struct error *err);
void checkpoint_close(struct checkpoint *checkpoint);
/* The error for a checkpoint that was deleted, moved or replaced while its pipeline ran. Commits fail with it too. */
bool checkpoint_lost(const char *path, struct error *err);
/* Whether a writer has it open. */
bool checkpoint_is_locked(const char *path);

/* Once `stopping` is set, long spills, saves and merges fail with ERR_CANCELLED. It must outlive the checkpoint. */
void checkpoint_watch_stop(struct checkpoint *checkpoint, const struct cancel *stopping);

/*
 * The memory for pages; 2 MiB at first. A transaction that outgrows it is written in parts, and mostly twice, since
 * SQLite then has to mend the WAL's checksums.
 */
bool checkpoint_set_cache(struct checkpoint *checkpoint, size_t bytes, struct error *err);

/* The formats between which opening has migrated the file, in one transaction. Both are 0 if it did not. */
struct migration {
    int64_t from, to;
};
struct migration checkpoint_migration(const struct checkpoint *checkpoint);

/* 32 hex digits, drawn when the file was made. */
const char *checkpoint_id(const struct checkpoint *checkpoint);
const char *checkpoint_pipeline(const struct checkpoint *checkpoint);

struct batch_record {
    int64_t id;       /* From 0. */
    uint64_t token;   /* Random: tells this batch from one of the same id in a copy of the checkpoint. */
    int64_t clock_us; /* When it was planned. */
    int64_t duration_us;
    int64_t rows_in, rows_out, rows_rejected, rows_late;
    int64_t watermark_us; /* INT64_MIN for none. */
};

/* Its id is -1 before the first commit. It takes no lock: do not call it while another thread may be committing. */
struct batch_record checkpoint_last_batch(const struct checkpoint *checkpoint);
/* Newest first. `*count` is the room in `records` on entry. The last hundred are kept. */
bool checkpoint_recent_batches(struct checkpoint *checkpoint, struct batch_record *records, size_t *count,
                               struct error *err);

/* Records the batch and makes it durable with all that was written for it. */
bool checkpoint_commit(struct checkpoint *checkpoint, const struct batch_record *batch, struct error *err);
/* Makes every later call fail with `cause`, so that what is pending never commits. Returns false. */
bool checkpoint_abandon(struct checkpoint *checkpoint, const struct error *cause);
/*
 * A large commit defers its WAL checkpoint. This runs it on a background thread; call it before a stretch of work that
 * seldom needs the checkpoint. Otherwise the next commit runs it.
 */
void checkpoint_wal_in_background(struct checkpoint *checkpoint);
/*
 * Runs `job`, and then any deferred WAL checkpoint, on a background thread. Every other use of the checkpoint waits
 * from this call until both are done, so later writes stay out of what the job commits. Returns false, with nothing
 * done, when no thread can be started.
 */
bool checkpoint_start_background(struct checkpoint *checkpoint, void (*job)(void *context), void *context);
/* Whether that background thread has finished. Any thread may ask. */
bool checkpoint_background_is_done(const struct checkpoint *checkpoint);
/* Waits for the background thread, if there is one. Only the thread that started it may call this. */
void checkpoint_join_background(struct checkpoint *checkpoint);
/* Makes pending writes durable without a batch. While a batch is running, call checkpoint_defer_flushes first. */
bool checkpoint_flush(struct checkpoint *checkpoint, struct error *err);
/* Until the next checkpoint_commit, checkpoint_flush does nothing, and leaves pending writes to that commit. */
void checkpoint_defer_flushes(struct checkpoint *checkpoint);
/* Gives back cache memory and the disk space of deleted state. For the moment when the pipeline goes idle. */
bool checkpoint_shrink(struct checkpoint *checkpoint, struct error *err);
