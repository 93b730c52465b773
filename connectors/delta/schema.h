/* Delta's schema JSON as weir's types. */
#pragma once

#include "connectors/delta/actions.h"

/* In `arena`, with no view of `metadata`. NULL, with an ERR_FATAL, when it is damaged or has a type that we lack. */
const struct lake_schema *delta_schema_parse(const struct delta_protocol *protocol,
                                             const struct delta_metadata *metadata, struct arena *arena,
                                             struct error *err);

/* The member of an ARRAY's or a MAP's JSON that holds the type of its field `index`. */
static inline const char *delta_part_member(const struct type *type, size_t index) {
    return type->id == TYPE_ARRAY ? "elementType" : index ? "valueType" : "keyType";
}

/* Whether files of the type `from` can be read as `to`: it is the same, VOID, or a change of Delta's type widening. */
bool delta_type_widens(const struct type *from, const struct type *to);
