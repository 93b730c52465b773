#include "engine/operators/join/stored.h"

#include "core/data/row_codec.h"
#include "engine/definition.h"

/*
 * The stored layout is a label, "name type", for each cell, each ending in a NUL. An empty label stands for a cell that
 * is no longer written.
 */
static const char *label_of(struct arena *arena, const struct field *field) {
    return arena_printf(arena, "%s %s", ast_canonical_name(field->name, arena), type_name(arena, field->type));
}

bool row_layout_open(struct row_layout *layout, const struct op *op, const struct join *join, enum side side,
                     const bool *carried, struct error *err) {
    struct arena *arena = op->run->arena;
    const struct type *schema = join->inputs[side]->schema;
    const char **unplaced = ARENA_ARRAY(arena, const char *, schema->field_count);
    struct definitions current = {0};
    for (size_t i = 0; i < schema->field_count; i++) {
        if (!carried[join_offset(join, side) + i]) continue;
        unplaced[i] = label_of(arena, &schema->fields[i]);
        ARENA_PUSH(arena, current.items, current.count, unplaced[i]);
    }

    struct str key = side == LEFT ? STR("left cells") : STR("right cells");
    struct buffer before = {.arena = arena}, now = {.arena = arena};
    struct str stored;
    if (!definitions_get(op->run->context.kv, key, current, arena, &stored, NULL, err)) return false;
    if (keyed_state_size(op->run->state).keys) {
        buffer_append(&before, stored.data, stored.length);
    } else {
        for (size_t i = 0; i < schema->field_count; i++)
            if (unplaced[i]) buffer_append(&before, unplaced[i], strlen(unplaced[i]) + 1);
    }

    *layout = (struct row_layout){0};
    const char *labels = buffer_text(&before);
    for (const char *label = labels; label < labels + before.length; label += strlen(label) + 1) {
        int column = -1;
        for (size_t i = 0; i < schema->field_count && column < 0; i++)
            if (unplaced[i] && (strcmp(unplaced[i], label) == 0 || definition_gains_types(label, unplaced[i])))
                column = (int)i;
        const char *kept = column < 0 ? "" : unplaced[column];
        if (column >= 0) unplaced[column] = NULL;
        ARENA_PUSH(arena, layout->columns, layout->count, column);
        buffer_append(&now, kept, strlen(kept) + 1);
    }
    for (size_t i = 0; i < schema->field_count; i++)
        if (unplaced[i])
            return error_at(err, op->pos, "step '%s' now needs column %s of '%s', which its stored rows do not have",
                            op->id, unplaced[i], join->names[side]);
    layout->unsaved_key = key;
    layout->unsaved = buffer_str(&now);
    return true;
}

bool row_layout_save(struct row_layout *layout, const struct op *op, struct error *err) {
    struct str key = layout->unsaved_key;
    layout->unsaved_key = (struct str){0};
    return !key.data || kv_put(op->run->context.kv, key, layout->unsaved, err);
}

struct str *cells_encode(const struct row_layout *layout, struct arena *arena, const struct batch *batch,
                         struct selection rows) {
    struct str *encoded = arena_alloc(arena, batch->size * sizeof(*encoded));
    size_t *sizes = ARENA_ARRAY(arena, size_t, layout->count);
    FOR_EACH_ROW (row, rows) {
        size_t total = 0;
        for (size_t i = 0; i < layout->count; i++) {
            if (layout->columns[i] >= 0) sizes[i] = value_encoded_size(batch->columns[layout->columns[i]], row);
            total += varint_size(sizes[i]) + sizes[i];
        }
        char *out = arena_alloc(arena, total);
        encoded[row] = (struct str){out, total};
        for (size_t i = 0; i < layout->count; i++) {
            out = varint_put(out, sizes[i]);
            if (sizes[i]) out = value_encode(out, batch->columns[layout->columns[i]], row, CODEC_EXACT);
        }
    }
    return encoded;
}

void cells_new_columns(const struct row_layout *layout, struct arena *arena, const struct type *schema,
                       struct column **columns, uint32_t size) {
    for (size_t i = 0; i < layout->count; i++) {
        int column = layout->columns[i];
        if (column >= 0) columns[column] = column_new(arena, schema->fields[column].type, size);
    }
}

void cells_decode(const struct row_layout *layout, struct arena *arena, const char *cells,
                  struct column *const *columns, uint32_t row) {
    for (size_t i = 0; i < layout->count; i++) {
        uint64_t length;
        cells = varint_get(cells, &length);
        if (layout->columns[i] >= 0) value_decode(arena, cells, columns[layout->columns[i]], row);
        cells += length;
    }
}

static void link_row(struct state_entry *entry, uint32_t offset) {
    struct stored_row *row = stored_row_at(entry, offset);
    row->older = key_rows_of(entry)->newest[row->side];
    key_rows_of(entry)->newest[row->side] = offset;
}

uint32_t key_rows_append(struct state_shard *shard, struct state_entry *entry, enum side side, int64_t expiry_us,
                         struct str cells) {
    uint32_t offset = MAX(entry->value_length, (uint32_t)sizeof(struct key_rows));
    state_resize(shard, entry, offset + (uint32_t)stored_row_size(cells.length));
    if (expiry_us < entry->expiry_us) state_set_expiry(shard, entry, expiry_us);
    struct stored_row *row = stored_row_at(entry, offset);
    *row = (struct stored_row){.expiry_us = expiry_us, .length = (uint32_t)cells.length, .side = side};
    bytes_put(row->cells, cells.data, cells.length);
    link_row(entry, offset);
    return offset;
}

void key_rows_copy(struct state_shard *shard, struct state_entry *entry, const struct stored_row *row) {
    uint32_t offset = key_rows_append(shard, entry, row->side, row->expiry_us, (struct str){row->cells, row->length});
    stored_row_at(entry, offset)->matched = row->matched;
    stored_row_at(entry, offset)->rejected = row->rejected;
}

bool key_rows_evict(struct state_shard *shard, struct state_entry *entry, int64_t bound_us) {
    bool any_left = false;
    FOR_EACH_STORED_ROW (row, entry) any_left |= row->expiry_us > bound_us;
    if (!any_left) return false;

    *key_rows_of(entry) = (struct key_rows){0};
    uint32_t end = sizeof(struct key_rows);
    int64_t expiry_us = EXPIRES_NEVER;
    for (uint32_t offset = end, size; offset < entry->value_length; offset += size) {
        const struct stored_row *row = stored_row_at(entry, offset);
        size = (uint32_t)stored_row_size(row->length);
        if (row->expiry_us <= bound_us) continue;
        expiry_us = MIN(expiry_us, row->expiry_us);
        memmove(entry->value + end, row, size);
        link_row(entry, end);
        end += size;
    }
    state_resize(shard, entry, end);
    state_set_expiry(shard, entry, expiry_us);
    return true;
}
