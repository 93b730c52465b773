/*
 * Writes Parquet files, any number at once, in memory that they share. Rows are cut into columns in parallel
 * (parquet_shred), gathered into row groups in order (parquet_append), and encoded by whoever is free
 * (parquet_encode_pending).
 */
#pragma once

#include "connectors/common/formats/parquet/codec.h"
#include "core/base/error.h"
#include "core/data/batch.h"
#include "core/os/overflow.h"
#include "core/os/pool.h"

struct piece;

/* How a schema is stored. Read-only, so that any number of threads may use it. */
struct parquet_layout;

/*
 * Lays out the columns i for which written[i] is set; NULL means all. Returns NULL, with an ERR_CONFIG, if Parquet
 * cannot hold them.
 */
const struct parquet_layout *parquet_layout_new(struct arena *arena, const struct type *schema, const bool *written,
                                                enum parquet_codec codec, struct error *err);
/* The same for a table's own schema: a field that has a physical name is stored under that, and with its id. */
const struct parquet_layout *parquet_layout_mapped(struct arena *arena, const struct type *schema, const bool *written,
                                                   enum parquet_codec codec, struct error *err);

/* Rows as Parquet's levels and plain values. It holds no view of its batch. */
struct parquet_shredded;

/*
 * Any thread. A row that Parquet forbids (a STRING that is not UTF-8, a null key) is left out and rejected through
 * `piece`, which may be NULL only if there can be no such row.
 */
const struct parquet_shredded *parquet_shred(const struct parquet_layout *layout, struct arena *arena,
                                             struct piece *piece, const struct batch *batch, struct selection rows);
uint32_t parquet_shredded_rows(const struct parquet_shredded *slab);

struct parquet_written_file;

/* Where a file's bytes go, in order. It is called only from inside the calls that add rows, and parquet_finish. */
struct parquet_output {
    bool (*append)(void *context, struct str bytes, struct error *err);
    void *context;
    /* Optional, after the last bytes. */
    bool (*completed)(void *context, const struct parquet_written_file *file, struct error *err);
};

/* In the member for its type's layout. */
union parquet_bound {
    int64_t i64;
    double f64;
    int128_t i128;
    struct str str;
};

/* Of one column that is not nested, or one such field, element, key or value of a column that is. */
struct parquet_statistics {
    const struct type *type;
    const char *const *path; /* As in the file: "a", "b" for a field; "a", "list", "element" for an element. */
    size_t path_length;
    bool repeated; /* It is inside an ARRAY or a MAP. */
    int64_t values, nulls, nans;
    bool bounded;                 /* False without values, and with a NaN. */
    union parquet_bound min, max; /* A long string is shortened to one that is still a bound. */
};

/* One file. It lasts as long as the writer, but has its statistics only during the call of `completed`. */
struct parquet_written_file {
    int64_t rows, size;
    struct parquet_statistics *statistics; /* In the schema's order, depth first. */
    size_t statistics_count;
};

/* Calls on it come one at a time, except for parquet_encode_pending. After a failure it can only be freed. */
struct parquet_writer;

struct parquet_writer *parquet_writer_new(const struct parquet_layout *layout, struct room room);
void parquet_writer_free(struct parquet_writer *writer);
struct parquet_written_file *parquet_begin(struct parquet_writer *writer, struct parquet_output output);
/* It may write row groups of any of the writer's files. */
bool parquet_append(struct parquet_writer *writer, struct parquet_written_file *file,
                    const struct parquet_shredded *slab, struct error *err);
/* Optional, from any thread at any time: encodes and compresses the columns of full row groups that wait. */
void parquet_encode_pending(struct parquet_writer *writer);
/* Completes every file that was begun since the last call. `pool` may be NULL. */
bool parquet_finish(struct parquet_writer *writer, struct pool *pool, struct error *err);
