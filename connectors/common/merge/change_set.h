/* The changes of one round, in a hash table by their keys. */
#pragma once

#include "connectors/common/merge/unchanged.h"

enum outcome {
    NOT_REFUSED,
    REFUSED_ALONE,
    REFUSED_IN_CHAIN, /* An earlier change may be at fault, so it is not in `rejects` yet. */
};

struct change_set {
    struct arena *arena;
    struct change *changes; /* In the order in which their keys came first. */
    uint32_t count;
    uint32_t *table; /* Places in `changes`, or NO_ROW; at most half full. */
    size_t table_size;
    uint8_t *sieve; /* A byte for each cell, in which each key sets a bit. It turns most other keys away at once. */
    bool has_partial;
    struct chains chains;
    bool *stale; /* These two are set when the round is complete. */
    enum outcome *outcomes;
};

void change_set_clear(struct change_set *set);
/* The hash of each of the rows' keys, by slot. Their cells are on their way into the cache. */
const uint64_t *change_set_hash(const struct change_set *set, struct arena *arena, const struct str *keys,
                                struct selection rows, uint32_t size);
/* The key's winning change so far. For a new key it has no `bytes`. */
struct change *change_set_claim(struct change_set *set, struct str key, uint64_t hash);
/* Its place in `changes`, or NO_ROW. The set must not be empty. */
uint32_t change_set_find(const struct change_set *set, struct str key);
/* The best changes, and then those before them. `*earlier` is the round's. */
const struct change **change_set_list(const struct change_set *set, uint32_t *size, uint32_t **earlier);
