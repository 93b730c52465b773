/*
 * The sequences that the table cannot show, kept in the checkpoint: those of deleted keys, until any keep_deletes has
 * passed, and of all keys when `except` hides the sequence.
 */
#pragma once

#include "connectors/merge/staged.h"

struct history {
    struct kv kv;
    const struct staged_merge *staged;
    int64_t now_us;
    uint64_t meaning; /* Entries made under other key or sequence columns are not seen. */
    bool is_empty;
};

/* Also forgets the deletes that have been kept long enough. */
bool history_open(struct history *history, struct kv kv, const struct staged_merge *staged, struct error *err);
/*
 * Sets stale[slot] for each of `changes`, which are spooled rows with different `keys`, that loses against what is
 * kept, and keeps what it must of the others. Doing that again for a batch leads to the same table.
 */
bool history_judge(struct history *history, const struct batch *changes, const struct str *keys, bool *stale,
                   struct error *err);
