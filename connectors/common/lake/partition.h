/* `partition_by`: the subfolder that each row goes to, spelled as Hive and Spark do: "day=2026-03-01/page=a%2Fb". */
#pragma once

#include "engine/connector.h"

#define NULL_PARTITION "__HIVE_DEFAULT_PARTITION__"

struct partitioning {
    const struct time_zone *zone;
    size_t count;
    size_t *columns;
    struct str *prefixes; /* For each column, its escaped name and "=". */
    bool *written;        /* For each column of the schema, whether it stays in the files. */
    bool *is_key;         /* The opposite. */
    size_t max_length;    /* Of a subfolder's whole name. */
};

/* False after a diagnostic. `root` is the folder that the subfolders go into. */
bool partitioning_bind(struct partitioning *partitioning, struct snippet_list names, const char *root,
                       const struct connector_binding *binding);

struct partition {
    struct str folder; /* Empty without `partition_by`. */
    struct selection rows;
};

/* Groups the rows, keeping their order. A row whose folder name would be too long for the filesystem is rejected. */
struct partition *partition_rows(const struct partitioning *partitioning, struct piece *piece,
                                 const struct batch *batch, size_t *count);

/* Appends `value` so that it is one harmless part of a folder's name, and can be read back exactly. */
void partition_escape(struct buffer *out, struct str value);
/* Reads a folder's name, or returns false if it is not `key=value`. A NUL follows each; a null has no `data`. */
bool partition_parse(struct str folder, struct arena *arena, struct str *key, struct str *value);
