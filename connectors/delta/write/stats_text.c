#include "connectors/delta/write/stats_text.h"

#include "core/json/json_write.h"
#include "core/text/decimal.h"
#include "core/text/number_text.h"
#include "core/time/time_text.h"

#include <inttypes.h>
#include <math.h>

/* 0001-01-01 and 9999-12-31: readers differ on the spelling of other years. */
#define FIRST_DAY INT64_C(-719162)
#define LAST_DAY INT64_C(2932896)
/* Some readers take a JSON number through a double, which keeps this many. */
#define SAFE_DIGITS 15

enum section { LEAST, GREATEST, NULLS };

static bool is_safe(const struct type *type, union parquet_bound bound) {
    switch (type->id) {
    case TYPE_BINARY: return false;
    case TYPE_FLOAT:
    case TYPE_DOUBLE: return isfinite(bound.f64);
    case TYPE_DECIMAL: return decimal_fits(bound.i128, SAFE_DIGITS);
    case TYPE_DATE: return bound.i64 >= FIRST_DAY && bound.i64 <= LAST_DAY;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        return bound.i64 >= FIRST_DAY * US_PER_DAY && bound.i64 <= (LAST_DAY + 1) * US_PER_DAY - US_PER_MS;
    default: return true;
    }
}

static void put_bound(struct buffer *out, const struct type *type, union parquet_bound bound, bool is_greatest) {
    char text[DECIMAL_TEXT_MAX + TIME_TEXT_MAX], *end = text;
    if (type->id == TYPE_STRING) {
        json_append_string(out, bound.str);
    } else if (type->id == TYPE_BOOLEAN) {
        buffer_append_text(out, bound.i64 ? "true" : "false");
    } else if (type->id == TYPE_DATE) {
        json_append_string(out, (struct str){text, (size_t)(date_put(text, bound.i64) - text)});
    } else if (type->id == TYPE_TIMESTAMP || type->id == TYPE_TIMESTAMP_NTZ) {
        /* Rounded outwards to milliseconds, so that it holds also for a reader that allows for no cut. */
        int64_t us = floor_div(bound.i64 + (is_greatest ? US_PER_MS - 1 : 0), US_PER_MS) * US_PER_MS;
        const char *stop = type->id == TYPE_TIMESTAMP ? timestamp_put_iso(text, us, NULL, TIME_MILLIS)
                                                      : timestamp_ntz_put_iso(text, us, TIME_MILLIS);
        json_append_string(out, (struct str){text, (size_t)(stop - text)});
    } else if (type->id == TYPE_DECIMAL) {
        end = decimal_put(text, (struct decimal){bound.i128, type->scale});
    } else {
        end = type->layout == LAYOUT_F64 ? double_put(text, bound.f64) : int64_put(text, bound.i64);
    }
    buffer_append(out, text, (size_t)(end - text));
}

/* Leaves the objects of `last` that `next` is not in, and enters its own. Either may be NULL. */
static void move_to(struct buffer *out, const struct parquet_statistics *last, const struct parquet_statistics *next) {
    size_t open = last ? last->path_length - 1 : 0, shared = 0;
    while (next && shared < MIN(open, next->path_length - 1) && strcmp(last->path[shared], next->path[shared]) == 0)
        shared++;
    for (; open > shared; open--) buffer_append_char(out, '}');
    if (!next) return;
    if (last) buffer_append_char(out, ',');
    for (size_t i = shared; i < next->path_length; i++) {
        json_append_string(out, str_of(next->path[i]));
        buffer_append_text(out, i + 1 < next->path_length ? ":{" : ":");
    }
}

static bool is_under(const struct parquet_statistics *column, struct lake_path path) {
    for (size_t i = 0; i < path.count; i++)
        if (i == column->path_length || strcmp(column->path[i], path.names[i]) != 0) return false;
    return true;
}

/* `place` counts the columns and fields before it. */
static bool is_chosen(const struct lake_schema *schema, const struct parquet_statistics *column, size_t place) {
    for (size_t i = 0; i < schema->stats_path_count; i++)
        if (is_under(column, schema->stats_paths[i])) return true;
    return !schema->stats_paths && place < schema->stats_columns;
}

static void put_section(struct buffer *out, const struct parquet_written_file *file, const struct lake_schema *schema,
                        enum section section) {
    static const char *const names[] = {"minValues", "maxValues", "nullCount"};
    buffer_printf(out, ",\"%s\":{", names[section]);
    const struct parquet_statistics *last = NULL;
    for (size_t i = 0, columns = 0; i < file->statistics_count - schema->hidden_count; i++) {
        const struct parquet_statistics *column = &file->statistics[i];
        if (column->repeated || !is_chosen(schema, column, columns++)) continue;
        if (section != NULLS &&
            !(column->bounded && is_safe(column->type, column->min) && is_safe(column->type, column->max)))
            continue;
        move_to(out, last, column);
        last = column;
        if (section == NULLS)
            buffer_printf(out, "%" PRId64, column->nulls);
        else
            put_bound(out, column->type, section == LEAST ? column->min : column->max, section == GREATEST);
    }
    move_to(out, last, NULL);
    buffer_append_char(out, '}');
}

const char *delta_stats_text(const struct parquet_written_file *file, const struct lake_schema *schema,
                             struct arena *arena) {
    struct buffer out = {.arena = arena};
    buffer_printf(&out, "{\"numRecords\":%" PRId64, file->rows);
    for (enum section section = LEAST; section <= NULLS; section++) put_section(&out, file, schema, section);
    buffer_append_char(&out, '}');
    return buffer_text(&out);
}
