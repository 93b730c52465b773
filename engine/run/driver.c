/* The loop of a pipeline's driver thread: when to plan a batch, when to run it, and when to sleep or end. */
#include "config/size_text.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/time/interval_text.h"
#include "engine/run/run.h"

#include <inttypes.h>

#define SHRINK_AFTER_US (2 * US_PER_SECOND)
/* For a source or table that is waiting for something and has not said how long. */
#define DEFAULT_RETRY_US (100 * US_PER_MS)
/* How often to ask whether upstream pipelines have caught up, since nothing signals that. */
#define UPSTREAM_POLL_US (500 * US_PER_MS)
/* The same while they are not behind. Only then does a pipeline end what they have held back in its name. */
#define LINKED_POLL_US US_PER_SECOND
/* How often the sources are asked while a small batch waits, since a backlog may have come. */
#define SPACED_LOOK_US US_PER_SECOND

struct driver {
    struct run run;
    int64_t ended_us; /* On the steady clock: when the last batch did. */
    bool ran, has_shrunk, behind;
    bool had_data;     /* The last batch had. */
    int64_t spaced_us; /* On the steady clock: since when the next batch has had to wait; or 0. */
    struct arrivals arrivals;
};

/* As in Spark, an interval is aligned to the epoch, and a batch that overran is followed at once. */
static int64_t time_to_trigger_us(const struct driver *driver, bool woken) {
    const struct settings *settings = &driver->run.pipeline->settings;
    if (driver->run.options.available_now || settings->trigger != TRIGGER_INTERVAL || !(driver->ran || woken)) return 0;
    int64_t now_us = clock_wall_us(), interval_us = settings->interval_us;
    int64_t since_us = woken ? now_us : MIN(now_us, driver->run.batch.clock_us);
    return interval_us - floor_mod(since_us, interval_us) - (now_us - since_us);
}

/*
 * Gives memory back after SHRINK_AFTER_US without a batch. Until then it shortens `*timeout_us`, to be called again in
 * time.
 */
static bool shrink_if_idle(struct driver *driver, int64_t *timeout_us, struct error *err) {
    if (driver->has_shrunk) return true;
    int64_t left_us = driver->ended_us + SHRINK_AFTER_US - clock_steady_us();
    if (left_us > 0) {
        *timeout_us = MIN(*timeout_us, left_us);
        return true;
    }
    driver->has_shrunk = true;
    tasks_free_spares(&driver->run);
    bool has_shrunk = checkpoint_shrink(driver->run.checkpoint, err);
    mem_trim();
    return has_shrunk;
}

void scans_wait(const struct run *run, struct scan *const *scans, size_t count, int64_t timeout_us) {
    AUTO_FREE struct pollfd *fds = mem_zalloc((count + 1) * sizeof(*fds));
    for (size_t i = 0; i < count; i++) {
        const struct scan *scan = scans[i];
        fds[i] = (struct pollfd){.fd = scan->source->wake_fd, .events = POLLIN};
        if (scan->run->offer.retry_us)
            timeout_us = MIN(timeout_us, scan->run->offer.retry_us);
        else if (scan->run->offer.not_ready || scan->run->offer.unreachable || scan->run->offer.unreadable)
            timeout_us = MIN(timeout_us, DEFAULT_RETRY_US);
        if (scan->run->upstream.is_behind || scan->run->upstream.delay_us)
            timeout_us = MIN(timeout_us, UPSTREAM_POLL_US);
        if (scan->run->upstream.has_writers) timeout_us = MIN(timeout_us, LINKED_POLL_US);
    }
    wait_poll(&run->pipeline->stop.token, fds, count, saturating_add(timeout_us, US_PER_MS));
}

/* How long until a step's timer by the clock is due. A finite run does not wait for timers, as in Spark. */
static int64_t time_to_timer_us(const struct run *run) {
    int64_t next_us = EXPIRES_NEVER;
    for (size_t i = 0; i < run->plan->stateful_count && !run->options.available_now; i++)
        next_us = MIN(next_us, keyed_state_next_timer_us(run->plan->statefuls[i]->op->run->state));
    return next_us == EXPIRES_NEVER ? WAIT_FOREVER : next_us - clock_wall_us() / US_PER_MS * US_PER_MS;
}

static bool wait_for_input(struct driver *driver, int64_t longest_us, struct error *err) {
    const struct plan *plan = driver->run.plan;
    int64_t timeout_us = MIN(watermarks_next_look_us(&driver->run), MAX(time_to_timer_us(&driver->run), 0));
    int64_t spaced_us = driver->run.times.spaced_us - clock_steady_us(); /* The chain is told when that is over. */
    timeout_us = MIN(timeout_us, spaced_us > 0 ? MIN(spaced_us, longest_us) : longest_us);
    if (!shrink_if_idle(driver, &timeout_us, err)) return false;
    scans_wait(&driver->run, plan->sources, plan->source_count, timeout_us);
    return true;
}

static enum batch_size size_of(const struct driver *driver, const struct offers *offers) {
    if (driver->run.options.available_now || offers->behind || (driver->behind && offers->has_data))
        return BATCH_BACKLOG;
    return offers->is_large ? BATCH_LARGE : BATCH_SMALL;
}

/*
 * How long the default trigger makes the planned batch wait. One without data that comes straight after one with data
 * only completes that, with the windows that it closed or the rows that a sink refused.
 */
static int64_t time_to_pace_us(struct driver *driver, const struct offers *offers, bool was_idle, int64_t quiet_us) {
    struct run *run = &driver->run;
    if (run->pipeline->settings.trigger != TRIGGER_DEFAULT || (driver->had_data && !offers->has_data && !was_idle))
        return 0;
    int64_t now_us = clock_steady_us();
    if (!offers->has_data && was_idle) quiet_us = now_us - driver->ended_us;
    return pace_wait_us(&run->pace, now_us, run->batch.size, quiet_us);
}

static void tell_of_spacing(struct run *run) {
    if (run->pipeline->has_told_of_spacing) return;
    run->pipeline->has_told_of_spacing = true;
    struct batch_cost cost = run->pace.last;
    report(run->options.reporter, REPORT_INFO,
           "small batches are now spaced by what they cost, up to %s apart: the last made %" PRId64 " file%s%s%s. A "
           "backlog is not slowed. To choose the pace yourself, set an interval, as in `trigger: 5 seconds`",
           duration_text(PACE_LONGEST_US).text, cost.files, cost.files == 1 ? "" : "s",
           cost.rewritten_bytes ? " and rewrote " : "",
           cost.rewritten_bytes ? size_text(cost.rewritten_bytes).text : "");
}

static void tell_of_small_batches(struct run *run) {
    const struct pace *pace = &run->pace;
    if (!pace->unspaced_files_a_day || run->pipeline->has_told_of_small_batches || run->options.available_now ||
        run->pipeline->settings.trigger != TRIGGER_DEFAULT)
        return;
    run->pipeline->has_told_of_small_batches = true;
    report(run->options.reporter, REPORT_WARNING,
           "small batches are making %" PRId64
           " files a day, and cannot be spaced, since each leaves input waiting. Raise or "
           "remove the source's limit on a batch, such as `max_files_per_trigger`, so that one takes all that waits",
           pace->unspaced_files_a_day);
}

/* The caller then plans again. */
static bool wait_for_pace(struct driver *driver, int64_t wait_us, struct error *err) {
    struct run *run = &driver->run;
    if (!commit_join_and_idle(run, err)) return false;
    if (run->batch.size == BATCH_SMALL) tell_of_spacing(run);
    if (!driver->spaced_us) driver->spaced_us = clock_steady_us();
    chain_note_waiting(run, driver->spaced_us);
    run->options.reporter->activity.due_us = clock_steady_us() + wait_us;
    wait_us = MIN(wait_us, SPACED_LOOK_US);
    if (!shrink_if_idle(driver, &wait_us, err)) return false;
    (void)run_sleep(run, wait_us);
    return true;
}

/* `*ran` is false when a table is not ready. The caller then plans again. */
static bool try_batch(struct driver *driver, bool final, bool *ran, struct error *err) {
    struct run *run = &driver->run;
    if (!tables_offer(run, ran, err)) return false;
    if (!*ran) return commit_join_and_idle(run, err) && (run_sleep(run, DEFAULT_RETRY_US) || error_cancelled(err));
    if (!disks_have_reserve(run->pipeline, err)) return false;

    pipeline_set_mid_batch(run->pipeline, !run->real_time); /* A stop commits a real_time batch anyway. */
    run->options.reporter->activity.rows_read = 0;
    progress_busy(run, true);
    bool published = batch_run(run, final, err);
    progress_busy(run, false);
    pipeline_set_mid_batch(run->pipeline, run->commit.overlaps);
    if (!published) return false;
    chain_note_batch(run);
    if (driver->spaced_us) chain_note_spacing(run);
    tell_of_small_batches(run);
    driver->spaced_us = driver->arrivals.amount = 0;
    driver->ended_us = clock_steady_us();
    driver->ran = true;
    driver->has_shrunk = false;
    return true;
}

/*
 * After a real_time batch, runs one without data at once if the watermark has closed windows. Otherwise they would wait
 * a whole checkpoint_interval.
 */
static bool emit_completed(struct driver *driver, struct error *err) {
    struct run *run = &driver->run;
    if (!real_time_applies(run) || driver->behind || real_time_awaits_updates(run->pipeline) ||
        cancel_is_set(&run->pipeline->stop.token) || !watermarks_want_batch(run, false))
        return true;
    for (size_t i = 0; i < run->plan->source_count; i++) run->plan->sources[i]->run->offer.has_data = false;
    bool ran;
    return try_batch(driver, false, &ran, err);
}

static bool end_of_input(struct driver *driver, struct error *err) {
    struct run *run = &driver->run;
    if (run->options.chain) run->options.chain->set_behind(run->options.chain, false);
    if (run->sealed) return true;
    if (!run->options.flush) {
        watermarks_report_stalls(run, true);
        return true;
    }
    for (size_t i = 0; i < run->plan->source_count; i++)
        if (run->plan->sources[i]->source->has_left_input)
            return error_set(err, ERR_FATAL,
                             "source '%s' has left a file for the next run, as a warning above says, so --flush has "
                             "ended nothing; run this again when that file can be read, or remove it",
                             run->plan->sources[i]->name);
    if (checkpoint_last_batch(run->checkpoint).id < 0) {
        report(run->options.reporter, REPORT_WARNING,
               "no input was ever read, so --flush has nothing to end and seals nothing");
        return true;
    }
    for (bool ran = !watermarks_want_batch(run, true); !ran || refusals_wait(run);)
        if (!try_batch(driver, true, &ran, err)) return false;
    return run_seal(run, err) && checkpoint_flush(run->checkpoint, err);
}

static bool refuse_sealed(const struct pipeline *pipeline, struct error *err) {
    error_at(err, (struct pos){pipeline->shown_path, 1, 1},
             "this pipeline was ended with --flush, which emitted its open windows, so it cannot take more input");
    return error_remedy(err, (struct remedy){.starts_over = true});
}

static bool drive(struct driver *driver, struct error *err) {
    struct run *run = &driver->run;
    for (bool woken = false; run_sleep(run, time_to_trigger_us(driver, woken));) {
        struct offers offers;
        int64_t tend_us = sinks_tend(run);
        if (!batch_plan(run, &offers, err)) return false;
        if (run->sealed && (offers.has_data || !run->options.available_now)) return refuse_sealed(run->pipeline, err);

        /*
         * A finite run waits for input that is not ready yet before it runs a batch without data, which would move the
         * watermark past that input.
         */
        bool more_to_come = run->options.available_now && offers.waiting, was_idle = woken;
        woken = !offers.has_data && !refusals_wait(run) && time_to_timer_us(run) > 0 &&
                (more_to_come || !watermarks_want_batch(run, false));
        run->batch.size = size_of(driver, &offers);
        int64_t quiet_us = arrivals_note(&driver->arrivals, clock_steady_us(), offers.has_data, offers.amount);
        int64_t pace_us = woken ? 0 : time_to_pace_us(driver, &offers, was_idle, quiet_us);
        if (pace_us) {
            if (!wait_for_pace(driver, pace_us, err)) return false;
            continue;
        }
        run->options.reporter->activity.due_us = 0;
        /* A source may take back an offer that has been waiting. */
        if (woken && !(driver->spaced_us && offers.waiting)) {
            driver->spaced_us = 0;
            chain_note_published(run);
        }
        if (!woken) {
            bool ran;
            if (!try_batch(driver, run->sealed, &ran, err)) return false;
            driver->behind = offers.behind;
            driver->had_data = offers.has_data;
            if (ran && !emit_completed(driver, err)) return false;
        } else if (run->options.available_now && !more_to_come) {
            return offers.unreadable ? unreadable_fail(offers.unreadable, err) : end_of_input(driver, err);
        }
        watermarks_report_stalls(run, false);
        if (woken && !wait_for_input(driver, tend_us, err)) return false;
    }
    return true;
}

/* The sources that a run reads. With an unbound plan, those are the ones that infer their schema. */
static struct scan *const *scans_of(const struct plan *plan, size_t *count) {
    *count = plan->unbound ? plan->inferring_count : plan->source_count;
    return plan->unbound ? plan->inferring : plan->sources;
}

/* Whether a source finds damaged input that may explain `err`. It then rejects that input in the next run. */
static bool blames_damage(const struct plan *plan, const struct error *err) {
    if (err->kind == ERR_CANCELLED || err->kind == ERR_TRANSIENT) return false;
    size_t count;
    struct scan *const *scans = scans_of(plan, &count);
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        struct source *source = scans[i]->source;
        if (scans[i]->run->opened && source->may_read_again) found |= source->type->find_damage(source);
    }
    return found;
}

/* Why a run that has not ended is followed by another at once. */
enum rerun { RERUN_NONE, RERUN_SCHEMA_CHANGED, RERUN_DAMAGED };

static bool run_once(struct pipeline *pipeline, const struct run_options *options, enum rerun *rerun,
                     struct error *err) {
    struct driver driver = {
        .run = run_prepare(pipeline, *options), .ended_us = clock_steady_us(), .arrivals = {clock_steady_us()}};
    size_t count;
    struct scan *const *scans = scans_of(pipeline->plan, &count);
    for (size_t i = 0; i < count; i++)
        scans[i]->source->may_read_again = scans[i]->source->type->find_damage && !driver.run.real_time;
    bool ended = run_open(&driver.run, err) &&
                 (pipeline->plan->unbound ? infer_first_schemas(&driver.run, err) : drive(&driver, err));
    options->reporter->activity.due_us = 0;
    struct error late; /* Separate, so that joining the commit does not overwrite why the batch failed. */
    bool joined = commit_join_and_idle(&driver.run, &late);
    if (!joined) *err = late;
    *rerun = driver.run.schema_changed ? RERUN_SCHEMA_CHANGED : RERUN_NONE;
    if (!*rerun && !ended && joined && blames_damage(pipeline->plan, err)) *rerun = RERUN_DAMAGED;
    run_close(&driver.run);
    return (ended && joined) || (err->kind == ERR_CANCELLED && cancel_is_set(&pipeline->stop.token));
}

/* The checkpoint has refused the plan as an edit, but a schema change may be the cause. Says so, and returns false. */
static bool blame_new_schema(struct pipeline *pipeline, struct error *err) {
    const struct scan *declared = fresh_declared_scan(pipeline);
    if (declared) return error_prefix(err, "with the columns that '%s' has now", declared->name);
    const struct inferred_schema *fresh = pipeline_fresh_inferred_schema(pipeline);
    if (fresh)
        return error_prefix(err,
                            "after the schema of '%s' changed (to go on, keep it as it was with `schema_hints` or "
                            "`schema_evolution: rescue`)",
                            fresh->source_id);
    return false;
}

bool pipeline_run(struct pipeline *pipeline, const struct run_options *options, struct error *err) {
    USE_BUDGET(pipeline->budget);
    for (bool rebound = false;;) {
        enum rerun rerun;
        bool ended = run_once(pipeline, options, &rerun, err);
        if (!rerun && !ended && rebound && err->kind == ERR_CONFIG) return blame_new_schema(pipeline, err);
        if (!rerun) return ended;
        if (rerun == RERUN_DAMAGED) continue;
        if (!rebind(pipeline, err)) return false;
        rebound = true;
    }
}
