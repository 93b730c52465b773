#include "connectors/delta/stats.h"

#include "connectors/delta/json_members.h"
#include "core/text/decimal.h"
#include "core/text/utf8.h"
#include "core/values/value_read.h"

/* Writers cut strings off here, and not all then raise the maximum far enough. */
#define STRING_PREFIX 32
/* delta-rs passes decimals through a double, of which this many digits are sure. */
#define SURE_DIGITS 14
/* Before 1972 a zone's offset may have seconds, which Spark leaves out. */
#define FIRST_ROUND_OFFSET_US (731 * US_PER_DAY)

enum { LEAST, GREATEST };

struct str delta_stats_json(const struct delta_file *file, struct arena *arena) {
    struct str stats;
    return file->stats && json_parse(arena, str_of(file->stats), &stats) ? stats : (struct str){0};
}

bool delta_stats_value(struct arena *arena, struct str value, struct column *column, uint32_t row) {
    const struct type *type = column->type;
    if (!value.length || type_is_nested(type) || type->id == TYPE_BINARY) return false;
    if (json_is(value, JSON_STRING))
        value = json_string_text(arena, value);
    else if (type->id == TYPE_STRING || type_is_datetime(type))
        return false;
    if (!value_read_text(&(struct value_rules){.like_spark = true}, value, column, row)) return false;
    if (type->id == TYPE_TIMESTAMP && column->i64[row] < FIRST_ROUND_OFFSET_US && value.data[value.length - 1] != 'Z')
        column_set_null(column, row);
    return column->valid[row];
}

static void widen(struct arena *arena, struct column *values, uint32_t slot) {
    enum type_id id = values->type->id;
    if (id == TYPE_DECIMAL) {
        int128_t value = values->i128[slot], margin = (value < 0 ? -value : value) / decimal_powers[SURE_DIGITS];
        values->i128[slot] += slot == LEAST ? -margin : margin;
    } else if ((id == TYPE_TIMESTAMP || id == TYPE_TIMESTAMP_NTZ) && slot == GREATEST) {
        values->i64[slot] = saturating_add(values->i64[slot], US_PER_MS - 1);
    } else if (id == TYPE_STRING && slot == GREATEST && values->str[slot].length >= STRING_PREFIX) {
        struct str text = values->str[slot];
        size_t length = MIN(utf8_offset(text, STRING_PREFIX),
                            (size_t)(utf8_previous(text.data, text.data + text.length) - text.data));
        char *bound = arena_copy(arena, text.data, length + 1);
        bound[length] = '\xff';
        values->str[slot] = (struct str){bound, length + 1};
    }
}

static void read_bound(struct arena *arena, struct str value, struct column *values, uint32_t slot) {
    /* The bounds of a floating column may leave a NaN out. */
    if (!type_is_floating(values->type) && delta_stats_value(arena, value, values, slot)) widen(arena, values, slot);
}

struct delta_bounds delta_stats_bounds(const struct delta_schema *schema, size_t index, const struct delta_file *file,
                                       struct arena *arena) {
    const char *name = schema->physical->fields[index].name;
    struct str stats = delta_stats_json(file, arena);
    int64_t rows = json_member_count(arena, stats, "numRecords");
    int64_t nulls = json_member_count(arena, json_member(arena, stats, "nullCount"), name);
    struct column *values = column_new(arena, schema->type->fields[index].type, 2);
    read_bound(arena, json_member(arena, json_member(arena, stats, "minValues"), name), values, LEAST);
    read_bound(arena, json_member(arena, json_member(arena, stats, "maxValues"), name), values, GREATEST);
    return (struct delta_bounds){rows, rows >= 0 && nulls == rows, values};
}

int64_t delta_stats_rows(const struct delta_file *file) {
    AUTO_ARENA struct arena *arena = arena_new();
    int64_t rows = json_member_count(arena, delta_stats_json(file, arena), "numRecords");
    if (!file->vector.storage_type) return rows;
    return file->vector.cardinality >= 0 && file->vector.cardinality <= rows ? rows - file->vector.cardinality : -1;
}
