/*
 * Fits rows whose schema has drifted to a destination that has not. A value that its type there holds unchanged is
 * converted. Any other is null there, and is added to the row's rescued data. Where that would lose the value or do
 * harm, the row is rejected. A sink only says what its target is, and how a person can change that.
 */
#pragma once

#include "core/json/exact_cast.h"
#include "engine/connector.h"
#include "engine/rescue/advice.h"

/* What outlasts a fit. */
struct rescuer {
    const char *sink;
    const struct type *schema, *inferred_columns; /* The binding's. */
    const struct time_zone *zone;
    bool loses_groups;           /* Its rows are an aggregate's, and one that is rejected may never come again. */
    const char *checkpoint_path; /* From rescuer_open on, */
    struct reporter *reporter;   /* as is this. */
};

/* It lives in binding->arena. NULL when the schema is declared, so that there is no drift. */
struct rescuer *rescuer_bind(const struct connector_binding *binding);
/* `rescuer` may be NULL. */
void rescuer_open(struct rescuer *rescuer, const struct connector_context *context);
/* `schema`, as a receipt kept it, with what the sink's own columns say of secrets, rescued data and inference. */
const struct type *rescuer_mark(const struct rescuer *rescuer, struct arena *arena, const struct type *schema);

struct fit_rules {
    const struct rescuer *rescuer;
    const struct type *given, *target;
    const enum column_need *needs; /* For each of `given`; or NULL. */
    const bool *is_left_out;       /* Likewise: the target's column of that name is another. */
    bool merges;                   /* A null would overwrite a stored value. */
    bool floats_are_digits;        /* As in `struct exactness`. */
    /* How to adopt it: "set `merge_schema: true`". Only fit_new calls it. Without it, the advice is to rename. */
    const char *(*advise)(const void *context, struct arena *arena, const struct misfit *misfit);
    const void *context;
};

/* Any number of threads may use it. */
struct fit;

/* NULL when the two schemas are equal. Columns match by name; those that `given` lacks are null. */
const struct fit *fit_new(struct arena *arena, const struct fit_rules *rules);
/* Gives the warnings that rows could bring, before there are any. */
void fit_forewarn(const struct fit *fit, struct pos pos, struct diagnostics *diagnostics);

/*
 * The rows in the target's columns, less those for which `*faults`, by slot, says why they are to be rejected.
 * `deletes`, which may be NULL, is true for the slots of which only the keys count.
 */
struct batch *fit_rows(const struct fit *fit, struct arena *arena, const struct batch *batch, const int64_t *deletes,
                       const char ***faults);
/* For `encode`: rejects the rows of `batch` that have a fault. */
void fit_reject(struct piece *piece, const struct batch *batch, const char *const *faults);
/* For `encode`: both of those. Without a `fit` it is `batch`. */
const struct batch *fit_or_reject(const struct fit *fit, struct piece *piece, const struct batch *batch);
