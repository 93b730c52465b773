/* One page of a file that is thinned (thinning.h), of a leaf that is in no list. A new data page has version 1. */
#pragma once

#include "connectors/common/formats/parquet/chunk.h"
#include "connectors/common/formats/parquet/pages.h"
#include "core/data/row_marks.h"

/* What the pages of a chunk share during one pass over them. */
struct thin_pass {
    const struct leaf *leaf;
    enum parquet_codec codec;
    const struct row_marks *marks;
    bool notes_entries, writes, measures;
    struct bounds bounds; /* Of the chunk as it was. */

    uint32_t entry_count, kept_entry_count; /* Of the dictionary. */
    atomic_bool *used;                      /* For each entry: a row that stays has it. */
    _Atomic uint32_t *used_count;
    const uint32_t *renumbered; /* For each entry, its new number. NULL when all stay. */
};

/* For one thread. Zeroed, it is ready. */
struct thin_workspace {
    struct buffer pages; /* The new ones. Its owner empties it. */
    struct buffer plain, levels, numbers, gone, cuts, body, packed;
    struct compressor compressor;
};

void thin_workspace_free(struct thin_workspace *workspace);

struct thin_page {
    struct page_header header;
    struct str whole, packed; /* With and without the header. Readable slack follows. */
    int64_t first_row;

    /* The results start zeroed. */
    const struct buffer *written; /* Where its new form is, which may be empty. NULL when it stays as it is. */
    size_t start, length;
    int64_t unpacked_size; /* Of that. */
    int64_t nulls_gone;
    bool loses_bound; /* A value that goes may be one of the chunk's bounds. */
    /* When measuring, of the values that stay. A dictionary stands for the pages that use it. */
    struct bounds bounds;
    int64_t nans;
};

static inline bool page_has_indices(const struct page_header *header) {
    return header->type != PAGE_DICTIONARY &&
           (header->encoding == ENCODING_PLAIN_DICTIONARY || header->encoding == ENCODING_RLE_DICTIONARY);
}

/* False when it is damaged. */
bool thin_page(const struct thin_pass *pass, struct thin_page *page, struct thin_workspace *workspace);
