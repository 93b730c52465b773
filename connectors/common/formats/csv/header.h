/* The first lines of a CSV file: which delimiter it uses, which column each cell holds, and how values are written. */
#pragma once

#include "connectors/common/formats/csv/inferred.h"

#include "connectors/common/formats/records/framing.h"

struct csv_header {
    struct csv_layout layout; /* Start with csv_layout_of_schema. */
    bool delimiter_named;     /* By a spreadsheet's `sep=` line. */
    bool lacks_columns;       /* It does not name all of the schema's. */
    struct str text;          /* Of a header of several cells, which joined files repeat. Else empty. */
    int64_t line_after_title; /* The header's line if a title was found above it, else 0. */
    const char *problem;      /* Why no record of this file can be read, or NULL. */
    const char *doubt;        /* For the log, if it may be no header. Else NULL. */
    struct frame *above;      /* Rows above it that may be data, to be rejected. Views of the window. */
    size_t above_count;
    struct csv_conventions conventions;
};

/*
 * Takes the header, if files have one, and the title and blank rows before it, off the window. False when that takes
 * more bytes: call it again with them. A header with a problem stays in the window, to be rejected like the records.
 */
bool csv_header_read(const struct decoder *decoder, struct window *window, struct arena *arena,
                     struct csv_header *header);
