/*
 * A pipeline's SQLite file. Writes of every kind gather in one transaction, which only checkpoint_commit or
 * checkpoint_flush makes visible; closing discards it. After any failure, close and open again to learn what holds.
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
 * SQLite then has to mend the log's checksums.
 */
bool checkpoint_set_cache(struct checkpoint *checkpoint, size_t bytes, struct error *err);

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

/* Its id is -1 before the first commit. */
struct batch_record checkpoint_last_batch(const struct checkpoint *checkpoint);
/* Newest first. `*count` is the room in `records` on entry. The log keeps the last hundred. */
bool checkpoint_recent_batches(struct checkpoint *checkpoint, struct batch_record *records, size_t *count,
                               struct error *err);

/* Logs the batch and makes it durable with all that was written for it. */
bool checkpoint_commit(struct checkpoint *checkpoint, const struct batch_record *batch, struct error *err);
/* Makes every later call fail with `cause`, so that what is pending never commits. Returns false. */
bool checkpoint_abandon(struct checkpoint *checkpoint, const struct error *cause);
/*
 * A large commit leaves the copying of its pages from the log into the file for later. This does that on a thread of
 * its own; call it before a stretch of work that seldom needs the checkpoint. Without it, the next commit does.
 */
void checkpoint_wal_in_background(struct checkpoint *checkpoint);
/*
 * Runs `job`, and then that fold, on a thread of its own. From this call until both are done any other use of the
 * checkpoint waits, so later writes stay out of what the job commits. False, with nothing done, for want of a thread.
 */
bool checkpoint_lend(struct checkpoint *checkpoint, void (*job)(void *context), void *context);
/* Whether the borrower has finished. Any thread may ask. */
bool checkpoint_is_back(const struct checkpoint *checkpoint);
/* Waits for it, or for a fold. */
void checkpoint_take_back(struct checkpoint *checkpoint);
/* Makes pending writes durable without a batch. Never call it while a batch is running, unless that is held. */
bool checkpoint_flush(struct checkpoint *checkpoint, struct error *err);
/* Until the next checkpoint_commit, checkpoint_flush leaves what is pending to that commit. */
void checkpoint_hold(struct checkpoint *checkpoint);
/* Gives back cache memory and the disk space of deleted state. For the moment when the pipeline goes idle. */
bool checkpoint_rest(struct checkpoint *checkpoint, struct error *err);
