/* The stored rows of a join of streams, as a table. */
#include "core/data/row_codec.h"
#include "engine/operators/join/streams.h"

enum { STATE_SIDE, STATE_KEY, STATE_ROW, STATE_MATCHED = STATE_ROW + 2, STATE_EXPIRES, STATE_COLUMNS };

const struct type *join_state_schema(const struct op *op, struct arena *arena) {
    const struct stream_join *join = (const struct stream_join *)op;
    struct field *keys = ARENA_ARRAY(arena, struct field, join->join->key_count);
    for (size_t i = 0; i < join->join->key_count; i++) {
        const struct expr *key = join->join->keys[i].sides[LEFT];
        keys[i] = (struct field){key->kind == EXPR_COLUMN ? op->inputs[LEFT]->schema->fields[key->column].name
                                                          : arena_printf(arena, "key%zu", i + 1),
                                 key->type,
                                 expr_is_from_secret(key) || expr_is_from_secret(join->join->keys[i].sides[RIGHT])};
    }
    struct field fields[STATE_COLUMNS] = {
        [STATE_SIDE] = {"side", type_of(TYPE_STRING)},
        [STATE_KEY] = {"key", type_struct(arena, keys, join->join->key_count)},
        [STATE_MATCHED] = {"matched", type_of(TYPE_BOOLEAN)},
        [STATE_EXPIRES] = {"_expires", type_of(TYPE_TIMESTAMP)},
    };
    for (enum side side = LEFT; side <= RIGHT; side++) {
        struct field *cells = NULL;
        size_t count = 0;
        for (size_t i = 0; i < join->layouts[side].count; i++)
            if (join->layouts[side].columns[i] >= 0)
                ARENA_PUSH(arena, cells, count, op->inputs[side]->schema->fields[join->layouts[side].columns[i]]);
        fields[STATE_ROW + side] = (struct field){side == LEFT ? "left" : "right", type_struct(arena, cells, count)};
    }
    return type_struct(arena, fields, STATE_COLUMNS);
}

static void show_row(const struct stream_join *join, struct arena *arena, const struct state_entry *entry,
                     const struct stored_row *row, struct column *const *out, uint32_t slot) {
    column_set_str(out[STATE_SIDE], slot, str_of(join->join->names[row->side]));
    column_set_i64(out[STATE_MATCHED], slot, row->matched);
    if (row->expiry_us != EXPIRES_NEVER) column_set_i64(out[STATE_EXPIRES], slot, row->expiry_us);

    const char *key = state_entry_key(entry).data;
    out[STATE_KEY]->valid[slot] = 1;
    for (size_t i = 0; i < join->join->key_count; i++)
        key = value_decode(arena, key, &out[STATE_KEY]->children[i], slot);

    const struct row_layout *layout = &join->layouts[row->side];
    struct column *shown = out[STATE_ROW + row->side], *child = shown->children;
    struct column **columns = ARENA_ARRAY(arena, struct column *, join->op.inputs[row->side]->schema->field_count);
    for (size_t i = 0; i < layout->count; i++)
        if (layout->columns[i] >= 0) columns[layout->columns[i]] = child++;
    shown->valid[slot] = 1;
    decode_row(join, arena, row, columns, slot);
}

struct batch *join_state_rows(const struct op *op, const struct due_entries *found, struct arena *arena,
                              struct error *err) {
    (void)err;
    struct state_entry *const *entries = found->entries;
    size_t count = found->count;
    uint32_t slot = 0;
    for (size_t i = 0; i < count; i++)
        FOR_EACH_STORED_ROW (row, entries[i]) slot++;
    struct batch *batch = batch_new(arena, join_state_schema(op, arena), slot);
    for (size_t i = 0; i < STATE_COLUMNS; i++)
        batch->columns[i] = column_new(arena, batch->schema->fields[i].type, slot);
    slot = 0;
    for (size_t i = 0; i < count; i++)
        FOR_EACH_STORED_ROW (row, entries[i])
            show_row((const struct stream_join *)op, arena, entries[i], row, batch->columns, slot++);
    return batch;
}
