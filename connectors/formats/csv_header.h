/* The first lines of a CSV file: which delimiter it uses, and which column each cell holds. */
#pragma once

#include "connectors/formats/decoder.h"
#include "connectors/formats/framing.h"

struct csv_header {
    struct csv_layout layout; /* Start with the decoder's dialect. */
    bool delimiter_named;     /* By a spreadsheet's `sep=` line. */
    const char *problem;      /* Why no record of this file can be read, or NULL. */
};

/*
 * Takes the header, and the blank rows before it, off the window. False when that takes more bytes: call it again with
 * them. A header with a problem stays in the window, to be rejected like the records after it.
 */
bool csv_header_read(const struct decoder *decoder, struct window *window, struct arena *arena,
                     struct csv_header *header);
