/*
 * Rows as the values of messages. Where the schema is inferred, and a registry refuses what it has become, the
 * rows for that topic are fitted to the schema that its subject has.
 */
#pragma once

#include "connectors/common/formats/encoder.h"

struct value_maker;

/* `written` marks the columns of binding->schema that a value has. NULL after a diagnostic. */
struct value_maker *value_maker_bind(const struct connector_binding *binding, const struct option_choice *format,
                                     const bool *written);
void value_maker_open(struct value_maker *maker, const struct connector_context *context);

/* The values of one batch, which are made when they are asked for. Zeroed but for its first three, it is ready. */
struct batch_values {
    struct value_maker *maker;
    struct arena *arena;
    const struct batch *batch;

    struct encoded_rows *encodings; /* One for each schema that a topic has had. */
    size_t encoding_count;
    struct str topic; /* The last one, */
    size_t encoding;  /* and what it takes. */
    uint32_t schema_id;
    size_t size; /* Of all values, in bytes, once one has been asked for. */
};

/* Any thread: sets `*value`, or `*fault` if the row is to be rejected for drift. It fails when a registry does. */
bool batch_value(struct batch_values *values, struct str topic, uint32_t row, struct str *value, const char **fault,
                 struct error *err);
