/* A batch is rows held as columns. Its origin leads from each row back to the record that it came from. */
#pragma once

#include "core/data/column.h"

/* The usual number of rows, which keeps a batch in the processor's cache. It is not a limit. */
#define BATCH_ROWS 4096

/* Where a source found the rows of one batch. */
struct origin {
    const char *file;  /* Or NULL. */
    const char *topic; /* Or NULL. */
    int32_t partition;
    const char *format;        /* How `records` are spelled: "json", "csv", "text"; NULL for plain bytes. */
    const struct str *records; /* For each slot, the source's own bytes. NULL when the source has none. */
    const int64_t *positions;  /* For each slot, its line from 1, or its offset in the partition. */
    const char *source;        /* The engine fills this in. */
};

struct batch {
    const struct type *schema;
    struct column **columns;     /* One for each field; NULL for a column that nothing reads. */
    uint32_t size;               /* Slots in each column. */
    struct selection selection;  /* The slots that are rows. */
    const struct origin *origin; /* NULL after a stateful step. */
    const uint32_t *origin_rows; /* For each slot, its slot in `origin`. NULL when they are the same. */
};

/* Every slot is selected, and no column is made yet. */
struct batch *batch_new(struct arena *arena, const struct type *schema, uint32_t size);
/* The same columns under a narrower selection. */
struct batch *batch_narrow(struct arena *arena, const struct batch *batch, struct selection selection);
/* The slots, selection and origin of `batch` under another schema, with no column yet. */
struct batch *batch_reshape(struct arena *arena, const struct batch *batch, const struct type *schema);
/* A batch with no column yet whose slot i descends from slot rows[i] of `batch`, and so has its origin. */
struct batch *batch_descend(struct arena *arena, const struct batch *batch, const struct type *schema,
                            const uint32_t *rows, uint32_t count);
