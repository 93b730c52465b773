#include "core/data/row_codec.h"

#include "core/base/varint.h"

#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored numbers are copied as they stand in memory");

static size_t nested_size(const struct column *column, uint32_t row) {
    bool is_struct = column->type->layout == LAYOUT_STRUCT;
    struct span span = is_struct ? (struct span){row, 1} : column->spans[row];
    size_t size = is_struct ? 1 : 1 + varint_size(span.count);
    for (uint32_t i = 0; i < span.count; i++)
        for (size_t j = 0; j < column->type->field_count; j++)
            size += value_encoded_size(&column->children[j], span.start + i);
    return size;
}

static inline size_t encoded_size(const struct column *column, enum layout layout, uint32_t row) {
    if (!column->valid[row]) return 1;
    switch (layout) {
    case LAYOUT_I64:
    case LAYOUT_F64: return 9;
    case LAYOUT_I128: return 17;
    case LAYOUT_STR: return 1 + varint_size(column->str[row].length) + column->str[row].length;
    default: return nested_size(column, row);
    }
}

size_t value_encoded_size(const struct column *column, uint32_t row) {
    return encoded_size(column, column->type->layout, row);
}

size_t values_encoded_size(const struct column *column, struct selection rows) {
    enum layout layout = column->type->layout;
    size_t size = 0, valid = 0;
    if (layout != LAYOUT_STR && layout != LAYOUT_SPAN)
        FOR_EACH_ROW (row, rows) valid += column->valid[row] != 0;
    if (layout == LAYOUT_I64 || layout == LAYOUT_F64) return rows.count + 8 * valid;
    if (layout == LAYOUT_STRUCT && valid == rows.count) {
        for (size_t i = 0; i < column->type->field_count; i++) size += values_encoded_size(&column->children[i], rows);
        return rows.count + size;
    }
    FOR_EACH_ROW (row, rows) size += encoded_size(column, layout, row);
    return size;
}

static char *encode_nested(char *out, const struct column *column, uint32_t row, enum codec_use use);

static ALWAYS_INLINE char *encode(char *out, const struct column *column, enum layout layout, uint32_t row,
                                  enum codec_use use) {
    *out++ = (char)column->valid[row];
    if (!column->valid[row]) return out;
    switch (layout) {
    case LAYOUT_I64: return bytes_put(out, &column->i64[row], 8);
    case LAYOUT_I128: return bytes_put(out, &column->i128[row], 16);
    case LAYOUT_F64: {
        double value = column->f64[row];
        if (use == CODEC_KEY) value = isnan(value) ? (double)NAN : value + 0.0;
        return bytes_put(out, &value, 8);
    }
    case LAYOUT_STR: {
        struct str text = column->str[row];
        return bytes_put_short(varint_put(out, text.length), text.data, text.length);
    }
    default: return encode_nested(out, column, row, use);
    }
}

static char *encode_nested(char *out, const struct column *column, uint32_t row, enum codec_use use) {
    struct span span = {row, 1};
    if (column->type->layout == LAYOUT_SPAN) {
        span = column->spans[row];
        out = varint_put(out, span.count);
    }
    const struct column *first = column->children, *end = first + column->type->field_count;
    for (uint32_t i = 0; i < span.count; i++)
        for (const struct column *child = first; child != end; child++)
            out = encode(out, child, child->type->layout, span.start + i, use);
    return out;
}

char *value_encode(char *out, const struct column *column, uint32_t row, enum codec_use use) {
    return encode(out, column, column->type->layout, row, use);
}

const char *value_decode(struct arena *arena, const char *in, struct column *column, uint32_t row) {
    if (!*in++) return in;
    column->valid[row] = 1;
    struct span span = {row, 1};
    uint64_t count;
    switch (column->type->layout) {
    case LAYOUT_I64:
    case LAYOUT_F64: memcpy((char *)column->values + (size_t)row * 8, in, 8); return in + 8;
    case LAYOUT_I128: memcpy(&column->i128[row], in, 16); return in + 16;
    case LAYOUT_STR:
        in = varint_get(in, &count);
        column->str[row] = (struct str){in, count};
        return in + count;
    case LAYOUT_SPAN:
        in = varint_get(in, &count);
        span = (struct span){column_extend(arena, column, row, (uint32_t)count), (uint32_t)count};
        break;
    case LAYOUT_STRUCT: break;
    }
    for (uint32_t i = 0; i < span.count; i++)
        for (size_t j = 0; j < column->type->field_count; j++)
            in = value_decode(arena, in, &column->children[j], span.start + i);
    return in;
}

/* The commonest key, and what most sets hold. */
static struct str *encode_integers(struct arena *arena, const struct column *column, struct selection selection,
                                   uint32_t size) {
    enum { WIDTH = 1 + sizeof(int64_t) };
    struct str *rows = arena_alloc(arena, size * sizeof(*rows));
    char *out = arena_alloc(arena, (size_t)selection.count * WIDTH);
    const uint8_t *valid = column->valid;
    const int64_t *values = column->i64;
    FOR_EACH_ROW (row, selection) {
        size_t length = valid[row] ? WIDTH : 1;
        rows[row] = (struct str){out, length};
        *out = (char)valid[row];
        memcpy(out + 1, &values[row], sizeof(*values));
        out += length;
    }
    return rows;
}

struct str *rows_encode(struct arena *arena, struct column *const *columns, size_t column_count,
                        struct selection selection, uint32_t size, enum codec_use use) {
    if (column_count == 1 && columns[0]->type->layout == LAYOUT_I64)
        return encode_integers(arena, columns[0], selection, size);
    size_t total = 0;
    for (size_t i = 0; i < column_count; i++) total += values_encoded_size(columns[i], selection);
    struct str *rows = arena_alloc(arena, size * sizeof(*rows));
    char *out = arena_alloc(arena, total);
    FOR_EACH_ROW (row, selection) {
        char *start = out;
        for (size_t i = 0; i < column_count; i++) out = encode(out, columns[i], columns[i]->type->layout, row, use);
        rows[row] = (struct str){start, (size_t)(out - start)};
    }
    return rows;
}

const char *row_decode(struct arena *arena, const char *in, struct column *const *columns, size_t column_count,
                       uint32_t row) {
    for (size_t i = 0; i < column_count; i++) in = value_decode(arena, in, columns[i], row);
    return in;
}
