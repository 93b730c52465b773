/*
 * Fetches all partitions ahead into one bounded queue, and hands out the records of their ranges, each partition's in
 * order. With a queue for each, a partition with a backlog would wait for the long poll of an idle one.
 */
#pragma once

#include "connectors/kafka/fetch_sizes.h"
#include "connectors/kafka/record.h"

struct fetch_failure {
    const struct partition *partition; /* Or NULL. */
    int64_t offset;
    rd_kafka_resp_err_t error;
    int count;
};

struct fetcher {
    struct kafka_client *client;
    rd_kafka_queue_t *queue;
    const struct kafka_settings *settings;
    const struct connector_context *context;
    struct partitions *partitions;
    struct fetch_sizes sizes;
    struct fetch_tally tally;
    struct budget *budget;
    size_t charged; /* To that budget, for the library's queue. */
    bool with_headers;
    int wake_fd;         /* Readable once the queue, having been emptied, gets something. */
    size_t unfinished;   /* Ranges that have not been fetched to their end. */
    size_t next_held;    /* Partitions before this one hold nothing for their range. */
    bool queue_had_room; /* The queue cannot have been full since the last range. */
    bool needs_refresh;  /* A partition `needs_check`. The source clears this after a refresh. */
    char problem[400];   /* Why a fetch last failed, until records come again. */
    struct fetch_failure failure;
};

/* fetcher_close is due even when this fails. `context` lasts until then. */
bool fetcher_open(struct fetcher *fetcher, const struct kafka_settings *settings,
                  const struct connector_context *context, struct partitions *partitions, struct error *err);
void fetcher_close(struct fetcher *fetcher);

/* Between ranges: empties the queue or finds a record in it, so that the next record makes `wake_fd` readable. */
void fetcher_look_ahead(struct fetcher *fetcher);
/*
 * Between ranges, in place of fetcher_look_ahead and of asking the brokers: takes in what has arrived, and ends each
 * range after it. False, with no range changed, when more than `max_offsets` are waiting or a partition needs a check.
 */
bool fetcher_offer_arrivals(struct fetcher *fetcher, int64_t max_offsets, struct offer *offer);
/* Call it when ranges or positions have changed. Starts the partitions that can be fetched; false if one must wait. */
bool fetcher_resume(struct fetcher *fetcher);
/* Appends what there is of the ranges to `records`, up to about a piece. It does not wait. */
void fetcher_take(struct fetcher *fetcher, struct buffer *records);
/* Replaces the client if its fetches have proved far too large for memory_limit, or needlessly small. */
bool fetcher_adapt(struct fetcher *fetcher, struct error *err);
void fetcher_wait(struct fetcher *fetcher, const struct cancel *cancel, int64_t timeout_us);
/* For a range that stands still: fails if it will until somebody acts, as for a missing permission or a bad batch. */
bool fetcher_check(struct fetcher *fetcher, struct error *err);
bool fetcher_holds_records(const struct fetcher *fetcher);
static inline bool fetcher_is_done(const struct fetcher *fetcher) {
    return fetcher->unfinished == 0 && fetcher->next_held == fetcher->partitions->count;
}

/* Stops fetching a partition and drops what is held of it. */
void partition_forget(struct partition *partition);
