/* Matches the fields of a writer's schema, Avro's or Parquet's, to the columns of the source. */
#pragma once

#include "connectors/common/formats/decoder.h"

enum {
    PLACE_NONE = -1,      /* The field is not read. */
    PLACE_UNMATCHED = -2, /* The field has no column; a value is rescued, or rejects its row. */
};

/*
 * For each of a writer's `fields`, its index in `to`, PLACE_NONE or PLACE_UNMATCHED. Only the fields' names count. `to`
 * is decoder->schema itself, or a STRUCT in it. Names match in any letter case; of several that match one column, the
 * exact spelling wins.
 */
const int *writer_field_places(const struct decoder *decoder, struct arena *arena, const struct type *to,
                               const struct field *fields, size_t count);
/* NULL, or why a writer with these top-level fields would only give rows of nulls. */
const char *writer_schema_mismatch(const struct decoder *decoder, struct arena *arena, const struct field *fields,
                                   size_t count);
/* The top-level fields under names that columns can have: `_metadata` is the source's own, and becomes `__metadata`. */
const struct field *writer_columns(struct arena *arena, const struct field *fields, size_t count);
/* Spark's spelling of a union: a STRUCT of member0, member1 and so on, of which one is not null. */
bool type_is_union(const struct type *type);

/* Any thread. True when `writer` changes the source's schema, or there is none yet, so that its rows must wait. */
bool writer_changes_schema(const struct decoder *decoder, struct input_origin origin, const struct type *writer,
                           struct arena *arena);
