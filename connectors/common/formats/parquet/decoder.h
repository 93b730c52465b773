/* `format: parquet` of a source or a table: which of a file's columns are read, and how they become the source's. */
#pragma once

#include "connectors/common/formats/format.h"
#include "connectors/common/formats/parquet/reader.h"

struct parquet_file;

/*
 * One file at a time, in source order, which `rank` counts. `*file` is NULL when it calls for another schema: the
 * batch will then be run again.
 */
bool parquet_file_open(const struct decoder *decoder, struct parquet_input input, uint32_t rank,
                       struct parquet_file **file, struct named_columns *named, struct error *err);
/* As parquet_close. */
void parquet_file_close(struct parquet_file *file);

struct parquet_file_stretch {
    struct parquet_stretch rows;
    uint32_t ticket;
};

/* As parquet_claim. */
bool parquet_file_claim(struct parquet_file *file, struct parquet_file_stretch *stretch);
/*
 * As parquet_decode, into the piece's arena. It rejects the rows that do not fit, each with all of its columns as JSON,
 * and `*batch` selects the others. That is NULL when an earlier stretch has reported damage.
 */
bool parquet_file_decode(struct parquet_file *file, const struct parquet_file_stretch *stretch, struct piece *piece,
                         struct batch **batch, struct error *err);
