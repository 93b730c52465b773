/* One file that is being written: the bytes of its row groups, and at the end its footer and statistics. */
#pragma once

#include "connectors/common/formats/parquet/chunk.h"

struct draft {
    struct parquet_written_file base;
    struct parquet_output output;
    struct overflow_buffer written; /* For each row group so far, the `struct chunk` of each leaf, without its pages. */
};

/* `chunks` has one for each leaf. */
bool draft_write_group(const struct parquet_layout *layout, struct overflow *overflow, struct draft *file,
                       const struct chunk *chunks, struct error *err);
bool draft_complete(const struct parquet_layout *layout, struct overflow *overflow, struct draft *file,
                    struct error *err);
