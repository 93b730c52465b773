/*
 * Cuts ranges out of a Snappy block without compressing it anew, which would take several times as long. A block is a
 * list of literals and of copies of earlier bytes. Those that no cut reaches, or jumps over, stay as they are.
 */
#pragma once

#include "core/base/buffer.h"

/* Of the uncompressed bytes. */
struct cut {
    uint32_t start, end;
    uint32_t total; /* The length of this cut and of those before it. */
};

/*
 * Appends a block that gives `head`, and then `plain` without the cuts. `packed` must be known to give `plain`, and has
 * readable slack. The cuts rise from one that starts at 0 to one that starts at the end of `plain`.
 */
void snappy_cut(struct str packed, struct str plain, struct str head, const struct cut *cuts, size_t count,
                struct buffer *out);
