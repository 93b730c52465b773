/* What `weir status` and the log say of a batch that has not ended yet. */
#pragma once

#include "core/base/buffer.h"

/* Zeroed, there is none. */
struct current_batch {
    int64_t started_us; /* On the steady clock. */
    int64_t duration_us, rows_read;
    int64_t wait_us; /* In place of those: how much longer the default trigger makes it wait. */
};

/* "the current batch has run for 2 minutes 5 seconds, and has read 1,200 rows so far" */
void current_batch_append(struct buffer *out, struct current_batch batch);
/*
 * Whether the log should mention it now: after a minute, and then at doubling intervals up to 16 minutes. `logged` is
 * the batch as it was last mentioned, and is updated.
 */
bool current_batch_is_due(struct current_batch batch, struct current_batch *logged);
