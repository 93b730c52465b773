/* An outline is a schema as a mutable tree. Hints are applied to it, and it records which types the user chose. */
#pragma once

#include "core/data/inferred_column.h"
#include "core/text/snippet.h"
#include "core/values/value_read.h"

struct outline {
    struct str name;         /* A NUL follows it. */
    const struct type *type; /* Of a nested type, only the id and a MAP's key type count. */
    bool fixed;              /* The user chose the type, so it never widens and takes all that the readers convert. */
    bool is_small;           /* A BIGINT from text that has had only KIND_SMALL, and so may still become a DOUBLE. */
    struct inferred_column *inferred; /* For its type, or NULL. */
    struct outline **fields;          /* STRUCT */
    size_t field_count;
    struct outline *element; /* An ARRAY's element or a MAP's value. */
    size_t number;           /* Its preorder index, from outline_number. */
};

/* From a declared schema, all of whose types are `fixed`. */
struct outline *outline_of_declared(struct arena *arena, const struct type *schema);
/* From a checkpoint's schema. With `marks_small`, as for JSON and CSV, an INT there stands for a BIGINT that
 * `is_small`. */
struct outline *outline_of_stored(struct arena *arena, const struct type *stored, bool marks_small);
/* Gives the type of a time to each column for which the rules name a pattern, as a hint would. */
void outline_hint_times(struct outline *outline, const struct value_rules *rules);
/* Gives each column below the root an inferred_column. */
void outline_mark_inferred(struct outline *root, bool is_stated, struct arena *arena);
/* Lays `schema_hints` over the tree. False with an ERR_CONFIG. */
bool outline_hint(struct outline *root, struct snippet hints, struct arena *arena, struct error *err);
/* Numbers the nodes from `first`, and returns the next number. */
size_t outline_number(struct outline *outline, size_t first);

/* The type that rows have. */
const struct type *outline_type(struct arena *arena, const struct outline *outline);
/* The field of that name in any letter case, or NULL. */
struct outline *outline_find(const struct outline *parent, const char *name);
/* The path of a field, in the form of a hint. */
const char *outline_path(struct arena *arena, const char *parent, const char *name);
/* How a hint names the element of an ARRAY or the value of a MAP. */
static inline const char *outline_element_name(const struct type *type) {
    return type->id == TYPE_MAP ? "value" : "element";
}
