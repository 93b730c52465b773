/* `max_rejects` and `max_late`: stop a pipeline that is wrong as a whole before it has rejected all of its input. */
#include "core/base/name_index.h"
#include "engine/plan/parts.h"
#include "engine/run/task.h"

#include <inttypes.h>

/* Below this many bad rows, a share says too little. */
#define SHARE_APPLIES_FROM 1000
/* A file in another format may have a line or two that parse by chance. */
#define WHOLLY_BAD_SHARE 0.99
/* Set in the checkpoint while the last file that was read was wholly bad, and went to rejects. */
#define BAD_FILE_KEY "after bad file"

static bool exceeds(const struct row_limit *limit, int64_t some, int64_t all) {
    /* A step can reject more rows than were read, after explode() for one; 100% still means no limit. */
    return limit->count >= 0 ? some > limit->count : (double)MIN(some, all) > limit->share * (double)all;
}

static bool too_many_rejects(const struct row_limit *limit, int64_t bad, int64_t all) {
    return (limit->count >= 0 || bad >= SHARE_APPLIES_FROM) && exceeds(limit, bad, all);
}

void limits_count_file(struct run *run, const struct origin *origin, int64_t records, int64_t bad) {
    if (!origin || !origin->file) return;
    struct file_counts *files = &run->batch.files;
    pthread_mutex_lock(&run->batch.lock);
    if (!files->names.arena) files->names.arena = arena_new();
    uint32_t number = name_index_add(&files->names, str_of(origin->file));
    if (number == files->count) ARENA_PUSH(files->names.arena, files->items, files->count, (struct file_count){0});
    files->items[number].records += records;
    files->items[number].bad += bad;
    pthread_mutex_unlock(&run->batch.lock);
}

void limits_forget_files(struct run *run) {
    if (run->batch.files.names.arena) arena_free(run->batch.files.names.arena);
    run->batch.files = (struct file_counts){0};
}

/* A batch's files, as wholly bad ones and others. */
struct file_tally {
    int64_t bad_files, good_files;
    struct file_count in_bad_files;
};

static struct file_tally tally_files(const struct file_counts *files) {
    struct file_tally tally = {0};
    for (size_t i = 0; i < files->count; i++) {
        struct file_count file = files->items[i];
        if (!file.bad || (double)file.bad < WHOLLY_BAD_SHARE * (double)file.records) {
            tally.good_files++;
            continue;
        }
        tally.bad_files++;
        tally.in_bad_files.bad += file.bad;
        tally.in_bad_files.records += file.records;
    }
    return tally;
}

static bool more_input_waits(const struct plan *plan) {
    for (size_t i = 0; i < plan->source_count; i++)
        if (plan->sources[i]->run->offer.lag) return true;
    return false;
}

/*
 * Tells an odd bad file, which goes to rejects, from a wrong schema, which stops the pipeline. The rule is that a batch
 * needs a good file for each wholly bad one: two good files and one bad one pass, and one good and three bad do not.
 *
 * One more bad file passes if the file before it was not bad too, and either a good file has been read or more input
 * waits.
 */
static bool bad_files_are_isolated(struct run *run, struct file_tally tally, int64_t after_bad_file) {
    bool has_credit = !after_bad_file && (run->rejects.has_read_good_file || more_input_waits(run->plan));
    return tally.bad_files <= tally.good_files + has_credit;
}

static const char *undone(const struct run *run) { return run->real_time ? "committed" : "written"; }

static bool judge_input(struct run *run, int64_t bad, int64_t rows_read, struct error *err) {
    const struct row_limit *limit = &run->pipeline->settings.max_rejects;
    struct file_tally tally = tally_files(&run->batch.files);
    struct kv kv = pipeline_space(run->checkpoint);
    int64_t after_bad_file = 0;
    if (run->batch.files.count && !kv_get_i64(kv, BAD_FILE_KEY, &after_bad_file, err)) return false;
    if (!too_many_rejects(limit, bad, rows_read)) {
        run->rejects.has_read_good_file |= tally.good_files > 0;
        return !after_bad_file || !tally.good_files || kv_delete(kv, STR(BAD_FILE_KEY), err);
    }
    bool only_bad_files = limit->count < 0 && !too_many_rejects(limit, bad - tally.in_bad_files.bad,
                                                                rows_read - tally.in_bad_files.records);
    if (only_bad_files && bad_files_are_isolated(run, tally, after_bad_file)) {
        run->rejects.has_read_good_file |= tally.good_files > 0;
        return kv_put_i64(kv, BAD_FILE_KEY, tally.bad_files > tally.good_files, err);
    }
    /* The next file will show whether the schema is wrong, so a daemon tries again. */
    bool undecided = only_bad_files && tally.bad_files == tally.good_files + 1 && !more_input_waits(run->plan);
    return error_set(err, undecided && !run->options.available_now ? ERR_TRANSIENT : ERR_DATA,
                     "%" PRId64 " of the %" PRId64 " rows of batch %" PRId64 " are malformed or failed, which is more "
                     "than max_rejects allows, so nothing of it was %s; correct the input or the pipeline, or "
                     "raise max_rejects%s. The first: %s",
                     bad, rows_read, run->batch.marker.batch_id, undone(run),
                     undecided ? ". If only that file is wrong, it goes to rejects once a good one is there too" : "",
                     run->batch.first_reject.text);
}

static bool judge_sink(const struct run *run, struct sink_op *sink_op, int64_t bad, struct error *err) {
    const struct row_limit *limit = sink_op->run->max_rejects;
    int64_t refused = sink_op->run->refused_early;
    sink_op->run->tally = (struct sink_tally){sink_op->op.run->rows + refused, limit->count >= 0 ? bad : refused};
    if (!refused || !too_many_rejects(limit, sink_op->run->tally.rejected, sink_op->run->tally.rows)) return true;
    return error_set(err, ERR_DATA,
                     "sink '%s' refuses %" PRId64 " of its %" PRId64 " rows of batch %" PRId64 ", which is more than "
                     "max_rejects allows, so nothing of it was %s; correct the input, the pipeline or the destination, "
                     "or raise max_rejects. The first: %s",
                     sink_op->name, refused, sink_op->run->tally.rows, run->batch.marker.batch_id, undone(run),
                     run->batch.first_reject.text);
}

static bool judge_late(const struct run *run, int64_t rows_read, struct error *err) {
    int64_t late = run->batch.rejected[REJECT_LATE];
    if (!exceeds(&run->pipeline->settings.max_late, late, rows_read)) return true;
    return error_set(err, ERR_DATA,
                     "%" PRId64 " of the %" PRId64 " rows of batch %" PRId64 " are late, which is more than max_late "
                     "allows, so nothing of it was %s. Their windows have closed: to go on without them, raise "
                     "max_late, and lengthen the watermark's delay for those to come. The first: %s",
                     late, rows_read, run->batch.marker.batch_id, undone(run), run->batch.first_late.text);
}

bool limits_judge(struct run *run, int64_t rows_read, struct error *err) {
    const struct plan *plan = run->plan;
    int64_t bad = run->batch.rejected[REJECT_MALFORMED] + run->batch.rejected[REJECT_ERROR];
    if (!judge_input(run, bad, rows_read, err)) return false;
    for (size_t i = 0; i < plan->sink_op_count; i++) bad += plan->sink_ops[i]->run->refused_early;
    for (size_t i = 0; i < plan->sink_op_count; i++)
        if (!judge_sink(run, plan->sink_ops[i], bad, err)) return false;
    return judge_late(run, rows_read, err);
}

bool limits_count_refusal(struct sink_op *sink_op, const char *message, struct error *err) {
    int64_t refused = ++sink_op->run->refused_late;
    if (!sink_op->run->tally.rows ||
        !too_many_rejects(sink_op->run->max_rejects, sink_op->run->tally.rejected + refused, sink_op->run->tally.rows))
        return true;
    return error_set(
        err, ERR_DATA,
        "its destination has so far refused %" PRId64 " of the %" PRId64 " rows of batch %" PRId64 ", which is "
        "more than max_rejects allows. The batch is kept, and is sent again at the next start; correct the "
        "destination, or raise max_rejects to send these rows to rejects. The last: %s",
        refused, sink_op->run->tally.rows, sink_op->run->pending.batch_id, message);
}
