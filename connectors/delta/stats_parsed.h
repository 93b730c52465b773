/*
 * A checkpoint's `stats_parsed` as the text that `stats` would hold. The column is wide, and most checkpoints have the
 * text too, so it has a reader of its own, which starts at the first row that asks.
 */
#pragma once

#include "connectors/common/lake/stored_parquet.h"

#define DELTA_STATS_PARSED "stats_parsed"

/* Zeroed but for `file`, it is ready. */
struct stats_parsed {
    const struct stored_parquet *file;
    struct parquet_reader *reader;
    const struct type *schema; /* NULL when the file lacks the column. */
    struct arena *arena, *rows_arena;
    struct parquet_row_range stretch;
    struct parquet_rows rows;
};

/* Rows must be asked for in rising order. `*text` is in `arena`, or NULL when the row has no statistics. */
bool stats_parsed_text(struct stats_parsed *stats, int64_t row, struct arena *arena, const char **text,
                       struct error *err);
void stats_parsed_close(struct stats_parsed *stats);
