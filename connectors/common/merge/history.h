/*
 * The sequences that the table cannot show, kept in the checkpoint: those of deleted keys, until any keep_deletes has
 * passed, and of all keys when `except` hides the sequence.
 */
#pragma once

#include "connectors/common/merge/staged.h"

struct history {
    struct kv kv;
    const struct staged_merge *staged;
    const struct time_zone *zone;
    int64_t batch_id, now_us;
    uint64_t meaning; /* Entries made under other key or sequence columns are not seen, */
    struct former {   /* unless only their types were others. */
        uint64_t meaning;
        const struct type *columns; /* The key's, and then the sequence's. */
    } * formers;
    size_t former_count;
    bool is_empty;
};

/* Lets later batches, whose key or sequence has other types, find what was kept under these. history_open does it too.
 */
bool history_note_types(struct kv kv, const struct staged_merge *staged, struct error *err);
/* Also forgets the deletes that have been kept long enough. It lives in `arena`. */
bool history_open(struct history *history, struct arena *arena, const struct staged_merge *staged,
                  const struct merge_reading *reading, struct error *err);
/*
 * Sets stale[slot] for each of `changes`, which are spooled rows with different `keys`, that loses against what is
 * kept, and keeps what it must of the others. `earlier` is the round's, and is cut before a change that loses. Doing
 * that again for a batch leads to the same table.
 */
bool history_judge(struct history *history, const struct batch *changes, const struct str *keys, uint32_t *earlier,
                   bool *stale, struct error *err);
