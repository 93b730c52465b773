/* Changed rows that have a schema, from Connect's wrapper or from Avro, are converted as Parquet's rows are. */
#pragma once

#include "connectors/common/formats/debezium/connect_type.h"
#include "connectors/common/formats/decoder.h"

#define PLACEHOLDER_PROBLEM                                                                                            \
    "column '%s' has Debezium's placeholder for an unchanged value, which its type would turn into data; give it the " \
    "type that it has in the database, or STRING"

/* Why no row of this type can be read, or NULL. */
const char *typed_rows_problem(const struct decoder *decoder, struct arena *arena, const struct connect_type *row);
/* As writer_changes_schema. */
bool typed_rows_change_schema(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                              const struct connect_type *row);
/* As conversion_apply, for a STRUCT of row->wire. It sets those of `failures` that are NULL and need to be. */
struct batch *typed_rows_convert(const struct decoder *decoder, struct arena *arena, struct input_origin origin,
                                 const struct connect_type *row, const struct column *wire, const char **failures);
