/*
 * Converts rows from a writer's types, Avro's or Parquet's, to the source's. A column whose type agrees is shared; the
 * others are converted value by value. A value that does not fit is rescued, or else rejects its row.
 */
#pragma once

#include "connectors/common/formats/inference/writer_schema.h"
#include "core/data/batch.h"

/* Read-only, so threads share it. It is valid until the next decoder_select. */
struct conversion;

/* `read` is a STRUCT of the writer's fields, less any to which writer_field_places gave PLACE_NONE. */
const struct conversion *conversion_new(const struct decoder *decoder, struct arena *arena, const struct type *read);
/*
 * Converts `rows`, a STRUCT of `read`. The batch has the same slots, all selected, and no origin; it may share values.
 *
 * `*failures` says for each slot why it is no row, or NULL. A slot that does not fit gets a failure unless it has one.
 * If `*failures` itself is NULL, it is allocated when a slot needs it.
 */
struct batch *conversion_apply(const struct conversion *conversion, struct arena *arena, struct input_origin origin,
                               const struct column *rows, const char ***failures);
/*
 * How many times more room an item of an ARRAY or MAP may take once it is converted, as when the source's STRUCT has
 * fields that the writer's lacks. At least 1.
 */
size_t conversion_growth(const struct decoder *decoder, const struct type *read);
/* A batch with the same columns, all null. */
struct batch *conversion_null_batch(const struct decoder *decoder, struct arena *arena, uint32_t size);
