/*
 * One file of a table as rows of its schema: with the partition columns and users' names, and without deleted rows.
 * Calls follow those of formats/parquet/reader.h. Errors name the file; ERR_DATA means that it is gone or damaged.
 */
#pragma once

#include "connectors/common/formats/parquet/row_span.h"
#include "connectors/common/lake/table.h"
#include "core/time/time_zone.h"

/* What it points to must outlive the files that are opened with it. `schema` must outlive their batches too. */
struct lake_reading {
    struct storage *storage;
    const struct lake_schema *schema;
    const bool *needed;            /* For each column; NULL means all. */
    const struct time_zone *zone;  /* For partition values and legacy timestamps that name none. */
    const struct cancel *stopping; /* Optional, for those who rewrite files. */
};

struct lake_data;

/* Of a file of changes: rows as they were (`delete`, `update_preimage`), or as they have become. */
enum lake_images { LAKE_ALL_IMAGES, LAKE_OLD_IMAGES, LAKE_NEW_IMAGES };

/*
 * It waits for no object store, so that the requests for several files can overlap. It keeps no view of `file`. NULL on
 * failure.
 */
struct lake_data *lake_data_fetch(const struct lake_reading *reading, const struct lake_file *file, struct error *err);
/* Before the first claim. If `only` is a vector, and not NULL or absent, only the rows that it deletes are given. */
bool lake_data_start(struct lake_data *data, enum lake_images images, const struct deletion_vector *only,
                     struct error *err);
/* In place of that: the reader of its own columns, for parquet_thin. NULL on failure. */
const struct parquet_reader *lake_data_start_thinning(struct lake_data *data, struct error *err);
/* Whole numbers of one column. */
struct number_range {
    size_t column;
    int64_t least, greatest;
};

/* In place of lake_data_start. Outside `*span`, no row has such a number. */
bool lake_data_start_search(struct lake_data *data, struct number_range range, struct row_span *span,
                            struct error *err);
/* Once no decode is under way. Batches stay valid. */
void lake_data_close(struct lake_data *data);

bool lake_data_claim(struct lake_data *data, struct parquet_row_range *stretch);
bool lake_data_skip_to(struct lake_data *data, int64_t row, struct error *err);
/* With the deleted ones. */
int64_t lake_data_row_count(const struct lake_data *data);
/*
 * A slot that is not selected is a deleted row, unless rows->failures has a message for it: whoever rewrites the file
 * must then stop. `piece` may be NULL when one thread decodes all stretches in order. As after parquet_decode_part, the
 * caller must go on with parquet_next_part.
 */
bool lake_data_decode_part(struct lake_data *data, struct parquet_row_range *stretch, struct arena *arena,
                           struct piece *piece, struct parquet_rows *rows, struct error *err);
