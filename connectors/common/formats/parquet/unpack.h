/* Decompresses a page: at once in memory, or a little at a time from one mapping to another. */
#pragma once

#include "connectors/common/formats/parquet/mapping.h"
#include "engine/piece.h"

struct unpacking {
    struct mapping *from, *to; /* Where the page's bytes lie, packed and unpacked. NULL when they are in memory. */
    struct piece *piece;       /* Or NULL. */
    struct error *err;
};

/* `packed` must give exactly `size` bytes. ERR_DATA means that the file is at fault. */
bool unpack_page(const struct unpacking *unpacking, int codec, struct str packed, char *out, size_t size);
