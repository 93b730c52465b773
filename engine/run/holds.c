/*
 * Watermark holds: the watermark never passes input that a source can see but has not read. Without them, a backlog
 * that is read in several batches would have rows judged late that a single batch accepts.
 *
 * Each offer lists what remains unread after it. For a Kafka partition with unread offsets, the watermark stays behind
 * the latest event time read from that partition. For files or a table it stays behind the earliest time that may be in
 * the unread part, and does not move at all if that is unknown.
 */
#include "engine/run/run.h"

#include <inttypes.h>

/*
 * A source that is ahead of another is deferred. It is read anyway after this many batches in which the other has not
 * advanced.
 */
#define LONGEST_DEFERRAL_BATCHES 32
#define EXPLAIN_AFTER_BATCHES 5
#define EXPLAIN_AFTER_US (5 * US_PER_SECOND)
/* Rows that wait so much longer than spacing makes them are in a pipeline that has been paused or has failed. */
#define EXPLAIN_HELD_AFTER_US (2 * PACE_LONGEST_US)
/*
 * A partition counts as stuck only after this many offsets without a later time. A few may be ties or transaction
 * markers.
 */
#define FEWEST_OFFSETS_TO_BE_STUCK 1000

#define FOR_EACH_PARTITION(each, hold)                                                                                 \
    for (size_t index_ = 0; index_ < (hold)->time.partition_count; index_++)                                           \
        for (struct partition_time *each = (hold)->time.partitions[index_]; each && each->is_listed; each = NULL)

/* Stored for each partition, followed by its topic and a NUL. This layout is part of the checkpoint's format. */
struct stored_partition {
    int64_t partition;
    struct partition_history past;
};

static const char *stored_key(const struct hold *hold, struct arena *arena) {
    const struct watermark *watermark = hold->tap->watermark;
    return arena_printf(arena, "partitions/%s/%s", hold->tap->id, watermark->op.schema->fields[watermark->column].name);
}

static bool load_partitions(struct run *run, struct hold *hold, struct error *err) {
    AUTO_BUFFER struct buffer value = {0};
    bool found;
    if (!kv_get(hold->scan->op.run->records, str_of(stored_key(hold, run->arena)), &value, &found, err)) return false;
    struct stored_partition stored;
    for (size_t at = 0; found && at + sizeof(stored) < value.length;) {
        memcpy(&stored, value.data + at, sizeof(stored));
        const char *topic = buffer_text(&value) + at + sizeof(stored);
        struct partition_time *partition =
            event_time_add(&hold->time, *topic ? topic : NULL, (int32_t)stored.partition, run->arena);
        partition->is_listed = true;
        partition->past = stored.past;
        at += sizeof(stored) + strlen(topic) + 1;
    }
    return true;
}

bool holds_load(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->hold_count; i++) {
        struct hold *hold = run->plan->holds[i];
        struct event_time time = {hold->time.column, hold->time.unit_us, hold->time.delay_us};
        *hold = (struct hold){time, hold->tap, hold->scan, hold->source_name, .was_behind = true};
        if (!load_partitions(run, hold, err)) return false;
    }
    return true;
}

/*
 * Saves the partitions' history, so that a restart in a backlog changes no result. A source that keeps up does not need
 * that, and may have thousands of partitions, so it is skipped.
 */
static bool save_partitions(struct hold *hold, struct error *err) {
    bool was_behind = hold->was_behind;
    hold->was_behind = false;
    FOR_EACH_PARTITION (partition, hold) hold->was_behind |= partition->unread.left > 0;
    if (!was_behind && !hold->was_behind && !hold->tap->watermark->per_partition) return true;

    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer value = {.arena = arena};
    FOR_EACH_PARTITION (partition, hold) {
        struct stored_partition stored = {partition->unread.partition, partition->past};
        buffer_append(&value, &stored, sizeof(stored));
        buffer_printf(&value, "%s%c", partition->unread.topic ? partition->unread.topic : "", '\0');
    }
    return kv_put(hold->scan->op.run->records, str_of(stored_key(hold, arena)), buffer_str(&value), err);
}

bool holds_save(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->hold_count; i++)
        if (!save_partitions(run->plan->holds[i], err)) return false;
    return true;
}

static void note_offer(struct run *run, struct hold *hold, int64_t passed_us) {
    const struct offer *offer = &hold->scan->run->offer;
    bool was_unknown = hold->unread_is_unknown;
    hold->unread_is_unknown = offer->unreachable || offer->unreadable || offer->holds_watermark;
    for (size_t i = 0; i < hold->time.partition_count; i++) {
        hold->time.partitions[i]->is_listed &= !offer->unread_count;
        hold->time.partitions[i]->unread.offered = 0;
    }
    for (const struct unread *unread = offer->unread; unread && unread < offer->unread + offer->unread_count;
         unread++) {
        struct partition_time *partition = event_time_add(&hold->time, unread->topic, unread->partition, run->arena);
        if (!was_unknown && !hold->unread_is_unknown && !partition->unread.left && !unread->left)
            partition->past.idle_us += passed_us;
        const char *topic = partition->unread.topic;
        partition->unread = *unread;
        partition->unread.topic = topic;
        partition->is_listed = true;
    }
}

static void explain_upstream(struct run *run, const struct hold *hold) {
    report(run->options.reporter, REPORT_INFO,
           "the watermark of step '%s' waits until pipeline '%s', which writes what source '%s' reads, has caught up",
           hold->tap->reader->id, hold->scan->run->upstream.pipeline, hold->source_name);
}

static void explain_if_held_long(struct run *run, struct hold *hold) {
    const struct upstream_lag *lag = &hold->scan->run->upstream;
    bool is_long = lag->has_writers && lag->held_us < clock_steady_us() - lag->delay_us - EXPLAIN_HELD_AFTER_US;
    if (is_long && !hold->is_held_long) explain_upstream(run, hold);
    hold->is_held_long = is_long;
}

/*
 * An upstream pipeline that is behind may write its backlog in any order of event time, so it holds the watermark too.
 * If it never catches up, each of its rounds (chain.c) releases the watermark that had been reached one round earlier.
 */
static void note_upstream(struct run *run, struct hold *hold) {
    const struct upstream_lag *lag = &hold->scan->run->upstream;
    struct upstream_wait *wait = &hold->upstream;
    /* A source that lists nothing as unread has no holds, and gives Spark's results. */
    if (!lag->is_behind || !hold->time.partition_count) {
        *wait = (struct upstream_wait){0};
        return;
    }
    if (!wait->since_us) *wait = (struct upstream_wait){clock_steady_us(), ~lag->rounds, NO_WATERMARK};
    if (wait->rounds != lag->rounds) {
        wait->rounds = lag->rounds;
        wait->released_us = wait->pending_us;
        wait->pending_us = hold->tap->watermark_us;
    }
    if (wait->is_explained || clock_steady_us() - wait->since_us < EXPLAIN_AFTER_US) return;
    wait->is_explained = true;
    explain_upstream(run, hold);
}

void holds_note_offers(struct run *run, int64_t passed_us) {
    for (size_t i = 0; i < run->plan->hold_count; i++) {
        note_offer(run, run->plan->holds[i], passed_us);
        note_upstream(run, run->plan->holds[i]);
        explain_if_held_long(run, run->plan->holds[i]);
    }
}

void holds_note_read(struct run *run) {
    for (size_t i = 0; i < run->plan->hold_count; i++) {
        FOR_EACH_PARTITION (partition, run->plan->holds[i]) {
            partition->read += partition->unread.offered;
            partition->unread.offered = 0;
        }
    }
}

/*
 * Keeps a hold from lasting for ever. A partition is stuck when reading it does not raise its bound, as with rows
 * without a time, or files. This notes how much was unread then, and the watermark at that moment. Once that much has
 * been read, the noted watermark is released. That is what one unlimited batch would have given, and it lets a source
 * that never catches up close windows.
 */
static void release_if_stuck(struct partition_time *partition, bool has_advanced, int64_t watermark_us) {
    struct partition_history *past = &partition->past;
    const struct unread *unread = &partition->unread;
    bool has_times = unread->topic || unread->earliest_us != UNKNOWN_TIME;
    if (has_advanced || (has_times && !unread->left)) {
        past->stuck_left = 0;
        past->released_us = NO_WATERMARK;
    } else if (past->stuck_left > 0) {
        past->stuck_left = unread->left ? past->stuck_left - partition->read : 0;
        if (past->stuck_left <= 0) past->released_us = past->pending_us;
    } else if (unread->left) {
        past->stuck_left = unread->topic ? MAX(unread->left, FEWEST_OFFSETS_TO_BE_STUCK) : unread->left;
        past->stuck_at_us = unread->earliest_us;
        past->pending_us = watermark_us;
    }
}

static void explain_if_long(struct run *run, struct hold *hold, const struct partition_time *partition) {
    bool holds_wholly = !partition->unread.topic && partition->unread.earliest_left_us == UNKNOWN_TIME;
    if (!holds_wholly || !hold->scan->run->offer.lag || ++hold->held_batches != EXPLAIN_AFTER_BATCHES) return;
    report(run->options.reporter, REPORT_INFO,
           "source '%s' has a backlog (%" PRId64 " %s) whose event times are not known, so the watermark of step '%s' "
           "waits until that has been read",
           hold->source_name, hold->scan->run->offer.lag, hold->scan->source->type->lag_unit, hold->tap->reader->id);
}

int64_t holds_take_rows(struct run *run, struct watermark_tap *tap) {
    int64_t max_us = UNKNOWN_TIME;
    for (size_t i = 0; i < tap->hold_count; i++) {
        FOR_EACH_PARTITION (partition, tap->holds[i]) {
            int64_t time_us = atomic_exchange(&partition->batch_max_us, UNKNOWN_TIME);
            const struct unread *unread = &partition->unread;
            bool has_advanced =
                unread->topic ? time_us > partition->past.latest_us
                              : partition->past.stuck_left > 0 && unread->earliest_us > partition->past.stuck_at_us;
            if (partition->read) {
                release_if_stuck(partition, has_advanced, tap->watermark_us);
                explain_if_long(run, tap->holds[i], partition);
            }
            partition_time_advance(partition, time_us);
            max_us = MAX(max_us, time_us);
        }
    }
    return max_us;
}

int64_t holds_limit(const struct watermark_tap *tap, bool is_idle) {
    int64_t limit_us = INT64_MAX;
    for (size_t i = 0; i < tap->hold_count; i++) {
        if (tap->holds[i]->unread_is_unknown && !is_idle) return NO_WATERMARK;
        if (tap->holds[i]->upstream.since_us) limit_us = MIN(limit_us, tap->holds[i]->upstream.released_us);
        FOR_EACH_PARTITION (partition, tap->holds[i]) {
            const struct unread *unread = &partition->unread;
            if (!unread->left) continue;
            /* A row at the watermark counts as late, so even without a delay the hold stays just below its time. */
            int64_t own_us = watermark_behind(unread->topic ? partition->past.latest_us : unread->earliest_left_us,
                                              MAX(tap->watermark->delay_us, 1));
            limit_us = MIN(limit_us, MAX(own_us, partition->past.released_us));
        }
    }
    return limit_us;
}

const struct partition_time *holds_slowest_partition(const struct watermark_tap *tap) {
    const struct watermark *watermark = tap->watermark;
    const struct partition_time *slowest = NULL;
    for (size_t i = 0; i < tap->hold_count && watermark->per_partition; i++) {
        FOR_EACH_PARTITION (partition, tap->holds[i]) {
            bool is_idle =
                watermark->idle_after_us && partition->past.idle_us - tap->excused_us >= watermark->idle_after_us;
            if (partition->unread.topic && !is_idle &&
                (!slowest || partition->past.latest_us < slowest->past.latest_us))
                slowest = partition;
        }
    }
    return slowest;
}

/* The event time at which a source's backlog begins; INT64_MAX if its offer takes all of its input. */
static int64_t backlog_start_us(const struct hold *hold) {
    int64_t start_us = INT64_MAX;
    if (!hold->scan->run->offer.has_data || !hold->scan->run->offer.lag) return start_us;
    FOR_EACH_PARTITION (partition, hold) {
        if (partition->unread.offered || partition->unread.left)
            start_us = MIN(start_us, event_time_reached(&hold->time, partition));
    }
    return start_us;
}

static void defer(const struct plan *plan, struct scan *scan) {
    scan->run->offer.has_data = false;
    scan->run->offer.lag += scan->run->offer.size;
    for (size_t i = 0; i < plan->hold_count; i++) {
        if (plan->holds[i]->scan != scan) continue;
        FOR_EACH_PARTITION (partition, plan->holds[i]) {
            partition->unread.left += partition->unread.offered;
            partition->unread.offered = 0;
            partition->unread.earliest_left_us = partition->unread.earliest_us;
        }
    }
}

static void defer_in_group(const struct plan *plan, const struct watermark_group *group) {
    int64_t oldest_us = INT64_MAX;
    const struct scan *oldest = NULL;
    for (size_t i = 0; i < group->tap_count; i++) {
        for (size_t j = 0; j < group->taps[i]->hold_count; j++) {
            const struct hold *hold = group->taps[i]->holds[j];
            int64_t start_us = backlog_start_us(hold);
            if (start_us < oldest_us) oldest = hold->scan;
            oldest_us = MIN(oldest_us, start_us);
        }
    }
    for (size_t i = 0; i < group->tap_count; i++) {
        for (size_t j = 0; j < group->taps[i]->hold_count; j++) {
            struct hold *hold = group->taps[i]->holds[j];
            int64_t start_us = backlog_start_us(hold);
            if (hold->scan == oldest || start_us == INT64_MAX || start_us <= oldest_us) continue;
            if (oldest_us != hold->waited_for_us) hold->deferred_batches = 0;
            hold->waited_for_us = oldest_us;
            if (++hold->deferred_batches % LONGEST_DEFERRAL_BATCHES) defer(plan, hold->scan);
        }
    }
}

void holds_defer_sources_ahead(struct run *run) {
    for (size_t i = 0; i < run->plan->group_count; i++) defer_in_group(run->plan, run->plan->groups[i]);
}
