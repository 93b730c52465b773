/*
 * A table as the code in this folder sees it: a schema, and Parquet files that a log lists. All that depends on the
 * log's format is behind `struct lake_format`.
 */
#pragma once

#include "connectors/common/formats/parquet/codec.h"
#include "connectors/common/lake/rules.h"
#include "connectors/common/storage/storage.h"
#include "core/data/batch.h"

struct deleted_rows;
struct parquet_written_file;

/* The column that says what a row of a change feed is: `insert`, `delete`, `update_preimage` or `update_postimage`. */
#define LAKE_CHANGE_TYPE "_change_type"

struct string_map {
    const struct string_pair { const char *key, *value; /* The value may be NULL. */ } * items;
    size_t count;
};

/* NULL when the key is absent. */
const char *string_map_get(struct string_map map, const char *key);
struct string_map string_map_copy(struct arena *arena, struct string_map map);

/* Where the list of a file's deleted rows is. The two strings are in the format's own notation. */
struct deletion_vector {
    const char *storage_type; /* NULL when the file has no deletion vector. */
    const char *location;
    int64_t offset, size, cardinality;
};

/* What a log says of one file. A string that it lacks is NULL, and such a number is -1. */
struct lake_file {
    const char *path;                   /* A URI, absolute or from the table's root. */
    struct string_map partition_values; /* By physical name. */
    int64_t size;
    int64_t time_ms;        /* When it was modified, or removed. */
    const char *stats;      /* In the format's own notation. */
    struct string_map tags; /* Only copied. */
    struct deletion_vector vector;
    /* Row tracking, for the rows that store none of their own: the first row's id, and the version that wrote them. */
    int64_t base_row_id, row_commit_version;
    const char *clustering_provider; /* Who has clustered its rows. */
    bool holds_changes;              /* A writer made it for the change feed. */
};

/* A deep copy. */
struct lake_file lake_file_copy(struct arena *arena, struct lake_file file);
/* The same without its statistics, which are most of its size. */
struct lake_file *lake_file_copy_bare(struct arena *arena, const struct lake_file *file);

/* Oldest first, and then by path. */
int lake_file_compare_ages(const struct lake_file *left, const struct lake_file *right);

/* Zeroed but for `arena`, it is empty. */
struct lake_files {
    struct arena *arena;
    struct lake_file *items;
    size_t count;
};

/* A deep copy. */
void lake_files_add(struct lake_files *list, const struct lake_file *file);
void lake_files_add_all(struct lake_files *list, const struct lake_files *more);

/* The storage name of a file's `path`, in `arena`. */
const char *lake_path_decode(struct arena *arena, const char *path);
/* A random UUID. */
const char *lake_new_id(struct arena *arena);
int64_t lake_now_ms(void);

/* A column, or a field inside one, by physical names. */
struct lake_path {
    const char *const *names;
    size_t count;
};

struct lake_schema {
    const struct lake_format *format;
    const struct type *type; /* With the partition columns. Statistics and partition values use its physical names. */
    /* How data files name a field: by its name, its physical name or its id. */
    enum column_mapping { MAPPING_NONE, MAPPING_BY_NAME, MAPPING_BY_ID } mapping;
    const size_t *partition_columns; /* Their places in `type`, in the order of the folders. */
    size_t partition_count;
    const bool *in_files; /* For each column: it is no partition column. */
    size_t hidden_count;  /* The last columns of `type` are in data files alone: users and statistics lack them. */

    /* How the table wants to be written. */
    size_t stats_columns;                /* New files get statistics for this many columns, */
    const struct lake_path *stats_paths; /* or, unless this is NULL, for these. */
    size_t stats_path_count;
    enum parquet_codec codec;
    bool writes_vectors; /* Rows are removed by deletion vectors. */
    /* Where a rewritten row stores its id and its commit version. NULL unless those must survive a rewrite. */
    const char *row_id_name, *row_version_name;
    struct lake_rules rules;
};

/* What a file's statistics say of one column. */
struct lake_bounds {
    int64_t rows;          /* In the file, deleted ones too; -1 when unknown. */
    bool all_null;         /* Known to be so. */
    struct column *values; /* Slot 0 is at most the least value, slot 1 at least the greatest. Null when unknown. */
};

/* The file lasts for the call. */
typedef bool lake_file_visitor(void *context, const struct lake_file *file, struct error *err);

/* Any thread may make these calls. Results are in `arena`. */
struct lake_format {
    /* Visits the live files of a version, in no order. */
    bool (*list_files)(struct storage *storage, int64_t version, lake_file_visitor *visit, void *context,
                       struct error *err);
    /* NULL on failure; ERR_DATA when the vector is missing or damaged. */
    const struct deleted_rows *(*load_vector)(struct storage *storage, const struct deletion_vector *vector,
                                              struct arena *arena, struct error *err);
    /* Of column `index`, which is no partition column. A bound that may be wrong is left out. */
    struct lake_bounds (*bounds)(const struct lake_schema *schema, size_t index, const struct lake_file *file,
                                 struct arena *arena);
    /* The `stats` of a new file. */
    const char *(*stats_text)(const struct parquet_written_file *file, const struct lake_schema *schema,
                              struct arena *arena);
    /* Those of a file of so many `rows` once it has a new deletion vector. `stats` may be NULL. */
    const char *(*stats_with_vector)(const char *stats, int64_t rows, struct arena *arena);
    /* The storage name of a new file of vectors. Its first bytes go to `out`, and `first` says where a vector follows.
     */
    const char *(*begin_vectors)(struct deletion_vector *first, struct buffer *out, struct arena *arena);
    /* Appends a bitmap of deleted_rows_write as such a file holds it. */
    void (*append_vector)(struct buffer *out, struct str bitmap);
    /* The storage name of a vector's file; NULL if it has none. */
    const char *(*vector_name)(const struct deletion_vector *vector, struct arena *arena);
};
