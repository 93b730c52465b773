#include "connectors/common/merge/change_set.h"

#include "connectors/common/merge/merge.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/data/row_codec.h"

#define FIRST_TABLE_SIZE 1024

static uint32_t *table_cell(const struct change_set *set, struct str key, uint64_t hash) {
    for (size_t at = hash;; at++) {
        uint32_t *cell = &set->table[at & (set->table_size - 1)];
        if (*cell == NO_ROW || (set->changes[*cell].hash == hash && str_equal(set->changes[*cell].key, key)))
            return cell;
    }
}

static inline uint8_t *sieve_byte(const struct change_set *set, uint64_t hash) {
    return &set->sieve[hash & (set->table_size - 1)];
}

static inline uint8_t sieve_bit(uint64_t hash) { return (uint8_t)(1 << (hash >> 61)); }

static void make_room(struct change_set *set) {
    if (set->changes && 2 * (size_t)set->count < set->table_size) return;
    set->table_size = MAX(2 * set->table_size, FIRST_TABLE_SIZE);
    set->changes = mem_resize(set->changes, set->table_size / 2 * sizeof(*set->changes));
    set->table = mem_resize(set->table, set->table_size * sizeof(*set->table));
    memset(set->table, 0xff, set->table_size * sizeof(*set->table));
    set->sieve = memset(mem_resize(set->sieve, set->table_size), 0, set->table_size);
    for (uint32_t i = 0; i < set->count; i++) {
        size_t at = set->changes[i].hash;
        *sieve_byte(set, at) |= sieve_bit(at);
        while (set->table[at & (set->table_size - 1)] != NO_ROW) at++;
        set->table[at & (set->table_size - 1)] = i;
    }
}

void change_set_clear(struct change_set *set) {
    mem_free(set->changes);
    mem_free(set->table);
    mem_free(set->sieve);
    arena_reset(set->arena);
    *set = (struct change_set){.arena = set->arena, .chains = {set->arena, set->chains.column_count}};
}

const uint64_t *change_set_hash(const struct change_set *set, struct arena *arena, const struct str *keys,
                                struct selection rows, uint32_t size) {
    uint64_t *hashes = arena_alloc(arena, size * sizeof *hashes);
    FOR_EACH_ROW (row, rows) {
        hashes[row] = hash_bytes(keys[row]);
        if (set->table) __builtin_prefetch(&set->table[hashes[row] & (set->table_size - 1)]);
    }
    return hashes;
}

struct change *change_set_claim(struct change_set *set, struct str key, uint64_t hash) {
    make_room(set);
    uint32_t *cell = table_cell(set, key, hash);
    if (*cell == NO_ROW) {
        *cell = set->count++;
        *sieve_byte(set, hash) |= sieve_bit(hash);
        set->changes[*cell] = (struct change){{arena_copy(set->arena, key.data, key.length), key.length}, hash};
    }
    return &set->changes[*cell];
}

const struct change **change_set_list(const struct change_set *set, uint32_t *size, uint32_t **earlier) {
    *size = set->count;
    for (uint32_t i = 0; set->has_partial && i < set->count; i++)
        for (const struct change *change = set->changes[i].earlier; change; change = change->earlier) ++*size;
    const struct change **changes = arena_alloc(set->arena, *size * sizeof(struct change *));
    for (uint32_t i = 0; i < set->count; i++) changes[i] = &set->changes[i];
    *earlier = set->has_partial ? ARENA_ARRAY(set->arena, uint32_t, *size) : NULL;
    for (uint32_t i = 0, count = set->count; *earlier && i < count; i++) {
        (*earlier)[i] = changes[i]->earlier ? count : NO_ROW;
        if (changes[i]->earlier) changes[count++] = changes[i]->earlier;
    }
    return changes;
}

uint32_t change_set_find(const struct change_set *set, struct str key) {
    return *table_cell(set, key, hash_bytes(key));
}

uint32_t *merge_find(const struct merge_round *round, struct arena *arena, struct column *const *key,
                     struct selection rows, uint32_t size) {
    uint32_t *slots = arena_alloc(arena, size * sizeof(*slots));
    memset(slots, 0xff, size * sizeof(*slots));
    const struct str *keys = rows_encode(arena, key, round->shape.key_count, rows, size, CODEC_KEY);
    uint64_t *hashes = arena_alloc(arena, size * sizeof *hashes);
    uint32_t *passed = arena_alloc(arena, rows.count * sizeof *passed), count = 0;
    FOR_EACH_ROW (row, rows) {
        uint64_t hash = hashes[row] = hash_bytes(keys[row]);
        passed[count] = row;
        count += (*sieve_byte(round->set, hash) & sieve_bit(hash)) != 0;
    }
    struct selection likely = {passed, count};
    FOR_EACH_ROW (row, likely) __builtin_prefetch(&round->set->table[hashes[row] & (round->set->table_size - 1)]);
    FOR_EACH_ROW (row, likely) {
        uint32_t slot = *table_cell(round->set, keys[row], hashes[row]);
        if (slot != NO_ROW && (round->was_deleted || !round->set->stale[slot])) slots[row] = slot;
    }
    return slots;
}
