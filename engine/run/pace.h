/*
 * The default trigger's rule. What a batch leaves in its sinks is priced in time, and the next batch waits while more
 * than an allowance of that is unpaid. All times are on the steady clock.
 */
#pragma once

#include "core/os/clock.h"
#include "engine/connector.h"

/* 43,200 files a day, which leaves room under 50,000 for a table's upkeep; and 4.2 GiB a day. */
#define PACE_FILE_US (2 * US_PER_SECOND)
#define PACE_MIB_US (20 * US_PER_SECOND)
#define PACE_ALLOWANCE_US (20 * US_PER_SECOND)
#define PACE_LONGEST_US US_PER_MINUTE
/* Input of either size is worth its files. */
#define PACE_LARGE_ROWS 10000
#define PACE_LARGE_BYTES (INT64_C(4) << 20)

enum batch_size { BATCH_SMALL, BATCH_LARGE, BATCH_BACKLOG };

/* Zeroed, nothing is owed. */
struct pace {
    int64_t paid_us;        /* When the batches so far will have been paid for. */
    int64_t started_us;     /* When the last batch that cost something began. */
    int64_t passes_paid_us; /* When all passes for rows after a quiet time will have come back. */
    struct batch_cost last; /* Of that batch. */

    /* Small batches of a backlog: how many have run since then, and the files that they have made. */
    int64_t unspaced_since_us, unspaced_batches, unspaced_files;
    int64_t unspaced_files_a_day; /* 0 until they have made more for a minute than spacing would allow. */
};

void pace_charge(struct pace *pace, int64_t started_us, enum batch_size size, struct batch_cost cost);
/* For a batch of a backlog that was small all the same. */
void pace_note_unspaced(struct pace *pace, int64_t started_us, struct batch_cost cost);
/* How long a batch has to wait, or 0. `quiet_us` is for how long none had come when its input did. */
int64_t pace_wait_us(struct pace *pace, int64_t now_us, enum batch_size size, int64_t quiet_us);

/* When input comes, as far as the sources' offers show it. */
struct arrivals {
    int64_t last_us;
    int64_t amount; /* Of the last offers, until a batch takes them. */
    bool was_empty; /* The last offers had no data. */
};

/* `amount` grows with the offers, or is 0. Returns the quiet time that these offers end, or 0. */
int64_t arrivals_note(struct arrivals *arrivals, int64_t now_us, bool has_data, int64_t amount);
