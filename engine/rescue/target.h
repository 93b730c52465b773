/* Which of a stream's columns a destination holds, and as what. */
#pragma once

#include "core/data/type.h"

enum column_need {
    NEED_NOTHING,
    NEED_VALUE, /* It takes no null in place of a value: it is NOT NULL, or a partition. */
    NEED_KEY,   /* The same, even in a row that deletes. */
};

struct target_rules {
    /* The binding's. A name that is not among these comes from the pipeline file, so a problem with it is an error. */
    const struct type *inferred_columns;
    const enum column_need *needs; /* For each column, or NULL. A needed column is never left out. */
    bool may_add;                  /* It takes new columns and fields. */
    bool is_strict;                /* Nothing has been written yet, so what was not inferred cannot have drifted. */
    /* Optional: whether it can have a column or, when `is_nested`, a field of this name. */
    bool (*takes_name)(const char *name, bool is_nested);
    bool nests_as_json; /* Nested values are written as JSON, so their fields may have any name and type. */
};

/*
 * The columns of `input` that the destination can have, in their order, with the types that they have there. `table`,
 * which may be NULL, is what it has already. A column that the pipeline file got wrong stays as it is, for the sink to
 * refuse. A column that has no type yet is left out; if it is needed, or no other has data, it becomes a STRING.
 */
const struct type *target_columns(struct arena *arena, const struct target_rules *rules, const struct type *input,
                                  const struct type *table);

/* NEED_VALUE for each column that `is_key`, which may be NULL, marks. */
enum column_need *needs_of(struct arena *arena, const bool *is_key, size_t count);

/* Whether any inferred schema has a column or a field of that name. */
bool name_is_inferred(const struct type *inferred_columns, const char *name);
/* Whether the type holds only nulls or empty values, such as VOID or ARRAY<VOID>. */
bool type_is_unknown(const struct type *type);
