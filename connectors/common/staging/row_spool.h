/* Typed rows as the records of a spool. A pending batch is read by the schema that it was staged with. */
#pragma once

#include "connectors/common/staging/spool.h"
#include "engine/refusals.h"

/* For `encode`: the selected rows as one record, in `arena`. With `traced`, their provenance goes along. */
struct str *row_record_make(struct arena *arena, const struct batch *batch, bool traced);

struct row_record {
    struct batch *rows;  /* Every slot is selected. */
    struct str *encoded; /* Each row in core/data/row_codec.h's form. */
    struct str provenance;
};

/* The result lives in `arena`, and holds views of `record`. */
struct row_record row_record_read(struct arena *arena, const struct type *schema, struct str record);

/* For `bind`: false, after a diagnostic, if a receipt could not hold the sink's schema. */
bool receipt_takes_schema(const struct connector_binding *binding);
void receipt_put_schema(struct buffer *receipt, const struct type *schema);
/* Moves `*receipt` past it. */
const struct type *receipt_take_schema(struct arena *arena, struct str *receipt, struct error *err);
