/* Reads one leaf of one row group, a page at a time. */
#pragma once

#include "connectors/common/formats/parquet/values.h"
#include "core/os/temp_file.h"

#define LEVEL_WINDOW 1024

struct page_header {
    int32_t type, size, packed_size, crc;
    int32_t count, encoding;
    int32_t definition_encoding, repetition_encoding; /* Version 1. */
    int32_t definition_size, repetition_size;         /* Version 2. */
    bool has_crc, is_stored;
};

/* A size or count that it lacks is -1. */
struct page_header page_header_parse(struct wire *in);

struct level_reader {
    struct rle_reader runs;
    bool bit_packed; /* The deprecated encoding, which has no runs and starts at the highest bit. */
    uint8_t window[LEVEL_WINDOW];
};

struct spilled_header {
    uint32_t level_count, value_bytes;
    uint32_t lacks_last; /* Its last value is too large for any row, and an empty one stands for it. */
};

struct page_cursor {
    const struct parquet_input *input;
    const struct shape *leaf;
    int codec;
    bool levels_only;
    size_t level_bytes; /* What each level takes from a room. */

    int64_t offset, end; /* What of the chunk is not fetched yet. */
    struct buffer fetched, page;
    size_t fetched_used;

    int64_t chunk_left, page_left; /* Levels that have not been in the windows. */
    struct level_reader definitions, repetitions;
    size_t window_used, window_size;
    struct value_reader values;

    /* Once the leaf is spilled (spill.h), `offset` is in that file. */
    const struct temp_file *spill;
    struct spilled_header next;
    bool lacks_last; /* Of the page in the windows. */
    char *damage;    /* What follows the last spilled page, or NULL. */
};

/* Some rows of a leaf: a byte for each level, and the raw values that are not null. */
struct leaf_rows {
    const uint8_t *definitions, *repetitions;
    size_t level_count;
    const void *values;
};

/* The same while they grow. */
struct leaf_buffers {
    struct buffer definitions, repetitions, values;
};

/* What the leaves share while the same rows of each are read. */
struct leaf_reading {
    struct arena *arena;
    struct piece *piece;     /* Or NULL. */
    struct column_room room; /* Once it is exceeded, rows are only stepped over. */
    struct error *err;
};

static inline bool take_piece_error(const struct piece *piece, struct error *err) {
    *err = *piece->err;
    return false;
}

/* With room for so many levels. */
struct leaf_buffers leaf_buffers_new(struct arena *arena, const struct page_cursor *cursor, size_t levels);

static inline struct leaf_rows leaf_buffers_rows(const struct leaf_buffers *leaf) {
    return (struct leaf_rows){(uint8_t *)leaf->definitions.data, (uint8_t *)leaf->repetitions.data,
                              leaf->definitions.length, leaf->values.data};
}

void page_cursor_init(struct page_cursor *cursor, const struct parquet_input *input, const struct shape *leaf,
                      const struct chunk_metadata *chunk, bool levels_only);
/* Appends the next `rows` rows. */
bool page_cursor_read(struct page_cursor *cursor, struct leaf_reading *reading, int64_t rows, struct leaf_buffers *out);
/* Steps over the next pages unread, as far as they lie within `*rows` rows, and takes their rows off that. A row must
 * follow. */
bool page_cursor_skip_pages(struct page_cursor *cursor, struct leaf_reading *reading, int64_t *rows);
/* Appends at least one level and at most `most`, wherever rows end. */
bool page_cursor_read_levels(struct page_cursor *cursor, struct leaf_reading *reading, size_t most,
                             struct leaf_buffers *out);
/* Its pages and its dictionary. */
size_t page_cursor_held_bytes(const struct page_cursor *cursor);
/* Empties `page`, and gives room for `size` bytes with readable slack. It keeps little more than that. */
char *page_buffer_renew(struct buffer *page, size_t size);
/* Whether every level of the chunk has been read. */
bool page_cursor_ended(const struct page_cursor *cursor);
/* It may be called twice. */
void page_cursor_free(struct page_cursor *cursor);
