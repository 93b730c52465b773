#include "engine/sharding.h"

#include "core/base/hash.h"

void sharded_keys_split(struct sharded_keys *sharded, struct arena *arena, struct state_key *keys, const uint32_t *tags,
                        uint32_t count) {
    uint32_t next[STATE_SHARDS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        keys[i].hash = hash_bytes(keys[i].bytes);
        next[state_shard_of(keys[i].hash)]++;
    }
    sharded->starts[0] = 0;
    for (unsigned shard = 0; shard < STATE_SHARDS; shard++) {
        sharded->starts[shard + 1] = sharded->starts[shard] + next[shard];
        next[shard] = sharded->starts[shard];
    }
    sharded->keys = arena_alloc(arena, count * sizeof(*sharded->keys));
    sharded->tags = arena_alloc(arena, count * sizeof(*sharded->tags));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t place = next[state_shard_of(keys[i].hash)]++;
        sharded->keys[place] = keys[i];
        sharded->tags[place] = tags ? tags[i] : i;
    }
}

bool drain_shards(struct op *op, struct piece *piece, bool last, const struct shard_calls *calls) {
    if (last && op_park_if_early(op, piece)) return true;
    size_t count;
    void **items = op_take_deferred(op, piece, &count);
    for (unsigned shard = 0; shard < STATE_SHARDS; shard++) {
        if (!piece_await(piece, &op->run->turns[shard], piece->number)) return false;
        for (size_t i = 0; i < count; i++) {
            struct sharded_keys *item = items[i];
            uint32_t start = item->starts[shard];
            struct shard_work work = {keyed_state_shard(op->run->state, shard), item, item->keys + start,
                                      item->tags + start, item->starts[shard + 1] - start};
            if (work.count && !calls->apply(op, piece, &work)) return false;
        }
        if (last) turn_pass(&op->run->turns[shard]);
    }
    for (size_t i = 0; i < count && calls->applied; i++)
        if (!calls->applied(op, piece, items[i])) return false;
    return true;
}
