/* One file that is being written: the bytes of its row groups, and at the end its footer and statistics. */
#pragma once

#include "connectors/common/formats/parquet/chunk.h"

struct draft {
    struct parquet_written_file base;
    struct parquet_output output;
    const struct parquet_layout *layout;
    struct overflow *overflow;
    struct overflow_buffer written; /* For each row group so far, the `struct chunk` of each leaf, without its pages. */
};

/* `chunks` has one for each leaf. */
bool draft_write_group(struct draft *file, const struct chunk *chunks, struct error *err);
/*
 * The same in steps: the pages of all chunks, of which some may wait in `held` until the flush, and then the chunks, of
 * whose `pages` only the length counts.
 */
bool draft_write(struct draft *file, struct buffer *held, struct str pages, struct error *err);
bool draft_flush(struct draft *file, struct buffer *held, struct error *err);
bool draft_note_group(struct draft *file, const struct chunk *chunks, struct error *err);
bool draft_complete(struct draft *file, struct error *err);
