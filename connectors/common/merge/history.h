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
    uint64_t signature; /* Of the key and sequence columns. Entries under other columns are not seen. */
    struct old_types {  /* The exception: the same columns before their types were widened. */
        uint64_t signature;
        const struct type *columns; /* The key's, and then the sequence's. */
    } * older;
    size_t older_count;
    bool is_empty;
    const struct cancel *stopping;
};

/*
 * Records the types of the key and the sequence, so that their entries are still found after the types have widened.
 * history_open does it too.
 */
bool history_note_types(struct kv kv, const struct staged_merge *staged, struct error *err);
/* Also forgets the deletes that have been kept long enough. It lives in `arena`. */
bool history_open(struct history *history, struct arena *arena, const struct staged_merge *staged,
                  const struct merge_reading *reading, struct error *err);
/*
 * `changes` are spooled rows with different `keys`. Sets stale[slot] for each that loses against the stored sequence,
 * and entries[slot], in `arena`, for each other one whose sequence the table will not show. A chain in `earlier`, which
 * is the round's, is cut before its first change that loses.
 */
bool history_find_stale(const struct history *history, struct arena *arena, const struct batch *changes,
                        const struct str *keys, uint32_t *earlier, bool *stale, struct str *entries, struct error *err);
/* Stores such an entry, once the target has taken its change. Publishing the batch again leads to the same table. */
bool history_keep(struct history *history, struct str key, struct str entry, bool deletes, struct error *err);
