#include "engine/event_time.h"

#include <string.h>

/* Fewer say too little of how densely a partition is filled. */
#define FEWEST_OFFSETS_TO_GAUGE 16

static int compare(const struct partition_time *known, const char *topic, int32_t partition) {
    int order = strcmp(known->unread.topic ? known->unread.topic : "", topic ? topic : "");
    return order ? order : (known->unread.partition > partition) - (known->unread.partition < partition);
}

static size_t lower_bound(const struct event_time *time, const char *topic, int32_t partition) {
    size_t low = 0, high = time->partition_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare(time->partitions[middle], topic, partition) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct partition_time *event_time_find(const struct event_time *time, const char *topic, int32_t partition) {
    size_t at = lower_bound(time, topic, partition);
    return at < time->partition_count && !compare(time->partitions[at], topic, partition) ? time->partitions[at] : NULL;
}

struct partition_time *event_time_add(struct event_time *time, const char *topic, int32_t partition,
                                      struct arena *arena) {
    struct partition_time *added = event_time_find(time, topic, partition);
    if (added) return added;
    added = ARENA_NEW(arena, struct partition_time);
    added->unread = (struct unread){topic ? arena_strdup(arena, topic) : NULL, partition};
    added->batch_max_us = UNKNOWN_TIME;
    added->past.latest_us = added->past.recent_us = added->past.gauge_from_us = added->past.released_us = UNKNOWN_TIME;
    size_t at = lower_bound(time, topic, partition);
    ARENA_PUSH(arena, time->partitions, time->partition_count, added);
    for (size_t i = time->partition_count - 1; i > at; i--) time->partitions[i] = time->partitions[i - 1];
    return time->partitions[at] = added;
}

/* This goes by the last batch. By the latest time ever, one row from far ahead would keep its partition waiting. */
int64_t event_time_reached(const struct event_time *time, const struct partition_time *partition) {
    int64_t own_us = partition->unread.topic ? partition->past.recent_us : partition->unread.earliest_us;
    if (partition->past.released_us == UNKNOWN_TIME) return own_us;
    return MAX(own_us, saturating_add(partition->past.released_us, time->delay_us));
}

void partition_time_advance(struct partition_time *partition, int64_t time_us) {
    struct partition_history *past = &partition->past;
    past->gauge_read += partition->read;
    partition->read = 0;
    if (time_us != UNKNOWN_TIME) {
        past->recent_us = time_us;
        past->latest_us = MAX(past->latest_us, time_us);
        past->idle_us = 0;
    }
    if (past->gauge_from_us != UNKNOWN_TIME && past->recent_us >= past->gauge_from_us) {
        if (past->gauge_read < FEWEST_OFFSETS_TO_GAUGE) return;
        double span_us = (double)past->recent_us - (double)past->gauge_from_us;
        past->offsets_per_us = (double)past->gauge_read / MAX(span_us, US_PER_MS);
    }
    past->gauge_from_us = past->recent_us;
    past->gauge_read = 0;
}
