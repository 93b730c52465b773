#include "engine/operators/sort_key.h"

#include <endian.h>
#include <math.h>

#define SIGN_BIT ((uint64_t)1 << 63)

static void append_bits(struct buffer *out, uint64_t bits) {
    bits = htobe64(bits);
    buffer_append(out, &bits, sizeof(bits));
}

/* Its sign and length, and then only the bytes that it needs, so that several keys fit in the sorter's prefix. */
static void append_integer(struct buffer *out, int64_t value) {
    uint64_t magnitude = (uint64_t)(value < 0 ? ~value : value);
    unsigned length = (71 - (unsigned)__builtin_clzll(magnitude | 1)) / 8;
    buffer_append_char(out, (char)(value < 0 ? 16 - length : 16 + length));
    append_bits(out, (uint64_t)value << (64 - 8 * length));
    out->length -= sizeof(value) - length;
}

static void append_double(struct buffer *out, double value) {
    uint64_t bits;
    value += 0.0; /* -0.0 becomes 0.0. */
    memcpy(&bits, &value, sizeof(bits));
    append_bits(out, isnan(value) ? UINT64_MAX : bits & SIGN_BIT ? ~bits : bits | SIGN_BIT);
}

/* Two zero bytes end it, so each zero byte inside it is followed by a 1. */
static void append_string(struct buffer *out, struct str text) {
    for (const char *zero; text.length && (zero = memchr(text.data, 0, text.length));) {
        size_t length = (size_t)(zero + 1 - text.data);
        buffer_append(out, text.data, length);
        buffer_append_char(out, 1);
        text = (struct str){zero + 1, text.length - length};
    }
    buffer_append(out, text.data, text.length);
    buffer_append(out, "\0", 2);
}

static void append_value(struct buffer *out, const struct column *column, uint32_t row) {
    buffer_append_char(out, (char)column->valid[row]);
    if (!column->valid[row]) return;
    switch (column->type->layout) {
    case LAYOUT_I64: append_integer(out, column->i64[row]); break;
    case LAYOUT_F64: append_double(out, column->f64[row]); break;
    case LAYOUT_STR: append_string(out, column->str[row]); break;
    case LAYOUT_I128:
        append_bits(out, (uint64_t)((uint128_t)column->i128[row] >> 64) ^ SIGN_BIT);
        append_bits(out, (uint64_t)column->i128[row]);
        break;
    case LAYOUT_SPAN:
        for (uint32_t i = 0; i < column->spans[row].count; i++) {
            buffer_append_char(out, 1);
            append_value(out, column->children, column->spans[row].start + i);
        }
        buffer_append_char(out, 0);
        break;
    case LAYOUT_STRUCT:
        for (size_t i = 0; i < column->type->field_count; i++) append_value(out, &column->children[i], row);
        break;
    }
}

void sort_key_append(struct buffer *out, const struct column *column, uint32_t row, bool descending, bool nulls_first) {
    size_t start = out->length;
    append_value(out, column, row);
    if (!column->valid[row] && !nulls_first) out->data[start] = 2;
    for (size_t i = start + 1; descending && i < out->length; i++) out->data[i] = (char)~out->data[i];
}
