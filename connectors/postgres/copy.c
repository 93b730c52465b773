/* Rows in the text form of COPY, which the server converts to whatever types the table has. */
#include "connectors/common/database/sql_text.h"
#include "connectors/postgres/connection.h"
#include "core/json/json_write.h"
#include "core/text/hex.h"
#include "core/text/number_text.h"
#include "core/time/time_text.h"
#include "core/values/value_text.h"

/* Small enough for the server to work on one message while the next is made. */
#define MESSAGE_BYTES ((size_t)64 << 10)

/* The letter that follows a backslash in place of a byte. A NUL is "\0", which the server refuses by its column. */
static const char escapes[256] = {['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't', ['\0'] = '0'};

static void append_escaped(struct buffer *out, struct str text) {
    char *at = buffer_reserve(out, 4 * text.length);
    for (size_t i = 0; i < text.length; i++) {
        char escape = escapes[(uint8_t)text.data[i]];
        if (LIKELY(!escape)) {
            *at++ = text.data[i];
            continue;
        }
        *at++ = '\\';
        *at++ = escape;
        if (escape == '0') at = bytes_put(at, "00", 2); /* Digits that follow would join it. */
    }
    out->length = (size_t)(at - out->data);
}

static void append_hex(struct buffer *out, struct str bytes) {
    buffer_end_at(out, hex_encode(buffer_reserve(out, 2 * bytes.length), bytes, HEX_LOWER));
}

/* A value that is neither a string nor nested, and so needs no escape. */
static void append_simple(struct buffer *out, const struct column *column, uint32_t row, const struct time_zone *zone) {
    char *start = buffer_reserve(out, VALUE_TEXT_MAX), *end;
    switch (column->type->id) {
    case TYPE_TIMESTAMP: end = timestamp_put_iso(start, column->i64[row], zone, TIME_MICROS); break;
    case TYPE_INTERVAL_TIME: end = bytes_put(int64_put(start, column->i64[row]), " microseconds", 13); break;
    case TYPE_INTERVAL_MONTH: end = bytes_put(int64_put(start, column->i64[row]), " months", 7); break;
    default: end = value_text_put(start, column, row, zone);
    }
    /* PostgreSQL would take the sign of a year past 9999 for a zone's. */
    if (UNLIKELY(*start == '+')) memmove(start, start + 1, (size_t)(--end - start));
    out->length = (size_t)(end - out->data);
}

/*
 * For a timestamptz column: a date, a wall-clock time or a text as the instant that it is in the pipeline's zone, where
 * the server would take its own. False, and nothing is appended, for any other value.
 */
static bool append_instant(struct buffer *out, const struct column *column, uint32_t row,
                           const struct time_zone *zone) {
    int64_t utc_us;
    enum type_id id = column->type->id;
    if (id == TYPE_TIMESTAMP_NTZ)
        utc_us = time_zone_to_utc(zone, column->i64[row]);
    else if (!(id == TYPE_DATE && time_zone_day_start(zone, column->i64[row], &utc_us)) &&
             !(id == TYPE_STRING && timestamp_parse_dated(column->str[row], zone, &utc_us)))
        return false;
    append_simple(out, &(struct column){.type = type_of(TYPE_TIMESTAMP), .i64 = &utc_us}, 0, zone);
    return true;
}

static void append_quoted(struct buffer *out, struct str text) {
    buffer_append_char(out, '"');
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\') buffer_append_char(out, '\\');
        buffer_append_char(out, text.data[i]);
    }
    buffer_append_char(out, '"');
}

static void append_array(struct buffer *out, const struct column *array, uint32_t row, bool holds_instants,
                         const struct time_zone *zone) {
    const struct column *elements = array->children;
    struct span span = array->spans[row];
    AUTO_BUFFER struct buffer text = {0};
    buffer_append_char(out, '{');
    for (uint32_t i = span.start; i < span.start + span.count; i++) {
        if (i > span.start) buffer_append_char(out, ',');
        text.length = 0;
        if (!elements->valid[i]) {
            buffer_append_text(out, "NULL");
            continue;
        }
        if (holds_instants && append_instant(&text, elements, i, zone)) {
            append_quoted(out, buffer_str(&text));
            continue;
        }
        if (elements->type->id == TYPE_BINARY) {
            buffer_append_text(&text, "\\x");
            append_hex(&text, elements->str[i]);
        } else if (type_is_nested(elements->type)) {
            json_append_value(&text, elements, i, (struct json_style){.zone = zone});
        } else if (elements->type->id != TYPE_STRING) {
            append_simple(&text, elements, i, zone);
        }
        append_quoted(out, elements->type->id == TYPE_STRING ? elements->str[i] : buffer_str(&text));
    }
    buffer_append_char(out, '}');
}

static void append_value(struct postgres *pg, const struct column *column, uint32_t row, struct column_form form) {
    struct buffer *out = &pg->lines;
    if (form.holds_instants && column->valid[row] && append_instant(out, column, row, pg->base.zone)) return;
    if (!column->valid[row]) {
        buffer_append(out, "\\N", 2);
    } else if (column->type->id == TYPE_STRING) {
        append_escaped(out, column->str[row]);
    } else if (column->type->id == TYPE_BINARY) {
        buffer_append_text(out, "\\\\x");
        append_hex(out, column->str[row]);
    } else if (!type_is_nested(column->type)) {
        append_simple(out, column, row, pg->base.zone);
    } else {
        pg->scratch.length = 0;
        if (form.is_array)
            append_array(&pg->scratch, column, row, form.holds_instants, pg->base.zone);
        else
            json_append_value(&pg->scratch, column, row, (struct json_style){.zone = pg->base.zone});
        append_escaped(out, buffer_str(&pg->scratch));
    }
}

bool postgres_create_like(struct database *db, const char *name, const struct target *columns, const char *table,
                          struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    return database_run(db,
                        arena_printf(arena,
                                     "CREATE TEMPORARY TABLE %s ON COMMIT DROP AS SELECT %s FROM %s WITH NO DATA", name,
                                     sql_column_list(arena, columns), table),
                        err);
}

/* Whether the rows are copied to a temporary table, and inserted from there. */
static bool is_staged(const struct postgres *pg) { return pg->table.needs_insert && !pg->loading->is_temporary; }

bool postgres_copy_begin(struct database *db, const struct target *target, struct error *err) {
    struct postgres *pg = (struct postgres *)db;
    AUTO_ARENA struct arena *arena = arena_new();
    pg->loading = target;
    const char *sql = arena_printf(arena, "COPY %s (%s) FROM STDIN", is_staged(pg) ? STAGED : target->table,
                                   sql_column_list(arena, target));
    return postgres_run_simply(pg, sql, err);
}

/* Only the connection fails a load before its end, and after that nothing is left to tidy. */
bool postgres_copy_end(struct database *db, bool abandon, struct error *err) {
    struct postgres *pg = (struct postgres *)db;
    if (abandon || !postgres_copy_finish(pg, err)) return false;
    if (!is_staged(pg)) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    const char *sql = arena_printf(arena, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT * FROM " STAGED,
                                   pg->loading->table, sql_column_list(arena, pg->loading));
    return database_run(db, sql, err) && database_run(db, "TRUNCATE " STAGED, err);
}

bool postgres_copy_rows(struct database *db, const struct target *target, const struct batch *rows, struct error *err) {
    struct postgres *pg = (struct postgres *)db;
    size_t count = target->schema->field_count;
    pg->lines.length = 0;
    FOR_EACH_ROW (row, rows->selection) {
        for (size_t i = 0; i < count; i++) {
            append_value(pg, rows->columns[i], row, target->forms[i]);
            buffer_append_char(&pg->lines, i + 1 < count ? '\t' : '\n');
        }
        if (pg->lines.length < MESSAGE_BYTES && row_index + 1 < rows->selection.count) continue;
        if (!postgres_copy_send(pg, buffer_str(&pg->lines), err)) return false;
        pg->lines.length = 0;
    }
    return true;
}
