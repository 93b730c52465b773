/*
 * The operator that every stateful step runs on. It owns sharding, order and spilling, and makes two calls to the step:
 * `apply` with some keys' rows, and `fire` with the entries whose timers are due.
 *
 * The step's `push` computes keys, in parallel, and hands them over with keyed_defer. A key's timer in event time is
 * the expiry of its entry or page, and its timer by the clock is set with keyed_set_timer.
 */
#pragma once

#include "engine/op.h"

/* One batch's keys, grouped by shard and in source order within each. Embed it first in what `apply` needs. */
struct keyed_rows {
    struct state_key *keys;
    uint32_t *tags; /* For each key, a number of the step's choice: usually its row. */
    uint32_t starts[MOST_STATE_SHARDS + 1];
    uint32_t new_length; /* Zero bytes in the value of a new entry. */
};

/* Hashes keys[i].bytes and queues the keys for `apply`. `tags` may be NULL for 0, 1, 2... */
void keyed_defer(struct op *op, struct piece *piece, struct keyed_rows *rows, struct state_key *keys,
                 const uint32_t *tags, uint32_t count);

/* Some keys of one shard, with their entries. A key may repeat, and only its first place is then `created`. */
struct shard_work {
    struct state_shard *shard;
    struct keyed_rows *rows;
    const struct state_key *keys;
    const uint32_t *tags;
    struct state_entry *const *entries;
    const bool *created;
    uint32_t count;
};

/* Some entries of one family of one shard: keys, pages or timers by the clock. */
struct due_entries {
    struct state_shard *shard;
    struct state_entry *const *entries;
    size_t count;
    /* For state_rows, 0 at first. A step that gives only some of the rows notes here where to go on, and 0 at the end.
     */
    size_t *resume;
};

struct keyed_type {
    /* No other thread uses the shard meanwhile, and its keys arrive in source order. Emitted rows hold no view of
     * state. */
    bool (*apply)(struct op *op, struct piece *piece, const struct shard_work *work);
    /* Optional: called once every shard has applied the rows. Several pieces may be in it at once. */
    bool (*applied)(struct op *op, struct piece *piece, struct keyed_rows *rows);
    /*
     * Optional, on the driver's thread, when the batch has no more input. It may replace `*kind`, which is SCAN_DUE, to
     * have other keys and pages fired than the due ones.
     */
    bool (*end_input)(struct op *op, enum scan_kind *kind, struct error *err);
    /*
     * Optional. Each shard fires its keys, then its pages, then its timers by the clock. The commit drops whatever is
     * still due afterwards, but a page has to be removed.
     */
    bool (*fire)(struct op *op, struct piece *piece, const struct due_entries *due);

    /* For `weir inspect`: the columns of its state, and some keys' or pages' entries as such rows, or NULL. */
    const struct type *(*state_schema)(const struct op *op, struct arena *arena);
    struct batch *(*state_rows)(const struct op *op, const struct due_entries *entries, struct arena *arena,
                                struct error *err);
};

/* The members of a stateful step's op_type that are the keyed operator's. */
#define KEYED_OP(calls) .keyed = &(calls), .drain = keyed_drain, .finish = keyed_finish, .emit = keyed_emit
bool keyed_drain(struct op *op, struct piece *piece, bool last);
bool keyed_finish(struct op *op, bool *emits, struct error *err);
bool keyed_emit(struct op *op, struct piece *piece, unsigned index, bool *more);

/*
 * From `apply` or `fire`: has the key fired in the first later batch whose clock has reached `clock_us`, in place of
 * any earlier request. That batch runs even without input. EXPIRES_NEVER withdraws it.
 */
bool keyed_set_timer(struct piece *piece, struct state_shard *shard, struct str key, int64_t clock_us);

/* Driver thread: calls `visit` with all the entries that a scan of the family finds, a few at a time. */
bool keyed_visit(const struct op *op, enum state_family family, enum scan_kind kind,
                 bool (*visit)(void *context, const struct due_entries *entries, struct error *err), void *context,
                 struct error *err);
