/*
 * Computes each stateful step's watermark from the taps (operators/watermark.h) upstream of it. As in Spark, a step
 * uses two values in a batch: it evicts state by the watermark from all earlier batches (`evict_us`), and drops late
 * rows by the value that it evicted by in the previous batch (`late_us`). Neither ever goes back.
 */
#include "core/os/clock.h"
#include "core/time/interval_text.h"
#include "engine/plan/parts.h"
#include "engine/run/run.h"

#define LONGEST_IDLE_LOOK_US US_PER_SECOND
#define STALL_AFTER_US US_PER_MINUTE
#define STALL_AFTER_BATCHES 5

static bool is_idle(const struct watermark_tap *tap) {
    return tap->watermark->idle_after_us && tap->idle_us - tap->excused_us >= tap->watermark->idle_after_us;
}

static int64_t tap_watermark(const struct watermark_tap *tap) {
    const struct partition_time *slowest = holds_slowest_partition(tap);
    if (!slowest) return tap->watermark_us;
    return MIN(tap->watermark_us, watermark_behind(slowest->past.latest_us, tap->watermark->delay_us));
}

/* The tap that holds the group back, or NULL when all are idle. */
static const struct watermark_tap *slowest_tap(const struct watermark_group *group) {
    const struct watermark_tap *slowest = NULL;
    for (size_t i = 0; i < group->tap_count; i++) {
        const struct watermark_tap *tap = group->taps[i];
        if (!is_idle(tap) && (!slowest || tap_watermark(tap) < tap_watermark(slowest))) slowest = tap;
    }
    return slowest;
}

static int64_t group_candidate(const struct watermark_group *group) {
    const struct watermark_tap *slowest = slowest_tap(group);
    if (slowest) return tap_watermark(slowest);
    int64_t latest_us = NO_WATERMARK, idle_us = INT64_MAX;
    for (size_t i = 0; i < group->tap_count; i++) {
        latest_us = MAX(latest_us, group->taps[i]->watermark_us);
        idle_us = MIN(idle_us, group->taps[i]->idle_us - group->taps[i]->excused_us);
    }
    return latest_us == NO_WATERMARK ? NO_WATERMARK : watermark_behind(latest_us, -idle_us);
}

/* INT64_MAX when none of the group's input is left unread. */
static int64_t group_limit(const struct watermark_group *group) {
    int64_t limit_us = group->spacing.count ? group->spacing.released_us : INT64_MAX;
    for (size_t i = 0; i < group->tap_count; i++) {
        int64_t own_us = holds_limit(group->taps[i], is_idle(group->taps[i]));
        limit_us = MIN(limit_us, own_us);
    }
    return limit_us;
}

static int64_t group_watermark(const struct watermark_group *group) {
    int64_t limit_us = group_limit(group);
    return MIN(group->watermark_us, limit_us);
}

/* Sets the step's next watermark. Steps are in plan order, so those upstream already have theirs. */
static void propagate(struct stateful *stateful) {
    int64_t input_us = stateful->direct ? group_watermark(stateful->group) : INT64_MAX;
    for (size_t i = 0; i < stateful->feed_count; i++) {
        const struct stateful *feed = stateful->feeds[i];
        bool held = feed->op->type->output_watermark && feed->next_us != NO_WATERMARK;
        input_us = MIN(input_us, held ? feed->op->type->output_watermark(feed->op, feed->next_us) : feed->next_us);
    }
    stateful->next_us = MAX(stateful->op->run->evict_us, input_us);
}

static void propagate_all(const struct plan *plan) {
    for (size_t i = 0; i < plan->stateful_count; i++)
        if (plan->statefuls[i]->group) propagate(plan->statefuls[i]);
}

static void warn_of_future(struct run *run, struct watermark *watermark) {
    if (!atomic_exchange(&watermark->future_rows, 0) || clock_steady_us() < run->times.future_warning_us) return;
    run->times.future_warning_us = clock_steady_us() + US_PER_MINUTE;
    report(
        run->options.reporter, REPORT_WARNING,
        "in '%s', %s, more than a day ahead of the clock; such rows are processed, but do not move the watermark. To "
        "reject them, set max_ahead on the watermark; if the times are right, set `max_ahead: off`",
        watermark->input_name, watermark->first_future);
}

/* Takes in the rows that the tap has seen since the last call. */
static void advance_tap(struct run *run, struct watermark_tap *tap) {
    int64_t time_us = atomic_exchange(&tap->batch_max_us, NO_WATERMARK), in_partitions_us = holds_take_rows(run, tap);
    time_us = MAX(time_us, in_partitions_us);
    tap->moved = false;
    warn_of_future(run, tap->watermark);
    if (time_us == NO_WATERMARK) return;
    int64_t watermark_us = watermark_behind(time_us, tap->watermark->delay_us);
    tap->moved = watermark_us > tap->watermark_us;
    tap->watermark_us = MAX(tap->watermark_us, watermark_us);
    tap->idle_us = 0;
}

void watermarks_advance(struct run *run) {
    const struct plan *plan = run->plan;
    for (size_t i = 0; i < plan->tap_count; i++) advance_tap(run, plan->taps[i]);
    for (size_t i = 0; i < plan->group_count; i++) {
        struct watermark_group *group = plan->groups[i];
        int64_t candidate_us = group_candidate(group);
        if (candidate_us > group->watermark_us) {
            *group = (struct watermark_group){group->taps, group->tap_count, candidate_us, clock_steady_us(),
                                              .spacing = group->spacing};
            /* Before the first offers, it is not known what waits upstream. */
            spacing_hold_note(group, run->times.offered_us ? run->times.offered_us : group->moved_at_us);
            if (run->times.offered_us) spacing_hold_release(group);
            continue;
        }
        bool any_moved = false;
        for (size_t j = 0; j < group->tap_count; j++) any_moved |= group->taps[j]->moved;
        group->held_batches += any_moved && group_limit(group) == INT64_MAX;
    }
    propagate_all(plan);
}

/* Also sets the tap's `excused_us`. */
static bool sources_caught_up(const struct plan *plan, struct watermark_tap *tap) {
    const struct op *watermark = &tap->watermark->op;
    bool caught_up = true;
    tap->excused_us = 0;
    AUTO_ARENA struct arena *arena = arena_new();
    bool *upstream = ARENA_ARRAY(arena, bool, plan->op_count);
    upstream[watermark->index] = true;
    for (size_t i = watermark->index + 1; i-- > 0;) {
        const struct op *op = plan->ops[i];
        if (!upstream[i] || op->is_table) continue;
        for (size_t j = 0; j < op->input_count; j++) upstream[op->inputs[j]->index] = true;
        if (op->type != &scan_type) continue;
        const struct scan_run *scan = ((const struct scan *)op)->run;
        const struct offer *offer = &scan->offer;
        tap->excused_us = MAX(tap->excused_us, scan->upstream.delay_us);
        caught_up &=
            !(scan->upstream.is_behind || offer->unreachable || offer->unreadable || offer->not_ready || offer->lag);
    }
    return caught_up;
}

void watermarks_note_offers(struct run *run, bool may_defer) {
    const struct pipeline *pipeline = run->pipeline;
    int64_t now_us = clock_steady_us();
    /* A longer gap is not idle time: the process was suspended, or was waiting for a sink. */
    int64_t passed_us = MIN(now_us - run->times.offered_us, 2 * LONGEST_IDLE_LOOK_US + pipeline->settings.interval_us);
    run->times.offered_us = now_us;
    for (size_t i = 0; i < pipeline->plan->tap_count; i++) {
        struct watermark_tap *tap = pipeline->plan->taps[i];
        if (!tap->watermark->idle_after_us) continue;
        bool caught_up = sources_caught_up(pipeline->plan, tap);
        if (caught_up && tap->caught_up) tap->idle_us += passed_us;
        tap->caught_up = caught_up;
    }
    chain_note_offers(run);
    holds_note_offers(run, passed_us);
    for (size_t i = 0; i < pipeline->plan->group_count; i++) spacing_hold_release(pipeline->plan->groups[i]);
    if (may_defer) holds_defer_sources_ahead(run);
    propagate_all(pipeline->plan);
}

static bool waits_for_watermark(const struct stateful *stateful) {
    const struct op *op = stateful->op;
    return stateful->group && op->type->wants_no_data_batch && op->type->wants_no_data_batch(op);
}

static int64_t idle_look_us(const struct watermark_tap *tap) {
    return MIN(MAX(tap->watermark->idle_after_us, 100 * US_PER_MS), LONGEST_IDLE_LOOK_US);
}

/*
 * With all inputs idle the watermark follows the clock. That is worth a batch only when it reaches some state, and then
 * once for each look at the clock.
 */
static bool idle_time_closes(const struct stateful *stateful) {
    const struct op_run *step = stateful->op->run;
    return keyed_state_next_expiry_us(step->state) <= stateful->next_us &&
           stateful->next_us >= saturating_add(step->evict_us, idle_look_us(stateful->group->taps[0]));
}

bool watermarks_want_batch(const struct run *run, bool final) {
    for (size_t i = 0; i < run->plan->stateful_count; i++) {
        const struct stateful *stateful = run->plan->statefuls[i];
        if (!waits_for_watermark(stateful) || (!final && stateful->next_us <= stateful->op->run->evict_us)) continue;
        if (slowest_tap(stateful->group)) return true;
        if (final ? keyed_state_size(stateful->op->run->state).keys > 0 : idle_time_closes(stateful)) return true;
    }
    return false;
}

/*
 * The watermark for the log. A hold may put the group below what its steps have already used, and the log never goes
 * back.
 */
static int64_t shown_watermark(const struct plan *plan, const struct watermark_group *group) {
    int64_t shown_us = group_watermark(group);
    for (size_t i = 0; i < plan->stateful_count; i++) {
        const struct stateful *stateful = plan->statefuls[i];
        if (stateful->group == group && stateful->op->run->evict_us != FINAL_WATERMARK)
            shown_us = MAX(shown_us, stateful->op->run->evict_us);
    }
    return shown_us;
}

int64_t watermarks_begin(struct run *run, bool final) {
    const struct plan *plan = run->plan;
    int64_t lowest_us = plan->group_count ? INT64_MAX : NO_WATERMARK;
    for (size_t i = 0; i < plan->group_count; i++) {
        int64_t shown_us = shown_watermark(plan, plan->groups[i]);
        lowest_us = MIN(lowest_us, shown_us);
    }
    for (size_t i = 0; i < plan->stateful_count; i++) {
        const struct stateful *stateful = plan->statefuls[i];
        stateful->op->run->late_us = stateful->op->run->evict_us;
        stateful->op->run->evict_us = final && stateful->group ? FINAL_WATERMARK : stateful->next_us;
    }
    return lowest_us;
}

/* Followed by the name of the event-time column. */
struct stored_tap {
    int64_t watermark_us, idle_us;
};

static const char *column_name(const struct watermark_tap *tap) {
    return tap->watermark->op.schema->fields[tap->watermark->column].name;
}

bool watermarks_save(struct run *run, struct error *err) {
    const struct plan *plan = run->plan;
    for (size_t i = 0; i < plan->tap_count; i++) {
        const struct watermark_tap *tap = plan->taps[i];
        struct stored_tap stored = {tap->watermark_us, tap->idle_us};
        AUTO_BUFFER struct buffer value = {0};
        buffer_append(&value, &stored, sizeof(stored));
        buffer_append_text(&value, column_name(tap));
        if (!kv_put(tap->reader->run->records, str_of(tap->id), buffer_str(&value), err)) return false;
    }
    for (size_t i = 0; i < plan->stateful_count; i++) {
        const struct op *op = plan->statefuls[i]->op;
        if (!kv_put_i64(op->run->records, STEP_WATERMARK_KEY, op->run->evict_us, err)) return false;
    }
    return holds_save(run, err);
}

static bool load_tap(struct run *run, struct watermark_tap *tap, struct error *err) {
    AUTO_BUFFER struct buffer value = {0};
    struct stored_tap stored = {NO_WATERMARK, 0};
    bool found;
    if (!kv_get(tap->reader->run->records, str_of(tap->id), &value, &found, err)) return false;
    const char *stored_column = found && value.length > sizeof(stored) ? buffer_text(&value) + sizeof(stored) : NULL;
    if (stored_column && name_equal(stored_column, column_name(tap))) {
        memcpy(&stored, value.data, sizeof(stored));
    } else if (stored_column && tap->reader->type->keyed) {
        error_at(err, tap->watermark->op.pos,
                 "step '%s' has judged its rows by the event time '%s', and this watermark is now on '%s'",
                 tap->reader->id, stored_column, column_name(tap));
        return edits_refuse(run->pipeline, part_of(run->arena, tap->reader), err);
    }
    tap->watermark_us = stored.watermark_us;
    tap->idle_us = tap->watermark->idle_after_us ? stored.idle_us : 0;
    tap->batch_max_us = NO_WATERMARK;
    tap->caught_up = false;
    tap->watermark->future_rows = 0;
    return true;
}

bool watermarks_load(struct run *run, struct error *err) {
    const struct plan *plan = run->plan;
    for (size_t i = 0; i < plan->tap_count; i++)
        if (!load_tap(run, plan->taps[i], err)) return false;
    if (!holds_load(run, err)) return false;
    for (size_t i = 0; i < plan->group_count; i++) {
        struct watermark_group *group = plan->groups[i];
        *group = (struct watermark_group){group->taps, group->tap_count, NO_WATERMARK, clock_steady_us(),
                                          .spacing = {NO_WATERMARK}};
    }
    for (size_t i = 0; i < plan->stateful_count; i++) {
        struct stateful *stateful = plan->statefuls[i];
        stateful->op->run->evict_us = NO_WATERMARK;
        if (!kv_get_i64(stateful->op->run->records, STEP_WATERMARK_KEY, &stateful->op->run->evict_us, err))
            return false;
        stateful->next_us = stateful->op->run->evict_us;
    }
    watermarks_advance(run);
    return true;
}

static void report_stall(const struct run *run, const struct stateful *stateful, const struct watermark_tap *tap,
                         bool at_end) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct partition_time *partition = holds_slowest_partition(tap);
    const char *where = partition ? arena_printf(arena, ", in partition %d of topic %s,", partition->unread.partition,
                                                 partition->unread.topic)
                                  : "";
    const char *reason =
        tap_watermark(tap) == NO_WATERMARK
            ? "has had no rows yet"
            : arena_printf(arena, "holds it at %s (its latest event time less %s)",
                           instant_text(tap_watermark(tap)).text, duration_text(tap->watermark->delay_us).text);
    report(run->options.reporter, at_end ? REPORT_INFO : REPORT_WARNING,
           "the state of step '%s' is waiting for the watermark, and input '%s'%s %s; %s", stateful->op->id,
           tap->watermark->input_name, where, reason,
           at_end ? "a later run goes on from there, and --flush ends it for good"
                  : "if that input can be quiet for long, set idle_after on its watermark");
}

void watermarks_report_stalls(struct run *run, bool at_end) {
    for (size_t i = 0; i < run->plan->stateful_count; i++) {
        const struct stateful *stateful = run->plan->statefuls[i];
        struct watermark_group *group = stateful->group;
        if (!waits_for_watermark(stateful) || group->reported) continue;
        int64_t spaced_us = spacing_upstream_of(group).delay_us;
        bool stalled = (!spaced_us && group->held_batches >= STALL_AFTER_BATCHES) ||
                       clock_steady_us() - group->moved_at_us >= STALL_AFTER_US + spaced_us;
        const struct watermark_tap *tap = slowest_tap(group);
        if (!(stalled || at_end) || !tap || !keyed_state_size(stateful->op->run->state).keys) continue;
        if (!at_end && (tap->watermark->idle_after_us || group_limit(group) != INT64_MAX)) continue;
        group->reported = true;
        report_stall(run, stateful, tap, at_end);
    }
}

int64_t watermarks_next_look_us(const struct run *run) {
    const struct plan *plan = run->plan;
    int64_t look_us = INT64_MAX;
    for (size_t i = 0; i < plan->tap_count; i++)
        if (plan->taps[i]->watermark->idle_after_us) look_us = MIN(look_us, idle_look_us(plan->taps[i]));
    for (size_t i = 0; i < plan->group_count; i++) {
        int64_t left_us = plan->groups[i]->moved_at_us + STALL_AFTER_US - clock_steady_us();
        if (left_us > 0) look_us = MIN(look_us, left_us);
    }
    return look_us;
}
