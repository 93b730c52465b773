/* Narrows a search for numbers to some of a file's rows, by the statistics of its row groups and of its pages. */
#pragma once

#include "connectors/common/formats/parquet/reader.h"

struct row_span {
    int64_t first, end; /* Empty when `first` is not below `end`. */
};

/*
 * Outside the span, no row has a value from `least` to `greatest` in the selected column `column`. It is all rows
 * unless that holds whole numbers. The input must keep statistics. An index that makes no sense narrows nothing.
 */
bool parquet_span_of(const struct parquet_reader *reader, size_t column, int64_t least, int64_t greatest,
                     struct row_span *span, struct error *err);
