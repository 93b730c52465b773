/*
 * Each leaf that is read holds a page and a dictionary, which for a wide file is more than memory_limit. The rest of
 * such a leaf is then decoded once into a temporary file, in pages of a few kilobytes, and read from there.
 */
#pragma once

#include "connectors/common/formats/parquet/pages.h"

/* The spilled leaves of one row group. Zeroed, it is empty. */
struct leaf_spill {
    char *path; /* For messages, since the file has no name; NULL until there is one. */
    int fd;
    int64_t size;
};

/*
 * Moves what is left of the leaf there, and frees its page and dictionary. Damage is kept until reading comes to it.
 * One thread spills at a time, while any may read what was spilled earlier. `piece` may be NULL.
 */
bool leaf_spill_add(struct leaf_spill *spill, struct page_cursor *cursor, struct piece *piece, struct error *err);
/* For pages.c: puts the next spilled page in the cursor's windows. */
bool leaf_spill_next_window(struct page_cursor *cursor, struct error *err);
void leaf_spill_close(struct leaf_spill *spill);
