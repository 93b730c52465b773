/* CSV messages have their cells in the schema's order, unless a first row above others names the columns. */
#pragma once

#include "connectors/common/formats/decoder.h"

struct message_header {
    size_t cell_count;   /* 0 when there is no header. */
    const int *cells;    /* For each of the schema's columns its cell, or CELL_UNUSED. NULL when they are in order. */
    const char *problem; /* Why no record below it can be read, or NULL. */
};

/* `record` is the first of several. */
struct message_header message_header_read(const struct decoder *decoder, struct arena *arena, struct str record);
/*
 * Puts the cells of `*record` in the schema's order, in which its reject can be replayed without the header. Returns
 * why it cannot, or NULL.
 */
const char *message_header_apply(const struct decoder *decoder, struct arena *arena, struct message_header header,
                                 struct str *record);
