/*
 * Fits rows to a destination whose schema has not changed with theirs. A value that the destination's type holds
 * exactly is converted: 10.0 goes into a BIGINT. Any other value, such as 10.5, becomes null there and is added to the
 * row's rescued data. The row is rejected instead when there is no column for rescued data, when the value comes from a
 * secret, or when the null would replace a key, a required value or a merged one. A sink only gives its target schema,
 * and advice on how to change that.
 */
#pragma once

#include "core/json/exact_cast.h"
#include "engine/connector.h"
#include "engine/rescue/advice.h"

/* What all the fits of one sink share. A fit is the plan for converting one input schema to one target schema. */
struct rescuer {
    const char *sink;
    const struct type *schema, *inferred_columns; /* The binding's. */
    const struct time_zone *zone;
    bool loses_groups;           /* Its rows are an aggregate's, and one that is rejected may never come again. */
    const char *checkpoint_path; /* Set by rescuer_open. */
    struct reporter *reporter;   /* Likewise. */
};

/* It lives in binding->arena. NULL when the schema is declared, so that there is no drift. */
struct rescuer *rescuer_bind(const struct connector_binding *binding);
/* `rescuer` may be NULL. */
void rescuer_open(struct rescuer *rescuer, const struct connector_context *context);
/*
 * A schema read from a receipt has only names and types. This adds back, from the sink's own columns, which are secret,
 * which hold rescued data and which were inferred.
 */
const struct type *rescuer_annotate(const struct rescuer *rescuer, struct arena *arena, const struct type *schema);

struct fit_rules {
    const struct rescuer *rescuer;
    const struct type *input, *target;
    const enum column_need *needs; /* For each of `input`; or NULL. */
    const bool *is_left_out;       /* Likewise: true to keep it out of the target's column of that name. */
    bool merges;                   /* A null would overwrite a stored value. */
    bool floats_are_digits;        /* As in `struct exactness`. */
    /* How to adopt the change: "set `merge_schema: true`". Only fit_new calls it. If NULL, the advice is to rename. */
    const char *(*advise)(const void *context, struct arena *arena, const struct misfit *misfit);
    const void *context;
};

/* Any number of threads may use it. */
struct fit;

/* NULL when the two schemas are equal. Columns match by name; those that `input` lacks are null. */
const struct fit *fit_new(struct arena *arena, const struct fit_rules *rules);
/* Warns, before any row is read, of each column whose values the target may not hold. */
void fit_warn_in_advance(const struct fit *fit, struct pos pos, struct diagnostics *diagnostics);

/*
 * Returns the rows in the target's columns. A row that must be rejected is left out, and (*faults)[slot] says why.
 * `deletes`, which may be NULL, is true for the slots of which only the keys count.
 */
struct batch *fit_rows(const struct fit *fit, struct arena *arena, const struct batch *batch, const int64_t *deletes,
                       const char ***faults);
/* For `encode`: rejects the rows of `batch` that have a fault. */
void fit_reject(struct piece *piece, const struct batch *batch, const char *const *faults);
/* For `encode`: fit_rows and then fit_reject. With a NULL `fit` it returns `batch`. */
const struct batch *fit_or_reject(const struct fit *fit, struct piece *piece, const struct batch *batch);
