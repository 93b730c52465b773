/*
 * Since when the default trigger has been keeping rows from a pipeline's output, there or further up. Times are on the
 * steady clock, and NOTHING_HELD is later than all. Any thread may call these.
 */
#pragma once

#include "engine/pipeline.h"

#define HELD_BACK_ENDINGS 64

struct held_back {
    int64_t since_us;
    int64_t unasked_us; /* The earliest that upstream pipelines have added since this one last asked about them. */
    bool follows;       /* Its pipeline keeps asking, and so will end what they add. */
    /* The last values of `since_us`, and when each ended, for readers who do not see that output yet. */
    struct held_ending {
        int64_t since_us, ended_us;
    } endings[HELD_BACK_ENDINGS];
    size_t ending_count;
};

void held_back_add(struct held_back *held, int64_t since_us, bool is_upstream);
/* Its pipeline is about to ask about those upstream. */
void held_back_ask(struct held_back *held, bool follows);
/* All that was there when it last asked is published. `upstream_us` is what it was told then. */
void held_back_end(struct held_back *held, int64_t upstream_us);
/* For a reader that sees what had been published by `seen_us`. */
int64_t held_back_since_us(const struct held_back *held, int64_t seen_us);
