/*
 * Thinning copies a file without some of its rows, and makes no columns of it. A page that loses none is copied as
 * bytes, and the others are cut in parallel. Nothing stays of the rows that go, not even in a dictionary or a bound.
 */
#pragma once

#include "connectors/common/formats/parquet/reader.h"
#include "connectors/common/formats/parquet/writer.h"
#include "core/data/row_marks.h"

struct parquet_thinning {
    /* Opened with `keeps_statistics`. It has selected the columns that the writer's layout has, in that order. */
    const struct parquet_reader *from;
    const struct row_marks *marks; /* The rows that go. */
    struct pool *pool;             /* Or NULL. */
    struct room room;
};

/* Whether the footer shows a file that is stored as the layout would store it, and has no list or map. */
bool parquet_may_thin(const struct parquet_layout *layout, const struct parquet_reader *from);
/*
 * Appends the rows that stay to a file that has none yet. It fails with ERR_DATA at a page that is damaged, too large
 * or of a rarer kind. The caller then frees the writer and copies the file row by row, which knows all kinds and says
 * what is wrong.
 */
bool parquet_thin(const struct parquet_thinning *thinning, struct parquet_written_file *to, struct error *err);
