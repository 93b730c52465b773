/* How a stateful operator gets a piece's rows to its shards: split in parallel, then applied in piece order. */
#pragma once

#include "engine/op.h"

/* Keys grouped by shard, in source order within each. It must be the first member of the item that is deferred. */
struct sharded_keys {
    struct state_key *keys;
    uint32_t *tags; /* For each key, a number of the operator's choice: usually its row. */
    uint32_t starts[STATE_SHARDS + 1];
};

/* Hashes keys[i].bytes and groups the keys. `tags` may be NULL for 0, 1, 2... */
void sharded_keys_split(struct sharded_keys *sharded, struct arena *arena, struct state_key *keys, const uint32_t *tags,
                        uint32_t count);

/* One shard's share of one deferred item. */
struct shard_work {
    struct state_shard *shard;
    struct sharded_keys *item;
    const struct state_key *keys;
    const uint32_t *tags;
    uint32_t count;
};

struct shard_calls {
    /* No other thread uses the shard meanwhile, and its keys arrive in source order. */
    bool (*apply)(struct op *op, struct piece *piece, const struct shard_work *work);
    /* Optional: called once every shard has applied the item. Several pieces may be in it at once. */
    bool (*applied)(struct op *op, struct piece *piece, struct sharded_keys *item);
};

/* The `drain` of an operator that defers `struct sharded_keys`. */
bool drain_shards(struct op *op, struct piece *piece, bool last, const struct shard_calls *calls);
