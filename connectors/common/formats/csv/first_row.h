/* Whether a file's first row is a header. In doubt it is read as one with a warning, and is never skipped as a title.
 */
#pragma once

#include "connectors/common/formats/csv/options.h"
#include "connectors/common/formats/csv/sample.h"

#define FIRST_ROW_SAMPLE 30

enum first_row {
    FIRST_ROW_HEADER,
    FIRST_ROW_ODD,   /* It is read as the header, with a warning. */
    FIRST_ROW_TITLE, /* Most of its cells are empty, and a row below looks like the header. */
    FIRST_ROW_DATA,  /* It has a number, a date, an id or the like, above more of the same. */
};

/* While there is no schema. `names` are the cells of the row `text` as written, and `below` the records after it. */
enum first_row csv_judge_first_row(const struct decoder *decoder, struct str text, const char *const *names,
                                   size_t count, struct csv_sample *below, struct arena *arena);
/*
 * Whether a row that has a column's name among its cells is rather a record, as `2,email,3.5` is: no name stands in its
 * column's place, and a cell fits a column that is no text.
 */
bool csv_fits_as_record(const struct decoder *decoder, struct csv_dialect dialect, const char *const *names,
                        size_t count, struct arena *arena);
