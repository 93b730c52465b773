/* What the parts of the writer share: the leaves of a schema, and their values on the way to a file. */
#pragma once

#include "connectors/common/formats/parquet/spec.h"
#include "connectors/common/formats/parquet/thrift.h"
#include "connectors/common/formats/parquet/writer.h"

/* One column of the file. */
struct leaf {
    const struct type *type;
    enum physical physical;
    size_t width; /* Of a plain value; 0 when its length comes first. A BOOLEAN takes a byte until it is in a page. */
    uint8_t max_definition, max_repetition;
    size_t column;        /* In a batch. */
    const size_t *fields; /* From there, the child to take at each depth. */
    const char **path;
    size_t path_length;
};

struct parquet_layout {
    enum parquet_codec codec;
    struct leaf *leaves;
    size_t leaf_count;
    struct str elements; /* The footer's list of schema elements. */
    size_t element_count;
};

/* Some rows of one leaf: a byte for each level, and the values that are not null, PLAIN. */
struct leaf_data {
    struct buffer definitions, repetitions, values;
    size_t value_count;
};

struct parquet_shredded {
    uint32_t rows;
    size_t size;              /* In bytes. */
    struct leaf_data *leaves; /* NULL when it is packed (slab.h). */
    const char *packed;
};

/* The plain value at `at`, with its length if it has one. */
static inline struct str plain_value(size_t width, const char *at) {
    uint32_t length;
    if (width) return (struct str){at, width};
    memcpy(&length, at, sizeof length);
    return (struct str){at, length + sizeof length};
}
