/* Where Delta keeps a deletion vector. Its storage type is "u" (a UUID), "p" (a path) or "i" (inline). */
#pragma once

#include "connectors/common/lake/deleted_rows.h"
#include "connectors/delta/actions.h"

/* The storage name of a vector's file, in `arena`; NULL for a vector that is inline, absent or malformed. */
const char *delta_vector_name(const struct deletion_vector *vector, struct arena *arena);

/* In `arena`. NULL on failure; ERR_DATA when it is missing or damaged. */
const struct deleted_rows *delta_vector_load(struct storage *storage, const struct deletion_vector *vector,
                                             struct arena *arena, struct error *err);

/* As in a lake_format. */
const char *delta_vectors_begin(struct deletion_vector *first, struct buffer *out, struct arena *arena);
void delta_vector_append(struct buffer *out, struct str bitmap);
