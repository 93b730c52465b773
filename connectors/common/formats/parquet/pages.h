/* Reads one leaf of one row group, a page at a time. */
#pragma once

#include "connectors/common/formats/parquet/values.h"

#define LEVEL_WINDOW 1024

struct level_reader {
    struct rle_reader runs;
    bool bit_packed; /* The deprecated encoding, which has no runs and starts at the highest bit. */
    uint8_t window[LEVEL_WINDOW];
};

struct page_cursor {
    const struct parquet_input *input;
    const struct shape *leaf;
    int codec;
    bool levels_only;

    int64_t offset, end; /* What of the chunk is not fetched yet. */
    struct buffer fetched, page;
    size_t fetched_used;

    int64_t chunk_left, page_left; /* Levels that have not been in the windows. */
    struct level_reader definitions, repetitions;
    size_t window_used, window_size;
    struct value_reader values;
};

/* Some rows of a leaf: a byte for each level, and the raw values that are not null. */
struct leaf_rows {
    const uint8_t *definitions, *repetitions;
    size_t level_count;
    const void *values;
};

void page_cursor_init(struct page_cursor *cursor, const struct parquet_input *input, const struct shape *leaf,
                      const struct chunk_metadata *chunk, bool levels_only);
/* The next `rows` rows. It fails rather than let arena_used pass `limit` by much. */
bool page_cursor_read(struct page_cursor *cursor, struct arena *arena, size_t limit, uint32_t rows,
                      struct leaf_rows *out, struct error *err);
/* Whether every level of the chunk has been read. */
bool page_cursor_ended(const struct page_cursor *cursor);
/* It may be called twice. */
void page_cursor_free(struct page_cursor *cursor);
