/* Runs a plan over untrusted bytes. */
#include "connectors/common/formats/avro/binary.h"
#include "connectors/common/formats/avro/plan.h"
#include "core/data/big_endian.h"
#include "core/text/ddl.h"
#include "core/text/decimal.h"
#include "core/text/utf8.h"
#include "core/values/value_read.h"

#include <inttypes.h>

#define COLD __attribute__((cold, noinline))

static inline bool broken(struct avro_cursor *cursor, const char *problem) {
    cursor->problem = problem;
    return false;
}

static inline bool cut_short(struct avro_cursor *cursor) {
    return broken(cursor, "the bytes end too soon, or hold an impossible number or length");
}

COLD static bool misfit(struct avro_cursor *cursor, const struct avro_step *step, const struct column *column,
                        const char *found) {
    if (!cursor->problem)
        cursor->problem = arena_printf(cursor->arena, "column '%s' wants %s, but has %s", step->path,
                                       ddl_type_text(cursor->arena, column->type), found);
    return true;
}

COLD static bool number_misfit(struct avro_cursor *cursor, const struct avro_step *step, const struct column *column,
                               int64_t value) {
    return cursor->problem || misfit(cursor, step, column, arena_printf(cursor->arena, "%" PRId64, value));
}

static inline bool take_long(struct avro_cursor *cursor, int64_t *value) {
    return LIKELY(avro_get_long(&cursor->at, cursor->end, value)) || cut_short(cursor);
}

static inline bool take_fixed(struct avro_cursor *cursor, size_t size, struct str *bytes) {
    if (UNLIKELY(size > (size_t)(cursor->end - cursor->at))) return cut_short(cursor);
    *bytes = (struct str){cursor->at, size};
    cursor->at += size;
    return true;
}

static inline bool take_sized(struct avro_cursor *cursor, struct str *bytes) {
    return LIKELY(avro_get_bytes(&cursor->at, cursor->end, bytes)) || cut_short(cursor);
}

static inline bool take_bytes(struct avro_cursor *cursor, const struct avro_node *node, struct str *bytes) {
    return node->kind == AVRO_FIXED ? take_fixed(cursor, node->count, bytes) : take_sized(cursor, bytes);
}

static inline bool take_choice(struct avro_cursor *cursor, const struct avro_node *node, int64_t *index) {
    if (!take_long(cursor, index)) return false;
    return LIKELY((uint64_t)*index < node->count) ||
           broken(cursor, node->kind == AVRO_ENUM ? "the enum has no such symbol" : "the union has no such branch");
}

/* The number of items in the next block of an array or map; 0 at its end. */
static bool take_item_count(struct avro_cursor *cursor, const struct avro_node *node, int64_t *count) {
    int64_t size;
    if (!take_long(cursor, count)) return false;
    if (*count < 0) {
        if (*count == INT64_MIN || !take_long(cursor, &size)) return cut_short(cursor);
        *count = -*count;
    }
    return *count <= cursor->end - cursor->at || node->fields->node->is_empty || cut_short(cursor);
}

static bool skip(struct avro_cursor *cursor, const struct avro_node *node, int depth);

static bool skip_items(struct avro_cursor *cursor, const struct avro_node *node, int64_t count, int depth) {
    if (node->kind == AVRO_ARRAY && node->fields->node->is_empty) return true;
    for (struct str key; count > 0; count--)
        if ((node->kind == AVRO_MAP && !take_sized(cursor, &key)) || !skip(cursor, node->fields->node, depth + 1))
            return false;
    return true;
}

static bool skip(struct avro_cursor *cursor, const struct avro_node *node, int depth) {
    int64_t number;
    struct str bytes;
    if (node->is_empty) return true;
    if (UNLIKELY(depth > AVRO_MAX_DEPTH)) return broken(cursor, "its values nest too deeply");
    switch (node->kind) {
    case AVRO_NULL: return true;
    case AVRO_BOOLEAN: return take_fixed(cursor, 1, &bytes);
    case AVRO_INT:
    case AVRO_LONG: return take_long(cursor, &number);
    case AVRO_ENUM: return take_choice(cursor, node, &number);
    case AVRO_FLOAT: return take_fixed(cursor, 4, &bytes);
    case AVRO_DOUBLE: return take_fixed(cursor, 8, &bytes);
    case AVRO_BYTES:
    case AVRO_STRING:
    case AVRO_FIXED: return take_bytes(cursor, node, &bytes);
    case AVRO_UNION: return take_choice(cursor, node, &number) && skip(cursor, node->fields[number].node, depth + 1);
    case AVRO_RECORD:
        for (size_t i = 0; i < node->count; i++)
            if (!skip(cursor, node->fields[i].node, depth + 1)) return false;
        return true;
    case AVRO_ARRAY:
    case AVRO_MAP: break;
    }
    while (take_item_count(cursor, node, &number)) {
        if (number == 0) return true;
        if (!skip_items(cursor, node, number, depth)) return false;
    }
    return false;
}

static bool store_text(struct avro_cursor *cursor, const struct avro_step *step, struct column *column, uint32_t row,
                       struct str text) {
    column_set_str(column, row, text);
    return LIKELY(utf8_is_valid(text)) || misfit(cursor, step, column, "bytes that are not UTF-8");
}

static bool read_decimal(struct avro_cursor *cursor, const struct avro_step *step, struct column *column,
                         uint32_t row) {
    struct str bytes;
    int128_t unscaled;
    if (!take_bytes(cursor, step->node, &bytes)) return false;
    if (!big_endian_read(bytes, &unscaled) || !decimal_fits(unscaled, column->type->precision))
        return misfit(cursor, step, column, "a decimal with more digits");
    column_set_i128(column, row, unscaled);
    return true;
}

static bool rebase(struct avro_cursor *cursor, const struct avro_step *step, struct column *column, uint32_t row) {
    if (column->type->id == TYPE_DATE) column->i64[row] = legacy_date_rebase(column->i64[row]);
    return column->type->id != TYPE_TIMESTAMP || legacy_timestamp_rebase(cursor->legacy, &column->i64[row]) ||
           misfit(cursor, step, column, LEGACY_ZONE_UNKNOWN);
}

static bool read_converted(struct avro_cursor *cursor, const struct avro_step *step, struct column *column,
                           uint32_t row) {
    int64_t value, converted;
    if (!take_long(cursor, &value)) return false;
    bool fits = true;
    if (step->action == AVRO_READ_SCALED) {
        fits = !__builtin_mul_overflow(value, step->factor, &converted);
    } else if (step->action == AVRO_READ_NANOS) {
        converted = floor_div(value, NS_PER_US);
    } else {
        fits = integer_fits(TYPE_INT, value);
        converted = value;
    }
    if (UNLIKELY(!fits)) return number_misfit(cursor, step, column, value);
    column_set_i64(column, row, converted);
    return LIKELY(!cursor->legacy) || rebase(cursor, step, column, row);
}

static bool read_nested(struct avro_cursor *cursor, const struct avro_step *step, struct column *column, uint32_t row);

/* Inlined into the loops over fields and items, so that a simple value costs no call. */
static ALWAYS_INLINE bool read_value(struct avro_cursor *cursor, const struct avro_step *step, struct column *column,
                                     uint32_t row) {
    int64_t number;
    struct str bytes;
    if (step->action == AVRO_READ_UNION) {
        if (!take_choice(cursor, step->node, &number)) return false;
        step = &step->steps[number];
    }
    switch (step->action) {
    case AVRO_SKIP: return skip(cursor, step->node, 0);
    case AVRO_READ_BOOLEAN:
        if (!take_fixed(cursor, 1, &bytes)) return false;
        column_set_i64(column, row, bytes.data[0] != 0);
        return (uint8_t)bytes.data[0] <= 1 || broken(cursor, "a boolean is neither 0 nor 1");
    case AVRO_READ_LONG: column->valid[row] = 1; return take_long(cursor, &column->i64[row]);
    case AVRO_READ_INT:
    case AVRO_READ_SCALED:
    case AVRO_READ_NANOS: return read_converted(cursor, step, column, row);
    case AVRO_READ_FLOAT:
        if (!take_fixed(cursor, 4, &bytes)) return false;
        column_set_f64(column, row, *(float *)memcpy(&(float){0}, bytes.data, sizeof(float)));
        return true;
    case AVRO_READ_DOUBLE:
        if (!take_fixed(cursor, 8, &bytes)) return false;
        column_set_f64(column, row, *(double *)memcpy(&(double){0}, bytes.data, sizeof(double)));
        return true;
    case AVRO_READ_TEXT: return take_bytes(cursor, step->node, &bytes) && store_text(cursor, step, column, row, bytes);
    case AVRO_READ_BINARY: column->valid[row] = 1; return take_bytes(cursor, step->node, &column->str[row]);
    case AVRO_READ_DECIMAL: return read_decimal(cursor, step, column, row);
    case AVRO_READ_ENUM:
        if (!take_choice(cursor, step->node, &number)) return false;
        column_set_str(column, row, step->node->symbols[number]);
        return true;
    default: return read_nested(cursor, step, column, row);
    }
}

static bool read_items(struct avro_cursor *cursor, const struct avro_step *step, struct column *column, uint32_t row) {
    bool is_map = step->node->kind == AVRO_MAP;
    column->valid[row] = 1;
    for (int64_t count; take_item_count(cursor, step->node, &count);) {
        if (count == 0) return true;
        if (UNLIKELY(!column_room_take(&cursor->room, (size_t)count, (size_t)step->factor) ||
                     count > UINT32_MAX - column->taken)) {
            if (!cursor->problem) cursor->problem = column_room_message(cursor->arena);
            if (!skip_items(cursor, step->node, count, 0)) return false;
            continue;
        }
        uint32_t slot = column_extend(cursor->arena, column, row, (uint32_t)count);
        for (; count > 0; count--, slot++) {
            struct str key;
            if (is_map && !(take_sized(cursor, &key) && store_text(cursor, step, column->children, slot, key)))
                return false;
            if (!read_value(cursor, step->steps, &column->children[is_map], slot)) return false;
        }
    }
    return false;
}

static bool read_default(struct avro_cursor *cursor, const struct avro_step *step, struct column *column,
                         uint32_t row) {
    struct avro_cursor inner = {step->bytes.data, step->bytes.data + step->bytes.length, cursor->arena, cursor->room};
    bool good = read_value(&inner, step->steps, column, row);
    cursor->room = inner.room;
    if (!cursor->problem || !good) cursor->problem = inner.problem;
    return good;
}

static bool read_nested(struct avro_cursor *cursor, const struct avro_step *step, struct column *column, uint32_t row) {
    if (step->action == AVRO_READ_ITEMS) return read_items(cursor, step, column, row);
    if (step->action == AVRO_READ_DEFAULT) return read_default(cursor, step, column, row);
    column->valid[row] = 1;
    for (const struct avro_step *field = step->steps; field < step->steps + step->count; field++) {
        if (LIKELY(read_value(cursor, field, field->child ? &column->children[field->child] : column->children, row)))
            continue;
        if (!cursor->path) cursor->path = field->path;
        return false;
    }
    return true;
}

bool avro_read(struct avro_cursor *cursor, const struct avro_step *plan, struct column *rows, uint32_t row) {
    cursor->problem = cursor->path = NULL;
    if (LIKELY(read_value(cursor, plan, rows, row))) return true;
    if (cursor->path) cursor->problem = arena_printf(cursor->arena, "at field '%s', %s", cursor->path, cursor->problem);
    return false;
}
