/* `format: parquet` of a source or a table: the schema, declared or learned, that each file is read into. */
#pragma once

#include "connectors/formats/format.h"
#include "connectors/formats/parquet/reader.h"
#include "engine/connector.h"

struct parquet_decoder;

/* Without `declared` it learns. NULL after a diagnostic. */
struct parquet_decoder *parquet_decoder_bind(const struct connector_binding *binding, const struct type *declared);
/* It has no column until the first is learned. */
const struct type *parquet_decoder_schema(const struct parquet_decoder *decoder);
void parquet_decoder_describe_learning(const struct parquet_decoder *decoder, struct source *source);
/* Call it from `open`. It forgets any news. */
void parquet_decoder_select(struct parquet_decoder *decoder, const bool *needed);
/* The source's `learn`. */
void parquet_decoder_learn(const struct parquet_decoder *decoder, struct buffer *learned, struct reporter *reporter,
                           const char *owner);

/*
 * One file at a time, in source order. `*reader` is ready for parquet_claim, or is NULL once any file has called for
 * another schema: the batch will then be run again.
 */
bool parquet_decoder_open(struct parquet_decoder *decoder, struct parquet_input input, struct parquet_reader **reader,
                          struct named_columns *named, struct error *err);
