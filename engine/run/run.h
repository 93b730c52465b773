/*
 * The run state of a pipeline, from opening its checkpoint to closing it, and the calls between the files of this
 * folder.
 */
#pragma once

#include "core/base/name_index.h"
#include "core/os/background.h"
#include "core/os/clock.h"
#include "engine/plan/plan.h"
#include "engine/run/pace.h"

#define REJECT_REASONS (REJECT_SINK + 1)

/* A real_time run that is told to stop gets a grace period in which to commit its open batch. */
struct grace {
    struct background_call call; /* Waits for the stop, and then for the end of that period. */
    int stop_fd;
    struct cancel run_ended, over;
};

/* What changes in a source or a table while its pipeline runs. */
struct scan_run {
    struct connector_context context;
    bool opened;
    bool has_written;              /* To its `kv`, during the call that is under way. */
    bool loaded;                   /* A table's rows are in the joins that read it. */
    struct table_keys *keys;       /* While a version of a table is being read. */
    struct text_order *text_order; /* Or NULL. */
    struct offer offer;
    int64_t units_read, last_lag; /* By this run's earlier batches, in the source's `lag_unit`. */

    /* For chain.c. */
    struct upstream_lag upstream;
    int64_t upstream_done_us; /* On the steady clock: when all that upstream pipelines have published is visible. */
    int64_t round_lag, round_left; /* The lag when this catch-up round began, and how much of that is unread. */
};

/* For `max_rejects`: the rows that a batch had for a sink, and the rejects that count against it. */
struct sink_tally {
    int64_t rows, rejected;
};

/* What changes in a sink while its pipeline runs. */
struct sink_run {
    struct connector_context context;
    bool opened;
    bool was_reset; /* By `weir reset`: until it has published a batch, any commit marker will do. */
    const struct row_limit *max_rejects;

    /* Of the batch that is being computed. */
    bool sits_out;                 /* The sink takes no part in it. */
    _Atomic int64_t refused_early; /* Rows that `encode` has rejected. */

    /* Of earlier batches. While a commit overlaps the next batch, only the commit thread uses these. */
    struct commit_marker published, pending;
    struct buffer receipt;   /* The pending batch's. */
    struct sink_tally tally; /* The pending batch's, before it was published. */
    int64_t refused_late;    /* Rows that the destination has refused in this attempt to publish. */
};

/* A batch that is computed and staged, until it has been committed, published and reported. */
struct commit {
    struct arena *arena; /* NULL while there is no such batch. */
    struct batch_record record;
    struct progress progress;
    const char *rejects_note, *late_note;
    int64_t started_us, published_us; /* On the steady clock. The second is 0 until it is known. */
    bool overlaps;                    /* The commit thread has it, while the driver goes on with the next batch. */
    bool has_failed;
    struct error failure;
    enum batch_size size;
    struct batch_cost cost; /* In the sinks that have published it. */

    int attempts; /* To publish it. */
    struct backoff backoff;
    int64_t retry_at_us; /* On the steady clock; 0 unless the last attempt failed. */
};

/* A batch's first reject of some kind, for messages. */
struct first_reject {
    uint64_t rank; /* By flow and piece; UINT64_MAX for none. */
    char text[1024];
};

/* The records that a batch has read from each file, and those of them that were malformed or failed. */
struct file_counts {
    struct name_index names;
    struct file_count {
        int64_t records, bad;
    } * items;
    size_t count;
};

/* The micro-batch that is being computed. */
struct micro_batch {
    struct commit_marker marker;
    int64_t clock_us;
    enum batch_size size; /* As it was offered. */
    uint32_t flow_count;
    bool input_failed; /* The last flow that failed did so in its source's or table's own code. */
    _Atomic int64_t rejected[REJECT_REASONS];

    pthread_mutex_t lock; /* For the rest. */
    struct first_reject first_reject, first_late;
    struct file_counts files;
};

/* What rejects.c, refusals.c and limits.c keep from one batch to the next. */
struct reject_state {
    const struct secret_list *secrets; /* Those of the streams, which no reject shows. */
    _Atomic int64_t folder_bytes;      /* No less than the rejects folder holds. */
    struct overflow *records;          /* Of rejects that a piece has too many of. */
    bool folder_is_full;
    bool refused[2]; /* [0]: refused rows wait for `rejects`. [1]: rows that its readers refused wait for
                        `leftover_rejects`. */
    bool has_read_good_file;
};

/* When something last happened or is next allowed, on the steady clock. */
struct run_times {
    int64_t offered_us;        /* The sources were asked. */
    int64_t future_warning_us; /* Another warning of rows from the future may be given. */
    int64_t advanced_us;       /* The share that has been read was reported. */
    int64_t closed_us;         /* A real_time batch closed. */
    int64_t spaced_us;         /* The output of the last batch that had to wait will have become visible. */
};

struct tasks {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    TAILQ_HEAD(, task) running; /* Oldest first, the parked ones included. */
    struct task *spares;        /* They keep their memory for the next pieces. */
    atomic_size_t bytes;        /* In the piece arenas of both. */
};

struct run {
    struct pipeline *pipeline;
    struct plan *plan;
    struct run_options options;
    bool real_time;
    struct arena *arena;
    struct checkpoint *checkpoint;
    bool sealed;
    bool schema_changed; /* The run ends so that the pipeline can be bound again. */

    struct micro_batch batch;
    struct commit commit;
    struct reject_state rejects;
    struct table_status *tables; /* One for each of the plan's, from the first tables_offer on. */
    struct run_times times;
    struct grace grace;
    struct pace pace;

    pthread_mutex_t claim_lock;
    struct tasks tasks;

    size_t state_after_spill;    /* Bytes that the last spill left in memory. */
    uint64_t unreadable_reasons; /* A hash of the reasons last logged, so that the warning is not repeated. */
    enum run_phase phase;
    bool catches_up; /* The last offers leave nothing behind. */
};

/* open.c: opening, which is also recovery, and closing. run_close is called even when run_open fails. */
struct run run_prepare(struct pipeline *pipeline, struct run_options options);
bool run_open(struct run *run, struct error *err);
void run_close(struct run *run);
bool op_open(struct run *run, struct op *op, struct error *err);
bool scan_open(struct run *run, struct scan *scan, struct error *err);
void scan_close(struct scan *scan);
/* Asks a source or table for its next range. `ahead` means that its earlier ranges have not all committed. */
bool scan_offer(struct scan *scan, bool ahead, struct error *err);
bool scan_release(const struct scan *scan, struct error *err);
struct connector_context connector_context(const struct run *run, const struct op *op);
/* Puts "source 'clicks': " or the like before the message, and returns false. */
bool blame(const struct op *op, struct error *err);

/* driver.c: when a batch runs. */

/* Sleeps until one of the sources may have more input, the time is up, or the pipeline is told to stop. */
void scans_wait(const struct run *run, struct scan *const *scans, size_t count, int64_t timeout_us);
/* False when the pipeline is told to stop. */
static inline bool run_sleep(const struct run *run, int64_t duration_us) {
    return wait_sleep(&run->pipeline->stop.token, duration_us);
}

/* micro_batch.c: the life of a batch. */

/* The sources' offers, taken together. */
struct offers {
    bool has_data, unreachable;
    bool waiting;                  /* Some input is not ready, or its source is unreachable. */
    bool behind;                   /* More input waits beyond the offers. */
    bool is_large;                 /* As pace.h has it. */
    int64_t amount;                /* Grows when more is offered; 0 if the sources do not say. */
    const struct scan *unreadable; /* The first source that is unreadable, or NULL. */
};

bool batch_plan(struct run *run, struct offers *offers, struct error *err);
/* `final` is the last batch of --flush. This may return while the commit thread still has the batch. */
bool batch_run(struct run *run, bool final, struct error *err);
/* Waits for the commit thread, if there is one, and ends its batch. Call it before writing to the checkpoint. */
bool commit_join(struct run *run, struct error *err);
/* The same when no batch follows at once. */
bool commit_join_and_idle(struct run *run, struct error *err);
/* Any thread: whether commit_join has a batch to end, and would not wait. */
static inline bool commit_has_ended(const struct run *run) {
    return run->commit.overlaps && checkpoint_background_is_done(run->checkpoint);
}
/* The phases after the commit. Recovery calls this for a batch that is still pending. */
bool publish_and_release(struct run *run, struct error *err);
/* scans_read runs the offered ranges through the operators, and scans_save moves the positions past them. */
bool scans_read(struct run *run, struct error *err);
bool scans_save(struct run *run, struct error *err);
/* Records, with the next commit, that --flush has ended the pipeline. */
bool run_seal(struct run *run, struct error *err);
/* Sets the time that current_timestamp() gives, in whole milliseconds as in Spark. */
static inline void batch_read_clock(struct run *run) { run->batch.clock_us = clock_wall_us() / US_PER_MS * US_PER_MS; }

/* overlap.c. may_overlap is asked when a batch is staged. */
bool may_overlap(const struct run *run);
bool sources_plan_ahead(const struct plan *plan);
bool has_backlog(const struct plan *plan);

/* unreadable.c, for offers that are `unreadable`. The warning is given again only when the reasons change. */
bool unreadable_fail(const struct scan *scan, struct error *err);
void unreadable_warn(struct run *run, struct scan *const *scans, size_t count);

/*
 * schema_changes.c. When a schema has changed, the infer_ calls set `run->schema_changed` and fail with ERR_CANCELLED.
 */

/* After a range has been read. */
bool infer_schema(struct run *run, struct scan *scan, struct error *err);
/* For a source that has no schema yet. If this succeeds, `has_data` means that no record of the sample was of use. */
bool infer_from_sample(struct run *run, struct scan *scan, struct error *err);
/* For an `unbound` plan: waits until a source has a schema. A finite run fails if there is no data to infer it from. */
bool infer_first_schemas(struct run *run, struct error *err);
bool rebind(struct pipeline *pipeline, struct error *err);
/* A source whose declared schema has changed since the last commit, or NULL. */
const struct scan *fresh_declared_scan(struct pipeline *pipeline);

/* progress.c: what the reporter gets besides messages. */
void progress_opened(struct run *run);
/* While there is a commit thread, it alone sets the phase, through progress_commit_phase. */
void progress_phase(struct run *run, enum run_phase phase);
void progress_commit_phase(struct run *run, enum run_phase phase);
/* Starts the time of the batch under way afresh, or stops it. */
void progress_busy(struct run *run, bool is_busy);
/* Any thread: counts records that a source or table has read. */
void progress_read(struct run *run, struct scan *scan, int64_t rows);
/* After each claim, under the claim lock. */
void progress_claimed(struct run *run, const struct scan *scan);
/* The figures of the batch that was just computed, but for its duration. */
struct progress progress_of_batch(struct run *run, const struct batch_record *record, struct arena *arena);

/* real_time.c. real_time_close is called even when real_time_open was not. */
bool real_time_open(struct run *run, struct error *err);
void real_time_close(struct run *run);
/* The token for work in progress. It is set at a stop, or under real_time when the grace period has ended. */
const struct cancel *run_cancelled(const struct run *run);
/* Whether batches stay open. */
bool real_time_applies(const struct run *run);
/* Whether an eager sink takes an aggregate's updates, so that batches close early. */
bool real_time_awaits_updates(const struct pipeline *pipeline);
/* Reads further offers into the batch until it is time to close it. The last are left for scans_save. */
bool real_time_read_on(struct run *run, int64_t opened_us, struct error *err);

/* flow.c: each takes all the rows that start at one operator through the graph. */
bool flow_scan(struct run *run, struct scan *scan, struct error *err);
bool flow_emit(struct run *run, struct op *op, struct error *err);
bool flow_refusals(struct run *run, struct error *err);

/* tasks.c, while no piece is running. */
void tasks_free_spares(struct run *run);

/* reserve.c */
bool disks_have_reserve(const struct pipeline *pipeline, struct error *err);

/* spill.c. Any thread may ask whether to spill; the driver does it, while no piece is running. */
bool memory_is_short(const struct run *run);
bool spill_state(struct run *run, struct error *err);
/* The part of memory_limit that the checkpoint may use for its pages. */
size_t cache_budget(const struct pipeline *pipeline);
/* Divides memory_limit among the open stateful steps by what each needs now. */
void share_memory(const struct pipeline *pipeline);

/* tables.c. `*ready` is false while a table that has never been loaded cannot be. */
bool tables_offer(struct run *run, bool *ready, struct error *err);
bool tables_load(struct run *run, struct error *err);
bool tables_save(struct run *run, struct error *err);
/*
 * After a table without a schema has failed with `err`: true if a daemon is to wait for it, with that as its
 * `unreadable`.
 */
bool table_await(struct run *run, struct scan *scan, struct arena *arena, struct error *err);

/* sink_op.c: the calls of a sink, with the checkpoint's record of what is pending and what is published. */
bool sink_op_open(struct run *run, struct sink_op *sink_op, struct error *err);
void sink_op_close(struct sink_op *sink_op);
void sink_op_begin(const struct run *run, struct sink_op *sink_op);
bool sink_op_stage(struct run *run, struct sink_op *sink_op, struct error *err);
bool sink_op_sync(struct sink_op *sink_op, struct error *err);
bool sink_op_publish(struct run *run, struct sink_op *sink_op, struct error *err);
bool sink_op_release(struct run *run, struct sink_op *sink_op, struct error *err);
/* Has every sink do what is due by the clock, and returns how soon to call it again. */
int64_t sinks_tend(const struct run *run);

/* rejects.c */
void rejects_begin(struct run *run);
/* The warnings about the batch's late rows and about its other rejects, or NULL. */
const char *rejects_late_note(const struct run *run, struct arena *arena);
const char *rejects_note(const struct run *run, struct arena *arena);

/* limits.c. Any thread counts a batch's files. */
void limits_count_file(struct run *run, const struct origin *origin, int64_t records, int64_t bad);
void limits_forget_files(struct run *run);
/* Fails a batch that has more rejects or late rows than the pipeline allows. */
bool limits_judge(struct run *run, int64_t rows_read, struct error *err);
/* The same for one more row that a sink's destination has refused. */
bool limits_count_refusal(struct sink_op *sink_op, const char *message, struct error *err);

/* refusals.c. Once no batch is pending, refusals_look sets `refused`. */
bool refusals_look(struct run *run, struct error *err);
static inline bool refusals_wait(const struct run *run) { return run->rejects.refused[0] || run->rejects.refused[1]; }
/* Driver thread: moves some refused rows from the checkpoint to a piece that starts at their rejects operator. */
enum claim refusals_claim(struct piece *piece);

/* chain.c: after the sources have made their offers, and after a batch has run. */
void chain_note_offers(struct run *run);
void chain_note_batch(struct run *run);
/* The default trigger has made input wait until now, or is doing so. */
void chain_note_spacing(struct run *run);
/* The same while a batch waits, as it has since then. */
void chain_note_waiting(struct run *run, int64_t since_us);
/* Nothing of the last offers is left to publish. */
void chain_note_published(struct run *run);

/* spacing_holds.c */

/* The earliest `held_us` and the longest `delay_us` among a group's sources. */
struct upstream_spacing {
    int64_t held_us, delay_us;
};

struct upstream_spacing spacing_upstream_of(const struct watermark_group *group);
/* The group's watermark has risen, by rows that were offered by then. */
void spacing_hold_note(struct watermark_group *group, int64_t offered_us);
/* By what was known of the pipelines upstream at the last offers. */
void spacing_hold_release(struct watermark_group *group);

/* holds.c */
bool holds_load(struct run *run, struct error *err);
bool holds_save(struct run *run, struct error *err);
/* The sources have made their offers, `passed_us` after the last ones. */
void holds_note_offers(struct run *run, int64_t passed_us);
/* Among sources with backlogs under one watermark, withdraws the offers of all but the one that is furthest behind. */
void holds_defer_sources_ahead(struct run *run);
void holds_note_read(struct run *run);
/*
 * Adds the event times that the tap's partitions have seen since the last call to their history, and returns the
 * latest.
 */
int64_t holds_take_rows(struct run *run, struct watermark_tap *tap);
/* The highest watermark that the tap's unread input allows. */
int64_t holds_limit(const struct watermark_tap *tap, bool is_idle);
/* Under `per_partition`, the partition that sets the watermark. NULL without that option, or if all are idle. */
const struct partition_time *holds_slowest_partition(const struct watermark_tap *tap);

/* watermarks.c */
bool watermarks_load(struct run *run, struct error *err);
/* After the sources have made their offers: counts idle time, and updates the holds. */
void watermarks_note_offers(struct run *run, bool may_defer);
/* Works out the next batch's watermarks from the rows and the idle time so far. */
void watermarks_advance(struct run *run);
bool watermarks_want_batch(const struct run *run, bool final);
/* Fixes each stateful step's bounds for a batch, and returns the lowest watermark. */
int64_t watermarks_begin(struct run *run, bool final);
bool watermarks_save(struct run *run, struct error *err);
/* Says which input holds back state that is waiting, if that has gone on for long or the input is at its end. */
void watermarks_report_stalls(struct run *run, bool at_end);
/* How soon idle time alone could change something; INT64_MAX for never. */
int64_t watermarks_next_look_us(const struct run *run);
