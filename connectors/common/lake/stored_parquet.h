/* A Parquet reader on a file of a storage. */
#pragma once

#include "connectors/common/formats/parquet/reader.h"
#include "connectors/common/storage/storage.h"

struct stored_parquet {
    char *path; /* The whole of it, for messages. */
    int64_t size;
    struct storage_file *file;
    struct parquet_reader *reader;
    const struct time_zone *zone; /* As in a parquet_input. These may be set before the start. */
    const char *spill_beside;
    bool keeps_statistics;
};

/* Waits for nothing. It must be closed even when this fails. */
bool stored_parquet_fetch(struct stored_parquet *parquet, struct storage *storage, const char *name, int64_t size,
                          struct error *err);
struct parquet_input stored_parquet_input(const struct stored_parquet *parquet);
/* Reads the footer. */
bool stored_parquet_start(struct stored_parquet *parquet, struct error *err);
void stored_parquet_close(struct stored_parquet *parquet);
/* Makes an error of the reader name the file. Returns false. */
bool stored_parquet_blame(const struct stored_parquet *parquet, struct error *err);
