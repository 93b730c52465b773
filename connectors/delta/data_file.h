/*
 * One file of a table as rows of its schema: with the partition columns and users' names, and without deleted rows.
 * Calls follow those of formats/parquet/reader.h. Errors name the file; ERR_DATA means that it is gone or damaged.
 */
#pragma once

#include "connectors/common/formats/parquet/reader.h"
#include "connectors/common/storage/storage.h"
#include "connectors/delta/schema.h"
#include "core/time/time_zone.h"

/* What it points to must outlive the files that are opened with it, and `schema` their batches. */
struct delta_reading {
    struct storage *storage;
    const struct delta_schema *schema;
    const bool *needed;           /* For each column; NULL means all. */
    const struct time_zone *zone; /* For partition values and legacy timestamps that name none. */
};

struct delta_data;

/* It keeps no view of `file`. NULL on failure. */
struct delta_data *delta_data_open(const struct delta_reading *reading, const struct delta_file *file,
                                   struct error *err);
/* The two halves of that. The first waits for no object store, so that the requests for several files can overlap. */
struct delta_data *delta_data_fetch(const struct delta_reading *reading, const struct delta_file *file,
                                    struct error *err);
bool delta_data_start(struct delta_data *data, struct error *err);
/* Of a file of changes: rows as they were (`delete`, `update_preimage`), or as they have become. */
enum delta_images { DELTA_ALL_IMAGES, DELTA_OLD_IMAGES, DELTA_NEW_IMAGES };
/* Before delta_data_start: gives only those. */
void delta_data_keep(struct delta_data *data, enum delta_images images);
/* Before the first claim: gives only the rows that `vector` deletes. */
bool delta_data_restrict(struct delta_data *data, const struct delta_vector *vector, struct error *err);
/* Once no decode is under way. Batches stay valid. */
void delta_data_close(struct delta_data *data);

bool delta_data_claim(struct delta_data *data, struct parquet_stretch *stretch);
/*
 * A slot that is not selected is a deleted row, unless rows->failures has a message for it: whoever rewrites the file
 * must then stop. `piece` may be NULL when one thread decodes all stretches in order.
 */
bool delta_data_decode(struct delta_data *data, const struct parquet_stretch *stretch, struct arena *arena,
                       struct piece *piece, struct parquet_rows *rows, struct error *err);
