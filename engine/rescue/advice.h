/* Advice on how to make a destination take a column after a schema change. No advice changes a value. */
#pragma once

#include "engine/rescue/target.h"

#define START_OVER_ADVICE                                                                                              \
    "give it its type in the source's `schema_hints`, empty or move the table, and start over with `weir reset --all`"

/* A column or a field of which the destination cannot hold every value. */
struct misfit {
    const char *path;           /* "customer.tags.element" */
    const struct field *column; /* The stream's column that it is, or is in. */
    const struct field *field;  /* The stream's. */
    const struct type *held;    /* Its type in the destination; NULL when it is left out. */
    enum column_need need;      /* The column's. */
    bool is_merged;             /* A new column would then have only the later changes. */
};

/* For a name that the destination cannot have. */
const char *advise_renaming(struct arena *arena, const struct misfit *misfit);
/* For a column whose type the destination cannot change. */
const char *advise_new_column(struct arena *arena, const struct misfit *misfit);
