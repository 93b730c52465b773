/*
 * The parts in which a table's rows are loaded and dropped, such as the files of a Delta table. An update adds some
 * parts and removes others, and takes effect whole or not at all. A table that cannot be updated is one part.
 */
#pragma once

#include "core/base/name_index.h"

#include <stdatomic.h>

#define NO_PART UINT32_MAX

struct table_part {
    /* A table's rows are in the order of their parts, which is by these two. */
    int64_t time;
    const char *path;

    enum { PART_LIVE, PART_LEAVING, PART_DEAD } state;
    _Atomic uint32_t first_piece; /* Of the load that added it. UINT32_MAX until the source gets to it. */
    size_t rows;                  /* That the join has stored. */
    _Atomic uint64_t seen;        /* For run/table_keys.c. */
};

struct table_parts {
    struct arena *arena;
    struct table_part *items; /* By number, in the order of adding. The dead ones stay. */
    uint32_t count;
    struct name_index names;
    uint32_t *by_name; /* For each name, its part or NO_PART. */

    /* Of the load that is under way, or else of the last. */
    bool is_update;
    uint32_t first_added;
    uint32_t *dropped; /* The parts that it removes, or after a failure, those that it added. */
    uint32_t dropped_count;
    int64_t version;       /* For the log, as is `why_whole`. The source sets both. */
    const char *why_whole; /* Optional, after "since": why the table could not offer an update. */
};

/* Starts a load of the whole table. */
struct table_parts *table_parts_new(void);
void table_parts_free(struct table_parts *parts);

/* For a source's `list_parts`. It adds parts in their order, and reads them in that order. A name has one part. */
void table_parts_add(struct table_parts *parts, const char *name, int64_t time, const char *path);
void table_parts_remove(struct table_parts *parts, const char *name);
/* For its `claim`: the piece starts or continues the `index`-th part that this load adds. */
void table_parts_note_piece(struct table_parts *parts, size_t index, uint32_t piece_number);
/* Any thread: the part that a claimed piece belongs to. */
uint32_t table_parts_of_piece(const struct table_parts *parts, uint32_t piece_number);

/* The order of two parts. `parts` is not read when they are the same. */
int table_parts_compare(const struct table_parts *parts, uint32_t left, uint32_t right);

void table_parts_begin_update(struct table_parts *parts);
/* Whether this update would leave more that is dead than it saves from being read again. */
bool table_parts_are_wasteful(const struct table_parts *parts);
/* After one that was not `whole`, no further update may begin. */
void table_parts_end_update(struct table_parts *parts, bool whole);
