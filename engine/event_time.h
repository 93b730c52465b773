/*
 * How far in event time a source has been read, partition by partition, as one watermark sees it. The engine keeps
 * this (run/holds.c), so that the watermark waits for unread input. A source reads it, to take its oldest input first.
 */
#pragma once

#include "core/base/arena.h"

#include <stdatomic.h>

#define UNKNOWN_TIME INT64_MIN

/* What a source can see, and has not read, of a Kafka partition, or of all of a folder or a table. */
struct unread {
    const char *topic; /* NULL for all of the source. */
    int32_t partition;
    int64_t offered, left; /* In the offer, and beyond it, in a unit in which input is read in order of arrival. */
    /* Without a topic: no row is earlier, of both and of `left` alone; or UNKNOWN_TIME. */
    int64_t earliest_us, earliest_left_us;
};

/* What the batches so far have shown of a partition. This layout is part of the checkpoint's format. */
struct partition_history {
    int64_t latest_us, recent_us; /* The latest time ever, and that of the last batch that had one. */
    int64_t idle_us;              /* For `per_partition`: how long it has been caught up and without rows. */

    double offsets_per_us;             /* Of event time; 0 until it is known. */
    int64_t gauge_from_us, gauge_read; /* Where the next measurement of that began, and what has been read since. */

    /* A backlog whose time does not advance holds the watermark only until what was there at first has been read. */
    int64_t stuck_at_us, stuck_left;
    int64_t pending_us, released_us; /* The watermark that it will allow then, and the one that it allows now. */
};

struct partition_time {
    struct unread unread; /* By the last offer that listed it. It owns its `topic`. */
    bool is_listed;       /* By the last offer that listed any. */
    int64_t read;         /* By the running batch. */
    _Atomic int64_t batch_max_us;
    struct partition_history past;
};

struct event_time {
    int column;      /* The source's column whose value times `unit_us` is the event time; -1 when there is none. */
    int64_t unit_us; /* 1 for a TIMESTAMP. */
    int64_t delay_us;
    struct partition_time **partitions; /* By topic and number. They change only while no piece is running. */
    size_t partition_count;
};

/* NULL for one that no offer has listed. */
struct partition_time *event_time_find(const struct event_time *time, const char *topic, int32_t partition);
/* Adds it, in `arena`, if it is new. */
struct partition_time *event_time_add(struct event_time *time, const char *topic, int32_t partition,
                                      struct arena *arena);
/* About where its unread rows begin, to choose what is read first; or UNKNOWN_TIME. */
int64_t event_time_reached(const struct event_time *time, const struct partition_time *partition);
/* After a batch has `read` some of the partition: records its latest event time, which may be UNKNOWN_TIME. */
void partition_time_advance(struct partition_time *partition, int64_t time_us);
