#include "engine/keyed_op.h"

#include "core/base/hash.h"

#define ENTRIES_AT_ONCE 2048

void keyed_defer(struct op *op, struct piece *piece, struct keyed_rows *rows, struct state_key *keys,
                 const uint32_t *tags, uint32_t count) {
    unsigned shard_count = op->run->shard_count;
    uint32_t next[MOST_STATE_SHARDS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        keys[i].hash = hash_bytes(keys[i].bytes);
        next[state_shard_of(keys[i].hash, shard_count)]++;
    }
    rows->starts[0] = 0;
    for (unsigned shard = 0; shard < shard_count; shard++) {
        rows->starts[shard + 1] = rows->starts[shard] + next[shard];
        next[shard] = rows->starts[shard];
    }
    rows->keys = arena_alloc(piece->arena, count * sizeof(*rows->keys));
    rows->tags = arena_alloc(piece->arena, count * sizeof(*rows->tags));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t place = next[state_shard_of(keys[i].hash, shard_count)]++;
        rows->keys[place] = keys[i];
        rows->tags[place] = tags ? tags[i] : i;
    }
    op_defer(op, piece, rows);
}

/* Between two calls to the step no entry is held, so any family may spill. */
static bool spill_if_short(struct state_shard *shard, struct error *err) {
    for (enum state_family family = 0; family < STATE_FAMILIES; family++)
        if (!state_spill_if_short(state_family(shard, family), err)) return false;
    return true;
}

static bool apply_in_shard(struct op *op, struct piece *piece, struct keyed_rows *rows, unsigned index, size_t mark) {
    struct state_shard *shard = keyed_state_shard(op->run->state, index);
    for (uint32_t first = rows->starts[index], count; first < rows->starts[index + 1]; first += count) {
        count = (uint32_t)MIN(rows->starts[index + 1] - first, state_keys_at_once(shard));
        struct state_entry **entries = arena_alloc(piece->arena, count * sizeof(struct state_entry *));
        bool *created = arena_alloc(piece->arena, count * sizeof(*created));
        struct shard_work work = {shard, rows, rows->keys + first, rows->tags + first, entries, created, count};
        if (!state_upsert(shard, work.keys, count, rows->new_length, entries, created, piece->err) ||
            !op->type->keyed->apply(op, piece, &work) || !spill_if_short(shard, piece->err) ||
            !op_reclaim(op, piece, mark))
            return false;
    }
    return true;
}

bool keyed_drain(struct op *op, struct piece *piece, bool last) {
    if (last && op_park_if_early(op, piece)) return true;
    size_t count, mark = arena_used(piece->arena);
    void **items = op_take_deferred(op, piece, &count);
    for (unsigned shard = 0; shard < op->run->shard_count; shard++) {
        if (!piece_await(piece, &op->run->turns[shard], piece->number)) return false;
        for (size_t i = 0; i < count; i++)
            if (!apply_in_shard(op, piece, items[i], shard, mark)) return false;
        if (last) turn_pass(&op->run->turns[shard]);
    }
    for (size_t i = 0; i < count && op->type->keyed->applied; i++)
        if (!op->type->keyed->applied(op, piece, items[i]) || !op_reclaim(op, piece, mark)) return false;
    return true;
}

bool keyed_finish(struct op *op, bool *emits, struct error *err) {
    const struct keyed_type *type = op->type->keyed;
    struct op_run *run = op->run;
    enum scan_kind kind = SCAN_DUE;
    *emits = false;
    if (type->end_input && !type->end_input(op, &kind, err)) return false;
    if (!type->fire) return true;
    run->lone_shard = keyed_state_shards_at_once(run->state) < run->shard_count / 4 ? 0 : -1;
    if (kind != SCAN_DUE || run->evict_us != NO_WATERMARK) {
        keyed_state_scan(run->state, FAMILY_KEYS, kind, run->evict_us);
        keyed_state_scan(run->state, FAMILY_PAGES, kind, run->evict_us);
        *emits = true;
    }
    if (keyed_state_next_timer_us(run->state) <= run->clock_us) {
        keyed_state_scan(run->state, FAMILY_TIMERS, SCAN_DUE, run->clock_us);
        run->fired_clock_us = run->clock_us;
        *emits = true;
    }
    return true;
}

/* The first family of the shard that has more to fire, or NULL. */
static struct state_shard *family_to_fire(struct state_shard *shard) {
    for (enum state_family family = FAMILY_KEYS; family <= FAMILY_TIMERS; family++)
        if (state_is_scanning(state_family(shard, family))) return state_family(shard, family);
    return NULL;
}

static bool fire_some(struct op *op, struct piece *piece, struct state_shard *family) {
    struct state_entry *entries[ENTRIES_AT_ONCE];
    struct due_entries due = {family, entries, ENTRIES_AT_ONCE};
    /* Emitted rows may hold views of the entries until their piece ends, so these spill in the next round. */
    return spill_if_short(family, piece->err) && state_scan_next(family, entries, &due.count, piece->err) &&
           (!due.count || op->type->keyed->fire(op, piece, &due));
}

bool keyed_emit(struct op *op, struct piece *piece, unsigned index, bool *more) {
    int lone_shard = op->run->lone_shard;
    *more = true;
    if (lone_shard >= 0 && lone_shard != (int)index) return true;
    struct state_shard *shard = keyed_state_shard(op->run->state, index);
    if (family_to_fire(shard) && !fire_some(op, piece, family_to_fire(shard))) return false;
    *more = family_to_fire(shard) != NULL;
    if (lone_shard >= 0 && !*more) op->run->lone_shard++;
    return true;
}

bool keyed_set_timer(struct piece *piece, struct state_shard *shard, struct str key, int64_t clock_us) {
    return state_set_timer(shard, key, MAX(clock_us, piece->clock_us + 1), piece->err);
}

bool keyed_visit(const struct op *op, enum state_family family, enum scan_kind kind,
                 bool (*visit)(void *context, const struct due_entries *entries, struct error *err), void *context,
                 struct error *err) {
    keyed_state_scan(op->run->state, family, kind, op->run->evict_us);
    for (unsigned index = 0; index < op->run->shard_count; index++) {
        struct state_shard *shard = state_family(keyed_state_shard(op->run->state, index), family);
        while (state_is_scanning(shard)) {
            struct state_entry *entries[ENTRIES_AT_ONCE];
            struct due_entries found = {shard, entries, ENTRIES_AT_ONCE};
            if (!state_scan_next(shard, entries, &found.count, err) || (found.count && !visit(context, &found, err)) ||
                !spill_if_short(shard, err))
                return false;
        }
    }
    return true;
}
