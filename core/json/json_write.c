#include "core/json/json_write.h"

#include "core/base/budget.h"
#include "core/text/base64.h"
#include "core/text/decimal.h"
#include "core/text/hex.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "core/time/time_pattern.h"
#include "core/time/time_text.h"
#include "core/values/value_text.h"

#include <math.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    SCALAR_ROOM = VALUE_TEXT_MAX + 2, /* With quotes. */
    KEY_BLOCK = 32,                   /* Keys are padded to this size, so that a short one takes one fixed copy. */
    SAMPLE_ROWS = 32, /* After so many lines, room is made for the rest, so that they are not copied as they grow. */
};

/* Whether the byte goes into a string as it is, with no further look. */
static inline bool is_plain(char byte) { return (int8_t)byte >= 0x20 && byte != '"' && byte != '\\'; }

/* Copies the plain bytes that the text starts with and returns how many. It may write up to text.length bytes. */
static inline size_t copy_plain_scalar(char *out, struct str text) {
    size_t count = 0;
    for (; count < text.length && is_plain(text.data[count]); count++) out[count] = text.data[count];
    return count;
}

#ifdef __SSE2__
/* One bit for each byte that is not plain. */
static inline unsigned special_bytes(__m128i bytes) {
    __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
    return (unsigned)_mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(0x20))));
}

/* For a text of `half` to twice `half` bytes: its two ends, which overlap, make one register. */
static inline size_t copy_plain_short(char *out, struct str text, size_t half) {
    uint64_t head = 0, tail = 0;
    size_t tail_at = text.length - half;
    memcpy(&head, text.data, half);
    memcpy(&tail, text.data + tail_at, half);
    memcpy(out, &head, half);
    memcpy(out + tail_at, &tail, half);
    unsigned special = special_bytes(_mm_set_epi64x((int64_t)tail, (int64_t)head)), mask = (1U << half) - 1;
    special = (special & mask) | (special >> 8 & mask) << tail_at;
    return special ? (size_t)__builtin_ctz(special) : text.length;
}

static ALWAYS_INLINE size_t copy_plain(char *out, struct str text) {
    if (text.length < 4) return copy_plain_scalar(out, text);
    if (text.length < 8) return copy_plain_short(out, text, 4);
    if (text.length < 16) return copy_plain_short(out, text, 8);
    for (size_t at = 0, last = text.length - 16;; at = MIN(at + 16, last)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(text.data + at));
        _mm_storeu_si128((__m128i *)(out + at), bytes);
        unsigned special = special_bytes(bytes);
        if (special) return at + (size_t)__builtin_ctz(special);
        if (at == last) return text.length;
    }
}
#else
#define copy_plain copy_plain_scalar
#endif

/* Writes the character at *at, which is not plain, in six bytes at most, and moves past it. */
static char *put_special(char *out, const char **at, const char *end) {
    static const char letters[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    uint8_t byte = (uint8_t) * *at;
    if (byte >= 0x80) {
        uint32_t code_point;
        *at = utf8_decode(*at, end, &code_point);
        return utf8_encode(out, code_point);
    }
    ++*at;
    *out++ = '\\';
    if (letters[byte]) return bytes_put(out, &letters[byte], 1);
    return hex_encode(bytes_put(out, "u00", 3), (struct str){*at - 1, 1}, HEX_UPPER);
}

void json_append_string(struct buffer *out, struct str text) {
    buffer_append_char(out, '"');
    while (text.length) {
        const char *end = text.data + text.length;
        char *to = buffer_reserve(out, text.length + 6);
        size_t plain = copy_plain(to, text);
        const char *at = text.data + plain;
        buffer_end_at(out, at < end ? put_special(to + plain, &at, end) : to + plain);
        text = (struct str){at, (size_t)(end - at)};
    }
    buffer_append_char(out, '"');
}

/* As Java's BigDecimal prints itself: below a millionth it takes an exponent, and so does a zero of such a scale. */
static char *put_decimal(char *out, struct decimal value) {
    int after_first = decimal_digits(value.unscaled) - 1;
    if (after_first - value.scale >= -6) return decimal_put(out, value);
    out = decimal_put(out, (struct decimal){value.unscaled, after_first});
    *out++ = 'E';
    return int64_put(out, after_first - value.scale);
}

/* A value that is not null, not a string and not nested. It needs SCALAR_ROOM bytes. */
static inline char *put_scalar(char *out, const struct column *column, uint32_t row, struct json_style style) {
    enum time_digits digits = style.like_spark ? TIME_MILLIS : TIME_MICROS;
    char *end;
    switch (column->type->id) {
    case TYPE_TINYINT:
    case TYPE_SMALLINT:
    case TYPE_INT:
    case TYPE_BIGINT: return int64_put(out, column->i64[row]);
    case TYPE_BOOLEAN: return value_text_put(out, column, row, NULL);
    case TYPE_DECIMAL: return put_decimal(out, (struct decimal){column->i128[row], column->type->scale});
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        if (LIKELY(isfinite(column->f64[row])))
            return column->type->id == TYPE_FLOAT ? float_put(out, (float)column->f64[row])
                                                  : double_put(out, column->f64[row]);
        end = double_put(out + 1, column->f64[row]);
        break;
    case TYPE_TIMESTAMP: end = timestamp_put_iso(out + 1, column->i64[row], style.zone, digits); break;
    case TYPE_TIMESTAMP_NTZ: end = timestamp_ntz_put_iso(out + 1, column->i64[row], digits); break;
    default: end = value_text_put(out + 1, column, row, NULL);
    }
    *out = *end = '"';
    return end + 1;
}

static void append_binary(struct buffer *out, struct str bytes) {
    char *start = buffer_reserve(out, base64_encoded_size(bytes.length) + 2), *end = base64_encode(start + 1, bytes);
    *start = *end = '"';
    buffer_end_at(out, end + 1);
}

/* Spark spells a key as it holds it, so a date or a timestamp is its number. */
static void append_map_key(struct buffer *out, const struct column *keys, uint32_t row, struct json_style style) {
    const struct type *type = keys->type;
    if (type->layout == LAYOUT_STR && keys->valid[row]) {
        json_append_value(out, keys, row, style);
    } else if (type_is_nested(type) || !keys->valid[row]) {
        AUTO_BUFFER struct buffer text = {.arena = out->arena};
        bool is_row = style.like_spark && type->id == TYPE_STRUCT && keys->valid[row];
        for (size_t i = 0; is_row && i < type->field_count; i++) {
            buffer_append_char(&text, i ? ',' : '[');
            value_text_append(&text, &keys->children[i], row, style.zone);
        }
        is_row ? buffer_append_char(&text, ']') : value_text_append(&text, keys, row, style.zone);
        json_append_string(out, buffer_str(&text));
    } else {
        char *start = buffer_reserve(out, SCALAR_ROOM), *end;
        if (type->id == TYPE_DECIMAL)
            end = put_scalar(start + 1, keys, row, style);
        else if (type->layout == LAYOUT_I64 && type->id != TYPE_BOOLEAN)
            end = int64_put(start + 1, keys->i64[row]);
        else
            end = value_text_put(start + 1, keys, row, NULL);
        *start = *end = '"';
        buffer_end_at(out, end + 1);
    }
}

static void append_elements(struct buffer *out, const struct column *column, struct span span,
                            struct json_style style) {
    bool map = column->type->id == TYPE_MAP;
    buffer_append_char(out, map ? '{' : '[');
    for (uint32_t i = 0; i < span.count; i++) {
        if (i) buffer_append_char(out, ',');
        if (map) {
            append_map_key(out, &column->children[0], span.start + i, style);
            buffer_append_char(out, ':');
        }
        json_append_value(out, &column->children[map], span.start + i, style);
    }
    buffer_append_char(out, map ? '}' : ']');
}

static void append_fields(struct buffer *out, const struct column *column, uint32_t row, struct json_style style) {
    buffer_append_char(out, '{');
    size_t start = out->length;
    for (size_t i = 0; i < column->type->field_count; i++) {
        if (style.like_spark && !style.keeps_nulls && !column->children[i].valid[row]) continue;
        if (out->length > start) buffer_append_char(out, ',');
        json_append_string(out, str_of(column->type->fields[i].name));
        buffer_append_char(out, ':');
        json_append_value(out, &column->children[i], row, style);
    }
    buffer_append_char(out, '}');
}

static bool append_by_pattern(struct buffer *out, const struct column *column, uint32_t row, struct json_style style) {
    bool is_date = column->type->id == TYPE_DATE;
    if ((!is_date && column->type->id != TYPE_TIMESTAMP) || !style.patterns[is_date]) return false;
    int64_t us = column->i64[row];
    if (is_date && __builtin_mul_overflow(us, US_PER_DAY, &us)) return false;
    AUTO_BUFFER struct buffer text = {.arena = out->arena};
    time_pattern_append(&text, style.patterns[is_date], us, is_date ? NULL : style.zone);
    json_append_string(out, buffer_str(&text));
    return true;
}

void json_append_value(struct buffer *out, const struct column *column, uint32_t row, struct json_style style) {
    if (!column->valid[row]) {
        buffer_append_text(out, "null");
        return;
    }
    if (style.patterns && append_by_pattern(out, column, row, style)) return;
    switch (column->type->id) {
    case TYPE_STRING: json_append_string(out, column->str[row]); break;
    case TYPE_BINARY: append_binary(out, column->str[row]); break;
    case TYPE_ARRAY:
    case TYPE_MAP: append_elements(out, column, column->spans[row], style); break;
    case TYPE_STRUCT: append_fields(out, column, row, style); break;
    default: buffer_end_at(out, put_scalar(buffer_reserve(out, SCALAR_ROOM), column, row, style));
    }
}

struct json_field {
    struct str key; /* ,"name": */
    enum { FIELD_SCALAR, FIELD_STRING, FIELD_OTHER } kind;
};

struct json_writer {
    struct json_style style;
    size_t field_count;
    struct json_field *fields;
    size_t room; /* Enough for a row, but for the bytes of its strings and nested values. */
};

const struct json_writer *json_writer_new(struct arena *arena, const struct type *schema, struct json_style style) {
    struct json_writer *writer = ARENA_NEW(arena, struct json_writer);
    *writer = (struct json_writer){style, schema->field_count,
                                   ARENA_ARRAY(arena, struct json_field, schema->field_count), KEY_BLOCK};
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct type *type = schema->fields[i].type;
        struct buffer key = {.arena = arena};
        buffer_append_char(&key, ',');
        json_append_string(&key, str_of(schema->fields[i].name));
        buffer_append_char(&key, ':');
        memset(buffer_reserve(&key, KEY_BLOCK), 0, KEY_BLOCK);
        writer->fields[i] = (struct json_field){buffer_str(&key), FIELD_SCALAR};
        if (type->layout == LAYOUT_STR || type_is_nested(type))
            writer->fields[i].kind = type->id == TYPE_STRING ? FIELD_STRING : FIELD_OTHER;
        writer->room += key.length + SCALAR_ROOM;
    }
    return writer;
}

/* Leaves room for a newline. */
static inline void append_row(const struct json_writer *writer, struct buffer *out, struct column *const *columns,
                              uint32_t row) {
    size_t start = out->length, room = writer->room;
    char *at = buffer_reserve(out, room);
    for (size_t i = 0, count = writer->field_count; i < count; i++) {
        const struct column *column = columns[i];
        if (!column) continue;
        bool valid = column->valid[row];
        if (!valid && writer->style.like_spark && !writer->style.keeps_nulls) continue;
        struct json_field field = writer->fields[i];
        memcpy(at, field.key.data, KEY_BLOCK);
        if (UNLIKELY(field.key.length > KEY_BLOCK)) memcpy(at, field.key.data, field.key.length);
        at += field.key.length;

        if (!valid) {
            at = bytes_put(at, "null", 4);
            continue;
        }
        if (field.kind == FIELD_SCALAR) {
            at = put_scalar(at, column, row, writer->style);
            continue;
        }
        if (field.kind == FIELD_STRING) {
            struct str text = column->str[row];
            if (LIKELY(text.length + room < (size_t)(out->data + out->capacity - at) &&
                       copy_plain(at + 1, text) == text.length)) {
                at[0] = at[text.length + 1] = '"';
                at += text.length + 2;
                continue;
            }
        }
        buffer_end_at(out, at);
        json_append_value(out, column, row, writer->style);
        at = buffer_reserve(out, room);
    }
    at += at == out->data + start;
    out->data[start] = '{'; /* Over the first key's comma. */
    *at++ = '}';
    buffer_end_at(out, at);
}

void json_writer_append_row(const struct json_writer *writer, struct buffer *out, struct column *const *columns,
                            uint32_t row) {
    append_row(writer, out, columns, row);
}

void json_writer_append_lines(const struct json_writer *writer, struct buffer *out, const struct batch *batch) {
    size_t start = out->length;
    FOR_EACH_ROW (row, batch->selection) {
        if (UNLIKELY(row_index == SAMPLE_ROWS)) {
            size_t expected = (out->length - start) / SAMPLE_ROWS * (batch->selection.count - SAMPLE_ROWS);
            buffer_reserve(out, budget_share(64, expected + expected / 8 + writer->room));
        }
        append_row(writer, out, batch->columns, row);
        out->data[out->length++] = '\n';
    }
}
