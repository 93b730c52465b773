/* A file's footer: its schema as a tree, and where its column chunks are. */
#pragma once

#include "connectors/common/formats/legacy_calendar.h"
#include "connectors/common/formats/parquet/reader.h"
#include "connectors/common/formats/parquet/spec.h"

/* A SchemaElement of the footer's flat schema. Its ConvertedType is translated to a LogicalType. */
struct element {
    const char *name;
    const char *id; /* Its field id as text, or NULL. */
    int physical;   /* -1 for a group. */
    int32_t length, child_count;
    enum repetition repetition;
    int logical;
    int32_t precision, scale;
    int bits, resolution;
    bool is_unsigned, is_utc;
};

/* A column, or a part of one, with the wrappers of lists and maps taken out. */
struct shape {
    const char *name;
    enum type_id kind;  /* TYPE_STRUCT, TYPE_ARRAY or TYPE_MAP; TYPE_VOID for a leaf. */
    uint8_t definition; /* From this level it is not null. From the next, a list or map has an item. */
    uint8_t repetition; /* How many lists and maps are around it. */
    struct shape *children;
    size_t child_count;
    size_t first_leaf; /* Its place among a row group's chunks. */
    const struct element *element;
    const struct type *type; /* Of a leaf, unless `unsupported` is set. */
    const char *unsupported; /* The name of its type, if weir has no such type. */
};

static inline bool shape_is_leaf(const struct shape *shape) { return shape->kind == TYPE_VOID; }

struct index_place {
    int64_t offset, length; /* Unchecked; 0 when absent. */
};

struct chunk_statistics {
    struct str min, max; /* PLAIN, without the length of a string. `data` is NULL for one that is absent. */
    bool min_is_loose, max_is_loose, has_nulls;
    struct index_place column_index, offset_index; /* Of its pages' bounds, and their first rows. */
};

struct chunk_metadata {
    int physical, codec;
    int64_t start, size, unpacked_size, levels;
    int64_t nulls;                       /* By its statistics; 0 without them. */
    struct chunk_statistics *statistics; /* NULL without them, or unless the input keeps them. */
};

struct group_metadata {
    int64_t rows;
    struct chunk_metadata *chunks; /* One for each leaf. */
    size_t chunk_count;
};

struct footer {
    struct shape root;
    size_t leaf_count;
    struct group_metadata *groups;
    size_t group_count;
    struct legacy_calendar calendar;
    bool is_from_pandas;
};

bool footer_read(const struct parquet_input *input, struct arena *arena, struct footer *footer, struct error *err);
const struct footer *parquet_footer(const struct parquet_reader *reader);
const struct parquet_input *parquet_input_of(const struct parquet_reader *reader);

/* Fills `root` and `leaf_count`. False when the elements are no tree. */
bool shapes_build(struct arena *arena, const struct element *elements, size_t count, struct footer *footer);
/* In any letter case, but the same goes first. NULL when there is none. */
const struct shape *shape_find_child(const struct shape *shape, const char *name);
/* All in `arena`. NULL when a part of it is unsupported; `*unsupported` is then that part. */
const struct type *shape_type(struct arena *arena, const struct shape *shape, const struct shape **unsupported);
/* The same without the fields that weir has no type for. NULL when nothing is left. */
const struct type *shape_readable_type(struct arena *arena, const struct shape *shape);
