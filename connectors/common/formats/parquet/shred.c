/* Rows to levels and plain values, one leaf at a time. */
#include "connectors/common/formats/parquet/slab.h"
#include "core/text/utf8.h"
#include "engine/piece.h"

/* What a leaf of a slab takes beside its bytes. A slab with fewer bytes than that is packed. */
#define LEAF_OVERHEAD_BYTES 256

/* The slots of a leaf's column that hold its values, in order. */
struct shredder {
    const struct leaf *leaf;
    struct leaf_data *data;
    struct buffer slots;
    bool null_key;
};

static void put_levels(struct shredder *shredder, unsigned definition, unsigned repetition) {
    buffer_append_char(&shredder->data->definitions, (char)definition);
    if (shredder->leaf->max_repetition) buffer_append_char(&shredder->data->repetitions, (char)repetition);
}

struct descent {
    const size_t *fields;
    uint8_t definition, repetition, lists;
    bool is_key;
};

static void descend(struct shredder *shredder, const struct column *column, uint32_t slot, struct descent at) {
    if (!column->valid[slot]) {
        shredder->null_key |= at.is_key;
        put_levels(shredder, at.definition, at.repetition);
        return;
    }
    at.definition += !at.is_key;
    if (!type_is_nested(column->type)) {
        put_levels(shredder, at.definition, at.repetition);
        buffer_append(&shredder->slots, &slot, sizeof slot);
        return;
    }
    size_t field = *at.fields++;
    at.is_key = column->type->id == TYPE_MAP && field == 0;
    if (column->type->id == TYPE_STRUCT) {
        descend(shredder, &column->children[field], slot, at);
        return;
    }
    struct span span = column->spans[slot];
    if (!span.count) put_levels(shredder, at.definition, at.repetition);
    at.definition++;
    at.lists++;
    for (uint32_t i = 0; i < span.count; i++, at.repetition = at.lists)
        descend(shredder, &column->children[field], span.start + i, at);
}

static struct selection shred_flat(struct shredder *shredder, const struct column *column, struct selection rows) {
    char *definitions = buffer_reserve(&shredder->data->definitions, rows.count);
    shredder->data->definitions.length = rows.count;
    if (rows.count && rows.rows[rows.count - 1] == rows.count - 1 && !memchr(column->valid, 0, rows.count)) {
        memset(definitions, 1, rows.count);
        return rows;
    }
    uint32_t *slots = (uint32_t *)buffer_reserve(&shredder->slots, rows.count * sizeof(uint32_t));
    const uint8_t *valid = column->valid;
    uint32_t count = 0;
    FOR_EACH_ROW (row, rows) {
        slots[count] = row;
        count += valid[row];
        *definitions++ = (char)valid[row];
    }
    return (struct selection){slots, count};
}

/* False when a STRING is not UTF-8. */
static bool put_strings(const struct column *column, struct selection slots, struct buffer *values) {
    const struct str *strings = column->str;
    size_t size = 0;
    FOR_EACH_ROW (slot, slots) size += sizeof(uint32_t) + strings[slot].length;
    char *out = buffer_reserve(values, size);
    values->length = size;
    FOR_EACH_ROW (slot, slots) {
        struct str text = strings[slot];
        out = bytes_put(out, &(uint32_t){(uint32_t)text.length}, sizeof(uint32_t));
        out = bytes_put_short(out, text.data, text.length);
    }
    if (column->type->id != TYPE_STRING || utf8_is_ascii(buffer_str(values))) return true;
    FOR_EACH_ROW (slot, slots)
        if (!utf8_is_valid(strings[slot])) return false;
    return true;
}

static void put_numbers(const struct leaf *leaf, const struct column *column, struct selection slots,
                        struct buffer *values) {
    size_t width = leaf->width;
    char *out = buffer_reserve(values, slots.count * width + sizeof(int64_t));
    values->length = slots.count * width;
    if (leaf->physical == PHYSICAL_FIXED) {
        FOR_EACH_ROW (slot, slots)
            for (size_t i = width; i-- > 0;) *out++ = (char)(column->i128[slot] >> (8 * i));
    } else if (leaf->physical == PHYSICAL_FLOAT) {
        FOR_EACH_ROW (slot, slots) out = bytes_put(out, &(float){(float)column->f64[slot]}, sizeof(float));
    } else {
        /* Each is the low bytes of its slot, and the next value covers the rest. */
        const char *from = column->values;
        size_t stride = column->type->layout == LAYOUT_I128 ? sizeof(int128_t) : sizeof(int64_t);
        FOR_EACH_ROW (slot, slots) {
            memcpy(out, from + slot * stride, sizeof(int64_t));
            out += width;
        }
    }
}

/* False when a row is one that Parquet forbids. */
static bool shred_leaf(const struct leaf *leaf, struct arena *arena, const struct column *column, struct selection rows,
                       struct leaf_data *data) {
    *data = (struct leaf_data){.definitions.arena = arena, .repetitions.arena = arena, .values.arena = arena};
    struct shredder shredder = {.leaf = leaf, .data = data, .slots.arena = arena};
    struct selection slots;
    if (type_is_nested(column->type)) {
        FOR_EACH_ROW (row, rows) descend(&shredder, column, row, (struct descent){.fields = leaf->fields});
        for (const size_t *field = leaf->fields; type_is_nested(column->type);) column = &column->children[*field++];
        slots = (struct selection){(const uint32_t *)shredder.slots.data,
                                   (uint32_t)(shredder.slots.length / sizeof(uint32_t))};
    } else {
        slots = shred_flat(&shredder, column, rows);
    }
    data->value_count = slots.count;
    if (shredder.null_key) return false;
    if (leaf->physical == PHYSICAL_BYTES) return put_strings(column, slots, &data->values);
    put_numbers(leaf, column, slots, &data->values);
    return true;
}

/* Rejects the rows that `leaf` cannot take, and returns the others. */
static struct selection without_forbidden(const struct leaf *leaf, struct arena *arena, struct piece *piece,
                                          const struct batch *batch, struct selection rows) {
    ASSERT(piece);
    uint32_t *kept = ARENA_ARRAY(arena, uint32_t, rows.count), count = 0;
    AUTO_ARENA struct arena *scratch = arena_new();
    FOR_EACH_ROW (row, rows) {
        struct leaf_data data;
        arena_reset(scratch);
        if (shred_leaf(leaf, scratch, batch->columns[leaf->column], (struct selection){&row, 1}, &data))
            kept[count++] = row;
        else
            piece_reject_row(piece, batch, row, REJECT_SINK,
                             arena_printf(scratch, "column '%s' holds %s", leaf->path[0],
                                          data.values.length
                                              ? "a STRING that is not UTF-8, which Parquet forbids; cast it to BINARY"
                                              : "a map with a null key, which Parquet forbids"));
    }
    return (struct selection){kept, count};
}

const struct parquet_shredded *parquet_shred(const struct parquet_layout *layout, struct arena *arena,
                                             struct piece *piece, const struct batch *batch, struct selection rows) {
    struct parquet_shredded *slab = ARENA_NEW(arena, struct parquet_shredded);
    size_t mark = arena_used(arena);
    slab->leaves = ARENA_ARRAY(arena, struct leaf_data, layout->leaf_count);
    do {
        slab->rows = rows.count;
        for (size_t i = 0; i < layout->leaf_count; i++) {
            const struct leaf *leaf = &layout->leaves[i];
            if (!shred_leaf(leaf, arena, batch->columns[leaf->column], rows, &slab->leaves[i]))
                rows = without_forbidden(leaf, arena, piece, batch, rows);
        }
    } while (slab->rows != rows.count);
    for (const struct leaf_data *leaf = slab->leaves; leaf < slab->leaves + layout->leaf_count; leaf++)
        slab->size += leaf->definitions.length + leaf->repetitions.length + leaf->values.length;
    if (slab->size >= LEAF_OVERHEAD_BYTES * layout->leaf_count) return slab;

    AUTO_BUFFER struct buffer packed = {0};
    buffer_reserve(&packed, slab->size + 8 * layout->leaf_count);
    slab_pack(layout, slab, &packed);
    arena_rewind(arena, mark);
    *slab = (struct parquet_shredded){rows.count, packed.length, NULL, arena_copy(arena, packed.data, packed.length)};
    return slab;
}

uint32_t parquet_shredded_rows(const struct parquet_shredded *slab) { return slab->rows; }
