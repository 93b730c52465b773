/* Rows as CSV that reads back to the same values. */
#pragma once

#include "connectors/common/formats/csv/options.h"

struct csv_style {
    struct csv_dialect dialect;
    const struct time_zone *zone;
    bool escape_formulas;
    struct str header; /* Without its newline; empty if files have none. */
};

/* With its newline. */
void csv_append_header(const struct csv_style *style, const struct type *schema, struct buffer *out);
/* Without a newline. A nested value is written as JSON, and BINARY as base64. */
void csv_append_row(const struct csv_style *style, struct column *const *columns, size_t count, uint32_t row,
                    struct buffer *out);
