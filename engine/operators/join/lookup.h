/*
 * How a join changes from one version of its table to the next. The calls that take a `reader` do nothing unless it is
 * a join's table input. The driver makes them, while no piece is running.
 */
#pragma once

#include "engine/op.h"
#include "engine/scratch/scratch_file.h"
#include "engine/table_parts.h"

/* A pipeline's joins with tables, which keep their rows in one share of memory_limit. */
struct lookup_group {
    struct scratch_place place;
    bool has_keyed_state;
    struct lookup **members;
    size_t count;
};

/* It may be repeated. */
void lookup_group_add(struct lookup_group *group, struct op_edge reader, struct arena *arena);
/* Moves tables to the disk until the others are within the share. Loading does so itself; this is for a new limit. */
bool lookup_group_fit(const struct lookup_group *group, struct error *err);

/*
 * The rows are pushed next. Unless `parts` has begun an update, the loaded rows are set aside. `parts` is NULL for rows
 * of several tables, and must otherwise last as long as the version. It may be repeated.
 */
void lookup_begin_load(struct op_edge reader, struct table_parts *parts);
/* Makes the rows that were pushed visible. */
bool lookup_seal(struct op_edge reader, struct error *err);
/* Keeps the new version, or unless it is `whole`, the one before. An update has ended first. It may be repeated. */
void lookup_end_load(struct op_edge reader, bool whole);
/* The join keys of that input, as expressions over its columns. */
const struct expr **lookup_keys(struct op_edge reader, struct arena *arena, size_t *count);
