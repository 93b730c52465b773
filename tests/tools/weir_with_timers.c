/*
 * A weir with one step, `alarm`, which shows what a step needs of the keyed operator to use timers by the clock. Each
 * row (key BIGINT, at_ms BIGINT) sets its key's timer, or clears it if at_ms is null. A timer that fires gives a row
 * with the key and the batch's clock.
 */
#include "core/data/row_codec.h"
#include "engine/keyed_op.h"
#include "engine/operators/steps.h"

enum { KEY, AT_MS, COLUMNS };

struct requests {
    struct keyed_rows keys;
    const struct column *at_ms;
};

static bool alarm_push(struct op *op, struct piece *piece, size_t input, const struct batch *batch) {
    (void)input;
    struct selection rows = batch->selection;
    const struct str *encoded = rows_encode(piece->arena, &batch->columns[KEY], 1, rows, batch->size, CODEC_KEY);
    struct state_key *keys = ARENA_ARRAY(piece->arena, struct state_key, rows.count);
    for (uint32_t i = 0; i < rows.count; i++)
        keys[i] = (struct state_key){encoded[rows.rows[i]], .expiry_us = EXPIRES_NEVER};
    struct requests *requests = ARENA_NEW(piece->arena, struct requests);
    requests->at_ms = batch->columns[AT_MS];
    keyed_defer(op, piece, &requests->keys, keys, rows.rows, rows.count);
    return true;
}

static bool alarm_apply(struct op *op, struct piece *piece, const struct shard_work *work) {
    (void)op;
    const struct column *at_ms = ((const struct requests *)work->rows)->at_ms;
    for (uint32_t i = 0; i < work->count; i++) {
        uint32_t row = work->tags[i];
        int64_t clock_us = at_ms->valid[row] ? at_ms->i64[row] * US_PER_MS : EXPIRES_NEVER;
        if (!keyed_set_timer(piece, work->shard, work->keys[i].bytes, clock_us)) return false;
    }
    return true;
}

static bool alarm_fire(struct op *op, struct piece *piece, const struct due_entries *due) {
    struct state_shard *keys = state_family(due->shard, FAMILY_KEYS);
    struct batch *out = batch_new(piece->arena, op->schema, (uint32_t)due->count);
    for (size_t i = 0; i < COLUMNS; i++) out->columns[i] = column_new(piece->arena, type_of(TYPE_BIGINT), out->size);
    for (uint32_t i = 0; i < out->size; i++) {
        struct str key = state_entry_key(due->entries[i]);
        row_decode(piece->arena, key.data, out->columns, 1, i);
        column_set_i64(out->columns[AT_MS], i, piece->clock_us / US_PER_MS);
        struct state_entry *entry;
        if (!state_find(keys, key, &entry, piece->err)) return false;
        state_delete(keys, entry);
    }
    return op_emit(op, piece, out);
}

static const char *alarm_text(const struct op *op, struct arena *arena) {
    (void)op, (void)arena;
    return "an alarm for each key";
}

static struct op *alarm_bind(const struct step_binding *step) {
    static const struct keyed_type calls = {.apply = alarm_apply, .fire = alarm_fire};
    static const struct op_type type = {.name = "alarm", KEYED_OP(calls), .definition = alarm_text, .push = alarm_push};
    struct op *op = step_new_op(step, &type, sizeof(*op), &step->input, 1);
    for (size_t i = 0; i < COLUMNS; i++) step_reads(step, op, 0, expr_of_field(step->arena, op->schema, i));
    return op;
}

const struct step_type *const all_steps[] = {&(struct step_type){.name = "alarm", .bind = alarm_bind}, NULL};
