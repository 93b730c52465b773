/*
 * Statistics are read with weir's own JSON scanner: a merge reads those of every file, and a decimal bound needs its
 * digits as they were written, which jansson does not keep.
 */
#include "connectors/delta/stats.h"

#include "connectors/delta/json.h"
#include "core/json/json_write.h"
#include "core/text/decimal.h"
#include "core/text/number_text.h"
#include "core/text/utf8.h"
#include "core/values/value_read.h"

#include <inttypes.h>

/* Writers cut strings off here, and not all then raise the maximum far enough. */
#define STRING_PREFIX 32
/* delta-rs passes decimals through a double, of which this many digits are sure. */
#define SURE_DIGITS 14
/* Before 1972 a zone's offset may have seconds, which Spark leaves out. */
#define FIRST_ROUND_OFFSET_US (731 * US_PER_DAY)

enum { LEAST, GREATEST };

static struct str stats_json(const struct lake_file *file, struct arena *arena) {
    struct str stats;
    return file->stats && json_parse(arena, str_of(file->stats), &stats) ? stats : (struct str){0};
}

/* Sets a null slot to a bound or a count as it stands. False when the slot stays null. */
static bool read_value(struct arena *arena, struct str value, struct column *column, uint32_t row) {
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
    if (!type_is_floating(values->type) && read_value(arena, value, values, slot)) widen(arena, values, slot);
}

struct lake_bounds delta_stats_bounds(const struct lake_schema *schema, size_t index, const struct lake_file *file,
                                      struct arena *arena) {
    const char *name = field_physical_name(&schema->type->fields[index]);
    struct str stats = stats_json(file, arena);
    int64_t rows = json_member_count(arena, stats, "numRecords");
    int64_t nulls = json_member_count(arena, json_member(arena, stats, "nullCount"), name);
    struct column *values = column_new(arena, schema->type->fields[index].type, 2);
    read_bound(arena, json_member(arena, json_member(arena, stats, "minValues"), name), values, LEAST);
    read_bound(arena, json_member(arena, json_member(arena, stats, "maxValues"), name), values, GREATEST);
    return (struct lake_bounds){rows, rows >= 0 && nulls == rows, values};
}

static void parse_value(struct arena *arena, struct str value, struct column *column, uint32_t row) {
    if (column->type->id != TYPE_STRUCT) {
        read_value(arena, value, column, row);
        return;
    }
    if (!json_is(value, JSON_OBJECT)) return;
    column->valid[row] = 1;
    for (struct str key, member; json_next(arena, &value, &key, &member);) {
        int index = type_find_field(column->type, arena_strndup(arena, key.data, key.length));
        if (index >= 0) parse_value(arena, member, &column->children[index], row);
    }
}

void delta_stats_read(const struct lake_file *file, struct arena *arena, struct column *column, uint32_t row) {
    parse_value(arena, stats_json(file, arena), column, row);
}

int64_t delta_stats_rows(const struct lake_file *file) {
    AUTO_ARENA struct arena *arena = arena_new();
    return json_member_count(arena, stats_json(file, arena), "numRecords");
}

const char *delta_stats_with_vector(const char *stats, int64_t rows, struct arena *arena) {
    struct buffer out = {.arena = arena};
    buffer_printf(&out, "{\"numRecords\":%" PRId64, rows);
    struct str members = stats_json(&(struct lake_file){.stats = stats}, arena), key, value;
    for (bool is_object = json_is(members, JSON_OBJECT); is_object && json_next(arena, &members, &key, &value);) {
        if (str_equal(key, STR("numRecords")) || str_equal(key, STR("tightBounds"))) continue;
        buffer_append_char(&out, ',');
        json_append_string(&out, key);
        buffer_append_char(&out, ':');
        buffer_append(&out, value.data, value.length);
    }
    buffer_append_text(&out, ",\"tightBounds\":false}");
    return buffer_text(&out);
}
