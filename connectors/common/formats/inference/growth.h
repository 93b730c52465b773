/* Computes the next inferred schema from the current one and the merged notes. */
#pragma once

#include "connectors/common/formats/inference/notes.h"

/* The path of the object with the most fields, known and new; empty for the record itself. */
const char *notes_widest(const struct notes *notes, struct arena *arena);

struct column_change {
    const char *path;
    const struct type *before, *after; /* `before` is NULL for a new column. */
    const char *place;
};

struct growth {
    struct arena *arena;
    const struct value_rules *rules;
    bool is_delimited, widens;
    bool marks_small; /* As for outline_of_stored. */
    bool first;       /* There is no schema yet, only hints. */
    struct column_change *changes;
    size_t change_count;
};

/* Whether the notes call for another schema. */
bool notes_change_schema(const struct notes *notes, const struct growth *growth);
/* The known schema with all that the notes call for, in the form that outline_of_stored takes. */
const struct type *notes_grow(const struct notes *notes, struct growth *growth);
