/* The `files` sink's Parquet files of one batch: one for each partition, written into its staging. */
#pragma once

#include "connectors/common/formats/parquet/writer.h"
#include "connectors/files/staging.h"

/* Zeroed but for `layout` and `staging`, it is cleared. */
struct parquet_files {
    const struct parquet_layout *layout;
    struct staging *staging;
    struct parquet_writer *writer;
    struct name_index folders;
    struct partition_file **files; /* One for each of `folders`. */
};

void parquet_files_begin(struct parquet_files *files);
bool parquet_files_append(struct parquet_files *files, struct str folder, const struct parquet_slab *slab,
                          struct error *err);
void parquet_files_clear(struct parquet_files *files);
