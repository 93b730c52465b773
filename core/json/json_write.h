/* Values and rows as JSON. The output is valid JSON whatever the input: bad UTF-8 becomes U+FFFD. */
#pragma once

#include "core/base/buffer.h"
#include "core/data/batch.h"
#include "core/time/time_zone.h"

struct time_pattern;

/* Zeroed, it is weir's own spelling in UTC. */
struct json_style {
    const struct time_zone *zone;
    bool like_spark;  /* Exactly to_json: null fields are left out, and timestamps stop at milliseconds. */
    bool keeps_nulls; /* With like_spark: null fields are written after all. */
    /* NULL, or one for a TIMESTAMP and one for a DATE; either may be NULL. */
    const struct time_pattern *const *patterns;
};

/* With its quotes. It reads nothing outside `text`. */
void json_append_string(struct buffer *out, struct str text);
void json_append_value(struct buffer *out, const struct column *column, uint32_t row, struct json_style style);

/* Writes the rows of one schema as objects. It is read-only, so threads share it. */
struct json_writer;

const struct json_writer *json_writer_new(struct arena *arena, const struct type *schema, struct json_style style);
/* One line for each selected row. A NULL in batch->columns is left out. */
void json_writer_append_lines(const struct json_writer *writer, struct buffer *out, const struct batch *batch);
/* One object, with no newline. `columns` has one entry for each field; a NULL is left out. */
void json_writer_append_row(const struct json_writer *writer, struct buffer *out, struct column *const *columns,
                            uint32_t row);

/* `text` as a strict parser takes it, with U+FFFD for each broken character. Empty when it is not JSON at all. */
const char *json_repaired(struct arena *arena, const char *text);
