/* Holds rows to a table's rules: it supplies the columns that they lack, and finds the rows that the table refuses. */
#pragma once

#include "connectors/common/lake/table.h"
#include "engine/expr/expr.h"

/* Read-only, so that any number of threads may use it. */
struct row_rules;

/* What rows bring for one of the table's columns. */
struct given_column {
    const struct field *field; /* NULL when they lack it. */
    bool null_is_missing;      /* A row with a null there lacks it, and gets the value that the table supplies. */
};

/* For each column of `table`, by name. */
struct given_column *lake_given_columns(const struct type *table, const struct type *rows, struct arena *arena);

/*
 * For rows that bring the columns `given`. It keeps a view of `schema`. NULL, with an ERR_FATAL, when weir cannot
 * compute a rule, or the rows bring a column that only the table may fill.
 */
const struct row_rules *row_rules_bind(const struct lake_schema *schema, const struct given_column *given,
                                       const struct time_zone *zone, struct arena *arena, struct error *err);

/* Sets is_read[i] for each column that a constraint or a generated column is computed from. */
void lake_mark_ruled_columns(const struct lake_schema *schema, bool *is_read);

/* For each of the table's columns, whether it gets identity values. NULL when none does. */
const bool *row_rules_draws(const struct row_rules *rules);

/* Whether an update that brings a null for the column keeps the stored value. `rules` may be NULL. */
bool row_rules_keep_stored(const struct row_rules *rules, size_t column);

enum row_kind {
    ROWS_APPENDED, /* New rows, in which parquet_shred will yet look for what Parquet forbids. */
    ROWS_INSERTED,
    ROWS_UPDATED,  /* They have the stored values of the columns that lake_mark_ruled_columns marks. */
    ROWS_PROPOSED, /* Changes that may insert or update. Only what their own columns decide is judged. */
};

/*
 * `rows` is conformed to the table and is `eval->batch`. Its lacking columns are replaced, and its selection loses the
 * rows that the table refuses, for which eval->failures says why. Identity numbers are taken from `*next_identity`.
 */
void row_rules_apply(const struct row_rules *rules, enum row_kind kind, struct eval *eval, struct batch *rows,
                     _Atomic int64_t *next_identity);
