/*
 * A table's rows in temporary files. Each load adds a run, which is sorted by the hash of the key and has a sparse
 * index in memory, so finding a key takes one read. Small runs are merged into larger ones, without their dead rows.
 */
#pragma once

#include "engine/scratch/sorter.h"
#include "engine/table_parts.h"

/* Zeroed but for its first three members, it is empty. Any number of threads may search it while none changes it. */
struct disk_table {
    const struct table_parts *parts; /* NULL when all rows are of part 0. */
    size_t index_bytes;              /* The most for one run. */
    struct sorter sorter;            /* The rows that are in no run yet. Only its `file.place` has to be set. */
    struct disk_run *runs;           /* Oldest first. */
    size_t run_count;
    struct buffer key;
};

/* The rows of a key must come in the table's order, from one disk_table_seal to the next. */
bool disk_table_add(struct disk_table *table, struct str key, uint32_t part, struct str row, struct error *err);
/* Makes the added rows visible. */
bool disk_table_seal(struct disk_table *table, struct error *err);
void disk_table_free(struct disk_table *table);
/* What its indexes take in memory. */
size_t disk_table_bytes(const struct disk_table *table);

/* One thread's way through the live rows of a key, in the table's order. Zeroed but for `table`, it can start. */
struct disk_search {
    const struct disk_table *table;
    struct scratch_cursor *cursors; /* One for each run. */
    struct scratch_cursor *found;   /* The one that is on the next row, or NULL after the last. */
    struct buffer key;
};

bool disk_search_start(struct disk_search *search, struct str key, struct error *err);
/* Copies the row that was found into `arena`, and moves on. */
bool disk_search_take(struct disk_search *search, struct arena *arena, struct str *row, struct error *err);
void disk_search_free(struct disk_search *search);
