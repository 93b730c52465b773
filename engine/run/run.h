/* One run of a pipeline, from opening its checkpoint to closing it. Each group below names its file. */
#pragma once

#include "core/base/name_index.h"
#include "core/os/clock.h"
#include "engine/plan/plan.h"

#include <pthread.h>

#define REJECT_REASONS (REJECT_SINK + 1)

#define PACE_US US_PER_SECOND

/* Times what a real_time run has, once it is told to stop, to commit its open batch. */
struct grace {
    pthread_t thread;
    bool started;
    int ended_fd;
    struct cancel over;
};

/* A batch that is computed and staged, until it has been committed, published and reported. */
struct settlement {
    struct arena *arena; /* NULL while there is no such batch. */
    struct batch_record record;
    struct progress progress;
    const char *rejects_note, *late_note;
    int64_t started_us, published_us; /* On the steady clock. The second is 0 until it is known. */
    bool is_lent;                     /* Another thread commits it, beside the next batch. */
    bool has_failed;
    struct error failure;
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

struct run {
    struct pipeline *pipeline;
    struct run_options options;
    struct arena *arena;
    struct checkpoint *checkpoint;
    bool sealed;
    bool paced;   /* A sink wants at most one batch in PACE_US. */
    bool learned; /* The run ends so that the pipeline can be bound again. */

    struct commit_marker marker; /* Of the micro-batch that is running. */
    int64_t clock_us;
    _Atomic int64_t rejected[REJECT_REASONS];

    uint32_t flow_count;
    bool input_failed;                 /* The last flow that failed did so in its source's or table's own code. */
    struct table_status *tables;       /* One for each of the pipeline's, from the first tables_offer on. */
    const struct secret_list *secrets; /* Those of the streams, which no reject shows. */
    struct settlement settlement;

    pthread_mutex_t claim_lock;
    struct task *spare_tasks; /* Pieces' memory, kept from one to the next. Under `claim_lock`. */

    pthread_mutex_t first_reject_lock; /* Also for `files`. */
    struct first_reject first_reject, first_late;
    struct file_counts files;
    bool has_read_good_file;

    size_t state_after_spill;      /* Bytes that the last spill left in memory. */
    _Atomic int64_t rejects_bytes; /* No less than the rejects folder holds. */
    bool rejects_full;
    bool refused[2];             /* Sinks have refused rows that wait for `rejects`, and for `leftover_rejects`. */
    int64_t offered_at_us;       /* On the steady clock: when the sources were last asked. */
    int64_t future_warning_us;   /* On the steady clock: when another may be given. */
    uint64_t unreadable_reasons; /* A hash of those that the log has last been given. */
    enum run_phase phase;
    int64_t advanced_us; /* On the steady clock: when the share read was last reported. */

    bool catches_up; /* The last offers leave nothing behind. */

    bool real_time;
    int64_t closed_us; /* On the steady clock: when a real_time batch last closed. */
    struct grace grace;
};

/* open.c. run_close is called even when run_open fails. */
struct run run_prepare(struct pipeline *pipeline, struct run_options options);
bool run_open(struct run *run, struct error *err);
void run_close(struct run *run);
bool scan_open(struct run *run, struct scan *scan, struct error *err);
void scan_close(struct scan *scan);
bool scan_offer(struct scan *scan, struct error *err);
/* The same while what it has read is not committed. */
bool scan_offer_more(struct scan *scan, struct error *err);
struct connector_context connector_context(const struct run *run, const struct op *op);
bool op_open(struct run *run, struct op *op, struct error *err);
/* Puts "source 'clicks': " or the like before the message, and returns false. */
bool blame(const struct op *op, struct error *err);

/* driver.c: sleeps until one of the sources may have news, the time is up, or the pipeline is told to stop. */
void scans_wait(const struct run *run, struct scan *const *scans, size_t count, int64_t timeout_us);

/* unreadable.c. The first sets the error of a scan whose offer is `unreadable`; the second is quiet until they change.
 */
bool unreadable_fail(const struct scan *scan, struct error *err);
void unreadable_warn(struct run *run, struct scan *const *scans, size_t count);

/* learning.c. When a source has news, these set `run->learned` and fail with ERR_CANCELLED. */
bool learn_from(struct run *run, struct scan *scan, struct error *err);
/* For a plan that is `unbound`: asks until there is news. A finite run that finds nothing to learn from fails. */
bool learn_first(struct run *run, struct error *err);
bool rebind(struct pipeline *pipeline, struct error *err);
/* A source that is told its schema, and has news of it that is not committed; or NULL. */
const struct scan *fresh_declared_scan(struct pipeline *pipeline);

/* micro_batch.c. `final` is the last batch of --flush. */
bool run_micro_batch(struct run *run, bool final, struct error *err);
/* Runs what the sources have offered through the steps, and then moves their positions past it. */
bool scans_read(struct run *run, struct error *err);
bool scans_save(struct run *run, struct error *err);
/* Marks the checkpoint as ended by --flush, with its next commit. */
bool run_seal(struct run *run, struct error *err);
/* Sleeps for this long. False when the pipeline is told to stop. */
bool run_sleep(const struct run *run, int64_t duration_us);

/* settle.c: steps 3 to 5 of a batch. With a backlog, this may leave them running beside the next one's reading. */
bool settle_batch(struct run *run, const struct batch_record *record, int64_t started_us, bool final,
                  struct error *err);
/* Waits for such a batch, if there is one, and ends it. The next must write nothing to the checkpoint before this. */
bool settle_earlier(struct run *run, struct error *err);
/* Any thread: whether settle_earlier has work to do, and need not wait. */
static inline bool settle_is_due(const struct run *run) {
    return run->settlement.is_lent && checkpoint_is_back(run->checkpoint);
}
/* Steps 4 and 5 of a batch that has committed. */
bool publish_and_release(struct run *run, struct error *err);

/* progress.c: what the reporter is told besides messages. */
void progress_opened(struct run *run);
void progress_phase(struct run *run, enum run_phase phase);
/* After each claim, under the claim lock. */
void progress_claimed(struct run *run, const struct scan *scan);
/* The figures of the batch that was just computed, but for its duration. */
struct progress progress_of_batch(struct run *run, const struct batch_record *record, struct arena *arena);

/* real_time.c. real_time_close is called even when real_time_open was not. */
bool real_time_open(struct run *run, struct error *err);
void real_time_close(struct run *run);
/* True once work in progress has to be given up: at a stop, or under real_time a little after it. */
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
void flow_free_spares(struct run *run);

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
/* After `err` from a scan without a schema: if it is a daemon's table, makes that its offer's `unreadable`. */
bool table_await(struct run *run, struct scan *scan, struct arena *arena, struct error *err);

/* outlet.c */
bool sink_op_open(struct run *run, struct sink_op *sink_op, struct error *err);
void sink_op_close(struct sink_op *sink_op);
void sink_op_begin(const struct run *run, struct sink_op *sink_op);
bool sink_op_stage(struct run *run, struct sink_op *sink_op, struct error *err);
bool sink_op_sync(struct sink_op *sink_op, struct error *err);
bool sink_op_publish(struct sink_op *sink_op, struct error *err);
bool sink_op_note_published(struct run *run, struct sink_op *sink_op, struct error *err);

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
static inline bool refusals_wait(const struct run *run) { return run->refused[0] || run->refused[1]; }
/* Driver thread: moves some from the checkpoint to a piece that starts at their rejects operator. */
enum claim refusals_claim(struct piece *piece);

/* chain.c. The second follows a batch that has run. */
void chain_note_offers(struct run *run);
void chain_note_batch(struct run *run);

/* holds.c */
bool holds_load(struct run *run, struct error *err);
bool holds_save(struct run *run, struct error *err);
/* The sources have made their offers, `passed_us` after the last ones. */
void holds_note_offers(struct run *run, int64_t passed_us);
/* Among sources with backlogs under one watermark, withdraws the offers of all but the one that is furthest behind. */
void holds_defer_sources_ahead(struct run *run);
void holds_note_read(struct run *run);
/* Takes in the rows that the tap's partitions have seen since the last call, and returns their latest time. */
int64_t holds_take_rows(struct run *run, struct watermark_tap *tap);
/* The highest watermark that the tap's unread input allows. */
int64_t holds_limit(const struct watermark_tap *tap, bool is_idle);
/* Under `per_partition`, the one that counts, unless all are idle; otherwise NULL. */
const struct partition_time *holds_slowest_partition(const struct watermark_tap *tap);

/* watermarks.c */
bool watermarks_load(struct run *run, struct error *err);
/* The sources have just made their offers: counts idle time, and heeds what is unread. */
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
