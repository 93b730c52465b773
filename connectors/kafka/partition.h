/* What the source knows of one partition. refresh.c places it, shares.c cuts its range, and fetcher.c reads. */
#pragma once

#include "connectors/kafka/settings.h"

/*
 * A fingerprint of a record that was read. It is compared when fetching resumes, since offsets alone cannot tell a
 * topic from one that was deleted, made again and filled past them.
 */
struct fingerprint {
    int64_t offset; /* -1 for none. */
    uint64_t stamp;
};

#define NO_FINGERPRINT ((struct fingerprint){.offset = -1})
#define NOT_SAVED (-1)

struct partition {
    const char *topic;
    int32_t id;
    bool active; /* False before it has a position, and once it is known to be gone. */

    int64_t position, end;    /* The planned range; `end` is exclusive. */
    int64_t saved;            /* The position in the checkpoint, or NOT_SAVED. */
    bool moved;               /* It is to be saved even if the position is the same number. */
    struct fingerprint last;  /* The last record that went into a batch. */
    int64_t earliest, latest; /* As the broker last said; `latest` is the end of what is committed. */
    int64_t missing_since_us; /* 0 while the brokers list it. */
    int64_t reached_us;       /* While ranges are cut: about the event time at `position`, or UNKNOWN_TIME. */
    double offsets_per_us;    /* Of event time; 0 when that is not known. */

    rd_kafka_topic_t *handle;
    bool fetching;
    int64_t fetched;         /* Every record before this offset is in a batch or in `held`. */
    struct fingerprint seen; /* The last of them. */
    struct buffer held;      /* Records that came before their range did, from `held_start` on. */
    size_t held_start;
    bool needs_check; /* Its offsets have to be checked before it is fetched. */
    bool replaced;    /* The record at `seen` is now another one. */
    int64_t not_before_us;
    int64_t event_position; /* The furthest that an event, rather than a record, may have moved the library. */
};

struct partitions {
    struct partition **items;
    size_t count;
};

static inline bool partition_holds_records(const struct partition *partition) {
    return partition->held_start < partition->held.length;
}
