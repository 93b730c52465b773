/*
 * Each leaf that is read holds a page and a dictionary, which for a wide file is more than memory_limit. The rest of
 * such a leaf is then decoded once into a temporary file, in pages of a few kilobytes, and read from there.
 */
#pragma once

#include "connectors/common/formats/parquet/pages.h"

/*
 * Moves what is left of the leaf to its row group's file, and frees its page and dictionary. Damage is kept until
 * reading comes to it. `piece` may be NULL.
 */
bool leaf_spill_add(struct temp_file *spill, struct page_cursor *cursor, struct piece *piece, struct error *err);
/* For pages.c: puts the next spilled page in the cursor's windows. */
bool leaf_spill_next_window(struct page_cursor *cursor, struct error *err);
