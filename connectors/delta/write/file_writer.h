/*
 * Writes rows as a table's data files, one or more for each partition. The files have their final names at once: no
 * reader sees them until a commit names them.
 */
#pragma once

#include "connectors/common/formats/parquet/writer.h"
#include "connectors/delta/write/transaction.h"

/* A file that has grown to this size takes no more rows. */
#define DELTA_FILE_BYTES (INT64_C(128) << 20)

/* How rows are stored. Read-only, so that any number of threads may use it. */
struct delta_layout {
    const struct delta_schema *schema;
    const struct type *type;     /* Of the batches: the table's, and for changes then `_change_type`. */
    enum delta_action_kind kind; /* DELTA_ADD, or DELTA_CDC for the files of the change feed. */
    const struct parquet_layout *parquet;
    size_t stats_columns;
    bool checks_rows; /* delta_row_fault can find something. */
};

/* It keeps a view of `schema`. NULL, with an ERR_FATAL, when Parquet cannot hold the columns. */
const struct delta_layout *delta_layout_new(const struct delta_schema *schema, const struct delta_metadata *metadata,
                                            enum delta_action_kind kind, struct arena *arena, struct error *err);

/* Rows by partition, ready for their files. It holds no view of its batch. */
struct delta_part;

/* The rows of a conformed batch that delta_row_fault lets pass; the others are rejected. */
struct selection delta_admit(const struct delta_layout *layout, struct piece *piece, const struct batch *batch,
                             struct selection rows);
/* Any thread. `piece` is as for parquet_shred. */
struct delta_part *delta_encode(const struct delta_layout *layout, struct arena *arena, struct piece *piece,
                                const struct batch *batch, struct selection rows);
/* The same for rows of the file `from`, which keep its partition values letter for letter. */
struct delta_part *delta_encode_beside(const struct delta_layout *layout, struct arena *arena,
                                       const struct delta_file *from, const struct batch *batch, struct selection rows);

/* Calls on it come one at a time, except for delta_writer_help. */
struct delta_writer;

struct delta_writer *delta_writer_new(struct storage *storage, const struct delta_layout *layout);
/* Files that were not finished are abandoned. */
void delta_writer_free(struct delta_writer *writer);
static inline void delta_writer_free_indirect(struct delta_writer **writer) { delta_writer_free(*writer); }
#define AUTO_DELTA_WRITER CLEANUP(delta_writer_free_indirect)

bool delta_writer_append(struct delta_writer *writer, const struct delta_part *part, struct error *err);
/* parquet_help. */
void delta_writer_help(struct delta_writer *writer);
/* Once: makes the files durable, and adds an action for each to `out`. `pool` may be NULL. */
bool delta_writer_finish(struct delta_writer *writer, struct pool *pool, bool data_change, struct delta_actions *out,
                         struct error *err);

/* Deletes the files that `actions` add, which no commit names. What it cannot delete is left to vacuum. */
void delta_discard(struct storage *storage, const struct delta_actions *actions);
/* Equal for files whose partition values are spelled alike, in `arena`. */
struct str delta_partition_key(const struct delta_schema *schema, struct delta_map values, struct arena *arena);
