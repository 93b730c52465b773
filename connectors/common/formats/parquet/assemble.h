/* Matches a file's columns to a schema, and builds that schema's columns from the levels and values of leaves. */
#pragma once

#include "connectors/common/formats/parquet/pages.h"

/* Where a column, field, element, key or value comes from. */
struct match {
    const struct shape *shape; /* NULL when it is always null. */
    const char *path;          /* For messages. */
    struct match *children;    /* One for each field of its type. */
    size_t leaf;               /* In `leaves`: itself, or the one whose levels give its structure. */
};

struct matching {
    const struct type *schema;
    const bool *needed;
    struct match *columns;
    struct used_leaf {
        const struct shape *shape;
        const char *path;
        bool levels_only;
        size_t item_bytes; /* Of the lists and maps whose structure it gives, in columns. */
    } * leaves;
    size_t leaf_count;
    size_t row_bytes; /* In columns, without items. */
    const struct legacy_calendar *calendar;
};

bool matching_build(struct matching *matching, struct arena *arena, const struct footer *footer,
                    const struct type *schema, const bool *needed, struct error *err);
/* After parquet_select. */
const struct matching *parquet_matching(const struct parquet_reader *reader);
/* `leaves` has the same `count` rows of each of the matching's. The batch gets no origin. */
bool assemble(const struct matching *matching, struct arena *arena, const struct leaf_rows *leaves, uint32_t count,
              struct parquet_rows *rows, struct error *err);
