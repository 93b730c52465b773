/*
 * Writes one committed batch inside an open transaction. The whole of it is tried first; only when a row is at fault
 * is it halved, under savepoints, until the rows that the database refuses stand alone.
 */
#pragma once

#include "connectors/common/database/sql_split.h"
#include "connectors/common/staging/row_spool.h"

struct delivery {
    struct database *db;
    const struct spool *spool;
    struct commit_marker marker;
    struct merge_shape shape; /* As staged. Without a merge it has only the schema of the spooled rows. */
    struct str receipt;       /* The spool's, or the merge's. */
    const struct type *held;  /* The columns and types that the database gets. */
    const struct fit *fit;    /* From that schema to `held`; NULL when they are the same. */
    uint64_t *fitted_count;   /* How many rows have been fitted, and refused if they did not fit. */
};

bool deliver_rows(const struct delivery *delivery, const struct target *target, struct error *err);
bool deliver_changes(const struct delivery *delivery, const struct target *target, const struct merge_shape *shape,
                     struct error *err);
/* statements.c */
bool deliver_to_statements(const struct delivery *delivery, struct statements statements, struct error *err);

/* What those three share. */

/* A savepoint. attempt_end rolls back to it unless `done` and `keep` are both set. It returns false on any failure. */
bool attempt_begin(struct database *db, struct error *err);
bool attempt_end(struct database *db, bool done, bool keep, struct error *err);

/* The slab's rows are `held`. `first` is the place of the slab's first row in the batch. */
typedef bool slab_visitor(void *context, struct arena *arena, const struct row_record *slab, uint64_t first,
                          struct error *err);
bool delivery_visit(const struct delivery *delivery, slab_visitor *visit, void *context, struct error *err);
/* All rows, in one load. */
bool delivery_load_whole(const struct delivery *delivery, const struct target *target, struct error *err);
/* Loads what it can of `rows`, which are the slab's with perhaps more columns, and refuses the others. */
bool delivery_load_bisecting(const struct delivery *delivery, const struct target *target,
                             const struct row_record *slab, const struct batch *rows, uint64_t first,
                             struct error *err);
