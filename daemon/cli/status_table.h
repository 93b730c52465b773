/* The table of `weir status`. */
#pragma once

#include "core/base/buffer.h"

#include <jansson.h>

struct table_style {
    bool colour, sparklines;
    size_t columns; /* Of the terminal: the least telling columns are left out to fit it. 0 for no limit. */
};

/* `pipelines` is the array that a daemon gives. Problems follow the table, one a line. */
void status_table_append(struct buffer *out, const json_t *pipelines, struct table_style style);
/* Whether one has failed or is invalid. */
bool status_has_failure(const json_t *pipelines);
