/*
 * Writes rows as a table's data files, one or more for each partition. The files have their final names at once: no
 * reader sees them until a commit names them.
 */
#pragma once

#include "connectors/common/formats/parquet/writer.h"
#include "connectors/common/lake/table.h"

/* The usual size of a full file. */
#define LAKE_FILE_BYTES (INT64_C(128) << 20)

/* How rows are stored. Read-only, so that any number of threads may use it. */
struct lake_layout {
    const struct lake_schema *schema;
    const struct type *type; /* Of the batches: the table's, and for changes then `_change_type`. */
    bool holds_changes;      /* The files are for the change feed. */
    const struct parquet_layout *parquet;
    int64_t file_bytes; /* A file that has grown to this size takes no more rows. */
};

/* It keeps a view of `schema`. NULL, with an ERR_FATAL, when Parquet cannot hold the columns. */
const struct lake_layout *lake_layout_new(const struct lake_schema *schema, bool holds_changes, struct arena *arena,
                                          struct error *err);

/* Rows by partition, ready for their files. It holds no view of its batch. */
struct lake_part;

/* Any thread. `piece` is as for parquet_shred. */
struct lake_part *lake_encode(const struct lake_layout *layout, struct arena *arena, struct piece *piece,
                              const struct batch *batch, struct selection rows);

/* Calls on it come one at a time, except for lake_writer_help. */
struct lake_writer;

struct lake_writer *lake_writer_new(struct storage *storage, const struct lake_layout *layout, struct room room);
/* Before the first rows: a text for the name of each file, before its extensions. It is copied. */
void lake_writer_tag(struct lake_writer *writer, const char *tag);
/* Files that were not finished are abandoned. */
void lake_writer_free(struct lake_writer *writer);
static inline void lake_writer_free_indirect(struct lake_writer **writer) { lake_writer_free(*writer); }
#define AUTO_LAKE_WRITER CLEANUP(lake_writer_free_indirect)

/* The file that takes the next rows with these partition values. It is begun if need be, so it must get some. */
struct parquet_written_file *lake_writer_file(struct lake_writer *writer, struct string_map values);
bool lake_writer_append(struct lake_writer *writer, const struct lake_part *part, struct error *err);
/*
 * Encodes and appends rows that Parquet can hold, a slice at a time. Rows of the file `from`, which may be NULL, keep
 * its partition values letter for letter. `arena` is left as it was.
 */
bool lake_writer_add_rows(struct lake_writer *writer, const struct lake_file *from, const struct batch *batch,
                          struct selection rows, struct arena *arena, struct error *err);
/* Any thread, at any time: encodes row groups that wait, as parquet_encode_pending does. */
void lake_writer_help(struct lake_writer *writer);
/* Once: makes the files durable, and adds each to `out`. `pool` may be NULL. */
bool lake_writer_finish(struct lake_writer *writer, struct pool *pool, struct lake_files *out, struct error *err);

/* Deletes new files that no commit names. What it cannot delete is left to vacuum. */
void lake_discard(struct storage *storage, const struct lake_files *files);
/* Equal for files whose partition values are spelled alike, in `arena`. */
struct str lake_partition_key(const struct lake_schema *schema, struct string_map values, struct arena *arena);
