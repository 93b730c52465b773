/* `format: parquet` of a source or a table: which of a file's columns are read, and how they become the source's. */
#pragma once

#include "connectors/common/formats/file_reader.h"

/* `open` reads a file's footer, and `read` decodes its pages. */
extern const struct file_reader_type parquet_file_reader;
