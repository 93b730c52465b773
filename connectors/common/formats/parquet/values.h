/*
 * The values of one page, in any encoding. A value comes out raw: a BOOLEAN, INT32 or INT64 as an int64_t, a FLOAT or
 * DOUBLE as its bits in one, and everything else as a `struct str`.
 */
#pragma once

#include "connectors/common/formats/parquet/footer.h"
#include "connectors/common/formats/parquet/mapping.h"
#include "connectors/common/formats/parquet/rle.h"
#include "core/data/column_room.h"

/* A page that says it is larger counts as damaged. */
#define MAX_PAGE_SIZE ((size_t)256 << 20)

/* A row is held raw and again in columns. */
static inline size_t largest_row_bytes(void) { return budget_largest_item() / 2; }

static inline bool raw_is_str(int physical) { return physical == PHYSICAL_INT96 || physical >= PHYSICAL_BYTES; }
static inline size_t raw_size(int physical) { return raw_is_str(physical) ? sizeof(struct str) : sizeof(int64_t); }
/* 0 for BOOLEAN and for strings of any length. */
size_t plain_width(const struct element *element);

struct delta_reader {
    struct wire in;
    uint64_t left, last, min_delta; /* Sums wrap, so they are unsigned. */
    uint64_t miniblock_count, miniblock_size;
    struct str widths; /* Of the block's miniblocks that are still to come. */
    const uint8_t *packed;
    uint64_t taken; /* From this miniblock. */
    unsigned width;
    bool started;
};

/* Zeroed but for `element`, it is ready for values_load_dictionary and values_start. */
struct value_reader {
    const struct element *element;
    enum encoding encoding;
    struct wire in;
    size_t position; /* Values taken, for the encodings that do not advance `in`. */
    struct rle_reader runs;
    struct delta_reader deltas, prefixes;
    struct buffer previous; /* The last string, or as much of its start as a row could take. */
    size_t previous_length;
    struct mapping page; /* Open while the page is too large for memory. */

    struct arena *dictionary_arena;
    struct mapping dictionary_page; /* Holds the strings of a dictionary that is too large for memory. */
    void *dictionary;               /* Raw values. */
    uint32_t dictionary_count;
    struct dictionary_copy *copies; /* Of strings, so that a stretch copies each only once. */
    uint32_t stretch;               /* Set it to a new number, not 0, when the arena is another. */
};

/* Readable slack follows each `page`. Each fails with ERR_DATA, or ERR_FATAL if a higher memory_limit would do. */
bool values_load_dictionary(struct value_reader *reader, struct str page, size_t count, struct error *err);
/* `page` must last until its values are read. */
bool values_start(struct value_reader *reader, int encoding, struct str page, struct error *err);
/*
 * Strings are copied into `arena`, and each takes its length from `room`, also where copies are shared. Once that is
 * exceeded, values are only stepped over, and `out` holds anything.
 */
bool values_read(struct value_reader *reader, struct arena *arena, struct column_room *room, void *out, size_t count,
                 struct error *err);
/* What it holds on the heap. */
size_t values_held_bytes(const struct value_reader *reader);
void values_free(struct value_reader *reader);

bool fail_as_damaged(struct error *err);
bool fail_as_too_large(struct error *err);
