/* A schema as a tree that hints can be laid over, and that knows which of its types the user chose. */
#pragma once

#include "core/snippet.h"
#include "core/str.h"
#include "core/type.h"

struct outline {
    struct str name;         /* A NUL follows it. */
    const struct type *type; /* Of a nested one, only the id and a MAP's key count. INT is as in value_kind.h. */
    bool fixed;              /* The user chose the type, so it never widens and takes all that the readers convert. */
    struct outline **fields; /* STRUCT */
    size_t field_count;
    struct outline *element; /* An ARRAY's element or a MAP's value. */
    size_t number;           /* Its place in the tree, from outline_number. */
};

struct outline *outline_of(struct arena *arena, const struct type *type, bool fixed);
/* Lays `schema_hints` over the tree. False with an ERR_CONFIG. */
bool outline_hint(struct outline *root, struct snippet hints, struct arena *arena, struct error *err);
/* Numbers the nodes from `first`, and returns the next number. */
size_t outline_number(struct outline *outline, size_t first);

/* The type that rows have. */
const struct type *outline_type(struct arena *arena, const struct outline *outline);
/* The field of that name in any letter case, or NULL. */
struct outline *outline_find(const struct outline *parent, const char *name);
/* Marks as fixed what is so in `from`, of which `to` has every field. */
void outline_copy_fixed(struct outline *to, const struct outline *from);
